"""The files that Helm loads from a chart's directory, by the rules of its pkg/ignore."""

from collections.abc import Iterator

from postrender.core.errors import InputError
from postrender.core.file_io import decode_text
from postrender.match import glob
from postrender.vfs.file_tree import FileTree, TreeFile


def iter_chart_files(chart: FileTree) -> Iterator[tuple[str, TreeFile]]:
    file = chart.get(".helmignore")
    lines = (
        map(str.strip, decode_text(file.read(), file.display_path).split("\n")) if isinstance(file, TreeFile) else ()
    )
    return _walk_directory(chart, (), [_Rule(line) for line in (*lines, "templates/.?*") if line and line[0] != "#"])


def _walk_directory(
    directory: FileTree, parent_path: tuple[str, ...], rules: list[_Rule]
) -> Iterator[tuple[str, TreeFile]]:
    for name, item in directory.items.items():
        path = (*parent_path, name)
        if any(rule.excludes_path(path, isinstance(item, FileTree)) for rule in rules):
            continue
        if isinstance(item, FileTree):
            yield from _walk_directory(item, path, rules)
        else:
            yield "/".join(path), item


class _Rule:
    def __init__(self, line: str) -> None:
        if "**" in line:
            raise InputError("Helm does not allow `**` in .helmignore; use `*`")
        self._is_negated, self._is_directory_only = line.startswith("!"), line.endswith("/")
        pattern = line.removeprefix("!").removesuffix("/")
        self._matches_full_path = "/" in pattern
        self._parts = pattern.removeprefix("/").split("/")

    def excludes_path(self, path: tuple[str, ...], is_directory: bool) -> bool:
        """Return True if this rule excludes `path`. Unlike in git, a `!` rule excludes all that it does not match."""
        names = path if self._matches_full_path else path[-1:]
        matches = len(names) == len(self._parts) and all(map(glob.match_glob, self._parts, names, strict=False))
        return (matches and (is_directory or not self._is_directory_only)) != self._is_negated
