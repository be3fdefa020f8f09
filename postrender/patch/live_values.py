"""Copying the values at a path from a live object to its manifest."""

from base64 import b64decode, b64encode
from collections import Counter

from postrender.core.errors import ConfigError, InputError
from postrender.manifest.canary import create_canary
from postrender.patch.errors import NoSuchPathError
from postrender.patch.pointer import find_indexes
from postrender.yamltree import tree
from postrender.yamltree.types import Map, Node

_SECRET_FIELDS = ("data", "stringData")


class LiveValueCopy:
    """One path in one object. With `use_canaries`, canary values replace the live strings outside a Secret's data."""

    def __init__(self, segments: list[str], use_canaries: bool) -> None:
        self._segments = segments
        self._use_canaries = use_canaries
        self.is_found = False
        """Whether the manifest or the live object has the path."""
        self.replaced_values: list[tuple[str, str]] = []
        """The key and the decoded value of each entry in a Secret's manifest that a different live value replaced."""

    def apply(self, root: Map, live_root: Map | None) -> Map:
        """Return `root` with the values of `live_root`, which is None if the object does not exist."""
        if root.get("kind") == "Secret" and self._segments[0] in _SECRET_FIELDS:
            return self._copy_secret_data(root, live_root or {})
        result: Map = self._copy_node(root, live_root, self._segments)
        return result

    def _copy_node(self, node: Node, live_node: Node, segments: list[str]) -> Node:
        if not segments:
            self.is_found |= node is not None or live_node is not None
            return self._merge_nodes(node, live_node)
        segment, remaining_segments = segments[0], segments[1:]
        if isinstance(node, list):
            pairs = _pair_items(node, tree.get_list(live_node), segment)
            return tree.set_items(
                node, [(index, self._copy_node(node[index], item, remaining_segments)) for index, item in pairs]
            )
        if node is not None and not isinstance(node, dict):
            raise _create_scalar_error(segment)
        child = self._copy_node(tree.get(node, segment), tree.get(live_node, segment), remaining_segments)
        return node if child is None else tree.set_path(node, (segment,), child)

    def _merge_nodes(self, node: Node, live_node: Node) -> Node:
        """Return `live_node`, with the keys that only the mapping `node` has, such as one that an upgrade adds."""
        if live_node is None or tree.is_equal(node, live_node):
            return node
        if isinstance(node, dict) and isinstance(live_node, dict):
            return tree.set_items(node, [(key, self._merge_nodes(node.get(key), live_node[key])) for key in live_node])
        # An earlier deploy may have put a Secret's value here.
        return create_canary(live_node) if self._use_canaries and not isinstance(live_node, int) else live_node

    def _copy_secret_data(self, root: Map, live_root: Map) -> Map:
        """Copy by key, whichever of `data` and `stringData` has it: the API server moves every key to `data`."""
        field, *keys = self._segments
        manifest_keys, live_keys = (
            dict.fromkeys(key for name in _SECRET_FIELDS for key in tree.get_map(item, name))
            for item in (root, live_root)
        )
        if len(keys) > 1:
            if keys[0] in manifest_keys | live_keys:
                raise _create_scalar_error(keys[1])
            return root
        if not keys:
            self.is_found |= field == "data" or field in root
            keys = list(manifest_keys | live_keys if field == "data" else tree.get_map(root, field))
        self.is_found |= any(key in manifest_keys or key in live_keys for key in keys)
        changes, binary_keys = [], []
        for key in (key for key in keys if key in live_keys):
            value, live_value = _decode_entry(root, key), _decode_entry(live_root, key)
            if live_value is None:
                raise InputError(f"the live value of the key {key} is not base64")
            if value == live_value:
                continue
            self.replaced_values += [(key, value.decode(errors="replace"))] if value else []
            text = live_value.decode(errors="replace")
            if key in tree.get_map(root, "stringData") and text.encode() == live_value:
                changes.append((("stringData", key), tree.from_python(text)))
            else:
                changes.append((("data", key), tree.from_python(b64encode(live_value).decode())))
                binary_keys.append(key)
        if "stringData" in root:
            string_data = root["stringData"]
            root = tree.set_item(root, "stringData", string_data and tree.remove_keys(string_data, *binary_keys))
        result: Map = tree.set_paths(root, changes)
        return result


def _decode_entry(secret: Map, key: str) -> bytes | None:
    """Return the value of `key` in `secret`, or None if it is absent or is not base64."""
    if key in tree.get_map(secret, "stringData"):
        return tree.get_text(secret, "stringData", key).encode()
    if key not in tree.get_map(secret, "data"):
        return None
    try:
        return b64decode("".join(tree.get_text(secret, "data", key).split()), validate=True)
    except ValueError:
        return None


def _pair_items(items: list[Node], live_items: list[Node], segment: str) -> list[tuple[int, Node]]:
    """Return each index that `segment` selects in `items`, with the live version of that item or None.

    Items with unique names pair by name, as a webhook may have added items to the live list.
    """
    indexes = _select_indexes(items, segment)
    names, live_names = ([tree.get_text(item, "name") for item in group] for group in (items, live_items))
    if all(name and count == 1 for group in (names, live_names) for name, count in Counter(group).items()):
        live_by_name = dict(zip(live_names, live_items, strict=True))
        return [(index, live_by_name.get(names[index])) for index in indexes]
    live_indexes = _select_indexes(live_items, segment)
    if len(indexes) != len(live_indexes) and indexes and live_indexes:
        raise ConfigError(
            f"{segment} selects {len(indexes)} items, but {len(live_indexes)} in the live object; "
            "select each item with a filter"
        )
    return [(index, live_items[live_indexes[rank]] if live_indexes else None) for rank, index in enumerate(indexes)]


def _select_indexes(items: list[Node], segment: str) -> list[int]:
    try:
        return find_indexes(items, segment)
    except NoSuchPathError:
        return []


def _create_scalar_error(segment: str) -> ConfigError:
    return ConfigError(f"`preserve` keeps whole values, so it cannot select {segment!r} inside one; shorten the path")
