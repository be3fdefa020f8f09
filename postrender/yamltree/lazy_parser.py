"""The lazy parser, which splits block YAML by indentation and parses an entry on first access.

libyaml first validates the syntax of the whole text. An alias or an ambiguous layout falls back to the full parser.
tests/yamltree/test_properties.py checks that both parsers give the same result.
"""

import re
from functools import cache, lru_cache
from itertools import pairwise
lazy from collections.abc import Callable

from postrender.core import limits
from postrender.yamltree.multiline_nodes import find_multiline_opener
from postrender.yamltree.parse import YamlError, parse_all, validate_syntax
from postrender.yamltree.scalars import PlainScalar, Quoted, SingleQuoted, resolve_scalar
from postrender.yamltree.source_map import SourceEntry, SourceLines, SourceMap
lazy from postrender.yamltree.types import Map, Node

type ErrorLocator = Callable[[YamlError], Exception]
"""A function that adds the file, line and object to an error in an entry."""

_KEY_CHARACTERS = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_$./-"
_MAX_KEY_LENGTH = 500
# A list may have the same indent as its key, and Helm 4 puts the quote that closes a final line break at column 0.
_CONTINUATION = r"- |-\n|'\n"
# What follows a key's colon: the end of the line, and the indent of the nested block.
_NESTED_BLOCK = re.compile(r"(?: +#.*| *)\n(?: *(?:#.*)?\n)*( *)(?=[^ \n#])")

type _Block = tuple[str, int, ErrorLocator, int]
"""What the entries of a mapping share: the text, the indent, the error locator, and the end of the verified text.

Verified text has no multiline quoted scalar or flow collection, so it can be split at any line.
"""


class LazyEntry(SourceLines):
    """The lines of one entry of a block mapping, including the comments that follow the entry."""

    __slots__ = ("_block", "_end", "_is_parsed", "_start")

    def __init__(self, block: _Block, start: int, end: int) -> None:
        """Refer to the text of `block` from `start` to `end`, without a copy."""
        self._block = block
        self._start = start
        self._end = end
        self._is_parsed = False
        self.value = None

    @property
    def text(self) -> str:  # type: ignore[override]
        return self._block[0][self._start : self._end]

    @property
    def indent(self) -> int:
        return self._block[1]

    def copy_unverified(self) -> LazyEntry:
        """Return a copy that is split without verification, and whose errors have no location."""
        return LazyEntry((*self._block[:2], lambda error: error, self._end), self._start, self._end)

    def get_value(self) -> Node:
        if not self._is_parsed:
            self.value = self._parse_value()
            self._is_parsed = True
        return self.value

    def _parse_value(self) -> Node:
        text, _, locate_error, verified_end = self._block
        value_start, end = text.index(":", self._start) + 1, self._end
        if text.index("\n", value_start) == end - 1:
            if (scalar := _parse_simple_scalar(text[value_start : end - 1].strip(" "))) is not None:
                return scalar
        elif match := _NESTED_BLOCK.match(text, value_start, end):
            line_start, content_start = match.span(1)
            split_block = _split_list if text.startswith("- ", content_start) else _split_mapping
            nested = split_block(text, line_start - 1, end, content_start - line_start, locate_error, verified_end)
            if nested is not None:
                return nested
        try:
            (value,) = parse_all(self.text)[0].values()
        except YamlError as error:
            raise locate_error(error) from None
        return value


def _parse_simple_scalar(raw_text: str) -> Node:
    """Return the scalar for `raw_text`, the rest of a line, or None if that needs the full parser."""
    if not raw_text.isprintable():
        return None
    if raw_text[:1].isalnum() or raw_text.startswith("/"):
        return None if " #" in raw_text else resolve_scalar(raw_text)
    quote, content = raw_text[:1], raw_text[1:-1]
    if quote not in ('"', "'") or raw_text[1:] != content + quote or quote in content or "\\" in content:
        return None
    return Quoted(content) if quote == '"' else SingleQuoted(content)


@cache
def _compile_key_pattern(indent: int) -> re.Pattern[str]:
    """Return a pattern for each line that starts an entry at column `indent`. Its group is the key, if there is one."""
    key = rf"[^:\n]{{1,{_MAX_KEY_LENGTH}}}+(?=:[ \n])"
    return re.compile(rf"\n{' ' * indent}(?=[^ \n#])(?!{_CONTINUATION})({key}|)")


@cache
def _compile_item_pattern(indent: int) -> re.Pattern[str]:
    """Return a pattern for each line whose content is at column `indent`. Its group is a list item's dash."""
    return re.compile(rf"\n{' ' * indent}(?=[^ \n#])(- +|)")


@lru_cache(maxsize=4096)
def _parse_simple_key(raw_text: str) -> str | None:
    """Return the key for `raw_text`, the text before a colon, or None unless it is a plain or double-quoted word."""
    is_quoted = len(raw_text) > 2 and raw_text[0] == raw_text[-1] == '"'
    if (raw_text[1:-1].replace(" ", "") if is_quoted else raw_text).strip(_KEY_CHARACTERS) or raw_text[:1] in "./-":
        return None
    key = Quoted(raw_text[1:-1]) if is_quoted else resolve_scalar(raw_text)
    return key if key is None or isinstance(key, str) else PlainScalar(raw_text)


def parse_lazy_mapping(text: str, start: int, locate_error: ErrorLocator) -> SourceMap | None:
    """Return the block mapping at offset `start` of the document `text`, or None if the full parser is needed.

    `start` must be the start of a line, and `text` must end in a newline.
    """
    head = text[start : start + limits.MAX_NESTING_DEPTH + 1]
    indent = len(head) - len(head.lstrip(" "))
    # At indent 0, `_split_mapping` rejects a document end marker as a line without a key.
    if (indent and "\n..." in text) or not _is_valid_yaml(text):
        return None
    lines = text if start else "\n" + text
    return _split_mapping(lines, max(start - 1, 0), len(lines), indent, locate_error, 0)


def parse_unverified(mapping: Map, key: str) -> Map:
    """Return a copy of `mapping` whose entry `key` is split without verification, the main cost of a large entry.

    Unusual YAML may be parsed incorrectly or raise `YamlError`, so the result must never be output.
    """
    stored = dict.get(mapping, key)
    if isinstance(stored, LazyEntry):
        mapping = mapping.copy()
        mapping[key] = stored.copy_unverified()
    return mapping


def get_null_text(mapping: Map, key: str) -> str:
    """Return the source text of the null at `key` in `mapping`, such as `null`, `~` or the empty string."""
    stored = dict.get(mapping, key)
    if isinstance(stored, LazyEntry):
        stored = dict.get(parse_all(stored.text)[0], key)
    return stored.text if isinstance(stored, SourceEntry) else "null"


def _split_mapping(
    text: str, newline_offset: int, end: int, indent: int, locate_error: ErrorLocator, verified_end: int
) -> SourceMap | None:
    """Return the block mapping between `newline_offset` and `end` in `text`, or None if the layout is ambiguous."""
    # Each level scans its text again, so the full parser is faster for a large, deeply nested block.
    if indent > limits.MAX_NESTING_DEPTH or indent * (end - newline_offset) > 64 * limits.MIB:
        return None
    lines = list(_compile_key_pattern(indent).finditer(text, newline_offset, end))
    if not lines or lines[0].start() != newline_offset:
        return None
    if verified_end < end and (verified_end := _advance_verified_end(text, lines, verified_end)) < 0:
        return None
    mapping, block, entry = SourceMap(), (text, indent, locate_error, verified_end), None
    mapping.indent, mapping.item_text = indent, ""
    for line in lines:
        if (key := _parse_simple_key(line[1])) is None:
            return None
        start = line.start() + 1
        if entry is not None:
            entry._end = start
        mapping[key] = entry = LazyEntry(block, start, end)
    return mapping


def _split_list(
    text: str, newline_offset: int, end: int, indent: int, locate_error: ErrorLocator, verified_end: int
) -> list[Node] | None:
    lines = list(_compile_item_pattern(indent).finditer(text, newline_offset, end))
    if verified_end < end and (verified_end := _advance_verified_end(text, lines, verified_end)) < 0:
        return None
    items: list[Node] = []
    for line in reversed(lines):
        newline_offset, content_start = line.span()
        column = content_start - newline_offset - 1
        # Spaces replace the dash, so that the item's first entry is like any other.
        item_text = f"\n{' ' * column}{text[content_start:end]}"
        item = _split_mapping(item_text, 0, len(item_text), column, locate_error, max(verified_end - newline_offset, 0))
        if item is None or not line[1]:
            return None
        item.item_text, end = item_text, newline_offset + 1
        items.append(item)
    return items[::-1]


def _advance_verified_end(text: str, lines: list[re.Match[str]], verified_end: int) -> int:
    """Return `verified_end` advanced toward the last of `lines`, or -1 if one of those is in a multiline node."""
    first_start, last_start = lines[0].start() + 1, lines[-1].start() + 1
    if verified_end >= last_start:
        return verified_end
    opener_offset = find_multiline_opener(text, max(first_start, verified_end), last_start)
    if opener_offset == last_start:
        return opener_offset
    # A quoted scalar or a flow collection may continue at any indent.
    # The entry that opens such a node is then invalid YAML by itself.
    ambiguous_entries = [
        text[start:stop]
        for start, stop in pairwise(line.start() + 1 for line in lines)
        if stop > opener_offset and find_multiline_opener(text, max(start, opener_offset), stop) < stop
    ]
    return opener_offset if _is_valid_yaml("---\n".join(ambiguous_entries)) else -1


def _is_valid_yaml(text: str) -> bool:
    try:
        validate_syntax(text, allow_aliases=False)
    except YamlError:
        return False
    return True
