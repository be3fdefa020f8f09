"""Standard input and output."""

import os

from postrender.core.errors import FileAccessError, UsageError, abort_if_warned
from postrender.core.file_io import encode_chunks, read_with_limit
lazy from postrender.cli.messages import is_json_format


def read_stdin(source: str) -> bytes:
    """Return all of stdin. `source` is its name in an error."""
    if os.isatty(0):
        raise UsageError("stdin is a terminal; pipe manifests in, as in `helm template web ./chart | postrender`")
    try:
        os.set_blocking(0, True)
        with open(0, "rb", closefd=False) as stdin:
            return read_with_limit(stdin, source)
    except OSError as error:
        raise FileAccessError(f"cannot read stdin: {error.strerror}") from None


def write_stdout(*texts: str) -> None:
    abort_if_warned(starts_change=False)
    write_report(*texts)


def write_report(*texts: str) -> None:
    """Write `texts` to stdout, even if a warning will fail the run in strict mode."""
    try:
        os.set_blocking(1, True)
        with open(1, "wb", buffering=1 << 16, closefd=False) as stdout:
            stdout.writelines(chunk for text in texts for chunk in encode_chunks(text))
    except OSError as error:
        raise FileAccessError(f"cannot write the output, which is now incomplete: {error.strerror}") from None


def is_color_enabled() -> bool:
    return os.isatty(1) and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def show_progress(line: str) -> None:
    """Replace the progress line with `line`, if stderr is a terminal. An empty `line` clears it."""
    if os.isatty(2) and not is_json_format():
        os.write(2, f"\r\x1b[K{line}".encode())
