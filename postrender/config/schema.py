"""Validation of a config against a schema.

A schema is `str`, `bool`, `int`, `object` (any value), a tuple of allowed strings, a list of one item schema, an
`ObjectSchema`, `STRING_MAP`, or `MAPPING` (any mapping). `str` accepts any scalar and keeps its source text; `TEXT` and
`TEXT_MAP` accept only strings.
"""

lazy from collections.abc import Callable
lazy from typing import Any

from postrender.core.errors import ConfigError, format_suggestion
from postrender.yamltree import tree
from postrender.yamltree.parse import LocatedMap
from postrender.yamltree.scalars import get_scalar_text, get_scalar_value
lazy from postrender.core.origin import Origin
lazy from postrender.yamltree.types import Map, Node

STRING_MAP = dict
MAPPING = sentinel("MAPPING")
TEXT = sentinel("TEXT")
TEXT_MAP = sentinel("TEXT_MAP")


class CompactedList(list["Node"]):
    """A list without its null items. `indexes` has the index of each other item in the config's text."""

    def __init__(self, items: list[Node], indexes: list[int]) -> None:
        super().__init__(items)
        self.indexes = indexes


class ObjectSchema:
    """The schema of a mapping with named `fields`. `unsupported_fields` maps a rejected field to advice.

    Any other field is an error, unless `on_unknown_field` is set: that is called with the field's name, this schema and
    the field's origin.
    """

    def __init__(
        self,
        fields: Map,
        required: tuple[str, ...] = (),
        unsupported_fields: dict[str, str] | None = None,
        on_unknown_field: Callable[[str, ObjectSchema, Origin], None] | None = None,
    ) -> None:
        self.on_unknown_field = on_unknown_field
        self.fields = fields
        self.required = required
        self.unsupported_fields = unsupported_fields or {}


def get_line(mapping: Node, key: str = "") -> int:
    """Return the line number of `key` in `mapping`, or else of `mapping`; 0 if `mapping` is not from a file."""
    return mapping.lines.get(key, mapping.line) if isinstance(mapping, LocatedMap) else 0


def is_path(entry: Node) -> bool:
    """Return True if `entry` is a file path and not inline YAML. Some lists accept both."""
    return isinstance(entry, str) and "\n" not in entry and not entry.startswith("{")


def validate_node(node: Node, schema: Any, source: Origin, line: int = 0, label: str = "") -> Node:
    """Return `node` with its scalars converted to the types of `schema` and its null fields removed.

    An error names `source`, the field path `label`, and `line` if `node` has no line number.
    """
    if type(node) is str and (schema is TEXT or schema is str):
        return node
    line = get_line(node) or line
    if schema is object or (schema is MAPPING and isinstance(node, dict)):
        return node
    if isinstance(schema, ObjectSchema) and isinstance(node, dict):
        return _validate_object(node, schema, source, line, label)
    if isinstance(schema, list) and isinstance(node, list):
        items = [(index, item) for index, item in enumerate(node) if item is not None]
        values = [validate_node(item, schema[0], source, line, f"{label}[{index}]") for index, item in items]
        return values if len(values) == len(node) else CompactedList(values, [index for index, _ in items])
    if schema in (STRING_MAP, TEXT_MAP) and isinstance(node, dict):
        value_schema, result = str if schema is STRING_MAP else TEXT, LocatedMap()
        result.line, result.lines = line, {key: get_line(node, key) for key in node}
        result.update(
            (str(key), validate_node(node[key], value_schema, source, result.lines[key], f"{label}.{key}"))
            for key in node
        )
        return result
    if (schema is str and not isinstance(node, tree.COLLECTIONS)) or (schema is TEXT and isinstance(node, str | None)):
        return get_scalar_text(node)
    value = get_scalar_value(node)
    if schema is int and isinstance(value, float) and value.is_integer():
        return int(value)
    if type(value) is schema or (isinstance(schema, tuple) and value in schema):
        return value
    if isinstance(schema, tuple):
        message = (
            f"must be one of {', '.join(schema)}{format_suggestion(value, schema) if isinstance(value, str) else ''}"
        )
    else:
        type_names = {str: "a string", TEXT: "a string", bool: "true or false", int: "an integer"}
        expected_type = "a list" if isinstance(schema, list) else type_names.get(schema, "a mapping")
        message = f"must be {expected_type}, not {tree.describe_type(node)}"
        message += "; put it in quotes" if schema is TEXT and not isinstance(node, tree.COLLECTIONS) else ""
    raise ConfigError(message).add_context(source.create_child(line, label))


def _resolve_field(key: str, value: Node, schema: ObjectSchema, validated_fields: Map, origin: Origin) -> str:
    """Return the field of `schema` that `key` names. Raise if it is unknown, unsupported or in `validated_fields`."""
    if key not in schema.fields:
        # kustomize reads field names in any case.
        key = next((name for name in (*schema.fields, *schema.unsupported_fields) if name.lower() == key.lower()), key)
    message = ""
    if key in schema.unsupported_fields and value:
        message = f"`{key}` is not supported: {schema.unsupported_fields[key]}"
    elif key not in schema.fields and key not in schema.unsupported_fields and schema.on_unknown_field:
        schema.on_unknown_field(key, schema, origin)
    elif key not in schema.fields and key not in schema.unsupported_fields:
        hint = format_suggestion(key, schema.fields) or f"; the fields are {', '.join(schema.fields)}"
        message = f"unknown field {key!r}{hint}"
    elif key in validated_fields:
        message = f"`{key}` is set twice"
    if message:
        raise ConfigError(message).add_context(origin)
    return key


def _validate_object(node: Map, schema: ObjectSchema, source: Origin, line: int, label: str) -> Map:
    result = LocatedMap()
    result.line, result.lines = line, {}
    key_lines = node.lines if isinstance(node, LocatedMap) else {}
    for key, value in node.items():
        key_line = key_lines.get(key) or line
        if key not in schema.fields or key in schema.unsupported_fields or key in result:
            key = _resolve_field(key, value, schema, result, source.create_child(key_line, label))
        if value is not None and key in schema.fields:
            result[key] = validate_node(value, schema.fields[key], source, key_line, f"{label}.{key}" if label else key)
            result.lines[key] = key_line
    for key in schema.required:
        if result.get(key) in (None, ""):
            raise ConfigError(f"`{key}` is missing").add_context(source.create_child(line, label))
    return result
