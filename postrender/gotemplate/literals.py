"""Parsing Go's literals: strings, characters and numbers."""

import math
import re

from postrender.gotemplate.values import decode_string, encode_string

CHARACTER_ESCAPES = dict(zip("abfnrtv\\", "\a\b\f\n\r\t\v\\", strict=True))
_ESCAPE = re.compile(r"\\(x[0-9a-fA-F]{2}|[0-3][0-7]{2}|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|.)")


def parse_string(literal: str) -> str:
    """Return the value of `literal`, which includes its quotes. Raise ValueError for an invalid escape."""
    if literal[0] == "`":
        return literal[1:-1].replace("\r", "")

    def replace_escape(match: re.Match[str]) -> str:
        escape = match[1]
        if len(escape) == 1:
            if escape != literal[0] and escape not in CHARACTER_ESCAPES:
                raise ValueError
            return CHARACTER_ESCAPES.get(escape, escape)
        code = int(escape, 8) if escape.isdigit() else int(escape[1:], 16)
        if escape[0] not in "uU":
            return decode_string(bytes([code]))
        if code > 0x10FFFF or 0xD800 <= code <= 0xDFFF:
            raise ValueError
        return chr(code)

    return decode_string(encode_string(_ESCAPE.sub(replace_escape, literal[1:-1])))


def parse_character(literal: str) -> int:
    text = parse_string(literal)
    if len(text) != 1:
        raise ValueError
    return encode_string(text)[0] if "\udc80" <= text <= "\udcff" else ord(text)


def parse_integer(text: str, base: int = 0) -> int:
    """Parse `text` as `strconv.ParseInt` does. In base 0, a leading zero means octal. Raise ValueError."""
    if not re.fullmatch(r"[-+]?[0-9]\w{0,99}" if base == 0 else r"[-+]?[0-9]{1,99}", text, re.ASCII):
        raise ValueError
    number = int(text, 8 if base == 0 and re.match(r"[-+]?0[0-9_]", text) else base)
    if not -(2**63) <= number < 2**63:
        raise ValueError
    return number


def parse_number(text: str) -> float:
    """Return the int or float that the constant `text` has if no parameter gives it a type. Raise ValueError."""
    is_hexadecimal = "x" in text.lower()
    if not re.search("[pP]" if is_hexadecimal else "[.eE]", text):
        return parse_integer(text)
    try:
        number = float.fromhex(text) if is_hexadecimal else float(text)
    except OverflowError:
        raise ValueError from None
    if not math.isfinite(number) or not text.isascii():
        raise ValueError
    return number
