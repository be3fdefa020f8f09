"""A chart among a source's files, with the dependencies that source-controller would add."""

import posixpath
from collections.abc import Callable
from hashlib import sha256
from typing import NamedTuple

from postrender.core.errors import InputError, warn
from postrender.helm.chart import Chart, ValuesFiles
from postrender.vfs.file_tree import FileTree, TreeFile, normalize_source_path
from postrender.yamltree import tree
from postrender.yamltree.types import Node


class Dependency(NamedTuple):
    name: str
    version: str
    repository: str
    alias: str


class SourceChart(NamedTuple):
    """A chart with its local dependencies, and the `remote` dependencies that are still to be fetched."""

    chart: Chart
    remote: tuple[Dependency, ...] = ()

    def compute_fingerprint(self) -> str:
        files = sorted((path, sha256(data).digest()) for path, data in self.chart.files.items())
        return sha256(repr((files, self.remote)).encode()).hexdigest()

    def add_remote_dependencies(self, fetch_chart: Callable[[Dependency], Chart]) -> Chart:
        chart = self.chart
        for dependency in self.remote:
            chart = _add_subchart(chart, dependency, fetch_chart(dependency))
        return _remove_absent_dependencies(chart)


def read_source_chart(
    files: FileTree, path: str, values: ValuesFiles, is_in_range: Callable[[str, str], bool]
) -> SourceChart:
    """Load the chart at `path` in `files`. `is_in_range(constraint, version)` checks a local dependency's version."""

    def read_values(name: str) -> bytes | None:
        file = files.get(normalize_source_path(name))
        return file.read() if isinstance(file, TreeFile) else None

    entry = _get_chart_entry(files, path)
    chart, remote = Chart.load(entry).with_values(values, read_values), []
    for dependency in _list_missing_dependencies(chart) if isinstance(entry, FileTree) else ():
        if dependency.repository and not dependency.repository.startswith("file://"):
            remote.append(dependency)
            continue
        relative_path = dependency.repository.removeprefix("file://") or f"charts/{dependency.name}"
        subchart = Chart.load(_get_chart_entry(files, f"{path}/{relative_path}"))
        if not is_in_range(dependency.version or "*", subchart.version):
            raise InputError(
                f"the chart needs {dependency.name} {dependency.version}, but {relative_path} has {subchart.version}; "
                "correct the version, or run `helm dependency update`"
            )
        _warn_absent_dependencies(
            subchart,
            _list_absent_dependencies(subchart),
            "it fetches no dependency of a dependency. Commit it under charts/",
        )
        chart = _add_subchart(chart, dependency, subchart)
    return SourceChart(chart, tuple(remote))


def _get_chart_entry(files: FileTree, path: str) -> FileTree | TreeFile:
    entry = files.get(normalize_source_path(path))
    if entry is None:
        raise InputError(f"its source has no chart at {posixpath.normpath(path)}; check the path and .sourceignore")
    return entry


def _find_dependency_list(chart: Chart, *paths: str) -> tuple[str, list[Node]]:
    """Return the first of `paths` that has a `dependencies` field, and that field."""
    for path in paths:
        if "dependencies" in (document := chart.parse_document(path)):
            return path, tree.get_list(document, "dependencies")
    return "", []


def _get_declared_dependencies(chart: Chart) -> tuple[str, list[Node]]:
    return _find_dependency_list(chart, "requirements.yaml", "Chart.yaml")


def _list_subchart_names(chart: Chart) -> list[str]:
    names = []
    for path, data in chart.files.items():
        first_part, *rest = path.split("/")
        if first_part == "charts" and rest and not rest[0].startswith(("_", ".")):
            if rest[1:] == ["Chart.yaml"]:
                names.append(Chart({"Chart.yaml": data}).name)
            elif len(rest) == 1 and path.endswith(".tgz"):
                names.append(Chart.load(TreeFile("", path, data)).name)
    return names


def _list_missing_dependencies(chart: Chart) -> list[Dependency]:
    """Return the dependencies to fetch, as source-controller's collectMissing does.

    A lock file applies even if it is stale, and nothing is missing if the number of subcharts equals the number of
    dependencies.
    """
    lock, locked = _find_dependency_list(chart, "requirements.lock", "Chart.lock")
    entries = locked if lock else _get_declared_dependencies(chart)[1]
    dependencies = [Dependency(*(tree.get_text(entry, key) for key in Dependency._fields)) for entry in entries]
    subchart_names = _list_subchart_names(chart)
    by_name = {dependency.alias or dependency.name: dependency for dependency in dependencies}
    return (
        []
        if len(subchart_names) == len(dependencies)
        else [by_name[name] for name in by_name if name not in subchart_names]
    )


def _add_subchart(chart: Chart, dependency: Dependency, subchart: Chart) -> Chart:
    directory = f"charts/{sha256(repr(dependency).encode()).hexdigest()[:12]}"
    return chart.with_files({f"{directory}/{path}": data for path, data in subchart.files.items()})


def _list_absent_dependencies(chart: Chart) -> list[Node]:
    subchart_names = _list_subchart_names(chart)
    return [
        entry for entry in _get_declared_dependencies(chart)[1] if tree.get_text(entry, "name") not in subchart_names
    ]


def _remove_absent_dependencies(chart: Chart) -> Chart:
    """Undeclare the absent dependencies of `chart`: Flux installs such a chart, and the helm program does not."""
    if not (absent := _list_absent_dependencies(chart)):
        return chart
    _warn_absent_dependencies(chart, absent, "the lock file or charts/ lacks it. Run `helm dependency update`")
    path, declared = _get_declared_dependencies(chart)
    return chart.with_field(path, "dependencies", [entry for entry in declared if entry not in absent])


def _warn_absent_dependencies(chart: Chart, absent: list[Node], reason: str) -> None:
    for entry in absent:
        warn(
            "incomplete-result",
            f"Flux leaves {tree.get_text(entry, 'name')} out of the chart {chart.name}, as {reason}",
        )
