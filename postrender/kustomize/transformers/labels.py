"""`labels`, `commonLabels` and `commonAnnotations`: key-value pairs added to metadata, templates and selectors."""

from functools import partial

from postrender.core.errors import ConfigError
from postrender.kustomize.field_specs import FieldSpecSelection, rewrite_fields
from postrender.yamltree import tree
lazy from postrender.config.plan import Entry
lazy from postrender.core.origin import Origin
lazy from postrender.kustomize.build_context import BuildContext
lazy from postrender.kustomize.resource_set import ResourceSet
lazy from postrender.yamltree.types import Map, Node

_OPTIONAL_TABLES = {"includeTemplates": "templateLabels", "includeVolumeClaimTemplates": "volumeClaimTemplateLabels"}


def create_steps(field: str, entries: list[Entry]) -> list[MetadataStep]:
    if field == "labels":
        return [
            MetadataStep(entry.origin, entry.value.get("pairs", {}), _select_label_specs(entry.value))
            for entry in entries
        ]
    return [MetadataStep(entry.origin, entry.value, FieldSpecSelection(field)) for entry in entries]


def _select_label_specs(entry: Map) -> FieldSpecSelection:
    """Select the tables in the order of kustomize's api/internal/target/kusttarget_configplugin.go."""
    if entry.get("includeSelectors"):
        tables = ["commonLabels"]
    else:
        tables = [*(table for field, table in _OPTIONAL_TABLES.items() if entry.get(field)), "metadataLabels"]
    return FieldSpecSelection("labels", *tables, explicit_specs=entry.get("fields", ()))


class MetadataStep:
    def __init__(self, origin: Origin, pairs: dict[str, str], field_specs: FieldSpecSelection) -> None:
        self.origin = origin
        self._pairs = pairs
        self._field_specs = field_specs

    def apply(self, resources: ResourceSet, context: BuildContext) -> None:
        specs, size = self._field_specs.resolve(resources), tree.estimate_size(self._pairs)

        def add_pairs(mapping: Node) -> Node:
            if mapping is not None and not isinstance(mapping, dict):
                raise ConfigError(f"expected a mapping, not {tree.describe_type(mapping)}")
            context.growth.charge(size)
            return tree.set_items(mapping or {}, self._pairs.items())

        context.matches.record_match(self.origin)
        for resource in resources if self._pairs else ():
            resources.edit_resource(
                resource, self.origin, partial(rewrite_fields, specs=specs.select_for(resource.id), change=add_pairs)
            )
