"""Merge keys and resource scopes from an OpenAPI v2 document."""

from postrender.yamltree.tree import get, get_list, get_map, get_text
lazy from postrender.yamltree.types import Map, Node

_GVK_EXTENSION = "x-kubernetes-group-version-kind"


def create_merge_table(document: Node) -> Map:
    """Return the merge keys in `document`, with only the types that lead to one. `MergeSchema` describes the format."""
    types: dict[str, dict[str, Map]] = {}
    kinds = {}
    for name, definition in get_map(document, "definitions").items():
        _add_type(name, definition, types)
        for kind in get_list(definition, _GVK_EXTENSION):
            kinds[f"{get_text(kind, 'group')}/{get_text(kind, 'kind')}"] = name
    # A user's document may refer to Kubernetes' types without defining them.
    relevant_types = {field["type"] for fields in types.values() for field in fields.values() if "type" in field} - set(
        types
    )
    while referring_types := {
        name
        for name, fields in types.items()
        if name not in relevant_types
        and any("keys" in field or field.get("type") in relevant_types for field in fields.values())
    }:
        relevant_types |= referring_types
    pruned_types = {
        name: {
            key: pruned_field
            for key, field in fields.items()
            if (
                pruned_field := {
                    attribute: value
                    for attribute, value in field.items()
                    if attribute == "keys" or value in relevant_types
                }
            )
        }
        for name, fields in types.items()
        if name in relevant_types
    }
    return {"kinds": {kind: name for kind, name in kinds.items() if name in relevant_types}, "types": pruned_types}


def _add_type(name: str, definition: Node, types: dict[str, dict[str, Map]]) -> None:
    """Add `definition` to `types` under `name`, and its inline object types under dotted names."""
    types[name] = {}
    for key, field in get_map(definition, "properties").items():
        entry: Map = {}
        value = get(field, "items") or field
        if reference := get_text(value, "$ref"):
            entry["type"] = reference.rpartition("/")[2]
        elif get_map(value, "properties"):
            entry["type"] = f"{name}.{key}"
            _add_type(entry["type"], value, types)
        if "merge" in get_text(field, "x-kubernetes-patch-strategy").split(","):
            merge_key = get_text(field, "x-kubernetes-patch-merge-key")
            entry["keys"] = [str(key) for key in get_list(field, "x-kubernetes-list-map-keys") or [merge_key] if key]
        types[name][key] = entry


def list_cluster_scoped_kinds(document: Node) -> set[tuple[str, str]]:
    """Return the (group, kind) of each resource that `document` serves without a namespaced path."""
    is_namespaced: dict[tuple[str, str], bool] = {}
    for path, methods in get_map(document, "paths").items():
        if kind := get_map(methods, "get", _GVK_EXTENSION):
            key = (get_text(kind, "group"), get_text(kind, "kind"))
            is_namespaced[key] = is_namespaced.get(key, False) or "namespaces/{namespace}" in path
    return {key for key, namespaced in is_namespaced.items() if not namespaced}
