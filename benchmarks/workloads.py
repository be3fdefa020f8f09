"""Runs in which every object is a workload that changes, and yq on the same edit if it is on PATH."""

import json
import re
import shutil
from pathlib import Path
from typing import Any

from benchmarks import inputs
from benchmarks.measure import POSTRENDER, Command, print_row, print_table_header, time_command, time_interleaved
from postrender.manifest.stream import join_streams

_KINDS = ("DaemonSet", "Deployment", "Job", "StatefulSet")
_MIN_WORKLOAD_COUNTS = (1, 500)
_POD_FIELDS = {
    "tolerations": [{"key": "example.com/shared", "operator": "Exists"}],
    "imagePullSecrets": [{"name": "registry"}],
}
_CONTAINER_DEFAULTS: dict[str, Any] = {
    "resources": {"requests": {"cpu": "10m", "memory": "16Mi"}},
    "env": [{"name": "HTTPS_PROXY", "value": "http://proxy.example.com:3128"}],
}
_BASELINE = {"pods": [{"merge": _POD_FIELDS, "containers": [{"default": _CONTAINER_DEFAULTS}]}]}
# `*+` merges and appends to lists, and `*n` sets only new fields.
_YQ_EXPRESSION = f""".spec.template.spec |= (
    . *+ {json.dumps(_POD_FIELDS)} |
    (.containers, (select(has("initContainers")) | .initContainers))[] |= (
        . *n {json.dumps({"resources": _CONTAINER_DEFAULTS["resources"]})} |
        .env = ((.env // []) + {json.dumps(_CONTAINER_DEFAULTS["env"])} | unique_by(.name))
    )
)"""


def measure_workloads(cases: list[Path], temporary_directory: Path) -> None:
    manifests = join_streams(inputs.read_documents(cases, _KINDS))
    has_yq = bool(shutil.which("yq")) and "mikefarah" in time_command(["yq", "--version"]).output
    columns = ("`pods` ms", "`--mirror` ms", "`images` ms", "`diff` ms", *(("yq ms", "Times faster") if has_yq else ()))
    print_table_header("Changing every workload", "Workloads", *columns)
    for count in _MIN_WORKLOAD_COUNTS:
        text = inputs.repeat_documents(manifests, count)
        case = inputs.write_case(temporary_directory / f"{count} workloads", text, _BASELINE)
        (upgraded_file := case / "upgraded.yaml").write_text(_change_versions(text))
        commands: list[Command] = [
            [POSTRENDER, "-f", case],
            [POSTRENDER, "--mirror=*=mirror.example.com"],
            [POSTRENDER, "images"],
            [POSTRENDER, "diff", case / "input.yaml", upgraded_file],
            *([["yq", _YQ_EXPRESSION]] if has_yq else []),
        ]
        times = [timing.milliseconds for timing in time_interleaved(*commands, stdin=case / "input.yaml")]
        print_row(str(text.count("\nkind: ")), *times, *([times[-1] / times[0]] if has_yq else []))


def _change_versions(manifests: str) -> str:
    """Return `manifests` with another chart label on each object, and another tag on each image."""
    return re.sub(r"""(helm\.sh/chart: ["']?| image: ["']?[\w./-]+:)""", r"\g<1>9", manifests)
