"""Inventories: the objects that each Kustomization, HelmRelease and ResourceSet applies, by their cluster identity."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from postrender.comparison.owner import Owner
from postrender.config.flux_objects import HELM_GROUP, KUSTOMIZE_GROUP
from postrender.flux.helm_release import HelmRelease
from postrender.flux.resource_sets.names import OPERATOR_GROUP, RECONCILE_ANNOTATION
from postrender.lint.object_keys import ObjectKey, get_cluster_key, get_object_key
from postrender.lint.schema_catalog import SchemaCatalog
from postrender.manifest.resource import Resource
from postrender.revision_diff.flux_snapshot import FluxSnapshot
from postrender.yamltree import tree
from postrender.yamltree.types import Map

_GROUPS_BY_OWNER_KIND = {"Kustomization": KUSTOMIZE_GROUP, "HelmRelease": HELM_GROUP, "ResourceSet": OPERATOR_GROUP}


@dataclass(eq=False)
class Inventory:
    """The objects that the controller of `owner` applies."""

    owner: Owner
    objects: dict[ObjectKey, Resource]
    is_complete: bool
    """False if `owner` failed, was not followed or was not rendered."""
    release: HelmRelease | None = None
    resource: Resource | None = None
    """The object of `owner`, or None for a root Kustomization that the repository does not declare."""
    parent: Inventory | None = None
    """The inventory that has `resource`. A Kustomization that only lists itself has none."""

    @property
    def key(self) -> ObjectKey:
        return ObjectKey(_GROUPS_BY_OWNER_KIND[self.owner.kind], self.owner.kind, self.owner.namespace, self.owner.name)

    @property
    def spec(self) -> Map:
        # `flux bootstrap` and a FluxInstance both create the root Kustomization with `prune: true`.
        return tree.get_map(self.resource.root, "spec") if self.resource else {"prune": True}

    @property
    def is_suspended(self) -> bool:
        if self.owner.kind == "ResourceSet" and self.resource:
            return tree.get_text(self.resource.annotations, RECONCILE_ANNOTATION).lower() == "disabled"
        return self.spec.get("suspend") is True

    @property
    def cluster(self) -> str:
        """A value that is equal for inventories in the same cluster, and empty for the cluster of the entry."""
        return get_cluster_key(self.resource, self.owner.namespace) or (self.parent.cluster if self.parent else "")


@dataclass
class InventoryIndex:
    """The inventories of one snapshot."""

    by_owner: dict[Owner, Inventory] = field(default_factory=dict)
    by_object: dict[ObjectKey, list[Inventory]] = field(default_factory=dict)

    def list_appliers(self, key: ObjectKey, cluster: str) -> list[Inventory]:
        """Return the inventories that have the object `key` in `cluster`."""
        return [inventory for inventory in self.by_object.get(key, ()) if inventory.cluster == cluster]


def index_inventories(snapshots: Sequence[FluxSnapshot]) -> list[InventoryIndex]:
    """Return an index for each of `snapshots`. A CRD in any of them gives the scope of its kind in all."""
    catalog = SchemaCatalog((item for side in snapshots for items in side.objects.values() for item in items), ())
    return [_index_snapshot(snapshot, catalog) for snapshot in snapshots]


def get_defined_type(crd: Resource) -> tuple[str, str]:
    """Return the group and the kind that `crd` defines."""
    return tree.get_text(crd.root, "spec", "group"), tree.get_text(crd.root, "spec", "names", "kind")


def _index_snapshot(snapshot: FluxSnapshot, catalog: SchemaCatalog) -> InventoryIndex:
    index = InventoryIndex()
    for owner, resource in _iter_owned_resources(snapshot):
        if (inventory := index.by_owner.get(owner)) is None:
            inventory = index.by_owner[owner] = Inventory(
                owner, {}, snapshot.has_all_objects(owner), snapshot.releases.get(owner)
            )
        # Helm neither updates nor uninstalls a hook.
        if resource is None or (inventory.release and resource.is_hook):
            continue
        key = get_object_key(resource, _get_default_namespace(snapshot, owner), catalog)
        if inventory.objects.setdefault(key, resource) is resource:
            index.by_object.setdefault(key, []).append(inventory)
    for inventory in index.by_owner.values():
        appliers = index.by_object.get(inventory.key, [])
        inventory.parent = next((item for item in appliers if inventory not in _iter_ancestry(item)), None)
        if appliers:
            inventory.resource = (inventory.parent or appliers[0]).objects[inventory.key]
    return index


def _iter_owned_resources(snapshot: FluxSnapshot) -> Iterator[tuple[Owner, Resource | None]]:
    """Yield each owner of `snapshot` with None, and each resource with the owner whose controller applies it."""
    for owner, resources in snapshot.objects.items():
        yield owner, None
        for resource in resources:
            yield snapshot.get_resource_set(resource) or owner, resource
            if _GROUPS_BY_OWNER_KIND.get(resource.kind) == resource.id.group:
                namespace = resource.id.namespace or _get_default_namespace(snapshot, owner)
                yield Owner(resource.kind, namespace, resource.id.name), None


def _get_default_namespace(snapshot: FluxSnapshot, owner: Owner) -> str:
    return release.target_namespace if (release := snapshot.releases.get(owner)) else snapshot.default_namespace


def _iter_ancestry(inventory: Inventory | None) -> Iterator[Inventory]:
    while inventory:
        yield inventory
        inventory = inventory.parent
