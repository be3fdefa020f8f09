"""The ConfigMaps and Secrets that a ResourceSet fills from another object, because of `copyFrom`."""

from postrender.core.errors import InputError
from postrender.flux.resource_sets.names import COPY_FROM_ANNOTATION, OWNER_LABEL_GROUP
from postrender.manifest.resource import Resource
from postrender.yamltree import tree
from postrender.yamltree.types import Map


def get_copy_source(resource: Resource) -> tuple[str, str] | None:
    """Return the name and the namespace of the object whose data the operator copies to `resource`, if any."""
    if resource.kind not in ("ConfigMap", "Secret") or COPY_FROM_ANNOTATION not in resource.annotations:
        return None
    match tree.get_text(resource.annotations, COPY_FROM_ANNOTATION).split("/"):
        case [namespace, name] if name:
            return name, namespace
    raise InputError(f"{resource}: {COPY_FROM_ANNOTATION} must have the form NAMESPACE/NAME")


def get_pending_copy_source(resource: Resource) -> tuple[str, str] | None:
    """Return `get_copy_source(resource)` if a ResourceSet generated `resource` and the data was not available."""
    is_generated = resource.document is None and f"{OWNER_LABEL_GROUP}/name" in resource.labels
    data_field = "stringData" if resource.kind == "Secret" else "data"
    return get_copy_source(resource) if is_generated and data_field not in resource.root else None


def copy_data(root: Map, source: Map | None) -> Map:
    """Return the object `root` with the data of `source`, or without the field that it replaces if `source` is None."""
    if root["kind"] == "ConfigMap":
        if source is None:
            return tree.remove_keys(root, "data")
        binary_data = {"binaryData": source["binaryData"]} if source.get("binaryData") else {}
        return {**root, "data": tree.get_map(source, "data"), **binary_data}
    if source is None:
        return tree.remove_keys(root, "stringData")
    # The operator decodes `data` into `stringData`. The API server stores the same Secret, and `data` may be binary.
    data = tree.get_map(root, "data") | tree.get_map(source, "data")
    return {
        **root,
        "type": root.get("type") or source.get("type") or "Opaque",
        **({"data": data} if data else {}),
        "stringData": tree.get_map(source, "stringData"),
    }
