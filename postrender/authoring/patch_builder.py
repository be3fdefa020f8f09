"""The guarded JSON patches that turn one object into another."""

import re
from bisect import bisect_right
from collections.abc import Callable, Sequence
from typing import NamedTuple

from postrender.authoring.alignment import align_items, get_key_filter
from postrender.authoring.removed_arguments import narrow_removal_path
from postrender.comparison.differences import find_differences
from postrender.comparison.sequence_diff import find_unmoved_indexes
from postrender.core.errors import InputError, PostrenderError
from postrender.core.limits import MAX_BUILD_GROWTH, GrowthBudget
from postrender.manifest.metadata import ANNOTATIONS
from postrender.manifest.secrets import SecretValues, decode_secret_value, is_secret_path
from postrender.patch.conditions import ANY_VALUE
from postrender.patch.item_identity import select_indexes
from postrender.patch.json6902 import Operation
from postrender.patch.pointer import select_values
from postrender.patch.stable_path import Expectation, StablePath, derive_stable_path, open_collection
from postrender.yamltree import tree
from postrender.yamltree.paths import format_path
from postrender.yamltree.types import Map, Node, Path
lazy from postrender.authoring.line_edits import derive_assignment_edits, derive_line_edits

# The keys of these mappings are independent, so a key that a chart adds later must not make the patch fail.
_OPEN_MAPPINGS = ("annotations", "labels", "nodeSelector", "data", "stringData", "limits", "requests")


class GuardedPatch(NamedTuple):
    """The operations of one entry, and what they expect of `root`, the object before the first of them."""

    root: Map
    expectations: dict[tuple[str, ...], Expectation]
    operations: list[Map]


class PatchBuilder:
    """A builder that applies each operation as it derives it, so that each path is for the object as it then is."""

    def __init__(self, root: Map, is_secret_text: Callable[[str], bool]) -> None:
        self._root = root
        self._is_secret_text = is_secret_text
        self.patches = [GuardedPatch(root, {}, [])]
        self.unguarded_paths: list[str] = []
        self.writes_secret = False
        """True if an operation has a new value for a Secret."""

    def add_changes(self, old: Node, new: Node, path: Path = ()) -> None:
        """Add the operations that turn `old`, which is at `path`, into `new`."""
        if isinstance(old, dict) and isinstance(new, dict):
            self._change_mapping(old, new, path)
        elif tree.is_equal(old, new):
            return
        elif isinstance(old, list) and isinstance(new, list):
            self._change_list(old, new, path)
        elif old is None and isinstance(path[-1], str):
            self._add_field(path, new)
        elif not (isinstance(old, str) and isinstance(new, str) and self._change_text(old, new, path)):
            self._replace_value(path, new)

    def _change_mapping(self, old: Map, new: Map, path: Path) -> None:
        if path == ANNOTATIONS[:1] and old.get("annotations") and not new.get("annotations"):
            # Helm 4 adds an annotation to each object, so no operation may depend on all of them.
            new = tree.set_item(new, "annotations", {})
        differences = list(find_differences(old, new, is_opaque=bool))
        removed = {str(item.path[0]): item.old for item in differences if item.change == "removed"}
        for (key,), change, old_value, value in differences:
            if change == "changed":
                self.add_changes(old_value, value, (*path, key))
            elif change == "added" and (source := self._find_renamed_key(removed, value, path)) is not None:
                del removed[source]
                origin, destination = self._derive_path((*path, source)), self._derive_path((*path, key))
                self._append(
                    {"op": "move", "from": origin.text}, destination, [Expectation(destination.segments, None)]
                )
            elif change == "added":
                self._add_field((*path, key), value)
        for key in removed:
            self._append({"op": "remove"}, self._derive_path((*path, key)))

    def _find_renamed_key(self, removed: Map, value: Node, path: Path) -> str | None:
        """Return the key in `removed` that had `value`, unless it is a short scalar, which may be equal by chance."""
        is_distinctive = isinstance(value, tree.COLLECTIONS) or "\n" in tree.get_text(value) or self._is_in_secret(path)
        return next((key for key in removed if value and is_distinctive and tree.is_equal(removed[key], value)), None)

    def _add_field(self, path: Path, value: Node) -> None:
        # `add` creates a missing parent, so these additions leave room for the items that the chart adds later.
        if isinstance(value, list) and value and all(isinstance(item, dict) for item in value):
            for index in range(len(value)):
                self._insert_item(path, index, value[index])
        elif (
            path[-1] in _OPEN_MAPPINGS and isinstance(value, dict) and value and all(map(_is_plain_pair, value.items()))
        ):
            for key in value:
                self._add_field((*path, key), value[key])
        else:
            stable_path = self._derive_path(path)
            # A collection would discard the entries of one that the chart adds later.
            expectations = [Expectation(stable_path.segments, None)] if isinstance(value, tree.COLLECTIONS) else []
            self._append({"op": "add", "value": value}, stable_path, expectations)

    def _replace_value(self, path: Path, value: Node) -> None:
        stable_path = self._derive_path(path)
        expectation = Expectation(stable_path.segments, ANY_VALUE if stable_path.is_secret else stable_path.value)
        is_selected_by_value = stable_path.segments[-1].startswith("[=") and "*" not in stable_path.segments[-1]
        # Labels and annotations have the chart's version and checksums, which every upgrade changes.
        is_metadata = path == ("metadata", "name") or path[-3:-1] in (("metadata", "labels"), ANNOTATIONS)
        expectations = [] if is_selected_by_value or is_metadata else [expectation]
        self._append({"op": "replace", "value": value}, stable_path, expectations)

    def _change_list(self, old: list[Node], new: list[Node], path: Path) -> None:
        pairs = align_items(old, new)
        for index in sorted(pairs):
            self.add_changes(old[pairs[index]], new[index], (*path, pairs[index]))
        new_indexes = {old_index: index for index, old_index in pairs.items()}
        for old_index in reversed(range(len(old))):
            if old_index not in new_indexes:
                stable_path = self._derive_path((*path, old_index))
                self._append({"op": "remove"}, narrow_removal_path(stable_path, self._root, self.patches[-1].root))
        order = [new_indexes[old_index] for old_index in sorted(new_indexes)]
        """The index in `new` of each item that the list now has."""
        unmoved_indexes = find_unmoved_indexes(pairs)
        anchors = sorted(unmoved_indexes)
        for index in sorted(set(range(len(new))) - unmoved_indexes):
            source = order.index(index) if index in pairs else None
            if source is not None:
                del order[source]
            next_anchor = bisect_right(anchors, index)
            position = order.index(anchors[next_anchor]) if next_anchor < len(anchors) else len(order)
            if source is None:
                self._insert_item(path, position, new[index])
            else:
                self._move_item(path, source, position)
            order.insert(position, index)

    def _insert_item(self, path: Path, index: int, item: Node) -> None:
        stable_path = self._derive_path((*path, index), is_insertion=True)
        key_filter = get_key_filter(item)
        # If the chart comes to have an item of that name, this one would be a duplicate.
        is_new_key = (
            key_filter and not select_indexes(self._get_list(path), key_filter) and not self._is_in_secret(path)
        )
        expectations = [Expectation((*stable_path.segments[:-1], key_filter), None)] if is_new_key else []
        self._append({"op": "add", "value": item}, stable_path, expectations)

    def _get_list(self, path: Path) -> list[Node]:
        """Return the list that is now at `path`, which may continue into embedded text, or [] if there is none."""
        node: Node = self._root
        for depth, segment in enumerate(path, 1):
            node = open_collection(self._root, path[:depth], tree.get_path(node, (segment,)))
        return tree.get_list(node)

    def _move_item(self, path: Path, source: int, position: int) -> None:
        """Move the item at `source` to `position`, which is an index in the list without that item."""
        origin = self._derive_path((*path, source))
        remainder = _apply_operation({"op": "remove", "path": origin.text}, self._root)
        destination = derive_stable_path(remainder, (*path, position), self._is_secret_text, is_insertion=True)
        # An entry checks its expectations before the item is removed.
        expectations = [item for item in destination.expectations if item.holds_in(self._root)]
        if len(expectations) < len(destination.expectations):
            expectations += self._derive_path((*path, position + (position >= source))).expectations
        operation = {"op": "move", "from": origin.text}
        self._append(operation, destination._replace(expectations=expectations), origin.expectations)

    def _change_text(self, old: str, new: str, path: Path) -> bool:
        """Add operations that change only part of the string `old`. Return False if there are none that give `new`."""
        old_content, content = (
            open_collection(self._root, path, text) if self._may_be_document(text, path) else None
            for text in (old, new)
        )
        is_document = old_content is not None and tree.describe_type(old_content) == tree.describe_type(content)
        if is_document and self._try_changes(path, new, lambda: self.add_changes(old_content, content, path)):
            return True
        stable_path = self._derive_path(path)
        is_encoded = self._is_in_secret(path) and path[:-1] == ("data",)
        old_text, new_text = (decode_secret_value(text) if is_encoded else text for text in (old, new))
        is_multiline = "\n" in old_text.strip()
        separator = "\n" if is_multiline else ","
        head, tail = old_text.removesuffix("\n") + separator, "\n" * old_text.endswith("\n")
        if old_text and new_text.startswith(head):
            value = new_text.removeprefix(head).removesuffix(tail)
            operation = {"op": "appendText", "value": value, "separator": separator}
            if self._try_changes(path, new, lambda: self._append(operation, stable_path)):
                return True
        if not is_multiline:
            return False
        is_secret = self._is_in_secret(path)

        def add_line_edits() -> None:
            for edit in (
                derive_assignment_edits(old_text, new_text)
                if is_secret
                else derive_line_edits(old, new, self._is_secret_text)
            ):
                # A filter on the path may depend on the text, which each edit changes.
                has_index = any(isinstance(segment, int) for segment in path)
                self._append({"op": "replaceText", **edit}, self._derive_path(path) if has_index else stable_path)

        if self._try_changes(path, new, add_line_edits):
            return True
        if is_secret and not _list_lines(old_text).isdisjoint(_list_lines(new_text)):
            raise InputError(
                f"{format_path(path)}: this edit would copy lines of a Secret's value into the config; "
                "write a `replaceText` operation for it by hand"
            )
        return False

    def _may_be_document(self, text: str, path: Path) -> bool:
        return "\n" in text or text.startswith(("{", "[")) or self._is_in_secret(path)

    def _try_changes(self, path: Path, expected: str, add_operations: Callable[[], None]) -> bool:
        """Call `add_operations`. Unless `path` then has the text `expected`, undo its operations and return False."""
        state, last = dict(vars(self)), self.patches[-1]
        self.patches = [*self.patches[:-1], GuardedPatch(last.root, dict(last.expectations), list(last.operations))]
        self.unguarded_paths = list(self.unguarded_paths)
        try:
            add_operations()
            is_equal = select_values(self._root, list(map(str, path))) == [expected]
        except PostrenderError:
            is_equal = False
        if not is_equal:
            vars(self).update(state)
        return is_equal

    def _is_in_secret(self, path: Path) -> bool:
        return bool(path) and path != ("metadata",) and is_secret_path(tree.get_text(self._root, "kind"), path)

    def _derive_path(self, path: Path, is_insertion: bool = False) -> StablePath:
        stable_path = derive_stable_path(self._root, path, self._is_secret_text, is_insertion)
        if not stable_path.is_guarded:
            self.unguarded_paths.append(stable_path.text)
        return stable_path

    def _append(self, fields: Map, path: StablePath, expectations: Sequence[Expectation] = ()) -> None:
        """Add the operation `fields` at `path`. Start a new patch if an expectation depends on an earlier operation."""
        patch = self.patches[-1]
        required = [*path.expectations, *expectations]
        # An item that this patch already checks has changed only through the patch's own operations.
        unchecked = [item for item in required if not _is_checked(item, patch)]
        if patch.operations and not all(item.holds_in(patch.root) for item in unchecked):
            patch, unchecked = GuardedPatch(self._root, {}, []), required
            self.patches.append(patch)
        operation = {key: fields[key] for key in ("op", "from") if key in fields} | {"path": path.text} | fields
        self._root = _apply_operation(operation, self._root)
        self.writes_secret |= "value" in fields and self._is_in_secret(path.segments)
        patch.expectations.update((item.segments, item) for item in unchecked)
        patch.operations.append(operation)


def _list_lines(text: str) -> set[str]:
    """Return the lines of `text` that have a word, without the delimiters of a PEM block."""
    return {line.strip() for line in text.splitlines() if re.search(r"\w", line) and not line.startswith("-----")}


def _is_plain_pair(pair: tuple[str, Node]) -> bool:
    """Return True if `add` can create a mapping with this pair. For a numeric key, it would create a list."""
    return not isinstance(pair[1], tree.COLLECTIONS) and not re.fullmatch(r"-*[0-9]*|\*|\[.*\]", pair[0])


def _is_checked(expectation: Expectation, patch: GuardedPatch) -> bool:
    """Return True if `patch` expects a value of the same mapping or list, which it selects without an index."""
    previous = patch.expectations.get(expectation.segments)
    is_collection = previous and all(isinstance(item.value, tree.COLLECTIONS) for item in (previous, expectation))
    return bool(is_collection) and not any(segment.isdigit() for segment in expectation.segments)


def _apply_operation(operation: Map, root: Map) -> Map:
    result: Map = Operation(operation).apply(root, GrowthBudget(MAX_BUILD_GROWTH, "patches"), SecretValues())
    return result
