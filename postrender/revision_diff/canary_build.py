"""A Flux repository built with canary values in place of its Secrets' values."""

import copy
from collections.abc import Sequence

from postrender.comparison.owner import Owner
from postrender.core.errors import PostrenderError
from postrender.flux.helm_release import HelmRelease
from postrender.flux.repository import FluxRepository
from postrender.flux.source_resolver import ROOT_NAME
from postrender.flux.workspace import Workspace
from postrender.manifest.resource import Resource
from postrender.revision_diff.owners import get_unit_owner, index_releases
lazy from postrender.flux.release_renderer import ReleaseRenderer


class CanaryBuild:
    def __init__(self, original: FluxRepository, releases: dict[Owner, HelmRelease], workspace: Workspace) -> None:
        """Build `original`, which has `releases`, again. After a failure, there are no objects and no releases."""
        self._repository, self._releases = original, releases
        self.objects: dict[Owner, list[Resource]] = {}
        """The objects of each Kustomization that did not fail."""
        if original.secrets:
            try:
                self._build_repository(original, workspace)
            except PostrenderError:
                self._releases = {}
        self.owner_names = {ROOT_NAME, *(owner.qualified_name for owner in self._releases)}
        """The qualified names of the Kustomizations and releases, which have nothing from a Secret."""
        self.owner_names.update(() if self._repository is original else self._repository.kustomization_states)

    def render_release(
        self, owner: Owner, original: HelmRelease, renderer: ReleaseRenderer, helm_flags: Sequence[str]
    ) -> list[Resource] | None:
        """Return the objects of the release `owner` with canary values and the chart of `original`, or None."""
        if (release := self._releases.get(owner)) is None:
            return None
        try:
            is_public_key = renderer.get_public_key_predicate(original)
            values = release.compose_values(self._repository.objects, True, True, is_public_key)
            return renderer.render_with_values(release, values, renderer.charts.get_chart_path(original), helm_flags)[0]
        except PostrenderError:
            return None

    def _build_repository(self, original: FluxRepository, workspace: Workspace) -> None:
        options = copy.copy(original.options)
        options.settings = options.settings.with_canaries()
        # A source's URL may contain a canary value, so the original source is fetched.
        repository = FluxRepository(
            options,
            original.checkout,
            lambda source: workspace.download_source(
                original.sources.find_source({"kind": source.kind, "name": source.name}, source.namespace)
            ),
            workspace.cache,
        )
        failed_owners = set(map(get_unit_owner, repository.list_failures(include_all_objects=True)))
        objects = {get_unit_owner(unit): unit.resources for unit in repository.list_kustomizations()}
        self._repository, self._releases = repository, index_releases(repository)
        self.objects = {owner: resources for owner, resources in objects.items() if owner not in failed_owners}
