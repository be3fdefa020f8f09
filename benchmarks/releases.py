"""The commands that run helm and kubectl, compared with those programs alone."""

import os
import statistics
from pathlib import Path

from benchmarks import inputs
from benchmarks.measure import POSTRENDER, Command, print_row, print_table_header, time_command, time_interleaved
from scripts import apiserver

HELMS = {"Helm 3": "helm3", "Helm 4": "helm"}


def measure_helm_releases(cases: list[Path], temporary_directory: Path) -> None:
    chart = inputs.write_helm_chart(temporary_directory / "flux-chart", (cases[0] / "input.yaml").read_text())
    spec = {"values": {"replicas": 2}, "postRenderers": [{"kustomize": inputs.create_platform_config()}]}
    header = {"apiVersion": "helm.toolkit.fluxcd.io/v2", "kind": "HelmRelease"}
    print_table_header(
        "Flux: ms", "Releases", "`helm template` loop", "`postrender template`", "Ratio", "`postrender values`"
    )
    for count in (1, 50):
        file = temporary_directory / f"releases-{count}.yaml"
        file.write_text(
            inputs.dump_documents(
                *({**header, "metadata": {"name": f"r{index}"}, "spec": spec} for index in range(count))
            )
        )
        for name, helm in HELMS.items():
            loop, template, values = time_interleaved(
                ["sh", "-c", f'for i in $(seq {count}); do {helm} template "r$i" "$0" || exit; done', chart],
                ["env", f"HELM_BIN={helm}", POSTRENDER, "template", file, "--chart", chart],
                [POSTRENDER, "values", file, "--release", "r0"],
            )
            times = (
                loop.milliseconds,
                template.milliseconds,
                template.milliseconds / loop.milliseconds,
                values.milliseconds,
            )
            print_row(f"{count}, {name}", *times)


def measure_cluster_commands(_: list[Path], temporary_directory: Path) -> None:
    (temporary_directory / "apiserver").mkdir()
    with apiserver.run_api_server(temporary_directory / "apiserver") as kubeconfig:
        os.environ["KUBECONFIG"] = str(kubeconfig)
        print_table_header("A cluster: ms", "Work", "kubectl or helm alone", "postrender", "Ratio")
        for count in (4, 500):
            _measure_apply(count, temporary_directory)
        for name, helm in HELMS.items():
            _measure_deploy(name, helm, temporary_directory)


def _measure_rounds(name: str, steps: list[str], rounds: list[tuple[list[Command], list[Command]]]) -> None:
    """Print a row for each of `steps`. Each of `rounds` has the reference tool's commands, then postrender's."""
    times = [[[time_command(command).milliseconds for command in commands] for commands in pair] for pair in rounds]
    for step_index, step in enumerate(steps):
        reference_ms, postrender_ms = (
            statistics.median(pair[tool_index][step_index] for pair in times) for tool_index in (0, 1)
        )
        print_row(f"{step}, {name}", reference_ms, postrender_ms, postrender_ms / reference_ms)


def _measure_apply(count: int, temporary_directory: Path) -> None:
    def create_commands(tool: str, attempt: int) -> list[Command]:
        namespace = f"{tool}-{count}-{attempt}"
        time_command(["kubectl", "create", "namespace", namespace])
        file = temporary_directory / f"{namespace}.yaml"
        file.write_text(inputs.create_applications(count).replace("namespace: apps", f"namespace: {namespace}"))
        if tool == "postrender":
            return [[POSTRENDER, verb, file] for verb in ("apply", "apply", "delete")]
        apply: Command = ["kubectl", "apply", "--server-side", "-f", file]
        return [apply, apply, ["kubectl", "delete", "--wait=false", "-f", file]]

    rounds = [(create_commands("kubectl", attempt), create_commands("postrender", attempt)) for attempt in range(3)]
    _measure_rounds(f"{count} objects", ["`apply`", "`apply` again", "`delete`"], rounds)


def _measure_deploy(name: str, helm: str, temporary_directory: Path) -> None:
    objects = inputs.create_applications(4).replace("  namespace: apps\n", "").rpartition("---\n")[0]
    chart = inputs.write_helm_chart(temporary_directory / f"chart-{helm}", objects)
    config = inputs.write_case(
        temporary_directory / f"config-{helm}",
        "",
        {"patches": [inputs.create_patch({"kind": "Service"}, inputs.ANNOTATION_PATCH)]},
    )
    namespace_flags = ["-n", helm]
    helm_command: Command = [
        helm,
        "upgrade",
        "--install",
        "--create-namespace",
        "--wait",
        "web",
        chart,
        *namespace_flags,
    ]
    command_prefix = ["env", f"HELM_BIN={helm}", POSTRENDER]
    deploy_command: Command = [*command_prefix, "deploy", "web", chart, "-f", config, *namespace_flags]
    round_commands: tuple[list[Command], list[Command]] = (
        [helm_command, helm_command, [helm, "uninstall", "web", *namespace_flags]],
        [deploy_command, deploy_command, [*command_prefix, "uninstall", "web", *namespace_flags]],
    )
    _measure_rounds(name, ["`deploy`", "`deploy` again", "`uninstall`"], [round_commands] * 3)
