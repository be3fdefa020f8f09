"""The expander for ResourceSets, which does what flux-operator's controller does before it applies the objects."""

from postrender.config.schema import validate_node
from postrender.core.origin import NO_ORIGIN
from postrender.flux.not_followed import NotFollowedError
from postrender.flux.reconcile_context import ReconcileContext
from postrender.flux.resource_sets import copies, inputs
from postrender.flux.resource_sets.names import OPERATOR_GROUP, OWNER_LABEL_GROUP, PROVIDER_KIND
from postrender.flux.resource_sets.object_builder import ObjectBuilder, validate_steps
from postrender.flux.resource_sets.spec_schema import SPEC_SCHEMA
from postrender.kustomize import flux_dialect
from postrender.manifest.resource import Resource
from postrender.yamltree import tree
from postrender.yamltree.types import Map

_EXTERNAL_FINALIZER_ANNOTATION = "source.extensions.fluxcd.io/externalFinalizer"
_CLUSTER_ANNOTATIONS = (f"{OPERATOR_GROUP}/checksumFrom", f"{OPERATOR_GROUP}/convertKubeConfigFrom")


def expand_resource_set(resource_set: Resource, context: ReconcileContext) -> list[Resource | str]:
    """Return the objects that `resource_set` generates, followed by warnings."""
    warnings: list[str] = []
    spec = validate_node(inputs.read_spec(resource_set, context, warnings), SPEC_SCHEMA, NO_ORIGIN, label="spec")
    validate_steps(spec)
    name, namespace = resource_set.id.name, resource_set.id.namespace or context.namespace or "default"
    providers = [inputs.Provider(resource_set.kind, name, spec.get("inputs", []))]
    providers += inputs.list_providers(spec.get("inputsFrom", []), name, namespace, context, warnings)
    input_sets = inputs.combine_inputs(providers, namespace, spec.get("inputStrategy", {}))
    if spec.get("inputsFrom") and not input_sets:
        if len(providers) == 1:  # The providers may exist only on the cluster.
            advice = f"give the input sets with --inputs {namespace}/{name}=FILE"
            raise NotFollowedError(f"its inputsFrom matches no {PROVIDER_KIND} in the repository; {advice}")
        return [*warnings, "its providers give no input sets, so it generates no objects"]
    builder = _build_objects(f"{namespace}/{name}", spec, input_sets, context)
    resources = [Resource(root, added_by=resource_set.origin) for root in builder.roots]
    flux_dialect.apply_common_metadata(
        [
            item
            for item in resources
            if item.kind != "Namespace" or _EXTERNAL_FINALIZER_ANNOTATION not in item.annotations
        ],
        spec.get("commonMetadata", {}),
        flux_dialect.get_owner_labels(OWNER_LABEL_GROUP, name, namespace),
        resource_set.origin,
    )
    warnings += builder.warnings + _list_cluster_values(builder.text, providers)
    for resource in resources:
        _copy_data(resource, context, warnings)
    return [*resources, *warnings]


def _build_objects(qualified_name: str, spec: Map, input_sets: list[Map], context: ReconcileContext) -> ObjectBuilder:
    """Render `spec` for `input_sets`, unless an earlier pass or the other revision has done so."""
    results: list[tuple[object, ObjectBuilder]] = context.cache.setdefault(("ResourceSet", qualified_name), [])
    for arguments, builder in results:
        if tree.is_equal(arguments, [spec, input_sets]):
            return builder
    results.append(([spec, input_sets], builder := ObjectBuilder(spec, input_sets)))
    return builder


def _list_cluster_values(text: str, providers: list[inputs.Provider]) -> list[str]:
    """Return a warning for each value in `text`, the objects, that the operator computes from the cluster."""
    return [
        f"the id of the provider {provider.name} differs on the cluster, where it derives from a UID"
        for provider in providers
        if provider.is_static and provider.input_sets[0]["id"] in text
    ] + [f"the values that {name} adds are missing from the result" for name in _CLUSTER_ANNOTATIONS if name in text]


def _copy_data(resource: Resource, context: ReconcileContext, warnings: list[str]) -> None:
    """Apply `copyFrom`. If the source's plaintext is unavailable, the index redirects a lookup of `resource` to it."""
    if (reference := copies.get_copy_source(resource)) is None:
        return
    objects, (name, namespace) = context.sources.objects, reference
    is_unavailable = objects.find_unavailable_values(resource.kind, name, namespace)
    source = None if is_unavailable else objects.find_object(resource.kind, name, namespace)
    if source is None:
        warnings.append(
            f"the copies of {resource.kind} {namespace}/{name} lack its data, as no file has its plaintext; "
            "give it with --objects or --from-cluster"
        )
    resource.update(copies.copy_data(resource.root, source), resource.origin)
