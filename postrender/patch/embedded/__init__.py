"""Editing the YAML or JSON in a string. Only the entry at the path is rewritten."""

from postrender.core.errors import PostrenderError
from postrender.patch import json_text
from postrender.patch.embedded.document import EmbeddedDocument, parse_embedded_document
from postrender.patch.embedded.errors import EmbeddedTextError
from postrender.patch.embedded.splice import Splicer
from postrender.patch.embedded.style import normalize_floats
from postrender.patch.embedded.tokens import FLOW
from postrender.yamltree import tree
lazy from postrender.patch.embedded.restyle import restyle_document
lazy from postrender.patch.embedded.splice import ItemSelector
lazy from postrender.yamltree.types import Change, Node


def edit_embedded(text: str, segments: list[str], select_items: ItemSelector, change: Change) -> str:
    """Return `text` with `change` applied to its parsed content. `change` may modify only the value at `segments`."""
    return _edit_document(text, segments, select_items, change, normalize_floats) or text


def edit_embedded_as_kustomize(text: str, segments: list[str], select_items: ItemSelector, change: Change) -> str:
    """Edit `text` as `edit_embedded` does, and format the result as kustomize's `replacements` do."""
    if (old_content := json_text.parse_json_text(text)) is not None:
        new_content = _apply_change_without_hints(change, old_content)
        if tree.is_equal(old_content, new_content):
            return text
        return json_text.format_go_json(new_content, "\n" in text.strip())
    document = _edit_document(text, segments, select_items, change, _keep_value)
    if document is None:
        return text
    # kustomize turns anything in braces into JSON, which would put a template's `$PORT` in quotes.
    return document.strip() if document.root.node.style == FLOW else restyle_document(document).strip("\r\n")


def _edit_document(
    text: str, segments: list[str], select_items: ItemSelector, change: Change, convert_value: Change
) -> EmbeddedDocument | None:
    """Return `text` with `change` applied, or None if nothing changed. `convert_value` applies only to YAML."""
    document = text if isinstance(text, EmbeddedDocument) else parse_embedded_document(text)
    new_content = _apply_change_without_hints(change, document.content)
    splicer = Splicer(segments, select_items, document.style, _keep_value if document.style.is_json else convert_value)
    try:
        root = splicer.splice_document(document.root, document.content, new_content)
    except EmbeddedTextError:
        if document is not text:
            raise
        # An earlier edit may have removed the last alias to an anchor, which only parsing again detects.
        return _edit_document(str(text), segments, select_items, change, convert_value)
    return None if root is document.root else EmbeddedDocument.from_syntax_tree(root, new_content, document.style)


def _keep_value(value: Node) -> Node:
    return value


def _apply_change_without_hints(change: Change, content: Node) -> Node:
    try:
        return change(content)
    except EmbeddedTextError:
        raise
    except PostrenderError as error:
        # A hint would quote what is in the string, which may be a Secret's value.
        raise error.redact(lambda message: message.partition("; ")[0]) from None
