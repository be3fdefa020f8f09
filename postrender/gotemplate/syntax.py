"""The syntax tree of a template."""

from dataclasses import dataclass

from postrender.gotemplate.values import Value

type Operand = Constant | Variable | Call | FieldAccess | Pipeline
type Statement = str | Pipeline | Conditional | Loop | Invocation | Jump
type Block = list[Statement]

DOT = "."
"""The name of the variable that holds the dot."""


@dataclass
class Constant:
    value: Value


@dataclass
class Variable:
    name: str


@dataclass
class Call:
    name: str
    arguments: list[Operand]


@dataclass
class FieldAccess:
    receiver: Operand
    keys: list[str]


@dataclass
class Pipeline:
    line: int
    commands: list[Operand]
    variables: list[str]
    is_assignment: bool
    """True for `=`, and False for `:=`."""


@dataclass
class Conditional:
    """An `if` or a `with`. `branches` has the first condition and each `else if` or `else with`."""

    sets_dot: bool
    branches: list[tuple[Pipeline, Block]]
    else_block: Block


@dataclass
class Loop:
    pipeline: Pipeline
    body: Block
    else_block: Block


@dataclass
class Invocation:
    """A `template` or a `block` action."""

    line: int
    name: str
    argument: Pipeline | None


@dataclass
class Jump:
    """A `break` or a `continue` action."""

    is_break: bool
