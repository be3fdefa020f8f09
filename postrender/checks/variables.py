"""The check for substitution errors in objects that no patch has since deleted or excluded from substitution."""

lazy from collections.abc import Iterator

from postrender.manifest.substitution_result import is_substitution_disabled
lazy from postrender.checks import CheckInput, DiagnosticGroup
lazy from postrender.checks.placeholders import create_placeholder_group
lazy from postrender.core.diagnostics import Diagnostic


def check(check_input: CheckInput) -> Iterator[Diagnostic | DiagnosticGroup]:
    failures = [
        (resource, resource.substitution)
        for resource in check_input.resources
        if resource.substitution and resource.substitution.has_errors and not is_substitution_disabled(resource.root)
    ]
    if messages := [result.error for _, result in failures if result.error]:
        yield Diagnostic("error", "unresolved-variable", messages[0])
    elif ambiguous := [
        (resource, path, name) for resource, result in failures for path, name in result.ambiguous_placeholders
    ]:
        names = ", ".join(sorted({name for _, _, name in ambiguous}))
        yield create_placeholder_group(
            ambiguous,
            "the input has a declared variable in a script or a document, where it may be the chart's own",
            f"Say which names to replace in the input: `streamVariables: [{names}]` or --stream-var NAME for each, "
            "and `streamVariables: []` or --no-substitute for none.",
        )
