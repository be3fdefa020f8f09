"""The paths that a report prints, with a filter in place of each index whose item has an identity."""

from functools import lru_cache

from postrender.comparison.differences import Difference, PathResolver, pair_differing_items
from postrender.comparison.redaction import Redactor
from postrender.manifest.resource import Resource
from postrender.manifest.secrets import REDACTED
from postrender.patch.filters import format_filter
from postrender.yamltree import tree
from postrender.yamltree.paths import ONLY, ItemKey, format_path
from postrender.yamltree.types import Node, Path
lazy from postrender.patch.item_identity import select_indexes
lazy from postrender.patch.stable_path import derive_stable_path

# Deriving a filter reads the whole list, so this bound keeps the time linear. A longer list is shown with indexes.
_MAX_LIST_LENGTH = 100


class PathFormatter:
    """The paths of the differences between `before` and `after`.

    With `is_patch`, a path is the one that a patch needs to turn `before` into `after`, so an insertion has an index.
    """

    def __init__(self, before: Resource | None, after: Resource, redactor: Redactor | None, is_patch: bool) -> None:
        self._before, self._after = before, after
        self._redactor = redactor
        self._is_patch = is_patch
        self._resolver = PathResolver()
        self._items: dict[tuple[Path, str], tuple[str, int]] = {}
        self._old_indexes: dict[Path, dict[int, int]] = {}
        self._redacted_lists: dict[tuple[int, Path], list[Node]] = {}

    def get_segments(self, difference: Difference, redacted_path: Path = ()) -> list[str]:
        """Return the JSON patch segments for `difference`, with the keys of `redacted_path` if that is given."""
        segments = list(map(format_segment, redacted_path or difference.path))
        path = difference.path
        old, new = self._before and self._before.root, self._after.root
        for depth, segment in enumerate(path if any(isinstance(segment, int) for segment in path) else ()):
            old_segment = segment
            if isinstance(segment, int):
                change = difference.change if depth == len(path) - 1 else "changed"
                key = (path[: depth + 1], change)
                if key not in self._items:
                    self._items[key] = self._describe_item(*key, tree.get_list(old), tree.get_list(new))
                segments[depth], old_segment = self._items[key]
            old, new = self._resolver.get_child(old, old_segment), self._resolver.get_child(new, segment)
        return segments

    def _describe_item(self, path: Path, change: str, old_items: list[Node], new_items: list[Node]) -> tuple[str, int]:
        """Return the segment for the list item at `path`, and its index in `old_items`."""
        list_path, index = path[:-1], int(path[-1])
        if list_path not in self._old_indexes:
            self._old_indexes[list_path] = pair_differing_items(old_items, new_items)
        old_index = self._old_indexes[list_path].get(index, index)
        if max(len(old_items), len(new_items)) > _MAX_LIST_LENGTH or (change == "added" and self._is_patch):
            return str(index), old_index
        items = old_items if change == "removed" else new_items

        def accepts_filter(_: int, text: str) -> bool:
            # A changed item must have the same filter on both sides, so that the path selects it in either.
            is_shared = change in ("added", "removed") or select_indexes(old_items, text) == [old_index]
            return is_shared and select_indexes(items, text) == [index]

        key = str(list_path[-1])
        root = {key: self._redact_list(list_path, items, is_old=change == "removed")}
        stable_path = derive_stable_path(root, (key, index), is_redacted, accepts_filter=accepts_filter)
        return stable_path.segments[1].removesuffix(ONLY), old_index

    def _redact_list(self, path: Path, items: list[Node], is_old: bool) -> list[Node]:
        """Return `items` as the report may show them. A filter is derived from nothing else."""
        if not self._redactor:
            return items
        if (id(items), path) not in self._redacted_lists:
            difference = Difference(path, "removed", old=items) if is_old else Difference(path, "added", new=items)
            redacted = self._redactor.redact_difference(self._before, self._after, difference)
            self._redacted_lists[id(items), path] = redacted.old if is_old else redacted.new
        return self._redacted_lists[id(items), path]


def is_redacted(text: str) -> bool:
    return REDACTED in text


def format_segment(segment: str | int) -> str:
    """Return `segment` as a patch's path has it."""
    if not isinstance(segment, ItemKey):
        return str(segment)
    return f"[{segment.field}={segment}]" if REDACTED in segment else format_filter(segment.field, segment)


def format_report_path(path: Path, segments: list[str]) -> str:
    """Return `segments`, which belong to `path`, as in `spec.containers[name=app].args[flag=--port]`."""
    text = ""
    for original, segment in zip(path, segments, strict=True):
        if isinstance(original, int | ItemKey):
            text += f"[{segment}]" if segment.isdigit() else segment
        else:
            text += _format_key(segment)
    return text.removeprefix(".")


@lru_cache(maxsize=4096)
def _format_key(key: str) -> str:
    text = format_path((key,))
    return text if text.startswith("[") else f".{text}"
