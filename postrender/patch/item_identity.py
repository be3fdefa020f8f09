"""What identifies an item of a list: the filters that may select it, best first."""

import re
from collections.abc import Callable, Iterator
from functools import cache
from typing import NamedTuple

from postrender.core.errors import PostrenderError
from postrender.patch.filters import FLAG_PATTERN, format_filter
from postrender.patch.pointer import find_indexes
from postrender.yamltree import tree
from postrender.yamltree.types import Map, Node, Path

# These come before `name`, because one volume can be mounted twice.
_PRIMARY_KEYS = ("mountPath", "devicePath", "name", "alert", "record")
_NAME_LIKE_KEY = re.compile(r"(?:\A|[._-])(?:name|id)\Z|[a-z](?:Name|ID|Id)\Z")
_SECONDARY_KEYS = ("containerPort", "port", "key", "topologyKey", "ip", "host", "path", "url")
# The fields that say what an RBAC or admission rule applies to.
_RULE_SUBJECTS = ("resources", "nonResourceURLs")
_FLAG = re.compile(FLAG_PATTERN)
_ASSIGNMENT = re.compile(r"-{0,2}[A-Za-z][\w.-]*(?==)")
_FILTER_FIELD = re.compile(r"[\w-]+")
# These bounds keep a path readable.
_FILTER_VALUE = re.compile(r"[^\x00-\x1f]{0,120}")
_MAX_FILTER_COUNT = 3
_MAX_LIST_LENGTH = 5


class Identity(NamedTuple):
    """A `filter` that selects only the item. `fields` of the item, or all of it, must also keep their values."""

    filter: str
    key: str = ""
    """The field that identifies the item, if one does."""
    fields: tuple[str, ...] = ()
    needs_value: bool = False


def find_identities(items: list[Node], index: int, remaining_path: Path = ()) -> Iterator[Identity]:
    """Yield the identities of `items[index]`, best first. `remaining_path` leads from the item to the edited value."""
    item = items[index]
    if isinstance(item, dict):
        candidates = _iter_mapping_identities(items, index, remaining_path)
    else:
        candidates = _iter_scalar_identities(items, index)
    return (identity for identity in candidates if select_indexes(items, identity.filter) == [index])


def select_indexes(items: list[Node], segment: str, inserting: bool = False) -> list[int]:
    """Return the indexes that `segment` selects in `items`, which may be none."""
    try:
        return find_indexes(items, segment, inserting)
    except PostrenderError:
        return []


def get_preceding_flag(items: list[Node], index: int) -> str:
    """Return the flag of which `items[index]` is the value, as in `--port 80`, or ""."""
    flag, item = items[index - 1] if index else None, items[index]
    is_pair = isinstance(flag, str) and _FLAG.fullmatch(flag) and not (isinstance(item, str) and _FLAG.match(item))
    return str(flag) if is_pair and not isinstance(item, tree.COLLECTIONS) else ""


def _iter_scalar_identities(items: list[Node], index: int) -> Iterator[Identity]:
    item = items[index]
    if item is None or isinstance(item, list):
        return
    if flag := get_preceding_flag(items, index):
        # The flag may take no value, so the item after it is not always its value.
        yield Identity(format_filter("after", flag), needs_value=True)
    text = tree.get_text(item)
    if match := _ASSIGNMENT.match(text) or _FLAG.fullmatch(text):
        yield Identity(format_filter("flag", match[0]) if text.startswith("-") else f"[={match[0]}=*]")
    if _FILTER_VALUE.fullmatch(text):
        yield Identity(format_filter("", text))


def _iter_mapping_identities(items: list[Node], index: int, remaining_path: Path) -> Iterator[Identity]:
    item = items[index]
    get_filters = cache(lambda: _list_content_filters(item))
    if subject := next((field for field in _RULE_SUBJECTS if tree.get_list(item, field)), None):
        for identity in _iter_rule_identities(item, subject, remaining_path):
            yield identity._replace(filter=_narrow_filter(items, identity.filter, get_filters))
    scalars = dict(_iter_field_values(item, includes_lists=False))
    keys = dict.fromkeys((*_PRIMARY_KEYS, *filter(_NAME_LIKE_KEY.search, scalars), *_SECONDARY_KEYS))
    for key in sorted(keys, key=lambda field: "." in field):
        if scalars.get(key):
            yield Identity(_narrow_filter(items, format_filter(key, scalars[key]), get_filters), key)
    # Any field may come to describe another item, so a filter on the content follows the item only while it is equal.
    yield Identity(_narrow_filter(items, "", get_filters), needs_value=True)


def _list_content_filters(item: Map) -> list[str]:
    filters = [format_filter(field, value) for field, value in _iter_field_values(item, includes_lists=True)]
    # A whole list tells an item apart from one that has the same values and more.
    return filters + [format_filter(field, values) for field in item if (values := _get_short_list(item, field))]


def _iter_rule_identities(rule: Map, subject: str, remaining_path: Path) -> Iterator[Identity]:
    """Yield identities of `rule` by its groups and its `subject`, the field that lists what it applies to."""
    groups, names = _get_short_list(rule, "apiGroups"), _get_short_list(rule, "resourceNames")
    edited_value = tree.get_path(rule, remaining_path)
    edited_field = remaining_path[0] if isinstance(edited_value, str) else None
    groups = [edited_value] if edited_field == "apiGroups" else groups
    prefix = format_filter("apiGroups", groups[0] if len(groups) == 1 else groups) if groups else ""
    suffix = format_filter("resourceNames", names) if names else ""
    if edited_field == subject:
        # The rule may gain resources. Another resource and the verbs tell it from a part that was split off.
        values = [edited_value, *[tree.get_text(other) for other in rule[subject] if other != edited_value][:1]]
        filters = "".join(format_filter(subject, text) for text in values)
        yield Identity(prefix + filters + suffix, fields=("verbs",) if "verbs" in rule else ())
    if values := _get_short_list(rule, subject):
        yield Identity(prefix + format_filter(subject, values) + suffix)
    for value in rule[subject]:
        yield Identity(prefix + format_filter(subject, tree.get_text(value)) + suffix, fields=(subject,))


def _get_short_list(item: Map, field: str) -> list[str]:
    """Return `item[field]` if it is a list of strings that fits into a filter, or else an empty list."""
    values = tree.get_list(item, field)
    is_short = len(values) <= _MAX_LIST_LENGTH and _FILTER_FIELD.fullmatch(field)
    return (
        values if is_short and all(isinstance(text, str) and _FILTER_VALUE.fullmatch(text) for text in values) else []
    )


def _iter_field_values(item: Map, includes_lists: bool, prefix: str = "", depth: int = 3) -> Iterator[tuple[str, str]]:
    """Yield each dotted field of `item`, with each of its values that a filter can contain."""
    for key, value in item.items():
        if not _FILTER_FIELD.fullmatch(key):
            continue
        if isinstance(value, dict):
            yield from _iter_field_values(value, includes_lists, f"{prefix}{key}.", depth - 1) if depth > 1 else ()
            continue
        for scalar in value if includes_lists and isinstance(value, list) else [value]:
            is_scalar = scalar is not None and not isinstance(scalar, tree.COLLECTIONS)
            if is_scalar and _FILTER_VALUE.fullmatch(text := tree.get_text(scalar)):
                yield prefix + key, text


def _narrow_filter(items: list[Node], text: str, get_filters: Callable[[], list[str]]) -> str:
    """Return `text` followed by those of `get_filters()` that it needs to select one of `items`, if any do."""
    for _ in range(_MAX_FILTER_COUNT):
        matches = [items[index] for index in select_indexes(items, text)] if text else items
        if (text and len(matches) <= 1) or not (filters := get_filters()):
            break
        counts = [len(select_indexes(matches, candidate)) or len(items) + 1 for candidate in filters]
        if text and min(counts) >= len(matches):
            break
        text += filters[counts.index(min(counts))]
    return text
