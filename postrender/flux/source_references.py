"""The references from a Flux object to its sources."""

from collections.abc import Iterator

from postrender.config.flux_objects import HELM_GROUP, KUSTOMIZE_GROUP
from postrender.manifest.resource import Resource
from postrender.yamltree import tree
from postrender.yamltree.types import Node, Path

_SOURCE_PATHS = {
    (KUSTOMIZE_GROUP, "Kustomization"): (("spec", "sourceRef"),),
    (HELM_GROUP, "HelmRelease"): (("spec", "chartRef"), ("spec", "chart", "spec", "sourceRef")),
    ("source.toolkit.fluxcd.io", "HelmChart"): (("spec", "sourceRef"),),
}


def iter_source_references(resource: Resource) -> Iterator[tuple[Path, str, Node]]:
    """Yield the path, the source's kind and the value of each reference to a source in `resource`."""
    root, object_type = resource.root, (resource.id.group, resource.kind)
    paths: list[Path] = list(_SOURCE_PATHS.get(object_type, ()))
    if object_type == ("source.extensions.fluxcd.io", "ArtifactGenerator"):
        paths += [("spec", "sources", index) for index in range(len(tree.get_list(root, "spec", "sources")))]
    for path in paths:
        yield path, tree.get_text(reference := tree.get_path(root, path), "kind"), reference
    if object_type == ("source.toolkit.fluxcd.io", "GitRepository"):
        for index, item in enumerate(tree.get_list(root, "spec", "include")):
            yield ("spec", "include", index, "repository"), resource.kind, tree.get(item, "repository")
