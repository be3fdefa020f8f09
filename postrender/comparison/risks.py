"""Updates that the API server rejects, and removals that delete data.

tests/comparison/test_risks.py checks `IMMUTABLE_FIELDS` against a real API server.
"""

from postrender.comparison.differences import Difference
from postrender.core.kube_version import KubeVersion, format_kube_version, parse_kube_version
from postrender.manifest.resource import Resource
from postrender.yamltree import tree
from postrender.yamltree.scalars import get_scalar_value
from postrender.yamltree.types import Path
lazy from postrender.checks.formats import parse_quantity

_RBAC_GROUP = "rbac.authorization.k8s.io"
IMMUTABLE_FIELDS = {
    ("", "PersistentVolume"): "spec.csi spec.hostPath spec.local spec.nfs spec.volumeMode",
    (
        "",
        "PersistentVolumeClaim",
    ): """spec.accessModes spec.dataSource spec.dataSourceRef spec.selector
        spec.storageClassName spec.volumeMode spec.volumeName""",
    ("", "Secret"): "type",
    ("", "Service"): "spec.clusterIP spec.loadBalancerClass",
    ("apiextensions.k8s.io", "CustomResourceDefinition"): "spec.names.kind spec.scope",
    ("apps", "DaemonSet"): "spec.selector",
    ("apps", "Deployment"): "spec.selector",
    ("apps", "ReplicaSet"): "spec.selector",
    ("apps", "StatefulSet"): "spec.podManagementPolicy spec.selector spec.serviceName spec.volumeClaimTemplates",
    ("batch", "Job"): "spec.completionMode spec.completions spec.podFailurePolicy spec.selector spec.template",
    ("networking.k8s.io", "IngressClass"): "spec.controller",
    ("node.k8s.io", "RuntimeClass"): "handler",
    (_RBAC_GROUP, "ClusterRoleBinding"): "roleRef",
    (_RBAC_GROUP, "RoleBinding"): "roleRef",
    ("scheduling.k8s.io", "PriorityClass"): "preemptionPolicy value",
    ("storage.k8s.io", "CSIDriver"): "spec.attachRequired spec.volumeLifecycleModes",
    ("storage.k8s.io", "StorageClass"): "parameters provisioner reclaimPolicy volumeBindingMode",
}
# The fields that cannot change in a ConfigMap or Secret with `immutable: true`.
_IMMUTABLE_DATA_FIELDS = "binaryData data immutable stringData"
# Adding or removing a field with its default value changes nothing.
_DEFAULT_VALUES = {
    "apiGroup": _RBAC_GROUP,
    "apiVersion": "v1",
    "attachRequired": True,
    "completionMode": "NonIndexed",
    "completions": 1,
    "kind": "PersistentVolumeClaim",
    "podManagementPolicy": "OrderedReady",
    "preemptionPolicy": "PreemptLowerPriority",
    "reclaimPolicy": "Delete",
    "type": "Opaque",
    "volumeBindingMode": "Immediate",
    "volumeMode": "Filesystem",
}
_DATA_LOSS = {
    ("", "Namespace"): "with it all that it holds",
    ("", "PersistentVolume"): "its data may go with it",
    ("", "PersistentVolumeClaim"): "its data may go with it",
    ("apiextensions.k8s.io", "CustomResourceDefinition"): "with it every object of its kind",
}
_RETENTION_POLICY_PATH = ("spec", "persistentVolumeClaimRetentionPolicy", "whenDeleted")
_STORAGE_REQUEST_PATH = ("spec", "resources", "requests", "storage")
# See validatePodTemplateUpdate in Kubernetes' pkg/apis/batch/validation/validation.go.
_SUSPENDED_JOB_FIELDS = """metadata.annotations metadata.labels spec.affinity.nodeAffinity spec.nodeSelector
    spec.schedulingGates spec.tolerations"""
_POD_TEMPLATE_PATH = ("spec", "template")
_MUTABLE_JOB_VERSION: KubeVersion = (1, 36)


def get_removal_risk(resource: Resource) -> str:
    """Return the risk of removing `resource`, or "" if there is none."""
    data_loss = "" if resource.is_hook else get_data_loss(resource)
    return data_loss and f"is removed, and {data_loss}"


def get_data_loss(resource: Resource) -> str:
    """Return a clause that says what is lost if `resource` is deleted, or "" if nothing is."""
    retention_policy = resource.kind == "StatefulSet" and tree.get(resource.root, *_RETENTION_POLICY_PATH)
    if retention_policy == "Delete" and tree.get(resource.root, "spec", "volumeClaimTemplates"):
        return "with it its PersistentVolumeClaims"
    return _DATA_LOSS.get((resource.id.group, resource.kind), "")


def get_change_risk(before: Resource, after: Resource, difference: Difference, kube_version: str) -> str:
    """Return the risk of updating `before` to `after` with `difference`, or "" if there is none.

    Helm recreates a hook, and a renamed object is a new object, so neither is updated.
    """
    kind, path = (after.id.group, after.kind), difference.path
    if after.is_hook or (before.id.name, before.id.scope) != (after.id.name, after.id.scope) or _is_no_op(difference):
        return ""
    if kind == ("", "PersistentVolumeClaim") and path == _STORAGE_REQUEST_PATH:
        old_size, new_size = parse_quantity(difference.old), parse_quantity(difference.new)
        return "asks for less storage, which a claim cannot" if old_size and new_size and new_size < old_size else ""
    if (
        after.kind == "CustomResourceDefinition"
        and path[:-1] == ("spec", "versions")
        and difference.change == "removed"
    ):
        return f"loses the version {path[-1]}, which stored objects may still have"
    if condition := get_update_condition(before, difference, kube_version):
        return f"changes a suspended Job's template, which the API server rejects {condition}"
    field = find_immutable_field(before, difference, kube_version)
    return field and f"{field} is immutable, so the object must be deleted and made again"


def get_update_condition(before: Resource, difference: Difference, kube_version: str) -> str:
    """Return a clause that says when `difference` is rejected, if `before` is a suspended Job that may accept it.

    The clause is empty if `kube_version`, the value of --kube-version, always or never accepts `difference`.
    """
    category = _classify_suspended_job_change(before, difference)
    if not category or _has_mutable_jobs(kube_version):
        return ""
    version_clause = f"before Kubernetes {format_kube_version(_MUTABLE_JOB_VERSION)}"
    if category == "scheduling":
        return f"{version_clause} if the Job has ever started"
    return "" if kube_version else version_clause


def _has_mutable_jobs(kube_version: str) -> bool:
    return bool(kube_version) and parse_kube_version(kube_version) >= _MUTABLE_JOB_VERSION


def _classify_suspended_job_change(before: Resource, difference: Difference) -> str:
    """Return "resources" or "scheduling" if `difference` changes only such fields of the suspended Job `before`."""
    is_job = (before.id.group, before.kind) == ("batch", "Job")
    is_suspended_job = is_job and get_scalar_value(tree.get(before.root, "spec", "suspend")) is True
    if not is_suspended_job or difference.path[:2] != _POD_TEMPLATE_PATH or _is_no_op(difference):
        return ""
    path = difference.path[2:]
    if path[:2] in (("spec", "containers"), ("spec", "initContainers")) and path[3:4] == ("resources",):
        return "resources"
    fields = [tuple(field.split(".")) for field in _SUSPENDED_JOB_FIELDS.split()]
    changed_paths = [path]
    if difference.change in ("added", "removed") and isinstance(value := difference.new or difference.old, dict):
        changed_paths = [(*path, key) for key in value]
    is_mutable = all(any(item[: len(field)] == field for field in fields) for item in changed_paths)
    return "scheduling" if is_mutable else ""


def find_immutable_field(before: Resource, difference: Difference, kube_version: str) -> str:
    """Return the immutable field of `before` that `difference` changes, or "" if there is none."""
    if _is_no_op(difference) or get_update_condition(before, difference, kube_version):
        return ""
    if _has_mutable_jobs(kube_version) and _classify_suspended_job_change(before, difference):
        return ""
    kind = (before.id.group, before.kind)
    has_immutable_data = kind in (("", "ConfigMap"), ("", "Secret")) and before.root.get("immutable") is True
    for field in f"{IMMUTABLE_FIELDS.get(kind, '')} {_IMMUTABLE_DATA_FIELDS if has_immutable_data else ''}".split():
        if _changes_field(difference, tuple(field.split("."))):
            return field
    return ""


def _changes_field(difference: Difference, field: Path) -> bool:
    """Return True if `difference` is under `field`, or is above it and changes its value."""
    if len(difference.path) >= len(field):
        return difference.path[: len(field)] == field
    relative_path = field[len(difference.path) :]
    return difference.path == field[: len(difference.path)] and not tree.is_equal(
        tree.get_path(difference.old, relative_path), tree.get_path(difference.new, relative_path)
    )


def _is_no_op(difference: Difference) -> bool:
    """Return True if `difference` only adds or removes an empty or default value."""
    if difference.change not in ("added", "removed"):
        return False
    value = difference.new if difference.change == "added" else difference.old
    if difference.path == ("spec", "clusterIP"):
        return (
            value != "None" if difference.change == "removed" else not value
        )  # The server keeps the assigned address.
    return value in (None, {}, []) or tree.is_equal(value, _DEFAULT_VALUES.get(str(difference.path[-1])))
