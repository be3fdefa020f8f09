"""The suffix that makes a generated object's name change with its content."""

from functools import partial
from hashlib import sha256

from postrender.patch.json_text import format_go_json
from postrender.yamltree import tree
lazy from postrender.core.origin import Origin
lazy from postrender.kustomize.build_context import BuildContext
lazy from postrender.kustomize.resource_set import ResourceSet
lazy from postrender.manifest.resource import Resource
lazy from postrender.yamltree.types import Map

# Kubernetes replaces these characters so that no suffix spells a word.
_HASH_TRANSLATION = str.maketrans("013ae", "ghkmt")


class NameHashStep:
    """The built-in kind HashTransformer. Every build also calls `add_hashes` after its last step."""

    def __init__(self, origin: Origin) -> None:
        self.origin = origin

    def apply(self, resources: ResourceSet, context: BuildContext) -> None:
        add_hashes(resources)


def add_hashes(resources: ResourceSet) -> None:
    """Append a content hash to the name of each of `resources` that has `needs_hash` set."""
    for resource in resources:
        if resource.needs_hash:
            rename = partial(
                tree.set_path, path=("metadata", "name"), value=f"{resource.id.name}-{_compute_suffix(resource)}"
            )
            resources.edit_resource(resource, resource.added_by or resource.origin, rename)


def _compute_suffix(resource: Resource) -> str:
    return sha256(format_go_json(_get_hashed_content(resource)).encode()).hexdigest()[:10].translate(_HASH_TRANSLATION)


def _get_hashed_content(resource: Resource) -> Map:
    root = resource.root
    if resource.kind not in ("ConfigMap", "Secret"):
        # kustomize hashes its parser's nodes here, with their line numbers, so its suffix cannot be reproduced.
        return root
    # kustomize intends to hash the name too, but always reads it as empty.
    content = {"kind": resource.kind, "name": "", "data": root.get("data", "")}
    if resource.kind == "Secret":
        content["type"] = tree.get_text(root, "type")
    extra_field = "stringData" if resource.kind == "Secret" else "binaryData"
    if isinstance(root.get(extra_field), dict):
        content[extra_field] = root[extra_field]
    return content
