"""Labels and annotations, which must be strings."""

from postrender.core.errors import InputError
from postrender.yamltree import tree
from postrender.yamltree.lazy_parser import get_null_text
from postrender.yamltree.scalars import Quoted, RawScalar, get_scalar_text
lazy from postrender.yamltree.types import Map, Node

ANNOTATIONS = ("metadata", "annotations")
LOCAL_CONFIG = "config.kubernetes.io/local-config"
NEEDS_HASH = "internal.config.kubernetes.io/needsHashSuffix"
_INTERNAL_NAMES = """allowKindChange allowNameChange annotations-migration-resource-id generatorBehavior helm-generated
    id index needsHashSuffix path prefixes previousKinds previousNames previousNamespaces refBy seqindent suffixes"""
INTERNAL_ANNOTATIONS = (
    "alpha.config.kubernetes.io/transformations",
    "config.k8s.io/id",
    *(f"config.kubernetes.io/{name}" for name in ("index", "origin", "path")),
    *(f"internal.config.kubernetes.io/{name}" for name in _INTERNAL_NAMES.split()),
)
"""kustomize's internal annotations, which it never outputs: see api/resource/resource.go in kustomize."""


def stringify_values(values: Map, keys: list[str]) -> Node:
    """Return the labels or annotations `values` with the numbers and booleans at `keys` converted to strings."""
    non_string_keys = [key for key in keys if isinstance(values[key], (int, RawScalar))]
    return tree.set_items(values, ((key, Quoted(get_scalar_text(values[key]))) for key in non_string_keys))


def stringify_all_values(values: Map) -> Node:
    """Return `values` with every number and boolean converted to a string, and every null to its source text."""
    nulls = [(key, Quoted(get_null_text(values, key))) for key in values if values[key] is None]
    return tree.set_items(stringify_values(values, list(values)), nulls)


def stringify_annotations(root: Map, previous_root: Map) -> Node:
    """Return `root` with string values for the annotations that differ from `previous_root`.

    If `annotations` changed and is empty, the field is removed.
    """
    metadata = tree.get_map(root, "metadata")
    old, new = tree.get(previous_root, *ANNOTATIONS), metadata.get("annotations")
    if "annotations" not in metadata or (new is old and previous_root):
        return root
    if not new:
        return tree.set_item(root, "metadata", tree.remove_keys(metadata, "annotations"))
    if not isinstance(new, dict):
        raise InputError(f"metadata.annotations must be a mapping, not {tree.describe_type(new)}")
    return tree.set_path(root, ANNOTATIONS, stringify_values(new, tree.get_changed_keys(tree.get_map(old), new)))
