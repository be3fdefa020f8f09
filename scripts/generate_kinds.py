"""Write the first file of postrender/checks/data from the OpenAPI documents of the kube-apiserver on PATH.

Usage: python -m scripts.generate_kinds

The documents mark some fields as required that the server does not require. A field is therefore required only if
the server rejects each object in fixtures/valid.yaml from which an occurrence of that field is removed.
"""

import copy
import json
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from postrender.checks.builtin_schemas import KINDS_BLOCK, VERSIONS, get_data_path
from scripts import apiserver
from scripts.schema_files import format_blocks, shorten_reference

ROOT = Path(__file__).resolve().parent.parent
OUTPUT_PATH = Path(get_data_path(VERSIONS[0]))
SAMPLES = ROOT / "fixtures" / "valid.yaml"
_SCALARS = {"resource.Quantity": "quantity", "intstr.IntOrString": "int-or-string"}
# The documents have no `required` for this, although the server requires it.
_EXTRA_PROBED_FIELDS = {"apps.v1.Deployment": ["spec"]}

type Schemas = dict[str, Any]


def _format_type(field: Any, schemas: Schemas) -> str:
    if reference := field.get("$ref") or field.get("allOf", [{}])[0].get("$ref"):
        name = shorten_reference(reference)
        return _SCALARS.get(name) or (name if "properties" in schemas[name] else _format_type(schemas[name], schemas))
    kind = field.get("type")
    if kind == "array":
        keys = ",".join(
            field.get("x-kubernetes-list-map-keys") or filter(None, [field.get("x-kubernetes-patch-merge-key")])
        )
        list_type = field.get("x-kubernetes-list-type")
        unique_keys = "=" if list_type == "set" else "" if list_type == "atomic" else keys
        return f"[{unique_keys}]{_format_type(field['items'], schemas)}"
    if kind == "object" and isinstance(field.get("additionalProperties"), dict):
        return "{}" + _format_type(field["additionalProperties"], schemas)
    if kind == "string" and "enum" in field:
        return f"({'|'.join(filter(None, field['enum']))})"
    if kind == "integer" or field.get("format") == "byte":
        return str(field.get("format", "int64"))
    return kind if kind in ("string", "boolean", "number") else "any"


def _walk_typed_mappings(
    node: Any, field_type: str, types: dict[str, dict[str, str]], path: tuple[Any, ...]
) -> Iterator[tuple[str, Any]]:
    """Yield the type name and path of each mapping in `node`, whose type is `field_type`."""
    if isinstance(node, list):
        for index, item in enumerate(node):
            yield from _walk_typed_mappings(item, field_type.partition("]")[2], types, (*path, index))
    elif isinstance(node, dict) and field_type in types:
        yield field_type, path
        for key, value in node.items():
            yield from _walk_typed_mappings(value, types[field_type][key], types, (*path, key))


def _probe_required_fields(
    kubectl: list[str], schemas: Schemas, types: dict[str, dict[str, str]], kinds: dict[str, str]
) -> set[tuple[str, str]]:
    """Return each (type, field) whose removal makes the server reject the samples, wherever the field occurs."""
    probes: list[Any] = []
    removed_fields: list[tuple[str, str] | None] = []
    for sample in yaml.safe_load_all(SAMPLES.read_text()):
        probes.append(copy.deepcopy(sample))
        removed_fields.append(None)
        for name, path in _walk_typed_mappings(sample, kinds[f"{sample['apiVersion']} {sample['kind']}"], types, ()):
            for field in {*schemas[name].get("required", ()), *_EXTRA_PROBED_FIELDS.get(name, ())}:
                parent = probe = copy.deepcopy(sample)
                for part in path:
                    parent = parent[part]
                parent.pop(field, None)
                probes.append(probe)
                removed_fields.append((name, field))
    for index, probe in enumerate(probes):
        probe["metadata"]["name"] = f"probe-{index}"
    apply = [*kubectl, "apply", "--server-side", "--dry-run=server", "--output=name", "--filename=-"]
    process = subprocess.run(apply, input=yaml.safe_dump_all(probes), capture_output=True, text=True, check=False)
    accepted = {int(line.rpartition("-")[2]) for line in process.stdout.split()}
    if rejected_kinds := [
        probes[index]["kind"] for index, pair in enumerate(removed_fields) if pair is None and index not in accepted
    ]:
        raise ValueError(f"the server rejects the samples {rejected_kinds}")
    return set(filter(None, removed_fields)) - {removed_fields[index] for index in accepted}


def generate_text(kubeconfig: Path) -> str:
    kubectl = ["kubectl", f"--kubeconfig={kubeconfig}"]

    def fetch_json(path: str) -> Any:
        return json.loads(subprocess.run([*kubectl, "get", f"--raw={path}"], check=True, capture_output=True).stdout)

    served_paths = [path for path in fetch_json("/openapi/v3")["paths"] if path == "api/v1" or path.count("/") == 2]
    # Exclude any installed custom resources.
    builtin_paths = [path for path in served_paths if "." not in path or ".k8s.io/" in path]
    documents = [fetch_json(f"/openapi/v3/{path}").get("components", {}).get("schemas", {}) for path in builtin_paths]
    schemas = {shorten_reference(name): schema for document in documents for name, schema in document.items()}
    types = {
        name: {key: _format_type(field, schemas) for key, field in schema["properties"].items()}
        for name, schema in sorted(schemas.items())
        if "properties" in schema and not name.endswith("List")
    }
    kinds = {
        f"{kind['group']}/{kind['version']} {kind['kind']}".lstrip("/"): name
        for name in types
        if types[name].get("metadata") == "meta.v1.ObjectMeta"
        for kind in schemas[name].get("x-kubernetes-group-version-kind", ())
    }
    required = _probe_required_fields(kubectl, schemas, types, kinds)
    blocks = {
        name: {f"{key}{'!' * ((name, key) in required)}": field_type for key, field_type in fields.items()}
        for name, fields in types.items()
    }
    comment = f"The kinds of Kubernetes {fetch_json('/version')['gitVersion']}. Written by scripts/generate_kinds.py."
    return format_blocks(comment, {KINDS_BLOCK: kinds, **blocks})


def main() -> None:
    with (
        tempfile.TemporaryDirectory() as temporary_directory,
        apiserver.run_api_server(Path(temporary_directory)) as kubeconfig_path,
    ):
        OUTPUT_PATH.write_text(generate_text(kubeconfig_path))


if __name__ == "__main__":
    main()
