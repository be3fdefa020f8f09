"""The Kustomizations and HelmReleases of a rendered repository, and the check for an object that two of them apply."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from postrender.config.flux_objects import HELM_GROUP, KUSTOMIZE_GROUP
from postrender.flux.helm_release import HelmRelease
from postrender.flux.rendered_unit import RenderedUnit
from postrender.flux.resource_sets.ownership import get_owner_name
from postrender.lint.object_keys import ObjectKey, get_cluster_key, get_object_key
from postrender.lint.schema_catalog import SchemaCatalog
from postrender.manifest.api_groups import CRD_KIND
from postrender.manifest.resource import Resource
from postrender.yamltree import tree

OWNER_TYPES: tuple[tuple[str, str], ...] = ((KUSTOMIZE_GROUP, "Kustomization"), (HELM_GROUP, "HelmRelease"))


@dataclass(eq=False)
class Applier:
    """A rendered unit, with the Flux object that declares it."""

    unit: RenderedUnit
    resource: Resource | None = None
    """None for a root Kustomization that the repository does not declare."""
    release: HelmRelease | None = None
    cluster: str = ""
    """A value that is equal for the units that apply to one cluster, and empty for the cluster of the entry."""
    namespace: str = "default"
    """The namespace of the objects that specify none."""


def list_appliers(units: Sequence[RenderedUnit], default_namespace: str) -> list[Applier]:
    appliers = {str(unit): Applier(unit, namespace=default_namespace) for unit in units}
    for resource in (item for unit in units for item in unit.resources if (item.id.group, item.kind) in OWNER_TYPES):
        applier = appliers.get(f"{resource.kind} {resource.id.namespace or default_namespace}/{resource.id.name}")
        if applier and not applier.resource:
            applier.resource = resource
            if resource.kind == "HelmRelease":
                root = tree.set_path(resource.root, ("metadata", "namespace"), applier.unit.name.partition("/")[0])
                applier.release = HelmRelease(root, resource.origin)
                applier.namespace = applier.release.target_namespace
    for applier in appliers.values():
        applier.cluster = _get_cluster(applier, appliers)
    return list(appliers.values())


def _get_cluster(applier: Applier | None, appliers: dict[str, Applier]) -> str:
    visited = set()
    while applier and applier not in visited:
        if key := get_cluster_key(applier.resource, applier.unit.name.partition("/")[0]):
            return key
        visited.add(applier)
        applier = appliers.get(f"Kustomization {applier.unit.owner}") or appliers.get(applier.unit.owner)
    return ""


def find_shared_objects(
    appliers: Sequence[Applier], catalog: SchemaCatalog
) -> Iterator[tuple[Applier, Resource, tuple[str, str]]]:
    """Yield each applier and resource whose object another owner has too, with the names of both owners."""
    first_by_key: dict[tuple[str, ObjectKey], tuple[Applier, Resource]] = {}
    for applier in appliers:
        for resource in (item for item in applier.unit.resources if item.id.name and _is_owned(item, applier)):
            key = applier.cluster, get_object_key(resource, applier.namespace, catalog)
            first, first_resource = first_by_key.setdefault(key, (applier, resource))
            if first is applier and first_resource is resource:
                continue
            # With `ssa: Merge`, a Kustomization adds fields to an object that another controller manages.
            is_merged = first.unit.kind != applier.unit.kind and "merge" in map(_get_policy, (resource, first_resource))
            owners = _get_owner_name(first_resource, first), _get_owner_name(resource, applier)
            if owners[0] != owners[1] and not is_merged:
                yield applier, resource, owners


def _get_owner_name(resource: Resource, applier: Applier) -> str:
    """Return the name of the ResourceSet that generated `resource`, or else of the unit of `applier`."""
    name = get_owner_name(resource)
    return f"ResourceSet {name}" if name else str(applier.unit)


def _get_policy(resource: Resource, name: str = "ssa") -> str:
    key = f"{KUSTOMIZE_GROUP}/{name}"
    return (tree.get_text(resource.annotations, key) or tree.get_text(resource.labels, key)).lower()


def _is_owned(resource: Resource, applier: Applier) -> bool:
    """Return True if the controller of `applier` overwrites an existing `resource`, or fails because of it."""
    if applier.unit.kind == "HelmRelease":
        # A release owns neither its hooks nor the CRDs in crds/.
        is_in_crds = resource.kind == CRD_KIND and "/templates/" not in resource.template_path
        return not resource.is_hook and not is_in_crds
    return _get_policy(resource) not in ("ifnotpresent", "ignore") and _get_policy(resource, "reconcile") != "disabled"
