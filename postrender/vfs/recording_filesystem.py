"""A view of a `FileSystem` that records every look-up, to test later whether another gives the same results."""

from collections.abc import Container

from postrender.vfs.filesystem import DIRECTORY, FileSystem
from postrender.vfs.subset import ProxyFileSystem


class RecordingFileSystem(ProxyFileSystem):
    def __init__(self, filesystem: FileSystem) -> None:
        super().__init__(filesystem)
        self._types: dict[str, str | None] = {}
        self._listings: dict[str, dict[str, str]] = {}
        self._read_paths: set[str] = set()

    def get_type(self, path: str) -> str | None:
        if path not in self._types:
            self._types[path] = self._filesystem.get_type(path)
        return self._types[path]

    def list_directory(self, path: str, display_path: str) -> dict[str, str]:
        self._listings[path] = self._filesystem.list_directory(path, display_path)
        return self._listings[path].copy()

    def read_file(self, path: str, display_path: str) -> bytes:
        self._read_paths.add(path)
        return self._filesystem.read_file(path, display_path)

    def read_symlink(self, path: str) -> str:
        self._read_paths.add(path)
        return self._filesystem.read_symlink(path)

    def matches_filesystem(self, other: FileSystem, changed_paths: Container[str]) -> bool:
        """Return True if `other` gives the same results. `changed_paths` are the paths with other contents."""
        return (
            not any(path in changed_paths for path in self._read_paths)
            and all(other.get_type(path) == type_ for path, type_ in self._types.items())
            and all(
                other.get_type(path) == DIRECTORY and other.list_directory(path, path) == entries
                for path, entries in self._listings.items()
            )
        )
