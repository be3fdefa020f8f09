"""The schemas of the specs of Flux's source kinds."""

from postrender.concurrency.single_flight import SingleFlight
from postrender.config.flux_fields import CHART_SPEC, create_open_schema, create_string_fields
from postrender.config.flux_objects import validate_spec
from postrender.config.schema import TEXT, ObjectSchema
from postrender.flux.artifact_generator import GENERATOR_SPEC
from postrender.manifest.resource import Resource
from postrender.yamltree.types import Map

_COMMON_FIELDS = {**create_string_fields("url ignore"), "insecure": bool, "secretRef": ObjectSchema({"name": TEXT})}
_UNUSED_FIELDS = "certSecretRef proxySecretRef interval provider serviceAccountName suspend timeout verify"
_INCLUDE_SCHEMA = ObjectSchema(
    {"repository": ObjectSchema({"name": TEXT}, ("name",)), **create_string_fields("fromPath toPath")}, ("repository",)
)
SOURCE_SCHEMAS = {
    "GitRepository": create_open_schema(
        {
            **_COMMON_FIELDS,
            "ref": ObjectSchema(create_string_fields("branch commit name semver tag")),
            "recurseSubmodules": bool,
            "include": [_INCLUDE_SCHEMA],
            "sparseCheckout": [TEXT],
        },
        ignored_fields=_UNUSED_FIELDS,
    ),
    "OCIRepository": create_open_schema(
        {
            **_COMMON_FIELDS,
            "ref": ObjectSchema(create_string_fields("digest semver semverFilter tag")),
            "layerSelector": ObjectSchema({"mediaType": TEXT, "operation": ("extract", "copy")}),
        },
        ignored_fields=_UNUSED_FIELDS,
    ),
    "HelmRepository": create_open_schema(
        {**_COMMON_FIELDS, "type": ("default", "oci"), "certSecretRef": ObjectSchema({"name": TEXT})},
        ignored_fields=_UNUSED_FIELDS,
    ),
    "HelmChart": CHART_SPEC,
    "Bucket": create_open_schema(_COMMON_FIELDS, ignored_fields=_UNUSED_FIELDS),
    "ExternalArtifact": create_open_schema({}),
    "ArtifactGenerator": GENERATOR_SPEC,
}


class SourceSpecs:
    """A thread-safe cache of the validated specs of sources and ArtifactGenerators."""

    def __init__(self) -> None:
        self._cache = SingleFlight()

    def get_spec(self, resource: Resource) -> Map:
        def validate_resource() -> Map:
            origin = resource.origin.create_child(0, str(resource))
            return validate_spec(resource.root, SOURCE_SCHEMAS[resource.kind], origin)

        return self._cache.get_or_compute(resource, validate_resource)
