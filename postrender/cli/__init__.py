"""The command line: the entry point, and the conversion of exceptions to messages and exit statuses."""

import _signal as signal  # type: ignore[import-not-found]  # The enums of `signal` take 1 ms to import.
import gc
import sys
lazy import os
lazy import traceback
lazy from typing import NoReturn

from postrender.core import errors
from postrender.core.errors import PostrenderError, UsageError
lazy from postrender.cli import libyaml_loader
lazy from postrender.cli.messages import print_error, print_warning, select_error_format
lazy from postrender.cli.parser import parse_command_line
lazy from postrender.cli.run_build import build_to_chunks
lazy from postrender.cli.run_filter import filter_stdin
lazy from postrender.cli.streams import write_stdout
lazy from postrender.config.settings import Settings
lazy from postrender.core.warning_scope import WarningScope


def main() -> NoReturn:
    # A build allocates many objects and few reference cycles, and the process is short-lived.
    gc.disable()
    for signal_number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(signal_number) != signal.SIG_IGN:
            signal.signal(signal_number, signal.default_int_handler)
    # The lambda defers the import of `print_warning` to the first warning.
    errors.set_warning_handler(lambda diagnostic: print_warning(diagnostic))
    libyaml_loader.load_libyaml_only()
    os._exit(run(sys.argv[1:]))


def run(arguments: list[str]) -> int:
    """Run the command line `arguments` and return the exit status. Any failure prints one message."""
    failure_status = 1
    try:
        if (status := _run_without_argparse(arguments)) is not None:
            return status
        select_error_format(arguments)
        command, options = parse_command_line(arguments)
        # With `diff --exit-code`, 1 means that there are changes.
        failure_status = 3 if getattr(options, "exit_code", False) else 1
        if not options.strict:
            return int(command.run(options))
        with WarningScope(print_warning, is_strict=True, is_process_wide=True):
            return int(command.run(options))
    except SystemExit:  # argparse has printed --help or --version.
        sys.stdout.flush()
        return 0
    except PostrenderError as error:
        failure, status = error, 2 if isinstance(error, UsageError) else failure_status
    except KeyboardInterrupt as interrupt:
        failure, status = errors.InterruptError(str(interrupt) or "interrupted"), 130
    except OSError as error:
        failure, status = errors.FileAccessError(str(error)), failure_status
    except (MemoryError, RecursionError) as error:
        failure, status = errors.LimitError(str(error) or "out of memory"), failure_status
    except Exception as error:
        failure, status = errors.InternalError(_format_internal_error(error)), failure_status
    select_error_format(arguments)
    print_error(failure)
    return status


def _run_without_argparse(arguments: list[str]) -> int | None:
    """Run a call with no option, one config, or `build` with only locations. Return None for any other call.

    These calls skip argparse, which would add a fifth to their time.
    """
    settings = Settings()
    if (paths := _parse_config_arguments(arguments)) is not None:
        return filter_stdin(paths, settings)
    if arguments[0] == "build" and all(argument[:1] not in ("", "-") for argument in arguments):
        write_stdout(*build_to_chunks(arguments[1:], settings))
        return 0
    return None


def _format_internal_error(error: Exception) -> str:
    """Return a message with the type and location of `error`, but not its text, which may contain a Secret's value."""
    frames = [
        f"{os.path.basename(frame.filename)}:{frame.lineno}" for frame in traceback.extract_tb(error.__traceback__)
    ]
    return f"internal error: {type(error).__name__} at {' < '.join(frames[:-4:-1])}; please report it"


def _parse_config_arguments(arguments: list[str]) -> list[str] | None:
    """Return the config paths if `arguments` are empty or specify only one config, or else None."""
    if len(arguments) == 1 and arguments[0].startswith("--config="):
        arguments = arguments[0].split("=", 1)
    is_config = len(arguments) == 2 and arguments[0] in ("-f", "--config") and arguments[1][:1] not in ("", "-")
    return arguments[1:] if is_config or not arguments else None
