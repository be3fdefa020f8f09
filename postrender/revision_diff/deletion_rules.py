"""The fields, labels and annotations that decide whether a Flux controller deletes an object.

Upstream:
- https://github.com/fluxcd/kustomize-controller/blob/main/internal/controller/kustomization_controller.go
  (prune, finalizerShouldDeleteResources, deleteObjects, checkDependencies)
- https://github.com/fluxcd/pkg/blob/main/ssa/manager_delete.go, and AnyInMetadata in ssa/utils/meta.go
- https://github.com/fluxcd/helm-controller/blob/main/internal/controller/helmrelease_controller.go (reconcileDelete),
  and ReleaseTargetChanged in internal/action/verify.go
- https://github.com/helm/helm/blob/main/pkg/action/resource_policy.go, and Update in pkg/kube/client.go
- https://github.com/controlplaneio-fluxcd/flux-operator/blob/main/internal/controller/resourceset_controller.go
"""

from itertools import takewhile

from postrender.comparison.owner import Owner
from postrender.config.flux_objects import KUSTOMIZE_GROUP
from postrender.flux.rendered_unit import format_reference
from postrender.flux.resource_sets.names import OPERATOR_GROUP
from postrender.helm.crds import split_crds
from postrender.manifest.api_groups import CRD_KIND
from postrender.manifest.helm_ownership import RESOURCE_POLICY_ANNOTATION
from postrender.manifest.resource import Resource
from postrender.revision_diff.inventory import Inventory, InventoryIndex
from postrender.yamltree import tree

_EXCLUSIONS_BY_OWNER_KIND = {
    "Kustomization": {
        f"{KUSTOMIZE_GROUP}/prune": "disabled",
        f"{KUSTOMIZE_GROUP}/reconcile": "disabled",
        f"{KUSTOMIZE_GROUP}/ssa": "ignore",
    },
    "ResourceSet": {f"{OPERATOR_GROUP}/prune": "disabled"},
}


def find_exclusions(inventory: Inventory, is_uninstall: bool) -> dict[Resource, str]:
    """Map each object of `inventory` that its controller never deletes to the reason."""
    resources = list(inventory.objects.values())
    if inventory.owner.kind != "HelmRelease":
        return {
            resource: f"it has {key}: {value}"
            for key, value in _EXCLUSIONS_BY_OWNER_KIND[inventory.owner.kind].items()
            for resource in resources
            if _has_metadata(resource, key, value)
        }
    # An uninstall skips an object with any resource policy, and an upgrade only one with exactly `keep`.
    exclusions = {
        resource: f"it has the annotation {RESOURCE_POLICY_ANNOTATION}"
        for resource in resources
        if (policy := resource.annotations.get(RESOURCE_POLICY_ANNOTATION)) == "keep"
        or (is_uninstall and policy is not None)
    }
    crds, _ = split_crds(list(takewhile(lambda item: item.kind == CRD_KIND and item.document, resources)))
    return exclusions | dict.fromkeys(crds, "Helm never deletes an object from crds/")


def is_pruning(inventory: Inventory) -> bool:
    """Return True if the owner of `inventory` deletes the objects that it no longer applies."""
    return inventory.owner.kind != "Kustomization" or inventory.spec.get("prune") is True


def get_orphan_reason(inventory: Inventory) -> str:
    """Return why the objects of `inventory` remain when its owner is deleted, or "" if they are deleted."""
    if inventory.is_suspended:
        return f"{inventory.owner} is suspended"
    policy = inventory.spec.get("deletionPolicy") if inventory.owner.kind == "Kustomization" else "Delete"
    if policy in (None, "MirrorPrune"):
        return "" if is_pruning(inventory) else f"{inventory.owner} has prune: false"
    return "" if policy in ("Delete", "WaitForTermination") else f"{inventory.owner} has deletionPolicy: Orphan"


def get_reinstall_reason(old: Inventory, new: Inventory) -> str:
    """Return the change from `old` to `new` for which helm-controller uninstalls the release, or ""."""
    if old.release is None or new.release is None:
        return ""
    if old.release.storage_namespace != new.release.storage_namespace:
        return "its storageNamespace changes"
    if old.release.target_namespace != new.release.target_namespace:
        return "its targetNamespace changes"
    if old.release.release_name != new.release.release_name:
        return "its releaseName changes"
    if tree.get(new.spec, "upgrade", "chartNameChangeStrategy") == "InPlaceUpdate":
        return ""
    chart_names = {_get_chart_name(old), _get_chart_name(new)}
    return "its chart's name changes" if len(chart_names - {""}) > 1 else ""


def is_forced(inventory: Inventory, resource: Resource) -> bool:
    """Return True if the owner of `inventory` replaces `resource` when one of its immutable fields changes."""
    if inventory.owner.kind == "Kustomization":
        return inventory.spec.get("force") is True or _has_metadata(resource, f"{KUSTOMIZE_GROUP}/force", "enabled")
    return inventory.owner.kind == "ResourceSet" and _has_metadata(resource, f"{OPERATOR_GROUP}/force", "enabled")


def can_adopt(successor: Inventory, previous: Inventory, resource: Resource) -> bool:
    """Return True if `previous` no longer deletes `resource` once `successor` has applied it.

    A controller skips an object whose owner labels have changed. Another controller does not write those labels.
    """
    if successor.owner == previous.owner or successor.owner.kind != previous.owner.kind or successor.is_suspended:
        return False
    return not _has_metadata(resource, f"{KUSTOMIZE_GROUP}/ssa", "ifnotpresent")


def is_applied_first(successor: Inventory, pruner: Inventory, index: InventoryIndex) -> bool:
    """Return True if `successor` applies a revision before `pruner` prunes for it. Both are in `index`.

    A dependency must have applied the same revision only if it has the same source.
    """
    pending, visited = [pruner], {pruner}
    while pending and successor not in visited:
        dependent = pending.pop()
        for entry in tree.get_list(dependent.spec, "dependsOn") if dependent.owner.kind == "Kustomization" else ():
            namespace = tree.get_text(entry, "namespace") or dependent.owner.namespace
            dependency = index.by_owner.get(Owner("Kustomization", namespace, tree.get_text(entry, "name")))
            if dependency and dependency not in visited and _get_source(dependency) == _get_source(dependent):
                visited.add(dependency)
                pending.append(dependency)
    return successor in visited


def _get_source(inventory: Inventory) -> str:
    return format_reference(inventory.spec.get("sourceRef"), inventory.owner.namespace)


def _get_chart_name(inventory: Inventory) -> str:
    """Return the name in the Chart.yaml of the release of `inventory`, or "" if it is unknown."""
    if tree.get(inventory.spec, "chart", "spec", "sourceRef", "kind") == "HelmRepository":
        return tree.get_text(inventory.spec, "chart", "spec", "chart").rpartition("/")[2]
    # A file in crds/ may have `# Source:` comments of its own.
    paths = (resource.template_path for resource in inventory.objects.values() if resource.kind != CRD_KIND)
    return next(filter(None, paths), "").partition("/")[0]


def _has_metadata(resource: Resource, key: str, value: str) -> bool:
    """Return True if the label or annotation `key` of `resource` is `value`, in any letter case."""
    return any(tree.get_text(mapping, key).lower() == value for mapping in (resource.labels, resource.annotations))
