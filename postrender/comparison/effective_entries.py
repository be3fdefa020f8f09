"""The config entries that changed a resource, as opposed to those that only matched it."""

from postrender.core.origin import Origin
from postrender.engine.pipeline import BuildResult
from postrender.manifest.resource import Resource
from postrender.yamltree import tree
from postrender.yamltree.types import Map


def index_edits(resource: Resource) -> dict[Origin, tuple[Map, Map]]:
    """Return the tree of `resource` before and after each entry that changed it."""
    edits: dict[Origin, tuple[Map, Map]] = {}
    before = resource.original
    for origin, after in resource.history:
        edits[origin] = (edits[origin][0] if origin in edits else before, after)
        before = after
    return {origin: states for origin, states in edits.items() if not tree.is_equal(*states)}


def find_effective_entries(result: BuildResult) -> set[Origin]:
    """Return the entries that changed or removed a resource of `result`."""
    resources = (*result.resources, *(resource for resource, _ in result.removed))
    return {origin for _, origin in result.removed}.union(*map(index_edits, resources))
