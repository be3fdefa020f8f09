"""The variables of one kustomization, and their substitution in its fields, its files and the input stream."""

from functools import partial
lazy from collections.abc import Collection

from postrender.config.fields import SUBSTITUTE_FROM
from postrender.config.schema import STRING_MAP, get_line, validate_node
from postrender.config.variable_sources import collect_variables, read_object_variables
from postrender.core.errors import PostrenderError
from postrender.core.origin import Origin
from postrender.manifest.ciphertext import validate_plaintext
from postrender.manifest.substitution_result import SubstitutionResult, is_substitution_disabled
from postrender.variables.placeholders import find_placeholders
from postrender.variables.tree_substitution import TreeSubstitution, validate_variable_name
from postrender.yamltree import tree
lazy from postrender.config.raw_config import RawConfig
lazy from postrender.config.settings import Settings
lazy from postrender.core.limits import GrowthBudget
lazy from postrender.manifest.resource import Resource
lazy from postrender.manifest.secrets import SecretValues
lazy from postrender.yamltree.types import Map, Node, Path

# Patches and plugin configs are parsed first, and have variables applied to their trees.
_DEFERRED_FIELDS = ("patchesStrategicMerge", "generators", "transformers", "substitute", "substituteFrom", "metadata")
_PLUGIN_PATCH_FIELDS = ("patch", "patches", "paths", "jsonOp")


class Substitution:
    def __init__(
        self,
        config: RawConfig,
        parent: Substitution | None,
        settings: Settings,
        secrets: SecretValues,
        growth: GrowthBudget,
    ) -> None:
        """Collect the variables of `config`. Those of `parent`, the overlay that lists `config`, take precedence."""
        inherited_values = parent.values if parent else settings.variables
        schemas = {"substituteFrom": SUBSTITUTE_FROM, "substitute": STRING_MAP}
        fields = {name: _validate_field(config, name, schema) for name, schema in schemas.items()}
        for name, value in (fields["substitute"] or {}).items():
            validate_plaintext(
                value, f"{config.origin.create_child(get_line(config.fields, 'substitute'), 'substitute')}: {name}"
            )
        values = collect_variables(fields, config.origin, partial(read_object_variables, settings.objects, "")) | dict(
            inherited_values or {}
        )
        for name in inherited_values or ():
            validate_variable_name(name)
        # An empty source must not disable substitution, which would leave placeholders in the output.
        sources = config.fields.get("substituteFrom")
        self.values: dict[str, str] | None = values if values or sources or inherited_values is not None else None
        """The values by name. None if no variable is declared, which disables substitution."""
        inherited_selection, local_selection = (
            parent.selected_names if parent else settings.stream_variables,
            _validate_field(config, "streamVariables", [str]),
        )
        self.selected_names: Collection[str] | None = (
            inherited_selection if local_selection is None else {*local_selection, *(inherited_selection or ())}
        )
        """The names from `streamVariables` and --stream-var, or None if neither is set."""
        self._variables = TreeSubstitution(values, secrets, growth)
        self._settings = settings
        self._parent = parent
        self.local_names = values.keys() - set(inherited_values or ())
        """The variables that this kustomization declares, and no overlay above it."""
        self.applies_to_input = False
        """True once this kustomization, or one that it lists, has read the input stream."""
        declaring_fields = [field for field in ("substitute", "substituteFrom") if field in config.fields]
        self._origin = (
            config.origin.create_child(get_line(config.fields, declaring_fields[0]), declaring_fields[0])
            if declaring_fields
            else Origin(entry="--var")
        )

    @property
    def is_configured(self) -> bool:
        """True if a source of variables or a list of stream variables applies to this kustomization."""
        return self.values is not None or self.selected_names is not None

    @property
    def stream_names(self) -> set[str]:
        """The names of the variables to substitute in the input stream."""
        names = set() if self._settings.no_substitute else set(self.values or ())
        return names if self.selected_names is None else names.intersection(self.selected_names)

    def substitute_fields(self, config: RawConfig) -> Map:
        """Return the fields of `config` with variables substituted, except in text that is parsed later."""

        def substitute_field(node: Node, line: int, path: Path) -> Node:
            if path[0] == "resources" and isinstance(node, dict):
                return node  # An inline object is substituted when it is read, as a file is.
            deferred_keys = ("patch",) if str(path[0]).startswith("patches") else ()
            try:
                return self._substitute_tree(node, deferred_keys, None, path)
            except PostrenderError as error:
                raise error.add_context(config.origin.create_child(get_line(node) or line)) from None

        fields = config.fields.copy()
        for key, value in config.fields.items():
            line = get_line(config.fields, key)
            if isinstance(value, list) and key not in _DEFERRED_FIELDS:
                fields[key] = [substitute_field(item, line, (key, index)) for index, item in enumerate(value)]
            elif key not in _DEFERRED_FIELDS:
                fields[key] = substitute_field(value, line, (key,))
        return fields

    def substitute_node(self, node: Node, file: str = "") -> SubstitutionResult:
        """Substitute the full `${VAR}` grammar in `node`, which is from a user's `file`."""
        try:
            return SubstitutionResult(node, self._substitute_tree(node, (), None))
        except PostrenderError as error:
            return SubstitutionResult(node, node, f"{file}: {error}" if file else str(error))

    def substitute_resources(self, resources: list[Resource]) -> None:
        for resource in resources:
            self._substitute_resource(resource, None, [])

    def substitute_input(self, resources: list[Resource], substituted_names: frozenset[str]) -> None:
        """Substitute the stream variables in `resources`, except `substituted_names`, which an earlier config did."""
        substitution: Substitution | None = self
        while substitution:
            substitution.applies_to_input, substitution = True, substitution._parent
        names = self.stream_names - substituted_names
        if self._settings.substitute_all and self.selected_names is None and not self._settings.no_substitute:
            for resource in resources:
                self._substitute_resource(resource, names if substituted_names else None, [])
            return
        for resource in resources if names else ():
            if placeholders := list(find_placeholders(resource.root, names)):
                ambiguous_placeholders = [
                    (path, name) for path, name, is_text in placeholders if is_text and self.selected_names is None
                ]
                self._substitute_resource(resource, names, ambiguous_placeholders)

    def _substitute_resource(
        self, resource: Resource, names: Collection[str] | None, ambiguous_placeholders: list[tuple[Path, str]]
    ) -> None:
        """Substitute the variables `names`, or all if None, in `resource`. Record an error on `resource`."""
        raw_node = resource.root
        if is_substitution_disabled(raw_node) or resource.substitution:
            return
        deferred_keys = _PLUGIN_PATCH_FIELDS if raw_node.get("apiVersion") == "builtin" else ()
        try:
            if (root := self._substitute_tree(raw_node, deferred_keys, names)) is not raw_node:
                resource.update(root, self._origin)
                resource.previous_ids = ()  # A name that contains a placeholder was never the object's name.
            if root is not raw_node or ambiguous_placeholders:
                resource.substitution = SubstitutionResult(
                    raw_node, root, ambiguous_placeholders=ambiguous_placeholders
                )
        except PostrenderError as error:
            resource.substitution = SubstitutionResult(raw_node, raw_node, f"{resource.location}: {resource}: {error}")

    def _substitute_tree(
        self, node: Node, deferred_keys: Collection[str], names: Collection[str] | None, path: Path = ()
    ) -> Node:
        """Return `node` with variables substituted, except under `deferred_keys`, whose patches are parsed first."""
        if self.values is None:
            return node
        deferred_items = [(key, node[key]) for key in deferred_keys if isinstance(node, dict) and key in node]
        remainder = tree.remove_keys(node, *deferred_keys) if deferred_items else node
        result = self._variables.apply(remainder, names, path)
        return node if result is remainder else tree.set_items(result, deferred_items)


def _validate_field(config: RawConfig, name: str, schema: object) -> Node:
    raw_node = config.fields.get(name)
    return (
        raw_node
        if raw_node is None
        else validate_node(raw_node, schema, config.origin, get_line(config.fields, name), name)
    )
