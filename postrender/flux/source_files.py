"""Building the files of a source as source-controller does, or as source-watcher does for an ArtifactGenerator."""

import threading
from collections.abc import Callable

from postrender.concurrency.single_flight import SingleFlight
from postrender.core.errors import IncompleteResultError, InputError, PostrenderError
from postrender.flux import artifact_generator
from postrender.flux.installation import FluxInstance
from postrender.flux.not_followed import NotFollowedError
from postrender.flux.object_index import FluxObjectIndex
from postrender.flux.source_schemas import SourceSpecs
from postrender.manifest.resource import Resource
from postrender.sources.checkout import Checkout
from postrender.sources.source import Source
from postrender.tools.urls import redact_url
from postrender.vfs.disk import DISK, CloneFileSystem
from postrender.vfs.file_tree import FileTree, create_tree, load_tree, normalize_source_path
from postrender.vfs.sourceignore import apply_sourceignore
from postrender.yamltree.types import Map

type _GeneratedArtifact = tuple[list[Map], dict[str, Map], str]
"""The copy operations of an artifact, its generator's sources by alias, and the generator's namespace."""


class SourceFileLoader:
    """A thread-safe loader. A source's `FileTree` is the same object until its inputs change."""

    def __init__(
        self,
        checkout: Checkout,
        download: Callable[[Source], str],
        find_source: Callable[[Map, str], Source],
        specs: SourceSpecs,
    ) -> None:
        """`find_source` resolves the reference to each source that another includes or copies from."""
        self._checkout = checkout
        self._download = download
        self._find_source = find_source
        self._specs = specs
        self._cache = SingleFlight()
        self._thread_state = threading.local()
        self.set_objects(FluxObjectIndex(), FluxInstance())

    def set_objects(self, objects: FluxObjectIndex, instance: FluxInstance) -> None:
        """Search `objects` for ArtifactGenerators from now on, and discard the results of the previous index."""
        self._objects, self._instance = objects, instance
        self._files_by_source: dict[Source, FileTree] = {}
        self._artifacts_by_id: dict[tuple[str, str], _GeneratedArtifact | None] = {}

    def is_generated(self, name: str, namespace: str) -> bool:
        """Return True if an ArtifactGenerator generates the ExternalArtifact `name` in `namespace`."""
        return self._find_generated_artifact(name, namespace) is not None

    def get_files(self, source: Source) -> FileTree:
        """Return the artifact that Flux would build from `source`."""
        if files := self._files_by_source.get(source):
            return files
        stack = self._thread_state.__dict__.setdefault("source_stack", [])
        if str(source) in stack:
            raise InputError(f"sources include each other in a cycle: {' -> '.join([*stack, str(source)])}")
        stack.append(str(source))
        try:
            return self._files_by_source.setdefault(source, self._resolve_files(source))
        except PostrenderError as error:
            raise error if str(error).startswith(str(source)) else error.add_context(source) from None
        finally:
            stack.pop()

    def _resolve_files(self, source: Source) -> FileTree:
        if source.kind == "ExternalArtifact" and not source.local_path:
            return self._assemble_artifact(source)
        if source.kind in ("HelmChart", "HelmRepository"):
            raise InputError(f"a {source.kind} provides charts, not manifests")
        if source.kind == "Bucket" and not source.local_path:
            raise NotFollowedError(
                f"a Bucket is not read; give a copy with --source {source.namespace}/{source.name}=PATH"
            )
        included_trees = [
            self.get_files(self._find_source({"kind": "GitRepository", **entry["repository"]}, source.namespace))
            for entry in source.spec.get("include", ())
        ]
        # The setting may become known in a later pass. If it has no effect, it must not cause every build to repeat.
        has_no_effect = source.filesystem is not DISK and not self._checkout.submodule_paths
        has_submodules = has_no_effect or self._instance.get_submodule_setting(source.spec or None) is not False
        key = (source.kind, source.local_path, repr(source.spec), has_submodules, *included_trees)
        return self._cache.get_or_compute(key, lambda: self._load_files(source, included_trees, has_submodules))

    def _load_files(self, source: Source, included_trees: list[FileTree], has_submodules: bool) -> FileTree:
        """Read `source` and apply its `sparseCheckout`, `include` and `ignore`. `included_trees` match `include`."""
        if source.local_path and source.kind == "GitRepository":
            files = self._checkout.load_git_tree(source.filesystem, source.local_path, has_submodules)
        elif source.local_path:
            files = self._checkout.load_source_tree(source.filesystem, source.local_path)
        else:
            directory = self._download(source)
            files = load_tree(CloneFileSystem(directory), directory, redact_url(source.spec.get("url", "")))
        if sparse_paths := source.spec.get("sparseCheckout"):
            files = _select_sparse_files(files, sparse_paths)
        for entry, included_tree in zip(source.spec.get("include", ()), included_trees, strict=True):
            files = _add_included_files(files, entry, included_tree)
        return apply_sourceignore(files, source.spec.get("ignore", ""))

    def _assemble_artifact(self, source: Source) -> FileTree:
        artifact = self._find_generated_artifact(source.name, source.namespace)
        if artifact is None:
            raise NotFollowedError(
                f"no ArtifactGenerator generates it; give a copy with --source {source.namespace}/{source.name}=PATH"
            )
        operations, references, namespace = artifact
        aliases = {artifact_generator.split_alias(operation["from"], references)[0] for operation in operations}
        trees = {alias: self.get_files(self._find_source(references[alias], namespace)) for alias in sorted(aliases)}
        display_path = f"artifact {source.name}"
        return self._cache.get_or_compute(
            (source.name, repr(operations), *trees.values()),
            lambda: apply_sourceignore(artifact_generator.assemble_artifact(operations, trees, display_path)),
        )

    def _find_generated_artifact(self, name: str, namespace: str) -> _GeneratedArtifact | None:
        if (name, namespace) not in self._artifacts_by_id:
            self._artifacts_by_id[name, namespace] = self._search_generators(name, namespace)
        return self._artifacts_by_id[name, namespace]

    def _search_generators(self, name: str, namespace: str) -> _GeneratedArtifact | None:
        for generator in self._objects.list_by_kind("ArtifactGenerator"):
            spec, generator_namespace = self._specs.get_spec(generator), generator.id.namespace or namespace
            if generator_namespace != namespace and not any("namespace" in item for item in spec.get("artifacts", ())):
                continue
            references = {entry["alias"]: entry for entry in spec.get("sources", ())}
            operations = self._get_copy_operations(generator, references, generator_namespace)
            for key in [(namespace, name), *([("", name)] if generator_namespace == namespace else [])]:
                if key in operations:
                    return operations[key], references, generator_namespace
        return None

    def _get_copy_operations(
        self, generator: Resource, references: dict[str, Map], namespace: str
    ) -> dict[tuple[str, str], list[Map]]:
        """Return the copy operations of each artifact of `generator`, by its explicit namespace and its name."""
        spec = self._specs.get_spec(generator)
        artifacts = spec.get("artifacts", [])
        if "pathPattern" not in spec:
            return self._cache.get_or_compute(
                (generator, "artifacts"),
                lambda: {(item.get("namespace", ""), item["name"]): item.get("copy", []) for item in artifacts},
            )
        alias, pattern = artifact_generator.split_alias(spec["pathPattern"], references)
        if references[alias]["kind"] == "ExternalArtifact":
            raise IncompleteResultError(
                f"{generator.location}: a `pathPattern` over an ExternalArtifact is not supported"
            ).set_location(generator.origin, generator)
        files = self.get_files(self._find_source(references[alias], namespace))
        return self._cache.get_or_compute(
            (generator, files), lambda: artifact_generator.expand_path_pattern(artifacts, pattern, files)
        )


def _select_sparse_files(files: FileTree, sparse_paths: list[str]) -> FileTree:
    """Return the part of `files` that `sparse_paths`, the value of `spec.sparseCheckout`, selects.

    SkipUnless in go-git's plumbing/format/index/index.go compares text, so `app` also selects `apps/`.
    validateSparseCheckoutPaths in source-controller's gitrepository_controller.go then requires each path.
    """
    prefixes = tuple(path.removeprefix("./") for path in sparse_paths)
    files = create_tree({path: file for path, file in files.walk() if path.startswith(prefixes)}, files.display_path)
    for path in sparse_paths:
        if files.get(normalize_source_path(path)) is None:
            raise InputError(f"sparseCheckout: {path} selects no file; give a directory, such as apps/web")
    return files


def _add_included_files(files: FileTree, entry: Map, included_tree: FileTree) -> FileTree:
    """Return `files` plus the part of `included_tree` that `entry`, an item of `spec.include`, selects."""
    repository_name = entry["repository"]["name"]
    node = included_tree.get(normalize_source_path(entry.get("fromPath", "")))
    destination = normalize_source_path(entry.get("toPath") or repository_name)
    if node is None:
        raise InputError(f"include: fromPath {entry['fromPath']} does not exist in {repository_name}")
    prefix = destination and f"{destination}/"
    added_files = dict(node.walk(prefix)) if isinstance(node, FileTree) else {destination: node}
    return create_tree(dict(files.walk()) | added_files, files.display_path)
