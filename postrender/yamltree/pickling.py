"""Pickling trees without parsing a lazy entry or losing its source text."""

import copyreg
lazy from typing import Any

from postrender.yamltree.lazy_parser import LazyEntry
from postrender.yamltree.source_map import SourceMap

# The inherited slot `text` is a property of a `LazyEntry`.
_LAZY_ENTRY_SLOTS = (*LazyEntry.__slots__, "value")


def register_tree_reducers() -> None:
    """Make `pickle` support every node of a tree."""
    copyreg.pickle(SourceMap, _reduce_source_map)
    copyreg.pickle(LazyEntry, _reduce_lazy_entry)


def _reduce_source_map(mapping: SourceMap) -> tuple[Any, ...]:
    return SourceMap, (), mapping.__getstate__(), None, iter(dict.items(mapping))


def _reduce_lazy_entry(entry: LazyEntry) -> tuple[Any, ...]:
    return object.__new__, (LazyEntry,), (None, {name: getattr(entry, name) for name in _LAZY_ENTRY_SLOTS})
