"""The two snapshots of one entry, with the releases rendered that their comparison needs."""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

from postrender.comparison.noise import NoiseFilter
from postrender.comparison.owner import Owner
from postrender.core.errors import InputError
from postrender.core.warning_log import record_warnings
from postrender.flux.repository_options import RepositoryOptions
from postrender.flux.repository_template import TemplateOptions, warn_unmatched_options
from postrender.flux.workspace import Workspace
from postrender.revision_diff.base_checkout import BaseCheckout
from postrender.revision_diff.deletion_plan import DeletionPlan
from postrender.revision_diff.flux_snapshot import FluxSnapshot
from postrender.revision_diff.inventory import index_inventories
from postrender.revision_diff.snapshot import PlainSnapshot, Snapshot, are_resources_equal
from postrender.sources.checkout import Checkout
lazy from postrender.revision_diff.chart_following import follow_charts
lazy from postrender.revision_diff.co_owners import find_possible_co_owners
lazy from postrender.revision_diff.release_renders import ReleaseComparison


@dataclass
class SnapshotPair:
    """The entry in `repository_options` at the base and in the working tree."""

    repository_options: RepositoryOptions
    template_options: TemplateOptions
    workspace: Workspace
    noise: NoiseFilter
    old: Snapshot
    new: Snapshot
    plan: DeletionPlan | None = None
    """What Flux deletes, if the entry has Flux objects."""

    def is_selected(self, owner: Owner) -> bool:
        """Return True if `owner` is a release that --release selects. Without that option, all are selected."""
        return owner.kind == "HelmRelease" and self.template_options.release in ("", owner.name, owner.qualified_name)

    def list_selected_releases(self) -> set[Owner]:
        return set(filter(self.is_selected, (*self.old.objects, *self.new.objects)))

    def is_failure_relevant(self, owner: Owner) -> bool:
        """Return False if --release selects a release that exists, and `owner` is neither that nor its ancestor."""
        if not self.template_options.release or not (releases := self.list_selected_releases()):
            return True
        return any(owner in side.list_ancestry(release) for side in (self.old, self.new) for release in releases)

    @cached_property
    def equal_owners(self) -> set[Owner]:
        """The owners with equal objects in both snapshots, after `render_releases`."""
        old, new = self.old.objects, self.new.objects
        return {owner for owner in {*old, *new} if are_resources_equal(old.get(owner, []), new.get(owner, []))}

    def list_changed_owners(self) -> list[Owner]:
        """Return the owners whose objects are known in both snapshots, and differ."""
        old, new = self.old.objects, self.new.objects
        return [
            owner
            for owner in dict.fromkeys([*new, *old])
            if owner not in self.equal_owners and self.is_comparable(owner)
        ]

    def render_releases(self) -> None:
        """Render the releases that changed, then plan the deletions, and render the releases that those affect."""
        old, new = self.old, self.new
        if not (isinstance(old, FluxSnapshot) and isinstance(new, FluxSnapshot)):
            return
        record_warnings(new.warnings, new.repository.emit_warnings)
        releases = None
        if self.template_options.render_charts:
            releases = ReleaseComparison(old, new, lambda owner: self.is_selected(owner) and self.is_comparable(owner))
            self.noise.second_render = releases.second_render
        while True:
            old_index, new_index = index_inventories((old, new))
            has_changed_path = partial(old.inputs.has_changed_path, new=new.repository)
            self.plan = DeletionPlan(
                old_index, new_index, has_changed_path, self.repository_options.settings.kube_version
            )
            owners = set(self.plan.affected_releases)
            if releases and not self.repository_options.settings.no_validate:
                owners |= find_possible_co_owners(old_index, new_index, self.noise.second_render)
            if not (releases and (owners := owners & releases.unchanged_owners)):
                break
            releases.render_unchanged(owners)
        warn_unmatched_options(new.repository)

    def is_comparable(self, owner: Owner) -> bool:
        """Return False if `owner` failed in a snapshot, or is missing from one in which its ancestor failed."""
        for snapshot, other_snapshot in ((self.old, self.new), (self.new, self.old)):
            ancestor: Owner | None = owner
            while ancestor and ancestor not in snapshot.objects and ancestor not in snapshot.unknown_owners:
                ancestor = other_snapshot.parents.get(ancestor)
            if ancestor in snapshot.unknown_owners:
                return False
        return True


def load_snapshots(
    base: BaseCheckout,
    working: Checkout,
    repository_options: RepositoryOptions,
    template_options: TemplateOptions,
    workspace: Workspace,
) -> tuple[Snapshot, Snapshot]:
    """Return the snapshots of `base` and `working`: Flux snapshots if either has Flux objects, else plain ones."""
    snapshot_options = [copy.copy(repository_options), copy.copy(repository_options)]
    for options, checkout in zip(snapshot_options, (base, working), strict=True):
        options.paths, options.stand_ins = [path for path in repository_options.paths if checkout.exists(path)], True
    if not any(options.paths for options in snapshot_options):
        raise InputError(f"{repository_options.paths[0]} does not exist, and did not at the base")
    pairs = list(zip((base, working), snapshot_options, strict=True))

    def load_flux_snapshot(checkout: Checkout, options: RepositoryOptions) -> FluxSnapshot:
        helm_flags = template_options.flags if template_options.render_charts else []
        return _load_snapshot(partial(FluxSnapshot, checkout, base.changed_paths, options, workspace, helm_flags))

    old = load_flux_snapshot(*pairs[0])
    snapshot_options[1].base_objects = old.repository.objects
    new = load_flux_snapshot(*pairs[1])
    if template_options.render_charts and (old.releases or new.releases):
        follow_charts(old.walk, new.walk, lambda release: template_options.release in ("", release.name, str(release)))
        for snapshot in (old, new):
            if snapshot.walk.renders:
                snapshot.add_chart_objects()
    if old.is_flux or new.is_flux:
        return old, new
    before, after = (
        _load_snapshot(partial(PlainSnapshot, checkout, base.changed_paths, options)) for checkout, options in pairs
    )
    return before, after


def _load_snapshot[S: Snapshot](create_snapshot: Callable[[], S]) -> S:
    """Return `create_snapshot()`, with the warnings that it gives added to its `warnings`."""
    messages: list[str] = []
    snapshot = record_warnings(messages, create_snapshot)
    snapshot.warnings += messages
    return snapshot
