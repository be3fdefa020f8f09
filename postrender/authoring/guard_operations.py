"""The stable paths and the expectations of a JSON patch, which must suit every object that it is applied to."""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

from postrender.authoring.guard_requirements import Requirements
from postrender.authoring.operation_trace import Location, trace_operations
from postrender.authoring.removed_arguments import narrow_removal_path
from postrender.patch.conditions import ANY_VALUE
from postrender.patch.item_identity import select_indexes
from postrender.patch.pointer import has_filter, split_pointer
from postrender.patch.stable_path import (
    Expectation,
    StablePath,
    derive_stable_path,
    format_dotted_path,
    format_json_pointer,
)
from postrender.yamltree import tree
from postrender.yamltree.types import Map, Node, Path

_INDEX = re.compile(r"[-+]?[0-9]+")


class PatchUse(NamedTuple):
    """One application of a JSON patch to an object. `operations` have their variables substituted."""

    operations: list[Map]
    optional: bool
    requirements: Requirements


def guard_operations(raw_operations: list[Node], uses: Sequence[PatchUse]) -> dict[tuple[int, str], str]:
    """Fill in the requirements of `uses`. Return each new path, by its operation's index and its field."""
    traces = [trace_operations(use.requirements.root, use.operations, use.optional) for use in uses]
    new_paths = {}
    for index, field in traces[0]:
        raw_path = raw_operations[index][field]
        if any(use.operations[index][field] != raw_path for use in uses):
            if any(map(_INDEX.fullmatch, split_pointer(uses[0].operations[index][field]))):
                uses[0].requirements.problems.append(f"the `{field}` of operation {index + 1} has a variable")
            continue
        segments = split_pointer(raw_path)
        selections = [
            _Selection(segments, location, use, use.operations[index] if field == "path" else {})
            for use, trace in zip(uses, traces, strict=True)
            for location in trace[index, field]
        ]
        new_segments = _guard_segments(segments, selections)
        if new_segments != segments:
            is_dotted = "/" not in raw_path.partition("[")[0]
            new_paths[index, field] = (format_dotted_path if is_dotted else format_json_pointer)(new_segments)
    return new_paths


def _guard_segments(segments: list[str], selections: list[_Selection]) -> list[str]:
    """Return `segments` with a filter for each index at which all `selections` have the same one."""
    depths = [
        depth
        for depth, segment in enumerate(segments)
        if _INDEX.fullmatch(segment) and any(depth in selection.location.lists for selection in selections)
    ]

    def find_conflicts(paths: list[StablePath]) -> set[int]:
        return {depth for depth in depths if len({path.segments[depth] for path in paths}) > 1}

    paths = [selection.derive_path(()) for selection in selections]
    if fixed_depths := find_conflicts(paths):
        paths = [selection.derive_path(fixed_depths) for selection in selections]
    # These remain where an index is counted from the end, or is at the end of only some lists.
    conflicts = find_conflicts(paths)
    new_segments = [
        paths[0].segments[depth] if depth in depths and depth not in conflicts else segment
        for depth, segment in enumerate(segments)
    ]
    for selection, path in zip(selections, paths, strict=True):
        selection.add_requirements(path, new_segments, depths, conflicts)
    return new_segments


class _Selection:
    """One `location` that `segments` selects. `operation` is empty if `segments` is the source of a move or a copy."""

    def __init__(self, segments: list[str], location: Location, use: PatchUse, operation: Map) -> None:
        self.location = location
        self._segments = segments
        self._requirements = use.requirements
        self._optional = use.optional
        self._operation = operation
        self._initial_path = location.find_initial_path()

    def derive_path(self, fixed_depths: Collection[int]) -> StablePath:
        """Return the stable path, with an index at `fixed_depths`. Expectations are read before the patch runs, so it
        is derived from that state, unless the patch itself made the value.
        """
        location, is_initial = self.location, self._initial_path is not None

        def accepts_filter(depth: int, text: str) -> bool:
            is_selected = select_indexes(location.lists.get(depth, []), text) == [location.path[depth]]
            return is_selected and depth not in fixed_depths

        path = derive_stable_path(
            self._requirements.root if is_initial else location.root,
            self._keep_filters(location.path if self._initial_path is None else self._initial_path),
            self._requirements.is_secret_text,
            location.is_insertion,
            accepts_filter,
        )
        return narrow_removal_path(path, self._requirements.root) if self._operation.get("op") == "remove" else path

    def add_requirements(
        self, path: StablePath, new_segments: list[str], depths: list[int], conflicts: set[int]
    ) -> None:
        requirements, location = self._requirements, self.location
        if depths:
            requirements.add_path(path)
        for depth in depths:
            if depth in location.lists and _INDEX.fullmatch(new_segments[depth]):
                if depth in conflicts or location.is_shifted(depth):
                    self._expect_list(depth)
                    # The earlier operations, not the initial state, determine this index.
                    new_segments[depth] = self._segments[depth]
            elif self._optional and has_filter([new_segments[depth]]):
                # `optional` skips a filter that matches nothing, where the index would have failed or matched.
                requirements.expectations.append(Expectation(path.segments[: depth + 1], ANY_VALUE))
        op = self._operation.get("op")
        # An `add` to a list that is absent creates the list.
        is_insertion = location.is_insertion or (op != "replace" and self._segments[-1:] in (["-"], ["0"]))
        if op in ("add", "replace", "move", "copy") and not is_insertion and self._initial_path is not None:
            is_wildcard = any(
                len(select_indexes(items, self._segments[depth])) > 1 or self._segments[depth] == "*"
                for depth, items in location.lists.items()
            )
            requirements.add_overwrite(path, self._operation.get("value"), is_wildcard)

    def _keep_filters(self, path: Path) -> Path:
        """Return `path` with the patch's own filters in place of the indexes, where they select only that item."""
        return tuple(
            self._segments[depth]
            if has_filter([self._segments[depth]])
            and len(select_indexes(self.location.lists.get(depth, []), self._segments[depth])) == 1
            else segment
            for depth, segment in enumerate(path)
        )

    def _expect_list(self, depth: int) -> None:
        """Expect every item of the list at `depth` to keep its index."""
        if (list_path := self.location.find_initial_path(depth)) is None:
            return
        stable_list = self._requirements.derive_path(self._keep_filters(list_path))
        names = [tree.get(item, "name") for item in tree.get_list(stable_list.value)]
        if names and all(names) and len(set(map(tree.get_text, names))) == len(names):
            for index, name in enumerate([*names, None]):
                name_path = stable_list._replace(segments=(*stable_list.segments, str(index), "name"), value=name)
                self._requirements.add_value(name_path)
        else:
            self._requirements.add_value(stable_list)
