"""The parameters of template functions, and the checks of their arguments."""

from collections.abc import Callable

from postrender.gotemplate.errors import TemplateError
from postrender.gotemplate.values import Value, get_type_name

type FunctionTable = dict[str, Function]

_ACCEPTED_TYPES: dict[str, Callable[[Value], bool]] = {
    "string": lambda value: isinstance(value, str),
    "int": lambda value: type(value) is int,
    "bool": lambda value: isinstance(value, bool),
    "map": lambda value: type(value) is dict,
    "list": lambda value: isinstance(value, list),
    "any": lambda _: True,
}


class Function:
    def __init__(self, parameters: str, implementation: Callable[..., Value], is_deep: bool = False) -> None:
        """`parameters` has a type for each parameter, as in "int string". A final "..." makes the last variadic.

        `is_deep` means that `implementation` traverses its arguments, so their whole size counts towards the limits.
        """
        self._is_variadic = parameters.endswith("...")
        self._types = parameters.removesuffix("...").split()
        self.implementation = implementation
        self.is_deep = is_deep

    def get_parameter_type(self, index: int) -> str:
        return self._types[min(index, len(self._types) - 1)]

    def validate_argument_count(self, name: str, count: int) -> None:
        minimum = len(self._types) - self._is_variadic
        if count < minimum or (count > minimum and not self._is_variadic):
            expected_count = f"at least {minimum}" if self._is_variadic else minimum
            raise TemplateError(f"wrong number of arguments for {name}: expected {expected_count}, got {count}")

    def validate_argument(self, name: str, index: int, value: Value) -> None:
        if not _ACCEPTED_TYPES[expected_type := self.get_parameter_type(index)](value):
            raise TemplateError(
                f"wrong type for argument {index + 1} of {name}: expected {expected_type}, got {get_type_name(value)}"
            )
