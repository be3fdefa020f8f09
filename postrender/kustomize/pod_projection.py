"""The projection of an operator's pod to a pod spec, and back.

The mapped fields are assembled into a pod spec, so that the edits of a `pods` entry mean the same as for a Deployment.
Each difference in the edited spec is then written to its field's path. Both steps use a "view": the pod spec, with the
main container under `container` and the pod's `labels` and `annotations` beside it. Its paths are a row's field names.
"""

import re
lazy from collections.abc import Iterator

from postrender.core.errors import InputError, PostrenderError
from postrender.kustomize.operator_pods import OperatorPod, find_operator_pods, has_prefix
from postrender.kustomize.pod_fields import find_rows, matches_conditions, resolve_path
from postrender.match.pattern import Pattern
from postrender.yamltree import tree
from postrender.yamltree.paths import format_path
lazy from postrender.yamltree.types import Map, Node, Path

_METADATA_FIELDS = ("labels", "annotations")
_REFERENCE_PATTERN = r"\$\(([\w$.-]+)(?:\|(\d+))?\)"


def is_main_container(root: Map, spec_path: Path, name: str) -> bool:
    """Return True if the built-in table says that the operator supplies the container `name` at `spec_path`."""
    pods = find_operator_pods(root, find_rows(root, ()))
    return any(pod.template_path == spec_path[:-1] and PodProjection(pod, root).container_name == name for pod in pods)


class PodProjection:
    """The fields of `pod` in `root`, as the pod spec `spec`."""

    def __init__(self, pod: OperatorPod, root: Map) -> None:
        self._pod, self._row, self._original_root = pod, pod.row, root
        self._inherited = {path: value for path, value in pod.inherited.items() if tree.get_path(root, path) is None}
        self._root: Map = tree.set_paths(root, self._inherited.items())
        self.container_name: str = self._substitute_references(self._row.get("container", "main"))
        template_containers = pod.template_path and (*pod.template_path, "spec", "containers")
        self._containers_path = pod.fields.get("containers", template_containers)
        self._main_index = self._find_main_index(self._list_containers(self._root)) or 0
        self._paths, self._view = self._read_view()
        self._presets = [field for field in self._list_paths("presets") if tree.get_path(self._view, field) is None]
        self._template_defaults: dict[Path, Node] = {}
        self._add_operator_defaults()
        self._unmapped_fields: dict[str, None] = {}

    @property
    def has_unset_presets(self) -> bool:
        return bool(self._presets)

    @property
    def main_container(self) -> Node:
        return self._view["container"]

    @property
    def spec(self) -> Map:
        containers = list(tree.get_list(self._view, "containers"))
        containers.insert(self._main_index, self.main_container)
        spec: Map = tree.set_item(
            tree.remove_keys(self._view, "container", *_METADATA_FIELDS), "containers", containers
        )
        return spec

    def write_spec(self, spec: Map, merged_spec: Map, metadata: Map) -> tuple[Map, list[str]]:
        """Return the resource with the edited `spec` and the pairs in `metadata`, and the fields that have no path.

        `merged_spec` is the result of the same edits without `default`, which must not replace the operator's presets.
        """
        metadata = {
            field: tree.set_items(tree.get_map(self._view, field), metadata.get(field, {}).items())
            for field in _METADATA_FIELDS
        }
        view = self._create_view(spec, metadata)
        if self._presets:
            merged_view = self._create_view(merged_spec, metadata)
            for field in self._presets:
                view = _remove_added_path(view, merged_view, field)
        root = self._root
        for field, value in self._find_changes(self._view, view, ()):
            root = self._write_field(root, field, value)
        for text, value in self._row.get("required", {}).items() if root is not self._root else ():
            path = resolve_path(self._pod.base, text)
            if tree.get_path(root, path[:-1]) and tree.get_path(root, path) is None:
                root = tree.set_path(root, path, value)
        for path, value in reversed(self._inherited.items()):
            if tree.is_equal(tree.get_path(root, path), value):
                root = _remove_added_path(root, self._original_root, path)
        ignored = [Pattern(expression) for expression in self._row.get("ignore", ())]
        unmapped = [field for field in self._unmapped_fields if not any(item.matches(field) for item in ignored)]
        return self._original_root if tree.is_equal(root, self._original_root) else root, unmapped

    def _list_containers(self, root: Map) -> list[Node]:
        """Return a copy of the list that the operator merges into its own containers by name."""
        return list(tree.get_list(tree.get_path(root, self._containers_path))) if self._containers_path else []

    def _list_paths(self, key: str) -> list[Path]:
        return [resolve_path((), field) for field in self._row.get(key, ())]

    def _find_main_index(self, containers: list[Node]) -> int | None:
        names = [tree.get_text(container, "name") for container in containers]
        return names.index(self.container_name) if self.container_name in names else None

    def _create_view(self, spec: Map, metadata: Map) -> Map:
        containers = list(tree.get_list(spec, "containers"))
        index = self._find_main_index(containers)
        main_container = {"name": self.container_name} if index is None else containers.pop(index)
        view: Map = tree.set_items(spec, [("containers", containers), ("container", main_container), *metadata.items()])
        return view

    def _read_view(self) -> tuple[dict[Path, Path], Map]:
        """Return the paths of the mapped fields that hold the effective value, and the view of the pod."""
        template_path = self._pod.template_path
        template = tree.get_path(self._root, template_path) if template_path else {}
        spec = tree.set_item(tree.get_map(template, "spec"), "containers", self._list_containers(self._root))
        metadata = {field: tree.get_map(template, "metadata", field) for field in _METADATA_FIELDS}
        view = template_view = self._create_view(spec, metadata)
        paths: dict[Path, Path] = {}
        for name, path in self._pod.fields.items():
            field, value = (
                resolve_path((), "containers" if name == "sidecars" else name),
                tree.get_path(self._root, path),
            )
            if name in self._row.get("overrideFields", ()):
                is_effective = value is not None
            else:
                is_effective = name != "containers" and tree.get_path(template_view, field) in (None, [], {})
            if is_effective:
                paths[field] = path
            if is_effective and value is not None:
                match self._get_shape(field):
                    case "item":
                        value = [value] if tree.get_text(value, "name") else []
                    case "names":
                        value = [{"name": item} for item in tree.get_list(value)]
                view = tree.set_path(view, field, value)
        return paths, view

    def _get_shape(self, field: Path) -> str:
        return tree.get_text(self._row, "shapes", _format_field(field))

    def _add_operator_defaults(self) -> None:
        """Add the values that the operator uses only for an unset field, so that an edit of the field keeps them."""
        values: dict[Path, Node] = {}
        for defaults in self._row.get("defaults", ()):
            if matches_conditions(self._root, self._pod.base, defaults.get("when", {})):
                for name, value in defaults["values"].items():
                    if tree.get_path(self._view, field := resolve_path((), name)) is None:
                        values.setdefault(field, self._substitute_references(value))
        self._template_defaults = {field: value for field, value in values.items() if field not in self._paths}
        if mapped_values := {self._paths[field]: value for field, value in values.items() if field in self._paths}:
            self._inherited |= mapped_values
            self._root = tree.set_paths(self._root, mapped_values.items())
            self._paths, self._view = self._read_view()
        self._view = tree.set_paths(self._view, self._template_defaults.items())

    def _substitute_references(self, node: Node) -> Node:
        """Return `node` with each `$(PATH)` or `$(PATH|NUMBER)` replaced by the value at PATH, or else by NUMBER."""

        def get_value(match: re.Match[str]) -> Node:
            value = tree.get_path(self._root, resolve_path(self._pod.base, match[1]))
            return int(match[2]) if value is None and match[2] else value

        if isinstance(node, dict):
            return {key: self._substitute_references(value) for key, value in node.items()}
        if isinstance(node, list):
            return list(map(self._substitute_references, node))
        if not isinstance(node, str) or "$(" not in node:
            return node
        if (match := re.fullmatch(_REFERENCE_PATTERN, node)) and match[2]:
            return get_value(match)
        return re.sub(_REFERENCE_PATTERN, lambda match: tree.get_text(get_value(match)), node)

    def _find_changes(self, old: Node, new: Node, field: Path) -> Iterator[tuple[Path, Node]]:
        """Yield the path and new value of each difference between two views. A removed field's value is None."""
        if tree.is_equal(old, new):
            return
        has_mapped_child = any(other != field and has_prefix(other, field) for other in self._paths)
        are_mappings = isinstance(old, dict) and isinstance(new, dict)
        # The resource does not have an operator's default, so a change in a part of it writes all of it.
        if field in self._template_defaults or not (has_mapped_child or are_mappings):
            yield field, new
            return
        old, new = tree.get_map(old), tree.get_map(new)
        for key in dict.fromkeys((*new, *old)):
            yield from self._find_changes(old.get(key), new.get(key), (*field, key))

    def _write_field(self, root: Map, field: Path, value: Node) -> Map:
        for pattern in self._list_paths("unsupported"):
            if has_prefix(field, pattern):
                self._unmapped_fields[_format_field(pattern)] = None
                return root
            if pattern[: len(field) + 1] == (*field, "*") and isinstance(value, list):
                value = self._revert_unsupported_items(field, value, pattern)
                if tree.is_equal(value, tree.get_list(tree.get_path(self._view, field))):
                    return root
        mapped_field = max((other for other in self._paths if has_prefix(field, other)), key=len, default=None)
        if mapped_field:
            path = (*self._paths[mapped_field], *field[len(mapped_field) :])
            value = self._convert_to_shape(field, value)
        elif field[0] in ("container", "containers") and self._containers_path:
            path, value = self._containers_path, self._edit_containers(root, self._containers_path, field, value)
            if value is None:
                return root
        elif self._pod.template_path:
            path = (*self._pod.template_path, "metadata" if field[0] in _METADATA_FIELDS else "spec", *field)
        else:
            shared_length = max((_count_common_segments(field, other) for other in self._paths), default=0)
            self._unmapped_fields[_format_field(field[: max(shared_length, field[0] == "container") + 1])] = None
            return root
        if any(has_prefix(path, unknown_path) for unknown_path in self._pod.unknown_paths):
            parent_kind = self._row["inherits"]["kind"]
            self._unmapped_fields[f"{_format_field(mapped_field or field)} without its {parent_kind}"] = None
            return root
        return _write_value(root, path, value)

    def _revert_unsupported_items(self, field: Path, items: list[Node], pattern: Path) -> list[Node]:
        old_items = {tree.get_text(item, "name"): item for item in tree.get_list(tree.get_path(self._view, field))}
        result = []
        for item in items:
            if tree.get_path(item, pattern[len(field) + 1 :]) is not None:
                self._unmapped_fields[_format_field(pattern)] = None
                item = old_items.get(tree.get_text(item, "name"))
            if item is not None:
                result.append(item)
        return result

    def _convert_to_shape(self, field: Path, value: Node) -> Node:
        shape = self._get_shape(field)
        if not shape or not isinstance(value, list):
            return value
        if shape == "names":
            return [tree.get(item, "name") for item in value]
        if len(value) > 1:
            self._unmapped_fields[f"{_format_field(field)} after the first"] = None
        return value[0] if value else None

    def _edit_containers(self, root: Map, path: Path, field: Path, value: Node) -> list[Node] | None:
        """Return the list of containers at `path` with `value` as its `field`, or None if there is nothing to write."""
        if (node := tree.get_path(root, path)) and not isinstance(node, list):
            raise InputError(f"{format_path(path)}: must be a list, not {tree.describe_type(node)}")
        containers = self._list_containers(root)
        index = self._find_main_index(containers)
        if field == ("containers",):
            main_containers = [] if index is None else [containers[index]]
            containers = [*value[: index or 0], *main_containers, *value[index or 0 :]]
        elif index is not None:
            containers[index] = _write_value(containers[index], field[1:], value)
        elif value is not None:
            containers.insert(0, _write_value({"name": self.container_name}, field[1:], value))
        else:
            return None
        return containers


def _remove_added_path(node: Map, original: Map, path: Path) -> Map:
    """Return `node` without `path` and the parents that this leaves empty, except for those that `original` has."""
    while path and tree.get_path(original, path) is None:
        node, path = _write_value(node, path, None), path[:-1]
        if tree.get_path(node, path):
            break
    return node


def _write_value(node: Map, path: Path, value: Node) -> Map:
    """Return `node` with `value` at `path`, or without that key if `value` is None."""
    if value is None:
        parent = tree.get_path(node, path[:-1])
        if not isinstance(parent, dict):
            return node
        path, value = path[:-1], tree.remove_keys(parent, str(path[-1]))
    try:
        result: Map = tree.set_path(node, path, value)
    except PostrenderError as error:
        raise error.add_context(format_path(path)) from None
    return result


def _count_common_segments(left: Path, right: Path) -> int:
    return max(length for length in range(len(left) + 1) if left[:length] == right[:length])


def _format_field(field: Path) -> str:
    return ".".join(map(str, field))
