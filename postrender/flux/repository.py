"""A reconciled Flux repository: its Kustomizations, HelmReleases, failures and warnings."""

import os
from collections.abc import Callable, Mapping
from functools import cached_property, partial

from postrender.config.flux_objects import HELM_GROUP, KUSTOMIZE_GROUP, is_flux_kustomization, is_helm_release
from postrender.core.error_text import (
    ErrorText,
    combine_error_texts,
    locate_text,
    redact_error_text,
    warn_with_location,
)
from postrender.core.errors import InputError, PostrenderError, format_suggestion
from postrender.core.origin import NO_ORIGIN, Origin
from postrender.flux import root_source
from postrender.flux.dependency_order import sort_by_dependencies
from postrender.flux.entry_discovery import EntryDiscovery, ManifestFile
from postrender.flux.helm_release import HelmRelease
from postrender.flux.installation import FluxInstance
from postrender.flux.kustomization import MissingPathError
from postrender.flux.kustomization_state import KustomizationState
from postrender.flux.object_index import FluxObjectIndex
from postrender.flux.reconcile_context import ReconcileContext
from postrender.flux.reconciler import Reconciler
from postrender.flux.rendered_unit import RenderedUnit, format_reference
from postrender.flux.repository_options import RepositoryOptions
from postrender.flux.resource_sets.ownership import get_owner_name, list_suspended_names
from postrender.flux.source_resolver import ROOT_NAME, SourceResolver
from postrender.flux.unread_directories import has_unread_directories, list_unread_directory_warnings
from postrender.kustomize import flux_dialect
from postrender.kustomize.match_tracker import FluxMatches
from postrender.manifest.resource import Resource
from postrender.manifest.substitution_result import SubstitutionResult
from postrender.sources.checkout import Checkout
from postrender.sources.source import Source
from postrender.yamltree import tree
lazy from postrender.config.reader import ParseCache
lazy from postrender.flux.api_versions import collect_crd_versions, collect_object_versions

_FOLLOWED_GROUP_SUFFIXES = (".fluxcd.io", "fluxcd.controlplane.io")
_FOLLOWED_KINDS = ("ConfigMap", "ExternalSecret", "SealedSecret", "Secret")


class FluxRepository:
    def __init__(
        self, options: RepositoryOptions, checkout: Checkout, download: Callable[[Source], str], cache: ParseCache
    ) -> None:
        self.options = options
        self.checkout = checkout
        self.sources = SourceResolver(checkout, options.sources, download)
        self._context = ReconcileContext(
            self.sources, options.settings, options.stand_ins, options.namespace, cache, options.worker_count
        )
        self.secrets = self._context.secrets
        source_root = (
            checkout.resolve_path(options.sources[ROOT_NAME])
            if ROOT_NAME in options.sources
            else checkout.root_directory
        )
        create_discovery = partial(EntryDiscovery, checkout, source_root, self._context.settings, cache)
        files = root_source.read_entry_files(create_discovery, checkout, options.paths)
        files += [ManifestFile("stdin", lambda _: [item.copy_for_build() for item in options.input_resources])]
        for file in files:
            self.secrets.update(file.secrets)
        self._substitute_cli_variables([item for file in files for item in file.resources])
        if options.paths and ROOT_NAME not in options.sources:
            entry_resources = [item for file in files for item in file.resources]
            source_root = root_source.find_artifact_root(checkout, options.paths[0], entry_resources)
            self.sources.artifact_root = source_root

        def create_patched_root(instance: FluxInstance) -> list[Resource]:
            return root_source.create_patched_root(
                instance, source_root, list(map(checkout.resolve_path, options.paths))
            )

        self.reconciler = Reconciler(files, self._context, create_patched_root, options.on_progress)
        self._chart_resources: dict[str, list[Resource]] = {}
        if options.stand_ins:
            base_objects = options.base_objects or FluxObjectIndex()
            self.reconciler.use_stand_ins(lambda *reference: base_objects.find_object(*reference) is None)
        self._read_reconciler_state()

    def follow_chart_objects(self, resources_by_release: Mapping[HelmRelease, list[Resource]]) -> None:
        """Reconcile again with the Flux objects, ConfigMaps and Secrets that the releases render."""
        self._chart_resources = {}
        for release, resources in resources_by_release.items():
            if followed_resources := [_add_namespace(item, release) for item in resources if _is_followed(item)]:
                self._chart_resources.setdefault(release.owner, []).extend(followed_resources)
                self.secrets.update(release.secrets)
        self.reconciler.follow_resources(self._chart_resources)
        self._read_reconciler_state()

    def list_applied_resources(self) -> list[Resource]:
        return [item for owner in self.reconciler.owners for item in self.reconciler.list_resources(owner)]

    def collect_api_versions(self) -> frozenset[str]:
        """Return the API versions of the objects and the CRDs that the Kustomizations apply."""
        resources = self.list_applied_resources()
        return collect_object_versions(resources) | collect_crd_versions(resources)

    def _read_reconciler_state(self) -> None:
        self.kustomization_states = self.reconciler.states
        self._ordered_names = _sort_state_names(self.kustomization_states)
        self._root_resources = [item for file in self.reconciler.root_files for item in file.resources]
        self._generated_root_resources = [
            item for file in self.reconciler.root_files for item in self.reconciler.expansions[file].resources
        ]
        self.objects = self.sources.objects
        self.objects.is_complete = not self.list_failures(include_all_objects=False)
        self.matches = FluxMatches()
        for owner in self.reconciler.owners:
            self.matches.update(owner.matches)

    @property
    def root_input_paths(self) -> set[str]:
        """The files that the root's objects or errors come from."""
        files = (file for file in self.reconciler.root_files if file.resources or file.error)
        return {path for file in files for path in (file.path, *file.input_paths)}

    def list_failures(self, include_all_objects: bool) -> list[RenderedUnit]:
        """Return a unit for each error. Unless `include_all_objects`, omit root errors that affect no release."""
        root_files = self.reconciler.root_files
        root_errors = [file.error for file in root_files if file.error and (include_all_objects or file.is_needed)]
        root_errors += [
            item.substitution.error for item in self._root_resources if item.substitution and include_all_objects
        ]
        root_errors += [
            locate_text(f"{item.location}: Flux has no kind {item.kind!r}; write HelmRelease", item.origin, item)
            for item in self._root_resources
            if item.id.group == HELM_GROUP and not is_helm_release(item.root)
        ]
        root_errors += [error for file in root_files for error in self.reconciler.expansions[file].errors]
        state_errors = [
            (state, self._format_error(state))
            for state in self.kustomization_states.values()
            if state.error and state.is_followed
        ]
        redact = self.secrets.redact_message
        return [_create_root_unit(redact_error_text(error, redact)) for error in root_errors] + [
            self._create_unit(state, _locate_error(state, redact(error)))
            for state, error in (*state_errors, *self.reconciler.errors)
        ]

    def list_kustomizations(self) -> list[RenderedUnit]:
        """Return the root, then each Kustomization in `dependsOn` order. A failed Kustomization has no objects."""
        root_resources = [item.copy_for_build() for item in self._root_resources if not item.substitution]
        owner_labels = flux_dialect.get_owner_labels(KUSTOMIZE_GROUP, *ROOT_NAME.split("/"))
        flux_dialect.apply_common_metadata(root_resources, {}, owner_labels, NO_ORIGIN)
        units = {name: self._create_unit(self.kustomization_states[name]) for name in self._ordered_names}
        root = units.pop(ROOT_NAME, _create_root_unit())
        root.resources = root.resources + root_resources + self._generated_root_resources
        return [root, *units.values()]

    def list_releases(self, requested_name: str = "") -> list[HelmRelease]:
        """Return all releases in `dependsOn` order, or only `requested_name`, a NAME or NAMESPACE/NAME."""
        return sort_by_dependencies(self.list_unsorted_releases(requested_name), "HelmRelease")

    def list_unsorted_releases(self, requested_name: str = "") -> list[HelmRelease]:
        """Like `list_releases`, but a cycle in `dependsOn` is no error."""
        releases: dict[str, HelmRelease] = {}
        names = []
        for state in (None, *(self.kustomization_states[name] for name in self._ordered_names)):
            resources = (
                self.reconciler.list_resources(state)
                if state
                else self._root_resources + self._generated_root_resources
            )
            if state is None or state.name != ROOT_NAME:
                resources = resources + self._chart_resources.get(state.name if state else ROOT_NAME, [])
            for resource in (item for item in resources if is_helm_release(item.root)):
                release = self._create_release(resource, state)
                names.append(release.name)
                if requested_name in ("", release.name, str(release)):
                    existing = releases.setdefault(str(release), release)
                    if not tree.is_equal(existing.spec, release.spec):
                        existing.error = (
                            f"defined twice, also at {release.origin}; give the path of one cluster or overlay"
                        )
        if requested_name and not releases:
            raise self.create_no_release_error(f" {requested_name}{format_suggestion(requested_name, names)}")
        if requested_name and len(releases) > 1:
            raise InputError(f"{requested_name} could be any of {', '.join(releases)}; give NAMESPACE/NAME")
        return list(releases.values())

    def create_no_release_error(self, detail: str = "") -> PostrenderError:
        errors = [failure.error for failure in self.list_failures(include_all_objects=False)]
        return combine_error_texts([*errors, f"found no HelmRelease{detail}"])

    def list_warnings(self) -> list[str]:
        """Return the warnings from reconciliation, without duplicates."""
        # Kustomizations that read the same source have the same warning, which is reported for the first only.
        states = [state for state in self.kustomization_states.values() if not state.error]
        first_state_by_warning = {warning: state for state in reversed(states) for warning in state.warnings}
        warnings: list[str] = [
            locate_text(warning, state.resource.origin, state.resource)
            for state in states
            for warning in state.warnings
            if first_state_by_warning[warning] is state
        ]
        warnings += [
            locate_text(
                f"Kustomization {state.name} is not followed: {state.error}", state.resource.origin, state.resource
            )
            for state in self.kustomization_states.values()
            if not state.is_followed
        ]
        for owner in self.reconciler.owners:
            warnings += self.reconciler.expansions[owner].warnings
        warnings += self.sources.list_warnings()
        warnings += self._list_unread_directory_warnings()
        return list(dict.fromkeys(warnings))

    def emit_warnings(self) -> None:
        for warning in self.list_warnings():
            warn_with_location("incomplete-result", warning)

    def _list_unread_directory_warnings(self) -> list[str]:
        if not has_unread_directories(self.checkout):
            return []
        paths = [tree.get_text(state.kustomization.raw_spec, "path") for state in self.kustomization_states.values()]
        charts = (tree.get_text(release.spec, "chart", "spec", "chart") for release in self.list_unsorted_releases())
        errors = "\n".join(unit.error for unit in self.list_failures(include_all_objects=True))
        return list_unread_directory_warnings(
            self.checkout,
            self.options.paths,
            self.options.sources.values(),
            [*paths, *filter(None, charts)],
            errors,
            self.sources.get_root_submodule_setting(),
        )

    def _substitute_cli_variables(self, resources: list[Resource]) -> None:
        """Substitute the command line's variables in `resources`. Store each error in its resource until needed."""
        if not (variables := dict(self._context.variables)):
            return
        substitution = self._context.create_substitution(variables, None, [], [])
        for resource in resources:
            try:
                # A Kustomization may contain placeholders for its own variables.
                included_variables = variables if is_flux_kustomization(resource.root) else None
                flux_dialect.substitute_resource(resource, substitution, Origin(entry="--var"), included_variables)
            except PostrenderError as error:
                resource.substitution = SubstitutionResult(resource.root, resource.root, str(error))

    @cached_property
    def _suspended_resource_sets(self) -> set[str]:
        resources = (item for owner in self.reconciler.owners for item in self.reconciler.list_resources(owner))
        return list_suspended_names(resources, self.options.namespace)

    def _create_release(self, resource: Resource, state: KustomizationState | None) -> HelmRelease:
        root = resource.root
        if self.options.namespace and not resource.id.namespace:
            root = tree.set_path(root, ("metadata", "namespace"), self.options.namespace)
        release = HelmRelease(root, resource.origin, resource.substitution.error if resource.substitution else "")
        release.owner = state.name if state else ROOT_NAME
        release.has_variables = state.has_variables if state else bool(self._context.variables)
        release.secrets.update(self.secrets)
        if (set_name := get_owner_name(resource)) in self._suspended_resource_sets:
            release.skip_reason = f"the ResourceSet {set_name} is suspended"
        if state and state.kustomization.spec.get("suspend"):
            release.skip_reason = f"the Kustomization {state.name} is suspended"
        while state:
            if "kubeConfig" in state.kustomization.spec:
                release.skip_reason = f"the Kustomization {state.name} is for another cluster"
            state = state.parent
        return release

    def _create_unit(self, state: KustomizationState, error: str = "") -> RenderedUnit:
        kustomization = state.kustomization
        source = format_reference(kustomization.raw_spec.get("sourceRef"), kustomization.namespace)
        owner = state.parent.name if state.parent else "" if state.name == ROOT_NAME else ROOT_NAME
        path = tree.get_text(kustomization.raw_spec, "path")
        resources = [] if error else self.reconciler.list_resources(state)
        return RenderedUnit("Kustomization", state.name, source, path, owner, resources, error)

    def _format_error(self, state: KustomizationState) -> str:
        """Return the error of `state`, with a --source hint if its missing path exists under a subdirectory.

        The root of a repository that is pushed as an OCI artifact may be a subdirectory of the checkout.
        """
        if isinstance(state.error, MissingPathError) and self.options.paths:
            kustomization = state.kustomization
            paths = [kustomization.spec.get("path", "")]
            directory = root_source.find_directory_with_paths(self.checkout, self.options.paths[0], paths)
            if directory not in ("", self.checkout.root_directory):
                name = format_reference(kustomization.spec["sourceRef"], kustomization.namespace).split()[1]
                display_path = os.path.relpath(directory)
                return f"{state.error}. If its source starts at {display_path}, pass --source {name}={display_path}"
        return str(state.error)


def _is_followed(resource: Resource) -> bool:
    return resource.kind in _FOLLOWED_KINDS or resource.id.group.endswith(_FOLLOWED_GROUP_SUFFIXES)


def _add_namespace(resource: Resource, release: HelmRelease) -> Resource:
    """Return a copy of `resource` in the namespace in which Helm creates it, with the origin of `release`."""
    namespace = resource.id.namespace or release.target_namespace
    return Resource(tree.set_path(resource.root, ("metadata", "namespace"), namespace), added_by=release.origin)


def _locate_error(state: KustomizationState, message: str) -> ErrorText:
    """Return the redacted `message` with the location of the Kustomization, and the code of its error."""
    origin = state.kustomization.origin
    message = f"{origin}: Kustomization {state.name}: {message}"
    error = state.error.with_message(message) if state.error else InputError(message)
    return ErrorText.from_error(error.set_location(origin))


def _create_root_unit(error: str = "") -> RenderedUnit:
    return RenderedUnit("Kustomization", ROOT_NAME, f"GitRepository {ROOT_NAME}", "", "", [], error)


def _sort_state_names(states: dict[str, KustomizationState]) -> list[str]:
    """Return the names of `states`, each after its dependencies and, unless that makes a cycle, after its parent."""
    try:
        return list(map(str, sort_by_dependencies(states.values(), "Kustomization")))
    except PostrenderError:
        return list(map(str, sort_by_dependencies((state.kustomization for state in states.values()), "Kustomization")))
