"""Downloading git repositories and OCI artifacts, each at most once."""

import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
lazy from pathlib import Path

from postrender.concurrency.single_flight import SingleFlight
from postrender.core.errors import (
    DownloadError,
    FileAccessError,
    InputError,
    PostrenderError,
    escape_control_characters,
)
from postrender.helm import semver
from postrender.image import reference
from postrender.match.pattern import Pattern
from postrender.sources.refs import GitRef, OciRef
from postrender.sources.source import Source
from postrender.tools.urls import redact_url
from postrender.vfs.file_tree import FileTree, TreeFile
lazy from postrender.helm.client import Helm
lazy from postrender.oci.artifacts import ArtifactRegistry
lazy from postrender.tools import git
lazy from postrender.vfs import archives

CHART_LAYER = "application/vnd.cncf.helm.chart.content.v1.tar+gzip"


class Downloader:
    """A thread-safe downloader that writes under `temporary_directory`."""

    def __init__(self, temporary_directory: str, on_cache_fallback: Callable[[str], None] = lambda _: None) -> None:
        """`on_cache_fallback` receives the warning for each cached chart that replaces an unavailable registry's."""
        self.single_flight = SingleFlight()
        self.on_cache_fallback = on_cache_fallback
        self._temporary_directory = temporary_directory
        self._registries: list[ArtifactRegistry] = []
        self._is_closed = False

    def close(self) -> None:
        """Close the connections, from any thread. Threads that wait for a registry then fail at once."""
        self._is_closed = True
        for registry in self._registries:
            registry.close()

    def create_directory(self) -> str:
        return os.path.realpath(tempfile.mkdtemp(dir=self._temporary_directory))

    def download_source(self, source: Source) -> str:
        """Return the path of a directory with the content of `source`."""
        with add_source_context(source):
            if source.kind == "GitRepository":
                git_ref = source.to_git_ref()
                return self.single_flight.get_or_compute(git_ref, lambda: self._clone_repository(git_ref))
            if source.kind != "OCIRepository":
                raise InputError(f"unsupported source kind {source.kind!r}; expected GitRepository or OCIRepository")
            oci_ref = source.to_oci_ref()
            key = ("extracted", self.resolve_revision(oci_ref)[1], oci_ref.media_type)
            return self.single_flight.get_or_compute(key, lambda: self._extract_layer(self.download_layer(oci_ref)))

    def find_highest_version(self, candidates: Sequence[str], constraint: str) -> str | None:
        """Return the highest of `candidates` in the range `constraint`. As in Flux, a version needs two dots."""
        versions = tuple(filter(semver.is_flux_version, candidates))
        if not versions:
            return None
        return self.single_flight.get_or_compute(
            (versions, constraint),
            lambda: Helm().find_highest_version(versions, constraint, Path(self.create_directory())),
        )

    def get_registry(self, url: str, is_insecure: bool) -> tuple[ArtifactRegistry, str]:
        """Return the registry of the oci:// `url`, and the repository's path in that registry."""
        name = url.removeprefix("oci://").rstrip("/")
        if (
            not url.startswith("oci://")
            or not reference.is_valid_reference(name)
            or any(reference.split_reference(name)[1:])
        ):
            raise InputError("the URL must be oci://HOST/PATH, with no tag, digest or credentials")
        host, _, path = reference.canonicalize_name(name).partition("/")

        def create_registry() -> ArtifactRegistry:
            self._registries.append(registry := ArtifactRegistry(host, is_insecure))
            if self._is_closed:
                registry.close()
            return registry

        return self.single_flight.get_or_compute(("registry", host, is_insecure), create_registry), path

    def resolve_revision(self, ref: OciRef) -> tuple[str, str]:
        """Return the tag that `ref` selects (empty if `ref` has a digest), and its digest."""
        registry, path = self.get_registry(ref.url, ref.is_insecure)
        if ref.digest:
            return "", ref.digest
        tag = self._select_oci_tag(ref, registry.list_tags(path)) if ref.semver else ref.tag or "latest"
        return tag, registry.resolve_tag(path, tag)

    def download_layer(self, ref: OciRef) -> bytes:
        registry, path = self.get_registry(ref.url, ref.is_insecure)
        return registry.download_layer(path, self.resolve_revision(ref)[1], [ref.media_type] if ref.media_type else [])

    def _select_oci_tag(self, ref: OciRef, tags: list[str]) -> str:
        matching_tags = filter(Pattern(ref.semver_filter, "%s").matches, tags)
        # source-controller reads `_` as `+` only if the layer is declared to be a chart.
        versions = [semver.tag_to_version(tag) if ref.media_type == CHART_LAYER else tag for tag in matching_tags]
        return semver.version_to_tag(self._select_tag(versions, ref.semver))

    def _select_git_tag(self, ref: GitRef) -> str:
        """Of equal versions, cloneSemVer in fluxcd/pkg's git/gogit/clone.go selects the one with the latest commit."""
        tags = list(filter(semver.is_flux_version, git.list_tags(ref.url)))
        highest_version = semver.normalize_version(self._select_tag(tags, ref.semver))
        tags = [tag for tag in tags if semver.normalize_version(tag) == highest_version]
        return tags[0] if len(tags) == 1 else git.find_latest_tag(ref.url, tags, self.create_directory())

    def _select_tag(self, tags: list[str], constraint: str) -> str:
        if (tag := self.find_highest_version(tags, constraint)) is None:
            raise DownloadError(f"no tag is in the range {constraint}; check `ref`")
        return tag

    def _extract_layer(self, layer: bytes) -> str:
        files: dict[str, FileTree | TreeFile] = {
            name: TreeFile("", name, data) for name, data in archives.unpack_archive(layer).items()
        }
        try:
            FileTree(lambda: files, "").write_to(directory := self.create_directory())
        except OSError as error:
            raise FileAccessError(f"cannot unpack the layer: {error.strerror}") from None
        return directory

    def _clone_repository(self, ref: GitRef) -> str:
        revision = ref.commit or ref.name
        if not revision:
            tag = self._select_git_tag(ref) if ref.semver else ref.tag
            revision = f"refs/tags/{tag}" if tag else f"refs/heads/{ref.branch or 'master'}"
        directory = self.create_directory()
        git.checkout_ref(ref.url, revision, directory, ref.recurse_submodules, applies_attributes=False)
        return directory


class _DownloadError(DownloadError):
    """An error that already names its source."""


@contextmanager
def add_source_context(source: Source) -> Iterator[None]:
    """Add the name and URL of `source`, and a workaround, to an error from the block."""
    try:
        yield
    except _DownloadError:
        raise
    except PostrenderError as error:
        display_url = source.url and f" ({redact_url(source.url)})"
        remedy = f"To use a copy on disk, pass --source {source.namespace}/{source.name}=PATH"
        message = f"{source}{display_url}: {str(error).rstrip('.')}. {remedy}"
        raise _DownloadError(escape_control_characters(message)) from None
