"""The features of `build` that kustomize also has: `vars`, `helmCharts` and one output file per object."""

from functools import partial
from pathlib import Path

import postrender
from benchmarks import inputs
from benchmarks.measure import (
    POSTRENDER,
    assert_same_objects,
    print_row,
    print_table_header,
    time_call,
    time_interleaved,
)
from benchmarks.releases import HELMS


def measure_build_features(cases: list[Path], temporary_directory: Path) -> None:
    print_table_header(
        "`build`'s features", "Input and feature", "kustomize ms", "postrender ms", "Times faster", "Library ms"
    )
    for case in (cases[0], cases[-1]):
        root_directory, text = temporary_directory / "building" / case.name, (case / "input.yaml").read_text()
        plain_case = inputs.create_variant(case, root_directory / "plain", resources=["input.yaml"])
        vars_case = inputs.create_variant(plain_case, root_directory / "vars", vars=inputs.VARS)
        (vars_case / "input.yaml").write_text(text + inputs.VAR_SOURCE)
        chart_case = inputs.create_variant(
            case, root_directory / "chart", helmCharts=[{"name": "bench", "releaseName": "bench"}]
        )
        (inputs.write_helm_chart(chart_case / "charts" / "bench", text) / "values.yaml").write_text("{}")
        (root_directory / "out").mkdir()
        scenarios = {"`vars`": (vars_case, []), "`-o DIR`": (plain_case, ["-o", str(root_directory / "out")])}
        for name, helm in HELMS.items():
            scenarios[f"`helmCharts`, {name}"] = (chart_case, ["--enable-helm", f"--helm-command={helm}"])
        for name, (directory, flags) in scenarios.items():
            kustomize_timing, postrender_timing = time_interleaved(
                ["kustomize", "build", directory, *flags], [POSTRENDER, "build", directory, *flags]
            )
            if name == "`vars`":
                assert_same_objects(name, postrender_timing.output, kustomize_timing.output)
            has_library_call = name == "`vars`" or name.endswith("4")
            library_milliseconds = (
                time_call(partial(postrender.build, directory, enable_helm=True)) if has_library_call else ""
            )
            times = (
                kustomize_timing.milliseconds,
                postrender_timing.milliseconds,
                kustomize_timing.milliseconds / postrender_timing.milliseconds,
            )
            print_row(f"{case.name}, {name}", *times, library_milliseconds)
