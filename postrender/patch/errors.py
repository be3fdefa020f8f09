"""The errors of paths and expectations."""

lazy from typing import Self

from postrender.core.errors import PostrenderError, UnmatchedEntryError
lazy from postrender.core.diagnostics import Diagnostic


class NoSuchPathError(UnmatchedEntryError):
    """An error for a path that does not exist in the object."""


class NoMatchError(NoSuchPathError):
    """An error for a filter that matches no item, or whose list is absent. `optional` covers it."""


class ExpectationError(PostrenderError):
    """An error for a failed `expect`, `[only]` or `count`. No option covers it."""

    code = "expectation-failed"

    @classmethod
    def from_message(cls, message: str, path: str = "") -> Self:
        return cls.from_diagnostics([Diagnostic("error", "expectation-failed", message, path=path)])
