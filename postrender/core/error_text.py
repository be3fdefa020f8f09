"""Errors and warnings that are stored as text while a run continues, and are reported together at its end."""

lazy from collections.abc import Callable, Sequence

from postrender.core.errors import InputError, PostrenderError, emit_warning
lazy from postrender.core.diagnostics import Code, Diagnostic
lazy from postrender.core.origin import Origin


class ErrorText(str):
    """The message of an error, with its records. Any string operation, such as a redaction, drops the records."""

    diagnostics: tuple[Diagnostic, ...]

    @classmethod
    def from_error(cls, error: PostrenderError) -> ErrorText:
        text = cls(error)
        text.diagnostics = error.diagnostics
        return text


def combine_error_texts(texts: Sequence[str]) -> PostrenderError:
    """Return one error with the records of all `texts`. A plain string becomes one `invalid-input` record."""
    errors = [text if isinstance(text, ErrorText) else InputError(text) for text in texts]
    return PostrenderError.from_diagnostics([item for error in errors for item in error.diagnostics], "\n".join(texts))


def locate_text(message: str, origin: Origin, resource: object = None) -> ErrorText:
    """Return `message` with `origin` and `resource` as a prefix, and as fields of its record."""
    diagnostics = combine_error_texts([message]).set_location(origin, resource).diagnostics
    return ErrorText.from_error(PostrenderError.from_diagnostics(diagnostics))


def redact_error_text(text: str, redact_text: Callable[[str], str]) -> ErrorText:
    """Return `text` with `redact_text` applied to it and to its records."""
    return ErrorText.from_error(combine_error_texts([text]).redact(redact_text))


def warn_with_location(code: Code, text: str) -> None:
    """Report `text` as a warning with `code`. If it is an `ErrorText`, each of its records keeps its location."""
    for item in combine_error_texts([text]).diagnostics:
        emit_warning(Diagnostic("warning", code, item.message, item.origin, item.identity, item.path))
