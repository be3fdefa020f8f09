"""Layers of chart values, and passing the result to Helm."""

import os
import re
import sys
from collections.abc import Callable, Iterable, Mapping
from functools import reduce
from typing import Any, NamedTuple

from postrender.core.errors import ConfigError, InputError, PostrenderError, UsageError
from postrender.core.file_io import read_bytes, read_text, read_with_limit
from postrender.manifest.ciphertext import validate_plaintext
from postrender.yamltree import tree
from postrender.yamltree.emit import emit_yaml
lazy from postrender.helm.values.assignments import (
    AssignedInteger,
    SecretInteger,
    apply_assignments,
    apply_file_assignments,
    apply_json_assignments,
    parse_json_value,
)
lazy from postrender.helm.values.parser import parse_layers
lazy from postrender.tools.connections import download_url

type Values = dict[str, Any]
type TextDecryptor = Callable[[str, str], str]
"""A function from the text and the name of a file to its plaintext."""

type ValuePath = tuple[str | int, ...]

_MAX_EXACT_FLOAT = 2**53


def merge_values(lower: Values, upper: Values) -> Values:
    """Return `upper` merged onto `lower`. Mappings merge, and any other value replaces. Subtrees are shared."""
    result = dict(lower)
    for key, value in upper.items():
        both_maps = isinstance(value, dict) and isinstance(result.get(key), dict)
        result[key] = merge_values(result[key], value) if both_maps else value
    return result


def parse_values(text: str, source: str, helm_major: Callable[[], int] = lambda: 3) -> Values:
    """Parse the values file `text`. The default of `helm_major` is for Flux, which reads values as Helm 3 does."""
    return reduce(merge_values, parse_layers(text, source, helm_major), {})


class ValuesText(NamedTuple):
    text: str
    source: str


class Assignments:
    """Text in the syntax of Helm's --set."""

    flag = "--set"

    def __init__(self, text: str) -> None:
        self.text = text

    @property
    def label(self) -> str:
        """The flag and the first path, for a message. It never includes a value."""
        match = re.match(r"[^={]*(?==)", self.text)
        return f"{self.flag} {match[0]}" if match else self.flag

    def apply(self, values: Values, helm_major: Callable[[], int], decrypt_text: TextDecryptor | None) -> Values:
        """Return `values`, which may be modified, with the assignments applied."""
        apply_assignments(values, self.text)
        return values


class SetString(Assignments):
    """A layer of values in the syntax of Helm's --set-string."""

    flag = "--set-string"

    def apply(self, values: Values, helm_major: Callable[[], int], decrypt_text: TextDecryptor | None) -> Values:
        apply_assignments(values, self.text, as_strings=True)
        return values


class SetJson(Assignments):
    """A layer of values in the syntax of Helm's --set-json."""

    flag = "--set-json"

    def apply(self, values: Values, helm_major: Callable[[], int], decrypt_text: TextDecryptor | None) -> Values:
        if not (text := self.text.strip()).startswith("{"):
            apply_json_assignments(values, self.text)
            return values
        if helm_major() == 3:
            raise UsageError("Helm 3 takes no JSON object without a path; write PATH=JSON")
        mapping, end = parse_json_value(text, 0)
        if end < len(text):
            raise UsageError(f"expected nothing after the JSON object, at character {end + 1}")
        return merge_values(values, mapping)


class SetFile(Assignments):
    """A layer of values in the syntax of Helm's --set-file."""

    flag = "--set-file"

    def apply(self, values: Values, helm_major: Callable[[], int], decrypt_text: TextDecryptor | None) -> Values:
        apply_file_assignments(values, self.text, lambda name: _read_value_file(name, decrypt_text))
        return values


def _read_value_file(name: str, decrypt_text: TextDecryptor | None) -> str:
    """Return the exact text of the file, URL or stdin that `name` gives, including any BOM and CRLF."""
    if name.strip() == "-":
        data = read_with_limit(sys.stdin.buffer, "stdin")
    elif name.startswith(("http://", "https://")):
        data, name = download_url(name), "the download"
    else:
        data = read_bytes(name, name)
    try:
        text = data.decode()
    except UnicodeDecodeError:
        raise InputError(f"{name} is not UTF-8 text, so it cannot be piped to Helm; encode it as base64") from None
    text = decrypt_text(text, name) if decrypt_text else text
    validate_plaintext(text, name, is_file=True)
    return text


type Layer = Mapping[str, Any] | os.PathLike[str] | ValuesText | Assignments


def apply_layers(
    values: Values,
    layers: Iterable[Layer],
    helm_major: Callable[[], int],
    decrypt_text: TextDecryptor | None = None,
) -> Values:
    """Return `values` with each of `layers` applied in order. `values` may be modified."""
    for layer in layers:
        if isinstance(layer, os.PathLike):
            layer = ValuesText(read_text(os.fspath(layer)), os.fspath(layer))
        if isinstance(layer, ValuesText):
            text = decrypt_text(*layer) if decrypt_text else layer.text
            file_values = parse_values(text, layer.source, helm_major)
            validate_plaintext(file_values, "stdin" if layer.source == "-" else layer.source, is_file=True)
            values = merge_values(values, file_values)
        elif isinstance(layer, Assignments):
            # The commas of ciphertext separate assignments, so it is no longer recognizable after parsing.
            validate_plaintext(layer.text.replace("\\,", ","), layer.label)
            try:
                values = layer.apply(values, helm_major, decrypt_text)
            except (ConfigError, UsageError) as error:
                raise UsageError(f"{layer.label}: {error}") from None
            except PostrenderError as error:
                raise error.add_context(layer.label) from None
        else:
            values = merge_values(values, tree.to_python(tree.from_python(layer)))
    validate_plaintext(values, "a layer of values")
    return values


def format_values(values: Values) -> str:
    return emit_yaml(tree.from_python(values))


def format_for_helm(values: Values) -> tuple[str, list[str]]:
    """Return `values` as text for Helm's stdin, and a --set for each assigned integer, to keep it an integer.

    An integer from a Secret gets no flag, as other users can read a command line. See `add_integer_conversion`.
    """
    flags = []

    def add_flag(path: ValuePath, number: int) -> int | str:
        if isinstance(number, SecretInteger):
            return _to_piped_value(number)
        flags.append(f"--set={''.join(map(_format_segment, path))[1:]}={number}")
        return number

    return format_values(_map_integers(values, add_flag)), flags


def find_secret_integers(values: Values) -> list[tuple[ValuePath, int | str]]:
    """Return the path of each assigned integer from a Secret, and its value in the text of `format_for_helm`."""
    integers: list[tuple[ValuePath, int]] = []
    _map_integers(values, lambda path, number: integers.append((path, number)))
    return [(path, _to_piped_value(number)) for path, number in integers if isinstance(number, SecretInteger)]


def _to_piped_value(number: int) -> int | str:
    return number if abs(number) <= _MAX_EXACT_FLOAT else str(number)


def _format_segment(segment: str | int) -> str:
    return f"[{segment}]" if isinstance(segment, int) else "." + re.sub(r"([\\.,=[])", r"\\\1", segment)


def _map_integers(node: Any, transform: Callable[[ValuePath, int], Any], path: ValuePath = ()) -> Any:
    """Return a copy of `node` with each assigned integer replaced by `transform(path, integer)`."""
    if isinstance(node, dict):
        return {key: _map_integers(value, transform, (*path, key)) for key, value in node.items()}
    if isinstance(node, list):
        return [_map_integers(item, transform, (*path, index)) for index, item in enumerate(node)]
    return transform(path, node) if isinstance(node, AssignedInteger) else node
