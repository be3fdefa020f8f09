"""The filter's merge patch for a custom resource, which drops no named list item unless the patch says so."""

from functools import cache
lazy from collections.abc import Callable, Iterator

from postrender.core.errors import ConfigError, format_pointer, format_truncated_list
from postrender.patch.merge_schema import CONTAINER
from postrender.patch.strategic_merge import StrategicMerge, get_item_name
from postrender.yamltree import tree
lazy from postrender.patch.merge_schema import MergeSchema
lazy from postrender.patch.strategic_merge import DeletionLog
lazy from postrender.yamltree.types import Map, Node


class CustomResourceMerge(StrategicMerge):
    """`list_container_lists` returns the lists of the object that have containers, which merge by name."""

    def __init__(
        self,
        schema: MergeSchema,
        deletions: DeletionLog,
        list_container_lists: Callable[[], list[Node]],
        allows_dropped_items: bool,
    ) -> None:
        super().__init__(schema, deletions)
        self._list_container_lists = cache(list_container_lists)
        self._allows_dropped_items = allows_dropped_items

    def merge_list(self, current: list[Node], patch: list[Node], field: Map, path: tuple[str, ...]) -> Node:
        # An empty `patch` would merge as a no-op, although its author probably means to clear the list.
        if patch and current and "keys" not in field and any(current is item for item in self._list_container_lists()):
            field = {"keys": ["name"], "type": CONTAINER}
        return super().merge_list(current, patch, field, path)

    def merge_unkeyed_list(self, current: list[Node], items: list[Node], path: tuple[str, ...]) -> list[Node]:
        if self._allows_dropped_items or not (
            names := ["/".join(item_path) for item_path in _find_dropped_items(current, items)]
        ):
            return items
        listed_names = format_truncated_list(names, 5)
        precondition = "" if all(map(get_item_name, items)) else ", which each item then needs"
        raise ConfigError(
            f"at {format_pointer(path)}: the list has no known merge key, so the patch would drop {listed_names}; "
            f"add the item `- $patch: merge` to merge by name{precondition}, or `- $patch: replace` to replace the list"
        )


def _find_dropped_items(old: Node, new: Node) -> Iterator[tuple[str, ...]]:
    """Yield the path of each named list item in `old`, at any depth, that its replacement `new` does not have."""
    if isinstance(old, dict):
        for key, value in old.items():
            yield from ((key, *path) for path in _find_dropped_items(value, tree.get(new, key)))
    elif isinstance(old, list):
        replacements: dict[str, list[Node]] = {}
        for item in reversed(tree.get_list(new)):
            replacements.setdefault(get_item_name(item), []).append(item)
        for item in old:
            if (name := get_item_name(item)) and replacements.get(name):
                yield from ((name, *path) for path in _find_dropped_items(item, replacements[name].pop()))
            elif name:
                yield (name,)
