"""Access to and copy-on-write updates of trees.

A tree is never mutated. An update returns a new node that shares all unchanged subtrees with the old node, or the old
node itself if nothing changed. So `is` detects a change, and keeping an earlier version needs no copy.
"""

import re
lazy from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from postrender.core.errors import ConfigError
from postrender.core.limits import NODE_WEIGHT
from postrender.yamltree.scalars import (
    YAML11_BOOLEANS,
    PlainScalar,
    Quoted,
    RawScalar,
    get_scalar_text,
    get_scalar_value,
    resolve_scalar,
    to_json_key,
)
from postrender.yamltree.source_map import SourceEntry, SourceLines, SourceMap
lazy from postrender.yamltree.types import Change, Map, Node, Path

COLLECTIONS = (dict, list)
_ABSENT = sentinel("_ABSENT")


def get_path(node: Node, path: Path) -> Node:
    """Return the descendant of `node` at `path`, which may include list indices, or None."""
    for segment in path:
        if type(node) is SourceMap:
            # This is `SourceMap.get` without the call, in the most frequent operation of a build.
            node = dict.get(node, segment)  # type: ignore[misc]
            if isinstance(node, SourceEntry):
                node = node.value or node.get_value()
        elif isinstance(node, dict):
            node = node.get(segment)
        elif node is not None and isinstance(segment, int) and isinstance(node, list) and segment < len(node):
            node = node[segment]
        else:
            return None
    return node


def get(node: Node, *keys: str) -> Node:
    """Return the descendant of `node` at the mapping keys `keys`, or None."""
    return get_path(node, keys)


def get_text(node: Node, *keys: str) -> str:
    if (value := get_path(node, keys)) is None:
        return ""
    return value if isinstance(value, str) else "" if isinstance(value, COLLECTIONS) else get_scalar_text(value)


def get_map(node: Node, *keys: str) -> Map:
    value = get_path(node, keys)
    return value if value is not None and isinstance(value, dict) else {}


def get_list(node: Node, *keys: str) -> list[Node]:
    value = get_path(node, keys)
    return value if value is not None and isinstance(value, list) else []


def set_item(parent: Node, key: str | int, value: Node) -> Node:
    """Return the mapping or list `parent` with `value` at `key`."""
    return set_items(parent, ((key, value),))


def set_items(parent: Node, pairs: Iterable[tuple[str | int, Node]]) -> Node:
    """Return `parent` with each key and value in `pairs` set. `parent` is copied at most once."""
    result = parent
    for key, value in pairs:
        old = result[key] if isinstance(key, int) else result.get(key, _ABSENT)
        if old is not value and (isinstance(value, COLLECTIONS) or not is_equal(old, value)):
            if result is parent:
                result = parent.copy()
            result[key] = value
    return result


def set_path(node: Node, path: Path, value: Node) -> Node:
    """Return `node` with `value` at `path`, and create any missing parent mappings."""
    if not path:
        return value
    node = _ensure_parent(node, path[0])
    return set_item(
        node, path[0], set_path(node.get(path[0]) if isinstance(node, dict) else node[path[0]], path[1:], value)
    )


def _ensure_parent(node: Node, key: str | int) -> Node:
    """Return `node` as the parent for `key`, or a new mapping if `node` is null."""
    if isinstance(key, int) or isinstance(node, dict):
        return node
    if node is not None:
        raise ConfigError(f"cannot set {key!r} in {describe_type(node)}")
    return {}


def set_paths(node: Node, changes: Iterable[tuple[Path, Node]]) -> Node:
    """Return `node` with each path and value in `changes` set. Each parent is copied at most once."""
    groups: dict[str | int, list[tuple[Path, Node]]] = {}
    for path, value in changes:
        if not path:
            node, groups = value, {}
        else:
            groups.setdefault(path[0], []).append((path[1:], value))
    if not groups:
        return node
    node = _ensure_parent(node, next(iter(groups)))
    get_child = node.get if isinstance(node, dict) else node.__getitem__
    return set_items(node, [(key, set_paths(get_child(key), group)) for key, group in groups.items()])


def remove_keys(mapping: Map, *keys: str) -> Map:
    existing_keys = [key for key in keys if key in mapping]
    if existing_keys:
        mapping = mapping.copy()
        for key in existing_keys:
            del mapping[key]
    return mapping


def reuse_mapping(existing: Map, new: Map) -> Map:
    """Return `existing` if `new` has the same value objects, or else `new`. A shared node is validated only once."""
    return existing if len(existing) == len(new) and not get_changed_keys(existing, new) else new


def map_items(items: list[Node], change: Change) -> Node:
    return set_items(items, enumerate(map(change, items)))


def is_equal(left: Node, right: Node) -> bool:
    """Return True if `left` and `right` have the same value, regardless of key order and formatting."""
    if left is right or right is _ABSENT or left is _ABSENT:
        return left is right
    if isinstance(left, dict):
        return (
            isinstance(right, dict)
            and left.keys() == right.keys()
            and all(is_equal(left[key], right[key]) for key in get_differing_keys(left, right))
            and _get_coerced_keys(left) == _get_coerced_keys(right)
        )
    if isinstance(left, list):
        return isinstance(right, list) and len(left) == len(right) and all(map(is_equal, left, right, strict=False))
    left, right = get_scalar_value(left), get_scalar_value(right)
    if isinstance(left, str):
        return bool(left == right)
    return type(left) is type(right) and (left == right or (left != left and right != right))


def _get_coerced_keys(mapping: Map) -> set[str]:
    """Return the plain keys that Kubernetes reads as another string, such as `on` and `1.10`."""
    return {key for key in mapping if type(key) is PlainScalar and to_json_key(key) != key}


def get_boolean_keys(mapping: Map) -> set[str]:
    """Return the keys of `mapping`, such as a plain `on` or `y`, that Kubernetes reads as `true` or `false`."""
    if mapping.keys().isdisjoint(YAML11_BOOLEANS.keys()):
        return set()
    return {key for key in mapping if type(key) is PlainScalar and key in YAML11_BOOLEANS}


def get_changed_keys(old: Map, new: Map) -> list[str]:
    """Return the keys of `new` whose values are not the same objects as in `old`. No value is parsed."""
    if old is new:
        return []
    return [key for key, stored in dict.items(new) if dict.get(old, key, _ABSENT) is not stored]


def get_differing_keys(old: Map, new: Map) -> list[str]:
    """Return `get_changed_keys(old, new)` without the keys whose source text is identical in both."""
    return [
        key
        for key, stored in dict.items(new)
        if (old_stored := dict.get(old, key, _ABSENT)) is not stored
        and not (
            isinstance(stored, SourceLines) and isinstance(old_stored, SourceLines) and stored.text == old_stored.text
        )
    ]


def count_common_ends(old: Sequence[Node], new: Sequence[Node]) -> tuple[int, int]:
    """Return the lengths of the common prefix and of the non-overlapping common suffix of `old` and `new`."""
    max_count = min(len(old), len(new))
    start = next((index for index in range(max_count) if not is_equal(old[index], new[index])), max_count)
    return start, next(
        (offset for offset in range(max_count - start) if not is_equal(old[~offset], new[~offset])), max_count - start
    )


def may_contain(text: str, word: str) -> bool:
    """Return True if the YAML `text` may contain `word`, possibly escaped. `word` must have no space or quote."""
    if word in text:
        return True
    return "\\" in text and re.search(r"\\[xuU/\n\r]", text) is not None


def may_contain_in_tree(node: Node, word: str) -> bool:
    """Return False only if no key or string in `node` contains `word`. No lazy entry is parsed."""
    if isinstance(node, SourceLines):
        return may_contain(node.text, word)
    if isinstance(node, COLLECTIONS):
        children = (*node, *dict.values(node)) if isinstance(node, dict) else node
        return any(may_contain_in_tree(child, word) for child in children)
    return isinstance(node, str) and word in node


def filter_keys_by_source(mapping: Map, may_match: Callable[[str], bool]) -> Iterator[str]:
    """Yield the keys of `mapping`, except those of lazy entries whose source text fails `may_match`."""
    for key, stored in dict.items(mapping):
        if not isinstance(stored, SourceLines) or may_match(stored.text):
            yield key


def get_source_text(mapping: Map, key: str) -> str | None:
    """Return the source text of the entry `key` in `mapping`, or None unless it is an unchanged lazy entry."""
    stored = dict.get(mapping, key)
    return stored.text if isinstance(stored, SourceLines) else None


def estimate_size(node: Node) -> int:
    """Return the approximate size of `node` in bytes, for the growth limits."""
    if isinstance(node, dict):
        return NODE_WEIGHT + sum(len(key) + estimate_size(stored) for key, stored in dict.items(node))
    if isinstance(node, list):
        return NODE_WEIGHT + sum(map(estimate_size, node))
    return NODE_WEIGHT + len(node.text if isinstance(node, SourceEntry) else get_scalar_text(node))


def describe_type(node: Node) -> str:
    """Return the type of `node` for a message. Messages omit values, which may be a Secret's."""
    value = get_scalar_value(node)
    descriptions = ((dict, "a mapping"), (list, "a list"), (str, "a string"), (bool, "a boolean"), (type(None), "null"))
    return next((description for node_type, description in descriptions if isinstance(value, node_type)), "a number")


def to_python(node: Node) -> Node:
    """Convert `node` to built-in dicts, lists and scalars, with the values that Kubernetes would read."""
    if isinstance(node, dict):
        return {str(key): to_python(value) for key, value in node.items()}
    if isinstance(node, list):
        return [to_python(item) for item in node]
    value = get_scalar_value(node)
    return str(value) if isinstance(value, str) else value


def from_python(data: object) -> Node:
    """Convert `data` to a tree that shares no mutable object with `data`."""
    if isinstance(data, Mapping):
        return {str(get_scalar_text(key)): from_python(value) for key, value in data.items()}
    if isinstance(data, (list, tuple)):
        return [from_python(item) for item in data]
    if isinstance(data, str):
        # A Python string remains a string after variable substitution.
        return Quoted(data) if "$" in data else str.__str__(data)
    if isinstance(data, float):
        return resolve_scalar(repr(data).replace("inf", ".inf").replace("nan", ".nan"))
    if data is None or isinstance(data, (bool, RawScalar)):
        return data
    if isinstance(data, int):
        return int(data)
    raise ConfigError(f"a {type(data).__name__} cannot be written as YAML; pass strings, numbers, lists and dicts")


def rename_keys(mapping: Map, pairs: list[tuple[str, str]]) -> Map:
    """Return `mapping` with each (old key, new key) in `pairs` renamed. The key order is preserved."""
    if not pairs:
        return mapping
    new_keys = dict(pairs)
    result = mapping.copy() if isinstance(mapping, SourceMap) else {}
    result.clear()
    for key, stored in dict.items(mapping):
        result[new_keys.get(key, key)] = mapping[key] if key in new_keys else stored
    return result
