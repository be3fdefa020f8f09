"""Redaction of the warnings of a run that decrypts, wherever in the run they are reported."""

from contextvars import ContextVar
lazy from collections.abc import Callable
lazy from weakref import WeakMethod

lazy from postrender.core.diagnostics import Diagnostic

# The references are weak, so that a long-lived thread does not keep the plaintext of its finished runs.
_REDACTORS: ContextVar[tuple[WeakMethod[Callable[[str], str]], ...]] = ContextVar("warning_redactors", default=())


def add_warning_redactor(redact_text: Callable[[str], str]) -> None:
    """Apply the bound method `redact_text` to each later warning of this thread, while the method's object exists."""
    _REDACTORS.set((*(reference for reference in _REDACTORS.get() if reference()), WeakMethod(redact_text)))


def redact_warning(warning: Diagnostic) -> Diagnostic:
    for reference in _REDACTORS.get():
        if redact_text := reference():
            warning = warning.redact(redact_text)
    return warning
