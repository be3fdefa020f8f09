"""YAML 1.1 booleans, such as `yes` and `off`, which kustomize parses as strings and Kubernetes as booleans."""

import re
lazy from datetime import datetime

from postrender.config.dialect import Dialect
from postrender.yamltree import tree
from postrender.yamltree.scalars import YAML11_BOOLEANS, PlainScalar, Quoted, RawScalar
lazy from postrender.patch.merge_keys import BOOLEAN_FIELDS
lazy from postrender.patch.merge_schema import STRING_MAPS
lazy from postrender.yamltree.types import Node

_TIMESTAMP = r"(?a)(\d{4})-(\d\d?)-(\d\d?)(?:([Tt]| +)(\d\d?):(\d\d?):(\d\d?)(\.\d+)?(Z|[-+]\d\d:\d\d)?)?"
_PUNCTUATION = b"\r\n,[]{}#:"
_NORMALIZATION_TABLE = bytes.maketrans(_PUNCTUATION + b"YESNOF", b"|" * len(_PUNCTUATION) + b"yesnof")


def quote_yaml11_booleans(node: Node, dialect: Dialect = Dialect.NATIVE, key: str = "", parent: str = "") -> Node:
    """Return `node` with its YAML 1.1 booleans quoted. `key` and `parent` are the last two keys of its path.

    `Dialect.NATIVE` keeps a boolean in a boolean field of Kubernetes, which would reject a string. `Dialect.FLUX` has
    no such exception, and also formats timestamps as kustomize does.
    """
    if isinstance(node, list):
        return tree.map_items(node, lambda item: quote_yaml11_booleans(item, dialect, "", key))
    if isinstance(node, dict):
        names = tree.filter_keys_by_source(
            node, _may_contain_boolean_or_date if dialect is Dialect.FLUX else _may_contain_boolean
        )
        node = tree.set_items(node, [(name, quote_yaml11_booleans(node[name], dialect, name, key)) for name in names])
        return tree.rename_keys(node, [(name, Quoted(name)) for name in tree.get_boolean_keys(node)])
    if type(node) is RawScalar and node.text in YAML11_BOOLEANS:
        return Quoted(node.text) if dialect is Dialect.FLUX or not _is_boolean_field(key, parent) else node
    return _format_timestamp(node) if dialect is Dialect.FLUX and type(node) is PlainScalar else node


def _is_boolean_field(key: str, parent: str) -> bool:
    return parent not in STRING_MAPS and key in BOOLEAN_FIELDS.split()


def _format_timestamp(text: str) -> str:
    """Return `text` as a quoted RFC 3339 timestamp if it is a valid YAML timestamp, or else unchanged."""
    match = re.fullmatch(_TIMESTAMP, text)
    if not match or (match[4] and bool(match[9]) == match[4].isspace()):
        return text
    try:
        year, month, day, hour, minute, second = (int(match[group] or 0) for group in (1, 2, 3, 5, 6, 7))
        timestamp = datetime(year, month, day, hour, minute, second)
    except ValueError:
        return text
    fraction, zone = (match[8] or "")[:10].rstrip("0").rstrip("."), match[9] or "Z"
    return Quoted(timestamp.isoformat() + fraction + ("Z" if zone[1:] == "00:00" else zone))


def _may_contain_boolean_or_date(text: str) -> bool:
    return re.search(r"-(?<=\d{4}-)\d\d?-\d", text) is not None or _may_contain_boolean(text)


def _may_contain_boolean(text: str) -> bool:
    # With all punctuation mapped to `|` and whitespace removed, the regex has a literal prefix, which is fast.
    normalized_text = b"|" + text.encode().translate(_NORMALIZATION_TABLE, b" \t")
    return re.search(rb"\|[-?]*(?:&[^|]*)?(?:y|n|yes|no|on|off)\|", normalized_text) is not None
