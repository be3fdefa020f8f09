"""Timing of whole processes, comparison of their output, and printing of the tables."""

import json
import statistics
import subprocess
import sys
import timeit
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
POSTRENDER = str(ROOT / "bin" / "postrender")
type Command = Sequence[str | Path]

# A child's peak memory starts at its parent's, so a bare Python starts each command.
_SPAWN_SCRIPT = """import os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0)
print(f"\\n{time.perf_counter() - start} {usage.ru_maxrss} {usage.ru_utime + usage.ru_stime}", file=sys.stderr)
sys.exit(status != 0)"""
_SECONDS_PER_COMMAND = 3.0


@dataclass
class Timing:
    milliseconds: float
    mebibytes: float
    output: str
    cpu_milliseconds: float


def time_command(command: Command, stdin: Path | None = None) -> Timing:
    """Run `command` once, with the file `stdin` as its input. Exit if `command` fails."""
    with (stdin or Path("/dev/null")).open("rb") as source:
        spawn = [sys.executable, "-IS", "-c", _SPAWN_SCRIPT, *map(str, command)]
        process = subprocess.run(spawn, stdin=source, capture_output=True, check=False)
    if process.returncode:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{process.stderr.decode()}")
    seconds, peak_memory, cpu_seconds = process.stderr.split()[-3:]
    return Timing(
        float(seconds) * 1000,
        int(peak_memory) / (1 << 20 if sys.platform == "darwin" else 1024),
        process.stdout.decode(),
        float(cpu_seconds) * 1000,
    )


def time_interleaved(*commands: Command, stdin: Path | None = None) -> list[Timing]:
    """Return the median timing of each of `commands`, over up to 100 interleaved runs or about 3 s each.

    The first run is a warm-up, unless it is the only run. The machine's speed drifts, so a command that takes less than
    twice as long as the fastest command runs in every round.
    """
    runs: list[list[Timing]] = [[] for _ in commands]
    for _ in range(101):
        elapsed_seconds = [sum(run.milliseconds for run in timings) / 1000 for timings in runs]
        if min(elapsed_seconds) >= _SECONDS_PER_COMMAND:
            break
        for command, timings, seconds in zip(commands, runs, elapsed_seconds, strict=True):
            if seconds < max(_SECONDS_PER_COMMAND, 2 * min(elapsed_seconds)):
                if timings:
                    timings[-1].output = ""  # Retaining every output would add page faults to each run.
                timings.append(time_command(command, stdin))
    measured_runs = [timings[1:] or timings for timings in runs]
    return [
        Timing(
            statistics.median(run.milliseconds for run in timings),
            timings[0].mebibytes,
            timings[-1].output,
            statistics.median(run.cpu_milliseconds for run in timings),
        )
        for timings in measured_runs
    ]


def time_call(call: Callable[[], object]) -> float:
    """Return the median duration of three invocations of `call`, in milliseconds."""
    return statistics.median(timeit.repeat(call, "import gc; gc.enable()", repeat=3, number=1)) * 1000


def assert_same_objects(name: str, actual: str, expected: str) -> None:
    if _parse_objects(actual) != _parse_objects(expected):
        sys.exit(f"{name}: postrender and kustomize gave different objects")


def _parse_objects(manifests: str) -> list[str]:
    command = ["kubectl", "patch", "--local", "--type=merge", "--patch={}", "--output=json", "--filename=-"]
    output = subprocess.run(command, input=f"---\n{manifests}", capture_output=True, text=True, check=True).stdout
    objects = json.loads("[" + output.replace("\n}\n{", "\n},\n{") + "]")
    return sorted(json.dumps(_normalize_node(item), sort_keys=True) for item in objects)


def _normalize_node(node: Any, key: str = "") -> Any:
    """Remove the differences that docs/kustomize.md allows from `node`: nulls, empty annotations, two lists' order."""
    if isinstance(node, dict):
        pairs = ((name, value) for name, value in node.items() if value is not None)
        return {name: _normalize_node(value, name) for name, value in pairs if (name, value) != ("annotations", {})}
    if isinstance(node, list):
        items = [_normalize_node(item) for item in node]
        return sorted(items, key=lambda item: str(item.get("name"))) if key in ("env", "initContainers") else items
    return node


def print_table_header(title: str, *columns: str) -> None:
    print(f"\n### {title}\n\n| {' | '.join(columns)} |\n|---{'|---:' * (len(columns) - 1)}|")


def print_row(name: str, *cells: float | str) -> None:
    formatted_cells = (
        cell if isinstance(cell, str) else f"{cell:,.{2 if cell < 3 else 1 if cell < 30 else 0}f}" for cell in cells
    )
    print(f"| {name} | {' | '.join(formatted_cells)} |", flush=True)
