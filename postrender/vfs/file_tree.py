"""A source's artifact: a tree of regular files, whose directories are listed on first use."""

import os
from collections.abc import Callable, Iterator
from functools import cached_property
from operator import itemgetter

from postrender.core.errors import InputError
from postrender.vfs.disk import DISK
from postrender.vfs.filesystem import DIRECTORY, FILE, FileSystem, join_path


class TreeFile:
    """The file `path` of `filesystem`. If `data` is given, that is the content, and `filesystem` is not read."""

    __slots__ = ("data", "display_path", "filesystem", "path")

    def __init__(self, path: str, display_path: str, data: bytes | None = None, filesystem: FileSystem = DISK) -> None:
        self.path = path
        self.display_path = display_path
        self.data = data
        self.filesystem = filesystem

    def read(self) -> bytes:
        return self.filesystem.read_file(self.path, self.display_path) if self.data is None else self.data


class FileTree:
    """A directory. With `is_ignored`, it exists only if a negated pattern includes a file under it."""

    def __init__(
        self,
        list_items: Callable[[], dict[str, FileTree | TreeFile]],
        display_path: str,
        is_ignored: bool = False,
        path: str = "",
    ) -> None:
        self._list_items = list_items
        self.path = path
        """The absolute path in its filesystem, if any."""
        self.display_path = display_path
        self._is_ignored = is_ignored

    @cached_property
    def items(self) -> dict[str, FileTree | TreeFile]:
        """The entries, sorted by name."""
        return dict(sorted(self._list_items().items(), key=itemgetter(0)))

    @property
    def exists(self) -> bool:
        return not self._is_ignored or next(self.walk(), None) is not None

    def get(self, path: str) -> FileTree | TreeFile | None:
        """Return the entry at the relative `path`, which has no `..`, or None."""
        entry: FileTree | TreeFile | None = self
        for name in path.split("/"):
            if name not in ("", "."):
                entry = entry.items.get(name) if isinstance(entry, FileTree) else None
        return None if isinstance(entry, FileTree) and not entry.exists else entry

    def walk(self, prefix: str = "") -> Iterator[tuple[str, TreeFile]]:
        """Yield each file at any depth, with its relative path after `prefix`."""
        for name, item in self.items.items():
            if isinstance(item, TreeFile):
                yield prefix + name, item
            else:
                yield from item.walk(f"{prefix}{name}/")

    def write_to(self, directory: str) -> None:
        """Copy the files under `directory`, for a program that needs them on disk."""
        for name, file in self.walk():
            os.makedirs(os.path.dirname(path := os.path.join(directory, name)), exist_ok=True)
            with open(path, "wb") as output:
                output.write(file.read())


def load_tree(filesystem: FileSystem, path: str, display_path: str) -> FileTree:
    """Return the directory `path` of `filesystem` as Flux packs it: without symlinks and `.git`."""

    def list_items() -> dict[str, FileTree | TreeFile]:
        items: dict[str, FileTree | TreeFile] = {}
        prefix, display_prefix = join_path(path, ""), os.path.join(display_path, "").removeprefix("./")
        for name, type_ in filesystem.list_directory(path, display_path).items():
            if type_ == DIRECTORY and name != ".git":
                items[name] = load_tree(filesystem, prefix + name, display_prefix + name)
            elif type_ == FILE and name != ".git":
                items[name] = TreeFile(prefix + name, display_prefix + name, None, filesystem)
        return items

    return FileTree(list_items, display_path, path=path)


def create_tree(files: dict[str, TreeFile], display_path: str) -> FileTree:
    """Return a tree with each of `files` at its path."""

    def list_items() -> dict[str, FileTree | TreeFile]:
        nested_files: dict[str, dict[str, TreeFile]] = {}
        items: dict[str, FileTree | TreeFile] = {}
        for path, file in files.items():
            name, _, rest = path.partition("/")
            if rest:
                nested_files.setdefault(name, {})[rest] = file
            else:
                items[name] = file
        return items | {
            name: create_tree(children, f"{display_path}/{name}") for name, children in nested_files.items()
        }

    return FileTree(list_items, display_path)


def normalize_source_path(path: str) -> str:
    """Normalize `path`, which is relative to a source's root. The root is the empty string.

    A `..` stops at the root, as in SecureJoin, which kustomize-controller's kustomization_controller.go and
    source-controller's builder_local.go, dependency_manager.go and gitrepository_controller.go call.
    """
    return os.path.normpath(f"/{path.lstrip('/')}")[1:]


def normalize_contained_path(path: str) -> str:
    """Like `normalize_source_path`, but raise if a `..` leaves the root."""
    normalized_path = os.path.normpath(path.lstrip("/"))
    if normalized_path.partition("/")[0] == "..":
        raise InputError(f"the path {path} leaves its source; paths start at the source's root")
    return "" if normalized_path == "." else normalized_path
