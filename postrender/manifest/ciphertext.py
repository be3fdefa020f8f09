"""Detection of SOPS ciphertext. No other module defines what ciphertext is."""

import re
lazy from binascii import a2b_base64
lazy from collections.abc import Iterator

from postrender.core.errors import EncryptedValueError, format_pointer
from postrender.yamltree import tree
lazy from postrender.manifest.resource import Resource
lazy from postrender.yamltree.types import Map, Node, Path

DECRYPT_ADVICE = "pass --decrypt (decrypt=True), with the whole file as sops wrote it"
NO_METADATA_ADVICE = "use the whole file as sops wrote it, because --decrypt needs its `sops` metadata"
KEEP_ANNOTATION = "postrender/ciphertext"

_MARKER = "ENC[AES256_GCM,"
_BASE64_FIELDS = {"Secret": "data", "ConfigMap": "binaryData"}
_BASE64_ALPHABET = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"
# The characters that the base64 of `_MARKER` always has, for each byte offset modulo 3.
_BASE64_MARKERS = ("RU5DW0FFUzI1Nl9HQ00s", "Q1tBRVMyNTZfR0NN", "TkNbQUVTMjU2X0dD")
# A value as sops writes it, with a 32-byte IV and a 16-byte tag. An encrypted comment is not a value.
# https://github.com/getsops/sops/blob/main/aes/cipher.go
_COMPLETE_VALUE = r"ENC\[AES256_GCM,data:[\w+/=]*+,iv:[\w+/]{43}=,tag:[\w+/]{22}==,type:(?!comment)\w+\]"
# Truncated or edited ciphertext differs from an example in documentation only by its position.
_ANY_VALUE = r"ENC\[AES256_GCM,data:[\w+/=,:]*+\]"
_CIPHERTEXT = rf"{_COMPLETE_VALUE}|(?:\A|[:=] ?){_ANY_VALUE}\s*+\Z|mac\W{{1,4}}{_ANY_VALUE}"


def contains_ciphertext(text: str) -> bool:
    """Return True if `text` is or includes an encrypted value, literally or in base64."""
    if _has_literal_ciphertext(text):
        return True
    if not any(marker in text for marker in _BASE64_MARKERS):
        return False
    return any(map(_has_base64_ciphertext, re.findall(r"[A-Za-z0-9+/\r\n]{20,}", text)))


def find_ciphertext(node: Node, path: Path = ()) -> Iterator[Path]:
    """Yield the path of each string in `node` that contains ciphertext, except in objects that an operator decrypts."""
    if isinstance(node, str):
        if contains_ciphertext(node):
            yield path
    elif isinstance(node, list):
        for index, item in enumerate(node):
            yield from find_ciphertext(item, (*path, index))
    elif isinstance(node, dict) and not _is_decrypted_by_operator(node):
        # A line break may split the marker in these fields, so each value is examined.
        base64_field = _BASE64_FIELDS.get(tree.get_text(node, "kind"))
        for key, value in tree.get_map(node, base64_field).items() if base64_field else ():
            if any(find_ciphertext(value, (key,))) or _has_base64_ciphertext(tree.get_text(value)):
                yield (*path, base64_field or "", key)
        for key in tree.filter_keys_by_source(node, _has_marker):
            if key != base64_field or not isinstance(node[key], dict):
                yield from find_ciphertext(node[key], (*path, key))


def find_resource_ciphertext(resource: Resource) -> Path | None:
    """Return the path of the first ciphertext in `resource`, or None."""
    is_changed = resource.root is not resource.original
    if is_changed and resource.kind not in _BASE64_FIELDS and not _has_marker(resource.to_yaml()):
        return None
    return next(find_ciphertext(resource.root), None)


def is_encrypted(root: Map) -> bool:
    """Return True if the object `root` has SOPS metadata or an encrypted value."""
    return isinstance(root.get("sops"), dict) or any(find_ciphertext(root))


def is_encrypted_value(node: Node) -> bool:
    """Return True if `node` is a single value in sops's encrypted form."""
    return isinstance(node, str) and node.startswith(_MARKER)


def is_decrypted_in_cluster(root: Map) -> bool:
    """Return True if the object `root` must keep its ciphertext, because a program in the cluster decrypts it."""
    return tree.get(root, "metadata", "annotations", KEEP_ANNOTATION) == "keep" or _is_decrypted_by_operator(root)


def validate_plaintext(node: Node, label: str, is_file: bool = False) -> None:
    """Raise if the text or tree `node` contains ciphertext. `label` names it, and with `is_file` is its path."""
    for path in find_ciphertext(node):
        location = f", at {format_pointer(path)}" if path else ""
        error = EncryptedValueError(f"{label} is encrypted with SOPS{location}; {get_decrypt_advice(node)}")
        raise error.set_location(label) if is_file else error


def get_decrypt_advice(node: Node) -> str:
    """Return the remedy for the encrypted text or tree `node`. sops needs the MAC in the metadata."""
    for path in find_ciphertext(node):
        text = tree.get_text(tree.get_path(node, path))
        if path[-2:] == ("sops", "mac") or re.search(r"mac\W++ENC\[", text + _decode_base64(text)):
            return DECRYPT_ADVICE
    return NO_METADATA_ADVICE


def _is_decrypted_by_operator(mapping: Map) -> bool:
    """Return True for a custom resource such as SopsSecret, which several operators define in their own API groups."""
    return tree.get_text(mapping, "kind").endswith("SopsSecret") and "/" in tree.get_text(mapping, "apiVersion")


def _has_marker(yaml_text: str) -> bool:
    """Return False only if the unparsed `yaml_text` cannot contain ciphertext."""
    return _MARKER in yaml_text or any(marker in yaml_text for marker in _BASE64_MARKERS)


def _has_literal_ciphertext(text: str) -> bool:
    return _MARKER in text and re.search(_CIPHERTEXT, text) is not None


def _has_base64_ciphertext(encoded_text: str) -> bool:
    # The decoder skips characters outside the alphabet. Without any, a marker cannot be split.
    if not encoded_text.rstrip("=").strip(_BASE64_ALPHABET) and not _has_marker(encoded_text):
        return False
    return _has_literal_ciphertext(_decode_base64(encoded_text))


def _decode_base64(encoded_text: str) -> str:
    """Return the bytes of `encoded_text` as Latin-1, or an empty string if it is not base64."""
    try:
        return a2b_base64(f"{encoded_text}==".encode()).decode("latin-1")
    except ValueError:
        return ""
