"""Rendering, compared with `kustomize build`."""

from pathlib import Path

from benchmarks import inputs
from benchmarks.measure import POSTRENDER, assert_same_objects, print_row, print_table_header, time_interleaved

COLUMNS = ("Input", "kustomize ms", "postrender ms", "Times faster", "kustomize MiB", "postrender MiB")
RENAMES = {"namespace": "moved", "namePrefix": "blue-", "labels": [{"pairs": {"team": "a"}, "includeSelectors": True}]}


def create_kustomize_case(case: Path, temporary_directory: Path) -> Path:
    return inputs.create_variant(
        case, temporary_directory / "listed" / case.parent.name / case.name, resources=["input.yaml"]
    )


def _compare_with_kustomize(case: Path, temporary_directory: Path) -> None:
    commands = (
        ["kustomize", "build", str(create_kustomize_case(case, temporary_directory))],
        [POSTRENDER, "-f", str(case)],
    )
    kustomize_timing, postrender_timing = time_interleaved(*commands, stdin=case / "input.yaml")
    assert_same_objects(case.name, postrender_timing.output, kustomize_timing.output)
    times = (
        kustomize_timing.milliseconds,
        postrender_timing.milliseconds,
        kustomize_timing.milliseconds / postrender_timing.milliseconds,
    )
    print_row(case.name, *times, kustomize_timing.mebibytes, postrender_timing.mebibytes)


def measure_charts(cases: list[Path], temporary_directory: Path) -> None:
    print_table_header("Charts", *COLUMNS)
    for case in cases:
        _compare_with_kustomize(case, temporary_directory)


def create_scaled_case(seed_case: Path, count: int, temporary_directory: Path) -> Path:
    directory = temporary_directory / "scale" / f"{count:,} resources"
    if not directory.exists():
        inputs.write_case(
            directory,
            inputs.repeat_documents((seed_case / "input.yaml").read_text(), count),
            inputs.create_platform_config(),
        )
    return directory


def measure_scale(seed_case: Path, temporary_directory: Path) -> None:
    print_table_header(f"Many resources, from {seed_case.name}", *COLUMNS)
    _compare_with_kustomize(create_scaled_case(seed_case, 1000, temporary_directory), temporary_directory)
    # kustomize's time grows so fast that it would take many minutes.
    case = create_scaled_case(seed_case, 5000, temporary_directory)
    (postrender_timing,) = time_interleaved([POSTRENDER, "-f", case], stdin=case / "input.yaml")
    print_row(case.name, "", postrender_timing.milliseconds, "", "", postrender_timing.mebibytes)


def measure_renames(cases: list[Path], temporary_directory: Path) -> None:
    print_table_header("With namespace, namePrefix and labels", *COLUMNS)
    for case in cases:
        _compare_with_kustomize(
            inputs.create_variant(case, temporary_directory / "renames" / case.name, **RENAMES), temporary_directory
        )
    print_table_header("Following renames", "Resources", "postrender ms", "ms per 1,000")
    for count in (1000, 10000):
        case = inputs.write_case(temporary_directory / f"follow-{count}", inputs.create_applications(count), RENAMES)
        (postrender_timing,) = time_interleaved([POSTRENDER, "-f", case], stdin=case / "input.yaml")
        print_row(f"{count:,}", postrender_timing.milliseconds, postrender_timing.milliseconds * 1000 / count)


def measure_checks(cases: list[Path], temporary_directory: Path) -> None:
    print_table_header("The checks", "Input", "Without ms", "With ms", "Ratio")
    for case in cases:
        commands = ([POSTRENDER, "-f", str(case), *option] for option in (["--no-validate"], []))
        unchecked, checked = time_interleaved(*commands, stdin=case / "input.yaml")
        print_row(
            case.name, unchecked.milliseconds, checked.milliseconds, checked.milliseconds / unchecked.milliseconds
        )
    print_table_header("`pods`, with the checks", "Workloads", "postrender ms", "ms per 1,000")
    for count in (500, 5000):
        case = inputs.write_case(
            temporary_directory / f"pods-{count}", inputs.create_applications(4 * count), {"pods": [inputs.PODS_ENTRY]}
        )
        (postrender_timing,) = time_interleaved([POSTRENDER, "-f", case], stdin=case / "input.yaml")
        print_row(f"{count:,}", postrender_timing.milliseconds, postrender_timing.milliseconds * 1000 / count)


def measure_worst_cases(_: list[Path], temporary_directory: Path) -> None:
    deep_pointer = "/spec/versions/0/schema/openAPIV3Schema" + "/properties/field2" * 5 + "/type"
    named_patches = [
        inputs.create_patch({"kind": kind, "name": f"app-{index}"}, body)
        for index in range(50)
        for kind, body in (("Deployment", inputs.SIDECAR_PATCH), ("Service", inputs.ANNOTATION_PATCH))
    ]
    cases = {
        "tiny, JSON patch only": (
            inputs.create_applications(4),
            [inputs.create_patch({"kind": "Service"}, inputs.ANNOTATION_PATCH)],
        ),
        "a patch on all of 200": (inputs.create_applications(200), [inputs.create_patch({}, inputs.ANNOTATION_PATCH)]),
        "deep in a 1 MB CRD": (
            inputs.create_crd("widgets"),
            [inputs.create_patch({}, [{"op": "add", "path": deep_pointer, "value": "integer"}])],
        ),
        "100 patches on 1,000": (inputs.create_applications(1000), named_patches),
    }
    print_table_header("Hard cases", *COLUMNS)
    directories = [
        inputs.write_case(temporary_directory / "hard" / name, text, {"patches": patches})
        for name, (text, patches) in cases.items()
    ]
    for directory in directories:
        _compare_with_kustomize(directory, temporary_directory)
