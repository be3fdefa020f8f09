"""The messages for a kind, a field or an enum value that only other Kubernetes versions than the selected one have."""

from postrender.checks.builtin_schemas import VERSIONS
from postrender.checks.schemas import get_builtin_schema
from postrender.checks.suggestions import get_subschema
from postrender.core.kube_version import KubeVersion, format_kube_version
from postrender.yamltree import tree
from postrender.yamltree.types import Map, Node, Path


def describe_other_versions(root: Map, path: Path, selected_version: KubeVersion, enum_value: Node = None) -> str:
    """Return a clause that names the versions that have `path` in `root`, or "" if none has.

    With `enum_value`, the field at `path` must allow that value too. An empty `path` stands for the kind.
    """
    schemas = {version: get_subschema(get_builtin_schema(root, version), path) for version in VERSIONS}
    versions = [
        format_kube_version(version)
        for version, schema in schemas.items()
        if schema and (enum_value is None or enum_value in tree.get_list(schema, "enum"))
    ]
    if not versions:
        return ""
    if versions[-1] == format_kube_version(VERSIONS[-1]):
        version_range = f"{versions[0]} and later"
    else:
        version_range = f"{versions[0]} to {versions[-1]}" if len(versions) > 1 else f"{versions[0]} only"
    return f"exists in Kubernetes {version_range}, but --kube-version is {format_kube_version(selected_version)}"
