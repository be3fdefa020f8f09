"""Rendering the templates of a ResourceSet for its input sets.

https://github.com/controlplaneio-fluxcd/flux-operator/blob/main/internal/builder/resourceset.go
"""

from collections.abc import Iterator
from functools import cached_property

from postrender.core import limits
from postrender.core.errors import InputError, LimitError
from postrender.core.origin import Origin
from postrender.flux.resource_sets.names import RECONCILE_ANNOTATION
from postrender.gotemplate.budget import TemplateBudget
from postrender.gotemplate.dialects import RESOURCE_SET_DIALECT
from postrender.gotemplate.serialization import encode_yaml
from postrender.gotemplate.signatures import Function
from postrender.gotemplate.template import GoTemplate
from postrender.gotemplate.values import convert_data, narrow_number
from postrender.manifest import stream
from postrender.manifest.resource import Resource
from postrender.yamltree import tree
from postrender.yamltree.json_values import to_json_value
from postrender.yamltree.types import Map


def validate_steps(spec: Map) -> None:
    if spec.get("steps") and _has_templates(spec):
        raise InputError("spec.steps excludes spec.resources and spec.resourcesTemplate; move those into a step")
    for index, step in enumerate(spec.get("steps", ())):
        if not _has_templates(step):
            raise InputError(f"spec.steps[{index}] needs resources or a resourcesTemplate")


class ObjectBuilder:
    def __init__(self, spec: Map, input_sets: list[Map]) -> None:
        """Render the templates of `spec` for each of `input_sets`, or once if there are none."""
        self._input_sets = [convert_data(input_set, narrow_number) for input_set in input_sets]
        self._budget = TemplateBudget()
        self._render_count = 0
        self.roots: list[Map] = []
        self.warnings: list[str] = []
        steps = {f"spec.steps[{index}]": step for index, step in enumerate(spec.get("steps", ()))} or {"spec": spec}
        step_by_object: dict[tuple[str, ...], str] = {}
        for label, step in steps.items():
            for resource in self._iter_step_resources(step, label):
                key = resource.id.group, resource.kind, resource.id.namespace, resource.id.name
                if key not in step_by_object:
                    step_by_object[key] = label
                    self.roots.append(resource.root)
                elif step_by_object[key] != label:
                    raise InputError(f"{resource} is in both {step_by_object[key]} and {label}")

    @cached_property
    def text(self) -> str:
        """The keys and values of `roots`, for a substring search."""
        return repr(self.roots)

    def _iter_step_resources(self, step: Map, label: str) -> Iterator[Resource]:
        for index, item in enumerate(step.get("resources", ())):
            entry = f"{label}.resources[{index}]"
            try:
                # The operator has only JSON, so the author's quotes are lost and the output decides each type.
                source = encode_yaml(convert_data(item, narrow_number))
            except ValueError as error:
                raise InputError(f"{entry}: {error}") from None
            for resources in self._iter_renders(source, entry):
                if not resources or not _is_identified(resources[0]):
                    raise InputError(f"{entry} must give an object with apiVersion, kind and metadata.name")
                # The operator ignores the annotation here if there are no inputs.
                if not (self._input_sets and _is_disabled(resources[0])):
                    yield resources[0]
        entry = f"{label}.resourcesTemplate"
        for resources in self._iter_renders(step.get("resourcesTemplate", ""), entry):
            for resource in resources:
                if not _is_identified(resource) or resource.id.group == "kustomize.config.k8s.io":
                    self.warnings.append(f"the operator ignores a {resource.kind} in {entry}, which is no valid object")
                elif not _is_disabled(resource):
                    yield resource

    def _iter_renders(self, source: str, entry: str) -> Iterator[list[Resource]]:
        """Yield the objects that the template `source` gives for each input set."""
        if not source:
            return
        template = GoTemplate(source, Origin(entry=entry), RESOURCE_SET_DIALECT, self._budget)
        for input_set in self._input_sets or [{}]:
            text = template.render(None, {"inputs": Function("", lambda value=input_set: value)})
            resources = stream.parse_stream(text, f"the output of {entry}").resources
            self._render_count += len(resources) or 1
            if self._render_count > limits.MAX_DOCUMENTS:
                raise LimitError(f"the templates give more than the limit of {limits.MAX_DOCUMENTS:,} objects")
            yield [Resource(tree.from_python(to_json_value(resource.root))) for resource in resources]


def _has_templates(step: Map) -> bool:
    return bool(step.get("resources") or step.get("resourcesTemplate"))


def _is_identified(resource: Resource) -> bool:
    return bool(
        resource.id.version and isinstance(tree.get(resource.root, "metadata", "name"), str) and resource.id.name
    )


def _is_disabled(resource: Resource) -> bool:
    return bool(resource.annotations.get(RECONCILE_ANNOTATION) == "disabled")
