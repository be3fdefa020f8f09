"""The commands that inspect manifests or write configs, and the dry runs, each beside its function in the library."""

import os
from collections.abc import Callable
from contextlib import chdir
from pathlib import Path

import postrender
from benchmarks import inputs
from benchmarks.measure import POSTRENDER, print_row, print_table_header, time_call, time_command, time_interleaved
from benchmarks.releases import HELMS
from scripts import apiserver

type _Rows = dict[str, tuple[list[str], Callable[[], object] | None]]
"""The arguments of each command, and the equivalent call, by the name of its row."""


def measure_commands(cases: list[Path], temporary_directory: Path) -> None:
    print_table_header("Commands: ms", "Input and command", "Command", "Times a plain render", "Library")
    for case in (cases[0], cases[-1]):
        with chdir(inputs.create_variant(case, temporary_directory / "commands" / case.name)):
            _measure_case_commands(case.name)


def _measure_case_commands(case_name: str) -> None:
    """Print the rows for the case in the current directory."""
    old = Path("input.yaml").read_text()
    Path("new.yaml").write_text(new := postrender.render(old, "."))
    # `edit` appends to its config, so each run empties that first.
    edit_script = ': >edited.yaml && VISUAL="cp new.yaml" exec "$0" edit -f edited.yaml'
    rows: _Rows = {
        "plain render": ([POSTRENDER], lambda: postrender.render(old, ".")),
        "`images`": ([POSTRENDER, "images"], lambda: postrender.images(old, ".")),
        "`check`": ([POSTRENDER, "check"], lambda: postrender.check(old)),
        "`diff -f`": ([POSTRENDER, "diff", "-f."], lambda: postrender.diff_config(old, ".").to_text()),
        "`diff OLD NEW -f`": (
            [POSTRENDER, "diff", "input.yaml", "new.yaml", "-f."],
            lambda: postrender.diff(old, new, config=".").to_text(),
        ),
        "`guard`": ([POSTRENDER, "guard"], lambda: postrender.guard(old, ".")),
        "`capture`": ([POSTRENDER, "capture", "input.yaml", "new.yaml"], lambda: postrender.capture(old, new)),
        "`edit`": (["sh", "-c", edit_script, POSTRENDER], None),
    }
    _print_rows(case_name, rows, Path("input.yaml"))


def measure_dry_runs(_: list[Path], temporary_directory: Path) -> None:
    (directory := temporary_directory / "dry-runs").mkdir()
    with apiserver.run_api_server(directory) as kubeconfig, chdir(directory):
        os.environ["KUBECONFIG"] = str(kubeconfig)
        time_command(["kubectl", "create", "namespace", "apps"])
        print_table_header("Dry runs: ms", "Objects and command", "Command", "Times kubectl", "Library")
        for count in (4, 100):
            _measure_dry_runs(count)


def _measure_dry_runs(object_count: int) -> None:
    """Print the rows for `object_count` new objects, whose files are written to the current directory."""
    Path("plain.yaml").write_text(manifests := inputs.create_applications(object_count))
    template = inputs.create_application("NAME").replace("NAME", "app-{{ . }}")
    Path("template.yaml").write_text(f"{{{{ range until (int .count) }}}}\n{template}{{{{ end }}}}\n")
    Path("values.yaml").write_text(f"count: {object_count // 4}\n")
    chart = inputs.write_helm_chart(Path(f"chart-{object_count}").absolute(), manifests)
    release = postrender.Release("web", chart, cluster=postrender.Cluster(namespace="apps"))
    rows: _Rows = {
        "kubectl": (["kubectl", "apply", "--server-side", "--dry-run=server", "-f", "plain.yaml"], None),
        "`apply`": ([POSTRENDER, "apply", "--dry-run", "plain.yaml"], lambda: postrender.diff_apply("plain.yaml")),
        "`apply --template-values`": (
            [POSTRENDER, "apply", "--dry-run", "template.yaml", "--template-values=values.yaml"],
            lambda: postrender.diff_apply("template.yaml", template_values="values.yaml"),
        ),
    }
    for name, helm in HELMS.items():
        command = ["env", f"HELM_BIN={helm}", POSTRENDER, "deploy", "--dry-run", "web", str(chart), "-n", "apps"]
        rows[f"`deploy`, {name}"] = command, release.diff if helm == "helm" else None
    _print_rows(str(object_count), rows)


def _print_rows(input_name: str, rows: _Rows, stdin: Path | None = None) -> None:
    """Time and print `rows`. Each ratio is to the first row."""
    timings = time_interleaved(*(command for command, _ in rows.values()), stdin=stdin)
    for (name, (_, call)), timing in zip(rows.items(), timings, strict=True):
        ratio = timing.milliseconds / timings[0].milliseconds
        print_row(f"{input_name}, {name}", timing.milliseconds, ratio, time_call(call) if call else "")
