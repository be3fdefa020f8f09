"""`build -o` over the output of an earlier run."""

import stat

import pytest

from tests.support import COMMAND, create_config_map, run_command, write_files


def build_config_maps(tmp_path, names, output):
    """Build a ConfigMap for each of `names` into `output`, and return stderr."""
    manifests = "---\n".join(map(create_config_map, names))
    write_files(tmp_path, {"app/all.yaml": manifests, "app/kustomization.yaml": "resources: [all.yaml]"})
    return run_command(*COMMAND, "build", "app", "-o", output, umask=0o022).stderr


@pytest.mark.parametrize(
    ("output", "file_name"),
    [("out.yaml", "out.yaml"), ("link.yaml", "out.yaml"), ("out/", "out/v1_configmap_a.yaml")],
)
def test_build_over_private_file_keeps_mode(output, file_name, tmp_path):
    path = write_files(tmp_path, {file_name: "old"}) / file_name
    path.chmod(0o600)
    (tmp_path / "link.yaml").symlink_to("out.yaml")
    build_config_maps(tmp_path, ["a"], output)
    assert "kind: ConfigMap" in path.read_text()
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


@pytest.mark.parametrize("output", ["out", "out/", "./out//"])
@pytest.mark.parametrize("remaining_count", [0, 1])
def test_build_names_every_stale_file_and_deletes_none(output, remaining_count, tmp_path):
    names = [f"name-{index}" for index in range(30)]
    build_config_maps(tmp_path, names, "out/")
    stderr = build_config_maps(tmp_path, names[:remaining_count], output)
    assert [name for name in names if f"/v1_configmap_{name}.yaml" in stderr] == names[remaining_count:]
    assert len(list((tmp_path / "out").iterdir())) == len(names)


def test_repeated_build_beside_user_files_has_no_warning(tmp_path):
    write_files(tmp_path, {"out/kustomization.yaml": "resources: []", "out/release_notes.md": "text"})
    assert [build_config_maps(tmp_path, ["a"], "out") for _ in range(2)] == ["", ""]
