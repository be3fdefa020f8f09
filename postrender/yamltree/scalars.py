"""Resolution of YAML scalars by Helm's rules, and formatting that every YAML parser reads identically."""

import re
lazy from ctypes import c_float

from postrender.core.errors import InputError
lazy from postrender.yamltree.types import Node


class Quoted(str):
    """A string that is explicitly marked as a string. An exact `str` was a plain scalar, or is new."""

    __slots__ = ()


class SingleQuoted(Quoted):
    __slots__ = ()


class BlockScalar(Quoted):
    __slots__ = ()


class PlainScalar(str):
    """A plain string or key that the emitter would otherwise quote, such as a date. It is emitted without quotes."""

    __slots__ = ()


class RawScalar:
    """A scalar whose text is not the canonical form of its value: `0644`, `1.10`, `no`, `!!binary aGk=`."""

    __slots__ = ("tag", "text", "value")

    def __init__(self, text: str, value: bool | float | str, tag: str = "") -> None:
        self.text = text
        self.value = value
        self.tag = tag

    def __repr__(self) -> str:
        return self.text


NULLS = frozenset(("", "~", "null", "Null", "NULL"))
YAML11_BOOLEANS = {
    variant: value
    for words, value in (("y yes on", True), ("n no off", False))
    for word in words.split()
    for variant in (word, word.title(), word.upper())
}
_BOOLEANS = {**YAML11_BOOLEANS, "True": True, "TRUE": True, "False": False, "FALSE": False}
_KEYWORDS: dict[str, Node] = {
    **dict.fromkeys(NULLS),
    **{text: RawScalar(text, value) for text, value in _BOOLEANS.items()},
    "true": True,
    "false": False,
    "=": PlainScalar("="),
    "<<": PlainScalar("<<"),
}
_NUMBER_START = frozenset("0123456789+-.")
# These patterns are compiled on first use: most inputs have only plain integers, versions and quantities.
_NUMBER_OR_DATE = (
    r"(?is)[-+]?(?:\.inf|\.nan|0[xob][-+]?[0-9a-f]*|[0-9.:]*(?:e[-+]?[0-9]+)?)|\d{4}-\d\d?-\d\d?(?:[t\s].*)?"
)
_FLOAT = r"[-+]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?"
_NOT_FINITE = r"[-+]?\.(?:inf|Inf|INF)|\.(?:nan|NaN|NAN)"
_INDICATORS = frozenset("-?:,[]{}#&*!|>'\"%@` ")
_ESCAPES = {'"': '\\"', "\\": "\\\\", "\n": "\\n", "\t": "\\t", "\r": "\\r"}


def resolve_scalar(text: str) -> Node:
    """Return the node for the plain scalar `text`, by the rules of the YAML library in Helm and kubectl."""
    if text in _KEYWORDS:
        return _KEYWORDS[text]
    if text[0] not in _NUMBER_START:
        return text
    if text.isdigit() and text.isascii() and len(text) < 19 and (text[0] != "0" or text == "0"):
        return int(text)
    if not _may_be_numeric(text):
        return text
    number = _parse_number(text)
    return PlainScalar(text) if number is None else RawScalar(text, number)


def _may_be_numeric(text: str) -> bool:
    """Return True if a YAML 1.1 or 1.2 parser could resolve `text` to a number or a date."""
    text = text.replace("_", "")
    if not text.strip("0123456789."):
        return True
    if text.lower().strip("0123456789.:+-abcdefinox") and not (text[:4].isdigit() and text[4:5] == "-"):
        return False
    return re.fullmatch(_NUMBER_OR_DATE, text) is not None


def _parse_number(text: str) -> float | None:
    if text.count(".") > 1:
        return None
    digits = text.replace("_", "")
    if len(digits) < 70 and (value := _parse_integer(digits)) is not None and -(2**63) <= value < 2**64:
        return value
    if re.fullmatch(_FLOAT, digits):
        return None if abs(float(digits)) == float("inf") else float(digits)
    return float(text.replace(".", "")) if re.fullmatch(_NOT_FINITE, text) else None


def _parse_integer(digits: str) -> int | None:
    """Parse `digits` as Go does: like a Python literal, except that a leading zero means octal."""
    try:
        return int(digits, 8 if digits.lstrip("+-").startswith("0") and digits[1:].isdigit() else 0)
    except ValueError:
        return None


def get_scalar_value(node: Node) -> Node:
    return node.value if type(node) is RawScalar else node


def to_json_key(key: str) -> str:
    """Return the mapping key that Kubernetes reads for `key`: a plain `on` is "true", and a plain `1.10` is "1.1"."""
    value = get_scalar_value(resolve_scalar(key)) if type(key) is PlainScalar else key
    if isinstance(value, float):
        return _format_float_key(value)
    return key if isinstance(value, str) else get_scalar_text(value)


def _format_float_key(value: float) -> str:
    """Format `value` as Go does a 32-bit float: with the fewest digits that identify it."""
    value = c_float(value).value
    if value != value or abs(value) == float("inf"):
        return repr(value).replace("inf", ".inf").replace("nan", ".nan")
    candidates = (f"{value:.{precision}e}" for precision in range(9))
    text = next(candidate for candidate in candidates if c_float(float(candidate)).value == value)
    return repr(float(text)).removesuffix(".0") if -4 <= int(text.partition("e")[2]) < 6 else text


def get_scalar_text(node: Node) -> str:
    """Return the text of the scalar `node`, without quotes. Null gives the empty string."""
    if isinstance(node, str):
        return node
    if isinstance(node, bool):
        return "true" if node else "false"
    return "" if node is None else str(node)


def format_scalar(node: Node) -> str:
    """Return the scalar `node` as single-line YAML."""
    if not isinstance(node, str):
        if type(node) is RawScalar and node.tag:
            return f"{node.tag} {_format_double_quoted(node.text)}"
        return "null" if node is None else get_scalar_text(node)
    if not node.isprintable():
        return _format_double_quoted(node)
    node_type = type(node)
    if node_type is SingleQuoted:
        return "'" + node.replace("'", "''") + "'"
    if node_type is not Quoted and _can_be_plain(node) and (node_type is PlainScalar or not _is_ambiguous(node)):
        return node
    return _format_double_quoted(node)


def _is_ambiguous(text: str) -> bool:
    return text.lower() in _KEYWORDS or (text[0] in _NUMBER_START and _may_be_numeric(text))


def _can_be_plain(text: str) -> bool:
    if not text or text[-1] in " :" or ": " in text or " #" in text or text.startswith(("---", "...")):
        return False
    return text[0] not in _INDICATORS or (text[0] == "-" and text[1:2].strip() != "")


def _format_double_quoted(text: str) -> str:
    if text.isprintable():
        return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'
    return '"' + text.translate({ord(char): _escape_character(char) for char in set(text)}) + '"'


def _escape_character(char: str) -> str:
    if char in _ESCAPES:
        return _ESCAPES[char]
    if char.isprintable():
        return char
    if "\ud800" <= char <= "\udfff":
        raise InputError("a value, perhaps from the command line, is not UTF-8 text")
    return f"\\u{ord(char):04x}" if ord(char) <= 0xFFFF else f"\\U{ord(char):08x}"
