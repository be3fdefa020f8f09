"""`--pipe-through` and `PipeThrough`, with real subprocesses."""

import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

import postrender
from postrender import PipeThrough
from postrender.core import limits
from tests.support import (
    COMMAND,
    create_config_map,
    get_cli_error,
    get_config_map_data,
    get_live_object,
    get_render_error,
    load_objects,
    only_helm_3,
    run_cli,
    run_command,
    write_files,
)

CONFIG_MAP = "---\n# Source: shop/templates/a.yaml\n" + create_config_map("a", level="info")
SECRET = "---\napiVersion: v1\nkind: Secret\nmetadata:\n  name: db\nstringData:\n  password: <path:db#password>\n"
POD = "---\napiVersion: v1\nkind: Pod\nmetadata: {name: web}\nspec: {containers: [{name: web, image: 'web:1'}]}\n"
HOOK = "---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: hook, annotations: {helm.sh/hook: pre-install}}\n"
TO_JSON = (
    "import json, sys, yaml\nfor item in filter(None, yaml.safe_load_all(sys.stdin)):\n"
    "    item['metadata'].pop('annotations', None)\n    print('---\\n' + json.dumps(item))"
)


def create_script(script):
    return PipeThrough(["sh", "-c", script])


def create_level_patch(level):
    return {"patches": [{"target": {"name": "a"}, "patch": [{"op": "add", "path": "/data/level", "value": level}]}]}


def write_chart(directory, template):
    files = {"Chart.yaml": {"apiVersion": "v2", "name": "shop", "version": "1.0.0"}, "templates/a.yaml": template}
    return write_files(directory / "shop", files)


def wait_until(predicate):
    for _ in range(2000):
        if predicate():
            return
        time.sleep(0.01)
    pytest.fail("timed out")


def is_running(process_id):
    state = run_command("ps", "-o", "stat=", "-p", process_id, check=False).stdout
    return bool(state.strip()) and not state.startswith("Z")


def signal_hanging_command(arguments, signal_number):
    """Run postrender until its command has written pid.txt. Return its status and stdout once that process is gone."""
    pid_file = Path("pid.txt")
    with subprocess.Popen([*COMMAND, *arguments], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        child.stdin.write(CONFIG_MAP.encode())
        child.stdin.close()
        wait_until(lambda: pid_file.exists() and pid_file.read_text())
        child.send_signal(signal_number)
        stdout = child.stdout.read()
    wait_until(lambda: not is_running(pid_file.read_text().strip()))
    return child.returncode, stdout


def test_command_runs_in_its_position_among_configs(tmp_path):
    write_files(tmp_path, {"first.yaml": create_level_patch("one"), "last.yaml": {"nameSuffix": "-one"}})
    output = run_cli("-f", "first.yaml", "--pipe-through", "sed s/one/two/", "-f", "last.yaml", stdin=CONFIG_MAP)
    assert get_config_map_data(output) == {"a-one": {"level": "two"}}


def test_command_without_config_option_follows_default_config(tmp_path):
    write_files(tmp_path, {"postrender.yaml": create_level_patch("one")})
    output = run_cli("--pipe-through=sed s/one/two/", stdin=CONFIG_MAP)
    assert get_config_map_data(output) == {"a": {"level": "two"}}


def test_mirror_option_applies_after_last_command():
    output = postrender.render(POD, PipeThrough("sed s/web:1/proxy:2/"), mirrors=["*=mirror.example.com"])
    assert "mirror.example.com/docker.io/library/proxy:2" in output


def test_string_config_is_never_a_command():
    with pytest.raises(postrender.PostrenderError, match="cat"):
        postrender.render(CONFIG_MAP, "cat")


def test_arguments_are_not_expanded():
    output = postrender.render(CONFIG_MAP, PipeThrough("sed 's/info/$HOME `id` */'"))
    assert get_config_map_data(output) == {"a": {"level": "$HOME `id` *"}}


@pytest.mark.parametrize(
    ("command", "expected"), [("a | b", "runs no shell"), ("a 'b", "quoting"), (" ", "no command")]
)
def test_invalid_command_line_is_rejected(command, expected):
    with pytest.raises(postrender.PostrenderError, match=expected):
        PipeThrough(command)


def test_reformatted_objects_keep_their_text():
    assert postrender.render(CONFIG_MAP + POD, PipeThrough([sys.executable, "-c", TO_JSON])) == CONFIG_MAP + POD


def test_large_input_does_not_deadlock():
    manifests = create_config_map(text="x" * 900_000)
    assert postrender.render(manifests, PipeThrough("cat")) == manifests


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["no-such-program"], "not on PATH"),
        (["./no-such-program"], "No such file"),
        (["sh", "-c", "cat; echo sealed >&2; exit 3"], "exited with status 3: sealed"),
        (["sh", "-c", "cat; kill -KILL $$"], "signal 9"),
        (["sh", "-c", "cat >/dev/null"], "printed no manifests"),
        (["sh", "-c", "cat >/dev/null; echo '# done'"], "printed no manifests"),
        (["sh", "-c", "echo done; cat"], "not a Kubernetes object"),
        (["sh", "-c", "cat; echo ---; echo kind: Pod"], "no apiVersion or no name"),
        (["sh", "-c", r"cat; printf '\377'"], "UTF-8"),
        (["sh", "-c", "tee copy; cat copy"], "defined twice"),
        (["echo", POD], "did not read all of its stdin"),
    ],
)
def test_failed_command_gives_one_error(arguments, expected):
    message = get_render_error(CONFIG_MAP, PipeThrough(arguments), allow_empty=True)
    assert message.startswith(f"--pipe-through {arguments[0]}: ")
    assert expected in message


def test_endless_output_hits_size_limit(monkeypatch):
    monkeypatch.setattr(limits, "MAX_INPUT_BYTES", limits.MIB)
    assert "larger than the limit" in get_render_error(CONFIG_MAP, PipeThrough("yes"))


@pytest.mark.parametrize(("signal_number", "status"), [(signal.SIGTERM, 130), (signal.SIGKILL, -9)])
def test_signal_terminates_subprocesses_of_command(signal_number, status):
    option = "--pipe-through=sh -c 'cat >/dev/null; sleep 600 & echo $! >pid.txt; wait'"
    assert signal_hanging_command([option], signal_number) == (status, b"")


def test_other_thread_builds_while_command_runs():
    os.mkfifo("gate")
    thread = threading.Thread(target=postrender.render, args=(CONFIG_MAP, create_script("touch started; cat - gate")))
    thread.start()
    wait_until(Path("started").exists)
    output = postrender.render(CONFIG_MAP, {"namePrefix": "x-"})
    Path("gate").write_text("")
    thread.join()
    assert "x-a" in output


def test_plugin_name_is_not_inherited(monkeypatch):
    monkeypatch.setenv("HELM_PLUGIN_NAME", "postrender")
    output = postrender.render(CONFIG_MAP, create_script('sed "s/info/${HELM_PLUGIN_NAME:-unset}/"'))
    assert get_config_map_data(output) == {"a": {"level": "unset"}}


@pytest.mark.parametrize(("manifests", "stderr"), [(SECRET, "got hunter2"), (CONFIG_MAP, "password=hunter2")])
def test_secret_in_stderr_is_not_shown(manifests, stderr):
    assert "hunter2" not in get_render_error(manifests, create_script(f"read line; echo {stderr} >&2; exit 1"))


def test_stderr_is_shown_if_command_read_no_secret():
    assert get_render_error(SECRET, create_script("echo not logged in >&2; exit 1")).endswith("1: not logged in")


def test_incomplete_output_has_command_as_entry():
    with pytest.raises(postrender.PostrenderError) as error:
        postrender.render(CONFIG_MAP, PipeThrough("sed /^apiVersion/d"))
    assert error.value.diagnostics[0].to_dict()["entry"] == "--pipe-through sed"


def test_invalid_change_is_attributed_to_command():
    message = get_render_error(POD, PipeThrough("sed s/image:/imag:/"))
    assert message.startswith("--pipe-through sed: Pod web")


def test_diff_attributes_changes_and_removals_to_command():
    command = create_script("sed -e '/^kind: Pod/,$d' -e s/info/debug/ | sed '$d'")
    text = postrender.diff_config(CONFIG_MAP + POD, [{"commonAnnotations": {}}, command]).to_text()
    assert "debug" in text
    assert text.count("--pipe-through sh") == 2


def test_diff_pairs_objects_that_command_renamed():
    manifests = "---\n".join(create_config_map(name, key=name) for name in ("web-api", "web"))
    changes = postrender.diff_config(manifests, PipeThrough("sed 's/name: /name: x-/'")).changes
    assert [item["change"] for item in changes] == ["changed", "changed"]
    assert "data" not in str(changes).replace("metadata", "")


def test_diff_redacts_injected_values_and_runs_command_once():
    manifests = SECRET + "---\n" + create_config_map("a", address="<path:db#address>", level="info")
    script = "echo >>runs.txt; sed -e 's/<path:db#password>/hunter2/' -e 's/<path:.*>/internal-db/' -e s/info/debug/"
    text = postrender.diff_config(manifests, create_script(script)).to_text()
    assert [word for word in ("hunter2", "internal-db", "debug") if word in text] == ["debug"]
    assert Path("runs.txt").read_text() == "\n"


def test_diff_redacts_added_credential():
    script = "sed \"s/image: 'web:1'/&, env: [{name: DB_PASSWORD, value: hunter2}]/\""
    text = postrender.diff_config(POD, create_script(script)).to_text()
    assert "DB_PASSWORD" in text
    assert "hunter2" not in text


def test_command_never_gets_canary_values(tmp_path):
    write_files(tmp_path, {"live.yaml": SECRET.replace("<path:db#password>", "hunter2")})
    config = {"substituteFrom": [{"kind": "Secret", "name": "db"}], **create_level_patch("${password}")}
    command = create_script("echo >>runs.txt; sed s/hunter2/2retnuh/")
    text = postrender.diff_config(CONFIG_MAP, [config, command], objects=["live.yaml"]).to_text()
    assert "2retnuh" not in text
    assert Path("runs.txt").read_text() == "\n"


def test_images_lists_output_of_last_command():
    images = postrender.images(POD, [{"namePrefix": "x-"}, PipeThrough("sed s/web:1/web:2/")])
    assert [item.image for item in images] == ["web:2"]


def test_checksum_covers_change_by_later_command():
    workload = (
        "---\napiVersion: apps/v1\nkind: Deployment\nmetadata: {name: web}\nspec: {template: {spec: "
        "{containers: [{name: web, image: web, envFrom: [{configMapRef: {name: a}}]}]}}}\n"
    )
    outputs = (
        postrender.render(CONFIG_MAP + workload, [{"pods": [{"restartOnChange": True}]}, PipeThrough(command)])
        for command in ("cat", "sed s/info/debug/")
    )
    first, second = (load_objects(output)[1]["spec"]["template"]["metadata"] for output in outputs)
    assert first != second


def test_guard_sees_output_of_earlier_command(tmp_path):
    write_files(tmp_path, {"config.yaml": {"images": [{"name": "web", "newTag": "3"}]}})
    guarded = postrender.guard(POD, [PipeThrough("sed s/web:1/web:2.5/"), "config.yaml"])
    assert "2.5" in guarded.diff


def test_diff_base_rejects_command():
    assert "--pipe-through has no use" in get_cli_error("diff", "--base=main", "--pipe-through=cat", status=2)


def test_helm_keeps_source_comment_after_command_drops_annotations(helm, tmp_path):
    write_files(tmp_path, {"filter.py": TO_JSON.replace("json.dumps(item)", "json.dumps(item).replace('info', 'x')")})
    if helm.endswith("3"):
        flags = [f"--post-renderer={COMMAND[0]}", *(f"--post-renderer-args={item}" for item in COMMAND[1:])]
    else:
        run_cli("install-plugin")
        flags = ["--post-renderer=postrender"]
    flags.append(f"--post-renderer-args=--pipe-through={sys.executable} filter.py")
    output = run_command(
        helm, "template", "shop", write_chart(tmp_path, create_config_map(level="info")), *flags
    ).stdout
    assert "# Source: shop/templates/a.yaml" in output
    assert get_config_map_data(output) == {"a": {"level": "x"}}


def test_deploy_applies_output_of_command(helm, namespace, tmp_path):
    chart = write_chart(tmp_path, CONFIG_MAP + HOOK)
    run_cli("deploy", "shop", chart, "-n", namespace, "--pipe-through=sed s/info/debug/")
    assert get_live_object("configmap", "a", namespace)["data"] == {"level": "debug"}


@only_helm_3
def test_deploy_rejects_hook_changed_by_command(helm, namespace, tmp_path):
    command, cluster = PipeThrough("sed 's/name: hook/name: other/'"), postrender.Cluster(namespace)
    with pytest.raises(postrender.PostrenderError, match="Helm 3 does not post-render hooks"):
        postrender.Release("shop", write_chart(tmp_path, CONFIG_MAP + HOOK), command, cluster=cluster).deploy()


@only_helm_3
def test_signal_terminates_command_during_upgrade(helm, namespace, tmp_path):
    chart = write_chart(tmp_path, create_config_map(random="a{{ randAlpha 8 }}"))
    script = "if [ -e planned ]; then echo $$ >pid.txt; exec sleep 600; fi; touch planned; cat"
    arguments = ["deploy", "shop", str(chart), "-n", namespace, f"--pipe-through=sh -c '{script}'"]
    assert signal_hanging_command(arguments, signal.SIGTERM) == (130, b"")
    assert get_live_object("configmap", "a", namespace) is None


def test_apply_and_delete_use_names_from_command(namespace):
    run_command("kubectl", "create", "namespace", namespace)
    arguments = {"config": PipeThrough("sed 's/name: a/name: b/'"), "cluster": postrender.Cluster(namespace)}
    postrender.apply(manifests=CONFIG_MAP, **arguments)
    assert [(item.name, item.action) for item in postrender.delete(manifests=CONFIG_MAP, **arguments)] == [
        ("b", "deleted")
    ]
