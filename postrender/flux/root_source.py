"""The root source and Kustomization of a cluster, which its repository often does not contain."""

import os
from collections.abc import Callable, Iterator

from postrender.config.flux_objects import KUSTOMIZE_GROUP, create_edit_config, is_flux_kustomization
from postrender.config.settings import Settings
from postrender.core.errors import PostrenderError
from postrender.engine import pipeline
from postrender.flux.entry_discovery import EntryDiscovery, ManifestFile
from postrender.flux.installation import FluxInstance, find_instance
from postrender.flux.object_index import FluxObjectIndex
from postrender.flux.source_resolver import ARCHIVE_KINDS
from postrender.manifest.resource import Resource
from postrender.manifest.stream import Stream
from postrender.sources.checkout import Checkout
from postrender.vfs.file_tree import normalize_source_path
from postrender.vfs.filesystem import DIRECTORY
from postrender.yamltree import tree


def find_directory_with_paths(checkout: Checkout, entry_path: str, paths: list[str]) -> str:
    """Return the outermost directory of `checkout` that contains both `entry_path` and all of `paths`, or ""."""
    candidates = (
        directory
        for directory in reversed(list(_iter_ancestors(checkout, checkout.resolve_path(entry_path))))
        if all(checkout.filesystem.get_type(_join_source_path(directory, path)) == DIRECTORY for path in paths)
    )
    return next(candidates, "")


def find_artifact_root(checkout: Checkout, entry_path: str, resources: list[Resource]) -> str:
    """Return the directory that the root source starts at, given `resources`, the objects at `entry_path`.

    An OCI artifact or a bucket may contain only a subdirectory of the repository.
    """
    paths = _list_archive_paths(resources)
    return (paths and find_directory_with_paths(checkout, entry_path, paths)) or checkout.root_directory


def _list_archive_paths(resources: list[Resource]) -> list[str]:
    """Return the `path` of each Kustomization in `resources` that reads a root OCIRepository or Bucket."""
    return [
        tree.get_text(item.root, "spec", "path")
        for item in resources
        if item.kind == "Kustomization"
        and is_flux_kustomization(item.root)
        and tree.get_text(item.root, "spec", "sourceRef", "kind") in ARCHIVE_KINDS
        and tree.get_text(item.root, "spec", "sourceRef", "name") == "flux-system"
    ]


def read_entry_files(
    create_discovery: Callable[..., EntryDiscovery], checkout: Checkout, paths: list[str]
) -> list[ManifestFile]:
    """Return the files at `paths`, as they are in the root source that they declare."""

    def find_files(**options: bool) -> tuple[list[ManifestFile], list[Resource]]:
        files = create_discovery(**options).find_manifest_files(paths)
        return files, [item for file in files for item in file.resources]

    try:
        files, resources = find_files()
    except PostrenderError:
        # A blob may not be text although its checked-out file is, as with git-crypt.
        files, resources = find_files(is_archive=True)
        if _is_archive(resources):
            return files
        raise
    if _is_archive(resources):
        return find_files(is_archive=True)[0]
    if paths and checkout.submodule_paths and _excludes_submodules(resources):
        return find_files(has_submodules=False)[0]
    return files


def _is_archive(resources: list[Resource]) -> bool:
    """Return True if `resources`, the objects at the entry paths, declare or read a root OCIRepository or Bucket."""
    instance = find_instance(resources, FluxObjectIndex())
    root_id = (instance.namespace, instance.sync_name)
    kinds = {item.kind for item in resources if (item.id.namespace, item.id.name) == root_id}
    kinds.add(tree.get_text(instance.sync, "kind"))
    return "GitRepository" not in kinds and bool(kinds.intersection(ARCHIVE_KINDS) or _list_archive_paths(resources))


def _excludes_submodules(resources: list[Resource]) -> bool:
    """Return True if `resources`, the objects at the entry paths, declare a root source that has no submodules."""
    instance = find_instance(resources, FluxObjectIndex())
    root_id = ("GitRepository", instance.namespace, instance.sync_name)
    specs = (
        tree.get_map(item.root, "spec") for item in resources if (item.kind, item.id.namespace, item.id.name) == root_id
    )
    is_git = tree.get_text(instance.sync, "kind") in ("", "GitRepository")
    return is_git and instance.get_submodule_setting(next(specs, None)) is False


def create_patched_root(instance: FluxInstance, source_root: str, entry_paths: list[str]) -> list[Resource]:
    """Return the root Kustomization that the Flux Operator creates for `entry_paths`, if `instance` patches it."""
    path = tree.get_text(instance.sync, "path")
    patches = [
        patch
        for patch in instance.patches
        if tree.get_map(patch, "target") or KUSTOMIZE_GROUP in tree.get_text(patch, "patch")
    ]
    if not (instance.sync and patches and source_root) or entry_paths != [_join_source_path(source_root, path)]:
        return []
    reference = {"kind": tree.get_text(instance.sync, "kind") or "GitRepository", "name": instance.sync_name}
    spec = {"interval": "10m0s", "path": path, "prune": True, "sourceRef": reference}
    root = {
        "apiVersion": f"{KUSTOMIZE_GROUP}/v1",
        "kind": "Kustomization",
        "metadata": {"name": instance.sync_name, "namespace": instance.namespace},
        "spec": spec,
    }
    configs = [create_edit_config({"patches": patches}, instance.origin)]
    settings = Settings(allow_unmatched=True, allow_empty=True, no_validate=True)
    result = pipeline.render_stream(Stream([Resource(root, added_by=instance.origin)]), configs, settings)
    return [item for item in result.resources if not tree.is_equal(item.root.get("spec"), spec)]


def _join_source_path(source_root: str, path: str) -> str:
    return os.path.normpath(os.path.join(source_root, normalize_source_path(path)))


def _iter_ancestors(checkout: Checkout, path: str) -> Iterator[str]:
    """Yield `path` and its parents, up to the root of `checkout`."""
    while checkout.contains(path):
        yield path
        if path == checkout.root_directory:
            return
        path = os.path.dirname(path)
