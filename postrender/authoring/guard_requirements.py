"""What one patch needs on one object: the expectations, and what cannot be guarded."""

from collections.abc import Callable

from postrender.patch.stable_path import Expectation, StablePath, derive_stable_path, format_dotted_path
from postrender.yamltree import tree
from postrender.yamltree.types import Map, Node, Path

_METADATA_MAPS = ("labels", "annotations")
# Helm 4 adds an annotation to what it gives a post-renderer, which `helm template` does not print.
_PATHS_CHANGED_BY_HELM = ((), ("metadata",), ("metadata", "annotations"))


class Requirements:
    """The expectations for one object, whose tree is `root` before the entry runs, and `original` in the input."""

    def __init__(self, root: Map, original: Map, is_secret_text: Callable[[str], bool]) -> None:
        self.root = root
        self.is_secret_text = is_secret_text
        self.expectations: list[Expectation] = []
        self.scalar_expectations: list[Expectation] = []
        """The scalars that are overwritten. For a `target`, only those that all its objects share are written."""
        self.problems: list[str] = []
        self._original = original

    def derive_path(self, path: Path) -> StablePath:
        return derive_stable_path(self.root, path, self.is_secret_text)

    def add_path(self, stable_path: StablePath) -> None:
        self.expectations += stable_path.expectations
        if not stable_path.is_guarded:
            self.problems.append(f"an index in {stable_path.text} is identified only by what may be a Secret's value")

    def add_value(self, stable_path: StablePath) -> None:
        """Expect the current value at `stable_path`."""
        if stable_path.segments in _PATHS_CHANGED_BY_HELM:
            location = stable_path.text or "the object"
            self.problems.append(f"it replaces all of {location}; set each field or annotation by itself")
        elif stable_path.is_secret:
            self.problems.append(f"{format_dotted_path(stable_path.segments)} may contain a Secret's value")
        else:
            self.add_path(stable_path)
            self.expectations.append(Expectation(stable_path.segments, stable_path.value))

    def add_overwrite(self, stable_path: StablePath, new_value: Node, is_wildcard: bool = False) -> None:
        """Expect the value that `new_value` overwrites at `stable_path`, if a change to that value would be lost."""
        segments, old_value = stable_path.segments, stable_path.value
        is_collection = isinstance(old_value, tree.COLLECTIONS) or isinstance(new_value, tree.COLLECTIONS)
        is_file = isinstance(old_value, str) and "\n" in old_value.strip()
        if is_collection or is_file or (old_value is not None and segments[-1] == "image"):
            self.add_value(stable_path)
            return
        # Labels and annotations have the chart's version and checksums, which every upgrade changes.
        is_metadata = len(segments) > 2 and segments[-3] == "metadata" and segments[-2] in _METADATA_MAPS
        if old_value is None or is_wildcard or is_metadata or tree.is_equal(old_value, new_value):
            return
        expectation = Expectation(segments, old_value)
        if stable_path.is_secret:
            self.add_value(stable_path)
        # A value that an earlier entry or a variable has set does not depend on the chart.
        elif expectation.holds_in(self._original):
            self.scalar_expectations.append(expectation)
