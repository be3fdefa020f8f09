"""Compare dry runs with real runs, for seeded changes to values, live objects and permissions.

For each change, the dry run must leave the cluster as it is, agree with the real run on success or failure, and
report "no changes" only if the real run changes nothing.

Usage: python -m scripts.compare_dry_runs [--count 200] [--seed 0] [--mode helm3|helm4|apply ...]
"""

import argparse
import contextlib
import copy
import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import postrender
from postrender.tools.dry_run_client import DryRunClient, open_dry_run_client
from postrender.tools.kubectl import Kubectl
from scripts import dry_run_changes as changes
from scripts.apiserver import UNPRIVILEGED_CONTEXT, run_api_server
from scripts.dry_run_changes import Body

MODES = ("helm3", "helm4", "apply")
_CHANGES_PER_NAMESPACE = 8
_TEMPLATE = "{{ range .Values.objects }}\n---\n{{ toYaml . }}\n{{ end }}\n"
_COLLECTIONS = (
    *(f"api/v1/{name}" for name in ("namespaces", "configmaps", "secrets", "services")),
    *(f"apis/rbac.authorization.k8s.io/v1/{name}" for name in ("roles", "rolebindings")),
    "apis/apiextensions.k8s.io/v1/customresourcedefinitions",
    "apis/apps/v1/deployments",
    "apis/batch/v1/cronjobs",
    "apis/coordination.k8s.io/v1/leases",
    f"apis/{changes.GROUP}/v1/gears",
)


class Result(NamedTuple):
    description: str
    has_failed: bool
    """Whether the real run failed."""
    disagreement: str


def run_kubectl(*arguments: str, bodies: list[Body], check: bool = True) -> None:
    text = json.dumps({"apiVersion": "v1", "kind": "List", "items": bodies})
    subprocess.run(["kubectl", *arguments, "--filename=-"], input=text.encode(), capture_output=True, check=check)


def prepare_cluster() -> None:
    crd = changes.create_crd(changes.GROUP)
    run_kubectl("apply", bodies=[*changes.create_admission_policy(), crd])
    run_kubectl("wait", "--for=condition=Established", bodies=[crd])


def read_cluster(client: DryRunClient) -> list[Body]:
    """Return every object of the kinds that a run may write, except the API server's own leases."""
    return [
        {"kind": listing["kind"].removesuffix("List"), "apiVersion": listing["apiVersion"], **body}
        for listing in (client.send_request("GET", f"/{path}").body for path in _COLLECTIONS)
        for body in listing["items"]
        if body["metadata"].get("namespace") != "kube-system"
    ]


def capture_outcome(run: Callable[[], object]) -> tuple[bool, str]:
    """Return whether `run` failed, and its error or its result as text."""
    with warnings.catch_warnings(action="ignore", category=postrender.PostrenderWarning):
        try:
            return False, str(run())
        except postrender.PostrenderError as error:
            return True, str(error)


class Scenario:
    """A sequence of changes in one namespace, each followed by a dry run and a real run."""

    def __init__(self, mode: str, seed: int, chart: Path, client: DryRunClient) -> None:
        self._mode = mode
        self._random = random.Random(f"{mode}-{seed}")
        self._namespace = f"dry-run-{mode}-{seed}"
        self._chart = chart
        self._client = client
        self._manifests = changes.create_manifests()

    def compare_next_change(self) -> Result:
        manifests, notes = copy.deepcopy(self._manifests), [self._namespace]
        for path, values in self._random.sample(changes.MANIFEST_CHANGES, self._random.choice((0, 1, 1, 2))):
            if changes.set_path(manifests, path, value := copy.deepcopy(self._random.choice(values))):
                notes.append(f"manifest {path} = {value}")
        if self._random.random() < 0.5:
            notes.append(self._change_live_object())
        cluster = postrender.Cluster(self._namespace)
        if self._random.random() < 0.15:
            permission = self._random.choice(changes.DENIED_PERMISSIONS)
            run_kubectl("apply", bodies=changes.create_permissions(UNPRIVILEGED_CONTEXT, *permission))
            cluster = postrender.Cluster(self._namespace, UNPRIVILEGED_CONTEXT)
            notes.append(f"denied {permission}")
        force = self._random.random() < 0.4
        dry_run, real_run = self._create_runs(list(manifests.values()), cluster, force)

        before = read_cluster(self._client)
        has_dry_run_failed, report = capture_outcome(dry_run)
        is_unchanged = read_cluster(self._client) == before
        has_failed, output = capture_outcome(real_run)
        disagreement = ""
        if not is_unchanged:
            disagreement = "the dry run changed the cluster"
        elif has_failed != has_dry_run_failed:
            disagreement = f"dry run: {report}\nreal run: {output}"
        elif report == "no changes\n" and self._get_contents(before) != self._get_contents(read_cluster(self._client)):
            disagreement = 'the dry run reported "no changes", but the real run changed an object'
        elif "-password" in report:
            disagreement = "the dry run printed a Secret's value"
        if not has_failed:
            self._manifests = manifests
        return Result("; ".join([*filter(None, notes), f"force={force}"]), has_failed, disagreement)

    def _create_runs(
        self, bodies: list[Body], cluster: postrender.Cluster, force: bool
    ) -> tuple[Callable[[], object], Callable[[], object]]:
        if self._mode != "apply":
            release = postrender.Release("app", self._chart, values={"objects": bodies}, cluster=cluster)
            return lambda: release.diff(force_conflicts=force), lambda: release.deploy(
                force_conflicts=force, timeout="40s"
            )
        bodies = [changes.create_object("v1", "Namespace", self._namespace), *bodies]
        text = "".join(f"---\n{json.dumps(body)}\n" for body in bodies)
        return (
            lambda: postrender.diff_apply(manifests=text, cluster=cluster, force_conflicts=force),
            lambda: postrender.apply(manifests=text, cluster=cluster, force_conflicts=force),
        )

    def _select_objects(self, bodies: list[Body]) -> dict[str, Body]:
        return {
            body["metadata"]["name"]: body
            for body in bodies
            if body["metadata"].get("namespace") == self._namespace and body.get("type") != "helm.sh/release.v1"
        }

    def _get_contents(self, bodies: list[Body]) -> list[Body]:
        return [
            {**body, "metadata": [body["metadata"].get(key) for key in ("name", "labels", "annotations")]}
            for body in self._select_objects(bodies).values()
        ]

    def _change_live_object(self) -> str:
        path, values = self._random.choice(changes.LIVE_CHANGES)
        value, name = copy.deepcopy(self._random.choice(values)), str(path[0])
        objects = self._select_objects(read_cluster(self._client))
        body = objects.get(name)
        if not changes.set_path(objects, path, value) or not (body or value):
            return ""
        command = "delete" if name not in objects else "replace" if body else "create"
        if len(path) == 1 and value:
            # An object of this release, which Helm adopts, or of another, which it refuses.
            owner = {"release-name": self._random.choice(("app", "other")), "release-namespace": self._namespace}
            value["metadata"]["annotations"] = {f"meta.helm.sh/{key}": text for key, text in owner.items()}
            value["metadata"]["labels"] = {"app.kubernetes.io/managed-by": "Helm"}
        # An earlier change may have made this one invalid.
        run_kubectl(command, f"--namespace={self._namespace}", bodies=[objects.get(name) or body or {}], check=False)
        return f"live {path} = {value}"


def compare_runs(mode: str, seed: int, count: int, directory: Path) -> Iterator[Result]:
    """Yield the results of `count` changes, in the prepared cluster and with the Helm of the environment."""
    chart = directory / "chart"
    (chart / "templates").mkdir(parents=True, exist_ok=True)
    (chart / "Chart.yaml").write_text("{apiVersion: v2, name: objects, version: 1.0.0}\n")
    (chart / "templates" / "objects.yaml").write_text(_TEMPLATE)
    with open_dry_run_client(Kubectl(postrender.Cluster())) as client:
        for start_index in range(0, count, _CHANGES_PER_NAMESPACE):
            scenario = Scenario(mode, seed + start_index, chart, client)
            for _ in range(min(_CHANGES_PER_NAMESPACE, count - start_index)):
                yield scenario.compare_next_change()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--count", type=int, default=200, help="number of changes, divided among the modes")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--mode", choices=MODES, action="append")
    options = parser.parse_args()
    modes = options.mode or MODES
    counts: Counter[str] = Counter()
    with contextlib.ExitStack() as stack:
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        for name in [name for name in os.environ if name.startswith(("HELM_", "XDG_"))]:
            del os.environ[name]
        os.environ.update(HOME=str(directory), KUBECONFIG=str(stack.enter_context(run_api_server(directory))))
        prepare_cluster()
        for index, mode in enumerate(modes):
            program = os.environ.get("HELM3", "helm3") if mode == "helm3" else "helm"
            os.environ["HELM_BIN"] = shutil.which(program) or program
            for result in compare_runs(mode, options.seed, len(range(index, options.count, len(modes))), directory):
                outcome = "disagree" if result.disagreement else "both fail" if result.has_failed else "both succeed"
                counts[f"{mode}: {outcome}"] += 1
                print(f"{outcome}: {result.description}\n{result.disagreement}".strip(), flush=True)
    print(*(f"{label}: {count}" for label, count in sorted(counts.items())), sep="\n")
    return int(any(label.endswith("disagree") for label in counts))


if __name__ == "__main__":
    sys.exit(main())
