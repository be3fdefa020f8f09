"""A mapping that keeps the source text of its entries."""

lazy from collections.abc import Iterator

lazy from postrender.yamltree.types import Node


class SourceEntry:
    """A mapping entry with its source text. This base class represents a null, such as `~`."""

    __slots__ = ("text", "value")

    def __init__(self, text: str) -> None:
        self.text = text
        self.value: Node = None
        """The value if it is parsed, or else None. `entry.value or entry.get_value()` saves most calls."""

    def get_value(self) -> Node:
        return None


class SourceLines(SourceEntry):
    """An entry whose `text` is its complete lines, including the key. `lazy_parser.LazyEntry` parses them."""

    __slots__ = ()


class SourceMap(dict[str, "Node"]):  # Unquoted, `Node` would import `typing` at start-up.
    """A dict that may store `SourceEntry` objects, and returns their values on access.

    Only this package accesses the stored objects, through the methods of `dict`.
    """

    __slots__ = ("indent", "item_text")
    indent: int
    item_text: str
    """For an unchanged list item, a newline and then its lines, with a space for the dash. Otherwise empty."""

    def __getitem__(self, key: str) -> Node:
        stored = dict.__getitem__(self, key)
        return (stored.value or stored.get_value()) if isinstance(stored, SourceEntry) else stored

    def get(self, key: str, default: Node = None) -> Node:
        stored = dict.get(self, key, default)
        return (stored.value or stored.get_value()) if isinstance(stored, SourceEntry) else stored

    def __iter__(self) -> Iterator[str]:
        # Overriding this makes `dict(self)` and `{**self}` go through __getitem__.
        return dict.__iter__(self)

    def items(self) -> list[tuple[str, Node]]:  # type: ignore[override]
        return [(key, self[key]) for key in self]

    def values(self) -> list[Node]:  # type: ignore[override]
        return [self[key] for key in self]

    def copy(self) -> SourceMap:
        duplicate = SourceMap(dict.items(self))
        duplicate.indent, duplicate.item_text = self.indent, ""
        return duplicate

    def __deepcopy__(self, memo: object) -> SourceMap:
        return self
