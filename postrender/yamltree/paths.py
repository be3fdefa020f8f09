"""The display format of paths, such as `spec.containers[name=app].args[0]`."""

import re

lazy from postrender.yamltree.types import Path

ONLY = "[only]"
"""The suffix of filters that must select exactly one item."""
QUOTED_PATTERN = r'"(?:[^"\\]|\\.)*+"'
# The field may have keys in brackets. The value is a quoted string, a list or plain text.
# The bounds keep unclosed brackets from taking quadratic time.
FILTER_PATTERN = (
    r"""\[(?:\["[^]="]*+"\]|[^]=[]){0,1000}+="""
    rf"""(?:{QUOTED_PATTERN}\]|\[(?:{QUOTED_PATTERN}|[^]["])*+\]\]|[^]]{{0,1000}}+\])"""
)
FILTERS_PATTERN = rf"(?:(?:{FILTER_PATTERN})++(?:\[only\])?|\[only\])"
_SEGMENT_PATTERN = r"""\["(.*?)"\](?=[.[]|\Z)|\[([-+]?\d+|[-*])\]|(?:\A|\.)([^]./[]+)"""


class ItemKey(str):
    """A path segment that selects a list item by its name, or by another `field` that identifies the item."""

    field: str

    def __new__(cls, value: str, field: str = "name") -> ItemKey:
        segment = super().__new__(cls, value)
        segment.field = field
        return segment


def format_path(path: Path) -> str:
    text = ""
    for segment in path:
        if isinstance(segment, int):
            text += f"[{segment}]"
        elif isinstance(segment, ItemKey):
            text += f"[{segment.field}={segment}]"
        else:
            text += f".{segment}" if segment.isalnum() or re.fullmatch(r"[\w-]+", segment) else f'["{segment}"]'
    return text.removeprefix(".")


def parse_path(text: str) -> list[str] | None:
    """Split `text` into JSON patch segments, of which `[name=app]` is one. Return None if `text` is invalid."""
    segments, offset = [], 0
    pattern = re.compile(f"{_SEGMENT_PATTERN}|({FILTERS_PATTERN})" if "=" in text or ONLY in text else _SEGMENT_PATTERN)
    while match := pattern.match(text, offset):
        segments.append(match[match.lastindex or 0])
        offset = match.end()
    return segments if offset == len(text) else None
