"""The warning for custom resources whose pods a `pods` entry did not fully reach."""

lazy from collections.abc import Iterator, Sequence

from postrender.core.diagnostics import Diagnostic
from postrender.core.errors import format_truncated_list
lazy from postrender.checks import CheckInput
lazy from postrender.core.origin import Origin

_REMEDY = "Map the fields in `podFields`, or list the objects under the entry's `exclude`."


def check(check_input: CheckInput) -> Iterator[Diagnostic]:
    names_by_entry: dict[Origin, dict[str, dict[str, None]]] = {}
    deleted_resources = {resource for resource, _ in check_input.context.edits.removed}
    for origin, resource, fields in check_input.context.edits.unmapped_pods:
        if resource not in deleted_resources:
            names_by_entry.setdefault(origin, {}).setdefault(describe_fields(fields), {})[str(resource)] = None
    for origin, names_by_reason in names_by_entry.items():
        lines = [f"  {format_truncated_list(list(names))}: {reason}" for reason, names in names_by_reason.items()]
        message = "\n".join(("the entry does not fully reach the pods of these objects:", *lines, _REMEDY))
        yield Diagnostic("warning", "incomplete-result", message, origin)


def describe_fields(fields: Sequence[str]) -> str:
    """Return the reason that an object is reported, given its unmapped `fields`; none if no row locates a pod."""
    if fields:
        return f"no mapping for {', '.join(fields)}"
    return "has an image or pod fields, but no row in `podFields` locates its pods"
