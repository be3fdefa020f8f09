"""Formatting a report as text or as JSON."""

lazy import json

from postrender.comparison.output import summary
from postrender.comparison.output.lines import SIGNS, escape_line, group_by_owner, truncate_files
from postrender.comparison.report import AT_RISK, FieldChange, Report, ResourceChange
from postrender.core.origin import Origin
from postrender.yamltree import tree
from postrender.yamltree.types import Map

_NOT_COMPARED = "not-compared"
# The ANSI code for each sign that starts a line.
_COLOR_CODES = {"+": "32", "-": "31", "~": "33", "#": "2", "@": "36", "=": "36"}


def format_text(report: Report, use_color: bool = False) -> str:
    lines = []
    for (owner, entries), blocks in group_by_owner(report).items():
        if owner:
            lines.append(f"== {owner}{summary.format_entries(entries)}")
            lines += [*(f"    # {file}" for file in truncate_files(report.files.get(owner, []))), ""]
        for changes, body in blocks:
            lines += [
                *(f"{SIGNS[change.change]} {change}" for change in changes),
                *(f"    {line}" for line in body),
                "",
            ]
    lines = [_colorize_line(escape_line(line), use_color) for line in lines]
    for title, items in summary.create_sections(report):
        texts = (": ".join(filter(None, item)) for item in items)
        lines += [f"{title}:", *(f"    {escape_line(line)}" for text in texts for line in text.split("\n")), ""]
    lines += filter(None, (summary.format_folded_counts(report), summary.format_change_counts(report)))
    return "".join(f"{line}\n" for line in lines)


def _colorize_line(line: str, use_color: bool) -> str:
    """Return `line` in the color of its sign if `use_color` is true, and in bold if it is not indented."""
    code = _COLOR_CODES.get(line[:1] if line[:1] != " " else line[4:5]) if use_color else None
    return f"\x1b[{'1;' if line[0] != ' ' else ''}{code}m{line}\x1b[0m" if code else line


def format_json(report: Report) -> str:
    return json.dumps(create_records(report), indent=2) + "\n"


def create_records(report: Report) -> list[Map]:
    """Return the JSON records of `report`: changes, entries at risk, failures, then what was not compared."""
    records = [
        _create_change_record(change, report)
        for change in report.changes
        if change.is_visible or change.restarts or change.risks
    ]
    for risk in report.entry_risks:
        identity = risk.identity or dict.fromkeys(("apiVersion", "kind", "namespace", "name"), "")
        change = ResourceChange(identity, AT_RISK, None, [], [risk.entry], risks=[risk.message])
        records.append(_create_change_record(change, report) | {"reason": risk.code, "path": risk.path})
    for change_type, failures in (("failed", report.failures), ("failed-at-base", report.base_failures)):
        for failure in failures:
            owner = failure.owner
            identity = {"apiVersion": "", "kind": owner.kind, "namespace": owner.namespace, "name": owner.name}
            change = ResourceChange(identity, change_type, owner, [], entries=list(failure.entries))
            records.append(_create_change_record(change, report) | {"error": failure.message})
    for path, reason in report.uncompared_files:
        identity = {"apiVersion": "", "kind": "file", "namespace": "", "name": path}
        record = _create_change_record(ResourceChange(identity, _NOT_COMPARED, None, []), report)
        records.append(record | {"files": [path], "reason": reason})
    for identity, owner, reason in report.generators:
        record = _create_change_record(ResourceChange(identity, _NOT_COMPARED, owner, []), report)
        records.append(record | {"files": [], "reason": reason})
    return records


def _create_change_record(change: ResourceChange, report: Report) -> Map:
    record: Map = {
        **change.identity,
        "change": change.change,
        "causes": list(map(_create_cause_record, change.causes)),
        "fields": list(map(_create_field_record, change.visible_fields)),
        "owner": str(change.owner or ""),
        "files": report.files.get(change.owner, []),
        "images": [{"old": old, "new": new} for old, new in change.images],
        "risks": change.risks,
        "restarts": change.restarts,
    }
    if deletion := change.deletion:
        record["deletion"] = {"outcome": deletion.outcome, "reason": deletion.reason, "certain": deletion.is_certain}
    if change.entries:
        record["entries"] = change.entries
    return record


def _create_field_record(field: FieldChange) -> Map:
    omitted_key = {"added": "old", "removed": "new"}.get(field.change)
    values = {key: tree.to_python(node) for key, node in (("old", field.old), ("new", field.new)) if key != omitted_key}
    return {
        "path": field.path,
        "change": field.change,
        **values,
        "causes": list(map(_create_cause_record, field.causes)),
    }


def _create_cause_record(origin: Origin) -> Map:
    return {"file": origin.file, "line": origin.line, "entry": origin.entry} if origin.line else {"entry": str(origin)}
