"""The edits that a `pods` entry makes to one pod spec and its containers."""

lazy from collections.abc import Callable, Iterator

from postrender.config.yaml11_booleans import quote_yaml11_booleans
from postrender.core.errors import ConfigError
from postrender.manifest.pods import iter_containers
from postrender.match.pattern import Pattern
from postrender.patch import pointer
from postrender.patch.merge_schema import CONTAINER, POD_SPEC, MergeSchema
from postrender.patch.pod_defaults import DefaultWriter
from postrender.patch.pod_merge import AdditiveMerge
from postrender.patch.strategic_merge import DELETE, DeletionLog
from postrender.yamltree import tree
lazy from postrender.kustomize.build_context import BuildContext
lazy from postrender.kustomize.default_skips import find_skipped_defaults, keep_account_pull_secrets
lazy from postrender.kustomize.referenced_objects import ReferencedObjects
lazy from postrender.kustomize.resource_set import ResourceSet
lazy from postrender.patch.pod_defaults import SettingPath
lazy from postrender.yamltree.types import Map, Node

type ContainerPredicate = Callable[[int, str, Map], bool]
"""Tests a container against an item of `containers`, given the item's index and the field that lists the container."""


class PodEdits:
    """The `merge`, `default`, `remove` and `containers` fields of a `pods` entry."""

    def __init__(self, entry: Map) -> None:
        self._spec_edits = _SpecEdits(entry, POD_SPEC)
        self._container_edits = [_ContainerEdits(item) for item in entry.get("containers", ())]
        defaults = [item.get("default") for item in (entry, *entry.get("containers", ()))]
        self._default_fields = frozenset(_iter_keys(defaults))

    def edit_spec(
        self, spec: Map, root: Map, resources: ResourceSet, context: BuildContext, is_selected: ContainerPredicate
    ) -> tuple[Map, set[int]]:
        """Return the edited pod `spec` of the object `root`, and the indexes of the `containers` items that matched.

        `spec` need not be a node of `root`: for an operator's resource it is assembled from the mapped fields.
        """
        # A later `merge` or `remove` can create or resolve a conflict, so defaults are judged in the entry's result.
        skipped_paths: set[SettingPath] = set()
        while True:
            writer = DefaultWriter(MergeSchema(), skipped_paths)
            result, matched_indexes = self._apply_edits(spec, writer, context, is_selected)
            if not writer.added_paths:
                return result, matched_indexes
            objects = ReferencedObjects(root, resources, context)
            new_paths = find_skipped_defaults(result, writer.added_paths, self._default_fields, root, objects)
            if not new_paths:
                return keep_account_pull_secrets(result, writer.added_paths, objects), matched_indexes
            skipped_paths.update(new_paths)

    def get_deletions(self) -> dict[str, DeletionLog]:
        """Return the outcomes so far of the `$patch: delete` items of each `merge`, by its part of the entry."""
        by_container = {f"containers[{index}]": edits.deletions for index, edits in enumerate(self._container_edits)}
        return {"": self._spec_edits.deletions} | by_container

    def list_unused_removals(self) -> list[tuple[str, str, tuple[str, ...]]]:
        """Return the type name, the text and the segments of each path under `remove` that has removed nothing."""
        return [
            (edits.type_name, path, tuple(segments))
            for edits in (self._spec_edits, *self._container_edits)
            for path, segments in edits.unused_removals.items()
        ]

    def _apply_edits(
        self, spec: Map, writer: DefaultWriter, context: BuildContext, is_selected: ContainerPredicate
    ) -> tuple[Map, set[int]]:
        old_affinity = spec.get("affinity")
        spec = self._spec_edits.apply_to(spec, writer, ())
        if spec.get("affinity") is not old_affinity:
            context.growth.charge(tree.estimate_size(spec.get("affinity")))  # Node selector terms multiply.
        matched_indexes = set()
        for edits_index, edits in enumerate(self._container_edits):
            containers = [
                (field, index, item)
                for field, index, item in iter_containers(spec)
                if edits.matches_container(field, item)
            ]
            if containers:
                matched_indexes.add(edits_index)
            context.growth.charge(edits.size * len(containers))
            changes = [
                ((field, index), edits.apply_to(item, writer, (field, tree.get_text(item, "name"))))
                for field, index, item in containers
                if is_selected(edits_index, field, item)
            ]
            spec = tree.set_paths(spec, changes)
        return _tune_added_probes(spec, writer), matched_indexes


def _tune_added_probes(spec: Map, writer: DefaultWriter) -> Map:
    """Apply the deferred defaults of `writer` to the probes that a later edit added to `spec`."""
    if not writer.deferred_probes:
        return spec
    index_by_path: dict[SettingPath, int] = {
        (field, tree.get_text(item, "name")): index for field, index, item in iter_containers(spec)
    }
    for path, defaults in list(writer.deferred_probes):
        if (index := index_by_path.get(path[:-1])) is not None:
            probe_path = (path[0], index, path[-1])
            if probe := tree.get_path(spec, probe_path):
                spec = tree.set_path(spec, probe_path, writer.apply_defaults(probe, defaults, {}, path))
    return spec


def _iter_keys(node: Node) -> Iterator[str]:
    """Yield the keys of the mappings in `node`, at any depth."""
    if isinstance(node, dict):
        yield from node
    if isinstance(node, tree.COLLECTIONS):
        for child in node.values() if isinstance(node, dict) else node:
            yield from _iter_keys(child)


class _SpecEdits:
    """The `merge`, `default` and `remove` fields of `entry`, for a pod spec or a container."""

    def __init__(self, entry: Map, type_name: str) -> None:
        self._merge: Map = quote_yaml11_booleans(entry.get("merge", {}))
        self._default: Map = quote_yaml11_booleans(entry.get("default", {}))
        self._remove = [(path, pointer.split_pointer(path)) for path in entry.get("remove", ())]
        self.unused_removals = dict(self._remove)
        self.type_name = type_name
        self.deletions = DeletionLog()
        self._merger = AdditiveMerge(MergeSchema(), self.deletions)
        self.size = tree.estimate_size([self._merge, self._default])
        if not all(self.unused_removals.values()):
            raise ConfigError("a path under `remove` cannot be empty")

    def apply_to(self, node: Map, writer: DefaultWriter, path: SettingPath) -> Node:
        result = self._merger.merge_mapping(node, self._merge, self.type_name, ("merge",)) if self._merge else node
        if result is DELETE:
            raise ConfigError("`merge` cannot delete a whole pod or container; use `remove`, or a patch")
        result = writer.apply_defaults(result, self._default, {"type": self.type_name}, path)
        for text, segments in self._remove:
            if (remainder := pointer.remove_at_pointer(result, segments)) is not result:
                result = remainder
                self.unused_removals.pop(text, None)
        return result


class _ContainerEdits(_SpecEdits):
    def __init__(self, entry: Map) -> None:
        super().__init__(entry, CONTAINER)
        self._name = Pattern(entry.get("name") or ".*")
        self._exclude = [Pattern(pattern) for pattern in entry.get("exclude", ())]

    def matches_container(self, field: str, container: Map) -> bool:
        """Return True if these edits apply to `container`, an item of the pod spec's list `field`."""
        name = tree.get_text(container, "name")
        is_excluded = field == "ephemeralContainers" or any(pattern.matches(name) for pattern in self._exclude)
        return self._name.matches(name) and not is_excluded
