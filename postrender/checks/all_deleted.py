"""The check for a result in which every resource is deleted, so that Helm would remove the whole release."""

from collections.abc import Iterator

from postrender.checks import CheckInput
from postrender.core.diagnostics import Diagnostic
from postrender.manifest.metadata import LOCAL_CONFIG


def check(check_input: CheckInput) -> Iterator[Diagnostic]:
    causes = [origin for _, origin in check_input.context.edits.removed]
    consequence = "Helm would remove the whole release"
    if check_input.input_resources is None:
        # A directory that only provides values to other kustomizations has no output.
        causes = [origin for origin in causes if origin.entry != LOCAL_CONFIG]
        consequence = "The output would be empty"
    if causes:
        message = f"every resource is deleted, the last by {causes[-1]}. {consequence}"
        yield Diagnostic("error", "validation-failed", f"{message}; pass --allow-empty if this is intended")
