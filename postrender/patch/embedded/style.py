"""Detecting the formatting of embedded text, and formatting new values to match."""

import re

from postrender.patch import json_text
from postrender.patch.embedded.syntax_tree import SyntaxCollection, walk_syntax_tree
from postrender.patch.embedded.tokens import FLOW
from postrender.yamltree.emit import emit_yaml
from postrender.yamltree.scalars import BlockScalar, Quoted, RawScalar, SingleQuoted, format_scalar
lazy from postrender.patch.embedded.syntax_tree import SyntaxNode
lazy from postrender.yamltree.types import Node

_SCALAR_TYPES = {'"': Quoted, "'": SingleQuoted, "|": BlockScalar, ">": BlockScalar}


class FormattingStyle:
    """The line ending, quotes and indentation of `text`, whose syntax tree is `root`."""

    def __init__(self, text: str, root: SyntaxNode, is_json: bool) -> None:
        self.is_json = is_json
        self.newline = "\r\n" if text.partition("\n")[0].endswith("\r") else "\n"
        self.json = json_text.create_matching_writer(root.text if root.style == FLOW else "")
        self.json.is_template = not is_json
        if not is_json:
            self.json.ascii_only = False
        self.quote = _detect_quote(root) if root.style == FLOW else ""
        indent_widths = _detect_indent_widths(root) if root.style != FLOW else {}
        self._mapping_indent, self._list_indent = indent_widths.get(True, 2), indent_widths.get(False, 0)

    def format_block(self, value: Node, column: int, in_mapping: bool, indent_width: int = 2) -> str:
        """Format `value` to follow the colon or dash at `column`. `indent_width` indents a block scalar's lines."""
        if not (isinstance(value, (dict, list)) and value):
            first_line, *lines = emit_yaml({"k": value})[2:-1].split("\n")
            return self.newline.join(
                [first_line, *(line and " " * (column + indent_width) + line[2:] for line in lines)]
            )
        column += (self._mapping_indent if isinstance(value, dict) else self._list_indent) if in_mapping else 2
        if isinstance(value, dict):
            entries = [f"{format_scalar(key)}:{self.format_block(item, column, True)}" for key, item in value.items()]
        else:
            entries = [f"-{self.format_block(item, column, False)}" for item in value]
        line_prefix = self.newline + " " * column
        return (line_prefix if in_mapping else " ") + line_prefix.join(entries)

    def format_flow(self, value: Node, quote: str, key_quote: str = "") -> str:
        """Format `value` on one line, with strings in `quote` and keys in `key_quote` even where none is needed."""
        if isinstance(value, dict):
            pairs = (
                f"{self.format_flow(key, key_quote)}: {self.format_flow(item, quote, key_quote)}"
                for key, item in value.items()
            )
            return "{" + ", ".join(pairs) + "}"
        if isinstance(value, list):
            return "[" + ", ".join(self.format_flow(item, quote, key_quote) for item in value) + "]"
        text = format_scalar(apply_scalar_style(value, "" if type(value) is json_text.Unquoted else quote))
        return format_scalar(Quoted(value)) if text == value and re.search(r"[][{},:?]", text) else text


def apply_scalar_style(value: Node, style: str) -> Node:
    """Return `value`, if it is a string, marked for output in `style`: a quote character or a block indicator."""
    return _SCALAR_TYPES[style](value) if isinstance(value, str) and style in _SCALAR_TYPES else value


def is_plain_string(node: SyntaxNode) -> bool:
    """Return True if `node` is an unquoted string, which shows that the application's parser accepts those."""
    return not node.style and node.value[:1].isalpha() and node.value not in ("true", "false", "null")


def _detect_quote(root: SyntaxNode) -> str:
    """Return the quote for new strings under the flow node `root`: "" only if it has strings and none is quoted."""
    text = root.text
    return next((quote for quote in "\"'" if quote in text), None) or (
        "" if any(map(is_plain_string, walk_syntax_tree(root))) else '"'
    )


def _detect_indent_widths(root: SyntaxNode) -> dict[bool, int]:
    """Return the indent width of the first nested mapping (key True) and list (key False) under `root`."""
    indent_widths: dict[bool, int] = {}
    for parent in walk_syntax_tree(root):
        if isinstance(parent, SyntaxCollection) and parent.is_mapping:
            for entry in parent.entries:
                if isinstance(entry.node, SyntaxCollection) and entry.node.style != FLOW:
                    indent_widths.setdefault(entry.node.is_mapping, entry.node.column - parent.column)
    return indent_widths


def normalize_floats(value: Node) -> Node:
    """Return `value` with a decimal point in each float like `1e-07`, which YAML 1.1 parses as a string.

    Only the format of `repr` changes. Any other, such as `12e34`, is the author's own text and is preserved.
    """
    if isinstance(value, dict):
        return {key: normalize_floats(item) for key, item in value.items()}
    if isinstance(value, list):
        return [normalize_floats(item) for item in value]
    if type(value) is RawScalar and not value.tag and re.fullmatch(r"-?[0-9]e[-+][0-9]{2,}", value.text):
        return RawScalar(value.text.replace("e", ".0e"), value.value)
    return value
