"""Alignment of two sequences of strings, such as the lines of two texts, in nearly linear time."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple
lazy from difflib import SequenceMatcher

type IndexPair = tuple[int, int]

# difflib gives the most readable alignment, but takes quadratic time or more.
_MAX_DIFFLIB_LENGTH = 1000
_MAX_EDIT_DISTANCE = 32


class DifferingRange(NamedTuple):
    """`old[old_start:old_end]` was replaced by `new[new_start:new_end]`. One of the slices may be empty."""

    old_start: int
    old_end: int
    new_start: int
    new_end: int


def find_differing_ranges(old: list[str], new: list[str]) -> list[DifferingRange]:
    """Return the ranges in which `old` and `new` differ, in order. All other items are equal."""
    if max(len(old), len(new)) <= _MAX_DIFFLIB_LENGTH:
        opcodes = SequenceMatcher(None, old, new).get_opcodes()
        return [DifferingRange(*opcode[1:]) for opcode in opcodes if opcode[0] != "equal"]
    return list(_iter_gaps(_align_long_sequences(old, new), len(old), len(new)))


def find_unmoved_indexes(pairs: dict[int, int]) -> set[int]:
    """Return a largest set of keys of `pairs` whose values are in the same order as the keys."""
    tails: list[int] = []
    predecessors: dict[int, int | None] = {}
    for index in sorted(pairs):
        length = bisect_left(tails, pairs[index], key=pairs.__getitem__)
        predecessors[index] = tails[length - 1] if length else None
        tails[length : length + 1] = [index]
    indexes, last = set(), tails[-1] if tails else None
    while last is not None:
        indexes.add(last)
        last = predecessors[last]
    return indexes


def _iter_gaps(pairs: list[IndexPair], old_length: int, new_length: int) -> Iterator[DifferingRange]:
    """Yield the non-empty ranges before, between and after the ascending `pairs`."""
    old_start = new_start = 0
    for old_end, new_end in (*pairs, (old_length, new_length)):
        if old_start < old_end or new_start < new_end:
            yield DifferingRange(old_start, old_end, new_start, new_end)
        old_start, new_start = old_end + 1, new_end + 1


def _align_long_sequences(old: list[str], new: list[str]) -> list[IndexPair]:
    """Return the ascending index pairs of equal items: the unique items as anchors, then the items between them."""
    old_unique, new_unique = _index_unique_items(old), _index_unique_items(new)
    candidates = {index: new_unique[item] for item, index in old_unique.items() if item in new_unique}
    pairs = [(index, candidates[index]) for index in sorted(find_unmoved_indexes(candidates))]
    for old_start, old_end, new_start, new_end in list(_iter_gaps(pairs, len(old), len(new))):
        shared_items = set(old[old_start:old_end]).intersection(new[new_start:new_end])
        old_indexes = [index for index in range(old_start, old_end) if old[index] in shared_items]
        new_indexes = [index for index in range(new_start, new_end) if new[index] in shared_items]
        matches = _align_repeated_items([old[index] for index in old_indexes], [new[index] for index in new_indexes])
        pairs += [(old_indexes[old_offset], new_indexes[new_offset]) for old_offset, new_offset in matches]
    return sorted(pairs)


def _index_unique_items(items: list[str]) -> dict[str, int]:
    counts = Counter(items)
    return {item: index for index, item in enumerate(items) if counts[item] == 1}


class _EditPath(NamedTuple):
    """A path in the edit graph. It reaches `old_end` and `new_end` by one edit and `match_count` equal items."""

    old_end: int
    new_end: int
    match_count: int
    previous: _EditPath | None

    def get_length(self) -> int:
        return self.old_end + self.new_end


def _align_repeated_items(old: list[str], new: list[str]) -> Iterator[IndexPair]:
    """Yield index pairs of equal items by Myers' algorithm, in no particular order.

    After each `_MAX_EDIT_DISTANCE` edits the search keeps only its longest path, which bounds the work for an item.
    """

    def extend_path(old_start: int, new_start: int, previous: _EditPath | None) -> _EditPath:
        count, max_count = 0, min(len(old) - old_start, len(new) - new_start)
        while count < max_count and old[old_start + count] == new[new_start + count]:
            count += 1
        return _EditPath(old_start + count, new_start + count, count, previous)

    paths, distance = [extend_path(0, 0, None)], 0
    while (longest := max(paths, key=_EditPath.get_length)).get_length() < len(old) + len(new):
        distance += 1
        starts: dict[int, tuple[int, int, _EditPath]] = {}
        for path in paths if distance % _MAX_EDIT_DISTANCE else [longest]:
            for old_start, new_start in ((path.old_end + 1, path.new_end), (path.old_end, path.new_end + 1)):
                diagonal = old_start - new_start
                is_inside = old_start <= len(old) and new_start <= len(new)
                if is_inside and (diagonal not in starts or starts[diagonal][0] < old_start):
                    starts[diagonal] = old_start, new_start, path
        paths = [extend_path(*start) for start in starts.values()]
    step: _EditPath | None = longest
    while step:
        yield from ((step.old_end - offset, step.new_end - offset) for offset in range(1, step.match_count + 1))
        step = step.previous
