"""Running a user's program as a filter, with a limit on its output and a check that it read its input."""

import os
import selectors
import signal
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from io import FileIO
from typing import NamedTuple

from postrender.core.errors import CommandError
from postrender.core.file_io import validate_size
from postrender.tools import process
from postrender.tools.watchdog import kill_if_orphaned

_CHUNK_BYTES = 1 << 16
_GRACE_SECONDS = 2
_POLL_SECONDS = 0.01


class FilterResult(NamedTuple):
    status: int
    """The exit status, or the negated number of the signal that killed the program."""
    stdout: bytes
    stderr: bytes
    unread_byte_count: int
    """The number of bytes of stdin that the program did not read."""


def run_filter(command: Sequence[str], stdin: bytes, env: Mapping[str, str]) -> FilterResult:
    """Run `command` in a new session. Raise OSError if it cannot start.

    If the program fails, or this process is interrupted or killed, the program's process group is terminated.
    """
    with ExitStack() as stack:
        # This process keeps the read end open, to find out afterwards whether input is left in the pipe.
        read_descriptor, write_descriptor = os.pipe()
        reader = stack.enter_context(open(read_descriptor, "rb", buffering=0))
        writer = stack.enter_context(open(write_descriptor, "wb", buffering=0))
        register_child = stack.enter_context(kill_if_orphaned(includes_group=True))
        pipe = subprocess.PIPE
        child = stack.enter_context(
            subprocess.Popen(command, stdin=reader, stdout=pipe, stderr=pipe, env=env, start_new_session=True)
        )
        try:
            register_child(child)
            stdout, stderr, unwritten_count = _exchange_data(child, writer, stdin)
        except BaseException:
            _terminate_group(child)
            raise
        writer.close()
        os.set_blocking(read_descriptor, False)
        result = FilterResult(child.wait(), stdout, stderr, unwritten_count + len(reader.read() or b""))
        if result.status or result.unread_byte_count:
            _terminate_group(child)
        return result


def _exchange_data(child: subprocess.Popen[bytes], writer: FileIO, stdin: bytes) -> tuple[bytes, bytes, int]:
    """Write `stdin` to `writer` until `child` ends. Return its stdout, its stderr and the count of unwritten bytes.

    A daemon that `child` started, such as a key agent, may keep stderr open, so the end of stderr is not awaited.
    """
    assert child.stdout
    assert child.stderr
    stdout, stderr, unwritten = bytearray(), bytearray(), memoryview(stdin)
    os.set_blocking(writer.fileno(), False)
    with selectors.DefaultSelector() as selector:
        selector.register(writer, selectors.EVENT_WRITE)
        selector.register(child.stdout, selectors.EVENT_READ, stdout)
        selector.register(child.stderr, selectors.EVENT_READ, stderr)
        while True:
            if process.is_thread_stopped():
                raise CommandError("the command was interrupted")
            status = child.poll()
            events = selector.select(_POLL_SECONDS if status is None or child.stdout in selector.get_map() else 0)
            # After a success, a subprocess of `child` may still be writing the output.
            if not events and status is not None and (status or child.stdout not in selector.get_map()):
                return bytes(stdout), bytes(stderr), len(unwritten)
            for key, _ in events:
                if key.fileobj is writer:
                    unwritten = unwritten[writer.write(unwritten[:_CHUNK_BYTES]) or 0 :]
                    if not unwritten:
                        selector.unregister(writer)
                        writer.close()
                elif chunk := os.read(key.fd, _CHUNK_BYTES):
                    key.data.extend(chunk)
                    validate_size(key.data, "stdout" if key.data is stdout else "stderr")
                else:
                    selector.unregister(key.fileobj)


def _terminate_group(child: subprocess.Popen[bytes]) -> None:
    """Send SIGTERM to the process group of `child`, and SIGKILL once `child` has exited or had time to."""
    try:
        process.send_signal(child, True, signal.SIGTERM)
        with suppress(subprocess.TimeoutExpired):
            child.wait(_GRACE_SECONDS)
    finally:
        process.send_signal(child, True, signal.SIGKILL)
