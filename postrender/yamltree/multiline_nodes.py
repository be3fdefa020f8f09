"""The search for quoted scalars and flow collections that span lines, where indentation does not show the structure."""

import re
from functools import cache

# What follows a quote or a bracket that is clearly closed on the same line.
_CLOSED_NODES = {
    '"': r'[^"\\\n]*+"',
    "'": r"[^'\n]*+'(?!')",
    "[": r"""[^][{}"'#\n]*+]""",
    "{": r"""[^][{}"'#\n]*+}""",
}
_QUOTED_ITEMS = r"""\[(?: *+(?:"[^"\\\n]*+"|'[^'\n]*+') *+,?)++]"""
_BLOCK_SCALAR = r"( *+)(?:- |[\w.-]++: )[|>]-?\n(\1 ++)[^\n]++\n(?:\2[^\n]*+\n| *+\n)*+"
_BLOCK_HEADERS = ("|\n", "|-\n", ">\n", ">-\n")


def find_multiline_opener(text: str, start: int, end: int) -> int:
    """Return the first offset from `start` at which a multiline quoted scalar or flow collection may open, or `end`.

    `start` must be outside such a node, and `end` must be the start of a line.
    """
    first_offset = end
    # Four searches for one literal each take a quarter of the time of one search for a set.
    for opener in _CLOSED_NODES:
        offset = start
        while text.find(opener, offset, first_offset) >= 0:
            match = _compile_unclosed_pattern(opener).search(text, offset, end)
            if not match or (opener_offset := match.start()) >= first_offset:
                break
            if opener == "[" and re.compile(_QUOTED_ITEMS).match(text, opener_offset):
                offset = opener_offset + 1
            elif (offset := _find_block_scalar_end(text, offset, opener_offset)) <= opener_offset:
                first_offset = offset = opener_offset
    return first_offset


@cache
def _compile_unclosed_pattern(opener: str) -> re.Pattern[str]:
    return re.compile(rf"\{opener}(?<=\s.)(?!{_CLOSED_NODES[opener]})")


def _find_block_scalar_end(text: str, start: int, end: int) -> int:
    """Return the end of the last block scalar whose header is between `start` and `end`, or -1 if that is unclear."""
    header_offset = max(text.rfind(header, start, end) for header in _BLOCK_HEADERS)
    # If the apparent header is itself part of a scalar, then so are the more indented lines after it.
    match = header_offset >= 0 and re.compile(_BLOCK_SCALAR).match(text, text.rfind("\n", 0, header_offset) + 1)
    return match.end() if match else -1
