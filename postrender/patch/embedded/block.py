"""Replacing, inserting and removing an entry in YAML's block style."""

import re

from postrender.patch.embedded.entry_parser import parse_entry
from postrender.patch.embedded.errors import EmbeddedTextError, create_unwritable_error
from postrender.patch.embedded.style import apply_scalar_style
from postrender.patch.embedded.syntax_tree import SyntaxCollection, SyntaxEntry, SyntaxNode
from postrender.patch.embedded.tokens import BLOCK_STYLES, FLOW, find_line_end
from postrender.yamltree.scalars import Quoted, format_scalar
lazy from postrender.patch.embedded.style import FormattingStyle
lazy from postrender.yamltree.types import Node

# The node properties that may precede a scalar: an anchor and a tag.
_PROPERTIES = r"(?:[&!]\S*\s+)*"


class BlockEditor:
    """An editor for block collections. Each method returns a modified copy of `parent`."""

    def __init__(self, style: FormattingStyle) -> None:
        self._style = style

    def replace(self, parent: SyntaxCollection, index: int, value: Node) -> SyntaxCollection:
        old_entry = parent.entries[index]
        if isinstance(old_entry.node, SyntaxCollection) and old_entry.node.style == FLOW and old_entry.node.entries:
            key = old_entry.node.entries[0].key
            quote = key.style if key else ""
            text = " " + self._style.format_flow(value, quote or old_entry.node.entries[0].node.style, quote)
        else:
            indent_match = re.search(r"\n( +)\S", old_entry.node.text) if old_entry.node.style in BLOCK_STYLES else None
            indent_width = max(len(indent_match[1]) - parent.column, 1) if indent_match else 2
            text = self._style.format_block(
                apply_scalar_style(value, old_entry.node.style), parent.column, parent.is_mapping, indent_width
            )
        return _terminate_entry(
            parent.with_entry(index, parse_entry(_replace_entry_value(old_entry, text), value, parent)), index
        )

    def insert(self, parent: SyntaxCollection, index: int, key: str | None, value: Node) -> SyntaxCollection:
        if key is None:
            value = apply_scalar_style(value, parent.entries[max(index - 1, 0)].node.style.strip("|>"))
        head = "-" if key is None else f"{format_scalar(key)}:"
        entry = parse_entry(head + self._style.format_block(value, parent.column, parent.is_mapping), value, parent)
        line_prefix, gap = self._style.newline + " " * parent.column, parent.get_gap(index)
        # A comment stays with the entry below it.
        line_end = find_line_end(gap)
        gaps = (
            [gap, line_prefix]
            if index == 0 and line_end == len(gap)
            else [gap[:line_end] + line_prefix, gap[line_end:]]
        )
        return _terminate_entry(_terminate_entry(parent.splice(index, index, [entry], gaps), index), index - 1)

    def remove(self, parent: SyntaxCollection, index: int) -> SyntaxCollection:
        gap_before, gap_after = parent.get_gap(index), parent.get_gap(index + 1)
        preceding_lines, line_break, _ = gap_before.rpartition("\n")
        gap = preceding_lines.removesuffix("\r") + gap_after if line_break else gap_before + gap_after.lstrip()
        return _terminate_entry(parent.splice(index, index + 1, [], [gap]), index - 1)

    def replace_child(self, parent: SyntaxCollection, index: int, node: SyntaxNode) -> SyntaxCollection:
        return _terminate_entry(parent.with_entry(index, parent.entries[index].with_node(node)), index)


def _replace_entry_value(old_entry: SyntaxEntry, text: str) -> str:
    """Return the text of `old_entry` with `text` as its value, keeping the comments on and under its first line."""
    line_end = find_line_end(text)
    is_block = old_entry.node.style in BLOCK_STYLES or (
        isinstance(old_entry.node, SyntaxCollection) and old_entry.node.style != FLOW
    )
    if not is_block and line_end == len(text) and old_entry.node.text:
        return old_entry.head + old_entry.padding + text[1:] + old_entry.tail
    first_line = (
        old_entry.padding + old_entry.node.text[: find_line_end(old_entry.node.text)] if is_block else old_entry.padding
    )
    comment_start = first_line.find("#")
    comment = " " + first_line[comment_start : find_line_end(first_line, comment_start)] if comment_start >= 0 else ""
    return (
        old_entry.head + text[:line_end] + comment + (old_entry.tail if "#" in old_entry.tail else "") + text[line_end:]
    )


def _terminate_entry(parent: SyntaxCollection, index: int) -> SyntaxCollection:
    # The text after the last entry is in the gap of an enclosing collection, which terminates that entry.
    if 0 <= index < len(parent.entries) - 1:
        return terminate_block_scalar(parent, parent.get_gap(index + 1).rstrip(" "), index)
    return parent


def terminate_block_scalar(parent: SyntaxCollection, following_text: str, index: int) -> SyntaxCollection:
    """Return `parent`, adjusted so that a block scalar ending entry `index` keeps its value before `following_text`.

    A block scalar would otherwise absorb the comments, blank lines and final line break that follow it.
    """
    entry = parent.entries[index]
    node = entry.node
    if isinstance(node, SyntaxCollection) and node.style != FLOW:
        terminated_node = terminate_block_scalar(node, node.segments[-1] + following_text, len(node.entries) - 1)
        return parent if terminated_node is node else parent.with_entry(index, entry.with_node(terminated_node))
    if node.style not in BLOCK_STYLES or (following_text in ("\n", "\r\n") and node.value.endswith("\n")):
        return parent
    stripped = SyntaxNode(re.sub(rf"\A({_PROPERTIES}[|>]\d?)[-+]?", r"\1-", node.text), node.style)
    candidates = [entry.text, entry.with_node(stripped).text]
    if node.text.startswith(BLOCK_STYLES):
        candidates.append(_replace_entry_value(entry, " " + format_scalar(Quoted(node.value))))
    for text in candidates:
        try:
            fixed_entry = parse_entry(text, node.value, parent, following_text=following_text)
        except EmbeddedTextError:
            continue
        if text == entry.text:
            return parent
        if not node.aliased:
            return parent.with_entry(index, fixed_entry)
    raise create_unwritable_error()
