"""A git working tree as a `FileSystem`: its tracked files and its untracked, unignored files."""

import os
from collections.abc import Iterator
from functools import cached_property

from postrender.tools.git_repository import GitRepository
from postrender.vfs.disk import DISK
from postrender.vfs.filesystem import FileSystem
from postrender.vfs.overlay import OverlayFileSystem
from postrender.vfs.subset import SubsetFileSystem
lazy from postrender.vfs.git_objects import GitFileSystem


class WorkingTree:
    """Every path is absolute. A file that a sparse checkout omits is read from the index."""

    def __init__(self, root: str) -> None:
        self.repository = GitRepository(root)
        listing = self.repository.list_files()
        self.index, self.untracked_paths = listing.entries, listing.untracked_paths
        self._nested_repositories = listing.nested_repositories
        self.omitted_paths = {path for path in listing.skipped_paths if not os.path.lexists(path)}
        self.unchecked_paths = (listing.skipped_paths | listing.assumed_unchanged_paths) - self.omitted_paths
        """Those that git never reports as modified, whatever their content on disk."""
        self.submodules = {
            path: WorkingTree(path)
            for path, entry in self.index.items()
            if entry.is_submodule and os.path.exists(f"{path}/.git") and os.path.realpath(path) == path
        }
        """Those that are checked out."""

    @cached_property
    def filesystem(self) -> FileSystem:
        root = self.repository.root
        layers = [layer for working_tree in self.walk() for layer in working_tree._create_index_layers()]
        disk_layer = SubsetFileSystem(DISK, root, (path for tree in self.walk() for path in tree.list_paths()))
        return OverlayFileSystem(disk_layer, *layers, root=root) if layers else disk_layer

    @cached_property
    def submodule_paths(self) -> set[str]:
        """The submodules at any depth, whether or not they are checked out."""
        return {path for tree in self.walk() for path, entry in tree.index.items() if entry.is_submodule}

    @cached_property
    def modified_paths(self) -> frozenset[str]:
        """The tracked paths whose file may differ from the index."""
        return frozenset(self.repository.list_modified_paths() | self.unchecked_paths)

    def list_paths(self) -> list[str]:
        return [*self.index, *self.untracked_paths]

    def list_unread_directories(self) -> dict[str, str]:
        """Return the reason and the remedy for each directory whose files are missing from `filesystem`."""
        reasons = {}
        for tree in self.walk():
            for path in tree._nested_repositories:
                reasons[path] = "it is an untracked git repository; add it as a submodule, or make git ignore it"
            for path, entry in tree.index.items():
                if entry.is_submodule and path not in tree.submodules:
                    reasons[path] = "the submodule is not checked out; run `git submodule update --init`"
        return reasons

    def walk(self) -> Iterator[WorkingTree]:
        """Yield this working tree and those of its submodules, at any depth."""
        yield self
        for submodule in self.submodules.values():
            yield from submodule.walk()

    def _create_index_layers(self) -> list[FileSystem]:
        blobs = {path: self.index[path] for path in self.omitted_paths if not self.index[path].is_submodule}
        return [GitFileSystem(self.repository, "HEAD", blobs)] if blobs else []
