"""Apply seeded `pods` entries to workloads, and compare the results with a real API server's validation and defaults.

Usage: python -m scripts.compare_pods [--pairs N] [--seed N] [--all] FILE...

The files contain manifests, such as rendered charts. The exit status is 1 if any outcome is in upper case.
"""

import argparse
import copy
import json
import random
import ssl
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from http.client import HTTPSConnection
from pathlib import Path
from typing import Any

import postrender
from postrender.manifest.files import read_manifests
from postrender.manifest.pods import POD_SPECS
from postrender.manifest.stream import parse_stream
from postrender.yamltree import tree
from scripts import apiserver
from scripts.pod_entries import ENV_SOURCES, EntryGenerator, Json, list_containers

# The server's fallbacks for fields that the pod omits. Replacing one is the purpose of a `default` for that field.
# fmt: off
_FALLBACK_FIELDS = {
    "dnsPolicy", "enableServiceLinks", "imagePullPolicy", "priority", "restartPolicy", "schedulerName",
    "serviceAccount", "serviceAccountName", "successThreshold", "terminationGracePeriodSeconds",
    "terminationMessagePolicy", "timeoutSeconds", "tolerations",
}
_INHERITED_FIELDS = (
    "appArmorProfile", "runAsGroup", "runAsNonRoot", "runAsUser", "seLinuxOptions", "seccompProfile", "windowsOptions",
)
# fmt: on


@dataclass
class PairComparison:
    outcome: str
    """Upper case for a fault in postrender."""
    detail: str
    workload: Json
    entry: Json


class DryRunClient:
    """One connection to the API server in `kubeconfig`."""

    def __init__(self, kubeconfig: Path) -> None:
        config = json.loads(kubeconfig.read_text())
        cluster, token = config["clusters"][0]["cluster"], config["users"][0]["user"]["token"]
        context = ssl.create_default_context(cafile=cluster["certificate-authority"])
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT  # The server's own certificate lacks some extensions.
        self._connection = HTTPSConnection(cluster["server"].removeprefix("https://"), context=context)
        self._headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}

    def close(self) -> None:
        self._connection.close()

    def create_object(self, body: Json) -> tuple[Json, str]:
        """Return the server's response to a dry run of creating `body`, and its error message or ""."""
        prefix = "apis" if "/" in body["apiVersion"] else "api"
        path = f"/{prefix}/{body['apiVersion']}/namespaces/default/{body['kind'].lower()}s"
        self._connection.request("POST", f"{path}?dryRun=All&fieldValidation=Strict", json.dumps(body), self._headers)
        response = json.load(self._connection.getresponse())
        return response, response["message"] if response["kind"] == "Status" else ""

    def create_pod(self, workload: Json) -> tuple[Json, str]:
        """Return the defaulted spec of a pod of `workload`, and the error for the workload or its pod, or ""."""
        response, error = ({}, "") if workload["kind"] == "Pod" else self.create_object(workload)
        if not error:
            response, error = self.create_object(_create_pod(workload))
        return response.get("spec", {}), error


def _get_spec(workload: Json) -> Json:
    spec: Json = tree.get_path(workload, POD_SPECS[workload["kind"]])
    return spec


def _create_pod(workload: Json) -> Json:
    """Return the Pod that the controller of `workload` would create."""
    template = tree.get_path(workload, POD_SPECS[workload["kind"]][:-1])
    claims = [claim["metadata"]["name"] for claim in tree.get_list(workload, "spec", "volumeClaimTemplates")]
    volumes = [{"name": name, "persistentVolumeClaim": {"claimName": name}} for name in claims]
    volumes += [volume for volume in tree.get_list(template, "spec", "volumes") if volume["name"] not in claims]
    metadata = tree.get_map(template, "metadata") | {"name": "compared", "namespace": "default"}
    spec = template["spec"] | {"volumes": volumes}
    if not spec.get("serviceAccountName") and not spec.get("serviceAccount"):
        spec["serviceAccountName"] = "default"  # As by the admission plugin that this server does not run.
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}


def _resolve_containers(spec: Json) -> Json:
    """Return `spec` with what the kubelet gives each container: the pod's security context, and `envFrom`."""
    spec = copy.deepcopy(spec)
    keys_by_name = {item["metadata"]["name"]: item.get("data") or item["stringData"] for item in ENV_SOURCES}
    for container in list_containers(spec):
        inherited = {key: value for key, value in spec["securityContext"].items() if key in _INHERITED_FIELDS}
        own = container.get("securityContext", {})
        windows_options = inherited.get("windowsOptions", {}) | own.get("windowsOptions", {})
        container["securityContext"] = inherited | own | {"windowsOptions": windows_options}
        variables = {
            source.get("prefix", "") + key: "from envFrom"
            for source in container.get("envFrom", ())
            for key in keys_by_name.get(source.get("configMapRef", source.get("secretRef"))["name"], ())
        }
        container["env"] = variables | {item["name"]: json.dumps(item) for item in container.get("env", ())}
    return spec


def _find_changes(old: Any, new: Any, path: tuple[Any, ...] = ()) -> Iterator[tuple[Any, ...]]:
    """Yield the path of each value in `old` that `new` lacks or has changed."""
    if isinstance(old, dict) and isinstance(new, dict):
        for key, value in old.items():
            yield from _find_changes(value, new.get(key), (*path, key))
    elif isinstance(old, list) and isinstance(new, list) and len(new) >= len(old):
        for index, item in enumerate(old):
            if item not in new:
                yield from _find_changes(item, new[index], (*path, index))
    elif old != new:
        yield path


def _render_workload(workload: Json, entry: Json, no_validate: bool = True) -> Json:
    text = "".join(f"---\n{json.dumps(body)}\n" for body in (workload, *ENV_SOURCES))
    output = postrender.render(text, {"pods": [entry]}, no_validate=no_validate)
    result: Json = tree.to_python(parse_stream(output, "").resources[0].root)
    return result


def _remove_defaults(entry: Json) -> Json:
    items = [tree.remove_keys(item, "default") for item in entry["containers"]]
    return tree.remove_keys(entry, "default") | {"containers": items}


def _compare_pair(client: DryRunClient, workload: Json, entry: Json) -> tuple[str, str]:
    """Return the outcome of applying `entry` to `workload`, which the server accepts, and a detail."""
    try:
        result, local_error = _render_workload(workload, entry, no_validate=False), ""
    except postrender.PostrenderError as error:
        result, local_error = _render_workload(workload, entry), str(error)
    pod, server_error = client.create_pod(result)
    if bool(local_error) != bool(server_error):
        return ("FALSE POSITIVE", local_error) if local_error else ("FALSE NEGATIVE", server_error)
    base = _render_workload(workload, _remove_defaults(entry))
    base_pod, base_error = (pod, server_error) if base == result else client.create_pod(base)
    if server_error:
        return "both refuse" if base_error else "both refuse a default", server_error
    if repeated_changes := list(_find_changes(_render_workload(result, entry), result)):
        return "NOT IDEMPOTENT", str(repeated_changes)
    changes = [] if base_error else list(_find_changes(_resolve_containers(base_pod), _resolve_containers(pod)))
    faults = [
        path for path in changes if path[-1] not in _FALLBACK_FIELDS or tree.get_path(_get_spec(base), path) is not None
    ]
    if faults:
        return "DEFAULT CHANGED A VALUE", str(faults)
    return ("both accept, and a default replaced a fallback", str(changes)) if changes else ("both accept", "")


def _read_workloads(files: list[str]) -> Iterator[Json]:
    for resource in (resource for file in files for resource in read_manifests([file])):
        if resource.kind in POD_SPECS:
            yield tree.to_python(resource.root) | {"metadata": {"name": "compared"}}


def compare_with_server(files: list[str], kubeconfig: Path, pair_count: int, seed: int) -> list[PairComparison]:
    """Return the outcomes for `pair_count` pairs of a workload in `files`, or a valid variant, and a random entry."""
    rng = random.Random(seed)
    comparisons = []
    with closing(DryRunClient(kubeconfig)) as client:
        workloads_by_kind: dict[str, list[Json]] = {}
        for workload in _read_workloads(files):
            if not client.create_pod(workload)[1]:
                workloads_by_kind.setdefault(workload["kind"], []).append(workload)
        groups = list(workloads_by_kind.values())
        for group in rng.choices(groups, [len(group) ** 0.5 for group in groups], k=pair_count):
            workload = rng.choice(group)
            generator = EntryGenerator(_get_spec(workload), rng)
            variants = (
                tree.set_path(workload, POD_SPECS[workload["kind"]], generator.generate_variant())
                for _ in range(rng.choice([0, 5, 5]))
            )
            workload = next((variant for variant in variants if not client.create_pod(variant)[1]), workload)
            entry = generator.generate_entry()
            comparisons.append(PairComparison(*_compare_pair(client, workload, entry), workload, entry))
    return comparisons


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--all", action="store_true", help="also list the pairs that are not faults")
    parser.add_argument("files", nargs="+")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory, apiserver.run_api_server(Path(directory)) as kubeconfig:
        comparisons = compare_with_server(options.files, kubeconfig, options.pairs, options.seed)
    for item in comparisons:
        if item.outcome.isupper() or options.all:
            print(f"{item.outcome}: {item.detail[:400]!r}\n    {item.workload['kind']} {json.dumps(item.entry)}")
    print(dict(Counter(item.outcome for item in comparisons)))
    sys.exit(any(item.outcome.isupper() for item in comparisons))


if __name__ == "__main__":
    main()
