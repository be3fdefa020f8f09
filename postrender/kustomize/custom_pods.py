"""The evidence of pods in a custom resource that has no row in `podFields`."""

import re
lazy from collections.abc import Iterator, Sequence

from postrender.kustomize.pod_fields import find_rows
from postrender.manifest.pods import has_containers, is_policy
from postrender.yamltree import tree
lazy from postrender.yamltree.types import Map, Node, Path

POD_SPEC_FIELDS = frozenset(
    """activeDeadlineSeconds affinity automountServiceAccountToken containers dnsConfig dnsPolicy enableServiceLinks
    ephemeralContainers hostAliases hostIPC hostNetwork hostPID hostUsers hostname hostnameOverride imagePullSecrets
    initContainers nodeName nodeSelector os overhead preemptionPolicy priority priorityClassName readinessGates
    resourceClaims resources restartPolicy runtimeClassName schedulerName schedulingGates securityContext serviceAccount
    serviceAccountName setHostnameAsFQDN shareProcessNamespace subdomain terminationGracePeriodSeconds tolerations
    topologySpreadConstraints volumes""".split()
)
# `nodeSelector` and `resources` are omitted, because many kinds use them for other purposes.
_POD_ONLY_FIELDS = frozenset(
    """affinity containers imagePullPolicy imagePullSecrets podAnnotations podSecurityContext podTemplate
    priorityClassName securityContext tolerations topologySpreadConstraints""".split()
)
# Helm values and patches describe other objects, which get their own edits when they are rendered.
_SKIPPED_KEYS = frozenset(("metadata", "status", "values", "valuesObject", "patch", "patches", "openAPIV3Schema"))
_IMAGE_PATTERN = r"(?!\w+://)[\w.-]+[:/][\w.:/@-]+"


def find_templates_without_containers(root: Map) -> Iterator[Path]:
    """Yield the path of each pod spec in the custom resource `root` that leaves its containers to the operator."""
    for path, node in _find_values(root, "emplate"):
        spec = tree.get(node, "spec")
        if isinstance(spec, dict) and not has_containers(spec) and spec.keys() <= POD_SPEC_FIELDS:
            is_named_for_pod = str(path[-1]).lower().endswith(("podtemplate", "podtemplatespec"))
            has_pod_field = "nodeSelector" in spec or not _POD_ONLY_FIELDS.isdisjoint(spec)
            if is_named_for_pod or (path[-1] == "template" and has_pod_field and "kind" not in node):
                yield (*path, "spec")


def has_unmapped_pods(root: Map, configured_rows: Sequence[Map]) -> bool:
    """Return True if the custom resource `root` has an image or a field that only a pod has, and no row explains it.

    The caller found no pod in `root`. A configured row with no `when` that should locate one has a wrong path.
    """
    rows = find_rows(root, configured_rows)
    if not all(row in configured_rows and row.keys() & {"fields", "template"} and "when" not in row for row in rows):
        return False
    for path, node in _find_values(root, ""):
        if path[-1] in _POD_ONLY_FIELDS and node:
            return True
        if path[-1] in ("image", "imageName", "dockerImage") and (
            re.fullmatch(_IMAGE_PATTERN, tree.get_text(node)) or tree.get_map(node).keys() & {"repository", "tag"}
        ):
            return True
    return False


def _find_values(root: Map, key_text: str) -> Iterator[tuple[Path, Node]]:
    """Yield the path and value of each mapping entry in `root`, except in lazy entries that lack `key_text`."""

    def walk_node(node: Node, path: Path) -> Iterator[tuple[Path, Node]]:
        if isinstance(node, list):
            for index, item in enumerate(node):
                yield from walk_node(item, (*path, index))
        elif isinstance(node, dict):
            for key in list(tree.filter_keys_by_source(node, may_match)):
                if key not in _SKIPPED_KEYS:
                    yield (*path, key), node[key]
                    yield from walk_node(node[key], (*path, key))

    def may_match(text: str) -> bool:
        return any(tree.may_contain(text, word) for word in ([key_text] if key_text else ("mage", *_POD_ONLY_FIELDS)))

    return iter(()) if is_policy(root) else walk_node(root, ())
