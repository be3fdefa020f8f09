"""The rows of `podFields` and of the built-in table, which locate pod fields in an operator's resource."""

import os
from functools import cache
lazy from collections.abc import Iterator, Sequence

from postrender.match.pattern import Pattern
from postrender.yamltree import tree
lazy from postrender.yamltree.parse import parse_file
lazy from postrender.yamltree.types import Map, Node, Path

TABLE_DIRECTORY = os.path.join(os.path.dirname(__file__), "operators")
"""Has one file for each operator, named for the common suffix of the operator's API groups."""


def find_rows(root: Map, configured_rows: Sequence[Map]) -> list[Map]:
    """Return the rows for the kind of `root`.

    A configured row extends the built-in rows that have its `path`, or all of them if it has none.
    """
    group, _, version = tree.get_text(root, "apiVersion").rpartition("/")

    def is_applicable(row: Map) -> bool:
        return (row["group"], row["kind"], row.get("version", version)) == (group, root.get("kind"), version)

    rows = list(filter(is_applicable, _load_group_rows(group))) if "." in group else []
    new_rows = []
    for row in filter(is_applicable, configured_rows):
        indexes = [index for index, other in enumerate(rows) if row.get("path") in (None, other.get("path"))]
        for index in indexes:
            rows[index] = _extend_row(rows[index], row)
        if not indexes and row not in new_rows:
            new_rows.append(row)
    return rows + new_rows


def _extend_row(built_in_row: Map, row: Map) -> Map:
    prefix = "" if "path" in row else "$."
    fields = {field: prefix + path.removeprefix(prefix) for field, path in row.get("fields", {}).items()}
    return built_in_row | row | {"fields": built_in_row.get("fields", {}) | fields}


@cache
def _load_group_rows(group: str) -> list[Map]:
    names = (name for name in os.listdir(TABLE_DIRECTORY) if f".{group}.yaml".endswith(f".{name}"))
    return [row for name in names for row in load_table_file(name)]


@cache
def load_table_file(name: str) -> list[Map]:
    with open(os.path.join(TABLE_DIRECTORY, name), encoding="utf-8") as file:
        rows: list[Map] = tree.to_python(parse_file(file.read(), name)[0]["podFields"])
    return rows


def resolve_path(base: Path, text: str) -> Path:
    """Return the segments of the dotted path `text`, which is relative to `base` unless it starts with `$.`."""
    segments = text.replace("[*]", ".*").split(".") if text else []
    return tuple(segments[1:]) if segments[:1] == ["$"] else (*base, *segments)


def expand_path(node: Node, pattern: Path, path: Path = ()) -> Iterator[tuple[Path, Node]]:
    """Yield the path and value of each non-null node that `pattern` matches. `*` matches any index or key."""
    if node is None:
        return
    if not pattern:
        yield path, node
    elif pattern[0] != "*":
        yield from expand_path(tree.get_path(node, pattern[:1]), pattern[1:], (*path, pattern[0]))
    elif isinstance(node, tree.COLLECTIONS):
        for key, child in enumerate(node) if isinstance(node, list) else node.items():
            yield from expand_path(child, pattern[1:], (*path, key))


def find_components(root: Map, row: Map) -> Iterator[Path]:
    """Yield the path of each mapping in `root` that the `path` and `when` of `row` select."""
    pattern = resolve_path((), row.get("path", ""))
    matches = list(expand_path(root, pattern))
    is_created = row.get("create") and "*" not in pattern
    for path, node in matches or ([(pattern, {})] if is_created else []):
        if isinstance(node, dict) and matches_conditions(root, path, row.get("when", {})):
            yield path


def matches_conditions(root: Map, base: Path, conditions: Map) -> bool:
    """Return True if each path in `conditions` has a value that matches its regular expression.

    An unset value or an empty list is "", and any other collection is "true".
    """
    for path, expression in conditions.items():
        texts = [
            "true" * (node != []) if isinstance(node, tree.COLLECTIONS) else tree.get_text(node)
            for _, node in expand_path(root, resolve_path(base, path))
        ]
        if not any(Pattern(expression).matches(text) if expression else not text for text in texts or [""]):
            return False
    return True
