"""`namespace`: the namespace of resources, and of the subjects of role bindings."""

from functools import partial

from postrender.config.dialect import Dialect
from postrender.core.origin import NO_ORIGIN
from postrender.kustomize.field_specs import FieldSpec, FieldSpecSelection, require_scalar_text, rewrite_fields
from postrender.manifest.resource import NOT_NAMESPACED
from postrender.manifest.scopes import is_known_to_kustomize
from postrender.yamltree import tree
lazy from postrender.config.plan import Entry, Kustomization
lazy from postrender.core.origin import Origin
lazy from postrender.kustomize.build_context import BuildContext
lazy from postrender.kustomize.resource_set import ResourceSet
lazy from postrender.manifest.resource import Resource, ResourceId
lazy from postrender.yamltree.types import Map, Node

_METADATA_NAMESPACE = FieldSpec("", "metadata/namespace", create=True)


def create_steps(field: str, entries: list[Entry]) -> list[NamespaceStep]:
    return [NamespaceStep(entry.origin, entry.value, FieldSpecSelection("namespace"), entry.owner) for entry in entries]


class NamespaceStep:
    def __init__(
        self,
        origin: Origin,
        namespace: str,
        field_specs: FieldSpecSelection,
        owner: Kustomization,
        unset_only: bool = False,
        subject_mode: str = "defaultOnly",
    ) -> None:
        self.origin = origin
        self._namespace = namespace
        self._field_specs = field_specs
        self._cluster_scoped = {kind for table in owner.openapi for kind in table["cluster_scoped"]}
        self._dialect = owner.reader.dialect
        self._unset_only = unset_only
        self._subject_mode = subject_mode

    def apply(self, resources: ResourceSet, context: BuildContext) -> None:
        if self._namespace:
            context.matches.record_match(self.origin)
            self.set_namespace([resource for resource in resources if not resource.is_inflated], resources)

    def set_namespace(self, selected: list[Resource], resources: ResourceSet) -> None:
        """Set the namespace of the `selected` members of `resources`."""
        specs = self._field_specs.resolve(resources)
        for resource in selected:
            resource.record_id()
            if resource.renamed_by is NO_ORIGIN:
                resource.renamed_by = self.origin
            resources.edit_resource(
                resource, self.origin, partial(self._rewrite_resource, resource.id, specs.select_for(resource.id))
            )
        resources.has_renames = True
        resources.validate_unique_ids()

    def _rewrite_resource(self, resource_id: ResourceId, specs: list[FieldSpec], root: Map) -> Map:
        is_binding = resource_id.kind in ("RoleBinding", "ClusterRoleBinding")
        ignored_paths = [_METADATA_NAMESPACE.path, *(("subjects", "subjects/namespace") if is_binding else ())]
        if (resource_id.group, resource_id.version) != ("", "v1"):
            ignored_paths.append("metadata/name")
        specs = [spec for spec in specs if spec.path not in ignored_paths]
        # kustomize also sets a namespace on cluster-scoped kinds that are newer than its schema.
        # The native dialect does so only if the object already has a namespace.
        follows_kustomize = self._dialect is Dialect.FLUX or resource_id.namespace
        is_namespaced = resource_id.scope != NOT_NAMESPACED or (
            follows_kustomize and not is_known_to_kustomize(*resource_id.key[:3])
        )
        if is_namespaced and (resource_id.group, resource_id.kind) not in self._cluster_scoped:
            specs.append(_METADATA_NAMESPACE)
        if is_binding and self._subject_mode != "none" and (subjects := tree.get_list(root, "subjects")):
            root = tree.set_item(root, "subjects", tree.map_items(subjects, self._rewrite_subject))
        return rewrite_fields(root, specs, self._choose_namespace)

    def _rewrite_subject(self, subject: Node) -> Node:
        field, value = ("name", "default") if self._subject_mode == "defaultOnly" else ("kind", "ServiceAccount")
        if tree.get(subject, field) != value:
            return subject
        return tree.set_item(subject, "namespace", self._choose_namespace(subject.get("namespace")))

    def _choose_namespace(self, value: Node) -> Node:
        return value if require_scalar_text(value) and self._unset_only else self._namespace
