"""The entries of a config whose effect differs between two renders, as records for the report."""

import json
from collections.abc import Callable, Iterator, Mapping
from itertools import islice
from typing import NamedTuple

from postrender.comparison import entry_effects
from postrender.comparison.effective_entries import find_effective_entries, index_edits
from postrender.comparison.entry_effects import Edit, Finding, Location
from postrender.comparison.report import EntryRisk
from postrender.comparison.report_paths import is_redacted
from postrender.core.origin import Origin
from postrender.engine.pipeline import BuildResult
from postrender.kustomize.entry_trace import EntryTrace
from postrender.manifest.resource import Resource
from postrender.manifest.secrets import REDACTED
from postrender.patch.stable_path import derive_stable_path, format_dotted_path
from postrender.yamltree import tree
from postrender.yamltree.paths import ONLY
from postrender.yamltree.types import Map

NO_EFFECT = "changes-nothing"
_MAX_VALUE_LENGTH = 100
_MAX_FINDING_COUNT = 20


class TracedRender(NamedTuple):
    result: BuildResult
    trace: EntryTrace


class EntryComparison:
    """The effects of the entries in `old` and `new`. `pairs` maps each new input resource to the old one.

    `redact_tree(resource, root)` redacts a state of `resource`. All paths and values are read from its result.
    """

    def __init__(
        self,
        old: TracedRender,
        new: TracedRender,
        pairs: Mapping[Resource, Resource],
        get_identity: Callable[[Resource], dict[str, str]],
        redact_tree: Callable[[Resource, Map], Map],
    ) -> None:
        self._old, self._new = old, new
        self._pairs = pairs
        self._get_identity = get_identity
        self._redact_tree = redact_tree
        patches = new.result.context.matches.patched_resources
        self._operations = {origin: patch for origin, _, _, patch in patches if isinstance(patch, list)}
        self._positions = {origin: index for index, origin in enumerate(new.trace.fields)}

    def find_risks(self) -> list[EntryRisk]:
        """Return the risks in the order of the entries."""
        old_entries, new_entries = find_effective_entries(self._old.result), find_effective_entries(self._new.result)
        risks = [
            EntryRisk(origin, NO_EFFECT, "changed the old render, but changes nothing in the new one")
            for origin in self._positions
            if origin in old_entries and origin not in new_entries
        ]
        old_resources, new_resources = _index_resources(self._old.result), _index_resources(self._new.result)
        for new_input, old_input in self._pairs.items():
            old, new = old_resources.get(id(old_input.original)), new_resources.get(id(new_input.original))
            if old and new:
                risks += self._compare_histories(old, new, new_entries)
        return sorted(risks, key=lambda risk: self._positions[risk.entry])

    def _compare_histories(self, old: Resource, new: Resource, new_entries: set[Origin]) -> Iterator[EntryRisk]:
        old_edits, new_edits = index_edits(old), index_edits(new)
        for origin in (new_edits | old_edits).keys() & self._positions.keys() & new_entries:
            is_baseline = self._new.trace.fields[origin] == "pods"
            if origin not in new_edits:
                if not is_baseline:
                    yield EntryRisk(origin, NO_EFFECT, "no longer changes this object", self._get_identity(new))
                continue
            old_root, old_result = old_edits.get(origin) or (self._get_state_before(old, origin),) * 2
            new_root, new_result = new_edits[origin]
            if operations := self._operations.get(origin):
                findings = entry_effects.compare_operations(operations, old_root, new_root)
            else:
                edit = Edit.from_roots(old_root, old_result, new_root, new_result)
                findings = entry_effects.compare_edits(edit, is_baseline)
            descriptions = (
                (finding.code, *self._describe_finding(finding, old, new))
                for finding in islice(findings, _MAX_FINDING_COUNT)
            )
            for code, path, message in dict.fromkeys(descriptions):
                yield EntryRisk(origin, code, message, self._get_identity(new), path)
            if finding := next(findings, None):
                yield EntryRisk(origin, finding.code, "has more risks in this object", self._get_identity(new))

    def _get_state_before(self, resource: Resource, entry: Origin) -> Map:
        """Return the tree of `resource` when `entry` ran, which did not change it."""
        root = resource.original
        for origin, result in resource.history:
            if self._positions.get(origin, -1) > self._positions[entry]:
                break
            root = result
        return root

    def _describe_finding(self, finding: Finding, old: Resource, new: Resource) -> tuple[str, str]:
        """Return the path and the message of `finding`."""
        old_path, old_value = self._format_location(finding.old, old)
        new_path, new_value = self._format_location(finding.new, new)
        if finding.code == entry_effects.ADDITION:
            return old_path, "adds this item, which the new render no longer has"
        if finding.code == entry_effects.OTHER_ITEM:
            if finding.old.node is None:
                return new_path, "now selects this item, which it did not before"
            if old_path == new_path:
                return new_path, "now selects another item at this index"
            return new_path, f"now selects this item instead of {old_path.removeprefix(_get_parent_path(new_path))}"
        result_value = self._format_location(finding.result, new)[1] if finding.result else ""
        if REDACTED in old_value + new_value:
            # The other versions of a secret value are probably secret too.
            old_value, new_value, result_value = (value and REDACTED for value in (old_value, new_value, result_value))
        if finding.old.node is None:
            change = f"the new value {new_value}"
        else:
            change = f"a value that changed from {old_value} to {new_value or 'none'}"
        if finding.result and finding.result.node is None:
            return new_path, f"drops {change}"
        return new_path, f"overwrites {change}" + (f" with {result_value}" if result_value else "")

    def _format_location(self, location: Location, resource: Resource) -> tuple[str, str]:
        """Return the redacted path and value of `location`. The value is "" if it is absent."""
        root = self._redact_tree(resource, location.root)
        visible, actual, length = Location.from_root(root), Location.from_root(location.root), 0
        for segment in location.path:
            visible, actual = visible.open_embedded().get_child(segment), actual.open_embedded().get_child(segment)
            if visible.node is None and actual.node is not None:
                break
            length += 1
        stable_path = derive_stable_path(root, location.path[:length], is_redacted)
        path = format_dotted_path([segment.removesuffix(ONLY) or segment for segment in stable_path.segments])
        if location.node is None:
            return path, ""
        if length < len(location.path) or visible.node == REDACTED:
            return path, REDACTED
        text = json.dumps(tree.to_python(visible.node), ensure_ascii=False)
        if len(text) > _MAX_VALUE_LENGTH:
            text = REDACTED if REDACTED in text else f"{text[:_MAX_VALUE_LENGTH]}..."
        return path, text


def _get_parent_path(path: str) -> str:
    """Return `path` up to the key of its last list, or "" if that is at the top."""
    depth = 0
    for offset in reversed(range(len(path))):
        depth += {"]": 1, "[": -1}.get(path[offset], 0)
        if path[offset] == "." and not depth:
            return path[: offset + 1]
    return ""


def _index_resources(result: BuildResult) -> dict[int, Resource]:
    return {id(resource.original): resource for resource in result.resources}
