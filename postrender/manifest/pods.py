"""The locations of pod specs and containers in objects."""

lazy from collections.abc import Callable, Iterator

from postrender.manifest.api_groups import is_custom_group
from postrender.yamltree import tree
from postrender.yamltree.scalars import get_scalar_value
lazy from postrender.yamltree.types import Map, Node, Path

CONTAINER_LISTS = ("initContainers", "containers", "ephemeralContainers")
POD_SPECS: dict[str, tuple[str, ...]] = {
    "Pod": ("spec",),
    "PodTemplate": ("template", "spec"),
    "CronJob": ("spec", "jobTemplate", "spec", "template", "spec"),
    **dict.fromkeys(
        ("DaemonSet", "Deployment", "Job", "ReplicaSet", "ReplicationController", "StatefulSet"),
        ("spec", "template", "spec"),
    ),
}
"""The built-in kinds that have a pod spec, and its path."""

# A pod-like mapping in a policy is a pattern that matches pods.
_POLICY_GROUPS = ("kyverno.io", "gatekeeper.sh", "kubewarden.io", "policy.open-cluster-management.io")
_NON_DEPLOYED_KEYS = frozenset(("anyPattern", "openAPIV3Schema", "patchStrategicMerge", "pattern", "status"))
_KINDS_BY_REFERENCE_KEY = {
    f"{key}{suffix}": kind
    for key, kind in (("configMap", "ConfigMap"), ("secret", "Secret"))
    for suffix in ("", "Ref", "KeyRef")
}


def is_policy(root: Map) -> bool:
    return tree.get_text(root, "apiVersion").partition("/")[0].endswith(_POLICY_GROUPS)


def is_custom_resource(root: Map) -> bool:
    api_version = tree.get_text(root, "apiVersion")
    return "." in api_version and is_custom_group(api_version.rpartition("/")[0])


def has_containers(spec: Node) -> bool:
    return isinstance(spec, dict) and (
        isinstance(spec.get("containers"), list) or any(isinstance(spec.get(key), list) for key in CONTAINER_LISTS)
    )


def iter_containers(spec: Node) -> Iterator[tuple[str, int, Map]]:
    """Yield the list name, index and mapping of each container in `spec`."""
    for key in CONTAINER_LISTS if isinstance(spec, dict) else ():
        if key in spec and isinstance(items := spec[key], list):
            for index, item in enumerate(items):
                if isinstance(item, dict):
                    yield key, index, item


def find_container_parents(root: Map) -> Iterator[tuple[Path, Map]]:
    """Yield the path and value of each mapping in `root` with containers or volumes: every possible pod spec."""
    # A CRD's defaults and examples are not deployed, and ConfigMaps and Secrets contain only text.
    if root.get("kind") not in ("CustomResourceDefinition", "ConfigMap", "Secret"):
        yield from _find_parents(root, ())


def find_pod_specs(root: Map) -> Iterator[tuple[Path, Map]]:
    """Yield the path and value of each pod spec in `root`. The pod's `metadata` is its sibling.

    Any kind but those of `POD_SPECS` is searched at every depth.
    """
    if (known_path := POD_SPECS.get(tree.get_text(root, "kind"))) and not is_custom_resource(root):
        if has_containers(spec := tree.get_path(root, known_path)):
            yield known_path, spec
        return
    for path, spec in () if is_policy(root) else find_container_parents(root):
        # Other kinds, such as Prometheus, have a `spec.containers` too.
        is_pod = path[-1:] == ("spec",) and tree.get_path(root, path[:-1]).get("kind", "Pod") in ("Pod", None)
        if is_pod and has_containers(spec) and _NON_DEPLOYED_KEYS.isdisjoint(path):
            yield path, spec


def is_complete_pod(root: Map, path: Path) -> bool:
    """Return True if the pod spec at `path` in `root` is complete, and not a patch for an operator's own pod."""
    if POD_SPECS.get(tree.get_text(root, "kind")) == path and "." not in tree.get_text(root, "apiVersion"):
        return True
    images = [container.get("image") for _, _, container in iter_containers(tree.get_path(root, path))]
    return (
        path[-2:] == ("template", "spec") and any(images) and bool(tree.get(tree.get_path(root, path[:-2]), "selector"))
    )


def find_config_references(spec: Map, may_match: Callable[[str], bool] = bool) -> Iterator[tuple[str, str, Path, bool]]:
    """Yield the kind, name, path and `optional` flag of each ConfigMap and Secret reference in the pod `spec`.

    Lists whose source text fails `may_match` are not parsed.
    """

    def enumerate_items(parent: Map, key: str) -> Iterator[tuple[int, Node]]:
        text = tree.get_source_text(parent, key)
        return enumerate(tree.get_list(parent, key) if text is None or may_match(text) else ())

    parents: list[tuple[Path, Node]] = []
    for field, index, container in iter_containers(spec):
        parents += [
            ((field, index, "envFrom", item_index), item) for item_index, item in enumerate_items(container, "envFrom")
        ]
        variables = enumerate_items(container, "env")
        parents += [
            ((field, index, "env", item_index, "valueFrom"), tree.get(item, "valueFrom"))
            for item_index, item in variables
        ]
    for index, volume in enumerate_items(spec, "volumes"):
        sources = enumerate(tree.get_list(volume, "projected", "sources"))
        parents += [
            (("volumes", index), volume),
            *((("volumes", index, "projected", "sources", item_index), item) for item_index, item in sources),
        ]
    for path, parent in parents:
        for key in _KINDS_BY_REFERENCE_KEY.keys() & tree.get_map(parent).keys():
            if name := tree.get_text(parent, key, "name") or tree.get_text(parent, key, "secretName"):
                yield (
                    _KINDS_BY_REFERENCE_KEY[key],
                    name,
                    (*path, key),
                    get_scalar_value(tree.get(parent, key, "optional")) is True,
                )


def _may_contain_pod_lists(text: str) -> bool:
    return tree.may_contain(text, "ontainers") or ("volumes" in text and "reference" in text)


def _find_parents(node: Node, path: Path) -> Iterator[tuple[Path, Map]]:
    if isinstance(node, list):
        for index, item in enumerate(node):
            if isinstance(item, tree.COLLECTIONS):
                yield from _find_parents(item, (*path, index))
        return
    keys = list(tree.filter_keys_by_source(node, _may_contain_pod_lists))
    if any(key in CONTAINER_LISTS or key == "volumes" for key in keys):
        yield path, node
    for key in keys:
        # Containers are not nested, so their fields need not be parsed.
        if key not in CONTAINER_LISTS and isinstance(child := node[key], tree.COLLECTIONS):
            yield from _find_parents(child, (*path, key))
