"""The functions of text/template itself. https://pkg.go.dev/text/template#hdr-Functions"""

from collections.abc import Callable
from urllib.parse import quote_plus

from postrender.gotemplate.formatting import format_operands, format_value, format_with_directives
from postrender.gotemplate.signatures import Function, FunctionTable
from postrender.gotemplate.values import NilList, StringMap, Value, encode_string, get_type_name, is_integer

_HTML_ESCAPES = str.maketrans({"\0": "\ufffd", '"': "&#34;", "'": "&#39;", "&": "&amp;", "<": "&lt;", ">": "&gt;"})


def _validate_comparable(left: Value, right: Value, allowed_types: tuple[type, ...]) -> None:
    if not (is_integer(left) and is_integer(right)) and not (type(left) is type(right) and type(left) in allowed_types):
        hint = "; convert a number with int or float64" if float in (type(left), type(right)) else ""
        raise ValueError(f"cannot compare {get_type_name(left)} with {get_type_name(right)}{hint}")


def _is_equal(left: Value, *candidates: Value) -> bool:
    for right in candidates:
        if left is None or right is None:
            if all(value is None or isinstance(value, NilList) for value in (left, right)):
                return True
        else:
            _validate_comparable(left, right, (bool, float, str))
            if left == right:
                return True
    return False


def _is_less(left: Value, right: Value) -> bool:
    _validate_comparable(left, right, (float, str))
    return encode_string(left) < encode_string(right) if isinstance(left, str) else bool(left < right)


def _get_length(value: Value) -> int:
    if not isinstance(value, (str, list, dict)):
        raise ValueError(f"{get_type_name(value)} has no length")
    return len(encode_string(value) if isinstance(value, str) else value)


def _get_item(value: Value, *keys: Value) -> Value:
    if value is None:
        raise ValueError("cannot index nil")
    for key in keys:
        if isinstance(value, dict) and isinstance(key, str):
            value = value.get(key, "" if isinstance(value, StringMap) else None)
        elif isinstance(value, (list, str)) and is_integer(key):
            items = encode_string(value) if isinstance(value, str) else value
            if not 0 <= key < len(items):
                raise ValueError("the index is out of range")
            value = items[key]
        else:
            raise ValueError(f"cannot index {get_type_name(value)} with {get_type_name(key)}")
    return value


def _escape_javascript_character(char: str) -> str:
    if char in "\\'\"":
        return f"\\{char}"
    return char if (char.isprintable() and char not in "<>&=") or char == "\x7f" else f"\\u{ord(char):04X}"


def _create_escaper(escape: Callable[[str], str]) -> Function:
    return Function(
        "any...",
        lambda *values: escape(format_operands(*("<no value>" if value is None else value for value in values))),
        is_deep=True,
    )


FUNCTIONS: FunctionTable = {
    # The evaluator returns at the first argument that decides `and` or `or`.
    "and": Function("any any...", lambda *values: values[-1]),
    "or": Function("any any...", lambda *values: values[-1]),
    "not": Function("any", lambda value: not value),
    "eq": Function("any any any...", _is_equal),
    "ne": Function("any any", lambda left, right: not _is_equal(left, right)),
    "lt": Function("any any", _is_less),
    "le": Function("any any", lambda left, right: _is_less(left, right) or left == right),
    "gt": Function("any any", lambda left, right: not (_is_less(left, right) or left == right)),
    "ge": Function("any any", lambda left, right: not _is_less(left, right)),
    "len": Function("any", _get_length),
    "index": Function("any any...", _get_item),
    "print": Function("any...", format_operands, is_deep=True),
    "println": Function("any...", lambda *values: " ".join(map(format_value, values)) + "\n", is_deep=True),
    "printf": Function("string any...", format_with_directives, is_deep=True),
    "html": _create_escaper(lambda text: text.translate(_HTML_ESCAPES)),
    "js": _create_escaper(lambda text: text.translate({ord(c): _escape_javascript_character(c) for c in set(text)})),
    "urlquery": _create_escaper(lambda text: quote_plus(encode_string(text))),
}
