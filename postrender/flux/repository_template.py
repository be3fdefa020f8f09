"""The `template` command for a repository: its Kustomizations' objects, and its HelmReleases rendered in parallel."""

from collections.abc import Sequence

from postrender.core.error_text import ErrorText, combine_error_texts, warn_with_location
from postrender.core.errors import InputError, format_truncated_list, warn
from postrender.core.origin import NO_ORIGIN
from postrender.flux.workspace import Workspace
from postrender.manifest.ciphertext import find_resource_ciphertext
from postrender.manifest.resource import Resource
from postrender.yamltree import tree
lazy from postrender.checks.unmatched import warn_unmatched
lazy from postrender.flux.chart_walk import ChartWalk, ReleaseRender
lazy from postrender.flux.helm_release import HelmRelease
lazy from postrender.flux.rendered_unit import RenderedUnit, format_reference
lazy from postrender.flux.repository import FluxRepository
lazy from postrender.flux.resource_sets.input_files import list_unused_names
lazy from postrender.flux.unavailable_values import replace_ciphertext
lazy from postrender.helm.client import get_capability_flags


class TemplateOptions:
    """Most arguments are the command-line option of that name. `keeps_ciphertext` is for unprinted objects."""

    def __init__(
        self,
        include_kustomization_objects: bool = False,
        render_charts: bool = True,
        release: str = "",
        chart: str = "",
        kube_version: str = "",
        api_versions: Sequence[str] = (),
        keeps_ciphertext: bool = False,
    ) -> None:
        self.keeps_ciphertext = keeps_ciphertext
        self.include_kustomization_objects = include_kustomization_objects
        self.render_charts = render_charts
        self.release = release
        self.chart = chart
        self._capabilities = kube_version, api_versions

    @property
    def flags(self) -> list[str]:
        """The flags that describe the cluster to `helm template`."""
        return get_capability_flags(*self._capabilities)


def render_repository(
    workspace: Workspace, repository: FluxRepository, options: TemplateOptions
) -> tuple[list[RenderedUnit], list[RenderedUnit]]:
    """Return a unit for each Kustomization and release, with the objects that `options` requests, and the failures."""
    renders = _render_releases(workspace, repository, options) if options.render_charts else {}
    repository.emit_warnings()
    units, releases = repository.list_kustomizations(), repository.list_releases(options.release)
    failures = repository.list_failures(options.include_kustomization_objects)
    if not releases and not failures and not any(unit.resources for unit in units):
        raise repository.create_no_release_error(
            " or other object; give the directory that a cluster's Flux starts from"
        )
    if not releases and options.render_charts and not options.include_kustomization_objects:
        raise repository.create_no_release_error("; to print the other objects, pass --all")
    if options.release and not options.include_kustomization_objects:
        failures = warn_failures(failures)
    for unit in units:
        unit.resources = unit.resources if options.include_kustomization_objects else []
    if not options.keeps_ciphertext:
        apply_stand_ins(units, repository.options.stand_ins)
    release_units = [create_release_unit(release) for release in releases]
    for unit in release_units if renders else ():
        render = renders[unit.name]
        unit.resources, unit.error = render.resources, ErrorText.from_error(render.error) if render.error else ""
        repository.matches.update(render.matches)
    warn_unmatched_options(repository)
    return units + release_units, failures + [unit for unit in release_units if unit.error]


def warn_failures(failures: list[RenderedUnit]) -> list[RenderedUnit]:
    """Report `failures` as warnings, and return an empty list. They do not affect a release that was found."""
    for unit in failures:
        warn_with_location("incomplete-result", unit.error)
    return []


def raise_if_failures(failures: list[RenderedUnit]) -> None:
    if failures:
        raise combine_error_texts([unit.error for unit in failures])


def warn_unmatched_options(repository: FluxRepository) -> None:
    """Warn of the --source and --inputs options and the patches that matched nothing. Call this after every render."""
    for name in repository.sources.list_unused_replacements():
        warn("unmatched-entry", f"--source {name} names no source")
    reconciler, options = repository.reconciler, repository.options
    resources = (item for owner in reconciler.owners for item in reconciler.list_resources(owner))
    for name in list_unused_names(options.settings.provider_inputs, resources, options.namespace):
        warn("unmatched-entry", f"--inputs {name} names no input provider of a ResourceSet")
    if not repository.options.settings.allow_unmatched and (unmatched_entries := repository.matches.unmatched_entries):
        warn_unmatched(unmatched_entries)


def apply_stand_ins(units: list[RenderedUnit], stand_ins: bool) -> None:
    """Replace the ciphertext in `units` if `stand_ins` is set, and otherwise warn that it is printed."""
    encrypted_resources = [resource for unit in units for resource in unit.resources if _is_encrypted(resource)]
    for resource in encrypted_resources if stand_ins else ():
        warn(
            "encrypted-value",
            f"{resource} is encrypted with SOPS, so stand-ins replace its values",
            resource.origin,
            resource,
        )
        resource.update(replace_ciphertext(resource.root), NO_ORIGIN)
    if encrypted_resources and not stand_ins:
        warn(
            "encrypted-value", f"SOPS ciphertext is printed unchanged: {format_truncated_list(encrypted_resources, 3)}"
        )


def _is_encrypted(resource: Resource) -> bool:
    """Like `is_encrypted_resource`, but search the YAML text first, which the output needs anyway."""
    return isinstance(resource.root.get("sops"), dict) or find_resource_ciphertext(resource) is not None


def create_release_unit(release: HelmRelease) -> RenderedUnit:
    """Return the unit for `release`, with no objects yet."""
    chart = tree.get_map(release.spec, "chart", "spec")
    source = format_reference(release.spec.get("chartRef") or chart.get("sourceRef"), release.namespace)
    if tree.get(release.spec, "chart", "kind") == "OCIRepository":
        source = f"OCIRepository {release}"
    error = release.error and ErrorText.from_error(release.wrap_error(InputError(release.error)))
    return RenderedUnit("HelmRelease", str(release), source, tree.get_text(chart, "chart"), release.owner, [], error)


def _render_releases(
    workspace: Workspace, repository: FluxRepository, options: TemplateOptions
) -> dict[str, ReleaseRender]:
    def select_releases() -> list[HelmRelease]:
        releases = repository.list_unsorted_releases()
        # If no release has the requested name, a chart may render one that has.
        return [release for release in releases if options.release in (release.name, str(release))] or releases

    if not repository.list_unsorted_releases():
        return {}
    walk = ChartWalk(workspace, repository, workspace.create_renderer(repository, options.chart), options.flags)
    walk.render_releases(select_releases)
    return walk.renders
