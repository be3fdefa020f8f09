"""JSON6902 patches, as lenient as kustomize's.

The jsonpatch package is unsuitable: it mutates or deep-copies its input, and supports neither the extended paths nor
kustomize's leniency. After `pointer` has found the container, an operation is one assignment.
"""

lazy from base64 import b64encode
lazy from collections.abc import Callable
lazy from copy import copy

from postrender.core.errors import ConfigError, PostrenderError, format_suggestion
from postrender.manifest.secrets import is_secret_path
from postrender.patch import pointer
from postrender.patch.order import ReorderedList
from postrender.yamltree import tree
lazy from postrender.core.limits import GrowthBudget
lazy from postrender.manifest.secrets import SecretValues
lazy from postrender.patch.errors import ExpectationError, NoMatchError
lazy from postrender.patch.filters import format_filter
lazy from postrender.patch.pointer import LeafEdit
lazy from postrender.patch.text_operations import AppendText, ReplaceText, parse_text_edit
lazy from postrender.yamltree.types import Map, Node

_TEXT_OPERATIONS = ("replaceText", "appendText")
_OPERATIONS = ("add", "remove", "replace", "move", "copy", "test", *_TEXT_OPERATIONS)


def parse_operations(patch: list[Node]) -> list[Operation]:
    """Parse each item of `patch`. An error names the 1-based number of the invalid operation."""
    operations = []
    for index, fields in enumerate(patch):
        try:
            operations.append(Operation(fields))
        except PostrenderError as error:
            raise error.add_context(f"operation {index + 1}") from None
    return operations


class Operation:
    """One validated operation of a JSON patch."""

    def __init__(self, fields: Node) -> None:
        if not isinstance(fields, dict):
            raise ConfigError(f"an operation must be a mapping with `op` and `path`, not {tree.describe_type(fields)}")
        self._op = tree.get_text(fields, "op")
        if self._op not in _OPERATIONS:
            raise ConfigError(f"`op` must be one of {', '.join(_OPERATIONS)}{format_suggestion(self._op, _OPERATIONS)}")
        path_fields = ("path", "from") if self._op in ("move", "copy") else ("path",)
        for key in path_fields:
            if not isinstance(fields.get(key), str):
                raise ConfigError(f"{self._op} needs `{key}`")
        if "value" not in fields and self._op in ("add", "replace", "test"):
            # A missing value is null, but a misspelled `value` field is an error.
            for key in sorted(fields.keys() - {"op", "path", "from"}):
                raise ConfigError(f"{self._op} has no `value`, but the unknown field {key!r}")
        self._label = f"{self._op} {fields['path']}"
        self._raw_paths = [fields[key] for key in path_fields]
        self.path = pointer.split_pointer(fields["path"])
        self._source_path = pointer.split_pointer(fields["from"]) if "from" in path_fields else []
        self._value = fields.get("value")
        self._text_edit = parse_text_edit(fields) if self._op in _TEXT_OPERATIONS else None

    def has_path_segment(self, key: str) -> bool:
        """Return True if `key` is a segment of the operation's `path`."""
        return key in self.path

    def is_within_string(self, segments: list[str]) -> bool:
        """Return True if the operation reads and changes only the content of the string at `segments`."""
        has_prefix = self.path[: len(segments)] == segments and self._op not in ("move", "copy")
        return has_prefix and (len(self.path) > len(segments) or self._text_edit is not None)

    def replace_path_prefix(self, length: int, key: str) -> Operation:
        """Return a copy whose path has `key` in place of its first `length` segments. Errors name the old path."""
        operation = copy(self)
        operation.path = [key, *self.path[length:]]
        return operation

    def write_string(self, root: Map, segments: list[str], text: str) -> Node:
        """Return `root` with `text` as the string at `segments`. An error names this operation."""
        try:
            return _change_strings(root, segments, lambda _: text)
        except PostrenderError as error:
            raise error.add_context(self._label) from None

    def validate_standard_path(self, root: Map) -> None:
        """Raise an error if `path` or `from` needs postrender's extensions to resolve in `root`."""
        if self._text_edit:
            raise ConfigError(f"Flux has no operation {self._op}; replace the whole string")
        for raw_path, segments in zip(self._raw_paths, (self.path, self._source_path), strict=False):
            try:
                pointer.validate_standard_pointer(root, raw_path, segments)
            except PostrenderError as error:
                raise error.add_context(self._label) from None

    def apply(self, root: Map, growth: GrowthBudget, secrets: SecretValues, optional: bool = False) -> Node:
        """Return `root` with the operation applied. Values copied out of a Secret are recorded in `secrets`.

        With `optional`, an operation other than `test` does nothing if a filter in its path matches nothing.
        """
        try:
            return self._apply_operation(root, growth, secrets)
        except PostrenderError as error:
            if optional and isinstance(error, NoMatchError) and self._op != "test":
                return root
            raise error.add_context(self._label) from None

    def _apply_operation(self, root: Map, growth: GrowthBudget, secrets: SecretValues) -> Node:
        op, value = self._op, self._value
        if self._text_edit:
            patched, match_count = _edit_strings(root, self.path, self._text_edit, growth)
            # A pattern need not match a canary value.
            if not secrets.use_canaries:
                self._text_edit.validate_count(match_count, root.get("kind") == "Secret")
            return patched
        if op == "test":
            values = _get_values(root, self.path, must_exist=value is not None)
            if not values or not all(tree.is_equal(item, value) for item in values):
                raise ExpectationError("the test failed: the object has a different value at this path")
            return root
        if op in ("move", "copy"):
            values = _get_values(root, self._source_path, must_exist=True)
            if len(values) != 1:
                raise ConfigError(f"`from` must select exactly one value, not {len(values)}")
            if op == "move":
                root = _apply_change(root, "remove", self._source_path, None, growth)
            is_secret = is_secret_path(tree.get_text(root, "kind"), self._source_path)
            op, value = "add", secrets.track_value(values[0]) if is_secret else values[0]
        return _apply_change(root, op, self.path, value, growth)


def _edit_strings(
    root: Map, segments: list[str], text_edit: ReplaceText | AppendText, growth: GrowthBudget
) -> tuple[Node, int]:
    """Return `root` with `text_edit` applied to each string at `segments`, and the total number of matches."""
    total_count = 0

    def edit_text(text: str) -> str:
        nonlocal total_count
        text, match_count = text_edit.edit_text(text, growth)
        total_count += match_count
        return text

    return _change_strings(root, segments, edit_text), total_count


def _change_strings(root: Map, segments: list[str], change: Callable[[str], str]) -> Node:
    """Return `root` with `change` applied to each string at `segments`. A value of a Secret's `data` is decoded."""

    def edit_string(node: Node) -> Node:
        if not isinstance(node, str):
            raise ConfigError(f"the path selects {tree.describe_type(node)}, not a string")
        return node if (text := change(node)) == node else text

    def edit_parent(parent: Node, segment: str) -> Node:
        if isinstance(parent, dict) and segment not in parent:
            raise pointer.create_missing_key_error(parent, segment)
        keys = [segment] if isinstance(parent, dict) else pointer.find_indexes(parent, segment)
        return tree.set_items(parent, [(key, edit_string(parent[key])) for key in keys])

    if len(segments) == 2 and (decoded := pointer.decode_secret_text(root, segments)) is not None:
        return _encode_secret_text(root, segments[1], decoded, edit_string(decoded))
    return _edit_path(root, segments, edit_parent) if segments else edit_string(root)


def _get_values(root: Map, segments: list[str], must_exist: bool) -> list[Node]:
    """Return the values that `segments` selects in `root`."""
    values: list[Node] = []

    def collect_values(parent: Node, segment: str) -> Node:
        if isinstance(parent, dict):
            values.append(parent.get(segment))
        else:
            values.extend(parent[index] for index in pointer.find_indexes(parent, segment))
        return parent

    if not segments:
        return [root]
    _edit_path(root, segments, collect_values, must_exist=must_exist)
    return values


def _apply_change(root: Map, op: str, segments: list[str], value: Node, growth: GrowthBudget) -> Node:
    """Return `root` with `op` (add, remove or replace) applied at `segments`."""
    if not segments:
        if op != "replace" or not isinstance(value, dict):
            raise ConfigError("the whole object can only be replaced, by a mapping")
        return value
    size, name = tree.estimate_size(value), tree.get_text(value, "name")
    # `diff` prints an added item by its name.
    if (
        op == "add"
        and segments[-1].startswith("[name=")
        and segments[-1] in (f"[name={name}]", format_filter("name", name))
    ):
        segments = [*segments[:-1], pointer.UpsertSegment(segments[-1])]

    def edit_mapping(parent: Map, key: str) -> Node:
        if op == "remove" and key not in parent:
            raise pointer.create_missing_key_error(parent, key)
        growth.charge(size)
        # kustomize's `replace` also adds a missing key.
        return tree.remove_keys(parent, key) if op == "remove" else tree.set_item(parent, key, value)

    def edit_list(parent: list[Node], segment: str) -> Node:
        is_new = type(segment) is pointer.UpsertSegment and all(tree.get_text(item, "name") != name for item in parent)
        indexes = pointer.find_indexes(parent, "-" if is_new else segment, inserting=op == "add")
        growth.charge(size * len(indexes))
        parent = parent.copy()
        for index in reversed(indexes):
            parent[index : index + (op != "add")] = [] if op == "remove" else [value]
            if type(parent) is ReorderedList and op != "replace":
                (parent.record_insertion if op == "add" else parent.record_removal)(index)
        return parent

    return _edit_path(
        root,
        segments,
        lambda parent, segment: (edit_mapping if isinstance(parent, dict) else edit_list)(parent, segment),
        create=op == "add",
        must_exist=op == "replace",
    )


def _edit_path(
    root: Map, segments: list[str], edit_leaf: LeafEdit, create: bool = False, must_exist: bool = False
) -> Node:
    """Call `pointer.edit_at_pointer`, decoding base64 if `segments` continues into a value of a Secret's `data`."""
    text = pointer.decode_secret_text(root, segments) if len(segments) > 2 else None
    if text is None:
        return pointer.edit_at_pointer(root, segments, edit_leaf, create, must_exist)
    edited = pointer.edit_at_pointer(text, segments[2:], edit_leaf, create, must_exist)
    return _encode_secret_text(root, segments[1], text, edited)


def _encode_secret_text(root: Map, key: str, old_text: str, new_text: str) -> Node:
    """Return the Secret `root` with `new_text` at `key` of its `data`, or `root` if that equals `old_text`."""
    return root if new_text == old_text else tree.set_path(root, ("data", key), b64encode(new_text.encode()).decode())
