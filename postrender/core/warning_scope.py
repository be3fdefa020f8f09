"""The destination of the warnings of one command or one library call, and strict mode."""

from contextvars import ContextVar
from threading import RLock
lazy from collections.abc import Callable
lazy from types import TracebackType

from postrender.core.diagnostics import Diagnostic
from postrender.core.errors import PostrenderError, WarningState

_SCOPE: ContextVar[WarningScope | None] = ContextVar("warning_scope", default=None)
_LATE_WARNING_SUFFIX = " (strict mode: changes were already made, and were not undone)"


class StrictModeAbort(Exception):
    """Ends the scope, which raises `error`. It is no `PostrenderError`, so that no handler recovers from it."""

    def __init__(self, error: PostrenderError) -> None:
        self.error = error


class WarningScope:
    """A context manager that passes each distinct warning to `handler`, from one thread at a time.

    With `is_strict`, the warnings are held back, and become an error at the next checkpoint or at the end of the scope.
    An error at the `warn` call would interrupt a rollback. A scope covers the current `contextvars` context or, with
    `is_process_wide`, every thread.
    """

    _process_scope: WarningScope | None = None

    def __init__(
        self, handler: Callable[[Diagnostic], object], is_strict: bool = False, is_process_wide: bool = False
    ) -> None:
        self._handler = handler
        self._is_strict = is_strict
        self._is_process_wide = is_process_wide
        self._warnings: dict[str, Diagnostic] = {}
        self._has_changes = False
        self._lock = RLock()

    @classmethod
    def get_current(cls) -> WarningScope | None:
        return _SCOPE.get() or cls._process_scope

    def __enter__(self) -> None:
        self._token = _SCOPE.set(self)
        WarningState.get_scope = WarningScope.get_current
        if self._is_process_wide:
            WarningScope._process_scope = self

    def __exit__(self, _: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        _SCOPE.reset(self._token)
        if self._is_process_wide:
            WarningScope._process_scope = None
        if not self._is_strict or not self._warnings:
            return
        if error is None or isinstance(error, StrictModeAbort):
            raise self._create_error() from None
        for warning in self._warnings.values():
            self._handler(warning)

    def report(self, warning: Diagnostic) -> None:
        with self._lock:
            if (text := str(warning)) not in self._warnings:
                self._warnings[text] = warning
                if not self._is_strict:
                    self._handler(warning)

    def run_checkpoint(self, starts_change: bool) -> None:
        """Abort if there is a warning in strict mode. The output that describes an earlier change is not aborted."""
        if self._is_strict and self._warnings and (starts_change or not self._has_changes):
            raise StrictModeAbort(self._create_error())
        self._has_changes |= starts_change

    def _create_error(self) -> PostrenderError:
        suffix = _LATE_WARNING_SUFFIX if self._has_changes else ""
        return PostrenderError.from_diagnostics(
            [
                Diagnostic("error", item.code, item.message + suffix, item.origin, item.identity, item.path)
                for item in self._warnings.values()
            ]
        )
