"""Concurrent calls of a function that mostly waits, as for a request."""

lazy from collections.abc import Callable, Sequence
lazy from concurrent.futures import ThreadPoolExecutor

_WORKER_COUNT = 8


def map_in_threads[T, R](function: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """Return `function(item)` for each of `items`, in order. A few items are not worth the start of a pool."""
    if len(items) < _WORKER_COUNT:
        return list(map(function, items))
    with ThreadPoolExecutor(_WORKER_COUNT) as executor:
        return list(executor.map(function, items, buffersize=2 * _WORKER_COUNT))
