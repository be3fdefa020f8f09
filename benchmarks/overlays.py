"""Small inputs, where start-up time dominates, and a repository's overlays in one call."""

import shutil
import statistics
import sys
from pathlib import Path

from benchmarks import inputs
from benchmarks.measure import (
    POSTRENDER,
    ROOT,
    Command,
    assert_same_objects,
    print_row,
    print_table_header,
    time_command,
    time_interleaved,
)

_SAMPLE_SIZE = 40


def install_checkout(directory: Path) -> dict[str, str]:
    """Install this checkout in a virtual environment at `directory`. Return its launcher and pip's command."""
    if not directory.exists():
        time_command([sys.executable, "-m", "venv", directory])
        copy = shutil.copytree(ROOT, directory / "source", ignore=shutil.ignore_patterns(".*", "build", "*.egg-info"))
        time_command([directory / "bin" / "pip", "install", "--quiet", copy])
    return {"launcher": POSTRENDER, "pip": str(directory / "bin" / "postrender")}


def measure_startup(_: list[Path], temporary_directory: Path) -> None:
    config = {"patches": [inputs.create_patch({"kind": "Service"}, inputs.ANNOTATION_PATCH)]}
    tiny_case = inputs.write_case(temporary_directory / "start" / "tiny", inputs.create_applications(4), config)
    overlay = generate_overlays(temporary_directory / "start" / "repository", 1)[0]
    print_table_header("Start-up", "Input and command", "kustomize ms", "postrender ms", "Times faster")
    kustomize_case = inputs.create_variant(
        tiny_case, temporary_directory / "start" / "listed", resources=["input.yaml"]
    )
    scenarios = {
        "a tiny chart, JSON patch": (kustomize_case, ["-f", tiny_case]),
        "a small overlay": (overlay, ["build", overlay]),
    }
    for name, (directory, arguments) in scenarios.items():
        for entry_point, command in install_checkout(temporary_directory / "pip").items():
            timings = time_interleaved(
                ["kustomize", "build", directory], [command, *map(str, arguments)], stdin=tiny_case / "input.yaml"
            )
            kustomize_ms, postrender_ms = (timing.milliseconds for timing in timings)
            print_row(f"{name}, {entry_point}", kustomize_ms, postrender_ms, kustomize_ms / postrender_ms)


def generate_overlays(directory: Path, count: int) -> list[Path]:
    """Write `count` typical overlays of one base under `directory`, and return their directories."""
    inputs.write_case(directory / "base", inputs.create_applications(4), {"resources": ["input.yaml"]})
    config = {
        "resources": ["../base"],
        "labels": [{"pairs": {"team": "shop"}}],
        "images": [{"name": "example.com/shop/app", "newTag": "2.0"}],
        "patches": [inputs.create_patch({"kind": "Service"}, inputs.ANNOTATION_PATCH)],
    }
    return [
        inputs.write_case(directory / f"site-{index}", "", {**config, "namespace": f"site-{index}"})
        for index in range(count)
    ]


def measure_overlays(list_files: list[Path], temporary_directory: Path) -> None:
    """Time the overlays of each repository. Each of `list_files` has one repository's directories, one per line."""
    overlays_by_repository = {file.stem: list(map(Path, file.read_text().splitlines())) for file in list_files}
    columns = ("Overlays", "`xargs -P2` kustomize ms", "postrender ms", "Times faster", "With pip", "One at a time")
    print_table_header("A repository's overlays in one call", "Repository", *columns)
    for name, directories in (
        overlays_by_repository or {"generated": generate_overlays(temporary_directory / "overlays", 300)}
    ).items():
        listing = temporary_directory / f"{name}.txt"
        listing.write_text("".join(f"{directory}\0" for directory in directories))
        build_arguments = ("build", "--allow-unmatched")
        commands: list[Command] = [
            [executable, *build_arguments, *directories]
            for executable in install_checkout(temporary_directory / "pip").values()
        ]
        kustomize_timing, *postrender_timings = time_interleaved(
            ["xargs", "-0", "-P2", "-n1", "kustomize", "build"], *commands, stdin=listing
        )
        single_build_ratios = []
        for directory in directories[:: -(-len(directories) // _SAMPLE_SIZE)]:
            kustomize_run, postrender_run = (
                time_command(["kustomize", "build", directory]),
                time_command([POSTRENDER, *build_arguments, directory]),
            )
            single_build_ratios.append(kustomize_run.milliseconds / postrender_run.milliseconds)
            if not overlays_by_repository:
                assert_same_objects(name, postrender_run.output, kustomize_run.output)
        ratios = [kustomize_timing.milliseconds / timing.milliseconds for timing in postrender_timings]
        print_row(
            name,
            f"{len(directories)}",
            kustomize_timing.milliseconds,
            postrender_timings[0].milliseconds,
            *ratios,
            statistics.median(single_build_ratios),
        )
