"""The rules for one container, as in Kubernetes' pkg/apis/core/validation."""

lazy from collections.abc import Iterator

from postrender.checks.names import PORT_NAME_RULE, is_port_name
from postrender.checks.rules import (
    check_range,
    check_relative_path,
    check_union,
    check_unique,
    get_integer,
    get_literal,
    get_value,
    is_empty,
    iter_items,
    may_contain_word,
)
from postrender.checks.violations import is_placeholder
from postrender.manifest.pod_unions import PROBES
from postrender.yamltree import tree
lazy from postrender.checks.rules import Pod, RuleTable
lazy from postrender.checks.violations import Violation
lazy from postrender.yamltree.types import Map, Node, Path

_PROBE_NUMBERS = ("failureThreshold", "initialDelaySeconds", "periodSeconds", "successThreshold", "timeoutSeconds")
# fmt: off
_ENV_FIELD_PATHS = (
    "metadata.name", "metadata.namespace", "metadata.uid", "spec.host", "spec.nodeName", "spec.serviceAccountName",
    "status.hostIP", "status.hostIPs", "status.podIP", "status.podIPs",
)
# fmt: on
_DEFAULT_GRACE_PERIOD = 30


def _check_handler(handler: Node, path: Path, pod: Pod) -> Iterator[Violation]:
    yield from check_union(handler, path, pod.is_complete)
    if not pod.is_complete:
        return
    if isinstance(tree.get(handler, "exec"), dict) and is_empty(handler, "exec", "command"):
        yield (*path, "exec"), "needs a command"
    for action in ("grpc", "httpGet", "tcpSocket"):
        yield from check_range(tree.get(handler, action), (*path, action), ("port",), 1, 65535)
        if (name := get_literal(handler, action, "port")) and not is_port_name(name):
            yield (*path, action, "port"), f"must be a number without quotes, or a name of {PORT_NAME_RULE}"


def _check_probes(container: Map, pod: Pod) -> Iterator[Violation]:
    for key in PROBES:
        if not isinstance(probe := container.get(key), dict):
            continue
        yield from _check_handler(probe, (key,), pod)
        yield from check_range(probe, (key,), _PROBE_NUMBERS, 0)
        if key != "readinessProbe":
            yield from check_range(probe, (key,), ("terminationGracePeriodSeconds",), 1)
            if (get_integer(probe, "successThreshold") or 1) > 1:
                yield (key, "successThreshold"), "must be 1, except in a readinessProbe"
        elif not is_empty(probe, "terminationGracePeriodSeconds"):
            yield (key, "terminationGracePeriodSeconds"), "is not allowed in a readinessProbe; remove it"


def _check_lifecycle(container: Map, pod: Pod) -> Iterator[Violation]:
    grace_period = get_integer(pod.spec, "terminationGracePeriodSeconds", default=_DEFAULT_GRACE_PERIOD)
    for event in ("postStart", "preStop"):
        handler, path = tree.get(container, "lifecycle", event), ("lifecycle", event)
        yield from _check_handler(handler, path, pod)
        seconds = get_integer(handler, "sleep", "seconds")
        if pod.is_complete and seconds and grace_period is not None and not 0 <= seconds <= grace_period:
            message = "must be from 0 to the pod's terminationGracePeriodSeconds, which defaults to 30"
            yield (*path, "sleep", "seconds"), message


def _check_env(container: Map, pod: Pod) -> Iterator[Violation]:
    for path, variable in iter_items(container, "env"):
        if id(variable) in pod.unchanged_env_ids:
            continue
        name = get_literal(variable, "name") or ""
        if "=" in name or not (name.isascii() and name.isprintable()):
            yield path[:1], "a variable's name must be printable ASCII without '='"
        if (source := variable.get("valueFrom")) is None:
            continue
        yield from check_union(variable, path)
        yield from check_union(source, (*path, "valueFrom"), pod.is_complete)
        field_path = get_literal(source, "fieldRef", "fieldPath")
        if (
            pod.is_complete
            and field_path
            and field_path not in _ENV_FIELD_PATHS
            and not field_path.startswith(("metadata.labels['", "metadata.annotations['"))
        ):
            message = f"must be metadata.labels['KEY'], metadata.annotations['KEY'], {', '.join(_ENV_FIELD_PATHS)}"
            yield (*path, "valueFrom", "fieldRef", "fieldPath"), message


def _check_env_from(container: Map, pod: Pod) -> Iterator[Violation]:
    for path, source in iter_items(container, "envFrom"):
        yield from check_union(source, path, pod.is_complete)


def _check_ports(container: Map, pod: Pod) -> Iterator[Violation]:
    ports = list(iter_items(container, "ports")) if pod.is_complete else []
    names = (((*path, "name"), get_literal(port, "name")) for path, port in ports)
    yield from check_unique(names, "another port of the container has this name; rename one")
    for path, port in ports:
        yield from check_range(port, path, ("containerPort",), 1, 65535)
        yield from check_range(port, path, ("hostPort",), 0, 65535)


def _check_mounts(container: Map, _pod: Pod) -> Iterator[Violation]:
    for path, mount in iter_items(container, "volumeMounts"):
        yield from check_union(mount, path)
        for key in ("subPath", "subPathExpr"):
            yield from check_relative_path(mount, path, key)
        if mount.get("recursiveReadOnly") in ("Enabled", "IfPossible") and (
            get_value(mount, "readOnly") in (None, False)
            or mount.get("mountPropagation") in ("Bidirectional", "HostToContainer")
        ):
            yield (*path, "recursiveReadOnly"), "needs `readOnly: true` and no mountPropagation"


def _check_mount_propagation(container: Map, pod: Pod) -> Iterator[Violation]:
    if (
        pod.is_complete
        and may_contain_word(container, "volumeMounts", "Bidirectional")
        and get_value(container, "securityContext", "privileged") in (None, False)
    ):
        for path, mount in iter_items(container, "volumeMounts"):
            if mount.get("mountPropagation") == "Bidirectional":
                yield (*path, "mountPropagation"), "Bidirectional needs `privileged: true` in the securityContext"


def _check_devices(container: Map, pod: Pod) -> Iterator[Violation]:
    if not pod.is_complete or is_empty(container, "volumeDevices"):
        return
    mounts = [mount for _, mount in iter_items(container, "volumeMounts")]
    names, paths = ({tree.get_text(mount, key) for mount in mounts} for key in ("name", "mountPath"))
    claims = {
        tree.get_text(volume, "name")
        for _, volume in iter_items(pod.spec, "volumes")
        if not is_empty(volume, "persistentVolumeClaim") or not is_empty(volume, "ephemeral")
    }
    claims |= {tree.get_text(template, "metadata", "name") for template in pod.claim_templates}
    for path, device in iter_items(container, "volumeDevices"):
        if tree.get_text(device, "name") in names or tree.get_text(device, "devicePath") in paths:
            yield path, "an item of volumeMounts has the same name or path; remove one"
        if not any(map(is_placeholder, claims)) and get_literal(device, "name") not in (None, *claims):
            yield path, "needs a persistentVolumeClaim or ephemeral volume with this name"


def _check_resize_policies(container: Map, pod: Pod) -> Iterator[Violation]:
    names = ((path, get_literal(policy, "resourceName")) for path, policy in iter_items(container, "resizePolicy"))
    yield from check_unique(names, "another item has this resourceName; remove one")
    if pod.spec.get("restartPolicy") == "Never":
        for path, policy in iter_items(container, "resizePolicy"):
            if policy.get("restartPolicy") == "RestartContainer":
                yield (*path, "restartPolicy"), "must be NotRequired, as the pod's restartPolicy is Never"


RULES: RuleTable = {
    _check_probes: PROBES,
    _check_lifecycle: ("lifecycle", "terminationGracePeriodSeconds"),
    _check_env: ("env",),
    _check_env_from: ("envFrom",),
    _check_ports: ("ports",),
    _check_mounts: ("volumeMounts",),
    _check_mount_propagation: ("volumeMounts", "securityContext"),
    _check_devices: ("volumeDevices", "volumeMounts", "volumes"),
    _check_resize_policies: ("resizePolicy", "restartPolicy"),
}
