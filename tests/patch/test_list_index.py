"""A filter on a long list, which uses an index, selects the same items as a test of every item."""

import random

import pytest

from postrender.patch.filters import parse_filters
from postrender.patch.item_identity import select_indexes

SEGMENTS = "[name=n7] [name=1] [name=true] [name=a=b] [flag=--f7] [=--f7=*] [=--f*] [=n7] [=1] [after=--f7] [a.b=n7]"


def create_item(generator):
    name, flag = f"n{generator.randrange(10)}", f"--f{generator.randrange(10)}"
    scalar = generator.choice([name, flag, f"{flag}={name}", "a=b", "a=c", 0, 1, True, None])
    return generator.choice([scalar, scalar, {"name": scalar}, {"name": [scalar]}, {"a": {"b": name}}, {"after": flag}])


@pytest.mark.parametrize("segment", SEGMENTS.split())
def test_each_version_of_a_long_list_gives_the_matching_indexes(segment):
    generator = random.Random(segment)
    (item_filter,) = parse_filters(segment)
    items = [create_item(generator) for _ in range(300)]
    for _ in range(60):
        start = generator.randrange(len(items))
        inserted = [create_item(generator) for _ in range(generator.randrange(3))]
        items = [*items[:start], *inserted, *items[start + generator.randrange(3) :]]
        expected = [index for index in range(len(items)) if item_filter.matches(items, index)]
        assert select_indexes(items, segment) == expected


def test_boolean_that_replaces_an_equal_number_is_found():
    assert select_indexes([1, *["a"] * 200], '[="true"]') == []
    assert select_indexes([True, *["a"] * 200], '[="true"]') == [0]
