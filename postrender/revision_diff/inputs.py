"""Finding the changed files that the builds and the releases of a comparison read."""

import posixpath
from collections.abc import Iterator

from postrender.comparison.owner import Owner
from postrender.core.errors import PostrenderError
from postrender.flux.helm_release import HelmRelease
from postrender.flux.repository import FluxRepository
from postrender.revision_diff.flux_snapshot import FluxSnapshot
from postrender.revision_diff.owners import get_kustomization_owner
from postrender.revision_diff.snapshot import PlainSnapshot, Snapshot
from postrender.sources.source import Source
from postrender.vfs.file_tree import FileTree, TreeFile, normalize_source_path
from postrender.yamltree import tree
lazy from postrender.helm.chart import Chart, ValuesFiles


def get_changed_inputs(old: Snapshot, new: Snapshot) -> set[str]:
    """Return the changed files that `old` or `new` read, by their paths from the repository's root."""
    # An owner that one snapshot does not follow is not compared, and no failure says so.
    skipped_owners = (old.unknown_owners | new.unknown_owners) - old.errors.keys() - new.errors.keys()
    paths: set[str] = set()
    for snapshot in (old, new):
        if isinstance(snapshot, PlainSnapshot):
            paths |= snapshot.filter_changed(snapshot.input_paths)
        elif isinstance(snapshot, FluxSnapshot):
            paths |= snapshot.filter_changed(_list_flux_inputs(snapshot, skipped_owners))
    return paths


def _list_flux_inputs(snapshot: FluxSnapshot, skipped_owners: set[Owner]) -> Iterator[str]:
    def is_skipped(owner: Owner | None) -> bool:
        return owner is not None and (owner in skipped_owners or is_skipped(snapshot.parents.get(owner)))

    repository = snapshot.repository
    yield from repository.root_input_paths
    for state in repository.kustomization_states.values():
        if not is_skipped(get_kustomization_owner(state.name)):
            yield from state.input_paths
    for owner in snapshot.releases:
        yield from () if is_skipped(owner) else list_changed_chart_files(snapshot, owner)


def list_changed_chart_files(snapshot: FluxSnapshot, owner: Owner) -> set[str]:
    """Return the changed files of the chart of the release `owner`, by their paths from the repository's root."""
    try:
        files = list_release_files(snapshot.repository, snapshot.releases[owner])
        return snapshot.filter_changed(file.path for file in files)
    except PostrenderError:
        return set()


def list_release_files(repository: FluxRepository, release: HelmRelease) -> Iterator[TreeFile]:
    """Yield the files of the chart of `release`, unless it is downloaded from a chart repository."""
    sources = repository.sources
    spec, namespace = tree.get_map(release.spec, "chart", "spec"), release.raw_namespace
    if reference := tree.get_map(release.spec, "chartRef"):
        source = sources.find_source(reference, namespace)
        if source.kind == "ExternalArtifact":
            yield from _list_files(sources.get_files(source))
        elif source.kind == "OCIRepository":
            yield from _list_files(_get_replacement(repository, source))
        if source.kind != "HelmChart":
            return
        spec, namespace = source.spec, source.namespace
    source, chart_path = sources.find_source(tree.get_map(spec, "sourceRef"), namespace), tree.get_text(spec, "chart")
    if source.kind == "HelmRepository":
        directory = _get_replacement(repository, source)
        for name, item in directory.items.items() if isinstance(directory, FileTree) else ():
            if name in (chart_path, "index.yaml") or (name.startswith(f"{chart_path}-") and name.endswith(".tgz")):
                yield from _list_files(item)
        return
    if not (source.local_path or source.spec.get("include")):
        return  # No file of the checkout is in this source, so it need not be downloaded.
    files = sources.get_files(source)
    for path in (chart_path, *ValuesFiles.from_spec(spec).names, *_list_local_dependencies(files, chart_path)):
        yield from _list_files(files.get(normalize_source_path(path)))


def _get_replacement(repository: FluxRepository, source: Source) -> FileTree | TreeFile | None:
    """Return what `--source` gives for `source`, if that is in the repository."""
    prefix = f"{repository.checkout.root_directory}/"
    return (
        repository.checkout.files.get(source.local_path.removeprefix(prefix))
        if source.local_path.startswith(prefix)
        else None
    )


def _list_local_dependencies(files: FileTree, chart_path: str) -> Iterator[str]:
    """Yield the directories in `files` of the `file://` dependencies of the chart at `chart_path`."""
    for name in ("Chart.yaml", "requirements.yaml"):
        if isinstance(file := files.get(normalize_source_path(f"{chart_path}/{name}")), TreeFile):
            for dependency in tree.get_list(
                Chart({"Chart.yaml": file.read()}).parse_document("Chart.yaml"), "dependencies"
            ):
                url = tree.get_text(dependency, "repository")
                # Flux uses a copy under charts/ in place of the dependency's own directory.
                dependency_name = tree.get_text(dependency, "name")
                directory = files.get(normalize_source_path(f"{chart_path}/charts"))
                vendored_charts = directory.items if isinstance(directory, FileTree) else {}
                if url.startswith("file://") and not any(item.startswith(dependency_name) for item in vendored_charts):
                    yield posixpath.join(chart_path, url.removeprefix("file://"))


def _list_files(item: FileTree | TreeFile | None) -> list[TreeFile]:
    return [file for _, file in item.walk()] if isinstance(item, FileTree) else [item] if item else []
