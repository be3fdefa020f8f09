"""The `on_warning` and `strict` arguments, which every call of the library accepts."""

import functools
import warnings
from collections.abc import Callable, Iterable
from typing import TypedDict, cast

from postrender.core.diagnostics import Diagnostic
from postrender.core.errors import PostrenderWarning, UsageError
from postrender.core.warning_scope import WarningScope


class WarningOptions(TypedDict, total=False):
    on_warning: Callable[[Diagnostic], object] | None
    strict: bool


def pop_warning_options(keywords: object) -> WarningOptions:
    """Remove the `WarningOptions` from the dictionary `keywords`, and return them."""
    items = cast(dict[str, object], keywords)
    return cast(WarningOptions, {name: items.pop(name) for name in WarningOptions.__optional_keys__ & items.keys()})


def raise_if_unknown_keywords(names: Iterable[str]) -> None:
    for name in names:
        raise TypeError(f"unexpected keyword argument {name!r}")


def create_warning_scope(options: WarningOptions) -> WarningScope:
    raise_if_unknown_keywords(options.keys() - WarningOptions.__optional_keys__)
    handler = options.get("on_warning")
    if handler is not None and not callable(handler):
        raise UsageError(f"on_warning must be a function of one argument, not a {type(handler).__name__}")
    return WarningScope(_issue_python_warning if handler is None else handler, options.get("strict", False))


def accept_warning_options[**Params, Result](function: Callable[Params, Result]) -> Callable[Params, Result]:
    """Decorate a public function whose keyword arguments include `WarningOptions`. `function` does not receive them."""

    @functools.wraps(function)
    def call_in_scope(*arguments: Params.args, **keywords: Params.kwargs) -> Result:
        with create_warning_scope(pop_warning_options(keywords)):
            return function(*arguments, **keywords)

    return call_in_scope


def _issue_python_warning(warning: Diagnostic) -> None:
    # Unlike `warnings.warn`, this has no registry, in which the default filter would find a previous call's warning.
    warnings.warn_explicit(str(warning), PostrenderWarning, "postrender", 0, module="postrender")
