"""One of the two versions of a repository, as the objects of each owner."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterable

from postrender.comparison.owner import Owner
from postrender.comparison.pairing import pair_renders
from postrender.comparison.redaction import ALL_REDACTED_WARNING, map_to_self
from postrender.config.dialect import Dialect
from postrender.core.errors import warn
from postrender.flux.entry_discovery import EntryDiscovery, ManifestFile
from postrender.flux.repository_options import RepositoryOptions
from postrender.manifest.resource import Resource
from postrender.manifest.secrets import SecretValues
from postrender.sources.checkout import Checkout
from postrender.yamltree import tree


class Snapshot(ABC):
    """The objects, errors and Secret values of the base or of the working tree."""

    def __init__(self, checkout: Checkout, changed_paths: set[str], options: RepositoryOptions) -> None:
        self.default_namespace = options.namespace or "default"
        self._checkout = checkout
        self._changed_paths = changed_paths
        self.objects: dict[Owner, list[Resource]] = {}
        self.errors: dict[Owner, str] = {}
        self.parents: dict[Owner, Owner] = {}
        """The parent of each owner, except the roots."""
        self.unknown_owners: set[Owner] = set()
        """The owners that failed, or cannot be followed."""
        self.secrets = SecretValues()
        self.warnings: list[str] = []
        """The warnings from building and rendering this snapshot."""

    @abstractmethod
    def render_with_canaries(self, owner: Owner) -> list[Resource] | None:
        """Return the objects of `owner` rendered with canary values for the Secrets' values, or None on failure."""

    @abstractmethod
    def get_changed_inputs(self, owner: Owner) -> set[str]:
        """Return the changed files from which the objects of `owner` are built."""

    def list_ancestry(self, owner: Owner) -> list[Owner]:
        """Return `owner`, then its ancestors, nearest first."""
        ancestry = [owner]
        while (parent := self.parents.get(ancestry[-1])) and parent not in ancestry:
            ancestry.append(parent)
        return ancestry

    def get_object_owner(self, resource: Resource) -> Owner:
        """Return the owner that `resource`, a Kustomization, a HelmRelease or a ResourceSet, declares."""
        return Owner(resource.kind, resource.id.namespace or self.default_namespace, resource.id.name)

    def is_expanded(self, resource_set: Resource) -> bool:
        """Return True if the snapshot has the objects that `resource_set` generates."""
        return False

    def is_authored(self, resource: Resource, owner: Owner) -> bool:
        """Return True if the values of `resource`, an object of `owner`, are from the repository's own files."""
        return not (
            owner.kind == "HelmRelease" or resource.is_inflated or (resource.added_by or resource.origin).is_remote
        )

    def get_canary_resources(self, owner: Owner) -> dict[Resource, Resource]:
        """Map each resource of `owner` to its canary. If the canary render fails, warn and map none."""
        resources = self.objects.get(owner, [])
        if not resources or not self.secrets:
            return map_to_self(resources)
        if (canaries := self.render_with_canaries(owner)) is None:
            warn("incomplete-result", f"{owner.redact_fields(self.secrets.redact_text)}: {ALL_REDACTED_WARNING}")
        return pair_renders(resources, canaries or ())

    def filter_changed(self, real_paths: Iterable[str]) -> set[str]:
        """Return the `real_paths` that changed, relative to the repository's root."""
        return self._changed_paths.intersection(
            path.removeprefix(f"{self._checkout.root_directory}/") for path in real_paths
        )


class PlainSnapshot(Snapshot):
    """Kustomizations that are not Flux's, each built as `postrender build` builds it, and loose manifests."""

    def __init__(self, checkout: Checkout, changed_paths: set[str], options: RepositoryOptions) -> None:
        super().__init__(checkout, changed_paths, options)
        self._options = options
        self._files_by_owner = self._discover_files(use_canaries=False)
        self._canary_files_by_owner: dict[Owner, list[ManifestFile]] | None = None
        for owner, files in self._files_by_owner.items():
            self.objects[owner] = [item for file in files for item in file.resources]
            if errors := [file.error for file in files if file.error]:
                self.errors[owner] = "\n".join(errors)
            for file in files:
                self.secrets.update(file.secrets)
            self.parents |= _get_enclosing_kustomizations(
                owner, files[0].kustomization_directory or self._get_display_directory(files[0])
            )
        self.unknown_owners = set(self.errors)

    @property
    def input_paths(self) -> set[str]:
        """The real path of each file that a build read, or that objects were read from."""
        files = (file for files in self._files_by_owner.values() for file in files)
        return {path for file in files for path in (file.path, *file.input_paths)}

    def render_with_canaries(self, owner: Owner) -> list[Resource] | None:
        self._canary_files_by_owner = self._canary_files_by_owner or self._discover_files(use_canaries=True)
        files = self._canary_files_by_owner.get(owner, [])
        return None if any(file.error for file in files) else [item for file in files for item in file.resources]

    def get_changed_inputs(self, owner: Owner) -> set[str]:
        return self.filter_changed(
            path for file in self._files_by_owner.get(owner, ()) for path in (file.path, *file.input_paths)
        )

    def list_kustomization_directories(self, owner: Owner) -> list[str]:
        """Return the real path of the directory of `owner` if it is a kustomization."""
        return [os.path.dirname(file.path) for file in self._files_by_owner[owner] if file.kustomization_directory]

    def _get_display_directory(self, file: ManifestFile) -> str:
        """Return the directory of `file`, starting with the user's PATH as a kustomization's name does."""
        path = self._options.paths[0]
        return os.path.join(path, os.path.relpath(os.path.dirname(file.path), self._checkout.resolve_path(path)))

    def _discover_files(self, use_canaries: bool) -> dict[Owner, list[ManifestFile]]:
        settings = self._options.settings.with_canaries() if use_canaries else self._options.settings
        discovery = EntryDiscovery(self._checkout, self._checkout.root_directory, settings, {}, dialect=Dialect.NATIVE)
        files_by_owner: dict[Owner, list[ManifestFile]] = {}
        for file in discovery.find_manifest_files(self._options.paths):
            if file.resources or (file.error and (file.kustomization_directory or self.filter_changed([file.path]))):
                files_by_owner.setdefault(self._get_owner(file), []).append(file)
        return files_by_owner

    def _get_owner(self, file: ManifestFile) -> Owner:
        if file.kustomization_directory:
            return Owner("kustomization", "", os.path.normpath(file.kustomization_directory))
        return Owner("directory", "", os.path.relpath(os.path.dirname(file.path), self._checkout.root_directory))


def are_resources_equal(old: list[Resource], new: list[Resource]) -> bool:
    return len(old) == len(new) and all(
        tree.is_equal(before.root, after.root) for before, after in zip(old, new, strict=True)
    )


def _get_enclosing_kustomizations(owner: Owner, directory: str) -> dict[Owner, Owner]:
    """Return the chain of kustomizations that would take over the files of `owner`, as parents by child.

    If such a kustomization fails in the other snapshot, the objects of `owner` are unknown there, not removed.
    """
    directory, parents = os.path.normpath(directory), {}
    while True:
        if owner != (parent := Owner("kustomization", "", directory)):
            parents[owner], owner = parent, parent
        if directory == (directory := os.path.dirname(directory) or "."):
            return parents
