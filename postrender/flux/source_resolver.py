"""Resolving a `sourceRef` to a source: the working tree, a replacement, a URL or a generated artifact."""

import os
from collections.abc import Callable, Mapping
lazy from urllib.parse import quote

from postrender.config.flux_objects import validate_spec
from postrender.core.errors import InputError
from postrender.core.origin import Origin
from postrender.flux.installation import FluxInstance
from postrender.flux.not_followed import raise_if_stand_in
from postrender.flux.object_index import FluxObjectIndex
from postrender.flux.source_files import SourceFileLoader
from postrender.flux.source_replacements import SourceReplacements
from postrender.flux.source_schemas import SOURCE_SCHEMAS, SourceSpecs
from postrender.sources.checkout import Checkout, normalize_git_url
from postrender.sources.source import Source
from postrender.tools.urls import redact_url
from postrender.vfs.directory import AccessPolicy, Directory
from postrender.vfs.file_tree import FileTree
from postrender.yamltree import tree
from postrender.yamltree.types import Map
lazy from postrender.sources.downloads import CHART_LAYER

ROOT_NAME = "flux-system/flux-system"
ARCHIVE_KINDS = ("OCIRepository", "Bucket")


class SourceResolver:
    """A thread-safe look-up of sources."""

    def __init__(self, checkout: Checkout, replacements: Mapping[str, str], download: Callable[[Source], str]) -> None:
        self.objects = FluxObjectIndex()
        self._checkout = checkout
        self._replacements = SourceReplacements(replacements, checkout)
        self._specs = SourceSpecs()
        self._file_loader = SourceFileLoader(checkout, download, self.find_source, self._specs)
        self._requested_names = {ROOT_NAME}
        self._requested_urls: set[str] = set()
        self._warnings: dict[str, str] = {}
        self.instance = FluxInstance()
        self._sources_by_id: dict[tuple[str, str, str], Source] = {}
        self.artifact_root = checkout.root_directory
        """The directory that the root source starts at, unless it is a GitRepository."""

    def set_objects(self, objects: FluxObjectIndex, instance: FluxInstance) -> None:
        """Resolve sources in `objects` from now on, and discard the results that depend on the previous index."""
        self.objects, self.instance, self._sources_by_id = objects, instance, {}
        self._file_loader.set_objects(objects, instance)

    def find_source(self, reference: Map, namespace: str) -> Source:
        """Return the source that `reference`, a `sourceRef` or a `chartRef` in `namespace`, names."""
        kind, name = tree.get_text(reference, "kind"), tree.get_text(reference, "name")
        source_id = kind, tree.get_text(reference, "namespace") or namespace or "default", name
        if source_id not in self._sources_by_id:
            self._sources_by_id[source_id] = self._resolve_source(*source_id)
        return self._sources_by_id[source_id]

    def _resolve_source(self, kind: str, namespace: str, name: str) -> Source:
        qualified_name = f"{namespace}/{name}"
        if kind not in SOURCE_SCHEMAS:
            kinds = ", ".join(other for other in SOURCE_SCHEMAS if other != "ArtifactGenerator")
            raise InputError(f"Flux has no source of kind {kind!r}; the kinds are {kinds}")
        self._requested_names.add(qualified_name)
        resource = self.objects.find_resource(kind, name, namespace)
        spec = {} if resource is None else self._specs.get_spec(resource)
        if kind == "GitRepository":
            _validate_ref_name(tree.get_map(spec, "ref"), qualified_name)
        url = "" if resource is None else tree.get_text(resource.root, "spec", "url")
        root_names = (ROOT_NAME, f"{self.instance.namespace}/{self.instance.sync_name}")
        is_root = qualified_name in root_names and kind in ("GitRepository", *ARCHIVE_KINDS)
        is_working_tree = bool(self._checkout.root_directory) and (
            is_root or (kind == "GitRepository" and self._is_checked_out(spec))
        )
        self._warnings.pop(qualified_name, None)
        if kind != "HelmChart" and (target := self._replacements.find_target(qualified_name, url, is_working_tree)):
            return self._replacements.redirect_source(Source(kind, namespace, name, spec), target)
        if is_working_tree:
            directory = self._checkout.root_directory if kind == "GitRepository" else self.artifact_root
            return Source(kind, namespace, name, spec, directory, self._checkout.filesystem)
        if resource is None and not (kind == "ExternalArtifact" and self._file_loader.is_generated(name, namespace)):
            hint = "the paths are in no git checkout" if is_root else self.objects.get_missing_hint(kind, name)
            raise InputError(
                f"{kind} {qualified_name} was not found: {hint}. "
                f"To use a directory, pass --source {qualified_name}=PATH"
            )
        return self._locate_remote_source(Source(kind, namespace, name, spec))

    def create_inline_source(self, spec: Map, namespace: str, name: str) -> Source:
        """Return the OCIRepository that helm-controller creates from `spec`, the chart template of a release."""
        validated_spec = validate_spec({"spec": spec}, SOURCE_SCHEMAS["OCIRepository"], Origin(entry="spec.chart"))
        layer_selector = {"mediaType": CHART_LAYER, "operation": "copy"}
        source = Source("OCIRepository", namespace, name, {"layerSelector": layer_selector, **validated_spec})
        self._requested_names.add(f"{namespace}/{name}")
        self._requested_urls.add(source.url)
        if target := self._replacements.find_target(f"{namespace}/{name}", source.url, is_working_tree=False):
            return self._replacements.redirect_source(source, target)
        return self._locate_remote_source(source)

    def get_root_submodule_setting(self) -> bool | None:
        """Return True if the root source has the files of submodules, or None if that is unknown."""
        identity = self.instance.sync_name, self.instance.namespace
        if resource := self.objects.find_resource("GitRepository", *identity):
            return self.instance.get_submodule_setting(tree.get_map(resource.root, "spec"))
        is_archive = tree.get_text(self.instance.sync, "kind") in ARCHIVE_KINDS or any(
            self.objects.find_resource(kind, *identity) for kind in ARCHIVE_KINDS
        )
        return is_archive or self.instance.get_submodule_setting(None)

    @property
    def copy_read_count(self) -> int:
        """The number of times that a build has read a path which --source gives for a remote base or file."""
        return self._replacements.copy_read_count

    def list_warnings(self) -> list[str]:
        return list(self._warnings.values())

    def get_access_policy(self, source: Source) -> AccessPolicy:
        """Return what the kustomizations in `source` may read. Only a local source may name local repositories."""
        is_remote = not source.local_path and source.kind != "ExternalArtifact"
        is_local_url = not is_remote or source.spec.get("url", "").startswith("file:")
        file_url_prefixes = self._checkout.file_url_prefixes if is_local_url else ()
        return AccessPolicy(
            restricted=False,
            file_url_prefixes=file_url_prefixes,
            is_remote=is_remote,
            locate_copy=self._replacements.locate_copy,
        )

    def locate_charts(self, path: str) -> Directory:
        filesystem, resolved_path = self._checkout.locate(path)
        filesystem = self._checkout.add_chart_archives(filesystem, resolved_path)
        return Directory(filesystem, resolved_path, os.path.relpath(resolved_path), AccessPolicy(restricted=False))

    def get_chart_repository(self, url: str) -> Source:
        source = Source("HelmRepository", "", "", {"url": url})
        self._requested_urls.add(url)
        target = self._replacements.find_target("", url, is_working_tree=False)
        return self._replacements.redirect_source(source, target) if target else source

    def list_unused_replacements(self) -> list[str]:
        """Return the FROM of each --source option that selects no source."""
        resources = [item for kind in SOURCE_SCHEMAS for item in self.objects.list_by_kind(kind)]
        names = self._requested_names | {f"{item.id.namespace or 'default'}/{item.id.name}" for item in resources}
        urls = self._requested_urls | {tree.get_text(item.root, "spec", "url") for item in resources}
        return self._replacements.list_unmatched_selectors(names, urls)

    def get_files(self, source: Source) -> FileTree:
        """Return the artifact that Flux would build from `source`."""
        return self._file_loader.get_files(source)

    def _locate_remote_source(self, source: Source) -> Source:
        """Validate the URL of `source`. For another branch of this repository, prefer the checkout's own copy."""
        checkout = self._checkout
        raise_if_stand_in(source.url, f"the URL of {source}")
        branch = _get_tracked_branch(source.spec) if source.kind == "GitRepository" else ""
        if branch and checkout.has_remote(source.url):
            if not _get_tracked_branch(self._get_root_spec(), default=""):
                self._warnings[f"{source.namespace}/{source.name}"] = (
                    f"{source} is read from the branch {branch}, which is not the default branch; "
                    f"to use the working tree, pass --source {source.namespace}/{source.name}="
                    f"{os.path.relpath(checkout.root_directory)}"
                )
            if not source.spec.get("recurseSubmodules") and (ref := checkout.find_tracking_ref(source.url, branch)):
                source.spec = {**source.spec, "url": f"file://{quote(checkout.root_directory)}", "ref": {"name": ref}}
                return source
        AccessPolicy(file_url_prefixes=checkout.file_url_prefixes).validate_url(source.url, redact_url(source.url))
        return source

    def _get_root_spec(self) -> Map:
        """Return the spec of the root GitRepository, or an empty mapping if the repository does not declare it."""
        if resource := self.objects.find_resource("GitRepository", self.instance.sync_name, self.instance.namespace):
            return self._specs.get_spec(resource)
        sync = self.instance.sync
        if sync.get("kind", "GitRepository") != "GitRepository" or not sync.get("url"):
            return {}
        return {"url": tree.get_text(sync, "url"), "ref": {"name": tree.get_text(sync, "ref")}}

    def _is_checked_out(self, spec: Map) -> bool:
        """Return True if `spec`, a GitRepository's, tracks the root source's branch of this repository."""
        url, root_spec = spec.get("url", ""), self._get_root_spec()
        has_root_url = bool(url) and normalize_git_url(url) == normalize_git_url(root_spec.get("url", ""))
        if not (branch := _get_tracked_branch(spec)) or not (has_root_url or self._checkout.has_remote(url)):
            return False
        if root_branch := _get_tracked_branch(root_spec, default=""):
            return branch == root_branch
        return not spec.get("ref") or branch in self._checkout.default_branches


def _validate_ref_name(ref: Map, source_name: str) -> None:
    """Raise if `ref` selects a short `name`. filterRefs in fluxcd/pkg's git/gogit/clone.go compares full names."""
    name = tree.get_text(ref, "name")
    if name not in ("", "HEAD") and not name.startswith("refs/") and not ref.get("commit"):
        raise InputError(
            f"GitRepository {source_name}: Flux cannot resolve the ref.name {name!r}; "
            "write a full name, such as refs/heads/main or refs/tags/v1.0.0"
        )


def _get_tracked_branch(spec: Map, default: str = "master") -> str:
    """Return the branch that `spec`, a GitRepository's, tracks: `default` with no `ref`, and "" for a fixed `ref`."""
    ref = tree.get_map(spec, "ref")
    if ref.get("commit"):
        return ""
    if name := tree.get_text(ref, "name"):
        return name.removeprefix("refs/heads/") if name.startswith("refs/heads/") else ""
    return "" if ref.get("tag") or ref.get("semver") else tree.get_text(ref, "branch") or default
