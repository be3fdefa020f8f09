"""Tracking and redaction of the values that came from a Secret."""

import re
lazy import json
lazy from base64 import b64encode
lazy from binascii import a2b_base64
lazy from collections.abc import Iterable, Iterator, Sequence
lazy from urllib.parse import quote, quote_plus

from postrender.yamltree import tree
from postrender.yamltree.scalars import get_scalar_text
lazy from postrender.manifest.canary import create_canary
lazy from postrender.manifest.resource import Resource
lazy from postrender.yamltree.types import Map, Node

REDACTED = "***"
LAST_APPLIED_ANNOTATION = "kubectl.kubernetes.io/last-applied-configuration"
SECRET_FIELDS = (
    ("data",),
    ("stringData",),
    ("metadata", "annotations", LAST_APPLIED_ANNOTATION),
)
# Shorter text occurs by chance inside other words.
MIN_REDACTED_LENGTH = 4
# Helm and kubectl may quote a whole live object as JSON, including values that this run never read.
_QUOTED_DATA = r'("(?:data|stringData)\\*":\s*)\{.*?"\}'
# The API server prints a value of the wrong type in Go syntax, which a search for the value would not match.
_QUOTED_BY_SERVER = r"(?s)(, got )&.*?(?=\n(?:Error from server|error:|The \w+ \"|\s+\.\S+: expected )|\Z)"


class SecretValues:
    """The values that a run read from Secrets.

    With `use_canaries`, the run continues with canary values instead. The differences in its result show where the
    values are used.
    """

    def __init__(self, use_canaries: bool = False) -> None:
        self.use_canaries = use_canaries
        self._texts: set[str] = set()
        self._encodings_by_prefix: dict[str, list[str]] | None = None
        self.keys: set[str] = set()
        """The mapping keys inside the values."""
        self.has_credentials = False
        """True if the run used a credential, which may be too ordinary a word to search for."""

    def __bool__(self) -> bool:
        return bool(self._texts or self.keys) or self.has_credentials

    def track_value(self, node: Node) -> Node:
        """Record `node`, which was read from a Secret. Return `node`, or its canary in a canary run."""
        self.add(node)
        if not self.use_canaries:
            return node
        return create_canary(node)

    def add(self, node: Node, min_length: int = 1) -> None:
        if isinstance(node, tree.COLLECTIONS):
            self.keys.update(node if isinstance(node, dict) else ())
            for item in node.values() if isinstance(node, dict) else node:
                self.add(item, min_length)
        elif not isinstance(node, bool) and len(text := get_scalar_text(node)) >= min_length:
            self._texts.add(text)
            self._encodings_by_prefix = None

    def add_resources(self, resources: Iterable[Resource], min_length: int = 1) -> None:
        """Record the values of the Secrets in `resources` that have at least `min_length` characters."""
        self.add([list(iter_secret_values(item.root)) for item in resources if item.kind == "Secret"], min_length)

    def update(self, other: SecretValues) -> None:
        if not other._texts <= self._texts:
            self._texts |= other._texts
            self._encodings_by_prefix = None
        self.keys |= other.keys
        self.has_credentials |= other.has_credentials

    def get_values(self) -> frozenset[str]:
        return frozenset(self._texts)

    def has_value(self, text: str) -> bool:
        return text in self._texts

    def is_in_text(self, text: str) -> bool:
        """Return True if `text` contains a value. A value shorter than `MIN_REDACTED_LENGTH` must be a whole word."""
        return (
            text in self._texts
            or self.redact_text(text) is not text
            or not self._texts.isdisjoint(re.findall(r"\w+", text))
        )

    def redact_message(self, message: str) -> str:
        """Redact the recorded values in `message`, and any object data that Helm or the API server quotes."""
        message = re.sub(_QUOTED_DATA, rf"\1{REDACTED}", message) if '"' in message else message
        message = re.sub(_QUOTED_BY_SERVER, rf"\1{REDACTED}", message) if ", got &" in message else message
        return self._redact_short_values(self.redact_text(message))

    def _redact_short_values(self, text: str) -> str:
        """Redact the values that are too short for `redact_text`, where they are whole words of `text`."""
        for value in self.get_values():
            if len(value) < MIN_REDACTED_LENGTH and value.strip():
                text = re.sub(rf"(?<!\w){re.escape(value)}(?!\w)", REDACTED, text)
        return text

    def redact_text(self, text: str) -> str:
        """Redact each recorded value in `text`, whether it is plain, indented, escaped or encoded."""
        if self._encodings_by_prefix is None:
            self._encodings_by_prefix = {}
            for encoding in {
                encoding
                for secret in self._texts
                for encoding in _iter_encodings(secret)
                if len(encoding) >= MIN_REDACTED_LENGTH
            }:
                self._encodings_by_prefix.setdefault(encoding[:MIN_REDACTED_LENGTH], []).append(encoding)
        parts: list[str] = []
        unredacted_start = 0
        for offset in range(len(text) if self._encodings_by_prefix else 0):
            for encoding in self._encodings_by_prefix.get(text[offset : offset + MIN_REDACTED_LENGTH], ()):
                if text.startswith(encoding, offset):
                    if offset > unredacted_start or not parts:
                        parts += [text[unredacted_start:offset], REDACTED]
                    unredacted_start = max(unredacted_start, offset + len(encoding))
        return "".join([*parts, text[unredacted_start:]]) if parts else text


def is_secret_path(kind: str, path: Sequence[str | int]) -> bool:
    """Return True if `kind` is Secret and `path` is a sensitive field, or an ancestor or descendant of one."""
    return kind == "Secret" and any(tuple(path[: len(field)]) == field[: len(path)] for field in SECRET_FIELDS)


def decode_secret_value(value: Node) -> str:
    """Decode `value` from a Secret's `data`, replacing invalid UTF-8. Invalid base64 is returned unchanged."""
    try:
        return a2b_base64(tree.get_text(value)).decode(errors="replace")
    except ValueError:
        return tree.get_text(value)


def iter_secret_values(secret: Map) -> Iterator[Node]:
    """Yield the raw values of `secret`, and the decoded values of its `data`."""
    for field in ("data", "stringData"):
        raw_values = secret.get(field)
        for value in raw_values.values() if isinstance(raw_values, dict) else [raw_values]:
            yield value
            if field == "data":
                try:
                    yield a2b_base64(tree.get_text(value)).decode()
                except ValueError:
                    continue


def iter_whole_encodings(secret: str) -> Iterator[str]:
    """Yield the forms in which text may contain all of `secret`: plain, escaped, or in base64."""
    data = secret.encode(errors="replace")
    yield b64encode(data).decode()
    for offset in range(3):
        # In longer text, base64 depends on the value's offset, and the boundary characters on the adjacent bytes.
        part = data[offset : len(data) - (len(data) - offset) % 3]
        if len(part) >= 6:
            yield b64encode(part).decode()
    for text in (secret, secret.strip()):
        yield from _iter_escaped_forms(text)


def _iter_encodings(secret: str) -> Iterator[str]:
    yield from iter_whole_encodings(secret)
    # A line of a multiline value, such as `kind: Secret`, may be public. A long line without spaces is distinctive.
    lines = [line for line in map(str.strip, secret.splitlines()) if len(line) >= 12 and " " not in line]
    # A chart may decode a value that is itself base64.
    decoded = decode_secret_value(secret) if re.fullmatch(r"[A-Za-z0-9+/]{8,}={0,2}", secret) else ""
    lines += [decoded] if decoded.isprintable() and "\ufffd" not in decoded else []
    for text in lines:
        yield from _iter_escaped_forms(text)


def _iter_escaped_forms(text: str) -> Iterator[str]:
    escaped = json.dumps(text, ensure_ascii=False)[1:-1]
    yield from (text, escaped, json.dumps(text)[1:-1], repr(text)[1:-1], text.replace("'", "''"))
    yield escaped.translate({ord(char): f"\\u{ord(char):04x}" for char in "<>&"})
    yield from (encode(text, safe="", errors="replace") for encode in (quote, quote_plus))
