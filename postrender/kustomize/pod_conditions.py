"""The conditions of a `pods` entry and of the items of its `containers`."""

from postrender.core.errors import PostrenderError
from postrender.core.origin import Origin
from postrender.kustomize.build_context import BuildContext
from postrender.kustomize.entry_conditions import EntryConditions
from postrender.kustomize.resource_set import ResourceSet
from postrender.manifest.pods import iter_containers
from postrender.manifest.resource import Resource
from postrender.yamltree import tree
from postrender.yamltree.types import Map
lazy from postrender.kustomize.pod_edits import ContainerPredicate


class PodConditions:
    """The conditions of `entry`, for one run of the entry on `resources`."""

    def __init__(self, entry: Map, resources: ResourceSet, context: BuildContext) -> None:
        self._spec_conditions = EntryConditions(entry, resources, context)
        self._container_conditions = []
        for index, item in enumerate(entry.get("containers", ())):
            try:
                self._container_conditions.append(EntryConditions(item, resources, context))
            except PostrenderError as error:
                raise error.add_context(f"containers[{index}]") from None

    def evaluate_spec(self, spec: Map, resource: Resource) -> ContainerPredicate | None:
        """Return None if the unedited pod `spec` of `resource` is skipped, or else the predicate for its containers."""
        if not self._spec_conditions.evaluate(spec, resource):
            return None
        originals = {(field, tree.get_text(item, "name")): item for field, _, item in iter_containers(spec)}

        def is_selected(item_index: int, field: str, container: Map) -> bool:
            name = tree.get_text(container, "name")
            # A container that the entry adds has no earlier state.
            original = originals.get((field, name), container)
            try:
                return self._container_conditions[item_index].evaluate(original, resource)
            except PostrenderError as error:
                raise error.add_context(f"container {name}") from None

        return is_selected

    def record_unmatched(self, origin: Origin) -> bool:
        """Record the entry `origin` as unmatched if a `when` skipped everything, and return True in that case."""
        return self._spec_conditions.record_unmatched(origin) or any(
            conditions.record_unmatched(origin, f"containers[{index}]: ")
            for index, conditions in enumerate(self._container_conditions)
        )
