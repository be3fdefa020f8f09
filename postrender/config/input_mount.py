"""The input stream, mounted in memory as a file of the kustomization that runs on it."""

from postrender.manifest import stream
from postrender.vfs.directory import Directory
from postrender.vfs.memory import MemoryFileSystem
from postrender.vfs.overlay import OverlayFileSystem
lazy from postrender.manifest.resource import Resource


class MountedInput:
    """The content of `helm-output.yaml`, which is already parsed."""

    def __init__(self, resources: list[Resource], substituted_names: frozenset[str]) -> None:
        self.resources = resources
        self.substituted_names = substituted_names
        """The variables that an earlier build has replaced in `resources`, whose values must not be scanned again."""

    def __bytes__(self) -> bytes:
        return stream.format_stream(stream.Stream(self.resources)).encode()


class InputMount:
    """An in-memory filesystem layered over that of a config. `directory` is the config's directory in the overlay."""

    def __init__(self, lower: Directory) -> None:
        self._memory = MemoryFileSystem()
        overlay = OverlayFileSystem(self._memory, lower.filesystem, root=lower.filesystem.root)
        self.directory = Directory(overlay, lower.path, lower.display_path, lower.policy)
        self.path = ""
        """The mount path. The loader sets it after finding the kustomization that lists the input."""
        self.substituted_names: frozenset[str] = frozenset()

    def mount_resources(self, resources: list[Resource]) -> None:
        self._memory.mount_file(self.path, MountedInput(resources, self.substituted_names))
