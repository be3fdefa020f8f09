"""The schema of an object: from the table of built-in kinds, or from an available CRD.

Both are OpenAPI schemas, which need to contain only the keywords that the validators read.
"""

from functools import cache
lazy from collections.abc import Iterable, Iterator

from postrender.checks.builtin_schemas import KINDS_BLOCK, get_block
from postrender.yamltree import tree
from postrender.yamltree.lazy_parser import parse_unverified
lazy from postrender.checks.validation import ValidationInput
lazy from postrender.core.kube_version import KubeVersion
lazy from postrender.manifest.resource import Resource
lazy from postrender.yamltree.types import Map

_UNCONSTRAINED: Map = {"x-kubernetes-preserve-unknown-fields": True}
_OBJECT_FIELDS = {
    "apiVersion": {"type": "string"},
    "kind": {"type": "string"},
    "metadata": {"$ref": "meta.v1.ObjectMeta"},
}
_PRIMITIVE_TYPES: dict[str, Map] = {
    "any": _UNCONSTRAINED,
    "int-or-string": {"x-kubernetes-int-or-string": True},
    "quantity": {"x-kubernetes-int-or-string": True, "format": "quantity"},
    "byte": {"type": "string", "format": "byte"},
    **{name: {"type": "integer", "format": name} for name in ("int32", "int64")},
    **{name: {"type": name} for name in ("boolean", "number", "string")},
}


def resolve_schema(schema: Map) -> Map:
    """Expand `schema` if it is a `$ref` to the built-in table or describes an embedded resource."""
    if isinstance(schema.get("$ref"), str):
        return _parse_builtin_type(schema["$ref"], schema.get("kubeVersion"))
    return _add_object_fields(schema) if schema.get("x-kubernetes-embedded-resource") else schema


def get_builtin_schema(root: Map, version: KubeVersion | None) -> Map:
    """Return the schema of the object `root` in `version`, or {} if that version has no such built-in kind."""
    name = get_block(KINDS_BLOCK, version).get(f"{tree.get_text(root, 'apiVersion')} {tree.get_text(root, 'kind')}")
    return _parse_builtin_type(name, version) if name else {}


@cache
def _parse_builtin_type(notation: str, version: KubeVersion | None) -> Map:
    """Convert `notation`, a type in the notation that builtin_schemas.py describes, to OpenAPI."""
    if notation in _PRIMITIVE_TYPES:
        return _PRIMITIVE_TYPES[notation]
    if notation.startswith("{}"):
        return {"type": "object", "additionalProperties": {"$ref": notation[2:], "kubeVersion": version}}
    if notation.startswith("("):
        return {"type": "string", "enum": ["", *notation[1:-1].split("|")]}
    if notation.startswith("["):
        keys, _, items = notation[1:].replace("+]", "]").partition("]")
        return {
            "type": "array",
            "items": {"$ref": items, "kubeVersion": version},
            "x-kubernetes-list-type": "set" if keys == "=" else "map" if keys else "atomic",
            "x-kubernetes-list-map-keys": keys.split(","),
        }
    fields = get_block(notation, version)
    return {
        "type": "object",
        "name": notation,
        "properties": {name.rstrip("!"): {"$ref": fields[name], "kubeVersion": version} for name in fields},
        "required": [name[:-1] for name in fields if name.endswith("!")],
    }


def _add_object_fields(schema: Map) -> Map:
    return {**schema, "properties": tree.set_items(tree.get_map(schema, "properties"), _OBJECT_FIELDS.items())}


class SchemaIndex:
    """The schemas by API version and kind. `skip_verification` parses CRDs with the faster, unverified parser."""

    def __init__(self, validation_input: ValidationInput, skip_verification: bool) -> None:
        self._skip_verification = skip_verification
        self._input = validation_input
        self._custom_schemas: dict[tuple[str, str], Map] = {}
        self._crds: list[Resource] | None = None

    def get_schema(self, root: Map, metadata_only: bool) -> Map:
        """Return the schema of the object `root`. For an unknown kind, only `metadata` is constrained."""
        if schema := get_builtin_schema(root, self._input.kube_version) or get_builtin_schema(root, None):
            return schema
        key = (tree.get_text(root, "apiVersion"), tree.get_text(root, "kind"))
        if metadata_only or "/" not in key[0]:
            return _add_object_fields(_UNCONSTRAINED)
        if key not in self._custom_schemas:
            self._custom_schemas[key] = _add_object_fields(self._find_crd_schema(*key) or _UNCONSTRAINED)
        return self._custom_schemas[key]

    def _find_crd_schema(self, api_version: str, kind: str) -> Map:
        if self._input.find_schema:
            return self._input.find_schema(api_version, kind)
        if self._crds is None:
            # The CRDs in the result take precedence, as the config may have added a field to them.
            candidates = [*self._input.resources, *(item for item, _ in self._input.removed)]
            candidates += self._input.list_crds()
            self._crds = [item for item in candidates if item.kind == "CustomResourceDefinition"]
        group, _, version = api_version.partition("/")
        for spec in iter_crd_specs(self._crds, group, kind, self._skip_verification):
            versions = (item for item in tree.get_list(spec, "versions") if tree.get(item, "name") == version)
            return tree.get_map(next(versions, None), "schema", "openAPIV3Schema")
        return {}


def iter_crd_specs(crds: Iterable[Resource], group: str, kind: str, skip_verification: bool = False) -> Iterator[Map]:
    """Yield the `spec` of each of `crds` that defines `kind` in `group`, and does not preserve unknown fields."""
    # A CRD is slow to parse, so those whose name starts with the kind are tried first.
    group_crds = [item for item in crds if item.id.name.partition(".")[2] == group]
    for crd in sorted(group_crds, key=lambda item: not item.id.name.startswith(kind.lower()[:-1])):
        spec = tree.get_map(parse_unverified(crd.root, "spec") if skip_verification else crd.root, "spec")
        if tree.get(spec, "names", "kind") == kind and tree.get(spec, "preserveUnknownFields") is not True:
            yield spec
