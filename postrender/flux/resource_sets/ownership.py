"""Finding the ResourceSet that owns an object, and whether the operator reconciles it."""

from collections.abc import Iterable

from postrender.flux.resource_sets.names import OPERATOR_GROUP, OWNER_LABEL_GROUP, RECONCILE_ANNOTATION
from postrender.manifest.resource import Resource
from postrender.yamltree import tree


def get_owner_name(resource: Resource) -> str:
    """Return the NAMESPACE/NAME of the ResourceSet that generated `resource`, or "" if none did."""
    namespace, name = (tree.get_text(resource.labels, f"{OWNER_LABEL_GROUP}/{key}") for key in ("namespace", "name"))
    return f"{namespace}/{name}" if name else ""


def list_suspended_names(resources: Iterable[Resource], default_namespace: str) -> set[str]:
    """Return the NAMESPACE/NAME of each ResourceSet in `resources` whose reconciliation is disabled."""
    return {
        f"{item.id.namespace or default_namespace or 'default'}/{item.id.name}"
        for item in resources
        if item.kind == "ResourceSet"
        and item.id.group == OPERATOR_GROUP
        and tree.get_text(item.annotations, RECONCILE_ANNOTATION).lower() == "disabled"
    }
