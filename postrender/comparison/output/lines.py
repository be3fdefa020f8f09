"""Formatting changes as lines that start with a sign, for the text and Markdown formats."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from postrender.comparison.owner import Owner
from postrender.comparison.report import DEFERRED, ORPHANED, FieldChange, Report, ResourceChange
from postrender.comparison.sequence_diff import DifferingRange, find_differing_ranges
from postrender.core.errors import escape_control_characters
from postrender.core.origin import Origin
from postrender.manifest.secrets import REDACTED
from postrender.yamltree import tree
from postrender.yamltree.emit import emit_yaml
from postrender.yamltree.scalars import format_scalar
from postrender.yamltree.types import Node

SIGNS = {"added": "+", "removed": "-", "changed": "~", "reordered": "~"}
_RETENTION_NOTES = {ORPHANED: "orphaned, not deleted", DEFERRED: "deletion deferred until Flux resumes"}
_MAX_INLINE_CHANGE_LENGTH = 60
_MAX_LISTED_FILES = 6
_CONTEXT_LINE_COUNT = 2


class ChangeBlock(NamedTuple):
    """The resources that have an identical change, and the lines that describe it."""

    changes: list[ResourceChange]
    lines: tuple[str, ...]


class ChangeGroup(NamedTuple):
    """The heading of the changes that have the same owner and the same entry paths."""

    owner: Owner | None
    entries: tuple[str, ...]


def group_by_owner(report: Report) -> dict[ChangeGroup, list[ChangeBlock]]:
    """Return the visible changes of `report` by owner, with identical changes merged into one block."""
    groups: dict[ChangeGroup, dict[object, ChangeBlock]] = {}
    for change in report.visible_changes:
        lines = tuple(_format_change(change))
        # Equal redacted lines may have different values, so they are never merged.
        block_key = id(change) if any(REDACTED in line for line in lines) else (change.change, lines)
        group = ChangeGroup(change.owner, tuple(change.entries))
        groups.setdefault(group, {}).setdefault(block_key, ChangeBlock([], lines)).changes.append(change)
    return {group: list(blocks.values()) for group, blocks in groups.items()}


def truncate_files(files: list[str], format_file: Callable[[str], str] = str) -> list[str]:
    """Return the first of `files`, each formatted by `format_file`, and a count of the rest."""
    overflow_note = [f"and {len(files) - _MAX_LISTED_FILES:,} more files"] if len(files) > _MAX_LISTED_FILES + 1 else []
    return [*map(format_file, files[: _MAX_LISTED_FILES if overflow_note else None]), *overflow_note]


def _format_change(change: ResourceChange) -> list[str]:
    lines = [f"# {cause}" for cause in change.causes]
    if (deletion := change.deletion) and not deletion.is_destructive:
        lines.append(f"# {_RETENTION_NOTES[deletion.outcome]}: {deletion.reason}")
    fields_by_causes: dict[tuple[Origin, ...], list[FieldChange]] = {}
    for field in change.visible_fields:
        fields_by_causes.setdefault(tuple(field.causes), []).append(field)
    for causes, fields in fields_by_causes.items():
        lines += [f"# {cause}" for cause in causes]
        lines += [line for field in fields for line in _format_field(field)]
    return lines


def escape_line(text: str) -> str:
    """Escape the newlines and terminal control characters in `text`, which may come from a manifest."""
    return escape_control_characters(text.replace("\n", "\\n"))


def _format_field(field: FieldChange) -> Iterator[str]:
    sign = SIGNS[field.change]
    if field.change == "reordered":
        yield f"~ {field.path}: order {', '.join(field.old)} -> {', '.join(field.new)}"
    elif field.change != "changed":
        lines = _format_value(field.new if sign == "+" else field.old)
        yield f"{sign} {field.path}: {lines[0]}".rstrip()
        yield from (f"{sign}   {line}" for line in lines[1:])
    elif isinstance(field.old, str) and field.old == field.new and REDACTED in field.old:
        yield f"~ {field.path}: {REDACTED} -> {REDACTED}"
    elif isinstance(field.old, str) and isinstance(field.new, str) and "\n" in field.old + field.new:
        yield f"~ {field.path}:"
        has_final_newline = field.old.endswith("\n") and field.new.endswith("\n")
        before, after = (text[: -1 if has_final_newline else None].split("\n") for text in (field.old, field.new))
        for line in _diff_lines(before, after):
            yield line if line.startswith("@@") else f"{line[0]}   {line[1:]}".rstrip()
    else:
        old, new = _format_value(field.old), _format_value(field.new)
        if len(old) == len(new) == 1 and len(old[0] + new[0]) <= _MAX_INLINE_CHANGE_LENGTH:
            yield f"~ {field.path}: {old[0]} -> {new[0]}"
        else:
            yield f"~ {field.path}:"
            yield from (
                f"{line_sign}   {line}" for line_sign, lines in (("-", old), ("+", new)) for line in lines if line
            )


def _diff_lines(before: list[str], after: list[str]) -> Iterator[str]:
    """Yield the hunks of a unified diff between the lines `before` and `after`."""
    hunks: list[list[DifferingRange]] = []
    for item in find_differing_ranges(before, after):
        if not hunks or item.old_start - hunks[-1][-1].old_end > 2 * _CONTEXT_LINE_COUNT:
            hunks.append([])
        hunks[-1].append(item)
    for hunk in hunks:
        first, last = hunk[0], hunk[-1]
        leading_count = min(first.old_start, _CONTEXT_LINE_COUNT)
        trailing_count = min(len(before) - last.old_end, _CONTEXT_LINE_COUNT)
        index, end = first.old_start - leading_count, last.old_end + trailing_count
        new_range = _format_range(first.new_start - leading_count, last.new_end + trailing_count)
        yield f"@@ -{_format_range(index, end)} +{new_range} @@"
        for item in hunk:
            yield from (f" {line}" for line in before[index : item.old_start])
            yield from (f"-{line}" for line in before[item.old_start : item.old_end])
            yield from (f"+{line}" for line in after[item.new_start : item.new_end])
            index = item.old_end
        yield from (f" {line}" for line in before[index:end])


def _format_range(start: int, end: int) -> str:
    """Return the non-empty range of lines `start:end` as in a hunk's header."""
    return str(start + 1) if end - start == 1 else f"{start + 1},{end - start}"


def _format_value(node: Node) -> list[str]:
    """Return `node` as YAML: the text that follows its key on the same line, then the remaining lines."""
    if node is REDACTED:
        return [REDACTED]
    if not isinstance(node, tree.COLLECTIONS) and "\n" not in tree.get_text(node):
        return [format_scalar(node)]
    first_line, *other_lines = emit_yaml({"key": tree.from_python(tree.to_python(node))}).splitlines()
    other_lines = other_lines if isinstance(node, list) else [line[2:] for line in other_lines]
    return [first_line.removeprefix("key:").strip(), *(line.replace(f'"{REDACTED}"', REDACTED) for line in other_lines)]
