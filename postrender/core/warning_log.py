"""Recording the text of the warnings that a function call reports."""

from contextvars import ContextVar
lazy from collections.abc import Callable

_MESSAGES: ContextVar[list[str] | None] = ContextVar("warning_log", default=None)


def record_warnings[T](messages: list[str], function: Callable[[], T]) -> T:
    """Return `function()`, and append the text of each warning from this thread to `messages`."""
    with _MESSAGES.set(messages):
        return function()


def log_warning(message: str) -> None:
    """Append `message` to the list of the innermost `record_warnings` call in this thread, if any."""
    if (messages := _MESSAGES.get()) is not None:
        messages.append(message)
