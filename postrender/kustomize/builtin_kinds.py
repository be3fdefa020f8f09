"""The objects that `generators` and `transformers` may list: kustomize's built-in kinds."""

from postrender.config import fields
from postrender.config.dialect import Dialect
from postrender.config.plan import Kustomization
from postrender.config.schema import STRING_MAP, ObjectSchema, validate_node
from postrender.core.errors import ConfigError, format_suggestion
from postrender.core.origin import Origin
from postrender.kustomize.field_specs import FieldSpecSelection
from postrender.kustomize.transformers import helm_charts
from postrender.kustomize.transformers.generators import GeneratorStep
from postrender.kustomize.transformers.iam_policy import IamPolicyStep
from postrender.kustomize.transformers.images import ImageRule, ImagesStep
from postrender.kustomize.transformers.labels import MetadataStep
from postrender.kustomize.transformers.name_affixes import NameAffixStep
from postrender.kustomize.transformers.name_hash import NameHashStep
from postrender.kustomize.transformers.namespace import NamespaceStep
from postrender.kustomize.transformers.patches import PatchesStep, PatchSource
from postrender.kustomize.transformers.replacements import ReplacementsStep
from postrender.kustomize.transformers.replicas import ReplicasStep
from postrender.kustomize.transformers.value_add import ValueAddStep
from postrender.manifest.resource import Resource
from postrender.yamltree import tree
from postrender.yamltree.types import Map
lazy from postrender.kustomize.step_protocols import Step

_FIELD_SPECS_SCHEMA = {"fieldSpecs": fields.FIELD_SPECS}
_REQUIRED_FIELDS = ("imageTag", "replica", "kubernetesService", "serviceAccount")
_SCHEMAS_BY_FIELD: dict[str, dict[str, Map]] = {
    "generators": {
        "ConfigMapGenerator": fields.GENERATOR,
        "SecretGenerator": {**fields.GENERATOR, "type": str},
        "HelmChartInflationGenerator": {**fields.HELM_CHART, **fields.HELM_GLOBALS},
        "IAMPolicyGenerator": {
            "cloud": ("gke",),
            "kubernetesService": ObjectSchema({"name": str, "namespace": str}, required=("name",)),
            "serviceAccount": ObjectSchema({"name": str, "projectId": str}, required=("name", "projectId")),
        },
    },
    "transformers": {
        "AnnotationsTransformer": {"annotations": STRING_MAP, **_FIELD_SPECS_SCHEMA},
        "HashTransformer": {},
        "ImageTagTransformer": {"imageTag": fields.IMAGE, **_FIELD_SPECS_SCHEMA},
        "LabelTransformer": {"labels": STRING_MAP, **_FIELD_SPECS_SCHEMA},
        "NamespaceTransformer": {
            "unsetOnly": bool,
            "setRoleBindingSubjects": ("defaultOnly", "allServiceAccounts", "none"),
            **_FIELD_SPECS_SCHEMA,
        },
        "PatchJson6902Transformer": {"target": fields.SELECTOR, "path": str, "jsonOp": str, "optional": bool},
        "PatchStrategicMergeTransformer": {"paths": [str], "patches": str, "optional": bool},
        "PatchTransformer": fields.PATCH.fields,
        "PrefixSuffixTransformer": {"prefix": str, "suffix": str, **_FIELD_SPECS_SCHEMA},
        "PrefixTransformer": {"prefix": str, **_FIELD_SPECS_SCHEMA},
        "ReplacementTransformer": {"replacements": [fields.REPLACEMENT]},
        "ReplicaCountTransformer": {"replica": fields.REPLICA, **_FIELD_SPECS_SCHEMA},
        "SuffixTransformer": {"suffix": str, **_FIELD_SPECS_SCHEMA},
        "ValueAddTransformer": {"value": str, "targets": fields.VALUE_TARGETS, "targetFilePath": str},
    },
}


def create_builtin_step(resource: Resource, field: str, owner: Kustomization) -> Step:
    """Validate `resource`, which `owner` lists under `field`, and return the step that `resource` configures."""
    location = resource.location
    schemas = _SCHEMAS_BY_FIELD[field]
    if resource.substitution:
        resource.substitution.get_value_for(resource.root)
    if resource.root.get("apiVersion") != "builtin":
        raise ConfigError(
            f"{location}: {resource} is an exec or container plugin, and no config may run a program; "
            "use `patches`, `replacements` or a kind with `apiVersion: builtin`, or pipe through the program"
        ).set_location(resource.origin, resource)
    if resource.kind not in schemas:
        hint = format_suggestion(resource.kind, schemas) or f"; expected one of {', '.join(schemas)}"
        message = f"{location}: {resource.kind} is not among the built-in {field}{hint}"
        raise ConfigError(message).set_location(resource.origin, resource)
    required = tuple(key for key in _REQUIRED_FIELDS if key in schemas[resource.kind])
    raw_config = tree.remove_keys(resource.root, "apiVersion", "kind", "metadata")
    config = validate_node(raw_config, ObjectSchema(schemas[resource.kind], required), resource.origin)
    if owner.reader.dialect is Dialect.FLUX:
        extensions = fields.CONDITION_FIELDS.keys() | (fields.TARGET.fields.keys() - fields.SELECTOR.fields.keys())
        for key in (*config, *config.get("target", ()), *config.get("imageTag", ())):
            if key in extensions:
                message = f"{location}: Flux's kustomize has no field {key!r}"
                raise ConfigError(message).set_location(resource.origin, resource)
    if resource.kind != helm_charts.KIND:
        config = {"name": resource.id.name, "namespace": resource.id.namespace, **config}
    elif not config.get("name"):
        message = f"{location}: `name` is missing; set it to the chart's name"
        raise ConfigError(message).set_location(resource.origin, resource)
    config["origin_path"] = resource.origin_path and resource.origin_path.add_generator(
        resource.kind, resource.id.name, resource.id.namespace
    )
    return _create_step(
        resource.kind,
        config,
        Origin(resource.origin.file, resource.origin.line, str(resource), owner.config.origin.is_remote),
        owner,
    )


def _create_step(kind: str, config: Map, origin: Origin, owner: Kustomization) -> Step:
    field_specs = FieldSpecSelection(explicit_specs=config.get("fieldSpecs", ()))
    match kind:
        case "ConfigMapGenerator" | "SecretGenerator":
            return GeneratorStep(origin, owner.reader, kind.removesuffix("Generator"), config, config["origin_path"])
        case helm_charts.KIND:
            return helm_charts.HelmChartStep(origin, owner, config, config["origin_path"])
        case "IAMPolicyGenerator":
            account = config["serviceAccount"]
            return IamPolicyStep(origin, config["kubernetesService"], account["name"], account["projectId"])
        case "AnnotationsTransformer" | "LabelTransformer":
            return MetadataStep(origin, config.get("labels") or config.get("annotations", {}), field_specs)
        case "HashTransformer":
            return NameHashStep(origin)
        case "ImageTagTransformer":
            return ImagesStep([ImageRule(origin, config["imageTag"])], owner.reader.dialect, field_specs)
        case "NamespaceTransformer":
            subjects = config.get("setRoleBindingSubjects", "defaultOnly")
            return NamespaceStep(
                origin, config["namespace"], field_specs, owner, config.get("unsetOnly", False), subjects
            )
        case "PatchStrategicMergeTransformer":
            raw_patches = [*config.get("paths", ()), *filter(None, [config.get("patches")])]
            return PatchesStep(
                origin, owner, list(map(PatchSource.from_path_or_inline, raw_patches)), config, "patchesStrategicMerge"
            )
        case "PatchTransformer" | "PatchJson6902Transformer":
            key = "patch" if kind == "PatchTransformer" else "jsonOp"
            return PatchesStep(origin, owner, [PatchSource.from_entry(config, key, trim=key == "patch")], config)
        case "ReplacementTransformer":
            return ReplacementsStep(origin, owner.reader, config.get("replacements", []))
        case "ReplicaCountTransformer":
            return ReplicasStep(origin, field_specs, **config["replica"])
        case "ValueAddTransformer":
            return ValueAddStep(
                origin, owner, config.get("value", ""), config.get("targets", []), config.get("targetFilePath", "")
            )
    return NameAffixStep(origin, config.get("prefix", ""), config.get("suffix", ""), field_specs)
