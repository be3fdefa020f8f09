"""Suggestions for an unknown field: a similar name, or the path at which the schema has that field."""

from collections.abc import Iterator

from postrender.checks.schemas import resolve_schema
from postrender.core.errors import find_closest_matches, format_suggestion
from postrender.yamltree import tree
from postrender.yamltree.paths import format_path
from postrender.yamltree.types import Map, Path

_MAX_SEARCH_DEPTH = 4


def suggest_field(root_schema: Map, path: Path, key: str) -> str:
    """Return a clause for the message about the unknown `key` at `path`, given the object's `root_schema`."""
    ancestors = [
        (path[:length], get_subschema(root_schema, path[:length])) for length in reversed(range(len(path) + 1))
    ]
    names = list(tree.get_map(ancestors[0][1], "properties"))
    if find_closest_matches(key, names, cutoff=0.85):
        return format_suggestion(key, names)
    # The candidate with the shortest distance in the tree is the most likely.
    candidates = [
        (distance + len(subpath), (*ancestor_path, *subpath))
        for distance, (ancestor_path, schema) in enumerate(ancestors)
        for subpath in _find_field_paths(schema, key, _MAX_SEARCH_DEPTH)
    ]
    if candidates:
        _, closest_path = min(candidates, key=lambda candidate: candidate[0])
        wildcard_path = tuple("*" if isinstance(part, int) else part for part in closest_path)
        return f"; it belongs at {format_path(wildcard_path)}".replace('["*"]', "[*]")
    return format_suggestion(key, names) or (f"; the fields here are {', '.join(names)}" if 0 < len(names) < 10 else "")


def get_subschema(schema: Map, path: Path) -> Map:
    """Return the schema of the node at `path` in an object that has `schema`, or {} if there is none."""
    for part in path:
        schema = resolve_schema(schema)
        field = schema.get("items") if isinstance(part, int) else tree.get(schema, "properties", part)
        schema = tree.get_map(field or schema.get("additionalProperties"))
    return resolve_schema(schema)


def _find_field_paths(schema: Map, key: str, depth: int) -> Iterator[Path]:
    """Yield the path of each field named `key` in `schema`, up to `depth` parts long."""
    schema = resolve_schema(schema)
    if depth and "items" in schema:
        yield from ((0, *subpath) for subpath in _find_field_paths(tree.get_map(schema, "items"), key, depth - 1))
    for name, field in tree.get_map(schema, "properties").items() if depth else ():
        if name == key:
            yield (name,)
        elif name != "status":
            yield from ((name, *subpath) for subpath in _find_field_paths(tree.get_map(field), key, depth - 1))
