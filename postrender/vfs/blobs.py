"""The files of a working tree with the bytes that git stores, instead of the bytes that it checks out.

source-controller clones with go-git (git/gogit/clone.go in fluxcd/pkg), which applies no attribute and no filter.
"""

from functools import cached_property
lazy import hashlib

from postrender.concurrency.build_lock import run_without_build_lock
from postrender.vfs.filesystem import FileSystem
from postrender.vfs.subset import ProxyFileSystem
from postrender.vfs.working_tree import WorkingTree
lazy from postrender.vfs.git_objects import GitFileSystem

_LINE_ENDING_ATTRIBUTES = frozenset(("crlf", "eol", "text"))
_CONTENT_ATTRIBUTES = frozenset(("filter", "ident", "working-tree-encoding"))
_SHA1_ID_LENGTH = 40


class BlobFileSystem(ProxyFileSystem):
    """`filesystem`, in which each file of `working_tree` has the content that a commit of it would have."""

    def __init__(self, filesystem: FileSystem, working_tree: WorkingTree) -> None:
        super().__init__(filesystem)
        self._readers = {tree.repository.root: _BlobReader(tree) for tree in working_tree.walk()}

    def read_file(self, path: str, display_path: str) -> bytes:
        content, directory = super().read_file(path, display_path), path
        while directory and directory not in self._readers:
            directory = directory.rpartition("/")[0]
        reader = self._readers.get(directory or "/")
        return reader.read_blob(path, display_path, content) if reader else content


class _BlobReader:
    """The blobs of one repository. git is called only if a file differs from its blob in the index."""

    def __init__(self, working_tree: WorkingTree) -> None:
        self._working_tree = working_tree
        self._repository = working_tree.repository
        self._converted_blobs: dict[str, bytes] = {}

    def read_blob(self, path: str, display_path: str, content: bytes) -> bytes:
        """Return the blob for the file `path`, which has `content` on disk."""
        entry = self._working_tree.index.get(path)
        if entry and entry.object_id == _compute_object_id(content, len(entry.object_id)):
            return content
        if entry and run_without_build_lock(lambda: path not in self._working_tree.modified_paths):
            return self._index_filesystem.read_file(path, display_path)
        if path not in self._converted_blobs and run_without_build_lock(lambda: self._is_converted(path, content)):
            self._converted_blobs[path] = run_without_build_lock(lambda: self._repository.convert_to_blob(path, entry))
        return self._converted_blobs.get(path, content)

    def _is_converted(self, path: str, content: bytes) -> bool:
        """Return True if `git add` may change `content`. See convert_to_git in git's convert.c."""
        if (attributes := self._attributes.get(path)) is None:
            return False
        return not _CONTENT_ATTRIBUTES.isdisjoint(attributes) or (
            b"\r\n" in content and (not _LINE_ENDING_ATTRIBUTES.isdisjoint(attributes) or self._has_autocrlf)
        )

    @cached_property
    def _attributes(self) -> dict[str, set[str]]:
        """The names of the attributes of each modified or untracked file."""
        return self._repository.list_attributes(self._working_tree.modified_paths | self._working_tree.untracked_paths)

    @cached_property
    def _has_autocrlf(self) -> bool:
        return self._repository.run("config", "--default=false", "--get", "core.autocrlf").strip() != "false"

    @cached_property
    def _index_filesystem(self) -> FileSystem:
        entries = {path: entry for path, entry in self._working_tree.index.items() if not entry.is_submodule}
        return GitFileSystem(self._repository, "HEAD", entries, applies_filters=False)


def _compute_object_id(content: bytes, id_length: int) -> str:
    algorithm = "sha1" if id_length == _SHA1_ID_LENGTH else "sha256"
    return hashlib.new(algorithm, b"blob %d\0%b" % (len(content), content), usedforsecurity=False).hexdigest()
