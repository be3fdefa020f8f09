"""The YAML or JSON in a string, parsed for editing."""

import re

from yaml.error import YAMLError

from postrender.patch import json_text
from postrender.patch.embedded import syntax_tree, tokens
from postrender.patch.embedded.errors import EmbeddedTextError
from postrender.patch.embedded.style import FormattingStyle
from postrender.yamltree import tree
from postrender.yamltree.parse import YamlError, parse_all
lazy from postrender.yamltree.types import Node

_ERROR_PREFIX = "the path goes into a string"
# YAML parses a JavaScript comment, and the adjacent strings, as part of a plain scalar.
_MISPARSED_SCALAR = r'(?:^|\s|^(?:[-\d.]+|true|false|null|\$\w+))/[/*]|"'


class EmbeddedDocument(str):
    """A string that caches its syntax tree and content, so that the next edit need not parse it again."""

    root: syntax_tree.SyntaxEntry
    content: Node
    style: FormattingStyle

    @staticmethod
    def from_syntax_tree(root: syntax_tree.SyntaxEntry, content: Node, style: FormattingStyle) -> EmbeddedDocument:
        document = EmbeddedDocument(root.text)
        document.root, document.content, document.style = root, content, style
        return document


def parse_embedded_document(text: str) -> EmbeddedDocument:
    """Parse `text` as JSON, or else YAML. Raise EmbeddedTextError if `text` cannot be edited safely."""
    content = json_text.parse_json_text(text)
    if content is not None:
        root = syntax_tree.parse_syntax_tree(text, tokens.tokenize_json(text))
        return EmbeddedDocument.from_syntax_tree(root, content, FormattingStyle(text, root.node, is_json=True))
    content = _parse_yaml_collection(text)
    if re.search("\r(?!\n)|[\x85\u2028\u2029]", text):
        raise EmbeddedTextError(f"{_ERROR_PREFIX} with line breaks that YAML parsers interpret differently")
    try:
        root = syntax_tree.parse_syntax_tree(text, tokens.tokenize_yaml(text))
    except YAMLError:
        raise EmbeddedTextError(f"{_ERROR_PREFIX} that only some YAML parsers accept") from None
    if root.text != text:
        raise EmbeddedTextError(f"{_ERROR_PREFIX} whose formatting cannot be preserved")
    if root.node.style == tokens.FLOW:
        if any(map(_is_misparsed, syntax_tree.walk_syntax_tree(root.node))):
            raise EmbeddedTextError(
                f"{_ERROR_PREFIX} that is neither JSON nor YAML, as when JSON has // or /* comments"
            )
        content = _mark_unquoted_strings(content)
    return EmbeddedDocument.from_syntax_tree(root, content, FormattingStyle(text, root.node, is_json=False))


def parse_embedded_content(text: str) -> Node:
    """Return the mapping or list in `text`, for reading only."""
    if isinstance(text, EmbeddedDocument):
        return text.content
    content = json_text.parse_json_text(text)
    return _parse_yaml_collection(text) if content is None else content


def _parse_yaml_collection(text: str) -> Node:
    try:
        documents = parse_all(text)
    except YamlError as error:
        problem = str(error).partition("; ")[0]
        raise EmbeddedTextError(f"{_ERROR_PREFIX}, whose line {error.line} cannot be read: {problem}") from None
    if len(documents) != 1 or not isinstance(documents[0], tree.COLLECTIONS):
        raise EmbeddedTextError(
            f"{_ERROR_PREFIX} that does not contain one YAML or JSON mapping or list",
            "correct the path, or replace the whole string",
        )
    return documents[0]


def _is_misparsed(node: syntax_tree.SyntaxNode) -> bool:
    """Return True if `node` shows that YAML misparsed JavaScript-like text."""
    if isinstance(node, syntax_tree.SyntaxCollection):
        # To YAML, `{a:1}` has the key `a:1`.
        return any(
            entry.key and not entry.key.style and ":" in entry.key.value and not entry.node.text
            for entry in node.entries
        )
    return not node.style and re.search(_MISPARSED_SCALAR, node.value) is not None


def _mark_unquoted_strings(node: Node) -> Node:
    if isinstance(node, dict):
        return {key: _mark_unquoted_strings(value) for key, value in node.items()}
    if isinstance(node, list):
        return list(map(_mark_unquoted_strings, node))
    return json_text.Unquoted(node) if type(node) is str else node
