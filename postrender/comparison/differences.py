"""The differences between two trees, field by field."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from postrender.comparison.sequence_diff import DifferingRange, find_differing_ranges
from postrender.yamltree import tree
from postrender.yamltree.paths import ItemKey
from postrender.yamltree.scalars import to_json_key
from postrender.yamltree.types import Map, Node, Path

# The items of two lists are paired by the first of these fields that has a unique value in every item.
KEY_FIELDS = ("name", "mountPath", "containerPort", "port", "key", "topologyKey", "ip", "host", "alert", "record")


class Difference(NamedTuple):
    path: Path
    change: str
    """`added`, `removed`, `changed` or `reordered`. For `reordered`, `old` and `new` are lists of item keys."""
    old: Node = None
    new: Node = None


def find_differences(
    old: Node, new: Node, path: Path = (), is_opaque: Callable[[Path], bool] = lambda _: False
) -> Iterator[Difference]:
    """Yield the differences between `old` and `new`, under `path`. A path that `is_opaque` is compared as a whole."""
    if old is new:
        return
    if is_opaque(path):
        yield from () if tree.is_equal(old, new) else [Difference(path, "changed", old, new)]
    elif isinstance(old, dict) and isinstance(new, dict):
        yield from _compare_mappings(old, new, path, is_opaque)
    elif isinstance(old, list) and isinstance(new, list):
        yield from _compare_lists(old, new, path, is_opaque)
    elif not tree.is_equal(old, new):
        yield Difference(path, "changed", old, new)


def _compare_mappings(old: Map, new: Map, path: Path, is_opaque: Callable[[Path], bool]) -> Iterator[Difference]:
    """Pair the keys of `old` and `new` as Kubernetes reads them. A yielded path contains the raw key."""
    differing_keys = tree.get_differing_keys(old, new)
    # The type of a key says how Kubernetes reads it.
    if list(old) == list(new) and list(map(type, old)) == list(map(type, new)):
        for key in differing_keys:
            yield from find_differences(old[key], new[key], (*path, key), is_opaque)
        return
    old_keys, new_keys = ({to_json_key(key): key for key in mapping} for mapping in (old, new))
    for json_key, key in old_keys.items():
        if json_key not in new_keys:
            yield Difference((*path, key), "removed", old=old[key])
    changed_keys = set(differing_keys)
    for json_key, key in new_keys.items():
        if json_key not in old_keys:
            yield Difference((*path, key), "added", new=new[key])
        elif key in changed_keys or old_keys[json_key] != key:
            yield from find_differences(old[old_keys[json_key]], new[key], (*path, key), is_opaque)


def _compare_lists(
    old: list[Node], new: list[Node], path: Path, is_opaque: Callable[[Path], bool]
) -> Iterator[Difference]:
    """Pair the items of `old` and `new` by a key field or, if there is none, by a sequence alignment."""
    for field in _list_key_fields(old, new):
        old_items, new_items = _index_items(old, field), _index_items(new, field)
        if len(old_items) == len(old) and len(new_items) == len(new):
            if [name for name in old_items if name in new_items] != [name for name in new_items if name in old_items]:
                yield Difference(path, "reordered", list(old_items), list(new_items))
            yield from find_differences(old_items, new_items, path, is_opaque)
            return
    for old_start, old_end, new_start, new_end in _find_differing_items(old, new):
        pair_count = min(old_end - old_start, new_end - new_start)
        for index in range(pair_count):
            yield from find_differences(
                old[old_start + index], new[new_start + index], (*path, new_start + index), is_opaque
            )
        yield from (
            Difference((*path, index), "removed", old=old[index]) for index in range(old_start + pair_count, old_end)
        )
        yield from (
            Difference((*path, index), "added", new=new[index]) for index in range(new_start + pair_count, new_end)
        )


def pair_differing_items(old: list[Node], new: list[Node]) -> dict[int, int]:
    """Map each index of `new` to the index of `old` that it is compared with, if the lists have no key field."""
    return {
        new_index: old_index
        for old_start, old_end, new_start, new_end in _find_differing_items(old, new)
        for new_index, old_index in zip(range(new_start, new_end), range(old_start, old_end), strict=False)
    }


def _find_differing_items(old: list[Node], new: list[Node]) -> list[DifferingRange]:
    """Return the ranges in which `old` and `new` differ."""
    if len(old) == len(new) == 1:
        return [DifferingRange(0, 1, 0, 1)]
    prefix_length, suffix_length = tree.count_common_ends(old, new)
    before, after = (
        [compute_fingerprint(item) for item in items[prefix_length : len(items) - suffix_length]]
        for items in (old, new)
    )
    return [
        DifferingRange(*(index + prefix_length for index in indexes))
        for indexes in find_differing_ranges(before, after)
    ]


def compute_fingerprint(node: Node, is_unordered: Callable[[str], bool] = lambda _: False, key: str = "") -> str:
    """Return a string that is equal for equivalent trees.

    `key` is the mapping key of `node`. The order of a list is ignored if `is_unordered` is true of its key.
    """
    if isinstance(node, dict):
        return ",".join(
            sorted(f"{to_json_key(name)!r}:{compute_fingerprint(node[name], is_unordered, name)}" for name in node)
        ).join("{}")
    if isinstance(node, list):
        items = [compute_fingerprint(item, is_unordered) for item in node]
        return ",".join(sorted(items) if is_unordered(key) else items).join("[]")
    return repr(tree.to_python(node))


def _list_key_fields(*lists: list[Node]) -> list[str]:
    """Return the key fields that the first item of each of `lists` has."""
    fields = list(KEY_FIELDS)
    for item in (tree.get_map(items[0]) for items in lists if items):
        fields = [field for field in fields if field in item]
    return fields


def _index_items(items: list[Node], field: str) -> dict[str, Node]:
    """Return the `items` that have `field`, by its value."""
    return {ItemKey(name, field): item for item in items if (name := tree.get_text(item, field))}


def index_by_key(*lists: list[Node]) -> list[dict[str, int]]:
    """Return the item indexes of each of `lists` by a field that is unique in all, or [] if there is no such field."""
    for field in _list_key_fields(*lists):
        indexes = [{key: index for index, key in enumerate(_index_items(items, field))} for items in lists]
        if list(map(len, indexes)) == list(map(len, lists)):
            return indexes
    return []


class PathResolver:
    """A resolver of the paths of differences. It caches the index of each list, which many paths may share."""

    def __init__(self) -> None:
        self._indexes: dict[tuple[int, str], tuple[Node, dict[str, Node]]] = {}

    def get_node(self, node: Node, path: Path) -> Node:
        for segment in path:
            node = self.get_child(node, segment)
        return node

    def get_child(self, node: Node, segment: str | int) -> Node:
        if isinstance(segment, int):
            return tree.get_path(node, (segment,))
        return self.get_children(node, segment).get(segment)

    def get_children(self, node: Node, segment: str) -> dict[str, Node]:
        """Return the children of `node` that a path segment of the same type as `segment` can select."""
        if not isinstance(node, list) or not isinstance(segment, ItemKey):
            return node if isinstance(node, dict) else {}
        if (key := (id(node), segment.field)) not in self._indexes:
            self._indexes[key] = node, _index_items(node, segment.field)
        return self._indexes[key][1]
