"""Print the benchmark's tables as Markdown."""

import argparse
import os
import tempfile
from collections.abc import Callable
from pathlib import Path

from benchmarks import (
    building,
    checking,
    commands,
    features,
    growth,
    inputs,
    locking,
    overlays,
    releases,
    rendering,
    replay,
    repositories,
    workloads,
)
from benchmarks.measure import POSTRENDER, time_command

SUITES: dict[str, Callable[[list[Path], Path], None] | None] = {
    "charts": rendering.measure_charts,
    "start": overlays.measure_startup,
    "overlays": None,
    "scale": None,
    "renames": rendering.measure_renames,
    "checks": rendering.measure_checks,
    "check": checking.measure_check_command,
    "hard": rendering.measure_worst_cases,
    "growth": growth.measure_growth,
    "features": features.measure_features,
    "workloads": workloads.measure_workloads,
    "interfaces": features.measure_interfaces,
    "commands": commands.measure_commands,
    "building": building.measure_build_features,
    "images": locking.measure_digest_lookup,
    "guards": replay.measure_guard_overhead,
    "replay": None,
    "flux": releases.measure_helm_releases,
    "repository": repositories.measure_repository,
    "review": repositories.measure_base_comparison,
    "resource_sets": repositories.measure_resource_sets,
    "charts_in_flux": repositories.measure_repository_charts,
    "comparing": repositories.measure_diff,
    "cluster": releases.measure_cluster_commands,
    "dry_runs": commands.measure_dry_runs,
}
"""The function of each suite, which takes the cases and a temporary directory. None if `main` passes it options."""


def generate_charts(directory: Path) -> list[Path]:
    definitions = "".join(inputs.create_crd(name) for name in ("widgets", "gadgets", "gizmos"))
    sizes = {
        "small": inputs.create_applications(8),
        "medium": inputs.create_applications(60),
        "large": definitions + inputs.create_applications(120),
    }
    return [
        inputs.write_case(directory / name, manifests, inputs.create_platform_config())
        for name, manifests in sizes.items()
    ]


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/benchmark", description=__doc__)
    parser.add_argument("--only", action="append", choices=SUITES, help="run only this suite")
    parser.add_argument(
        "--charts", type=Path, help="a directory of directories, each with input.yaml and kustomization.yaml"
    )
    parser.add_argument("--scale-from", metavar="CHART", help="the chart to repeat to 1,000 and 5,000 resources")
    overlays_help = "a file that lists a repository's overlays, one per line"
    parser.add_argument("--overlays", type=Path, action="append", default=[], metavar="FILE", help=overlays_help)
    pairs_help = "a directory of directories, each with renders of one chart whose names sort from old to new"
    parser.add_argument("--pairs", type=Path, metavar="DIR", help=pairs_help)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        temporary_directory = Path(name)
        os.environ.update(
            {f"HELM_{part}_HOME": str(temporary_directory / "helm-home") for part in ("CACHE", "CONFIG", "DATA")}
        )
        os.environ.update(KUBECONFIG=os.devnull, KUBECACHEDIR=str(temporary_directory / "kube-cache"))
        os.environ.pop("PYTHONPATH", None)  # It would give each installed command this checkout's code.
        time_command([POSTRENDER, "--version"])
        chart_directories = options.charts and [file.parent for file in options.charts.resolve().glob("*/input.yaml")]
        cases = sorted(
            chart_directories or generate_charts(temporary_directory / "generated"),
            key=lambda case: (case / "input.yaml").stat().st_size,
        )
        seed_case = cases[0].with_name(options.scale_from or cases[0].name)
        for suite in options.only or SUITES:
            if measure_suite := SUITES[suite]:
                measure_suite(cases, temporary_directory)
            elif suite == "scale":
                rendering.measure_scale(seed_case, temporary_directory)
            elif suite == "overlays":
                overlays.measure_overlays(options.overlays, temporary_directory)
            elif options.pairs:
                replay.measure_replay(options.pairs, temporary_directory)


main()
