"""Tracing a Kustomization or a HelmRelease to the objects and the changed files that it is built from."""

import os
from collections.abc import Callable, Iterable

from postrender.comparison.owner import Owner
from postrender.config.flux_objects import KUSTOMIZE_GROUP
from postrender.core.errors import PostrenderError
from postrender.flux.helm_release import HelmRelease
from postrender.flux.repository import FluxRepository
from postrender.flux.source_resolver import ROOT_NAME
from postrender.manifest.resource import Resource
from postrender.revision_diff.owners import get_kustomization_owner
from postrender.vfs.file_tree import normalize_source_path
from postrender.yamltree import tree
from postrender.yamltree.types import Map, Node


class InputTracer:
    def __init__(
        self,
        repository: FluxRepository,
        releases: dict[Owner, HelmRelease],
        changed_paths: set[str],
        filter_changed: Callable[[Iterable[str]], set[str]],
    ) -> None:
        """`filter_changed` returns those of `changed_paths` that are among the real paths that it gets."""
        self._repository, self._releases = repository, releases
        self._changed_paths, self._filter_changed = changed_paths, filter_changed

    def has_changed_path(self, owner: Owner, new: FluxRepository) -> bool:
        """Return True if the Kustomization `owner` read a file that changed, and its path still exists in `new`."""
        state = self._repository.kustomization_states.get(owner.qualified_name)
        if owner.kind != "Kustomization" or state is None or not self._filter_changed(state.input_paths):
            return False
        path = tree.get_text(state.kustomization.spec, "path")
        return new.checkout.files.get(normalize_source_path(path)) is not None

    def list_input_objects(self, owner: Owner) -> list[Map | None]:
        """Return the object of `owner`, and the source, ConfigMaps and Secrets that it references."""
        if release := self._releases.get(owner):
            root, references = release.root, _list_release_references(release)
        elif state := self._repository.kustomization_states.get(owner.qualified_name):
            root, spec = state.resource.root, state.kustomization.raw_spec
            references = [spec.get("sourceRef"), *tree.get_list(spec, "postBuild", "substituteFrom")]
        else:
            return []
        resources = (self._find_object(reference, owner.namespace) for reference in references)
        return [root, *(resource.root if resource else None for resource in resources)]

    def get_changed_files(self, owner: Owner) -> set[str]:
        if release := self._releases.get(owner):
            return self._get_release_inputs(release)
        return self._get_kustomization_inputs(owner.qualified_name)

    def get_changed_build_inputs(self, owner: Owner) -> set[str]:
        """Return the changed files that the build of the Kustomization `owner` read."""
        state = self._repository.kustomization_states.get(owner.qualified_name)
        root_paths = self._repository.root_input_paths if owner.qualified_name == ROOT_NAME else set()
        return self._filter_changed((state.input_paths if state else set()) | root_paths)

    def _get_kustomization_inputs(self, name: str) -> set[str]:
        """Return the changed files of the Kustomization `name`, its spec and its variables, or else its parent's."""
        state = self._repository.kustomization_states.get(name)
        paths = self.get_changed_build_inputs(get_kustomization_owner(name))
        if state is None:
            return paths
        kustomization = state.kustomization
        paths |= self._filter_changed_file(state.resource.origin.file)
        for entry in kustomization.spec.get("postBuild", {}).get("substituteFrom", ()):
            paths |= self._get_object_inputs(entry, kustomization.namespace)
        return paths or (
            self._get_kustomization_inputs(state.parent.name if state.parent else ROOT_NAME)
            if name != ROOT_NAME
            else set()
        )

    def _get_release_inputs(self, release: HelmRelease) -> set[str]:
        """Return the changed files of `release`, its source, values and chart, or else its Kustomization's."""
        chart = tree.get_map(release.spec, "chart", "spec")
        references = _list_release_references(release)
        paths = self._filter_changed_file(release.origin.file)
        for reference in references:
            paths |= self._get_object_inputs(reference, release.namespace)
        if tree.get(references[0], "kind") == "GitRepository" and chart:
            chart_directory = os.path.normpath(tree.get_text(chart, "chart").lstrip("/"))
            paths |= {path for path in self._changed_paths if path.startswith(f"{chart_directory}/")}
        return paths or self._get_kustomization_inputs(release.owner)

    def _get_object_inputs(self, reference: Node, namespace: str) -> set[str]:
        """Return the changed file of the object that `reference` names or, if it is generated, its build's inputs."""
        resource = self._find_object(reference, namespace)
        if resource is None or resource.document:
            return self._filter_changed_file(resource.origin.file) if resource else set()
        owner_name = "/".join(
            tree.get_text(resource.labels, f"{KUSTOMIZE_GROUP}/{key}") for key in ("namespace", "name")
        )
        state = self._repository.kustomization_states.get(owner_name)
        return self._filter_changed(state.input_paths if state else self._repository.root_input_paths)

    def _find_object(self, reference: Node, namespace: str) -> Resource | None:
        kind, name = tree.get_text(reference, "kind"), tree.get_text(reference, "name")
        try:
            return self._repository.objects.find_resource(
                kind, name, tree.get_text(reference, "namespace") or namespace
            )
        except PostrenderError:
            return None

    def _filter_changed_file(self, display_path: str) -> set[str]:
        return self._filter_changed([self._repository.checkout.resolve_path(display_path)])


def _list_release_references(release: HelmRelease) -> list[Node]:
    """Return the reference to the source of `release`, then the entries of its `valuesFrom`."""
    source = tree.get_map(release.spec, "chartRef") or tree.get_map(release.spec, "chart", "spec", "sourceRef")
    return [source, *tree.get_list(release.spec, "valuesFrom")]
