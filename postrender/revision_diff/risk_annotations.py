"""Attaching risks and deletion outcomes to the changes of a report."""

from collections.abc import Callable
from dataclasses import replace

from postrender.comparison.compare import Comparison
from postrender.comparison.report import AT_RISK, DELETED, ResourceChange
from postrender.comparison.risks import get_data_loss
from postrender.manifest.resource import Resource
from postrender.revision_diff.deletion_plan import DeletionPlan


class RiskAnnotator:
    """The `changes` of `comparison`, extended with a record for each unchanged object that is at risk."""

    def __init__(
        self, comparison: Comparison, changes: list[ResourceChange], redact_text: Callable[[str], str]
    ) -> None:
        self.changes = changes
        self._comparison, self._redact_text = comparison, redact_text
        self._changes_by_resource = {item: change for change in changes for item in change.versions if item}

    def add_risk(self, resource: Resource, message: str) -> None:
        """Add the risk `message` to the change of `resource`, which is from either snapshot."""
        risks = self._get_change(resource).risks
        if (message := self._redact_text(message)) not in risks:
            risks.append(message)

    def add_deletions(self, plan: DeletionPlan) -> None:
        """Replace the risks of removals, which assume a deletion, with the outcomes of `plan`."""
        for removal in (item for item in self.changes if item.change == "removed"):
            if removal.versions[0] in plan.managed_resources:
                removal.risks = []
        for resource, deletion in plan.deletions.items():
            change, data_loss = self._changes_by_resource.get(resource), get_data_loss(resource)
            is_removed = change is not None and change.change == "removed"
            after = change.versions[1] if change else None
            # A generated name has changed, and the object with the new name replaces this one.
            is_superseded = after is not None and after.id.name != resource.id.name
            if not is_removed and (not deletion.is_destructive or (is_superseded and not data_loss)):
                continue
            change = self._get_change(resource, plan.keys[resource].namespace)
            change.deletion = deletion = replace(deletion, reason=self._redact_text(deletion.reason))
            is_evident = is_removed and deletion.outcome == DELETED and deletion.is_certain
            if deletion.is_destructive and resource not in plan.owner_risks and (data_loss or not is_evident):
                change.risks.append(deletion.format_risk(data_loss))
        for resource, message in plan.owner_risks.items():
            self.add_risk(resource, message)

    def _get_change(self, resource: Resource, namespace: str = "") -> ResourceChange:
        """Return the change of `resource`, or a new one. `namespace` applies if `resource` specifies none."""
        if resource not in self._changes_by_resource:
            identity = self._comparison.get_identity(resource)
            identity["namespace"] = identity["namespace"] or self._redact_text(namespace)
            change = ResourceChange(
                identity, AT_RISK, self._comparison.owners[resource], [], versions=(resource, resource)
            )
            self._changes_by_resource[resource] = change
            self.changes.append(change)
        return self._changes_by_resource[resource]
