"""The block-style YAML emitter. An unchanged entry is emitted as its source text."""

import re
from functools import lru_cache

from postrender.yamltree.lazy_parser import LazyEntry
from postrender.yamltree.scalars import BlockScalar, format_scalar
from postrender.yamltree.source_map import SourceEntry, SourceMap
lazy from postrender.yamltree.types import Map, Node

# YAML parsers search at most 1024 characters for a key's colon.
_MAX_SIMPLE_KEY_LENGTH = 250
# The subclasses of `str` differ in their quoting, so the type is part of the cache's key.
_format_key = lru_cache(maxsize=4096, typed=True)(format_scalar)


def emit_yaml(root: Map, rewrite_fragile_scalars: bool = False) -> str:
    """Return `root` as YAML that starts at column 0.

    If `rewrite_fragile_scalars`, folded and `|+` scalars are emitted as literal or quoted scalars.
    """
    if not root:
        return "{}\n"
    chunks: list[str] = []
    indent = _get_indent(root, 0, 0)
    _emit_mapping(_discard_fragile_source(root) if rewrite_fragile_scalars else root, indent, chunks)
    return re.sub(rf"(?m)^ {{1,{indent}}}", "", "".join(chunks)) if indent else "".join(chunks)


def has_fragile_scalar(text: str) -> bool:
    """Return True if `text` may contain a folded or a `|+` scalar.

    Helm 4 adds blank lines to folded scalars, and removes them from `|+` scalars.
    """
    line_end = r"(?:[ \t]+#|[ \t\r]*\n)"
    return re.search(rf">(?<=\s>)[-+0-9]{{0,2}}{line_end}", text) is not None or (
        "+" in text and re.search(rf"\|[0-9]?\+[0-9]?{line_end}", text) is not None
    )


def _discard_fragile_source(node: Node) -> Node:
    """Return a copy of `node` without the source text of the entries that contain a fragile scalar."""
    if isinstance(node, list):
        return list(map(_discard_fragile_source, node))
    if isinstance(node, dict):
        node = node.copy()
        for key, stored in list(dict.items(node)):
            if has_fragile_scalar(stored.text) if type(stored) is LazyEntry else type(stored) is not SourceEntry:
                node[key] = _discard_fragile_source(node[key])
    return node


def _get_indent(node: Node, minimum: int, default: int) -> int:
    return node.indent if type(node) is SourceMap and node.indent >= minimum else default


def _emit_mapping(mapping: Map, indent: int, chunks: list[str]) -> None:
    indentation = " " * indent
    for key, stored in dict.items(mapping):
        if type(stored) is LazyEntry:
            if stored.indent == indent:
                chunks.append(stored.text)
                continue
            stored = stored.get_value()
        key_text = _format_key(key)
        key_prefix = (
            f"{indentation}{key_text}:"
            if len(key_text) <= _MAX_SIMPLE_KEY_LENGTH
            else f"{indentation}? {key_text}\n{indentation}:"
        )
        if type(stored) is SourceEntry:
            chunks.append(f"{key_prefix} {stored.text}\n" if stored.text else f"{key_prefix}\n")
        elif isinstance(stored, dict) and stored:
            chunks.append(f"{key_prefix}\n")
            _emit_mapping(stored, _get_indent(stored, indent + 1, indent + 2), chunks)
        elif isinstance(stored, list) and stored:
            chunks.append(f"{key_prefix}\n")
            source_indents = (item.indent for item in stored if type(item) is SourceMap and item.indent >= indent + 2)
            _emit_list(stored, min(source_indents, default=indent + 2) - 2, chunks)
        else:
            chunks.append(f"{key_prefix} {_format_leaf(stored, indent)}\n")


def _emit_list(items: list[Node], indent: int, chunks: list[str]) -> None:
    dash = " " * indent + "-"
    for item in items:
        if type(item) is SourceMap and item.item_text and item.indent >= indent + 2:
            chunks.append(dash + item.item_text[indent + 2 :])
            continue
        first_index = len(chunks)
        if isinstance(item, dict) and item:
            _emit_mapping(item, _get_indent(item, indent + 2, indent + 2), chunks)
        elif isinstance(item, list) and item:
            _emit_list(item, indent + 2, chunks)
        else:
            chunks.append(f"{dash} {_format_leaf(item, indent)}\n")
        chunks[first_index] = dash + chunks[first_index][indent + 1 :]


def _format_leaf(node: Node, indent: int) -> str:
    if isinstance(node, str) and (type(node) is BlockScalar or "\n" in node) and _can_be_literal(node):
        indentation = "\n" + " " * (indent + 2)
        lines = "".join(indentation + line if line else "\n" for line in node.removesuffix("\n").split("\n"))
        return ("|" if node[-1] == "\n" else "|-") + lines
    if isinstance(node, (dict, list)):
        return "{}" if isinstance(node, dict) else "[]"
    return format_scalar(node)


def _can_be_literal(text: str) -> bool:
    # Helm trims a document's trailing whitespace, so text that ends in whitespace is quoted.
    last_char = text.removesuffix("\n")[-1:]
    return bool(text[:1].strip() and last_char.strip()) and text.replace("\n", "").replace("\t", "").isprintable()
