"""Executing a parsed template, with `missingkey=error`.

https://github.com/golang/go/blob/master/src/text/template/exec.go
"""

from collections import ChainMap
from collections.abc import Callable, Iterable, Mapping
from contextlib import nullcontext

from postrender.core.errors import format_suggestion
from postrender.gotemplate import syntax
from postrender.gotemplate.budget import TemplateBudget, validate_depth, validate_text_size
from postrender.gotemplate.errors import TemplateError
from postrender.gotemplate.formatting import format_value
from postrender.gotemplate.signatures import Function
from postrender.gotemplate.values import Value, get_type_name, is_integer

type Scope = ChainMap[str, Value]

NO_VALUE = "<no value>"
"""The text that an action prints for nil."""
_ACCESSOR_NAMES = frozenset(("dig", "first", "get", "index", "inputs", "last"))
"""The functions that return an existing value, and so allocate nothing."""


class Evaluator:
    def __init__(
        self, functions: Mapping[str, Function], definitions: Mapping[str, syntax.Block], budget: TemplateBudget
    ) -> None:
        self.functions = functions
        self.definitions = definitions
        self._budget = budget
        self._chunks: list[str] = []
        self._output_size = 0
        self._depth = 0
        self.line = 1
        """The line of the action that is being evaluated."""

    def render_block(self, block: syntax.Block, dot: Value) -> str:
        """Return the output of `block`, as a template of its own."""
        outer_state = self._chunks, self._output_size, self.line
        self._chunks, self._output_size = [], 0
        self._execute_block(block, ChainMap({syntax.DOT: dot, "$": dot}))
        text = "".join(self._chunks)
        self._chunks, self._output_size, self.line = outer_state
        return text

    def render_definition(self, name: str, dot: Value) -> str:
        if name not in self.definitions:
            raise TemplateError("no `define` in this template has the requested name")
        return self.render_block(self.definitions[name], dot)

    def _write(self, text: str) -> None:
        self._output_size += len(text)
        validate_text_size(self._output_size)
        self._budget.charge_size(len(text))
        self._chunks.append(text)

    def _execute_block(self, block: syntax.Block, scope: Scope) -> syntax.Jump | None:
        """Execute `block` in `scope`. Return the `break` or `continue` that ended it, if any."""
        self._depth += 1
        validate_depth(self._depth)
        self._budget.charge_steps(len(block))
        jump = None
        for statement in block:
            match statement:
                case str():
                    self._write(statement)
                case syntax.Pipeline():
                    value = self._evaluate_pipeline(statement, scope)
                    if not statement.variables:
                        self._budget.charge_deep(value)
                        self._write(NO_VALUE if value is None else format_value(value))
                case syntax.Conditional():
                    jump = self._execute_conditional(statement, scope.new_child())
                case syntax.Loop():
                    jump = self._execute_loop(statement, scope.new_child())
                case syntax.Invocation():
                    dot = self._evaluate_pipeline(statement.argument, scope) if statement.argument else None
                    self.line = statement.line
                    self._write(self.render_definition(statement.name, dot))
                case syntax.Jump():
                    jump = statement
            if jump:
                break
        self._depth -= 1
        return jump

    def _execute_conditional(self, statement: syntax.Conditional, scope: Scope) -> syntax.Jump | None:
        for condition, block in statement.branches:
            if value := self._evaluate_pipeline(condition, scope):
                if statement.sets_dot:
                    scope[syntax.DOT] = value
                return self._execute_block(block, scope)
        return self._execute_block(statement.else_block, scope)

    def _execute_loop(self, statement: syntax.Loop, scope: Scope) -> syntax.Jump | None:
        pipeline = statement.pipeline
        value = self._evaluate_pipeline(pipeline, scope)
        pairs: Iterable[tuple[Value, Value]]
        if isinstance(value, (list, dict)):
            count, pairs = len(value), sorted(value.items()) if isinstance(value, dict) else enumerate(value)
        elif value is None:
            count, pairs = 0, ()
        elif is_integer(value) and len(pipeline.variables) < 2:
            count, pairs = max(value, 0), enumerate(map(type(value), range(value)))
        else:
            raise TemplateError(f"range cannot iterate over {get_type_name(value)}")
        self._budget.charge_steps(count)
        for key, item in pairs:
            for name, variable_value in zip(reversed(pipeline.variables), (item, key), strict=False):
                _find_frame(scope, name)[name] = variable_value
            jump = self._execute_block(statement.body, scope.new_child({syntax.DOT: item}))
            if jump and jump.is_break:
                break
        # In Go, a `break` in the `else` of a nested loop ends only that `else`.
        jump = None if count else self._execute_block(statement.else_block, scope)
        return None if jump and jump.is_break else jump

    def _evaluate_pipeline(self, pipeline: syntax.Pipeline, scope: Scope) -> Value:
        self.line = pipeline.line
        self._depth += 1
        validate_depth(self._depth)
        first_command, *calls = pipeline.commands
        if isinstance(first_command, syntax.Constant) and first_command.value is None:
            raise TemplateError("nil is not a command")
        value = self._evaluate_operand(first_command, scope)
        for call in calls:
            assert isinstance(call, syntax.Call)
            value = self._call_function(call, scope, (value,))
        for name in pipeline.variables:
            (_find_frame(scope, name) if pipeline.is_assignment else scope)[name] = value
        self._depth -= 1
        return value

    def _evaluate_operand(self, operand: syntax.Operand, scope: Scope) -> Value:
        self._budget.charge_steps(1)
        match operand:
            case syntax.Constant():
                return operand.value
            case syntax.Variable():
                return _find_frame(scope, operand.name)[operand.name]
            case syntax.FieldAccess():
                self._budget.charge_steps(len(operand.keys))
                return _get_field(self._evaluate_operand(operand.receiver, scope), operand.keys)
            case syntax.Call():
                return self._call_function(operand, scope, ())
            case syntax.Pipeline():
                return self._evaluate_pipeline(operand, scope)

    def _call_function(self, call: syntax.Call, scope: Scope, piped_values: tuple[Value, ...]) -> Value:
        function = self.functions[call.name]
        function.validate_argument_count(call.name, len(call.arguments) + len(piped_values))
        self._budget.charge_steps(1)
        arguments = []
        for index, operand in enumerate(call.arguments):
            value = self._evaluate_operand(operand, scope)
            if call.name in ("and", "or") and bool(value) == (call.name == "or"):
                return value
            is_float_constant = isinstance(operand, syntax.Constant) and isinstance(value, float)
            if is_float_constant and value.is_integer() and function.get_parameter_type(index) == "int":
                value = int(value)
            arguments.append(value)
        arguments += piped_values
        for index, value in enumerate(arguments):
            function.validate_argument(call.name, index, value)
            if function.is_deep:
                self._budget.charge_deep(value)
            elif isinstance(value, str) or function.get_parameter_type(index) == "list":
                self._budget.charge_shallow(value)
        with self._budget.charge_regex_time() if "regex" in call.name.lower() else nullcontext():
            result = _run_implementation(call.name, function.implementation, arguments)
        if isinstance(result, str):
            validate_text_size(len(result))
        if not any(result is argument for argument in arguments) and call.name not in _ACCESSOR_NAMES:
            self._budget.charge_shallow(result)
        return result


def _run_implementation(name: str, implementation: Callable[..., Value], arguments: list[Value]) -> Value:
    try:
        return implementation(*arguments)
    except ValueError as error:
        # The text of a subclass, such as UnicodeError, may quote a value.
        raise TemplateError(f"{name}: {error if type(error) is ValueError else 'invalid argument'}") from None


def _find_frame(scope: Scope, name: str) -> dict[str, Value]:
    for frame in scope.maps:
        if name in frame:
            assert isinstance(frame, dict)
            return frame
    raise TemplateError(f"undefined variable {name}")


def _get_field(value: Value, keys: list[str]) -> Value:
    for key in keys:
        if not isinstance(value, dict):
            raise TemplateError(f"cannot read the key {key!r} of {get_type_name(value)}, which is not a mapping")
        if key not in value:
            # Other keys are suggested only if they differ in case, because a key may have been built from a value.
            suggestion = format_suggestion(key, (other for other in value if other.lower() == key.lower()))
            hint = suggestion or f'; for an optional key, write get MAPPING "{key}"'
            raise TemplateError(f"the key {key!r} is missing{hint}")
        value = value[key]
    return value
