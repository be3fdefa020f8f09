"""Subprocesses: running them, and terminating them on a timeout or a signal."""

import contextlib
import os
import signal
import subprocess
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextvars import ContextVar
lazy import shutil

from postrender.core.errors import CommandError, MissingProgramError
from postrender.tools.urls import redact_url


class ProgramError(CommandError):
    """The failure of a program, with its `stdout` up to the failure and its exit `status`."""

    def __init__(self, message: str, stdout: str = "", status: int = 0) -> None:
        super().__init__(message)
        self.status = status
        self.stdout = stdout


class Interrupted(KeyboardInterrupt):
    """An interrupt while a program ran, with the program's `stdout` up to then."""

    def __init__(self, stdout: str) -> None:
        super().__init__()
        self.stdout = stdout


class ChildProcesses:
    """The subprocesses of a set of worker threads, which the thread that receives a signal can terminate."""

    def __init__(self) -> None:
        self._children: list[tuple[subprocess.Popen[bytes], bool]] = []
        self.is_stopped = False

    def register_thread(self) -> None:
        """Track each subprocess that the calling thread starts from now on."""
        _CHILDREN.set(self)

    def add(self, child: subprocess.Popen[bytes], is_group_leader: bool) -> None:
        self._children.append((child, is_group_leader))
        if self.is_stopped:
            self.stop()

    @contextlib.contextmanager
    def stop_on_interrupt(self) -> Iterator[None]:
        """Call `stop` when a program of the calling thread is interrupted, as it may be waiting for the workers."""
        with _AWAITED_CHILDREN.set(self):
            yield

    def stop(self) -> None:
        """Send SIGTERM to each running subprocess, and to each that is added later."""
        self.is_stopped = True
        for child, is_group_leader in self._children:
            if child.returncode is None:
                send_signal(child, is_group_leader, signal.SIGTERM)


_CHILDREN: ContextVar[ChildProcesses | None] = ContextVar("children", default=None)
_AWAITED_CHILDREN: ContextVar[ChildProcesses | None] = ContextVar("awaited_children", default=None)
# Each key is a process ID and a command, as a forked worker must not take the child of its parent.
_PRESTARTED_CHILDREN: ContextVar[dict[tuple[object, ...], subprocess.Popen[bytes]]] = ContextVar("prestarted")


def is_thread_stopped() -> bool:
    """Return True if the subprocesses of the calling worker thread are to be terminated."""
    children = _CHILDREN.get()
    return bool(children and children.is_stopped)


def find_program(program: str, purpose: str) -> str:
    """Return the path of `program`. `purpose` completes the error message "install it ..."."""
    path = shutil.which(program)
    if path is None:
        raise MissingProgramError(f"{program} was not found on PATH; install it {purpose}")
    return path


@contextlib.contextmanager
def prestart_program(command: Sequence[str], env: Mapping[str, str]) -> Iterator[None]:
    """Start `command` now, for the first `run_binary` of it in the block. If there is none, kill the process.

    The program must change nothing unless it receives input. Its start-up then overlaps with the caller's work.
    """
    key, children = (os.getpid(), *command), _PRESTARTED_CHILDREN.get({})
    if key in children:
        yield
        return
    with contextlib.suppress(ProgramError):  # `run_binary` reports it.
        children[key] = _start_child(command, env, is_group_leader=False)
    try:
        with _PRESTARTED_CHILDREN.set(children):
            yield
    finally:
        if child := children.pop(key, None):
            with child:
                child.kill()


def _start_child(
    command: Sequence[str], env: Mapping[str, str] | None, is_group_leader: bool
) -> subprocess.Popen[bytes]:
    pipe = subprocess.PIPE
    try:
        return subprocess.Popen(
            command, stdin=pipe, stdout=pipe, stderr=pipe, env=env, start_new_session=is_group_leader
        )
    except (OSError, ValueError) as error:
        raise ProgramError(f"cannot run {os.path.basename(command[0])}: {error}") from None


def run_program(
    command: Sequence[str],
    stdin: str = "",
    env: Mapping[str, str] | None = None,
    timeout: float | None = None,
    grace_seconds: float = 5,
    on_stderr: Callable[[str], object] | None = None,
    on_start: Callable[[subprocess.Popen[bytes]], None] | None = None,
) -> str:
    """Call `run_binary` with UTF-8 text as `stdin`, and return the decoded stdout."""
    return run_binary(command, stdin.encode(), env, timeout, grace_seconds, on_stderr, on_start).decode(
        errors="replace"
    )


def run_binary(
    command: Sequence[str],
    stdin: bytes = b"",
    env: Mapping[str, str] | None = None,
    timeout: float | None = None,
    grace_seconds: float = 5,
    on_stderr: Callable[[str], object] | None = None,
    on_start: Callable[[subprocess.Popen[bytes]], None] | None = None,
) -> bytes:
    """Run `command` and return its stdout. Raise `ProgramError` if it fails.

    With a `timeout`, the program gets its own session: it cannot prompt on the terminal, and its children are
    terminated with it. On an interrupt, it gets SIGTERM and `grace_seconds` to exit. On success, the `on_stderr`
    callback receives its stderr.
    """
    name = os.path.basename(command[0])
    prestarted_child = None if timeout else _PRESTARTED_CHILDREN.get({}).pop((os.getpid(), *command), None)
    child = prestarted_child or _start_child(command, env, is_group_leader=bool(timeout))
    if on_start:
        on_start(child)
    if children := _CHILDREN.get():
        children.add(child, is_group_leader=bool(timeout))
    try:
        output, error_output = child.communicate(stdin, timeout)
    except subprocess.TimeoutExpired:
        _terminate_child(child, is_group_leader=True, grace_seconds=0)
        raise ProgramError(f"{name} did not finish within {timeout:g} s") from None
    except KeyboardInterrupt:
        if awaited_children := _AWAITED_CHILDREN.get():
            awaited_children.stop()
        raise Interrupted(_terminate_child(child, bool(timeout), grace_seconds).decode(errors="replace")) from None
    if child.returncode:
        message = redact_url(error_output.decode(errors="replace").strip()) or f"exited with status {child.returncode}"
        raise ProgramError(
            f"{name}: {message.removeprefix('Error: ')}", output.decode(errors="replace"), child.returncode
        )
    if on_stderr:
        on_stderr(redact_url(error_output.decode(errors="replace")))
    return output


def _terminate_child(child: subprocess.Popen[bytes], is_group_leader: bool, grace_seconds: float) -> bytes:
    """Send SIGTERM to `child`, then SIGKILL after `grace_seconds`, and return its stdout."""
    for signal_number, seconds in ((signal.SIGTERM, grace_seconds), (signal.SIGKILL, 1)):
        send_signal(child, is_group_leader, signal_number)
        with contextlib.suppress(subprocess.TimeoutExpired):
            return child.communicate(timeout=seconds)[0]
    return b""


def send_signal(child: subprocess.Popen[bytes], is_group_leader: bool, signal_number: int) -> None:
    # macOS raises PermissionError for a group whose only process has exited.
    with contextlib.suppress(ProcessLookupError, PermissionError):
        if is_group_leader:
            os.killpg(child.pid, signal_number)
        else:
            child.send_signal(signal_number)
