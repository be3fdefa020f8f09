"""`replacements`: a value copied from one object into others."""

from functools import partial

from postrender.config.dialect import Dialect
from postrender.config.fields import REPLACEMENT
from postrender.config.schema import validate_node
from postrender.core.errors import ConfigError, PostrenderError, UnmatchedEntryError
from postrender.core.origin import Origin
from postrender.kustomize import field_path
from postrender.manifest.metadata import ANNOTATIONS, stringify_annotations, stringify_values
from postrender.manifest.secrets import is_secret_path
from postrender.match.selector import ID_FIELDS, Selector, describe_target
from postrender.patch.merge_schema import STRING_MAPS
from postrender.yamltree import tree
from postrender.yamltree.scalars import YAML11_BOOLEANS, RawScalar, get_scalar_text, get_scalar_value, resolve_scalar
lazy from postrender.config.plan import Entry
lazy from postrender.config.reader import ConfigReader
lazy from postrender.kustomize.build_context import BuildContext
lazy from postrender.kustomize.resource_set import ResourceSet
lazy from postrender.manifest.resource import Resource
lazy from postrender.yamltree.types import Map, Node

_DEFAULT_PATH = "metadata.name"


def create_steps(field: str, entries: list[Entry]) -> list[ReplacementsStep]:
    return [ReplacementsStep(entry.origin, entry.owner.reader, [entry.value]) for entry in entries]


class ReplacementsStep:
    def __init__(self, origin: Origin, reader: ConfigReader, entries: list[Map]) -> None:
        """Store `entries`, each of which is a replacement or has the `path` of a file of replacements."""
        self.origin = origin
        self._reader = reader
        self._entries = entries

    def apply(self, resources: ResourceSet, context: BuildContext) -> None:
        for entry in self._entries:
            for replacement in self._read_replacements(entry) if "path" in entry else [entry]:
                if ("source" in replacement) == ("sourceValue" in replacement) or "targets" not in replacement:
                    raise ConfigError("a replacement needs `targets`, and either `source` or `sourceValue`")
                source = replacement.get("source")
                value = replacement["sourceValue"] if source is None else _get_source_value(source, resources, context)
                context.edits.inserted_values.append((self.origin, replacement.get("sourceValue")))
                for target in replacement["targets"]:
                    _apply_to_target(target, value, resources, self.origin, context, self._reader.dialect)

    def _read_replacements(self, entry: Map) -> list[Map]:
        if len(entry) > 1:
            raise ConfigError("give either `path` or the replacement itself")
        documents = self._reader.read_documents(entry["path"], records_lines=True)
        raw_replacements = [
            item for document in documents for item in (document if isinstance(document, list) else [document])
        ]
        substituted = self._reader.substitute_variables(raw_replacements, entry["path"]).get_value_for({})
        replacements: list[Map] = validate_node(
            substituted, [REPLACEMENT], Origin(self._reader.format_path(entry["path"]))
        )
        return replacements


def _get_source_value(source: Map, resources: ResourceSet, context: BuildContext) -> Node:
    """Return the value that `source` selects in `resources`."""
    group, version, kind, name, namespace = (source.get(field, "") for field in ID_FIELDS)
    matches = [
        resource
        for resource in resources.find_candidates(kind, name)
        if any(
            resource_id.has_type(group, version, kind)
            and name in ("", resource_id.name)
            and namespace in ("", resource_id.scope)
            for resource_id in resource.ids
        )
    ]
    if len({resource.id.key for resource in matches}) != 1:
        description = describe_target({field: source.get(field) for field in ID_FIELDS})
        raise UnmatchedEntryError(
            f"the source {description} must match one resource, not {', '.join(map(str, matches)) or 'none'}"
        )
    path = source.get("fieldPath") or _DEFAULT_PATH
    parts = field_path.split_field_path(path)
    # If a hook shares its id with a regular resource, prefer the latter, which stays in the cluster.
    resource = min(matches, key=lambda item: item.is_hook)
    value = field_path.read_field(resource.root, parts)
    if value is None and _was_created(resource, parts):
        value = ""  # An earlier replacement's empty string, which is written as a null.
    if value is None or (isinstance(value, tree.COLLECTIONS) and not value):
        raise UnmatchedEntryError(f"the source {resource} has nothing at {path}")
    options = source.get("options", {})
    if options.get("delimiter"):
        segments = _split_value(value, options)
        if not 0 <= options.get("index", 0) < len(segments):
            raise ConfigError(f"the source's `index` is outside the {len(segments)} parts of {path} in {resource}")
        value = segments[options.get("index", 0)]
    return context.secrets.track_value(value) if is_secret_path(resource.kind, parts) else value


def _was_created(resource: Resource, parts: list[str]) -> bool:
    """Return True if the build added the field at `parts` to `resource`."""

    def has_field(root: Map) -> bool:
        return bool(parts) and parts[-1] in tree.get_map(field_path.read_field(root, parts[:-1]))

    return has_field(resource.root) and not has_field(resource.original)


def _split_value(value: Node, options: Map) -> list[str]:
    if isinstance(value, tree.COLLECTIONS):
        raise ConfigError(f"`delimiter` requires a scalar, not {tree.describe_type(value)}")
    return get_scalar_text(value).split(options["delimiter"])


def _apply_to_target(
    target: Map, value: Node, resources: ResourceSet, origin: Origin, context: BuildContext, dialect: Dialect
) -> None:
    """Write `value` to the field paths of `target` in each resource that `target` selects."""
    options = target.get("options", {})
    size = tree.estimate_size(value)

    def create_writer(parts: list[str]) -> field_path.FieldWriter:
        is_string_map = tuple(parts[:-1]) == ANNOTATIONS or (
            dialect is not Dialect.FLUX and not STRING_MAPS.isdisjoint(parts[-2:-1])
        )

        def change(old: Node, is_new: bool) -> Node:
            context.growth.charge(size)
            result = _replace_value(old, is_new, value, options)
            # As in kustomize, an empty string leaves an unset field null, so the default applies.
            return None if old is None and result == "" and not is_string_map else result

        return field_path.FieldWriter(parts, options.get("create", False), change)

    writers = [
        (path, create_writer(field_path.split_field_path(path))) for path in target.get("fieldPaths") or [_DEFAULT_PATH]
    ]
    for resource in _select_resources(target, resources):
        context.matches.record_match(origin)
        resources.edit_resource(
            resource, origin, partial(_write_fields, writers=writers), updates_references=dialect is not Dialect.FLUX
        )


def _write_fields(root: Map, writers: list[tuple[str, field_path.FieldWriter]]) -> Node:
    result = root
    for path, writer in writers:
        try:
            result = writer.write(result)
        except PostrenderError as error:
            raise error.add_context(path) from None
    if not isinstance(result, dict):
        raise ConfigError("a field path cannot be empty")
    if labels := tree.get_map(result, "metadata", "labels"):
        changed_keys = tree.get_changed_keys(tree.get_map(root, "metadata", "labels"), labels)
        result = tree.set_path(result, ("metadata", "labels"), stringify_values(labels, changed_keys))
    return stringify_annotations(result, root)


def _select_resources(target: Map, resources: ResourceSet) -> list[Resource]:
    selector = Selector(target["select"])
    rejects = [(Selector(fields), {key for key in fields if fields[key]}) for fields in target.get("reject", ())]

    def is_rejected(resource: Resource) -> bool:
        # As in kustomize, a reject's id and its label selectors are each sufficient to reject.
        return any(
            (not keys.isdisjoint(ID_FIELDS) and any(map(reject.matches_id, resource.ids)))
            or (not keys.issubset(ID_FIELDS) and reject.matches_metadata(resource))
            for reject, keys in rejects
        )

    return [
        resource
        for resource in resources.find_candidates(selector.get_literal("kind"), selector.get_literal("name"))
        if any(map(selector.matches_id, resource.ids))
        and selector.matches_metadata(resource)
        and not is_rejected(resource)
    ]


def _replace_value(old: Node, is_new: bool, value: Node, options: Map) -> Node:
    """Return the result of replacing `old` with `value`. `is_new` is True if the field was just created.

    A scalar takes the type of `old` or, in a new field, the type that its text resolves to.
    """
    if options.get("delimiter"):
        segments, index = _split_value(old, options), options.get("index", 0)
        segments[max(index, 0) : max(index + 1, 0)] = [options["delimiter"].join(_split_value(value, options))]
        value = options["delimiter"].join(segments)
    if isinstance(old, tree.COLLECTIONS) or (old is None and isinstance(value, tree.COLLECTIONS)):
        return value
    if isinstance(value, tree.COLLECTIONS):
        raise ConfigError(f"cannot replace {tree.describe_type(old)} with {tree.describe_type(value)}")
    text = str(get_scalar_text(value))
    if isinstance(old, str) or (
        type(old) is RawScalar and old.text in YAML11_BOOLEANS and text not in ("true", "false")
    ):
        return text
    resolved = resolve_scalar(text) if text and text not in YAML11_BOOLEANS else text
    if old is not None and not is_new and tree.describe_type(resolved) != tree.describe_type(old):
        raise ConfigError(
            f"the field holds {tree.describe_type(old)}, but the source's value is {tree.describe_type(resolved)}"
        )
    return text if isinstance(get_scalar_value(resolved), str) else resolved
