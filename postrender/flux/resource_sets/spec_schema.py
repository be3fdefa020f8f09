"""The schema of a ResourceSet's spec. An unknown field is an error, as it may change the generated objects."""

from postrender.config.schema import MAPPING, TEXT, TEXT_MAP, ObjectSchema

_TEMPLATE_FIELDS = {"resources": [MAPPING], "resourcesTemplate": TEXT}
_EXPRESSION_SCHEMA = ObjectSchema(
    {"key": TEXT, "operator": ("In", "NotIn", "Exists", "DoesNotExist"), "values": [TEXT]}, ("key", "operator")
)
_REFERENCE_SCHEMA = ObjectSchema(
    {
        "apiVersion": TEXT,
        "kind": ("ResourceSetInputProvider",),
        "name": TEXT,
        "selector": ObjectSchema({"matchLabels": TEXT_MAP, "matchExpressions": [_EXPRESSION_SCHEMA]}),
    }
)
SPEC_SCHEMA = ObjectSchema(
    {
        **_TEMPLATE_FIELDS,
        "steps": [ObjectSchema({**_TEMPLATE_FIELDS, "name": TEXT, "timeout": TEXT}, ("name",))],
        "inputs": [MAPPING],
        "inputsFrom": [_REFERENCE_SCHEMA],
        "inputStrategy": ObjectSchema({"name": ("Flatten", "Permute"), "includeEmptyProviders": bool}),
        "commonMetadata": ObjectSchema({"labels": TEXT_MAP, "annotations": TEXT_MAP}),
        "dependsOn": [MAPPING],
        "serviceAccountName": TEXT,
        "wait": bool,
    }
)
