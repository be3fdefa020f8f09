"""Parsing a kustomization's resource files, normalized so that the output has the same meaning as kustomize's."""

import re

from postrender.config.dialect import Dialect
from postrender.config.yaml11_booleans import quote_yaml11_booleans
from postrender.core.errors import ConfigError
from postrender.core.origin import NO_ORIGIN
from postrender.manifest import stream
from postrender.manifest.metadata import (
    ANNOTATIONS,
    INTERNAL_ANNOTATIONS,
    NEEDS_HASH,
    stringify_all_values,
    stringify_annotations,
)
from postrender.yamltree import tree
from postrender.yamltree.lazy_parser import get_null_text
from postrender.yamltree.parse import Anchors, parse_all
from postrender.yamltree.scalars import Quoted
lazy from postrender.core.origin import Origin
lazy from postrender.manifest.resource import Resource
lazy from postrender.yamltree.types import Map, Node


def read_resources(text: str, source: str, dialect: Dialect = Dialect.NATIVE) -> list[Resource]:
    resources = stream.parse_stream(text, source, as_kustomize=True).resources
    for resource in resources:
        document = resource.document
        assert document is not None
        if not resource.id.name and not tree.get(resource.root, "metadata", "generateName"):
            raise ConfigError(f"{resource.location}: {resource.kind} has no metadata.name").set_location(
                resource.origin, resource
            )
        document.leading_text = ""
        resource.needs_hash = resource.annotations.get(NEEDS_HASH) == "enabled"
        root = normalize_for_flux(resource) if dialect is Dialect.FLUX else quote_yaml11_booleans(resource.root)
        document.needs_rewrite |= resource.original is not document.root or not _is_canonical_yaml(document.text)
        if document.text.lstrip("-\n ").startswith("{"):
            root = _unquote_keys(root)
        resource.update(normalize_annotations(root, dialect), NO_ORIGIN)
    # kustomize puts the items of a List after the file's other objects.
    return sorted(resources, key=lambda item: item.document is not None and item.original is not item.document.root)


def _is_canonical_yaml(text: str) -> bool:
    """Return True if `text` is block YAML at column 0 with no anchors, as kustomize prints it."""
    has_anchor = " &" in text and re.search(r"&(?<=[-: ] &)\w", text)
    return ("\nkind:" in text or text.startswith("kind:")) and not has_anchor


def _unquote_keys(node: Node) -> Node:
    if isinstance(node, dict):
        node = tree.set_items(node, [(key, _unquote_keys(value)) for key, value in node.items()])
        return tree.rename_keys(node, [(key, str(key)) for key in node if type(key) is Quoted])
    return tree.map_items(node, _unquote_keys) if isinstance(node, list) else node


def normalize_for_flux(resource: Resource) -> Map:
    """Return the tree of `resource` with kustomize's interpretation of scalars and of the merge key `<<`."""
    root, document = resource.root, resource.document
    if document and root is document.root and not document.needs_rewrite and "<<" in document.text:
        root = parse_all(document.text, Anchors(explicit_keys_override=True))[0]
    normalized_root: Map = quote_yaml11_booleans(root, dialect=Dialect.FLUX)
    return normalized_root


def normalize_annotations(root: Map, dialect: Dialect) -> Map:
    """Return `root` with string annotation values, and without kustomize's internal annotations."""
    if "annotations" not in tree.get_map(root, "metadata"):
        return root
    annotations = tree.remove_keys(tree.get_map(root, *ANNOTATIONS), *INTERNAL_ANNOTATIONS)
    empty_items = [(key, "") for key in annotations if annotations[key] is None and not get_null_text(annotations, key)]
    annotations = (
        stringify_all_values(annotations) if dialect is Dialect.FLUX else tree.set_items(annotations, empty_items)
    )
    normalized_root: Map = stringify_annotations(tree.set_path(root, ANNOTATIONS, annotations), {})
    return normalized_root


def copy_resources(resources: list[Resource], added_by: Origin) -> list[Resource]:
    """Return copies of the cached `resources` for the entry `added_by`."""
    copies = [resource.copy_for_build() for resource in resources]
    for resource_copy, resource in zip(copies, resources, strict=True):
        resource_copy.added_by, resource_copy.needs_hash = added_by, resource.needs_hash
    return copies
