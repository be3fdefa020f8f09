"""The `replaceText` operations that turn one text into another, and depend on as few of its lines as possible."""

import re
from collections.abc import Callable, Iterator

from postrender.comparison.sequence_diff import find_differing_ranges
from postrender.yamltree.types import Map

_MAX_CONTEXT_LINE_COUNT = 40
_ASSIGNMENT_PREFIX = re.compile(r"\s*(?:export )?[A-Za-z_][\w.-]* *(?:= *|: +)(?=[^\s=])")
_ESCAPES = {"\n": r"\n", "\r": r"\r", "\t": r"\t"}


def derive_line_edits(old: str, new: str, is_secret_text: Callable[[str], bool]) -> list[Map]:
    """Return `pattern`, `value` and `count` for each changed range of lines, in the order in which they must run.

    Return none if a range has no unique context, or none without text for which `is_secret_text` is true.
    """
    lines, new_lines = old.split("\n"), new.split("\n")
    edits = []
    for old_start, old_end, start, new_end in find_differing_ranges(lines, new_lines):
        # The earlier edits have run, so the range starts at the same line as in `new`.
        end, replacement = start + old_end - old_start, new_lines[start:new_end]
        if not (edit := _derive_range_edit(lines, start, end, replacement, is_secret_text)):
            return []
        edits.append(edit)
        lines[start:end] = replacement
    return edits


def _derive_range_edit(
    lines: list[str], start: int, end: int, replacement: list[str], is_secret_text: Callable[[str], bool]
) -> Map | None:
    text = "\n".join(["", *lines, ""])
    for first, last in _iter_context_ranges(start, end, len(lines)):
        matched = "\n".join(lines[first:last])
        result = [*lines[first:start], *replacement, *lines[end:last]]
        is_unique = text.find(f"\n{matched}\n") == text.rfind(f"\n{matched}\n")
        # A line such as `}` is unique only by chance.
        if not is_unique or not re.search(r"\w", matched) or (not result and last == len(lines)):
            continue
        if not is_secret_text(matched):
            value = _escape_value("\n".join(result))
            if start == end == last:
                # `\0` is the line before the insertion. It lets the value be written as a block scalar.
                value = "\\0\n" + _escape_value("\n".join(replacement))
            return {"pattern": f"(?m)^{_escape_pattern(matched)}{'$' if result else r'\n'}", "value": value, "count": 1}
    return None


def _iter_context_ranges(start: int, end: int, line_count: int) -> Iterator[tuple[int, int]]:
    """Yield the ranges of lines that contain `start:end`, shortest first."""
    for context_length in range(_MAX_CONTEXT_LINE_COUNT + 1):
        for before in dict.fromkeys((context_length, 0, context_length // 2)):
            yield max(start - before, 0), min(end + context_length - before, line_count)


def derive_assignment_edits(old: str, new: str) -> list[Map]:
    """Return an edit for each changed line that keeps its `name =`. It has no other text of `old`, which is secret."""
    edits = []
    for old_line, line in zip(old.splitlines(), new.splitlines(), strict=False):
        if old_line != line and (match := _ASSIGNMENT_PREFIX.match(line)) and old_line.startswith(match[0]):
            edits.append({"pattern": f"(?m)^{_escape_pattern(match[0])}.*$", "value": _escape_value(line), "count": 1})
    return edits


def _escape_pattern(text: str) -> str:
    return re.sub(r"[\\.+*?()|\[\]{}^$\n\r\t]", lambda match: _ESCAPES.get(match[0], f"\\{match[0]}"), text)


def _escape_value(text: str) -> str:
    return re.sub(r"\\(?=[0-9\\])", r"\\\\", text)
