"""The rules for security contexts, host namespaces and the pod's operating system."""

lazy from collections.abc import Iterator

from postrender.checks.rules import MAX_INT32, check_range, check_relative_path, get_literal, get_value, iter_items
from postrender.manifest.pod_security import LINUX_CONTEXT_FIELDS, SYSCTL_PREFIXES
from postrender.manifest.pod_unions import PROFILES
from postrender.manifest.pods import iter_containers
from postrender.yamltree import tree
lazy from postrender.checks.rules import Pod, RuleTable
lazy from postrender.checks.violations import Violation
lazy from postrender.yamltree.types import Map, Path

_FORBIDDEN_CONTEXT_FIELDS = {"linux": ("windowsOptions",), "windows": LINUX_CONTEXT_FIELDS}
_APP_ARMOR_ANNOTATION = "container.apparmor.security.beta.kubernetes.io/"
_PROFILE_TYPES = {"runtime/default": "RuntimeDefault", "docker/default": "RuntimeDefault", "unconfined": "Unconfined"}


def _list_contexts(pod: Pod) -> list[tuple[Path, Map]]:
    """Return the path and value of the security context of `pod`, and then of each of its containers."""
    parents = [((), pod.spec), *(((field, index), item) for field, index, item in iter_containers(pod.spec))]
    return [((*path, "securityContext"), tree.get_map(parent, "securityContext")) for path, parent in parents]


def _check_contexts(pod: Pod) -> Iterator[Violation]:
    for path, context in _list_contexts(pod):
        yield from check_range(context, path, ("fsGroup", "runAsGroup", "runAsUser"), 0, MAX_INT32)
        for key in PROFILES:
            if key in context:
                yield from _check_profile(tree.get_map(context, key), (*path, key), pod)
        if get_value(context, "allowPrivilegeEscalation") is False:
            remedy = "remove one, or exclude the container"
            if get_value(context, "privileged") is True:
                yield path, f"`allowPrivilegeEscalation: false` conflicts with `privileged: true`; {remedy}"
            # The API server compares this exact name, and accepts SYS_ADMIN.
            if "CAP_SYS_ADMIN" in tree.get_list(context, "capabilities", "add"):
                yield path, f"`allowPrivilegeEscalation: false` conflicts with adding CAP_SYS_ADMIN; {remedy}"
        if (
            pod.is_complete
            and context.get("procMount") == "Unmasked"
            and get_value(pod.spec, "hostUsers") in (None, True)
        ):
            yield (*path, "procMount"), "Unmasked needs `hostUsers: false` in the pod spec"


def _check_profile(profile: Map, path: Path, pod: Pod) -> Iterator[Violation]:
    has_file = profile.get("localhostProfile") is not None
    if has_file and profile.get("type") in ("RuntimeDefault", "Unconfined"):
        yield (*path, "localhostProfile"), "is allowed only with `type: Localhost`; remove it, or set it to null"
    elif not has_file and profile.get("type") == "Localhost" and pod.is_complete:
        yield path, "`type: Localhost` needs a localhostProfile"
    elif path[-1] == "seccompProfile":
        yield from check_relative_path(profile, path, "localhostProfile")


def _check_profile_annotations(pod: Pod) -> Iterator[Violation]:
    """Check that each profile has the type that the deprecated annotation for that profile gives."""
    annotations = tree.get_map(pod.metadata, "annotations")
    profiles: list[tuple[str, Path, str]] = [("seccomp.security.alpha.kubernetes.io/pod", (), "seccompProfile")]
    for field, index, container in iter_containers(pod.spec):
        name = tree.get_text(container, "name")
        profiles.append((f"container.seccomp.security.alpha.kubernetes.io/{name}", (field, index), "seccompProfile"))
        # The API server copies a Pod's annotation to a container that has no profile, but does not do so in a template.
        inherits = pod.kind != "Pod" and tree.get(container, "securityContext", "appArmorProfile") is None
        profiles.append((_APP_ARMOR_ANNOTATION + name, () if inherits else (field, index), "appArmorProfile"))
    for annotation, parent_path, key in profiles:
        if value := get_literal(annotations, annotation):
            path = (*parent_path, "securityContext", key, "type")
            if get_literal(tree.get_path(pod.spec, path)) not in (None, "", _PROFILE_TYPES.get(value, "Localhost")):
                yield path, f"differs from the pod's annotation {annotation}; remove one"


def _check_operating_system(pod: Pod) -> Iterator[Violation]:
    if not (name := get_literal(pod.spec, "os", "name")):
        return
    if name not in _FORBIDDEN_CONTEXT_FIELDS:
        yield ("os", "name"), "must be one of linux, windows"
        return
    message = f"is not allowed in a pod whose os.name is {name}; remove it, or exclude the pod"
    for path, context in _list_contexts(pod):
        for key in _FORBIDDEN_CONTEXT_FIELDS[name]:
            if context.get(key) is not None and (key != "sysctls" or context[key]):
                yield (*path, key), message
    if name == "windows":
        yield from (((key,), message) for key in ("hostIPC", "hostPID") if get_value(pod.spec, key) is True)
        for key in ("hostUsers", "resources", "shareProcessNamespace"):
            if pod.spec.get(key) is not None:
                yield (key,), message


def _check_host_process(pod: Pod) -> Iterator[Violation]:
    pod_flag, *flags = (get_value(context, "windowsOptions", "hostProcess") for _, context in _list_contexts(pod))
    if not pod.is_complete or not all(isinstance(flag, bool | None) for flag in (pod_flag, *flags)):
        return
    effective_flags = {bool(pod_flag if flag is None else flag) for flag in flags}
    if len(effective_flags | ({pod_flag} - {None})) > 1:
        yield (), "windowsOptions.hostProcess must be the same for the pod and all of its containers"
    if True in effective_flags and get_value(pod.spec, "hostNetwork") in (None, False):
        yield (), "windowsOptions.hostProcess needs `hostNetwork: true`"


def _check_host_namespaces(pod: Pod) -> Iterator[Violation]:
    shared = [key for key in ("hostIPC", "hostNetwork", "hostPID") if get_value(pod.spec, key) is True]
    if "hostPID" in shared and get_value(pod.spec, "shareProcessNamespace") is True:
        yield ("shareProcessNamespace",), "conflicts with `hostPID: true`; remove one"
    if get_value(pod.spec, "hostUsers") is False:
        # Kubernetes 1.35 has a feature gate that allows hostNetwork.
        for key in (key for key in shared if key != "hostNetwork"):
            yield ("hostUsers",), f"false conflicts with `{key}: true`; remove one, or exclude the pod"
        if any(container.get("volumeDevices") for _, _, container in iter_containers(pod.spec)):
            yield ("hostUsers",), "false conflicts with volumeDevices; remove one, or exclude the pod"
    for key in shared:
        for path, sysctl in iter_items(pod.spec, "securityContext", "sysctls"):
            if tree.get_text(sysctl, "name").replace("/", ".").startswith(SYSCTL_PREFIXES.get(key, ())):
                yield path, f"conflicts with `{key}: true`; remove one, or exclude the pod"


_HOST_KEYS = ("hostIPC", "hostNetwork", "hostPID", "hostUsers", "shareProcessNamespace")
RULES: RuleTable = {
    _check_contexts: ("securityContext", "hostUsers"),
    _check_profile_annotations: ("securityContext", "annotations", "name"),
    _check_operating_system: ("os", "resources", "securityContext", *_HOST_KEYS),
    _check_host_process: ("securityContext", "hostNetwork", "name"),
    _check_host_namespaces: ("securityContext", "volumeDevices", *_HOST_KEYS),
}
