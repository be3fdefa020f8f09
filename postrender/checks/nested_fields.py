"""The check for fields of a component or a base that have no effect there."""

lazy from collections.abc import Iterator

from postrender.config.dialect import Dialect
from postrender.core.errors import format_truncated_list
from postrender.variables.placeholders import find_placeholders
lazy from postrender.checks import CheckInput
lazy from postrender.config.plan import Kustomization
lazy from postrender.core.diagnostics import Diagnostic, Level
lazy from postrender.core.origin import Origin

# As in kustomize, these fields apply only in the root kustomization.
_ROOT_FIELDS = ("buildMetadata", "sortOptions")


def check(check_input: CheckInput) -> Iterator[Diagnostic]:
    # A component that is included several times is reported once.
    yield from {
        str(diagnostic): diagnostic
        for root, nested in check_input.nested_kustomizations
        for diagnostic in _check_kustomization(nested, root, check_input)
    }.values()


def _check_kustomization(nested: Kustomization, root: Kustomization, check_input: CheckInput) -> Iterator[Diagnostic]:
    move_advice = f"move it to {root.config.origin}"
    is_editable = not (nested.config.origin.is_remote or nested.reader.dialect is Dialect.FLUX)
    for field in _ROOT_FIELDS if is_editable else ():
        if nested.fields.get(field) and not root.fields.get(field):
            problem = f"has no effect in a component or a base; {move_advice}"
            yield _create_field_diagnostic("warning", nested.get_field_origin(field), problem)
    substitution = nested.reader.substitution
    if substitution is None or substitution.applies_to_input:
        return
    if "streamVariables" in nested.fields:
        problem = f"has no effect in a component or a base that does not list the input; {move_advice}"
        yield _create_field_diagnostic("error", nested.get_field_origin("streamVariables"), problem)
    elif substitution.local_names and not check_input.settings.no_substitute:
        unreplaced_names = {
            name
            for resource in check_input.resources
            if not resource.added_by
            for _, name, is_text in find_placeholders(resource.root, substitution.local_names)
            if not is_text
        }
        if unreplaced_names:
            message = (
                "the variables of a component or a base are not replaced in the input, which has placeholders for "
                f"{format_truncated_list(sorted(unreplaced_names))}; declare them in {root.config.origin}"
            )
            yield Diagnostic("warning", "invalid-config", message, nested.config.origin)


def _create_field_diagnostic(level: Level, field_origin: Origin, problem: str) -> Diagnostic:
    """Create a diagnostic whose message is a sentence: the entry of `field_origin`, followed by `problem`."""
    return Diagnostic(
        level, "invalid-config", f"{field_origin.entry} {problem}", Origin(field_origin.file, field_origin.line)
    )
