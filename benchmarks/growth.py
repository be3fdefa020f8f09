"""Inputs that risk quadratic running time, each at two sizes."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks import inputs
from benchmarks.measure import POSTRENDER, Command, Timing, print_row, print_table_header, time_interleaved

type Scenario = tuple[list[str], str, dict[str, Any]]
"""A command, its input and its config."""
type PairScenario = tuple[str, str]
"""Two versions of the same manifests."""


def _create_config_map(text: str) -> str:
    return inputs.dump_documents(
        {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}, "data": {"file": text}}
    )


def _create_additions(scale: int) -> Scenario:
    text = "settings:\n" + "".join(f"  old{index}: a value  # Why.\n" for index in range(600 * scale))
    operations = [
        {"op": "add", "path": f"/data/file/settings/new{index}", "value": index} for index in range(200 * scale)
    ]
    return [], _create_config_map(text), {"patches": [inputs.create_patch({}, operations)]}


def _create_long_line(scale: int) -> Scenario:
    text = f"line: '{'a: #' * 50_000 * scale}'\n"
    return (
        [],
        _create_config_map(text),
        {"patches": [inputs.create_patch({}, [{"op": "add", "path": "/data/file/new", "value": 1}])]},
    )


def _create_mirrored_pod(scale: int) -> Scenario:
    env = [
        {"name": f"RELATED_IMAGE_{index}", "value": f"example.com/shop/app{index}:1"} for index in range(2000 * scale)
    ]
    return ["diff"], _create_pod(env=env), {"mirrors": [{"from": "*", "to": "mirror.example.net"}]}


def _create_commented_list(scale: int) -> Scenario:
    items = [
        {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": f"m{index}"}} for index in range(1000 * scale)
    ]
    text = inputs.dump_documents({"apiVersion": "v1", "kind": "List", "items": items}).removeprefix("---\n")
    return [], "# A line of a long comment.\n" * 5000 * scale + text, {"commonAnnotations": {"a": "b"}}


def _create_nested_edits(scale: int) -> Scenario:
    text = "inner: |\n" + "".join(f"  key{index}: a value  # Why.\n" for index in range(600 * scale))
    operations = [
        {"op": "replace", "path": f"/data/file/inner/key{3 * index}", "value": index} for index in range(200 * scale)
    ]
    return [], _create_config_map(text), {"patches": [inputs.create_patch({}, operations)]}


def _create_nested_entries(scale: int) -> Scenario:
    text = "inner: |\n" + "".join(f"  key{index}: a value  # Why.\n" for index in range(300 * scale))
    patches = [
        inputs.create_patch({}, [{"op": "replace", "path": f"/data/file/inner/key{3 * index}", "value": index}])
        for index in range(100 * scale)
    ]
    return [], _create_config_map(text), {"patches": patches}


def _create_applications(count: int) -> str:
    template = inputs.create_application("NAME").replace("shop/app", "shop/NAME")
    return "".join(template.replace("NAME", f"app-{index}") for index in range(count))


def _create_unmatched_patterns(scale: int) -> Scenario:
    patches = [
        inputs.create_patch(target, inputs.ANNOTATION_PATCH)
        for index in range(200 * scale)
        for target in ({"labelSelector": f"app=absent-{index}"}, {"name": f"absent-{index}-.*"})
    ]
    return ["--allow-unmatched"], _create_applications(250 * scale), {"patches": patches}


def _create_unmatched_entries(scale: int) -> Scenario:
    names = [f"absent-{index}" for index in range(200 * scale)]
    config = {
        "patches": [inputs.create_patch({"name": name}, inputs.ANNOTATION_PATCH) for name in names],
        "images": [{"name": name, "newTag": "2"} for name in names],
        "replicas": [{"name": name, "count": 2} for name in names],
    }
    return ["--allow-unmatched"], _create_applications(250 * scale), config


def _create_values(count: int) -> tuple[list[str], list[str]]:
    """Return `count` distinct assignments, and a copy in which every fifth has another value."""
    old = [f"setting{index}=old" for index in range(count)]
    return old, [value if index % 5 else value.replace("old", "new") for index, value in enumerate(old)]


def _create_pod(**fields: Any) -> str:
    spec = {"containers": [{"name": "app", "image": "app", **fields}]}
    return inputs.dump_documents({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"}, "spec": spec})


def _create_argument_pair(count: int, scale: int) -> PairScenario:
    old, new = (_create_pod(args=[f"--{value}" for value in values]) for values in _create_values(count * scale))
    return old, new


def _create_variable_pair(count: int, scale: int) -> PairScenario:
    old, new = (
        _create_pod(env=[dict(zip(("name", "value"), value.split("="), strict=True)) for value in values])
        for values in _create_values(count * scale)
    )
    return old, new


def _create_reordered_pair(count: int, scale: int) -> PairScenario:
    """Return two lists of arguments. Of each 15, the second list lacks one, has a new one, and has two swapped."""
    old, new = [f"--setting{index}=1" for index in range(count * scale)], []
    for start in range(0, len(old), 15):
        _, first, second, *others = old[start : start + 15]
        new += [second, first, *others, f"--new{start}=1"]
    return _create_pod(args=old), _create_pod(args=new)


def _create_text_pair(count: int, scale: int) -> PairScenario:
    old, new = (_create_config_map("\n".join(values)) for values in _create_values(count * scale))
    return old, new


SCENARIOS: dict[str, Callable[[int], Scenario]] = {
    "200 `add`s into one embedded file": _create_additions,
    "one 200 kB embedded line of `: #`": _create_long_line,
    "`diff` of 2,000 mirrored env values": _create_mirrored_pod,
    "a List of 1,000 under 5,000 comment lines": _create_commented_list,
    "200 edits to a string inside an embedded string": _create_nested_edits,
    "100 entries that edit a string inside an embedded string": _create_nested_entries,
    "600 unmatched entries over 1,000 objects": _create_unmatched_entries,
    "400 unmatched label and name patterns over 1,000 objects": _create_unmatched_patterns,
}
PAIR_SCENARIOS: dict[str, tuple[str, Callable[[int], PairScenario]]] = {
    "`diff` of 2,000 list items with no merge key": ("diff", partial(_create_argument_pair, 2000)),
    "`diff` of 2,000 lines": ("diff", partial(_create_text_pair, 2000)),
    "`capture` of 100 edits to 500 arguments": ("capture", partial(_create_argument_pair, 500)),
    "`capture` of 100 edits to 500 variables": ("capture", partial(_create_variable_pair, 500)),
    "`capture` of 100 edits to 500 lines": ("capture", partial(_create_text_pair, 500)),
    "`capture` of 120 removals, moves and insertions": ("capture", partial(_create_reordered_pair, 600)),
}
_SCALES = (1, 10)


def measure_growth(_: list[Path], temporary_directory: Path) -> None:
    print_table_header("Growth", "Input", "ms", "ms at ten times the size", "Ratio", "MiB at ten times")
    for index, (name, create_scenario) in enumerate(SCENARIOS.items()):
        commands: list[Command] = []
        for scale in _SCALES:
            command, manifests, config = create_scenario(scale)
            case = inputs.write_case(temporary_directory / f"growth-{index}-{scale}", manifests, config)
            # Each size has its own stdin, and both are timed in the same rounds.
            commands.append(["sh", "-c", 'exec "$@" <"$0"', case / "input.yaml", POSTRENDER, *command, "-f", case])
        _print_growth(name, *time_interleaved(*commands))
    for name, (subcommand, create_pair) in PAIR_SCENARIOS.items():
        commands = []
        for scale in _SCALES:
            paths = [temporary_directory / f"growth-{version}-{scale}.yaml" for version in ("old", "new")]
            for path, manifests in zip(paths, create_pair(scale), strict=True):
                path.write_text(manifests)
            commands.append([POSTRENDER, subcommand, *paths])
        _print_growth(name, *time_interleaved(*commands))


def _print_growth(name: str, small: Timing, large: Timing) -> None:
    print_row(name, small.milliseconds, large.milliseconds, large.milliseconds / small.milliseconds, large.mebibytes)
