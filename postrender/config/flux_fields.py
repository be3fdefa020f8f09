"""The schemas of the Flux fields that affect a render, and of a kustomization that Flux builds."""

from collections.abc import Callable
from typing import Any

from postrender.config.fields import KUSTOMIZATION, SELECTOR, SUBSTITUTE_FROM, TARGET
from postrender.config.schema import MAPPING, TEXT, TEXT_MAP, ObjectSchema
from postrender.core.errors import ConfigError, find_closest_matches, format_suggestion, warn
from postrender.core.origin import Origin
from postrender.yamltree.types import Map

_EXTENSION_FIELDS = frozenset(
    """allowedRegistries everywhere exclude expect ignoreImages imageLock mirrors optional podFields pods preserve
    streamVariables substitute substituteFrom unless validate when""".split()
)
# These are newer than the kustomize in kustomize-controller's go.mod, api v0.21.
_NEWER_FIELDS = frozenset(("includeVolumeClaimTemplates",))


def create_open_schema(fields: Map, *required: str, ignored_fields: str = "") -> ObjectSchema:
    """Return a schema that accepts unknown fields, except probable misspellings of `fields`.

    Flux has more fields than postrender reads. `ignored_fields` lists, with spaces between, valid fields that are never
    reported.
    """

    def raise_if_misspelled(key: str, schema: ObjectSchema, origin: Origin) -> None:
        for suggestion in (
            () if key in ignored_fields.split() else find_closest_matches(key, schema.fields, cutoff=0.85)
        ):
            raise ConfigError(f"unknown field {key!r}; did you mean {suggestion!r}?").add_context(origin)

    return ObjectSchema(fields, required, on_unknown_field=raise_if_misspelled)


def create_string_fields(names: str) -> Map:
    """Return a `TEXT` schema for each of the space-separated `names`."""
    return dict.fromkeys(names.split(), TEXT)


_TARGET = ObjectSchema(dict.fromkeys(SELECTOR.fields, TEXT))
_PATCHES = {
    "patches": [ObjectSchema({"patch": TEXT, "target": _TARGET}, ("patch",))],
    "images": [ObjectSchema(create_string_fields("name newName newTag digest"), ("name",))],
    # Before Flux 2.3.
    "patchesStrategicMerge": [MAPPING],
    "patchesJson6902": [ObjectSchema({"patch": [MAPPING], "target": _TARGET}, ("patch", "target"))],
}
_COMMON_METADATA = ObjectSchema({"labels": TEXT_MAP, "annotations": TEXT_MAP})
_DEPENDS_ON = [ObjectSchema(create_string_fields("name namespace readyExpr"), ("name",))]
REFERENCE = ObjectSchema(create_string_fields("apiVersion kind name namespace"), ("kind", "name"))

POST_RENDERER = ObjectSchema(_PATCHES)
EDITS = ObjectSchema(
    {**_PATCHES, **create_string_fields("targetNamespace namePrefix nameSuffix"), "components": [TEXT]}
)
"""The fields that a Flux Kustomization writes into the kustomization at its path."""
COMMON_METADATA_STEP = ObjectSchema({"metadata": object, "commonMetadata": _COMMON_METADATA})
POST_BUILD = ObjectSchema(
    {"substitute": TEXT_MAP, "substituteFrom": SUBSTITUTE_FROM, "substituteStrategy": ("WithVariables", "Always")}
)
KUSTOMIZATION_SPEC = create_open_schema(
    {
        **EDITS.fields,
        "buildMetadata": [("originAnnotations", "transformerAnnotations")],
        "commonMetadata": _COMMON_METADATA,
        "decryption": MAPPING,
        "dependsOn": _DEPENDS_ON,
        "ignoreMissingComponents": bool,
        "kubeConfig": MAPPING,
        "path": TEXT,
        "postBuild": POST_BUILD,
        "sourceRef": REFERENCE,
        "suspend": bool,
    },
    ignored_fields="deletionPolicy healthCheckExprs healthChecks interval prune retryInterval "
    "serviceAccountName timeout wait",
)

CHART_SPEC = create_open_schema(
    {
        **create_string_fields("chart version valuesFile reconcileStrategy"),
        "ignoreMissingValuesFiles": bool,
        "sourceRef": REFERENCE,
        "valuesFiles": [TEXT],
    },
    ignored_fields="interval verify",
)
_VALUES_FROM = {
    "kind": ("ConfigMap", "Secret"),
    **create_string_fields("name valuesKey targetPath"),
    "optional": bool,
    "literal": bool,
}
RELEASE_SPEC = create_open_schema(
    {
        **create_string_fields("releaseName storageNamespace targetNamespace"),
        **dict.fromkeys(("install", "kubeConfig", "test", "upgrade", "values"), MAPPING),
        "chart": ObjectSchema({"kind": ("HelmChart", "OCIRepository"), "metadata": MAPPING, "spec": CHART_SPEC}),
        "chartRef": REFERENCE,
        "commonMetadata": object,
        "dependsOn": _DEPENDS_ON,
        "maxHistory": int,
        "postRenderers": [ObjectSchema({"kustomize": MAPPING})],
        "postRenderStrategy": ("combined", "separate", "nohooks"),
        "suspend": bool,
        "valuesFrom": [ObjectSchema(_VALUES_FROM, ("kind", "name"))],
    },
    ignored_fields="driftDetection interval rollback serviceAccountName timeout uninstall",
)
"""A HelmRelease's spec. Post-renderers and `commonMetadata` are validated later, after variable substitution."""


def _remove_extensions(schema: Any, on_unknown_field: Callable[[str, ObjectSchema, Origin], None]) -> Any:
    """Return `schema` without postrender's extension fields, at any depth, and with `on_unknown_field` set."""
    if isinstance(schema, list):
        return [_remove_extensions(schema[0], on_unknown_field)]
    if not isinstance(schema, ObjectSchema):
        return schema
    schema = SELECTOR if schema is TARGET else schema
    fields = {
        name: _remove_extensions(field, on_unknown_field)
        for name, field in schema.fields.items()
        if name not in _EXTENSION_FIELDS and name not in _NEWER_FIELDS
    }
    unsupported_fields = schema.unsupported_fields and schema.unsupported_fields | {
        "helmCharts": "Flux runs no plugin; use a HelmRelease"
    }
    return ObjectSchema(fields, schema.required, unsupported_fields, on_unknown_field)


def _raise_unknown_field(key: str, schema: ObjectSchema, origin: Origin) -> None:
    raise ConfigError(f"Flux's kustomize has no field {key!r}{format_suggestion(key, schema.fields)}").add_context(
        origin
    )


def _warn_unknown_field(key: str, schema: ObjectSchema, origin: Origin) -> None:
    warn("invalid-config", f"Flux drops the unknown field {key!r}{format_suggestion(key, schema.fields)}", origin)


SOURCE_KUSTOMIZATION: ObjectSchema = _remove_extensions(KUSTOMIZATION, _raise_unknown_field)
ROOT_KUSTOMIZATION: ObjectSchema = _remove_extensions(KUSTOMIZATION, _warn_unknown_field)
"""The kustomization at `spec.path`. Flux parses and rewrites that file, which drops its unknown fields."""
