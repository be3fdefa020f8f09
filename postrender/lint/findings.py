"""The result of `check`."""

lazy from collections import Counter

lazy from postrender.core.diagnostics import Diagnostic


class Finding:
    """A diagnostic, and the Kustomization or HelmRelease that applies its object."""

    __slots__ = ("diagnostic", "key", "owner", "unusable_unit")

    def __init__(self, diagnostic: Diagnostic, owner: str = "", rule: str = "") -> None:
        """`rule` identifies the problem in place of a message that has a line number or a suggestion."""
        self.diagnostic = diagnostic
        self.owner = owner
        """`KIND NAMESPACE/NAME`, or empty for an object that was read from a file."""
        identity = diagnostic.identity
        object_key = (identity.api_version, identity.kind, identity.namespace, identity.name) if identity else ()
        self.key = (*object_key, diagnostic.path, rule or diagnostic.message.partition(";")[0])
        """An identity that does not change when the object moves to another line, file or owner."""
        self.unusable_unit = ""
        """The Kustomization or HelmRelease that this violation keeps from being rendered, if any."""

    def to_dict(self) -> dict[str, object]:
        return self.diagnostic.to_dict() | ({"owner": self.owner} if self.owner else {})

    def __str__(self) -> str:
        return f"{self.diagnostic} (in {self.owner})" if self.owner else str(self.diagnostic)


class CheckResult:
    def __init__(self) -> None:
        self.findings: list[Finding] = []
        """The violations. One with the level `warning` depends on something that was not available."""
        self.failures: list[Finding] = []
        """An error for each file, Kustomization or release whose objects could not be checked."""
        self.omissions: list[str] = []
        """A description of each part of the input that was left out without an error."""
        self.object_count = 0
        self.missing_schemas: Counter[tuple[str, str]] = Counter()
        """The number of objects that had no schema, by API version and kind."""

    @property
    def violations(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.diagnostic.level == "error"]

    @property
    def is_valid(self) -> bool:
        """True if there is no violation, and no part of the input failed."""
        return not (self.violations or self.failures)

    def update(self, other: CheckResult) -> None:
        """Add `other`, without the findings that both have, as two clusters that share a directory do."""
        for own_items, other_items in ((self.findings, other.findings), (self.failures, other.failures)):
            existing_texts = set(map(str, own_items)) if other_items else set()
            own_items += [item for item in other_items if str(item) not in existing_texts]
        self.omissions += other.omissions
        self.object_count += other.object_count
        self.missing_schemas += other.missing_schemas
