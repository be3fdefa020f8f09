"""Printing an error or a warning."""

import os
lazy import json
lazy from collections.abc import Callable, Iterable

from postrender.core.errors import PostrenderError, escape_control_characters
lazy from postrender.cli.helm_stderr import STDERR_OPENERS
lazy from postrender.core.diagnostics import Diagnostic


class _OutputState:
    is_json = False


def select_error_format(arguments: list[str]) -> None:
    """Apply the last `--error-format` in `arguments`. This precedes argparse, whose errors have the format too."""
    options = arguments[: arguments.index("--")] if "--" in arguments else arguments
    formats = [
        option.partition("=")[2] or next_argument
        for option, next_argument in zip(options, [*options[1:], ""], strict=False)
        if option.partition("=")[0] == "--error-format"
    ]
    _OutputState.is_json = formats[-1:] == ["json"]


def is_json_format() -> bool:
    """Return True if stderr must contain only JSON records."""
    return _OutputState.is_json


def print_error(error: PostrenderError) -> None:
    _write_stderr(_format_records(error.diagnostics) if is_json_format() else _format_text(str(error)))


def print_warning(diagnostic: Diagnostic) -> None:
    """Print `diagnostic`. Helm 3 discards the stderr of a post-renderer that succeeds."""
    text = _format_records([diagnostic]) if is_json_format() else _format_text(f"warning: {diagnostic}")
    _write_stderr(text, uses_helm_stderr=_is_parent_helm())


def print_message(message: str) -> None:
    """Print `message`, which is neither an error nor a warning, unless the format is JSON."""
    if not is_json_format():
        _write_stderr(_format_text(message))


def _format_text(message: str) -> str:
    return f"postrender: {escape_control_characters(message)}\n"


def _format_records(diagnostics: Iterable[Diagnostic]) -> str:
    return "".join(f"{json.dumps(diagnostic.to_dict())}\n" for diagnostic in diagnostics)


def _is_parent_helm() -> bool:
    """Return True if the parent process is named `helm` or `helm3`. Helm 3 sets no variable for a post-renderer."""
    try:
        with open(f"/proc/{os.getppid()}/comm", "rb") as file:
            return file.read().strip() in (b"helm", b"helm3") and "HELM_PLUGIN_NAME" not in os.environ
    except OSError:
        return False


def _write_stderr(text: str, uses_helm_stderr: bool = False) -> None:
    """Write `text` to stderr or, under Helm 4 or with `uses_helm_stderr`, to the first of `STDERR_OPENERS`."""
    openers: tuple[Callable[[], int], ...] = (lambda: os.dup(2),)
    if uses_helm_stderr or os.environ.get("HELM_PLUGIN_NAME") == "postrender":
        openers = (*STDERR_OPENERS, *openers)
    for open_descriptor in openers:
        try:
            with open(open_descriptor(), "wb") as file:
                file.write(text.encode(errors="backslashreplace"))
        except OSError:
            continue
        return
