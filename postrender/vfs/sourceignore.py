"""The files that Flux excludes from a source: by default, by `.sourceignore` and by `spec.ignore`.

See sourceignore/sourceignore.go, sourceignore/gitignore/pattern.go and artifact/storage/archive.go in fluxcd/pkg.
"""

import os
from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Callable
from functools import cache

from postrender.core.errors import warn
from postrender.match import glob
from postrender.vfs.file_tree import FileTree, TreeFile

type PathParts = tuple[str, ...]

_IGNORE_FILE = ".sourceignore"
_VCS_NAMES = frozenset((".gitignore", ".gitmodules", ".gitattributes"))
"""The names that are excluded unless a negated pattern matches them."""
_DEFAULT_SUFFIXES = (".jpg", ".jpeg", ".gif", ".png", ".wmv", ".flv", ".tar.gz", ".zip")
_DEFAULT_NAMES = frozenset(
    """.github .circleci .travis.yml .gitlab-ci.yml appveyor.yml .drone.yml cloudbuild.yaml codeship-services.yml
    codeship-steps.yml .goreleaser.yml .sops.yaml .flux.yaml""".split()
)


class _Pattern:
    """A line in the syntax of .gitignore. Unlike in git, it also matches everything under a directory that it names."""

    def __init__(self, line: str, depth: int) -> None:
        self.is_negated = line.startswith("!")
        line = line.removeprefix("!")
        line = line if line.endswith("\\ ") else line.rstrip(" ")
        self._is_directory_only = line.endswith("/")
        line = line.removesuffix("/")
        self._globs = line.split("/")
        self._depth = depth

    def matches(self, path: PathParts, is_directory: bool) -> bool:
        path = path[self._depth :]
        count = self._match_name(path) if len(self._globs) == 1 else self._match_path(path)
        return count > 0 and (is_directory or count < len(path) or not self._is_directory_only)

    def _match_name(self, path: PathParts) -> int:
        """Return the number of parts of `path` up to the first that matches, or 0. Here `**` is the same as `*`."""
        return next((count for count, name in enumerate(path, 1) if glob.match_glob(self._globs[0], name)), 0)

    def _match_path(self, path: PathParts) -> int:
        """Return the number of leading parts of `path` that match, or 0. As in Flux, `**` does not backtrack."""
        index, follows_wildcard = 0, False
        for part in self._globs:
            if part in ("", "**"):
                follows_wildcard = part == "**"
                continue
            while follows_wildcard and index < len(path) and not glob.match_glob(part, path[index]):
                index += 1
            if index == len(path) or not glob.match_glob(part, path[index]) or "**" in part:
                return 0
            index, follows_wildcard = index + 1, False
        return index


def apply_sourceignore(files: FileTree, ignore: str = "") -> FileTree:
    """Return `files` without the ignored ones. `ignore` is `spec.ignore`, which overrides each `.sourceignore`."""
    spec_patterns = _parse_patterns(ignore, 0)

    @cache
    def uses_defaults() -> bool:
        return not spec_patterns and not _has_patterns(files)

    return _filter_tree(files, (), [], spec_patterns, uses_defaults, False)


def _has_patterns(directory: FileTree) -> bool:
    """Return True if a `.sourceignore` at any depth under `directory` has a pattern."""
    return any(
        _has_patterns(item) if isinstance(item, FileTree) else name == _IGNORE_FILE and _read_patterns(item, 0)
        for name, item in directory.items.items()
    )


def _filter_tree(
    directory: FileTree,
    path: PathParts,
    inherited_patterns: list[_Pattern],
    spec_patterns: list[_Pattern],
    uses_defaults: Callable[[], bool],
    is_ignored: bool,
) -> FileTree:
    def list_items() -> dict[str, FileTree | TreeFile]:
        file_patterns = inherited_patterns + _read_patterns(directory.items.get(_IGNORE_FILE), len(path))
        patterns = (file_patterns + spec_patterns)[::-1]
        items: dict[str, FileTree | TreeFile] = {}
        for name, item in directory.items.items():
            if (name in _DEFAULT_NAMES or name.endswith(_DEFAULT_SUFFIXES)) and not patterns and uses_defaults():
                continue
            child_path, is_directory = (*path, name), isinstance(item, FileTree)
            for pattern in patterns:
                if pattern.matches(child_path, is_directory):
                    is_excluded = not pattern.is_negated
                    break
            else:
                is_excluded = not _VCS_NAMES.isdisjoint(child_path)
            if isinstance(item, FileTree):
                items[name] = _filter_tree(item, child_path, file_patterns, spec_patterns, uses_defaults, is_excluded)
            elif not is_excluded:
                items[name] = item
        return items

    return FileTree(list_items, directory.display_path, is_ignored, directory.path)


def _read_patterns(file: FileTree | TreeFile | None, depth: int) -> list[_Pattern]:
    if not isinstance(file, TreeFile):
        return []
    if (content := file.read()).startswith((BOM_UTF8, BOM_UTF16_LE, BOM_UTF16_BE)):
        message = "starts with a byte order mark, which Flux reads as part of a pattern; save it as UTF-8 without one"
        warn("invalid-config", f"{file.display_path} {message}")
    return _parse_patterns(os.fsdecode(content), depth)


def _parse_patterns(text: str, depth: int) -> list[_Pattern]:
    lines = (line.removesuffix("\r") for line in text.split("\n"))
    return [_Pattern(line, depth) for line in lines if line.strip() and not line.startswith("#")]
