"""The resources of a build, in order, indexed by name and kind so that an entry need not scan them all."""

lazy from collections.abc import Callable, Iterable, Iterator, Sequence

from postrender.core.errors import ConfigError, InputError, PostrenderError
from postrender.manifest.substitution_result import is_substitution_disabled
lazy from postrender.core.origin import Origin
lazy from postrender.kustomize.target_index import TargetIndex
lazy from postrender.manifest.resource import Resource, ResourceId
lazy from postrender.match.selector import Selector
lazy from postrender.yamltree.types import Map

type ConfigurationOrder = list[ConfigurationOrder | tuple[Map, ...]]
"""A tuple is one kustomization's `configurations`, and a nested list is the order of a base."""
type Var = tuple[Origin, Map, Resource | None]
"""An entry of `vars`, and the object that its `objref` selects."""

# Building a `TargetIndex` costs about as much as this many scans of all resources.
_MAX_SCANS_WITHOUT_INDEX = 16


class ResourceSet:
    def __init__(self) -> None:
        self._positions: dict[Resource, int] = {}
        self._next_position = 0
        self._snapshot: tuple[Resource, ...] | None = None
        # Each index is built on first use, and contains every name or kind that a resource has had.
        self._by_name: dict[str, dict[Resource, None]] | None = None
        self._by_kind: dict[str, dict[Resource, None]] | None = None
        self._target_index: TargetIndex | None = None
        self._scan_count = 0
        self.configurations: list[Map] = []
        """The `configurations` files of the kustomizations that built these resources."""
        self.configuration_order: ConfigurationOrder = []
        """The merge order of `configurations`, which decides between field specs with the same path."""
        self.vars: list[Var] = []
        self.has_renames = False
        self.ignored_images: list[str] = []
        self.pod_fields: list[Map] = []
        """The rows of `podFields`."""
        self.mirror_prefixes: set[str] = set()

    def __iter__(self) -> Iterator[Resource]:
        """Iterate over the current resources, regardless of later additions and removals."""
        if self._snapshot is None:
            self._snapshot = tuple(self._positions)
        return iter(self._snapshot)

    def add(self, resources: Iterable[Resource]) -> None:
        for resource in resources:
            self._positions[resource] = self._next_position
            self._next_position += 1
            self._snapshot = None
            self._index_resource(resource)
            if self._target_index:
                self._target_index.add(resource)

    def merge_from(self, other: ResourceSet) -> None:
        """Add the resources and the accumulated settings of `other`, the result of a base."""
        self.add(other)
        self.configurations += [tables for tables in other.configurations if tables not in self.configurations]
        self.configuration_order.append(other.configuration_order)
        self.vars += other.vars
        self.has_renames |= other.has_renames
        self.ignored_images += other.ignored_images
        self.pod_fields += other.pod_fields
        self.mirror_prefixes |= other.mirror_prefixes

    def add_configurations(self, configurations: Sequence[Map]) -> None:
        self.configurations += configurations
        self.configuration_order.append(tuple(configurations))

    def __contains__(self, resource: Resource) -> bool:
        return resource in self._positions

    def remove(self, resource: Resource) -> None:
        del self._positions[resource]
        self._snapshot = None

    def edit_resource(
        self, resource: Resource, cause: Origin, edit: Callable[[Map], Map], updates_references: bool = True
    ) -> None:
        """Replace the tree of `resource` with `edit(tree)`, and add the resource's name to any error.

        If `edit` renames `resource`, references to the previous name are updated only if `updates_references` is True.
        """
        previous_ids = resource.previous_ids
        try:
            root = edit(resource.root)
            if resource.substitution and is_substitution_disabled(root):
                root, resource.substitution = edit(resource.substitution.revert(resource.root)), None
            if resource.update(root, cause):
                resource.previous_ids = resource.previous_ids if updates_references else previous_ids
                self.has_renames = True
                self._index_resource(resource)
            if self._target_index:
                self._target_index.add(resource)
        except PostrenderError as error:
            raise error.add_context(resource) from None

    def find_candidates(self, kind: str, name: str) -> list[Resource]:
        """Return a superset of the resources that have, or had, `kind` and `name`. An empty string matches any."""
        if name:
            if self._by_name is None:
                self._by_name = {}
                self._index_all_resources()
            matches = self._by_name.get(name, {})
        elif kind:
            if self._by_kind is None:
                self._by_kind = {}
                self._index_all_resources()
            matches = self._by_kind.get(kind, {})
        else:
            return list(self._positions)
        return self._sort_resources(matches)

    def select(self, selector: Selector) -> list[Resource]:
        name = selector.get_literal("name")
        self._scan_count += not name
        candidates = None
        if not name and self._scan_count > _MAX_SCANS_WITHOUT_INDEX:
            self._target_index = self._target_index or TargetIndex(self._positions)
            if (matches := self._target_index.find_candidates(selector.fields)) is not None:
                candidates = self._sort_resources(matches)
        if candidates is None:
            candidates = self.find_candidates(selector.get_literal("kind"), name)
        return [resource for resource in candidates if selector.matches(resource)]

    def discard_target_index(self) -> None:
        """Call this before `select` if a resource may have changed other than through `edit_resource`."""
        self._target_index, self._scan_count = None, 0

    def _sort_resources(self, resources: Iterable[Resource]) -> list[Resource]:
        """Return those of `resources` that are still in this set, in its order."""
        return sorted((item for item in resources if item in self._positions), key=self._positions.__getitem__)

    def find_by_id(self, resource_id: ResourceId, is_lenient: bool) -> list[Resource]:
        """Return the object that has or had `resource_id`, and any hook with the same id.

        If `is_lenient`, a namespace that only one of the two ids has is ignored, provided that the match is unique.
        """
        candidates = [
            (resource, candidate_id)
            for resource in self.find_candidates(resource_id.kind, resource_id.name)
            for candidate_id in resource.ids
            if candidate_id.key[:3] == resource_id.key[:3] and candidate_id.name == resource_id.name
        ]
        matches = [resource for resource, candidate_id in candidates if candidate_id.scope == resource_id.scope]
        if (
            not matches
            and is_lenient
            and any(not (candidate_id.namespace and resource_id.namespace) for _, candidate_id in candidates)
        ):
            matches = [resource for resource, _ in candidates]
        distinct = {resource.id.key: resource for resource in matches}
        if len(distinct) > 1:
            names = ", ".join(map(str, distinct.values()))
            raise ConfigError(f"{resource_id} could be any of {names}; give the full name and the namespace")
        return list(dict.fromkeys(matches))

    def find_in_namespace(self, referrer: Resource, kind: str, name: str) -> list[Resource]:
        """Return the core-group objects of `kind` and `name` that are visible in the namespace of `referrer`."""
        candidates = [item for item in self.find_candidates(kind, name) if item.id.key[::2] == ("", kind, name)]
        exact_matches = [item for item in candidates if item.id.namespace == referrer.id.namespace]
        return exact_matches or [item for item in candidates if referrer.id.may_share_namespace(item.id)]

    def validate_unique_ids(self) -> None:
        """Raise PostrenderError if two resources share an id, unless Helm rendered them so, as it may for a hook."""
        resource_by_key: dict[tuple[str, ...], Resource] = {}
        for resource in self._positions:
            other = resource_by_key.setdefault(resource.id.key, resource)
            if other is not resource and resource.id.name and not _is_allowed_duplicate(resource, other):
                locations = " and ".join(_format_location(item) for item in (other, resource))
                hint = "" if other.added_by else ", or, if the file is Helm's saved output, name it with --stdin-as"
                raise InputError(
                    f"{resource} is defined twice: in {locations}; remove or rename one{hint}"
                ).set_location(resource.origin, resource)

    def _index_all_resources(self) -> None:
        for resource in self._positions:
            self._index_resource(resource)

    def _index_resource(self, resource: Resource) -> None:
        if self._by_name is not None:
            for candidate_id in resource.ids:
                self._by_name.setdefault(candidate_id.name, {})[resource] = None
        if self._by_kind is not None:
            for kind in (resource.kind, *(candidate_id.kind for candidate_id in resource.previous_ids)):
                self._by_kind.setdefault(kind, {})[resource] = None


def _is_allowed_duplicate(first: Resource, second: Resource) -> bool:
    """Return True if `first` and `second` both come from the input, and shared an id there or include a hook."""
    if first.added_by or second.added_by or first.original is second.original:
        return False
    return first.ids[0].key == second.ids[0].key or first.is_hook or second.is_hook


def _format_location(resource: Resource) -> str:
    return f"{resource.location} (as {resource.previous_ids[0]})" if resource.previous_ids else resource.location
