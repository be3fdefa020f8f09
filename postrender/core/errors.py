"""The errors and warnings that postrender raises, and functions that format their messages."""

from abc import abstractmethod
lazy import warnings
lazy from collections.abc import Callable, Iterable, Sequence
lazy from difflib import get_close_matches
lazy from typing import Any, Self

lazy from postrender.core.diagnostics import Code, Diagnostic
lazy from postrender.core.origin import Origin
lazy from postrender.core.warning_log import log_warning
lazy from postrender.core.warning_redaction import redact_warning

# Longer strings are truncated before a fuzzy comparison, which takes quadratic time.
_MAX_COMPARED_LENGTH = 200
# helm and kubectl pass on the API server's refusal of a server-side apply only as this text.
FIELD_CONFLICT_TEXT = "Apply failed with"
FIELD_CONFLICT_HINT = "To take those fields over, pass --force-conflicts (force_conflicts=True)."


class PostrenderError(Exception):
    """The base class of every expected failure. `str(error)` is the message for the user.

    It is abstract: raise the subclass that has the right `code`, or combine records with `from_diagnostics`.
    """

    _diagnostics: tuple[Diagnostic, ...] = ()
    _described_message: str | None = None
    """The value of `str(self)` that `_diagnostics` correspond to."""

    @classmethod
    def from_diagnostics(cls, diagnostics: Sequence[Diagnostic], message: str = "") -> Self:
        """Create an error for `diagnostics`. `message` defaults to one line for each record."""
        message = message or "\n".join(map(str, diagnostics))
        return cls(message)._replace_content(message, diagnostics)

    @property
    @abstractmethod
    def code(self) -> Code:
        """The class of problem. For an error that combines records, this is the code of the first."""
        return self._diagnostics[0].code if self._diagnostics else "internal-error"

    @property
    def diagnostics(self) -> tuple[Diagnostic, ...]:
        """One record for each problem."""
        # Assigning `args` invalidates the stored records, which could contain text that was redacted since.
        if self._described_message == str(self):
            return self._diagnostics
        return (Diagnostic("error", self.code, str(self)),)

    def add_context(self, context: object) -> Self:
        """Prefix the message with `context`: the `Origin`, `Resource` or label that was being processed."""
        return self._replace_content(f"{context}: {self}", [item.add_context(context) for item in self.diagnostics])

    def set_location(self, origin: Origin | str, resource: object = None) -> Self:
        """Store `origin`, or a file name, and `resource` in each record, for a message that already names them."""
        origin = Origin(origin) if isinstance(origin, str) else origin
        return self._replace_content(str(self), [item.with_location(origin, resource) for item in self.diagnostics])

    def add_suffix(self, suffix: str) -> Self:
        """Append `suffix` to the message and to the message of each record."""
        diagnostics = [item.with_message(item.message + suffix) for item in self.diagnostics]
        return self._replace_content(f"{self}{suffix}", diagnostics)

    def with_message(self, message: str) -> PostrenderError:
        """Return a new error that has `message` and the code of this error, but neither its class nor its records."""
        return PostrenderError.from_diagnostics([Diagnostic("error", self.code, message)])

    def redact(self, redact_text: Callable[[str], str]) -> Self:
        """Apply `redact_text` to the message and to each record."""
        return self._replace_content(redact_text(str(self)), [item.redact(redact_text) for item in self.diagnostics])

    def _replace_content(self, message: str, diagnostics: Iterable[Diagnostic]) -> Self:
        self.args = (message,)
        self._described_message = message
        self._diagnostics = tuple(diagnostics)
        return self

    def __reduce__(self) -> tuple[object, ...]:
        """Support `pickle` and `copy` without calling `__init__`, whose parameters differ between subclasses."""
        return _allocate_error, (type(self), self.args), self.__dict__


def _allocate_error(error_class: type[PostrenderError], args: tuple[object, ...]) -> PostrenderError:
    return error_class.__new__(error_class, *args)


class UsageError(PostrenderError):
    """The command line or the arguments of a call are invalid."""

    code = "invalid-usage"


class InputError(PostrenderError):
    """A manifest, a chart, a values file or a Flux object is invalid or absent."""

    code = "invalid-input"


class ConfigError(PostrenderError):
    """A config, or a file that it names, is invalid or absent."""

    code = "invalid-config"


class UnmatchedEntryError(PostrenderError):
    """The object, path or text that a config entry selects does not exist."""

    code = "unmatched-entry"


class ValidationError(PostrenderError):
    """The result violates a schema or a rule."""

    code = "validation-failed"


class UnresolvedVariableError(PostrenderError):
    """A variable was not replaced."""

    code = "unresolved-variable"


class EncryptedValueError(PostrenderError):
    """A value that is needed as plaintext is encrypted."""

    code = "encrypted-value"


class LimitError(PostrenderError):
    """A size, depth or time limit was exceeded."""

    code = "limit-exceeded"


class IncompleteResultError(PostrenderError):
    """A part of the input could not be processed."""

    code = "incomplete-result"


class MissingProgramError(PostrenderError):
    """A required program is absent, or has an unsupported version."""

    code = "missing-program"


class CommandError(PostrenderError):
    """A program failed, or printed invalid output."""

    @property
    def code(self) -> Code:
        return "conflict" if FIELD_CONFLICT_TEXT in str(self) else "command-failed"


class DownloadError(PostrenderError):
    """A request to a registry, a git server or a URL failed."""

    code = "download-failed"


class ClusterError(PostrenderError):
    """The cluster refused a request, or is not in the expected state."""

    @property
    def code(self) -> Code:
        return "conflict" if FIELD_CONFLICT_TEXT in str(self) else "cluster-error"


class ConflictError(PostrenderError):
    """Another run, tool or field manager owns or has changed what this run would change."""

    code = "conflict"


class FileAccessError(PostrenderError):
    """The operating system refused to read or write a file or a stream."""

    code = "io-error"


class InterruptError(PostrenderError):
    """A signal ended a command. The library raises `KeyboardInterrupt` instead."""

    code = "interrupted"


class InternalError(PostrenderError):
    """postrender itself failed."""

    code = "internal-error"


class PostrenderWarning(UserWarning):
    """A problem that does not stop the run."""


class WarningState:
    """The process-wide state of warnings. A run with no warning and no `WarningScope` imports nothing for them."""

    get_scope: Callable[[], Any] = lambda: None
    """Returns the current `WarningScope`, if any. The first scope installs it."""
    handler: Callable[[Diagnostic], None] | None = None
    reported_messages: frozenset[str] = frozenset()


def set_warning_handler(handler: Callable[[Diagnostic], None]) -> None:
    """Send each distinct warning to `handler` once, instead of to the `warnings` module."""
    WarningState.handler = handler


def warn(code: Code, message: str, *contexts: object) -> None:
    """Report a warning. `contexts` are the `Origin` and the `Resource` that it is about, where known."""
    warning = Diagnostic("warning", code, message)
    for context in reversed(contexts):
        warning = warning.add_context(context)
    emit_warning(warning)


def emit_warning(warning: Diagnostic) -> None:
    """Report `warning` to the current `WarningScope`, or else to the handler, or else as a `PostrenderWarning`."""
    warning = redact_warning(warning)
    message = str(warning)
    log_warning(message)
    if scope := WarningState.get_scope():
        scope.report(warning)
    elif WarningState.handler is None:
        warnings.warn(message, PostrenderWarning, stacklevel=3)
    elif message not in WarningState.reported_messages:
        WarningState.reported_messages |= {message}
        WarningState.handler(warning)


def abort_if_warned(starts_change: bool = True) -> None:
    """In strict mode, abort the run if there was a warning. Call this before each change to a file or a cluster."""
    if scope := WarningState.get_scope():
        scope.run_checkpoint(starts_change)


def create_empty_option_error(name: str) -> UsageError:
    """Create the error for the empty option `name`. Its default could select another namespace, cluster or release."""
    return UsageError(f"{name} is empty; is a variable unset? Give it a value, or leave it out")


def find_closest_matches(word: str, candidates: Iterable[str], count: int = 1, cutoff: float = 0.6) -> list[str]:
    """Return up to `count` of `candidates` whose similarity to `word` is at least `cutoff`, most similar first."""
    by_lowercase = {candidate.lower()[:_MAX_COMPARED_LENGTH]: candidate for candidate in candidates}
    matches = get_close_matches(word.lower()[:_MAX_COMPARED_LENGTH], by_lowercase, count, cutoff)
    return [by_lowercase[match] for match in matches]


def format_suggestion(word: str, candidates: Iterable[str]) -> str:
    """Return a "did you mean" clause to append to a message, or "" if none of `candidates` is similar to `word`."""
    return "".join(f"; did you mean {match!r}?" for match in find_closest_matches(word, candidates))


def escape_control_characters(text: str) -> str:
    """Escape each control character in `text` except newline and tab, so that a terminal does not interpret it."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() or char in "\n\t" else ascii(char)[1:-1] for char in text)


def format_pointer(path: Iterable[object]) -> str:
    """Format `path` with slashes, as in /spec/containers/0."""
    return "/" + "/".join(map(str, path))


def format_truncated_list(names: Sequence[object], max_count: int = 20) -> str:
    """Join the first `max_count` of `names` with commas, followed by the number that were omitted."""
    omitted_count = len(names) - max_count
    return ", ".join(map(str, names[:max_count])) + (f" and {omitted_count} more" if omitted_count > 0 else "")
