"""Reformatting block YAML as kustomize does.

kustomize writes with go-yaml, a port of libyaml's emitter that also carries comments.
"""

import io

from yaml._yaml import CEmitter
from yaml.error import YAMLError
from yaml.events import DocumentEndEvent, DocumentStartEvent

from postrender.patch.embedded import syntax_tree, tokens
from postrender.yamltree import tree
from postrender.yamltree.parse import YamlError, parse_all
lazy from postrender.patch.embedded.document import EmbeddedDocument


def restyle_document(document: EmbeddedDocument) -> str:
    """Return `document` as kustomize would write it, or unchanged if that would lose a comment or change a value."""
    try:
        emitted_text = _emit_without_comments(document)
        emitted_root = syntax_tree.parse_syntax_tree(emitted_text, tokens.tokenize_yaml(emitted_text))
        text = _extract_comments(document.root.head, "") + _restore_comments(document.root.node, emitted_root.node)
        text += "\n" + _extract_comments(document.root.tail, "")
        if text.count("#") == document.count("#") and tree.is_equal(parse_all(text), [document.content]):
            return text
    except YAMLError, YamlError:
        pass
    return document


def _emit_without_comments(text: str) -> str:
    output = io.StringIO()
    emitter = CEmitter(output, indent=2, width=-1, allow_unicode=True)
    for event in tokens.parse_events(text):
        if type(event) in (DocumentStartEvent, DocumentEndEvent):
            event.explicit = False
        emitter.emit(event)
    return output.getvalue()


def _restore_comments(old_node: syntax_tree.SyntaxNode, new_node: syntax_tree.SyntaxNode) -> str:
    """Return the text of `new_node` with the leading and inline comments of the entries of `old_node`."""
    if (
        not isinstance(old_node, syntax_tree.SyntaxCollection)
        or not isinstance(new_node, syntax_tree.SyntaxCollection)
        or new_node.style == tokens.FLOW
    ):
        return new_node.text
    fragments: list[str] = []
    for index, (old_entry, entry) in enumerate(zip(old_node.entries, new_node.entries, strict=True)):
        leading_comments = _extract_comments(old_node.get_gap(index), " " * new_node.column)
        text = entry.head + entry.padding + _restore_comments(old_entry.node, entry.node)
        header = (
            old_entry.node.text[: tokens.find_line_end(old_entry.node.text)]
            if old_entry.node.style in tokens.BLOCK_STYLES
            else ""
        )
        inline_comment = _extract_comments(old_entry.padding + header + old_entry.tail, "").strip()
        line_end = tokens.find_line_end(text)
        fragments += (
            new_node.get_gap(index),
            leading_comments,
            text[:line_end],
            inline_comment and " " + inline_comment,
            text[line_end:],
        )
    return "".join(fragments)


def _extract_comments(gap: str, indent: str) -> str:
    """Return the comments in `gap`, each followed by a newline and `indent`. A blank line under a comment is kept."""
    comments: list[str] = []
    for line in gap.rstrip(" ").splitlines():
        if "#" in line:
            comments.append(line[line.index("#") :].rstrip() + "\n")
        elif comments and not line.strip() and not comments[-1].endswith("\n\n"):
            comments[-1] += "\n"
    return "".join(comment + indent for comment in comments)
