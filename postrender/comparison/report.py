"""The result of a comparison, as records."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from postrender.comparison.noise import CHECKSUM, SCHEMA
from postrender.comparison.owner import Owner
from postrender.core.origin import Origin
from postrender.manifest.resource import Resource
from postrender.yamltree.types import Node

FAILS = "fails"
FAILS_ON_BOTH = "fails-on-both"
AT_RISK = "at-risk"
ORPHANED, DEFERRED, RECREATED, DELETED = _OUTCOMES = ("orphaned", "deferred", "recreated", "deleted")


@dataclass(frozen=True)
class Deletion:
    """What Flux does to an object that it deletes or no longer manages."""

    outcome: str
    reason: str
    is_certain: bool = True
    """False if the outcome depends on the order in which controllers reconcile."""

    @property
    def is_destructive(self) -> bool:
        return self.outcome in (RECREATED, DELETED)

    @property
    def severity(self) -> tuple[bool, bool, int]:
        return self.is_destructive, self.is_certain, _OUTCOMES.index(self.outcome)

    def format_risk(self, data_loss: str = "") -> str:
        """Return the risk of this destructive outcome. `data_loss` is a clause that says what is lost."""
        if self.outcome == DELETED and self.is_certain and data_loss:
            action = "is removed"
        else:
            action = f"{'will' if self.is_certain else 'may'} be deleted"
            action += " and created again" if self.outcome == RECREATED else ""
        return f"{action}{data_loss and f', and {data_loss}'}: {self.reason}"


class FieldChange(NamedTuple):
    path: str
    change: str
    old: Node
    new: Node
    causes: list[Origin]
    noise: str = ""
    """The reason why the field is noise, or "". Noise has a path and values only in a full report."""


@dataclass
class ResourceChange:
    identity: dict[str, str]
    change: str
    owner: Owner | None
    images: list[tuple[str, str]]
    causes: list[Origin] = field(default_factory=list)
    fields: list[FieldChange] = field(default_factory=list)
    risks: list[str] = field(default_factory=list)
    restarts: bool = False
    """Whether noise in the pod template restarts the pods."""
    deletion: Deletion | None = None
    entries: list[str] = field(default_factory=list)
    """The entry paths that have this change, if several were compared."""
    versions: tuple[Resource | None, Resource | None] = field(default=(None, None), repr=False)
    """The old and the new resource, which are not redacted."""

    @property
    def visible_fields(self) -> list[FieldChange]:
        return [item for item in self.fields if item.path]

    @property
    def is_visible(self) -> bool:
        return self.change in ("added", "removed") or bool(self.visible_fields)

    @property
    def status(self) -> str:
        """The type of change, or the outcome for a removed object that stays in the cluster."""
        return self.deletion.outcome if self.deletion and not self.deletion.is_destructive else self.change

    def __str__(self) -> str:
        return _format_identity(self.identity)


class Failure(NamedTuple):
    """An owner that failed to build or render."""

    owner: Owner
    message: str
    entries: tuple[str, ...] = ()
    """The entry paths that have this failure, if several were compared."""


class UncomparedFile(NamedTuple):
    """A changed file that no build read."""

    path: str
    reason: str


class UnfollowedGenerator(NamedTuple):
    """An object that generates others, which are missing from the comparison."""

    identity: dict[str, str]
    owner: Owner
    reason: str

    def __str__(self) -> str:
        return _format_identity(self.identity)


@dataclass(frozen=True)
class EntryRisk:
    """A config entry whose effect differs between two renders. `identity` is empty if no single object is affected."""

    entry: Origin
    code: str
    message: str
    identity: dict[str, str] = field(default_factory=dict)
    path: str = ""

    @property
    def subject(self) -> str:
        return ": ".join(
            filter(None, (str(self.entry), _format_identity(self.identity) if self.identity else "", self.path))
        )


def _format_identity(identity: dict[str, str]) -> str:
    return f"{identity['kind']} {'/'.join(filter(None, (identity['namespace'], identity['name'])))}"


@dataclass
class Report:
    changes: list[ResourceChange]
    idle_entries: list[Origin] = field(default_factory=list)
    """The entries of a config that matched, but changed nothing."""
    unmapped_pods: list[tuple[str, str]] = field(default_factory=list)
    """The custom resources whose pods a `pods` entry did not fully reach, each with the reason."""
    entry_risks: list[EntryRisk] = field(default_factory=list)
    failures: list[Failure] = field(default_factory=list)
    base_failures: list[Failure] = field(default_factory=list)
    """The failures that the base has too, with the same inputs."""
    files: dict[Owner | None, list[str]] = field(default_factory=dict)
    """The changed input files of each owner."""
    uncompared_files: list[UncomparedFile] = field(default_factory=list)
    generators: list[UnfollowedGenerator] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    """The warnings that the working tree gives and the base does not, and those about outdated cached charts."""

    @property
    def visible_changes(self) -> list[ResourceChange]:
        return [change for change in self.changes if change.is_visible]

    @property
    def folded_counts(self) -> Counter[str]:
        """The number of folded fields for each reason. All the schemas of a CRD count as one."""
        counts: Counter[str] = Counter()
        for change in self.changes:
            reasons = [item.noise for item in change.fields if not item.path]
            counts.update([reason for reason in reasons if reason != SCHEMA] + [SCHEMA] * (SCHEMA in reasons))
        return counts

    @property
    def has_changes(self) -> bool:
        """Whether the cluster may change. A folded schema or checksum counts, as does an uncompared file or a risk."""
        if self.uncompared_files or self.entry_risks:
            return True
        has_effect = any(change.is_visible or change.restarts or change.risks for change in self.changes)
        return has_effect or not self.folded_counts.keys().isdisjoint((CHECKSUM, SCHEMA))
