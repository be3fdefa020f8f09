"""The limits on the work that templates can cause."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from postrender.core import limits
from postrender.gotemplate.errors import TemplateLimitError
from postrender.gotemplate.values import Value

_MAX_REGEX_SECONDS = 5.0


class TemplateBudget:
    """The steps and characters that remain for the templates of one ResourceSet or one file."""

    def __init__(self) -> None:
        self._remaining_steps = limits.MAX_TEMPLATE_STEPS
        self._remaining_size = limits.MAX_TEMPLATE_WORK
        self._remaining_regex_seconds = _MAX_REGEX_SECONDS

    @contextmanager
    def charge_regex_time(self) -> Iterator[None]:
        """Count the CPU time of the body. The size of its input does not bound the time of a backtracking search."""
        start_time = time.thread_time()
        try:
            yield
            self._remaining_regex_seconds -= time.thread_time() - start_time
            if self._remaining_regex_seconds < 0:
                raise TimeoutError
        except TimeoutError:
            raise TemplateLimitError(
                f"regular expressions take more than the limit of {limits.REGEX_TIMEOUT_SECONDS:g} s for one call, "
                f"or of {_MAX_REGEX_SECONDS:g} s in total"
            ) from None

    def charge_steps(self, count: int) -> None:
        self._remaining_steps -= count
        if self._remaining_steps < 0:
            raise _create_step_error()

    def charge_size(self, size: int) -> None:
        self._remaining_size -= size
        if self._remaining_size < 0:
            raise TemplateLimitError(
                f"the template processes more than the limit of {limits.MAX_TEMPLATE_WORK // limits.MIB} MiB of text"
            )

    def charge_shallow(self, value: Value) -> None:
        """Count the characters or the direct items of `value`."""
        if isinstance(value, str):
            self.charge_size(len(value))
        elif isinstance(value, (list, dict)):
            self.charge_size(len(value) * limits.NODE_WEIGHT)

    def charge_deep(self, value: Value, depth: int = 0) -> None:
        """Count every node of `value` before a traversal. `value` may contain one list many times, or itself."""
        validate_depth(depth)
        self.charge_shallow(value)
        if isinstance(value, (list, dict)):
            self.charge_steps(len(value))
            for item in (*value, *value.values()) if isinstance(value, dict) else value:
                self.charge_deep(item, depth + 1)


def validate_depth(depth: int) -> None:
    if depth > limits.MAX_TEMPLATE_DEPTH:
        raise TemplateLimitError(
            f"the template or a value is nested deeper than the limit of {limits.MAX_TEMPLATE_DEPTH} levels"
        )


def validate_text_size(size: int) -> None:
    """Raise if a string of `size` characters is too long. Call this before the string is allocated."""
    if size > limits.MAX_TEMPLATE_OUTPUT:
        raise TemplateLimitError(
            f"the template produces more than the limit of {limits.MAX_TEMPLATE_OUTPUT // limits.MIB} MiB of text"
        )


def validate_item_count(count: int) -> None:
    """Raise if a list of `count` items is too long to iterate over. Call this before the list is allocated."""
    if count > limits.MAX_TEMPLATE_STEPS:
        raise _create_step_error()


def _create_step_error() -> TemplateLimitError:
    return TemplateLimitError(
        f"the template takes more than the limit of {limits.MAX_TEMPLATE_STEPS:,} iterations and other steps"
    )
