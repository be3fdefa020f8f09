"""Finding the warnings that a branch introduces."""

import re
from collections import Counter

from postrender.revision_diff.flux_snapshot import FluxSnapshot
from postrender.revision_diff.snapshot import Snapshot


def find_new_warnings(old: Snapshot, new: Snapshot) -> list[str]:
    """Return the warnings that `new` gives more often than `old`, whatever their line numbers."""
    old_messages, new_messages = _list_warnings(old), _list_warnings(new)
    added_counts = Counter(map(remove_positions, new_messages)) - Counter(map(remove_positions, old_messages))
    return sorted(message for message in new_messages if remove_positions(message) in added_counts)


def _list_warnings(snapshot: Snapshot) -> set[str]:
    messages = set(snapshot.warnings)
    if isinstance(snapshot, FluxSnapshot):
        messages.update(snapshot.repository.list_warnings())
        if not snapshot.repository.options.settings.allow_unmatched:
            messages.update(f"{entry} matches nothing" for entry, _ in snapshot.repository.matches.unmatched_entries)
    return messages


def remove_positions(message: str) -> str:
    """Return `message` without its line numbers and list indexes."""
    return re.sub(r":\d+|\[\d+\]", "", message)
