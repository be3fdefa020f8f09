"""The check for a `dependsOn` or a source reference that names no object of the repository."""

from collections.abc import Iterator, Sequence

from postrender.checks.violations import Violation, is_placeholder
from postrender.core.errors import PostrenderError, format_suggestion
from postrender.flux.repository import FluxRepository
from postrender.flux.resource_sets.names import OPERATOR_GROUP
from postrender.flux.source_references import iter_source_references
from postrender.flux.source_resolver import ROOT_NAME
from postrender.lint.owners import OWNER_TYPES, Applier
from postrender.manifest.resource import Resource
from postrender.yamltree import tree
from postrender.yamltree.types import Node

_DEPENDENT_TYPES = (*OWNER_TYPES, (OPERATOR_GROUP, "ResourceSet"))
_MAX_SUGGESTION_COUNT = 20


class ReferenceChecker:
    def __init__(self, repository: FluxRepository, appliers: Sequence[Applier]) -> None:
        self._sources = repository.sources
        self._default_namespace = repository.options.namespace or "default"
        self._remaining_suggestion_count = _MAX_SUGGESTION_COUNT
        # `flux bootstrap` or a FluxInstance creates the root Kustomization.
        instance = repository.sources.instance
        self._names: dict[str, set[str]] = {"Kustomization": {ROOT_NAME, f"{instance.namespace}/{instance.sync_name}"}}
        for resource in (item for applier in appliers for item in applier.unit.resources):
            if resource.id.group.endswith((".fluxcd.io", OPERATOR_GROUP)):
                self._names.setdefault(resource.kind, set()).add(
                    self._get_name(resource.root.get("metadata"), resource)
                )

    def find_missing_dependencies(self, resource: Resource) -> Iterator[Violation]:
        if (resource.id.group, resource.kind) not in _DEPENDENT_TYPES:
            return
        for index, reference in enumerate(tree.get_list(resource.root, "spec", "dependsOn")):
            kind = tree.get_text(reference, "kind") or resource.kind
            # A ResourceSet may depend on any object, and most kinds can also come from outside the repository.
            is_flux_kind = any(kind == flux_kind for _, flux_kind in _DEPENDENT_TYPES)
            if is_flux_kind and (name := self._get_unknown_name(kind, reference, resource)):
                hint = self._suggest_name(kind, name) or "; add it, or remove the dependency"
                entry = ("spec", "dependsOn", index)
                yield entry, f"there is no {kind} {name}, so Flux waits indefinitely{hint}"

    def find_missing_sources(self, resource: Resource) -> Iterator[Violation]:
        for path, kind, reference in iter_source_references(resource):
            if name := self._get_unknown_name(kind, reference, resource):
                namespace, _, short_name = name.partition("/")
                try:
                    # The working tree, --source or an ArtifactGenerator may provide a source that has no object.
                    self._sources.find_source({"kind": kind, "name": short_name}, namespace)
                except PostrenderError:
                    hint = self._suggest_name(kind, name) or f"; add it, or pass --source {name}=PATH"
                    yield path, f"there is no {kind} {name}{hint}"

    def _get_name(self, reference: Node, resource: Resource) -> str:
        namespace = tree.get_text(reference, "namespace") or resource.id.namespace or self._default_namespace
        return f"{namespace}/{tree.get_text(reference, 'name')}"

    def _get_unknown_name(self, kind: str, reference: Node, resource: Resource) -> str:
        """Return the `NAMESPACE/NAME` of `reference` in `resource` if no object of `kind` has that name, or else ""."""
        name = self._get_name(reference, resource)
        is_literal = kind and tree.get_text(reference, "name") and not is_placeholder(f"{kind} {name}")
        return name if is_literal and name not in self._names.get(kind, ()) else ""

    def _suggest_name(self, kind: str, name: str) -> str:
        """Return a clause with a similar name. The search is slow, so only the first calls make one."""
        self._remaining_suggestion_count -= 1
        names = sorted(self._names.get(kind, ())) if self._remaining_suggestion_count >= 0 else []
        namespace, _, short_name = name.partition("/")
        for other in (other for other in names if other.endswith(f"/{short_name}")):
            return f"; there is one in the namespace {other.partition('/')[0]}"
        prefix = f"{namespace}/"
        return format_suggestion(short_name, [item.removeprefix(prefix) for item in names if item.startswith(prefix)])
