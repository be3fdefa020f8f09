"""Parsing one entry in isolation, to verify new text without parsing the whole document again."""

from yaml.error import YAMLError

from postrender.patch.embedded import syntax_tree, tokens
from postrender.patch.embedded.errors import create_unwritable_error
from postrender.yamltree import tree
from postrender.yamltree.parse import YamlError, parse_all
lazy from postrender.yamltree.types import Node


def parse_entry(
    text: str, value: Node, parent: syntax_tree.SyntaxCollection, is_json: bool = False, following_text: str = "\n"
) -> syntax_tree.SyntaxEntry:
    """Parse `text` as an entry of `parent`. Raise an error unless it equals `value` when `following_text` follows."""
    if parent.style == tokens.FLOW:
        text = f"{{{text}}}" if parent.is_mapping else f"[{text}]"
    else:
        text = " " * parent.column + text + following_text
    try:
        if not is_json:
            (collection,) = parse_all(text)
            if not tree.is_equal(list(collection.values()) if isinstance(collection, dict) else collection, [value]):
                raise create_unwritable_error()
        node = syntax_tree.parse_syntax_tree(
            text, tokens.tokenize_json(text) if is_json else tokens.tokenize_yaml(text)
        ).node
    except YamlError, YAMLError:
        raise create_unwritable_error() from None
    if not isinstance(node, syntax_tree.SyntaxCollection):
        raise create_unwritable_error()
    return node.entries[0]
