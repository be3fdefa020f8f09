"""The text and JSON formats of the result of `check`."""

lazy import json
lazy from collections.abc import Iterator

from postrender.core.errors import escape_control_characters, format_truncated_list, warn
lazy from postrender.lint.findings import CheckResult


def format_text(result: CheckResult) -> str:
    lines = [str(item) if item.diagnostic.level == "error" else f"warning: {item}" for item in result.findings]
    lines += (f"not checked: {failure}" for failure in result.failures)
    lines += [""] if lines else []
    counts = [_format_count(len(result.violations), "violation")]
    if result.failures:
        counts.append(f"{_format_count(len(result.failures), 'part')} could not be checked")
    lines.append(f"Checked {_format_count(result.object_count, 'object')}: {'; '.join(counts)}.")
    lines += (f"{note[0].upper()}{note[1:]}." for note in _iter_notes(result))
    return escape_control_characters("".join(f"{line}\n" for line in lines))


def format_json(result: CheckResult) -> str:
    return "".join(f"{json.dumps(finding.to_dict())}\n" for finding in (*result.findings, *result.failures))


def warn_incomplete(result: CheckResult) -> None:
    """Warn of the objects that had no schema and of the omissions, as the summary lists them."""
    for note in _iter_notes(result):
        warn("incomplete-result", note)


def _iter_notes(result: CheckResult) -> Iterator[str]:
    if result.missing_schemas:
        kinds = ", ".join(
            f"{count} {kind} ({api_version})" if api_version else f"{count} of {kind}"
            for (api_version, kind), count in sorted(result.missing_schemas.items(), key=lambda item: (-item[1], item))
        )
        yield f"no schema for {_format_count(result.missing_schemas.total(), 'object')}: {kinds}"
    if omissions := list(dict.fromkeys(result.omissions)):
        yield f"left out: {format_truncated_list(omissions)}"


def _format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
