"""Deletion of objects, in the reverse of apply order."""

from dataclasses import replace

from postrender.cluster.kubectl_arguments import CASCADES, get_delete_arguments
from postrender.cluster.lookup import find_remaining, format_stubs, read_snapshot
from postrender.cluster.outcomes import Outcome
from postrender.cluster.references import (
    ObjectReference,
    format_labels,
)
from postrender.core.errors import ClusterError, UsageError, abort_if_warned
from postrender.tools.kubectl import Kubectl
from postrender.tools.process import ProgramError


class DeleteError(ClusterError):
    """A failed or unconfirmed deletion. `results` has an outcome for every object."""

    def __init__(self, reason: str, results: list[Outcome]) -> None:
        lines = [reason]
        for action in ("deleted", "not deleted", "unknown"):
            if references := [result.reference for result in results if result.action == action]:
                lines.append(f"{action}: {format_labels(references)}")
        super().__init__("\n".join(lines))
        self.reason = reason
        self.results = results


def delete_objects(
    references: list[ObjectReference], kubectl: Kubectl, cascade: str = CASCADES[0], wait: str = ""
) -> list[Outcome]:
    """Delete `references`, which are in apply order. `wait` is the timeout for their removal; empty does not wait."""
    abort_if_warned(starts_change=False)
    if cascade not in CASCADES:
        raise UsageError(f"cascade must be one of {', '.join(CASCADES)}, not {cascade!r}")
    live = read_snapshot(references, kubectl)
    results = []
    for reference in reversed(references):
        body = live.get_object(reference)
        # If the UID is known, an object that was since created with the same name must not be deleted.
        if body and reference.uid in ("", body["metadata"]["uid"]):
            results.append(Outcome.from_reference(ObjectReference.from_body(body), "deleted"))
        else:
            results.append(Outcome.from_reference(reference, "absent"))
    present = [result.reference for result in results if result.action == "deleted"]
    if not present:
        return results
    reason, accepted_labels = "", set()
    try:
        stdout = kubectl.run(*get_delete_arguments(cascade, wait), stdin=format_stubs(present))
        accepted_labels = set(stdout.splitlines())
    except ProgramError as error:
        reason = str(error)
    try:
        unconfirmed = {reference.key: "not deleted" for reference in find_remaining(present, kubectl)}
    except ProgramError as error:
        # The deletion may have revoked our own permissions. kubectl prints a label once the server has accepted it.
        unconfirmed = {reference.key: "unknown" for reference in present if reference.label not in accepted_labels}
        reason = reason or (str(error) if unconfirmed else "")
    if reason or unconfirmed:
        results = [replace(result, action=unconfirmed.get(result.reference.key, result.action)) for result in results]
        raise DeleteError(reason or "kubectl delete succeeded, but the API server still has some objects", results)
    return results
