"""Access to the user's stderr under Helm, which discards the stderr of a post-renderer."""

import ctypes
import fcntl
import os
import re
import stat
import sys

# An upper bound on the length of Helm's final error message.
_PADDING_BYTES = 320
# Linux system call numbers. `os.pidfd_open` is absent from a Python that was built with older kernel headers.
_SYS_PIDFD_OPEN = 434
_SYS_PIDFD_GETFD = 438


def _invoke_syscall(number: int, *arguments: int) -> int:
    """Return the result of the Linux system call `number`, or raise OSError."""
    result: int = ctypes.CDLL(None, use_errno=True).syscall(*map(ctypes.c_long, (number, *arguments)))
    if result < 0:
        raise OSError(ctypes.get_errno(), f"system call {number} failed")
    return result


def _duplicate_helm_stderr() -> int:
    """Duplicate Helm's stderr with pidfd_getfd. Only this works for a socket, and shares a file's offset."""
    if sys.platform != "linux":
        raise OSError("pidfd_getfd needs Linux")
    pidfd = _invoke_syscall(_SYS_PIDFD_OPEN, os.getppid(), 0)
    try:
        return _invoke_syscall(_SYS_PIDFD_GETFD, pidfd, 2, 0)
    finally:
        os.close(pidfd)


def _reopen_helm_stderr() -> int:
    """Open Helm's stderr through /proc, for appending."""
    proc_directory = f"/proc/{os.getppid()}"
    descriptor = os.open(f"{proc_directory}/fd/2", os.O_WRONLY | os.O_APPEND | os.O_NONBLOCK)
    fcntl.fcntl(descriptor, fcntl.F_SETFL, os.O_APPEND)
    with open(f"{proc_directory}/fdinfo/2") as fdinfo:
        flags = re.findall(r"flags:\s*(\d+)", fdinfo.read())
    if stat.S_ISREG(os.fstat(descriptor).st_mode) and not int(flags[0], 8) & os.O_APPEND:
        # After `2>log`, Helm writes at its own file offset. The padding keeps it from overwriting the message.
        os.write(descriptor, b" " * _PADDING_BYTES + b"\n")
    return descriptor


def _open_terminal() -> int:
    return os.open("/dev/tty", os.O_WRONLY)


STDERR_OPENERS = (_duplicate_helm_stderr, _reopen_helm_stderr, _open_terminal)
"""In order of preference. Each returns a file descriptor, or raises OSError."""
