"""RE2's syntax, compiled by the `regex` package, which supports a timeout."""

import re
from collections.abc import Iterable, Iterator

import regex

_UNSUPPORTED_SYNTAX = r"\(\?(?:<?[=!]|[>(|R&0-9]|P[=>])|\\[1-9gK]|[*+?]\+"
_TOKEN = r"(?s)\\Q.*?(?:\\E|\Z)|\\x\{\w{1,6}\}|\\[pP]\{\^?\w+\}|\\x\w\w|\\[pP]\w|\\0[0-7]{0,2}|\\."
_TOKEN += r"|\[\^?\]?(?:\[:\^?\w+:\]|\\.|[^]\\])*+\]?"
_TOKEN += r"|\{\d{1,9}(?:,\d*)?\}|\(\?[-imsU]+[:)]|(?<=\(\?)P?<\w{1,256}>|."
# A brace that starts no counted repetition is a literal, as in `{,2}`.
_TRANSLATIONS = {"{": r"\{", r"\z": r"\Z", r"\s": r"[\t\n\f\r ]", r"\S": r"[^\t\n\f\r ]"}
_MAX_PATTERN_SIZE = 100_000
_MAX_LITERAL_LENGTH = 64
_ALWAYS_TRUE = r"(?:(?=[\s\S])|\Z)"


def compile_pattern(pattern: str, template: str) -> regex.Pattern[str]:
    """Compile `pattern`, inserted at the `%s` of `template`. Raise ValueError if RE2 would reject `pattern`."""
    if (
        len(pattern) > _MAX_PATTERN_SIZE
        or _compute_expanded_size(tokens := regex.findall(_TOKEN, pattern)) > _MAX_PATTERN_SIZE
    ):
        raise ValueError(
            f"the pattern is too large; the limit is {_MAX_PATTERN_SIZE:,} characters, with repetitions expanded"
        )
    syntax = (token if len(token) == 1 or (token[0] == "\\" and token[1] in "123456789gK") else "x" for token in tokens)
    if re.search(_UNSUPPORTED_SYNTAX, "".join(syntax)):
        raise ValueError("RE2 has no lookaround, backreferences or possessive repeats")
    translated_tokens = map(_translate_token, _translate_end_anchors(_expand_quoted_text(tokens)))
    try:
        return regex.compile(template % "".join(_split_long_literals(translated_tokens)), regex.ASCII)
    except (regex.error, ValueError, KeyError, OverflowError) as error:
        raise ValueError(getattr(error, "msg", "the pattern cannot be compiled")) from None


def has_ungreedy_flag(pattern: str) -> bool:
    """Return True if `pattern` has the flag `U`, which `compile_pattern` ignores."""
    return "U" in pattern and any(token.startswith("(?") and "U" in token for token in regex.findall(_TOKEN, pattern))


def _expand_quoted_text(tokens: list[str]) -> Iterator[str]:
    r"""Yield `tokens`, with one escaped token for each character between `\Q` and `\E`."""
    for token in tokens:
        yield from map(re.escape, token[2:].removesuffix("\\E")) if token.startswith("\\Q") else (token,)


def _split_long_literals(tokens: Iterable[str]) -> Iterator[str]:
    """Yield `tokens`, with an assertion that is always true after about every `_MAX_LITERAL_LENGTH` of them.

    The `regex` package takes cubic time to prepare the search for a repetitive literal, and ignores its timeout there.
    """
    token_count, previous_token = 0, ""
    for token in filter(None, tokens):
        # A quantifier must follow its operand, even across flags such as `(?i)`. A group's name must follow `(?`.
        can_split = not token.startswith(("*", "+", "?", "{", "(?")) and previous_token != "?"
        if can_split and token_count >= _MAX_LITERAL_LENGTH:
            yield _ALWAYS_TRUE
            token_count = 0
        yield token
        token_count, previous_token = token_count + 1, token


def _translate_end_anchors(tokens: Iterable[str]) -> Iterator[str]:
    """Yield `tokens`. Without the flag `m`, a `$` is replaced, because RE2's does not match before a final newline."""
    multiline_stack = [False]
    for token in tokens:
        if token[0] == "(":
            if token[-1] != ")":
                multiline_stack.append(multiline_stack[-1])
            if "m" in token:
                multiline_stack[-1] = "m" not in token.partition("-")[2]
        elif token == ")" and len(multiline_stack) > 1:
            multiline_stack.pop()
        yield r"\z" if token == "$" and not multiline_stack[-1] else token


def _translate_token(token: str) -> str:
    """Translate `token` from RE2's syntax to that of the `regex` package."""
    if token.startswith("(?"):
        # `U` swaps greedy and lazy repeats, which cannot change whether a text matches.
        flags = token[2:-1].replace("U", "").rstrip("-")
        return f"(?{flags}{token[-1]}" if flags or token[-1] == ":" else ""
    if token in _TRANSLATIONS:
        return _TRANSLATIONS[token]
    return re.sub(r"\\x\{(\w{1,6})\}", lambda code: f"\\U{code[1]:0>8}", token)


def _compute_expanded_size(tokens: list[str]) -> int:
    """Return the length of `tokens` with counted repetitions expanded, as the compiler expands them."""
    group_sizes, last_size = [0], 1
    for token in tokens:
        if token[0] == "(" and token[-1] != ")":
            group_sizes.append(0)
        elif token[0] == "{" and len(token) > 1:
            repeat_count = max(1, int(re.split("[,}]", token[1:])[0]))
            group_sizes[-1] += last_size * (repeat_count - 1)
            last_size = min(last_size * repeat_count, _MAX_PATTERN_SIZE + 1)
        else:
            last_size = 2 + group_sizes.pop() if token == ")" and len(group_sizes) > 1 else len(token)
            group_sizes[-1] += last_size
    return sum(group_sizes)
