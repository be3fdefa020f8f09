"""The global lock that serializes builds."""

import _thread
import os
lazy from collections.abc import Callable

# `threading.RLock` returns this same type, but `threading` takes a millisecond to import.
BUILD_LOCK = _thread.RLock()
# A forked child inherits locks but not the threads that hold them. A fork therefore waits until no build is running,
# as a build holds this lock and possibly an import lock.
os.register_at_fork(before=BUILD_LOCK.acquire, after_in_parent=BUILD_LOCK.release, after_in_child=BUILD_LOCK.release)


def run_without_build_lock[T](function: Callable[[], T]) -> T:
    """Return `function()` with the lock released, so that other builds run during a download or a subprocess."""
    try:
        BUILD_LOCK.release()
    except RuntimeError:  # This thread is still loading its configs, and has not acquired the lock.
        return function()
    try:
        return function()
    finally:
        BUILD_LOCK.acquire()
