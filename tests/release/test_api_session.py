"""The shared `kubectl proxy` and the prestarted processes of the commands that change a cluster."""

import json
import subprocess
from pathlib import Path

import pytest

import postrender
from postrender.helm.client import Helm
from postrender.release.history import ReleaseHistory
from postrender.tools import api_session
from postrender.tools.kubectl import get_api_session, open_api_session
from tests.support import COMMAND, create_config_map, get_cli_error, get_live_object, run_cli, run_command, write_files
from tests.support.wrappers import wrap_kubectl, wrap_program

CHART = {"c/Chart.yaml": "{apiVersion: v2, name: c, version: 1.0.0}", "c/templates/a.yaml": create_config_map()}
GATEWAY_PATH = "/clusters/one"


@pytest.fixture
def cluster(namespace, tmp_path):
    run_command("kubectl", "create", "namespace", namespace)
    write_files(tmp_path, {**CHART, "config.yaml": {"commonAnnotations": {"a": "b"}}, "a.yaml": create_config_map("b")})
    return postrender.Cluster(namespace)


@pytest.fixture
def gateway_kubeconfig(cluster, tmp_path):
    """A kubeconfig whose server has the API under `GATEWAY_PATH`, and nothing at any other path."""
    command = ["kubectl", "proxy", "--port=0", f"--api-prefix={GATEWAY_PATH}/"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as gateway:
        try:
            config = json.loads(run_command("kubectl", "config", "view", "--minify", "--output=json").stdout)
            config["clusters"][0]["cluster"] = {
                "server": f"http://{gateway.stdout.readline().split()[-1]}{GATEWAY_PATH}"
            }
            yield write_files(tmp_path, {"gateway-kubeconfig": config}) / "gateway-kubeconfig"
        finally:
            gateway.kill()


def create_stub(name, namespace, kind="ConfigMap"):
    return {"apiVersion": "v1", "kind": kind, "metadata": {"name": name, "namespace": namespace}}


def run_all_commands(namespace, env):
    """Run each command that changes a cluster, and return the lines of their stdout and stderr."""
    commands = [("apply", "a.yaml")] * 2 + [("delete", "a.yaml")]
    commands += [("deploy", "web", "./c", "-f", "config.yaml")] * 2 + [("uninstall", "web")]
    processes = [run_command(*COMMAND, *command, "-n", namespace, env=env) for command in commands]
    return "".join(process.stdout + process.stderr for process in processes).splitlines()


def get_expected_lines(namespace):
    return [
        *(f"configmap/b {action}" for action in ("created", "unchanged", "deleted")),
        f"{namespace}/web installed (revision 1)",
        f"{namespace}/web upgraded (revision 2)",
        "web uninstalled",
    ]


def test_commands_start_no_process_for_lookups_or_lock(cluster, helm, namespace, tmp_path):
    env = wrap_kubectl(tmp_path, 'echo "$1" >>kubectl.log')
    env["HELM_BIN"] = wrap_program(tmp_path, helm, 'echo "$1" >>helm.log')
    assert run_all_commands(namespace, env) == get_expected_lines(namespace)
    assert set(Path("kubectl.log").read_text().split()) == {"proxy", "apply", "delete"}
    expected = ["version", "get", "upgrade", "upgrade"] * 2 + ["version", "get", "uninstall"]
    assert sorted(Path("helm.log").read_text().split()) == sorted(expected)


def test_dry_run_renders_once_and_starts_one_proxy(cluster, helm, namespace, tmp_path):
    env = wrap_kubectl(tmp_path, 'echo "$1" >>kubectl.log')
    env["HELM_BIN"] = wrap_program(tmp_path, helm, 'echo "$1" >>helm.log')
    assert "+ ConfigMap a" in run_cli("deploy", "web", "./c", "-n", namespace, "--dry-run", env=env)
    assert Path("kubectl.log").read_text().split() == ["proxy"]
    assert sorted(Path("helm.log").read_text().split()) == ["get", "show", "upgrade", "version"]


def test_dry_run_whose_shared_proxy_is_unauthorized_starts_another(cluster, namespace, tmp_path):
    env = wrap_kubectl(tmp_path, '[ -e started ] || { : >started; set -- "$@" --token=invalid; }')
    assert "+ ConfigMap" in run_cli("apply", "a.yaml", "-n", namespace, "--dry-run", env=env)


def test_commands_without_proxy_give_same_results(cluster, helm, namespace, tmp_path):
    env = wrap_kubectl(tmp_path, 'case "$1" in proxy) exit 1;; esac')
    assert run_all_commands(namespace, env) == get_expected_lines(namespace)


def test_deploy_whose_proxy_is_killed_releases_lock(cluster, helm, namespace, tmp_path):
    env = wrap_kubectl(tmp_path, 'case "$1" in proxy) echo $$ >proxy.pid;; esac')
    script = 'case "$*" in *--dry-run*) ;; upgrade*) kill -KILL $(cat proxy.pid);; esac'
    env["HELM_BIN"] = wrap_program(tmp_path, helm, script)
    assert run_command(*COMMAND, "deploy", "web", "./c", "-n", namespace, env=env).stderr == ""
    assert not get_live_object("secret", "postrender.lock.web", namespace)


def test_proxy_under_wrapper_that_forks_is_killed_on_exit(cluster, namespace, tmp_path):
    env = wrap_kubectl(tmp_path, 'case "$1" in proxy) echo "$*" >arguments; "$REAL" "$@"; exit;; esac')
    run_command(*COMMAND, "apply", "a.yaml", "-n", namespace, env=env)
    assert Path("arguments").read_text().strip() not in run_command("ps", "-Aww", "-o", "args").stdout


def test_dry_run_keeps_path_of_server_url(gateway_kubeconfig, namespace):
    assert "+ ConfigMap" in run_cli("apply", "a.yaml", "-n", namespace, "--dry-run", "--kubeconfig", gateway_kubeconfig)


def test_deploy_of_invalid_chart_creates_no_namespace(helm, namespace, tmp_path):
    write_files(tmp_path, {**CHART, "c/templates/a.yaml": "{apiVersion: v1, metadata: {name: a}}"})
    assert "kind not set" in get_cli_error("deploy", "web", "./c", "-n", namespace)
    assert not get_live_object("namespace", namespace, "")


@pytest.mark.parametrize(
    ("name", "kind", "has_namespace", "expected"),
    [
        ("absent", "ConfigMap", True, {}),
        ("absent", "Configmap", True, None),
        ("absent/status", "ConfigMap", True, None),
        ("absent", "ConfigMap", False, None),
    ],
    ids=["absent", "unknown-kind", "invalid-name", "no-namespace"],
)
def test_get_object_reports_absence_only_if_definite(cluster, namespace, name, kind, has_namespace, expected):
    with open_api_session(cluster):
        assert get_api_session(cluster).get_object(create_stub(name, namespace * has_namespace, kind)) == expected


def test_get_object_without_permission_has_no_result(cluster, namespace):
    unprivileged = postrender.Cluster(context="unprivileged")
    with open_api_session(cluster), open_api_session(unprivileged):
        assert get_api_session(unprivileged).get_object(create_stub("absent", namespace)) is None


def test_list_objects_reads_every_page(cluster, namespace, monkeypatch):
    monkeypatch.setattr(api_session, "_PAGE_SIZE", 2)
    with open_api_session(cluster):
        session = get_api_session(cluster)
        for name in "abcde":
            session.write_object("create", create_stub(name, namespace))
        bodies = session.list_objects(create_stub("", namespace))
    assert [(body["kind"], body["metadata"]["name"]) for body in bodies] == [("ConfigMap", name) for name in "abcde"]


def test_history_detects_reinstall_with_same_revision_number(cluster, helm, namespace):
    run_command(helm, "install", "web", "./c", "-n", namespace)
    with open_api_session(cluster):
        history = ReleaseHistory(Helm(), "web", cluster)
        assert not history.has_changed()
        run_command(helm, "uninstall", "web", "-n", namespace)
        run_command(helm, "install", "web", "./c", "-n", namespace)
        assert history.has_changed()
