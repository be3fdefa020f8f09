"""Deduplication of concurrent calls: the first thread to request a key computes the result for all threads."""

import threading
from collections.abc import Callable, Hashable
from copy import copy
from typing import Any

from postrender.core.errors import PostrenderError


class SingleFlight:
    """A thread-safe cache of results and errors by key."""

    def __init__(self) -> None:
        self._locks: dict[Hashable, threading.Lock] = {}
        self._results: dict[Hashable, Any] = {}
        self._errors: dict[Hashable, PostrenderError] = {}

    def get_or_compute[T](self, key: Hashable, compute: Callable[[], T]) -> T:
        """Return the result for `key` or raise its error, calling `compute` only on the first request."""
        with self._locks.setdefault(key, threading.Lock()):
            if key not in self._results and key not in self._errors:
                try:
                    self._results[key] = compute()
                except PostrenderError as error:
                    self._errors[key] = error
        if cached_error := self._errors.get(key):
            # Each caller gets a copy, because `add_context` modifies the error.
            raise copy(cached_error)
        result: T = self._results[key]
        return result
