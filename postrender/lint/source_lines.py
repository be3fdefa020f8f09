"""The line numbers of a document's fields, and the mapping keys that the document repeats."""

lazy from collections.abc import Iterator

from postrender.yamltree import tree
from postrender.yamltree.document import Document, parse_document
from postrender.yamltree.parse import Anchors, LocatedMap, YamlError
from postrender.yamltree.paths import parse_path
lazy from postrender.yamltree.types import Node, Path


class _OpenAnchors(dict[str, "Node"]):
    """Anchors among which one from another document is null."""

    def __contains__(self, name: object) -> bool:
        return True

    def __missing__(self, name: str) -> None:
        return None


class LocatedDocument:
    """A complete parse of `document`, with line numbers."""

    def __init__(self, document: Document) -> None:
        if document.repeated_keys is None:
            document = _reparse_document(document)
        self._first_line = document.line
        self._repeated_keys = document.repeated_keys or []
        self.root = document.root

    def iter_repeated_keys(self) -> Iterator[tuple[Path, int, int]]:
        """Yield the path, the line and the previous line of each key that is repeated with another value."""
        paths = dict(_iter_mapping_paths(self.root, ())) if self._repeated_keys else {}
        for lines, key, line, previous_line in self._repeated_keys:
            # A mapping that is not in the tree was overwritten, which is reported for its own key.
            if (path := paths.get(id(lines))) is not None:
                yield (*path, key), self._first_line + line - 1, self._first_line + previous_line - 1

    def find_line(self, object_path: Path, path: str) -> int:
        """Return the line of the field `path` in the object at `object_path`, or else of its nearest ancestor."""
        node = tree.get_path(self.root, object_path)
        line = node.line if isinstance(node, LocatedMap) else 1
        for segment in parse_path(path) or ():
            child = get_child(node, segment)
            if isinstance(node, LocatedMap) and segment in node.lines:
                line = node.lines[segment]
            elif isinstance(node, list) and isinstance(child, LocatedMap):
                line = child.line
            node = child
        return self._first_line + line - 1


def _reparse_document(document: Document) -> Document:
    copy, anchors = Document(document.text, document.source, document.line), Anchors()
    copy.repeated_keys, anchors.nodes = [], _OpenAnchors()
    try:
        copy.root = parse_document(copy, anchors, lambda _: "")
    except YamlError as error:
        raise error.add_location(document.source, document.line) from None
    return copy


def get_child(node: Node, segment: str) -> Node:
    """Return the child of `node` that `segment`, an item of the result of `parse_path`, selects, or None."""
    if not isinstance(node, list):
        return tree.get(node, segment)
    if segment.isdecimal():
        return tree.get_path(node, (int(segment),))
    return next((item for item in node if f"[name={tree.get_text(item, 'name')}]" == segment), None)


def _iter_mapping_paths(node: Node, path: Path) -> Iterator[tuple[int, Path]]:
    """Yield the `id` of the `lines` of each mapping in `node`, with the mapping's path."""
    if isinstance(node, LocatedMap):
        yield id(node.lines), path
    for key, child in node.items() if isinstance(node, dict) else enumerate(node) if isinstance(node, list) else ():
        yield from _iter_mapping_paths(child, (*path, key))
