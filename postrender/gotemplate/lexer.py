"""Splitting a template into text and the tokens of actions.

https://github.com/golang/go/blob/master/src/text/template/parse/lex.go
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from postrender.gotemplate.errors import TemplateError

_WHITESPACE = " \t\r\n"
_TOKEN = re.compile(
    r"""(?P<space>[ \t\r\n])
    |(?P<string>"(?:[^"\\\n]|\\.)*+"|`[^`]*+`)
    |(?P<character>'(?:[^'\\\n]|\\.)*+')
    |(?P<number>(?=[-+0-9]|\.[0-9])[-+]?
        (?:0[xX][0-9a-fA-F_]*+(?:\.[0-9a-fA-F_]*+)?(?:[pP][-+]?[0-9_]*+)?|[0-9_]*+(?:\.[0-9_]*+)?(?:[eE][-+]?)?)\w*+)
    |(?P<variable>\$\w*+)
    |(?P<field>\.\w++)
    |(?P<dot>\.)
    |(?P<identifier>\w++)
    |(?P<punctuation>:=|[=|(),])""",
    re.VERBOSE,
)
_WORD_KINDS = ("variable", "field", "dot", "identifier")
_WORD_TERMINATORS = (*_WHITESPACE, *".,|:()")


class Token(NamedTuple):
    kind: str
    """A group of `_TOKEN`, the punctuation itself, "text", "open", "close" or "eof"."""
    text: str
    line: int
    follows_space: bool = False


def iter_tokens(source: str, left_delimiter: str, right_delimiter: str) -> Iterator[Token]:
    """Yield the tokens of `source`, without comments and with the trim markers applied."""
    opening = re.compile(rf"{re.escape(left_delimiter)}(-[{_WHITESPACE}])?")
    closing = re.compile(rf"([{_WHITESPACE}]-)?{re.escape(right_delimiter)}")
    offset, line, trims_start = 0, 1, False
    while True:
        start = opening.search(source, offset)
        text = source[offset : start.start() if start else None]
        text = text.lstrip(_WHITESPACE) if trims_start else text
        if text := text.rstrip(_WHITESPACE) if start and start[1] else text:
            yield Token("text", text, line)
        if start is None:
            yield Token("eof", "", line)
            return
        line += source.count("\n", offset, start.end())
        offset = start.end()
        if source.startswith("/*", offset):
            comment_end = source.find("*/", offset + 2)
            if comment_end < 0 or not (end := closing.match(source, comment_end + 2)):
                raise TemplateError(f"a comment must end with */{right_delimiter}", line)
        else:
            yield Token("open", "", line)
            opening_line, follows_space = line, False
            while not (end := closing.match(source, offset)):
                if offset == len(source):
                    raise TemplateError(f"the action has no closing {right_delimiter}", opening_line)
                token = _match_token(source, offset, right_delimiter, line, follows_space)
                if not (follows_space := token.kind == "space"):
                    yield token
                offset, line = offset + len(token.text), line + token.text.count("\n")
            yield Token("close", "", line)
        line += source.count("\n", offset, end.end())
        offset, trims_start = end.end(), bool(end[1])


def _match_token(source: str, offset: int, right_delimiter: str, line: int, follows_space: bool) -> Token:
    match = _TOKEN.match(source, offset)
    if match is None:
        is_quote = source[offset] in "\"'`"
        raise TemplateError("unterminated string" if is_quote else f"unexpected {source[offset]!r} in an action", line)
    kind, next_text = str(match.lastgroup), source[match.end() : match.end() + len(right_delimiter)]
    if kind in _WORD_KINDS and next_text and not next_text.startswith((*_WORD_TERMINATORS, right_delimiter)):
        hint = '; for a key with a hyphen, write index MAPPING "KEY"' if next_text[0] == "-" else ""
        raise TemplateError(f"unexpected {next_text[0]!r} after {match[0]}{hint}", line)
    return Token(match[0] if kind == "punctuation" else kind, match[0], line, follows_space)
