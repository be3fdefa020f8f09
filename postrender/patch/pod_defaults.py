"""The `default` field of a `pods` entry, which sets the fields that a pod omits."""

lazy from collections.abc import Container

from postrender.manifest.pod_unions import PROBES, PROFILES, get_union_members
from postrender.patch.strategic_merge import create_key_function
from postrender.yamltree import tree
lazy from postrender.patch.merge_schema import MergeSchema
lazy from postrender.yamltree.types import Map, Node

type SettingPath = tuple[str, ...]
"""A path in a pod spec, with the values of an item's merge keys instead of its index."""

# The fields of these mappings only have a meaning together, so a default never completes the pod's own.
_ATOMIC_FIELDS = frozenset((*PROBES, *PROFILES, "os", "postStart", "preStop", "seLinuxOptions"))


class DefaultWriter:
    """Sets defaults, except those at `skipped_paths`, and records the path of each setting that it adds.

    A setting is a scalar, a list with no merge key, an item of a list with one, or an atomic mapping.
    """

    def __init__(self, schema: MergeSchema, skipped_paths: Container[SettingPath]) -> None:
        self._types = schema.types
        self._skipped_paths = skipped_paths
        self.added_paths: list[SettingPath] = []
        self.deferred_probes: list[tuple[SettingPath, Map]] = []
        """The path and value of each default that tunes a probe which the container did not have."""

    def apply_defaults(self, current: Node, defaults: Node, field: Map, path: SettingPath) -> Node:
        """Return `current` with its unset values taken from `defaults`. `field` is its entry in the merge table."""
        if isinstance(defaults, list) and defaults and field.get("keys") and isinstance(current, list | None):
            return self._add_items(current, defaults, field, path)
        if isinstance(defaults, dict) and defaults and isinstance(current, dict | None):
            name = path[-1] if path and not _is_container(field) else ""
            if name in PROBES and all(defaults.get(handler) is None for handler in get_union_members((name,))):
                # With no handler, the default can only tune a probe that exists.
                self.deferred_probes += [] if current else [(path, defaults)]
                return current and self._add_fields(current, defaults, field, path)
            if name not in _ATOMIC_FIELDS:
                return self._add_fields(current, defaults, field, path)
            return defaults if not current and self._record_setting(path) else current
        return defaults if current is None and self._record_setting(path) else current

    def _record_setting(self, path: SettingPath) -> bool:
        """Record `path` as added and return True, unless it is skipped."""
        if path in self._skipped_paths:
            return False
        self.added_paths.append(path)
        return True

    def _add_fields(self, current: Map | None, defaults: Map, field: Map, path: SettingPath) -> Node:
        fields = self._types.get(field.get("type", ""), {})
        pairs = [
            (key, self.apply_defaults(tree.get(current, key), value, fields.get(key, {}), (*path, key)))
            for key, value in defaults.items()
            if value is not None
        ]
        pairs = [(key, value) for key, value in pairs if value is not None]
        if not pairs:
            return current
        return tree.set_items(current, pairs) if current else tree.reuse_mapping(defaults, dict(pairs))

    def _add_items(self, current: list[Node] | None, defaults: list[Node], field: Map, path: SettingPath) -> Node:
        items = current or []
        get_key = create_key_function(field["keys"], items)
        index_by_key = {get_key(item): index for index, item in enumerate(items)}
        new_items = []
        for item in defaults:
            key = get_key(item)
            item_path = (*path, *(key or ("",)))
            if key not in index_by_key:
                new_items += [item] if self._record_setting(item_path) else []
            elif _is_container(field):
                index = index_by_key[key]
                items = tree.set_item(items, index, self.apply_defaults(items[index], item, field, item_path))
        return [*items, *new_items] if new_items else items or current


def _is_container(field: Map) -> bool:
    return "type" in field and bool(field["type"].endswith("Container"))
