"""Pending changes to config files: their diff, a view of the files with the changes, and writing them."""

import difflib
import os
from collections.abc import Sequence
from typing import NamedTuple

from postrender.core.errors import ConflictError, FileAccessError, abort_if_warned
from postrender.core.file_io import decode_chunk, read_bytes
from postrender.manifest.atomic_file import replace_file
from postrender.vfs.directory import Directory
from postrender.vfs.memory import MemoryFileSystem
from postrender.vfs.overlay import OverlayFileSystem


class FileChange(NamedTuple):
    """New text for the file at `path`, which has no symlinks. `old_text` is None if the file is new."""

    path: str
    display_path: str
    old_text: str | None
    new_text: str

    def format_diff(self) -> str:
        """Return the change as a unified diff."""
        old_lines, new_lines = (
            [line.decode() for line in text.encode().splitlines(keepends=True)]
            for text in (self.old_text or "", self.new_text)
        )
        lines = difflib.unified_diff(old_lines, new_lines, self.display_path, self.display_path)
        return "".join(line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines)


def read_exact_text(path: str, display_path: str) -> str | None:
    """Return the text of the file `path` with its byte order mark and line endings, or None if it does not exist."""
    return decode_chunk(read_bytes(path, display_path), display_path, 1) if os.path.exists(path) else None


def overlay_changes(directory: Directory, changes: Sequence[FileChange]) -> Directory:
    """Return a view of `directory` in which the files of `changes` have their new text."""
    memory = MemoryFileSystem()
    for change in changes:
        memory.mount_file(change.path, change.new_text.encode())
    filesystem = OverlayFileSystem(memory, directory.filesystem, root=directory.filesystem.root)
    return Directory(filesystem, directory.path, directory.display_path, directory.policy)


def write_changes(changes: Sequence[FileChange]) -> None:
    """Replace each file atomically. If one cannot be written, restore those before it."""
    abort_if_warned()
    for change in changes:
        if read_exact_text(change.path, change.display_path) != change.old_text:
            raise ConflictError(f"{change.display_path} changed after it was read, so nothing was written; run again")
        if change.old_text is not None and not os.access(change.path, os.W_OK):
            raise FileAccessError(f"cannot write {change.display_path}: it is read-only")
    written_changes: list[FileChange] = []
    try:
        for change in changes:
            replace_file(change.path, change.new_text, change.display_path)
            written_changes.append(change)
    except BaseException:
        for change in written_changes:
            if change.old_text is None:
                os.remove(change.path)
            else:
                replace_file(change.path, change.old_text, change.display_path)
        raise
