"""Digest lookup, compared with crane."""

from pathlib import Path

from benchmarks.measure import POSTRENDER, Command, print_row, print_table_header, time_interleaved
from scripts import registry

_IMAGE_COUNT = 100


def measure_digest_lookup(_: list[Path], temporary_directory: Path) -> None:
    columns = ("`crane digest` loop", "`images --update`", "Times faster", "With `--from-mirror`")
    print_table_header("Looking up digests: ms", "Images", *columns)
    with registry.run_registry(temporary_directory / "registry") as host:
        names = [f"team/app-{index}:1" for index in range(_IMAGE_COUNT)]
        for name in names:
            registry.push_image(host, name)
            registry.push_image(host, f"mirror/{name}")
        (temporary_directory / "locking.yaml").write_text("imageLock: images.lock\n")
        listing = "".join(f"- {host}/{name}\n" for name in names)
        (temporary_directory / "many.yaml").write_text(f"kind: Many\nmetadata: {{name: a}}\nimages:\n{listing}")
        update: Command = [POSTRENDER, "images", "--update", "-f", temporary_directory / "locking.yaml"]
        crane_timing, postrender_timing, mirror_timing = time_interleaved(
            ["sh", "-ec", 'while read -r dash image; do [ "$dash" != - ] || crane digest "$image"; done'],
            update,
            [*update, "--from-mirror", f"--mirror={host}/team={host}/mirror/team"],
            stdin=temporary_directory / "many.yaml",
        )
        print_row(
            str(_IMAGE_COUNT),
            crane_timing.milliseconds,
            postrender_timing.milliseconds,
            crane_timing.milliseconds / postrender_timing.milliseconds,
            mirror_timing.milliseconds,
        )
