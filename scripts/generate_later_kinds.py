"""Write the files of postrender/checks/data for the versions after the one that the test suite's server runs.

Usage: python -m scripts.generate_later_kinds

Fields and stable kinds come from the models of Kubernetes' Python client, which pip downloads and nothing executes.
The client has no enums, quantities or list keys, and appears some time after a release. The handwritten files in
scripts/schema_supplements supply what it lacks, and take precedence.
"""

import ast
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from zipfile import ZipFile

from postrender.checks.builtin_schemas import KINDS_BLOCK, REMOVED, VERSIONS, get_data_path
from postrender.core.kube_version import format_kube_version
from scripts.schema_files import Blocks, format_blocks, get_element_type, read_blocks

SUPPLEMENTS = Path(__file__).resolve().parent / "schema_supplements"
_CLIENT_RELEASES = {(1, 35): "35.0.0", (1, 36): "36.0.3", (1, 37): "37.0.3"}
_SCALARS = {
    "bool": "boolean",
    "bytes": "byte",
    "datetime": "string",
    "float": "number",
    "int": "int64",
    "object": "any",
    "str": "string",
}


@dataclass
class Client:
    models: dict[str, dict[str, str]] = field(default_factory=dict)
    """The Python type of each field, by class name."""
    kinds: list[tuple[str, str]] = field(default_factory=list)
    """The API version and class name of each stable kind outside the core group."""


def read_client(wheel_path: Path) -> Client:
    client = Client()
    with ZipFile(wheel_path) as wheel:
        for name in wheel.namelist():
            if re.fullmatch(r"kubernetes/client/models/[a-z]\w*\.py", name):
                client.models |= _parse_models(wheel.read(name).decode())
            elif re.fullmatch(r"kubernetes/client/api/\w+_v\d+_api\.py", name):
                source = wheel.read(name).decode()
                api_versions = sorted(set(re.findall(r"'/apis/([\w.]+/v\d+)/", source)))
                class_names = sorted(set(re.findall(r"\b([A-Za-z]*V\d+[A-Z]\w+)List\b", source)))
                client.kinds += [(version, name) for version in api_versions for name in class_names]
    client.kinds = [kind for kind in client.kinds if "metadata" in client.models.get(kind[1], ())]
    return client


def _parse_models(source: str) -> dict[str, dict[str, str]]:
    def parse_attribute(name: str) -> list[dict[str, str]]:
        return list(map(ast.literal_eval, re.findall(rf"(?ms)^    {name}\b[^\n]*= (\{{.*?\}})", source)))

    attributes = zip(parse_attribute("attribute_map"), parse_attribute("openapi_types"), strict=True)
    return {
        class_name: {json_name: types[attribute] for attribute, json_name in json_names.items()}
        for class_name, (json_names, types) in zip(re.findall(r"(?m)^class (\w+)", source), attributes, strict=True)
    }


class _ClientComparison:
    """The changes from the schemas `previous` to the models of `client`."""

    def __init__(self, previous: Blocks, client: Client) -> None:
        self._previous, self._models = previous, client.models
        self._type_names: dict[str, str] = {}
        self.changes: Blocks = {}
        for type_name in previous.keys() - {KINDS_BLOCK}:
            group, version, name = type_name.split(".")
            # The client puts the group before a name only if several groups have that name.
            candidates = (f"{prefix}{version.capitalize()}{name}" for prefix in (group.capitalize(), ""))
            if class_name := next((candidate for candidate in candidates if candidate in self._models), None):
                self._type_names[class_name] = type_name
        for class_name in sorted(self._type_names):
            self._compare_fields(class_name)
        for api_version, class_name in client.kinds:
            type_name = self._convert_type(class_name, re.split(r"[./]", api_version)[0])
            kind = f"{api_version} {type_name.rpartition('.')[2]}"
            if kind not in previous[KINDS_BLOCK]:
                self.changes.setdefault(KINDS_BLOCK, {})[kind] = type_name

    def _compare_fields(self, class_name: str) -> None:
        type_name, fields = self._type_names[class_name], self._models[class_name]
        old_types = {key.rstrip("!"): get_element_type(old) for key, old in self._previous.get(type_name, {}).items()}
        changes = {key: REMOVED for key in self._previous.get(type_name, ()) if key.rstrip("!") not in fields}
        for key, python_type in fields.items():
            new_type = self._convert_type(python_type, type_name.partition(".")[0])
            # The client's scalars are less precise than those of an existing field.
            if key not in old_types or ("." in new_type and get_element_type(new_type) != old_types[key]):
                changes[key] = new_type
        if changes or type_name not in self._previous:
            self.changes[type_name] = changes

    def _convert_type(self, python_type: str, group: str) -> str:
        """Return the notation of `python_type`. A class that has no type yet gets one in `group`."""
        if match := re.fullmatch(r"(?i)list\[(.*)\]|dict[\[(]str, (.*)[\])]", python_type):
            return ("[]" if match[1] else "{}") + self._convert_type(match[1] or match[2], group)
        if python_type in _SCALARS:
            return _SCALARS[python_type]
        if python_type not in self._type_names:
            [(version, name)] = re.findall(r"V(\d+(?:(?:alpha|beta)\d+)?)(\w+)", python_type)
            self._type_names[python_type] = f"{group}.v{version}.{name}"
            self._compare_fields(python_type)
        return self._type_names[python_type]


def find_changes(previous: Blocks, client: Client) -> Blocks:
    return _ClientComparison(previous, client).changes


def _download_client(release: str) -> Client:
    with tempfile.TemporaryDirectory() as directory:
        options = ["--quiet", "--no-deps", "--only-binary=:all:", f"--dest={directory}"]
        subprocess.run([sys.executable, "-m", "pip", "download", *options, f"kubernetes=={release}"], check=True)
        return read_client(next(Path(directory).glob("*.whl")))


def main() -> None:
    schemas = read_blocks(Path(get_data_path(VERSIONS[0])))
    for version in VERSIONS[1:]:
        path, release = Path(get_data_path(version)), _CLIENT_RELEASES.get(version)
        changes = find_changes(schemas, _download_client(release)) if release else {}
        for name, lines in read_blocks(SUPPLEMENTS / path.name).items():
            changes[name] = changes.get(name, {}) | lines
        for name, lines in changes.items():
            schemas[name] = {key: value for key, value in (schemas.get(name, {}) | lines).items() if value != REMOVED}
        comment = f"Changes in Kubernetes {format_kube_version(version)}. Written by scripts/generate_later_kinds.py."
        path.write_text(format_blocks(comment, changes))


if __name__ == "__main__":
    main()
