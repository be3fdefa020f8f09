"""The validator for an object's schema: unknown and required fields, types, enums, duplicate list keys and formats."""

lazy from collections import Counter
lazy from collections.abc import Iterator

from postrender.checks import formats
from postrender.checks.schemas import SchemaIndex, get_builtin_schema, resolve_schema
from postrender.checks.violations import add_item_keys, collect_diagnostics, has_only_metadata_changes, is_placeholder
from postrender.core.errors import format_suggestion
from postrender.yamltree import tree
from postrender.yamltree.parse import YamlError
from postrender.yamltree.scalars import Quoted, SingleQuoted, get_scalar_value
lazy from postrender.checks.suggestions import suggest_field
lazy from postrender.checks.validation import ValidationInput
lazy from postrender.checks.version_hints import describe_other_versions
lazy from postrender.checks.violations import Violation
lazy from postrender.core.diagnostics import Diagnostic
lazy from postrender.core.kube_version import KubeVersion
lazy from postrender.yamltree.types import Map, Node, Path

_TYPES: dict[str, tuple[str, tuple[type, ...]]] = {
    "object": ("a mapping", (dict,)),
    "array": ("a list", (list,)),
    "string": ("a string", (str,)),
    "boolean": ("true or false", (bool,)),
    "integer": ("an integer", (int,)),
    "number": ("a number", (int, float)),
    "int-or-string": ("an integer or a string", (int, str)),
    "quantity": ("a quantity, such as 500m or 1Gi", (int, float, str)),
}
# The built-in scalar types that accept every value of a class. Most fields have one of them.
_UNRESTRICTED_CLASSES: dict[str, tuple[type, ...]] = {
    "string": (str, Quoted, SingleQuoted),
    "boolean": (bool,),
    "int32": (int,),
    "int64": (int,),
    "int-or-string": (int, str),
}


def validate(validation_input: ValidationInput) -> Iterator[Diagnostic]:
    # The unverified parse of a CRD is sufficient to accept an object, but not to reject an object.
    try:
        if not validation_input.find_schema and not any(
            _validate_against(SchemaIndex(validation_input, skip_verification=True), validation_input)
        ):
            return
    except YamlError:
        pass
    yield from _validate_against(SchemaIndex(validation_input, skip_verification=False), validation_input)


def _validate_against(schemas: SchemaIndex, validation_input: ValidationInput) -> Iterator[Diagnostic]:
    cache = _VisitCache()

    def find_violations(baseline: Map, root: Map) -> list[Violation]:
        schema = schemas.get_schema(root, has_only_metadata_changes(baseline, root))
        visitor = _SchemaVisitor(root, schema, validation_input.kube_version, cache)
        visitor.visit_kind(baseline)
        visitor.visit_node(baseline or None, root, schema, ())
        return [(add_item_keys(root, path), message) for path, message in visitor.violations]

    return collect_diagnostics(validation_input, find_violations)


class _VisitCache:
    """The results that the traversals of several objects share."""

    def __init__(self) -> None:
        self.suggestions: dict[object, str] = {}
        self.valid_nodes: dict[tuple[int, int, bool], tuple[Node, Map]] = {}
        """Each added node that is valid, with its schema. The key has their `id`s, so the value keeps both alive."""


class _SchemaVisitor:
    """A traversal of one object that visits only the nodes that differ from the baseline."""

    def __init__(self, root: Map, schema: Map, kube_version: KubeVersion | None, cache: _VisitCache) -> None:
        self._cache = cache
        self._root = root
        self._schema = schema
        self._kube_version = kube_version
        self.violations: list[Violation] = []

    def visit_kind(self, baseline: Map) -> None:
        """Report a kind that differs from that of `baseline`, and that only other Kubernetes versions have."""
        if (
            self._kube_version
            and any(baseline.get(key) != self._root.get(key) for key in ("apiVersion", "kind"))
            and not get_builtin_schema(self._root, self._kube_version)
            and (message := self._describe_other_versions("the kind", ()))
        ):
            self.violations.append((("kind",), message))

    def _describe_other_versions(self, subject: str, path: Path, enum_value: Node = None) -> str:
        clause = self._kube_version and describe_other_versions(self._root, path, self._kube_version, enum_value)
        return f"{subject} {clause}" if clause else ""

    def visit_node(self, old: Node, new: Node, schema: Map, path: Path, allows_unknown: bool = False) -> None:
        """Validate the node `new` at `path`, which was `old` in the baseline.

        `allows_unknown` is True below a node that preserves unknown fields, where server-side apply accepts them too.
        """
        if new is None or new is old or (isinstance(new, str) and is_placeholder(new)):
            return
        # An entry adds the same node to many objects. Only the rules for top-level fields depend on the path.
        if old is not None or not isinstance(new, tree.COLLECTIONS) or len(path) < 2 or path[0] == "status":
            self._visit_changed_node(old, new, schema, path, allows_unknown)
        elif (key := (id(new), id(schema), allows_unknown)) not in self._cache.valid_nodes:
            violation_count = len(self.violations)
            self._visit_changed_node(old, new, schema, path, allows_unknown)
            if len(self.violations) == violation_count:
                self._cache.valid_nodes[key] = new, schema

    def _visit_changed_node(self, old: Node, new: Node, schema: Map, path: Path, allows_unknown: bool) -> None:
        schema = resolve_schema(schema)
        allows_unknown = allows_unknown or bool(schema.get("x-kubernetes-preserve-unknown-fields"))
        if message := _check_type(get_scalar_value(new), schema):
            if type(old) is not type(new) or not (isinstance(new, tree.COLLECTIONS) or tree.is_equal(old, new)):
                self.violations.append((path, message))
        elif isinstance(new, dict):
            self._visit_mapping(old if isinstance(old, dict) else None, new, schema, path, allows_unknown)
        elif isinstance(new, list):
            self._visit_list(tree.get_list(old), new, schema, path, allows_unknown)
        elif old is None or not tree.is_equal(old, new):
            if message := _check_enum(new, schema):
                self.violations.append((path, self._describe_other_versions("the value", path, new) or message))
            elif message := formats.check_value_format(new, schema):
                self.violations.append((path, message))

    def _visit_mapping(self, old: Map | None, new: Map, schema: Map, path: Path, allows_unknown: bool) -> None:
        properties, additional_schema = schema.get("properties"), schema.get("additionalProperties")
        properties = properties if isinstance(properties, dict) else {}
        changed = tree.get_changed_keys(old, new) if old else new.keys()
        for key in changed:
            field = properties.get(key, additional_schema)
            if not isinstance(field, dict):
                is_allowed = allows_unknown or additional_schema or "type" not in schema or is_placeholder(key)
                if not is_allowed and key not in (old or ()):
                    message = self._describe_other_versions("the field", (*path, key))
                    self.violations.append(((*path, key), message or f"unknown field{self._get_suggestion(path, key)}"))
                continue
            value, old_value = new[key], old.get(key) if old else None
            if value is None:
                if _rejects_null(field) and (key not in (old or ()) or old_value is not None):
                    self.violations.append(((*path, key), "cannot be null; remove it"))
                continue
            count = len(self.violations)
            if type(value) not in _UNRESTRICTED_CLASSES.get(str(field.get("$ref")), ()):
                self.visit_node(old_value, value, field, (*path, key), allows_unknown and key != "metadata")
            if key in formats.FORMATTED_FIELDS and count == len(self.violations):
                self.violations += formats.check_field_format(
                    str(schema.get("name")), old_value, value, (*path, key), self._root, self._kube_version
                )
        for key in tree.get_list(schema, "required") if schema.get("required") and path[:1] != ("status",) else ():
            is_missing = isinstance(key, str) and (key not in new or (key in changed and new[key] is None))
            if (
                is_missing
                and (old is None or old.get(key) is not None)
                and "default" not in tree.get_map(properties, key)
            ):
                self.violations.append((path, f"the required field {key!r} is missing; add it"))

    def _get_suggestion(self, path: Path, key: str) -> str:
        cache_key = (self._root.get("kind"), key, *(part for part in path if isinstance(part, str)))
        if cache_key not in self._cache.suggestions:
            self._cache.suggestions[cache_key] = suggest_field(self._schema, path, key)
        return self._cache.suggestions[cache_key]

    def _visit_list(self, old: list[Node], new: list[Node], schema: Map, path: Path, allows_unknown: bool) -> None:
        item_schema = tree.get_map(schema, "items")
        old_ids = set(map(id, old))
        changed = [(index, item) for index, item in enumerate(new) if id(item) not in old_ids]
        new_ids = set(map(id, new))
        unshared_items = {index: item for index, item in enumerate(old) if id(item) not in new_ids}
        replaced_items = _ReplacedItems(unshared_items) if unshared_items else None
        for index, item in changed:
            old_item = replaced_items.find_old_item(index, item) if replaced_items else None
            self.visit_node(old_item, item, item_schema, (*path, index), allows_unknown)
            if item is None and (_rejects_null(item_schema) or schema.get("x-kubernetes-list-type") in ("map", "set")):
                self.violations.append(((*path, index), "cannot be null; remove it"))
        if len(new) > 1 and (changed or len(new) > len(old)) and (counts := _count_duplicate_keys(new, schema)):
            old_counts = _count_duplicate_keys(old, schema)
            for identity in (identity for identity in counts if counts[identity] > old_counts.get(identity, 1)):
                self.violations.append((path, f"two items have {identity}; change the one that is there, or remove it"))


class _ReplacedItems:
    """The items of an old list that the new list does not share, by index. Each may be a new item's old version."""

    def __init__(self, items: dict[int, Node]) -> None:
        self._items = items
        self._by_name = {name: index for index, item in items.items() if (name := tree.get_text(item, "name"))}

    def find_old_item(self, index: int, item: Node) -> Node:
        """Return the old version of `item`, matched by name, then by equality, then by `index`."""
        name = tree.get_text(item, "name")
        if name not in self._by_name and self._items and not tree.is_equal(self._items.get(index), item):
            old_indexes = list(self._items)[:100]
            index = next((old_index for old_index in old_indexes if tree.is_equal(self._items[old_index], item)), index)
        return self._items.get(self._by_name.get(name, index))


def _check_type(value: Node, schema: Map) -> str:
    """Return the message for a `value` that does not have the type of `schema`, or "" if the type is valid."""
    name = str(schema.get("type"))
    if schema.get("x-kubernetes-int-or-string"):
        name = "quantity" if schema.get("format") == "quantity" else "int-or-string"
    expected_type, classes = _TYPES.get(name, ("", ()))
    if type(value) in classes:
        return ""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if not classes or (isinstance(value, classes) and isinstance(value, bool) == (name == "boolean")):
        return ""
    hint = "; put it in quotes" if name == "string" and not isinstance(value, tree.COLLECTIONS) else ""
    if name == "array" and isinstance(value, dict):
        hint = "; put '- ' before each item"
    elif name in ("integer", "boolean") and isinstance(value, str) and (value.isdigit() or value in ("true", "false")):
        hint = "; take off the quotes"
    return (
        f"must be {expected_type}, not {'a fraction' if isinstance(value, float) else tree.describe_type(value)}{hint}"
    )


def _rejects_null(schema: Map) -> bool:
    """Return True if `schema` forbids null. Built-in types, which are `$ref`s, treat null as absent."""
    is_typed = "type" in schema or "x-kubernetes-int-or-string" in schema
    return is_typed and not schema.get("nullable") and "default" not in schema


def _check_enum(value: Node, schema: Map) -> str:
    allowed = tree.get_list(schema, "enum") if "enum" in schema else []
    if not allowed or (type(value) is str and value in allowed) or any(tree.is_equal(value, item) for item in allowed):
        return ""
    allowed_values = [word for word in map(tree.get_text, allowed) if word]
    return f"must be one of {', '.join(allowed_values)}{format_suggestion(tree.get_text(value), allowed_values)}"


def _count_duplicate_keys(items: list[Node], schema: Map) -> dict[str, int]:
    """Return the number of occurrences of each merge key that occurs more than once in `items`."""
    kind = schema.get("x-kubernetes-list-type")
    if kind not in ("map", "set"):
        return {}
    keys = tree.get_list(schema, "x-kubernetes-list-map-keys") if kind == "map" else []
    keys = [key for key in keys if isinstance(key, str)]
    properties = tree.get_map(resolve_schema(tree.get_map(schema, "items")), "properties")
    defaults = {key: tree.get_text(properties, key, "default") or ("TCP" if key == "protocol" else "") for key in keys}
    values = [
        tuple([tree.get_text(item, key) or defaults[key] for key in keys]) or (tree.get_text(item),)
        for item in items
        if keys or not isinstance(item, tree.COLLECTIONS)
    ]
    if len(set(values)) == len(values):
        return {}
    counts = Counter(
        "the " + " and ".join(f"{key} {text!r}" for key, text in zip(keys or ["value"], texts, strict=True))
        for texts in values
    )
    return {identity: count for identity, count in counts.items() if count > 1 and not is_placeholder(identity)}
