"""The schema that says which lists merge, and by which keys."""

lazy from collections.abc import Sequence

from postrender.patch import merge_keys
lazy from postrender.yamltree.types import Map

POD_TEMPLATE = "io.k8s.api.core.v1.PodTemplateSpec"
POD_SPEC = "io.k8s.api.core.v1.PodSpec"
CONTAINER = "io.k8s.api.core.v1.Container"
STRING_MAPS = frozenset(("annotations", "data", "labels", "matchLabels", "nodeSelector", "stringData"))


class MergeSchema:
    """The merge keys of the built-in kinds and of `tables`, from `openapi.create_merge_table`. The first table wins.

    A table's `kinds` maps "group/Kind" to a type name. Its `types` maps a type's relevant fields to `type` (of the
    value, or of its items) and, for a list that merges, `keys`.
    """

    def __init__(self, tables: Sequence[Map] = ()) -> None:
        self._kinds: dict[str, str] = merge_keys.KINDS
        self.types: dict[str, dict[str, Map]] = merge_keys.TYPES
        for table in reversed(tables):
            self._kinds, self.types = self._kinds | table["kinds"], self.types | table["types"]

    def get_type_name(self, group: str, kind: str) -> str | None:
        return self._kinds.get(f"{group}/{kind}")
