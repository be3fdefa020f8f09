"""Canary values, which replace a Secret's values to reveal where those are used."""

from string import ascii_lowercase, ascii_uppercase

from postrender.yamltree.scalars import Quoted, get_scalar_text, get_scalar_value, resolve_scalar
from postrender.yamltree.types import Node

# Each character maps to another of its class, so that a name, a number or a hexadecimal digest remains valid.
_CYCLES = (ascii_lowercase[:6], ascii_lowercase[6:], ascii_uppercase[:6], ascii_uppercase[6:], "23456789")
_SUBSTITUTIONS = {"0": "1", "1": "2"} | {
    char: cycle[index - 1] for cycle in _CYCLES for index, char in enumerate(cycle)
}
_WHITESPACE = frozenset(" \t\r\n")


def create_canary(node: Node) -> Node:
    """Return a tree with the structure, keys, booleans and nulls of `node`, and with every other scalar changed."""
    if isinstance(node, dict):
        return {key: create_canary(value) for key, value in node.items()}
    if isinstance(node, list):
        return [create_canary(item) for item in node]
    if node is None or isinstance(get_scalar_value(node), bool):
        return node
    if isinstance(node, int):
        return type(node)(_create_canary_text(str(node)))
    if isinstance(node, float):
        return node / 2 + 0.25
    text = _create_canary_text(get_scalar_text(node))
    if not isinstance(get_scalar_value(node), str):
        return resolve_scalar(text)
    return type(node)(text) if isinstance(node, Quoted) else text


def _create_canary_text(text: str) -> str:
    """Return the canary for `text`. Punctuation is kept so that URLs still parse, unless a line has nothing else."""
    lines = []
    for line in text.split("\n"):
        canary_line = "".join(_SUBSTITUTIONS.get(char, char if char.isascii() else "x") for char in line)
        lines.append(
            canary_line if canary_line != line else "".join(char if char in _WHITESPACE else "x" for char in line)
        )
    return "\n".join(lines)
