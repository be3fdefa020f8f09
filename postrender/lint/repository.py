"""The violations of a rendered Flux repository."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import reduce

from postrender.core.diagnostics import Diagnostic
from postrender.core.errors import PostrenderError
from postrender.core.origin import Origin
from postrender.core.stand_ins import contains_stand_in
from postrender.flux.rendered_unit import RenderedUnit
from postrender.flux.repository import FluxRepository
from postrender.lint.findings import CheckResult, Finding
from postrender.lint.objects import ObjectChecker
from postrender.lint.owners import Applier, find_shared_objects, list_appliers
from postrender.lint.redaction import DiagnosticRedactor
from postrender.lint.references import ReferenceChecker
from postrender.lint.schema_catalog import SchemaCatalog
from postrender.lint.source_lines import get_child
from postrender.manifest.resource import Resource
from postrender.manifest.secrets import SecretValues
from postrender.yamltree import tree
from postrender.yamltree.paths import parse_path


def check_units(
    repository: FluxRepository,
    units: Sequence[RenderedUnit],
    schema_directories: Sequence[str] = (),
    is_selected: Callable[[Resource], bool] | None = None,
) -> CheckResult:
    """Return the findings for the objects of `units`, with the values of Secrets redacted.

    `units` are those of `repository.list_kustomizations()`, and a unit for each release that was rendered. A
    `Finding.key` is the same in two revisions that have the same violation. `failures` is left empty.
    `is_selected` restricts the checks of single objects, but not those between objects.
    """
    settings, result = repository.options.settings, CheckResult()
    resources = [resource for unit in units for resource in unit.resources]
    catalog = SchemaCatalog([*resources, *repository.objects.list_crds()], schema_directories)
    checker = ObjectChecker(catalog, settings.kube_version)
    appliers = list_appliers(units, repository.options.namespace or "default")
    findings = {
        applier: checker.check_resources(list(filter(is_selected, applier.unit.resources)), result)
        for applier in appliers
    }
    for applier, resource, owners in find_shared_objects(appliers, catalog):
        message = f"the object has two owners, {owners[0]} and {owners[1]}; remove it from one"
        rule = " and ".join(sorted(owners))
        findings[applier].append((resource, checker.create_finding(resource, ((), message), rule)))
    _add_reference_findings(findings, repository, checker)
    for applier in (applier for applier in appliers if findings[applier]):
        finalizer = _Finalizer(repository, applier)
        result.findings += (finalizer.finalize_finding(*pair) for pair in findings[applier])
    return result


def _add_reference_findings(
    findings: dict[Applier, list[tuple[Resource, Finding]]], repository: FluxRepository, checker: ObjectChecker
) -> None:
    references = ReferenceChecker(repository, list(findings))
    unresolved: list[Finding] = []
    # A Kustomization whose source does not exist applies nothing, so it cannot have the object of a reference.
    unknown_names = {name for name, state in repository.kustomization_states.items() if state.error}
    # Another cluster has objects of its own, which are not in this repository.
    for applier in (applier for applier in findings if not applier.cluster):
        for resource in applier.unit.resources:
            missing_sources = list(references.find_missing_sources(resource))
            name = f"{resource.id.namespace or applier.namespace}/{resource.id.name}"
            if missing_sources and resource.kind == "Kustomization":
                unknown_names.discard(name)
            for violation in (*missing_sources, *references.find_missing_dependencies(resource)):
                unresolved.append(finding := checker.create_finding(resource, violation))
                finding.key = (*finding.key[:4], finding.key[-1])  # The index in `dependsOn` is not stable.
                finding.unusable_unit = f"{resource.kind} {name}" if violation in missing_sources else ""
                findings[applier].append((resource, finding))
    unknown_owners = [*(f"Kustomization {name}" for name in sorted(unknown_names)), *list_unexpanded_names(repository)]
    for finding in unresolved if unknown_owners else ():
        _demote_finding(finding, f"{unknown_owners[0]}, whose objects are unknown, may have it")


def list_unexpanded_names(repository: FluxRepository) -> list[str]:
    """Return the name of each object, such as a ResourceSet, whose generated objects are unknown."""
    expansions = (repository.reconciler.expansions[owner] for owner in repository.reconciler.owners)
    return [
        repository.secrets.redact_text(str(item)) for expansion in expansions for item in expansion.unexpanded_resources
    ]


def _demote_finding(finding: Finding, reason: str) -> None:
    finding.diagnostic = finding.diagnostic.with_message(f"{finding.diagnostic.message} ({reason})")
    finding.diagnostic.level = "warning"


class _Finalizer:
    """Completes the findings of one applier: the owner, a location in the repository, and redaction."""

    def __init__(self, repository: FluxRepository, applier: Applier) -> None:
        self._applier = applier
        secrets = SecretValues()
        secrets.update(repository.secrets)
        self._has_stand_ins = False
        if release := applier.release:
            with suppress(PostrenderError):  # The render of the release reports this error.
                values = release.compose_values(repository.objects, stand_ins=True)
                self._has_stand_ins = contains_stand_in(repr(values)) or any(
                    repository.objects.find_unavailable_values(item["kind"], item["name"], release.raw_namespace)
                    for item in tree.get_list(release.spec, "valuesFrom")
                )
            secrets.update(release.secrets)
        self._redactor = DiagnosticRedactor(secrets, is_from_chart=release is not None)

    def finalize_finding(self, resource: Resource, finding: Finding) -> Finding:
        finding.owner = str(self._applier.unit)
        if self._has_stand_ins and _may_result_from_stand_in(resource, finding.diagnostic):
            _demote_finding(finding, "the release has stand-ins among its values, which may be the cause")
        old, release = finding.diagnostic, self._applier.release
        origin = old.origin
        if release and origin and resource.document and origin.file == resource.document.source:
            # Helm's output is not a file that the user can open.
            origin = Origin(release.origin.file, release.origin.line, resource.template_path)
        located = Diagnostic(old.level, old.code, old.message, origin, old.identity, old.path)
        finding.diagnostic = self._redactor.redact_diagnostic(located, finding.owner)
        return finding


def _may_result_from_stand_in(resource: Resource, diagnostic: Diagnostic) -> bool:
    """Return True if the field is absent, empty or zero, as it is where a chart lacks a value or converts text."""
    if not diagnostic.path or diagnostic.message.startswith(("unknown field", "the key is repeated")):
        return False
    value = reduce(get_child, parse_path(diagnostic.path) or (), resource.root)
    return not value or (isinstance(value, tree.COLLECTIONS) and not diagnostic.message.startswith("must be a"))
