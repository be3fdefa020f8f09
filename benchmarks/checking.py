"""`postrender check`, and kubeconform if it is on PATH."""

import json
import shutil
from itertools import cycle, islice
from pathlib import Path
from typing import Any

from benchmarks import inputs
from benchmarks.measure import POSTRENDER, Command, print_row, print_table_header, time_command, time_interleaved
from postrender.manifest.stream import join_streams
from scripts import apiserver

_WORKLOAD_TYPES = {
    **{kind: f"io.k8s.api.apps.v1.{kind}" for kind in ("DaemonSet", "Deployment", "StatefulSet")},
    **{kind: f"io.k8s.api.batch.v1.{kind}" for kind in ("CronJob", "Job")},
}
_WORKLOAD_COUNTS = (1, 500)


def measure_check_command(cases: list[Path], temporary_directory: Path) -> None:
    texts = inputs.read_documents(cases, _WORKLOAD_TYPES)
    commands: dict[str, Command] = {"postrender": [POSTRENDER, "check"]}
    if shutil.which("kubeconform"):
        write_strict_schemas(schema_directory := temporary_directory / "strict-schemas")
        location = f"{schema_directory}/{{{{.ResourceKind}}}}.json"
        commands["kubeconform"] = ["kubeconform", "-strict", "-schema-location", location]
    print_table_header("`check`: CPU ms (and wall-clock ms)", "Workloads", *commands)
    for count in _WORKLOAD_COUNTS:
        (path := temporary_directory / "workloads.yaml").write_text(join_streams(islice(cycle(texts), count)))
        timings = time_interleaved(*commands.values(), stdin=path)
        print_row(str(count), *(f"{run.cpu_milliseconds:,.0f} ({run.milliseconds:,.0f})" for run in timings))


def write_strict_schemas(directory: Path) -> None:
    """Write a standalone schema of each workload kind to `directory`, from a real API server's OpenAPI document."""
    (server_directory := directory / "server").mkdir(parents=True)
    with apiserver.run_api_server(server_directory) as kubeconfig:
        command = ["kubectl", f"--kubeconfig={kubeconfig}", "get", "--raw=/openapi/v2"]
        definitions = json.loads(time_command(command).output)["definitions"]
    for kind, name in _WORKLOAD_TYPES.items():
        (directory / f"{kind.lower()}.json").write_text(json.dumps(_expand_schema(definitions[name], definitions)))


def _expand_schema(schema: dict[str, Any], definitions: dict[str, Any]) -> dict[str, Any]:
    """Return `schema` in kubeconform's strict form: no `$ref`, no unknown field, and null for any value.

    The descriptions are left out, which saves kubeconform the time to parse them.
    """
    name = schema.get("$ref", "").rpartition("/")[2]
    if name.endswith((".IntOrString", ".Quantity")):
        return {"oneOf": [{"type": ["string", "null"]}, {"type": "number"}]}
    schema = definitions[name] if name else schema
    result = {"type": [schema["type"], "null"], "required": schema.get("required", [])}
    for key in ("items", "additionalProperties"):
        if key in schema:
            result[key] = _expand_schema(schema[key], definitions)
    if "properties" in schema:
        result["properties"] = {key: _expand_schema(item, definitions) for key, item in schema["properties"].items()}
        result["additionalProperties"] = False
    return {key: value for key, value in result.items() if value != []}
