"""The part of a report that a reviewer reads first."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from postrender.comparison.report import AT_RISK, Failure, Report, ResourceChange
from postrender.core.errors import format_truncated_list

_MAX_GROUPED_SUBJECTS = 5


class Section(NamedTuple):
    title: str
    items: list[tuple[str, str]]
    """Pairs of a subject and a remark. Both may contain untrusted text from a manifest or a program."""


def create_sections(report: Report) -> list[Section]:
    """Return the non-empty summary sections of `report`."""
    changes = report.changes
    pairs = dict.fromkeys(pair for change in changes for pair in change.images)
    # An added or removed image is omitted if it changes in another resource, or only moves between resources.
    changed_images = {image for pair in pairs if all(pair) for image in pair}
    moved_images = {old for old, new in pairs if not new and ("", old) in pairs}
    omitted_images = changed_images | moved_images
    images = [
        (f"{old} -> {new}", "") if old and new else (old or new, "removed" if old else "added")
        for old, new in pairs
        if (old and new) or (old or new) not in omitted_images
    ]
    sections = [
        Section("Failed, and not compared", list(map(_format_failure, report.failures))),
        Section("Not compared", list(report.uncompared_files)),
        Section(
            "Not compared, the output of these generators",
            [(str(generator), generator.reason) for generator in report.generators],
        ),
        Section(
            "Risks",
            [(risk.subject, risk.message) for risk in report.entry_risks] + _list_change_risks(changes),
        ),
        Section("Images", sorted(images)),
        Section(
            "Pods that restart, for a label, a checksum or an order",
            list(dict.fromkeys((str(change), "") for change in changes if change.restarts)),
        ),
        Section("Pods that `pods` did not fully reach", report.unmapped_pods),
        Section("Entries that matched but changed nothing", [(str(entry), "") for entry in report.idle_entries]),
        Section("Failed at the base too, with the same inputs", list(map(_format_failure, report.base_failures))),
    ]
    return [section for section in sections if section.items]


def format_entries(entries: Sequence[str]) -> str:
    """Return the suffix that names the entry paths `entries`, or "" if there are none."""
    return f" (in {', '.join(entries)})" if entries else ""


def _format_failure(failure: Failure) -> tuple[str, str]:
    return f"{failure.owner}{format_entries(failure.entries)}", failure.message


def _list_change_risks(changes: list[ResourceChange]) -> list[tuple[str, str]]:
    """Return the risks of `changes`. The objects that are deleted for one reason, with no data loss, share an item."""
    items = []
    groups: dict[tuple[str, str], list[ResourceChange]] = {}
    for change in changes:
        for risk in change.risks:
            if change.deletion and risk == change.deletion.format_risk():
                groups.setdefault((format_entries(change.entries), risk), []).append(change)
            else:
                items.append((f"{change}{format_entries(change.entries)}", risk))
    return items + [
        (format_truncated_list(group, _MAX_GROUPED_SUBJECTS) + entries, risk)
        for (entries, risk), group in groups.items()
    ]


def format_folded_counts(report: Report) -> str:
    parts = [f"{count:,} {reason}{'s' if count > 1 else ''}" for reason, count in sorted(report.folded_counts.items())]
    return f"folded: {', '.join(parts)}; --full shows them" if parts else ""


def format_change_counts(report: Report) -> str:
    counts = Counter(change.status for change in report.visible_changes)
    if failed_owners := {failure.owner for failure in report.failures}:
        counts["failed"] = len(failed_owners)
    empty_summary = "no other changes" if report.has_changes else "no changes"
    parts = [f"{count:,} {change_type}" for change_type, count in sorted(counts.items())]
    if file_count := len(report.uncompared_files):
        parts.append(f"{file_count:,} changed file{'s' * (file_count > 1)} not compared")
    if entry_count := len({risk.entry for risk in report.entry_risks}):
        parts.append(f"{entry_count:,} {'entries' if entry_count > 1 else 'entry'} at risk")
    if at_risk_count := sum(bool(change.risks) and change.change == AT_RISK for change in report.changes):
        parts.append(f"{at_risk_count:,} unchanged at risk")
    base_failure_count = len({failure.owner for failure in report.base_failures})
    suffix = f"; {base_failure_count:,} failed at the base too" if base_failure_count else ""
    return (", ".join(parts) or empty_summary) + suffix
