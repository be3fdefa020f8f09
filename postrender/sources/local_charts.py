"""Local charts: those that stand in for a remote source's, and those under a kustomization's `chartHome`."""

import os
from collections.abc import Callable, Sequence
from typing import NamedTuple

from postrender.core.errors import InputError, PostrenderError, warn
from postrender.helm import semver
from postrender.helm.chart import Chart
from postrender.match.pattern import Pattern
from postrender.sources.source import Source
from postrender.vfs.directory import Directory
from postrender.vfs.file_tree import FileTree, TreeFile, normalize_contained_path
from postrender.vfs.filesystem import DIRECTORY, FILE
from postrender.yamltree import tree
from postrender.yamltree.parse import parse_file

type VersionResolver = Callable[[Sequence[str], str], str | None]
"""A function that returns the highest of some versions in a range, or None."""


class LocalChart(NamedTuple):
    """A chart's directory or archive, as a path from `directory`."""

    directory: Directory
    name: str = "."

    def load(self) -> Chart:
        return Chart.load(_load_entry(self.directory, self.name, ()))

    def read_file(self, name: str) -> bytes | None:
        """Return the file `name` in the chart's directory, even if .helmignore names it, or None."""
        path = os.path.join(self.name, name)
        return self.directory.read_bytes(path) if self.directory.is_file(path) else None

    def exists(self) -> bool:
        return self.directory.is_file(self.name) or self.directory.is_file(os.path.join(self.name, "Chart.yaml"))


def find_repository_chart(
    source: Source, directory: Directory, name: str, version: str, resolve_range: VersionResolver
) -> LocalChart:
    """Return the chart `name` in `directory`, which stands for the HelmRepository `source`."""
    archives = _list_archives(directory, name)
    if selected_version := select_version(list(archives), version, resolve_range):
        return archives[selected_version]
    candidates = [LocalChart(directory, normalize_contained_path(name))]
    return _select_unversioned_chart(source, candidates, f"{name} {version}", version, archives, resolve_range)


def find_artifact_chart(
    source: Source, open_path: Callable[[str], Directory], resolve_range: VersionResolver
) -> LocalChart:
    """Return the chart that replaces the OCIRepository `source`. `open_path` opens one of the user's paths."""
    ref, chart = source.to_oci_ref(), LocalChart(open_path(source.local_path))
    # The tag beside a digest says which version that is.
    constraint, semver_filter = ("", "") if ref.digest or not ref.semver else (ref.semver, ref.semver_filter)
    tag = "" if constraint else ref.tag or ("" if ref.digest else "latest")
    version = constraint or (semver.tag_to_version(tag) if semver.normalize_version(semver.tag_to_version(tag)) else "")
    archives: dict[str, LocalChart] = {}
    candidates = [chart]
    if not chart.exists():
        directory, name = chart.directory, ref.url.rstrip("/").rpartition("/")[2]
        parent, base_name = open_path(os.path.dirname(source.local_path)), os.path.basename(source.local_path)
        if not directory.is_directory("."):
            directory, name = parent, base_name
        if "/" not in tag and directory.is_file(f"{name}-{tag}.tgz"):
            return LocalChart(directory, f"{name}-{tag}.tgz")
        archives = _list_archives(directory, name)
        matching_versions = [
            item for item in archives if Pattern(semver_filter, "%s").matches(semver.version_to_tag(item))
        ]
        if selected_version := version and select_version(matching_versions, version, resolve_range):
            return archives[selected_version]
        candidates.append(LocalChart(parent, f"{base_name}.tgz"))
    candidates += archives.values() if len(archives) == 1 and not version else ()
    return _select_unversioned_chart(
        source, candidates, constraint or tag or ref.digest, version, archives, resolve_range
    )


def select_version(candidates: Sequence[str], requested_version: str, resolve_range: VersionResolver) -> str | None:
    """Return the one of `candidates` that `requested_version` selects. Only a range calls `resolve_range`."""
    if requested_version in candidates:
        return requested_version
    if semver.is_exact_version(requested_version):
        return max(
            (
                item
                for item in candidates
                if semver.is_flux_version(item)
                and semver.normalize_version(item) == semver.normalize_version(requested_version)
            ),
            default=None,
        )
    return resolve_range(candidates, requested_version)


class _UnreadableFile(TreeFile):
    """An entry that is an error only if .helmignore does not exclude it."""

    def __init__(self, error: PostrenderError) -> None:
        super().__init__("", "")
        self._error = error

    def read(self) -> bytes:
        raise self._error


def _load_entry(directory: Directory, name: str, ancestors: tuple[str, ...]) -> FileTree | TreeFile:
    """Return the entry `name` as Helm sees it, with symlinks followed as far as the filesystem allows."""
    display_path = directory.format_path(name)
    try:
        path = directory.resolve(name)
    except PostrenderError as error:
        return _UnreadableFile(error)
    type_ = directory.filesystem.get_type(path)
    if type_ == FILE:
        return TreeFile(path, display_path, filesystem=directory.filesystem)
    if type_ != DIRECTORY or path in ancestors:
        problem = "is a symlink cycle" if type_ == DIRECTORY else "is missing, git-ignored or not a regular file"
        return _UnreadableFile(InputError(f"{display_path} {problem}"))
    child = Directory(directory.filesystem, path, display_path, directory.policy)

    def list_items() -> dict[str, FileTree | TreeFile]:
        names = child.filesystem.list_directory(path, display_path).keys() - {".git"}
        return {name: _load_entry(child, name, (*ancestors, path)) for name in names}

    return FileTree(list_items, display_path)


def _list_archives(directory: Directory, name: str) -> dict[str, LocalChart]:
    """Return the archives of the chart `name`, by version."""
    if not directory.is_directory("."):
        raise InputError(f"{directory.display_path} is not a directory; check --source or --chart")
    files = directory.list_entries()[1]
    file_names = {
        file[len(name) + 1 : -4]: file for file in files if file.startswith(f"{name}-") and file.endswith(".tgz")
    }
    file_names = {version: file for version, file in file_names.items() if semver.is_exact_version(version)}
    if "index.yaml" in files:
        index = parse_file(directory.read_text("index.yaml"), directory.format_path("index.yaml"))
        for entry in tree.get_list(next(iter(index), None), "entries", name):
            for url in map(tree.get_text, tree.get_list(entry, "urls")[:1]):
                file_names[tree.get_text(entry, "version")] = url.rpartition("/")[2] if "://" in url else url
    return {
        version: LocalChart(directory, file)
        for version, file in file_names.items()
        if semver.normalize_version(version)
    }


def _select_unversioned_chart(
    source: Source,
    candidates: list[LocalChart],
    description: str,
    version: str,
    archives: dict[str, LocalChart],
    resolve_range: VersionResolver,
) -> LocalChart:
    """Return the first of `candidates` that exists. Its name gives no version, so any is accepted."""
    chart = next(filter(LocalChart.exists, candidates), None)
    if chart is None:
        available = f"; it has {', '.join(archives)}" if archives else ""
        raise InputError(
            f"{source}: {source.local_path} has no chart for {description}{available}; add it, or correct --source"
        )
    if version not in ("", "*"):
        metadata = chart.read_file("Chart.yaml")
        actual_version = (Chart({"Chart.yaml": metadata}) if metadata else chart.load()).version
        if not select_version([actual_version], version, resolve_range):
            path = chart.directory.format_path(chart.name)
            warn("incomplete-result", f"{path} is version {actual_version} of the chart, and stands in for {version}")
    return chart
