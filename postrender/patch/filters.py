"""List filters in paths, such as `[name=app]`, `[resources=[pods]][only]` and `[flag=--port]`."""

import re
from functools import lru_cache
lazy import json
lazy from collections.abc import Sequence
lazy from fnmatch import fnmatchcase

from postrender.core.errors import ConfigError
from postrender.patch.errors import ExpectationError, NoMatchError
from postrender.yamltree import tree
from postrender.yamltree.paths import FILTER_PATTERN, ONLY, QUOTED_PATTERN, parse_path
lazy from postrender.patch.list_index import get_list_index
lazy from postrender.yamltree.types import Node

type FilterValue = str | frozenset[str]

FLAG_PATTERN = r"--?[A-Za-z][\w.-]*"
_MIN_INDEXED_LENGTH = 64


class Filter:
    """One `[field=value]`. With no `field`, it matches the item itself, and an unquoted `value` is a glob."""

    def __init__(self, field: str, raw_value: str) -> None:
        self.field = field
        self.keys = (parse_path(field) if "." in field or "[" in field else None) or [field]
        self._glob = "" if field or _is_quoted(raw_value) else raw_value.replace("[", "[[]")
        self.value: FilterValue = _parse_list(raw_value) if field and raw_value.endswith("]") else _unquote(raw_value)

    def find_candidates(self, items: list[Node]) -> Sequence[int]:
        """Return the ascending indexes of a superset of the `items` that match."""
        has_wildcard_key = any(char in self._glob.partition("=")[0] for char in "*?")
        is_indexable = self.keys == [self.field] and not has_wildcard_key
        if len(items) < _MIN_INDEXED_LENGTH or not is_indexable or isinstance(self.value, frozenset):
            return range(len(items))
        indexes = get_list_index(items, self.field).find_candidates(self.value)
        if self.field == "after":
            return sorted({*indexes, *(index + 1 for index in indexes)} - {len(items)})
        return indexes

    def matches(self, items: list[Node], index: int) -> bool:
        item = items[index]
        if not self.field:
            return isinstance(item, str) and fnmatchcase(item, self._glob) if self._glob else self._is_value(item)
        if not isinstance(item, dict):
            if self.field == "flag":
                return isinstance(item, str) and self.value in (item, item.partition("=")[0])
            is_flag = isinstance(item, str) and re.match(FLAG_PATTERN, item)
            return self.field == "after" and index > 0 and not is_flag and self._is_value(items[index - 1])
        # A key that contains a dot takes precedence over a nested field.
        actual = item[self.field] if self.field in item else tree.get(item, *self.keys)
        if isinstance(self.value, frozenset):
            return isinstance(actual, list | None) and self.value == set(map(_get_scalar_text, actual or ()))
        return any(map(self._is_value, actual)) if isinstance(actual, list) else self._is_value(actual)

    def _is_value(self, node: Node) -> bool:
        return _get_scalar_text(node) == self.value


def _get_scalar_text(node: Node) -> str | None:
    return None if node is None or isinstance(node, tree.COLLECTIONS) else tree.get_text(node)


def _is_quoted(text: str) -> bool:
    return text.startswith('"') and re.fullmatch(QUOTED_PATTERN, text) is not None


def _unquote(text: str) -> str:
    if not _is_quoted(text):
        return text
    if "\\" not in text:
        return text[1:-1]
    try:
        return str(json.loads(text, strict=False))
    except ValueError:
        raise ConfigError(r"a quoted value in a filter is a JSON string, so write a backslash as \\") from None


def _parse_list(text: str) -> frozenset[str]:
    return frozenset(_unquote(item.rstrip()) for item in re.findall(rf"{QUOTED_PATTERN}|[^,\s][^,]*", text[1:-1]))


@lru_cache(maxsize=1024)
def parse_filters(segment: str) -> tuple[Filter, ...]:
    """Return the filters of `segment`, without a final `[only]`."""
    filters, offset, pattern = [], 0, re.compile(FILTER_PATTERN)
    while match := pattern.match(segment, offset):
        filters.append(Filter(*match[0][1:-1].split("=", 1)))
        offset = match.end()
    if segment[offset:] not in ("", ONLY):
        raise ConfigError(f"{segment} is not a filter; write [field=value], and quote a value that contains ']'")
    return tuple(filters)


def select_indexes(items: list[Node], segment: str) -> list[int]:
    """Return the indexes of the `items` that pass every filter in `segment`. Raise NoMatchError if there is none."""
    filters = parse_filters(segment)
    indexes = list(filters[0].find_candidates(items) if filters else range(len(items)))
    for item_filter in filters:
        indexes = [index for index in indexes if item_filter.matches(items, index)]
    if not indexes:
        if segment.startswith("[="):
            raise NoMatchError(f"no string in the list matches {segment}")
        has_names = [item_filter.field for item_filter in filters] == ["name"]
        names = ", ".join(filter(None, (tree.get_text(item, "name") for item in items[:20]))) if has_names else ""
        raise NoMatchError(f"no item matches {segment}" + (f"; the list has {names}" if names else ""))
    if len(indexes) > 1 and segment.endswith(ONLY):
        raise ExpectationError.from_message(f"{segment} must select one item, but selects {len(indexes)}")
    return indexes


def format_filter(field: str, value: str | Sequence[str]) -> str:
    """Return the filter for the literal `value` of `field`, quoted if necessary. A list matches the whole field."""
    if isinstance(value, str):
        return f"[{field}={_quote(value, r'[\w.:@+/=-]+')}]"
    return f"[{field}=[{','.join(_quote(item, r'[\w.:@+/-]+') for item in value)}]]"


def _quote(text: str, plain_pattern: str) -> str:
    return text if re.fullmatch(plain_pattern, text) else json.dumps(text, ensure_ascii=False)
