"""Parsing and writing JSON text, preserving the format of its numbers."""

import json
import re

from postrender.yamltree.scalars import RawScalar, get_scalar_value
lazy from postrender.yamltree.types import Node

_JSON_NUMBER = r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?"


class Unquoted(str):
    """An unquoted token in a JSON template, such as `$PORT`, whose meaning quotes would change."""

    __slots__ = ()


def parse_json_text(text: str) -> Node:
    """Parse `text` as a JSON object or array. Return None if `text` is neither."""
    if not text.lstrip().startswith(("{", "[")):
        return None
    try:
        return json.loads(text, parse_float=lambda number: RawScalar(number, float(number)))
    except ValueError:
        return None


def create_matching_writer(sample: str) -> JsonWriter:
    """Return a writer that uses the indent, spacing and escapes of the JSON text `sample`."""
    indent = re.match(r".[ \t]*\r?\n([ \t]*)", sample)
    writer = JsonWriter(indent[1] if indent else "")
    writer.colon = ": " if '": ' in sample or not sample or (indent and '":' not in sample) else ":"
    writer.comma = ", " if writer.colon == ": " or '", ' in sample else ","
    writer.ascii_only = sample.isascii() and "\\u" in sample
    return writer


def format_go_json(node: Node, indented: bool = False) -> str:
    """Format `node` as Go marshals a map: sorted keys, shortest numbers, and HTML characters escaped."""
    writer = JsonWriter("  ")
    writer.colon, writer.canonical = ": " if indented else ":", True
    text = writer.write(node, "\n" if indented else "")
    return text.translate({ord(char): f"\\u{ord(char):04x}" for char in "<>&\u2028\u2029"})


class JsonWriter:
    """A JSON serializer with configurable indent, separators and escapes."""

    def __init__(self, indent: str) -> None:
        self.indent = indent
        self.colon, self.comma = ":", ","
        self.ascii_only = self.canonical = self.is_template = False

    def write(self, node: Node, line_prefix: str) -> str:
        """Serialize `node`. `line_prefix` is the line break and indent of its first line, or "" for one-line output."""
        child_prefix = line_prefix and line_prefix + self.indent
        if isinstance(node, dict):
            keys = sorted(node) if self.canonical else node
            brackets, members = (
                "{}",
                [self.write(key, "") + self.colon + self.write(node[key], child_prefix) for key in keys],
            )
        elif isinstance(node, list):
            brackets, members = "[]", [self.write(item, child_prefix) for item in node]
        elif type(node) is RawScalar and not (self.canonical or node.tag) and re.fullmatch(_JSON_NUMBER, node.text):
            return node.text
        elif type(node) is Unquoted and self.is_template:
            return node
        else:
            value = get_scalar_value(node)
            is_integer = isinstance(value, float) and value.is_integer() and abs(value) < 1e21
            return json.dumps(int(value) if is_integer else value, ensure_ascii=self.ascii_only)
        return (
            brackets[0]
            + child_prefix
            + ("," + child_prefix if child_prefix else self.comma).join(members)
            + line_prefix
            + brackets[1]
            if members
            else brackets
        )
