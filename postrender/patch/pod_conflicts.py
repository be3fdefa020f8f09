"""The settings of a pod that cannot be combined, by Kubernetes' validation or at run time. `default` avoids them."""

lazy from collections.abc import Callable, Iterable, Iterator, Set

from postrender.manifest.pod_security import LINUX_CONTEXT_FIELDS, SYSCTL_PREFIXES
from postrender.manifest.pod_unions import PROBES
from postrender.manifest.pods import iter_containers
from postrender.yamltree import tree
from postrender.yamltree.scalars import get_scalar_value
lazy from postrender.patch.pod_defaults import SettingPath
lazy from postrender.yamltree.types import Map, Node

type Conflict = tuple[SettingPath, ...]
"""The paths of settings that cannot all hold, in the order in which a default at one of them is given up."""

_OWNER_PATH = ("the object",)
"""Stands in a conflict for the object's kind or the pod's annotations, which no default sets."""
_LONG_RUNNING_KINDS = ("DaemonSet", "Deployment", "ReplicaSet", "ReplicationController", "StatefulSet")
_REQUIRED_TERMS = ("affinity", "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution", "nodeSelectorTerms")
_OS_PATHS = (("os", "name"), ("nodeSelector", "kubernetes.io/os"))
_LINUX_SPEC_FIELDS = ("hostIPC", "hostPID", "hostUsers", "resources", "shareProcessNamespace")


class Pod:
    """A pod `spec`, with the `kind` of its object and the `annotations` of its template."""

    def __init__(self, spec: Map, kind: str, annotations: Map) -> None:
        self.spec, self.kind, self.annotations = spec, kind, annotations
        self.containers: list[tuple[SettingPath, Map]] = [
            ((field, tree.get_text(item, "name")), item) for field, _, item in iter_containers(spec)
        ]

    def get_effective_setting(self, path: SettingPath, container: Map, *keys: str) -> tuple[SettingPath, Node]:
        """Return the path and value of the security context's field `keys`: the container's, or else the pod's."""
        keys = ("securityContext", *keys)
        if (value := _get_value(container, *keys)) is not None:
            return (*path, *keys), value
        return keys, _get_value(self.spec, *keys)


def find_conflicts(pod: Pod, field_names: Set[str]) -> Iterator[Conflict]:
    """Yield at least the conflicts in `pod` that involve a field in `field_names`."""
    for find_rule_conflicts, rule_fields in _FIELDS_BY_RULE.items():
        if not rule_fields or not field_names.isdisjoint(rule_fields):
            yield from find_rule_conflicts(pod)


def _get_value(node: Node, *keys: str) -> Node:
    return get_scalar_value(tree.get(node, *keys))


def _find_duplicates(items: Iterable[tuple[object, SettingPath]]) -> Iterator[Conflict]:
    """Yield the later and the first path of each repeated key in `items`."""
    path_by_key: dict[object, SettingPath] = {}
    for key, path in items:
        if (first_path := path_by_key.setdefault(key, path)) != path:
            yield path, first_path


def _find_os_conflicts(pod: Pod) -> Iterator[Conflict]:
    names = {path: tree.get_text(pod.spec, *path) for path in _OS_PATHS}
    if set(names.values()) == {"linux", "windows"}:
        yield _OS_PATHS
    for os_path in (path for path in names if names[path] == "windows"):
        yield from (((field,), os_path) for field in _LINUX_SPEC_FIELDS if pod.spec.get(field) is not None)
    for os_path, name in names.items():
        # A node selector for Linux does not make `windowsOptions` invalid.
        is_linux = name == "linux" and os_path[0] == "os"
        fields = LINUX_CONTEXT_FIELDS if name == "windows" else ("windowsOptions",) if is_linux else ()
        for path, parent in [((), pod.spec), *pod.containers] if fields else ():
            context = tree.get_map(parent, "securityContext")
            yield from (((*path, "securityContext", key), os_path) for key in fields if context.get(key) is not None)


def _find_privilege_conflicts(pod: Pod) -> Iterator[Conflict]:
    for container_path, container in pod.containers:
        context, path = tree.get_map(container, "securityContext"), (*container_path, "securityContext")
        added, dropped = (
            {tree.get_text(name).upper().removeprefix("CAP_") for name in tree.get_list(context, "capabilities", key)}
            for key in ("add", "drop")
        )
        if _get_value(context, "allowPrivilegeEscalation") is False:
            if _get_value(context, "privileged") is True:
                yield (*path, "allowPrivilegeEscalation"), (*path, "privileged")
            if "SYS_ADMIN" in added:
                yield (*path, "allowPrivilegeEscalation"), (*path, "capabilities", "add")
        if added & dropped:
            yield (*path, "capabilities", "drop"), (*path, "capabilities", "add")


def _find_user_conflicts(pod: Pod) -> Iterator[Conflict]:
    """Yield the settings with which the kubelet refuses to start a container as root."""
    for path, container in pod.containers:
        flag_path, is_non_root = pod.get_effective_setting(path, container, "runAsNonRoot")
        user_path, user_id = pod.get_effective_setting(path, container, "runAsUser")
        if is_non_root is True and user_id == 0:
            yield flag_path, user_path


def _find_profile_conflicts(pod: Pod) -> Iterator[Conflict]:
    """Yield the profiles that a deprecated annotation sets too."""
    if not any("security" in key for key in pod.annotations):
        return
    if "seccomp.security.alpha.kubernetes.io/pod" in pod.annotations:
        yield ("securityContext", "seccompProfile"), _OWNER_PATH
    for path, container in pod.containers:
        if f"container.seccomp.security.alpha.kubernetes.io/{path[1]}" in pod.annotations:
            yield (*path, "securityContext", "seccompProfile"), _OWNER_PATH
        if f"container.apparmor.security.beta.kubernetes.io/{path[1]}" in pod.annotations:
            yield pod.get_effective_setting(path, container, "appArmorProfile")[0], _OWNER_PATH


def _find_host_process_conflicts(pod: Pod) -> Iterator[Conflict]:
    """Yield the conflicts with Windows' `hostProcess`, which needs `hostNetwork` and applies to all containers."""
    keys = ("windowsOptions", "hostProcess")
    settings = [pod.get_effective_setting(path, container, *keys) for path, container in pod.containers]
    if (pod_value := _get_value(pod.spec, "securityContext", *keys)) is not None:
        settings.append((("securityContext", *keys), pod_value))
    for path in (path for path, value in settings if value is True):
        yield from ((path, other_path) for other_path, value in settings if value is not True)
        if _get_value(pod.spec, "hostNetwork") is not True:
            yield path, ("hostNetwork",)


def _find_namespace_conflicts(pod: Pod) -> Iterator[Conflict]:
    enabled = {field for field in pod.spec if field.startswith(("host", "s")) and _get_value(pod.spec, field) is True}
    if {"hostPID", "shareProcessNamespace"} <= enabled:
        yield ("shareProcessNamespace",), ("hostPID",)
    if pod.spec.get("hostnameOverride"):
        yield from ((("hostnameOverride",), (field,)) for field in enabled & {"hostNetwork", "setHostnameAsFQDN"})
    sysctls = [tree.get_text(item, "name") for item in tree.get_list(pod.spec, "securityContext", "sysctls")]
    for field, prefixes in SYSCTL_PREFIXES.items():
        if field in enabled and any(name.replace("/", ".").startswith(prefixes) for name in sysctls):
            yield ("securityContext", "sysctls"), (field,)
    has_user_namespace = _get_value(pod.spec, "hostUsers") is False
    if has_user_namespace:
        yield from ((("hostUsers",), (field,)) for field in enabled & {"hostIPC", "hostNetwork", "hostPID"})
    for path, container in pod.containers:
        if has_user_namespace and container.get("volumeDevices"):
            yield ("hostUsers",), (*path, "volumeDevices")
        if not has_user_namespace and tree.get_text(container, "securityContext", "procMount") == "Unmasked":
            yield (*path, "securityContext", "procMount"), ("hostUsers",)


def _find_port_conflicts(pod: Pod) -> Iterator[Conflict]:
    has_host_network = _get_value(pod.spec, "hostNetwork") is True
    bindings = []
    for path, container in pod.containers:
        names = []
        for port in tree.get_list(container, "ports"):
            number, protocol = tree.get_text(port, "containerPort"), tree.get_text(port, "protocol") or "TCP"
            port_path = (*path, "ports", number, protocol)
            names += [(name, port_path)] if (name := tree.get_text(port, "name")) else []
            host_port = tree.get_text(port, "hostPort").lstrip("0") or (number if has_host_network else "")
            if has_host_network and host_port != number:
                yield port_path, ("hostNetwork",)
            if host_port:
                # Init containers run one at a time, so each has the host's ports to itself.
                scope = path if path[0] == "initContainers" else ()
                bindings.append(((scope, tree.get_text(port, "hostIP"), protocol, host_port), port_path))
        yield from _find_duplicates(names)
    yield from ((*paths, ("hostNetwork",)) if has_host_network else paths for paths in _find_duplicates(bindings))


def _find_mount_conflicts(pod: Pod) -> Iterator[Conflict]:
    volumes = {tree.get_text(volume, "name"): volume for volume in tree.get_list(pod.spec, "volumes")}
    for path, container in pod.containers:
        mounts, devices = (
            [((*path, field, tree.get_text(item, key)), item) for item in tree.get_list(container, field)]
            for field, key in (("volumeMounts", "mountPath"), ("volumeDevices", "devicePath"))
        )
        yield from _find_duplicates((item_path[-1].rstrip("/"), item_path) for item_path, _ in mounts + devices)
        for device_path, device in devices:
            name = tree.get_text(device, "name")
            yield from ((device_path, other) for other, item in mounts + devices if tree.get_text(item, "name") == name)
            if name in volumes and tree.get_map(volumes[name]).keys().isdisjoint(
                ("ephemeral", "persistentVolumeClaim")
            ):
                yield device_path, ("volumes", name)
        if _get_value(container, "securityContext", "privileged") is not True:
            for mount_path, mount in mounts:
                if tree.get_text(mount, "mountPropagation") == "Bidirectional":
                    yield mount_path, (*path, "securityContext", "privileged")


def _find_handler_conflicts(pod: Pod) -> Iterator[Conflict]:
    grace_period = _get_value(pod.spec, "terminationGracePeriodSeconds")
    for path, container in pod.containers:
        is_init_step = path[0] == "initContainers" and container.get("restartPolicy") != "Always"
        for keys in (*((probe,) for probe in PROBES), ("lifecycle", "postStart"), ("lifecycle", "preStop")):
            if not (handler := tree.get_map(container, *keys)):
                continue
            if is_init_step:
                yield (*path, *keys), (*path, "name")
            seconds = _get_value(handler, "sleep", "seconds")
            if isinstance(seconds, int) and seconds > (grace_period if isinstance(grace_period, int) else 30):
                yield (*path, *keys), ("terminationGracePeriodSeconds",)
            port = _get_value(handler, "httpGet", "port") or _get_value(handler, "tcpSocket", "port")
            port_names = (tree.get_text(item, "name") for item in tree.get_list(container, "ports"))
            # The kubelet looks up a port's name in the container, and fails the handler if it is absent.
            # An operator may add the ports of a container that has no image.
            if isinstance(port, str) and "$" not in port and port not in port_names and container.get("image"):
                yield (*path, *keys), (*path, "name")
        if tree.get(container, "lifecycle", "stopSignal") and (is_init_step or not pod.spec.get("os")):
            yield (*path, "lifecycle", "stopSignal"), (*path, "name")


def _find_restart_conflicts(pod: Pod) -> Iterator[Conflict]:
    policy = tree.get_text(pod.spec, "restartPolicy")
    if pod.kind in _LONG_RUNNING_KINDS:
        yield ("activeDeadlineSeconds",), _OWNER_PATH
        if policy != "Always":
            yield ("restartPolicy",), _OWNER_PATH
    elif pod.kind in ("CronJob", "Job") and policy == "Always":
        yield ("restartPolicy",), _OWNER_PATH
    for path, container in pod.containers:
        # The pod's policy is in effect, and another one would turn an init container into a sidecar.
        yield (*path, "restartPolicy"), (*path, "name")
        if any(
            tree.get(item, "restartPolicy") == "RestartContainer" for item in tree.get_list(container, "resizePolicy")
        ):
            if policy == "Never":
                yield (*path, "resizePolicy"), ("restartPolicy",)
            if path[0] == "initContainers" and container.get("restartPolicy") != "Always":
                yield (*path, "resizePolicy"), (*path, "name")


def _find_scheduling_conflicts(pod: Pod) -> Iterator[Conflict]:
    if pod.spec.get("nodeName"):
        # The pod bypasses the scheduler, and the kubelet rejects it if its node does not match.
        yield from (
            (path, ("nodeName",))
            for path in (("schedulingGates",), ("nodeSelector",), _REQUIRED_TERMS)
            if tree.get(pod.spec, *path)
        )
    if pod.spec.get("priorityClassName") and pod.spec.get("priority") is not None:
        yield ("priorityClassName",), ("priority",)
    terms = tree.get_list(pod.spec, *_REQUIRED_TERMS)
    for key, value in tree.get_map(pod.spec, "nodeSelector").items() if terms else ():
        if all(_excludes_label(term, key, tree.get_text(value)) for term in terms):
            yield ("nodeSelector", key), _REQUIRED_TERMS


def _excludes_label(term: Node, key: str, value: str) -> bool:
    """Return True if the node selector `term` matches no node that has the label `key` with `value`."""
    for requirement in tree.get_list(term, "matchExpressions"):
        is_listed = value in map(tree.get_text, tree.get_list(requirement, "values"))
        operator = tree.get_text(requirement, "operator")
        if tree.get_text(requirement, "key") == key and operator in ("DoesNotExist", "NotIn" if is_listed else "In"):
            return True
    return False


def _find_name_conflicts(pod: Pod) -> Iterator[Conflict]:
    return _find_duplicates((path[1], path) for path, _ in pod.containers)


# A rule runs if a default has one of its fields, at any depth. A rule with no fields always runs.
_FIELDS_BY_RULE: dict[Callable[[Pod], Iterator[Conflict]], tuple[str, ...]] = {
    _find_os_conflicts: (),
    _find_privilege_conflicts: ("allowPrivilegeEscalation", "capabilities", "privileged"),
    _find_user_conflicts: ("runAsNonRoot", "runAsUser"),
    _find_profile_conflicts: ("appArmorProfile", "seccompProfile"),
    _find_host_process_conflicts: ("hostProcess", "image"),
    _find_namespace_conflicts: (
        *("hostIPC", "hostNetwork", "hostPID", "hostUsers", "hostnameOverride", "procMount"),
        *("setHostnameAsFQDN", "shareProcessNamespace", "sysctls", "volumeDevices"),
    ),
    _find_port_conflicts: ("hostNetwork", "ports"),
    _find_mount_conflicts: ("volumeDevices", "volumeMounts"),
    _find_handler_conflicts: (*PROBES, "lifecycle", "terminationGracePeriodSeconds"),
    _find_restart_conflicts: ("activeDeadlineSeconds", "restartPolicy"),
    _find_scheduling_conflicts: (
        "nodeAffinity",
        "nodeName",
        "nodeSelector",
        "priority",
        "priorityClassName",
        "schedulingGates",
    ),
    _find_name_conflicts: ("containers", "initContainers"),
}
