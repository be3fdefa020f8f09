"""The unmatched entries for the list items that a `$patch: delete` found in no object."""

from postrender.core.errors import format_pointer, format_suggestion
from postrender.core.origin import Origin
from postrender.kustomize.match_tracker import MatchTracker, MismatchMessage
lazy from postrender.patch.strategic_merge import DeletionLog


def record_deletions(deletions: DeletionLog, entry: Origin, matches: MatchTracker, part: str = "") -> None:
    """Record in `matches` the outcome of each of `deletions`, which `part` of `entry` requested."""
    for path, other_keys in deletions.outcomes.items():
        # Each item has its own origin, because another use of `entry` may find only some of the items.
        label = ", ".join(filter(None, (entry.entry, part, f"at {format_pointer(path)}")))
        origin = Origin(entry.file, entry.line, label, entry.is_remote)
        if other_keys is None:
            matches.record_match(entry, origin)
        else:
            message = f"`$patch: delete` matches no item {path[-1]!r}{format_suggestion(path[-1], other_keys)}"
            matches.record_unmatched(origin, (MismatchMessage(message), []))
