"""`replaceText` and `appendText`: the JSON patch operations that edit part of a string."""

import re

from postrender.core.errors import ConfigError, UnmatchedEntryError, format_suggestion
from postrender.core.limits import GrowthBudget
from postrender.match.pattern import Pattern
from postrender.patch.errors import ExpectationError
from postrender.yamltree import tree
from postrender.yamltree.scalars import get_scalar_value
from postrender.yamltree.types import Map


def parse_text_edit(fields: Map) -> ReplaceText | AppendText:
    """Return the edit for the operation `fields`."""
    is_replacement = fields["op"] == "replaceText"
    required_fields = ("value", "pattern" if is_replacement else "separator")
    known_fields = ("op", "path", *required_fields, *["count"] * is_replacement)
    for key in fields:
        if key not in known_fields:
            raise ConfigError(f"{fields['op']} has the unknown field {key!r}{format_suggestion(key, known_fields)}")
    for key in required_fields:
        may_be_empty = is_replacement and key == "value"
        if not tree.get_text(fields, key) and not (may_be_empty and fields.get(key) == ""):
            raise ConfigError(f"{fields['op']} needs a string for `{key}`")
    return ReplaceText(fields) if is_replacement else AppendText(fields)


class ReplaceText:
    def __init__(self, fields: Map) -> None:
        self._source = tree.get_text(fields, "pattern")
        # A pattern for a Secret's text may contain part of that text.
        self._pattern = Pattern(self._source, "%s", "`pattern`")
        self._parts = re.split(r"\\([0-9\\])", tree.get_text(fields, "value"))
        """Literal text at even indexes, and a group number or a backslash at odd indexes."""
        self._expected_count = get_scalar_value(fields.get("count"))
        if "count" in fields and (type(self._expected_count) is not int or self._expected_count < 1):
            raise ConfigError("`count` must be a positive integer")
        for group in self._parts[1::2]:
            if group != "\\" and int(group) > self._pattern.count_groups():
                raise ConfigError(rf"`value` has \{group}, but `pattern` has no such group; write \\ for a backslash")

    def edit_text(self, text: str, growth: GrowthBudget) -> tuple[str, int]:
        """Return `text` with the matches replaced, and their number."""
        is_crlf = _is_crlf(text) and "\r" not in self._source and r"\r" not in self._source
        text = text.replace("\r\n", "\n") if is_crlf else text
        matches = self._pattern.find_matches(text)
        chunks, offset = [], 0
        for match in matches:
            chunks.append(text[offset : match.start()])
            for index, part in enumerate(self._parts):
                chunks.append(match[int(part)] or "" if index % 2 and part != "\\" else part)
                growth.charge(len(chunks[-1]))
            offset = match.end()
        result = "".join([*chunks, text[offset:]])
        return re.sub(r"\r?\n", "\r\n", result) if is_crlf else result, len(matches)

    def validate_count(self, match_count: int, is_secret: bool) -> None:
        """Raise an error if `match_count` is 0 or differs from `count`. With `is_secret`, the pattern is not shown."""
        label = "`pattern`" if is_secret else f"the pattern '{self._source[:200]}'"
        if self._expected_count not in (None, match_count):
            raise ExpectationError.from_message(
                f"`count` is {self._expected_count}, but {label} has {match_count} matches"
            )
        if not match_count:
            is_anchored = (self._source.startswith("^") or self._source.endswith("$")) and "(?m" not in self._source
            hint = "; start it with (?m) for ^ and $ to match at each line" if is_anchored else ""
            raise UnmatchedEntryError(f"{label} matches nothing{hint}")


class AppendText:
    def __init__(self, fields: Map) -> None:
        self._value = tree.get_text(fields, "value")
        self._separator = tree.get_text(fields, "separator")

    def edit_text(self, text: str, growth: GrowthBudget) -> tuple[str, int]:
        """Return `text` with the value as its last item unless it has that item, and 1."""
        items, new_items = self._split_items(text), self._split_items(self._value)
        if any(items[index : index + len(new_items)] == new_items for index in range(len(items))):
            return text, 1
        growth.charge(len(self._value) + len(self._separator))
        value, separator = self._value, self._separator
        if _is_crlf(text):
            value, separator = (re.sub(r"\r?\n", "\r\n", part) for part in (value, separator))
        if not text.strip():
            return value, 1
        if text.endswith(separator):
            return text + value.removesuffix(separator) + separator, 1
        # The final newline of a block scalar stays at the end.
        body = text.rstrip("\r\n")
        return body + separator * (not body.endswith(separator)) + value + text[len(body) :], 1

    def validate_count(self, match_count: int, is_secret: bool) -> None:
        if not match_count:
            raise UnmatchedEntryError("the path selects no string")

    def _split_items(self, text: str) -> list[str]:
        separator = self._separator.strip() or ("\n" if "\n" in self._separator else None)
        return list(filter(None, map(str.strip, text.split(separator))))


def _is_crlf(text: str) -> bool:
    """Return True if `text` has line breaks and all of them are CRLF."""
    return 0 < text.count("\r\n") == text.count("\n")
