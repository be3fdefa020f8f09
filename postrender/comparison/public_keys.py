"""The keys that a report may show from a live object, whose Secrets are unknown."""

from collections.abc import Container, Iterable, Iterator
from functools import cached_property

from postrender.checks.builtin_schemas import is_field_name
from postrender.comparison.differences import KEY_FIELDS
from postrender.yamltree import tree
from postrender.yamltree.paths import ItemKey
from postrender.yamltree.types import Map, Node


class PublicKeys:
    """Kubernetes' field names, `mapping_keys`, and the mapping keys and list item keys in `public_roots`."""

    def __init__(self, public_roots: Iterable[Map], mapping_keys: Container[str]) -> None:
        self._public_roots = list(public_roots)
        self._mapping_keys = mapping_keys

    def __contains__(self, key: object) -> bool:
        if isinstance(key, ItemKey):
            return key in self._keys
        return key in self._mapping_keys or key in self._keys or is_field_name(str(key))

    @cached_property
    def _keys(self) -> set[str]:
        return {key for root in self._public_roots for key in _iter_keys(root)}


def _iter_keys(node: Node) -> Iterator[str]:
    if isinstance(node, dict):
        for key, value in node.items():
            yield key
            yield from _iter_keys(value)
    elif isinstance(node, list):
        for item in node:
            yield from (tree.get_text(item, field) for field in KEY_FIELDS if field in tree.get_map(item))
            yield from _iter_keys(item)
