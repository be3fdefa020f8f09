"""Topological ordering of Flux objects by `dependsOn`."""

import heapq
from collections.abc import Iterable
from graphlib import CycleError, TopologicalSorter
from typing import Protocol

from postrender.core.errors import InputError


class Dependent(Protocol):
    """An object whose `str` is its `NAMESPACE/NAME`."""

    @property
    def dependencies(self) -> list[str]: ...


def sort_by_dependencies[T: Dependent](items: Iterable[T], kind: str) -> list[T]:
    """Sort `items` after their dependencies, and otherwise in input order. Ignore dependencies outside `items`."""
    items_by_name = {str(item): item for item in items}
    index_by_name = {name: index for index, name in enumerate(items_by_name)}
    sorter = TopologicalSorter(
        {
            name: [dependency for dependency in items_by_name[name].dependencies if dependency in items_by_name]
            for name in items_by_name
        }
    )
    try:
        sorter.prepare()
    except CycleError as error:
        raise InputError(f"{kind}s depend on each other in a cycle: {' -> '.join(error.args[1][::-1])}") from None
    sorted_items = []
    ready_heap: list[tuple[int, str]] = []
    while sorter.is_active():
        for name in sorter.get_ready():
            heapq.heappush(ready_heap, (index_by_name[name], name))
        name = heapq.heappop(ready_heap)[1]
        sorted_items.append(items_by_name[name])
        sorter.done(name)
    return sorted_items
