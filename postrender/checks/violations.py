"""Violations within one object, and their attribution to the config entry that caused them."""

lazy from collections.abc import Callable, Iterable, Iterator

from postrender.core.origin import NO_ORIGIN
from postrender.core.stand_ins import contains_stand_in
from postrender.yamltree import tree
lazy from postrender.checks.validation import ValidationInput
lazy from postrender.core.diagnostics import Diagnostic, Level, ObjectIdentity
lazy from postrender.core.origin import Origin
lazy from postrender.manifest.resource import Resource
lazy from postrender.yamltree.paths import ItemKey, format_path
lazy from postrender.yamltree.types import Map, Path

type Violation = tuple[Path, str]
"""A field's path, and a message with the problem and the remedy. The message may quote a name, but never a value."""
type ViolationFinder = Callable[[Map, Map], Iterable[Violation]]
"""A function `(baseline, root)` that returns the violations in `root` that `baseline` does not have."""


def collect_diagnostics(validation_input: ValidationInput, find_violations: ViolationFinder) -> Iterator[Diagnostic]:
    """Yield a diagnostic for each result of `find_violations` on the selected resources of `validation_input`."""
    for resource, baseline in zip(validation_input.selected_resources, validation_input.baselines, strict=True):
        if not (violations := dict.fromkeys(find_violations(baseline, resource.root))):
            continue
        causes = _find_causes(resource, baseline, violations, find_violations)
        for violation in violations:
            origin = causes[_remove_indexes(violation)]
            if origin is not NO_ORIGIN:
                yield from report_violation(origin, resource, violation)
            elif not validation_input.changed_only:
                yield from report_violation(resource.origin, resource, violation)


def _find_causes(
    resource: Resource,
    baseline: Map,
    violations: Iterable[Violation],
    find_violations: ViolationFinder,
) -> dict[Violation, Origin]:
    """Map each of `violations`, without indexes, to the entry since which `resource` has had that violation.

    A violation that `resource` had when it was read maps to `NO_ORIGIN`.
    """
    causes: dict[Violation, Origin] = {}
    remaining = set(map(_remove_indexes, violations))
    states = [
        (NO_ORIGIN if resource.document else resource.added_by or NO_ORIGIN, resource.original),
        *resource.history,
    ]
    for origin, root in reversed(states):
        if root is not resource.root:
            remaining &= set(map(_remove_indexes, find_violations(baseline, root)))
        if not remaining:
            break
        causes |= dict.fromkeys(remaining, origin)
    return causes


def _remove_indexes(violation: Violation) -> Violation:
    """Return `violation` without the list indexes in its path, because a later entry may move an item."""
    path, message = violation
    return tuple(part for part in path if not isinstance(part, int)), message


def report_violation(
    origin: Origin, resource: Resource, violation: Violation, level: Level = "error"
) -> Iterator[Diagnostic]:
    """Yield the diagnostic for `violation`: none if `origin` disables validation, a warning if `origin` is remote."""
    if origin.validate:
        path, message = violation
        level = "warning" if origin.is_remote else level
        identity = ObjectIdentity.from_resource(resource)
        yield Diagnostic(level, "validation-failed", message, origin, identity, format_path(path))


def has_only_metadata_changes(baseline: Map, root: Map) -> bool:
    return tree.get_changed_keys(baseline, root) in ([], ["metadata"]) and baseline.keys() <= root.keys()


def get_modified_keys(old: Map, new: Map) -> set[str]:
    """Return the keys that were added, changed or removed between `old` and `new`."""
    return set() if old is new else {*tree.get_changed_keys(old, new), *(old.keys() - new.keys())}


def add_item_keys(root: Map, path: Path) -> Path:
    """Return `path` with each list index replaced by the name of that item in `root`, if the item has a name."""
    names = (
        isinstance(part, int) and tree.get_text(tree.get_path(root, path[: depth + 1]), "name")
        for depth, part in enumerate(path)
    )
    return tuple(ItemKey(name) if name else part for name, part in zip(names, path, strict=True))


def is_placeholder(text: str) -> bool:
    """Return True if `text` has a placeholder for a later tool, such as Flux or envsubst, ciphertext or a stand-in."""
    return (
        "${" in text
        or "$(" in text
        or "{{" in text
        or contains_stand_in(text)
        or "ENC[AES256_GCM," in text
        or (text[:1] == "<" and text.endswith(">"))
    )
