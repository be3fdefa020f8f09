"""Applying consecutive JSON patch operations on one string together, so that the string is written only once.

Writing takes time in proportion to a string's length if it is in base64, or is itself in embedded YAML or JSON.
"""

from postrender.core.errors import PostrenderError
from postrender.patch import pointer
from postrender.yamltree import tree
lazy from postrender.core.limits import GrowthBudget
lazy from postrender.manifest.secrets import SecretValues
lazy from postrender.patch.embedded.document import EmbeddedDocument
lazy from postrender.patch.json6902 import Operation
lazy from postrender.yamltree.types import Map, Node

_TEXT_KEY = "text"


def apply_operations(
    operations: list[Operation], root: Map, growth: GrowthBudget, secrets: SecretValues, optional: bool
) -> Node:
    """Return `root` with each of `operations` applied in order, as by `Operation.apply`."""
    start = 0
    while start < len(operations):
        first, end = operations[start], start + 1
        path, text = _find_string(root, first.path) if end < len(operations) else ([], "")
        if path and first.is_within_string(path):
            while end < len(operations) and operations[end].is_within_string(path):
                end += 1
        if end == start + 1:
            root = first.apply(root, growth, secrets, optional)
        else:
            batch = [operation.replace_path_prefix(len(path), _TEXT_KEY) for operation in operations[start:end]]
            # The kind keeps a Secret's text out of the error messages.
            parent = apply_operations(batch, {"kind": root.get("kind"), _TEXT_KEY: text}, growth, secrets, optional)
            root = first.write_string(root, path, parent[_TEXT_KEY])
        start = end
    return root


def _find_string(root: Map, segments: list[str]) -> tuple[list[str], str]:
    """Return the path and the decoded text of the first string on `segments` that is not a field of `root` itself.

    The path is empty if there is no such string, or if an edit of the string could change what the path selects.
    No text is parsed, so the search enters only a string that an earlier operation has edited.
    """
    node: Node = root
    try:
        for depth, segment in enumerate(segments, 1):
            if isinstance(node, str):
                node = node.content if isinstance(node, EmbeddedDocument) else None
            if isinstance(node, list) and _is_stable_selector(segment, segments[depth:]):
                indexes = pointer.find_indexes(node, segment)
                node = node[indexes[0]] if len(indexes) == 1 else None
            elif (node := tree.get(node, segment)) is None:
                break
            if isinstance(node, str) and depth > 1:
                decoded = pointer.decode_secret_text(root, segments[:depth])
                return segments[:depth], node if decoded is None else decoded
    except PostrenderError:
        pass  # The operation reports the error.
    return [], ""


def _is_stable_selector(segment: str, remaining_segments: list[str]) -> bool:
    """Return True if `segment` is an index, or a filter on a `name` that `remaining_segments` does not lead to."""
    is_name_filter = segment.startswith("[name=") and segment.count("=") == 1
    return segment.isdigit() or (is_name_filter and remaining_segments[:1] not in ([], ["name"]))
