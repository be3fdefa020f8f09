"""The rules for a pod's container lists, volumes, network and references by name."""

lazy from collections.abc import Iterator
lazy from ipaddress import ip_address

from postrender.checks.names import SUBDOMAIN_RULE, is_subdomain
from postrender.checks.rules import (
    MAX_INT32,
    check_range,
    check_relative_path,
    check_union,
    check_unique,
    get_integer,
    get_literal,
    get_value,
    is_empty,
    iter_items,
)
from postrender.manifest.pod_unions import PROBES
from postrender.manifest.pods import CONTAINER_LISTS, iter_containers
from postrender.yamltree import tree
lazy from postrender.checks.rules import Pod, RuleTable
lazy from postrender.checks.violations import Violation
lazy from postrender.yamltree.types import Map, Node, Path

_NAME_FIELDS = ("nodeName", "priorityClassName", "runtimeClassName", "serviceAccountName")
_MAX_DNS_ITEMS = {"nameservers": 3, "searches": 32}
_MAX_FILE_MODE = 0o777


def _check_container_lists(pod: Pod) -> Iterator[Violation]:
    if pod.kind and pod.spec.get("containers") == []:
        yield ("containers",), "needs at least one container"
    if pod.kind not in ("", "Pod") and not is_empty(pod.spec, "ephemeralContainers"):
        yield ("ephemeralContainers",), "is not allowed in a pod template; remove it"
    names = {get_literal(container, "name") for _, container in iter_items(pod.spec, "containers")}
    for path, container in iter_items(pod.spec, "initContainers") if pod.is_complete else ():
        if (name := get_literal(container, "name")) and name in names:
            yield path, "an item of containers has the same name; rename one"
        if get_literal(container, "restartPolicy") not in (None, "Always"):
            for key in (key for key in ("lifecycle", *PROBES) if container.get(key) is not None):
                yield (*path, key), "is not allowed in an init container without `restartPolicy: Always`"


def _check_files(source: Node, path: Path) -> Iterator[Violation]:
    """Check the modes and paths of the files of the volume source `source`."""
    yield from check_range(source, path, ("defaultMode",), 0, _MAX_FILE_MODE)
    for subpath, item in iter_items(source, "items"):
        yield from check_range(item, (*path, *subpath), ("mode",), 0, _MAX_FILE_MODE)
        yield from check_relative_path(item, (*path, *subpath), "path")
        yield from check_union(item, (*path, *subpath))


def _check_volumes(pod: Pod) -> Iterator[Violation]:
    for path, volume in iter_items(pod.spec, "volumes"):
        # A volume without a source defaults to an emptyDir.
        yield from check_union(volume, path)
        for key in ("configMap", "downwardAPI", "projected", "secret"):
            yield from _check_files(volume.get(key), (*path, key))
        for subpath, source in iter_items(volume, "projected", "sources"):
            yield from check_union(source, (*path, *subpath))
            token_path = (*path, *subpath, "serviceAccountToken")
            yield from check_range(source.get("serviceAccountToken"), token_path, ("expirationSeconds",), 600, 2**32)
            for key in ("configMap", "downwardAPI", "secret"):
                yield from _check_files(source.get(key), (*path, *subpath, key))
        for key, name_key in (("configMap", "name"), ("secret", "secretName")) if pod.is_complete else ():
            if isinstance(volume.get(key), dict) and is_empty(volume, key, name_key):
                yield (*path, key), f"needs a {name_key}"


def _check_resource_claims(pod: Pod) -> Iterator[Violation]:
    for path, claim in iter_items(pod.spec, "resourceClaims"):
        yield from check_union(claim, path, pod.is_complete)


def _get_host_address(port: Map, has_host_network: bool) -> tuple[object, ...]:
    # On the host network, hostPort defaults to containerPort when a Pod is created.
    number = get_integer(port, "hostPort") or (has_host_network and get_integer(port, "containerPort"))
    return (number, tree.get_text(port, "protocol") or "TCP", tree.get_text(port, "hostIP")) if number else ()


def _check_host_ports(pod: Pod) -> Iterator[Violation]:
    ports = [
        ((field, index, *path, "hostPort"), port)
        for field, index, container in iter_containers(pod.spec)
        if field == "containers"
        for path, port in iter_items(container, "ports")
    ]
    has_host_network = get_value(pod.spec, "hostNetwork") is True
    addresses = ((path, _get_host_address(port, has_host_network)) for path, port in ports)
    yield from check_unique(addresses, "another port of the pod uses this port of the host; change one")
    for path, port in ports if has_host_network else ():
        if (number := get_integer(port, "hostPort")) and get_integer(port, "containerPort") not in (None, number):
            yield path, "must equal containerPort, as the pod has `hostNetwork: true`"


def _check_ip_address(node: Node, path: Path) -> Iterator[Violation]:
    if text := get_literal(node):
        try:
            # The API server accepts leading zeros in an IPv4 address.
            ip_address(".".join(part.lstrip("0") or part[:1] for part in text.split(".")) if "." in text else text)
        except ValueError:
            yield path, "must be an IP address"


def _check_dns(pod: Pod) -> Iterator[Violation]:
    if pod.is_complete and pod.spec.get("dnsPolicy") == "None" and is_empty(pod.spec, "dnsConfig", "nameservers"):
        yield ("dnsPolicy",), "None needs at least one item in dnsConfig.nameservers"
    for key, max_count in _MAX_DNS_ITEMS.items():
        if len(tree.get_list(pod.spec, "dnsConfig", key)) > max_count:
            yield ("dnsConfig", key), f"may have at most {max_count} items"
    for index, address in enumerate(tree.get_list(pod.spec, "dnsConfig", "nameservers")):
        yield from _check_ip_address(address, ("dnsConfig", "nameservers", index))
    for path, alias in iter_items(pod.spec, "hostAliases"):
        yield from _check_ip_address(alias.get("ip"), (*path, "ip"))


def _check_names(pod: Pod) -> Iterator[Violation]:
    for key in _NAME_FIELDS if pod.is_complete else ():
        if (name := get_literal(pod.spec, key)) and not is_subdomain(name):
            yield (key,), f"is not a valid name; use {SUBDOMAIN_RULE}"


def _check_restart_policy(pod: Pod) -> Iterator[Violation]:
    policy = get_literal(pod.spec, "restartPolicy", default="Always")
    if pod.kind in ("DaemonSet", "Deployment", "ReplicaSet", "ReplicationController", "StatefulSet"):
        if policy in ("Never", "OnFailure"):
            yield ("restartPolicy",), f"must be Always in a {pod.kind}"
        if not is_empty(pod.spec, "activeDeadlineSeconds"):
            yield ("activeDeadlineSeconds",), f"is not allowed in a {pod.kind}; remove it"
    else:
        yield from check_range(pod.spec, (), ("activeDeadlineSeconds",), 1, MAX_INT32)
    if pod.kind in ("CronJob", "Job") and policy == "Always":
        yield ("restartPolicy",), f"must be Never or OnFailure in a {pod.kind}"


RULES: RuleTable = {
    _check_container_lists: (*CONTAINER_LISTS, *PROBES, "lifecycle", "name", "restartPolicy"),
    _check_volumes: ("volumes",),
    _check_resource_claims: ("resourceClaims",),
    _check_host_ports: ("hostNetwork", "ports"),
    _check_dns: ("dnsConfig", "dnsPolicy", "hostAliases"),
    _check_names: _NAME_FIELDS,
    _check_restart_policy: ("activeDeadlineSeconds", "containers", "restartPolicy"),
}
