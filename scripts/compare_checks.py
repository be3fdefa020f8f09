"""Apply seeded edits to objects, and compare the result of postrender's checks with a real API server's.

Usage: python -m scripts.compare_checks [--edits N] [--seed N] FILE...

The files contain manifests, such as rendered charts. Their CRDs are installed, so custom resources are edited too.
"""

import argparse
import json
import random
import re
import subprocess
import tempfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import postrender
from postrender.checks.builtin_schemas import VERSIONS
from postrender.core.kube_version import format_kube_version
from postrender.manifest.files import read_manifests
from postrender.manifest.stream import parse_stream
from postrender.yamltree.tree import to_python
from scripts import apiserver

# The violations that the checks must always detect: unknown fields, wrong types and repeated keys.
_STRUCTURAL_ERROR = (
    "not declared in schema|unknown field|expected (string|numeric|bool|map|list)|cannot unmarshal|must be of type"
    "|duplicate entries|null element"
)
_VALUES = ["word", "Two Words", "3", "", "64Mi", "-", 3, 0, 1.5, 2**40, True, None, [], ["word"], {}, {"word": "word"}]
_ADDITIONS = {
    "labels": {"team": "shop"},
    "annotations": {"example.com/note": "any text"},
    "nodeSelector": {"pool": "a"},
    "tolerations": [{"key": "corp", "operator": "Exists"}],
    "priorityClassName": "corp",
    "workingDir": "/srv",
    "env": [{"name": "ADDED", "value": "1"}],
    "resources": {"limits": {"cpu": 8}},
    "securityContext": {"runAsNonRoot": True},
    "volumeMounts": [{"name": "absent", "mountPath": "/absent"}],
    "replicas": 2,
    "finalizers": ["example.com/keep"],
}


@dataclass
class ValidationComparison:
    edit: str
    local_error: str
    """The error message, or "" if the edit is accepted. `server_error` has the same format."""
    server_error: str

    @property
    def outcome(self) -> str:
        if bool(self.local_error) == bool(self.server_error):
            return "both refuse" if self.local_error else "both accept"
        if self.local_error:
            return "FALSE POSITIVE"
        return "FALSE NEGATIVE" if re.search(_STRUCTURAL_ERROR, self.server_error) else "only the server rejects"


def _walk_pointers(node: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """Yield the JSON pointer and value of each descendant of `node`, except the object's identity and status."""
    items = node.items() if isinstance(node, dict) else enumerate(node) if isinstance(node, list) else ()
    for key, value in items:
        pointer = f"{path}/{str(key).replace('~', '~0').replace('/', '~1')}"
        if pointer not in ("/apiVersion", "/kind", "/metadata/name", "/metadata/namespace", "/status"):
            yield pointer, value
            yield from _walk_pointers(value, pointer)


def _generate_operation(body: dict[str, Any], rng: random.Random) -> dict[str, Any]:
    nodes = list(_walk_pointers(body))
    path, value = rng.choice(nodes)
    parent, _, key = path.rpartition("/")
    mapping_pointer = rng.choice([pointer for pointer, node in nodes if isinstance(node, dict)])
    list_pointers = [pointer for pointer, node in nodes if isinstance(node, list) and node] or [""]
    name, addition = rng.choice(sorted(_ADDITIONS.items()))
    parent_pointers = [pointer for pointer, _ in nodes if re.search(r"(/metadata|/spec|ontainers/\d+)$", pointer)]
    mutated_value = not value if isinstance(value, bool) else value + 1 if isinstance(value, int) else f"{value}a"
    edits: list[dict[str, Any]] = [
        {"op": "remove", "path": path},
        {"op": "replace", "path": path, "value": rng.choice(_VALUES)},
        {"op": "replace", "path": path, "value": mutated_value if not isinstance(value, (dict, list)) else value},
        {"op": "move", "from": path, "path": f"{parent}/{key}{'s' * (not key.isdigit())}"},
        {"op": "copy", "from": path, "path": f"{mapping_pointer}/{key}"},
        {"op": "copy", "from": f"{(list_pointer := rng.choice(list_pointers))}/0", "path": f"{list_pointer}/-"},
        {"op": "add", "path": f"{rng.choice(parent_pointers)}/{name}", "value": addition},
    ]
    return rng.choice(edits if list_pointer else edits[:5])


def _get_server_errors(kubectl: list[str], bodies: list[Any]) -> list[str]:
    """Return the server's error, or "", for each of `bodies`, whose names must be `edited-INDEX`."""
    flags = ["--server-side", "--dry-run=server", "--validate=strict", "--output=name", "--filename=-"]
    text = "".join(f"---\n{json.dumps(body)}\n" for body in bodies)
    process = subprocess.run([*kubectl, "apply", *flags], input=text, capture_output=True, text=True, check=False)
    accepted = set(map(int, re.findall(r"edited-(\d+)", process.stdout)))
    errors = re.split(r"(?m)^(?=Error from server|error:|The \w+ )", process.stderr)
    errors_by_index = {int(match[1]): error for error in errors if (match := re.search(r"edited-(\d+)", error))}
    return ["" if index in accepted else errors_by_index.get(index, "refused") for index in range(len(bodies))]


def _rename_object(body: dict[str, Any], index: int) -> dict[str, Any]:
    return {**body, "metadata": {**body["metadata"], "name": f"edited-{index}", "namespace": "default"}}


def compare_with_server(files: list[str], kubeconfig: Path, edit_count: int, seed: int) -> list[ValidationComparison]:
    """Apply `edit_count` random edits to the objects in `files`, and return both validation results for each."""
    kubectl = ["kubectl", f"--kubeconfig={kubeconfig}"]
    objects = [to_python(resource.root) for resource in read_manifests(files)]
    crds = [body for body in objects if body["kind"] == "CustomResourceDefinition"]
    objects = [body for body in objects if body["kind"] != "CustomResourceDefinition"]
    schemas = {(body["spec"]["group"], body["spec"]["names"]["kind"]): json.dumps(body) for body in crds}
    used_kinds = {(body["apiVersion"].partition("/")[0], body["kind"]) for body in objects} & schemas.keys()
    for command in ("apply --server-side", "wait --for=condition=Established") if used_kinds else ():
        text = "\n".join(schemas[key] for key in used_kinds)
        subprocess.run(
            [*kubectl, *command.split(), "--filename=-"], input=text, text=True, check=True, capture_output=True
        )
    server_errors = _get_server_errors(kubectl, [_rename_object(body, index) for index, body in enumerate(objects)])
    valid_objects = [body for body, server_error in zip(objects, server_errors, strict=True) if not server_error]
    rng = random.Random(seed)
    weights = [min(len(list(_walk_pointers(body))), 150) for body in valid_objects]
    edits: list[tuple[str, str, Any]] = []
    while len(edits) < edit_count:
        body = _rename_object(rng.choices(valid_objects, weights)[0], len(edits))
        operation = _generate_operation(body, rng)
        config = {"patches": [{"target": {"name": "edited-.*"}, "patch": [operation]}]}
        text = f"---\n{json.dumps(body)}\n"
        try:
            result = postrender.render(text, config, no_validate=True)
        except postrender.PostrenderError:
            continue  # The edit cannot be made.
        if result == text or not (edited := to_python(parse_stream(result, "").resources[0].root))["metadata"][
            "name"
        ].startswith("edited-"):
            continue
        message = ""
        try:
            postrender.render(
                f"{text}---\n{schemas.get((body['apiVersion'].partition('/')[0], body['kind']), '')}\n",
                config,
                kube_version=format_kube_version(VERSIONS[0]),
            )
        except postrender.PostrenderError as error:
            message = str(error).partition("\n")[0]
        edits.append((f"{body['kind']} {json.dumps(operation)}", message, edited))
    edit_errors = _get_server_errors(kubectl, [body for _, _, body in edits])
    return [
        ValidationComparison(edit, local_error, server_error)
        for (edit, local_error, _), server_error in zip(edits, edit_errors, strict=True)
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--edits", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--all", action="store_true", help="also list the edits that only the server can reject")
    parser.add_argument("files", nargs="+")
    options = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as temporary_directory,
        apiserver.run_api_server(Path(temporary_directory)) as kubeconfig,
    ):
        verdicts = compare_with_server(options.files, kubeconfig, options.edits, options.seed)
    for verdict in verdicts:
        if verdict.outcome.isupper() or (options.all and not verdict.outcome.startswith("both")):
            print(f"{verdict.outcome}: {verdict.edit[:300]}\n    {(verdict.local_error or verdict.server_error)[:300]}")
    print(dict(Counter(verdict.outcome for verdict in verdicts)))


if __name__ == "__main__":
    main()
