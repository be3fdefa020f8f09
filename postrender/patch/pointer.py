"""JSON patch paths: RFC 6901, plus `*`, list filters and paths into embedded YAML or JSON."""

import re
lazy from base64 import b64decode
lazy from collections.abc import Callable, Iterator

from postrender.core.errors import ConfigError, InputError, PostrenderError, format_suggestion
from postrender.manifest.pods import CONTAINER_LISTS
from postrender.patch.order import validate_index
from postrender.yamltree import tree
lazy from postrender.patch import embedded
lazy from postrender.patch.embedded.document import parse_embedded_content
lazy from postrender.patch.errors import NoMatchError, NoSuchPathError
lazy from postrender.patch.filters import select_indexes
lazy from postrender.yamltree.paths import FILTERS_PATTERN, QUOTED_PATTERN, parse_path
lazy from postrender.yamltree.types import Node

type LeafEdit = Callable[[Node, str], Node]


class UpsertSegment(str):
    """The `[name=X]` at the end of an `add` whose value has that name. It need not match an item."""


def split_pointer(path: str) -> list[str]:
    """Split `path`, a JSON pointer or a dotted path as `diff` prints it, into unescaped segments."""
    if path and not path.startswith("/"):
        if dotted_segments := parse_path(path):
            return dotted_segments
        # As in kustomize, other text before the first slash is ignored.
        if "/" not in path or re.search(r"\w\.\w|\[", path.partition("/")[0]):
            raise ConfigError(
                'write a path as /spec/replicas or as spec.replicas, and a key with a dot or a slash as a["b.c/d"]'
            )
    if "[" not in path:
        return list(map(_unescape_segment, path.split("/")[1:]))
    # A filter may contain a slash, and its quoted values have no `~` escapes.
    return [
        re.sub(rf"({QUOTED_PATTERN})|~[01]", lambda match: match[1] or _unescape_segment(match[0]), filters)
        if "~" in filters
        else filters or _unescape_segment(key)
        for filters, key in re.findall(rf"/(?:({FILTERS_PATTERN})(?=/|\Z)|([^/]*))", path)
    ]


def _unescape_segment(segment: str) -> str:
    return segment.replace("~1", "/").replace("~0", "~")


def decode_secret_text(root: Node, segments: list[str]) -> str | None:
    """Return the decoded value if `root` is a Secret and `segments` starts with a key of its `data`, or else None."""
    encoded = tree.get(root, *segments[:2]) if len(segments) > 1 and segments[0] == "data" else None
    if not isinstance(encoded, str) or root.get("kind") != "Secret":
        return None
    try:
        return b64decode("".join(encoded.split()), validate=True).decode()
    except ValueError:
        raise InputError("the path goes into a value that is not UTF-8 text in base64") from None


def edit_at_pointer(
    node: Node, segments: list[str], edit_leaf: LeafEdit, create: bool = False, must_exist: bool = False
) -> Node:
    """Return `node` with each parent of the last of `segments` replaced by `edit_leaf(parent, segment)`.

    With `create`, a missing or null parent is created. With `must_exist`, a last key that is missing from embedded
    text is an error, because no schema would detect a misspelling there.
    """

    def edit_existing_leaf(parent: Node, segment: str) -> Node:
        if isinstance(parent, dict) and segment not in parent:
            raise create_missing_key_error(parent, segment)
        return edit_leaf(parent, segment)

    return _edit_node(node, segments, edit_leaf, edit_existing_leaf if must_exist else edit_leaf, create)


def _edit_node(
    node: Node, segments: list[str], edit_leaf: LeafEdit, edit_embedded_leaf: LeafEdit, create: bool
) -> Node:
    segment, remaining_segments = segments[0], segments[1:]
    if isinstance(node, str):
        return embedded.edit_embedded(
            node,
            segments,
            find_indexes,
            lambda content: _edit_node(content, segments, edit_embedded_leaf, edit_embedded_leaf, create),
        )
    if node is None and create and not remaining_segments and not _is_selector(segment):
        node = [] if segment == "-" or segment.lstrip("-").isdigit() else {}
    if not isinstance(node, tree.COLLECTIONS):
        error_class = ConfigError if node is not None else NoMatchError if _must_match(segment) else NoSuchPathError
        raise error_class(f"there is no {segment!r} in {tree.describe_type(node)}")
    if not remaining_segments:
        return edit_leaf(node, segment)
    if isinstance(node, dict):
        if segment not in node and not (create and len(remaining_segments) == 1):
            error = create_missing_key_error(node, segment)
            raise NoMatchError(str(error)) if _must_match(remaining_segments[0]) else error
        return tree.set_item(
            node, segment, _edit_node(node.get(segment), remaining_segments, edit_leaf, edit_embedded_leaf, create)
        )
    indexes = find_indexes(node, segment)
    if _is_selector(segment) and has_filter(remaining_segments) and len(indexes) != 1:
        indexes = [index for index in indexes if _reaches_last_filter(node[index], remaining_segments)]
        if not indexes:
            raise NoMatchError(f"no item of {segment} has a match for {'/'.join(remaining_segments)}")
    return tree.set_items(
        node,
        (
            (index, _edit_node(node[index], remaining_segments, edit_leaf, edit_embedded_leaf, create))
            for index in indexes
        ),
    )


def _reaches_last_filter(node: Node, segments: list[str]) -> bool:
    """Return True if `segments`, up to its last filter, selects an item in `node`."""
    length = max(depth for depth, segment in enumerate(segments, 1) if _must_match(segment))
    return any(value is not None for value in select_values(node, segments[:length]))


def select_values(root: Node, segments: list[str]) -> list[Node]:
    """Return the values that `segments` selects in `root`, with None for each selected item that lacks the rest."""
    if len(segments) > 2 and (text := decode_secret_text(root, segments)) is not None:
        root, segments = text, segments[2:]
    return list(_iter_values(root, segments))


def _iter_values(node: Node, segments: list[str]) -> Iterator[Node]:
    if not segments:
        yield node
        return
    if isinstance(node, str):
        node = parse_embedded_content(node) if node.strip() else None
    if isinstance(node, dict):
        yield from _iter_values(node.get(segments[0]), segments[1:])
    elif isinstance(node, list):
        try:
            indexes = find_indexes(node, segments[0])
        except NoSuchPathError:
            indexes = []
        for index in indexes:
            yield from _iter_values(node[index], segments[1:])
        if not indexes and not has_filter(segments):
            yield None
    elif not has_filter(segments):
        yield None


def find_indexes(items: list[Node], segment: str, inserting: bool = False) -> list[int]:
    """Return the indexes that `segment` selects in `items`. With `inserting`, `len(items)` is also valid."""
    if segment == "*":
        return list(range(len(items)))
    if _is_filter(segment):
        return select_indexes(items, segment)
    size = len(items) + inserting
    if inserting and segment == "-":
        return [len(items)]
    digits = segment[1:] if segment.startswith(("-", "+")) else segment
    if not (digits.isascii() and digits.isdigit() and len(digits) < 19):
        raise ConfigError(f"{segment!r} is not an index into a list; use an integer, '*' or [name=...]")
    if not -size <= int(segment) < size:
        raise NoSuchPathError(f"index {segment} is outside a list of {len(items)}")
    index = int(segment) % size
    if not inserting or 0 < index < len(items):
        validate_index(items, index)
    return [index]


def validate_standard_pointer(node: Node, raw_path: str, segments: list[str]) -> None:
    """Raise an error unless `segments` has only keys and indexes, and its parent exists in `node`, as kustomize
    requires.
    """
    if raw_path and "/" not in raw_path.partition("[")[0]:
        raise ConfigError("in Flux, a path is written with slashes, as in /spec/replicas")
    for depth, segment in enumerate(segments, 1):
        if isinstance(node, str) or (isinstance(node, list) and _is_selector(segment)):
            raise ConfigError(f"Flux cannot follow {segment!r}: its paths go only by keys and numbers, not into text")
        if not isinstance(node, tree.COLLECTIONS):
            raise ConfigError(f"there is no {segment!r} in {tree.describe_type(node)}")
        if depth < len(segments):
            if isinstance(node, dict) and segment not in node:
                raise create_missing_key_error(node, segment)
            node = node[segment] if isinstance(node, dict) else node[find_indexes(node, segment)[0]]


def create_missing_key_error(mapping: Node, key: str) -> PostrenderError:
    """Return the error for a `key` that `mapping` lacks, with the closest match as a suggestion."""
    # `initContainers` is not a misspelling of `containers`.
    candidates = [other for other in mapping if not (key in CONTAINER_LISTS and other in CONTAINER_LISTS)]
    return NoSuchPathError(f"there is no {key!r}{format_suggestion(key, candidates)}")


def has_filter(segments: list[str]) -> bool:
    return any(map(_must_match, segments))


def _must_match(segment: str) -> bool:
    return _is_filter(segment) and type(segment) is not UpsertSegment


def _is_filter(segment: str) -> bool:
    return segment.startswith("[") and segment.endswith("]") and ("=" in segment or segment == "[only]")


def _is_selector(segment: str) -> bool:
    return segment == "*" or _is_filter(segment)


def remove_at_pointer(node: Node, segments: list[str]) -> Node:
    """Return `node` without the values at `segments`. A missing path is not an error."""
    segment, remaining_segments = segments[0], segments[1:]
    if isinstance(node, dict) and segment in node:
        return (
            tree.set_item(node, segment, remove_at_pointer(node[segment], remaining_segments))
            if remaining_segments
            else tree.remove_keys(node, segment)
        )
    if not isinstance(node, list):
        return node
    try:
        indexes = set(find_indexes(node, segment))
    except NoSuchPathError:
        return node
    if remaining_segments:
        return tree.set_items(node, ((index, remove_at_pointer(node[index], remaining_segments)) for index in indexes))
    return [item for index, item in enumerate(node) if index not in indexes] if indexes else node
