"""Requests to the API server, through a `kubectl proxy`."""

import json
import re
from dataclasses import dataclass
lazy import http.client
lazy from collections.abc import Callable
lazy from contextlib import closing
lazy from socket import socket
lazy from urllib.parse import quote, urlencode

from postrender.core.errors import ClusterError
lazy from postrender.yamltree.types import Map

_JSON_TYPE = "application/json"


@dataclass(frozen=True)
class Response:
    status: int
    body: Map
    """The object, or the `Status` of a rejection."""
    warnings: list[str]

    @property
    def is_success(self) -> bool:
        return http.HTTPStatus.OK <= self.status < http.HTTPStatus.MULTIPLE_CHOICES

    @property
    def message(self) -> str:
        return str(self.body.get("message") or f"HTTP status {self.status}")


class ApiClient:
    """A client that calls `connect` for each request, so that threads can share it."""

    def __init__(self, connect: Callable[[], socket]) -> None:
        self._connect = connect

    def send_request(
        self,
        method: str,
        path: str,
        body: Map | None = None,
        content_type: str = _JSON_TYPE,
        accept: str = _JSON_TYPE,
        **query: str,
    ) -> Response:
        """Return the API server's response, or raise `ClusterError` if there is none."""
        data = None if body is None else json.dumps(body, ensure_ascii=False).encode()
        try:
            with closing(http.client.HTTPConnection("localhost")) as connection:
                connection.sock = self._connect()
                connection.request(
                    method, f"{path}?{urlencode(query)}", data, {"Accept": accept, "Content-Type": content_type}
                )
                response = connection.getresponse()
                text = response.read().decode(errors="replace")
            is_json = "json" in response.getheader("Content-Type", "")
            response_body = json.loads(text) if is_json else {"message": text.strip()}
        except (OSError, http.client.HTTPException, json.JSONDecodeError) as error:
            raise ClusterError(f"the API server did not respond: {error}") from None
        warnings = [
            re.sub(r"\\(.)", r"\1", match[1])
            for header in response.headers.get_all("Warning", [])
            if (match := re.fullmatch(r'299 \S+ "(.*)"', header))
        ]
        return Response(response.status, response_body, warnings)

    def discover_kinds(self, api_version: str) -> dict[str, Map]:
        """Return the `APIResource` of each kind that the API server has in `api_version`."""
        response = self.send_request("GET", format_api_path(api_version))
        if not response.is_success and response.status != http.HTTPStatus.NOT_FOUND:
            raise ClusterError(f"the API server's kinds in {api_version} could not be read: {response.message}")
        return {item["kind"]: item for item in response.body.get("resources") or () if "/" not in item["name"]}


def format_api_path(api_version: str, namespace: str = "", *segments: str) -> str:
    """Return the path of a URL. `segments` are the plural name of a kind, and then optionally an object's name."""
    all_segments = (*(("namespaces", namespace) if namespace else ()), *segments)
    prefix = f"/{'apis' if '/' in api_version else 'api'}/{quote(api_version)}"
    return "/".join([prefix, *(quote(segment, safe="") for segment in all_segments)])
