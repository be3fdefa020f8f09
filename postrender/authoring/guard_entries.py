"""The entries of a config tree that `guard` examines, and pending edits to their files."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from postrender.authoring import config_text
from postrender.authoring.config_files import FileChange
from postrender.config.dialect import Dialect
from postrender.config.plan import Entry, Kustomization
from postrender.core.errors import ConfigError, PostrenderError
from postrender.core.file_io import decode_chunk
from postrender.yamltree import tree
from postrender.yamltree.types import Map, Node, Path


class ConfigEntry(NamedTuple):
    """`entry`, which is in the list `field` of its config."""

    field: str
    entry: Entry

    @property
    def file_name(self) -> str:
        return os.path.basename(self.entry.owner.config.origin.file)

    @property
    def patch_key(self) -> object:
        """A key that is equal for the entries that have the same patch file."""
        name = tree.get_text(self.entry.value, "path")
        return self.entry.owner.reader.directory.resolve(name) if name else self.entry.origin


def iter_entries(owner: Kustomization, fields: Sequence[str]) -> Iterator[ConfigEntry]:
    """Yield the entries of `fields` in `owner`, and in its bases and components."""
    for children in owner.children.values():
        for child in children:
            if isinstance(child, Kustomization):
                yield from iter_entries(child, fields)
    for field in fields:
        yield from (ConfigEntry(field, entry) for entry in owner.get_entries(field))


class ConfigEditor:
    """Edits to entries and patch files, which stay in memory. A method raises an error if it cannot make its edit."""

    def __init__(self) -> None:
        self._changes: dict[str, FileChange] = {}
        self._insertions: list[tuple[str, str, int]] = []
        """The file, the field and the original index of each entry before which one was inserted."""

    def list_changes(self) -> list[FileChange]:
        changes = (change for change in self._changes.values() if change.new_text != change.old_text)
        return [change._replace(new_text=str.__str__(change.new_text)) for change in changes]

    @contextmanager
    def open_transaction(self) -> Iterator[None]:
        """Undo the edits of the `with` block if it raises an error."""
        changes, insertions = self._changes.copy(), self._insertions.copy()
        try:
            yield
        except PostrenderError:
            self._changes, self._insertions = changes, insertions
            raise

    def set_operation_field(self, item: ConfigEntry, path: Path, value: str) -> None:
        """Set `path`, which starts at an operation's index, in the JSON patch of `item`."""
        name = tree.get_text(item.entry.value, "path")
        full_path = path if name else (item.field, self._get_index(item), "patch", *path)
        self._edit_file(item, name, lambda text: config_text.set_field(text, full_path, _escape_for(item, value)))

    def add_conditions(self, item: ConfigEntry, conditions: list[Node]) -> None:
        path = (item.field, self._get_index(item), "expect")
        self._edit_file(item, "", lambda text: config_text.append_items(text, path, _escape_for(item, conditions)))

    def insert_before(self, item: ConfigEntry, new_entry: Map) -> None:
        index, value = self._get_index(item), _escape_for(item, new_entry)
        self._edit_file(item, "", lambda text: config_text.insert_item(text, (item.field,), index, value))
        self._insertions.append((item.entry.origin.file, item.field, item.entry.index))

    def _get_index(self, item: ConfigEntry) -> int:
        key = (item.entry.origin.file, item.field)
        return item.entry.index + sum(other[:2] == key and other[2] <= item.entry.index for other in self._insertions)

    def _edit_file(self, item: ConfigEntry, name: str, edit: Callable[[str], str]) -> None:
        """Apply `edit` to the file `name` of the config of `item`, or to the config itself if `name` is empty."""
        reader = item.entry.owner.reader
        if item.entry.origin.is_remote or "://" in name:
            raise ConfigError("it is in a remote file")
        if reader.dialect is Dialect.FLUX:
            raise ConfigError("Flux has neither filters nor `expect`")
        if item.field == "patchesStrategicMerge":
            raise ConfigError("`patchesStrategicMerge` has no `expect`; move the entry to `patches`")
        name = name or item.file_name
        path, display_path = reader.directory.resolve(name), reader.format_path(name)
        if path not in self._changes:
            text = decode_chunk(reader.directory.filesystem.read_file(path, display_path), display_path, 1)
            self._changes[path] = FileChange(path, display_path, text, text)
        self._changes[path] = self._changes[path]._replace(new_text=edit(self._changes[path].new_text))


def _escape_for(item: ConfigEntry, node: Node) -> Node:
    substitution = item.entry.owner.reader.substitution
    return config_text.escape_variables(node) if substitution and substitution.values is not None else node
