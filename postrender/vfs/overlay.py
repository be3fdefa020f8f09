"""Filesystems layered on one another."""

from postrender.vfs.filesystem import DIRECTORY, FileSystem


class OverlayFileSystem(FileSystem):
    """The first of `layers` that has a path supplies it, and directories are merged."""

    def __init__(self, *layers: FileSystem, root: str) -> None:
        self._layers = layers
        self.root = root

    def get_type(self, path: str) -> str | None:
        for layer in self._layers:
            if type_ := layer.get_type(path):
                return type_
        return None

    def list_directory(self, path: str, display_path: str) -> dict[str, str]:
        entries: dict[str, str] = {}
        for layer in reversed(self._layers):
            if layer.get_type(path) == DIRECTORY:
                entries |= layer.list_directory(path, display_path)
        return entries

    def read_file(self, path: str, display_path: str) -> bytes:
        return self._find_layer(path).read_file(path, display_path)

    def read_symlink(self, path: str) -> str:
        return self._find_layer(path).read_symlink(path)

    def get_parsed_content(self, path: str) -> object:
        return self._find_layer(path).get_parsed_content(path)

    def _find_layer(self, path: str) -> FileSystem:
        return next((layer for layer in self._layers[:-1] if layer.get_type(path)), self._layers[-1])
