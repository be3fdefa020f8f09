"""The `configurations` and `openapi` fields, which describe custom kinds to a build."""

lazy import json

from postrender.config.fields import FIELD_SPECS, TYPE
from postrender.config.schema import ObjectSchema, validate_node
from postrender.core.errors import ConfigError
from postrender.core.origin import Origin
from postrender.yamltree.parse import parse_file
lazy from postrender.config.reader import ConfigReader
lazy from postrender.patch import openapi
lazy from postrender.yamltree.types import Map

_TABLE_NAMES = """namePrefix nameSuffix namespace commonLabels labels templateLabels commonAnnotations images replicas
    varReference volumeClaimTemplateLabels"""
_CONFIGURATION = ObjectSchema(
    {
        **dict.fromkeys(_TABLE_NAMES.split(), FIELD_SPECS),
        "nameReference": [ObjectSchema({**TYPE, "fieldSpecs": FIELD_SPECS})],
    }
)


def load_configurations(names: list[str], reader: ConfigReader) -> list[Map]:
    """Return the validated field spec tables in the files `names`."""
    return [
        validate_node(document, _CONFIGURATION, Origin(reader.format_path(name)))
        for name in names
        for document in reader.read_documents(name, records_lines=True)
    ]


def load_openapi_table(name: str, reader: ConfigReader) -> Map:
    """Return the merge keys and cluster-scoped kinds of the OpenAPI v2 document in the file `name`."""
    text = reader.read_text(name)
    try:
        documents = [json.loads(text)]  # Much faster than YAML for a cluster's document of several megabytes.
    except ValueError:
        documents = parse_file(text, reader.format_path(name))
    if len(documents) != 1 or not isinstance(documents[0], dict) or "definitions" not in documents[0]:
        raise ConfigError(f"{name} is not an OpenAPI v2 document with `definitions`")
    return {
        **openapi.create_merge_table(documents[0]),
        "cluster_scoped": openapi.list_cluster_scoped_kinds(documents[0]),
    }
