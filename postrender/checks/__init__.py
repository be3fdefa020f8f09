"""The checks that reject a wrong build result.

Each check is a module with `check(check_input) -> Iterable[Diagnostic | DiagnosticGroup]` and a row in `_CHECKS`.
A check that needs only the resources belongs in `validation.py` instead, and then runs without a build too.
"""

lazy from collections.abc import Callable, Iterable, Iterator, Sequence

from postrender.config.plan import Kustomization
from postrender.core.errors import PostrenderError, emit_warning
lazy from postrender.config.plan import BuildPlan
lazy from postrender.config.settings import Settings
lazy from postrender.core.diagnostics import Diagnostic
lazy from postrender.kustomize.build_context import BuildContext
lazy from postrender.manifest.resource import Resource


class CheckInput:
    """The result of a run, with the configs and settings that produced the result."""

    def __init__(
        self,
        resources: list[Resource],
        input_resources: list[Resource] | None,
        settings: Settings,
        context: BuildContext,
        has_variables: bool,
        plans: Sequence[BuildPlan],
    ) -> None:
        self.resources = resources
        self.input_resources = input_resources
        """The resources of the input stream; None in `postrender build`."""
        self.settings = settings
        self.context = context
        self.has_variables = has_variables
        self.roots = [plan.root for plan in plans]
        self.nested_kustomizations: list[tuple[Kustomization, Kustomization]] = [
            (root, nested) for root in self.roots if input_resources is not None for nested in _walk_nested(root)
        ]
        """A (root, nested) pair for each component and base of the configs that ran on the input."""
        self.has_unmatched_entries: bool = bool(
            context.matches.unmatched_entries or context.matches.flux_matches.unmatched_entries
        )


def _walk_nested(parent: Kustomization) -> Iterator[Kustomization]:
    for children in parent.children.values():
        for child in children:
            if isinstance(child, Kustomization):
                yield child
                yield from _walk_nested(child)


class DiagnosticGroup:
    """Errors that a terminal shows as one list. `lines` is that text, with the heading and the remedy."""

    def __init__(self, diagnostics: Iterable[Diagnostic], lines: Iterable[str]) -> None:
        self.diagnostics = list(diagnostics)
        self.lines = list(lines)

    def to_error(self) -> PostrenderError:
        return PostrenderError.from_diagnostics(self.diagnostics, "\n".join(self.lines))


def _may_have_placeholders(run: CheckInput) -> bool:
    """Return False only if `run` can send no placeholder of the user's to a cluster. A Secret may encode one."""
    if not run.settings.operation or run.settings.no_substitute:
        return False
    includes_input = run.settings.substitute_all or run.settings.operation == "apply"
    return any(
        resource.kind == "Secret" or resource.may_contain("${")
        for resource in run.resources
        if includes_input or resource.added_by or resource.root is not resource.original
    )


# Each check's module, and the condition under which that module is imported and run.
_CHECKS: dict[str, Callable[[CheckInput], object]] = {
    "ciphertext": lambda run: run.settings.operation in ("filter", "deploy", "apply"),
    "nested_fields": lambda run: run.nested_kustomizations,
    "variables": lambda run: run.has_variables,
    "all_deleted": lambda run: not run.resources and not run.settings.allow_empty,
    "placeholders": _may_have_placeholders,
    "unmatched": lambda run: run.has_unmatched_entries and not run.settings.allow_unmatched,
    "pod_removals": lambda run: run.context.edits.unused_removals and not run.settings.no_validate,
    "unmapped_pods": lambda run: run.context.edits.unmapped_pods,
    # `postrender images` has its own warning for each unconfirmed reference.
    "unmirrored_images": lambda run: run.context.images.unmirrored_images and not run.settings.allow_incomplete_lock,
    "validation": lambda run: not run.settings.no_validate,
}
# Encrypted values and unreplaced variables would cause false errors in the later checks.
_BLOCKING_CHECKS = ("ciphertext", "variables")


def run_checks(check_input: CheckInput) -> None:
    """Report the warnings of the applicable checks, and raise one `PostrenderError` with all of their errors."""
    errors = DiagnosticGroup((), ())
    for name, is_applicable in _CHECKS.items():
        if not is_applicable(check_input):
            continue
        error_count = len(errors.diagnostics)
        for result in __import__(f"{__name__}.{name}", fromlist=["check"]).check(check_input):
            if isinstance(result, DiagnosticGroup):
                errors.diagnostics += result.diagnostics
                errors.lines += result.lines
            elif result.level == "warning":
                emit_warning(result)
            else:
                errors.diagnostics.append(result)
                errors.lines.append(str(result))
        if name in _BLOCKING_CHECKS and len(errors.diagnostics) > error_count:
            break
    if errors.diagnostics:
        raise errors.to_error()
