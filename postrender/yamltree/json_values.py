"""Converting a tree as Kubernetes and Helm convert YAML to JSON."""

from postrender.yamltree import tree
from postrender.yamltree.scalars import to_json_key
lazy from postrender.yamltree.types import Node


def to_json_value(node: Node) -> Node:
    """Return `tree.to_python(node)`, except that a plain key `on` becomes "true", and 1.0 becomes 1."""
    if isinstance(node, dict):
        return {str(to_json_key(key)): to_json_value(value) for key, value in node.items()}
    if isinstance(node, list):
        return list(map(to_json_value, node))
    value = tree.to_python(node)
    # Go writes a larger number with an exponent.
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 1e21 else value
