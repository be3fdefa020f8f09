"""The alignment of sequences, and the hunks of a line diff."""

import difflib
import random

import pytest

from postrender.comparison.output.lines import _diff_lines
from postrender.comparison.sequence_diff import find_differing_ranges


def create_versions(seed, length, distinct_count, edit_count):
    generator = random.Random(seed)
    old = [str(generator.randrange(distinct_count)) for _ in range(length)]
    new = list(old)
    for _ in range(edit_count):
        start = generator.randrange(len(new))
        inserted = [str(generator.randrange(distinct_count)) for _ in range(generator.randrange(3))]
        new[start : start + generator.randrange(3)] = inserted
    return old, new


def count_changed_items(old, new):
    return sum(
        item.old_end - item.old_start + item.new_end - item.new_start for item in find_differing_ranges(old, new)
    )


@pytest.mark.parametrize("distinct_count", [1, 2, 20, 1500, 10**6])
@pytest.mark.parametrize("edit_count", [0, 3, 100, 2000])
def test_ranges_of_long_sequences_turn_old_into_new(distinct_count, edit_count):
    old, new = create_versions(edit_count, 1500, distinct_count, edit_count)
    result = list(old)
    for old_start, old_end, new_start, new_end in reversed(find_differing_ranges(old, new)):
        result[old_start:old_end] = new[new_start:new_end]
    assert result == new


@pytest.mark.parametrize("distinct_count", [2, 20, 1500, 10**6])
def test_ranges_of_long_sequences_are_no_longer_than_the_edits(distinct_count):
    assert count_changed_items(*create_versions(0, 3000, distinct_count, 100)) <= 4 * 100


def test_moved_block_of_a_long_sequence_is_removed_and_added_once():
    old = [str(index) for index in range(3000)]
    assert find_differing_ranges(old, old[200:] + old[:200]) == [(0, 200, 0, 0), (3000, 3000, 2800, 3000)]


@pytest.mark.parametrize("seed", range(20))
def test_hunks_of_a_short_text_equal_those_of_difflib(seed):
    old, new = create_versions(seed, 1 + 3 * seed, 30, 1 + seed // 4)
    new = new or [""]
    assert list(_diff_lines(old, new)) == list(difflib.unified_diff(old, new, n=2, lineterm=""))[2:]
