"""One of Flux's sources, such as a GitRepository, and its translation into a typed request."""

from dataclasses import dataclass
from typing import Protocol

from postrender.vfs.directory import Directory
from postrender.vfs.disk import DISK
from postrender.vfs.file_tree import FileTree
from postrender.vfs.filesystem import FileSystem
from postrender.yamltree import tree
from postrender.yamltree.types import Map
lazy from postrender.sources.refs import ChartRef, GitRef, OciRef


@dataclass(eq=False)
class Source:
    kind: str
    namespace: str
    name: str
    spec: Map
    """The validated spec, with the `url` that --source gives, if any."""
    local_path: str = ""
    """The absolute path that replaces the URL, if any. It may not exist."""
    filesystem: FileSystem = DISK
    """The filesystem that contains `local_path`."""

    def __str__(self) -> str:
        return f"{self.kind} {self.namespace}/{self.name}" if self.name else self.kind

    @property
    def url(self) -> str:
        return tree.get_text(self.spec, "url")

    def to_git_ref(self) -> GitRef:
        selectors = {key: tree.get_text(self.spec, "ref", key) for key in ("commit", "name", "semver", "tag", "branch")}
        return GitRef(self.url, **selectors, recurse_submodules=self.spec.get("recurseSubmodules") is True)

    def to_oci_ref(self) -> OciRef:
        ref, layer_selector = tree.get_map(self.spec, "ref"), tree.get_map(self.spec, "layerSelector")
        return OciRef(
            self.url,
            digest=tree.get_text(ref, "digest"),
            semver=tree.get_text(ref, "semver"),
            semver_filter=tree.get_text(ref, "semverFilter"),
            tag=tree.get_text(ref, "tag"),
            media_type=tree.get_text(layer_selector, "mediaType"),
            is_copied=layer_selector.get("operation") == "copy",
            ignore=tree.get_text(self.spec, "ignore"),
            is_insecure=self.spec.get("insecure") is True,
        )

    def to_chart_ref(self, name: str, version: str) -> ChartRef:
        needs_credentials = "secretRef" in self.spec or "certSecretRef" in self.spec
        return ChartRef(self.url, name, version, self.spec.get("insecure") is True, needs_credentials)


class SourceFinder(Protocol):
    """A thread-safe look-up of sources and their files."""

    def find_source(self, reference: Map, namespace: str) -> Source:
        """Return the source that `reference`, a `sourceRef` or a `chartRef` in `namespace`, names."""

    def create_inline_source(self, spec: Map, namespace: str, name: str) -> Source:
        """Return the OCIRepository that helm-controller creates from `spec`, the chart template of a release."""

    def get_files(self, source: Source) -> FileTree:
        """Return the artifact that Flux would build from `source`."""

    def locate_charts(self, path: str) -> Directory:
        """Open the user's `path` of a chart or of a directory of charts. `path` may also be an archive."""

    def get_chart_repository(self, url: str) -> Source:
        """Return the source for `url`, the `repository` of a chart's dependency."""
