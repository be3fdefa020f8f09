"""The JSON Schema files under `--schemas`, converted to the OpenAPI keywords that the validators read."""

import os
lazy import json
lazy from collections.abc import Sequence

from postrender.checks.names import is_subdomain
from postrender.core.errors import InputError, LimitError, UsageError
from postrender.core.file_io import read_text
from postrender.yamltree import tree
lazy from postrender.yamltree.types import Map, Node

_COPIED_KEYWORDS = ("default", "enum", "format", "nullable", "required")


class SchemaDirectories:
    """Directories with the layout `GROUP/kind_version.json`. The first that has a file is used."""

    def __init__(self, directories: Sequence[str]) -> None:
        for directory in (directory for directory in directories if not os.path.isdir(directory)):
            raise UsageError(f"--schemas: {directory} is not a directory")
        self._directories = directories

    def find_schema(self, group: str, version: str, kind: str) -> Map:
        """Return the schema of `kind` in `group` and `version`, or {} if no directory has one."""
        # The names come from a manifest, and must not select a file outside the directories.
        if is_subdomain(group) and version.isalnum() and kind.isalnum():
            for directory in self._directories:
                if os.path.isfile(path := os.path.join(directory, group, f"{kind.lower()}_{version}.json")):
                    return _read_schema(path)
        return {}


def _read_schema(path: str) -> Map:
    try:
        root = json.loads(read_text(path))
        schema = _Converter(root, path).convert_node(root)
    except json.JSONDecodeError as error:
        raise InputError(f"{path}:{error.lineno}: invalid JSON: {error.msg}") from None
    except ValueError:
        raise LimitError(f"{path}: an integer in the schema has too many digits") from None
    except RecursionError:
        raise LimitError(f"{path}: the schema or its chain of $ref is nested too deeply") from None
    if not isinstance(root, dict):
        raise InputError(f"{path}: a schema must be a mapping, not {tree.describe_type(root)}")
    # A schema that constrains nothing in the keywords that are evaluated counts as missing.
    return schema if schema.get("properties") else {}


class _Converter:
    def __init__(self, root: Map, path: str) -> None:
        self._root = root
        self._path = path
        self._schemas_by_reference: dict[str, Map] = {}

    def convert_node(self, node: Node) -> Map:
        if not isinstance(node, dict):
            return {}
        if isinstance(reference := node.get("$ref"), str):
            return self._resolve_reference(reference)
        if len(parts := tree.get_list(node, "allOf")) == 1 and "type" not in node:
            return self.convert_node(parts[0])
        schema = {key: node[key] for key in node if key in _COPIED_KEYWORDS or key.startswith("x-kubernetes-")}
        schema |= _convert_type(node)
        if "items" in node:
            schema["items"] = self.convert_node(node["items"])
        schema["properties"] = {key: self.convert_node(item) for key, item in tree.get_map(node, "properties").items()}
        # Unlike a CRD, JSON Schema allows unknown fields by default.
        additional = True if "patternProperties" in node else node.get("additionalProperties", True)
        schema["additionalProperties"] = self.convert_node(additional) if isinstance(additional, dict) else additional
        return schema

    def _resolve_reference(self, reference: str) -> Map:
        if reference not in self._schemas_by_reference:
            base, *keys = (key.replace("~1", "/").replace("~0", "~") for key in reference.split("/"))
            if base != "#" or (target := tree.get(self._root, *keys)) is None:
                raise InputError(f"{self._path}: the $ref {reference!r} is not in this file; use a standalone schema")
            # The entry exists before the conversion, so that a recursive schema refers to itself.
            schema = self._schemas_by_reference[reference] = {}
            schema.update(self.convert_node(target))
        return self._schemas_by_reference[reference]


def _convert_type(node: Map) -> Map:
    """Return the OpenAPI keywords for the `type` of `node`, which may be a list or come from `oneOf` or `anyOf`."""
    alternatives = [node] if "type" in node else tree.get_list(node, "oneOf") or tree.get_list(node, "anyOf")
    names = {
        tree.get_text(name) for item in alternatives for name in tree.get_list(item, "type") or [tree.get(item, "type")]
    }
    keywords: Map = {"nullable": True} if "null" in names else {}
    if (names := names - {"null"}) == {"integer", "string"}:
        keywords["x-kubernetes-int-or-string"] = True
    elif len(names) == 1 and "" not in names:
        keywords["type"] = names.pop()
    return keywords
