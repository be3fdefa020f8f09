"""The repository as it was at its merge base with a revision."""

import os
from functools import cached_property

from postrender.core.errors import InputError, format_truncated_list, warn
from postrender.sources.checkout import Checkout
from postrender.tools.git_repository import GitRepository
from postrender.tools.process import ProgramError
from postrender.vfs.filesystem import FILE, FileSystem, add_paths, join_path
from postrender.vfs.git_objects import GitFileSystem
from postrender.vfs.revision import GitRevision
from postrender.vfs.working_tree import WorkingTree


class BaseCheckout(Checkout):
    """The merge base, at the same paths as `working`. Files are read from git's objects, so none is checked out."""

    def __init__(self, working: Checkout, revision: str) -> None:
        super().__init__(working.root_directory, is_as_committed=True)
        self._working = working
        with working.prestart_listing(includes_modified=True):
            commit, merge_base = _find_merge_base(GitRepository(self.root_directory), revision)
            self.working_tree = working.working_tree
            for base_commit in {commit, merge_base}:
                _hide_formerly_ignored_files(self.working_tree, base_commit)
            self._revision = GitRevision(self.working_tree, working.blob_filesystem, merge_base)
        self.changed_paths = {os.path.relpath(path, self.root_directory) for path in self._revision.changed_paths}
        """The path from the root of each file that differs from the base, uncommitted and new ones included."""
        submodules = self._revision.unreadable_submodules
        self.unreadable_submodules = {
            os.path.relpath(path, self.root_directory): submodules[path] for path in submodules
        }
        """Why a changed submodule cannot be compared, by its path from the root."""

    @cached_property
    def filesystem(self) -> FileSystem:
        return self._revision.filesystem

    @cached_property
    def blob_filesystem(self) -> FileSystem:
        return self._revision.blob_filesystem

    @cached_property
    def submodule_paths(self) -> set[str]:
        return self._revision.submodule_paths

    def has_remote(self, url: str) -> bool:
        return self._working.has_remote(url)

    def _is_versioned(self, path: str) -> bool:
        """Return True also if only the working tree has `path`, which the base must not read from the disk."""
        return super()._is_versioned(path) or self._working._is_versioned(path)

    def _is_current_dependency(self, archive_path: str) -> bool:
        """Return True if `archive_path`, which was fetched for the working tree's Chart.yaml, is valid at the base."""
        chart = os.path.dirname(os.path.dirname(archive_path))
        metadata_paths = [f"{chart}/{name}" for name in ("Chart.yaml", "Chart.lock", "requirements.yaml")]
        if not (
            super()._is_current_dependency(archive_path) and self._revision.changed_paths.isdisjoint(metadata_paths)
        ):
            return False
        # The archive of a file:// dependency was packed from the working tree, so it would hide a change to that chart.
        return not self._changed_charts - {chart} or not any(
            self.filesystem.get_type(path) == FILE and b"file://" in self.filesystem.read_file(path, path)
            for path in metadata_paths
        )

    @cached_property
    def _changed_charts(self) -> set[str]:
        """The absolute path of each chart of the base that contains a changed file."""
        directories = add_paths({}, self._revision.changed_paths)
        return {path for path in directories if self.filesystem.get_type(join_path(path, "Chart.yaml"))}


def _hide_formerly_ignored_files(working_tree: WorkingTree, commit: str) -> None:
    """Hide the untracked files that `commit` ignores, or a branch could expose one by editing .gitignore."""
    if not working_tree.untracked_paths:
        return
    repository = working_tree.repository
    entries = {path: entry for path, entry in repository.list_tree(commit).items() if path.endswith("/.gitignore")}
    filesystem = GitFileSystem(repository, commit, entries)
    ignore_files = {path: filesystem.read_file(path, path) for path in entries if not entries[path].is_submodule}
    if ignore_files and (hidden_paths := repository.find_ignored_paths(working_tree.untracked_paths, ignore_files)):
        working_tree.untracked_paths -= hidden_paths
        names = format_truncated_list(sorted(map(os.path.relpath, hidden_paths)), 3)
        warn(
            "incomplete-result",
            f"these untracked files are not read, as the base's .gitignore ignores them: {names}; `git add` them",
        )


def _find_merge_base(repository: GitRepository, revision: str) -> tuple[str, str]:
    """Return the commit that `revision` names, and its merge base with HEAD."""
    try:
        commit = repository.run(
            "rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{commit}}"
        ).strip()
    except ProgramError:
        branch, is_shallow = revision.removeprefix("origin/"), repository.is_shallow()
        fetch_command = f"git fetch {'--unshallow ' if is_shallow else ''}origin {branch}:refs/remotes/origin/{branch}"
        if revision == "HEAD":
            remedy = "the current branch is empty, so commit first"
        elif any(operator in revision for operator in "~^@"):
            remedy = "this clone is shallow, so run `git fetch --unshallow`" if is_shallow else "see `git log`"
        else:
            remedy = f"if it is a branch, run `{fetch_command}` and pass --base origin/{branch}"
        raise InputError(f"--base: this clone has no commit {revision}; {remedy}") from None
    try:
        return commit, repository.run("merge-base", "HEAD", commit).strip()
    except ProgramError:
        is_shallow = repository.is_shallow()
        remedy = "this clone is shallow, so run `git fetch --unshallow`" if is_shallow else "pass a related branch"
        raise InputError(f"--base: HEAD shares no history with {revision}; {remedy}") from None
