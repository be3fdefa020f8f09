"""Formatting a report as a pull-request comment.

All text from a manifest is in a code span or a fence that it cannot close.
"""

import re
from collections.abc import Iterable, Iterator

from postrender.comparison.output import summary
from postrender.comparison.output.lines import ChangeBlock, ChangeGroup, escape_line, group_by_owner, truncate_files
from postrender.comparison.report import Report

_MAX_COMMENT_LENGTH = 60_000
_MAX_LINE_LENGTH = 300
_MAX_SECTION_ITEMS = 25
# Limits on the lines of each object. They are tried in order, so that one large object does not displace the others.
_LINE_LIMITS = (10_000, 200, 50, 12)
_MAX_NOTE_LENGTH = 200


def format_markdown(report: Report) -> str:
    """Return `report` in at most `_MAX_COMMENT_LENGTH` characters, or "" if there is nothing to report."""
    if not (report.has_changes or report.failures or report.warnings):
        return ""
    summary_text = "".join(_format_summary(report))
    groups = {
        group: [(len(block.changes), _format_block(block)) for block in blocks]
        for group, blocks in group_by_owner(report).items()
    }
    for line_limit in _LINE_LIMITS:
        parts, omitted_line_count, omitted_object_count = _format_groups(
            groups, report, line_limit, _MAX_COMMENT_LENGTH - _MAX_NOTE_LENGTH - len(summary_text)
        )
        if not omitted_object_count:
            break
    omissions = [
        f"{count:,} {noun}"
        for count, noun in (
            (omitted_object_count, "objects"),
            (omitted_line_count, "lines of others" if omitted_object_count else "lines"),
        )
        if count
    ]
    note = (
        f"_Cut to fit a comment: {' and '.join(omissions)}. `postrender diff` prints them all._\n\n"
        if omissions
        else ""
    )
    return (summary_text + note + "".join(parts)).removesuffix("\n")


def _format_summary(report: Report) -> Iterator[str]:
    yield f"### {summary.format_change_counts(report).capitalize()}\n\n"
    # The other formats go to a terminal or a program, which also gets stderr.
    warnings = [summary.Section("New warnings", [(text, "") for text in report.warnings])] if report.warnings else []
    for title, items in (*summary.create_sections(report), *warnings):
        yield f"**{title}**\n\n"
        remaining_length, count = _MAX_COMMENT_LENGTH // 8, 0
        for text, remark in items[:_MAX_SECTION_ITEMS]:
            # A remark that is not plain words may quote a manifest, so it goes in a code span.
            formatted_remark = (
                remark if re.fullmatch(r"(?!.*www\.)[a-zA-Z0-9 ,.]{,200}", remark) else _format_code_span(remark)
            )
            line = f"- {_format_code_span(text)}{f': {formatted_remark}' if remark else ''}\n"
            if (remaining_length := remaining_length - len(line)) < 0:
                break
            count += 1
            yield line
        yield f"- and {len(items) - count:,} more\n\n" if len(items) > count else "\n"
    if folded := summary.format_folded_counts(report):
        yield f"{folded[0].upper()}{folded[1:].replace('--full', '`--full`')}.\n\n"


def _format_groups(
    groups: dict[ChangeGroup, list[tuple[int, list[str]]]], report: Report, line_limit: int, remaining_length: int
) -> tuple[list[str], int, int]:
    """Return a heading and a fence for each owner, and the numbers of omitted lines and omitted objects.

    A block in `groups` is its object count and its lines, which start with one header for each object.
    Each block keeps `line_limit` lines, and the result has at most `remaining_length` characters.
    """
    parts, omitted_line_count, omitted_object_count = [], 0, 0
    for (owner, entries), blocks in groups.items():
        files = ", ".join(truncate_files(report.files.get(owner, []), _format_code_span))
        entry_list = summary.format_entries(truncate_files(list(entries), _format_code_span))
        heading = f"#### {_format_code_span(str(owner))}{entry_list}\n\n" if owner else ""
        heading += f"From {files}\n\n" if files else ""
        body = ""
        fence = _create_fence((line for count, lines in blocks for line in lines[: count + line_limit]), 3)
        overhead_length = len(heading) + 2 * len(fence) + 8
        for count, lines in blocks:
            headers = lines[: min(count, line_limit)] + [f"# and {count - line_limit:,} more objects"] * (
                count > line_limit
            )
            excess_line_count = max(len(lines) - count - line_limit, 0)
            block_lines = [
                *headers,
                *lines[count : count + line_limit],
                *[f"# {excess_line_count:,} more lines"] * bool(excess_line_count),
            ]
            text = "\n" * bool(body) + "".join(f"{line}\n" for line in block_lines)
            if overhead_length + len(body) + len(text) > remaining_length:
                omitted_object_count += count
            else:
                body, omitted_line_count = (
                    body + text,
                    omitted_line_count + excess_line_count + max(count - line_limit, 0),
                )
        if body:
            parts.append(f"{heading}{fence}diff\n{body}{fence}\n\n")
            remaining_length -= len(parts[-1])
    return parts, omitted_line_count, omitted_object_count


def _format_block(block: ChangeBlock) -> list[str]:
    """Return the headers and lines of `block` for a `diff` fence, where `!` marks a changed value."""
    change_type = block.changes[0].change
    headers = [
        f"- {change}" if change_type == "removed" else f"@@ {change}{' (added)' * (change_type == 'added')} @@"
        for change in block.changes
    ]
    body = [
        f"!{line[1:]}" if line.startswith("~") else f"  {line}" if line.startswith("@") else line
        for line in block.lines
    ]
    return list(map(_truncate_line, [*headers, *body]))


def _truncate_line(text: str) -> str:
    text = escape_line(text[: 2 * _MAX_LINE_LENGTH])
    return text if len(text) <= _MAX_LINE_LENGTH else f"{text[: _MAX_LINE_LENGTH - 6]} [cut]"


def _format_code_span(text: str) -> str:
    text = _truncate_line(text.replace("\n", " "))
    delimiter = _create_fence([text], 1)
    return f"{delimiter} {text} {delimiter}" if len(delimiter) > 1 else f"`{text}`"


def _create_fence(texts: Iterable[str], min_length: int) -> str:
    """Return a run of at least `min_length` backticks that is longer than any run in `texts`."""
    return "`" * max([min_length, *(len(run) + 1 for text in texts for run in re.findall("`+", text))])
