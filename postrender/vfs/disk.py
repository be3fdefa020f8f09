"""A directory on disk as a `FileSystem`."""

import os
import stat

from postrender.core.errors import FileAccessError
from postrender.core.file_io import read_bytes
from postrender.vfs.filesystem import DIRECTORY, FILE, SPECIAL, SYMLINK, FileSystem, is_within

_TYPES = {stat.S_IFREG: FILE, stat.S_IFDIR: DIRECTORY, stat.S_IFLNK: SYMLINK}


class DiskFileSystem(FileSystem):
    """The whole disk, with the permissions of the user."""

    def get_type(self, path: str) -> str | None:
        try:
            return _TYPES.get(stat.S_IFMT(os.lstat(path).st_mode), SPECIAL)
        except OSError:
            return None

    def list_directory(self, path: str, display_path: str) -> dict[str, str]:
        try:
            with os.scandir(path) as entries:
                return {entry.name: _get_entry_type(entry) for entry in entries}
        except OSError as error:
            raise FileAccessError(f"cannot read the directory {display_path}: {error.strerror}") from None

    def read_file(self, path: str, display_path: str) -> bytes:
        return read_bytes(path, display_path)

    def read_symlink(self, path: str) -> str:
        return os.readlink(path)


class CloneFileSystem(DiskFileSystem):
    """The files under `root`, a fresh clone or an unpacked artifact, without git's metadata."""

    def __init__(self, root: str) -> None:
        self.root = root

    def get_type(self, path: str) -> str | None:
        is_visible = is_within(path, self.root) and ".git" not in path[len(self.root) :].lower().split("/")
        return super().get_type(path) if is_visible else None

    def list_directory(self, path: str, display_path: str) -> dict[str, str]:
        return {name: type_ for name, type_ in super().list_directory(path, display_path).items() if name != ".git"}


DISK = DiskFileSystem()


def _get_entry_type(entry: os.DirEntry[str]) -> str:
    if entry.is_symlink():
        return SYMLINK
    return FILE if entry.is_file() else DIRECTORY if entry.is_dir() else SPECIAL
