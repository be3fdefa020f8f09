"""A kustomization's directory in a `FileSystem`, and the rules for what the kustomization may read."""

import os
lazy from collections.abc import Callable

from postrender.core.errors import ConfigError, DownloadError, PostrenderError, format_suggestion
from postrender.core.file_io import KUSTOMIZATION_NAMES, decode_text
from postrender.vfs.disk import DISK
from postrender.vfs.filesystem import DIRECTORY, FILE, SYMLINK, FileSystem, is_within, resolve_path
from postrender.vfs.memory import MemoryFileSystem

ANY_FILE_URL = ("file:",)


class AccessPolicy:
    """What the kustomizations of one tree may read."""

    def __init__(
        self,
        restricted: bool = True,
        shared_directory: str = "",
        file_url_prefixes: tuple[str, ...] = ANY_FILE_URL,
        is_remote: bool = False,
        is_isolated: bool = False,
        missing_file_hint: str = "",
        add_chart_dependencies: Callable[[FileSystem, str], FileSystem] = lambda filesystem, _: filesystem,
        locate_copy: Callable[[str], tuple[FileSystem, str] | None] = lambda _: None,
    ) -> None:
        self.restricted = restricted
        """Files load only from under the kustomization's own directory, or from under `shared_directory`."""
        self.shared_directory = shared_directory
        self.file_url_prefixes = file_url_prefixes
        """A `file://` URL must start with one of these."""
        self.is_remote = is_remote
        """The files were downloaded, so the user cannot edit them."""
        self.is_isolated = is_isolated
        """Neither the disk nor the network may be read."""
        self.missing_file_hint = missing_file_hint
        self.add_chart_dependencies = add_chart_dependencies
        """Returns a filesystem that also has the git-ignored dependency archives of the chart at a path."""
        self.locate_copy = locate_copy
        """Returns the filesystem and the path that replace the URL of a remote base or file, if any."""

    def validate_url(self, url: str, display_url: str) -> None:
        if self.is_isolated:
            raise DownloadError(f"cannot fetch {display_url}{self.missing_file_hint}")
        if url[:5].lower() != "file:" or self.file_url_prefixes == ANY_FILE_URL:
            return
        # git decodes percent escapes, which could spell `..`.
        is_plain = "%" not in url and ".." not in url.partition("?")[0].split("/")
        if not (is_plain and any(is_within(url.partition("?")[0], prefix) for prefix in self.file_url_prefixes)):
            if self.is_remote:
                raise ConfigError(f"a remote base may not read the local repository {display_url}")
            raise ConfigError(
                f"{display_url} is outside the repository, and a branch may not name a file:// URL; "
                "to allow it, pass it as the target of --source"
            )


class Directory:
    """The directory where a kustomization's paths start. `path` is resolved, and `display_path` is for messages."""

    is_flux_source = False

    def __init__(self, filesystem: FileSystem, path: str, display_path: str, policy: AccessPolicy) -> None:
        self.filesystem = filesystem
        self.path = path
        self.display_path = display_path
        self.policy = policy

    @staticmethod
    def from_disk(path: str, restricted: bool = True) -> Directory:
        return Directory(DISK, os.path.realpath(path), path, AccessPolicy(restricted))

    @staticmethod
    def from_memory(
        filesystem: MemoryFileSystem | None = None,
        restricted: bool = True,
        hint: str = ": this config sees no files; write the content inline",
    ) -> Directory:
        """Return the root of `filesystem`, for a config that sees no disk. `hint` follows a missing file's name."""
        policy = AccessPolicy(restricted, is_isolated=True, missing_file_hint=hint)
        return Directory(filesystem or MemoryFileSystem(), "/", "", policy)

    def format_path(self, name: str) -> str:
        """Return the path of `name` as the user would write it."""
        return (
            f"{self.display_path}/{name}"
            if self.policy.is_remote
            else os.path.normpath(os.path.join(self.display_path, name))
        )

    def resolve(self, name: str) -> str:
        return resolve_path(self.filesystem, self.path, name)

    def get_type(self, name: str) -> str | None:
        return self.filesystem.get_type(self.resolve(name))

    def is_directory(self, name: str) -> bool:
        return self.get_type(name) == DIRECTORY

    def is_file(self, name: str) -> bool:
        return self.get_type(name) == FILE

    def exists(self, name: str) -> bool:
        return self.get_type(name) is not None

    def get_real_path(self, name: str) -> str:
        """Return the path of `name` in the repository or on disk."""
        return self.resolve(name)

    def get_cache_key(self, name: str) -> object:
        """Return a cache key, equal for files with the same content and display path."""
        return self.filesystem, self.path, self.display_path, name

    def list_entries(self) -> tuple[list[str], list[str]]:
        """Return the sorted names of the subdirectories, and those of the other entries."""
        directory_names: list[str] = []
        other_names: list[str] = []
        for name, type_ in sorted(self.filesystem.list_directory(self.path, self.display_path).items()):
            try:
                is_directory = self.is_directory(name) if type_ == SYMLINK else type_ == DIRECTORY
            except PostrenderError:  # Whoever reads this symlink gets the error.
                is_directory = False
            (directory_names if is_directory else other_names).append(name)
        return directory_names, other_names

    def open_subdirectory(self, name: str) -> Directory:
        if os.path.isabs(name):
            raise ConfigError(f"{name} is an absolute path; write it relative to the kustomization")
        return Directory(self.filesystem, self.resolve(name), self.format_path(name), self.policy)

    def resolve_restricted(self, name: str) -> str:
        """Like `resolve`, but enforce the load restrictor."""
        path, shared_directory = self.resolve(name), self.policy.shared_directory
        if self.policy.restricted and not (
            is_within(path, self.path) or (shared_directory and is_within(path, shared_directory))
        ):
            raise ConfigError(
                f"{name} is outside the kustomization's directory; move the file into that directory, "
                "or pass --load-restrictor LoadRestrictionsNone"
            )
        return path

    def read_bytes(self, name: str, hint: str = "") -> bytes:
        """Return the content of the file `name`. `hint` ends the error if it does not exist."""
        path = self.resolve_restricted(name)
        type_ = self.filesystem.get_type(path)
        if type_ == FILE:
            return self.filesystem.read_file(path, self.format_path(name))
        if type_:
            raise ConfigError(f"{self.format_path(name)} is not a regular file")
        reason = self._suggest_sibling(path) or self.policy.missing_file_hint
        raise ConfigError(f"{self.format_path(name)} does not exist{reason}{hint}")

    def read_text(self, name: str, hint: str = "") -> str:
        return decode_text(self.read_bytes(name, hint), self.format_path(name))

    def find_kustomization_name(self) -> str | None:
        names = list(filter(self.is_file, KUSTOMIZATION_NAMES))
        if len(names) > 1:
            raise ConfigError(f"{self.display_path or '.'} contains both {' and '.join(names)}; keep one")
        return names[0] if names else None

    def _suggest_sibling(self, path: str) -> str:
        parent, name = os.path.split(path)
        try:
            is_directory = self.filesystem.get_type(parent) == DIRECTORY
            return format_suggestion(name, self.filesystem.list_directory(parent, parent)) if is_directory else ""
        except PostrenderError:
            return ""
