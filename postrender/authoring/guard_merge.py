"""The expectations of a merge patch, which are collected while the patch is merged."""

from postrender.authoring.guard_requirements import Requirements
from postrender.manifest.api_groups import is_custom_group
from postrender.manifest.pods import CONTAINER_LISTS
from postrender.manifest.resource import ResourceId
from postrender.patch.conditions import ANY_VALUE
from postrender.patch.filters import format_filter
from postrender.patch.item_identity import select_indexes
from postrender.patch.merge_schema import CONTAINER, MergeSchema
from postrender.patch.stable_path import Expectation
from postrender.patch.strategic_merge import StrategicMerge, is_list_directive
from postrender.yamltree import tree
from postrender.yamltree.types import Map, Node, Path


def collect_merge_requirements(patch: Map, schema: MergeSchema, requirements: Requirements) -> None:
    """Add what `patch`, which has no identity fields, overwrites or merges into to `requirements`."""
    resource_id = ResourceId(requirements.root)
    merger = _ObservedMerge(schema, requirements, is_custom_group(resource_id.group))
    merger.merge_mapping(requirements.root, patch, schema.get_type_name(resource_id.group, resource_id.kind), ())


class _ObservedMerge(StrategicMerge):
    def __init__(self, schema: MergeSchema, requirements: Requirements, is_custom: bool) -> None:
        super().__init__(schema)
        self._requirements = requirements
        self._is_custom = is_custom
        self._path: Path | None = ()
        """The path of the node that is being merged. None inside a value that is new, or is replaced whole."""
        self._list: tuple[list[Node], str] | None = None
        """That node and its merge key, if the node is a list."""

    def merge_mapping(self, current: Map, patch: Map, type_name: str | None, path: tuple[str, ...]) -> Node:
        outer_path, outer_list = self._path, self._list
        self._list = None
        if outer_path is not None and patch.get("$patch") != "delete":
            self._path = self._enter_item(outer_path, *outer_list, current) if outer_list else (*outer_path, *path[-1:])
            self._observe_mapping(current, patch)
        else:
            self._path = None
        result = super().merge_mapping(current, patch, type_name, path)
        self._path, self._list = outer_path, outer_list
        return result

    def merge_list(self, current: list[Node], patch: list[Node], field: Map, path: tuple[str, ...]) -> Node:
        if self._is_custom and patch and current and "keys" not in field and path[-1] in CONTAINER_LISTS:
            field = {"keys": ["name"], "type": CONTAINER}
        outer_path = self._path
        self._path = None if outer_path is None else (*outer_path, path[-1])
        self._list = current, (field.get("keys") or ["name"])[0]
        if any(is_list_directive(item) and item["$patch"] == "replace" for item in patch):
            self._expect_current_value()
        result = super().merge_list(current, patch, field, path)
        self._path, self._list = outer_path, None
        return result

    def merge_unkeyed_list(self, current: list[Node], items: list[Node], path: tuple[str, ...]) -> list[Node]:
        self._expect_current_value()
        return items

    def _expect_current_value(self) -> None:
        if self._path is not None:
            self._requirements.add_value(self._requirements.derive_path(self._path))

    def _observe_mapping(self, current: Map, patch: Map) -> None:
        if self._path is None:
            return
        if patch.get("$patch") == "replace" or "$retainKeys" in patch:
            self._expect_current_value()
            self._path = None
            return
        for key, value in patch.items():
            if key in current and value is not None and not isinstance(value, tree.COLLECTIONS):
                self._requirements.add_overwrite(self._requirements.derive_path((*self._path, key)), value)

    def _enter_item(self, list_path: Path, items: list[Node], key: str, item: Map) -> Path | None:
        """Expect that `item` stays in `items`, where the patch would otherwise add it. Return its path."""
        index = next((index for index, other in enumerate(items) if other is item), None)
        if index is None:
            return None
        key = key if key in item else "metadata.name"
        key_filter = format_filter(key, tree.get_text(item, *key.split(".")))
        key_path = self._requirements.derive_path((*list_path, key_filter))
        self._requirements.add_path(key_path)
        self._requirements.expectations.append(Expectation(key_path.segments, ANY_VALUE))
        return (*list_path, key_filter if select_indexes(items, key_filter) == [index] else index)
