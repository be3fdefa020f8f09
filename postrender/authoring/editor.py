"""Editing text in the user's editor, through a private temporary file."""

import contextlib
import os
import shlex
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Callable

from postrender.core.errors import CommandError, FileAccessError, PostrenderError, UsageError
from postrender.core.file_io import read_bytes
from postrender.core.warning_scope import StrictModeAbort


def get_editor_command() -> str:
    if command := os.environ.get("VISUAL", "").strip() or os.environ.get("EDITOR", "").strip():
        return command
    raise UsageError("no editor is set; set $VISUAL or $EDITOR, as in `export EDITOR=nano`")


def edit_text(command: str, text: str, save_edit: Callable[[bytes, str], bool]) -> bool:
    """Open `text` with the editor `command`, and return `save_edit(content, path)`, or False if `text` is unchanged.

    The temporary file is removed, unless the user changed it and the editor or `save_edit` then failed.
    """
    # The private directory also protects the editor's swap and backup files.
    directory = tempfile.mkdtemp(prefix="postrender-edit-")
    path, original, keeps_file = os.path.join(directory, "manifests.yaml"), text.encode(), False
    is_written = False
    try:
        with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
            file.write(original)
        is_written = True
        _run_editor(command, path)
        content = read_bytes(path, path)
        return content != original and save_edit(content, path)
    except BaseException as error:
        keeps_file = is_written and os.path.isfile(path) and read_bytes(path, path) != original
        if keeps_file and isinstance(error, StrictModeAbort):
            error = error.error
        if not keeps_file or not isinstance(error, PostrenderError | KeyboardInterrupt | OSError):
            raise
        note = (
            f"The config is unchanged, and your edit is in {path}\n"
            f"To retry, correct that file and run again with VISUAL={shlex.quote(shlex.join(['cp', path]))}. "
            "Then delete it, as it may contain Secrets."
        )
        message = f"{str(error) or 'interrupted'}\n{note}"
        if isinstance(error, PostrenderError):
            raise error.with_message(message) from None
        raise (FileAccessError if isinstance(error, OSError) else KeyboardInterrupt)(message) from None
    finally:
        if not keeps_file:
            shutil.rmtree(directory, ignore_errors=True)


def _run_editor(command: str, path: str) -> None:
    """Run the shell command `command` on `path`, on the controlling terminal if there is one."""
    with contextlib.ExitStack() as stack:
        terminal = None
        with contextlib.suppress(OSError):
            terminal = stack.enter_context(open("/dev/tty", "r+b", buffering=0))
        if terminal:
            # The terminal sends these to the editor too, which decides what they mean.
            for signal_number in (signal.SIGINT, signal.SIGQUIT):
                stack.callback(signal.signal, signal_number, signal.signal(signal_number, lambda *_: None))
        # With `exec`, a signal reaches the editor and not only its shell.
        editor = subprocess.Popen(
            ["/bin/sh", "-c", f'exec env {command} "$@"', "sh", path],
            stdin=terminal or subprocess.DEVNULL,
            stdout=terminal,
        )
        try:
            status = editor.wait()
        except KeyboardInterrupt:
            editor.terminate()
            with contextlib.suppress(subprocess.TimeoutExpired):
                editor.wait(timeout=5)
            editor.kill()
            raise
    if status == -signal.SIGINT:
        raise KeyboardInterrupt
    if status:
        outcome = f"exited with status {status}" if status > 0 else f"was terminated by signal {-status}"
        raise CommandError(f"the editor `{command}` {outcome}, so nothing was captured")
