"""Applying a change at one path of a tree to the text that the tree was parsed from."""

lazy from collections.abc import Callable

from postrender.patch.embedded.block import BlockEditor, terminate_block_scalar
from postrender.patch.embedded.chunked_list import ChunkedList
from postrender.patch.embedded.errors import EmbeddedTextError, create_shared_node_error
from postrender.patch.embedded.flow import FlowEditor
from postrender.patch.embedded.syntax_tree import SyntaxCollection, SyntaxNode, walk_syntax_tree
from postrender.patch.embedded.tokens import FLOW
from postrender.patch.errors import NoSuchPathError
from postrender.yamltree import tree
lazy from postrender.patch.embedded.style import FormattingStyle
lazy from postrender.patch.embedded.syntax_tree import SyntaxEntry
lazy from postrender.yamltree.types import Change, Node

type Editor = BlockEditor | FlowEditor
type ItemSelector = Callable[[list[Node], str, bool], list[int]]
"""A function of (items, segment, inserting) that returns the indexes that the path segment selects."""


class Splicer:
    """An editor that follows the path `segments` through a syntax tree.

    The path is validated even if no value changed, because the application's parser may resolve a key on it
    differently. `convert_value` is applied to each value before that value is written.
    """

    def __init__(
        self, segments: list[str], select_items: ItemSelector, style: FormattingStyle, convert_value: Change
    ) -> None:
        self._segments, self._select_items, self._style = segments, select_items, style
        self._convert_value = convert_value

    def splice_document(self, document: SyntaxEntry, old_value: Node, new_value: Node) -> SyntaxEntry:
        """Return `document`, whose content is `old_value`, edited so that its content is `new_value`."""
        style = self._style
        node = self._splice_node(document.node, old_value, new_value, 0, FlowEditor(style, style.quote, style.newline))
        if node is document.node:
            return document
        if isinstance(node, SyntaxCollection) and node.style != FLOW:
            if node.entries:
                node = terminate_block_scalar(node, node.segments[-1] + document.tail, len(node.entries) - 1)
            else:
                node = SyntaxCollection(
                    FLOW, node.is_mapping, 0, ChunkedList([]), ChunkedList(["{}" if node.is_mapping else "[]"])
                )
        return document.with_node(node)

    def _splice_node(
        self, node: SyntaxNode, old_value: Node, new_value: Node, depth: int, flow_editor: FlowEditor
    ) -> SyntaxNode:
        source = node.target or node
        if not isinstance(source, SyntaxCollection):
            raise create_shared_node_error()
        editor = self._get_editor(source, flow_editor)
        splice_collection = self._splice_mapping if source.is_mapping else self._splice_list
        result = splice_collection(source, old_value, new_value, depth, editor)
        if result is source:
            return node
        if source.aliased:
            raise create_shared_node_error()
        return result

    def _get_editor(self, node: SyntaxCollection, flow_editor: FlowEditor) -> Editor:
        if node.style != FLOW:
            return BlockEditor(self._style)
        first_entry = node.entries[0] if node.entries else None
        # In a template, a key with no value is a placeholder for more entries.
        if first_entry and first_entry.key and first_entry.head.endswith(":"):
            return flow_editor.with_key_quote(first_entry.key.style)
        return flow_editor

    def _splice_mapping(
        self, node: SyntaxCollection, old_value: Node, new_value: Node, depth: int, editor: Editor
    ) -> SyntaxCollection:
        key = self._segments[depth]
        _validate_unambiguous_key(node, key)
        if key not in old_value:
            return self._append_entry(node, key, new_value[key], editor) if key in new_value else node
        if key not in new_value:
            if key in node.inherited:
                raise EmbeddedTextError(
                    f"{key!r} cannot be removed, as it is inherited through '<<'", "set it, or replace the whole string"
                )
            return self._remove_entry(node, node.names.find(key), editor)
        if key not in node.inherited or node.names.find(key) >= 0:
            return self._splice_entry(node, node.names.find(key), old_value[key], new_value[key], depth, editor)
        if self._path_continues(old_value[key], depth):
            source = node.inherited[key]
            source_editor = self._get_editor(source, self._create_flow_editor())
            if self._splice_mapping(source, old_value, new_value, depth, source_editor) is not source:
                raise create_shared_node_error()
            return node
        _validate_inherited_key(node, key)
        # Written after `<<`, a key takes precedence in every parser.
        if tree.is_equal(old_value[key], new_value[key]):
            return node
        return self._append_entry(node, key, new_value[key], editor)

    def _splice_list(
        self, node: SyntaxCollection, old_value: Node, new_value: Node, depth: int, editor: Editor
    ) -> SyntaxCollection:
        try:
            indexes = self._select_items(old_value, self._segments[depth], len(new_value) > len(old_value))
        except NoSuchPathError:
            # After `*`, a filter may match nothing in some of the items.
            return node
        if len(new_value) > len(old_value):
            for inserted_count, index in enumerate(indexes):
                new_index = index + inserted_count
                node = editor.insert(node, new_index, None, self._convert_value(new_value[new_index]))
        else:
            for index in reversed(indexes):
                if len(new_value) < len(old_value):
                    node = self._remove_entry(node, index, editor)
                else:
                    node = self._splice_entry(node, index, old_value[index], new_value[index], depth, editor)
        return node

    def _splice_entry(
        self, parent: SyntaxCollection, index: int, old_value: Node, new_value: Node, depth: int, editor: Editor
    ) -> SyntaxCollection:
        old_node = parent.entries[index].node
        if self._path_continues(old_value, depth):
            flow_editor = (
                editor.for_entry(parent, index) if isinstance(editor, FlowEditor) else self._create_flow_editor()
            )
            node = self._splice_node(old_node, old_value, new_value, depth + 1, flow_editor)
            if node is old_node:
                return parent
            # Block style cannot represent an empty collection.
            if new_value or node.style == FLOW:
                return editor.replace_child(parent, index, node)
        elif old_value is new_value or (tree.is_equal(old_value, new_value) and not _has_ambiguous_keys(old_node)):
            return parent
        _validate_unaliased(old_node)
        return editor.replace(parent, index, self._convert_value(new_value))

    def _append_entry(self, parent: SyntaxCollection, key: str, value: Node, editor: Editor) -> SyntaxCollection:
        return editor.insert(parent, len(parent.entries), key, self._convert_value(value))

    def _remove_entry(self, parent: SyntaxCollection, index: int, editor: Editor) -> SyntaxCollection:
        entry = parent.entries[index]
        for node in filter(None, (entry.key, entry.node)):
            _validate_unaliased(node)
        return editor.remove(parent, index)

    def _path_continues(self, value: Node, depth: int) -> bool:
        return depth + 1 < len(self._segments) and isinstance(value, tree.COLLECTIONS)

    def _create_flow_editor(self) -> FlowEditor:
        return FlowEditor(self._style, "", "")


def _validate_unambiguous_key(mapping: SyntaxCollection, key: str) -> None:
    if key in mapping.ambiguous_keys:
        description = "twice" if list(mapping.names).count(key) > 1 else "again by a later '<<'"
        raise EmbeddedTextError(
            f"{key!r} is set {description} in this string, and parsers differ on which value they use",
            "replace the mapping that contains it, or the whole string",
        )


def _validate_inherited_key(mapping: SyntaxCollection, key: str) -> None:
    """Raise an error if `key` is ambiguous in any mapping that `mapping` inherits it from."""
    while key in mapping.inherited and mapping.names.find(key) < 0:
        mapping = mapping.inherited[key]
        _validate_unambiguous_key(mapping, key)


def _validate_unaliased(node: SyntaxNode) -> None:
    """Raise an error if `node` contains an anchor that an alias refers to."""
    if any(descendant.aliased for descendant in walk_syntax_tree(node)):
        raise create_shared_node_error()


def _has_ambiguous_keys(node: SyntaxNode) -> bool:
    return any(
        _has_ambiguous_keys(descendant.target)
        if descendant.target
        else isinstance(descendant, SyntaxCollection) and descendant.ambiguous_keys
        for descendant in walk_syntax_tree(node)
    )
