"""The `when`, `unless` and `expect` lists of an entry."""

from postrender.core.errors import ConfigError, PostrenderError
from postrender.patch.pointer import select_values, split_pointer
from postrender.yamltree import tree
lazy from postrender.yamltree.types import Map, Node

ANY_VALUE = sentinel("ANY_VALUE")


class Condition:
    """A test that `path` has the value `expected`. None means absent, and `ANY_VALUE` means present."""

    def __init__(self, path: str, expected: Node) -> None:
        self.path = path
        self.expected = expected
        self.segments = split_pointer(path)

    def find_mismatches(self, root: Node) -> list[Node]:
        """Return the values in `root` that contradict the condition, with None for a missing one."""
        try:
            values = select_values(root, self.segments) or [None]
        except PostrenderError as error:
            raise error.add_context(self.path) from None
        if self.expected is ANY_VALUE:
            return [] if any(value is not None for value in values) else [None]
        return [value for value in values if not tree.is_equal(value, self.expected)]


def parse_conditions(entry: Map, field: str) -> list[Condition]:
    """Return the conditions in `entry[field]`. The paths of one mapping are separate conditions."""
    return [condition for group in parse_condition_groups(entry, field) for condition in group]


def parse_condition_groups(entry: Map, field: str) -> list[list[Condition]]:
    """Return the conditions of each item of `entry[field]`."""
    groups = []
    for index, item in enumerate(entry.get(field, ())):
        try:
            pairs = {item: ANY_VALUE} if isinstance(item, str) else item
            if not isinstance(pairs, dict) or not pairs or "" in pairs:
                raise ConfigError("a condition is a path, or a mapping of a path to a value")
            groups.append([Condition(path, expected) for path, expected in pairs.items()])
        except PostrenderError as error:
            raise error.add_context(f"{field}[{index}]") from None
    return groups
