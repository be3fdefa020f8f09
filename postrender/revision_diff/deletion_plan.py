"""Predicting what Flux deletes when the inventories of the base are replaced by those of the working tree."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace

from postrender.comparison.differences import find_differences
from postrender.comparison.owner import Owner
from postrender.comparison.report import DEFERRED, DELETED, ORPHANED, RECREATED, Deletion
from postrender.comparison.risks import find_immutable_field, get_update_condition
from postrender.flux.resource_sets.names import OPERATOR_GROUP
from postrender.lint.object_keys import ObjectKey
from postrender.manifest.api_groups import CRD_TYPE
from postrender.manifest.resource import Resource
from postrender.revision_diff import deletion_rules as rules
from postrender.revision_diff.inventory import (
    Inventory,
    InventoryIndex,
    get_defined_type,
)


@dataclass(frozen=True)
class _Cause:
    """The reason why a controller deletes objects."""

    reason: str
    is_certain: bool = True
    pruner: Inventory | None = None
    """The inventory in the working tree whose reconciliation starts the deletion."""
    first_reason: str = ""
    """The reason at the first level of a cascade."""

    def add_effect(self, subject: str, verb: str) -> _Cause:
        """Return the cause for the next level, at which `subject` is deleted. Intermediate levels are omitted."""
        reason = f"{subject} {'is' if self.is_certain else 'may be'} {verb}, because {self.first_reason or self.reason}"
        return replace(self, reason=reason, first_reason=self.first_reason or reason)


class DeletionPlan:
    """The outcome for each object of the base that Flux deletes, or no longer manages.

    A deletion cascades from a Kustomization, a HelmRelease or a ResourceSet to its inventory, from a Namespace to its
    contents, and from a CRD to the objects of its kind.
    """

    def __init__(
        self, old: InventoryIndex, new: InventoryIndex, has_changed_path: Callable[[Owner], bool], kube_version: str
    ) -> None:
        """`has_changed_path` is true of a Kustomization of the base whose path still exists, with other contents."""
        self._old, self._new, self._has_changed_path = old, new, has_changed_path
        self._kube_version = kube_version
        self.deletions: dict[Resource, Deletion] = {}
        self.keys: dict[Resource, ObjectKey] = {}
        """The key of each resource in `deletions`."""
        self.owner_risks: dict[Resource, str] = {}
        """The risks of the HelmReleases and Kustomizations that are reinstalled, or that delete unknown objects."""
        self.affected_releases: set[Owner] = set()
        """The releases with incomplete inventories, some of whose objects may be deleted."""
        self.managed_resources = {
            resource
            for inventory in old.by_owner.values()
            if inventory.parent or inventory.owner in new.by_owner or inventory.key in inventory.objects
            for resource in inventory.objects.values()
        }
        """The objects of the base that the plan covers. One that is not in `deletions` stays managed."""
        self._queue: deque[tuple[Inventory, ObjectKey, _Cause]] = deque()
        self._members: dict[object, list[tuple[Inventory, ObjectKey]]] = {}
        """The objects of the base by namespace, and by group and kind."""
        for key, inventories in old.by_object.items():
            for inventory in inventories:
                for container in (key.namespace, key[:2]):
                    self._members.setdefault(container, []).append((inventory, key))
        for owner, inventory in old.by_owner.items():
            if owner in new.by_owner:
                self._reconcile_inventory(inventory, new.by_owner[owner])
            elif inventory.parent is None and inventory.key in inventory.objects:
                self._prune_objects(inventory, inventory, [inventory.key])
        while self._queue:
            self._cascade_outcome(*self._queue.popleft())

    def _reconcile_inventory(self, old: Inventory, new: Inventory) -> None:
        if reason := rules.get_reinstall_reason(old, new):
            if suspended := next((item for item in (new, new.parent) if item and item.is_suspended), None):
                self._retain_objects(old, list(old.objects), DEFERRED, f"{suspended.owner} is suspended")
                return
            self._finalize_inventory(old, _Cause(f"{old.owner} is uninstalled, because {reason}"))
            if old.resource:
                unknown_note = "" if old.is_complete else "; its objects are unknown, and may include volumes"
                self.owner_risks[old.resource] = f"will be uninstalled and installed again: {reason}{unknown_note}"
        elif new.is_complete:
            self._prune_objects(old, new, [key for key in old.objects if key not in new.objects])
            self._replace_forced_objects(old, new)

    def _prune_objects(self, old: Inventory, new: Inventory, keys: list[ObjectKey]) -> None:
        """Record the outcome for `keys`, which `old` has and `new` does not."""
        if not keys:
            return
        if old.parent is None and any(key[:2] == (OPERATOR_GROUP, "FluxInstance") for key in self._new.by_object):
            # The operator takes over the objects of `flux bootstrap`, and disables their pruning.
            adopted_keys = {key for key in keys if _is_bootstrap_object(old, key)}
            self._retain_objects(old, list(adopted_keys), ORPHANED, "a FluxInstance manages Flux's own objects")
            keys = [key for key in keys if key not in adopted_keys]
        # The parent applies a new spec concurrently, so the old spec may reconcile the new revision first.
        is_race = old.spec.get("path") == new.spec.get("path") and old.owner.kind == "Kustomization"
        is_race = is_race and not (new.parent and rules.is_applied_first(new.parent, old, self._new))
        is_old_pruning = is_race and rules.is_pruning(old) and not old.is_suspended
        if rules.is_pruning(new) and not new.is_suspended:
            self._delete_objects(old, keys, _Cause(f"{old.owner} no longer applies it", pruner=new))
        elif is_old_pruning:
            setting = "suspend: true" if rules.is_pruning(new) else "prune: false"
            reason = f"{old.owner} can prune it before {setting} takes effect; merge that setting first"
            self._delete_objects(old, keys, _Cause(reason, is_certain=False))
        elif rules.is_pruning(new):
            self._retain_objects(old, keys, DEFERRED, f"{old.owner} is suspended")
        else:
            self._retain_objects(old, keys, ORPHANED, f"{old.owner} has prune: false")

    def _replace_forced_objects(self, old: Inventory, new: Inventory) -> None:
        for key, after in new.objects.items() if not (new.release or new.is_suspended) else ():
            before = old.objects.get(key)
            if before is None or before.root is after.root or not rules.is_forced(new, after):
                continue
            differences = list(find_differences(before.root, after.root))
            fields = (find_immutable_field(before, item, self._kube_version) for item in differences)
            conditions = (get_update_condition(before, item, self._kube_version) for item in differences)
            if field := next(filter(None, fields), ""):
                self._record_deletion(old, key, _Cause(f"{field} is immutable, and {new.owner} forces the change"))
            elif condition := next(filter(None, conditions), ""):
                reason = f"{new.owner} forces a change that the API server rejects {condition}"
                self._record_deletion(old, key, _Cause(reason, is_certain=False))

    def _finalize_inventory(self, inventory: Inventory, cause: _Cause) -> None:
        if inventory.release and not inventory.is_complete:
            self.affected_releases.add(inventory.owner)
        self._delete_objects(inventory, list(inventory.objects), cause, is_uninstall=True)

    def _delete_objects(
        self, inventory: Inventory, keys: list[ObjectKey], cause: _Cause, is_uninstall: bool = False
    ) -> None:
        """Record that the controller of `inventory` deletes `keys`, except those that are excluded or adopted first."""
        exclusions, cluster = rules.find_exclusions(inventory, is_uninstall), inventory.cluster
        for key in keys:
            resource = inventory.objects[key]
            if resource in exclusions:
                self._retain_objects(inventory, [key], ORPHANED, exclusions[resource])
                continue
            # A Helm upgrade deletes an object even if another release has adopted it.
            can_be_adopted = is_uninstall or not inventory.release
            adopters = [
                item
                for item in self._new.list_appliers(key, cluster)
                if can_be_adopted and rules.can_adopt(item, inventory, resource)
            ]
            if not adopters:
                self._record_deletion(inventory, key, cause)
            elif not (cause.pruner and any(rules.is_applied_first(item, cause.pruner, self._new) for item in adopters)):
                reason = f"{cause.reason}, and {adopters[0].owner} may not have adopted the object by then"
                self._record_deletion(inventory, key, replace(cause, is_certain=False), reason)

    def _retain_objects(self, inventory: Inventory, keys: list[ObjectKey], outcome: str, reason: str) -> None:
        """Record `outcome` for those of `keys` that no inventory of the working tree has."""
        for key in keys:
            if not self._new.list_appliers(key, inventory.cluster):
                self._record_outcome(inventory, key, Deletion(outcome, reason), _Cause(reason))

    def _record_deletion(self, inventory: Inventory, key: ObjectKey, cause: _Cause, reason: str = "") -> None:
        outcome = RECREATED if self._new.list_appliers(key, inventory.cluster) else DELETED
        self._record_outcome(inventory, key, Deletion(outcome, reason or cause.reason, cause.is_certain), cause)

    def _record_outcome(self, inventory: Inventory, key: ObjectKey, deletion: Deletion, cause: _Cause) -> None:
        """Record `deletion` for the object `key` of `inventory`, unless an equal or a worse outcome is recorded."""
        resource = inventory.objects[key]
        if resource not in self.deletions or deletion.severity > self.deletions[resource].severity:
            self.deletions[resource], self.keys[resource] = deletion, key
            self._queue.append((inventory, key, cause))

    def _cascade_outcome(self, inventory: Inventory, key: ObjectKey, cause: _Cause) -> None:
        resource = inventory.objects[key]
        deletion = self.deletions[resource]
        owned = self._old.by_owner.get(Owner(key.kind, key.namespace, key.name))
        if owned and owned.key == key:
            self._cascade_to_inventory(owned, resource, cause)
        elif deletion.is_destructive and key[:2] in (("", "Namespace"), CRD_TYPE):
            member_cause = replace(cause.add_effect(f"its {key.kind}", "deleted"), pruner=None)
            container = key.name if key.kind == "Namespace" else get_defined_type(resource)
            for member, member_key in self._members.get(container, ()):
                if member.cluster != inventory.cluster:
                    continue
                # An object cannot be created again without its Namespace or CRD.
                outcome = deletion.outcome if self._new.list_appliers(member_key, member.cluster) else DELETED
                self._record_outcome(
                    member, member_key, Deletion(outcome, member_cause.reason, cause.is_certain), member_cause
                )
            self.affected_releases.update(
                item.owner
                for item in self._old.by_owner.values()
                if item.release and not item.is_complete and item.release.target_namespace == container
            )

    def _cascade_to_inventory(self, inventory: Inventory, resource: Resource, cause: _Cause) -> None:
        """Record the outcome for the objects of `inventory`, whose owner `resource` has an outcome."""
        deletion, owner, keys = self.deletions[resource], inventory.owner, list(inventory.objects)
        if not deletion.is_destructive:
            if owner in self._new.by_owner:
                return
            if rules.is_pruning(inventory) and not inventory.is_suspended and self._has_changed_path(owner):
                reason = f"{owner} stays in the cluster, and prunes the objects that its path no longer has"
                self._delete_objects(inventory, keys, _Cause(reason, is_certain=False))
            else:
                self._retain_objects(inventory, keys, deletion.outcome, f"{owner} stays in the cluster")
        elif reason := rules.get_orphan_reason(inventory):
            self._retain_objects(inventory, keys, ORPHANED, reason)
        else:
            verb = "uninstalled" if owner.kind == "HelmRelease" else "deleted"
            self._finalize_inventory(inventory, cause.add_effect(str(owner), verb))
            if not inventory.is_complete:
                self.owner_risks[resource] = (
                    f"{'will' if cause.is_certain else 'may'} be {verb} with its objects, "
                    f"which are unknown and may include volumes: {deletion.reason}"
                )


def _is_bootstrap_object(root: Inventory, key: ObjectKey) -> bool:
    """Return True if the object `key` of `root` is part of Flux, or is the root Kustomization or its source."""
    is_sync_object = key[2:] == root.key[2:] and key.group.endswith(".toolkit.fluxcd.io")
    return is_sync_object or root.objects[key].labels.get("app.kubernetes.io/part-of") == "flux"
