"""Files in memory as a `FileSystem`."""

lazy from typing import SupportsBytes

from postrender.vfs.filesystem import DIRECTORY, FILE, FileSystem, add_paths, join_path


class MemoryFileSystem(FileSystem):
    """A file's content is bytes, or parsed data that is serialized only if something reads the file as bytes."""

    def __init__(self) -> None:
        self._contents: dict[str, bytes | SupportsBytes] = {}
        self._directories: dict[str, set[str]] = {"/": set()}

    def mount_file(self, path: str, content: bytes | SupportsBytes) -> None:
        """Put `content` at `path`. Only the code that sets up a build calls this."""
        self._contents[path] = content
        add_paths(self._directories, [path])

    def get_type(self, path: str) -> str | None:
        return FILE if path in self._contents else DIRECTORY if path in self._directories else None

    def list_directory(self, path: str, display_path: str) -> dict[str, str]:
        names = self._directories.get(path, ())
        return {name: FILE if join_path(path, name) in self._contents else DIRECTORY for name in names}

    def read_file(self, path: str, display_path: str) -> bytes:
        return bytes(self._contents[path])

    def get_parsed_content(self, path: str) -> object:
        content = self._contents.get(path)
        return None if isinstance(content, bytes) else content
