"""The images of containers and image volumes at any depth, which `images` entries change."""

lazy from collections.abc import Iterator

from postrender.manifest.pods import find_container_parents, iter_containers
from postrender.yamltree import tree
lazy from postrender.yamltree.types import Map, Path

_STANDARD_SPEC_PATHS = (("spec",), ("spec", "template", "spec"))


def find_container_images(root: Map) -> Iterator[tuple[Path, str]]:
    for path, parent in find_container_parents(root):
        for key, index, container in iter_containers(parent):
            if isinstance(image := container.get("image"), str):
                yield (*path, key, index, "image"), image
        if "reference" in (tree.get_source_text(parent, "volumes") or "reference"):
            for index, volume in enumerate(tree.get_list(parent, "volumes")):
                if isinstance(image := tree.get(volume, "image", "reference"), str):
                    yield (*path, "volumes", index, "image", "reference"), image


def is_standard_image_path(path: Path) -> bool:
    """Return True if the image at `path` is in one of the two pod spec paths that kustomize has built in."""
    return path[: -4 if path[-1] == "reference" else -3] in _STANDARD_SPEC_PATHS


def is_reached_by_kustomize(path: Path) -> bool:
    return is_standard_image_path(path) if path[-1] == "reference" else path[-3] != "ephemeralContainers"


def replace_null_lists(root: Map) -> Map:
    """Return `root` with [] for each null list in which kustomize searches for images, as kustomize does."""
    for path in _STANDARD_SPEC_PATHS if root.get("kind") != "CustomResourceDefinition" else ():
        spec = tree.get_map(root, *path)
        null_keys = [key for key in ("containers", "initContainers", "volumes") if key in spec and spec[key] is None]
        root = tree.set_paths(root, [((*path, key), []) for key in null_keys])
    return root
