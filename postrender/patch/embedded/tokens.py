"""Tokens that give the start and end offset of each node in YAML or JSON text."""

import json
import re
from collections import namedtuple
lazy from collections.abc import Iterator
lazy from typing import Any

from yaml._yaml import CParser
from yaml.events import (
    AliasEvent,
    MappingEndEvent,
    MappingStartEvent,
    ScalarEvent,
    SequenceEndEvent,
    SequenceStartEvent,
)

MAPPING, LIST, SCALAR, ALIAS, END = "mapping", "list", "scalar", "alias", "end"
FLOW = "flow"
BLOCK_STYLES = ("|", ">")

# `style` is a scalar's quote or block indicator, or FLOW. A collection's `end` is that of its opening.
Token = namedtuple("Token", "kind start end style value anchor")

_EVENT_KINDS = {
    MappingStartEvent: MAPPING,
    SequenceStartEvent: LIST,
    ScalarEvent: SCALAR,
    AliasEvent: ALIAS,
    MappingEndEvent: END,
    SequenceEndEvent: END,
}
_BRACKET_KINDS = {"{": MAPPING, "[": LIST, "}": END, "]": END}
_JSON_TOKEN = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"|[][{}]|[^][{}\s,:"]+')
_WHITESPACE_AND_COMMENTS = re.compile(r"(?:[ \t\r\n]+|#.*)*")
_REST_OF_LINE = re.compile(r"[^\r\n]*")


def parse_events(text: str) -> Iterator[Any]:
    return iter(CParser(text.encode()).get_event, None)


def tokenize_yaml(text: str) -> Iterator[Token]:
    # libyaml does not count a byte order mark.
    bom_length = int(text.startswith("\ufeff"))
    for event in parse_events(text):
        if kind := _EVENT_KINDS.get(type(event)):
            start, end = event.start_mark.index + bom_length, event.end_mark.index + bom_length
            if kind == SCALAR:
                if event.style in BLOCK_STYLES:
                    end = _find_block_scalar_end(text[start:end], event.value) + start
                yield Token(kind, start, end, event.style or "", event.value, event.anchor)
            else:
                style = FLOW if getattr(event, "flow_style", False) else ""
                yield Token(kind, start, end, style, "", getattr(event, "anchor", None))


def tokenize_json(text: str) -> Iterator[Token]:
    """Yield the tokens of `text`, which must be valid JSON. libyaml rejects some JSON, such as surrogate pairs."""
    for match in _JSON_TOKEN.finditer(text):
        lexeme = match[0]
        if lexeme[0] == '"':
            yield Token(SCALAR, *match.span(), '"', json.loads(lexeme) if "\\" in lexeme else lexeme[1:-1], None)
        else:
            yield Token(
                _BRACKET_KINDS.get(lexeme, SCALAR),
                *match.span(),
                FLOW if lexeme in _BRACKET_KINDS else "",
                lexeme,
                None,
            )


def _find_block_scalar_end(raw_text: str, value: str) -> int:
    """Return the end of the last line of the block scalar `raw_text`. libyaml's mark includes trailing blank lines."""
    if value and not value.removesuffix("\n").rpartition("\n")[2].strip(" \t"):
        return len(raw_text.removesuffix("\n").removesuffix("\r"))
    return find_line_end(raw_text, len(raw_text.rstrip(" \r\n")))


def skip_whitespace(text: str, offset: int = 0) -> int:
    """Return the first offset in `text`, from `offset`, that is in neither whitespace nor a comment."""
    return _find_match_end(_WHITESPACE_AND_COMMENTS, text, offset)


def find_line_end(text: str, offset: int = 0) -> int:
    return _find_match_end(_REST_OF_LINE, text, offset)


def _find_match_end(pattern: re.Pattern[str], text: str, offset: int) -> int:
    match = pattern.match(text, offset)
    return match.end() if match else offset
