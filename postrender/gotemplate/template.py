"""`GoTemplate`, the interface of this package."""

from collections import ChainMap

from postrender.core.errors import InputError, LimitError, PostrenderError
from postrender.core.origin import Origin
from postrender.gotemplate import syntax
from postrender.gotemplate.budget import TemplateBudget
from postrender.gotemplate.dialects import TemplateDialect
from postrender.gotemplate.errors import RequestedFailureError, TemplateError, TemplateLimitError
from postrender.gotemplate.evaluator import NO_VALUE, Evaluator
from postrender.gotemplate.formatting import quote_string
from postrender.gotemplate.lexer import iter_tokens
from postrender.gotemplate.parser import TemplateParser
from postrender.gotemplate.signatures import Function, FunctionTable
from postrender.gotemplate.values import Value, decode_string, encode_string


class GoTemplate:
    def __init__(self, source: str, origin: Origin, dialect: TemplateDialect, budget: TemplateBudget) -> None:
        """Parse `source`. An error has the line in the file of `origin`, or in its entry if `origin` has one."""
        self._source = source
        self._origin = origin
        self._dialect = dialect
        self._budget = budget
        try:
            self._block, self._definitions = self._parse_source(source)
        except TemplateError as error:
            raise self._convert_error(error, error.line) from None

    def render(self, dot: Value, overrides: FunctionTable | None = None) -> str:
        """Return the output for `dot`, which the template may modify. `overrides` replaces functions of the dialect."""
        functions = dict(overrides or {})
        evaluator = Evaluator(ChainMap(functions, self._dialect.functions), self._definitions, self._budget)
        if self._dialect.is_helm:
            functions["include"] = Function("string any", evaluator.render_definition)
            functions["tpl"] = Function("string any", lambda text, value: self._render_text(evaluator, text, value))
        try:
            text = decode_string(encode_string(evaluator.render_block(self._block, dot)))
            text.encode()
        except TemplateError as error:
            raise self._convert_error(error, evaluator.line) from None
        except UnicodeError:
            raise self._convert_error(TemplateError("the output is not UTF-8 text"), 0) from None
        return text.replace(NO_VALUE, "") if self._dialect.is_helm else text

    def _parse_source(self, source: str) -> tuple[syntax.Block, dict[str, syntax.Block]]:
        function_names = {*self._dialect.functions, *(("include", "tpl") if self._dialect.is_helm else ())}
        parser = TemplateParser(iter_tokens(source, *self._dialect.delimiters), function_names, self._budget)
        try:
            return parser.parse_template(), parser.definitions
        except TemplateError as error:
            error.line = error.line or parser.line
            raise

    def _render_text(self, evaluator: Evaluator, text: str, dot: Value) -> str:
        """Implement `tpl`. `text` is a value, so an error in it is reported without detail."""
        outer_definitions, line = evaluator.definitions, evaluator.line
        try:
            block, definitions = self._parse_source(text)
            self._budget.charge_steps(len(outer_definitions))
            evaluator.definitions = {**outer_definitions, **definitions}
            return evaluator.render_block(block, dot).replace(NO_VALUE, "")
        except TemplateLimitError:
            raise
        except TemplateError as error:
            text_line = error.line or evaluator.line
            raise TemplateError(
                f"tpl: line {text_line} of the text has a syntax error, a missing key or a failing function"
            ) from None
        finally:
            evaluator.definitions, evaluator.line = outer_definitions, line

    def _convert_error(self, error: TemplateError, line: int) -> PostrenderError:
        message, origin = str(error), self._origin
        if isinstance(error, RequestedFailureError) and not _is_constant(message, self._source):
            message = "the template called fail or required; the message is omitted, as it may contain a value"
        if not origin.entry:
            origin = Origin(origin.file, line)
        elif line:
            origin = Origin(origin.file, origin.line, f"{origin.entry}, line {line}")
        error_class = LimitError if isinstance(error, TemplateLimitError) else InputError
        return error_class(message).add_context(origin)


def _is_constant(text: str, source: str) -> bool:
    return bool(text) and (quote_string(text) in source or f"`{text}`" in source)
