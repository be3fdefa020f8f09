"""Dry-run requests to the API server.

`kubectl patch` takes one process for each object, and no kubectl command prints a rejection's status as data.
"""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from postrender.tools.api_client import ApiClient, Response
from postrender.tools.kubectl import Kubectl
from postrender.yamltree.types import Map


class DryRunClient:
    """A client that cannot change the cluster: every request other than GET has `dryRun=All`."""

    def __init__(self, client: ApiClient) -> None:
        self._client = client
        self.discover_kinds = client.discover_kinds

    def send_request(self, method: str, path: str, body: Map | None = None, **options: str) -> Response:
        """Call `ApiClient.send_request`. A DELETE must have no `body`, which would replace its query."""
        assert method != "DELETE" or body is None
        return self._client.send_request(
            method, path, body, **(options if method == "GET" else {**options, "dryRun": "All"})
        )


@contextmanager
def open_dry_run_client(kubectl: Kubectl) -> Iterator[DryRunClient]:
    """Yield a client on the session's proxy or, if that does not work, on a proxy that can use the terminal."""
    shared_client = kubectl.session.get_verified_client()
    with nullcontext(shared_client) if shared_client else kubectl.run_proxy(is_detached=False) as client:
        yield DryRunClient(client)
