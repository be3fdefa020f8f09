"""Expanders: functions that return the objects which a controller generates from a resource of some kind.

The reconciler calls an expander in each pass, and adds its result to the Kustomization or file that contains the
resource. The generated objects are then indexed, expanded, built and rendered like any others.

To support a kind, write a module with an `Expander` and add it to `EXPANDERS`. An expander looks up other objects in
`context.sources.objects`, which has the kinds listed in object_index.py. It raises `NotFollowedError` if only a
cluster can expand the resource, and any other `PostrenderError` for a failure. A string in its result is a warning.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from postrender.core import limits
from postrender.core.error_text import ErrorText, locate_text
from postrender.core.errors import LimitError, PostrenderError
from postrender.flux.not_followed import NotFollowedError
from postrender.flux.reconcile_context import ReconcileContext
from postrender.manifest.resource import Resource
from postrender.yamltree import tree
lazy from postrender.flux.resource_sets.expander import expand_resource_set

type Expander = Callable[[Resource, ReconcileContext], Sequence[Resource | str]]


EXPANDERS: dict[tuple[str, str], Expander] = {
    # The lambda defers the import of the template evaluator until a repository has a ResourceSet.
    ("fluxcd.controlplane.io", "ResourceSet"): lambda resource, context: expand_resource_set(resource, context)
}
"""The expander for each API group and kind."""


@dataclass
class Expansion:
    """The combined result of the expanders for a list of resources."""

    resources: list[Resource] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    unexpanded_resources: list[Resource] = field(default_factory=list)
    """The resources whose generated objects are unknown, because of a failure or because they are not followed."""

    def has_equal_resources(self, other: Expansion) -> bool:
        return tree.is_equal([item.root for item in self.resources], [item.root for item in other.resources])


def expand_resources(resources: list[Resource], context: ReconcileContext) -> Expansion:
    """Run the expander of each of `resources` that has one, and recursively those of the generated objects."""
    expansion = Expansion()

    def expand(resource: Resource, depth: int) -> None:
        if (expander := EXPANDERS.get((resource.id.group, resource.kind))) is None:
            return
        if depth > limits.MAX_OVERLAY_DEPTH:
            message = f"{resource} is past the limit of {limits.MAX_OVERLAY_DEPTH} levels; does it generate itself?"
            raise LimitError(context.secrets.redact_message(message))
        try:
            results = expander(resource, context)
        except NotFollowedError as error:
            message = context.secrets.redact_message(f"{resource} is not followed: {error}")
            expansion.warnings.append(locate_text(message, resource.origin, resource))
            expansion.unexpanded_resources.append(resource)
        except PostrenderError as error:
            failure = error.with_message(f"{resource.location}: {resource}: {error}")
            expansion.errors.append(ErrorText.from_error(failure.set_location(resource.origin, resource)))
            expansion.unexpanded_resources.append(resource)
        else:
            generated_resources = [item for item in results if isinstance(item, Resource)]
            expansion.warnings += (
                locate_text(context.secrets.redact_message(f"{resource}: {item}"), resource.origin, resource)
                for item in results
                if isinstance(item, str)
            )
            expansion.resources += generated_resources
            for generated_resource in generated_resources:
                expand(generated_resource, depth + 1)

    for resource in resources:
        expand(resource, 0)
    return expansion
