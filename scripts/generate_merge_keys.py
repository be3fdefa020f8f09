"""Write postrender/patch/merge_keys.py from the OpenAPI document of the kube-apiserver on PATH.

The fields of later Kubernetes versions come from the files that scripts/generate_later_kinds.py writes.

Usage: python -m scripts.generate_merge_keys
"""

import json
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from postrender.checks.builtin_schemas import KINDS_BLOCK, REMOVED, VERSIONS, get_data_path
from postrender.core.kube_version import format_kube_version
from postrender.patch.openapi import create_merge_table
from scripts import apiserver
from scripts.schema_files import Blocks, get_element_type, read_blocks, shorten_reference

OUTPUT_PATH = Path(__file__).resolve().parent.parent / "postrender" / "patch" / "merge_keys.py"


def generate_module(kubeconfig: Path) -> str:
    command = ["kubectl", f"--kubeconfig={kubeconfig}", "get", "--raw=/openapi/v2"]
    document = json.loads(subprocess.run(command, check=True, capture_output=True).stdout)
    # Exclude any installed custom resources.
    document["definitions"] = {
        name: item for name, item in document["definitions"].items() if name.startswith("io.k8s.")
    }
    for version in VERSIONS[1:]:
        _add_changes(document["definitions"], read_blocks(Path(get_data_path(version))))
    types: dict[str, set[str]] = {}
    for definition in document["definitions"].values():
        for name, field in definition.get("properties", {}).items():
            types.setdefault(name, set()).add(field.get("type", ""))
    boolean_fields = sorted(name for name, field_types in types.items() if field_types == {"boolean"})
    versions = f"{document['info']['version']} to {format_kube_version(VERSIONS[-1])}"
    return _format_module(versions, boolean_fields, create_merge_table(document))


def _add_changes(definitions: dict[str, Any], changes: Blocks) -> None:
    """Add the kinds and fields in `changes` to the OpenAPI `definitions`."""
    full_names = {shorten_reference(name): name for name in definitions}
    for name in changes.keys() - full_names.keys() - {KINDS_BLOCK}:
        full_names[name] = f"io.k8s.api.{name}"
        definitions[full_names[name]] = {"properties": {}}
    for key, name in changes.pop(KINDS_BLOCK, {}).items():
        api_version, kind = key.split()
        group = api_version.rpartition("/")[0]
        definitions[full_names[name]]["x-kubernetes-group-version-kind"] = [{"group": group, "kind": kind}]
    for name, fields in changes.items():
        definitions[full_names[name]]["properties"] |= {
            key.rstrip("!"): _create_property(notation, full_names)
            for key, notation in fields.items()
            if notation != REMOVED
        }


def _create_property(notation: str, full_names: dict[str, str]) -> dict[str, object]:
    """Return the OpenAPI keywords of the type `notation` that the merge table depends on."""
    keywords: dict[str, object] = {"type": notation}
    if "{}" not in notation and (reference := full_names.get(get_element_type(notation))):
        keywords["$ref"] = reference
    if "+]" in notation:
        keywords["x-kubernetes-patch-strategy"] = "merge"
        keywords["x-kubernetes-list-map-keys"] = notation[1:].partition("+]")[0].split(",")
    return keywords


def _format_module(version: str, boolean_fields: list[str], table: dict[str, Any]) -> str:
    """Format `table` as a Python module, which loads in a fifth of the time that importing `json` takes."""

    def format_entries(section: str) -> str:
        pairs = sorted(table[section].items())
        return "".join(f'    "{name}": {json.dumps(value, sort_keys=True)},\n' for name, value in pairs)

    return (
        f'"""The merge keys of Kubernetes {version}. Written by scripts/generate_merge_keys.py."""\n\n'
        "# ruff: noqa: E501\n# fmt: off\n"
        f'BOOLEAN_FIELDS = "{" ".join(boolean_fields)}"\n'
        f"KINDS = {{\n{format_entries('kinds')}}}\n"
        f"TYPES: dict[str, dict[str, dict[str, object]]] = {{\n{format_entries('types')}}}\n"
    )


def main() -> None:
    with (
        tempfile.TemporaryDirectory() as temporary_directory,
        apiserver.run_api_server(Path(temporary_directory)) as kubeconfig,
    ):
        OUTPUT_PATH.write_text(generate_module(kubeconfig))


if __name__ == "__main__":
    main()
