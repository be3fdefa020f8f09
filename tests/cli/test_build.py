"""`postrender build` on many directories."""

import os
import pty
import signal
import subprocess

import pytest

import postrender
from tests.support import (
    COMMAND,
    create_config_map,
    get_cli_error,
    load_objects,
    require_programs,
    run_cli,
    run_command,
    write_files,
)


@pytest.fixture
def overlays(tmp_path):
    """The names, unsorted, of more overlay directories than the workers take in one batch."""
    names = [f"o{index * 7 % 100}" for index in range(100)]
    base = {"resources": ["a.yaml"], "configMapGenerator": [{"name": "generated", "literals": ["k=v"]}]}
    files = {f"{name}/kustomization.yaml": {"resources": ["../base"], "namePrefix": f"{name}-"} for name in names}
    write_files(
        tmp_path, {**files, "base/kustomization.yaml": base, "base/a.yaml": create_config_map(k="${K:-none}").rstrip()}
    )
    return names


@pytest.mark.parametrize("options", [(), ("--var=K=v",)])
def test_build_many_directories_equals_separate_builds_in_order(overlays, options):
    variables = {"K": "v"} if options else {}
    expected_objects = [item for name in overlays for item in load_objects(postrender.build(name, variables=variables))]
    assert load_objects(run_cli("build", *overlays, *options)) == expected_objects
    assert load_objects(postrender.build(*overlays, variables=variables)) == expected_objects


def test_build_many_directories_reads_shared_base_once(overlays, monkeypatch):
    opened_paths, real_open = [], open
    monkeypatch.setattr(
        "builtins.open",
        lambda path, *arguments, **options: opened_paths.append(path) or real_open(path, *arguments, **options),
    )
    postrender.build(*overlays)
    assert sorted(os.path.basename(path) for path in opened_paths if "/base/" in path) == [
        "a.yaml",
        "kustomization.yaml",
    ]


def test_build_error_names_every_failed_directory(overlays, tmp_path):
    write_files(
        tmp_path, {"o7/kustomization.yaml": "resources: [absent.yaml]", "o93/kustomization.yaml": "namespaec: a"}
    )
    summary_line, *lines = get_cli_error("build", *overlays, "nowhere").splitlines()
    assert summary_line == "postrender: 3 of 101 builds failed:"
    assert [line.partition(": ")[0] for line in lines] == ["o7", "o93", "nowhere"]


def test_build_with_invalid_option_reports_error_once(overlays):
    assert get_cli_error("build", *overlays, "--image=a", status=2).count("--image") == 1


def test_build_on_terminal_shows_progress(overlays):
    pty_master, pty_slave = pty.openpty()
    subprocess.run([*COMMAND, "build", *overlays[:4]], stdout=subprocess.DEVNULL, stderr=pty_slave, check=True)
    terminal_output = os.read(pty_master, 9999)
    os.close(pty_master)
    os.close(pty_slave)
    assert terminal_output.endswith(b"built 4 of 4\r\x1b[K")


def test_build_on_sigterm_stops_workers_and_removes_clones(overlays, tmp_path):
    os.mkfifo(tmp_path / "started")
    write_files(tmp_path, {"bin/git": f"#!/bin/sh\necho >{tmp_path}/started\nexec sleep 600\n", "tmp/kept": ""})
    (tmp_path / "bin" / "git").chmod(0o755)
    env = {**os.environ, "PATH": f"{tmp_path / 'bin'}:{os.environ['PATH']}", "TMPDIR": str(tmp_path / "tmp")}
    command, pipe = [*COMMAND, "build", "file:///slow.git", *overlays], subprocess.PIPE
    with subprocess.Popen(command, stdout=pipe, stderr=pipe, env=env) as process:
        (tmp_path / "started").read_text()
        process.send_signal(signal.SIGTERM)
        assert process.communicate(timeout=60) == (b"", b"postrender: interrupted\n")
    assert os.listdir(tmp_path / "tmp") == ["kept"]


@pytest.mark.parametrize(
    "extra_object", ["", "{apiVersion: a.b/v1, kind: X, metadata: {name: 'A:b', namespace: shop}}"]
)
def test_build_to_directory_writes_same_files_as_kustomize(extra_object, tmp_path):
    require_programs("kustomize")
    objects = (create_config_map(), "{apiVersion: v1, kind: Namespace, metadata: {name: shop}}", extra_object)
    config = {"resources": ["r.yaml"], "secretGenerator": [{"name": "s"}]}
    write_files(tmp_path, {"r.yaml": "\n---\n".join(objects), "kustomization.yaml": config, "expected/.keep": ""})
    run_command("kustomize", "build", "-o", "expected")
    assert run_cli("build", "-o", "actual/") == ""
    actual_files, expected_files = (
        {file.name: load_objects(file.read_text()) for file in tmp_path.glob(f"{name}/*.yaml")}
        for name in ("actual", "expected")
    )
    assert actual_files == expected_files
    assert [file.stat().st_mode & 0o77 for file in tmp_path.glob("actual/*_secret_*")] == [0]


def test_failed_build_keeps_previous_output_file(overlays, tmp_path):
    (tmp_path / "link.yaml").symlink_to("out.yaml")
    run_cli("build", *overlays[:3], "-o", "link.yaml")
    get_cli_error("build", "absent", "-o", "link.yaml")
    assert (tmp_path / "out.yaml").read_text() == run_cli("build", *overlays[:3], "-o", "/dev/stdout")


def test_build_to_missing_directory_names_output_path(overlays):
    assert "cannot write absent/out.yaml" in get_cli_error("build", overlays[0], "-o", "absent/out.yaml")


def test_build_with_kustomize_plugin_flags_gives_same_output(overlays):
    assert run_cli("build", "--enable-alpha-plugins", "--enable-exec", overlays[0]) == run_cli("build", overlays[0])


@pytest.mark.parametrize("flag", ["--network", "--mount=a", "--reorder=none", "--helm-debug"])
def test_build_with_unsupported_kustomize_flag_names_flag(flag, overlays):
    assert f"{flag.partition('=')[0]} is not supported" in get_cli_error("build", overlays[0], flag, status=2)


def test_build_of_lists_json_and_anchors_prints_block_yaml_at_column_0(tmp_path):
    list_document = "kind: List\nitems:\n  - kind: A\n    metadata:\n      name: a\n    text: |\n      x\n        y\n"
    other_documents = (
        '{"kind": "B", "metadata": {"name": "b"}}',
        "  kind: C\n  metadata: {name: c}",
        "kind: D\nmetadata: {name: &a d}\nb: &a e\nc: *a",
    )
    write_files(
        tmp_path,
        {"r.yaml": "\n---\n".join((list_document, *other_documents)), "kustomization.yaml": "resources: [r.yaml]"},
    )
    output = run_cli("build")
    assert [line[:5] for line in output.splitlines()].count("kind:") == 4
    assert load_objects(output)[0]["text"] == "x\n  y\n"


def test_build_with_empty_patch_file_warns(tmp_path):
    config = {"resources": ["r.yaml"], "patches": [{"path": "p.yaml"}]}
    write_files(tmp_path, {"r.yaml": create_config_map(), "p.yaml": "", "kustomization.yaml": config})
    with pytest.warns(postrender.PostrenderWarning, match="p.yaml is empty"):
        assert load_objects(postrender.build(".")) == load_objects(create_config_map())


def test_build_with_component_in_postrender_yaml_applies_component(tmp_path):
    config = {"resources": ["r.yaml"], "components": ["component"]}
    component = {"kind": "Component", "namePrefix": "x-"}
    write_files(
        tmp_path, {"r.yaml": create_config_map(), "kustomization.yaml": config, "component/postrender.yaml": component}
    )
    assert load_objects(postrender.build("."))[0]["metadata"]["name"] == "x-a"


def test_build_deleting_every_resource_suggests_allow_empty(tmp_path):
    config = {"resources": ["r.yaml"], "patches": [{"target": {}, "patch": "$patch: delete"}]}
    write_files(tmp_path, {"r.yaml": create_config_map(), "kustomization.yaml": config})
    assert "patches[0]. The output would be empty; pass --allow-empty" in get_cli_error("build")


LOCAL_CONFIG = "{kind: Values, metadata: {name: a, annotations: {config.kubernetes.io/local-config: 'true'}}}"


def test_build_of_only_local_configs_prints_no_resource(tmp_path):
    write_files(tmp_path, {"r.yaml": LOCAL_CONFIG, "kustomization.yaml": "resources: [r.yaml]"})
    assert load_objects(run_cli("build")) == []


def test_filter_of_only_local_configs_fails():
    assert "Helm would remove the whole release" in get_cli_error("--mirror=a=b", stdin=LOCAL_CONFIG)
