"""Reconciliation of a repository: building Flux Kustomizations from the root's objects until nothing changes.

A Kustomization may need a source or variables from any other. So the reconciler makes repeated passes, each with the
objects of the previous pass.
"""

from collections import defaultdict
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import closing, suppress
from itertools import groupby

from postrender.config.flux_objects import is_flux_kustomization
from postrender.core import limits
from postrender.core.errors import InputError, LimitError, PostrenderError
from postrender.flux.entry_discovery import ManifestFile
from postrender.flux.expanders import Expansion, expand_resources
from postrender.flux.installation import (
    FluxInstance,
    find_instance,
    find_kustomization_mutator,
    has_strict_substitution,
    mentions_instance,
)
from postrender.flux.kustomization_builder import BuildRequest
from postrender.flux.kustomization_state import KustomizationState
from postrender.flux.object_index import FluxObjectIndex
from postrender.flux.reconcile_context import ReconcileContext
from postrender.flux.source_resolver import ROOT_NAME
from postrender.manifest.resource import Resource
from postrender.yamltree import tree

_ROOT_SOURCE_KINDS = ("Bucket", "GitRepository", "OCIRepository")

type ResourceOwner = ManifestFile | KustomizationState


class Reconciler:
    def __init__(
        self,
        entry_files: list[ManifestFile],
        context: ReconcileContext,
        create_patched_root: Callable[[FluxInstance], list[Resource]],
        on_progress: Callable[[str], None],
    ) -> None:
        """Reconcile `entry_files`. `create_patched_root` returns the root Kustomization that an instance patches."""
        self._create_patched_root = create_patched_root
        self._entry_files = entry_files
        self._context = context
        self._on_progress = on_progress
        self._state_cache: dict[Resource, KustomizationState] = {}
        self._readers_by_path: dict[str, list[KustomizationState]] = {}
        self.states: dict[str, KustomizationState] = {}
        self.expansions: dict[ResourceOwner, Expansion] = defaultdict(Expansion)
        self.errors: list[tuple[KustomizationState, str]] = []
        """The Kustomizations that are in a cycle, are defined twice, or have a resource that fails to expand."""
        self._indirect_resources: Mapping[str, list[Resource]] = {}
        self._absent_object_predicate: Callable[[str, str, str], bool] | None = None
        self._assumed_instance: FluxInstance | None = None
        self._operator_resources: list[Resource] = []
        # Patches of the root may change every Kustomization, so finding them first saves building each one twice.
        with suppress(PostrenderError):  # An error that still applies is raised again below.
            self._operator_resources = create_patched_root(self._search_instance())
        self._reconcile_until_stable()
        if self._operator_resources:
            if self._is_patched_root_confirmed():
                return
            self._operator_resources = []
            self._reconcile_from_start()
        self._resolve_renamed_root_source()
        if ROOT_NAME not in self.states and (resources := create_patched_root(context.sources.instance)):
            self._operator_resources = resources
            self._reconcile_until_stable()

    def follow_resources(self, resources_by_owner: Mapping[str, list[Resource]]) -> None:
        """Reconcile again with objects that a chart applies, by the name of their Kustomization."""
        self._indirect_resources = resources_by_owner
        self._reconcile_until_stable()

    def use_stand_ins(self, may_exist_on_cluster: Callable[[str, str, str], bool]) -> None:
        """Reconcile again with stand-ins for absent objects. In an earlier pass, an object may only be unbuilt."""
        self._absent_object_predicate = self._context.sources.objects.may_exist_on_cluster = may_exist_on_cluster
        if any(state.error for state in self.states.values()):
            self._reconcile_until_stable()

    @property
    def root_files(self) -> list[ManifestFile]:
        """The entry files that no Kustomization reads."""
        return [file for file in self._entry_files if file.path not in self._readers_by_path]

    @property
    def owners(self) -> list[ResourceOwner]:
        """The files and Kustomizations whose objects are applied."""
        return [*self.root_files, *self.states.values()]

    def list_resources(self, owner: ResourceOwner) -> list[Resource]:
        """Return the resources of `owner`, followed by those that expanders generate from them."""
        return owner.resources + self.expansions[owner].resources

    def _list_indirect_resources(self, owner: ResourceOwner) -> list[Resource]:
        """Return the objects that an operator or a chart applies for `owner`. The last entry file is the root."""
        if isinstance(owner, KustomizationState):
            return [] if owner.name == ROOT_NAME else self._indirect_resources.get(owner.name, [])
        is_root = owner is self._entry_files[-1]
        return self._operator_resources + self._indirect_resources.get(ROOT_NAME, []) if is_root else []

    def _list_all_resources(self, owner: ResourceOwner) -> list[Resource]:
        return self.list_resources(owner) + self._list_indirect_resources(owner)

    def _resolve_renamed_root_source(self) -> None:
        """Find a FluxInstance that names the root source, and that only a Kustomization from that source applies."""
        sources = self._context.sources
        declared_names = {item.id.name for kind in _ROOT_SOURCE_KINDS for item in sources.objects.list_by_kind(kind)}
        for state in [] if sources.instance.spec else list(self.states.values()):
            reference = tree.get_map(state.kustomization.raw_spec, "sourceRef")
            name = tree.get_text(reference, "name")
            namespace = tree.get_text(reference, "namespace") or state.kustomization.namespace
            if state.error and not state.parent and f"{namespace}/{name}" != ROOT_NAME and name not in declared_names:
                self._assumed_instance = FluxInstance({"sync": {"name": name}}, namespace)
                self._reconcile_until_stable()
                is_confirmed = sources.instance is not self._assumed_instance and sources.instance.sync_name == name
                self._assumed_instance = None
                if not is_confirmed:
                    self._reconcile_from_start()
                return

    def _search_instance(self) -> FluxInstance:
        """Return the first FluxInstance that is found, or an empty one if the entry declares the root itself."""
        self._rebuild_index()
        for file in self._entry_files:
            self._refresh_expansion(file)
        states = [state for file in self._entry_files for state in self._list_children(file)]
        if any(state.name == ROOT_NAME for state in states):
            return FluxInstance()
        if self._context.sources.instance.spec:
            return self._context.sources.instance
        return next(self._iter_instances(states), FluxInstance())

    def _iter_instances(self, states: list[KustomizationState]) -> Iterator[FluxInstance]:
        """Yield the FluxInstances of `states` and their descendants. Only those whose files mention one are built."""
        for state in states:
            request = None if state.is_for_other_cluster else state.find_local_request()
            path = state.kustomization.spec.get("path", "")
            if request and mentions_instance(request.files, path) and self._register_state(state):
                self._refresh_state(state, request)
                resources = state.built_resources if state.error else state.resources
                if (instance := find_instance(resources, FluxObjectIndex(resources))).spec:
                    yield instance
                yield from self._iter_instances(self._list_children(state))

    def _is_patched_root_confirmed(self) -> bool:
        """Return True if the final FluxInstance gives the same root, and no manifest declares another."""
        root_resources = {state.resource for state in self._state_cache.values() if state.name == ROOT_NAME}
        try:
            final_resources = self._create_patched_root(self._context.sources.instance)
        except PostrenderError:
            return False
        return root_resources.issubset(self._operator_resources) and tree.is_equal(
            [item.root for item in final_resources], [item.root for item in self._operator_resources]
        )

    def _reconcile_from_start(self) -> None:
        self.states, self._state_cache, self._readers_by_path = {}, {}, {}
        self._reconcile_until_stable()

    def _reconcile_until_stable(self) -> None:
        self._rebuild_index()
        for _ in range(2 * limits.MAX_OVERLAY_DEPTH):
            previous_states = list(self.states.values())
            if not self._run_pass() and previous_states == list(self.states.values()):
                break
            self._rebuild_index()
        else:
            raise InputError(
                "the Kustomizations do not converge: a Kustomization changes the variables or the source that it needs"
            )
        self._context.sources.objects.enable_hints()
        for state in self.states.values():
            if state.error:
                state.refresh()

    def _rebuild_index(self) -> None:
        applied_resources = [item for owner in self.owners for item in self._list_all_resources(owner)]
        raw_resources = [item for state in self.states.values() if state.error for item in state.built_resources]
        raw_resources += [
            item for file in self._entry_files if file.path in self._readers_by_path for item in file.resources
        ]
        context = self._context
        objects = FluxObjectIndex(applied_resources, raw_resources, context.settings.objects, context.namespace)
        if self._absent_object_predicate:
            objects.may_exist_on_cluster = self._absent_object_predicate
        foreign_resources = {
            item for state in self.states.values() if state.is_for_other_cluster for item in self.list_resources(state)
        }
        resources = [item for item in applied_resources + raw_resources if item not in foreign_resources]
        instance = find_instance(resources, objects)
        context.sources.set_objects(objects, instance if instance.spec else self._assumed_instance or instance)
        context.mutator = find_kustomization_mutator(resources) if context.stand_ins else ""
        context.is_strict = has_strict_substitution(resources, context.sources.instance)

    def _run_pass(self) -> bool:
        """Refresh each reachable Kustomization once. Return True if any objects changed."""
        previous_readers, self._readers_by_path = self._readers_by_path, {}
        self.states, self.errors = {}, []
        has_changed = False
        entry_paths: dict[KustomizationState, str] = {}
        for file in self._entry_files:
            has_changed |= self._refresh_expansion(file)
            entry_paths |= dict.fromkeys(self._list_children(file), file.path)

        def is_applied(state: KustomizationState) -> bool:
            """Return False if another Kustomization reads the entry file of `state`, and so supersedes it."""
            path = entry_paths[state]
            readers = (*self._readers_by_path.get(path, ()), *previous_readers.get(path, ()))
            return all(state in _iter_ancestry(reader) for reader in readers)

        for _, group in groupby(sorted(entry_paths, key=_get_build_order), _get_build_order):
            states = list(group)
            with self._prebuild(states, is_applied) as requests:
                for state, request in zip(states, requests, strict=True):
                    if is_applied(state) and self._register_state(state):
                        has_changed |= self._refresh_state(state, request)
                        has_changed |= self._refresh_descendants(state)
        return has_changed

    def _refresh_descendants(self, root: KustomizationState) -> bool:
        """Refresh the descendants of `root`, breadth first. Return True if any objects changed."""
        has_changed = False
        children = self._list_children(root)
        while children:
            states, children = children, []
            with self._prebuild(states, lambda state: state.name not in self.states) as requests:
                for state, request in zip(states, requests, strict=True):
                    if self._register_state(state):
                        has_changed |= self._refresh_state(state, request)
                        children += self._list_children(state)
        return has_changed

    def _prebuild(
        self, states: list[KustomizationState], is_needed: Callable[[KustomizationState], bool]
    ) -> closing[Generator[BuildRequest | None]]:
        """Return an optional request for each of `states`. Worker processes may run those for which `is_needed`."""
        builder = self._context.builder
        is_parallel = builder.count_workers(len(states)) > 1
        requests = [state.find_local_request() if is_parallel and is_needed(state) else None for state in states]
        return closing(builder.prebuild(requests))

    def _refresh_state(self, state: KustomizationState, request: BuildRequest | None) -> bool:
        """Build and expand `state`, and record the files that it reads. Return True if any objects changed."""
        has_changed = state.refresh(request)
        has_changed |= self._refresh_expansion(state)
        self.errors += ((state, error) for error in self.expansions[state].errors)
        self._on_progress(f"built {len(self.states)} Kustomizations")
        for path in state.input_paths:
            self._readers_by_path.setdefault(path, []).append(state)
        return has_changed

    def _refresh_expansion(self, owner: ResourceOwner) -> bool:
        """Expand the resources of `owner`. Return True if the generated objects changed."""
        previous = self.expansions[owner]
        current = expand_resources(owner.resources + self._list_indirect_resources(owner), self._context)
        if current.has_equal_resources(previous):
            current.resources = previous.resources  # States are cached by the identity of their resource.
        self.expansions[owner] = current
        return current.resources is not previous.resources

    def _list_children(self, owner: ResourceOwner) -> list[KustomizationState]:
        """Return the state of each Flux Kustomization among the resources of `owner`."""
        parent = owner if isinstance(owner, KustomizationState) else None
        children = []
        for resource in self._list_all_resources(owner):
            # In an entry file the API group suffices, so that a misspelled `kind` does not hide a Kustomization.
            if (parent is None or resource.kind == "Kustomization") and is_flux_kustomization(resource.root):
                if resource not in self._state_cache:
                    self._state_cache[resource] = KustomizationState(resource, parent, self._context)
                children.append(self._state_cache[resource])
        return children

    def _register_state(self, state: KustomizationState) -> bool:
        """Add `state` to this pass, or return False if its name is taken. Record a cycle or a conflicting spec."""
        ancestor_names = [ancestor.name for ancestor in _iter_ancestry(state.parent)]
        if ancestor_names and state.name in (ancestor_names[0], ROOT_NAME):
            return False  # A Kustomization commonly lists itself.
        if len(ancestor_names) > limits.MAX_OVERLAY_DEPTH or len(self.states) >= limits.MAX_KUSTOMIZATIONS:
            raise LimitError(
                f"past the limit of {limits.MAX_OVERLAY_DEPTH} levels or {limits.MAX_KUSTOMIZATIONS:,} "
                f"Flux Kustomizations, at {state.name}; does a Kustomization generate copies of itself?"
            )
        existing = self.states.get(state.name)
        if existing is None:
            self.states[state.name] = state
        elif state.name in ancestor_names:
            cycle = [*reversed(ancestor_names[: ancestor_names.index(state.name) + 1]), state.name]
            self.errors.append((state, f"Kustomizations list each other in a cycle: {' -> '.join(cycle)}"))
        elif not tree.is_equal(existing.kustomization.raw_spec, state.kustomization.raw_spec):
            origin = existing.kustomization.origin
            self.errors.append((state, f"defined twice, with another spec at {origin}; give the path of one cluster"))
        return existing is None


def _iter_ancestry(state: KustomizationState | None) -> Iterator[KustomizationState]:
    """Yield `state`, then its ancestors, nearest first."""
    while state:
        yield state
        state = state.parent


def _get_build_order(state: KustomizationState) -> tuple[bool, int]:
    """Return a sort key that puts the root first, then shallow paths, whose builds may read the others' files."""
    segments = tree.get_text(state.kustomization.raw_spec, "path").split("/")
    return state.name != ROOT_NAME, sum(segment not in ("", ".") for segment in segments)
