"""Strategic merge exactly as kustomize implements it, including its bugs, because Flux applies that result.

Unlike strategic_merge.py, it visits the whole object, and it identifies list items by different rules.
"""

import re
from collections.abc import Sequence

from postrender.core.errors import ConfigError, format_pointer
from postrender.manifest.resource import ResourceId
from postrender.manifest.scopes import is_known_to_kustomize
from postrender.patch.merge_schema import MergeSchema
from postrender.patch.strategic_merge import DELETE, get_directive, is_list_directive, validate_node_type
from postrender.yamltree import tree
from postrender.yamltree.lazy_parser import get_null_text
from postrender.yamltree.scalars import Quoted, format_scalar, get_scalar_text
from postrender.yamltree.types import Map, Node

type KeyPath = tuple[str, ...]
type ItemKey = tuple[str, ...]

# Lists that were given merge keys after Kubernetes 1.21.
_NEWER_LISTS = """driverRegistrations evictionResponders healthConditions matchConditions
    nodeAllocatableResourceClaimStatuses resourceClaims schedulingGates storageHealth""".split()
# A key with nothing after it: on a line that no deeper line or list follows, or in braces.
# Each pattern starts with a literal, which the search finds quickly.
_VALUELESS_LINE = re.compile(r"\n( *+)(?!- )\S.*:(?: +#.*| *)\n(?!(?: *(?:#.*)?\n)*\1(?: +[^#\s]|-\s))")
_VALUELESS_IN_BRACES = re.compile(r":\s*+[,}]")


def apply_kustomize_merge(
    root: Map, patch: Map, resource_id: ResourceId, openapi: Sequence[Map], is_json_normalized: bool
) -> Node:
    """Return `root` with `patch` merged in, or DELETE. `openapi` has the merge tables of custom kinds."""
    schema = MergeSchema(openapi)
    is_known = bool(openapi) or is_known_to_kustomize(resource_id.group, resource_id.version, resource_id.kind)
    merger = _KustomizeMerge(schema, is_json_normalized)
    return merger.merge_mapping(
        root, patch, schema.get_type_name(resource_id.group, resource_id.kind) if is_known else None, (), is_item=True
    )


class _UnquotedString(str):
    """A string that kustomize stores without quotes, even if it then parses as another type."""


class _KustomizeMerge:
    def __init__(self, schema: MergeSchema, is_json_normalized: bool) -> None:
        self._types = schema.types
        self._is_json_normalized = is_json_normalized

    def merge_mapping(
        self, current: Map, patch: Map, type_name: str | None, path: KeyPath, is_item: bool = False
    ) -> Node:
        """Return `current` with `patch` merged in. `is_item` marks the root or a list item, which ignores `replace`."""
        directive = get_directive(patch, path)
        if directive == "delete":
            return DELETE
        if directive == "replace":
            if is_item and current:
                return current
            current = {}
        fields = self._types.get(type_name or "", {})
        merged = {
            key: self._merge_value(current, key, patch[key], fields.get(key, {}), (*path, key))
            for key in patch
            if key != "$patch"
        }
        valueless_keys = () if self._is_json_normalized else tree.filter_keys_by_source(current, _may_be_valueless)
        for key in (*valueless_keys, *(key for key in fields if key in current)):
            if key not in merged:
                merged[key] = self._merge_unpatched_value(current, key, fields.get(key, {}), (*path, key))
        result = tree.remove_keys(current, *(key for key in merged if merged[key] is DELETE))
        return tree.set_items(result, (pair for pair in merged.items() if pair[1] is not DELETE))

    def _merge_unpatched_value(self, parent: Map, key: str, field: Map, path: KeyPath) -> Node:
        current = parent[key]
        if current is None:
            return None if self._is_json_normalized or get_null_text(parent, key) else DELETE
        if isinstance(current, dict):
            return self.merge_mapping(current, {}, field.get("type"), path)
        if isinstance(current, list) and _is_merged_list(field, path):
            return self._merge_list(current, [], field, path)
        return current

    def _merge_value(self, parent: Map, key: str, patch: Node, field: Map, path: KeyPath) -> Node:
        if patch is None:
            return DELETE
        current = parent.get(key)
        validate_node_type(current, patch, path)
        if isinstance(patch, dict):
            return self.merge_mapping({} if current is None else current, patch, field.get("type"), path)
        if isinstance(patch, list):
            return self._merge_list(current, patch, field, path) if _is_merged_list(field, path) else patch
        # The new value inherits the quoting of the value that it replaces.
        if self._is_quoted(current):
            return patch if isinstance(patch, Quoted) else Quoted(get_scalar_text(patch))
        return _UnquotedString(patch) if isinstance(patch, Quoted) and key in parent else patch

    def _is_quoted(self, node: Node) -> bool:
        if self._is_json_normalized or type(node) is str:
            return isinstance(node, str) and format_scalar(str(node)) != node
        return isinstance(node, Quoted)

    def _merge_list(self, current: list[Node] | None, patch: list[Node], field: Map, path: KeyPath) -> Node:
        directives = {get_directive(item, path) for item in patch if is_list_directive(item)}
        if "delete" in directives:
            return DELETE
        patch = [item for item in patch if not is_list_directive(item)]
        if current is None or "replace" in directives:
            # The patch's list replaces the current list, and is then merged with itself.
            current = [tree.remove_keys(item, "$patch") if isinstance(item, dict) else item for item in patch]
        if not field["keys"]:
            items = list({get_scalar_text(item): item for item in (*patch, *current)}.values())
        elif all(tree.get_text(item, field["keys"][0]) for item in (*patch, *current)):
            items = self._merge_keyed_list(current, patch, field, path)
        elif patch:
            raise ConfigError(
                f"at {format_pointer(path)}: an item has no {field['keys'][0]!r} to merge by, "
                "so Flux would lose others; add it, or use a JSON patch"
            )
        else:
            return current
        is_unchanged = len(items) == len(current) and all(new is old for new, old in zip(items, current, strict=True))
        return current if is_unchanged else items

    def _merge_keyed_list(self, current: list[Node], patch: list[Node], field: Map, path: KeyPath) -> list[Node]:
        keys = [key for key in field["keys"] if any(tree.get_text(item, key) for item in (*patch, *current))]
        current_keys, patch_keys = (
            [tuple(tree.get_text(item, key) for key in keys) for item in items] for items in (current, patch)
        )
        current_indexes, patch_indexes = _index_first_occurrences(current_keys), _index_first_occurrences(patch_keys)
        current_items = list(current)
        merged_items: dict[ItemKey, Node] = {}
        for item_key in _complete_item_keys([*patch_keys, *current_keys]):
            index, patch_index = current_indexes.get(item_key), patch_indexes.get(item_key)
            item = self.merge_mapping(
                {} if index is None else current[index],
                {} if patch_index is None else patch[patch_index],
                field.get("type"),
                (*path, item_key[0]),
                True,
            )
            if item is DELETE:
                current_items = [
                    DELETE if other_key == item_key and all(other_key) else current_items[index]
                    for index, other_key in enumerate(current_keys)
                ]
            elif item:
                merged_items[item_key] = item
                if index is not None:
                    current_items[index] = item
        # The object's current items then overwrite the merged ones: in place with one key, and at the end with two.
        for item_key, item in zip(current_keys, current_items, strict=True):
            if item is not DELETE:
                if len(keys) > 1:
                    replaced_keys = (
                        [item_key] if item_key[1] else [key for key in merged_items if key[0] == item_key[0]]
                    )
                    for replaced_key in replaced_keys:
                        merged_items.pop(replaced_key, None)
                merged_items[item_key] = item
        return list(merged_items.values())


def _is_merged_list(field: Map, path: KeyPath) -> bool:
    return "keys" in field and path[-1] not in _NEWER_LISTS


def _may_be_valueless(text: str) -> bool:
    return bool(_VALUELESS_LINE.search(f"\n{text}") or _VALUELESS_IN_BRACES.search(text))


def _complete_item_keys(item_keys: list[ItemKey]) -> list[ItemKey]:
    """Return the distinct `item_keys`. A missing second key is taken from the first item with the same primary key."""
    complete_keys = {key[0]: key for key in reversed(item_keys) if all(key)}
    return list(dict.fromkeys(key if all(key) else complete_keys.get(key[0], key) for key in item_keys))


def _index_first_occurrences(item_keys: list[ItemKey]) -> dict[ItemKey, int]:
    return {key: index for index, key in reversed(list(enumerate(item_keys)))}
