"""A kustomization's view of a Flux source, in which it may read any file and nothing outside."""

import os

from postrender.core.errors import InputError, PostrenderError, format_suggestion
from postrender.vfs.directory import AccessPolicy, Directory
from postrender.vfs.file_tree import FileTree, TreeFile
from postrender.vfs.filesystem import DIRECTORY, FILE, FileSystem


class SourceFileSystem(FileSystem):
    """A source's artifact, mounted at `/`."""

    def __init__(self, files: FileTree) -> None:
        self.files = files

    def get_type(self, path: str) -> str | None:
        item = self.files.get(path)
        return None if item is None else FILE if isinstance(item, TreeFile) else DIRECTORY

    def list_directory(self, path: str, display_path: str) -> dict[str, str]:
        directory = self.files.get(path)
        items = directory.items if isinstance(directory, FileTree) else {}
        return {name: FILE if isinstance(item, TreeFile) else DIRECTORY for name, item in items.items()}

    def read_file(self, path: str, display_path: str) -> bytes:
        file = self.files.get(path)
        assert isinstance(file, TreeFile)
        return file.read()


class SourceDirectory(Directory):
    """A directory whose `path` starts with a slash at the source's root."""

    is_flux_source = True

    def __init__(self, root: FileTree, path: str, policy: AccessPolicy) -> None:
        self._root = root
        self._entry = root.get(path)
        display_path = self._entry.display_path if self._entry else os.path.normpath(f"{root.display_path}/{path}")
        super().__init__(SourceFileSystem(root), path, display_path, policy)

    def format_path(self, name: str) -> str:
        entry = self._find_entry(name)
        return entry.display_path if entry else super().format_path(name)

    def resolve(self, name: str) -> str:
        path = os.path.normpath(name if name.startswith("/") else f"./{self.path}/{name}")
        if path.partition("/")[0] in ("", ".."):
            raise InputError(f"{name} is outside the source, where Flux reads nothing")
        return "/" if path == "." else f"/{path}"

    def get_type(self, name: str) -> str | None:
        item = self._find_entry(name)
        return None if item is None else FILE if isinstance(item, TreeFile) else DIRECTORY

    def get_real_path(self, name: str) -> str:
        entry = self._find_entry(name)
        return entry.path if isinstance(entry, TreeFile) else ""

    def get_cache_key(self, name: str) -> object:
        entry = self._find_entry(name)
        if isinstance(entry, TreeFile):
            return entry.filesystem, entry.path, entry.display_path, entry.data
        return self._root, self.path, name

    def open_subdirectory(self, name: str) -> SourceDirectory:
        return SourceDirectory(self._root, self.resolve(name), self.policy)

    def read_bytes(self, name: str, hint: str = "") -> bytes:
        entry = self._find_entry(name)
        if isinstance(entry, TreeFile):
            return entry.read()
        if entry:
            raise InputError(f"{entry.display_path} is a directory, not a file")
        raise self.create_missing_error(name)

    def create_missing_error(self, name: str) -> PostrenderError:
        display_path = self.format_path(name)
        if self._root.path and os.path.lexists(self._root.path + self.resolve(name)):
            return InputError(
                f"{display_path} is not in the source: Flux leaves out links, what .sourceignore or `ignore` names, "
                "what git ignores, and a submodule's files without `recurseSubmodules`"
            )
        parent_path, base_name = os.path.split(self.resolve(name))
        parent = self._root.get(parent_path)
        sibling_names = parent.items if isinstance(parent, FileTree) else ()
        return InputError(f"{display_path} does not exist{format_suggestion(base_name, sibling_names)}")

    def _find_entry(self, name: str) -> FileTree | TreeFile | None:
        if isinstance(self._entry, FileTree) and ".." not in name and not name.startswith("/"):
            return self._entry.get(name)
        return self._root.get(self.resolve(name))
