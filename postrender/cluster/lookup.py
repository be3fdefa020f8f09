"""Resolution of resources to references, and lookup of those references in the cluster."""

import contextlib
import json
import re
from collections.abc import Iterable

from postrender.cluster.references import (
    ClusterSnapshot,
    ObjectReference,
)
from postrender.concurrency.thread_pool import map_in_threads
from postrender.core.errors import InputError, PostrenderError
from postrender.core.origin import NO_ORIGIN
from postrender.manifest.resource import NOT_NAMESPACED, Resource
from postrender.tools.cluster_target import Cluster
from postrender.tools.kubectl import Kubectl
from postrender.tools.process import ProgramError
from postrender.yamltree import tree
from postrender.yamltree.types import Map

# kubectl makes a request for each object that it gets by name, so for many, one list is faster.
_MIN_COUNT_PER_LISTED_KIND = 10
_MIN_COUNT_PER_LIST_CALL = 60
# Other objects are contained in these, or are instances of them.
_PREREQUISITE_KINDS = (("", "Namespace"), ("apiextensions.k8s.io", "CustomResourceDefinition"))


def resolve_references(resources: list[Resource], kubectl: Kubectl, namespace: str) -> dict[ObjectReference, Resource]:
    """Return `resources` by reference, in apply order, and set their namespaces. `namespace` overrides their own."""
    if not resources:
        raise InputError("the input contains no objects")
    entries_by_key: dict[tuple[str, str], tuple[ObjectReference, Resource]] = {}
    for resource in resources:
        location = resource.location
        resource_id, api_version = resource.id, tree.get_text(resource.root, "apiVersion")
        if not resource_id.name or not api_version:
            raise InputError(f"{location}: {resource} needs an apiVersion and a metadata.name").set_location(
                resource.origin, resource
            )
        target_namespace = ""
        if resource_id.scope != NOT_NAMESPACED:
            target_namespace = namespace or resource_id.namespace or kubectl.namespace
            resource.update(tree.set_path(resource.root, ("metadata", "namespace"), target_namespace), NO_ORIGIN)
        reference = ObjectReference(api_version, resource_id.kind, target_namespace, str(resource_id.name))
        if reference.key in entries_by_key:
            raise InputError(f"{location}: {resource} is given twice").set_location(resource.origin, resource)
        entries_by_key[reference.key] = reference, resource
    return dict(sorted(entries_by_key.values(), key=lambda entry: not is_prerequisite(entry[0])))


def is_prerequisite(reference: ObjectReference) -> bool:
    """Return True if `reference` must be applied before the other objects."""
    return (reference.api_version.rpartition("/")[0], reference.kind) in _PREREQUISITE_KINDS


def format_stubs(references: Iterable[ObjectReference]) -> str:
    """Return a List that identifies `references` to `kubectl --filename=-`."""
    return json.dumps({"apiVersion": "v1", "kind": "List", "items": [reference.to_stub() for reference in references]})


def read_snapshot(
    references: list[ObjectReference], kubectl: Kubectl, has_managed_fields: bool = False
) -> ClusterSnapshot:
    """Read the objects of `references` that exist. The snapshot may also contain other objects of their kinds."""
    references_by_namespace: dict[str, dict[str, list[ObjectReference]]] = {}
    for reference in references:
        group, _, version = reference.api_version.rpartition("/")
        references_by_namespace.setdefault(reference.namespace, {}).setdefault(
            f"{reference.kind}.{version}.{group}", []
        ).append(reference)
    bodies: list[Map] = []
    listed: set[ObjectReference] = set()
    for namespace, references_by_kind in references_by_namespace.items():
        kinds_to_list = [
            kind for kind in references_by_kind if len(references_by_kind[kind]) >= _MIN_COUNT_PER_LISTED_KIND
        ]
        if sum(len(references_by_kind[kind]) for kind in kinds_to_list) >= _MIN_COUNT_PER_LIST_CALL:
            # The user may not have the `list` permission. The get by name then raises the relevant error, if any.
            with contextlib.suppress(ProgramError):
                bodies += _list_kinds({kind: references_by_kind[kind][0] for kind in kinds_to_list}, namespace, kubectl)
                listed.update(reference for kind in kinds_to_list for reference in references_by_kind[kind])
    unlisted = [reference for reference in references if reference not in listed]
    bodies = bodies if has_managed_fields else list(map(_remove_managed_fields, bodies))
    return ClusterSnapshot(bodies + fetch_objects(unlisted, kubectl, has_managed_fields))


def _list_kinds(examples_by_kind: dict[str, ObjectReference], namespace: str, kubectl: Kubectl) -> list[Map]:
    bodies: list[Map] = []
    for example in examples_by_kind.values():
        if (items := kubectl.session.list_objects(example.to_stub())) is None:
            flags = ("--show-managed-fields", f"--namespace={namespace}")
            return kubectl.get_objects("get", *flags, "--", ",".join(examples_by_kind))
        bodies += items
    return bodies


def _remove_managed_fields(body: Map) -> Map:
    """Return `body` as `kubectl get` prints it by default."""
    return {**body, "metadata": tree.remove_keys(body["metadata"], "managedFields")}


def find_remaining(references: list[ObjectReference], kubectl: Kubectl) -> list[ObjectReference]:
    """Return the `references` that exist, with the same UID if they have one, and are not terminating."""
    live = read_snapshot(references, kubectl)
    return [
        ObjectReference.from_body(body)
        for reference in references
        if (body := live.get_object(reference))
        and reference.uid in ("", body["metadata"]["uid"])
        and "deletionTimestamp" not in body["metadata"]
    ]


def is_namespace_missing(cluster: Cluster) -> bool:
    """Return True if `cluster.namespace` is absent, and False if it exists or the user may not read it."""
    try:
        return not fetch_objects([ObjectReference("v1", "Namespace", "", cluster.namespace)], Kubectl(cluster))
    except PostrenderError:
        return False


def fetch_objects(references: list[ObjectReference], kubectl: Kubectl, has_managed_fields: bool = False) -> list[Map]:
    """Get each of `references` by name. An unknown kind has no objects."""
    results = map_in_threads(kubectl.session.get_object, [reference.to_stub() for reference in references])
    bodies = [body if has_managed_fields else _remove_managed_fields(body) for body in results if body]
    unresolved = [reference for reference, body in zip(references, results, strict=True) if body is None]
    return bodies + _fetch_with_kubectl(unresolved, kubectl, *(["--show-managed-fields"] if has_managed_fields else []))


def _fetch_with_kubectl(references: list[ObjectReference], kubectl: Kubectl, *flags: str) -> list[Map]:
    if not references:
        return []
    try:
        return kubectl.get_objects("get", "--ignore-not-found", *flags, "--filename=-", stdin=format_stubs(references))
    except ProgramError as error:
        unknown_kinds = set(re.findall(r'no matches for kind "([^"]+)" in version "([^"]+)"', str(error)))
        served_references = [
            reference for reference in references if (reference.kind, reference.api_version) not in unknown_kinds
        ]
        if len(served_references) == len(references) or any(
            _is_served(kind, version, kubectl) for kind, version in unknown_kinds
        ):
            raise
        return _fetch_with_kubectl(served_references, kubectl, *flags)


def _is_served(kind: str, api_version: str, kubectl: Kubectl) -> bool:
    """Return True if the API server has `kind` in the group of `api_version`, in any version or letter case."""
    stdout = kubectl.run("api-resources", "--no-headers", f"--api-group={api_version.rpartition('/')[0]}")
    return any(line.lower().split()[-1:] == [kind.lower()] for line in stdout.splitlines())
