"""The dotted paths of `replacements`: `spec.containers.[name=app].args.0`."""

import re
lazy from collections.abc import Callable

from postrender.core.errors import ConfigError, UnmatchedEntryError
from postrender.match.pattern import Pattern, is_literal
from postrender.patch.order import ReorderedList, validate_index
from postrender.yamltree import tree
from postrender.yamltree.scalars import resolve_scalar
lazy from postrender.patch import embedded
lazy from postrender.yamltree.types import Node


def split_field_path(path: str) -> list[str]:
    """Split `path` at its dots. A key that contains dots is bracketed, or has a backslash before each dot."""
    # The bound keeps unclosed brackets from taking quadratic time.
    parts = re.findall(r"\[.{0,1000}?\](?=\.|\Z)|(?:\\\.|[^.])+", path)
    unwrapped = (part[1:-1] if _is_bracketed(part) and "=" not in part else part for part in parts)
    return [part.replace("\\.", ".") for part in unwrapped]


def _is_bracketed(part: str) -> bool:
    return part.startswith("[") and part.endswith("]")


def _is_index(part: str) -> bool:
    return part.isascii() and part.isdigit() and len(part) < 19


def _get_scalar_field(item: Node, field: str) -> str | None:
    """Return the text of the scalar at `field` of `item`, or of `item` if `field` is empty. Otherwise None."""
    value = tree.get(item, field) if field else item
    return None if value is None or isinstance(value, tree.COLLECTIONS) else tree.get_text(value)


def read_field(node: Node, parts: list[str]) -> Node:
    """Return the value at the path `parts` under `node`, or None if there is none."""
    for part in parts:
        if not isinstance(node, list):
            node = tree.get(node, part)
        elif _is_bracketed(part):
            field, _, value = part[1:-1].partition("=")
            node = next((item for item in node if _get_scalar_field(item, field) == value), None)
        elif part == "-" or _is_index(part):
            index = len(node) - 1 if part == "-" else int(part)
            if not 0 <= index < len(node):
                return None
            validate_index(node, index)
            node = node[index]
        else:
            raise ConfigError(f"{part!r} does not select one item of a list; use an index or [name=...]")
    return node


class FieldWriter:
    """A writer that replaces each value at the path `parts` with `change(value, is_new)`.

    If `create` is True, missing fields are added.
    """

    def __init__(self, parts: list[str], create: bool, change: Callable[[Node, bool], Node]) -> None:
        self._parts = parts
        self._create = create
        self._change = change
        self._patterns: dict[str, Pattern] = {}
        self._write_count = 0

    def write(self, root: Node) -> Node:
        """Return `root` with the values replaced. Raise PostrenderError if the path matches no field."""
        self._write_count = 0
        result = self._write_node(root, 0, is_new=False)
        if not self._write_count:
            raise UnmatchedEntryError(
                "there is no such field" + ("" if self._create else "; set `options.create` to add it")
            )
        return result

    def _write_node(self, node: Node, depth: int, is_new: bool) -> Node:
        if depth == len(self._parts):
            self._write_count += 1
            return self._change(node, is_new)
        part = self._parts[depth]
        if node is None and self._create:
            node = [] if part == "*" or _is_index(part) or _is_bracketed(part) else {}
        if isinstance(node, str):
            return embedded.edit_embedded_as_kustomize(
                node,
                self._parts[depth:],
                self._select_indexes,
                lambda document: self._write_node(document, depth, is_new),
            )
        if isinstance(node, list):
            return self._write_items(node, depth)
        if not isinstance(node, dict) or (part not in node and not self._create):
            return node
        return tree.set_item(node, part, self._write_node(node.get(part), depth + 1, is_new=part not in node))

    def _write_items(self, items: list[Node], depth: int) -> Node:
        part = self._parts[depth]
        indexes = self._select_indexes(items, part)
        items = tree.set_items(
            items, [(index, self._write_node(items[index], depth + 1, is_new=False)) for index in indexes]
        )
        if not indexes and self._create and part != "*":
            items = items.copy()
            if type(items) is ReorderedList:
                items.record_insertion(len(items))
            new_item = None
            if _is_bracketed(part):
                field, _, value = part[1:-1].partition("=")
                new_item = {field: resolve_scalar(value)} if field else resolve_scalar(value)
            items.append(self._write_node(new_item, depth + 1, is_new=True))
        return items

    def _select_indexes(self, items: list[Node], part: str, is_insertion: bool = False) -> list[int]:
        """Return the indexes of the `items` that the path segment `part` selects."""
        if is_insertion:
            return [len(items)]
        if part == "*":
            return list(range(len(items)))
        if _is_bracketed(part):
            field, _, value = part[1:-1].partition("=")
            return [index for index, item in enumerate(items) if self._matches(value, _get_scalar_field(item, field))]
        if not _is_index(part) or int(part) >= len(items) + self._create:
            raise ConfigError(f"{part!r} is not a valid index for a list of length {len(items)}")
        if int(part) == len(items):
            return []
        validate_index(items, int(part))
        return [int(part)]

    def _matches(self, pattern: str, text: str | None) -> bool:
        """Search `text` for the regular expression `pattern`, as kustomize does for a target's `[field=value]`."""
        if text is None or is_literal(pattern):
            return text is not None and pattern in text
        if pattern not in self._patterns:
            self._patterns[pattern] = Pattern(pattern, "%s")
        return self._patterns[pattern].matches(text)
