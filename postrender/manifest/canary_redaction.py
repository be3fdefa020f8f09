"""Canary values in place of credentials, and the comparison of a real error with that of a canary render."""

import re
from collections.abc import Callable
from itertools import groupby

from postrender.manifest.canary import create_canary
from postrender.manifest.secrets import REDACTED, SecretValues
from postrender.manifest.sensitive import SensitiveValues
from postrender.yamltree import tree
from postrender.yamltree.types import Map, Node

_NO_DETAIL = (
    "the render fails, but succeeds with canary values in place of the credentials and the values from Secrets, "
    "so one of those is invalid. The error is not shown, as it may contain them; "
    "to read it, pass the output of `postrender values` to `helm template`"
)


def replace_credentials(values: Map) -> Map:
    """Return chart `values` with a canary for each credential and for the data of each embedded Secret."""
    scalars = SensitiveValues().scan_values(values).scalars

    def replace_scalar(node: Node, key: str) -> Node:
        text = tree.get_text(node)
        redaction = scalars.get((key, text))
        # A chart may evaluate a value as a template, which must stay valid.
        parts = [part for part in redaction.values if part and "{{" not in part] if redaction else []
        if not parts:
            return node
        if text in parts:
            return create_canary(node)
        pattern = "|".join(map(re.escape, sorted(parts, key=len, reverse=True)))
        return re.sub(rf"(?<!\w)(?:{pattern})(?!\w)", lambda match: create_canary(match[0]), text)

    result: Map = _map_scalars(values, "", replace_scalar, str)
    return result


def replace_secret_values(values: Map, secrets: SecretValues) -> Map:
    """Return chart `values` with a canary for each scalar or key that contains one of `secrets`."""

    def replace_scalar(node: Node, _key: str = "") -> Node:
        return create_canary(node) if secrets.is_in_text(tree.get_text(node)) else node

    def replace_key(key: str) -> str:
        return str(create_canary(key)) if key in secrets.keys or secrets.redact_text(key) != key else key

    result: Map = _map_scalars(values, "", replace_scalar, replace_key) if secrets else values
    return result


def redact_error(message: str, canary_message: str | None) -> str:
    """Return the words of `message` that `canary_message`, the error with canary values, has at the same position.

    A canary is derived from the real value, so the words that differ are shown from neither message.
    """
    if canary_message is None:
        return _NO_DETAIL
    words, canary_words = (re.findall(r"\s+|\S+", text) for text in (message, canary_message))
    if len(words) == len(canary_words):
        redacted_words = [
            word if word == canary_word else REDACTED for word, canary_word in zip(words, canary_words, strict=True)
        ]
    else:
        prefix_length, suffix_length = tree.count_common_ends(words, canary_words)
        redacted_words = [*words[:prefix_length], REDACTED, *words[len(words) - suffix_length :]]
    return "".join(word for word, _ in groupby(redacted_words))


def _map_scalars(node: Node, key: str, replace: Callable[[Node, str], Node], replace_key: Callable[[str], str]) -> Node:
    if isinstance(node, dict):
        return {replace_key(name): _map_scalars(value, name, replace, replace_key) for name, value in node.items()}
    if isinstance(node, list):
        return [_map_scalars(item, key, replace, replace_key) for item in node]
    return replace(node, key)
