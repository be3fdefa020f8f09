"""Finding the objects that generate others and that a comparison does not follow."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from postrender.comparison.owner import Owner
from postrender.config.flux_objects import HELM_GROUP, KUSTOMIZE_GROUP, is_helm_release
from postrender.core.errors import PostrenderError
from postrender.flux.helm_release import HelmRelease
from postrender.flux.resource_sets.names import OPERATOR_GROUP
from postrender.flux.workspace import Workspace
from postrender.manifest.resource import Resource
from postrender.revision_diff.flux_snapshot import FluxSnapshot
from postrender.revision_diff.inputs import list_release_files
from postrender.revision_diff.owners import get_kustomization_owner
from postrender.revision_diff.snapshot import Snapshot
from postrender.vfs.file_tree import FileTree
from postrender.yamltree import tree

_GENERATOR_KINDS = {
    ("argoproj.io", "Application"),
    ("argoproj.io", "ApplicationSet"),
    ("configsync.gke.io", "RepoSync"),
    ("configsync.gke.io", "RootSync"),
    ("fleet.cattle.io", "GitRepo"),
    ("kappctrl.k14s.io", "App"),
}
_RESOURCE_SET_KIND = (OPERATOR_GROUP, "ResourceSet")
# These are followed unless a chart renders them that was not downloaded for the comparison.
_FLUX_KINDS = {(KUSTOMIZE_GROUP, "Kustomization"), (HELM_GROUP, "HelmRelease"), _RESOURCE_SET_KIND}
_GENERATOR_PATTERN = re.compile(
    "|".join(f"apiVersion:.*{re.escape(group)}/" for group, _ in sorted(_GENERATOR_KINDS | _FLUX_KINDS)).encode()
)


class Generator(NamedTuple):
    """A resource that generates others, with the reason why it is not followed."""

    resource: Resource
    owner: Owner
    reason: str


def find_generators(snapshot: Snapshot, entry_path: str) -> list[Generator]:
    """Return the generators among the objects of `snapshot`. `entry_path` is relative to the repository's root."""
    generators = []
    followed_releases = snapshot.followed_releases if isinstance(snapshot, FluxSnapshot) else set()
    for owner, resources in snapshot.objects.items():
        for resource in resources:
            kind = (resource.id.group, resource.kind)
            if kind in _GENERATOR_KINDS or _syncs_another_path(resource, entry_path):
                generators.append(Generator(resource, owner, "its kind is not followed"))
            elif kind in _FLUX_KINDS and owner.kind == "HelmRelease" and owner not in followed_releases:
                generators.append(Generator(resource, owner, "it is not followed, as a chart renders it"))
            elif kind == _RESOURCE_SET_KIND and not snapshot.is_expanded(resource):
                generators.append(Generator(resource, owner, "it is not expanded"))
    if isinstance(snapshot, FluxSnapshot):
        generators += [
            Generator(
                state.resource,
                snapshot.parents[get_kustomization_owner(state.name)],
                "it is not followed, as its source cannot be read",
            )
            for state in snapshot.repository.kustomization_states.values()
            if not state.is_followed
        ]
    return generators


def render_unchanged_releases(snapshot: FluxSnapshot, workspace: Workspace) -> list[Generator]:
    """Render the releases of `snapshot` that the comparison skipped, as a chart may contain a generator.

    Return the releases that fail to render, since any of them may contain one.
    """
    owners = [
        owner for owner in snapshot.releases if not snapshot.objects[owner] and owner not in snapshot.unknown_owners
    ]
    workspace.run_in_parallel(
        [partial(snapshot.render_release, owner) for owner in owners], snapshot.repository.options.on_progress
    )
    failed_owners = snapshot.unknown_owners.intersection(owners) | snapshot.unresolved_owners
    reason = "it is unchanged and fails to render, and its chart may contain a generator"
    return _create_release_generators(snapshot, failed_owners, reason)


def find_unrendered_generators(snapshot: FluxSnapshot, entry_path: str) -> list[Generator]:
    """Return the releases of `snapshot` that may render a generator, for --no-charts. No chart is downloaded."""
    owners = [owner for owner, release in snapshot.releases.items() if _may_read_paths(snapshot, release, entry_path)]
    reason = "--no-charts does not render its chart, which may contain a generator"
    return _create_release_generators(snapshot, owners, reason)


def _may_read_paths(snapshot: FluxSnapshot, release: HelmRelease, entry_path: str) -> bool:
    """Return True if a local chart has a generator's API group, or the values have a path outside `entry_path`."""
    repository = snapshot.repository
    with suppress(PostrenderError):
        templates = (file for file in list_release_files(repository, release) if "/templates/" in file.path)
        if any(_GENERATOR_PATTERN.search(file.read()) for file in templates):
            return True
    with suppress(PostrenderError):
        values_text = repr(tree.to_python(release.compose_values(repository.objects, stand_ins=True)))
        for path in map(os.path.normpath, re.findall(r"""\bpath['"]?: *['"]?(\w[\w./-]*|\./[\w./-]+)""", values_text)):
            if path != entry_path and isinstance(repository.checkout.files.get(path), FileTree):
                return True
    return False


def _create_release_generators(snapshot: FluxSnapshot, owners: Iterable[Owner], reason: str) -> list[Generator]:
    spec_ids = {id(snapshot.releases[owner].spec) for owner in owners}
    return [
        Generator(resource, owner, reason)
        for owner, resources in snapshot.objects.items()
        for resource in resources
        if is_helm_release(resource.root) and id(resource.root.get("spec")) in spec_ids
    ]


def _syncs_another_path(resource: Resource, entry_path: str) -> bool:
    """Return True for a FluxInstance whose root Kustomization neither contains `entry_path` nor is in it."""
    if (resource.id.group, resource.kind) != (OPERATOR_GROUP, "FluxInstance"):
        return False
    paths = [
        os.path.normpath(f"/{path.lstrip('/')}")
        for path in (tree.get_text(resource.root, "spec", "sync", "path"), entry_path)
    ]
    return os.path.commonpath(paths) not in paths
