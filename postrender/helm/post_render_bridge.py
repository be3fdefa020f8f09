"""A post-renderer for Helm that runs in this process, with no plugin installed.

Helm starts a shell that passes the manifests through two named pipes. So they are never written to disk, a config may
be Python data, and an error reaches the caller although Helm 4 discards a post-renderer's stderr.
"""

import json
import os
import tempfile
import threading
from collections.abc import Callable
from pathlib import Path

from postrender.helm.client import Helm
from postrender.tools.process import ChildProcesses, ProgramError

_PLUGIN = "postrender-bridge"
# `done` is created only after the whole output is written, so that partial output is never a success.
_SCRIPT = 'cat >"$0/in" && cat "$0/out" && test -e "$0/done"'


def run_with_post_renderer(
    helm: Helm, run: Callable[..., str], render: Callable[[bytes], str], is_chart_local: bool
) -> str:
    """Call `run(*flags, env=...)` with the flags and variables that make `render` the post-renderer of `helm`."""
    with tempfile.TemporaryDirectory(prefix="postrender-") as temporary_directory:
        directory = Path(temporary_directory)
        flags = [f"--post-renderer-args={argument}" for argument in ("-c", _SCRIPT, temporary_directory)]
        env = {}
        if helm.major == 3:
            flags.append("--post-renderer=sh")
        else:
            flags.append(f"--post-renderer={_PLUGIN}")
            env["HELM_PLUGINS"] = _write_plugin(directory)
            if is_chart_local:
                # Only a download needs the user's plugins and cache, and it takes a `helm env` to locate them.
                env["HELM_CACHE_HOME"] = str(directory / "cache")
            else:
                env["HELM_PLUGINS"] += os.pathsep + helm.plugin_directories
                env |= _get_cache_environment(helm, directory)
        server = _BridgeServer(directory, render)
        server.start()
        try:
            with server.children.stop_on_interrupt():
                return run(*flags, env=env)
        except ProgramError:
            if server.error:
                raise server.error from None
            raise
        finally:
            server.stop()


def _get_cache_environment(helm: Helm, directory: Path) -> dict[str, str]:
    """Return variables that move a read-only cache to `directory`: Helm 4 needs to write there to load a plugin."""
    try:
        os.makedirs(home := helm.settings["HELM_CACHE_HOME"], exist_ok=True)
        tempfile.TemporaryFile(dir=home).close()
    except OSError:
        index_directory = helm.settings["HELM_REPOSITORY_CACHE"]
        repository_cache = {"HELM_REPOSITORY_CACHE": index_directory} if os.path.isdir(index_directory) else {}
        return {"HELM_CACHE_HOME": str(directory / "cache"), **repository_cache}
    return {}


def _write_plugin(directory: Path) -> str:
    plugin = directory / "plugins" / _PLUGIN
    plugin.mkdir(parents=True)
    manifest = {"apiVersion": "v1", "name": _PLUGIN, "version": "1.0.0", "type": "postrenderer/v1"}
    runtime = {"runtime": "subprocess", "runtimeConfig": {"platformCommand": [{"command": "sh"}]}}
    (plugin / "plugin.yaml").write_text(json.dumps({**manifest, **runtime}))
    return str(plugin.parent)


class _BridgeServer(threading.Thread):
    """A thread that serves Helm's single call."""

    def __init__(self, directory: Path, render: Callable[[bytes], str]) -> None:
        super().__init__(daemon=True)
        self._directory = directory
        self._render = render
        self._is_active = True
        self.children = ChildProcesses()
        self.error: Exception | None = None
        for name in ("in", "out"):
            os.mkfifo(directory / name, 0o600)

    def run(self) -> None:
        self.children.register_thread()
        manifests = (self._directory / "in").read_bytes()
        try:
            with (self._directory / "out").open("wb") as output:
                try:
                    rendered = self._render(manifests) if self._is_active else ""
                except Exception as error:
                    self.error = error
                    return
                output.write(rendered.encode())
                output.flush()
                if self._is_active:
                    (self._directory / "done").touch()
        except BrokenPipeError:
            return  # Helm was stopped, and reports that itself.

    def stop(self) -> None:
        """End the thread after Helm has exited. If Helm never opened the pipes, opening them here unblocks it."""
        self._is_active = False
        self.children.stop()  # If Helm was killed, the render may still be waiting for a subprocess.
        while self.is_alive():
            for name in ("in", "out"):
                os.close(os.open(self._directory / name, os.O_RDWR | os.O_NONBLOCK))
            self.join(0.01)
