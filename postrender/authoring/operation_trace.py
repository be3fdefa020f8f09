"""The values that each operation of a JSON patch reaches in one object, and where they were before the patch."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from postrender.core import limits
from postrender.manifest.metadata import ANNOTATIONS
from postrender.manifest.secrets import SecretValues
from postrender.patch.item_identity import select_indexes
from postrender.patch.json6902 import Operation
from postrender.patch.pointer import has_filter, split_pointer
from postrender.patch.stable_path import open_collection
from postrender.yamltree import tree
from postrender.yamltree.types import Map, Node, Path


class Edit(NamedTuple):
    kind: Literal["insert", "append", "remove", "set"]
    path: Path


class Location(NamedTuple):
    """One value that an operation's `path` or `from` selects in `root`, the object as that operation finds it."""

    root: Map
    path: Path
    lists: dict[int, list[Node]]
    """Each list on the path, by the depth of its index."""
    is_insertion: bool
    earlier_edits: tuple[Edit, ...]

    def find_initial_path(self, length: int | None = None) -> Path | None:
        """Return what the first `length` segments of `path` were before the patch, or None if it made that value."""
        path = list(self.path[:length])
        for kind, edited_path in reversed(self.earlier_edits):
            depth = len(edited_path) - 1
            if len(path) <= depth or tuple(path[:depth]) != edited_path[:depth]:
                continue
            index, edited_index = path[depth], edited_path[depth]
            if index == edited_index and (kind != "remove" or isinstance(index, str)):
                return None
            if kind != "set" and isinstance(index, int) and isinstance(edited_index, int) and index >= edited_index:
                path[depth] = index + (1 if kind == "remove" else -1)
        return tuple(path)

    def is_shifted(self, depth: int) -> bool:
        """Return True if an earlier operation can have changed which item the index at `depth` selects."""
        if self.find_initial_path(depth + 1) is None:
            return True
        list_path = self.find_initial_path(depth)
        return any(
            kind in ("insert", "remove")
            and len(path) == depth + 1
            and self._replace(path=path, earlier_edits=self.earlier_edits[:count]).find_initial_path(depth) == list_path
            for count, (kind, path) in enumerate(self.earlier_edits)
        )


def trace_operations(root: Map, operations: list[Map], optional: bool) -> dict[tuple[int, str], list[Location]]:
    """Return the locations in `root` for each operation's index and field, which is `path` or `from`."""
    growth, secrets = limits.GrowthBudget(limits.MAX_BUILD_GROWTH, "patches"), SecretValues()
    locations: dict[tuple[int, str], list[Location]] = {}
    edits: list[Edit] = []
    # While it is patched, an object always has annotations.
    root = root if tree.get(root, *ANNOTATIONS) else tree.set_path(root, ANNOTATIONS, {})

    def locate(state: Map, key: tuple[int, str], op: str) -> None:
        segments = split_pointer(operations[key[0]][key[1]])
        locations[key] = [
            Location(state, path, lists, op == "add" and len(path) - 1 in lists, tuple(edits))
            for path, lists in _expand_segments(state, state, segments, (), op == "add")
        ]
        if op != "test":
            edits.extend(_create_edit(location, op) for location in reversed(locations[key]) if location.path)

    for index, fields in enumerate(operations):
        state, op = root, fields["op"]
        if op in ("move", "copy"):
            locate(state, (index, "from"), "remove" if op == "move" else "test")
            if op == "move":
                state = Operation({"op": "remove", "path": fields["from"]}).apply(state, growth, secrets, optional)
        locate(state, (index, "path"), "add" if op in ("move", "copy") else op)
        root = Operation(fields).apply(root, growth, secrets, optional)
    return locations


def _create_edit(location: Location, op: str) -> Edit:
    if location.is_insertion:
        is_last = location.path[-1] == len(location.lists[len(location.path) - 1])
        return Edit("append" if is_last else "insert", location.path)
    return Edit("remove" if op == "remove" else "set", location.path)


def _expand_segments(
    root: Map, node: Node, segments: list[str], path: Path, is_add: bool
) -> Iterator[tuple[Path, dict[int, list[Node]]]]:
    """Yield each path of keys and indexes that `segments` selects under `node`, which is at `path`, with its lists."""
    depth = len(path)
    if depth == len(segments):
        yield path, {}
        return
    node, segment = open_collection(root, path, node), segments[depth]
    if not isinstance(node, list):
        if not has_filter([segment]):
            yield from _expand_segments(root, tree.get(node, segment), segments, (*path, segment), is_add)
        return
    is_insertion = is_add and depth == len(segments) - 1
    indexes = select_indexes(node, segment, is_insertion)
    for index in indexes or ([len(node)] if is_insertion and segment.startswith("[name=") else []):
        item = node[index] if index < len(node) else None
        for item_path, lists in _expand_segments(root, item, segments, (*path, index), is_add):
            yield item_path, {depth: node} | lists
