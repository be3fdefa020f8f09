"""The formats of the files that sops writes, and the pairing of their encrypted values with the plaintext."""

import json
import re
from collections.abc import Callable

from postrender.core.errors import CommandError
from postrender.manifest.ciphertext import is_encrypted_value
from postrender.yamltree import tree
from postrender.yamltree.types import Node

type ValueTracker = Callable[[Node], Node]
"""A function that records a decrypted value, and returns that value or its canary."""

_FORMAT_BY_SUFFIX = {
    ".yaml": "yaml",
    ".yml": "yaml",
    ".json": "json",
    ".dockerconfigjson": "json",
    ".env": "dotenv",
    ".ini": "ini",
}
_METADATA_PATTERN_BY_FORMAT = {
    "dotenv": rb"(?m)^sops_mac=ENC\[",
    "ini": rb"(?m)^\[sops\]\r?$",
    "yaml": rb"""(?m)^["']?sops["']?:""",
}
_ASSIGNMENT = re.compile(r"([^=#;]+=[ \t]*)(.*)")


def get_format_for_name(name: str) -> str:
    """Return the format that sops and Flux assume for the file or Secret key `name`."""
    return next((item for suffix, item in _FORMAT_BY_SUFFIX.items() if name.endswith(suffix)), "binary")


def normalize_file(data: bytes) -> bytes:
    """Return the encrypted file `data` without a byte order mark or CRLF line ends, which sops never writes."""
    return data.removeprefix("\ufeff".encode()).replace(b"\r\n", b"\n")


def detect_format(data: bytes, name: str) -> str:
    """Return the format of the file `data` if sops wrote it, or else an empty string."""
    if b"sops" not in data or b"ENC[" not in data:
        return ""
    data = normalize_file(data)
    try:
        root = json.loads(data)
    except ValueError, RecursionError:
        return next((item for item, pattern in _METADATA_PATTERN_BY_FORMAT.items() if re.search(pattern, data)), "")
    if not get_mac(root):
        return ""
    # sops stores a binary file as JSON, so only `name` distinguishes it from JSON with the single key `data`.
    is_binary = root.keys() == {"data", "sops"} and isinstance(root["data"], str)
    return "binary" if is_binary and get_format_for_name(name) != "json" else "json"


def get_mac(root: Node) -> str:
    """Return the MAC in the document `root`, or an empty string. The documents of one file have the same MAC."""
    return tree.get_text(root, "sops", "mac")


def create_output_error() -> CommandError:
    return CommandError(
        "the output of sops does not have the structure of the file; check which `sops` program is on PATH",
    )


def merge_plaintext(encrypted: Node, plaintext: Node, track_value: ValueTracker) -> Node:
    """Return `encrypted` with each encrypted value replaced by the tracked value at the same path in `plaintext`."""
    if isinstance(encrypted, dict):
        if not isinstance(plaintext, dict):
            raise create_output_error()
        pairs = [(key, merge_plaintext(encrypted[key], plaintext.get(key), track_value)) for key in encrypted]
        return tree.set_items(encrypted, pairs)
    if isinstance(encrypted, list):
        # sops stores a comment in a list as an item.
        items = [item for item in encrypted if not (is_encrypted_value(item) and item.endswith("type:comment]"))]
        if not isinstance(plaintext, list) or len(plaintext) != len(items):
            raise create_output_error()
        return [merge_plaintext(*pair, track_value) for pair in zip(items, plaintext, strict=True)]
    if not is_encrypted_value(encrypted):
        return encrypted
    if plaintext is None or isinstance(plaintext, tree.COLLECTIONS) or plaintext == encrypted:
        raise create_output_error()
    return track_value(plaintext)


def merge_plaintext_lines(encrypted_text: str, plaintext: str, track_value: ValueTracker) -> str:
    """Return `plaintext`, a dotenv or INI file, with each value that `encrypted_text` does not show tracked."""
    encrypted_lines = [
        line for line in f"\n{encrypted_text}".partition("\n[sops]\n")[0].split("\n") if not line.startswith("sops_")
    ]
    assignments = [match for line in encrypted_lines if (match := _ASSIGNMENT.fullmatch(line))]
    expected_keys = {match[1].rstrip(" \t=") for match in assignments if is_encrypted_value(match[2])}
    public_lines, lines, keys = set(encrypted_lines), [], set()
    for line in plaintext.split("\n"):
        match = _ASSIGNMENT.fullmatch(line)
        if line in public_lines or line.startswith(("#", ";")):
            lines.append(line)
        elif match and (key := match[1].rstrip(" \t=")) in expected_keys:
            keys.add(key)
            lines.append(match[1] + track_value(match[2]))
        else:
            lines.append(track_value(line))
    if keys != expected_keys:
        raise create_output_error()
    return "\n".join(lines)


def validate_binary_plaintext(data: bytes, plaintext: bytes) -> None:
    """Raise unless `plaintext` has the length of the ciphertext in the binary file `data`, as AES-GCM requires."""
    match = re.search(r"data:([\w+/=]*),", json.loads(data)["data"])
    if match and len(match[1].rstrip("=")) * 3 // 4 != len(plaintext):
        raise create_output_error()
