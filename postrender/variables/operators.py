"""The operators of the ${VAR} grammar."""

import re

from postrender.core.errors import ConfigError
from postrender.match import glob
lazy from postrender.core.limits import GrowthBudget

# Unlike a shell, Flux treats all of these operators as "use the default".
DEFAULTS = (":-", ":=", ":+", ":?", "=")


def evaluate_operator(operator: str, value: str, operands: list[str], growth: GrowthBudget) -> str:
    """Return the result of `operator` and its `operands` on `value`, and charge the work to `growth`."""
    growth.charge(len(value))
    if operator in DEFAULTS:
        return value or operands[0]
    if operator == "length":
        return str(len(value.encode()))
    if operator == ":":
        return _get_substring(value, operands)
    if operator.startswith(("^", ",")):
        prefix_length = 1 if len(operator) == 1 else len(value)
        return (value[:prefix_length].upper() if operator[0] == "^" else value[:prefix_length].lower()) + value[
            prefix_length:
        ]
    if operator.startswith(("#", "%")):
        return _trim_pattern(operator, value, operands[0], growth)
    if operator.startswith("/"):
        return _replace_substring(operator, value, operands, growth)
    return value


def _get_substring(value: str, operands: list[str]) -> str:
    if not all(re.fullmatch(r"[-+]?[0-9]{1,18}", operand) for operand in operands):
        return value
    data = value.encode()[int(operands[0]) :]
    if len(operands) > 1:
        if int(operands[1]) < 0:
            raise ConfigError("a substring's length cannot be negative")
        data = data[: int(operands[1])]
    return data.decode(errors="replace")


def _trim_pattern(operator: str, value: str, pattern: str, growth: GrowthBudget) -> str:
    if operator[0] == "%":
        # Flux also reverses the pattern, which breaks its character classes and escapes.
        return _trim_pattern("#" * len(operator), value[::-1], pattern[::-1], growth)[::-1]
    lengths = range(1, len(value) + 1)
    for length in lengths if operator == "#" else reversed(lengths):
        growth.charge(length // 8)  # The search is quadratic, so it counts against the limit too.
        if glob.match_glob(pattern, value[:length]):
            return value[length:]
    return value


def _replace_substring(operator: str, value: str, operands: list[str], growth: GrowthBudget) -> str:
    old, new = operands[0], "".join(operands[1:])
    if operator in ("/", "//"):
        count = value.count(old) if operator == "//" else 1
        growth.charge(count * len(new))
        return value.replace(old, new, count)
    if len(operands) == 1:
        return value
    if operator == "/#":
        return new + value[len(old) :] if value.startswith(old) else value
    return value[: len(value) - len(old)] + new if value.endswith(old) else value
