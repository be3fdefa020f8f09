"""The risks in a report, against what a real API server rejects."""

import copy
import json
import re

import pytest
import yaml

import postrender
from postrender.comparison.risks import IMMUTABLE_FIELDS
from tests.support import run_command

POD = "{metadata: {labels: {a: b, c: d}}, spec: {containers: [{name: a, image: a}]}}"
WORKLOAD = f"selector: {{matchLabels: {{a: b}}}}, template: {POD}"
CLAIM = "accessModes: [ReadWriteOnce], resources: {requests: {storage: 2Gi}}"
CLAIM_TEMPLATE = f"{{metadata: {{name: a, labels: {{}}}}, spec: {{{CLAIM}}}}}"
VOLUME = "accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}"
AFFINITY = "nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: a, operator: Exists}]}]}}"
ROLE = "roleRef: {kind: ClusterRole, name: a}"
WORKLOAD_EDITS = {"spec.selector.matchLabels.c": "d", "spec.minReadySeconds": 1, "spec.template.metadata.labels.e": "f"}
CRD_VERSION = "{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}"
# The apiVersion and kind of an object, its fields, and edits by path. A tuple lists several values.
CASES = [
    ("apps/v1 Deployment", f"spec: {{{WORKLOAD}}}", WORKLOAD_EDITS),
    ("apps/v1 DaemonSet", f"spec: {{{WORKLOAD}}}", WORKLOAD_EDITS),
    ("apps/v1 ReplicaSet", f"spec: {{{WORKLOAD}}}", WORKLOAD_EDITS),
    (
        "apps/v1 StatefulSet",
        f"spec: {{{WORKLOAD}, serviceName: a, volumeClaimTemplates: [{CLAIM_TEMPLATE}]}}",
        WORKLOAD_EDITS
        | {
            "spec.serviceName": "b",
            "spec.podManagementPolicy": ("Parallel", "OrderedReady"),
            "spec.revisionHistoryLimit": 2,
        }
        | {
            "spec.volumeClaimTemplates.0.metadata.labels.chart": "a-2",
            "spec.volumeClaimTemplates.0.spec.volumeMode": ("Block", "Filesystem"),
        }
        | {"spec.volumeClaimTemplates.0.kind": "PersistentVolumeClaim"},
    ),
    (
        "batch/v1 Job",
        "spec: {template: {spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}}",
        {
            "spec.template.spec.containers.0.image": "b",
            "spec.completions": (1, 2),
            "spec.parallelism": 2,
            "spec.completionMode": "Indexed",
        }
        | {
            "spec.podFailurePolicy": {"rules": []},
            "spec.selector": {"matchLabels": {"a": "b"}},
            "spec.activeDeadlineSeconds": 9,
        },
    ),
    (
        "v1 Service",
        "spec: {clusterIP: None, selector: {a: b}, ports: [{port: 1}]}",
        {"spec.clusterIP": "10.0.0.99", "spec.ports.0.port": 2},
    ),
    (
        "v1 Service",
        "spec: {type: LoadBalancer, loadBalancerClass: a, ports: [{port: 1}]}",
        {"spec.loadBalancerClass": "b"},
    ),
    ("v1 Secret", "data: {a: YQ==}", {"type": ("Opaque", "example.com/a"), "data.a": "Yg==", "immutable": True}),
    (
        "v1 ConfigMap",
        "immutable: true\ndata: {a: b}",
        {"data.a": "c", "immutable": False, "metadata.labels": {"a": "b"}},
    ),
    (
        "v1 PersistentVolumeClaim",
        f"spec: {{{CLAIM}, storageClassName: a, volumeName: a}}",
        {
            "spec.accessModes.0": "ReadWriteMany",
            "spec.storageClassName": "b",
            "spec.volumeName": "b",
            "spec.volumeMode": "Block",
        }
        | {"spec.selector": {"matchLabels": {"a": "b"}}, "spec.resources.requests.storage": "1Gi"}
        | {f"spec.{key}": {"kind": "PersistentVolumeClaim", "name": "b"} for key in ("dataSource", "dataSourceRef")},
    ),
    (
        "v1 PersistentVolume",
        f"spec: {{{VOLUME}, hostPath: {{path: /a}}}}",
        {"spec.hostPath.path": "/b", "spec.capacity.storage": "2Gi"},
    ),
    ("v1 PersistentVolume", f"spec: {{{VOLUME}, nfs: {{path: /a, server: a}}}}", {"spec.nfs.server": "b"}),
    (
        "v1 PersistentVolume",
        f"spec: {{{VOLUME}, local: {{path: /a}}, {AFFINITY}}}",
        {"spec.local.path": "/b", "spec.volumeMode": "Block"},
    ),
    ("v1 PersistentVolume", f"spec: {{{VOLUME}, csi: {{driver: a, volumeHandle: a}}}}", {"spec.csi.volumeHandle": "b"}),
    (
        "rbac.authorization.k8s.io/v1 RoleBinding",
        ROLE,
        {"roleRef.name": "b", "roleRef.apiGroup": "rbac.authorization.k8s.io"},
    ),
    (
        "rbac.authorization.k8s.io/v1 ClusterRoleBinding",
        ROLE,
        {"roleRef.name": "b", "subjects": [{"kind": "User", "name": "a"}]},
    ),
    ("networking.k8s.io/v1 IngressClass", "spec: {controller: example.com/a}", {"spec.controller": "example.com/b"}),
    ("node.k8s.io/v1 RuntimeClass", "handler: a", {"handler": "b"}),
    ("scheduling.k8s.io/v1 PriorityClass", "value: 1", {"value": 2, "preemptionPolicy": "Never", "description": "a"}),
    (
        "storage.k8s.io/v1 CSIDriver",
        "spec: {}",
        {"spec.attachRequired": (True, False), "spec.volumeLifecycleModes": ["Ephemeral"], "spec.podInfoOnMount": True},
    ),
    (
        "storage.k8s.io/v1 StorageClass",
        "provisioner: a",
        {"provisioner": "b", "parameters": {"a": "b"}, "reclaimPolicy": ("Delete", "Retain")}
        | {"volumeBindingMode": "WaitForFirstConsumer", "allowVolumeExpansion": True},
    ),
    (
        "apiextensions.k8s.io/v1 CustomResourceDefinition",
        "spec: {group: NAME.example.com, scope: Cluster, names: {plural: rs, kind: Risk}, "
        f"versions: [{CRD_VERSION}]}}",
        {"spec.scope": "Namespaced", "spec.names.kind": "Other", "spec.names.shortNames": ["rk"]},
    ),
]


def apply_edit(root, path, value):
    """Return a copy of `root` with `value` at the dotted `path`."""
    parent = root = copy.deepcopy(root)
    *parent_path, key = (int(segment) if segment.isdigit() else segment for segment in path.split("."))
    for segment in parent_path:
        parent = parent[segment]
    parent[key] = value
    return root


def test_edit_is_a_risk_exactly_when_the_server_rejects_it(namespace):
    run_command("kubectl", "create", "namespace", namespace)
    apply_command = ("kubectl", "apply", "--server-side", f"--namespace={namespace}", "--filename=-")
    originals, edits = [], []
    for index, (type_meta, body, changes) in enumerate(CASES):
        name, (version, kind) = f"{namespace}-{index}", type_meta.split()
        metadata = {"name": f"rs.{name}.example.com" if "NAME" in body else name}
        originals.append(
            {"apiVersion": version, "kind": kind, "metadata": metadata, **yaml.safe_load(body.replace("NAME", name))}
        )
        values = [
            (path, value)
            for path, edit_values in changes.items()
            for value in (edit_values if isinstance(edit_values, tuple) else [edit_values])
        ]
        edits += [(originals[-1], apply_edit(originals[-1], path, value), path) for path, value in values]
    run_command(*apply_command, stdin=yaml.safe_dump_all(originals))
    run_command("kubectl", "wait", "--for=condition=Established", f"crd/{originals[-1]['metadata']['name']}")
    reported_fields = set()
    for old, new, path in edits:
        server_error = run_command(*apply_command, "--dry-run=server", stdin=json.dumps(new), check=False).stderr
        (change,) = postrender.diff(f"{json.dumps(old)}\n", f"{json.dumps(new)}\n").changes
        is_rejected = re.search("immutable|Forbidden|not change|cannot change", server_error) is not None
        assert bool(change["risks"]) == is_rejected == bool(server_error), (old["kind"], path, server_error)
        reported_fields |= {(old["kind"], risk.split()[0]) for risk in change["risks"]}
    assert reported_fields >= {
        (kind, field) for (_, kind), fields in IMMUTABLE_FIELDS.items() for field in fields.split()
    }


@pytest.mark.parametrize(
    "type_meta", ["v1 Namespace", "v1 PersistentVolumeClaim", "apiextensions.k8s.io/v1 CustomResourceDefinition"]
)
def test_removal_of_a_stateful_object_is_a_risk(type_meta):
    version, kind = type_meta.split()
    (change,) = postrender.diff(f"{{apiVersion: {version}, kind: {kind}, metadata: {{name: a}}}}\n", "").changes
    assert change["risks"][0].startswith("is removed")


def test_immutable_field_change_in_a_hook_is_not_a_risk():
    job = "apiVersion: batch/v1\nkind: Job\nmetadata: {annotations: {helm.sh/hook: pre-upgrade}}\nspec: {template: %s}"
    assert postrender.diff(job % "a", job % "b").changes[0]["risks"] == []


@pytest.mark.parametrize(
    ("is_suspended", "container_fields", "pod_fields", "expected_risk"),
    [
        (True, "resources: {limits: {cpu: 1}}", "", "the API server rejects before Kubernetes 1.36"),
        (True, "", "nodeSelector: {a: b}", "before Kubernetes 1.36 if the Job has ever started"),
        (True, "", "affinity: {nodeAffinity: {a: b}}", "before Kubernetes 1.36 if the Job has ever started"),
        (True, "", "affinity: {podAffinity: {a: b}}", "must be deleted and made again"),
        (True, "args: [a]", "", "must be deleted and made again"),
        (False, "resources: {limits: {cpu: 1}}", "", "must be deleted and made again"),
    ],
)
def test_job_template_risk_depends_on_suspension(is_suspended, container_fields, pod_fields, expected_risk):
    pod_spec = "{containers: [{name: a, %s}], %s}"
    job = f"apiVersion: batch/v1\nkind: Job\nspec: {{suspend: {is_suspended}, template: {{spec: {pod_spec}}}}}"
    job += "\nmetadata: {name: a}"
    (risk,) = postrender.diff(job % ("", ""), job % (container_fields, pod_fields)).changes[0]["risks"]
    assert risk.endswith(expected_risk)


@pytest.mark.parametrize(
    ("kube_version", "container_fields", "pod_fields", "expected_risks"),
    [
        ("1.36", "resources: {limits: {cpu: 1}}", "nodeSelector: {a: b}", []),
        ("1.36", "args: [a]", "", ["immutable"]),
        ("1.35", "resources: {limits: {cpu: 1}}", "", ["immutable"]),
        ("1.35", "", "nodeSelector: {a: b}", ["ever started"]),
    ],
)
def test_suspended_job_risk_follows_kube_version(kube_version, container_fields, pod_fields, expected_risks):
    job = "apiVersion: batch/v1\nkind: Job\nmetadata: {name: a}\n"
    job += "spec: {suspend: true, template: {spec: {containers: [{name: a, %s}], %s}}}"
    (change,) = postrender.diff(job % ("", ""), job % (container_fields, pod_fields), kube_version=kube_version).changes
    assert all(expected in risk for expected, risk in zip(expected_risks, change["risks"], strict=True))
