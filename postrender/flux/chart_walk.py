"""Rendering releases until their charts add no more Flux objects or CRDs to the repository."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache, partial

from postrender.core import limits
from postrender.core.errors import LimitError, PostrenderError, format_truncated_list, warn
from postrender.flux.api_versions import collect_crd_versions
from postrender.flux.chart_keys import read_chart_texts
from postrender.flux.helm_release import HelmRelease
from postrender.flux.release_renderer import ReleaseRenderer
from postrender.flux.repository import FluxRepository
from postrender.flux.workspace import Workspace
from postrender.kustomize.match_tracker import FluxMatches
from postrender.manifest.api_groups import CRD_KIND
from postrender.manifest.resource import Resource

CAPABILITY_TERM = "APIVersions"
FLUX_TERM = "fluxcd."
_TERMS = (CAPABILITY_TERM, CRD_KIND, FLUX_TERM)

type _RenderInputs = tuple[object, frozenset[str]]


@dataclass(eq=False)
class ReleaseRender:
    release: HelmRelease
    inputs: _RenderInputs
    resources: list[Resource] = field(default_factory=list)
    matches: FluxMatches = field(default_factory=FluxMatches)
    error: PostrenderError | None = None
    crd_versions: frozenset[str] = frozenset()


class ChartWalk:
    def __init__(
        self, workspace: Workspace, repository: FluxRepository, renderer: ReleaseRenderer, helm_flags: Sequence[str]
    ) -> None:
        self._workspace = workspace
        self.repository = repository
        self.renderer = renderer
        self._helm_flags = helm_flags
        self._find_chart_terms = cache(_find_chart_terms)
        self.renders: dict[str, ReleaseRender] = {}
        """The latest render of each release, by `NAMESPACE/NAME`."""
        self.shared_renders: dict[str, ReleaseRender] = {}
        """The renders that a walk of another revision reuses for equal inputs."""

    def render_releases(self, select_releases: Callable[[], list[HelmRelease]]) -> None:
        """Render the result of `select_releases`, which is called again whenever charts add to the repository."""
        for _ in range(2 * limits.MAX_OVERLAY_DEPTH):
            selected_releases = select_releases()
            providers = self._list_crd_providers(selected_releases)
            if not (self._render_stale(providers) or self._render_stale(selected_releases)):
                self._warn_failed_providers(providers, selected_releases)
                return
            if len(self.renders) > limits.MAX_KUSTOMIZATIONS:
                break
            self._update_repository()
        raise LimitError(
            f"past the limit of {limits.MAX_OVERLAY_DEPTH} levels or {limits.MAX_KUSTOMIZATIONS:,} HelmReleases; "
            "does a chart render copies of its own release, or change its own values?"
        )

    def _list_crd_providers(self, selected_releases: list[HelmRelease]) -> list[HelmRelease]:
        """Return the releases whose charts may have CRDs, if any of `selected_releases` reads the API versions."""
        if not self.filter_by_term(selected_releases, CAPABILITY_TERM):
            return []
        return self.filter_by_term(self.repository.list_unsorted_releases(), CRD_KIND)

    def filter_by_term(self, releases: list[HelmRelease], term: str) -> list[HelmRelease]:
        """Return those of `releases` for which `get_terms` has `term`."""
        all_terms = self.run_for_each(self.get_terms, releases)
        return [release for release, terms in zip(releases, all_terms, strict=True) if term in terms]

    def get_terms(self, release: HelmRelease) -> set[str]:
        """Return the terms that direct the walk for `release`. A chart that cannot be read may have CRDs."""
        terms = self.find_terms(release, _TERMS)
        return {CRD_KIND} if terms is None else terms

    def find_terms(self, release: HelmRelease, terms: tuple[str, ...]) -> set[str] | None:
        """Return those of `terms` that the chart or the values of `release` contain, or None on failure."""
        with suppress(PostrenderError):
            if not release.error:
                chart_terms = self._find_chart_terms(self.renderer.charts.get_chart_path(release), terms)
                values_text = repr(self.renderer.get_values(release))
                # `tpl` evaluates templates in values.
                return chart_terms | {term for term in terms if term in values_text}
        return None

    def get_fingerprint(self, release: HelmRelease) -> object:
        """Return a value that is equal for equal inputs of `release`, or the text of its error."""
        try:
            return self.renderer.get_input_fingerprint(release)
        except PostrenderError as error:
            return str(error)

    def _render_stale(self, releases: list[HelmRelease]) -> bool:
        """Render each of `releases` whose inputs differ from those of its latest render. Return True if any does."""
        all_inputs = dict(zip(releases, self.run_for_each(self._get_inputs, releases), strict=True))
        stale_releases = [
            release
            for release, inputs in all_inputs.items()
            if str(release) not in self.renders or self.renders[str(release)].inputs != inputs
        ]
        for render in self.run_for_each(lambda item: self._render_release(item, all_inputs[item]), stale_releases):
            previous = self.renders.get(name := str(render.release))
            # A chart that renders a CRD only if the cluster lacks it must not react to its own CRD.
            loses_crds = previous and not render.error and not previous.crd_versions <= render.crd_versions
            if previous and loses_crds and previous.inputs[0] == render.inputs[0]:
                render = replace(previous, inputs=render.inputs)
            self.renders[name] = self.shared_renders[name] = render
        return bool(stale_releases)

    def _get_inputs(self, release: HelmRelease) -> _RenderInputs:
        """Return the fingerprint of `release`, and the API versions if its chart reads them."""
        reads_api_versions = CAPABILITY_TERM in self.get_terms(release)
        return self.get_fingerprint(release), self.renderer.api_versions if reads_api_versions else frozenset()

    def _render_release(self, release: HelmRelease, inputs: _RenderInputs) -> ReleaseRender:
        shared_render = self.shared_renders.get(str(release))
        if shared_render and shared_render.inputs == inputs and not shared_render.error:
            return replace(shared_render, release=release)
        try:
            resources, matches = self.renderer.render_release(release, self._helm_flags)
        except PostrenderError as error:
            return ReleaseRender(release, inputs, error=release.wrap_error(error))
        return ReleaseRender(release, inputs, resources, matches, crd_versions=collect_crd_versions(resources))

    def _update_repository(self) -> None:
        names = set(map(str, self.repository.list_unsorted_releases()))
        self.renders = {name: render for name, render in self.renders.items() if name in names}
        self.repository.follow_chart_objects({render.release: render.resources for render in self.renders.values()})
        self.renderer.api_versions = self.renderer.api_versions.union(
            self.repository.collect_api_versions(),
            *(render.crd_versions for render in self.renders.values()),
        )

    def _warn_failed_providers(self, providers: list[HelmRelease], selected_releases: list[HelmRelease]) -> None:
        selected_names = set(map(str, selected_releases))
        if names := [name for name in map(str, providers) if name not in selected_names and self.renders[name].error]:
            message = (
                f"charts do not see the CRDs of the releases that fail to render: {format_truncated_list(names, 3)}"
            )
            warn("incomplete-result", self.repository.secrets.redact_message(message))

    def run_for_each[T, R](self, function: Callable[[T], R], items: Iterable[T]) -> list[R]:
        tasks = [partial(function, item) for item in items]
        return self._workspace.run_in_parallel(tasks, self.repository.options.on_progress) if tasks else []


def _find_chart_terms(chart_path: str, terms: tuple[str, ...]) -> set[str]:
    return {term for text in read_chart_texts(chart_path) for term in terms if term in text}
