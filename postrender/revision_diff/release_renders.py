"""Rendering the releases whose objects may differ between two snapshots."""

from collections.abc import Callable
from functools import partial

from postrender.comparison.owner import Owner
from postrender.comparison.pairing import pair_renders
from postrender.core.errors import format_truncated_list, warn
from postrender.core.warning_log import record_warnings
from postrender.flux.api_versions import collect_crd_versions
from postrender.flux.chart_walk import CAPABILITY_TERM
from postrender.manifest.api_groups import CRD_KIND, is_custom_group
from postrender.manifest.resource import Resource
from postrender.revision_diff.flux_snapshot import FluxSnapshot


class ReleaseComparison:
    """The renders of the releases of `old` and `new` for which `is_requested` is true.

    A release is rendered if its own inputs differ, or if its chart tests for an API version that differs.
    """

    def __init__(self, old: FluxSnapshot, new: FluxSnapshot, is_requested: Callable[[Owner], bool]) -> None:
        self._old, self._new = old, new
        self._run_for_each = new.walk.run_for_each
        self._has_chart_crds = False
        self.second_render: dict[Resource, Resource] = {}
        """The version of each resource in a second render, which reveals its random values."""
        owners = list(filter(is_requested, {**old.releases, **new.releases}))
        self.unchanged_owners = set(filter(self._has_equal_inputs, owners))
        for owner in (owner for owner in owners if owner in self.unchanged_owners):
            old.record_input_error(owner)
            new.record_input_error(owner)
        changed_owners = [owner for owner in owners if owner not in self.unchanged_owners]
        self._render_releases(changed_owners)
        self._render_api_version_readers(changed_owners)

    def render_unchanged(self, owners: set[Owner]) -> None:
        """Render each of the unchanged releases `owners` once, for both snapshots."""
        self.unchanged_owners -= owners
        self._run_for_each(partial(self._new.render_unchanged_release, old=self._old), owners)

    def _has_equal_inputs(self, owner: Owner) -> bool:
        is_in_both = owner in self._old.releases and owner in self._new.releases
        return is_in_both and self._new.has_equal_release_inputs(owner, self._old)

    def _render_releases(self, owners: list[Owner]) -> None:
        old, new = self._old, self._new
        renders = [(snapshot, owner) for snapshot in (old, new) for owner in owners if owner in snapshot.releases]
        if any(
            side.walk.filter_by_term([side.releases[item] for item in owners if item in side.releases], CAPABILITY_TERM)
            for side in (old, new)
        ):
            self._add_chart_crds()
        repeats = [(side, owner) for side, owner in renders if owner in old.releases and owner in new.releases]
        tasks = [partial(snapshot.render_again, owner) for snapshot, owner in repeats]
        tasks += [
            partial(record_warnings, side.warnings, partial(side.render_release, owner)) for side, owner in renders
        ]
        for (snapshot, owner), resources in zip(repeats, self._run_for_each(lambda task: task(), tasks), strict=False):
            # A release that keeps an earlier render also keeps the second render with the same API versions.
            for resource, repeat in pair_renders(snapshot.objects[owner], resources).items():
                self.second_render.setdefault(resource, repeat)

    def _add_chart_crds(self) -> None:
        """Let charts see the CRDs of the unchanged releases, which the cluster has in both revisions."""
        if self._has_chart_crds:
            return
        self._has_chart_crds, new = True, self._new
        owners = {release: owner for owner, release in new.releases.items() if self._has_equal_inputs(owner)}
        renders = self._run_for_each(
            new.render_again, map(owners.__getitem__, new.walk.filter_by_term([*owners], CRD_KIND))
        )
        versions = collect_crd_versions(resource for resources in renders for resource in resources)
        for snapshot in (self._old, new):
            snapshot.renderer.api_versions |= versions

    def _render_api_version_readers(self, rendered_owners: list[Owner]) -> None:
        """Render the releases that test for an API version that differs, or that they were rendered without."""
        old, new = self._old, self._new
        rendered_owners = [owner for owner in rendered_owners if not (owner in old.errors or owner in new.errors)]
        old_versions, new_versions = (
            snapshot.renderer.api_versions
            | collect_crd_versions(item for owner in rendered_owners for item in snapshot.objects.get(owner, ()))
            for snapshot in (old, new)
        )
        unseen_versions = (old_versions - old.renderer.api_versions) | (new_versions - new.renderer.api_versions)
        candidates = sorted(self.unchanged_owners - new.unknown_owners, key=str)
        readers = self._filter_readers(candidates, old_versions ^ new_versions)
        readers += self._filter_readers(rendered_owners, unseen_versions)
        if readers:
            old.renderer.api_versions |= old_versions
            new.renderer.api_versions |= new_versions
            self.unchanged_owners.difference_update(readers)
            self._render_releases(readers)

    def _filter_readers(self, owners: list[Owner], versions: frozenset[str]) -> list[Owner]:
        """Return the releases among `owners` whose charts may test for one of the API `versions`."""
        groups = {group for version in versions if is_custom_group(group := version.partition("/")[0])}
        if not groups:
            return []

        def find_terms(owner: Owner) -> set[str] | None:
            snapshot = self._new if owner in self._new.releases else self._old
            return snapshot.walk.find_terms(snapshot.releases[owner], (CAPABILITY_TERM, *sorted(groups)))

        all_terms = dict(zip(owners, self._run_for_each(find_terms, owners), strict=True))
        if unreadable_owners := [owner for owner, terms in all_terms.items() if terms is None]:
            message = (
                "the branch adds or removes an API version, but the charts of these unchanged releases cannot be read, "
                f"so they are not compared: {format_truncated_list(unreadable_owners, 3)}"
            )
            warn("incomplete-result", self._new.secrets.redact_message(message))
        return [
            owner
            for owner, terms in all_terms.items()
            if terms and CAPABILITY_TERM in terms and not groups.isdisjoint(terms)
        ]
