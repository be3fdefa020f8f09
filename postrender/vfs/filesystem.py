"""The read-only `FileSystem` protocol, and the functions for its paths."""

lazy from collections.abc import Iterable

from postrender.core.errors import ConfigError

type PathIndex = dict[str, set[str]]
"""The names of each directory's entries, by the directory's path."""

FILE = "file"
DIRECTORY = "directory"
SYMLINK = "symlink"
SPECIAL = "special"
"""A device, a socket or a pipe."""

_MAX_SYMLINKS = 40


class FileSystem:
    """Every `path` is absolute and normalized, and no method follows a symlink: `resolve_path` does.

    This is a base class because importing `typing.Protocol` would slow the filter's start-up.
    """

    root = "/"
    """The directory that no path or symlink may leave."""

    def get_type(self, path: str) -> str | None:
        """Return FILE, DIRECTORY, SYMLINK or SPECIAL, or None if `path` does not exist."""
        raise NotImplementedError

    def list_directory(self, path: str, display_path: str) -> dict[str, str]:
        """Return the type of each entry of the directory `path`, by name. Errors name `display_path`."""
        raise NotImplementedError

    def read_file(self, path: str, display_path: str) -> bytes:
        """Return the content of the file `path`. Errors name `display_path`."""
        raise NotImplementedError

    def read_symlink(self, path: str) -> str:
        """Return the target of the symlink `path`."""
        raise NotImplementedError

    def get_parsed_content(self, path: str) -> object:
        """Return the object that is mounted at `path` as parsed data, or None."""
        return None


def resolve_path(filesystem: FileSystem, directory: str, name: str) -> str:
    """Return the path of `name`, relative to the resolved `directory`, with every symlink followed.

    The result may not exist, but is inside `filesystem.root`.
    """
    if "\0" in name:
        raise ConfigError(f"{name!r} is not a file name")
    path = "" if name.startswith("/") else directory.rstrip("/")
    pending_parts, symlink_count = name.split("/")[::-1], 0
    while pending_parts:
        part = pending_parts.pop()
        if part == "..":
            path = path.rpartition("/")[0]
        elif part in ("", "."):
            continue
        elif filesystem.get_type(f"{path}/{part}") != SYMLINK:
            path += f"/{part}"
        elif (symlink_count := symlink_count + 1) > _MAX_SYMLINKS:
            raise ConfigError(f"{name} leads through more than {_MAX_SYMLINKS} symlinks; remove the cycle")
        else:
            target = filesystem.read_symlink(f"{path}/{part}")
            pending_parts += target.split("/")[::-1]
            path = "" if target.startswith("/") else path
    if not is_within(path or "/", filesystem.root):
        reason = "is a symlink to a path" if symlink_count else "is"
        raise ConfigError(f"{name} {reason} outside the repository that names it; copy the file into it")
    return path or "/"


def is_within(path: str, directory: str) -> bool:
    return path == directory or path.startswith(directory.rstrip("/") + "/")


def add_paths(index: PathIndex, paths: Iterable[str]) -> PathIndex:
    """Add the absolute `paths` and their parent directories to `index`, and return `index`."""
    for path in paths:
        while path != "/":
            parent, _, name = path.rpartition("/")
            path = parent or "/"
            is_indexed = path in index
            index.setdefault(path, set()).add(name)
            if is_indexed:
                break
    return index


def join_path(directory: str, name: str) -> str:
    return f"{directory.rstrip('/')}/{name}"
