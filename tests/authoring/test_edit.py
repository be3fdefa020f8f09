"""`edit`, with a shell script as the editor."""

import os
import pty
import re
import shlex
import stat
import subprocess
from pathlib import Path

import pytest
import yaml

from postrender import render
from tests.support import COMMAND, load_objects, run_command
from tests.support.edits import DEPLOYMENT, FILES, MANIFESTS

SCALE = """sed -i 's/replicas: 1/replicas: 3/' "$1\""""


@pytest.fixture
def config(tmp_path, monkeypatch):
    (tmp_path / "temporary").mkdir()
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("VISUAL", raising=False)
    monkeypatch.setenv("TMPDIR", str(tmp_path / "temporary"))
    monkeypatch.setenv("EDITOR", f"sh {shlex.quote(str(tmp_path / 'editor.sh'))}")
    return tmp_path / "postrender.yaml"


def run_edit(script, *arguments, manifests=MANIFESTS):
    Path("editor.sh").write_text(f'{script}\nstatus=$?\ncp "$1" edited.yaml\nexit $status\n')
    return run_command(*COMMAND, "edit", *arguments, stdin=manifests, check=False, start_new_session=True)


def assert_edit_is_captured(config, script):
    result = run_edit(script)
    assert result.returncode == 0, result.stderr
    assert load_objects(render(MANIFESTS, config)) == load_objects(Path("edited.yaml").read_text())
    assert os.listdir("temporary") == []


def read_kept_edit(result):
    return Path(re.search(r"your edit is in (.*)", result.stderr)[1]).read_text()


def test_missing_config_is_created(config):
    assert_edit_is_captured(config, SCALE)


@pytest.mark.parametrize(
    "text",
    [
        "# Only a comment.",
        "patches: []\n",
        "# Team.\ncommonAnnotations: {team:   shop}  # Ours.",
        "\ufeffnamespace: shop\r\n",
        '{"namespace": "shop"}\n',
        "patches:\n- target: &role {kind: Role}\n  patch: |\n    metadata: {labels: {a: b}}\n# End.\n",
    ],
)
def test_config_keeps_its_bytes(config, text):
    config.write_bytes(text.encode())
    assert_edit_is_captured(config, SCALE)
    remaining = iter(config.read_bytes().decode())
    assert all(character in remaining for character in text.replace("[]", "").replace("patches: ", "patches:"))


@pytest.mark.parametrize(
    ("text", "expression", "field"),
    [
        ("namePrefix: a-\nnamespace: b\n", "s/replicas: 1/replicas: 3/", "patches"),
        ("mirrors: [{from: docker.io, to: example.com/hub}]\n", "s/nginx:1.27/nginx:1.28/", "images"),
        ("images: [{name: nginx, newTag: '2'}]\n", "s/nginx:2/nginx:3/", "images"),
        ("pods: [{default: {priorityClassName: low}}]\n", "s/: low/: high/", "patches"),
        ("pods: [{merge: {priorityClassName: low}}]\n", "s/: low/: high/", "transformers"),
        ("pods: [{merge: {priorityClassName: low}}]\n", "/: low/d", "transformers"),
        ("replicas: [{name: web, count: 2}]\n", "s/replicas: 2/replicas: 3/", "transformers"),
        ("namePrefix: a-\n", "$a ---\\n{apiVersion: v1, kind: ServiceAccount, metadata: {name: a-b}}", "resources"),
        ("namePrefix: a-\n", "s/a-files/a-settings/", "patches"),
        ("substitute: {MODE: x}\n", 's/quick/"${MODE} $$"/', "patches"),
        ("substitute: {MODE: x}\n", "s/listen 80/listen ${PORT}/", "patches"),
        ("namespace: b\n", 's/quick/"${MODE} $$"/', "patches"),
    ],
)
def test_edit_of_the_final_result_is_captured(config, text, expression, field):
    config.write_text(text)
    assert_edit_is_captured(config, f'sed -i {shlex.quote(expression)} "$1"')
    assert field in yaml.safe_load(config.read_text())


def test_second_edit_of_a_field_is_appended(config):
    assert_edit_is_captured(config, SCALE)
    assert_edit_is_captured(config, SCALE.replace("3", "5").replace(": 1", ": 3"))


def test_edited_config_map_changes_the_restart_checksum(config):
    config.write_text("pods: [{restartOnChange: true}]\n")
    assert run_edit('''sed -i 's/listen 80/listen 81/' "$1"''', manifests=f"{DEPLOYMENT}---\n{FILES}").returncode == 0
    assert "listen 81" in render(MANIFESTS, config)


def test_edit_that_mirrors_would_undo_fails_and_names_the_entry(config):
    config.write_text(text := "mirrors: [{from: docker.io, to: example.com/hub}]\n")
    result = run_edit('''sed -i 's|example.com/hub/library/nginx|nginx|' "$1"''')
    assert (result.returncode, config.read_text()) == (1, text)
    assert "mirrors[0]" in result.stderr


def test_added_object_that_the_config_would_move_fails_and_names_the_namespace(config):
    config.write_text("namespace: shop\n")
    result = run_edit("""printf -- '---\\n{apiVersion: v1, kind: ServiceAccount, metadata: {name: b}}' >> "$1\"""")
    assert "metadata.namespace would be shop because of postrender.yaml:1: namespace" in result.stderr


def test_temporary_file_is_private(config):
    run_edit('stat -c %a "$1" "$(dirname "$1")" > modes')
    assert Path("modes").read_text().split() == ["600", "700"]


def test_symlinked_config_keeps_its_link_and_mode(config):
    Path("real.yaml").write_text("patches: []\n")
    Path("real.yaml").chmod(0o640)
    config.symlink_to("real.yaml")
    assert_edit_is_captured(config, SCALE)
    assert (config.is_symlink(), stat.S_IMODE(config.stat().st_mode)) == (True, 0o640)


@pytest.mark.parametrize("script", ["true", 'echo "# A comment." >> "$1"'])
def test_no_edit_creates_no_config(config, script):
    result = run_edit(script)
    assert (result.returncode, config.exists(), os.listdir("temporary")) == (0, False, [])


def test_failed_editor_without_an_edit_leaves_no_file(config):
    result = run_edit("false")
    assert (result.returncode, config.exists(), os.listdir("temporary")) == (1, False, [])
    assert "exited with status 1" in result.stderr


@pytest.mark.parametrize(
    ("ending", "status", "message"),
    [
        ("false", 1, "exited with status 1"),
        ('echo "a: [" >> "$1"', 1, "manifests.yaml:"),
        ("kill -TERM $PPID; exec sleep 60", 130, "interrupted"),
    ],
)
def test_failure_after_an_edit_keeps_the_edit(config, ending, status, message):
    result = run_edit(f"{SCALE}; {ending}")
    assert (result.returncode, config.exists()) == (status, False)
    assert message in result.stderr
    assert "replicas: 3" in read_kept_edit(result)


def test_config_that_changed_meanwhile_is_kept_and_the_edit_can_be_retried(config, monkeypatch):
    result = run_edit(f"{SCALE}; echo 'patches: []' > postrender.yaml")
    assert (result.returncode, config.read_text()) == (1, "patches: []\n")
    monkeypatch.setenv("VISUAL", re.search(r"VISUAL='(.*)'", result.stderr)[1])
    assert run_edit("false").returncode == 0
    assert "replicas: 3" in render(MANIFESTS, config)


def test_emptied_file_deletes_nothing(config):
    assert (run_edit(': > "$1"').returncode, config.exists()) == (1, False)


def test_unset_editor_is_wrong_usage(config, monkeypatch):
    monkeypatch.delenv("EDITOR")
    assert run_edit("true").returncode == 2


def test_flux_object_is_refused_before_the_editor_starts(config):
    config.write_text("postRenderers: [{kustomize: {images: [{name: nginx, newTag: '2'}]}}]\n")
    assert "is a Flux object" in run_edit(SCALE).stderr
    assert not Path("edited.yaml").exists()


def test_editor_reads_the_terminal_at_the_end_of_a_pipe(config):
    Path("editor.sh").write_text('read count; sed -i "s/replicas: 1/replicas: $count/" "$1"\n')
    controller, terminal = pty.openpty()
    os.write(controller, b"7\n")
    # A session leader acquires the first terminal that it opens.
    command = ["sh", "-c", f'exec 3<>{os.ttyname(terminal)}; exec "$@"', "sh", *COMMAND, "edit"]
    subprocess.run(command, input=MANIFESTS, text=True, start_new_session=True, check=True, timeout=60)
    os.close(controller)
    os.close(terminal)
    assert "replicas: 7" in render(MANIFESTS, config)
