"""A timeout for a call that cannot be interrupted, such as a DNS query or a read from a slow server."""

import contextvars
import threading
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import Any


def call_with_timeout[T](function: Callable[[], T], timeout: float, cancellation: Future[Any] | None = None) -> T:
    """Return `function()`. Raise `TimeoutError` after `timeout` seconds, or the exception set on `cancellation`.

    `function` runs in a daemon thread, which may outlive this call. The caller must make that thread stop.
    """
    future: Future[T] = Future()

    def run_function() -> None:
        try:
            future.set_result(function())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=contextvars.copy_context().run, args=(run_function,), daemon=True).start()
    done_futures = wait([future, cancellation or future], timeout, FIRST_COMPLETED).done
    if not done_futures:
        raise TimeoutError(f"timed out after {timeout:g} s")
    return done_futures.pop().result()
