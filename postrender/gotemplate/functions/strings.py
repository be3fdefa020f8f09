"""Sprig's functions of strings and paths. https://masterminds.github.io/sprig/strings.html"""

import posixpath
import re
import unicodedata
from collections.abc import Callable

from postrender.gotemplate.budget import validate_item_count, validate_text_size
from postrender.gotemplate.formatting import format_value, quote_string
from postrender.gotemplate.signatures import Function, FunctionTable
from postrender.gotemplate.values import StringList, StringMap, Value, encode_string, slice_bytes

_WHITESPACE = "\t\n\v\f\r \x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))
_SLUG_SUBSTITUTIONS = str.maketrans(
    {"&": "and", "@": "at"} | dict.fromkeys("\"'\u2019", "") | dict.fromkeys("\u2012\u2013\u2014\u2015", "-")
)
_MAX_SLUG_LENGTH = 63


def indent_lines(width: int, text: str) -> str:
    padding = _repeat_text(width, " ")
    return padding + _replace_text("\n", f"\n{padding}", text)


def remove_whitespace(text: str) -> str:
    if not text.isascii():
        raise ValueError("only ASCII text is supported")  # Sprig corrupts other text.
    return text.translate(dict.fromkeys(map(ord, _WHITESPACE)))


def create_slug(text: str) -> str:
    """Return `text` as github.com/gosimple/slug converts it, with flux-operator's limit on the length."""
    text = text.translate(_SLUG_SUBSTITUTIONS)
    text = "".join(char for char in unicodedata.normalize("NFD", text) if not unicodedata.combining(char))
    if not text.isascii():
        raise ValueError("only ASCII text and Latin letters with accents are supported")
    slug = re.sub(r"[^a-z0-9_]+", "-", text.lower()).strip("-_")
    if len(slug) <= _MAX_SLUG_LENGTH:
        return slug
    return slug[: _MAX_SLUG_LENGTH + 1].rpartition("-")[0] or slug[:_MAX_SLUG_LENGTH]


def _convert_to_strings(value: Value) -> StringList:
    items = value if isinstance(value, list) else [value]
    return StringList(format_value(item) for item in items if item is not None)


def _repeat_text(count: int, text: str) -> str:
    if count < 0:
        raise ValueError("the count is negative")
    validate_text_size(max(count, count * len(text)))
    return text * count


def _replace_text(old: str, new: str, text: str) -> str:
    validate_text_size(len(text) + text.count(old) * (len(new) - len(old)))
    return text.replace(old, new)


def _join_items(separator: str, value: Value) -> str:
    texts = _convert_to_strings(value)
    validate_text_size(len(separator) * len(texts))
    return separator.join(texts)


def _split_text(separator: str, text: str, max_count: int = -1) -> StringList:
    validate_item_count(text.count(separator))
    if max_count == 0:
        return StringList()
    if separator:
        return StringList(text.split(separator, max(max_count - 1, -1)))
    return StringList([*text[: max_count - 1], text[max_count - 1 :]] if 0 < max_count < len(text) else text)


def _split_to_mapping(separator: str, max_count: int, text: str) -> StringMap:
    return StringMap({f"_{index}": part for index, part in enumerate(_split_text(separator, text, max_count))})


def _get_substring(start: int, end: int, text: str) -> str:
    size = len(encode_string(text))
    if start >= 0 and not 0 <= end <= size:
        end = size
    if not max(start, 0) <= end <= size:
        raise ValueError("the offsets are out of range")
    return slice_bytes(text, max(start, 0), end)


def _map_case(text: str, *conversions: Callable[[str], str]) -> str:
    """Convert each character of `text` with the first of `conversions` that gives one character, as Go does."""
    return text.translate(
        {
            ord(char): next((result for convert in conversions if len(result := convert(char)) == 1), char)
            for char in set(text)
        }
    )


def _capitalize_words(text: str) -> str:
    word = rf"[^\x00-/:-@\[-^`{{-\x7f{_WHITESPACE}]+"
    return re.sub(word, lambda match: _map_case(match[0][0], str.title) + match[0][1:], text)


def _clean_path(path: str) -> str:
    return posixpath.normpath(re.sub("^/+", "/", path))


def _get_extension(path: str) -> str:
    _, dot, extension = path.rpartition("/")[2].rpartition(".")
    return dot and dot + extension


def _create_joiner(format_text: Callable[[str], str]) -> Function:
    return Function("any...", lambda *values: " ".join(map(format_text, _convert_to_strings([*values]))), is_deep=True)


FUNCTIONS: FunctionTable = {
    "quote": _create_joiner(quote_string),
    "squote": _create_joiner(lambda text: f"'{text}'"),
    "cat": _create_joiner(str),
    "toString": Function("any", format_value, is_deep=True),
    "toStrings": Function("any", _convert_to_strings, is_deep=True),
    "upper": Function("string", lambda text: _map_case(text, str.upper, str.title)),
    "lower": Function("string", lambda text: _map_case(text, lambda char: char.lower()[0])),
    "title": Function("string", _capitalize_words),
    "trim": Function("string", lambda text: text.strip(_WHITESPACE)),
    "trimAll": Function("string string", lambda characters, text: text.strip("".join(set(characters)))),
    "trimPrefix": Function("string string", lambda prefix, text: text.removeprefix(prefix)),
    "trimSuffix": Function("string string", lambda suffix, text: text.removesuffix(suffix)),
    "contains": Function("string string", lambda part, text: part in text),
    "hasPrefix": Function("string string", lambda prefix, text: text.startswith(prefix)),
    "hasSuffix": Function("string string", lambda suffix, text: text.endswith(suffix)),
    "trunc": Function("int string", lambda size, text: slice_bytes(text, *((size, None) if size < 0 else (0, size)))),
    "substr": Function("int int string", _get_substring),
    "repeat": Function("int string", _repeat_text),
    "replace": Function("string string string", _replace_text),
    "indent": Function("int string", indent_lines),
    "nindent": Function("int string", lambda width, text: "\n" + indent_lines(width, text)),
    "plural": Function("string string int", lambda singular, plural, count: singular if count == 1 else plural),
    "join": Function("string any", _join_items, is_deep=True),
    "sortAlpha": Function(
        "any",
        lambda value: StringList(sorted(_convert_to_strings("<nil>" if value is None else value))),
        is_deep=True,
    ),
    "splitList": Function("string string", _split_text),
    "split": Function("string string", lambda separator, text: _split_to_mapping(separator, -1, text)),
    "splitn": Function("string int string", _split_to_mapping),
    "base": Function("string", lambda path: path.rstrip("/").rpartition("/")[2] or ("/" if path else ".")),
    "dir": Function("string", lambda path: _clean_path(path[: path.rfind("/") + 1])),
    "clean": Function("string", _clean_path),
    "ext": Function("string", _get_extension),
    "isAbs": Function("string", lambda path: path.startswith("/")),
}
