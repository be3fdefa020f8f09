"""Kubernetes label selectors: `app=web,tier in (a, b),!legacy`."""

import re
lazy from collections.abc import Iterator

from postrender.core.errors import ConfigError
from postrender.yamltree.tree import get_text
lazy from postrender.yamltree.types import Map

type _Requirement = tuple[str, str, list[str]]
"""A key, an operator and the values. The operator is empty for "exists" and `!` for "does not exist"."""

# An operator precedes those that it contains.
_COMPARISON_OPERATORS = ("!=", "==", "=", "<", ">")
_OPERATOR_CHARACTERS = frozenset("()!=<>")


class LabelSelector:
    def __init__(self, text: str) -> None:
        self._requirements: list[_Requirement] = []
        for start, end in _iter_requirement_spans(text) if text.strip() else ():
            if (requirement := _parse_requirement(text[start:end].strip())) is None:
                raise ConfigError(
                    f"{text!r} is not a label selector: syntax error at column {start + 1}; "
                    "write key=value, key!=value, key in (a, b), key or !key, with commas between them"
                )
            self._requirements.append(requirement)

    def list_required_labels(self) -> list[tuple[str, list[str]]]:
        """Return the keys that a match must have, each with its allowed values, or with none if any is allowed."""
        return [(key, values) for key, operator, values in self._requirements if operator in ("", "=", "==", "in")]

    def matches(self, labels: Map) -> bool:
        """Return True if `labels` satisfies every requirement."""
        for key, operator, values in self._requirements:
            if key not in labels:
                is_satisfied = operator in ("!", "!=", "notin")
            elif operator in ("", "!"):
                is_satisfied = not operator
            elif operator in ("<", ">"):
                number, bound = _parse_integer(get_text(labels, key)), int(values[0])
                is_satisfied = number is not None and (number < bound if operator == "<" else number > bound)
            else:
                is_satisfied = (get_text(labels, key) in values) != (operator in ("!=", "notin"))
            if not is_satisfied:
                return False
        return True


def _iter_requirement_spans(text: str) -> Iterator[tuple[int, int]]:
    """Yield the start and end offsets of the parts of `text` between the commas outside parentheses."""
    start, is_in_set = 0, False
    for offset, char in enumerate(text):
        if char in "()":
            is_in_set = char == "("
        elif char == "," and not is_in_set:
            yield start, offset
            start = offset + 1
    yield start, len(text)


def _parse_requirement(text: str) -> _Requirement | None:
    """Return the requirement for `text`, or None if `text` has a syntax error."""
    if text.endswith(")") and "(" in text:
        head, _, members = text[:-1].partition("(")
        match head.split():
            case [key, "in" | "notin" as keyword] if _is_word(key) and _OPERATOR_CHARACTERS.isdisjoint(members):
                return key, keyword, [member.strip() for member in members.split(",")]
        return None
    for operator in _COMPARISON_OPERATORS:
        if operator in text:
            key, _, value = map(str.strip, text.partition(operator))
            is_valid = _parse_integer(value) is not None if operator in ("<", ">") else not value or _is_word(value)
            return (key, operator, [value]) if is_valid and _is_word(key) else None
    key = text.removeprefix("!").lstrip()
    return (key, "" if key == text else "!", []) if _is_word(key) else None


def _is_word(text: str) -> bool:
    return len(text.split()) == 1 and _OPERATOR_CHARACTERS.isdisjoint(text)


def _parse_integer(text: str) -> int | None:
    return int(text) if re.fullmatch(r"-?[0-9]{1,18}", text) else None
