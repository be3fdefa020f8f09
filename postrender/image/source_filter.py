"""Pruning of an image search by source text, disregarding the container images that are already known."""

import re
lazy from collections.abc import Callable, Iterable

from postrender.yamltree import tree
lazy from postrender.image.occurrences import ImageOccurrence
lazy from postrender.yamltree.types import Map, Node, Path

_IMAGE_KEY = " image: "
# The rest of a line that has one reference as its `image`, or a setting that names no image.
_CONTAINER_LINE = re.compile(
    r"""image(?<= image)(?:: ["']?[\w.-]*+(?::\d++(?=/))?[\w./-]*+[\w.:@-]*+["']?"""
    r"""|PullPolicy: ["']?(?:Always|IfNotPresent|Never)["']?|PullSecrets:)(?=\n)"""
)


class SourceFilter:
    """A filter for the keys of the mappings in the object `root`. `occurrences` include its containers' images.

    Every container has the word "image", so a search for that word alone would prune no workload.
    """

    def __init__(self, root: Node, occurrences: Iterable[ImageOccurrence]) -> None:
        self._key_counts: dict[Path, int] = {}
        """The number of times that `_IMAGE_KEY` is a known container's key in the source text of each path."""
        for path in (item.path for item in occurrences if item.is_container and item.path[-1] == "image"):
            container = tree.get_map(tree.get_path(root, path[:-1]))
            for length in range(len(path)) if _IMAGE_KEY in (tree.get_source_text(container, "image") or "") else ():
                prefix = path[: length + 1]
                self._key_counts[prefix] = self._key_counts.get(prefix, 0) + 1

    def filter_keys(self, mapping: Map, path: Path, may_match: Callable[[str], bool]) -> list[str]:
        """Return the keys of `mapping`, which is at `path`, without those whose remaining text fails `may_match`."""
        keys = []
        for key in mapping:
            image_count = self._key_counts.get((*path, key), 0)
            # Below the top level, a container's ancestor is most of a text that has already matched.
            text = None if image_count and path and key != "image" else tree.get_source_text(mapping, key)
            if text and " image" in text and text.count(_IMAGE_KEY) == image_count:
                text = _CONTAINER_LINE.sub("", text)
            if text is None or may_match(text):
                keys.append(key)
        return keys
