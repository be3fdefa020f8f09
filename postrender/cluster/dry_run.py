"""A server-side dry run of a sequence of writes.

The API server evaluates each request alone, so it does not see the namespace, the CRD or the Role that an earlier
request would have created. An object that needs one is recorded as unverified.
"""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from http import HTTPStatus
from typing import NamedTuple

from postrender.cluster.references import ObjectReference
from postrender.concurrency.thread_pool import map_in_threads
from postrender.core.diagnostics import Code, Diagnostic, ObjectIdentity
from postrender.core.errors import FIELD_CONFLICT_HINT, FIELD_CONFLICT_TEXT, ClusterError
from postrender.manifest.api_groups import CRD_KIND
from postrender.manifest.resource import Resource
from postrender.manifest.secrets import LAST_APPLIED_ANNOTATION, SecretValues
from postrender.patch.three_way import create_three_way_patch, get_builtin_type
from postrender.tools.api_client import Response, format_api_path
from postrender.tools.dry_run_client import DryRunClient
from postrender.yamltree import tree
from postrender.yamltree.json_values import to_json_value
from postrender.yamltree.types import Map, Node

# The API server rejects an object that refers to an absent object of these kinds.
_REFERENCED_KINDS = ("Role", "ClusterRole", "ServiceAccount", "PriorityClass", "RuntimeClass")
_SUBSTITUTE_NAMESPACE = "default"
_SCHEMA_ERROR_PATTERN = "failed to create (?:typed|manager for existing)"


@dataclass
class PendingObjects:
    """What the earlier requests of a run would have done. The releases of one run share an instance."""

    created: set[tuple[str, str]] = field(default_factory=set)
    """The kind and name of each new object."""
    crds: dict[tuple[str, str], Map] = field(default_factory=dict)
    """Each new or changed CRD, by the group and kind that it defines."""


class Target(NamedTuple):
    """An object to write, and its state in the cluster."""

    resource: Resource
    body: Map
    """The object as JSON data, with the namespace that it will have."""
    reference: ObjectReference
    plural: str
    """The name of the kind in URLs. Empty if the API server does not serve the kind."""
    live: Map | None


class Prediction(NamedTuple):
    target: Target
    result: Map | None
    """The object as the API server would store it, or None if it would be deleted."""
    previous: Map | None = None
    """The manifest that last set the object, if it is known."""


class WriteResult(NamedTuple):
    """The API server's response to the write of `target`."""

    target: Target
    response: Response
    previous: Map | None = None
    is_apply: bool = False


class ServerDryRun:
    """The `send_` methods only make requests, so threads may call them.

    The other methods that write record each result as a prediction, an unverified object or a rejection.
    """

    def __init__(self, client: DryRunClient, field_manager: str, namespace: str, pending: PendingObjects) -> None:
        self._client = client
        self._field_manager = field_manager
        self._namespace = namespace
        self._api_resources: dict[str, dict[str, Map]] = {}
        self._rejections: list[Diagnostic] = []
        self.pending = pending
        self.predictions: list[Prediction] = []
        self.unverified: list[tuple[Resource, str]] = []
        """Each object for which the API server's decision is unknown, with the reason."""
        self.warnings: list[str] = []
        self.live_secrets = SecretValues()
        """The values of the Secrets that were read, which a rejection or a warning may quote."""

    def locate(self, resource: Resource) -> Target:
        """Return `resource` as a target without reading it, so that `live` is None."""
        body = to_json_value(resource.root)
        reference = ObjectReference.from_resource(resource, self._namespace)
        api_resource = self._discover_kinds(reference.api_version).get(reference.kind, {})
        if not api_resource.get("namespaced", True):
            reference = replace(reference, namespace="")
        metadata = {**tree.get_map(body, "metadata"), "namespace": reference.namespace}
        body["metadata"] = metadata if reference.namespace else tree.remove_keys(metadata, "namespace")
        return Target(resource, body, reference, api_resource.get("name", ""), None)

    def read(self, resource: Resource) -> Target:
        """Return `resource` as a target with its live object. Raise `ClusterError` if it cannot be read."""
        return self.read_all([resource])[0]

    def read_all(self, resources: list[Resource]) -> list[Target]:
        """Call `read` for each of `resources`, concurrently."""
        targets = map_in_threads(self._add_live_object, list(map(self.locate, resources)))
        self.live_secrets.add_resources(Resource(target.live) for target in targets if target.live)
        return targets

    def write_all(self, targets: list[Target], send: Callable[[Target], WriteResult]) -> None:
        """Call `send` for `targets` concurrently, as no dry run affects another, and record the results in order."""
        results = map_in_threads(lambda target: send(target) if target.plural else None, targets)
        for target, result in zip(targets, results, strict=True):
            if result:
                self._record_result(result)
            else:
                self._record_unserved(target)

    def apply(self, target: Target, force: bool) -> None:
        self.write_all([target], lambda _: self.send_apply(target, force))

    def create(self, target: Target, may_exist: bool = False) -> None:
        """Create `target`. `may_exist` accepts an existing object, which the real run deletes first or keeps."""
        if not target.plural:
            self._record_unserved(target)
            return
        result = self.send_create(target)
        # The API server tests for existence last, after authorization, admission and validation.
        if not (may_exist and result.response.body.get("reason") == "AlreadyExists"):
            self._record_result(result)

    def create_if_permitted(self, target: Target) -> None:
        """Create `target` if it is absent and the user may. A rejection is not recorded."""
        if (result := self.send_create(target)).response.is_success:
            self._record_result(result)

    def send_create(self, target: Target) -> WriteResult:
        return WriteResult(target, self._request_create(target))

    def send_apply(
        self, target: Target, force: bool, previous: Map | None = None, migrates: bool = False
    ) -> WriteResult:
        """Apply `target` on the server side.

        With `migrates`, the field manager first takes over the fields that it set by client-side apply of `previous`.
        """
        response = self._request_apply(target, force)
        managers = tree.get_list(target.live, "metadata", "managedFields")
        if migrates and any(
            (item["manager"], item["operation"]) == (self._field_manager, "Update") for item in managers
        ):
            causes = tree.get_list(response.body, "details", "causes")
            if causes and all(f'with "{self._field_manager}"' in cause.get("message", "") for cause in causes):
                response = self._request_apply(target, force=True)
            if response.is_success:
                response = self._request_three_way_patch(target, previous or {})
        if response.status == HTTPStatus.NOT_FOUND:
            # For an apply, the API server reports an absent namespace before it checks the `create` permission.
            create_response = self._request_create(target)
            response = create_response if create_response.status == HTTPStatus.FORBIDDEN else response
        return WriteResult(target, response, previous, is_apply=True)

    def send_kubectl_apply(self, target: Target, force: bool) -> WriteResult:
        """Apply `target` as `kubectl apply --server-side` does, which also prunes what client-side apply had set."""
        result = self.send_apply(target, force)
        try:
            last_applied = json.loads(tree.get_text(target.live, "metadata", "annotations", LAST_APPLIED_ANNOTATION))
        except ValueError:
            return result
        if result.response.is_success and isinstance(last_applied, dict):
            # kubectl only warns if this second step fails.
            response = self._request_three_way_patch(target, last_applied)
            if response.is_success:
                pruned = replace(result.response, body=response.body)
                return result._replace(response=pruned, previous=last_applied)
        return result

    def send_patch(self, target: Target, patch: Map, previous: Map | None) -> WriteResult:
        """Send `patch`: a strategic merge patch for a built-in kind, and a JSON merge patch for another."""
        return WriteResult(target, self._request_patch(target, patch), previous)

    def send_replace(self, target: Target, previous: Map | None) -> WriteResult:
        version = tree.get(target.live, "metadata", "resourceVersion")
        body = {**target.body, "metadata": {**target.body["metadata"], "resourceVersion": version}}
        response = self._client.send_request("PUT", _format_path(target), body, fieldManager=self._field_manager)
        return WriteResult(target, response, previous)

    def find_deletion_error(self, target: Target) -> str:
        """Return the reason why the API server would not delete `target`, or "". This records nothing."""
        response = self._client.send_request("DELETE", _format_path(target))
        return "" if response.is_success or response.status == HTTPStatus.NOT_FOUND else response.message

    def find_patch_error(self, target: Target, patch: Map) -> str:
        """Return the reason why the API server would not accept `patch` for `target`, or "". This records nothing."""
        response = self._request_patch(target, patch)
        return "" if response.is_success or response.status == HTTPStatus.NOT_FOUND else response.message

    def find_list_error(self, target: Target) -> str:
        """Return the reason why the user may not list the kind of `target` in its namespace, or ""."""
        response = self._client.send_request("GET", _format_collection_path(target), limit="1")
        is_denied = response.status == HTTPStatus.FORBIDDEN
        return response.message if is_denied else ""

    def reject(self, resource: Resource, message: str, code: Code = "cluster-error") -> None:
        self._rejections.append(Diagnostic("error", code, message, identity=ObjectIdentity.from_resource(resource)))

    def raise_if_rejected(self) -> None:
        if self._rejections:
            raise ClusterError.from_diagnostics(self._rejections)

    def _discover_kinds(self, api_version: str) -> dict[str, Map]:
        if api_version not in self._api_resources:
            self._api_resources[api_version] = self._client.discover_kinds(api_version)
        return self._api_resources[api_version]

    def _add_live_object(self, target: Target) -> Target:
        if not target.plural or not target.reference.name:
            return target
        response = self._client.send_request("GET", _format_path(target))
        if not response.is_success and response.status != HTTPStatus.NOT_FOUND:
            raise ClusterError(response.message).add_context(target.resource)
        return target._replace(live=response.body) if response.is_success else target

    def _record_unserved(self, target: Target) -> None:
        """Record the outcome for `target`, whose kind the API server does not have."""
        resource_id = target.resource.id
        versions = tree.get_list(self.pending.crds.get((resource_id.group, resource_id.kind)), "spec", "versions")
        if any(version.get("name") == resource_id.version and version.get("served") for version in versions):
            self._record_unverified(target, "its CRD is not installed yet")
        else:
            self.reject(target.resource, f"the API server has no such kind in {target.reference.api_version}")

    def _request_create(self, target: Target) -> Response:
        path = _format_collection_path(target)
        return self._client.send_request("POST", path, target.body, fieldManager=self._field_manager)

    def _request_apply(self, target: Target, force: bool) -> Response:
        query = {"fieldManager": self._field_manager, "fieldValidation": "Strict", "force": str(force).lower()}
        content_type = "application/apply-patch+yaml"
        return self._client.send_request("PATCH", _format_path(target), target.body, content_type=content_type, **query)

    def _request_patch(self, target: Target, patch: Map) -> Response:
        if not patch and target.live:
            return Response(HTTPStatus.OK, target.live, [])
        content_type = f"application/{'strategic-' if get_builtin_type(target.body) else ''}merge-patch+json"
        path = _format_path(target)
        return self._client.send_request(
            "PATCH", path, patch, content_type=content_type, fieldManager=self._field_manager
        )

    def _request_three_way_patch(self, target: Target, previous: Map) -> Response:
        patch = create_three_way_patch(previous, target.body, target.live or {}, get_builtin_type(target.body))
        return self._request_patch(target, patch)

    def _record_result(self, result: WriteResult) -> None:
        target, response, previous, is_apply = result
        self.warnings += response.warnings
        namespace, resource_id = target.reference.namespace, target.resource.id
        is_field_conflict = response.status == HTTPStatus.CONFLICT and FIELD_CONFLICT_TEXT in response.message
        if ("Namespace", namespace) in self.pending.created and not response.is_success:
            # Authorization precedes this error, but a RoleBinding that the run creates in the namespace may grant it.
            if response.status == HTTPStatus.NOT_FOUND and (error := self._validate_elsewhere(target, is_apply)):
                self.reject(target.resource, error)
            elif response.status == HTTPStatus.NOT_FOUND or self._may_gain_permission(response):
                self._record_unverified(target, "its namespace does not exist yet")
            else:
                self.reject(target.resource, response.message)
        elif is_field_conflict:
            self.reject(target.resource, f"{response.message}\n{FIELD_CONFLICT_HINT}", "conflict")
        elif (resource_id.group, resource_id.kind) in self.pending.crds and (
            response.is_success or _is_validation_error(response)
        ):
            self._record_unverified(target, "its CRD changes in this run", response, previous)
        elif response.is_success:
            self._record_prediction(Prediction(target, response.body, previous))
        elif kind := self._find_pending_reference(response.message):
            self._record_unverified(target, f"the {kind} that it refers to does not exist yet")
        else:
            self.reject(target.resource, response.message)

    def _may_gain_permission(self, response: Response) -> bool:
        is_binding_pending = any(kind.endswith("RoleBinding") for kind, _ in self.pending.created)
        return response.status == HTTPStatus.FORBIDDEN and is_binding_pending

    def _find_pending_reference(self, message: str) -> str:
        """Return the kind of a new object that `message` reports as absent, or ""."""
        words = set(re.findall(r"[\w.:-]+", message)) if "found" in message else set()
        return next((kind for kind in _REFERENCED_KINDS for word in words if (kind, word) in self.pending.created), "")

    def _validate_elsewhere(self, target: Target, is_apply: bool) -> str:
        """Return the validation error that `target` has in an existing namespace, and so in any, or ""."""
        if (target.resource.id.group, target.resource.kind) in self.pending.crds:
            return ""
        moved = target._replace(
            body={**target.body, "metadata": {**target.body["metadata"], "namespace": _SUBSTITUTE_NAMESPACE}},
            reference=replace(target.reference, namespace=_SUBSTITUTE_NAMESPACE),
        )
        # An apply to an object of the same name would be validated as an update.
        uses_apply = is_apply and self._client.send_request("GET", _format_path(moved)).status == HTTPStatus.NOT_FOUND
        response = self._request_apply(moved, force=False) if uses_apply else self._request_create(moved)
        return response.message if _is_validation_error(response) else ""

    def _record_unverified(
        self, target: Target, reason: str, response: Response | None = None, previous: Map | None = None
    ) -> None:
        self.unverified.append((target.resource, reason))
        result = response.body if response and response.is_success else _merge_bodies(target.live, target.body)
        self._record_prediction(Prediction(target, result, previous))

    def _record_prediction(self, prediction: Prediction) -> None:
        self.predictions.append(prediction)
        target, spec = prediction.target, tree.get_map(prediction.result, "spec")
        if target.live is None:
            self.pending.created.add((target.reference.kind, target.reference.name))
        if target.reference.kind == CRD_KIND and spec != tree.get(target.live, "spec"):
            self.pending.crds[tree.get_text(spec, "group"), tree.get_text(spec, "names", "kind")] = target.body


def _is_validation_error(response: Response) -> bool:
    """Return True if `response` rejects the object's fields, and is not the decision of a webhook or a policy."""
    if response.is_success or re.search("denied (?:the )?request", response.message):
        return False
    is_invalid = response.status in (HTTPStatus.BAD_REQUEST, HTTPStatus.UNPROCESSABLE_CONTENT)
    return is_invalid or bool(re.search(_SCHEMA_ERROR_PATTERN, response.message))


def _merge_bodies(live: Node, body: Node) -> Node:
    if isinstance(live, dict) and isinstance(body, dict):
        return live | {key: _merge_bodies(live.get(key), value) for key, value in body.items()}
    return body


def _format_path(target: Target) -> str:
    reference = target.reference
    return format_api_path(reference.api_version, reference.namespace, target.plural, reference.name)


def _format_collection_path(target: Target) -> str:
    return _format_path(target).rpartition("/")[0]
