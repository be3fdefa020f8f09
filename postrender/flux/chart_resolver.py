"""Resolving the chart that a HelmRelease names to the archive that Flux would give to Helm."""

import os
import tempfile
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from hashlib import sha256

from postrender.concurrency.single_flight import SingleFlight
from postrender.core.errors import InputError, PostrenderError
from postrender.flux.helm_release import HelmRelease
from postrender.helm.chart import Chart, ValuesFiles
from postrender.helm.client import Helm
from postrender.sources import local_charts, source_charts
from postrender.sources.downloads import Downloader, add_source_context
from postrender.sources.local_charts import LocalChart
from postrender.sources.refs import ChartRef
from postrender.sources.remote_charts import RemoteCharts
from postrender.sources.source import Source, SourceFinder
from postrender.sources.source_charts import Dependency, SourceChart
from postrender.tools.urls import redact_url
from postrender.vfs.file_tree import normalize_contained_path
from postrender.yamltree import tree
from postrender.yamltree.types import Map


@dataclass(frozen=True)
class _ResolvedChart:
    identity: Hashable
    create_archive: Callable[[], str]
    """A function that fetches or packs the chart, and returns the path of its archive."""
    is_remote: bool = False


class ChartResolver:
    """A thread-safe resolver that writes archives under `temporary_directory`. `chart_override` is --chart."""

    def __init__(
        self,
        helm: Helm,
        sources: SourceFinder,
        downloader: Downloader,
        temporary_directory: str,
        chart_override: str = "",
    ) -> None:
        self._chart_override = LocalChart(sources.locate_charts(chart_override)) if chart_override else None
        if self._chart_override and not self._chart_override.directory.exists("."):
            raise InputError(f"--chart: {chart_override} does not exist")
        self._sources = sources
        self._downloader = downloader
        self._remote_charts = RemoteCharts(helm, downloader)
        self._temporary_directory = temporary_directory
        self._cache = SingleFlight()

    def get_chart_path(self, release: HelmRelease) -> str:
        """Return the path of the chart's archive."""
        return self._resolve_release(release).create_archive()

    def get_chart_identity(self, release: HelmRelease) -> Hashable:
        """Return a value that is equal for releases with the same chart. Only a source of chart files is fetched."""
        return self._resolve_release(release).identity

    def is_remote(self, release: HelmRelease) -> bool:
        """Return True if the chart must be downloaded from a chart repository or a registry."""
        return self._resolve_release(release).is_remote

    def _resolve_release(self, release: HelmRelease) -> _ResolvedChart:
        spec, namespace = tree.get_map(release.spec, "chart", "spec"), release.raw_namespace
        if self._chart_override:
            values_files, prefix = ValuesFiles.from_spec(spec), os.path.normpath(tree.get_text(spec, "chart")) + "/"
            return self._resolve_local_chart(
                self._chart_override,
                values_files._replace(names=tuple(name.removeprefix(prefix) for name in values_files.names)),
            )
        if tree.get(release.spec, "chart", "kind") == "OCIRepository":
            return self._resolve_artifact(self._sources.create_inline_source(spec, release.namespace, release.name))
        if reference := tree.get_map(release.spec, "chartRef"):
            if reference.get("kind") not in ("OCIRepository", "HelmChart", "ExternalArtifact"):
                raise InputError("`chartRef` must name an OCIRepository, a HelmChart or an ExternalArtifact")
            source = self._sources.find_source(reference, namespace)
            if source.kind != "HelmChart":
                return self._resolve_artifact(source)
            spec, namespace = source.spec, source.namespace
        return self._resolve_chart_spec(spec, namespace)

    def _resolve_chart_spec(self, spec: Map, namespace: str) -> _ResolvedChart:
        name, reference = tree.get_text(spec, "chart"), tree.get_map(spec, "sourceRef")
        values_files = ValuesFiles.from_spec(spec)
        if not name or not reference:
            raise InputError("spec needs `chart.spec` with `chart` and `sourceRef`, or `chartRef`; or pass --chart")
        if reference.get("kind") == "OCIRepository":
            raise InputError("`sourceRef` cannot name an OCIRepository; use `chartRef`")
        source = self._sources.find_source(reference, namespace)
        if source.kind == "HelmRepository":
            return self._resolve_repository_chart(source, name, tree.get_text(spec, "version") or "*", values_files)
        return self._resolve_source_chart(
            (str(source), name, values_files),
            lambda: source_charts.read_source_chart(
                self._sources.get_files(source), name, values_files, self._satisfies_constraint
            ),
        )

    def _resolve_repository_chart(
        self, source: Source, name: str, version: str, values_files: ValuesFiles
    ) -> _ResolvedChart:
        if source.local_path:
            return self._resolve_local_chart(self._find_local_chart(source, name, version), values_files)
        chart_ref = source.to_chart_ref(name, version)

        def create_archive() -> str:
            with add_source_context(source):
                archive = self._remote_charts.pull_from_repository(chart_ref)
            if values_files.names:
                chart = Chart.from_archive(archive)
                archive = chart.with_values(values_files, chart.files.get).to_archive()
            return self._save_archive(archive)

        return _ResolvedChart((chart_ref.cache_key, values_files), create_archive, is_remote=True)

    def _resolve_artifact(self, source: Source) -> _ResolvedChart:
        """Resolve a `chartRef` to `source`, an OCIRepository or ExternalArtifact whose whole content is the chart."""

        def read_chart() -> SourceChart:
            files = self._sources.get_files(source)
            try:
                return SourceChart(Chart.from_artifact((path, file.read()) for path, file in files.walk()))
            except PostrenderError as error:
                raise error.add_context(source) from None

        def create_archive() -> str:
            with add_source_context(source):
                return self._save_archive(
                    self._remote_charts.pull_from_artifact(ref, lambda: self._sources.get_files(source))
                )

        ref = source.to_oci_ref()
        if source.kind == "ExternalArtifact":
            return self._resolve_source_chart(str(source), read_chart)
        if not source.local_path:
            return _ResolvedChart(ref.cache_key, create_archive, is_remote=True)
        key = (source.local_path, ref)
        locate, find_highest = self._sources.locate_charts, self._downloader.find_highest_version
        chart = self._cache.get_or_compute(key, lambda: local_charts.find_artifact_chart(source, locate, find_highest))
        return self._resolve_local_chart(chart, ValuesFiles.from_spec({}), ref.digest)

    def _resolve_source_chart(self, key: Hashable, read_chart: Callable[[], SourceChart]) -> _ResolvedChart:
        source_chart = self._cache.get_or_compute(("read", key), read_chart)
        identity = self._cache.get_or_compute(("fingerprint", key), source_chart.compute_fingerprint)
        return self._create_cached_result(identity, lambda: source_chart.add_remote_dependencies(self._load_dependency))

    def _find_local_chart(self, source: Source, name: str, version: str) -> LocalChart:
        def find_chart() -> LocalChart:
            directory = self._sources.locate_charts(source.local_path)
            return local_charts.find_repository_chart(
                source, directory, name, version, self._downloader.find_highest_version
            )

        return self._cache.get_or_compute((source.local_path, name, version), find_chart)

    def _resolve_local_chart(
        self, local_chart: LocalChart, values_files: ValuesFiles, digest: str = ""
    ) -> _ResolvedChart:
        def read_chart() -> SourceChart:
            chart = local_chart.load()
            merged_chart = chart.with_values(
                values_files,
                lambda name: local_chart.read_file(normalize_contained_path(name)) or chart.files.get(name),
            )
            return SourceChart(merged_chart.with_revision("", digest) if digest else merged_chart)

        key = (local_chart, values_files, digest)
        source_chart = self._cache.get_or_compute(("read", key), read_chart)
        return self._create_cached_result(
            self._cache.get_or_compute(("fingerprint", key), source_chart.compute_fingerprint),
            lambda: source_chart.chart,
        )

    def _create_cached_result(self, identity: Hashable, create_chart: Callable[[], Chart]) -> _ResolvedChart:
        return _ResolvedChart(
            identity,
            lambda: self._cache.get_or_compute(
                ("archive", identity), lambda: self._save_archive(create_chart().to_archive())
            ),
        )

    def _satisfies_constraint(self, constraint: str, version: str) -> bool:
        return local_charts.select_version([version], constraint, self._downloader.find_highest_version) is not None

    def _load_dependency(self, dependency: Dependency) -> Chart:
        name, version, url, _ = dependency
        try:
            if not url.startswith(("http://", "https://", "oci://")):
                raise InputError("Flux needs an http, https, oci or file URL as its `repository`")
            source = self._sources.get_chart_repository(url)
            if source.local_path:
                return self._find_local_chart(source, name, version or "*").load()
            return Chart.from_archive(
                self._remote_charts.pull_from_repository(
                    ChartRef(source.url, name, version or "*", needs_credentials=True)
                )
            )
        except PostrenderError as error:
            raise error.with_message(
                f"the chart's dependency {name} ({redact_url(url)}): {error}. "
                "To use a copy on disk, pass --source URL=PATH"
            ) from None

    def _save_archive(self, archive: bytes) -> str:
        """Write `archive` to a temporary file and return its path. The disk cache may be deleted while Helm runs."""

        def write_file() -> str:
            descriptor, path = tempfile.mkstemp(".tgz", "chart-", self._temporary_directory)
            with open(descriptor, "wb") as file:
                file.write(archive)
            return path

        return self._cache.get_or_compute(sha256(archive).digest(), write_file)
