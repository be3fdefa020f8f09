"""The file that `imageLock` names."""

from postrender.core.errors import ConfigError, abort_if_warned
from postrender.image import lock
from postrender.manifest.atomic_file import replace_file
from postrender.vfs.directory import Directory


class LockFile:
    def __init__(self, directory: Directory, name: str) -> None:
        self._directory = directory
        self._name = name
        self.display_path = directory.format_path(name)
        self.required_images: set[str] = set()
        """The images that a build had to pin, in the form of the file's keys."""

    def read_digests(self) -> dict[str, str]:
        if self._directory.filesystem.get_type(self._directory.resolve_restricted(self._name)) is None:
            return {}
        return lock.parse_lock(self._directory.read_text(self._name), self.display_path)

    def write_digests(self, digests: dict[str, str]) -> None:
        abort_if_warned()
        if self._directory.policy.is_isolated:
            raise ConfigError(
                f"{self.display_path} belongs to a config in memory, so it cannot be written; pass a path"
            )
        if self._directory.policy.is_remote:
            raise ConfigError(f"{self.display_path} is in a remote base, so it must be completed there")
        replace_file(self._directory.resolve_restricted(self._name), lock.format_lock(digests), self.display_path)
