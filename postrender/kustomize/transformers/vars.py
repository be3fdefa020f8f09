"""`vars`: a field of one object, referenced as `$(NAME)` in others."""

import re
from functools import partial

from postrender.core.errors import ConfigError, PostrenderError, UnmatchedEntryError, warn
from postrender.kustomize import field_path
from postrender.kustomize.field_specs import FieldSpec, FieldSpecSelection
from postrender.manifest.metadata import stringify_annotations
from postrender.manifest.resource import NOT_NAMESPACED
from postrender.manifest.secrets import is_secret_path
from postrender.match.selector import describe_target
from postrender.yamltree import tree
from postrender.yamltree.scalars import get_scalar_text
lazy from postrender.config.plan import Entry
lazy from postrender.core.origin import Origin
lazy from postrender.kustomize.build_context import BuildContext
lazy from postrender.kustomize.resource_set import ResourceSet
lazy from postrender.manifest.resource import Resource
lazy from postrender.yamltree.types import Map, Node

# An unclosed `$(` consumes the rest of the text in one match, which keeps the search linear.
_REFERENCE = re.compile(r"\$\$|\$\(([^)]*)(\)?)")


def create_steps(field: str, entries: list[Entry]) -> list[VarStep]:
    return [VarStep(entry.origin, entry.value) for entry in entries]


class VarStep:
    """The selection of a var's object. `resolve_vars` reads the field at the end of the build, after all renames."""

    def __init__(self, origin: Origin, entry: Map) -> None:
        self.origin = origin
        self._entry = entry

    def apply(self, resources: ResourceSet, context: BuildContext) -> None:
        reference = self._entry["objref"]
        group, version, kind, namespace = (reference.get(key, "") for key in ("group", "version", "kind", "namespace"))
        if api_version := reference.get("apiVersion"):
            api_group, _, version = api_version.rpartition("/")
            group = api_group or group
        matches = [
            resource
            for resource in resources.find_candidates(kind, reference["name"])
            if any(
                (*resource_id.key[:3], resource_id.name) == (group, version, kind, reference["name"])
                and (resource_id.scope in (namespace, NOT_NAMESPACED) or not namespace)
                for resource_id in resource.ids
            )
        ]
        if len({resource.id.key for resource in matches}) > 1:
            raise ConfigError(f"`objref` could be any of {', '.join(map(str, matches))}; give its namespace")
        resources.vars.append((self.origin, self._entry, min(matches, key=lambda item: item.is_hook, default=None)))


def resolve_vars(resources: ResourceSet, context: BuildContext) -> None:
    """Replace each `$(NAME)` in `resources`, and warn about each unused var."""
    replacer = _VarReplacer(context)
    for origin, entry, resource in resources.vars:
        try:
            replacer.declare_var(entry["name"], origin, _read_var_value(entry, resource, resources, context))
        except PostrenderError as error:
            raise error.add_context(origin) from None
    specs = FieldSpecSelection("varReference").resolve(resources)
    metadata_specs = FieldSpecSelection("commonLabels", "commonAnnotations").resolve(resources)
    cause = resources.vars[0][0]
    for resource in resources:
        edit = partial(
            replacer.replace_in_object, specs.select_for(resource.id), metadata_specs.select_for(resource.id)
        )
        resources.edit_resource(resource, cause.create_child(cause.line, "vars"), edit)
    for name, origin in replacer.unused_vars.items():
        warn(
            "unmatched-entry",
            f"$({name}) is in no field that `vars` reach; use it, remove it, or add a `varReference`",
            origin,
        )


def _read_var_value(entry: Map, resource: Resource | None, resources: ResourceSet, context: BuildContext) -> Node:
    if resource is None or resource not in resources:
        raise UnmatchedEntryError(
            f"there is no {describe_target(entry['objref'])}; check `objref`, which needs the object's apiVersion too"
        )
    path = entry.get("fieldref", {}).get("fieldPath") or "metadata.name"
    parts = field_path.split_field_path(re.sub(r"\[([0-9]+)\](?=\.|\Z)", r".\1", path))
    value = field_path.read_field(resource.root, parts)
    if value is None or isinstance(value, tree.COLLECTIONS):
        raise UnmatchedEntryError(f"{resource} has no single value at {path}; correct `fieldref`")
    return context.secrets.track_value(value) if is_secret_path(resource.kind, parts) else value


class _VarReplacer:
    def __init__(self, context: BuildContext) -> None:
        self._growth = context.growth
        self._values: Map = {}
        self.unused_vars: dict[str, Origin] = {}

    def declare_var(self, name: str, origin: Origin, value: Node) -> None:
        if name in self._values:
            raise ConfigError(f"{name} is declared twice, first at {self.unused_vars[name]}; is a base listed twice?")
        self._values[name], self.unused_vars[name] = value, origin

    def replace_in_object(self, specs: list[FieldSpec], metadata_specs: list[FieldSpec], root: Map) -> Node:
        """Return `root` with the vars replaced in the fields that `specs` match.

        A label or annotation that one entry wrote at several of `metadata_specs` is a single node in kustomize, so the
        replacement applies to all of those fields.
        """
        fields = [pair for spec in specs for pair in spec.locate(root, create=False)]
        replaced_root = root
        # As in kustomize's api/filters/refvar/refvar.go, each spec applies to the result of the previous one.
        for spec in specs if fields else ():
            matches = spec.locate(replaced_root, create=False)
            changes = [(path, self._replace_in_field(value)) for path, value in matches]
            replaced_root = tree.set_paths(replaced_root, changes)
        if replaced_root is root:
            return root
        replaced_node_ids = {id(item) for _, value in fields if isinstance(value, dict) for item in value.values()}
        shared_changes = [
            ((*path, key), self._replace_in_scalar(item))
            for spec in metadata_specs
            for path, value in spec.locate(root, create=False)
            for key, item in tree.get_map(value).items()
            if id(item) in replaced_node_ids
        ]
        return stringify_annotations(tree.set_paths(replaced_root, shared_changes), root)

    def _replace_in_field(self, value: Node) -> Node:
        if isinstance(value, dict):
            return tree.set_items(value, [(key, self._replace_in_scalar(item)) for key, item in value.items()])
        return (
            tree.map_items(value, self._replace_in_scalar)
            if isinstance(value, list)
            else self._replace_in_scalar(value)
        )

    def _replace_in_scalar(self, text: Node) -> Node:
        """Replace the references in `text`. A reference that is the whole of `text` keeps its value's type."""
        if not isinstance(text, str) or "$" not in text:
            return text
        if text.startswith("$(") and text.endswith(")") and text[2:-1] in self._values:
            return self._use_value(text[2:-1])
        replaced = _REFERENCE.sub(self._replace_match, text)
        return text if replaced == text else replaced

    def _replace_match(self, match: re.Match[str]) -> str:
        if not match[2]:
            return match[0].replace("$$", "$")
        return get_scalar_text(self._use_value(match[1])) if match[1] in self._values else match[0]

    def _use_value(self, name: str) -> Node:
        """Return the value of the var `name`, mark the var as used, and charge its size to the growth limit."""
        self.unused_vars.pop(name, None)
        self._growth.charge(tree.estimate_size(self._values[name]))
        return self._values[name]
