"""The kubectl program."""

import json
import os
import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import replace
from functools import cached_property

from postrender.core.errors import ConfigError, PostrenderError
from postrender.tools import process
from postrender.tools.api_client import ApiClient
from postrender.tools.api_session import ApiSession
from postrender.tools.cluster_target import Cluster
from postrender.tools.kubectl_proxy import start_proxy
from postrender.tools.kuberc import isolate_kuberc
lazy from postrender.yamltree.types import Map

# kubectl must reach the same cluster as helm. Under `helm postrender`, these variables contain helm's global flags.
_FLAGS_BY_HELM_VARIABLE = {
    "HELM_KUBEAPISERVER": "--server",
    "HELM_KUBEASUSER": "--as",
    "HELM_KUBECAFILE": "--certificate-authority",
    "HELM_KUBETLS_SERVER_NAME": "--tls-server-name",
}
# The values that Go's strconv.ParseBool reads as true.
_GO_TRUE_VALUES = ("1", "t", "T", "true", "True", "TRUE")
_LOG_NOISE_PATTERN = r"(?m)^(?:[EWI]\d{4} .*|Please review the fields above(?:.*\n)*?See https://kubernetes.io.*)\n?"
_SESSIONS: ContextVar[dict[tuple[str, str], ApiSession]] = ContextVar("api_sessions")


class Kubectl:
    """A kubectl command line that is bound to one cluster."""

    def __init__(self, cluster: Cluster) -> None:
        if os.environ.get("HELM_KUBETOKEN"):
            raise ConfigError(
                "HELM_KUBETOKEN is set, and would be visible on kubectl's command line; put the token in a kubeconfig"
            )
        self._cluster = replace(
            cluster, context=cluster.context or os.environ.get("HELM_KUBECONTEXT") or cluster.context
        )
        flags = [f"{flag}={os.environ[name]}" for name, flag in _FLAGS_BY_HELM_VARIABLE.items() if os.environ.get(name)]
        flags += [f"--as-group={group}" for group in os.environ.get("HELM_KUBEASGROUPS", "").split(",") if group]
        if os.environ.get("HELM_KUBEINSECURE_SKIP_TLS_VERIFY") in _GO_TRUE_VALUES:
            flags.append("--insecure-skip-tls-verify")
        program = process.find_program("kubectl", "to reach a cluster")
        self._command = [program, *replace(self._cluster, namespace=Cluster.namespace).to_flags("--context"), *flags]
        self.session = get_api_session(cluster)

    def run(self, *arguments: str, stdin: str = "", on_stderr: Callable[[str], object] | None = None) -> str:
        """Run kubectl and return its stdout. On success, `on_stderr` receives its stderr."""
        try:
            with _create_environment() as env:
                return process.run_program([*self._command, *arguments], stdin, env, on_stderr=on_stderr)
        except process.ProgramError as error:
            lines = re.sub(_LOG_NOISE_PATTERN, "", str(error).removeprefix("kubectl: ")).strip().splitlines()
            message = "\n".join(dict.fromkeys(line.removeprefix("error: ") for line in lines))
            raise process.ProgramError(f"kubectl: {message}" if message else str(error), error.stdout) from None

    def get_objects(self, *arguments: str, stdin: str = "") -> list[Map]:
        """Run the kubectl command `arguments` with JSON output, and return the objects that it prints."""
        response = json.loads(self.run(arguments[0], "--output=json", *arguments[1:], stdin=stdin) or '{"items": []}')
        is_list = response.get("kind", "List") == "List"
        return list(response["items"]) if is_list else [response]

    @contextmanager
    def prestart(self, *arguments: str) -> Iterator[None]:
        """Start kubectl for the next `run` of `arguments`, which must take their objects from stdin."""
        with _create_environment() as env, process.prestart_program([*self._command, *arguments], env):
            yield

    @contextmanager
    def run_proxy(self, is_detached: bool) -> Iterator[ApiClient]:
        """Yield a client that has this command line's credentials. See `start_proxy` for `is_detached`."""
        with _create_environment() as env, start_proxy(self._command, env, is_detached) as proxy:
            yield ApiClient(proxy.connect)

    @cached_property
    def namespace(self) -> str:
        """The namespace for an object that has no `metadata.namespace`."""
        output_flag = "--output=jsonpath={.contexts[0].context.namespace}"
        return (
            self._cluster.explicit_namespace or self.run("config", "view", "--minify", output_flag).strip() or "default"
        )


@contextmanager
def open_api_session(cluster: Cluster, *arguments: str) -> Iterator[None]:
    """Start the session for `cluster` unless it is open, and prestart kubectl with `arguments` if there are any."""
    sessions, key = _SESSIONS.get({}), (cluster.context, cluster.kubeconfig)
    with ExitStack() as stack:
        with suppress(PostrenderError, OSError):  # A command that needs kubectl reports why it cannot run.
            kubectl = Kubectl(cluster)
            if key not in sessions:
                session = ApiSession(stack.enter_context(kubectl.run_proxy(is_detached=True)))
                stack.enter_context(_SESSIONS.set({**sessions, key: session}))
            if arguments:
                stack.enter_context(kubectl.prestart(*arguments))
        yield


def get_api_session(cluster: Cluster) -> ApiSession:
    """Return the session of the enclosing `open_api_session`, or else one that has no results."""
    return _SESSIONS.get({}).get((cluster.context, cluster.kubeconfig)) or ApiSession(None)


@contextmanager
def _create_environment() -> Iterator[dict[str, str]]:
    with isolate_kuberc() as kuberc:
        yield {**os.environ, "KUBERC": kuberc}
