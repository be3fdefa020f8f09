"""Guarding the entries of `patches`: new paths in their operations, and `expect` in the entry or in one before it."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from postrender.authoring.guard_entries import ConfigEditor, ConfigEntry
from postrender.authoring.guard_merge import collect_merge_requirements
from postrender.authoring.guard_operations import PatchUse, guard_operations
from postrender.authoring.guard_requirements import Requirements
from postrender.core.origin import Origin
from postrender.kustomize.transformers.patches import PatchSource
from postrender.manifest.resource import Resource, ResourceId
from postrender.patch.conditions import ANY_VALUE, parse_conditions
from postrender.patch.merge_schema import MergeSchema
from postrender.patch.stable_path import Expectation, contains_text
from postrender.yamltree import tree
from postrender.yamltree.paths import ONLY
from postrender.yamltree.types import Map, Node

type PathKey = tuple[str, ...]


class _Target(NamedTuple):
    """An object with the `patches` that one run of an entry applied to it."""

    patches: list[Node]
    requirements: Requirements


class PatchGuard:
    """`applications` is the build's `patched_resources`, and `entries` has the entries behind them."""

    def __init__(
        self,
        applications: list[tuple[Origin, Resource, Map, Node]],
        entries: dict[Origin, ConfigEntry],
        is_secret_text: Callable[[str], bool],
    ) -> None:
        self.targets: dict[Origin, list[_Target]] = {}
        self._checked_paths: dict[int, dict[PathKey, bool]] = {}
        """The paths on which some entry has a condition, and if it has a value, by the `id` of the tree it reads."""
        last_origins: dict[Resource, tuple[Origin, _Target]] = {}
        for origin, resource, root, patch in applications:
            last_origin, target = last_origins.get(resource, (None, None))
            if target and last_origin is origin:
                target.patches.append(patch)
                continue
            target = _Target([patch], Requirements(root, resource.original, is_secret_text))
            last_origins[resource] = origin, target
            self.targets.setdefault(origin, []).append(target)
            if origin in entries and isinstance(fields := entries[origin].entry.value, dict):
                conditions = parse_conditions(fields, "expect") + parse_conditions(fields, "when")
                checked_paths = self._checked_paths.setdefault(id(root), {})
                for condition in conditions:
                    key = _get_key(condition.segments)
                    checked_paths[key] = checked_paths.get(key, False) or condition.expected is not ANY_VALUE

    def guard_entries(self, items: list[ConfigEntry], editor: ConfigEditor) -> Iterator[tuple[Origin, str]]:
        """Guard `items`, which have the same patch. Yield each entry's origin with what remains unguarded in it."""
        pairs = [(item, target) for item in items for target in self.targets[item.entry.origin]]
        if isinstance(pairs[0][1].patches[0], list):
            entry = items[0].entry
            documents = PatchSource.from_entry(entry.value, "patch", trim=True).read_documents(entry.owner)
            uses = [
                PatchUse(target.patches[0], tree.get(item.entry.value, "optional") is True, target.requirements)
                for item, target in pairs
            ]
            new_paths = guard_operations([operation for document in documents for operation in document], uses)
            for path, text in new_paths.items():
                editor.set_operation_field(items[0], path, text)
        else:
            for item, target in pairs:
                for patch in target.patches:
                    collect_merge_requirements(patch, MergeSchema(item.entry.owner.openapi), target.requirements)
        for item in items:
            yield from ((item.entry.origin, problem) for problem in self._write_expectations(item, editor))

    def _write_expectations(self, item: ConfigEntry, editor: ConfigEditor) -> Iterator[str]:
        """Add the expectations that all objects share to `item`. Put the others in an entry for each object."""
        requirements = [target.requirements for target in self.targets[item.entry.origin]]
        yield from dict.fromkeys(problem for required in requirements for problem in required.problems)
        scalars = [required.scalar_expectations for required in requirements]
        if tree.get(item.entry.value, "target") is not None:
            # An entry that overwrites a different value in each object does not depend on that value.
            scalars = [list(_find_common(list(map(_index_by_path, scalars))).values())] * len(scalars)
        needed = list(map(self._select_needed, requirements, scalars, strict=True))
        common = _find_common(needed)
        ids = [ResourceId(required.root) for required in requirements]
        namespaces: dict[tuple[str, str], set[str]] = {}
        for resource_id in ids:
            namespaces.setdefault((resource_id.kind, resource_id.name), set()).add(resource_id.scope)
        groups: dict[tuple[str, ...], list[int]] = {}
        for index, resource_id in enumerate(ids):
            groups.setdefault((resource_id.kind, resource_id.name, resource_id.scope), []).append(index)
        targets: list[Map] = []
        indexed_paths: list[PathKey] = []
        for (kind, name, scope), indexes in groups.items():
            target = {"kind": kind, "name": re.sub(r"[^\w.:@/-]", r"\\\g<0>", name)}
            target |= {"namespace": scope} if len(namespaces[kind, name]) > 1 else {}
            targets.append(target)
            shared = _find_common([needed[index] for index in indexes])
            own_conditions = [shared[key].to_condition() for key in shared if key not in common]
            if any(len(needed[index]) > len(shared) for index in indexes) or (own_conditions and not name):
                yield f"it needs different expectations for several objects that are {ids[indexes[0]]}"
            elif own_conditions:
                # Helm 3 passes no hooks to a post-renderer.
                is_optional = tree.get(item.entry.value, "optional") or Resource(requirements[indexes[0]].root).is_hook
                optional = {"optional": True} if is_optional else {}
                indexed_paths += [_get_unchecked_item(shared[key].segments) for key in shared if key not in common]
                editor.insert_before(item, {"target": target, **optional, "expect": own_conditions, "patch": []})
        if (
            (paths := list(dict.fromkeys(filter(None, indexed_paths))))
            and item.field == "patches"
            and all(name for _, name in namespaces)
        ):
            if contains_text(
                check := _create_new_object_check(item.entry.value, targets, paths), requirements[0].is_secret_text
            ):
                yield "its index in a new object, because its target or conditions may contain a Secret's value"
            else:
                editor.insert_before(item, check)
        if common:
            editor.add_conditions(item, [expectation.to_condition() for expectation in common.values()])

    def _select_needed(self, requirements: Requirements, scalars: list[Expectation]) -> dict[PathKey, Expectation]:
        """Return the expectations that neither another one nor a condition in the config implies."""
        # One that is false describes a value that an earlier operation of the patch has made.
        candidates = [item for item in requirements.expectations + scalars if item.holds_in(requirements.root)]
        by_path = _index_by_path(candidates)
        checked_paths = self._checked_paths.get(id(requirements.root), {})
        whole_paths = {key for key, item in by_path.items() if item.value is not ANY_VALUE}
        whole_paths |= {key for key, has_value in checked_paths.items() if has_value}
        existing_parents = {
            key[:length] for key, item in by_path.items() if item.value is not None for length in range(len(key))
        }
        return {
            key: item
            for key, item in by_path.items()
            if key not in checked_paths
            and not (item.value is ANY_VALUE and key in existing_parents)
            and not any(key[:length] in whole_paths for length in range(len(key)))
        }


def _get_unchecked_item(segments: PathKey) -> PathKey:
    """Return the list item that a new object must not have for the last index in `segments` to be safe, or nothing.

    `containers[0]` is certainly the main container only of a pod that has no second container.
    """
    for length in range(len(segments), 0, -1):
        if segments[:length][-2:] == ("containers", "0"):
            return (*segments[: length - 1], "1")
        if segments[length - 1].isdecimal():
            return segments[:length]
    return ()


def _create_new_object_check(fields: Map, checked_targets: list[Map], paths: list[PathKey]) -> Map:
    """Return an entry that fails if the entry `fields` selects one of `paths` outside `checked_targets`."""
    return {
        **{key: fields[key] for key in ("target", "when", "unless", "optional") if key in fields},
        "exclude": [*tree.get_list(fields, "exclude"), *checked_targets],
        "expect": [Expectation(path, None).to_condition() for path in paths],
        "patch": [],
    }


def _get_key(segments: tuple[str, ...] | list[str]) -> PathKey:
    return tuple(segment.removesuffix(ONLY) for segment in segments)


def _index_by_path(expectations: list[Expectation]) -> dict[PathKey, Expectation]:
    """Return `expectations` by their paths. One with a value takes precedence over one that only needs the path."""
    by_path: dict[PathKey, Expectation] = {}
    for item in expectations:
        if (key := _get_key(item.segments)) not in by_path or by_path[key].value is ANY_VALUE:
            by_path[key] = item
    return by_path


def _find_common(indexes: list[dict[PathKey, Expectation]]) -> dict[PathKey, Expectation]:
    return {
        key: item
        for key, item in indexes[0].items()
        if all(key in other and tree.is_equal(other[key].value, item.value) for other in indexes)
    }
