"""Go's types, as Python values. A subclass marks a Go type that some functions distinguish."""

from collections.abc import Callable
from typing import Any

type Value = Any
"""None, a bool, an int, a float, a str, a list, or a dict with string keys."""


class Int64(int):
    """Go's `int64`. An exact `int` is Go's `int`."""


class StringList(list[str]):
    """Go's `[]string`."""


class IntList(list[int]):
    """Go's `[]int`."""


class NilList(list[Value]):
    """A nil slice, which is `null` in JSON."""


class NilStringList(NilList):
    """A nil `[]string`."""


class ChunkList(list[Value]):
    """Go's `[][]interface {}`."""


class StringMap(dict[str, str]):
    """Go's `map[string]string`."""


_TYPE_NAMES: dict[type, str] = {
    type(None): "<nil>",
    bool: "bool",
    int: "int",
    Int64: "int64",
    float: "float64",
    str: "string",
    list: "[]interface {}",
    NilList: "[]interface {}",
    StringList: "[]string",
    NilStringList: "[]string",
    ChunkList: "[][]interface {}",
    IntList: "[]int",
    dict: "map[string]interface {}",
    StringMap: "map[string]string",
}


def get_type_name(value: Value) -> str:
    return _TYPE_NAMES[type(value)]


def get_kind_name(value: Value) -> str:
    """Return the name of the `reflect.Kind` of `value`."""
    if isinstance(value, (list, dict)):
        return "slice" if isinstance(value, list) else "map"
    return "invalid" if value is None else get_type_name(value)


def is_integer(value: Value) -> bool:
    return isinstance(value, int) and not isinstance(value, bool)


def wrap_int64(number: int) -> Int64:
    """Return `number` with the overflow of a 64-bit integer."""
    return Int64((number + 2**63) % 2**64 - 2**63)


def encode_string(text: str) -> bytes:
    """Return the bytes of the Go string `text`. A byte that is not UTF-8 is stored as a surrogate."""
    return text.encode(errors="surrogateescape")


def decode_string(data: bytes) -> str:
    return data.decode(errors="surrogateescape")


def create_equality_key(value: Value) -> tuple[type, object]:
    """Return a key that is equal for two values if `reflect.DeepEqual` holds."""
    if isinstance(value, dict):
        return type(value), frozenset((key, create_equality_key(item)) for key, item in value.items())
    return type(value), tuple(map(create_equality_key, value)) if isinstance(value, list) else value


def convert_data(data: Value, convert_number: Callable[[float], float]) -> Value:
    """Return a copy of the JSON value `data`, with exact types, and with `convert_number` applied to each number."""
    if isinstance(data, dict):
        return {str(key): convert_data(item, convert_number) for key, item in data.items()}
    if isinstance(data, list):
        return [convert_data(item, convert_number) for item in data]
    if data is None or isinstance(data, bool):
        return data
    return str(data) if isinstance(data, str) else convert_number(data)


def narrow_number(number: float) -> float:
    """Return `number` as Kubernetes decodes it from JSON: as an `int64` if possible."""
    return Int64(number) if -(2**63) <= number < 2**63 and number == int(number) else float(number)


def slice_bytes(text: str, start: int | None, end: int | None) -> str:
    """Return `text[start:end]`, with offsets in bytes."""
    return decode_string(encode_string(text)[start:end])
