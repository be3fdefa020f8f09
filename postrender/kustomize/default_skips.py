"""Which defaults of a `pods` entry to skip: those that override a value in effect, or conflict with a setting."""

lazy from collections.abc import Callable, Iterator, Set

from postrender.kustomize.referenced_objects import ReferencedObjects, get_account_name
from postrender.manifest.pods import POD_SPECS
from postrender.patch.pod_conflicts import Pod, find_conflicts
from postrender.yamltree import tree
lazy from postrender.patch.pod_defaults import SettingPath
lazy from postrender.yamltree.types import Map

type Override = tuple[SettingPath, SettingPath]
"""The path of a setting, and the path of the setting that gives its value if the pod omits it."""

_STREAM_PATH = ("another object",)
_INHERITED_PATHS = (
    *(("securityContext", key) for key in ("runAsGroup", "runAsNonRoot", "runAsUser")),
    *(("securityContext", key) for key in ("appArmorProfile", "seLinuxOptions", "seccompProfile")),
    *(
        ("securityContext", "windowsOptions", key)
        for key in ("gmsaCredentialSpec", "gmsaCredentialSpecName", "hostProcess", "runAsUserName")
    ),
)


def find_skipped_defaults(
    spec: Map, added_paths: list[SettingPath], field_names: Set[str], root: Map, objects: ReferencedObjects
) -> set[SettingPath]:
    """Return those of `added_paths` that the edited pod `spec` of the object `root` must not have.

    `field_names` has each key of the defaults, at any depth. Call this again after skipping the result, which may
    leave out a path whose conflict it resolves.
    """
    kind = tree.get_text(root, "kind")
    template = tree.get_path(root, POD_SPECS.get(kind, ("spec", "template", "spec"))[:-1])
    pod = Pod(spec, kind, tree.get_map(template, "metadata", "annotations"))
    added = set(added_paths)
    added_by_prefix: dict[SettingPath, list[SettingPath]] = {}
    for path in added_paths:
        for length in range(1, len(path)):
            added_by_prefix.setdefault(path[:length], []).append(path)

    def find_defaults(path: SettingPath) -> list[SettingPath]:
        """Return the added setting that contains `path`, or else the added settings in `path`."""
        ancestors = [path[:length] for length in range(1, len(path) + 1) if path[:length] in added]
        return ancestors or added_by_prefix.get(path, [])

    overrides = [*_find_overrides(pod, field_names), *_find_object_overrides(pod, root, objects, find_defaults)]
    skipped = {path for path, source in overrides if path in added and not find_defaults(source)}
    conflicts_between_defaults = []
    for conflict in find_conflicts(pod, field_names):
        groups = list(map(find_defaults, conflict))
        default_groups = [group for group in groups if group]
        if len(default_groups) == 1:
            skipped.update(default_groups[0])
        elif default_groups and any(group != groups[0] for group in groups):
            conflicts_between_defaults.append(default_groups)
    # These wait for a call with nothing else to skip, since skipping one side for another reason resolves them.
    return skipped or _resolve_conflicts(conflicts_between_defaults)


def _resolve_conflicts(conflicts: list[list[list[SettingPath]]]) -> set[SettingPath]:
    """Return the first group of paths of each of `conflicts`, unless another of its groups may be skipped too."""
    candidates = {path for groups in conflicts for path in groups[0]}
    certain = [groups for groups in conflicts if all(map(candidates.isdisjoint, groups[1:]))]
    skipped: set[SettingPath] = set()
    for groups in certain or conflicts:
        if all(map(skipped.isdisjoint, groups)):
            skipped.update(groups[0])
    return skipped


def _find_overrides(pod: Pod, field_names: Set[str]) -> Iterator[Override]:
    for field, alias in (("serviceAccountName", "serviceAccount"), ("serviceAccount", "serviceAccountName")):
        if field in field_names and pod.spec.get(alias):
            yield (field,), (alias,)
    inherited_paths = [
        keys for keys in _INHERITED_PATHS if keys[-1] in field_names and tree.get(pod.spec, *keys) is not None
    ]
    for path, container in pod.containers:
        yield from (((*path, *keys), keys) for keys in inherited_paths)
        keys = ("securityContext", "capabilities")
        if "add" in field_names and "ALL" in map(
            str.upper, map(tree.get_text, tree.get_list(container, *keys, "drop"))
        ):
            yield (*path, *keys, "add"), (*path, *keys, "drop")
    if "resources" in field_names:
        yield from _find_resource_overrides(pod)


def _find_resource_overrides(pod: Pod) -> Iterator[Override]:
    """Yield the derived amounts: a request is its limit, and a pod's request is the sum of its containers'."""

    def list_amounts(path: SettingPath, parent: Map) -> list[SettingPath]:
        return [
            (*path, "resources", part, name)
            for part in ("limits", "requests")
            for name, amount in tree.get_map(parent, "resources", part).items()
            if amount is not None
        ]

    pod_amounts = list_amounts((), pod.spec)
    container_amounts = [amount for path, container in pod.containers for amount in list_amounts(path, container)]
    for amount in (*pod_amounts, *container_amounts):
        if amount[-2] == "limits":
            yield (*amount[:-2], "requests", amount[-1]), amount
    for pod_amount in pod_amounts:
        for amount in container_amounts:
            # With any pod-level limit, the server derives the pod's CPU and memory requests from the containers'.
            if amount[-1] == pod_amount[-1] or (pod_amount[-2] == "limits" and amount[-1] in ("cpu", "memory")):
                yield amount, pod_amount
            if amount[-1] == pod_amount[-1] and amount[-2] in ("limits", pod_amount[-2]):
                yield pod_amount, amount


def _find_object_overrides(
    pod: Pod, root: Map, objects: ReferencedObjects, find_defaults: Callable[[SettingPath], list[SettingPath]]
) -> Iterator[Override]:
    """Yield the settings whose value comes from `root` or from one of `objects` that the pod names.

    An object is read only if `find_defaults` has a default that it may affect.
    """
    for path, container in pod.containers:
        for source in tree.get_list(container, "envFrom") if find_defaults((*path, "env")) else ():
            for kind, key in (("ConfigMap", "configMapRef"), ("Secret", "secretRef")):
                for body in objects.find_objects(kind, tree.get_text(source, key, "name")):
                    for name in (*tree.get_map(body, "data"), *tree.get_map(body, "stringData")):
                        yield (*path, "env", tree.get_text(source, "prefix") + name), (*path, "envFrom")
    for claim in tree.get_list(root, "spec", "volumeClaimTemplates") if find_defaults(("volumes",)) else ():
        yield ("volumes", tree.get_text(claim, "metadata", "name")), _STREAM_PATH
    if find_defaults(("automountServiceAccountToken",)):
        for account in objects.find_objects("ServiceAccount", get_account_name(pod.spec)):
            if account.get("automountServiceAccountToken") is not None:
                yield ("automountServiceAccountToken",), _STREAM_PATH
    # A pod gets its account's pull secrets only if it lists none.
    if secret_paths := find_defaults(("imagePullSecrets",)):
        for account in objects.find_in_build("ServiceAccount", get_account_name(pod.spec)):
            if account.get("imagePullSecrets"):
                yield from ((path, _STREAM_PATH) for path in secret_paths)


def keep_account_pull_secrets(spec: Map, added_paths: list[SettingPath], objects: ReferencedObjects) -> Map:
    """Return the pod `spec` with the pull secrets of its live ServiceAccount, if defaults alone would disable them.

    Skipping the defaults instead would be wrong on a cluster that gives every account a pull secret of its own.
    """
    items = tree.get_list(spec, "imagePullSecrets")
    names = [tree.get_text(item, "name") for item in items]
    if not items or not all(("imagePullSecrets", name) in added_paths for name in names):
        return spec
    account_items = [
        tree.from_python({"name": name})
        for item in objects.find_live_list("ServiceAccount", get_account_name(spec), "imagePullSecrets")
        if (name := tree.get_text(item, "name")) not in names
    ]
    result: Map = tree.set_item(spec, "imagePullSecrets", [*account_items, *items]) if account_items else spec
    return result
