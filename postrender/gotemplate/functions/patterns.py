"""Sprig's functions of regular expressions."""

import re
import time
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice

lazy import regex

from postrender.core import limits
from postrender.gotemplate.budget import validate_text_size
from postrender.gotemplate.signatures import Function, FunctionTable
from postrender.gotemplate.values import NilStringList, StringList
lazy from postrender.match import re2

_GROUP_REFERENCE = re.compile(r"\$(?:\$|(\w+)|\{(\w+)\})")


@lru_cache(maxsize=64)
def _compile_pattern(pattern: str) -> regex.Pattern[str]:
    try:
        if not re2.has_ungreedy_flag(pattern):
            return re2.compile_pattern(pattern, "%s")
    except ValueError:
        pass  # The message may quote `pattern`.
    raise ValueError("the regular expression is invalid, too large, or has the flag U")


def _iter_matches(pattern: str, text: str) -> Iterator[regex.Match[str]]:
    """Yield the matches as Go does, which ignores an empty match that directly follows another match."""
    compiled_pattern, offset, previous_end = _compile_pattern(pattern), 0, -1
    deadline = time.thread_time() + limits.REGEX_TIMEOUT_SECONDS
    while offset <= len(text) and (
        match := compiled_pattern.search(text, offset, timeout=limits.REGEX_TIMEOUT_SECONDS)
    ):
        if time.thread_time() > deadline:
            raise TimeoutError
        if match.end() > previous_end:
            yield match
        previous_end, offset = match.end(), match.end() + (not match[0])


def _expand_references(replacement: str, match: regex.Match[str]) -> str:
    validate_text_size(replacement.count("$") * len(match[0]))

    def get_group(reference: re.Match[str]) -> str:
        if not (name := reference[1] or reference[2]):
            return "$"
        try:
            return match[int(name) if re.fullmatch("0|[1-9][0-9]{0,7}", name) else name] or ""
        except IndexError:
            return ""

    return _GROUP_REFERENCE.sub(get_group, replacement)


def _replace_matches(pattern: str, text: str, replacement: str, is_literal: bool = False) -> str:
    chunks, offset, total_size = [], 0, 0
    for match in _iter_matches(pattern, text):
        chunks += [text[offset : match.start()], replacement if is_literal else _expand_references(replacement, match)]
        offset = match.end()
        validate_text_size(total_size := total_size + max(len(chunks[-1]), len(replacement)))
    return "".join(chunks) + text[offset:]


def _find_matches(pattern: str, text: str, max_count: int) -> list[str]:
    matches = islice(_iter_matches(pattern, text), None if max_count < 0 else max_count)
    return StringList(match[0] for match in matches) or NilStringList()


def _split_at_matches(pattern: str, text: str, max_count: int) -> list[str]:
    if max_count == 0:
        return NilStringList()
    parts, offset, last_start = StringList(), 0, 0
    for match in _iter_matches(pattern, text):
        if len(parts) == max_count - 1:
            break
        last_start = match.start()
        if match.end():
            parts.append(text[offset:last_start])
        offset = match.end()
    if last_start != len(text) or (pattern and not text):
        parts.append(text[offset:])
    return parts


FUNCTIONS: FunctionTable = {
    "regexMatch": Function("string string", lambda pattern, text: bool(_find_matches(pattern, text, 1))),
    "regexFind": Function("string string", lambda pattern, text: "".join(_find_matches(pattern, text, 1))),
    "regexFindAll": Function("string string int", _find_matches),
    "regexReplaceAll": Function("string string string", _replace_matches),
    "regexReplaceAllLiteral": Function(
        "string string string", lambda pattern, text, replacement: _replace_matches(pattern, text, replacement, True)
    ),
    "regexSplit": Function("string string int", _split_at_matches),
    "regexQuoteMeta": Function("string", lambda text: re.sub(r"[\\.+*?()|\[\]{}^$]", r"\\\g<0>", text)),
}
