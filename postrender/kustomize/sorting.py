"""`sortOptions`: the order of the output."""

from postrender.core.errors import ConfigError
lazy from postrender.core.origin import Origin
lazy from postrender.manifest.resource import Resource
lazy from postrender.yamltree.types import Map

_LEGACY_SORT_OPTIONS = {
    "orderFirst": """Namespace ResourceQuota StorageClass CustomResourceDefinition ServiceAccount PodSecurityPolicy
        Role ClusterRole RoleBinding ClusterRoleBinding ConfigMap Secret Endpoints Service LimitRange PriorityClass
        PersistentVolume PersistentVolumeClaim Deployment StatefulSet CronJob PodDisruptionBudget""".split(),
    "orderLast": ["MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"],
}


def get_kind_ranks(sort_options: Map = _LEGACY_SORT_OPTIONS) -> dict[str, int]:
    """Return the sort rank of each kind in `orderFirst` and `orderLast` of `sort_options`. Other kinds rank 0."""
    first, last = sort_options.get("orderFirst", []), sort_options.get("orderLast", [])
    return {kind: index - len(first) for index, kind in enumerate(first)} | {
        kind: index + 1 for index, kind in enumerate(last)
    }


def sort_resources(resources: list[Resource], options: Map, origin: Origin) -> list[Resource]:
    if options["order"] == "fifo":
        if "legacySortOptions" in options:
            raise ConfigError("`legacySortOptions` needs `order: legacy`").add_context(origin)
        return resources
    sort_options = options.get("legacySortOptions", _LEGACY_SORT_OPTIONS)
    ranks = get_kind_ranks(sort_options)

    def get_sort_key(resource: Resource) -> tuple[int, str, str]:
        # kustomize compares exactly these strings; "~" sorts a missing part last.
        resource_id = resource.id
        group = resource_id.group or ("" if resource_id.kind == "Namespace" and ranks.get(resource_id.kind) else "~G")
        names = f"{resource_id.namespace or '~X'}|{resource_id.name or '~N'}"
        return ranks.get(resource_id.kind, 0), f"{group}_{resource_id.version or '~V'}_{resource_id.kind}", names

    return sorted(resources, key=get_sort_key)
