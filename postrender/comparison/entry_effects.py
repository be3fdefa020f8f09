"""How the effect of one config entry on one object differs between two renders."""

from collections.abc import Iterator
from typing import NamedTuple

from postrender.comparison.differences import compute_fingerprint, index_by_key
from postrender.core import limits
from postrender.core.errors import PostrenderError
from postrender.manifest.secrets import SecretValues
from postrender.patch import pointer
from postrender.patch.item_identity import find_identities, get_preceding_flag, select_indexes
from postrender.patch.json6902 import Operation
from postrender.patch.stable_path import open_collection
from postrender.yamltree import tree
from postrender.yamltree.types import Map, Node, Path

OTHER_ITEM = "selects-another-item"
OVERWRITE = "overwrites-changed-value"
ADDITION = "adds-instead-of-merging"


class Location(NamedTuple):
    """The `node` at `path` in `root`. `node` is None if it is absent."""

    root: Map
    path: Path
    node: Node

    @classmethod
    def from_root(cls, root: Map) -> Location:
        return cls(root, (), root)

    def get_child(self, key: str | int | None) -> Location:
        """Return the child at `key`. None stands for a list item that is absent."""
        if key is None:
            return self._replace(node=None)
        return Location(self.root, (*self.path, key), tree.get_path(self.node, (key,)))

    def open_embedded(self) -> Location:
        return self._replace(node=open_collection(self.root, self.path, self.node))


class Finding(NamedTuple):
    """A risk of the class `code`. `old` and `new` are in the entry's inputs, and `result` is in its new output."""

    code: str
    old: Location
    new: Location
    result: Location | None = None


class Edit(NamedTuple):
    """One value, before and after an entry, in the old and in the new render."""

    old: Location
    old_result: Location
    new: Location
    new_result: Location

    @classmethod
    def from_roots(cls, *roots: Map) -> Edit:
        return cls(*map(Location.from_root, roots))


def compare_operations(operations: list[Node], old: Map, new: Map) -> Iterator[Finding]:
    """Yield the risks of the JSON patch `operations`, which applied to both `old` and `new`."""
    for fields in operations:
        operation, name = Operation(fields), tree.get_text(fields, "op")
        old_result, new_result = _apply_operation(operation, old), _apply_operation(operation, new)
        findings: list[Finding] = []
        for key in ("from", "path") if name in ("move", "copy") else () if name == "test" else ("path",):
            is_insertion = key == "path" and name in ("add", "move", "copy")
            segments = pointer.split_pointer(fields[key])
            findings += _compare_selections(Location.from_root(old), Location.from_root(new), segments, is_insertion)
        yield from findings or compare_edits(Edit.from_roots(old, old_result, new, new_result))
        old, new = old_result, new_result


def _apply_operation(operation: Operation, root: Map) -> Map:
    growth = limits.GrowthBudget(limits.MAX_BUILD_GROWTH, "patches")
    try:
        result: Map = operation.apply(root, growth, SecretValues(), optional=True)
    except PostrenderError:
        return root  # The build succeeded, so it skipped this object or supplied its empty annotations.
    return result


def _compare_selections(old: Location, new: Location, segments: list[str], is_insertion: bool) -> Iterator[Finding]:
    """Yield each item that `segments` selects in `new`, if it does not select that item's counterpart in `old`."""
    if not segments or old.node is new.node:
        return
    old, new, segment = old.open_embedded(), new.open_embedded(), segments[0]
    if isinstance(old.node, dict) and isinstance(new.node, dict):
        yield from _compare_selections(old.get_child(segment), new.get_child(segment), segments[1:], is_insertion)
    is_at_either_end = is_insertion and segments in (["0"], ["-"])
    if not (isinstance(old.node, list) and isinstance(new.node, list)) or is_at_either_end:
        return
    old_indexes, new_indexes = select_indexes(old.node, segment), select_indexes(new.node, segment)
    is_filter = pointer.has_filter([segment])
    # A filter that selects one item states its identity, and the only container is the same under another name.
    is_same_item = len(old_indexes) == len(new_indexes) == 1 and (
        is_filter or (len(segments) > 1 and old.path[-1] == "containers" and len(old.node) == len(new.node) == 1)
    )
    for index in new_indexes:
        counterpart = old_indexes[0] if is_same_item else find_counterpart(new.node, index, old.node)
        if counterpart is None and len(old_indexes) == 1:
            # An old rule's identity selects its new version even if that has more groups, but not the reverse.
            counterpart = old_indexes[0] if find_counterpart(old.node, old_indexes[0], new.node) == index else None
        if counterpart in old_indexes:
            old_item, new_item = old.get_child(counterpart), new.get_child(index)
            if len(segments) == 1 and not is_insertion and _has_new_resources(old_item.node, new_item.node):
                yield Finding(OVERWRITE, old_item.get_child("resources"), new_item.get_child("resources"))
            yield from _compare_selections(old_item, new_item, segments[1:], is_insertion)
        elif segment != "*" and (old_indexes or not is_filter):
            is_additional = len(new_indexes) > 1 or not old_indexes
            yield Finding(OTHER_ITEM, old.get_child(None if is_additional else old_indexes[0]), new.get_child(index))


def _has_new_resources(old: Node, new: Node) -> bool:
    """Return True if `new` is a rule that applies to a resource to which the rule `old` did not."""
    return any(name not in tree.get_list(old, "resources") for name in tree.get_list(new, "resources"))


def find_counterpart(items: list[Node], index: int, others: list[Node]) -> int | None:
    """Return the index of the item of `others` that is another version of `items[index]`, or None."""
    item, flag = items[index], get_preceding_flag(items, index)
    if index < len(others) and tree.is_equal(others[index], item) and get_preceding_flag(others, index) == flag:
        return index
    equal_indexes = [other for other, candidate in enumerate(others) if tree.is_equal(candidate, item)]
    if any(tree.is_equal(item, items[other]) for other in range(len(items)) if other != index):
        # Only its flag or its position tells a repeated item apart.
        equal_indexes = [other for other in equal_indexes if get_preceding_flag(others, other) == flag]
    if equal_indexes:
        return min(equal_indexes, key=lambda other: abs(other - index))
    # An item that both lists contain is its own counterpart.
    fingerprints, is_named = set(map(compute_fingerprint, items)), False
    for identity in find_identities(items, index):
        matches = select_indexes(others, identity.filter)
        matches = [other for other in matches if compute_fingerprint(others[other]) not in fingerprints]
        if len(matches) == 1:
            return matches[0]
        if identity.key:
            return None
        is_named |= identity.filter.startswith(("[flag=", "[apiGroups="))
    if is_named or len(items) != len(others) or compute_fingerprint(others[index]) in fingerprints:
        return None
    return index


def compare_edits(edit: Edit, is_baseline: bool = False) -> Iterator[Finding]:
    """Yield the changes from `edit.old` to `edit.new` that the entry discards, and the items that it now creates.

    With `is_baseline`, the entry is one of `pods`, whose purpose is to fill in or remove whatever a chart has.
    """
    old, old_result, new, new_result = (location.node for location in edit)
    if tree.is_equal(new, new_result) or tree.is_equal(old, new):
        return
    is_pinned = tree.is_equal(old_result, new_result)
    types = {dict if isinstance(node, dict) else type(node) for node in (old, old_result, new, new_result)}
    if new_result is None:
        if old is None and old_result is None and not is_baseline:
            yield Finding(OVERWRITE, edit.old, edit.new, edit.new_result)
    elif types <= {dict, type(None)}:
        for key in dict.fromkeys((*(new or ()), *new_result)):
            yield from compare_edits(Edit(*(location.get_child(key) for location in edit)), is_baseline)
    elif all(isinstance(node, list | None) for node in (old, old_result, new, new_result)):
        yield from _compare_list_edits(edit, is_baseline)
    elif is_pinned:
        if new is not None or not tree.is_equal(old, old_result):
            yield Finding(OVERWRITE, edit.old, edit.new, edit.new_result)
    elif all(isinstance(location.node, str) for location in edit):
        embedded = Edit(*(location.open_embedded() for location in edit))
        if all(location.node is not None for location in embedded):
            yield from compare_edits(embedded, is_baseline)


def _compare_list_edits(edit: Edit, is_baseline: bool) -> Iterator[Finding]:
    lists = old, old_result, new, new_result = [tree.get_list(location.node) for location in edit]
    if indexes := index_by_key(*lists):
        for key in dict.fromkeys((*indexes[2], *indexes[3])):
            item = Edit(*(location.get_child(index.get(key)) for location, index in zip(edit, indexes, strict=True)))
            if item.new.node is not None:
                # An entry for every item is meant to reach a new one too.
                if item.old.node is not None or item.old_result.node is not None or item.new_result.node is None:
                    yield from compare_edits(item, is_baseline)
            elif item.old.node is not None and item.old_result.node is not None:
                is_default = is_baseline and tree.is_equal(item.old.node, item.old_result.node)
                yield from () if is_default else [Finding(ADDITION, item.old, item.new)]
        return
    old_texts, old_result_texts, new_texts, new_result_texts = (set(map(compute_fingerprint, items)) for items in lists)
    for index, text in enumerate(map(compute_fingerprint, new)):
        if text not in old_texts and text not in new_result_texts:
            old_index = find_counterpart(new, index, old)
            result_index = find_counterpart(new, index, new_result)
            if old_index is not None:
                old_result_index = find_counterpart(old, old_index, old_result)
            else:
                old_result_index = (
                    None if result_index is None else find_counterpart(new_result, result_index, old_result)
                )
            if old_index is not None and result_index is None and _is_replaced_item(new, new_result, index):
                # An unrelated value, such as another flag, has replaced the item.
                old_result_index, result_index = old_index, index
            keys = (old_index, old_result_index, index, result_index)
            yield from compare_edits(Edit(*map(Location.get_child, edit, keys, strict=True)), is_baseline)
    for index, text in enumerate(() if is_baseline else map(compute_fingerprint, old)):
        is_restored = text not in new_texts and text in old_result_texts and text in new_result_texts
        if is_restored and tree.is_equal(old_result, new_result) and find_counterpart(old, index, new) is None:
            yield Finding(ADDITION, edit.old.get_child(index), edit.new.get_child(None))


def _is_replaced_item(items: list[Node], result: list[Node], index: int) -> bool:
    """Return True if `result` differs from `items` only at `index`."""
    return len(items) == len(result) and tree.is_equal([*items[:index], result[index], *items[index + 1 :]], result)
