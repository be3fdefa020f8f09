"""Printing values as Go's `fmt` and `strconv` do. https://pkg.go.dev/fmt"""

import math
import re
from dataclasses import dataclass
from decimal import Decimal

from postrender.gotemplate.budget import validate_text_size
from postrender.gotemplate.literals import CHARACTER_ESCAPES
from postrender.gotemplate.values import Value, encode_string, get_type_name

_DIRECTIVE = re.compile(r"%([-+# 0]*+)([0-9]*+)(?:\.([0-9]*+))?(?:\[([1-9][0-9]{0,5})\])?(.?)", re.DOTALL)
_ESCAPE_BY_CHARACTER = {char: f"\\{letter}" for letter, char in CHARACTER_ESCAPES.items()} | {'"': '\\"'}
_MAX_WIDTH_DIGITS = 6


@dataclass(frozen=True)
class _Directive:
    verb: str = "v"
    flags: str = ""
    width: int = 0
    precision: int | None = None

    def pad_text(self, text: str) -> str:
        if "-" in self.flags:
            return text.ljust(self.width)
        return text.rjust(self.width, "0" if "0" in self.flags else " ")

    def pad_number(self, is_negative: bool, digits: str, allows_zeros: bool = True) -> str:
        sign = "-" if is_negative else "+" if "+" in self.flags else " " * (" " in self.flags)
        if "-" in self.flags:
            return (sign + digits).ljust(self.width)
        if allows_zeros and "0" in self.flags:
            return sign + digits.rjust(self.width - len(sign), "0")
        return (sign + digits).rjust(self.width)


_DEFAULT_DIRECTIVE = _Directive()


def format_value(value: Value) -> str:
    """Return `value` as `%v` prints it."""
    return value if isinstance(value, str) else _format_argument(value, _DEFAULT_DIRECTIVE)


def format_operands(*values: Value) -> str:
    """Return `fmt.Sprint(values...)`, which puts a space between two operands if neither is a string."""
    return "".join(
        " " * (index > 0 and not isinstance(value, str) and not isinstance(values[index - 1], str))
        + format_value(value)
        for index, value in enumerate(values)
    )


def format_with_directives(template: str, *values: Value) -> str:
    """Return `fmt.Sprintf(template, values...)`. Raise ValueError for a directive that is not supported."""
    next_index, is_reordered, total_size = 0, False, 0

    def replace_directive(match: re.Match[str]) -> str:
        nonlocal next_index, is_reordered, total_size
        flags, width, precision, position, verb = match.groups()
        if "#" in flags or verb in ("*", "[", "p", "w") or max(len(width), len(precision or "")) > _MAX_WIDTH_DIGITS:
            raise ValueError("the flag #, the width *, widths above 999999, %p and %w are not supported")
        if position:
            is_reordered = True
            if int(position) > len(values):
                raise ValueError("an argument index is out of range")
            next_index = int(position) - 1
        if verb in ("", "%"):
            return verb or "%!(NOVERB)"
        if next_index >= len(values):
            return f"%!{verb}(MISSING)"
        flags = flags.replace("+", "") if verb == "v" else flags  # `%+v` only adds the field names of a struct.
        directive = _Directive(verb, flags, int(width or 0), None if precision is None else int(precision or 0))
        text = _format_argument(values[next_index], directive)
        next_index, total_size = next_index + 1, total_size + len(text)
        validate_text_size(total_size)
        return text

    text = _DIRECTIVE.sub(replace_directive, template)
    if next_index < len(values) and not is_reordered:
        text += f"%!(EXTRA {', '.join(_format_with_type(value, _DEFAULT_DIRECTIVE) for value in values[next_index:])})"
    return text


def quote_string(text: str, is_ascii_only: bool = False) -> str:
    """Return `strconv.Quote(text)`."""
    escapes = {ord(char): _escape_character(char, is_ascii_only) for char in set(text)}
    return f'"{text.translate(escapes)}"'


def format_float(number: float, min_exponent: int = -4, max_exponent: int = 6) -> str:
    """Return the shortest digits of the finite `number`, with an exponent if that is outside the given range."""
    decimal = Decimal(repr(number)).normalize()
    if min_exponent <= decimal.adjusted() < max_exponent:
        return f"{decimal:f}"
    mantissa, _, exponent = f"{decimal:e}".partition("e")
    return f"{mantissa}e{int(exponent):+03d}"


def _escape_character(char: str, is_ascii_only: bool) -> str:
    if char in _ESCAPE_BY_CHARACTER:
        return _ESCAPE_BY_CHARACTER[char]
    if char.isprintable() and (char.isascii() or not is_ascii_only):
        return char
    if len(data := encode_string(char)) == 1:
        return f"\\x{data[0]:02x}"
    return f"\\u{ord(char):04x}" if ord(char) <= 0xFFFF else f"\\U{ord(char):08x}"


def _format_with_type(value: Value, directive: _Directive) -> str:
    if value is None:
        return "<nil>"
    text = _format_argument(value, _Directive("v", directive.flags, directive.width, directive.precision))
    return f"{get_type_name(value)}={text}"


def _format_argument(value: Value, directive: _Directive) -> str:
    verb = directive.verb
    text: str | None
    if verb == "T":
        text = directive.pad_text(get_type_name(value)[: None if value is None else directive.precision])
    elif isinstance(value, (list, dict)):
        text = _format_collection(value, directive)
    elif value is None:
        text = directive.pad_text("<nil>") if verb == "v" else None
    elif isinstance(value, bool):
        text = directive.pad_text(str(value).lower()) if verb in "vt" else None
    elif isinstance(value, str):
        text = _format_string(value, directive)
    else:
        text = _format_integer(value, directive) if isinstance(value, int) else _format_real(value, directive)
    return f"%!{verb}({_format_with_type(value, directive)})" if text is None else text


def _format_collection(collection: list[Value] | dict[str, Value], directive: _Directive) -> str:
    def format_item(item: Value) -> str:
        return "<nil>" if item is None else _format_argument(item, directive)

    texts, total_size = [], 0
    for item in collection if isinstance(collection, list) else sorted(collection):
        texts.append(format_item(item) + (f":{format_item(collection[item])}" if isinstance(collection, dict) else ""))
        validate_text_size(total_size := total_size + len(texts[-1]))
    return f"{'map' * isinstance(collection, dict)}[{' '.join(texts)}]"


def _format_string(text: str, directive: _Directive) -> str | None:
    match directive.verb:
        case "v" | "s":
            return directive.pad_text(text[: directive.precision])
        case "q":
            return directive.pad_text(quote_string(text[: directive.precision], "+" in directive.flags))
        case "x" | "X":
            data = encode_string(text)[: directive.precision]
            digits = data.hex(" ") if " " in directive.flags else data.hex()
            return directive.pad_text(digits.upper() if directive.verb == "X" else digits)
    return None


def _format_integer(number: int, directive: _Directive) -> str | None:
    verb, precision = directive.verb, directive.precision
    if verb in "cq":
        char = chr(number) if 0 <= number <= 0x10FFFF and not 0xD800 <= number <= 0xDFFF else "\ufffd"
        escaped = {"'": "\\'", '"': '"'}.get(char) or _escape_character(char, "+" in directive.flags)
        return directive.pad_text(char if verb == "c" else f"'{escaped}'")
    if verb in "UO":
        raise ValueError("%U and %O are not supported")
    if verb not in "vdboxX":
        return None
    if precision == 0 and number == 0:
        return " " * directive.width
    digits = format(abs(number), verb.replace("v", "d")).zfill(precision or 0)
    return directive.pad_number(number < 0, digits, allows_zeros=precision is None)


def _format_real(number: float, directive: _Directive) -> str | None:
    verb, precision, magnitude = directive.verb, directive.precision, abs(number)
    if verb in "bxX":
        raise ValueError("%b and %x are not supported for a float64; convert it with int")
    if verb not in "veEfFgG":
        return None
    if not math.isfinite(number):
        text = "NaN" if math.isnan(number) else "+Inf" if number > 0 else "-Inf"
        return text.ljust(directive.width) if "-" in directive.flags else text.rjust(directive.width)
    if verb in "vgG" and precision is None:
        digits = format_float(magnitude)
    else:
        digits = format(magnitude, f".{6 if precision is None else precision}{verb.replace('v', 'g')}")
    return directive.pad_number(math.copysign(1, number) < 0, digits.upper() if verb == "G" else digits)
