"""A `kubectl proxy` process, which serves the cluster's API with kubectl's credentials on a private Unix socket."""

import os
import selectors
import signal
import subprocess
import tempfile
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
lazy import socket
lazy from typing import IO

from postrender.tools.process import ProgramError, send_signal
from postrender.tools.urls import redact_url
from postrender.tools.watchdog import kill_if_orphaned

_START_TIMEOUT_SECONDS = 20
_REQUEST_TIMEOUT_SECONDS = 120
_MAX_SOCKET_PATH_BYTES = 103  # The limit of macOS. That of Linux is 107.


class KubectlProxy:
    def __init__(self, child: subprocess.Popen[bytes], stderr: IO[bytes], socket_path: str) -> None:
        self._child = child
        self._stderr = stderr
        self._socket_path = socket_path
        self._mutex = threading.Lock()
        self._is_ready: bool | None = None

    def connect(self) -> socket.socket:
        """Wait until the proxy has started, and return a new connection to it."""
        if self._child.returncode is not None and self._is_ready is not False:
            raise ProgramError("kubectl proxy has exited")
        with self._mutex:
            if self._is_ready is None:
                self._is_ready = self._wait_until_ready()
        if not self._is_ready:
            raise ProgramError(f"kubectl proxy did not start: {self._read_stderr() or 'it printed no error'}")
        connection = socket.socket(socket.AF_UNIX)
        try:
            connection.settimeout(_REQUEST_TIMEOUT_SECONDS)
            connection.connect(self._socket_path)
        except OSError:
            connection.close()
            raise
        return connection

    def _wait_until_ready(self) -> bool:
        stdout = self._child.stdout
        assert stdout is not None
        with selectors.DefaultSelector() as selector:
            selector.register(stdout, selectors.EVENT_READ)
            while selector.select(_START_TIMEOUT_SECONDS) and (line := stdout.readline()):
                if line.startswith(b"Starting to serve"):
                    return True
        return False

    def _read_stderr(self) -> str:
        if self._stderr.closed:
            return ""
        self._stderr.seek(0)
        return redact_url(self._stderr.read().decode(errors="replace").strip())


@contextmanager
def start_proxy(kubectl_command: Sequence[str], env: Mapping[str, str], is_detached: bool) -> Iterator[KubectlProxy]:
    """Start the proxy without waiting for it, and kill it when the block exits.

    With `is_detached`, it has its own session, so it survives Ctrl-C, but a credential plugin cannot use the terminal.
    """
    # Only the current user can enter the directory, and so use the proxy's credentials.
    with tempfile.TemporaryDirectory(prefix="postrender-") as directory, tempfile.TemporaryFile() as stderr:
        socket_path = os.path.join(directory, "api")
        if len(os.fsencode(socket_path)) > _MAX_SOCKET_PATH_BYTES:
            raise ProgramError("the temporary directory's path is too long for a socket; set TMPDIR to a shorter one")
        # Without --append-server-path, the proxy drops the path by which a gateway's URL selects the cluster.
        command = [*kubectl_command, "proxy", "--append-server-path", f"--unix-socket={socket_path}"]
        with (
            kill_if_orphaned(includes_group=is_detached) as register_child,
            subprocess.Popen(
                command,
                bufsize=0,
                stdin=subprocess.DEVNULL if is_detached else None,
                stdout=subprocess.PIPE,
                stderr=stderr,
                env=env,
                start_new_session=is_detached,
            ) as child,
        ):
            try:
                register_child(child)
                yield KubectlProxy(child, stderr, socket_path)
            finally:
                send_signal(child, is_detached, signal.SIGKILL)
