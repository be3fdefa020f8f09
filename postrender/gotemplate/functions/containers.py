"""Sprig's functions of lists, mappings, defaults and types. https://masterminds.github.io/sprig/lists.html"""

from itertools import batched

from postrender.gotemplate.budget import validate_depth
from postrender.gotemplate.errors import RequestedFailureError
from postrender.gotemplate.formatting import format_value
from postrender.gotemplate.signatures import Function, FunctionTable
from postrender.gotemplate.values import (
    ChunkList,
    NilList,
    StringList,
    Value,
    create_equality_key,
    get_kind_name,
    get_type_name,
    is_integer,
)

type _Mapping = dict[str, Value]


def require_value(message: str, value: Value) -> Value:
    if value is None or value == "":
        raise RequestedFailureError(message)
    return value


def merge_mappings(destination: _Mapping, sources: tuple[_Mapping, ...], overwrites: bool) -> _Mapping:
    """Merge `sources` into `destination` in place, as dario.cat/mergo does."""
    for source in sources:
        _merge_mapping(destination, source, overwrites, 0)
    return destination


def _merge_mapping(destination: _Mapping, source: _Mapping, overwrites: bool, depth: int) -> None:
    validate_depth(depth)
    for key, value in list(source.items()):
        existing = destination.get(key)
        if isinstance(value, dict) and isinstance(existing, dict):
            _merge_mapping(existing, value, overwrites, depth + 1)
            if existing:
                continue
        if overwrites or (value is not None and not existing):
            destination[key] = value


def _raise_failure(message: str) -> None:
    raise RequestedFailureError(message)


def _create_mapping(*values: Value) -> _Mapping:
    if any(isinstance(key, (list, dict)) for key in values[::2]):
        raise ValueError("a key must be a scalar")
    return {format_value(pair[0]): pair[1] if len(pair) > 1 else "" for pair in batched(values, 2, strict=False)}


def _set_key(mapping: _Mapping, key: str, value: Value) -> _Mapping:
    mapping[key] = value
    return mapping


def _remove_key(mapping: _Mapping, key: str) -> _Mapping:
    mapping.pop(key, None)
    return mapping


def _get_nested_value(*arguments: Value) -> Value:
    *keys, default, value = arguments
    for key in keys:
        if type(value) is not dict or not isinstance(key, str):
            raise ValueError(f"cannot index {get_type_name(value)} with {get_type_name(key)}")
        if key not in value:
            return default
        value = value[key]
    return value


def _contains_item(item: Value, items: Value) -> bool:
    if items is not None and not isinstance(items, list):
        raise ValueError(f"expected a list, got {get_type_name(items)}")
    return create_equality_key(item) in map(create_equality_key, items or ())


def _remove_items(items: list[Value], *omitted_items: Value) -> list[Value]:
    omitted_keys = set(map(create_equality_key, omitted_items))
    return [item for item in items if create_equality_key(item) not in omitted_keys]


def _slice_list(items: list[Value], *offsets: Value) -> Value:
    if not items:
        return None
    if not all(is_integer(offset) or isinstance(offset, float) for offset in offsets):
        raise ValueError("an offset must be a number")
    start, end = offsets[0] if offsets else 0, offsets[1] if len(offsets) > 1 else len(items)
    if not 0 <= start <= end <= len(items):
        raise ValueError("the offsets are out of range")
    return type(items)(items[int(start) : int(end)])


def _split_into_chunks(size: int, items: list[Value]) -> list[Value]:
    if size < 1:
        raise ValueError("the size must be positive")
    return ChunkList(map(list, batched(items, size, strict=False)))


def copy_value(value: Value) -> Value:
    """Return a copy of `value` that shares no list or mapping, even where `value` has one twice."""
    if isinstance(value, dict):
        return type(value)({key: copy_value(item) for key, item in value.items()})
    return type(value)(map(copy_value, value)) if isinstance(value, list) else value


FUNCTIONS: FunctionTable = {
    "default": Function("any any...", lambda default, *values: values[0] if values and values[0] else default),
    "empty": Function("any", lambda value: not value),
    "coalesce": Function("any...", lambda *values: next(filter(None, values), None)),
    "all": Function("any...", lambda *values: all(values)),
    "any": Function("any...", lambda *values: any(values)),
    "ternary": Function("any any bool", lambda if_true, if_false, condition: if_true if condition else if_false),
    "fail": Function("string", _raise_failure),
    "typeOf": Function("any", get_type_name),
    "typeIs": Function("string any", lambda name, value: name == get_type_name(value)),
    "kindOf": Function("any", get_kind_name),
    "kindIs": Function("string any", lambda name, value: name == get_kind_name(value)),
    "deepEqual": Function(
        "any any", lambda left, right: create_equality_key(left) == create_equality_key(right), is_deep=True
    ),
    "list": Function("any...", lambda *items: list(items)),
    "tuple": Function("any...", lambda *items: list(items)),
    "first": Function("list", lambda items: items[0] if items else None),
    "last": Function("list", lambda items: items[-1] if items else None),
    "rest": Function("list", lambda items: items[1:] if items else NilList()),
    "initial": Function("list", lambda items: items[:-1] if items else NilList()),
    "append": Function("list any", lambda items, item: [*items, item]),
    "prepend": Function("list any", lambda items, item: [item, *items]),
    "concat": Function("list...", lambda *lists: [item for items in lists for item in items] or NilList()),
    "reverse": Function("list", lambda items: items[::-1]),
    "compact": Function("list", lambda items: list(filter(None, items))),
    "uniq": Function(
        "list", lambda items: list({create_equality_key(item): item for item in items}.values()), is_deep=True
    ),
    "without": Function("list any...", _remove_items, is_deep=True),
    "has": Function("any any", _contains_item, is_deep=True),
    "slice": Function("list any...", _slice_list),
    "chunk": Function("int list", _split_into_chunks),
    "dict": Function("any...", _create_mapping),
    "get": Function("map string", lambda mapping, key: mapping.get(key, "")),
    "set": Function("map string any", _set_key),
    "unset": Function("map string", _remove_key),
    "hasKey": Function("map string", lambda mapping, key: key in mapping),
    "dig": Function("any any any any...", _get_nested_value),
    "pluck": Function("string map...", lambda key, *mappings: [item[key] for item in mappings if key in item]),
    "pick": Function("map string...", lambda mapping, *keys: {key: mapping[key] for key in keys if key in mapping}),
    "omit": Function(
        "map string...", lambda mapping, *keys: {key: mapping[key] for key in mapping.keys() - keys}, is_deep=True
    ),
    # Go's order is random.
    "keys": Function("map...", lambda *mappings: StringList(key for item in mappings for key in sorted(item))),
    "values": Function("map", lambda mapping: [mapping[key] for key in sorted(mapping)]),
}
