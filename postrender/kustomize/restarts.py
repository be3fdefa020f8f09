"""`restartOnChange`: an annotation on each pod with the checksum of the ConfigMaps and Secrets that it references."""

from functools import cache
from hashlib import sha256

from postrender.kustomize.resource_set import ResourceSet
from postrender.manifest.pods import find_config_references, find_pod_specs
from postrender.manifest.resource import Resource
from postrender.patch.json_text import format_go_json
from postrender.yamltree import tree
lazy from postrender.core.origin import Origin
lazy from postrender.yamltree.types import Map, Path

_CHECKSUM_PATH = ("metadata", "annotations", "checksum/postrender")
_IMMUTABLE_KINDS = ("Job", "JobSet", "Pod")


def add_checksums(resources: ResourceSet, cause: Origin | None = None) -> None:
    """Annotate the pods among `resources` that `restartOnChange` selected. Call this after the last edit.

    `cause` is the origin of the change, if that is not the `pods` entry.
    """

    @cache
    def compute_digest(config_resource: Resource) -> str:
        content = {field: config_resource.root.get(field) or {} for field in ("binaryData", "data", "stringData")}
        return sha256(format_go_json([config_resource.kind, config_resource.id.name, content]).encode()).hexdigest()

    for resource in resources:
        # Helm creates a hook anew for each run, so its pods already read the current data.
        if resource.restarted_by is None or resource.is_hook:
            continue
        for path, spec in list(find_pod_specs(resource.root)):
            if _is_immutable(resource.root, path):
                continue
            references = {(kind, name) for kind, name, _, _ in find_config_references(spec)}
            config_resources = [
                item for kind, name in references for item in resources.find_in_namespace(resource, kind, name)
            ]
            if config_resources:
                checksum = sha256("".join(sorted(map(compute_digest, config_resources))).encode()).hexdigest()
                resource.update(
                    tree.set_path(resource.root, (*path[:-1], *_CHECKSUM_PATH), checksum),
                    cause or resource.restarted_by,
                )


def _is_immutable(root: Map, path: Path) -> bool:
    """Return True if the pod spec at `path` belongs to an object, `root` or an embedded one, that never replaces its
    pods.
    """
    ancestors = (tree.get_path(root, path[:length]) for length in reversed(range(len(path))))
    # A template may have a `kind` too, so only a mapping with a name or the root counts as an object.
    owner = next(
        item for item in ancestors if item is root or (tree.get(item, "kind") and tree.get(item, "metadata", "name"))
    )
    return tree.get_text(owner, "kind") in _IMMUTABLE_KINDS
