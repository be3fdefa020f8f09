"""Server-side apply in batches, with an outcome for every object."""

import os
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

from postrender.cluster.delete import DeleteError, delete_objects
from postrender.cluster.kubectl_arguments import get_apply_arguments
from postrender.cluster.lookup import format_stubs, is_prerequisite, read_snapshot
from postrender.cluster.outcomes import ApplyError, Outcome, format_failure
from postrender.cluster.references import (
    ClusterSnapshot,
    ObjectReference,
)
from postrender.cluster.run_id import add_run_id, get_run_id, remove_run_id
from postrender.core.errors import FIELD_CONFLICT_HINT, FIELD_CONFLICT_TEXT, PostrenderError, abort_if_warned, warn
from postrender.manifest.resource import Resource
from postrender.manifest.secrets import SecretValues
from postrender.tools.kubectl import Kubectl
from postrender.tools.process import Interrupted, ProgramError
from postrender.yamltree import tree
from postrender.yamltree.emit import emit_yaml
from postrender.yamltree.types import Map

_CRD_ESTABLISHED_TIMEOUT = "60s"
_NOT_APPLIED = "not applied"


class Applied(list[Outcome]):
    """The outcome of an apply for each object."""

    def __init__(self, results: Iterable[Outcome], kubectl: Kubectl) -> None:
        super().__init__(results)
        self._kubectl = kubectl

    def delete_all(self, cascade: str = "background") -> list[Outcome]:
        """Delete the objects that the apply created, and none that existed before it."""
        created = [result.reference for result in self if result.action == "created"]
        return delete_objects(created, self._kubectl, cascade)


class ApplyOperation:
    """One apply of `objects`: Namespaces and CRDs first, then the others."""

    def __init__(
        self, objects: dict[ObjectReference, Resource], kubectl: Kubectl, secrets: SecretValues, force: bool
    ) -> None:
        self._objects = objects
        self._kubectl = kubectl
        self._secrets = secrets
        self._secrets.add_resources(objects.values())
        self._force_conflicts = force
        self._run_id = ""
        self._results = {reference: Outcome.from_reference(reference, _NOT_APPLIED) for reference in objects}

    def run(self, atomic: bool) -> Applied:
        """Apply the objects, or raise `ApplyError`. If `atomic`, a failure deletes the objects that were created."""
        abort_if_warned()
        self._run_id = os.urandom(8).hex() if atomic else ""
        prerequisites = [reference for reference in self._objects if is_prerequisite(reference)]
        try:
            self._apply_batch(prerequisites)
            if crds := [reference for reference in prerequisites if reference.kind != "Namespace"]:
                flags = ("--for=condition=Established", f"--timeout={_CRD_ESTABLISHED_TIMEOUT}", "--filename=-")
                self._kubectl.run("wait", *flags, stdin=format_stubs(crds))
            self._apply_batch([reference for reference in self._objects if not is_prerequisite(reference)])
        except ProgramError as error:
            reason = self._format_error(error) + (self._undo_creations() if atomic else "")
            raise ApplyError(reason, self._get_results()) from None
        except KeyboardInterrupt:
            reason = "interrupted" + (self._undo_creations() if atomic else "")
            raise KeyboardInterrupt(format_failure(reason, self._get_results())) from None
        return self._get_results()

    def _get_results(self) -> Applied:
        return Applied(self._results.values(), self._kubectl)

    def _apply_batch(self, batch: list[ObjectReference]) -> None:
        if not batch:
            return
        before = read_snapshot(batch, self._kubectl)
        self._results.update((reference, Outcome.from_reference(reference, "unknown")) for reference in batch)
        accepted: set[ObjectReference] = set()
        try:
            self._send_batch(batch, before, accepted)
        except ProgramError:
            after = self._try_record_outcomes(batch, before, accepted)
            rejected = [reference for reference in batch if reference not in accepted]
            if not after or not any(
                after.get_object(reference) and not before.get_object(reference) for reference in rejected
            ):
                raise
            # Another client created an object since `before` was read. Retry, to apply it as an existing object.
            self._apply_batch(rejected)
        except KeyboardInterrupt:
            self._try_record_outcomes(batch, before, accepted)
            raise
        else:
            self._record_outcomes(batch, before, accepted)
            if any(self._results[reference].action in (_NOT_APPLIED, "unknown") for reference in batch):
                raise ProgramError("kubectl apply succeeded, but the API server did not confirm every object")

    def _send_batch(
        self, batch: list[ObjectReference], before: ClusterSnapshot, accepted: set[ObjectReference]
    ) -> None:
        """Apply `batch`, and add each object that the API server accepts to `accepted`, even if this raises."""
        command = get_apply_arguments(self._force_conflicts)
        for group in _split_by_distinct_label(batch):
            text = "".join(
                f"---\n{self._format_manifest(reference, exists=bool(before.get_object(reference)))}"
                for reference in group.values()
            )
            stdout = ""
            try:
                stdout = self._kubectl.run(*command, stdin=text, on_stderr=self._forward_warnings)
            except (ProgramError, Interrupted) as error:
                stdout = error.stdout
                raise
            finally:
                accepted.update(group[label] for label in stdout.splitlines() if label in group)

    def _format_manifest(self, reference: ObjectReference, exists: bool) -> str:
        root = self._objects[reference].root
        if exists:
            return emit_yaml(root)
        if self._run_id:
            root = add_run_id(root, self._run_id)
        # No object has this resourceVersion, and a create ignores it.
        # So success proves that this call created the object.
        return emit_yaml(tree.set_path(root, ("metadata", "resourceVersion"), "1"))

    def _record_outcomes(
        self, batch: list[ObjectReference], before: ClusterSnapshot, accepted: set[ObjectReference]
    ) -> ClusterSnapshot:
        """Set the outcomes of `batch` by comparing the cluster with `before`, and return the new snapshot."""
        after = read_snapshot(batch, self._kubectl)
        for reference in batch:
            old_body, new_body = before.get_object(reference), after.get_object(reference)
            if old_body is None and self._has_run_id(new_body):
                accepted.add(reference)  # kubectl may have exited before it printed the response.
            is_unchanged = old_body is new_body or (
                old_body is not None
                and new_body is not None
                and _remove_volatile_fields(old_body) == _remove_volatile_fields(new_body)
            )
            if reference not in accepted:
                action = _NOT_APPLIED if is_unchanged else "unknown"
            elif new_body is None:
                action = "unknown"
            else:
                action = "created" if old_body is None else "unchanged" if is_unchanged else "configured"
            self._results[reference] = Outcome.from_reference(
                ObjectReference.from_body(new_body) if new_body else reference, action
            )
        return after

    def _try_record_outcomes(
        self, batch: list[ObjectReference], before: ClusterSnapshot, accepted: set[ObjectReference]
    ) -> ClusterSnapshot | None:
        try:
            return self._record_outcomes(batch, before, accepted)
        except PostrenderError:
            return None

    def _forward_warnings(self, stderr_text: str) -> None:
        for line in stderr_text.splitlines():
            if line.startswith("Warning: "):
                warn("cluster-error", self._secrets.redact_message(line.removeprefix("Warning: ")))

    def _has_run_id(self, body: Map | None) -> bool:
        return get_run_id(body) == self._run_id != ""

    def _undo_creations(self) -> str:
        """Delete what this run created. Return text to append to the error message, which is empty on success."""
        try:
            return self._delete_created_and_late()
        except KeyboardInterrupt:
            for reference, result in self._results.items():
                if result.action == "created":
                    self._results[reference] = replace(result, action="unknown")
            return "\n--atomic was interrupted before it had deleted what was created"

    def _delete_created_and_late(self) -> str:
        """Call `_delete_created`, and again if the API server has since completed a request that kubectl abandoned."""
        if message := self._delete_created():
            return message
        unconfirmed = [key for key, result in self._results.items() if result.action in (_NOT_APPLIED, "unknown")]
        with suppress(PostrenderError):  # The outcomes stay as they are.
            live = read_snapshot(unconfirmed, self._kubectl)
            for reference in unconfirmed:
                if (body := live.get_object(reference)) and self._has_run_id(body):
                    self._results[reference] = Outcome.from_reference(ObjectReference.from_body(body), "created")
        return self._delete_created()

    def _delete_created(self) -> str:
        """Delete the created objects. Return text to append to the error message, which is empty on success."""
        prefix, message = "\n--atomic could not delete what was created: ", ""
        try:
            deletions = self._get_results().delete_all()
        except DeleteError as error:
            deletions, message = error.results, prefix + error.reason
        except PostrenderError as error:
            return f"{prefix}{error}"
        actions = {
            result.reference.key: "unknown" if result.action == "unknown" else "deleted"
            for result in deletions
            if result.action != "not deleted"
        }
        for reference, result in self._results.items():
            self._results[reference] = replace(result, action=actions.get(result.reference.key, result.action))
        return message

    def _format_error(self, error: ProgramError) -> str:
        hint = f"\n{FIELD_CONFLICT_HINT}" if FIELD_CONFLICT_TEXT in str(error) else ""
        return self._secrets.redact_message(str(error)) + hint


def _split_by_distinct_label(batch: list[ObjectReference]) -> list[dict[str, ObjectReference]]:
    """Split `batch` into groups with unique labels, one for each call, as kubectl's output omits the namespace."""
    groups: list[dict[str, ObjectReference]] = []
    label_counts: Counter[str] = Counter()
    for reference in batch:
        if label_counts[reference.label] == len(groups):
            groups.append({})
        groups[label_counts[reference.label]][reference.label] = reference
        label_counts[reference.label] += 1
    return groups


def _remove_volatile_fields(body: Map) -> Map:
    """Return `body` without the fields that controllers change on their own, and without the run's ID."""
    # A Deployment's generation also counts the changes of its annotations.
    metadata = tree.remove_keys(remove_run_id(body)["metadata"], "resourceVersion", "generation")
    return {**tree.remove_keys(body, "status"), "metadata": metadata}
