"""Attributing a changed field to the config entries that changed it."""

from postrender.comparison.differences import find_differences
from postrender.core.origin import NO_ORIGIN, Origin
from postrender.manifest.resource import Resource
from postrender.yamltree.types import Path


class CauseIndex:
    """The steps in the history of a resource, indexed by the paths that they changed."""

    def __init__(self, resource: Resource) -> None:
        self._origins = [origin for origin, _ in resource.history]
        self._steps_by_path: dict[Path, set[int]] = {}
        self._steps_by_prefix: dict[Path, set[int]] = {}
        before = resource.original
        for step_index, (_, after) in enumerate(resource.history):
            for difference in find_differences(before, after):
                self._steps_by_path.setdefault(difference.path, set()).add(step_index)
                for length in range(len(difference.path) + 1):
                    self._steps_by_prefix.setdefault(difference.path[:length], set()).add(step_index)
            before = after

    def get_causes(self, path: Path) -> list[Origin]:
        """Return the entries that changed `path`, a descendant, or an ancestor as a whole, in build order."""
        ancestors = [path[:length] for length in reversed(range(len(path)))]
        step_indexes = self._steps_by_prefix.get(path, set()).union(
            *(self._steps_by_path.get(ancestor, ()) for ancestor in ancestors)
        )
        # A list index may have shifted since the change. The nearest changed ancestor then gives the steps.
        step_indexes = step_indexes or next(
            (self._steps_by_prefix[ancestor] for ancestor in ancestors if ancestor in self._steps_by_prefix), set()
        )
        origins = dict.fromkeys(self._origins[index] for index in sorted(step_indexes))
        return [origin for origin in origins if origin is not NO_ORIGIN]
