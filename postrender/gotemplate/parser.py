"""Parsing the tokens of a template.

https://github.com/golang/go/blob/master/src/text/template/parse/parse.go
"""

from collections import ChainMap
from collections.abc import Collection, Iterator

from postrender.core.errors import format_suggestion
from postrender.gotemplate import literals, syntax
from postrender.gotemplate.budget import TemplateBudget, validate_depth
from postrender.gotemplate.errors import TemplateError
from postrender.gotemplate.lexer import Token

_CONSTANTS = {"true": True, "false": False, "nil": None}
_KEYWORDS = ("block", "break", "continue", "define", "else", "end", "if", "range", "template", "with")
_LITERAL_PARSERS = {
    "string": literals.parse_string,
    "character": literals.parse_character,
    "number": literals.parse_number,
}


class TemplateParser:
    def __init__(self, tokens: Iterator[Token], function_names: Collection[str], budget: TemplateBudget) -> None:
        self._tokens = tokens
        self._function_names = function_names
        self._budget = budget
        self._lookahead: list[Token] = []
        self._variables: ChainMap[str, None] = ChainMap({"$": None})
        self._loop_depth = 0
        self.line = 1
        """The line of the last token that was consumed."""
        self.definitions: dict[str, syntax.Block] = {}

    def parse_template(self) -> syntax.Block:
        block = self._parse_block(0)
        if self._peek().kind != "eof":
            raise TemplateError(f"unexpected {self._consume().text}")
        return block

    def _peek(self, index: int = 0) -> Token:
        while len(self._lookahead) <= index:
            self._budget.charge_steps(1)
            self._lookahead.append(next(self._tokens))
        return self._lookahead[index]

    def _consume(self) -> Token:
        self.line = self._peek().line
        return self._lookahead.pop(0)

    def _accept_keyword(self, keyword: str) -> bool:
        return self._peek()[:2] == ("identifier", keyword) and bool(self._consume())

    def _expect(self, kind: str) -> Token:
        if (token := self._consume()).kind != kind:
            raise _create_unexpected_error(token)
        return token

    def _expect_end(self, keyword: str, opening_line: int) -> None:
        if not self._accept_keyword("end"):
            raise TemplateError(f"the {keyword} has no matching end", opening_line)
        self._expect("close")

    def _parse_block(self, depth: int) -> syntax.Block:
        """Parse statements until the next token is `else`, `end` or the end of the template."""
        validate_depth(depth)
        block: syntax.Block = []
        while self._peek().kind != "eof":
            if (token := self._consume()).kind == "text":
                block.append(token.text)
            elif self._peek().text in ("else", "end"):
                break
            elif depth == 0 and self._accept_keyword("define"):
                name = self._parse_name()
                self._expect("close")
                self._parse_definition(name, depth)
            else:
                block.append(self._parse_action(depth))
        return block

    def _parse_action(self, depth: int) -> syntax.Statement:
        if self._peek().text not in _KEYWORDS:
            return self._parse_pipeline("close", depth)
        token = self._consume()
        match token.text:
            case "if" | "with" | "range":
                self._variables = self._variables.new_child()
                statement = self._parse_loop(depth) if token.text == "range" else self._parse_branches(token, depth)
                self._variables = self._variables.parents
                self._expect_end(token.text, token.line)
                return statement
            case "template" | "block":
                name = self._parse_name()
                if token.text == "template" and self._peek().kind == "close":
                    return syntax.Invocation(self._consume().line, name, None)
                invocation = syntax.Invocation(token.line, name, self._parse_pipeline("close", depth))
                if token.text == "block":
                    self._parse_definition(name, depth)
                return invocation
            case "break" | "continue" if self._loop_depth:
                self._expect("close")
                return syntax.Jump(token.text == "break")
        raise _create_unexpected_error(token)

    def _parse_branches(self, keyword: Token, depth: int) -> syntax.Conditional:
        statement = syntax.Conditional(keyword.text == "with", [], [])
        while True:
            statement.branches.append((self._parse_pipeline("close", depth), self._parse_block(depth + 1)))
            if not self._accept_keyword("else"):
                return statement
            if not self._accept_keyword(keyword.text):
                self._expect("close")
                statement.else_block = self._parse_block(depth + 1)
                return statement

    def _parse_loop(self, depth: int) -> syntax.Loop:
        pipeline = self._parse_pipeline("close", depth, max_variable_count=2)
        self._loop_depth += 1
        statement = syntax.Loop(pipeline, self._parse_block(depth + 1), [])
        self._loop_depth -= 1
        if self._accept_keyword("else"):
            self._expect("close")
            statement.else_block = self._parse_block(depth + 1)
        return statement

    def _parse_name(self) -> str:
        return str(_parse_literal(self._expect("string")).value)

    def _parse_definition(self, name: str, depth: int) -> None:
        line, outer_state = self.line, (self._variables, self._loop_depth)
        self._variables, self._loop_depth = ChainMap({"$": None}), 0
        block = self._parse_block(depth + 1)
        self._variables, self._loop_depth = outer_state
        self._expect_end("definition", line)
        if _is_blank(self.definitions.get(name, [])):
            self.definitions[name] = block
        elif not _is_blank(block):
            raise TemplateError(f"the template {name!r} is defined twice", line)

    def _parse_pipeline(self, end_kind: str, depth: int, max_variable_count: int = 1) -> syntax.Pipeline:
        validate_depth(depth)
        pipeline = syntax.Pipeline(self._peek().line, [], [], False)
        if self._peek().kind == "variable" and self._peek(1).kind in (":=", "=", ","):
            pipeline.variables.append(self._consume().text)
            if self._peek().kind == "," and max_variable_count > 1:
                self._consume()
                pipeline.variables.append(self._expect("variable").text)
            pipeline.is_assignment = self._peek().kind == "="
            self._expect("=" if pipeline.is_assignment else ":=")
            self._variables.update(dict.fromkeys(pipeline.variables))
        while not pipeline.commands or self._peek().kind != end_kind:
            command = self._parse_command(depth)
            if pipeline.commands and not isinstance(command, syntax.Call):
                raise TemplateError("only a function can follow |")
            pipeline.commands.append(command)
            if self._peek().kind != end_kind:
                self._expect("|")
        self._consume()
        return pipeline

    def _parse_command(self, depth: int) -> syntax.Operand:
        command = self._parse_operand(depth)
        while self._peek().kind not in ("|", ")", "close"):
            if not self._peek().follows_space:
                raise _create_unexpected_error(self._consume())
            if not isinstance(command, syntax.Call):
                raise TemplateError("only a function can take arguments")
            command.arguments.append(self._parse_operand(depth))
        return command

    def _parse_operand(self, depth: int) -> syntax.Operand:
        token = self._consume()
        operand = self._parse_term(token, depth)
        keys = [token.text[1:]] if token.kind == "field" else []
        while self._peek().kind == "field" and not self._peek().follows_space:
            if token.kind == "dot" or isinstance(operand, syntax.Constant):
                raise _create_unexpected_error(self._consume())
            keys.append(self._consume().text[1:])
        return syntax.FieldAccess(operand, keys) if keys else operand

    def _parse_term(self, token: Token, depth: int) -> syntax.Operand:
        match token.kind:
            case "dot" | "field":
                return syntax.Variable(syntax.DOT)
            case "variable":
                if token.text not in self._variables:
                    raise TemplateError(f"undefined variable {token.text}")
                return syntax.Variable(token.text)
            case "(":
                return self._parse_pipeline(")", depth + 1)
            case "identifier" if token.text in _CONSTANTS:
                return syntax.Constant(_CONSTANTS[token.text])
            case "identifier" if token.text not in _KEYWORDS:
                if token.text not in self._function_names:
                    suggestion = format_suggestion(token.text, self._function_names)
                    raise TemplateError(f"the function {token.text!r} is not supported{suggestion}")
                return syntax.Call(token.text, [])
            case kind if kind in _LITERAL_PARSERS:
                return _parse_literal(token)
        raise _create_unexpected_error(token)


def _parse_literal(token: Token) -> syntax.Constant:
    try:
        return syntax.Constant(_LITERAL_PARSERS[token.kind](token.text))
    except ValueError:
        raise TemplateError(f"invalid or unsupported {token.kind} constant") from None


def _is_blank(block: syntax.Block) -> bool:
    return all(isinstance(statement, str) and statement.isspace() for statement in block)


def _create_unexpected_error(token: Token) -> TemplateError:
    if token.kind == "close":
        return TemplateError("unexpected end of the action; a value or a parenthesis is missing")
    return TemplateError(f"unexpected {f'{token.kind} constant' if token.kind in _LITERAL_PARSERS else token.text}")
