"""The annotations by which Helm decides whether a release owns a live object, and whether to delete it."""

from postrender.yamltree import tree
lazy from postrender.yamltree.types import Map

RELEASE_NAME_ANNOTATION = "meta.helm.sh/release-name"
RELEASE_NAMESPACE_ANNOTATION = "meta.helm.sh/release-namespace"
RESOURCE_POLICY_ANNOTATION = "helm.sh/resource-policy"


def is_deleted_if_omitted(body: Map, release_name: str) -> bool:
    """Return True if an upgrade of `release_name` deletes the live object `body` unless the new manifest has it."""
    annotations = tree.get_map(body, "metadata", "annotations")
    return (
        annotations.get(RELEASE_NAME_ANNOTATION) == release_name
        and annotations.get(RESOURCE_POLICY_ANNOTATION) != "keep"
        and "helm.sh/hook" not in annotations
    )
