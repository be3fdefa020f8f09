"""The update of references to objects whose name or namespace a build changed."""

from postrender.core.errors import ConfigError, PostrenderError, format_pointer
from postrender.kustomize import reference_fields
from postrender.kustomize.field_specs import parse_field_spec
from postrender.manifest.resource import NOT_NAMESPACED
from postrender.yamltree import tree
lazy from postrender.core.origin import Origin
lazy from postrender.kustomize.field_specs import FieldSpec
lazy from postrender.kustomize.resource_set import ResourceSet
lazy from postrender.manifest.resource import Resource, ResourceId
lazy from postrender.yamltree.types import Node, Path

type _ResourceType = tuple[str, str, str]
"""A group, version and kind. An empty string matches any value."""


def update_references(resources: ResourceSet, in_release: bool) -> None:
    """Update each reference in `resources` to a renamed object.

    `in_release` is True if Helm will put the objects without a namespace in the release's, which is unknown here.
    """
    rename_index = _RenameIndex(resources, in_release)
    reference_table = list(reference_fields.get_builtin_reference_fields())
    for tables in resources.configurations:
        for entry in tables.get("nameReference", ()):
            target = (entry.get("group", ""), entry.get("version", ""), entry.get("kind", ""))
            reference_table.append((target, [parse_field_spec(spec) for spec in entry.get("fieldSpecs", ())]))
    fields = [
        (target, spec) for target, specs in reference_table for spec in rename_index.select_stale_specs(target, specs)
    ]
    by_type: dict[tuple[str, ...], list[tuple[_ResourceType, FieldSpec]]] = {}
    for resource in resources:
        original_id = resource.ids[0]
        if original_id.key[:3] not in by_type:
            matching = {
                (target, spec.path): (target, spec) for target, spec in fields if original_id.has_type(*spec.type)
            }
            by_type[original_id.key[:3]] = list(matching.values())
        if type_fields := by_type[original_id.key[:3]]:
            try:
                _Referrer(resource, rename_index).update_references(type_fields)
            except PostrenderError as error:
                raise error.add_context(resource) from None


class _RenameIndex:
    """An index of the renamed objects by each previous name, then by current namespace."""

    def __init__(self, resources: ResourceSet, in_release: bool) -> None:
        self._resources = resources
        self._in_release = in_release
        self._release_namespace: dict[Resource, str] = {}
        self.by_name: dict[str, dict[str, list[Resource]]] = {}
        self.namespace_moves: dict[str, set[str]] = {}
        """For each original namespace, the current namespaces of its objects."""
        self._types: dict[tuple[str, ...], ResourceId] = {}
        self._renamed_types: set[tuple[str, ...]] = set()
        for resource in resources:
            self.namespace_moves.setdefault(resource.ids[0].scope, set()).add(resource.id.scope)
            for name in {previous_id.name for previous_id in resource.previous_ids}:
                self.by_name.setdefault(name, {}).setdefault(resource.id.scope, []).append(resource)
            self._types.update((previous_id.key[:3], previous_id) for previous_id in resource.previous_ids)
            if any(previous_id.name != resource.id.name for previous_id in resource.previous_ids):
                self._renamed_types.update(previous_id.key[:3] for previous_id in resource.previous_ids)

    def select_stale_specs(self, target: _ResourceType, specs: list[FieldSpec]) -> list[FieldSpec]:
        """Return the `specs` that may contain a stale reference to the type `target`.

        A change of namespace alone does not affect the fields that contain only a name.
        """
        types = [key for key, previous_id in self._types.items() if previous_id.has_type(*target)]
        if not self._renamed_types.isdisjoint(types):
            return specs
        return [spec for spec in specs if not spec.path.endswith(("/name", "Name"))] if types else []

    def find_in_release_namespace(self, name: str, types: list[_ResourceType], namespace: str) -> list[Resource]:
        """Return the objects that `name` references from `namespace`, if the referrer or the object has no namespace.

        The missing namespace is taken to be the release's.
        """
        if not self._in_release:
            return []
        candidates = [
            item
            for item in self._resources.find_candidates("", name)
            if item.id.scope != NOT_NAMESPACED
            and all(_has_type_and_name(item, resource_type, name) for resource_type in types)
        ]
        if any(item.id.namespace == namespace for item in candidates):
            return []
        matches = [item for item in candidates if item.id.name != name and not (namespace and item.id.namespace)]
        for item in matches if namespace else ():
            if (first_namespace := self._release_namespace.setdefault(item, namespace)) != namespace:
                raise ConfigError(
                    f"{item.kind} {name} has no namespace, and is used both in {first_namespace} and in {namespace}; "
                    "set its namespace, or create one object for each namespace"
                )
        return matches


def _has_type_and_name(resource: Resource, resource_type: _ResourceType, name: str) -> bool:
    """Return True if `resource` has, or had, the type `resource_type` and the name `name`."""
    return any(resource_id.has_type(*resource_type) and resource_id.name == name for resource_id in resource.ids)


class _Referrer:
    """A resource whose references are being updated."""

    def __init__(self, resource: Resource, rename_index: _RenameIndex) -> None:
        self._resource = resource
        self._rename_index = rename_index
        self._scope = resource.id.scope
        self._visible_scopes = {self._scope, NOT_NAMESPACED}
        if resource.kind == "RoleBinding":
            subjects = tree.get_list(resource.root, "subjects")
            accounts = [subject for subject in subjects if tree.get(subject, "kind") == "ServiceAccount"]
            self._visible_scopes.update(tree.get_text(account, "namespace") for account in accounts)

    def update_references(self, fields: list[tuple[_ResourceType, FieldSpec]]) -> None:
        for target, spec in fields:
            by_cause: dict[Origin, list[tuple[Path, Node]]] = {}
            for path, field_value in spec.locate(self._resource.root, create=False):
                items = (
                    [((*path, index), item) for index, item in enumerate(field_value)]
                    if isinstance(field_value, list)
                    else [(path, field_value)]
                )
                for item_path, value in items:
                    if referenced := self._resolve_reference(item_path, value, target):
                        by_cause.setdefault(referenced.renamed_by, []).append(
                            (item_path, _rewrite_reference(value, referenced.id))
                        )
            for cause, changes in by_cause.items():
                self._resource.update(tree.set_paths(self._resource.root, changes), cause)

    def _resolve_reference(self, path: Path, value: Node, target: _ResourceType) -> Resource | None:
        """Return the renamed object of the type `target` that `value` references, or None.

        `value` is a name, or a mapping with a name and an optional namespace.
        """
        is_mapping = isinstance(value, dict)
        name = tree.get_text(value, "name") if is_mapping else tree.get_text(value)
        if name not in self._rename_index.by_name:
            return None
        types = self._get_required_types(path, target)
        candidates = self._find_candidates(name, types)
        if namespace := tree.get_text(value, "namespace"):
            candidates = self._filter_by_namespace(candidates, namespace)
        if not candidates and tree.get_text(value, "kind") in ("", target[2]):
            candidates = self._rename_index.find_in_release_namespace(
                name, types, namespace or self._resource.id.namespace
            )
        if len(candidates) > 1:
            candidates = [item for item in candidates if self._shares_affixes(item, allow_empty=True)]
        if len(candidates) > 1:
            candidates = [item for item in candidates if self._shares_affixes(item, allow_empty=False)]
        if len({(item.id.name, is_mapping and item.id.namespace) for item in candidates}) > 1:
            raise ConfigError(
                f"at {format_pointer(path)}: {name!r} could mean any of {', '.join(map(str, candidates))}; "
                "give them different original names"
            )
        return candidates[0] if candidates else None

    def _get_required_types(self, path: Path, target: _ResourceType) -> list[_ResourceType]:
        """Return the types that the object referenced at `path` must match: `target`, and any type in `roleRef`."""
        role = tree.get_map(self._resource.root, "roleRef") if path[-2:] == ("roleRef", "name") else {}
        if "apiGroup" in role and "kind" in role:
            return [target, (tree.get_text(role, "apiGroup"), "", tree.get_text(role, "kind"))]
        return [target]

    def _find_candidates(self, name: str, types: list[_ResourceType]) -> list[Resource]:
        by_scope = self._rename_index.by_name[name]
        is_cluster_scoped = self._scope == NOT_NAMESPACED
        return [
            item
            for scope in (by_scope if is_cluster_scoped else sorted(self._visible_scopes))
            for item in by_scope.get(scope, ())
            if (is_cluster_scoped or scope in (self._scope, NOT_NAMESPACED) or item.kind == "ServiceAccount")
            and all(
                any(previous_id.has_type(*resource_type) for previous_id in item.previous_ids)
                for resource_type in types
            )
        ]

    def _filter_by_namespace(self, candidates: list[Resource], namespace: str) -> list[Resource]:
        """Return the `candidates` that were originally in `namespace`.

        If no object that the referrer can reference was, return the `candidates` that are in `namespace` now.
        """
        current_scopes = self._rename_index.namespace_moves.get(namespace, set())
        if current_scopes and (self._scope == NOT_NAMESPACED or not self._visible_scopes.isdisjoint(current_scopes)):
            return [item for item in candidates if item.ids[0].scope == namespace]
        return [item for item in candidates if item.id.scope == namespace]

    def _shares_affixes(self, other: Resource, allow_empty: bool) -> bool:
        """Return True if the name prefixes and suffixes show that the referrer and `other` share their overlays.

        With `allow_empty`, an empty list of prefixes or suffixes matches any list.
        """
        for affixes, other_affixes in (
            (self._resource.prefixes, other.prefixes),
            (self._resource.suffixes, other.suffixes),
        ):
            common_length = min(len(affixes), len(other_affixes))
            if not (
                affixes[-common_length:] == other_affixes[-common_length:]
                if common_length
                else allow_empty or affixes == other_affixes
            ):
                return False
        return True


def _rewrite_reference(reference: Node, target_id: ResourceId) -> Node:
    """Return `reference` with the name of `target_id` and, in a mapping, its namespace."""
    if not isinstance(reference, dict):
        return target_id.name
    return tree.set_items(
        reference, [("name", target_id.name), *([("namespace", target_id.namespace)] if target_id.namespace else [])]
    )
