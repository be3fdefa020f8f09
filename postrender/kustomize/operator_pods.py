"""Locating the pods that an operator creates from a custom resource."""

lazy from collections.abc import Iterator, Sequence

from postrender.kustomize.pod_fields import expand_path, find_components, resolve_path
from postrender.yamltree import tree
lazy from postrender.kustomize.resource_set import ResourceSet
lazy from postrender.yamltree.types import Map, Node, Path

_OPENSHIFT_KINDS = ("Route", "SecurityContextConstraints")
_ID_FIELDS = ("fsGroup", "runAsGroup", "runAsUser")


def find_operator_pods(root: Map, rows: Sequence[Map], resources: ResourceSet | None = None) -> Iterator[OperatorPod]:
    """Yield the pods that `rows` describe in `root`. `resources` is searched for the parent of a row's `inherits`."""
    for row in rows:
        if resources and "defaults" in row and _is_for_openshift(resources):
            row = {**row, "defaults": _remove_ids(row["defaults"])}
        for base in find_components(root, row) if row.keys() & {"fields", "overrideFields", "template"} else ():
            inherited, unknown_paths = (
                _find_inherited_values(root, base, row, resources) if resources and "inherits" in row else ({}, [])
            )
            for fields in _bind_wildcards(root, base, row):
                fallback_values = _find_fallback_values(root, base, fields, row)
                yield OperatorPod(row, base, fields, inherited | fallback_values, unknown_paths)


def _is_for_openshift(resources: ResourceSet) -> bool:
    """Return True if `resources` include an object that only OpenShift accepts."""
    candidates = (item for kind in _OPENSHIFT_KINDS for item in resources.find_candidates(kind, ""))
    return any(item.id.group.endswith(".openshift.io") for item in candidates)


def _remove_ids(node: Node) -> Node:
    """Return the operator defaults `node` without user and group IDs, which OpenShift assigns to each namespace."""
    if isinstance(node, dict):
        return {key: _remove_ids(value) for key, value in node.items() if key not in _ID_FIELDS}
    return list(map(_remove_ids, node)) if isinstance(node, list) else node


def _bind_wildcards(root: Map, base: Path, row: Map) -> Iterator[dict[str, Path]]:
    """Yield the paths of the fields of `row` for each pod: one for each match of the paths that have `*`."""
    fields = {
        field: resolve_path(base, path)
        for key in ("fields", "overrideFields")
        for field, path in row.get(key, {}).items()
    }
    prefixes = {
        field: path[: max((index + 1 for index, segment in enumerate(path) if segment == "*"), default=0)]
        for field, path in fields.items()
    }
    patterns = dict.fromkeys(prefixes.values()) or {(): None}
    for pattern in patterns:
        if not any(other != pattern and has_prefix(other, pattern) for other in patterns):
            for match, _ in expand_path(root, pattern):
                yield {
                    field: (*match[: len(prefix)], *fields[field][len(prefix) :])
                    for field, prefix in prefixes.items()
                    if has_prefix(pattern, prefix)
                }


def _find_inherited_values(
    root: Map, base: Path, row: Map, resources: ResourceSet
) -> tuple[dict[Path, Node], list[Path]]:
    """Return the values that `root` takes from its parent object, by their path in `root`.

    Also return the paths whose inherited value is unknown, because `root` names a parent that `resources` lacks.
    """
    kind, name = row["inherits"]["kind"], tree.get_text(root, "metadata", "labels", row["inherits"]["nameLabel"])
    namespace = tree.get_text(root, "metadata", "namespace")
    paths = {resolve_path(base, path): parent_path for path, parent_path in row["inherits"]["paths"].items()}
    parents = [
        parent
        for parent in (resources.find_candidates(kind, name) if name else ())
        if parent.id.key[::2] == (row["group"], kind, name)
        and (not namespace or parent.id.namespace in ("", namespace))
    ]
    values = {
        path: value
        for parent in parents
        for path, parent_path in paths.items()
        for _, value in expand_path(parent.root, resolve_path((), parent_path))
    }
    return values, [path for path in paths if name and not parents and tree.get_path(root, path) is None]


def _find_fallback_values(root: Map, base: Path, fields: dict[str, Path], row: Map) -> dict[Path, Node]:
    """Return the values that the component at `base` takes from the same fields of the row's `fallback`."""
    return {
        path: value
        for path in (fields.values() if "fallback" in row else ())
        if has_prefix(path, base)
        for _, value in expand_path(root, (*resolve_path((), row["fallback"]), *path[len(base) :]))
    }


class OperatorPod:
    """One pod of a custom resource: the component at `base`, with the paths `fields` that `row` gives it.

    Nothing is written under `unknown_paths`, because that would replace an inherited value which is not in the input.
    """

    def __init__(
        self, row: Map, base: Path, fields: dict[str, Path], inherited: dict[Path, Node], unknown_paths: list[Path]
    ) -> None:
        self.row, self.base, self.fields, self.inherited = row, base, fields, inherited
        self.unknown_paths = unknown_paths
        self.template_path = resolve_path(base, row["template"]) if "template" in row else None

    def contains_path(self, path: Path) -> bool:
        """Return True if the pod spec at `path` is this pod's template, or contains one of its mapped fields."""
        is_template = path[:-1] == self.template_path
        return is_template or any(has_prefix(field_path, path) for field_path in self.fields.values())


def has_prefix(path: Path, prefix: Path) -> bool:
    return path[: len(prefix)] == prefix
