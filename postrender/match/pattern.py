"""User-supplied regular expressions, which kustomize parses as RE2, matched in bounded time."""

import re
import time
lazy from collections.abc import Callable
lazy from typing import Any

from postrender.core import limits
from postrender.core.errors import ConfigError, LimitError, PostrenderError
lazy from postrender.match import re2

_METACHARACTERS = frozenset("\\.+*?()|[]{}^$")
_MAX_LENGTH_WITHOUT_TIMEOUT = 256


def is_literal(pattern: str) -> bool:
    """Return True if `pattern` has no metacharacters."""
    return _METACHARACTERS.isdisjoint(pattern)


class Pattern:
    """A search for `pattern`, inserted at the `%s` of the regular expression `template`. Results are cached."""

    def __init__(self, pattern: str, template: str = r"^(?:%s)\Z", label: str = "") -> None:
        """Compile `pattern`. If `label` is given, messages show that instead of `pattern`."""
        self._label = label or repr(pattern[:200])
        self._pattern = pattern
        self._template = template
        self._result_cache: dict[str, bool] = {}
        self._remaining_seconds = limits.REGEX_TIMEOUT_SECONDS
        self._regex_with_timeout: Any = None
        self._stdlib_regex: re.Pattern[str] | None = None
        if not _is_safe_for_stdlib(pattern):
            self._compile_with_timeout()
            return
        try:
            self._stdlib_regex = re.compile(template % pattern, re.ASCII)
        except re.error as error:
            raise self._create_syntax_error(error.msg) from None

    def matches(self, text: str) -> bool:
        is_match = self._result_cache.get(text)
        if is_match is None:
            if self._stdlib_regex and len(text) <= _MAX_LENGTH_WITHOUT_TIMEOUT:
                is_match = self._stdlib_regex.search(text) is not None
            else:
                is_match = self._search_with_timeout(text)
            self._result_cache[text] = is_match
        return is_match

    def _compile_with_timeout(self) -> None:
        try:
            self._regex_with_timeout = re2.compile_pattern(self._pattern, self._template)
        except ValueError as error:
            raise self._create_syntax_error(str(error)) from None

    def count_groups(self) -> int:
        return int((self._stdlib_regex or self._regex_with_timeout).groups)

    def find_matches(self, text: str) -> list[re.Match[str]]:
        """Return the matches in `text`. As in RE2, an empty match directly after another match is left out."""
        if re2.has_ungreedy_flag(self._pattern):
            raise self._create_syntax_error("the flag U is not supported here; write *? or +? for a lazy repeat")
        matches = self._run_with_timeout(lambda regex, timeout: list(regex.finditer(text, timeout=timeout)))
        return [match for index, match in enumerate(matches) if not index or match.end() != matches[index - 1].end()]

    def _search_with_timeout(self, text: str) -> bool:
        return self._run_with_timeout(lambda regex, timeout: regex.search(text, timeout=timeout)) is not None

    def _run_with_timeout(self, search: Callable[[Any, float], Any]) -> Any:
        """Call `search` with the compiled pattern and the CPU time that remains for it."""
        if self._regex_with_timeout is None:
            self._compile_with_timeout()
        start_time = time.thread_time()
        try:
            return search(self._regex_with_timeout, max(self._remaining_seconds, 0))
        except TimeoutError:
            raise LimitError(
                f"the regular expression {self._label} ran past the limit of {limits.REGEX_TIMEOUT_SECONDS:g} s; "
                "remove its nested quantifiers"
            ) from None
        finally:
            self._remaining_seconds -= time.thread_time() - start_time

    def _create_syntax_error(self, reason: str) -> PostrenderError:
        hint = "; write '.*' for any text" if self._pattern.startswith("*") else ""
        return ConfigError(f"{self._label} is not a regular expression: {reason}{hint}")


def _is_safe_for_stdlib(pattern: str) -> bool:
    """Return True if `re` parses `pattern` as RE2 does, and backtracks little on a short text."""
    if any(syntax in pattern for syntax in ("(?", ")*", ")+", "{", "[", "++", "*+", "?+")):
        return False
    if "\\" in pattern.replace("\\.", "").replace("\\-", "").replace("\\/", ""):
        return False
    return pattern.count("*") + pattern.count("+") <= 2 and pattern.count("(") + pattern.count("?") <= 2
