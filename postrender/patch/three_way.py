"""The patches that Helm computes for client-side apply. All arguments are JSON data."""

from collections import Counter

from postrender.patch import merge_keys
from postrender.yamltree import tree
from postrender.yamltree.types import Map, Node

# The merge table omits the strategies `retainKeys` and `replace`, which only these fields have.
_RETAIN_KEYS_FIELDS = frozenset(
    (
        ("io.k8s.api.apps.v1.DeploymentSpec", "strategy"),
        ("io.k8s.api.core.v1.PodSpec", "volumes"),
        ("io.k8s.api.core.v1.PodSpec", "resourceClaims"),
    )
)
_REPLACED_SELECTOR_KIND = "PodDisruptionBudget"


def get_builtin_type(body: Map) -> str:
    """Return the name of the Go type that Helm has for `body`, or "" if Helm treats it as unstructured."""
    group = tree.get_text(body, "apiVersion").rpartition("/")[0]
    return "" if group == "apiregistration.k8s.io" else merge_keys.KINDS.get(f"{group}/{body['kind']}", "")


def create_three_way_patch(original: Map, modified: Map, live: Map, type_name: str = "") -> Map:
    """Return the patch that sets `modified` on `live`, and deletes what only `original` has.

    It is a strategic merge patch for the built-in type `type_name`, and a JSON merge patch if that is empty.
    """
    patch = _diff_mapping(original, modified, live, type_name, retains_keys=False)
    if type_name and modified["kind"] == _REPLACED_SELECTOR_KIND and tree.get(patch, "spec", "selector"):
        patch["spec"]["selector"] = modified["spec"]["selector"]
    return patch


def _diff_mapping(original: Map, modified: Map, live: Map, type_name: str, retains_keys: bool) -> Map:
    patch: Map = {key: None for key in original if key not in modified}
    for key, value in modified.items():
        field: Map = merge_keys.TYPES.get(type_name, {}).get(key, {})
        field_retains_keys = (type_name, key) in _RETAIN_KEYS_FIELDS
        if isinstance(value, dict) and isinstance(live.get(key), dict):
            field_type = field.get("type", "")
            if nested := _diff_mapping(tree.get_map(original, key), value, live[key], field_type, field_retains_keys):
                patch[key] = nested
        elif isinstance(value, list) and isinstance(live.get(key), list) and "keys" in field:
            patch |= _diff_list(key, tree.get_list(original, key), value, live[key], field, field_retains_keys)
        elif key not in live or not tree.is_equal(value, live[key]):
            patch[key] = value
    retained_keys = sorted(key for key, value in modified.items() if value is not None)
    if retains_keys and retained_keys and (patch or live.keys() - modified.keys()):
        patch["$retainKeys"] = retained_keys
    return patch


def _diff_list(
    key: str, original: list[Node], modified: list[Node], live: list[Node], field: Map, retains_keys: bool
) -> Map:
    """Return the entries of the parent's patch for the merged list `key`."""
    if not field["keys"]:
        entries = {
            key: [item for item in modified if item not in live],
            f"$deleteFromPrimitiveList/{key}": [item for item in original if item not in modified],
        }
        return {name: items for name, items in entries.items() if items}
    merge_key = field["keys"][0]
    if any(tree.get(item, merge_key) is None for item in modified):
        return {key: modified}  # The API server rejects this, with the error that Helm gives.
    original_items, modified_items, live_items = (
        _index_items(items, merge_key) for items in (original, modified, live)
    )
    changes = []
    for item_id, item in modified_items.items():
        if item_id not in live_items:
            changes.append(item)
        elif nested := _diff_mapping(
            original_items.get(item_id, {}), item, live_items[item_id], field.get("type", ""), retains_keys
        ):
            changes.append({**nested, merge_key: item[merge_key]})
    changes += [
        {merge_key: tree.get(item, merge_key), "$patch": "delete"}
        for item_id, item in original_items.items()
        if item_id not in modified_items
    ]
    patch: Map = {key: changes} if changes else {}
    if modified and (changes or list(modified_items) != list(live_items)):
        patch[f"$setElementOrder/{key}"] = [{merge_key: item[merge_key]} for item in modified]
    return patch


def _index_items(items: list[Node], merge_key: str) -> dict[tuple[str, int], Map]:
    """Return `items` by the value of `merge_key` and its occurrence number, as a port may be listed twice."""
    counts: Counter[str] = Counter()
    indexed = {}
    for item in items:
        value = tree.get_text(item, merge_key)
        counts[value] += 1
        indexed[value, counts[value]] = item
    return indexed
