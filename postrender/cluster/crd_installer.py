"""CustomResourceDefinitions that are applied before a release and are not part of it."""

import contextlib
from collections.abc import Iterable
from functools import cached_property

from postrender.cluster.apply import ApplyOperation
from postrender.cluster.kubectl_arguments import get_apply_arguments
from postrender.cluster.lookup import read_snapshot, resolve_references
from postrender.cluster.references import (
    ClusterSnapshot,
    ObjectReference,
)
from postrender.core.errors import ClusterError, abort_if_warned, warn
from postrender.manifest.resource import Resource
from postrender.manifest.secrets import SecretValues
from postrender.tools.cluster_target import Cluster
from postrender.tools.kubectl import Kubectl
from postrender.tools.process import ProgramError
from postrender.yamltree import tree
from postrender.yamltree.emit import emit_yaml
from postrender.yamltree.types import Map


class CrdInstaller:
    """An installer that creates the absent CRDs, updates the others if `updates_existing`, and never deletes."""

    def __init__(self, resources: list[Resource], updates_existing: bool, cluster: Cluster) -> None:
        self._kubectl = Kubectl(cluster)
        self._objects = resolve_references(resources, self._kubectl, "")
        self._updates_existing = updates_existing

    @cached_property
    def pending(self) -> dict[ObjectReference, Resource]:
        """The CRDs that `apply` will create or update."""
        if not self._updates_existing:
            self._warn_if_outdated()
        outdated = self._updated_bodies if self._updates_existing else {}
        return {
            reference: resource
            for reference, resource in self._objects.items()
            if reference in outdated or not self._snapshot.get_object(reference)
        }

    def format_pending(self) -> str:
        return self._format_manifests(self.pending)

    def apply(self) -> None:
        abort_if_warned()
        ApplyOperation(self.pending, self._kubectl, SecretValues(), force=self._updates_existing).run(atomic=False)

    def get_before_and_after(self) -> tuple[list[Resource], list[Resource]]:
        """Return the pending CRDs as they are in the cluster, and as they will be after `apply`."""
        old_resources = {
            reference: Resource(_remove_server_fields(body))
            for reference in self.pending
            if (body := self._snapshot.get_object(reference))
        }
        new_resources = [
            Resource(self._updated_bodies[reference] if reference in old_resources else resource.root)
            for reference, resource in self.pending.items()
        ]
        return list(old_resources.values()), new_resources

    @cached_property
    def _snapshot(self) -> ClusterSnapshot:
        try:
            return read_snapshot(list(self._objects), self._kubectl)
        except ProgramError as error:
            raise ClusterError(
                f"the chart's CRDs could not be looked up: {error}\n"
                "If someone else manages them, set `crds: Skip` under `install` and `upgrade`."
            ) from None

    @cached_property
    def _updated_bodies(self) -> dict[ObjectReference, Map]:
        """Each existing CRD that an apply would change, as the API server would store it."""
        live_bodies = {
            reference: _remove_server_fields(body)
            for reference in self._objects
            if (body := self._snapshot.get_object(reference))
        }
        if not live_bodies:
            return {}
        bodies = self._kubectl.get_objects(
            *get_apply_arguments(force=True, output="json"),
            "--dry-run=server",
            stdin=self._format_manifests(live_bodies),
        )
        dry_run_bodies = {ObjectReference.from_body(body): _remove_server_fields(body) for body in bodies}
        return {reference: body for reference, body in dry_run_bodies.items() if body != live_bodies[reference]}

    def _format_manifests(self, references: Iterable[ObjectReference]) -> str:
        return "".join(f"---\n{emit_yaml(self._objects[reference].root)}" for reference in references)

    def _warn_if_outdated(self) -> None:
        # The dry run needs the `patch` permission, which a user who does not update CRDs may not have.
        with contextlib.suppress(ProgramError):
            updated = self._updated_bodies.items()
            if outdated_names := [
                reference.name
                for reference, body in updated
                if body["spec"] != tree.get(self._snapshot.get_object(reference), "spec")
            ]:
                warn(
                    "cluster-error",
                    f"these CRDs differ from the chart's, and are left as they are: {', '.join(outdated_names)}. "
                    "Set `crds: CreateReplace` to update them, or `crds: Skip` if someone else does",
                )


def _remove_server_fields(body: Map) -> Map:
    """Return `body` without the fields that the API server maintains."""
    metadata = {key: value for key, value in body["metadata"].items() if key in ("name", "labels", "annotations")}
    return {**tree.remove_keys(body, "status"), "metadata": metadata}
