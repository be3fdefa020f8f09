"""Termination of a child process when this process dies, even from SIGKILL."""

import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager

# Reads the process ID, then one more line. End of file instead of that line means that the child is orphaned.
_SCRIPT = 'read -r process_id && { read -r line || kill -KILL "$process_id"; }'


@contextmanager
def kill_if_orphaned(includes_group: bool = False) -> Iterator[Callable[[subprocess.Popen[bytes]], None]]:
    """Yield a function that registers one child, which is killed if it outlives this block or this process.

    With `includes_group`, the process group that the child leads is killed.
    """
    children: list[subprocess.Popen[bytes]] = []
    with subprocess.Popen(
        ["/bin/sh", "-c", _SCRIPT],
        bufsize=0,
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    ) as watchdog:
        pipe = watchdog.stdin
        assert pipe is not None

        def register_child(child: subprocess.Popen[bytes]) -> None:
            pipe.write(b"%d\n" % (-child.pid if includes_group else child.pid))
            children.append(child)

        try:
            yield register_child
        finally:
            if children and children[0].poll() is not None:
                pipe.write(b"\n")
