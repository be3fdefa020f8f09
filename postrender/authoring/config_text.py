"""Edits to the text of a config or a patch file that keep every other byte."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress

from postrender.core.errors import ConfigError
from postrender.patch import pointer
from postrender.patch.embedded.document import EmbeddedDocument, parse_embedded_document
from postrender.patch.embedded.errors import EmbeddedTextError
from postrender.patch.embedded.style import FormattingStyle
from postrender.patch.embedded.syntax_tree import SyntaxCollection, SyntaxEntry, SyntaxNode
from postrender.yamltree import tree
from postrender.yamltree.parse import YamlError, parse_all
from postrender.yamltree.scalars import Quoted, format_scalar
from postrender.yamltree.types import Map, Node, Path

_BOM = "\ufeff"


def format_config(fields: Map) -> str:
    """Return the text of a new config with `fields`, whose lists are indented under their keys."""
    example = parse_embedded_document("a:\n  - b\n")
    return FormattingStyle(example, example.root.node, is_json=False).format_block(fields, -2, True)[1:] + "\n"


def set_field(text: str, path: Path, value: Node) -> str:
    """Return `text` with `value` at `path`, whose parent must exist. `path` may lead into a patch given as text."""

    def set_value(parent: Node, segment: str) -> Node:
        return tree.set_item(parent, int(segment) if isinstance(parent, list) else segment, value)

    edited = _edit_text(text, path, set_value)
    return _keep_scalar_layout(text, edited, path)


def insert_item(text: str, path: Path, index: int, item: Node) -> str:
    """Return `text` with `item` inserted at `index` of the list at `path`."""
    return _edit_text(text, (*path, index), lambda items, _: [*items[:index], item, *items[index:]])


def append_items(text: str, path: Path, items: Sequence[Node]) -> str:
    """Return `text` with `items` at the end of the list at `path`, which is created if it is absent.

    A `text` that is empty or has only comments gets a new config.
    """
    if not items:
        return text
    documents = [text] if isinstance(text, EmbeddedDocument) else parse_all(text.removeprefix(_BOM))
    if not documents:
        separator = "\n" if text.removeprefix(_BOM) and not text.endswith("\n") else ""
        addition = separator + format_config(tree.set_path({}, path, list(items)))
        return text + (addition.replace("\n", "\r\n") if "\r\n" in text else addition)
    content = text.content if isinstance(text, EmbeddedDocument) else documents[0]
    if not (item_count := len(tree.get_path(content, path) or ())):
        return set_field(text, path, list(items))
    for index, item in enumerate(items, item_count):
        text = insert_item(text, path, index, item)
    return text


def escape_variables(node: Node) -> Node:
    """Return `node` as it must be written in a config with variables, so that its `${...}` and `$$` stay text."""
    if isinstance(node, dict):
        return {escape_variables(key): escape_variables(value) for key, value in node.items()}
    if isinstance(node, list):
        return list(map(escape_variables, node))
    if isinstance(node, str) and re.search(r"\$[${]", node):
        return Quoted(node.replace("$", "$$"))
    return node


def _edit_text(text: str, path: Path, edit_leaf: Callable[[Node, str], Node]) -> str:
    has_bom = text.startswith(_BOM)
    try:
        edited: str = pointer.edit_at_pointer(text[1:] if has_bom else text, list(map(str, path)), edit_leaf)
    except EmbeddedTextError as error:
        problem = str(error).partition("; ")[0].replace("the path goes into a string", "it is text")
        raise ConfigError(problem.replace("this string", "this file")) from None
    return _BOM + edited if has_bom else edited


def _keep_scalar_layout(text: str, edited: str, path: Path) -> str:
    """Return `edited`. If `path` leads into a scalar of `text`, keep that scalar's style and its unchanged text.

    The splicer formats a changed scalar anew, which drops trailing spaces and may change the scalar's style.
    """
    if edited is text:
        return edited
    bom = _BOM * text.startswith(_BOM)
    old, new = (
        item if isinstance(item, EmbeddedDocument) else parse_embedded_document(item.removeprefix(_BOM))
        for item in (text, edited)
    )
    root = _replace_in_scalar(old.root, new.content, path)
    return edited if root is None else bom + root.text if bom else old.from_syntax_tree(root, new.content, old.style)


def _replace_in_scalar(entry: SyntaxEntry, new_value: Node, path: Path) -> SyntaxEntry | None:
    node = entry.node
    if not path:
        return None
    if isinstance(node, SyntaxCollection):
        index = path[0] if isinstance(path[0], int) else node.names.find(path[0])
        child = _replace_in_scalar(node.entries[index], new_value[path[0]], path[1:]) if index >= 0 else None
        return child and entry.with_node(node.with_entry(index, child))
    text = (_replace_changed_lines if node.style == "|" else _replace_changed_fragment)(node, str(new_value))
    return None if text is None else entry.with_node(SyntaxNode(text, node.style, str(new_value)))


def _replace_changed_lines(node: SyntaxNode, new_value: str) -> str | None:
    """Return the text of the literal scalar `node` with `new_value`, or None if the number of lines changes."""
    old_lines, new_lines = node.value.split("\n"), new_value.split("\n")
    if len(old_lines) != len(new_lines):
        return None
    header, *raw_lines = node.text.split("\n")
    for index, (old_line, new_line) in enumerate(zip(old_lines, new_lines, strict=True)):
        if old_line != new_line:
            raw_lines[index] = raw_lines[index].replace(old_line, new_line, 1)
    return "\n".join([header, *raw_lines])


def _replace_changed_fragment(node: SyntaxNode, new_value: str) -> str | None:
    """Return the text of the quoted or folded scalar `node` with `new_value`, or None if no replacement gives that."""
    if not node.style:
        return None
    prefix_length, suffix_length = tree.count_common_ends(node.value, new_value)
    old, new = (value[max(prefix_length - 1, 0) : len(value) - suffix_length] for value in (node.value, new_value))
    if node.style == '"':
        old, new = (format_scalar(Quoted(fragment))[1:-1] for fragment in (old, new))
    elif node.style == "'":
        old, new = (fragment.replace("'", "''") for fragment in (old, new))
    for match in re.finditer(re.escape(old), node.text):
        text = node.text[: match.start()] + new + node.text[match.end() :]
        with suppress(YamlError):
            if parse_all(text + "\n") == [new_value]:
                return text
    return None
