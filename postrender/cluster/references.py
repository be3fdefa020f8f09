"""References to objects in a cluster, and snapshots in which to look them up."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Self

from postrender.core.errors import format_truncated_list
from postrender.manifest.resource import Resource
from postrender.yamltree import tree
from postrender.yamltree.types import Map


@dataclass(frozen=True)
class ObjectReference:
    """The identity of an object in a cluster."""

    api_version: str
    kind: str
    namespace: str
    name: str
    uid: str = field(default="", compare=False)
    """Empty unless the reference was read from the API server."""

    @classmethod
    def from_body(cls, body: Map) -> Self:
        metadata = body["metadata"]
        namespace, uid = metadata.get("namespace", ""), metadata.get("uid", "")
        return cls(body["apiVersion"], body["kind"], namespace, metadata["name"], uid)

    @classmethod
    def from_resource(cls, resource: Resource, default_namespace: str) -> Self:
        api_version = tree.get_text(resource.root, "apiVersion")
        return cls(api_version, resource.kind, resource.id.namespace or default_namespace, str(resource.id.name))

    @property
    def key(self) -> tuple[str, str]:
        """A dictionary key that is the same for every API version of the object."""
        return self.namespace, self.label

    @property
    def label(self) -> str:
        """The name as `kubectl --output=name` prints it, such as `deployment.apps/web`."""
        group = self.api_version.rpartition("/")[0]
        return f"{self.kind.lower()}{'.' if group else ''}{group}/{self.name}"

    def to_stub(self) -> Map:
        """Return the smallest manifest that identifies the object to kubectl."""
        metadata = {"name": self.name, **({"namespace": self.namespace} if self.namespace else {})}
        return {"apiVersion": self.api_version, "kind": self.kind, "metadata": metadata}


class ClusterSnapshot:
    """Objects as the API server returned them, indexed by reference."""

    def __init__(self, bodies: Iterable[Map]) -> None:
        self._bodies = {ObjectReference.from_body(body).key: body for body in bodies}

    def get_object(self, reference: ObjectReference) -> Map | None:
        # The API server drops the namespace of a cluster-scoped object.
        return self._bodies.get(reference.key) or self._bodies.get(replace(reference, namespace="").key)


def create_references(resources: list[Resource], default_namespace: str) -> list[ObjectReference]:
    """Return a reference to each of `resources` that has a name."""
    return [ObjectReference.from_resource(resource, default_namespace) for resource in resources if resource.id.name]


def subtract_references(references: list[ObjectReference], excluded: list[ObjectReference]) -> list[ObjectReference]:
    """Return the `references` that are not in `excluded`. A reference with no namespace matches in any namespace."""
    excluded_keys = {key for reference in excluded for key in (reference.key, ("", reference.label))}
    return [reference for reference in references if reference.key not in excluded_keys]


def format_labels(references: list[ObjectReference]) -> str:
    return format_truncated_list([reference.label for reference in references])
