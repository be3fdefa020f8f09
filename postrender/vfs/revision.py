"""A git commit as a `FileSystem`, at the same paths as the working tree that it is compared with."""

import os

from postrender.core.errors import PostrenderError
from postrender.tools.git_repository import GitRepository, TreeEntry
from postrender.tools.process import ProgramError
from postrender.vfs.filesystem import FILE, SYMLINK, FileSystem
from postrender.vfs.git_objects import GitFileSystem
from postrender.vfs.overlay import OverlayFileSystem
from postrender.vfs.subset import SubsetFileSystem
from postrender.vfs.working_tree import WorkingTree


class GitRevision:
    """The files of `commit`. Those that `working_tree` has unchanged are read from there."""

    def __init__(self, working_tree: WorkingTree, working_blobs: FileSystem, commit: str) -> None:
        """`working_blobs` has the files of `working_tree` with the bytes that git stores."""
        self.changed_paths: set[str] = set()
        """The absolute path of each file that differs between the two, or that only one of them has."""
        self.unreadable_submodules: dict[str, str] = {}
        """Why a submodule whose commit changed cannot be compared, by its absolute path."""
        self.submodule_paths: set[str] = set()
        self._working_filesystem = working_tree.filesystem
        self._working_blobs = working_blobs
        self._unchanged_paths: list[str] = []
        self._layers: list[FileSystem] = []
        self._blob_layers: list[FileSystem] = []
        self._compare(working_tree, commit, working_tree.repository.list_tree(commit))
        self.filesystem = self._add_unchanged_files(self._layers, self._working_filesystem)
        self.blob_filesystem = self._add_unchanged_files(self._blob_layers, self._working_blobs)
        """Like `filesystem`, with the bytes that git stores."""

    def _add_unchanged_files(self, layers: list[FileSystem], working_filesystem: FileSystem) -> FileSystem:
        root = working_filesystem.root
        return OverlayFileSystem(*layers, SubsetFileSystem(working_filesystem, root, self._unchanged_paths), root=root)

    def _compare(self, working_tree: WorkingTree, commit: str, entries: dict[str, TreeEntry]) -> None:
        index = working_tree.index
        modified_paths = set(working_tree.modified_paths)
        # git looks through a symlink that has replaced a tracked directory, and finds the files unmodified.
        symlinks = tuple(f"{path}/" for path in working_tree.untracked_paths if os.path.islink(path))
        modified_paths.update(path for path in entries if path.startswith(symlinks))
        blobs = {path: entry for path, entry in entries.items() if not entry.is_submodule}
        differing_blobs = {
            path: entry for path, entry in blobs.items() if path in modified_paths or index.get(path) != entry
        }
        self._unchanged_paths += blobs.keys() - differing_blobs.keys()
        self.submodule_paths |= entries.keys() - blobs.keys()
        layer = GitFileSystem(working_tree.repository, commit, differing_blobs)
        blob_layer = GitFileSystem(working_tree.repository, commit, differing_blobs, applies_filters=False)
        self._layers.append(layer)
        self._blob_layers.append(blob_layer)
        added_paths = (path for path in working_tree.list_paths() if path not in blobs)
        self.changed_paths.update(path for path in added_paths if _is_file(self._working_filesystem, path))
        for path, entry in differing_blobs.items():
            # An edit in the working tree may undo a committed change, which only the contents can show.
            if path in modified_paths or path not in index:
                pairs = ((layer, self._working_filesystem), (blob_layer, self._working_blobs))
                is_equal = all(_has_equal_file(*pair, path) for pair in pairs)
            else:
                is_equal = index[path].has_same_content(entry)
            self.changed_paths.update(() if is_equal else (path,))
        for path in {path for tree in (entries, index) for path, entry in tree.items() if entry.is_submodule}:
            old_commit, new_commit = (_get_submodule_commit(tree, path) for tree in (entries, index))
            self._compare_submodule(path, working_tree.submodules.get(path), old_commit, new_commit)

    def _compare_submodule(self, path: str, submodule: WorkingTree | None, old_commit: str, new_commit: str) -> None:
        if submodule is None:
            if old_commit != new_commit:
                remedy = "run `git submodule update --init`" if new_commit else "the branch removes it"
                self.unreadable_submodules[path] = f"the submodule is not checked out; {remedy}"
            elif old_commit:
                self._unchanged_paths.append(path)
            return
        if old_commit != new_commit and not _is_checked_out(submodule.repository, new_commit):
            self.unreadable_submodules[path] = "the submodule is at another commit; run `git submodule update`"
        try:
            entries = submodule.repository.list_tree(old_commit) if old_commit else {}
        except ProgramError:
            self.unreadable_submodules[path] = f"the submodule lacks the base's commit; fetch {old_commit} in it"
            self._unchanged_paths += (file for tree in submodule.walk() for file in tree.list_paths())
        else:
            self._compare(submodule, old_commit, entries)


def _has_equal_file(layer: FileSystem, working_filesystem: FileSystem, path: str) -> bool:
    type_ = layer.get_type(path)
    if type_ != working_filesystem.get_type(path):
        return False
    if type_ == SYMLINK:
        return layer.read_symlink(path) == working_filesystem.read_symlink(path)
    display_path = os.path.relpath(path)
    try:
        return layer.read_file(path, display_path) == working_filesystem.read_file(path, display_path)
    except ProgramError:
        raise
    except PostrenderError:  # The file is too large or unreadable, which is an error only if a build reads it.
        return False


def _is_file(filesystem: FileSystem, path: str) -> bool:
    return filesystem.get_type(path) in (FILE, SYMLINK)


def _get_submodule_commit(entries: dict[str, TreeEntry], path: str) -> str:
    return entries[path].object_id if path in entries and entries[path].is_submodule else ""


def _is_checked_out(repository: GitRepository, commit: str) -> bool:
    return repository.run("rev-parse", "HEAD").strip() == commit
