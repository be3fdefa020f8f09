"""The error that the lexer, the parser, the evaluator and the functions raise."""


class TemplateError(Exception):
    """A failure of a template, which `GoTemplate` converts to a `PostrenderError`. The message never has a value."""

    def __init__(self, message: str, line: int = 0) -> None:
        super().__init__(message)
        self.line = line
        """The line in the template, or 0 if the caller has yet to set it."""


class TemplateLimitError(TemplateError):
    """The template exceeds a limit of docs/limits.md."""


class RequestedFailureError(TemplateError):
    """The template called `fail` or `required`. Unlike any other message, this one may have been built from values."""
