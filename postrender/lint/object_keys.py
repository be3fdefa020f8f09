"""The identity of an object, and of the cluster that it is applied to."""

from typing import NamedTuple

from postrender.comparison.differences import compute_fingerprint
from postrender.lint.schema_catalog import SchemaCatalog
from postrender.manifest.resource import Resource
from postrender.yamltree import tree


class ObjectKey(NamedTuple):
    """The identity of an object in a cluster. `namespace` is empty for a cluster-scoped kind."""

    group: str
    kind: str
    namespace: str
    name: str


def get_object_key(resource: Resource, default_namespace: str, catalog: SchemaCatalog) -> ObjectKey:
    group, kind = resource.id.group, resource.kind
    namespace = "" if catalog.is_cluster_scoped(group, kind) else resource.id.namespace or default_namespace
    return ObjectKey(group, kind, namespace, resource.id.name)


def get_cluster_key(flux_object: Resource | None, namespace: str) -> str:
    """Return a key for the cluster that the `kubeConfig` of `flux_object` in `namespace` names, or "" without one."""
    kube_config = flux_object and tree.get(flux_object.root, "spec", "kubeConfig")
    return f"{namespace} {compute_fingerprint(kube_config)}" if kube_config else ""
