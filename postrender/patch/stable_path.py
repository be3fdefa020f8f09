"""Stable paths: a path of keys and indexes as one that follows its items when their lists change, or else fails."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from postrender.core.errors import PostrenderError
from postrender.manifest.pods import CONTAINER_LISTS
from postrender.manifest.secrets import decode_secret_value, is_secret_path
from postrender.patch.conditions import ANY_VALUE, Condition
from postrender.patch.filters import format_filter
from postrender.patch.item_identity import Identity, find_identities, get_preceding_flag, select_indexes
from postrender.patch.pointer import has_filter
from postrender.yamltree import tree
from postrender.yamltree.paths import ONLY, ItemKey, parse_path
from postrender.yamltree.types import Map, Node, Path
lazy from postrender.patch.embedded.document import parse_embedded_content

# The API server rejects a second item with the same key in these lists.
_UNIQUE_KEYS = {
    **dict.fromkeys((*CONTAINER_LISTS, "volumes", "ports", "webhooks"), "name"),
    "volumeMounts": "mountPath",
    "volumeDevices": "devicePath",
}


class Expectation(NamedTuple):
    """An item of `expect`: `segments` has `value`. None means absent, and `ANY_VALUE` means present."""

    segments: tuple[str, ...]
    value: Node

    def to_condition(self) -> Node:
        path = format_dotted_path(self.segments)
        return path if self.value is ANY_VALUE else {path: self.value}

    def holds_in(self, root: Map) -> bool:
        try:
            return not Condition(format_json_pointer(self.segments), self.value).find_mismatches(root)
        except PostrenderError:
            return False


class StablePath(NamedTuple):
    segments: tuple[str, ...]
    """One JSON patch segment for each segment of the concrete path."""
    expectations: list[Expectation]
    """What must hold for `segments` to select the same item and no other."""
    is_guarded: bool
    """False if an index remains unchecked, because only a Secret's value identifies its item."""
    value: Node
    """The value at the path, or None."""
    is_secret: bool
    """True if `value` must not be copied into a config."""

    @property
    def pointer(self) -> str:
        return format_json_pointer(self.segments)

    @property
    def text(self) -> str:
        return format_dotted_path(self.segments)


def derive_stable_path(
    root: Map,
    path: Path,
    is_secret_text: Callable[[str], bool] = lambda _: False,
    is_insertion: bool = False,
    accepts_filter: Callable[[int, str], bool] = lambda depth, text: True,
) -> StablePath:
    """Return the stable form of `path` in the object `root`. `path` may continue into embedded YAML or JSON.

    An index or an `ItemKey` becomes a filter. A string on a list is kept, and must select at most one item. With
    `is_insertion`, the last segment is the item before which another is inserted, or the list's length. Text for which
    `is_secret_text` is true is never copied. `accepts_filter(depth, text)` can reject a filter.
    """
    segments: list[str] = []
    expectations: list[Expectation] = []
    node: Node = root
    is_guarded, is_embedded = True, False
    in_secret = is_secret_path(tree.get_text(root, "kind"), path)

    def is_secret(value: Node) -> bool:
        return value is not None and (in_secret or contains_text(value, is_secret_text))

    for depth, segment in enumerate(path):
        is_embedded |= isinstance(node, str)
        node = open_collection(root, path[:depth], node)
        if not isinstance(node, list):
            segments.append("-" if segment == 0 and node is None else str(segment))
            node = tree.get(node, str(segment))
            continue
        if isinstance(segment, str):
            text = format_filter(segment.field, segment) if isinstance(segment, ItemKey) else segment
            indexes = select_indexes(node, text)
            if not isinstance(segment, ItemKey) or len(indexes) != 1:
                segments.append(text)
                node = node[indexes[0]] if indexes else None
                continue
            segment = indexes[0]
        if segment >= len(node):
            segments.append("-")
            node = None
            continue
        unique_key = None if is_embedded or not segments else _UNIQUE_KEYS.get(segments[-1])
        identities = find_identities(node, segment, path[depth + 1 :]) if not in_secret else ()
        # A container's name is no secret, even if a Secret has the same word as a user name.
        identities = (item for item in identities if item.key == unique_key or not is_secret_text(item.filter))
        best_identity = identity = next(identities, None)
        while identity and not accepts_filter(depth, identity.filter):
            identity = next(identities, None)
        if identity:
            is_unique = identity.key == unique_key and identity.filter.count("[") == 1
            segments.append(identity.filter if is_unique else identity.filter + ONLY)
            # The order of rules has no effect, so an insertion does not depend on the rest of the next rule.
            fields = () if is_insertion and depth == len(path) - 1 else identity.fields
            checks = _expect_filtered_item(tuple(segments), node, segment, identity._replace(fields=fields))
        else:
            segments.append(str(segment))
            checks = _expect_indexed_item(tuple(segments[:-1]), node, segment, best_identity)
        public_checks = [check for check in checks if check.value is ANY_VALUE or not is_secret(check.value)]
        is_guarded &= len(public_checks) == len(checks)
        expectations += public_checks
        node = node[segment]
    return StablePath(tuple(segments), expectations, is_guarded, node, is_secret(node))


def _expect_filtered_item(
    segments: tuple[str, ...], items: list[Node], index: int, identity: Identity
) -> list[Expectation]:
    """Return the expectations that `segments`, which ends in the filter of `identity`, selects `items[index]`."""
    item = items[index]
    if identity.needs_value:
        return [Expectation(segments, item)]
    if flag := get_preceding_flag(items, index):
        # The value is selected by its text, and must still belong to the flag.
        return [Expectation((*segments[:-1], format_filter("after", flag) + identity.filter), ANY_VALUE)]
    return [Expectation((*segments, field), item[field]) for field in identity.fields]


def _expect_indexed_item(
    parent: tuple[str, ...], items: list[Node], index: int, identity: Identity | None
) -> list[Expectation]:
    """Return the expectations that `items[index]` is still at `index`."""
    segments, item = (*parent, str(index)), items[index]
    if identity and identity.key and identity.filter.count("[") == 1:
        keys = identity.key.split(".")
        return [Expectation((*segments, *keys), tree.get(item, *keys))]
    expectations = [Expectation(segments, item)]
    # The item may be one of several equal values, such as the `-v` of `-v a -v b`, which only its neighbor tells apart.
    if flag := get_preceding_flag(items, index):
        expectations.insert(0, Expectation((*parent, str(index - 1)), flag))
    elif index + 1 < len(items) and get_preceding_flag(items, index + 1):
        expectations.append(Expectation((*parent, str(index + 1)), items[index + 1]))
    return expectations


def open_collection(root: Map, path: Sequence[str | int], node: Node) -> Node:
    """Return `node`, which is at `path` in `root`. For a string, return its YAML or JSON content, or None."""
    if not isinstance(node, str):
        return node
    is_encoded = len(path) == 2 and path[0] == "data" and root.get("kind") == "Secret"
    try:
        return parse_embedded_content(decode_secret_value(node) if is_encoded else node)
    except PostrenderError:
        return None


def contains_text(node: Node, predicate: Callable[[str], bool]) -> bool:
    """Return True if `predicate` is true of any key or scalar in `node`."""
    if isinstance(node, dict):
        return any(predicate(key) or contains_text(value, predicate) for key, value in node.items())
    if isinstance(node, list):
        return any(contains_text(item, predicate) for item in node)
    return node is not None and not isinstance(node, bool) and predicate(tree.get_text(node))


def format_json_pointer(segments: Sequence[str]) -> str:
    return "".join(
        "/" + (text if has_filter([text]) else text.replace("~", "~0").replace("/", "~1")) for text in segments
    )


def format_dotted_path(segments: Sequence[str]) -> str:
    """Return `segments` as in `spec.containers[name=app].args[0]`, or as a JSON pointer if that form is ambiguous."""
    text = ""
    for segment in segments:
        if has_filter([segment]):
            text += segment
        elif re.fullmatch(r"[0-9]+|[-*]", segment):
            text += f"[{segment}]"
        else:
            text += f".{segment}" if re.fullmatch(r"[\w-]+", segment) else f'["{segment}"]'
    text = text.removeprefix(".")
    return text if parse_path(text) == list(segments) else format_json_pointer(segments)
