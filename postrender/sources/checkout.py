"""The git working tree that contains the paths which a user gives."""

import os
import re
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property

from postrender.config.dialect import Dialect
from postrender.core.errors import InputError
from postrender.core.file_io import decode_text
from postrender.tools.git_repository import GitRepository
from postrender.vfs.blobs import BlobFileSystem
from postrender.vfs.directory import ANY_FILE_URL, AccessPolicy, Directory
from postrender.vfs.disk import DISK
from postrender.vfs.file_tree import FileTree, TreeFile, load_tree
from postrender.vfs.filesystem import DIRECTORY, FILE, SYMLINK, FileSystem, is_within, resolve_path
from postrender.vfs.overlay import OverlayFileSystem
from postrender.vfs.sourceignore import apply_sourceignore
from postrender.vfs.subset import PrunedFileSystem, SubsetFileSystem
from postrender.vfs.working_tree import WorkingTree

_NOT_IN_REPOSITORY = "; only files that git tracks or does not ignore are read"


def find_repository_root(paths: list[str]) -> str:
    """Return the root of the working tree that contains `paths` (by default, the current directory), or ""."""
    return next(filter(None, (_find_root(_resolve_user_path(path)) for path in paths or ["."])), "")


def _resolve_user_path(path: str) -> str:
    """Like `os.path.realpath`, but refuse a symlink that leaves the working tree which contains it."""
    resolved_path = "/" if os.path.isabs(path) else os.getcwd()
    for name in path.split("/"):
        parent, resolved_path = resolved_path, os.path.realpath(os.path.join(resolved_path, name))
        root = _find_root(parent) if os.path.islink(os.path.join(parent, name)) else ""
        if root and not is_within(resolved_path, root):
            raise InputError(f"{path} is a symlink out of the repository at {root}; give its target instead")
    return resolved_path


def _find_root(directory: str) -> str:
    while not os.path.exists(os.path.join(directory, ".git")):
        if directory == os.sep:
            return ""
        directory = os.path.dirname(directory)
    return directory


class Checkout:
    def __init__(self, root_directory: str, is_as_committed: bool = False) -> None:
        """With `is_as_committed`, the files are those of a branch that anyone may have written."""
        self.root_directory = root_directory
        self.is_as_committed = is_as_committed
        self.file_url_prefixes: tuple[str, ...] = () if is_as_committed else ANY_FILE_URL
        self.locate_copy: Callable[[str], tuple[FileSystem, str] | None] = lambda _: None
        """Returns the filesystem and the path that --source gives for a URL in a kustomization, if any."""
        self._source_trees: dict[str, tuple[FileTree, FileTree]] = {}

    def prestart_listing(self, includes_modified: bool = False) -> AbstractContextManager[None]:
        """Return a context in which git already lists the files for `working_tree`, during other work."""
        if not self.root_directory or "working_tree" in vars(self):
            return nullcontext()
        return GitRepository(self.root_directory).prestart_listing(includes_modified)

    @cached_property
    def working_tree(self) -> WorkingTree:
        return WorkingTree(self.root_directory)

    @cached_property
    def filesystem(self) -> FileSystem:
        """The files that a commit of everything would contain."""
        return self.working_tree.filesystem

    @cached_property
    def blob_filesystem(self) -> FileSystem:
        """Like `filesystem`, with the bytes that git stores, which are those that Flux reads."""
        return BlobFileSystem(self.filesystem, self.working_tree)

    @cached_property
    def submodule_paths(self) -> set[str]:
        return self.working_tree.submodule_paths if self.root_directory else set()

    @cached_property
    def files(self) -> FileTree:
        return load_tree(self.filesystem, self.root_directory, os.path.relpath(self.root_directory))

    def locate(self, path: str) -> tuple[FileSystem, str]:
        """Return the filesystem that serves the user's `path`, and the resolved path.

        That is the disk if the user names something that git ignores, or that is outside the repository. A symlink
        in the repository leads to neither.
        """
        resolved_path, names = "/" if os.path.isabs(path) else os.getcwd(), path.split("/")
        for index, name in enumerate(names):
            child = os.path.normpath(os.path.join(resolved_path, name))
            if not self._is_versioned(child):
                resolved_path = os.path.realpath(child)
            elif self.filesystem.get_type(child) == SYMLINK:
                return self.filesystem, resolve_path(self.filesystem, resolved_path, "/".join(names[index:]))
            else:
                resolved_path = child
        is_absent = self.contains(resolved_path) and not os.path.exists(resolved_path)
        return self.filesystem if is_absent or self._is_versioned(resolved_path) else DISK, resolved_path

    def resolve_path(self, path: str) -> str:
        return self.locate(path)[1]

    def exists(self, path: str) -> bool:
        """Return True if this version of the repository has a file or directory at the user's `path`."""
        filesystem, resolved_path = self.locate(path)
        if filesystem is DISK and self.is_as_committed:
            raise InputError(f"git ignores {path}, so it has no base to compare with; use `diff OLD NEW`")
        return filesystem.get_type(resolved_path) is not None

    def read_text(self, path: str) -> str:
        filesystem, resolved_path = self.locate(path)
        if filesystem is not DISK and filesystem.get_type(resolved_path) != FILE:
            raise InputError(f"{path} does not exist{_NOT_IN_REPOSITORY}")
        # On disk, `path` may be a pipe such as /dev/fd/63, which has no resolved path.
        return decode_text(filesystem.read_file(path if filesystem is DISK else resolved_path, path), path)

    def load_source_tree(self, filesystem: FileSystem, path: str) -> FileTree:
        """Return the directory `path` of `filesystem`, which stands for a source and may be outside the checkout."""
        if filesystem.get_type(path) != DIRECTORY:
            raise InputError(f"--source: {os.path.relpath(path)} is not a directory")
        is_cached = path == self.root_directory and filesystem is self.filesystem
        return self.files if is_cached else load_tree(filesystem, path, os.path.relpath(path))

    def load_git_tree(self, filesystem: FileSystem, path: str, has_submodules: bool) -> FileTree:
        """Like `load_source_tree`, but return the files as source-controller clones them from a GitRepository."""
        if filesystem is not DISK:
            filesystem, submodule_paths = self.blob_filesystem, self.submodule_paths
        elif os.path.exists(os.path.join(path, ".git")):
            working_tree = WorkingTree(path)
            filesystem, submodule_paths = BlobFileSystem(DISK, working_tree), working_tree.submodule_paths
        else:
            submodule_paths = set()
        filesystem = filesystem if has_submodules else _prune_submodules(filesystem, submodule_paths, path)
        return self.load_source_tree(filesystem, path)

    def add_chart_archives(self, filesystem: FileSystem, directory: str) -> FileSystem:
        """Return `filesystem` with the git-ignored chart archives in `directory`, and in its charts' charts/.

        `helm pull` and `helm dependency build` put them there, and repositories rarely commit them.
        """
        filesystem = self._add_ignored_archives(filesystem, lambda path: os.path.dirname(path) == directory)
        return self._add_chart_dependencies(filesystem, directory)

    def allow_file_urls(self, source_targets: Iterable[str]) -> None:
        """Let the repository name the `file://` URLs among the targets of --source."""
        if self.is_as_committed:
            self.file_url_prefixes = tuple(target for target in source_targets if target.startswith("file://"))

    def contains(self, resolved_path: str) -> bool:
        return bool(self.root_directory) and is_within(resolved_path, self.root_directory)

    def has_remote(self, url: str) -> bool:
        return bool(self.root_directory) and normalize_git_url(url) in self._remotes

    def find_tracking_ref(self, url: str, branch: str) -> str:
        """Return the ref in which `git fetch` stored `branch` of the remote at `url`, with all its files, or ""."""
        refs = (f"refs/remotes/{name}/{branch}" for name in self._remotes.get(normalize_git_url(url), ()))
        return next((ref for ref in refs if ref in self._branch_refs), "")

    @cached_property
    def default_branches(self) -> set[str]:
        """The branch that is checked out, and the remotes' default branches, or else `main` and `master`."""
        current_branch = self.working_tree.repository.run("branch", "--show-current").strip()
        remote_heads = {target.split("/", 3)[-1] for target in self._branch_refs.values() if target}
        return {current_branch, *(remote_heads or ("main", "master"))}

    def open_directory(
        self, path: str, restricted: bool, dialect: Dialect, has_submodules: bool = True, is_archive: bool = False
    ) -> Directory:
        """Open the user's `path`. In Flux's dialect, a kustomization may read any blob of the repository.

        Without `has_submodules`, each submodule is empty, unless `path` is in it. With `is_archive`, the files have
        their checked-out bytes instead, as in an OCI artifact or a bucket.
        """
        filesystem, resolved_path = self.locate(path)
        if dialect is Dialect.FLUX and filesystem is not DISK and not is_archive:
            filesystem = self.blob_filesystem
        if not has_submodules and filesystem is not DISK:
            filesystem = _prune_submodules(filesystem, self.submodule_paths, resolved_path)
        shared_directory = self.root_directory if dialect is Dialect.FLUX and self.contains(resolved_path) else ""
        hint = "" if filesystem is DISK else _NOT_IN_REPOSITORY
        policy = AccessPolicy(
            restricted,
            shared_directory,
            self.file_url_prefixes,
            missing_file_hint=hint,
            add_chart_dependencies=self._add_chart_dependencies,
            locate_copy=self.locate_copy,
        )
        return Directory(filesystem, resolved_path, path, policy)

    def is_ignored(self, path: str, root: str) -> bool:
        """Return True if Flux would leave the file `path` out of a source that starts at `root`."""
        if not root or not is_within(path, root):
            return False
        if root not in self._source_trees:
            files = self.load_source_tree(*self.locate(root))
            self._source_trees[root] = files, apply_sourceignore(files)
        file, kept_file = (view.get(os.path.relpath(path, root)) for view in self._source_trees[root])
        return isinstance(file, TreeFile) and kept_file is None

    def _add_chart_dependencies(self, filesystem: FileSystem, directory: str) -> FileSystem:
        return self._add_ignored_archives(
            filesystem, lambda path: is_within(path, directory) and self._is_current_dependency(path)
        )

    def _add_ignored_archives(self, filesystem: FileSystem, is_included: Callable[[str], bool]) -> FileSystem:
        if filesystem is DISK:
            return filesystem
        archives = SubsetFileSystem(DISK, self.root_directory, filter(is_included, self._ignored_archives))
        return OverlayFileSystem(filesystem, archives, root=self.root_directory)

    def _is_versioned(self, path: str) -> bool:
        return self.contains(path) and self.filesystem.get_type(path) is not None

    def _is_current_dependency(self, archive_path: str) -> bool:
        return os.path.basename(os.path.dirname(archive_path)) == "charts"

    @cached_property
    def _ignored_archives(self) -> list[str]:
        return self.working_tree.repository.list_ignored_paths("*.tgz")

    @cached_property
    def _remotes(self) -> dict[str, list[str]]:
        """The names of the remotes by normalized URL. Those of a partial clone, which lacks files, are omitted."""
        names_by_url: dict[str, list[str]] = {}
        for line in self.working_tree.repository.run("remote", "-v").splitlines():
            name, _, description = line.partition("\t")
            url, _, usage = description.rpartition(" (")
            names_by_url.setdefault(normalize_git_url(url), []).extend([name] if usage == "fetch)" else [])
        return names_by_url

    @cached_property
    def _branch_refs(self) -> dict[str, str]:
        """The remote-tracking refs, each with its target if it is symbolic."""
        output = self.working_tree.repository.run("for-each-ref", "--format=%(refname) %(symref)", "refs/remotes")
        return dict(line.partition(" ")[::2] for line in output.splitlines())


def _prune_submodules(filesystem: FileSystem, submodule_paths: set[str], kept_path: str) -> FileSystem:
    """Return `filesystem` with an empty directory for each of `submodule_paths` that does not contain `kept_path`."""
    pruned_paths = [path for path in submodule_paths if not is_within(kept_path, path)]
    return PrunedFileSystem(filesystem, pruned_paths) if pruned_paths else filesystem


def normalize_git_url(url: str) -> str:
    """Return the host and path of `url`, which are the same over HTTPS and SSH."""
    match = re.fullmatch(r"(?:\w+://)?(?:[^@/]*@)?([^:/]*)(?::\d+(?=/))?[:/]*(.*?)(?:\.git)?/*", url.lower())
    return f"{match[1]}/{match[2]}" if match else url
