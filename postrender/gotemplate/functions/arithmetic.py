"""Sprig's functions of numbers. https://masterminds.github.io/sprig/math.html"""

import math
import re
from collections.abc import Callable

from postrender.gotemplate.budget import validate_item_count
from postrender.gotemplate.literals import parse_integer
from postrender.gotemplate.signatures import Function, FunctionTable
from postrender.gotemplate.values import Int64, IntList, Value, wrap_int64

_DECIMAL_NUMBER = r"[-+]?(?:[0-9]++\.?[0-9]*+|\.[0-9]++)(?:[eE][-+]?[0-9]++)?"


def parse_integer_or_zero(text: str, base: int = 10) -> int:
    try:
        return parse_integer(text, base)
    except ValueError:
        return 0


def cast_string(text: str) -> int:
    """Convert `text` as github.com/spf13/cast does for Sprig, which allows a base prefix and a fraction of zeros."""
    return parse_integer_or_zero(re.sub(r"\.0++\Z", "", text), 0)


def create_functions(parse_string: Callable[[str], int]) -> FunctionTable:
    """Return the functions of numbers. Sprig and slim-sprig differ in `parse_string`, which converts a string."""

    def convert_to_integer(value: Value) -> int:
        if isinstance(value, float) and not -(2**63) <= value < 2**63:
            raise ValueError("a number that needs more than 64 bits is not supported")
        return parse_string(value) if isinstance(value, str) else int(value) if isinstance(value, (int, float)) else 0

    def create_operator(parameters: str, operate: Callable[..., int]) -> Function:
        return Function(parameters, lambda *values: wrap_int64(operate(*map(convert_to_integer, values))))

    return {
        "int": Function("any", convert_to_integer),
        "int64": create_operator("any", Int64),
        "atoi": Function("string", parse_integer_or_zero),
        "float64": Function("any", _convert_to_float),
        "add": create_operator("any...", lambda *numbers: sum(numbers)),
        "add1": create_operator("any", lambda number: number + 1),
        "sub": create_operator("any any", lambda left, right: left - right),
        "mul": create_operator("any any...", _multiply_integers),
        "div": create_operator("any any", _divide_integers),
        "mod": create_operator("any any", lambda left, right: left - right * _divide_integers(left, right)),
        "max": create_operator("any any...", lambda *numbers: max(numbers)),
        "min": create_operator("any any...", lambda *numbers: min(numbers)),
        "floor": Function("any", lambda value: _round_float(value, math.floor)),
        "ceil": Function("any", lambda value: _round_float(value, math.ceil)),
        "until": Function("int", lambda end: _create_range(0, end, -1 if end < 0 else 1)),
        "untilStep": Function("int int int", _create_range),
    }


def _convert_to_float(value: Value) -> float:
    if isinstance(value, str):
        if re.fullmatch(r"(?is)[-+]?(?:inf|infinity|nan|0x.*p.*)|[-+.0-9e]*+_[-+.0-9e_]*", value):
            raise ValueError("only decimal numbers are supported")
        return float(value) if re.fullmatch(_DECIMAL_NUMBER, value) and math.isfinite(float(value)) else 0.0
    return float(value) if isinstance(value, (int, float)) else 0.0


def _round_float(value: Value, round_number: Callable[[float], int]) -> float:
    number = _convert_to_float(value)
    return math.copysign(round_number(number), number) if math.isfinite(number) else number


def _multiply_integers(*numbers: int) -> int:
    product = 1
    for number in numbers:
        product = wrap_int64(product * number)
    return product


def _divide_integers(dividend: int, divisor: int) -> int:
    if divisor == 0:
        raise ValueError("division by zero")
    return abs(dividend) // abs(divisor) * (-1 if (dividend < 0) != (divisor < 0) else 1)


def _create_range(start: int, end: int, step: int) -> IntList:
    validate_item_count((end - start) // step if step else 0)
    return IntList(range(start, end, step) if step else ())
