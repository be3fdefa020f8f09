"""Lookups and lock writes through one `kubectl proxy`, as starting kubectl takes far longer than one request.

A method returns None unless the API server gave a definite result. The caller then runs kubectl or helm, which retry,
resolve what is ambiguous, and report any error.
"""

import re
from functools import cached_property
lazy from http import HTTPStatus

from postrender.core.errors import PostrenderError
from postrender.tools.api_client import ApiClient, Response, format_api_path
lazy from postrender.yamltree.types import Map

_PAGE_SIZE = 500
_METADATA_LIST_TYPE = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"


class ApiSession:
    def __init__(self, client: ApiClient | None) -> None:
        """Create a session. With no `client`, no method has a result."""
        self._client = client
        self._kinds_by_api_version: dict[str, dict[str, Map]] = {}
        self._openapi_paths: dict[str, Map] = {}

    def get_verified_client(self) -> ApiClient | None:
        """Return the session's client, if the API server has accepted its credentials."""
        return self._client if self.find_api_resource("v1", "Namespace") else None

    @cached_property
    def server_version(self) -> tuple[int, ...]:
        """The major and minor version of the API server. Empty if it is unknown."""
        match = re.match(r"v(\d+)\.(\d+)", self._get_document("/version").get("gitVersion", ""))
        return tuple(map(int, match.groups())) if match else ()

    def get_openapi_paths(self, api_version: str) -> Map:
        """Return the `paths` of the OpenAPI v3 document of `api_version`. Empty if they are unknown."""
        if api_version not in self._openapi_paths:
            document = self._get_document(f"/openapi/v3{format_api_path(api_version)}")
            self._openapi_paths[api_version] = document.get("paths") or {}
        return self._openapi_paths[api_version]

    def find_api_resource(self, api_version: str, kind: str) -> Map | None:
        """Return the `APIResource` of `kind`, if the API server serves it in `api_version`."""
        # A kind may be new, as a run installs CRDs.
        if (client := self._client) and kind not in self._kinds_by_api_version.get(api_version, {}):
            try:
                self._kinds_by_api_version[api_version] = client.discover_kinds(api_version)
            except PostrenderError:
                self._client = None
        return self._kinds_by_api_version.get(api_version, {}).get(kind)

    def get_object(self, stub: Map) -> Map | None:
        """Return the object that `stub` identifies, or an empty mapping if it does not exist."""
        response = self._send_request("GET", stub, is_named=True)
        if response is None:
            return None
        # A 404 with no name is about the URL, not the object.
        details = response.body.get("details") or {}
        if response.status == HTTPStatus.NOT_FOUND and details.get("name") == stub["metadata"]["name"]:
            return {}
        return response.body if response.is_success and "metadata" in response.body else None

    def list_objects(self, stub: Map, label_selector: str = "", metadata_only: bool = False) -> list[Map] | None:
        """Return the objects that have the kind and the namespace of `stub`."""
        options = {"limit": str(_PAGE_SIZE), "labelSelector": label_selector}
        options |= {"accept": _METADATA_LIST_TYPE} if metadata_only else {}
        bodies: list[Map] = []
        while (response := self._send_request("GET", stub, is_named=False, **options)) and response.is_success:
            if "items" not in response.body:
                break
            # The items of a built-in kind omit these two fields.
            header = {"apiVersion": stub["apiVersion"], "kind": stub["kind"]}
            bodies += [header | item for item in response.body["items"] or ()]
            options["continue"] = response.body["metadata"].get("continue", "")
            if not options["continue"]:
                return bodies
        return None

    def write_object(self, verb: str, body: Map) -> Map | None:
        """Run `verb`, which is create, replace or delete, on `body`. Return the response's body if that succeeds."""
        method = {"create": "POST", "replace": "PUT", "delete": "DELETE"}[verb]
        response = self._send_request(method, body, is_named=verb != "create")
        return response.body if response and response.is_success and "kind" in response.body else None

    def _send_request(self, method: str, target: Map, is_named: bool, **options: str) -> Response | None:
        path = self._find_path(target, is_named)
        body = target if method in ("POST", "PUT") else None
        return self._send_to_path(method, path, body, **options) if path else None

    def _get_document(self, path: str) -> Map:
        response = self._send_to_path("GET", path, None)
        return response.body if response and response.is_success else {}

    def _send_to_path(self, method: str, path: str, body: Map | None, **options: str) -> Response | None:
        if (client := self._client) is None:
            return None
        try:
            return client.send_request(method, path, body, **options)
        except PostrenderError:
            self._client = None  # Each further request could wait for the same timeout.
            return None

    def _find_path(self, target: Map, is_named: bool) -> str:
        """Return the path of `target` or of its collection, or "" if kubectl must resolve it."""
        api_version, kind, metadata = target["apiVersion"], target["kind"], target["metadata"]
        if not (api_resource := self.find_api_resource(api_version, kind)):
            return ""
        namespace = metadata.get("namespace", "") if api_resource["namespaced"] else ""
        names = [metadata["name"]] if is_named else []
        segments = [*names, namespace] if api_resource["namespaced"] else names
        if any(segment in ("", ".", "..") or "/" in segment for segment in segments):
            return ""
        return format_api_path(api_version, namespace, api_resource["name"], *names)
