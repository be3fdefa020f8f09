"""A build that records its entries, and continues after one fails."""

from collections.abc import Container

from postrender.config.plan import Entry
from postrender.core.diagnostics import Diagnostic
from postrender.core.origin import Origin

# In these fields, one step for each entry gives the same result as the usual steps.
_TRACED_FIELDS = ("patches", "patchesStrategicMerge", "patchesJson6902", "pods", "images", "replicas")


class EntryTrace:
    """The entries and failures of one run, which omits `skipped_entries`."""

    def __init__(self, skipped_entries: Container[Origin] = ()) -> None:
        self._skipped_entries = skipped_entries
        self.fields: dict[Origin, str] = {}
        """The config field of each patch and of each entry of `pods`, `images` and `replicas` that ran."""
        self.step_failures: list[Diagnostic] = []
        self.check_failures: list[Diagnostic] = []

    def group_entries(self, field: str, entries: list[Entry]) -> list[list[Entry]]:
        """Record `entries` of `field`, and return those that run, in groups that can fail separately."""
        if field not in _TRACED_FIELDS:
            return [entries]
        entries = [entry for entry in entries if entry.origin not in self._skipped_entries]
        self.fields |= {entry.origin: field for entry in entries}
        return [[entry] for entry in entries]
