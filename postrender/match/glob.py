"""Go's glob syntax, which Flux uses in variables, ignore files and copy operations."""

import re
from fnmatch import translate
from functools import lru_cache

_METACHARACTERS = frozenset("*?[\\")
_CHARACTER = r"(?:\\.|[^]\\-])"
_TOKEN = rf"(?s)\[(\^?)((?:{_CHARACTER}(?:-{_CHARACTER})?)+)\]|\\(.)|[^[\\]"


def is_literal(glob: str) -> bool:
    """Return True if `glob` matches only itself."""
    return _METACHARACTERS.isdisjoint(glob)


def match_glob(glob: str, text: str) -> bool:
    """Return True if all of `text` matches `glob`. A malformed `glob` matches nothing.

    `*` also matches a slash, so callers match a path segment by segment.
    """
    if is_literal(glob):
        return glob == text
    return (pattern := _compile_glob(glob)) is not None and pattern.match(text) is not None


@lru_cache(maxsize=256)
def _compile_glob(glob: str) -> re.Pattern[str] | None:
    """Translate `glob` to a regular expression. Return None if `glob` is malformed."""
    tokens = list(re.finditer(_TOKEN, glob))
    if sum(len(token[0]) for token in tokens) < len(glob):
        return None
    # fnmatch bounds the backtracking over stars, but its syntax for classes and escapes differs from Go's.
    template = translate("".join("*" if token[0] == "*" else "@" for token in tokens))
    translated_tokens = (_translate_token(token) for token in tokens if token[0] != "*")
    return re.compile(re.sub("@", lambda _: next(translated_tokens), template))


def _translate_token(token: re.Match[str]) -> str:
    """Return the regular expression for `token`, which matches one character: a literal, `?` or a class."""
    if token[2] is None:
        return "." if token[0] == "?" else re.escape(token[0][-1])
    ranges = [
        (low[-1], (high or low)[-1]) for low, high in re.findall(f"(?s)({_CHARACTER})(?:-({_CHARACTER}))?", token[2])
    ]
    members = "".join(f"{re.escape(low)}-{re.escape(high)}" for low, high in ranges if low <= high)
    return f"[{token[1]}{members}]" if members else "." if token[1] else "(?!)"
