"""`replicas`: the replica count of workloads, by name."""

from functools import partial

from postrender.core.errors import ConfigError
from postrender.kustomize.field_specs import FieldSpecSelection, require_scalar_text, rewrite_fields
lazy from postrender.config.plan import Entry
lazy from postrender.core.origin import Origin
lazy from postrender.kustomize.build_context import BuildContext
lazy from postrender.kustomize.resource_set import ResourceSet
lazy from postrender.yamltree.types import Node


def create_steps(field: str, entries: list[Entry]) -> list[ReplicasStep]:
    return [ReplicasStep(entry.origin, FieldSpecSelection(field), **entry.value) for entry in entries]


class ReplicasStep:
    def __init__(
        self, origin: Origin, field_specs: FieldSpecSelection, name: str, count: int, optional: bool = False
    ) -> None:
        self.origin = origin
        self._field_specs = field_specs
        self._name = name
        self._count = count
        self._optional = optional

    def apply(self, resources: ResourceSet, context: BuildContext) -> None:
        if self._count < 0:
            raise ConfigError("`count` cannot be negative")
        specs = self._field_specs.resolve(resources)
        scalable = [resource for resource in resources.find_candidates("", self._name) if specs.select_for(resource.id)]
        for resource in scalable:
            resources.edit_resource(
                resource,
                self.origin,
                partial(rewrite_fields, specs=specs.select_for(resource.id), change=self._replace_count),
            )
        if scalable:
            context.matches.record_match(self.origin)
        elif not self._optional:
            workloads = (resource for resource in resources if specs.select_for(resource.id))
            context.matches.record_unmatched(self.origin, ({"name": self._name}, workloads))

    def _replace_count(self, value: Node) -> int:
        require_scalar_text(value)
        return self._count
