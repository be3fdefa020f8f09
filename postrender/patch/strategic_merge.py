"""Strategic merge: a patch with the structure of the object, plus directives."""

lazy from collections.abc import Callable

from postrender.core.errors import ConfigError, PostrenderError, format_pointer
from postrender.manifest.pods import has_containers
from postrender.patch.merge_schema import POD_TEMPLATE, STRING_MAPS
from postrender.patch.order import KUBERNETES_ORDERED, ReorderedList, interleave_items
from postrender.yamltree import tree
from postrender.yamltree.scalars import Quoted, get_scalar_text
lazy from postrender.patch.composite_key import can_coexist
lazy from postrender.patch.merge_schema import MergeSchema
lazy from postrender.yamltree.types import Map, Node

type KeyFunction = Callable[[Node], tuple[str, ...] | None]

DELETE = sentinel("DELETE")
"""The result of a merge that deletes the node."""

_ORDER_PREFIX = "$setElementOrder/"
_DELETE_FROM_PREFIX = "$deleteFromPrimitiveList/"
_DIRECTIVES = ("$patch", "$retainKeys")


class DeletionLog:
    """The outcomes of the `$patch: delete` list items of one patch, over all objects that the patch is merged into."""

    def __init__(self) -> None:
        self.outcomes: dict[tuple[str, ...], list[str] | None] = {}
        """By each item's path: None if any object had the item, or else the keys in the first object's list."""

    def record_outcome(self, path: tuple[str, ...], other_keys: list[str] | None) -> None:
        self.outcomes[path] = None if other_keys is None else self.outcomes.get(path, other_keys)


class StrategicMerge:
    """The recursive merge. A subclass may override how unkeyed lists merge and how items are ordered."""

    def __init__(self, schema: MergeSchema, deletions: DeletionLog | None = None) -> None:
        self._types = schema.types
        self._deletions = deletions

    def merge_mapping(self, current: Map, patch: Map, type_name: str | None, path: tuple[str, ...]) -> Node:
        """Return `current` with `patch` merged in, or DELETE. `path` locates `current` for error messages."""
        directive = get_directive(patch, path)
        if directive == "delete":
            return DELETE
        result = {} if directive == "replace" else current
        if "$retainKeys" in patch:
            retained_keys = set(map(get_scalar_text, _get_directive_list("$retainKeys", patch, path)))
            result = tree.remove_keys(result, *[key for key in result if key not in retained_keys])
        fields = self._types.get(type_name or "", {})
        original = result
        merged = {
            key: DELETE
            if value is None
            else self._merge_value(original.get(key), value, fields.get(key, {}), (*path, key))
            for key, value in patch.items()
            if not _is_directive(key)
        }
        result = tree.remove_keys(result, *(key for key in merged if merged[key] is DELETE))
        result = tree.set_items(result, (pair for pair in merged.items() if pair[1] is not DELETE))
        for key in patch:
            if key.startswith((_ORDER_PREFIX, _DELETE_FROM_PREFIX)):
                result = _apply_list_directive(result, original, patch, key, fields, path)
        return result if current or not result else tree.reuse_mapping(patch, result)

    def _merge_value(self, current: Node, patch: Node, field: Map, path: tuple[str, ...]) -> Node:
        validate_node_type(current, patch, path)
        if isinstance(patch, dict):
            type_name = field.get("type")
            if (
                type_name is None
                and path[-1] == "template"
                and any(has_containers(tree.get(node, "spec")) for node in (current, patch))
            ):
                type_name = POD_TEMPLATE
            return self.merge_mapping({} if current is None else current, patch, type_name, path)
        if isinstance(patch, list):
            return self.merge_list(current or [], patch, field, path)
        if isinstance(current, str) and not isinstance(patch, str) and _must_be_string(path):
            return Quoted(get_scalar_text(patch))
        return patch

    def merge_list(self, current: list[Node], patch: list[Node], field: Map, path: tuple[str, ...]) -> Node:
        """Return `current` with `patch` merged in, or DELETE. `field` is the list's entry in the merge table."""
        items = [item for item in patch if not is_list_directive(item)]
        directives = {get_directive(item, path) for item in patch if is_list_directive(item)}
        if "delete" in directives:
            return DELETE
        keys = field.get("keys")
        if "replace" in directives:
            return _strip_directives(items, path)
        if keys is None and not directives and not _has_merge_directive(items):
            return self.merge_unkeyed_list(current, _strip_directives(items, path), path)
        if keys is not None and not keys and not any(isinstance(item, tree.COLLECTIONS) for item in items):
            return list({get_scalar_text(item): item for item in [*items, *current]}.values())
        return self._merge_keyed_list(current, items, field, path)

    def merge_unkeyed_list(self, current: list[Node], items: list[Node], path: tuple[str, ...]) -> list[Node]:
        """Return the result of patching `current`, a list with no merge key, with `items`."""
        return items

    def get_item_orders(
        self, current: list[Node], item_count: int, patched_indexes: list[int], field: str
    ) -> tuple[list[int], list[int]]:
        """Return the output order of `item_count` merged items, and kustomize's, which puts `patched_indexes` first."""
        previous_order = list(range(len(current)))
        if type(current) is ReorderedList:
            previous_order.sort(key=current.positions.__getitem__)
        kustomize_order = list(dict.fromkeys([*patched_indexes, *previous_order]))
        if field in KUBERNETES_ORDERED:
            return interleave_items(patched_indexes, item_count, lambda index: index < len(current)), kustomize_order
        return kustomize_order, kustomize_order

    def _merge_keyed_list(self, current: list[Node], patch: list[Node], field: Map, path: tuple[str, ...]) -> Node:
        keys = field.get("keys") or []
        get_key = create_key_function(keys, current)
        items = list(current)
        indexes_by_key: dict[tuple[str, ...] | None, list[int]] = {}
        for index, item in enumerate(current):
            indexes_by_key.setdefault(get_key(item), []).append(index)
        patch_keys = set(map(get_key, patch)) if len(keys) > 1 else indexes_by_key.keys()
        unpatched_keys = {
            item_key[0]: item_key for item_key in reversed(indexes_by_key) if item_key and item_key not in patch_keys
        }
        if self._deletions:
            current_keys = [item_key[0] for item_key in indexes_by_key if item_key]
            for item in patch:
                if _is_delete_directive(item, path) and (identity := get_key(item)):
                    # A secondary key that the item omits may differ between objects.
                    name = " ".join(filter(None, (tree.get_text(item, key) for key in keys))) or identity[0]
                    self._deletions.record_outcome((*path, name), None if identity in indexes_by_key else current_keys)
        patched_indexes: dict[int, None] = {}
        for item in patch:
            identity = get_key(item)
            if identity is None and not current:
                return tree.get_list(_strip_directives(patch, path))
            if identity is None:
                expected_key = repr(keys[0]) if keys else "'name' or 'metadata.name'"
                raise _create_merge_error(
                    path, f"an item of the patch has no {expected_key} to merge by; add it, or use a JSON patch"
                )
            partial_match = (
                None
                if identity in indexes_by_key or _is_delete_directive(item, path)
                else unpatched_keys.get(identity[0])
            )
            if partial_match and not can_coexist(item, current[indexes_by_key[partial_match][0]], keys):
                indexes_by_key[identity] = indexes_by_key.pop(unpatched_keys.pop(identity[0]))
            if identity not in indexes_by_key:
                indexes_by_key[identity] = [len(items)]
                items.append(DELETE)
            # Where an object repeats a key, each copy is patched, because any copy may be the effective one.
            for index in indexes_by_key[identity]:
                current_item = {} if items[index] is DELETE else items[index]
                items[index] = self.merge_mapping(current_item, item, field.get("type"), (*path, identity[0]))
            patched_indexes[indexes_by_key[identity][0]] = None
        surviving_indexes = [index for index in patched_indexes if items[index] is not DELETE]
        # kustomize leaves existing items in place only when it distinguishes them by both keys.
        last_item = next(
            (items[item_index] for item_index in reversed(range(len(current))) if item_index not in patched_indexes),
            patch[-1] if patch else None,
        )
        if len(keys) > 1 and tree.get(last_item, keys[1]) is not None:
            surviving_indexes = [index for index in surviving_indexes if index >= len(current)]
        return _arrange_items(current, items, *self.get_item_orders(current, len(items), surviving_indexes, path[-1]))


def _arrange_items(current: list[Node], items: list[Node], *orders: list[int]) -> list[Node]:
    """Return `items` in the first of `orders`, and record the second, kustomize's, if it differs."""
    output_order, kustomize_order = ([index for index in order if items[index] is not DELETE] for order in orders)
    if output_order == kustomize_order:
        result = [items[index] for index in output_order]
        unchanged = len(result) == len(current) and all(new is old for new, old in zip(result, current, strict=True))
        return current if unchanged and type(current) is list else result
    reordered = ReorderedList(items[index] for index in output_order)
    position = {index: item_index for item_index, index in enumerate(kustomize_order)}
    reordered.positions = [position[index] for index in output_order]
    return reordered


def get_item_name(item: Node) -> str:
    """Return the name by which `item` merges in a list with no merge key, or "" if it has none."""
    return tree.get_text(item, "name") or tree.get_text(item, "metadata", "name")


def create_key_function(keys: list[str], current: list[Node]) -> KeyFunction:
    """Return a function that returns an item's values for `keys`, or None if the item lacks the primary key."""
    # An item that omits a secondary key refers to the first item with the same primary key.
    first_items = {tree.get_text(item, keys[0]): item for item in reversed(current)} if len(keys) > 1 else {}

    def get_key(item: Node) -> tuple[str, ...] | None:
        if not keys:
            name = get_item_name(item)
            return (name,) if name else None
        if not (primary_key := tree.get_text(item, keys[0])) and tree.get(item, keys[0]) is None:
            return None
        if len(keys) == 1:
            return (primary_key,)
        secondary_keys = (
            tree.get_text(item, key)
            or ("TCP" if key == "protocol" else tree.get_text(first_items.get(primary_key), key))
            for key in keys[1:]
        )
        return (primary_key, *secondary_keys)

    return get_key


def _apply_list_directive(result: Map, original: Map, patch: Map, key: str, fields: Map, path: tuple[str, ...]) -> Node:
    """Apply the `$setElementOrder` or `$deleteFromPrimitiveList` directive `patch[key]` to `result`."""
    name = key.partition("/")[2]
    directive_items = _get_directive_list(key, patch, path)
    items = result.get(name)
    if not isinstance(items, list):
        return result
    if key.startswith(_DELETE_FROM_PREFIX):
        deleted_values = set(map(get_scalar_text, directive_items))
        return tree.set_item(result, name, [item for item in items if get_scalar_text(item) not in deleted_values])
    get_merge_key = create_key_function(fields.get(name, {}).get("keys") or [], items)

    def get_key(item: Node) -> object:
        return get_merge_key(item) if isinstance(item, dict) else get_scalar_text(item)

    original_indexes = {get_key(item): index for index, item in enumerate(tree.get_list(original, name))}
    items = sorted(items, key=lambda item: original_indexes.get(get_key(item), len(original_indexes)))
    merged_indexes = {get_key(item): index for index, item in enumerate(items)}
    patched_indexes = list(
        dict.fromkeys(
            merged_indexes[identity] for identity in map(get_key, directive_items) if identity in merged_indexes
        )
    )
    order = interleave_items(patched_indexes, len(items), lambda index: get_key(items[index]) in original_indexes)
    return tree.set_item(result, name, [items[index] for index in order])


def _strip_directives(node: Node, path: tuple[str, ...]) -> Node:
    """Return `node`, which replaces a whole value, without directives. Nulls are preserved."""
    if isinstance(node, list):
        return [
            _strip_directives(item, path)
            for item in node
            if not is_list_directive(item) and not _is_delete_directive(item, path)
        ]
    if isinstance(node, dict):
        pairs = node.items()
        return {
            key: _strip_directives(item, path)
            for key, item in pairs
            if not _is_directive(key) and not _is_delete_directive(item, path)
        }
    return node


def _has_merge_directive(items: list[Node]) -> bool:
    """Return True if `items`, which have no merge key, contain a directive that needs the object's current items."""
    all_named = all(tree.get(item, "name") or tree.get(item, "metadata", "name") for item in items)
    return any(tree.get(item, "$patch") == "delete" or (all_named and _needs_current_value(item)) for item in items)


def _needs_current_value(node: Node) -> bool:
    if isinstance(node, list):
        return any(map(_needs_current_value, node))
    return isinstance(node, dict) and any(
        (_is_directive(key) and value != "replace") or _needs_current_value(value) for key, value in node.items()
    )


def get_directive(patch: Map, path: tuple[str, ...]) -> str | None:
    """Return the validated `$patch` value of `patch`, or None."""
    directive: str | None = patch.get("$patch")
    if directive not in (None, "merge", "replace", "delete"):
        raise _create_merge_error(path, "$patch must be merge, replace or delete")
    return directive


def _is_delete_directive(node: Node, path: tuple[str, ...]) -> bool:
    return isinstance(node, dict) and get_directive(node, path) == "delete"


def _is_directive(key: str) -> bool:
    return key[:1] == "$" and (key in _DIRECTIVES or key.startswith((_ORDER_PREFIX, _DELETE_FROM_PREFIX)))


def is_list_directive(item: Node) -> bool:
    """Return True if `item` has only a `$patch` key, and therefore applies to its whole list."""
    return isinstance(item, dict) and len(item) == 1 and "$patch" in item


def _get_directive_list(key: str, patch: Map, path: tuple[str, ...]) -> list[Node]:
    if not isinstance(patch[key], list):
        raise _create_merge_error(path, f"{key} must be a list")
    return tree.get_list(patch, key)


def _must_be_string(path: tuple[str, ...]) -> bool:
    # Below the top level, `data` is a custom resource's field, and may have any type.
    in_map = len(path) > 1 and path[-2] in STRING_MAPS and (len(path) == 2 or path[-2] != "data")
    return in_map or (path[-1] == "value" and path[-3:-2] == ("env",))


def validate_node_type(current: Node, patch: Node, path: tuple[str, ...]) -> None:
    """Raise an error if `current` is set and `patch` is of another type (mapping, list or scalar)."""
    if current is not None and any(
        isinstance(current, collection_type) != isinstance(patch, collection_type)
        for collection_type in tree.COLLECTIONS
    ):
        raise _create_merge_error(
            path, f"the patch has {tree.describe_type(patch)} where the object has {tree.describe_type(current)}"
        )


def _create_merge_error(path: tuple[str, ...], problem: str) -> PostrenderError:
    return ConfigError(f"at {format_pointer(path)}: {problem}")
