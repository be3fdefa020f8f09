"""The check for a path under `remove` in a `pods` entry that no pod can have, which would leave the field in place."""

lazy from collections.abc import Iterable, Iterator

from postrender.checks.schemas import resolve_schema
from postrender.core.diagnostics import Diagnostic
from postrender.core.errors import format_suggestion
from postrender.yamltree import tree
lazy from postrender.checks import CheckInput
lazy from postrender.patch.filters import Filter, parse_filters
lazy from postrender.yamltree.types import Map


def check(check_input: CheckInput) -> Iterator[Diagnostic]:
    for origin, type_name, path, segments in dict.fromkeys(check_input.context.edits.unused_removals):
        schema = resolve_schema({"$ref": type_name.removeprefix("io.k8s.api.")})
        if origin.validate and (problem := _describe_unknown_field(schema, segments)):
            message = f"remove: {path}: {problem}"
            yield Diagnostic("warning" if origin.is_remote else "error", "validation-failed", message, origin)


def _describe_unknown_field(schema: Map, segments: Iterable[str]) -> str:
    """Return a message for the first field that `segments` or their filters name and `schema` lacks, or ""."""
    for segment in segments:
        fields = tree.get_map(schema, "properties")
        if fields and segment not in fields:
            advice = format_suggestion(segment, fields) or "; correct it, or set `validate: false` on the entry"
            return f"unknown field {segment!r}{advice}"
        is_list = "items" in schema
        schema = resolve_schema(fields.get(segment) or schema.get("items") or schema.get("additionalProperties") or {})
        if is_list and segment in tree.get_map(schema, "properties"):
            return f"{segment!r} follows a list; select its items with `*` or a filter such as [name=app]"
        for item_filter in parse_filters(segment) if is_list and segment.startswith("[") else ():
            if problem := _describe_filter_problem(schema, item_filter):
                return problem
    return ""


def _describe_filter_problem(item_schema: Map, item_filter: Filter) -> str:
    """Return a message if `item_filter` can match no list item that has `item_schema`, or ""."""
    if tree.get_map(item_schema, "properties"):
        if not item_filter.field:
            return "the items are mappings, so the filter needs a field, such as [name=app]"
        return _describe_unknown_field(item_schema, item_filter.keys)
    if item_schema.get("type") == "string" and item_filter.field not in ("", "flag", "after"):
        return f"the items are strings, which have no field {item_filter.field!r}; write [=VALUE] or [flag=NAME]"
    return ""
