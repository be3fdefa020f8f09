"""Sprig's functions for JSON, base64 and checksums, and Helm's parsers of YAML and JSON."""

import base64
import hashlib
import json
import zlib

from postrender.core.errors import PostrenderError
from postrender.gotemplate.serialization import encode_json
from postrender.gotemplate.signatures import Function, FunctionTable
from postrender.gotemplate.values import Value, convert_data, decode_string, encode_string
from postrender.yamltree.json_values import to_json_value
from postrender.yamltree.parse import parse_all


def parse_json(text: str) -> Value:
    try:
        return convert_data(json.loads(text), float)
    except ValueError, RecursionError, OverflowError:
        raise ValueError("the text is not valid JSON") from None


def parse_yaml(text: str) -> Value:
    try:
        return convert_data(to_json_value(next(iter(parse_all(text)), None)), float)
    except PostrenderError:
        raise ValueError("the text is not valid YAML") from None


def require_container(value: Value, container_type: type) -> Value:
    """Return `value`, which must have `container_type`. Helm would return the error message as data instead."""
    if value is not None and not isinstance(value, container_type):
        raise ValueError(f"only a {'list' if container_type is list else 'mapping'} is supported")
    return value or container_type()


def _decode_base64(text: str) -> str:
    try:
        return decode_string(base64.b64decode(text.replace("\n", "").replace("\r", ""), validate=True))
    except ValueError:
        raise ValueError("the text is not valid base64") from None  # Sprig would return its error as the result.


def _create_hash_function(algorithm: str) -> Function:
    return Function("string", lambda text: hashlib.new(algorithm, encode_string(text)).hexdigest())


FUNCTIONS: FunctionTable = {
    "toJson": Function("any", encode_json, is_deep=True),
    "toPrettyJson": Function("any", lambda value: encode_json(value, indent="  "), is_deep=True),
    "toRawJson": Function("any", lambda value: encode_json(value, escapes_html=False), is_deep=True),
    "fromJson": Function("string", parse_json),
    "b64enc": Function("string", lambda text: base64.b64encode(encode_string(text)).decode()),
    "b64dec": Function("string", _decode_base64),
    "b32enc": Function("string", lambda text: base64.b32encode(encode_string(text)).decode()),
    "sha1sum": _create_hash_function("sha1"),
    "sha256sum": _create_hash_function("sha256"),
    "adler32sum": Function("string", lambda text: str(zlib.adler32(encode_string(text)))),
}
