"""Flux's processing around a build: hooks and scalar normalization before it, variables and labels after it."""

from collections.abc import Collection

from postrender.config.dialect import Dialect
from postrender.config.plan import BuildPlan
from postrender.config.resource_files import normalize_annotations, normalize_for_flux
from postrender.core.errors import PostrenderError
from postrender.core.origin import Origin
from postrender.kustomize.build import Build
from postrender.kustomize.build_context import BuildContext
from postrender.manifest.resource import Resource
from postrender.manifest.substitution_result import is_substitution_disabled
from postrender.yamltree import tree
from postrender.yamltree.types import Map
lazy from postrender.variables.text_substitution import TextSubstitution

_NORMALIZATION_CAUSE = "Flux's parsing of the chart, in which `yes` and `no` are strings"


def build_flux_plan(plan: BuildPlan, input_resources: list[Resource] | None, context: BuildContext) -> list[Resource]:
    """Build `plan` as Flux does. The hook strategy decides how the hooks among `input_resources` are processed."""
    flux = plan.root.config.flux
    assert flux is not None
    if input_resources is None or flux.hook_strategy == "combined":
        return _run_flux_build(plan, input_resources, context)
    built_resources = _run_flux_build(plan, [resource for resource in input_resources if not resource.is_hook], context)
    hooks = [resource for resource in input_resources if resource.is_hook]
    return built_resources + (
        _run_flux_build(plan, hooks, context) if hooks and flux.hook_strategy == "separate" else hooks
    )


def substitute_resource(
    resource: Resource, variables: TextSubstitution, cause: Origin, only: Collection[str] | None = None
) -> None:
    """Substitute `variables` in `resource`, unless `resource` opts out. `only` restricts the variable names."""
    try:
        if not is_substitution_disabled(resource.root):
            resource.update(variables.apply(resource.root, only), cause)
    except PostrenderError as error:
        raise error.add_context(f"{resource.location}: {resource}") from None


def apply_common_metadata(
    resources: list[Resource], common_metadata: Map, owner_labels: dict[str, str], cause: Origin
) -> None:
    """Set `common_metadata` and `owner_labels` in the top-level metadata of each of `resources`."""
    fields = (*common_metadata.items(), ("labels", owner_labels))
    changes = [(("metadata", field, key), value) for field, pairs in fields for key, value in pairs.items()]
    for resource in resources:
        try:
            resource.update(tree.set_paths(resource.root, changes), cause)
        except PostrenderError as error:
            raise error.add_context(f"{resource.location}: {resource}") from None


def get_owner_labels(group: str, name: str, namespace: str) -> dict[str, str]:
    return {f"{group}/name": name, f"{group}/namespace": namespace or "default"}


def _run_flux_build(plan: BuildPlan, input_resources: list[Resource] | None, context: BuildContext) -> list[Resource]:
    """Build `plan` over `input_resources` once, then apply `postBuild`, `commonMetadata` and the owner labels."""
    root, flux = plan.root, plan.root.config.flux
    assert flux is not None
    if input_resources is not None:
        input_resources = [
            _normalize_input_resource(
                resource, flux.is_metadata_step, root.config.origin.create_child(0, _NORMALIZATION_CAUSE)
            )
            for resource in input_resources
        ]
    if input_resources is not None and flux.is_metadata_step and not plan.generated_entries:
        resources = input_resources
    else:
        resources = Build(plan, input_resources, context).run()
    if root.reader.decryptor:
        root.reader.decryptor.decrypt_built_resources(resources)
    spec_owner = root.edit or (root if input_resources is not None else None)
    entries = [
        entry for field in ("patches", "images") for entry in (spec_owner.get_entries(field) if spec_owner else ())
    ]
    context.matches.finish_flux_build({entry.origin: repr(entry.value) for entry in entries})
    for resource in resources:
        resource.is_json_normalized = True
        if plan.post_build:
            substitute_resource(resource, plan.post_build, root.config.origin.create_child(0, "postBuild"))
    if common_metadata := root.fields.get("commonMetadata"):
        apply_common_metadata(resources, common_metadata, {}, root.get_field_origin("commonMetadata"))
    if flux.group:
        apply_common_metadata(
            resources, {}, get_owner_labels(flux.group, **root.fields["metadata"]), root.get_field_origin("metadata")
        )
    return resources


def _normalize_input_resource(input_resource: Resource, is_metadata_step: bool, cause: Origin) -> Resource:
    """Return a copy of `input_resource` as Flux parses it. `cause` is the origin of any change."""
    resource = input_resource.copy_for_build()
    root = resource.root if resource.is_json_normalized else normalize_for_flux(resource)
    resource.update(root if is_metadata_step else normalize_annotations(root, dialect=Dialect.FLUX), cause)
    return resource
