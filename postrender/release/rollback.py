"""Rollback of a failed deploy that never deletes an object that existed before the deploy.

Helm undoes an install by deleting every object in its manifest, and an upgrade by deleting the objects that the
previous revision does not contain. Both include adopted objects, so Helm's automatic rollback is used only when there
are none. Helm also deletes the objects that an upgrade drops before the outcome is known, and a rollback restores no
data, so stateful objects are protected until the upgrade has succeeded.
"""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial

from postrender.cluster.lookup import find_remaining, read_snapshot
from postrender.cluster.references import (
    ObjectReference,
    create_references,
    format_labels,
    subtract_references,
)
from postrender.core.errors import ClusterError, PostrenderError, abort_if_warned, warn
from postrender.helm.client import Helm
from postrender.manifest import stream
from postrender.manifest.api_groups import is_custom_group
from postrender.manifest.helm_ownership import (
    RELEASE_NAME_ANNOTATION,
    RELEASE_NAMESPACE_ANNOTATION,
    RESOURCE_POLICY_ANNOTATION,
)
from postrender.manifest.resource import Resource
from postrender.release.deletion_protection import DeletionProtection
from postrender.release.helm_warnings import collect_secrets, emit_helm_warnings
from postrender.release.history import ReleaseHistory, Revision
from postrender.release.release_lock import ReleaseLock
from postrender.tools.cluster_target import Cluster
from postrender.tools.kubectl import Kubectl
from postrender.yamltree import tree
from postrender.yamltree.types import Map
lazy from postrender.cluster.delete import delete_objects
lazy from postrender.comparison import risks

# In earlier versions, a rollback fails on an existing object that the failed revision omits (pkg/kube/client.go).
_MIN_HELM_FOR_KEPT_OBJECTS = (4, 2, 0)


class Rollback:
    def __init__(
        self,
        helm: Helm,
        name: str,
        cluster: Cluster,
        history: ReleaseHistory,
        flags: Sequence[str],
        lock: ReleaseLock | None,
    ) -> None:
        """Prepare a rollback. `flags` are passed to `helm rollback` and `helm uninstall`. `lock` must be acquired."""
        self._helm = helm
        self._name = name
        self._cluster = cluster
        self._initial_history = history
        self._flags = (*flags, *cluster.to_flags("--kube-context"))
        self._lock = lock
        self._protection = lock and DeletionProtection(lock, self._read_history)
        self.adopted: list[ObjectReference] = []
        self._dropped: list[ObjectReference] = []
        """The objects that Helm would delete before the outcome is known, and that a rollback could not restore."""
        self._inspection_error = "the chart could not be rendered beforehand"
        """The reason why the existing objects are unknown. Empty once `inspect_cluster` has succeeded."""

    def inspect_cluster(self, resources: list[Resource] | None, namespace: str) -> None:
        """Find the existing objects that the deploy or its rollback would delete. `resources` is None if unknown."""
        if self._protection:
            self._protection.remove_stale()
        deployed, baseline = self._initial_history.deployed_revision, self.baseline
        previous = baseline.parse_resources() if baseline else []
        requested = create_references(resources or [], namespace)
        # Until the server has answered, assume that each stateful object exists.
        self._dropped = subtract_references(
            create_references(list(filter(needs_deletion_protection, previous)), namespace), requested
        )
        if resources is None:
            return
        added = subtract_references(requested, create_references(previous, namespace)) if deployed else requested
        resources_by_reference = {
            ObjectReference.from_resource(resource, namespace): resource
            for resource in previous
            if resource.id.name
            and (not deployed or _is_key_value_store(resource) or needs_deletion_protection(resource))
        }
        candidates = subtract_references(list(resources_by_reference), requested)
        try:
            if added or candidates:
                live = read_snapshot(added + candidates, Kubectl(self._cluster))
                self.adopted = [
                    ObjectReference.from_body(body) for reference in added if (body := live.get_object(reference))
                ]
                dropped = [
                    ObjectReference.from_body(body)
                    for reference in candidates
                    if (body := live.get_object(reference))
                    and (not deployed or needs_deletion_protection(resources_by_reference[reference], body))
                ]
                self._dropped = subtract_references(dropped, requested)
            self._inspection_error = "" if self._lock else "the release could not be locked"
        except PostrenderError as error:
            self._inspection_error = str(error)

    @property
    def baseline(self) -> Revision | None:
        """The revision whose objects Helm's upgrade deletes if the new manifest omits them."""
        return self._initial_history.deployed_revision or (
            self._initial_history.latest_revision if self._initial_history.is_installed else None
        )

    def _read_history(self) -> ReleaseHistory:
        return ReleaseHistory(self._helm, self._name, self._cluster)

    @property
    def _can_roll_back_with_kept_objects(self) -> bool:
        # With client-side apply, Helm would remove from a kept object every field that the cluster has added.
        deployed = self._initial_history.deployed_revision
        return bool(deployed and deployed.server_side) and self._helm.version >= _MIN_HELM_FOR_KEPT_OBJECTS

    @property
    def _is_rollback_blocked(self) -> bool:
        return bool(self._dropped) and not self._can_roll_back_with_kept_objects

    @property
    def can_delegate_to_helm(self) -> bool:
        """Whether Helm's automatic rollback is safe for this deploy."""
        # Helm would also purge the history that an uninstalled release has kept.
        is_helm_target_correct = (
            self._initial_history.latest_revision is None or self._initial_history.is_deployed_rollback_target
        )
        return (
            is_helm_target_correct and not self.adopted and not self._inspection_error and not self._is_rollback_blocked
        )

    def run_with_deferred_deletions(self, deploy: Callable[[], Map]) -> Map:
        """Call `deploy` and return its release. Delete the protected objects that it drops only after it succeeds."""
        abort_if_warned()
        release: Map = {}

        def delete_dropped(unprotected: list[Map]) -> None:
            owner = (self._name, release["namespace"])
            owned = [ObjectReference.from_body(body) for body in unprotected if _get_owner(body) == owner]
            try:
                # The chart may have rendered differently than it did for `inspect_cluster`.
                if owned := subtract_references(owned, _parse_references(release)):
                    delete_objects(owned, Kubectl(self._cluster))
            except PostrenderError as error:
                warn(
                    "cluster-error",
                    f"{self._name} no longer has {format_labels(owned)}; delete them yourself, as this failed: {error}",
                )

        with self._protect_objects(self._dropped, delete_dropped):
            release = deploy()
            self._read_history().confirm_deployed(release["version"], release["namespace"])
        if baseline := self.baseline:
            self._warn_if_not_deleted(baseline, lambda: _parse_references(release))
            if (latest := self._initial_history.latest_revision) and latest.number != baseline.number:
                self._warn_if_not_deleted(
                    latest,
                    lambda: (
                        _parse_references(release) + create_references(baseline.parse_resources(), baseline.namespace)
                    ),
                    f"that only the failed revision {latest.number} had",
                )
        return release

    def warn_if_incomplete(self) -> None:
        """Warn about the objects of the failed revision that its rollback did not delete."""
        try:
            history = self._read_history()
            latest, failed = history.latest_revision, history.read_revision(self._initial_history.next_number)
        except PostrenderError:
            return  # The deploy's own error is reported, and is more specific.
        if (
            latest
            and failed
            and latest.is_rollback
            and latest.number == failed.number + 1
            and latest.status == "deployed"
        ):
            self._warn_if_not_deleted(
                failed, lambda: create_references(latest.parse_resources(), latest.namespace) + self.adopted
            )

    def _warn_if_not_deleted(
        self,
        previous: Revision,
        get_expected: Callable[[], list[ObjectReference]],
        reason: str = f"that have {RESOURCE_POLICY_ANNOTATION}=keep",
    ) -> None:
        """Warn about the objects of `previous` that still exist and are not in `get_expected()`.

        Helm silently skips an object that has the policy `keep`, and Helm 3 ignores a failed deletion.
        """
        try:
            expected = get_expected()
            dropped = subtract_references(create_references(previous.parse_resources(), previous.namespace), expected)
            remaining = (
                subtract_references(find_remaining(dropped, Kubectl(self._cluster)), expected) if dropped else []
            )
        except PostrenderError as error:
            warn(
                "cluster-error",
                f"{self._name}: could not confirm that the objects that left the release were deleted: {error}",
            )
            return
        if remaining:
            warn(
                "cluster-error",
                f"{self._name}: the release no longer contains {format_labels(remaining)}, which Helm did not delete. "
                f"Helm skips objects {reason}. Delete them with kubectl if they are not needed",
            )

    def recover_release(self, force_conflicts: bool, rollback_flags: Sequence[str]) -> str:
        """Undo what is safe after a failure that Helm did not undo. Return a message with the state and the remedy."""
        try:
            failed = self._read_history().latest_revision
            if failed is None or (failed.number, failed.status) != (self._initial_history.next_number, "failed"):
                return ""  # Helm stopped before it began, or this is another run's revision.
            return self._undo_revision(failed, force_conflicts, rollback_flags)
        except PostrenderError as error:
            return (
                f"The deploy could not be undone: {error}\n{self._retained_note}"
                f"See `helm history {self._name}`, fix the cause and deploy again."
            )

    @property
    def _retained_note(self) -> str:
        retained = self.adopted + self._dropped
        return f"These existed before, and are left in place: {format_labels(retained)}. " if retained else ""

    def _undo_revision(self, failed: Revision, force_conflicts: bool, rollback_flags: Sequence[str]) -> str:
        deployed = self._initial_history.deployed_revision
        if deployed and self._is_rollback_blocked and not self._inspection_error:
            return (
                f"Nothing was undone: revision {failed.number} is left as failed. "
                f"It omits {format_labels(self._dropped)}, "
                "and this Helm can roll back only if that is deleted, with its data. "
                "Deploy again, with the cause fixed or with the earlier chart and values."
            )
        revisions = [failed, deployed] if deployed else [failed]
        on_stderr = partial(emit_helm_warnings, self._name, lambda: collect_secrets(self._read_history(), revisions))
        if deployed and not self._inspection_error:
            force_flags = ["--force-conflicts"] if force_conflicts and deployed.server_side else []
            flags = ("--wait", *force_flags, *rollback_flags, *self._flags)
            with self._protect_objects(self.adopted):
                self._helm.run("rollback", *flags, "--", self._name, str(deployed.number), on_stderr=on_stderr)
            self._read_history().confirm_deployed(failed.number + 1, failed.namespace)
            summary = f"The release was rolled back to revision {deployed.number}."
            return f"{summary} {self._retained_note}Fix the cause and deploy again."
        if not self._initial_history.is_installed and not self._inspection_error and not self.adopted:
            with self._protect_objects([]):
                self._helm.run("uninstall", "--keep-history", *self._flags, "--", self._name, on_stderr=on_stderr)
            if self._read_history().is_installed:
                raise ClusterError("helm uninstall succeeded, but its record of the release is not `uninstalled`")
            self._warn_if_not_deleted(failed, list)
            return "The release was uninstalled again, and its history kept. Fix the cause and deploy again."
        inspection_note = (
            f"It is not known which objects existed before ({self._inspection_error}). "
            if self._inspection_error
            else ""
        )
        undo_command = (
            f"helm rollback {self._name} {deployed.number}" if deployed else f"postrender uninstall {self._name}"
        )
        return (
            f"Nothing was undone: revision {failed.number} is left as failed, with its objects. "
            f"{inspection_note}{self._retained_note}"
            f"Fix the cause and deploy again; `{undo_command} -n {failed.namespace}` would delete the objects that it "
            "brought into the release, even those that existed before."
        )

    def _protect_objects(
        self, references: list[ObjectReference], on_success: Callable[[list[Map]], None] | None = None
    ) -> AbstractContextManager[None]:
        """Confirm that the lock is still held, and protect `references` from Helm within the block."""
        if self._protection:
            return self._protection.protect(references, on_success)
        if references:
            raise ClusterError(
                f"this upgrade may drop {format_labels(references)}, which a failure would then lose. "
                "Protecting them needs kubectl and the release's lock; fix the cause in the warning and deploy again"
            )
        return nullcontext()


def needs_deletion_protection(resource: Resource, live: Map | None = None) -> bool:
    """Return True if `resource` stores data or is a custom resource, whose controller may delete data with it.

    A Secret or a ConfigMap counts if its `live` version has keys that a rollback to `resource` would not restore.
    """
    if live and _is_key_value_store(resource):
        return bool(_get_data_keys(live) - _get_data_keys(resource.root))
    return is_custom_group(resource.id.group) or bool(risks.get_removal_risk(resource))


def _is_key_value_store(resource: Resource) -> bool:
    return not resource.id.group and resource.kind in ("Secret", "ConfigMap")


def _get_data_keys(body: Map) -> set[str]:
    return {key for field in ("data", "stringData", "binaryData") for key in tree.get_map(body, field)}


def _get_owner(body: Map) -> tuple[str, ...]:
    return tuple(
        tree.get_text(body, "metadata", "annotations", key)
        for key in (RELEASE_NAME_ANNOTATION, RELEASE_NAMESPACE_ANNOTATION)
    )


def _parse_references(release: Map) -> list[ObjectReference]:
    return create_references(
        stream.parse_stream(release.get("manifest", ""), "the new release").resources, release["namespace"]
    )
