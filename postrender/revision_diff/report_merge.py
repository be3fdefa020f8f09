"""Merging the reports of several entries, so that an identical change is listed once."""

from collections.abc import Hashable, Mapping

from postrender.comparison.differences import compute_fingerprint, find_differences
from postrender.comparison.report import Failure, Report, ResourceChange


def merge_reports(reports: Mapping[str, Report]) -> Report:
    """Return one report for `reports`, by entry path. Each change and failure lists the entries that have it."""
    merged = Report([])
    changes: dict[Hashable, ResourceChange] = {}
    failures: dict[Failure, list[str]] = {}
    base_failures: dict[Failure, list[str]] = {}
    for path, report in reports.items():
        for change in report.changes:
            existing = changes.setdefault(_get_change_key(change), change)
            existing.entries += [path] if path not in existing.entries else []
        for paths_by_failure, items in ((failures, report.failures), (base_failures, report.base_failures)):
            for failure in items:
                paths_by_failure.setdefault(failure, []).append(path)
        for owner, files in report.files.items():
            merged.files[owner] = sorted({*merged.files.get(owner, ()), *files})
        merged.uncompared_files += report.uncompared_files
        merged.generators += report.generators
        merged.warnings += report.warnings
    merged.changes = list(changes.values())
    merged.failures, merged.base_failures = (
        [failure._replace(entries=tuple(paths)) for failure, paths in paths_by_failure.items()]
        for paths_by_failure in (failures, base_failures)
    )
    merged.uncompared_files = list(dict.fromkeys(merged.uncompared_files))
    merged.generators = list({(str(item), item.owner): item for item in merged.generators}.values())
    merged.warnings = list(dict.fromkeys(merged.warnings))
    return merged


def _get_change_key(change: ResourceChange) -> Hashable:
    """Return a value that is equal for identical changes. The values are compared before redaction."""
    before, after = change.versions
    # The differences are in the order of the fields of a changed object.
    differences = list(find_differences(before.root if before else {}, after.root)) if after else []
    if before and len(differences) == len(change.fields):
        differences = [item for item, field in zip(differences, change.fields, strict=True) if field.path]
    return (
        change.owner,
        change.change,
        next((item.id.key for item in (after, before) if item), None),
        str(change),
        tuple((item.path, compute_fingerprint([item.old, item.new])) for item in differences),
        tuple(change.risks),
        tuple(change.images),
        change.deletion,
        change.restarts,
    )
