"""Pulling charts from Helm repositories and registries, through the disk cache."""

from collections.abc import Callable, Sequence
from copy import replace
from functools import partial
from pathlib import Path

from postrender.core.errors import DownloadError, escape_control_characters, warn
from postrender.helm import semver
from postrender.helm.chart import Chart
from postrender.helm.client import Helm
from postrender.helm.repository_index import RepositoryIndex
from postrender.sources.disk_cache import DiskCache
from postrender.sources.downloads import CHART_LAYER, Downloader
from postrender.sources.refs import ChartRef, OciRef
from postrender.tools.urls import redact_url
from postrender.vfs.file_tree import FileTree
lazy from postrender.oci.transport import ServerUnavailableError

_CHART_LAYERS = (CHART_LAYER, "application/tar+gzip")


class RemoteCharts:
    """A thread-safe source of chart archives."""

    def __init__(self, helm: Helm, downloader: Downloader) -> None:
        self._helm = helm
        self._downloader = downloader
        self._single_flight = downloader.single_flight
        self._cache = DiskCache()

    def pull_from_repository(self, ref: ChartRef) -> bytes:
        ref = replace(ref, url=ref.url.rstrip("/"))
        pull_chart = self._pull_from_registry if ref.url.startswith("oci://") else self._pull_from_index
        return self._single_flight.get_or_compute(ref, lambda: pull_chart(ref))

    def pull_from_artifact(self, ref: OciRef, get_extracted_files: Callable[[], FileTree]) -> bytes:
        """Return the chart of an OCIRepository, with the version that helm-controller gives that chart."""

        def create_archive(revision: tuple[str, str]) -> bytes:
            if ref.is_copied:
                chart = Chart.from_archive(self._downloader.download_layer(ref))
            else:
                chart = Chart.from_artifact((path, file.read()) for path, file in get_extracted_files().walk())
            return chart.with_revision(*revision).to_archive()

        def get_archive(revision: tuple[str, str]) -> bytes:
            return self._get_or_create((*ref.cache_key, *revision), lambda: create_archive(revision))

        def fetch_archive() -> bytes:
            if ref.digest:
                return self._get_or_create(ref.cache_key, lambda: create_archive(("", ref.digest)))
            description = f"{ref.url}:{ref.semver or ref.tag or 'latest'}"
            resolve_revision = partial(self._downloader.resolve_revision, ref)
            return self._pull_mutable_reference(ref.cache_key, description, resolve_revision, get_archive)

        return self._single_flight.get_or_compute(ref, fetch_archive)

    def _pull_mutable_reference[T](
        self,
        key: Sequence[str],
        description: str,
        resolve_reference: Callable[[], T],
        get_archive: Callable[[T], bytes],
    ) -> bytes:
        """Return the archive for the result of `resolve_reference`, which source-controller also calls on each run.

        The latest archive is also cached under `key`. That entry is used only if the registry is unavailable.
        """
        latest_archive = self._cache.read(key)
        try:
            target = resolve_reference()
        except ServerUnavailableError as error:
            return self._fall_back_to_cache(latest_archive, description, error)
        if (archive := get_archive(target)) != latest_archive:
            self._cache.write(key, archive)
        return archive

    def _fall_back_to_cache(self, archive: bytes | None, description: str, error: ServerUnavailableError) -> bytes:
        """Return the cached `archive` with a warning, or raise `error` if there is none."""
        if not archive:
            raise error
        message = escape_control_characters(f"{description} is read from the cache, which may be out of date: {error}")
        self._downloader.on_cache_fallback(message)
        warn("download-failed", message)
        return archive

    def _get_or_create(self, key: Sequence[str], create_archive: Callable[[], bytes]) -> bytes:
        if not (archive := self._cache.read(key)):
            self._cache.write(key, archive := create_archive())
        return archive

    def _pull_from_index(self, ref: ChartRef) -> bytes:
        """Return the chart `ref`. A version can be published again, so a cached archive must be in the index."""
        cached_archive = self._cache.read(ref.cache_key)
        try:
            index = self._get_index(ref)
        except ServerUnavailableError as error:
            return self._fall_back_to_cache(cached_archive, f"{redact_url(ref.url)}/{ref.name}:{ref.version}", error)
        if cached_archive and index.lists_archive(cached_archive):
            return cached_archive
        archive = index.pull_chart(ref.name, ref.version, Path(self._downloader.create_directory()))
        actual_version = Chart.from_archive(archive).version
        # Unlike Helm, source-controller's chart_repository.go selects a two-part version only by its exact text.
        if not (
            ref.allows_two_part_versions or actual_version == ref.version or semver.is_flux_version(actual_version)
        ):
            directory = Path(self._downloader.create_directory())
            versions = index.list_versions(ref.name, ref.version or "*", directory)
            if (version := next(filter(semver.is_flux_version, versions), None)) is None:
                raise DownloadError(
                    f"no version of the chart is in the range {ref.version or '*'}; "
                    f"Flux skips {actual_version}, which has fewer than three numbers"
                )
            return index.pull_chart(ref.name, version, directory)
        # In an index, 1.0.0 also selects the latest 1.0.0+BUILD, which may change.
        if semver.is_exact_version(ref.version) and actual_version.removeprefix("v") == ref.version.removeprefix("v"):
            self._cache.write(ref.cache_key, archive)
        return archive

    def _get_index(self, ref: ChartRef) -> RepositoryIndex:
        """Return the index of `ref.url`. As in source-controller's helmchart_controller.go, all charts share it."""
        # Credentials stay in Helm's own config, so that none reaches a command line or a file that we write.
        added_name = None
        if ref.needs_credentials:
            find_name = partial(self._helm.find_repository_name, ref.url)
            added_name = self._single_flight.get_or_compute(("repository name", ref.url), find_name)

        def download_index() -> RepositoryIndex:
            index = RepositoryIndex(self._helm, ref.url, Path(self._downloader.create_directory()), added_name)
            index.download()
            return index

        return self._single_flight.get_or_compute(("index", ref.url, added_name), download_index)

    def _pull_from_registry(self, ref: ChartRef) -> bytes:
        url = f"{ref.url}/{ref.name}"
        registry, path = self._downloader.get_registry(url, ref.is_insecure)

        def download_archive(digest: str) -> bytes:
            archive = registry.download_layer(path, digest, _CHART_LAYERS)
            Chart.from_archive(archive)  # A layer that is not a chart is an error, and is not cached.
            return archive

        if semver.is_exact_version(ref.version):
            return self._pull_mutable_reference(
                ref.cache_key,
                f"{url}:{ref.version}",
                lambda: registry.resolve_tag(path, semver.version_to_tag(ref.version)),
                lambda digest: self._get_or_create(("chart layer", url, digest), lambda: download_archive(digest)),
            )
        return self._pull_mutable_reference(
            ref.cache_key,
            f"{url}:{ref.version}",
            lambda: self._resolve_range(ref),
            lambda version: self.pull_from_repository(replace(ref, version=version)),
        )

    def _resolve_range(self, ref: ChartRef) -> str:
        registry, path = self._downloader.get_registry(f"{ref.url}/{ref.name}", ref.is_insecure)
        # Flux lists these tags through Helm, which skips those that start with `v`.
        versions = [semver.tag_to_version(tag) for tag in registry.list_tags(path) if not tag.startswith("v")]
        version = self._downloader.find_highest_version(list(filter(semver.is_exact_version, versions)), ref.version)
        if version is None:
            raise DownloadError(f"no version of the chart is in the range {ref.version}; check `version`")
        return version
