"""Field specs: the paths at which a transformer writes in objects of a group, version and kind."""

import re
from functools import cache, cached_property
lazy from collections.abc import Callable, Iterable, Iterator, Sequence

from postrender.core.errors import ConfigError, PostrenderError, format_pointer
from postrender.yamltree import tree
lazy from postrender.kustomize.resource_set import ConfigurationOrder, ResourceSet
lazy from postrender.kustomize.sorting import get_kind_ranks
lazy from postrender.manifest.resource import Resource, ResourceId
lazy from postrender.yamltree.types import Change, Map, Node, Path


class FieldSpec:
    """A resource type and a path such as `spec/containers[]/image`, which traverses every item of each list."""

    def __init__(self, kind: str, path: str, create: bool = False, group: str = "", version: str = "") -> None:
        self.type = (group, version, kind)
        self.path = path
        self.create = create

    @cached_property
    def _parts(self) -> list[str]:
        return split_path(self.path)

    def covers(self, other: FieldSpec) -> bool:
        """Return True if this spec's type equals that of `other`, or is more general."""
        return all(part in ("", other_part) for part, other_part in zip(self.type, other.type, strict=True))

    def locate(self, root: Map, create: bool = True) -> list[tuple[Path, Node]]:
        """Return the path and value of each matching field in `root`. The value is None for a field to be created."""
        matches: list[tuple[Path, Node]] = []
        self._collect_matches(root, 0, (), create and self.create, matches)
        return matches

    def _collect_matches(
        self, node: Node, depth: int, path: Path, create: bool, matches: list[tuple[Path, Node]]
    ) -> None:
        if depth == len(self._parts):
            matches.append((path, node))
        elif isinstance(node, list):
            for index, item in enumerate(node):
                if item is not None:
                    self._collect_matches(item, depth, (*path, index), create, matches)
        elif node is None or isinstance(node, dict):
            key = self._parts[depth].removesuffix("[]")
            child = None if node is None else node.get(key)
            if child is not None or (create and key == self._parts[depth]):
                self._collect_matches(child, depth + 1, (*path, key), create, matches)
        elif create:
            raise ConfigError(f"cannot set {self.path}: {format_pointer(path)} is {tree.describe_type(node)}")


def split_path(path: str) -> list[str]:
    """Split `path` at each slash that no backslash escapes."""
    parts = re.split(r"(?<!\\)/", path.removeprefix("/")) if "\\" in path else path.removeprefix("/").split("/")
    return [part.replace("\\/", "/") for part in parts]


def parse_field_spec(entry: Map) -> FieldSpec:
    group, version, kind = (entry.get(key, "") for key in ("group", "version", "kind"))
    return FieldSpec(kind, entry["path"], entry.get("create", False), group, version)


_CLAIM_LABELS_SPEC = FieldSpec("StatefulSet", "spec/volumeClaimTemplates[]/metadata/labels", True, "apps")


def _iter_metadata_specs(field: str) -> Iterator[FieldSpec]:
    """Yield the specs of `field`, "labels" or "annotations", in an object's metadata and in its templates."""
    yield FieldSpec("", f"metadata/{field}", True)
    yield FieldSpec("ReplicationController", f"spec/template/metadata/{field}", True, version="v1")
    for kind in ("Deployment", "ReplicaSet", "DaemonSet"):
        yield FieldSpec(kind, f"spec/template/metadata/{field}", True)
    yield FieldSpec("StatefulSet", f"spec/template/metadata/{field}", True, "apps" if field == "labels" else "")
    if field == "labels":
        yield _CLAIM_LABELS_SPEC
    yield FieldSpec("Job", f"spec/template/metadata/{field}", True, "batch")
    for path in ("spec/jobTemplate", "spec/jobTemplate/spec/template"):
        yield FieldSpec("CronJob", f"{path}/metadata/{field}", True, "batch")


def _iter_selector_specs() -> Iterator[FieldSpec]:
    for kind in ("Service", "ReplicationController"):
        yield FieldSpec(kind, "spec/selector", True, version="v1")
    for kind in ("Deployment", "ReplicaSet", "DaemonSet", "StatefulSet"):
        yield FieldSpec(kind, "spec/selector/matchLabels", True, "apps" if kind == "StatefulSet" else "")
    terms = (
        "preferredDuringSchedulingIgnoredDuringExecution/podAffinityTerm",
        "requiredDuringSchedulingIgnoredDuringExecution",
    )
    affinities = [
        f"affinity/{affinity_type}/{term}" for affinity_type in ("podAffinity", "podAntiAffinity") for term in terms
    ]
    for kind in ("Deployment", "StatefulSet"):
        for path in (*affinities, "topologySpreadConstraints"):
            yield FieldSpec(kind, f"spec/template/spec/{path}/labelSelector/matchLabels", group="apps")
    yield FieldSpec("Job", "spec/selector/matchLabels", group="batch")
    yield FieldSpec("CronJob", "spec/jobTemplate/spec/selector/matchLabels", group="batch")
    yield FieldSpec("PodDisruptionBudget", "spec/selector/matchLabels", group="policy")
    for path in ("spec", "spec/ingress/from", "spec/egress/to"):
        yield FieldSpec("NetworkPolicy", f"{path}/podSelector/matchLabels", group="networking.k8s.io")


def _iter_var_reference_specs() -> Iterator[FieldSpec]:
    pod_spec_paths = dict.fromkeys(
        ("DaemonSet", "Deployment", "Job", "ReplicaSet", "StatefulSet"), "spec/template/spec"
    )
    for kind, pod_spec_path in (
        pod_spec_paths | {"CronJob": "spec/jobTemplate/spec/template/spec", "Pod": "spec"}
    ).items():
        for containers in ("containers", "initContainers"):
            for field in ("args", "command", "env/value", "volumeMounts/mountPath"):
                yield FieldSpec(kind, f"{pod_spec_path}/{containers}/{field}")
        if kind not in ("CronJob", "StatefulSet"):
            yield FieldSpec(kind, f"{pod_spec_path}/volumes/nfs/server")
    paths_by_kind = {
        "Deployment": "spec/template/metadata/annotations",
        "Ingress": "spec/rules/host spec/tls/hosts spec/tls/secretName",
        "PersistentVolume": "spec/nfs/server",
        "Service": "spec/ports/port spec/ports/targetPort",
        "StatefulSet": "spec/volumeClaimTemplates/spec/nfs/server",
        "": "metadata/annotations metadata/labels",
    }
    yield from (FieldSpec(kind, path) for kind, paths in paths_by_kind.items() for path in paths.split())


_DEFAULT_SPEC_FACTORIES: dict[str, Callable[[], list[FieldSpec]]] = {
    "namePrefix": lambda: [FieldSpec("", "metadata/name")],
    "nameSuffix": lambda: [FieldSpec("", "metadata/name")],
    "namespace": lambda: [
        FieldSpec("Namespace", "metadata/name", True),
        FieldSpec("APIService", "spec/service/namespace", True, "apiregistration.k8s.io"),
        FieldSpec(
            "CustomResourceDefinition",
            "spec/conversion/webhook/clientConfig/service/namespace",
            group="apiextensions.k8s.io",
        ),
    ],
    "metadataLabels": lambda: [FieldSpec("", "metadata/labels", True)],
    "templateLabels": lambda: list(_iter_metadata_specs("labels")),
    "volumeClaimTemplateLabels": lambda: [_CLAIM_LABELS_SPEC],
    "commonLabels": lambda: [*_iter_selector_specs(), *_iter_metadata_specs("labels")],
    "commonAnnotations": lambda: list(_iter_metadata_specs("annotations")),
    "varReference": lambda: list(_iter_var_reference_specs()),
    "replicas": lambda: [
        FieldSpec(kind, "spec/replicas", True)
        for kind in ("Deployment", "ReplicationController", "ReplicaSet", "StatefulSet")
    ],
}


class FieldSpecSelection:
    """The fields that a step writes: `explicit_specs`, then the default and configured specs of `table_names`."""

    def __init__(self, *table_names: str, explicit_specs: Sequence[Map] = ()) -> None:
        self._table_names = table_names
        self._explicit_specs = explicit_specs

    def resolve(self, resources: ResourceSet) -> FieldSpecs:
        """Return the selected specs, given the `configurations` that apply to `resources`."""
        specs = [parse_field_spec(entry) for entry in self._explicit_specs]
        for table in self._table_names:
            is_configured = any(tables.get(table) for tables in resources.configurations)
            new_specs = (
                _merge_configured_specs(table, resources.configuration_order)
                if is_configured
                else _get_default_specs(table)
            )
            specs = _extend_specs(specs, new_specs) if specs else list(new_specs)
        return FieldSpecs(specs)


@cache
def _get_default_specs(table: str) -> list[FieldSpec]:
    return _extend_specs([], _DEFAULT_SPEC_FACTORIES.get(table, list)())


def _merge_configured_specs(table: str, merge_order: ConfigurationOrder) -> list[FieldSpec]:
    """Merge the default and configured specs of `table`, in `merge_order`.

    kustomize sorts a table after each merge, so a spec for one kind precedes a more general spec and displaces it.
    """
    ranks = get_kind_ranks()

    def get_sort_key(spec: FieldSpec) -> tuple[int, str]:
        group, version, kind = spec.type
        return ranks.get(kind, 0), f"{group or '~G'}_{version or '~V'}_{kind or '~K'}"

    specs: list[FieldSpec] = []
    for source in merge_order:
        if isinstance(source, list):
            new_specs = _merge_configured_specs(table, source)
        else:
            configured_specs = sorted(
                (parse_field_spec(entry) for tables in source for entry in tables.get(table, ())), key=get_sort_key
            )
            new_specs = (
                sorted(_extend_specs(list(_get_default_specs(table)), configured_specs), key=get_sort_key)
                if configured_specs
                else _get_default_specs(table)
            )
        specs = sorted(_extend_specs(specs, new_specs), key=get_sort_key)
    return specs


def _extend_specs(specs: list[FieldSpec], new_specs: Iterable[FieldSpec]) -> list[FieldSpec]:
    """Append to `specs` each of `new_specs` that covers no earlier spec with the same path. Return `specs`."""
    by_path: dict[str, list[FieldSpec]] = {}
    for spec in specs:
        by_path.setdefault(spec.path, []).append(spec)
    for spec in new_specs:
        # A spec for every kind yields to an earlier one for one kind with the same path: see FsSlice.MergeOne
        # in kustomize's api/types/fieldspec.go.
        specs_with_path = by_path.setdefault(spec.path, [])
        if not any(map(spec.covers, specs_with_path)):
            specs_with_path.append(spec)
            specs.append(spec)
    return specs


class FieldSpecs:
    """A list of field specs, with a cached lookup by resource type."""

    def __init__(self, specs: list[FieldSpec]) -> None:
        self._specs = specs
        self._by_type: dict[tuple[str, ...], list[FieldSpec]] = {}

    def select_for(self, resource_id: ResourceId) -> list[FieldSpec]:
        """Return the specs for the type of `resource_id`, one for each path."""
        key = resource_id.key[:3]
        if key not in self._by_type:
            matching = sorted(
                (spec for spec in self._specs if resource_id.has_type(*spec.type)), key=lambda spec: spec.create
            )
            self._by_type[key] = list({spec.path: spec for spec in matching}.values())
        return self._by_type[key]

    def find_string_paths(self, resource: Resource) -> Iterator[tuple[Path, str]]:
        """Yield the path and value of each existing string that the specs match in `resource`."""
        for spec in self.select_for(resource.id):
            yield from (pair for pair in spec.locate(resource.root, create=False) if isinstance(pair[1], str))


def rewrite_fields(root: Map, specs: list[FieldSpec], change: Change) -> Map:
    """Return `root` with `change` applied to each field that `specs` match."""
    for spec in specs:
        matches = spec.locate(root)
        try:
            root = tree.set_paths(root, [(path, change(value)) for path, value in matches])
        except PostrenderError as error:
            raise error.add_context(spec.path) from None
    return root


def require_scalar_text(value: Node) -> str:
    if isinstance(value, tree.COLLECTIONS):
        raise ConfigError(f"expected a scalar, not {tree.describe_type(value)}")
    return tree.get_text(value)
