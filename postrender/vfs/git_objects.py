"""Files of a git revision or index as a `FileSystem`, read from the object database with no checkout."""

import os
import threading
from collections.abc import Mapping

from postrender.concurrency.build_lock import run_without_build_lock
from postrender.core.file_io import validate_size
from postrender.tools.git_repository import GitRepository, TreeEntry
from postrender.vfs.filesystem import DIRECTORY, FILE, SYMLINK, FileSystem, add_paths, join_path

_BLOBS_PER_CALL = 256


class GitFileSystem(FileSystem):
    """The blobs `entries` of `repository`, by their absolute paths. `commit` is a commit that has them.

    With `applies_filters`, a file has the content that a checkout would write, so it compares with the working tree.
    """

    def __init__(
        self, repository: GitRepository, commit: str, entries: Mapping[str, TreeEntry], applies_filters: bool = True
    ) -> None:
        self._applies_filters = applies_filters
        self.root = repository.root
        self._repository = repository
        self._commit = commit
        self._entries = entries
        self._directories = add_paths({}, entries)
        self._contents: dict[str, bytes] = {}
        self._paths = sorted(entries)
        self._lock = threading.Lock()

    def get_type(self, path: str) -> str | None:
        if entry := self._entries.get(path):
            return SYMLINK if entry.is_symlink else FILE
        return DIRECTORY if path in self._directories else None

    def list_directory(self, path: str, display_path: str) -> dict[str, str]:
        return {name: self.get_type(join_path(path, name)) or DIRECTORY for name in self._directories.get(path, ())}

    def read_file(self, path: str, display_path: str) -> bytes:
        if path not in self._contents:
            run_without_build_lock(lambda: self._load_batch(path))
        validate_size(self._contents[path], display_path)
        return self._contents[path]

    def read_symlink(self, path: str) -> str:
        return os.fsdecode(self.read_file(path, path))

    def _load_batch(self, path: str) -> None:
        """Read `path` and its neighbours, which a build is likely to need next, with one call of git."""
        with self._lock:
            if not self._contents:
                self._repository.fetch_missing_blobs(self._commit, self._entries.values())
            if path not in self._contents:
                start = self._paths.index(path) // _BLOBS_PER_CALL * _BLOBS_PER_CALL
                batch = {name: self._entries[name] for name in self._paths[start : start + _BLOBS_PER_CALL]}
                self._contents |= self._repository.read_blobs(batch, self._applies_filters)
