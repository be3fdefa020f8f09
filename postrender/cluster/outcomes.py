"""The result of an apply or a delete for each object."""

from dataclasses import dataclass, field
from typing import Self

from postrender.cluster.references import ObjectReference
from postrender.core.errors import ClusterError, format_truncated_list


@dataclass(frozen=True)
class Outcome:
    """The result of an apply or a delete for one object."""

    api_version: str
    kind: str
    namespace: str
    name: str
    action: str = ""
    """One of created, configured, unchanged, deleted, absent, "not applied", "not deleted" and unknown."""
    uid: str = field(default="", compare=False)

    @classmethod
    def from_reference(cls, reference: ObjectReference, action: str) -> Self:
        return cls(reference.api_version, reference.kind, reference.namespace, reference.name, action, reference.uid)

    @property
    def reference(self) -> ObjectReference:
        return ObjectReference(self.api_version, self.kind, self.namespace, self.name, self.uid)

    def __str__(self) -> str:
        return f"{self.reference.label} {self.action}"


class ApplyError(ClusterError):
    """A failed apply. `results` has an outcome for every object, whether or not it was applied."""

    def __init__(self, reason: str, results: list[Outcome]) -> None:
        super().__init__(format_failure(reason, results))
        self.results = results


def format_failure(reason: str, results: list[Outcome]) -> str:
    """Return `reason`, followed by the objects of `results` grouped by action."""
    lines = [reason]
    actions_by_heading = {
        "applied": ("created", "configured", "unchanged"),
        "created, then deleted again": ("deleted",),
        "perhaps applied": ("unknown",),
        "not applied": ("not applied",),
    }
    for heading, actions in actions_by_heading.items():
        labels = [result.reference.label for result in results if result.action in actions]
        if labels or heading == "applied":
            lines.append(f"{heading}: {format_truncated_list(labels) or 'nothing'}")
    return "\n".join(lines)
