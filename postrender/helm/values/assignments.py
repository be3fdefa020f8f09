"""Helm's `--set` syntax: `a.b=1,list[0].name=x,tags={a,b}`."""

import json
import re
from collections.abc import Callable
from functools import partial
from typing import Any

from postrender.core.errors import ConfigError
from postrender.yamltree import tree

_MAX_INDEX = 65536
_MAX_PATH_DEPTH = 30
_KEY = re.compile(r"((?:\\.|[^\\=[,.])+)((?:\[\d{1,9}\])*)([.=])", re.DOTALL)
_VALUE = re.compile(r"(?:\\.?|[^\\,])*", re.DOTALL)
_ITEM = re.compile(r"((?:\\.|[^\\,}])*)(,|\},?)", re.DOTALL)


class AssignedInteger(int):
    """An integer from an assignment. Helm keeps it an integer, but reads one in a values file as a float."""

    __slots__ = ()


class SecretInteger(AssignedInteger):
    """An assigned integer that came from a Secret."""

    __slots__ = ()


def apply_assignments(
    values: dict[str, Any], text: str, as_strings: bool = False, integer_type: type[AssignedInteger] = AssignedInteger
) -> None:
    """Apply the assignments in `text` to `values`, in place. No error quotes `text`, which may be a Secret's."""
    _apply_scalar_assignments(values, text, _unescape_text if as_strings else partial(_parse_scalar, integer_type))


def apply_file_assignments(values: dict[str, Any], text: str, read_file: Callable[[str], str]) -> None:
    """Apply `text` as --set-file does: each value is `read_file(name)`."""
    _apply_scalar_assignments(values, text, lambda name: read_file(_unescape_text(name)))


def apply_json_assignments(values: dict[str, Any], text: str) -> None:
    """Apply `text` as --set-json does. An empty value is null."""
    position = 0
    while position < len(text):
        path, position = _parse_path(text, position)
        value, position = None, _skip_whitespace(text, position)
        if text[position : position + 1] not in ("", ","):
            value, position = parse_json_value(text, position)
        position += text.startswith(",", position)
        _set_value(values, path, value)


def parse_json_value(text: str, position: int) -> tuple[Any, int]:
    """Return the JSON value at `position` in `text`, and the position after it and any whitespace."""

    def reject_constant(_name: str) -> None:
        raise ValueError

    try:
        value, end = json.JSONDecoder(parse_constant=reject_constant).raw_decode(text, position)
        json.dumps(value, allow_nan=False, ensure_ascii=False).encode()  # Rejects 1e999 and unpaired surrogates.
    except ValueError, RecursionError:
        raise ConfigError(f"expected a JSON value at character {position + 1}") from None
    return value, _skip_whitespace(text, end)


def _skip_whitespace(text: str, position: int) -> int:
    while text[position : position + 1].isspace():
        position += 1
    return position


def _apply_scalar_assignments(values: dict[str, Any], text: str, parse_scalar: Callable[[str], Any]) -> None:
    position = 0
    while position < len(text):
        path, position = _parse_path(text, position)
        value: Any
        if position == len(text):
            value = ""
        elif text.startswith("{", position):
            value, position = _parse_list(text, position + 1, parse_scalar)
        else:
            match = _VALUE.match(text, position)
            assert match is not None
            value, position = parse_scalar(match[0]), match.end() + 1
        _set_value(values, path, value)


def apply_literal_assignment(values: dict[str, Any], path: str, value: str) -> None:
    parts, end = _parse_path(f"{path}=", 0)
    if end <= len(path):
        raise ConfigError("a path cannot contain '='")
    _set_value(values, parts, value)


def _parse_path(text: str, position: int) -> tuple[list[str | int], int]:
    path: list[str | int] = []
    while len(path) <= _MAX_PATH_DEPTH and (match := _KEY.match(text, position)):
        path += [_unescape_text(match[1]), *map(int, re.findall(r"\d+", match[2]))]
        position = match.end()
        if match[3] == "=":
            return path, position
    raise ConfigError(f"expected PATH=VALUE at character {position + 1}; write a comma in a value as '\\,'")


def _parse_list(text: str, position: int, parse_scalar: Callable[[str], Any]) -> tuple[list[Any], int]:
    items = []
    while match := _ITEM.match(text, position):
        items.append(parse_scalar(match[1]))
        position = match.end()
        if match[2] != ",":
            return items, position
    raise ConfigError("a list that starts with '{' must end with '}'")


def _unescape_text(text: str) -> str:
    return re.sub(r"\\(.?)", r"\1", text, flags=re.DOTALL)


def _parse_scalar(integer_type: type[AssignedInteger], raw_text: str) -> Any:
    text = _unescape_text(raw_text)
    if re.fullmatch(r"0|[1-9][0-9]{0,18}|[-+][0-9]{1,19}", text) and -(2**63) <= int(text) < 2**63:
        return integer_type(text)
    return {"true": True, "false": False, "null": None}.get(text.lower(), text)


def _set_value(node: Any, path: list[str | int], value: Any) -> None:
    for depth, part in enumerate(path):
        if tree.describe_type(node) != (expected_type := "a list" if isinstance(part, int) else "a mapping"):
            raise ConfigError(f"part {depth} of the path is not {expected_type}")
        if isinstance(part, int):
            if part > _MAX_INDEX:
                raise ConfigError(f"an index cannot be above {_MAX_INDEX}")
            node.extend([None] * (part + 1 - len(node)))
        if depth == len(path) - 1:
            node[part] = value
            return
        if (node[part] if isinstance(part, int) else node.get(part)) is None:
            node[part] = [] if isinstance(path[depth + 1], int) else {}
        node = node[part]
