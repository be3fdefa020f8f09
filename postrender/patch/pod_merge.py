"""The `merge` field of a `pods` entry, which adds to a pod and preserves its existing items."""

from postrender.manifest.pod_unions import PROFILES, get_union_members
from postrender.manifest.pods import CONTAINER_LISTS
from postrender.patch.strategic_merge import StrategicMerge
from postrender.yamltree import tree
lazy from postrender.patch.merge_schema import MergeSchema
lazy from postrender.patch.strategic_merge import DeletionLog
lazy from postrender.yamltree.types import Map, Node

_KEYED_LISTS = frozenset((*CONTAINER_LISTS, "env", "resourceClaims", "volumeMounts", "volumes"))


class AdditiveMerge(StrategicMerge):
    """A strategic merge that keeps the order of existing items, appends missing items to a list with no merge key,
    and replaces the other members of a union.
    """

    def __init__(self, schema: MergeSchema, deletions: DeletionLog) -> None:
        super().__init__(schema, deletions)
        self._added_lists: dict[tuple[int, tuple[str, ...]], tuple[list[Node], Node]] = {}
        """Each list of a patch that a pod lacked, and its result. The key has its `id`, so the value keeps it alive."""

    def merge_mapping(self, current: Map, patch: Map, type_name: str | None, path: tuple[str, ...]) -> Node:
        if current:
            current = _remove_other_members(current, patch, _remove_item_keys(path))
        if path[-1] in PROFILES and patch.get("localhostProfile") and "type" not in patch:
            patch = {"type": "Localhost"} | dict(patch.items())
        return super().merge_mapping(current, patch, type_name, path)

    def merge_list(self, current: list[Node], patch: list[Node], field: Map, path: tuple[str, ...]) -> Node:
        # The pods that gain a list share its node, which is then also validated only once.
        if not current and (key := (id(patch), path)) in self._added_lists:
            return self._added_lists[key][1]
        result = super().merge_list(current, patch, field, path)
        if not current and result:
            self._added_lists[key] = patch, result
        return result

    def merge_unkeyed_list(self, current: list[Node], items: list[Node], path: tuple[str, ...]) -> list[Node]:
        if path[-2:-1] != ("capabilities",) and not (items and all(isinstance(item, dict) for item in items)):
            return current if tree.is_equal(current, items) and current else items
        if path[-1] == "nodeSelectorTerms" and current:
            return _intersect_terms(current, items)
        return _append_missing_items(current, items)

    def get_item_orders(
        self, current: list[Node], item_count: int, patched_indexes: list[int], field: str
    ) -> tuple[list[int], list[int]]:
        indexes = list(range(item_count))
        return indexes, indexes


def _remove_item_keys(path: tuple[str, ...]) -> tuple[str, ...]:
    """Return the field names in `path`, in which an item's merge key follows the name of its list."""
    fields = []
    parts = iter(path)
    for part in parts:
        fields.append(part)
        if part in _KEYED_LISTS:
            next(parts, None)
    return tuple(fields)


def _remove_other_members(current: Map, patch: Map, fields: tuple[str, ...]) -> Map:
    """Return `current` without the union members that `patch` replaces."""
    if fields[-1] in PROFILES and patch.get("type") not in (None, "Localhost"):
        return tree.remove_keys(current, "localhostProfile")
    members = get_union_members(fields)
    # An empty string is unset, except as a variable's value.
    if any(
        patch.get(member) not in (None, "") or (member == "value" and patch.get(member) == "") for member in members
    ):
        return tree.remove_keys(current, *(member for member in members if member not in patch))
    return current


def _append_missing_items(current: list[Node], items: list[Node]) -> list[Node]:
    missing_items = [item for item in items if not any(tree.is_equal(item, other) for other in current)]
    return [*current, *missing_items] if missing_items or not current else current


def _intersect_terms(current: list[Node], terms: list[Node]) -> list[Node]:
    """Return the node selector terms that match the nodes that both `current` and `terms` match.

    Terms are ORed and a term's requirements are ANDed, so the result has one term for each pair.
    """
    result = []
    for current_term in current:
        # A term with no requirements matches no node, so it must not gain any.
        combined = [_combine_terms(current_term, term) for term in terms if _has_requirements(term)]
        is_unchanged = not _has_requirements(current_term) or any(term is current_term for term in combined)
        result += [current_term] if is_unchanged or not combined else combined
    return current if tree.is_equal(current, result) else result


def _has_requirements(term: Node) -> bool:
    return isinstance(term, dict) and any(term.values())


def _combine_terms(current: Node, term: Map) -> Node:
    """Return `current` with the requirements of `term`. The result is `current` itself if it has them all."""
    if not isinstance(current, dict):
        return current
    return tree.set_items(
        current,
        [
            (key, _append_missing_items(tree.get_list(current, key), value) if isinstance(value, list) else value)
            for key, value in term.items()
            if value
        ],
    )
