"""One version of a Flux repository. Its releases are rendered on demand."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

from postrender.comparison.owner import Owner
from postrender.core.errors import PostrenderError
from postrender.flux.api_versions import collect_crd_versions
from postrender.flux.helm_release import HelmRelease
from postrender.flux.rendered_unit import RenderedUnit
from postrender.flux.repository_options import RepositoryOptions
from postrender.flux.repository_template import create_release_unit
from postrender.flux.resource_sets.names import COPY_FROM_ANNOTATION
from postrender.flux.resource_sets.ownership import get_owner_name
from postrender.flux.workspace import Workspace
from postrender.manifest.resource import Resource
from postrender.manifest.secrets import MIN_REDACTED_LENGTH
from postrender.revision_diff.input_tracer import InputTracer
from postrender.revision_diff.owners import get_kustomization_owner, get_unit_owner, index_releases
from postrender.revision_diff.snapshot import Snapshot
from postrender.sources.checkout import Checkout
from postrender.yamltree import tree
lazy from postrender.flux.chart_walk import ChartWalk
lazy from postrender.flux.release_renderer import ReleaseRenderer
lazy from postrender.revision_diff.canary_build import CanaryBuild


class FluxSnapshot(Snapshot):
    """The objects of each Kustomization and HelmRelease. A release has none until `render_release` is called."""

    def __init__(
        self,
        checkout: Checkout,
        changed_paths: set[str],
        options: RepositoryOptions,
        workspace: Workspace,
        helm_flags: Sequence[str],
    ) -> None:
        super().__init__(checkout, changed_paths, options)
        self._workspace = workspace
        self._helm_flags = helm_flags
        self._rendered_owners: set[Owner] = set()
        self._input_errors: dict[Owner, PostrenderError] = {}
        self.unresolved_owners: set[Owner] = set()
        """The unchanged releases whose values or chart cannot be resolved."""
        self.repository = workspace.load_repository(options, checkout)
        self.followed_releases: set[Owner] = set()
        """The releases whose Flux objects are part of this snapshot."""
        self._read_repository()

    def add_chart_objects(self) -> None:
        """Read the repository again, with the Flux objects that `walk` has added to it."""
        self.objects, self.parents, self.errors = {}, {}, {}
        self.__dict__.pop("_canary_build", None)
        self._read_repository()
        for name, render in self.walk.renders.items():
            self.followed_releases.add(owner := Owner.from_qualified_name("HelmRelease", name))
            for item in render.resources:
                child = Owner(item.kind, item.id.namespace or render.release.target_namespace, item.id.name)
                # The root, and a release that renders itself, would become their own ancestors.
                if child in self.parents and child not in self.list_ancestry(owner):
                    self.parents[child] = owner

    def _read_repository(self) -> None:
        repository = self.repository
        self.secrets.update(repository.secrets)
        self.releases: dict[Owner, HelmRelease] = index_releases(repository)
        self.inputs = InputTracer(repository, self.releases, self._changed_paths, self.filter_changed)
        self._units = [*repository.list_kustomizations(), *map(create_release_unit, self.releases.values())]
        expansions = [repository.reconciler.expansions[owner] for owner in repository.reconciler.owners]
        self._generated_resources = {item for expansion in expansions for item in expansion.resources}
        self.unexpanded_owners = {
            self.get_object_owner(item) for expansion in expansions for item in expansion.unexpanded_resources
        }
        """The ResourceSets that failed, or cannot be followed."""
        for unit in self._units:
            self.objects[get_unit_owner(unit)] = unit.resources
            if unit.owner:
                self.parents[get_unit_owner(unit)] = get_kustomization_owner(unit.owner)
        for unit in repository.list_failures(include_all_objects=True):
            owner = get_unit_owner(unit)
            self.errors[owner] = "\n".join(filter(None, (self.errors.get(owner), unit.error)))
        self.unknown_owners = {
            *self.errors,
            *(get_kustomization_owner(state.name) for state in repository.kustomization_states.values() if state.error),
        }
        self._resource_set_owners = {
            self.get_object_owner(item) for unit in self._units for item in unit.resources if item.kind == "ResourceSet"
        }
        self.secrets.add(self._list_secret_owner_names())

    @property
    def is_flux(self) -> bool:
        return bool(self.releases or self.repository.kustomization_states or self._generated_resources)

    @cached_property
    def renderer(self) -> ReleaseRenderer:
        return self._workspace.create_renderer(self.repository)

    @cached_property
    def walk(self) -> ChartWalk:
        return ChartWalk(self._workspace, self.repository, self.renderer, self._helm_flags)

    def get_input_fingerprint(self, owner: Owner) -> object:
        """Return a value that is equal in two snapshots if the release `owner` has equal inputs, or an equal error."""
        release = self.releases[owner]
        try:
            return self.renderer.get_input_fingerprint(release)
        except PostrenderError as error:
            self._input_errors[owner] = error
            return tree.to_python(release.spec), str(error).removeprefix(str(release.origin))

    def has_equal_release_inputs(self, owner: Owner, old: FluxSnapshot) -> bool:
        """Return True if the release `owner` has the same values, chart and post-renderers in `old`."""
        before, after = old.releases[owner], self.releases[owner]
        # Without `valuesFrom`, equal objects have equal values, which need not be composed.
        if not (after.spec.get("valuesFrom") or before.error or after.error) and tree.is_equal(before.root, after.root):
            with suppress(PostrenderError):
                return old.renderer.charts.get_chart_identity(before) == self.renderer.charts.get_chart_identity(after)
        return old.get_input_fingerprint(owner) == self.get_input_fingerprint(owner)

    def record_input_error(self, owner: Owner) -> None:
        """Record the release `owner` as failed if `get_input_fingerprint` could not resolve its values or its chart."""
        if error := self._input_errors.get(owner):
            self.unresolved_owners.add(owner)
            self.errors[owner] = str(self.releases[owner].wrap_error(error))
            self.unknown_owners.add(owner)

    def has_all_objects(self, owner: Owner) -> bool:
        """Return False if `owner` failed or was not followed, or is a release that was not rendered."""
        if owner in self.unknown_owners or owner in self.unexpanded_owners:
            return False
        if owner in self.releases:
            return owner in self._rendered_owners
        # The Flux objects that an unchanged remote chart renders are not followed.
        return owner in self.objects or owner in self._resource_set_owners

    def list_units(self) -> list[RenderedUnit]:
        """Return a unit for each Kustomization and release, with the objects that it has so far."""
        return [replace(unit, resources=self.objects[get_unit_owner(unit)]) for unit in self._units]

    def get_resource_set(self, resource: Resource) -> Owner | None:
        """Return the ResourceSet that generates `resource`, if any."""
        name = resource in self._generated_resources and get_owner_name(resource)
        return Owner.from_qualified_name("ResourceSet", name) if name else None

    def is_expanded(self, resource_set: Resource) -> bool:
        return self.get_object_owner(resource_set) not in self.unexpanded_owners

    def is_authored(self, resource: Resource, owner: Owner) -> bool:
        is_copy = resource in self._generated_resources and COPY_FROM_ANNOTATION in resource.annotations
        return super().is_authored(resource, owner) and not is_copy

    def render_unchanged_release(self, owner: Owner, old: FluxSnapshot) -> None:
        """Render the release `owner` once, for this snapshot and for `old`. A failure leaves its objects unknown."""
        if resources := self.render_again(owner):
            for snapshot in (old, self):
                snapshot.objects[owner] = resources
                snapshot._rendered_owners.add(owner)
        self.secrets.update(self.releases[owner].secrets)

    def render_release(self, owner: Owner) -> list[Resource]:
        """Render the release `owner`, and record its objects or its error."""
        release = self.releases[owner]
        try:
            resources, _ = self.renderer.render_release(release, self._helm_flags)
            # A chart that renders a CRD only if the cluster lacks it must not react to its own CRD.
            if collect_crd_versions(self.objects[owner]) <= collect_crd_versions(resources):
                self.objects[owner] = resources
            self._rendered_owners.add(owner)
        except PostrenderError as error:
            self.errors[owner] = str(release.wrap_error(error))
            self.unknown_owners.add(owner)
        self.secrets.update(release.secrets)
        return self.objects[owner]

    def render_again(self, owner: Owner) -> list[Resource]:
        """Return a second render of the release `owner`, which reveals its random values, or [] on failure."""
        try:
            return self.renderer.render_release(self.releases[owner], self._helm_flags)[0]
        except PostrenderError:
            return []

    def render_with_canaries(self, owner: Owner) -> list[Resource] | None:
        release = self.releases.get(owner)
        if not (release.secrets if release else self.repository.secrets):
            return self.objects[owner]
        if release is None:
            return self._canary_build.objects.get(owner)
        return self._canary_build.render_release(owner, release, self.renderer, self._helm_flags)

    @cached_property
    def _canary_build(self) -> CanaryBuild:
        return CanaryBuild(self.repository, self.releases, self._workspace)

    def _list_secret_owner_names(self) -> list[str]:
        """Return the owners' qualified names that a Secret's value is part of, if it is too short for a text search."""
        short_values = [value for value in self.secrets.get_values() if 0 < len(value) < MIN_REDACTED_LENGTH]
        names = [owner.qualified_name for owner in self.objects]
        names = [name for name in names if any(value in name for value in short_values)]
        return [name for name in names if name not in self._canary_build.owner_names]

    def get_changed_inputs(self, owner: Owner) -> set[str]:
        return self.inputs.get_changed_files(owner) if owner in self.objects else set()
