"""Write postrender/config/postrender.schema.json from the schemas that configs are validated against.

Usage: python -m scripts.generate_schema
"""

import json
from pathlib import Path
from typing import Any

import yaml

from postrender.config.fields import KUSTOMIZATION
from postrender.config.schema import MAPPING, STRING_MAP, ObjectSchema

_SCRIPTS_DIRECTORY = Path(__file__).resolve().parent
_DESCRIPTIONS_PATH = _SCRIPTS_DIRECTORY / "schema_descriptions.yaml"
# Where a string is expected, any scalar is accepted as its raw text.
_STRING = {"type": ["string", "number", "boolean"]}
_SCALARS = {str: _STRING, bool: {"type": "boolean"}, int: {"type": "integer"}, object: {}, MAPPING: {"type": "object"}}


def _convert_to_json_schema(schema: Any) -> Any:
    if isinstance(schema, ObjectSchema):
        properties = {name: _convert_to_json_schema(field) for name, field in schema.fields.items()}
        required = {"required": list(schema.required)} if schema.required else {}
        return {"type": "object", "properties": properties, **required, "additionalProperties": False}
    if isinstance(schema, list):
        return {"type": "array", "items": _convert_to_json_schema(schema[0])}
    if isinstance(schema, tuple):
        return {"enum": list(schema)}
    return {"type": "object", "additionalProperties": _STRING} if schema is STRING_MAP else _SCALARS[schema]


def _add_descriptions(schema: Any, path: tuple[str, ...], descriptions: dict[str, str]) -> None:
    """Give each field under `schema`, which is at `path`, the description with the longest matching key."""
    if "items" in schema:
        _add_descriptions(schema["items"], path, descriptions)
    for name, field in schema.get("properties", {}).items():
        field_path = (*path, name)
        keys = [".".join(field_path[start:]) for start in range(len(field_path))]
        if (key := next(filter(descriptions.__contains__, keys), None)) is None:
            raise ValueError(f"{_DESCRIPTIONS_PATH.name} has no description for {keys[0]}")
        schema["properties"][name] = {"description": descriptions[key], **field}
        _add_descriptions(field, field_path, descriptions)


def generate_schema() -> Any:
    config = _convert_to_json_schema(KUSTOMIZATION)
    renderer = {
        "type": "object",
        "properties": {"kustomize": {"allOf": [{"$ref": "#"}]}},
        "additionalProperties": False,
    }
    config["properties"]["postRenderers"] = {"type": "array", "items": renderer}
    _add_descriptions(config, ("$",), yaml.safe_load(_DESCRIPTIONS_PATH.read_text()))
    return {"$schema": "http://json-schema.org/draft-07/schema#", "title": "postrender config", **config}


if __name__ == "__main__":
    target = _SCRIPTS_DIRECTORY.parent / "postrender" / "config" / "postrender.schema.json"
    target.write_text(json.dumps(generate_schema(), indent=1) + "\n")
