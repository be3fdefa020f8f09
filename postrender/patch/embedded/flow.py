"""Replacing, inserting and removing an entry between brackets: in JSON, JSON templates and flow YAML."""

from postrender.patch.embedded.entry_parser import parse_entry
from postrender.patch.embedded.errors import create_unwritable_error
from postrender.patch.embedded.style import is_plain_string
from postrender.patch.embedded.syntax_tree import SyntaxCollection
from postrender.patch.embedded.tokens import find_line_end, skip_whitespace
lazy from postrender.patch.embedded.style import FormattingStyle
lazy from postrender.patch.embedded.syntax_tree import SyntaxEntry, SyntaxNode
lazy from postrender.yamltree.types import Node


class FlowEditor:
    """An editor for flow collections. Each edit returns a modified copy of `parent`.

    `key_quote` is the quote character of the nearest keys. `line_prefix` is the line break and indent before the
    collection's entry, or "" if that entry does not start a line.
    """

    def __init__(self, style: FormattingStyle, key_quote: str, line_prefix: str) -> None:
        self._style, self._key_quote, self._line_prefix = style, key_quote, line_prefix
        self._uses_json_syntax = style.is_json or key_quote == '"'

    def with_key_quote(self, key_quote: str) -> FlowEditor:
        return FlowEditor(self._style, key_quote, self._line_prefix)

    def for_entry(self, parent: SyntaxCollection, index: int) -> FlowEditor:
        """Return an editor for the value of entry `index` of `parent`."""
        return FlowEditor(self._style, self._key_quote, self._get_line_prefix(parent, index))

    def replace(self, parent: SyntaxCollection, index: int, value: Node) -> SyntaxCollection:
        old_entry = parent.entries[index]
        on_one_line = (
            isinstance(old_entry.node, SyntaxCollection) and old_entry.node.entries and "\n" not in old_entry.node.text
        )
        quote = "" if is_plain_string(old_entry.node) else self._get_quote(old_entry)
        text = self._format_value(value, quote, "" if on_one_line else self._get_line_prefix(parent, index))
        head = old_entry.head + old_entry.padding if old_entry.node.text else old_entry.head.removesuffix(":") + ": "
        return parent.with_entry(index, parse_entry(head + text, value, parent, self._style.is_json))

    def insert(self, parent: SyntaxCollection, index: int, key: str | None, value: Node) -> SyntaxCollection:
        _require_brackets(parent)
        entry_count, gap, writer = len(parent.entries), parent.get_gap(index), self._style.json
        neighbor_index = min(index, entry_count - 1)
        if entry_count:
            line_prefix = self._get_line_prefix(parent, neighbor_index)
            existing_separator = parent.get_gap(max(neighbor_index, 1)) if entry_count > 1 else ""
            if line_prefix:
                comma = "," + line_prefix
            elif existing_separator.strip(" ") == ",":
                comma = existing_separator
            else:
                comma = writer.comma if self._uses_json_syntax else ", "
            is_append = index >= entry_count
            gaps = _create_append_gaps(parent.entries[-1], gap, comma, line_prefix) if is_append else [gap, comma]
        else:
            is_indented = self._uses_json_syntax and self._line_prefix and writer.indent
            line_prefix = self._line_prefix + writer.indent if is_indented else ""
            gaps = [gap[:-1].rstrip() + line_prefix, self._line_prefix + gap[-1]]
            if not line_prefix or "#" in gap:
                gaps = [gap[:-1], gap[-1]]
        text = self._format_value(
            value, self._get_quote(parent.entries[neighbor_index]) if entry_count else self._style.quote, line_prefix
        )
        if key is not None:
            text = (
                self._format_value(key, self._key_quote, "") + (writer.colon if self._uses_json_syntax else ": ") + text
            )
        return parent.splice(index, index, [parse_entry(text, value, parent, self._style.is_json)], gaps)

    def remove(self, parent: SyntaxCollection, index: int) -> SyntaxCollection:
        _require_brackets(parent)
        gap_before, gap_after = parent.get_gap(index), parent.get_gap(index + 1)
        if index < len(parent.entries) - 1:
            gap = gap_before + _remove_comma(gap_after) if "#" in gap_after else gap_before
        elif index:
            gap = _remove_comma(gap_before) + gap_after if "#" in gap_before else gap_after
            gap = _separate_gap(parent.entries[index - 1], gap)
        else:
            gap = (
                gap_before + _remove_comma(gap_after)
                if "#" in gap_before + gap_after
                else gap_before.rstrip() + gap_after[-1]
            )
        return parent.splice(index, index + 1, [], [gap])

    def replace_child(self, parent: SyntaxCollection, index: int, node: SyntaxNode) -> SyntaxCollection:
        return parent.with_entry(index, parent.entries[index].with_node(node))

    def _get_line_prefix(self, parent: SyntaxCollection, index: int) -> str:
        """Return the line break and indent before entry `index`, or "" if that entry does not start a line."""
        _, line_break, indent = parent.get_gap(index).rpartition("\n")
        return self._style.newline + indent if line_break and not indent.strip() else ""

    def _get_quote(self, entry: SyntaxEntry) -> str:
        return entry.node.style if entry.node.style in ("'", '"') else self._style.quote

    def _format_value(self, value: Node, quote: str, line_prefix: str) -> str:
        if not self._uses_json_syntax or (quote == "'" and isinstance(value, str)):
            return self._style.format_flow(value, quote, self._key_quote)
        writer = self._style.json
        return writer.write(value, line_prefix if writer.indent else "")


def _require_brackets(parent: SyntaxCollection) -> None:
    if not parent.segments[-1]:
        raise create_unwritable_error()


def _create_append_gaps(last_entry: SyntaxEntry, closing_gap: str, comma: str, line_prefix: str) -> list[str]:
    """Return the gaps around a new last entry. A comment stays on its line, and a trailing comma stays last."""
    line_end = find_line_end(closing_gap)
    if line_prefix and "#" in closing_gap[:line_end]:
        comment = _remove_comma(closing_gap[:line_end])
        return [
            _separate_gap(last_entry, "," + comment + line_prefix),
            "," * (comment != closing_gap[:line_end]) + closing_gap[line_end:],
        ]
    return [_separate_gap(last_entry, comma), " " * closing_gap.startswith("#") + closing_gap]


def _separate_gap(entry: SyntaxEntry, gap: str) -> str:
    """Return `gap`, with a leading space if it would otherwise parse as part of `entry`."""
    node = entry.node
    is_open = not (node.style or node.value or node.target) and (node.text or entry.head.endswith(":"))
    return " " + gap if gap[0] == "#" or (is_open and not gap[0].isspace()) else gap


def _remove_comma(gap: str) -> str:
    offset = skip_whitespace(gap)
    rest = gap[:offset] + gap[offset + 1 :] if gap.startswith(",", offset) else gap
    return " " + rest if rest.startswith("#") else rest
