"""A replay of patches across chart upgrades: with kustomize, with postrender, and after `postrender guard`."""

import itertools
import json
import subprocess
import sys
from collections import Counter
from pathlib import Path
from typing import Any

import yaml

import postrender
from benchmarks.measure import POSTRENDER, print_row, print_table_header, time_interleaved
from benchmarks.replay_cases import PATCH_KINDS, Case, create_cases

_TOOLS = ("kustomize", "unguarded", "guarded")
_BATCH_SIZE = 30


def measure_replay(pairs_directory: Path, temporary_directory: Path) -> None:
    """In each subdirectory of `pairs_directory`, replay patches for each render on the one whose name is last."""
    counts: Counter[tuple[str, ...]] = Counter()
    charts = [chart for chart in sorted(pairs_directory.iterdir()) if chart.is_dir()]
    for chart in charts:
        *old_files, new_file = sorted(chart.glob("*.yaml"))
        cases = [case for old_file in old_files for case in create_cases(old_file, new_file)]
        unguarded_results = [_render_object(case.new, {"patches": [_create_entry(case)]}) for case in cases]
        kustomize_results = _run_kustomize_batches(cases, unguarded_results, temporary_directory)
        for case, *results in zip(cases, kustomize_results, unguarded_results, strict=True):
            results.append(_render_object(case.new, _write_guarded_config(case, temporary_directory)))
            for tool, result in zip(_TOOLS, results, strict=True):
                outcome = _classify_result(case, result)
                for kind in (case.kind, "all"):
                    counts[kind, tool, outcome] += 1
                    counts[kind, tool, "unchanged"] += case.is_unchanged
                    counts[kind, tool, "unchanged and right"] += case.is_unchanged and outcome == "right"
            if outcome == "wrong" or (outcome == "fails" and case.is_unchanged):
                name = f"{case.old['kind']} {case.old['metadata']['name']}"
                print(f"{chart.name}: {name}: guarded, {outcome}: {json.dumps(case.patch)[:200]}", file=sys.stderr)
    columns = ("Right", "Fails", "Silently wrong", "Item unchanged", "Of those, right %")
    print_table_header(f"Patches replayed across upgrades of {len(charts)} charts", "Patch and tool", *columns)
    for kind, tool in itertools.product((*PATCH_KINDS, "all"), _TOOLS):
        cells = [f"{counts[kind, tool, outcome]:,}" for outcome in ("right", "fails", "wrong", "unchanged")]
        share = counts[kind, tool, "unchanged and right"] / max(counts[kind, tool, "unchanged"], 1)
        print_row(f"{kind}, {tool}", *cells, f"{share * 100:.1f}")


def measure_guard_overhead(cases: list[Path], temporary_directory: Path) -> None:
    """Time each case with its own patches and one by index for every workload, before and after `guard`."""
    print_table_header("A guarded config", "Input", "Unguarded ms", "Guarded ms", "Ratio")
    for case in cases:
        manifests = (case / "input.yaml").read_text()
        config = yaml.safe_load((case / "kustomization.yaml").read_text())
        operation = {"op": "add", "path": "/spec/template/spec/containers/0/tty", "value": True}
        target = {"kind": "Deployment|StatefulSet|DaemonSet"}
        config["patches"] = [*config.get("patches", ()), {"target": target, "patch": [operation]}]
        directories = [case.copy(temporary_directory / f"{case.name}-{name}") for name in ("unguarded", "guarded")]
        for directory in directories:
            (directory / "kustomization.yaml").write_text(yaml.safe_dump(config))
        postrender.guard(manifests, directories[1], write=True)
        commands = [[POSTRENDER, "-f", str(directory)] for directory in directories]
        unguarded, guarded = (item.milliseconds for item in time_interleaved(*commands, stdin=case / "input.yaml"))
        print_row(case.name, unguarded, guarded, guarded / unguarded)


def _create_entry(case: Case) -> dict[str, Any]:
    return {"target": {"kind": case.old["kind"]}, "patch": case.patch}


def _write_guarded_config(case: Case, directory: Path) -> Path:
    config_file = directory / "replay.yaml"
    config_file.write_text(_format_yaml({"patches": [_create_entry(case)]}))
    postrender.guard(_format_yaml(case.old), config_file, write=True, no_validate=True)
    return config_file


def _render_object(resource: Any, config: Any) -> Any:
    """Return `resource` after `config`, or None if the run fails. Validation is off, so that only guards count."""
    try:
        return yaml.load(postrender.render(_format_yaml(resource), config, no_validate=True), yaml.CSafeLoader)
    except postrender.PostrenderError:
        return None


def _format_yaml(node: Any) -> str:
    return yaml.dump(node, Dumper=yaml.CSafeDumper, sort_keys=False)


def _run_kustomize_batches(cases: list[Case], predictions: list[Any], directory: Path) -> list[Any]:
    """Return kustomize's result for each case. A failure ends a build, so a case predicted to fail runs alone."""
    passing_indexes = [index for index, prediction in enumerate(predictions) if prediction]
    results: dict[int, Any] = {}
    for batch in itertools.batched(passing_indexes, _BATCH_SIZE, strict=False):
        results |= _run_kustomize({index: cases[index] for index in batch}, directory)
    return [
        results.get(index) or _run_kustomize({index: case}, directory).get(index) for index, case in enumerate(cases)
    ]


def _run_kustomize(cases: dict[int, Case], directory: Path) -> dict[int, Any]:
    objects, entries = [], []
    for index, case in cases.items():
        identity = {"apiVersion": case.new["apiVersion"], "kind": case.new["kind"], "metadata": {"name": f"n{index}"}}
        objects.append(case.new | {"metadata": case.new["metadata"] | identity["metadata"]})
        patch = identity | case.patch if case.kind == "merge" else case.patch
        entries.append({"target": identity["metadata"], "patch": json.dumps(patch)})
    (directory / "objects.yaml").write_text("---\n".join(map(_format_yaml, objects)))
    (directory / "kustomization.yaml").write_text(json.dumps({"resources": ["objects.yaml"], "patches": entries}))
    output = subprocess.run(["kustomize", "build", directory], capture_output=True, text=True, check=False).stdout
    return {int(item["metadata"]["name"][1:]): item for item in yaml.load_all(output, yaml.CSafeLoader)}


def _classify_result(case: Case, result: Any) -> str:
    if result is None:
        return "fails"
    if case.expected is None:
        return "wrong"
    is_right = _normalize_result(result, case) == _normalize_result(case.expected, case)
    return "right" if is_right else "wrong"


def _normalize_result(node: Any, case: Case, key: str = "") -> Any:
    """Remove the name, which a batch changes, and for a merge the order of containers, which the merge changes."""
    if isinstance(node, dict):
        pairs = ((name, value) for name, value in node.items() if (key, name) != ("metadata", "name"))
        return {name: _normalize_result(value, case, name) for name, value in pairs}
    if not isinstance(node, list):
        return node
    items = [_normalize_result(item, case) for item in node]
    is_reordered = case.kind == "merge" and key in ("containers", "initContainers")
    return sorted(items, key=lambda item: item["name"]) if is_reordered else items
