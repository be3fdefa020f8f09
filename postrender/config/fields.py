"""The schema of a kustomization. docs/postrender.schema.json is generated from this module."""

from postrender.config.schema import MAPPING, STRING_MAP, ObjectSchema
lazy from postrender.yamltree.types import Map

TYPE = {"group": str, "version": str, "kind": str}
_ID = {**TYPE, "name": str, "namespace": str}
SELECTOR = ObjectSchema({**_ID, "labelSelector": str, "annotationSelector": str})
_HOOK_EVENTS = (
    *(f"{phase}-{action}" for action in ("install", "upgrade", "rollback", "delete") for phase in ("pre", "post")),
    "test",
)
TARGET = ObjectSchema({**SELECTOR.fields, "hook": _HOOK_EVENTS, "source": str})
FIELD_SPECS = [ObjectSchema({**TYPE, "path": str, "create": bool}, required=("path",))]

CONDITION_FIELDS: Map = {"when": [object], "unless": [object], "expect": [object]}
PATCH = ObjectSchema(
    {
        "path": str,
        "patch": object,
        "target": TARGET,
        "exclude": [TARGET],
        **CONDITION_FIELDS,
        "options": ObjectSchema({"allowNameChange": bool, "allowKindChange": bool}),
        "optional": bool,
    }
)
IMAGE = ObjectSchema(
    {
        **dict.fromkeys(("name", "newName", "newTag", "tagSuffix", "digest"), str),
        "expect": [STRING_MAP],
        "optional": bool,
    },
    required=("name",),
)
REPLICA = ObjectSchema({"name": str, "count": int, "optional": bool}, required=("name", "count"))
SUBSTITUTE_FROM = [
    ObjectSchema({"kind": ("ConfigMap", "Secret"), "name": str, "optional": bool}, required=("kind", "name"))
]

_FIELD_OPTIONS = ObjectSchema({"delimiter": str, "index": int, "create": bool, "encoding": str})
REPLACEMENT = ObjectSchema(
    {
        "path": str,
        "source": ObjectSchema({**_ID, "fieldPath": str, "options": _FIELD_OPTIONS}),
        "sourceValue": str,
        "targets": [
            ObjectSchema(
                {"select": SELECTOR, "reject": [SELECTOR], "fieldPaths": [str], "options": _FIELD_OPTIONS},
                required=("select",),
            )
        ],
    }
)

VALUE_TARGETS = [
    ObjectSchema({"selector": SELECTOR, "fieldPath": str, "filePathPosition": int}, required=("fieldPath",))
]

_GENERATOR_OPTIONS = ObjectSchema(
    {"labels": STRING_MAP, "annotations": STRING_MAP, "disableNameSuffixHash": bool, "immutable": bool}
)
GENERATOR = {
    "name": str,
    "namespace": str,
    "behavior": str,
    "literals": [str],
    "files": [str],
    "envs": [str],
    "env": str,
    "options": _GENERATOR_OPTIONS,
}

_LABELS = ObjectSchema(
    {
        "pairs": STRING_MAP,
        "includeSelectors": bool,
        "includeTemplates": bool,
        "includeVolumeClaimTemplates": bool,
        "fields": FIELD_SPECS,
    }
)
_LEGACY_ORDER = ObjectSchema({"orderFirst": [str], "orderLast": [str]})

_EDITS = {**CONDITION_FIELDS, "merge": MAPPING, "default": MAPPING, "remove": [str]}
_PODS = ObjectSchema(
    {
        "target": TARGET,
        "exclude": [TARGET],
        "labels": STRING_MAP,
        "annotations": STRING_MAP,
        **_EDITS,
        "containers": [ObjectSchema({"name": str, "exclude": [str], **_EDITS})],
        "restartOnChange": bool,
        "optional": bool,
    }
)
_PRESERVE = ObjectSchema({"target": TARGET, "exclude": [TARGET], "paths": [str], "optional": bool})

POD_FIELDS_ROW = ObjectSchema(
    {
        **TYPE,
        "path": str,
        "create": bool,
        "when": STRING_MAP,
        "container": str,
        "template": str,
        "required": MAPPING,
        "fields": STRING_MAP,
        "overrideFields": STRING_MAP,
        "shapes": ObjectSchema({"imagePullSecrets": ("item", "names")}),
        "defaults": [ObjectSchema({"when": STRING_MAP, "values": MAPPING}, required=("values",))],
        "presets": [str],
        "fallback": str,
        "inherits": ObjectSchema(
            {"kind": str, "nameLabel": str, "paths": STRING_MAP}, required=("kind", "nameLabel", "paths")
        ),
        "unsupported": [str],
        "ignore": [str],
        "images": [ObjectSchema({"name": str, "tag": str, "version": [str], "when": STRING_MAP}, required=("name",))],
    },
    required=("group", "kind"),
)

HELM_GLOBALS = {"chartHome": str, "configHome": str}
HELM_CHART = {
    **dict.fromkeys("name version repo releaseName namespace nameTemplate kubeVersion valuesFile".split(), str),
    **dict.fromkeys("includeCRDs skipHooks skipTests devel debug".split(), bool),
    "additionalValuesFiles": [str],
    "apiVersions": [str],
    "valuesInline": MAPPING,
    "valuesMerge": ("override", "merge", "replace"),
}
_VAR = ObjectSchema(
    {
        "name": str,
        "objref": ObjectSchema({"apiVersion": str, **_ID}, ("name",)),
        "fieldref": ObjectSchema({"fieldPath": str}),
    },
    required=("name", "objref"),
)


def _create_entries_schema(schema: ObjectSchema, *required: str) -> list[ObjectSchema]:
    """Return the schema of a list of `schema` entries, each with a `validate` flag and the fields `required`."""
    return [ObjectSchema({**schema.fields, "validate": bool}, (*schema.required, *required))]


# The fields that become steps, in the order in which they run. `import_transformer` finds each one's module.
GENERATOR_FIELDS: Map = {
    "configMapGenerator": _create_entries_schema(ObjectSchema(GENERATOR), "name"),
    "secretGenerator": _create_entries_schema(ObjectSchema({**GENERATOR, "type": str}), "name"),
    "helmCharts": [ObjectSchema(HELM_CHART, ("name",))],
}
TRANSFORMER_FIELDS: Map = {
    "patchesStrategicMerge": [object],
    "patches": _create_entries_schema(PATCH),
    "namespace": str,
    "targetNamespace": str,
    "namePrefix": str,
    "nameSuffix": str,
    "labels": _create_entries_schema(_LABELS),
    "commonLabels": STRING_MAP,
    "commonAnnotations": STRING_MAP,
    "patchesJson6902": _create_entries_schema(PATCH, "target"),
    "replicas": _create_entries_schema(REPLICA),
    "pods": _create_entries_schema(_PODS),
    "images": _create_entries_schema(ObjectSchema({**IMAGE.fields, "everywhere": bool}), "name"),
    "imageTags": _create_entries_schema(IMAGE),
    "replacements": _create_entries_schema(REPLACEMENT),
}
POST_TRANSFORMER_FIELDS: Map = {
    "imageLock": str,
    "mirrors": [ObjectSchema({"from": str, "to": str}, required=("from", "to"))],
    "allowedRegistries": [str],
}
"""The fields whose steps run after the listed `transformers`."""
DECLARATION_FIELDS: Map = {"vars": [_VAR], "preserve": _create_entries_schema(_PRESERVE, "target", "paths")}
"""The fields whose steps only select objects, which the end of the build or of the run then uses."""
INHERITED_FROM_COMPONENTS = frozenset(("pods", "preserve", *POST_TRANSFORMER_FIELDS))
"""A component's entries of these fields run in the including kustomization, so they apply to what that adds later."""

_ALL_FIELDS = ObjectSchema(
    {
        "apiVersion": str,
        "kind": ("Kustomization", "Component"),
        "metadata": object,
        "substitute": STRING_MAP,
        "substituteFrom": SUBSTITUTE_FROM,
        "streamVariables": [str],
        "openapi": ObjectSchema({"path": str, "version": str}),
        "configurations": [str],
        "resources": [object],
        "bases": [str],
        **GENERATOR_FIELDS,
        "generatorOptions": _GENERATOR_OPTIONS,
        "helmGlobals": ObjectSchema(HELM_GLOBALS),
        "generators": [object],
        "components": [str],
        **TRANSFORMER_FIELDS,
        "transformers": [object],
        **POST_TRANSFORMER_FIELDS,
        **DECLARATION_FIELDS,
        "ignoreImages": [str],
        "podFields": [POD_FIELDS_ROW],
        "buildMetadata": [("originAnnotations",)],
        "sortOptions": ObjectSchema(
            {"order": ("fifo", "legacy"), "legacySortOptions": _LEGACY_ORDER}, required=("order",)
        ),
    }
)
"""Every field. Only a Flux object has `targetNamespace`."""

KUSTOMIZATION = ObjectSchema(
    {name: schema for name, schema in _ALL_FIELDS.fields.items() if name != "targetNamespace"},
    unsupported_fields={
        "crds": "use `configurations` for name references, and `openapi` for merge keys",
        "validators": "they run programs; pipe the output into a validator instead",
        "helmChartInflationGenerator": "use `helmCharts`; `kustomize edit fix` converts it",
    },
)
