"""Patches written against one render of a chart, each with its correct result on a later render.

The correct result comes from comparing the two renders, and shares no code with postrender's stable paths.
"""

import copy
import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

type Keys = tuple[str | int, ...]

PATCH_KINDS = ("replace", "remove", "insert", "merge")
# A merge patch replaces these lists whole.
_UNKEYED_LISTS = ("args", "command", "envFrom", "tolerations", "rules", "subjects", "drop", "endpoints", "groups")
_MAX_INDEXES_PER_LIST = 6
_MIN_SIMILARITY = 0.5


@dataclass
class Case:
    kind: str
    patch: Any
    old: Any
    new: Any
    expected: Any
    """The correct result for `new`. None if the item is gone, or the patch would undo a change to its list."""
    is_unchanged: bool
    """True if `new` has the patched item, or list, with the same value."""


def create_cases(old_file: Path, new_file: Path) -> Iterator[Case]:
    """Yield the cases for each object that differs between the two renders."""
    new_objects = _read_objects(new_file)
    for key, old in _read_objects(old_file).items():
        if (new := new_objects.get(key, old)) != old:
            for path, items in _iter_lists(old, ()):
                if _get_node(new, path) != items:
                    yield from _create_index_cases(old, new, path)
                yield from _create_merge_cases(old, new, path)


def _read_objects(file: Path) -> dict[tuple[str, str], Any]:
    texts = (text for text in file.read_text().split("\n---\n") if "\nkind: CustomResourceDefinition" not in text)
    objects = [item for text in texts for item in yaml.load_all(text, yaml.CSafeLoader) if item]
    return {(item["kind"], item["metadata"]["name"]): _normalize_object(item) for item in objects}


def _normalize_object(node: Any) -> Any:
    """Return `node` without nulls and empty annotations, which kustomize drops."""
    if isinstance(node, dict):
        pairs = ((key, value) for key, value in node.items() if value is not None and (key != "annotations" or value))
        return {key: _normalize_object(value) for key, value in pairs}
    return list(map(_normalize_object, node)) if isinstance(node, list) else node


def _iter_lists(node: Any, path: Keys) -> Iterator[tuple[Keys, list[Any]]]:
    if isinstance(node, list) and node:
        yield path, node
    for key, child in node.items() if isinstance(node, dict) else enumerate(node) if isinstance(node, list) else ():
        yield from _iter_lists(child, (*path, key))


def _get_node(node: Any, path: Keys) -> Any:
    try:
        for key in path:
            node = node[key]
    except LookupError, TypeError:
        return None
    return node


def _create_index_cases(old: Any, new: Any, list_path: Keys) -> Iterator[Case]:
    items = _get_node(old, list_path)
    for index in range(0, len(items), -(-len(items) // _MAX_INDEXES_PER_LIST)):
        new_path = _follow_path(old, new, (*list_path, index))
        is_unchanged = new_path is not None and _is_unchanged(old, new, (*list_path, index), new_path)
        value = {"name": "replayed"} if isinstance(items[index], dict) else "replayed"
        for kind, op in (("replace", "replace"), ("remove", "remove"), ("insert", "add")):
            pointer = "".join(f"/{str(key).replace('~', '~0').replace('/', '~1')}" for key in (*list_path, index))
            expected = None
            if new_path:
                expected, new_index = copy.deepcopy(new), int(new_path[-1])
                _get_node(expected, new_path[:-1])[new_index : new_index + (op != "add")] = [value] * (op != "remove")
            patch = [{"op": op, "path": pointer} | ({} if op == "remove" else {"value": value})]
            yield Case(kind, patch, old, new, expected, is_unchanged)


def _is_unchanged(old: Any, new: Any, old_path: Keys, new_path: Keys) -> bool:
    """Return True if the item is equal, and so are the other fields of each unnamed item around it.

    A verb of a rule that now has other resources is not the same permission.
    """
    for depth, key in enumerate(old_path[:-1], 1):
        old_item, new_item = _get_node(old, old_path[:depth]), _get_node(new, new_path[:depth])
        if isinstance(key, int) and isinstance(old_item, dict) and "name" not in old_item:
            entered_field = {old_path[depth]: None}
            if old_item | entered_field != new_item | entered_field:
                return False
    return bool(_get_node(old, old_path) == _get_node(new, new_path))


def _create_merge_cases(old: Any, new: Any, path: Keys) -> Iterator[Case]:
    """Yield the merge patch that restates the list at `path` with one more item, if a merge replaces that list."""
    parents = [path[depth - 1] for depth, key in enumerate(path) if isinstance(key, int)]
    if path[-1] not in _UNKEYED_LISTS or parents not in ([], ["containers"], ["initContainers"]):
        return
    items = _get_node(old, path)
    new_items = [*items, {"name": "replayed"} if isinstance(items[0], dict) else "replayed"]
    patch: Any = new_items
    for depth, key in reversed(list(enumerate(path))):
        name = _get_node(old, (*path[: depth + 1], "name"))
        patch = [{"name": name, **patch}] if isinstance(key, int) else {key: patch}
    new_path, expected = _follow_path(old, new, path), None
    if new_path and _get_node(new, new_path) == items:
        expected = copy.deepcopy(new)
        _get_node(expected, new_path[:-1])[new_path[-1]] = new_items
    yield Case("merge", patch, old, new, expected, expected is not None)


def _follow_path(old: Any, new: Any, path: Keys) -> Keys | None:
    """Return the path in `new` of the value at `path` in `old`, or None if it is gone."""
    new_path: list[str | int] = []
    for key in path:
        new_key = _find_counterpart(old, key, new) if isinstance(key, int) else key
        if new_key is None or _get_node(new, (new_key,)) is None:
            return None
        old, new = old[key], new[new_key]
        new_path.append(new_key)
    return tuple(new_path)


def _find_counterpart(old: list[Any], index: int, new: list[Any]) -> int | None:
    """Return the index in `new` of `old[index]`: an equal item, or else the most similar of the changed items."""
    old_texts, new_texts = _format_items(old), _format_items(new)
    equal_indexes = [other for other, text in enumerate(new_texts) if text == old_texts[index]]
    if (occurrence := old_texts[:index].count(old_texts[index])) < len(equal_indexes):
        return equal_indexes[occurrence]
    scores = {
        other: _compute_similarity(old[index], new[other])
        for other, text in enumerate(new_texts)
        if text not in old_texts
    }
    if len(old) == len(new) == 1 and scores[0]:
        return 0
    return max((other for other in scores if scores[other] >= _MIN_SIMILARITY), key=scores.__getitem__, default=None)


def _format_items(items: list[Any]) -> list[str]:
    """Return each item as text. The value of a separate flag includes that flag."""
    flags = [item if str(item).startswith("-") and "=" not in str(item) else "" for item in ["", *items]]
    return [
        json.dumps(item if str(item).startswith("-") else [flag, item], sort_keys=True, default=str)
        for flag, item in zip(flags, items, strict=False)
    ]


def _compute_similarity(old: Any, new: Any) -> float:
    if not isinstance(old, dict) or not isinstance(new, dict):
        return float(str(old).partition("=")[0] == str(new).partition("=")[0])
    old_leaves, new_leaves = set(_iter_leaves(old, ())), set(_iter_leaves(new, ()))
    ratio = len(old_leaves & new_leaves) / max(len(old_leaves), 1)
    if "name" in old:
        return (1 + ratio) * any(key in old and old[key] == new.get(key) for key in ("name", "mountPath"))
    if "resources" in old and "verbs" in old:
        shared_resources = set(old["resources"]) & set(new.get("resources", ()))
        return (1 + ratio) * bool(shared_resources) + bool(old["resources"] == new.get("resources"))
    return ratio


def _iter_leaves(node: Any, path: Keys) -> Iterator[tuple[Keys, Any]]:
    """Yield each scalar in `node` with the mapping keys that lead to it."""
    if isinstance(node, dict):
        for key, value in node.items():
            yield from _iter_leaves(value, (*path, key))
    elif isinstance(node, list):
        for item in node:
            yield from _iter_leaves(item, path)
    else:
        yield path, node
