"""Rendering the entry of a Flux repository for `check`."""

from collections.abc import Sequence

from postrender.core.diagnostics import Diagnostic
from postrender.core.error_text import combine_error_texts
from postrender.flux.rendered_unit import RenderedUnit
from postrender.flux.repository_options import RepositoryOptions
from postrender.flux.repository_template import TemplateOptions, render_repository
from postrender.flux.workspace import Workspace
from postrender.lint.findings import CheckResult, Finding
from postrender.lint.repository import check_units, list_unexpanded_names
from postrender.manifest.resource import Resource
lazy from postrender.lint.options import CheckOptions


def check_entry(paths: list[str], input_resources: Sequence[Resource], options: CheckOptions) -> CheckResult:
    """Check the objects of each Kustomization and HelmRelease that `paths` and `input_resources` lead to."""
    settings = options.settings
    template_options = TemplateOptions(
        True,
        not options.no_charts,
        kube_version=settings.kube_version,
        api_versions=options.api_versions,
        keeps_ciphertext=True,
    )
    repository_options = RepositoryOptions(
        paths, settings, options.sources, True, options.namespace, input_resources, options.on_progress
    )
    repository_options.worker_count = options.worker_count
    with Workspace() as workspace:
        repository = workspace.load_repository(repository_options)
        units, failures = render_repository(workspace, repository, template_options)
        result = check_units(repository, units, options.schemas)
    # A violation explains why a unit with a missing source failed.
    explained_units = {finding.unusable_unit for finding in result.violations}
    result.failures += (
        Finding(_remove_unit_prefix(diagnostic, unit), f"Kustomization {unit.owner}" if unit.owner else "")
        for unit in failures
        if str(unit) not in explained_units
        for diagnostic in combine_error_texts([unit.error]).diagnostics
    )
    states = repository.kustomization_states.values()
    result.omissions += (f"the objects of Kustomization {state.name}" for state in states if not state.is_followed)
    result.omissions += (f"the objects of {unit}" for unit in failures if str(unit) in explained_units)
    result.omissions += (f"the objects of {name}" for name in list_unexpanded_names(repository))
    if options.no_charts and (release_count := sum(unit.kind == "HelmRelease" for unit in units)):
        result.omissions.append(f"the charts of the HelmReleases ({release_count}), because of --no-charts")
    return result


def _remove_unit_prefix(diagnostic: Diagnostic, unit: RenderedUnit) -> Diagnostic:
    """Return `diagnostic` without the name of `unit` in its message, if its identity already shows that name."""
    is_named = str(diagnostic.identity) == str(unit)
    return diagnostic.with_message(diagnostic.message.removeprefix(f"{unit}: ")) if is_named else diagnostic
