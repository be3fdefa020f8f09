"""Pairing the items of two lists, and the objects of two renders, also where an edit changed what identifies them."""

from collections import deque
from collections.abc import Callable, Hashable, Iterator

from postrender.comparison.differences import compute_fingerprint
from postrender.manifest.pairing import pair_resources
from postrender.manifest.resource import Resource
from postrender.patch.item_identity import find_identities
from postrender.yamltree import tree
from postrender.yamltree.types import Map, Node

# An item is compared with at most this many candidates, so that the time stays linear.
_MAX_CANDIDATE_COUNT = 20
_MIN_SIMILARITY = 0.5


def align_items(old: list[Node], new: list[Node]) -> dict[int, int]:
    """Map the index of each item of `new` that is an item of `old`, possibly edited, to its index in `old`."""
    prefix_length, suffix_length = tree.count_common_ends(old, new)
    pairs = {index: index for index in range(prefix_length)}
    pairs |= {len(new) - offset: len(old) - offset for offset in range(1, suffix_length + 1)}
    old_items, new_items = (
        {index: items[index] for index in range(prefix_length, len(items) - suffix_length)} for items in (old, new)
    )
    for get_key in (compute_fingerprint, get_key_filter):
        pairs |= _pop_pairs_by_key(old_items, new_items, get_key)
    pairs |= _pop_similar_pairs(old_items, new_items)
    for index, item in new_items.items():
        # A scalar that directly follows the same item in both lists was replaced, as in `--port 80`.
        old_index = pairs.get(index - 1, -2) + 1 if index else 0
        if old_index in old_items and not any(
            isinstance(node, dict) or get_key_filter(node) for node in (item, old_items[old_index])
        ):
            pairs[index] = old_index
            del old_items[old_index]
    return pairs


def get_key_filter(item: Node) -> str:
    """Return the filter for the name or the flag of `item`, or "" if only its content identifies it."""
    identity = next(find_identities([item], 0), None)
    return identity.filter if identity and (identity.key or identity.filter.startswith("[flag=")) else ""


def pair_objects(original: list[Resource], edited: list[Resource], detects_renames: bool) -> dict[Resource, Resource]:
    """Map each of `edited` that is not new to its object in `original`."""
    keys: list[Callable[[Resource], Hashable]] = [
        lambda item: (item.id.key, item.document.text) if item.document else None,
        lambda item: (item.id.key, tree.get_text(item.annotations, "helm.sh/hook")),
        lambda item: (item.kind, item.id.namespace, item.id.name),
    ]
    if not detects_renames:
        return pair_resources(edited, original, keys)
    pairs = pair_resources(edited, original, [*keys, lambda item: (item.id.group, item.kind, item.id.name)])
    paired_originals = set(pairs.values())
    for kind in {item.kind for item in edited if item not in pairs}:
        old = {item: _get_body(item) for item in original if item.kind == kind and item not in paired_originals}
        new = {item: _get_body(item) for item in edited if item.kind == kind and item not in pairs}
        pairs |= _pop_pairs_by_key(old, new, compute_fingerprint) | _pop_similar_pairs(old, new)
    return pairs


def revert_references(pairs: dict[Resource, Resource]) -> dict[Resource, Map]:
    """Return the tree of each edited object in `pairs` that mentions a renamed object, with the old name restored.

    A build updates the references to an object that a patch renames, so those need no patch.
    """
    old_names = {item.id.name: old.id.name for item, old in pairs.items() if item.id.name != old.id.name}

    def revert_names(node: Node) -> Node:
        if isinstance(node, dict):
            return tree.set_items(node, [(key, revert_names(node[key])) for key in node if key != "metadata"])
        if isinstance(node, list):
            return tree.map_items(node, revert_names)
        return old_names.get(node, node) if isinstance(node, str) else node

    roots = {item: revert_names(item.root) for item in pairs} if old_names else {}
    return {item: root for item, root in roots.items() if root is not item.root}


def _get_body(resource: Resource) -> Node:
    """Return the part of `resource` by which it is recognized after a rename."""
    return tree.remove_keys(resource.root, "apiVersion", "kind", "metadata") or {"labels": resource.labels}


def _pop_pairs_by_key[K](old: dict[K, Node], new: dict[K, Node], get_key: Callable[[Node], str]) -> dict[K, K]:
    """Pair the nodes that have the same non-empty key, in order, and remove them from `old` and `new`."""
    candidates: dict[str, deque[K]] = {}
    for old_id, node in old.items() if new else ():
        candidates.setdefault(get_key(node), deque()).append(old_id)
    candidates.pop("", None)
    pairs = {}
    for new_id in list(new) if candidates else ():
        if matches := candidates.get(get_key(new[new_id])):
            pairs[new_id] = matches.popleft()
            del new[new_id], old[pairs[new_id]]
    return pairs


def _pop_similar_pairs[K](old: dict[K, Node], new: dict[K, Node]) -> dict[K, K]:
    """Pair the mappings that share most of their scalars, and remove them from `old` and `new`."""
    old_leaves = {key: set(_iter_leaves(node)) for key, node in old.items() if new and isinstance(node, dict)}
    pairs = {}
    for new_id in [key for key, node in new.items() if old_leaves and isinstance(node, dict)]:
        leaves = set(_iter_leaves(new[new_id]))
        similarities = {
            old_id: 2 * len(leaves & other) / (len(leaves) + len(other) or 1)
            for _, (old_id, other) in zip(range(_MAX_CANDIDATE_COUNT), old_leaves.items(), strict=False)
        }
        if max(similarities.values(), default=0) > _MIN_SIMILARITY:
            pairs[new_id] = old_id = max(similarities, key=similarities.__getitem__)
            del new[new_id], old[old_id], old_leaves[old_id]
    return pairs


def _iter_leaves(node: Node, keys: tuple[str, ...] = ()) -> Iterator[tuple[str, ...]]:
    """Yield the mapping keys that lead to each line of each scalar in `node`, followed by that line."""
    if isinstance(node, dict):
        for key, value in node.items():
            yield from _iter_leaves(value, (*keys, key))
    elif isinstance(node, list):
        for item in node:
            yield from _iter_leaves(item, keys)
    else:
        yield from ((*keys, line) for line in tree.get_text(node).splitlines())
