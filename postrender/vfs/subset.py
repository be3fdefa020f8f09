"""Views of another `FileSystem` that have only some of its paths."""

from collections.abc import Iterable

from postrender.vfs.filesystem import FileSystem, add_paths, is_within


class ProxyFileSystem(FileSystem):
    """A base class that forwards every call to `filesystem`."""

    def __init__(self, filesystem: FileSystem) -> None:
        self.root = filesystem.root
        self._filesystem = filesystem

    def get_type(self, path: str) -> str | None:
        return self._filesystem.get_type(path)

    def list_directory(self, path: str, display_path: str) -> dict[str, str]:
        return self._filesystem.list_directory(path, display_path)

    def read_file(self, path: str, display_path: str) -> bytes:
        return self._filesystem.read_file(path, display_path)

    def read_symlink(self, path: str) -> str:
        return self._filesystem.read_symlink(path)


class SubsetFileSystem(ProxyFileSystem):
    """Only `paths` of `filesystem`, and their parent directories up to `root`. Each directory is listed once."""

    def __init__(self, filesystem: FileSystem, root: str, paths: Iterable[str]) -> None:
        super().__init__(filesystem)
        self.root = root
        self._directories = add_paths({}, paths)
        self._listings: dict[str, dict[str, str]] = {}

    def get_type(self, path: str) -> str | None:
        parent, _, name = path.rpartition("/")
        is_allowed = path == self.root or (
            name in self._directories.get(parent or "/", ()) and is_within(path, self.root)
        )
        if not is_allowed:
            return None
        return self._listings.get(parent, {}).get(name) or self._filesystem.get_type(path)

    def list_directory(self, path: str, display_path: str) -> dict[str, str]:
        if path not in self._listings:
            allowed_names = self._directories.get(path, ())
            entries = self._filesystem.list_directory(path, display_path)
            self._listings[path] = {name: type_ for name, type_ in entries.items() if name in allowed_names}
        return self._listings[path].copy()


class PrunedFileSystem(ProxyFileSystem):
    """`filesystem`, in which each of `directories` is empty."""

    def __init__(self, filesystem: FileSystem, directories: Iterable[str]) -> None:
        super().__init__(filesystem)
        self._prefixes = tuple(f"{path}/" for path in directories)

    def get_type(self, path: str) -> str | None:
        return None if path.startswith(self._prefixes) else self._filesystem.get_type(path)

    def list_directory(self, path: str, display_path: str) -> dict[str, str]:
        return {} if f"{path}/".startswith(self._prefixes) else self._filesystem.list_directory(path, display_path)
