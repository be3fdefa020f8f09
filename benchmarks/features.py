"""Each feature of a config, and each interface of postrender."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks import inputs
from benchmarks.feature_cases import FeatureCase, create_feature_cases
from benchmarks.measure import (
    POSTRENDER,
    Command,
    print_row,
    print_table_header,
    time_command,
    time_interleaved,
)
from benchmarks.rendering import create_kustomize_case

_HELMS = {"Helm 3": ["env", "HELM_PLUGINS=/dev/null", "helm3"], "Helm 4": ["helm"]}


def measure_features(cases: list[Path], temporary_directory: Path) -> None:
    sized_cases = inputs.select_sized_cases(cases, temporary_directory)
    print_table_header(
        "Commands and features: ms (and times a plain render)", "Feature", *(case.name for case in sized_cases)
    )
    results: dict[str, list[str]] = {}
    for case in sized_cases:
        feature_cases = create_feature_cases(case, temporary_directory / "features")
        commands: dict[str, Command] = {name: feature.arguments for name, feature in feature_cases.items()}
        commands |= {f"`{command}`": [command, "-f", case] for command in ("images", "diff")}
        commands["`build`"] = ["build", create_kustomize_case(case, temporary_directory / "features")]
        timings = time_interleaved(
            *([POSTRENDER, *arguments] for arguments in commands.values()), stdin=case / "input.yaml"
        )
        for name, timing in zip(commands, timings, strict=True):
            ratio = timing.milliseconds / timings[0].milliseconds
            results.setdefault(name, []).append(f"{timing.milliseconds:,.0f} ({ratio:.1f})")
    for name, cells in results.items():
        print_row(name, *cells)


def measure_interfaces(cases: list[Path], temporary_directory: Path) -> None:
    sized_cases = inputs.select_sized_cases(cases, temporary_directory)
    charts = [
        inputs.write_helm_chart(temporary_directory / "helm" / case.name, (case / "input.yaml").read_text())
        for case in sized_cases
    ]
    with _install_plugins(temporary_directory / "plugins") as wrapper:
        columns = ("Helm alone", "With kustomize", "With postrender", "Times faster")
        print_table_header("Interfaces: ms", "Input and interface", *columns)
        for case, chart in zip(sized_cases, charts, strict=True):
            _compare_interfaces(case, create_kustomize_case(case, temporary_directory / "interfaces"), chart, wrapper)
        print_table_header("Features through each interface: ms", "Input and feature", "Pipe", "Library", *_HELMS)
        for case, chart in zip(sized_cases[:2], charts, strict=False):
            for name, feature in create_feature_cases(case, temporary_directory / "through").items():
                helm_commands = (_create_post_render_command(helm, chart, feature) for helm in _HELMS)
                pipe, *helm_timings = time_interleaved(
                    [POSTRENDER, *feature.arguments], *helm_commands, stdin=case / "input.yaml"
                )
                print_row(
                    f"{case.name}, {name}",
                    pipe.milliseconds,
                    feature.time_library_render(),
                    *(run.milliseconds for run in helm_timings),
                )


def _compare_interfaces(case: Path, kustomize_case: Path, chart: Path, wrapper: Path) -> None:
    kustomize, pipe = time_interleaved(
        ["kustomize", "build", kustomize_case], [POSTRENDER, "-f", case], stdin=case / "input.yaml"
    )
    plain = FeatureCase(case, [], {})
    for name, milliseconds in (("pipe", pipe.milliseconds), ("library", plain.time_library_render())):
        print_row(
            f"{case.name}, {name}", "", kustomize.milliseconds, milliseconds, kustomize.milliseconds / milliseconds
        )
    for helm, renderer in zip(_HELMS, (wrapper / "run", wrapper.name), strict=True):
        wrapper_command = _create_template_command(
            helm, chart, f"--post-renderer={renderer}", f"--post-renderer-args={kustomize_case}"
        )
        times = [
            run.milliseconds
            for run in time_interleaved(
                _create_template_command(helm, chart), wrapper_command, _create_post_render_command(helm, chart, plain)
            )
        ]
        print_row(f"{case.name}, {helm}", *times, times[1] / times[2])


def _create_template_command(helm: str, chart: Path, *flags: str) -> Command:
    return [*_HELMS[helm], "template", "bench", chart, *flags]


def _create_post_render_command(helm: str, chart: Path, feature: FeatureCase) -> Command:
    arguments = (f"--post-renderer-args={argument}" for argument in (*feature.arguments, "--allow-unmatched"))
    return _create_template_command(
        helm, chart, f"--post-renderer={POSTRENDER if helm == 'Helm 3' else 'postrender'}", *arguments
    )


@contextmanager
def _install_plugins(directory: Path) -> Iterator[Path]:
    """Install two Helm 4 plugins in `directory`: postrender and a kustomize wrapper. Yield the wrapper's directory."""
    os.environ["HELM_PLUGINS"] = str(directory)
    time_command([POSTRENDER, "install-plugin"])
    (wrapper := directory / "wrapper").mkdir()
    (wrapper / "run").write_text('#!/bin/sh\ncat >"$1/input.yaml" && exec kustomize build "$1"\n')
    (wrapper / "run").chmod(0o755)
    manifest = (directory / "postrender" / "plugin.yaml").read_text()
    (wrapper / "plugin.yaml").write_text(manifest.replace("name: postrender", "name: wrapper"))
    yield wrapper
    del os.environ["HELM_PLUGINS"]
