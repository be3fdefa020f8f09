"""Comparing the result of captured entries with the edited objects, and reporting where they differ."""

from collections.abc import Iterator

from postrender.authoring.alignment import pair_objects
from postrender.comparison.differences import Difference, PathResolver, find_differences
from postrender.core.errors import InputError, PostrenderError
from postrender.manifest.metadata import ANNOTATIONS
from postrender.manifest.resource import Resource
from postrender.yamltree import tree
from postrender.yamltree.paths import format_path
from postrender.yamltree.types import Map

_MAX_LINE_COUNT = 10


def find_mismatches(actual: list[Resource], edited: list[Resource]) -> Iterator[tuple[Resource | None, str]]:
    """Yield each object of `edited` that `actual` lacks or has with another value, and a message."""
    pairs = pair_objects(actual, edited, detects_renames=True)
    for item in edited:
        if item not in pairs:
            yield item, f"{item} would be missing"
            continue
        for difference in find_differences(_normalize(pairs[item].root), _normalize(item.root)):
            # `restartOnChange` computes this annotation from the edited ConfigMaps and Secrets.
            if not (pairs[item].restarted_by and difference.path[-1] == "checksum/postrender"):
                yield item, f"{item}: {_describe_mismatch(pairs[item], difference)}"
    paired = set(pairs.values())
    yield from ((None, f"{item} would be there too") for item in actual if item not in paired)


def _describe_mismatch(actual: Resource, difference: Difference) -> str:
    path, change, value, edited_value = difference
    outcome = "differ"
    if path in (("metadata", "name"), ("metadata", "namespace")) and value:
        outcome = f"be {value}"
    elif change == "changed" and tree.describe_type(value) != tree.describe_type(edited_value):
        outcome = f"be {tree.describe_type(value)}, not {tree.describe_type(edited_value)}"
    elif change == "removed":
        outcome = "be added"
    cause, resolver, previous_root = "", PathResolver(), actual.original
    for origin, root in actual.history:
        if not tree.is_equal(resolver.get_node(previous_root, path), resolver.get_node(root, path)):
            cause = str(origin)
        previous_root = root
    return f"{format_path(path)} would {outcome}" + (f" because of {cause}" if cause else "")


def _normalize(root: Map) -> Map:
    """Return `root` without empty `annotations`, which a patch cannot leave in an object."""
    if tree.get(root, *ANNOTATIONS) or "annotations" not in tree.get_map(root, "metadata"):
        return root
    normalized: Map = tree.set_item(root, "metadata", tree.remove_keys(root["metadata"], "annotations"))
    return normalized


def create_mismatch_error(messages: list[str]) -> PostrenderError:
    lines = list(dict.fromkeys(messages))
    omitted = [f"and {len(lines) - _MAX_LINE_COUNT} more"] if len(lines) > _MAX_LINE_COUNT else []
    return InputError(
        "no appended entry gives the edited objects:"
        + "".join(f"\n  {line}" for line in (*lines[:_MAX_LINE_COUNT], *omitted))
        + "\nChange your edit to agree, or change the config. A config also applies to the objects that you add, "
        "and references follow a renamed object."
    )
