"""A view of a `FileTree` that records every look-up, to test later whether another tree gives the same results."""

from collections.abc import Container

from postrender.vfs.file_tree import FileTree, TreeFile

type _Signature = tuple[str, str, bytes | None] | str | None


class TreeAccessLog:
    """The result of each look-up and of each directory listing, by the path from the tree's root."""

    def __init__(self) -> None:
        self.entries: dict[str, _Signature] = {}
        self.listings: dict[str, list[str]] = {}

    def matches_tree(self, root: FileTree, changed_paths: Container[str]) -> bool:
        """Return True if `root` gives the same results. `changed_paths` are the real paths with other contents."""
        for path, signature in self.entries.items():
            entry = root.get(path)
            if _get_signature(entry) != signature or (isinstance(entry, TreeFile) and entry.path in changed_paths):
                return False
        return all(
            isinstance(directory := root.get(path), FileTree) and list(directory.items) == names
            for path, names in self.listings.items()
        )


class RecordingTree(FileTree):
    """The directory `tree`, which is at `prefix` in the tree that `log` describes."""

    def __init__(self, tree: FileTree, log: TreeAccessLog, prefix: str = "") -> None:
        super().__init__(self._list_recorded_items, tree.display_path, path=tree.path)
        self._tree, self._log, self._prefix = tree, log, prefix

    def get(self, path: str) -> FileTree | TreeFile | None:
        entry = self._tree.get(path)
        self._log.entries[f"{self._prefix}/{path}"] = _get_signature(entry)
        return RecordingTree(entry, self._log, f"{self._prefix}/{path}") if isinstance(entry, FileTree) else entry

    def _list_recorded_items(self) -> dict[str, FileTree | TreeFile]:
        self._log.listings[self._prefix] = list(self._tree.items)
        # `get` omits an ignored directory, which has no files.
        return {name: self.get(name) or item for name, item in self._tree.items.items()}


def _get_signature(entry: FileTree | TreeFile | None) -> _Signature:
    if isinstance(entry, TreeFile):
        return entry.path, entry.display_path, entry.data
    return entry.display_path if entry else None
