"""An index for configs with many targets that select by label or by a regular expression on the name."""

import re
from collections.abc import Collection, Iterable

from postrender.manifest.resource import Resource
from postrender.match.labels import LabelSelector
from postrender.yamltree import tree
from postrender.yamltree.types import Map

_FIELDS_BY_SELECTOR = {"labelSelector": "labels", "annotationSelector": "annotations"}


class TargetIndex:
    """The resources by every name, label and annotation that they had when they were added."""

    def __init__(self, resources: Iterable[Resource]) -> None:
        self._by_name: dict[str, set[Resource]] = {}
        self._by_pair: dict[tuple[str, str, str | None], set[Resource]] = {}
        """By the metadata field, the key and the value. The value None stands for any."""
        self._joined_names: str | None = None
        for resource in resources:
            self.add(resource)

    def add(self, resource: Resource) -> None:
        """Index the current state of `resource`. Call this after each change."""
        for name in (item.name for item in resource.ids):
            if name not in self._by_name:
                self._by_name[name], self._joined_names = set(), None
            self._by_name[name].add(resource)
        for field in _FIELDS_BY_SELECTOR.values():
            pairs = tree.get_map(resource.root, "metadata", field)
            for key in pairs:
                for value in (None, tree.get_text(pairs, key)):
                    self._by_pair.setdefault((field, key, value), set()).add(resource)

    def find_candidates(self, target: Map) -> set[Resource] | None:
        """Return a superset of the resources that `target` selects, or None if the index cannot narrow them."""
        groups: list[list[Collection[Resource]]] = [
            [self._by_pair.get((field, key, value), ()) for value in values or (None,)]
            for selector, field in _FIELDS_BY_SELECTOR.items()
            for key, values in LabelSelector(target.get(selector) or "").list_required_labels()
        ]
        if text := _get_required_text(target.get("name", "")):
            groups.append(self._find_by_substring(text))
        if not groups:
            return None
        return {resource for resources in min(groups, key=_count_resources) for resource in resources}

    def _find_by_substring(self, text: str) -> list[Collection[Resource]]:
        if self._joined_names is None:
            self._joined_names = "\n".join(self._by_name)
        if text not in self._joined_names:
            return []
        return [resources for name, resources in self._by_name.items() if text in name]


def _count_resources(group: list[Collection[Resource]]) -> int:
    return sum(map(len, group))


def _get_required_text(pattern: str) -> str:
    """Return text that each match of the regular expression `pattern` contains. It is empty if none is known."""
    # An alternative outside a group, or a parenthesis that closes the anchoring group, can make the start optional.
    if re.search(r"[|()]", re.sub(r"\([^()\[\]\\]*\)", "", pattern)):
        return ""
    # Only the simple syntax at the start is read. A quantifier after it may apply to its last character.
    start = re.sub(r"(?s)[(\[{\\].*", "?", pattern)
    return max(re.split(r".[*?]|[.+*?^$]", start), key=len)
