"""The ${VAR} grammar, on one string."""

import re
lazy from collections.abc import Callable, Container

from postrender.core import limits
from postrender.core.errors import ConfigError, UnresolvedVariableError
from postrender.variables.operators import DEFAULTS, evaluate_operator

type Lookup = Callable[[str], str | None]

_SHELL_CONDITIONS = (":+", ":?")
_START = re.compile(r"\$\$|\$\{(#?)(\w*)")
_OPERATOR = re.compile(r":[-=+?]|=|\^\^?|,,?|##?|%%?|/[/#%]?|:|(?=\})")
_TEXT_UNTIL = {
    "default": re.compile(r"(?:[^$}]|\$(?!\{))+"),
    "}": re.compile(r"[^}]*"),
    ":": re.compile(r"[^:}]*"),
    "/": re.compile(r"(?:\\.|[^/\\])*", re.DOTALL),
}


class GrammarError(ConfigError):
    """A syntax error in a `${...}` expression."""


class UnsetVariableError(UnresolvedVariableError):
    """A reference to a variable that has neither a value nor a default."""

    def __init__(self, name: str) -> None:
        super().__init__(f"the variable {name} is not set")
        self.name = name


def expand_variables(
    text: str,
    lookup: Lookup,
    growth: limits.GrowthBudget,
    only: Container[str] | None,
    on_expand: Callable[[str], None],
    has_shell_conditions: bool,
) -> str:
    """Return `text` with its variables replaced through `lookup`, and call `on_expand` with each result.

    If `only` is not None, only well-formed references to those names are replaced.
    With `has_shell_conditions`, `:+` and `:?` work as in a shell. Otherwise they give a default, as in Flux.
    """
    fragments = []
    copied_offset = position = 0
    while match := _START.search(text, position):
        position = match.end()
        if only is not None and (match[0] == "$$" or match[2] not in only):
            continue
        if match[0] == "$$":
            value = "$"
        else:
            parser = _ExpressionParser(text, match.start(), lookup, growth, only is None, has_shell_conditions)
            try:
                value = parser.parse_expression(0)
            except GrammarError:
                if only is None:
                    raise
                growth.charge(parser.position - match.start())
                continue
            position = parser.position
            on_expand(value)
        fragments += [text[copied_offset : match.start()], value]
        copied_offset = position
    return "".join([*fragments, text[copied_offset:]]) if fragments else text


class _ExpressionParser:
    def __init__(
        self,
        text: str,
        position: int,
        lookup: Lookup,
        growth: limits.GrowthBudget,
        strict: bool,
        has_shell_conditions: bool,
    ) -> None:
        self._text = text
        self.position = position
        self._lookup = lookup
        self._growth = growth
        self._strict = strict
        self._conditions = _SHELL_CONDITIONS if has_shell_conditions else ()
        self._unused_operators: list[str] = []
        """The operators of the enclosing expressions whose results do not use the operand that is being parsed."""

    def parse_expression(self, depth: int) -> str:
        """Parse the `${...}` at the current position, and return its value. `depth` is its nesting level."""
        start = self.position
        if depth > limits.MAX_NESTING_DEPTH // 4:
            raise self._create_error("variables are nested too deeply")
        name_match = self._consume_pattern(_START)
        name = name_match and name_match[2]
        if not name_match or not name:
            raise self._create_error("a name must follow '${'")
        match = self._consume_pattern(_OPERATOR)
        if match is None or (name_match[1] and match[0]):
            raise self._create_error("a name must be followed by '}' or an operator such as ':-'")
        operator = "length" if name_match[1] else match[0]
        if operator in self._conditions:
            return self._parse_condition(name, operator, start, depth)
        is_default_unused = bool(self._conditions) and operator in DEFAULTS and bool(self._lookup(name))
        operands = self._parse_to_end(operator, depth, is_default_unused)
        value = self._lookup(name)
        if value is None and not self._strict:
            return self._text[start : self.position]
        # `${X:+--flag=${X}}` is valid when X is unset.
        is_skipped = any(item in self._conditions for item in self._unused_operators)
        if value is None and operator not in DEFAULTS and not is_skipped:
            raise UnsetVariableError(name)
        return evaluate_operator(operator, value or "", operands, self._growth)

    def _parse_condition(self, name: str, operator: str, start: int, depth: int) -> str:
        """Parse the rest of the `:+` or `:?` expression that begins at `start`, and return its value in a shell."""
        value, operand_start = self._lookup(name), self.position
        (operand,) = self._parse_to_end(operator, depth, operator == ":?" or not value)
        if value is None and not self._strict:
            return self._text[start : self.position]
        if operator == ":+":
            return operand if value else ""
        if not value and not self._unused_operators:
            # The operand is quoted without expansion, because its variables may be from a Secret.
            message = " ".join(self._text[operand_start : self.position - 1].split())
            raise UnresolvedVariableError(f"the variable {name} is unset or empty{message and ': '}{message}")
        return evaluate_operator(operator, value or "", [""], self._growth)

    def _parse_to_end(self, operator: str, depth: int, is_unused: bool) -> list[str]:
        """Parse the operands of `operator` and the closing brace. `is_unused` means that the result omits them."""
        outer_operators = self._unused_operators
        self._unused_operators = [*outer_operators, operator] if is_unused else outer_operators
        operands = self._parse_operands(operator, depth)
        self._unused_operators = outer_operators
        if not self._consume_character("}"):
            raise self._create_error("'}' is missing")
        return operands

    def _parse_operands(self, operator: str, depth: int) -> list[str]:
        if operator in DEFAULTS:
            parts = []
            while self._text[self.position : self.position + 1] not in ("}", ""):
                literal = self._consume_pattern(_TEXT_UNTIL["default"])
                parts.append(literal[0] if literal else self.parse_expression(depth + 1))
            return ["".join(parts)]
        if operator == ":":
            offset = self._parse_operand(":", depth)
            return [offset, self._parse_operand("}", depth)] if self._consume_character(":") else [offset]
        if operator.startswith("/"):
            pattern = self._parse_operand("/", depth)
            if not self._consume_character("/"):
                raise self._create_error("a replacement is written ${NAME/old/new}")
            return (
                [pattern]
                if self._text.startswith("}", self.position)
                else [pattern, self._parse_operand("}", depth, True)]
            )
        return [self._parse_operand("}", depth)] if operator.startswith(("#", "%")) else []

    def _parse_operand(self, terminator: str, depth: int, unescape: bool = False) -> str:
        """Parse either literal text up to `terminator`, or exactly one variable."""
        if self._text.startswith("${", self.position):
            return self.parse_expression(depth + 1)
        match = self._consume_pattern(_TEXT_UNTIL[terminator])
        if not match or not match[0] or "${" in match[0]:
            raise self._create_error("an operator needs either text or one variable after it")
        return re.sub(r"\\([\\/])|\$(\$)", r"\1\2", match[0]) if unescape or terminator == "/" else match[0]

    def _consume_pattern(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        match = pattern.match(self._text, self.position)
        if match:
            self.position = match.end()
        return match

    def _consume_character(self, char: str) -> bool:
        is_present = self._text.startswith(char, self.position)
        self.position += is_present
        return is_present

    def _create_error(self, problem: str) -> GrammarError:
        return GrammarError(f"cannot parse a variable at character {self.position + 1}: {problem}; write $${{ for ${{")
