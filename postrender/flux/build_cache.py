"""Reusing a build between two revisions of a repository, and for their runs with canary values."""

from collections.abc import Container, Hashable

from postrender.flux.build_output import BuildOutput
from postrender.vfs.file_tree import FileTree
from postrender.vfs.filesystem import FileSystem
from postrender.yamltree import tree
from postrender.yamltree.types import Map
lazy from postrender.vfs.recording_filesystem import RecordingFileSystem

BUILD_CACHE_KEY = ("build cache",)
"""The key of the `BuildCache` in a workspace's cache, if the command reads two revisions."""


class BuildCache:
    """The successful builds of one command. `changed_paths` are the real paths that differ between the revisions."""

    def __init__(self, changed_paths: Container[str]) -> None:
        self._changed_paths = changed_paths
        self._builds: dict[Hashable, list[tuple[Map, BuildOutput]]] = {}
        self._entry_builds: dict[Hashable, list[tuple[RecordingFileSystem, BuildOutput]]] = {}

    def find_output(self, key: Hashable, spec: Map, files: FileTree, use_canaries: bool) -> BuildOutput | None:
        """Return the output of a Kustomization with `key` and `spec` whose look-ups match `files`."""
        for cached_spec, output in reversed(self._builds.get(key, ())):
            if (
                output.access_log
                and _suits_run(output, use_canaries)
                and tree.is_equal(cached_spec, spec)
                and output.access_log.matches_tree(files, self._changed_paths)
            ):
                return output
        return None

    def add_output(self, key: Hashable, spec: Map, output: BuildOutput) -> None:
        self._builds.setdefault(key, []).append((spec, output))

    def find_entry_output(self, key: Hashable, filesystem: FileSystem, use_canaries: bool) -> BuildOutput | None:
        """Return the output of an entry kustomization with `key` whose look-ups match `filesystem`."""
        for recording, output in reversed(self._entry_builds.get(key, ())):
            if _suits_run(output, use_canaries) and recording.matches_filesystem(filesystem, self._changed_paths):
                return output
        return None

    def add_entry_output(self, key: Hashable, recording: RecordingFileSystem, output: BuildOutput) -> None:
        self._entry_builds.setdefault(key, []).append((recording, output))


def _suits_run(output: BuildOutput, use_canaries: bool) -> bool:
    """Return True if a run with `use_canaries` would give `output` too.

    Canary values change only a build that reads a Secret's value. A build with them skips checks that others need.
    """
    return use_canaries if output.secrets.use_canaries else not (use_canaries and output.secrets)
