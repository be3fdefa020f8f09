"""A lossless syntax tree, in which one entry can change while every other byte is preserved.

Nodes store no offsets, so an edit creates new nodes only along its path, and shares the rest.
"""

lazy from collections.abc import Iterator

from postrender.core import limits
from postrender.patch.embedded.chunked_list import ChunkedList
from postrender.patch.embedded.tokens import ALIAS, END, FLOW, MAPPING, SCALAR, find_line_end, skip_whitespace
lazy from postrender.patch.embedded.tokens import Token

_NO_NAMES: ChunkedList[str | None] = ChunkedList([])


class SyntaxNode:
    """A node's text, with its anchor and tag. In block style the text excludes the last line break."""

    __slots__ = ("_text", "aliased", "style", "target", "value")

    def __init__(self, text: str, style: str, value: str = "") -> None:
        self._text, self.style, self.value = text, style, value
        self.aliased = False
        self.target: SyntaxNode | None = None
        """The anchored node, if this node is an alias."""

    @property
    def text(self) -> str:
        return self._text


class SyntaxEntry:
    """A list's item or a mapping's pair. `head` ends with the dash or colon, and `tail` is the rest of the line."""

    __slots__ = ("head", "key", "node", "padding", "tail")

    def __init__(self, key: SyntaxNode | None, head: str, padding: str, node: SyntaxNode, tail: str) -> None:
        self.key, self.head, self.padding, self.node, self.tail = key, head, padding, node, tail

    @property
    def text(self) -> str:
        return f"{self.head}{self.padding}{self.node.text}{self.tail}"

    @property
    def name(self) -> str | None:
        """The key's text. A list's item and `<<` have none."""
        key = self.key and (self.key.target or self.key)
        return None if key is None or (key.value == "<<" and not key.style) else key.value

    def with_node(self, node: SyntaxNode) -> SyntaxEntry:
        return SyntaxEntry(self.key, self.head, self.padding, node, self.tail)


class SyntaxCollection(SyntaxNode):
    """A mapping or list. `segments` has the text of each entry, with a gap before each and after the last."""

    __slots__ = ("ambiguous_keys", "column", "entries", "inherited", "is_mapping", "names", "segments")

    def __init__(
        self, style: str, is_mapping: bool, column: int, entries: ChunkedList[SyntaxEntry], segments: ChunkedList[str]
    ) -> None:
        super().__init__("", style)
        self.is_mapping, self.column, self.entries, self.segments = is_mapping, column, entries, segments
        self.names = _NO_NAMES
        self.inherited: dict[str, SyntaxCollection] = {}
        """Each key that `<<` merges in, with the mapping that it comes from."""
        self.ambiguous_keys: set[str] = set()
        """The keys whose value depends on the parser."""

    @property
    def text(self) -> str:
        return self.segments.join_text()

    def get_gap(self, index: int) -> str:
        """Return the brackets, commas, line breaks and comments before entry `index`, or after the last entry."""
        return self.segments[2 * index]

    def splice(self, start: int, end: int, entries: list[SyntaxEntry], gaps: list[str]) -> SyntaxCollection:
        """Return a copy in which `entries` and their surrounding `gaps` replace the entries from `start` to `end`."""
        new_segments = [gaps[0]]
        for entry, gap in zip(entries, gaps[1:], strict=True):
            new_segments += (entry.text, gap)
        segments = self.segments.splice(2 * start, 2 * end + 1, new_segments)
        result = SyntaxCollection(
            self.style, self.is_mapping, self.column, self.entries.splice(start, end, entries), segments
        )
        result.names, result.inherited, result.ambiguous_keys = self.names, self.inherited, self.ambiguous_keys
        if self.is_mapping and len(entries) != end - start:
            result.names = self.names.splice(start, end, [entry.name for entry in entries])
        return result

    def with_entry(self, index: int, entry: SyntaxEntry) -> SyntaxCollection:
        return self.splice(index, index + 1, [entry], [self.get_gap(index), self.get_gap(index + 1)])


def walk_syntax_tree(node: SyntaxNode) -> Iterator[SyntaxNode]:
    """Yield `node` and its descendants, including keys. Aliases are not followed."""
    yield node
    for entry in node.entries if isinstance(node, SyntaxCollection) else ():
        if entry.key:
            yield entry.key
        yield from walk_syntax_tree(entry.node)


def parse_syntax_tree(text: str, tokens: Iterator[Token]) -> SyntaxEntry:
    """Return the root node of `text` as an entry whose `head` and `tail` are the surrounding text."""
    first_token = next(tokens)
    parser = _SyntaxTreeParser(text, tokens)
    node = parser.parse_node(first_token, first_token.start, 0)
    return SyntaxEntry(None, text[: first_token.start], "", node, text[parser.offset :])


class _SyntaxTreeParser:
    def __init__(self, text: str, tokens: Iterator[Token]) -> None:
        self._text, self._tokens = text, tokens
        self._anchors: dict[str, SyntaxNode] = {}
        self.offset = 0

    def parse_node(self, token: Token, start: int, depth: int) -> SyntaxNode:
        if token.kind in (SCALAR, ALIAS):
            if token.start < token.end:
                self.offset = token.end
            node = SyntaxNode(self._text[token.start : token.end], token.style, token.value)
        elif depth >= limits.MAX_NESTING_DEPTH:
            raise limits.create_nesting_error()
        else:
            node = self._parse_collection(token, start, depth + 1)
        if token.kind == ALIAS:
            node.target = self._anchors[token.anchor]
            node.target.aliased = True
        elif token.anchor:
            self._anchors[token.anchor] = node
        return node

    def _parse_collection(self, opening: Token, start: int, depth: int) -> SyntaxCollection:
        text, is_mapping, is_flow = self._text, opening.kind == MAPPING, opening.style == FLOW
        opening_character = text[opening.end - 1 : opening.end]
        # The opening of a list that is not indented under its key includes the first dash.
        self.offset = opening.end - (not is_flow and not is_mapping and opening_character == "-")
        line_start = 0 if is_flow else text.rfind("\n", 0, self.offset) + 1
        column = 0 if is_flow else self.offset - line_start - text.startswith("\ufeff", line_start)
        entries: list[SyntaxEntry] = []
        segments: list[str] = []
        while (token := next(self._tokens)).kind != END:
            self.offset = skip_whitespace(text, self.offset)
            if is_flow and text[self.offset] == ",":
                self.offset = skip_whitespace(text, self.offset + 1)
            gap = text[start : self.offset]
            entries.append(self._parse_entry(token, is_mapping, is_flow, depth))
            segments += (gap, entries[-1].text)
            start = self.offset
        # In `[a: 1]`, the mapping has no brackets.
        if is_flow and (opening_character == "{" or not is_mapping):
            self.offset = token.end
        collection = SyntaxCollection(
            opening.style, is_mapping, column, ChunkedList(entries), ChunkedList([*segments, text[start : self.offset]])
        )
        if is_mapping:
            _index_keys(collection)
        return collection

    def _parse_entry(self, token: Token, in_mapping: bool, is_flow: bool, depth: int) -> SyntaxEntry:
        text, start, key = self._text, self.offset, None
        if in_mapping:
            key = self.parse_node(token, token.start, depth)
            if text.startswith(":", colon := skip_whitespace(text, self.offset)):
                self.offset = colon + 1
            token = next(self._tokens)
        elif not is_flow:
            self.offset += 1
        head_end = self.offset
        is_block = token.kind not in (SCALAR, ALIAS) and token.style != FLOW
        if is_block:
            # The comments above a first entry are its gap, as they are for the other entries.
            node_start = min(token.start, find_line_end(text, head_end))
        else:
            node_start = head_end if token.kind == SCALAR and token.start == token.end else token.start
        node = self.parse_node(token, node_start, depth)
        node_end = self.offset
        if not is_flow:
            self.offset = find_line_end(text, node_end)
        return SyntaxEntry(key, text[start:head_end], text[head_end:node_start], node, text[node_end : self.offset])


def _index_keys(mapping: SyntaxCollection) -> None:
    """Set the `names`, `inherited` and `ambiguous_keys` of `mapping`."""
    mapping.names = ChunkedList([entry.name for entry in mapping.entries])
    explicit_keys: set[str] = set()
    for name, entry in zip(mapping.names, mapping.entries, strict=True):
        if name is None:
            inherited_keys = _get_inherited_keys(entry.node)
            mapping.ambiguous_keys |= {
                key for key in inherited_keys if key in explicit_keys or key in mapping.inherited
            }
            mapping.inherited |= inherited_keys
        elif name in explicit_keys:
            mapping.ambiguous_keys.add(name)
        else:
            explicit_keys.add(name)


def _get_inherited_keys(node: SyntaxNode) -> dict[str, SyntaxCollection]:
    """Return each key that `<<: node` merges in, with the mapping that provides it."""
    source = node.target or node
    if not isinstance(source, SyntaxCollection):
        return {}
    if source.is_mapping:
        return {name: source for name in (*source.names, *source.inherited) if name is not None}
    return {
        name: owner for item in reversed(list(source.entries)) for name, owner in _get_inherited_keys(item.node).items()
    }
