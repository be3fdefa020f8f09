"""Seeded `pods` entries and variants of pod specs, for scripts/compare_pods.py.

The values are drawn from few names, ports and paths, so that an entry often collides with the pod that it edits.
"""

import copy
import random
from typing import Any

type Json = dict[str, Any]
type Choices = dict[str, list[Any]]
"""The values for each dotted field path."""

_BOOLEANS = [True, False]
_PROFILES = [
    {"type": "RuntimeDefault"},
    {"type": "Unconfined"},
    {"type": "Localhost", "localhostProfile": "corp"},
    {"type": "Localhost"},
    {"localhostProfile": "corp"},
]
_HANDLERS: list[Json] = [
    {"exec": {"command": ["/bin/check"]}},
    {"httpGet": {"port": 8080}},
    {"httpGet": {"path": "/ready", "port": "http", "scheme": "HTTPS"}},
    {"httpGet": {"path": "/ready"}},
    {"tcpSocket": {"port": 8080}},
]
_PROBES = [
    *_HANDLERS,
    {"grpc": {"port": 9000}, "periodSeconds": 30},
    {"timeoutSeconds": 5},
    {"successThreshold": 2},
    {"terminationGracePeriodSeconds": 10},
    {"exec": {"command": ["/bin/check"]}, "tcpSocket": {"port": 80}},
]
_VARIABLE_SOURCES: list[Json] = [
    {"value": "text"},
    {"value": ""},
    {"valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}},
    {"valueFrom": {"resourceFieldRef": {"resource": "limits.cpu"}}},
    {"valueFrom": {"secretKeyRef": {"name": "credentials", "key": "token"}}},
    {"valueFrom": {"configMapKeyRef": {"name": "settings", "key": "LEVEL"}}},
]
_VOLUME_SOURCES: list[Json] = [
    {},
    {"emptyDir": {}},
    {"emptyDir": {"medium": "Memory"}},
    {"configMap": {"name": "settings"}},
    {"secret": {"secretName": "credentials", "defaultMode": 256}},
    {"hostPath": {"path": "/var/log"}},
    {"persistentVolumeClaim": {"claimName": "data"}},
    {"projected": {"sources": [{"configMap": {"name": "settings"}}, {"serviceAccountToken": {"path": "token"}}]}},
    {"downwardAPI": {"items": [{"path": "name", "fieldRef": {"fieldPath": "metadata.name"}}]}},
]
_MOUNT_OPTIONS: list[Json] = [
    {},
    {"readOnly": True},
    {"subPath": "part"},
    {"subPathExpr": "$(LEVEL)"},
    {"mountPropagation": "Bidirectional"},
    {"mountPropagation": "HostToContainer"},
    {"readOnly": True, "recursiveReadOnly": "Enabled"},
]
_ARCH = {"key": "kubernetes.io/arch", "operator": "In", "values": ["amd64"]}
_POOL = {"key": "pool", "operator": "In", "values": ["a", "b"]}
_NODE_NAME = {"key": "metadata.name", "operator": "NotIn", "values": ["node-1"]}
_SHARED_CHOICES: Choices = {
    "securityContext.runAsUser": [0, 1000],
    "securityContext.runAsGroup": [0, 1000],
    "securityContext.runAsNonRoot": _BOOLEANS,
    "securityContext.seccompProfile": _PROFILES,
    "securityContext.appArmorProfile": _PROFILES,
    "securityContext.seLinuxOptions": [{"level": "s0:c1"}, {"type": "spc_t"}],
    "securityContext.windowsOptions": [
        {"runAsUserName": "ContainerUser"},
        {"hostProcess": True},
        {"hostProcess": False},
    ],
    **{f"resources.{part}.cpu": ["10m", "500m", 4] for part in ("requests", "limits")},
    **{f"resources.{part}.memory": ["16Mi", "256Mi", "8Gi"] for part in ("requests", "limits")},
    "resources": [
        {"requests": {"cpu": "10m", "memory": "16Mi"}, "limits": {"memory": "1Gi"}},
        {"limits": {"cpu": 2, "memory": "8Gi"}},
        {"limits": {"example.com/gpu": 1}},
        {"requests": {"example.com/gpu": 2}},
        {"limits": {"hugepages-2Mi": "4Mi"}},
        {"requests": {"ephemeral-storage": "1Gi"}},
        {"claims": [{"name": "gpu"}]},
    ],
}
_POD_CHOICES: Choices = {
    **_SHARED_CHOICES,
    **dict.fromkeys(("hostNetwork", "hostPID", "hostIPC", "hostUsers", "shareProcessNamespace"), _BOOLEANS),
    **dict.fromkeys(("automountServiceAccountToken", "enableServiceLinks", "setHostnameAsFQDN"), _BOOLEANS),
    "activeDeadlineSeconds": [600, 0],
    "affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms": [
        [{"matchExpressions": [_ARCH]}],
        [{"matchExpressions": [_POOL]}, {"matchFields": [_NODE_NAME]}],
        [{"matchExpressions": [{"key": "pool", "operator": "In"}]}],
        [],
    ],
    "affinity.podAntiAffinity.preferredDuringSchedulingIgnoredDuringExecution": [
        [{"weight": weight, "podAffinityTerm": {"topologyKey": "zone", "labelSelector": {}}}] for weight in (50, 0)
    ],
    "dnsConfig": [{"nameservers": ["192.0.2.1"]}, {"options": [{"name": "ndots", "value": "2"}]}],
    "dnsPolicy": ["None", "Default", "ClusterFirstWithHostNet"],
    "hostAliases": [[{"ip": "192.0.2.1", "hostnames": ["registry"]}]],
    "hostname": ["web"],
    "imagePullSecrets": [[{"name": "corp"}]],
    "nodeName": ["node-1"],
    "nodeSelector": [{"pool": "a"}, {"kubernetes.io/os": "linux"}, {"kubernetes.io/os": "windows"}],
    "os.name": ["linux", "windows"],
    "priorityClassName": ["system-cluster-critical"],
    "readinessGates": [[{"conditionType": "example.com/ready"}]],
    "resourceClaims": [[{"name": "gpu", field: "gpu"}] for field in ("resourceClaimName", "resourceClaimTemplateName")],
    "restartPolicy": ["Always", "OnFailure", "Never"],
    "schedulerName": ["corp"],
    "schedulingGates": [[{"name": "example.com/quota"}]],
    "securityContext.fsGroup": [2000],
    "securityContext.fsGroupChangePolicy": ["OnRootMismatch"],
    "securityContext.supplementalGroups": [[3000]],
    "securityContext.sysctls": [[{"name": name, "value": "1"}] for name in ("net.core.somaxconn", "kernel.shmmax")],
    "serviceAccount": ["legacy"],
    "serviceAccountName": ["corp"],
    "terminationGracePeriodSeconds": [0, 3, 120],
    "tolerations": [
        [{"key": "corp", "operator": "Exists"}],
        [{"key": "corp", "operator": "Exists", "value": "a"}],
        [{"key": "corp", "effect": "NoSchedule", "tolerationSeconds": 5}],
        [{"operator": "Exists"}],
    ],
    "topologySpreadConstraints": [
        [{"maxSkew": 1, "topologyKey": "zone", "whenUnsatisfiable": action, **options}]
        for action in ("DoNotSchedule", "ScheduleAnyway")
        for options in ({}, {"minDomains": 2})
    ],
}
_CONTAINER_CHOICES: Choices = {
    **_SHARED_CHOICES,
    **dict.fromkeys(("livenessProbe", "readinessProbe", "startupProbe"), _PROBES),
    **{
        f"lifecycle.{event}": [*_HANDLERS, {"sleep": {"seconds": 5}}, {"sleep": {"seconds": 60}}]
        for event in ("postStart", "preStop")
    },
    "args": [["--verbose"]],
    "envFrom": [
        [{"configMapRef": {"name": "settings"}}],
        [{"secretRef": {"name": "credentials"}, "prefix": "APP_"}],
    ],
    "imagePullPolicy": ["Always", "IfNotPresent"],
    "resizePolicy": [[{"resourceName": "cpu", "restartPolicy": name}] for name in ("NotRequired", "RestartContainer")],
    "restartPolicy": ["Always"],
    "securityContext.allowPrivilegeEscalation": [False, False, True],
    "securityContext.capabilities.add": [["SYS_ADMIN"], ["CAP_SYS_ADMIN"], ["NET_RAW"]],
    "securityContext.capabilities.drop": [["ALL"], ["NET_RAW"]],
    "securityContext.privileged": _BOOLEANS,
    "securityContext.procMount": ["Default", "Unmasked"],
    "securityContext.readOnlyRootFilesystem": _BOOLEANS,
    "terminationMessagePolicy": ["FallbackToLogsOnError"],
    "workingDir": ["/srv"],
}
ENV_SOURCES: list[Json] = [
    {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings"}, "data": {"LEVEL": "info"}},
    {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "credentials"}, "stringData": {"TOKEN": "example"}},
]
"""The objects that the generated `envFrom` items name."""


class EntryGenerator:
    """Generates values for the pod `spec`, partly from its own names, ports and paths."""

    def __init__(self, spec: Json, rng: random.Random) -> None:
        self._spec, self._rng = spec, rng
        containers = list_containers(spec)
        self._container_names = [container["name"] for container in containers]

        def pick_value(field: str, key: str, extra_values: list[Any]) -> Any:
            items = [item for parent in (spec, *containers) for item in parent.get(field) or ()]
            return rng.choice(
                rng.choice([[item[key] for item in items if item.get(key)] or extra_values, extra_values])
            )

        volume, path = pick_value("volumes", "name", ["scratch"]), pick_value("volumeMounts", "mountPath", ["/tmp"])
        variable = pick_value("env", "name", ["LEVEL", "APP_TOKEN"])
        port = {"containerPort": pick_value("ports", "containerPort", [8080])}
        port_options = [{"name": pick_value("ports", "name", ["http"])}, {"hostPort": 8080}, {"protocol": "UDP"}, {}]
        sidecar = {"name": rng.choice(["sidecar", *self._container_names]), "image": "example.org/sidecar:1"}
        pod_choices = _POD_CHOICES | {
            "volumes": [[{"name": volume, **source}] for source in _VOLUME_SOURCES],
            "containers": [[sidecar]],
            "initContainers": [[sidecar], [{**sidecar, "restartPolicy": "Always"}]],
        }
        container_choices = _CONTAINER_CHOICES | {
            "env": [[{"name": variable, **source}] for source in _VARIABLE_SOURCES],
            "ports": [[port | options] for options in port_options],
            "volumeMounts": [[{"name": volume, "mountPath": path, **options}] for options in _MOUNT_OPTIONS],
            "volumeDevices": [[{"name": volume, "devicePath": path}]],
        }
        # The variant and the entry draw from the same few fields, which makes their interactions frequent.
        self._pod_choices, self._container_choices = self._sample(pod_choices, 8), self._sample(container_choices, 7)

    def generate_variant(self) -> Json:
        """Return the pod spec with some fields overwritten, as other chart values would. It may be invalid."""
        spec = copy.deepcopy(self._spec)
        for parent in (spec, *list_containers(spec)):
            choices = self._pod_choices if parent is spec else self._container_choices
            for path, values in self._sample(choices, self._rng.randint(0, 3)).items():
                _set_field(parent, path, self._rng.choice(values))
        return spec

    def generate_entry(self) -> Json:
        operations = self._rng.choice([["default"], ["default"], ["merge"], ["merge", "default", "remove"]])
        entry = self._generate_edits(self._pod_choices, operations)
        items = [self._generate_edits(self._container_choices, operations) for _ in range(self._rng.choice([1, 1, 2]))]
        return entry | {"containers": items}

    def _generate_edits(self, choices: Choices, operations: list[str]) -> Json:
        edits: Json = {}
        for operation in operations:
            fields = self._sample(choices, self._rng.randint(0, 4 if operation == "default" else 2))
            if operation == "remove":
                edits[operation] = list(fields)[:1]
                continue
            for path, values in fields.items():
                _set_field(edits, f"{operation}.{path}", self._rng.choice(values))
        return edits

    def _sample(self, choices: Choices, count: int) -> Choices:
        return {path: choices[path] for path in self._rng.sample(sorted(choices), count)}


def list_containers(spec: Json) -> list[Json]:
    return [*(spec.get("initContainers") or ()), *(spec.get("containers") or ())]


def _set_field(parent: Json, path: str, value: Any) -> None:
    *parent_keys, key = path.split(".")
    for parent_key in parent_keys:
        parent[parent_key] = parent.get(parent_key) or {}
        parent = parent[parent_key]
    parent[key] = copy.deepcopy(value)
