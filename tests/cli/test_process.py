"""The command as a process: help, usage errors, standard streams and signals."""

import os
import pty
import signal
import subprocess

import pytest

from postrender.cli.parser import COMMANDS
from tests.support import COMMAND, create_config_map, get_cli_error, run_cli

FILTER_COMMAND = [*COMMAND, "--mirror=a=b"]
LARGE_MANIFEST = create_config_map(k="x" * 1_000_000).encode()


@pytest.mark.parametrize("command", ["", *COMMANDS])
def test_help_of_each_command_has_example(command):
    assert f"postrender {command}".strip() in run_cli(*command.split(), "--help").partition("example:")[2]


def test_help_lists_everyday_options_before_advanced_group():
    everyday_help, _, advanced_help = run_cli("deploy", "--help").partition("\nadvanced:\n")
    assert "  --dry-run" in everyday_help
    assert "  --load-restrictor" in advanced_help


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [(["--bogus"], "--bogus"), (["biuld"], "did you mean 'build'"), (["-n", "x", "--mirror=a=b"], "--from-cluster")],
)
def test_invalid_arguments_exit_with_usage_error(arguments, expected_message):
    assert expected_message in get_cli_error(*arguments, status=2)


def test_binary_stdin_reports_encoding():
    assert "not UTF-8" in get_cli_error("--var=A=b", stdin=bytes(range(255, -1, -1)))


def test_terminal_as_stdin_is_usage_error():
    pty_master, pty_slave = pty.openpty()
    result = subprocess.run(FILTER_COMMAND, stdin=pty_slave, capture_output=True, text=True, timeout=60, check=False)
    os.close(pty_master)
    os.close(pty_slave)
    assert (result.returncode, result.stdout) == (2, "")
    assert "stdin is a terminal" in result.stderr


def open_broken_pipe():
    reader, writer = os.pipe()
    os.close(reader)
    return writer


def open_full_device():
    return os.open("/dev/full", os.O_WRONLY)


@pytest.mark.parametrize(
    ("open_stdout", "expected_cause"), [(open_broken_pipe, b"Broken pipe"), (open_full_device, b"No space left")]
)
def test_unwritable_stdout_fails_with_cause(open_stdout, expected_cause):
    stdout = open_stdout()
    result = subprocess.run(FILTER_COMMAND, input=LARGE_MANIFEST, stdout=stdout, stderr=subprocess.PIPE, check=False)
    os.close(stdout)
    assert result.returncode == 1
    assert result.stderr.startswith(b"postrender: cannot write the output")
    assert expected_cause in result.stderr


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_signal_while_reading_exits_with_130(signal_number):
    def restore_default_handler():
        signal.signal(signal_number, signal.SIG_DFL)

    pipe = subprocess.PIPE
    with subprocess.Popen(
        FILTER_COMMAND, stdin=pipe, stdout=pipe, stderr=pipe, preexec_fn=restore_default_handler
    ) as process:
        process.stdin.write(
            LARGE_MANIFEST
        )  # Exceeds the pipe buffer, so this returns only after the process starts reading.
        process.stdin.flush()
        process.send_signal(signal_number)
        assert process.communicate(timeout=60) == (b"", b"postrender: interrupted\n")
    assert process.returncode == 130
