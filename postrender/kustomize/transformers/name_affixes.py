"""`namePrefix` and `nameSuffix`."""

from functools import partial

from postrender.kustomize.field_specs import FieldSpecSelection, require_scalar_text, rewrite_fields
lazy from postrender.config.plan import Entry
lazy from postrender.core.origin import Origin
lazy from postrender.kustomize.build_context import BuildContext
lazy from postrender.kustomize.resource_set import ResourceSet
lazy from postrender.yamltree.types import Node

# The cluster interprets the names of these kinds, so they get no prefix or suffix.
_FIXED_NAME_TYPES = (
    ("", "", "CustomResourceDefinition"),
    ("apiregistration.k8s.io", "", "APIService"),
    ("", "", "Namespace"),
)


def create_steps(field: str, entries: list[Entry]) -> list[NameAffixStep]:
    if field == "namePrefix":
        return [NameAffixStep(entry.origin, entry.value, "", FieldSpecSelection(field)) for entry in entries]
    return [NameAffixStep(entry.origin, "", entry.value, FieldSpecSelection(field)) for entry in entries]


class NameAffixStep:
    def __init__(self, origin: Origin, prefix: str, suffix: str, field_specs: FieldSpecSelection) -> None:
        self.origin = origin
        self._prefix = prefix
        self._suffix = suffix
        self._field_specs = field_specs

    def apply(self, resources: ResourceSet, context: BuildContext) -> None:
        prefix, suffix, all_specs = self._prefix, self._suffix, self._field_specs.resolve(resources)

        def add_affixes(value: Node) -> str:
            context.growth.charge(len(prefix) + len(suffix))
            return f"{prefix}{require_scalar_text(value)}{suffix}"

        for resource in resources:
            original_id = resource.ids[0]
            if any(original_id.has_type(*resource_type) for resource_type in _FIXED_NAME_TYPES):
                continue
            specs = all_specs.select_for(original_id)
            if any(spec.path == "metadata/name" for spec in specs):
                resource.prefixes += (prefix,) if prefix else ()
                resource.suffixes += (suffix,) if suffix else ()
            resources.edit_resource(resource, self.origin, partial(rewrite_fields, specs=specs, change=add_affixes))
