"""Encoding values as Go's `encoding/json` and `sigs.k8s.io/yaml` do."""

import io
import json
import math
import re
from collections.abc import Iterator
from functools import cmp_to_key

from yaml import events
from yaml._yaml import CEmitter

from postrender.gotemplate.formatting import format_float
from postrender.gotemplate.values import NilList, Value
from postrender.yamltree.scalars import get_scalar_value, resolve_scalar

_INVALID_BYTE = re.compile("[\ud800-\udfff]")
_BASE_60_OR_TIMESTAMP = re.compile(
    r"[-+]?[0-9][0-9_]*+(?::[0-5]?[0-9])+(?:\.[0-9_]*)?"
    r"|\d{4}-(?:0?[1-9]|1[0-2])-(?:0?[1-9]|[12]\d|3[01])"
    r"(?:[Tt]\d\d?:\d\d?:\d\d?(?:\.\d+)?(?:Z|[-+]\d\d:\d\d)| \d\d?:\d\d?:\d\d?(?:\.\d+)?)?",
    re.ASCII,
)


def encode_json(value: Value, indent: str = "", escapes_html: bool = True) -> str:
    """Return `value` as JSON with sorted keys. Raise ValueError if `value` has a number that is not finite."""
    text = _encode_json_node(value, indent, "\n" if indent else "")
    special_characters = "[\u2028\u2029<>&]" if escapes_html else "[\u2028\u2029]"
    return re.sub(special_characters, lambda match: f"\\u{ord(match[0]):04x}", _INVALID_BYTE.sub(r"\\ufffd", text))


def encode_yaml(value: Value) -> str:
    """Return `value` as YAML with sorted keys, folded at 80 columns. go-yaml's emitter is a port of libyaml's."""
    output = io.StringIO()
    emitter = CEmitter(output, allow_unicode=True)
    start_events = events.StreamStartEvent(), events.DocumentStartEvent()
    for event in (*start_events, *_iter_events(value), events.DocumentEndEvent()):
        emitter.emit(event)
    return output.getvalue()


def _encode_json_node(value: Value, indent: str, line_start: str) -> str:
    if isinstance(value, float):
        return _format_json_number(value)
    if isinstance(value, NilList):
        return "null"
    if not value or not isinstance(value, (list, dict)):
        return json.dumps(value, ensure_ascii=False)
    item_start = line_start + indent
    if isinstance(value, list):
        items, brackets = [_encode_json_node(item, indent, item_start) for item in value], "[]"
    else:
        colon, brackets = ": " if indent else ":", "{}"
        items = [
            json.dumps(key, ensure_ascii=False) + colon + _encode_json_node(value[key], indent, item_start)
            for key in sorted(value)
        ]
    return brackets[0] + item_start + f",{item_start}".join(items) + line_start + brackets[1]


def _format_json_number(number: float) -> str:
    if not math.isfinite(number):
        raise ValueError("JSON has no infinite numbers and no NaN")
    return format_float(number, -6, 21).replace("e-0", "e-")


def _iter_events(value: Value) -> Iterator[events.Event]:
    if isinstance(value, dict):
        yield events.MappingStartEvent(None, None, True)
        for key in sorted(value, key=cmp_to_key(_compare_keys)):
            yield _create_scalar_event(key)
            yield from _iter_events(value[key])
        yield events.MappingEndEvent()
    elif isinstance(value, list) and not isinstance(value, NilList):
        yield events.SequenceStartEvent(None, None, True)
        for item in value:
            yield from _iter_events(item)
        yield events.SequenceEndEvent()
    else:
        yield _create_scalar_event(value)


def _create_scalar_event(value: Value) -> events.ScalarEvent:
    style = None
    if isinstance(value, str):
        text = _INVALID_BYTE.sub("\ufffd", str(value))
        if "\n" in text:
            style = "|"
        elif not isinstance(get_scalar_value(resolve_scalar(text)), str) or _BASE_60_OR_TIMESTAMP.fullmatch(text):
            style = '"'
    else:
        text = _encode_json_node(value, "", "")
        if isinstance(value, float):  # The JSON is parsed as YAML, which reads a float with no fraction as an int.
            is_integer = text.lstrip("-").isdigit() and -(2**63) <= int(text) < 2**64
            text = str(int(text)) if is_integer else format_float(value)
    return events.ScalarEvent(None, None, (True, True), text, style=style)


def _compare_keys(left: str, right: str) -> int:
    """Compare in go-yaml's order: numbers by value, and letters after other characters. See sorter.go there."""
    for index, (left_char, right_char) in enumerate(zip(left, right, strict=False)):
        if left_char == right_char:
            continue
        if left_char.isalpha() or right_char.isalpha():
            return -1 if (left_char.isalpha(), left_char) < (right_char.isalpha(), right_char) else 1
        preceding_digits = left[len(left[:index].rstrip("0123456789")) : index]
        prefix = "1" if "0" in (left_char, right_char) and preceding_digits.strip("0") else "0"
        left_key, right_key = (_create_number_key(prefix, key[index:]) for key in (left, right))
        return -1 if left_key < right_key else 1
    return len(left) - len(right)


def _create_number_key(prefix: str, text: str) -> tuple[int, int, str]:
    digits = text[: len(text) - len(text.lstrip("0123456789"))]
    return int(prefix + digits[:100]), len(digits), text[0]
