"""Worker processes build Kustomizations with the same result as one process."""

import sys

import pytest

from tests.support import (
    ROOT,
    commit_files,
    create_config_map,
    create_helm_release,
    get_config_map_data,
    run_command,
    write_files,
)
from tests.support.repositories import create_flux_kustomization, create_object

NAMES = [f"app-{index:02}" for index in range(30)]
SHARED_MANIFEST = """
    # A leading comment.
    apiVersion: v1
    kind: ConfigMap
    metadata:
      name: shared
      annotations: {empty: ~}
    data:
      owner: ${OWNER}
"""
# This is the command line, except that it also prints the name of each Kustomization that the parent process builds.
PROGRAM = """
import os, sys, threading
from postrender import cli
from postrender.flux.kustomization import FluxKustomization

parent_pid, create_config = os.getpid(), FluxKustomization.create_config

def record_build(kustomization, *arguments):
    if os.getpid() == parent_pid:
        os.write(1, f"built {kustomization.name}\\n".encode())
    return create_config(kustomization, *arguments)

FluxKustomization.create_config = record_build
if "WITH_THREAD" in os.environ:
    threading.Thread(target=threading.Event().wait, daemon=True).start()
cli.main()
"""


def create_files(directory="entry"):
    """Return a repository with a Kustomization in `directory` for each of `NAMES`, which all share one base."""
    files = {"shared/kustomization.yaml": {"resources": ["a.yaml"]}, "shared/a.yaml": SHARED_MANIFEST}
    for name in NAMES:
        post_build = {"substitute": {"OWNER": name}}
        files[f"{directory}/{name}.yaml"] = create_flux_kustomization(name, f"./apps/{name}", postBuild=post_build)
        files[f"apps/{name}/kustomization.yaml"] = {"namespace": name, "resources": ["a.yaml", "../../shared"]}
        files[f"apps/{name}/a.yaml"] = create_config_map(name, color="crimson")
    return files


def run_with_cores(core_count, *arguments, **env):
    """Return the exit status, stdout and stderr of a command, and the Kustomizations that its parent process built."""
    command = (sys.executable, "-X", f"cpu_count={core_count}", "-c", PROGRAM, *arguments, "--no-charts")
    result = run_command(*command, check=False, env={"PYTHONPATH": ROOT, **env})
    lines = result.stdout.splitlines(keepends=True)
    stdout = "".join(line for line in lines if not line.startswith("built "))
    return (result.returncode, stdout, result.stderr), [line.split()[1] for line in lines if line.startswith("built ")]


def run_serial_and_parallel(*arguments):
    """Return `run_with_cores` for two cores, after checking that one core gives the same result."""
    expected, _ = run_with_cores(1, *arguments)
    result, built_names = run_with_cores(2, *arguments)
    assert result == expected
    return *result, built_names


@pytest.mark.parametrize(("directory", "expected_names"), [("entry", []), ("children", ["parent"])])
def test_template_builds_siblings_in_workers(tmp_path, directory, expected_names):
    parent = {"entry/a.yaml": create_flux_kustomization("parent", "./children")} if expected_names else {}
    commit_files(tmp_path, create_files(directory) | parent)
    status, stdout, stderr, built_names = run_serial_and_parallel("template", "entry")
    assert (status, stderr, built_names) == (0, "", expected_names)
    assert stdout.count("owner: app-") == len(NAMES)


def test_template_reports_warnings_of_workers_in_order(tmp_path):
    files = create_files()
    for name in NAMES[::4]:
        spec = {"buildMetadata": ["transformerAnnotations"], "images": [{"name": name, "newTag": "v1"}]}
        files[f"entry/{name}.yaml"] = create_flux_kustomization(name, f"./apps/{name}", **spec)
    commit_files(tmp_path, files)
    status, _, stderr, built_names = run_serial_and_parallel("template", "entry")
    assert (status, built_names) == (0, [])
    assert stderr.count("`transformerAnnotations`") == stderr.count("no image is named") == len(NAMES[::4])
    assert run_serial_and_parallel("template", "entry", "--strict")[:2] == (1, "")


def test_template_repeats_failed_build_in_parent(tmp_path):
    commit_files(tmp_path, create_files() | {"apps/app-07/a.yaml": "a: [\n"})
    status, stdout, stderr, built_names = run_serial_and_parallel("template", "entry")
    assert (status, stdout, built_names) == (1, "", ["app-07"])
    assert "apps/app-07/a.yaml:2" in stderr


def test_template_reads_remote_base_in_parent(tmp_path):
    kustomization = {"namespace": "app-07", "resources": ["https://git.invalid/team/vendor//base?ref=v1"]}
    vendor = {"vendor/base/kustomization.yaml": {"resources": ["a.yaml"]}, "vendor/base/a.yaml": create_config_map()}
    commit_files(tmp_path, create_files() | vendor | {"apps/app-07/kustomization.yaml": kustomization})
    source_option = "--source=https://git.invalid/team/vendor=vendor"
    status, stdout, stderr, built_names = run_serial_and_parallel("template", "entry", source_option)
    assert (status, stderr, built_names) == (0, "", ["app-07"])
    assert "a" in get_config_map_data(stdout)


def test_template_does_not_fork_with_another_thread(tmp_path):
    commit_files(tmp_path, create_files())
    (status, _, _), built_names = run_with_cores(2, "template", "entry", WITH_THREAD="1")
    assert (status, built_names) == (0, NAMES)


def test_check_reports_violation_in_output_of_worker(tmp_path):
    commit_files(tmp_path, create_files() | {"apps/app-07/a.yaml": create_object("v1", "ConfigMap", "a", date={})})
    status, stdout, stderr, built_names = run_serial_and_parallel("check", "entry")
    assert (status, built_names) == (1, [])
    assert "apps/app-07/a.yaml" in stdout + stderr


def test_diff_base_rebuilds_only_changed_output_of_worker(tmp_path):
    commit_files(tmp_path, create_files())
    write_files(tmp_path, {"apps/app-07/a.yaml": create_config_map("app-07", color="indigo")})
    _, stdout, _, built_names = run_serial_and_parallel("diff", "--base", "main", "entry")
    assert built_names == ["app-07"]
    assert "data.color: crimson -> indigo" in stdout


def test_diff_base_redacts_secret_value_that_worker_copied(tmp_path):
    replacement = {
        "source": {"kind": "Secret", "fieldPath": "stringData.color"},
        "targets": [{"select": {"kind": "ConfigMap"}, "fieldPaths": ["data.color"]}],
    }
    kustomization = {"resources": ["a.yaml", "b.yaml"], "replacements": [replacement]}
    secret_files = [
        {"apps/app-07/b.yaml": create_object("v1", "Secret", "a", stringData={"color": color})}
        for color in ("qx", "zv")
    ]
    commit_files(tmp_path, create_files() | {"apps/app-07/kustomization.yaml": kustomization} | secret_files[0])
    write_files(tmp_path, secret_files[1] | {"shared/kustomization.yaml": "resources: [a.yaml] # Rebuild them all.\n"})
    _, stdout, _, _ = run_serial_and_parallel("diff", "--base", "main", "entry")
    assert "ConfigMap app-07" in stdout
    assert "qx" not in stdout
    assert "zv" not in stdout


def test_diff_base_redacts_values_that_worker_found_in_unchanged_objects(tmp_path):
    files = create_files()
    for name in NAMES:
        files[f"apps/{name}/a.yaml"] += "".join(f"---\n{create_config_map(f'a-{index}')}" for index in range(10))
    files["apps/app-03/a.yaml"] += create_object("v1", "Secret", "a", stringData={"key": "orchid-7391-ledger"})
    files["apps/app-28/a.yaml"] += create_helm_release(values={"password": "walnut-2846-signal"})
    commit_files(tmp_path, files)
    text = "visible orchid-7391-ledger walnut-2846-signal"
    write_files(tmp_path, {"apps/app-07/a.yaml": files["apps/app-07/a.yaml"].replace("crimson", text)})
    _, stdout, _, _ = run_serial_and_parallel("diff", "--base", "main", "entry")
    assert "visible *** ***" in stdout
