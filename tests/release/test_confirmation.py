"""User preferences change no call of kubectl or helm, and each reported outcome is confirmed by the API server."""

from pathlib import Path

import pytest
import yaml

import postrender
from postrender.helm.client import Helm
from postrender.tools.kuberc import isolate_kuberc
from tests.support import COMMAND, create_config_map, get_cli_error, get_live_object, run_cli, run_command, write_files
from tests.support.wrappers import wrap_kubectl, wrap_program

INVALID_SERVICE = "---\n{apiVersion: v1, kind: Service, metadata: {name: bad}, spec: {ports: [{port: 99999}]}}\n"
KUBERC_HEADER = {"apiVersion": "kubectl.config.k8s.io/v1beta1", "kind": "Preference"}


@pytest.fixture
def cluster(namespace):
    run_command("kubectl", "create", "namespace", namespace)
    return postrender.Cluster(namespace)


@pytest.fixture
def deploy_arguments(helm, namespace, tmp_path):
    write_files(
        tmp_path,
        {"c/Chart.yaml": "{apiVersion: v2, name: c, version: 1.0.0}", "c/templates/a.yaml": create_config_map()},
    )
    return "deploy", "web", "./c", "-n", namespace


@pytest.mark.parametrize(
    ("command", "option", "value"),
    [
        ("delete", "interactive", "true"),
        ("delete", "dry-run", "server"),
        ("apply", "dry-run", "server"),
        ("get", "selector", "a=b"),
    ],
)
def test_kuberc_default_has_no_effect(cluster, tmp_path, monkeypatch, command, option, value):
    defaults = [{"command": command, "options": [{"name": option, "default": value}]}]
    write_files(tmp_path, {"home/.kube/kuberc": {**KUBERC_HEADER, "defaults": defaults}})
    with monkeypatch.context() as patch:
        patch.setenv("HOME", str(tmp_path / "home"))
        results = postrender.apply(manifests=create_config_map(), cluster=cluster)
        results += postrender.delete(manifests=create_config_map(), cluster=cluster)
    assert list(map(str, results)) == ["configmap/a created", "configmap/a deleted"]
    assert not get_live_object("configmap", "a", cluster.namespace)


def test_kuberc_policy_for_credential_plugins_is_retained(tmp_path, monkeypatch):
    expected = {**KUBERC_HEADER, "credentialPluginPolicy": "DenyAll"}
    write_files(tmp_path, {"kuberc": {**expected, "defaults": [{"command": "delete"}]}})
    monkeypatch.setenv("KUBERC", str(tmp_path / "kuberc"))
    with isolate_kuberc() as path:
        assert yaml.safe_load(Path(path).read_text()) == expected


def test_kuberc_that_is_not_a_mapping_raises(tmp_path, monkeypatch):
    write_files(tmp_path, {"kuberc": "- credentialPluginPolicy: DenyAll"})
    monkeypatch.setenv("KUBERC", str(tmp_path / "kuberc"))
    with pytest.raises(postrender.PostrenderError, match="a kuberc must be a mapping"), isolate_kuberc():
        pass


def test_delete_that_the_server_did_not_perform_fails(cluster, tmp_path):
    postrender.apply(manifests=create_config_map(), cluster=cluster)
    env = wrap_kubectl(tmp_path, 'case "$*" in delete*) set -- "$@" --dry-run=server;; esac')
    assert "not deleted: configmap/a" in get_cli_error(
        "delete", "-n", cluster.namespace, stdin=create_config_map(), env=env
    )


def test_atomic_deletion_that_the_server_did_not_perform_is_not_reported(cluster, tmp_path):
    env = wrap_kubectl(tmp_path, 'case "$*" in delete*) exit 0;; esac')
    manifests = create_config_map() + INVALID_SERVICE
    process = run_command(*COMMAND, "apply", "--atomic", "-n", cluster.namespace, stdin=manifests, env=env, check=False)
    assert process.stdout.splitlines() == ["configmap/a created", "service/bad not applied"]
    assert "--atomic could not delete" in process.stderr


def test_atomic_deletion_that_is_partly_forbidden_reports_each_object(cluster):
    namespace = cluster.namespace
    for name, rules in {
        "write": ("--verb=get,create,patch", "--resource=configmaps,services"),
        "delete": ("--verb=delete", "--resource=configmaps", "--resource-name=a"),
    }.items():
        run_command("kubectl", "create", "role", name, "-n", namespace, *rules)
        run_command("kubectl", "create", "rolebinding", name, "-n", namespace, f"--role={name}", "--user=unprivileged")
    manifests = f"{create_config_map('a')}---\n{create_config_map('b')}{INVALID_SERVICE}"
    with pytest.raises(postrender.ApplyError) as raised:
        postrender.apply(manifests=manifests, cluster=postrender.Cluster(namespace, "unprivileged"), atomic=True)
    assert [result.action for result in raised.value.results] == ["deleted", "created", "not applied"]


def test_apply_that_the_server_did_not_perform_fails(cluster, tmp_path):
    env = wrap_kubectl(tmp_path, 'case "$*" in apply*) set -- "$@" --dry-run=server;; esac')
    process = run_command(*COMMAND, "apply", "-n", cluster.namespace, stdin=create_config_map(), env=env, check=False)
    assert process.returncode == 1
    assert "did not confirm every object" in process.stderr
    assert "created" not in process.stdout


def test_helm_preference_variables_have_no_effect(deploy_arguments, namespace, tmp_path):
    profile = tmp_path / "profile"
    env = {"HELM_MAX_HISTORY": 1, "HELM_COLOR": "always", "HELM_DEBUG": 1, "HELM_PPROF_CPU_PROFILE": profile}
    assert [run_command(*COMMAND, *deploy_arguments, env=env).stderr for _ in range(3)] == ["", "", ""]
    assert get_live_object("secret", "sh.helm.release.v1.web.v1", namespace)
    assert not profile.exists()


@pytest.mark.parametrize(("value", "expected"), [("0", "0"), ("50", "50"), ("1", "10")])
def test_helm_max_history_applies_only_if_it_keeps_more_revisions(value, expected, helm, monkeypatch):
    monkeypatch.setenv("HELM_MAX_HISTORY", value)
    assert Helm().settings["HELM_MAX_HISTORY"] == expected


def test_deploy_that_helm_did_not_store_fails(deploy_arguments, helm, tmp_path):
    wrapper = wrap_program(tmp_path, helm, 'case "$1" in upgrade) shift; set -- upgrade --dry-run=server "$@";; esac')
    assert "record of revision 1 is absent" in get_cli_error(*deploy_arguments, env={"HELM_BIN": wrapper})


def test_uninstall_that_helm_did_not_perform_fails(deploy_arguments, helm, namespace, tmp_path):
    run_cli(*deploy_arguments)
    wrapper = wrap_program(tmp_path, helm, 'case "$1" in uninstall) exit 0;; esac')
    assert "still exists" in get_cli_error("uninstall", "web", "-n", namespace, env={"HELM_BIN": wrapper})


def test_rollback_that_helm_did_not_perform_is_not_reported(deploy_arguments, helm, namespace, tmp_path):
    run_cli(*deploy_arguments)
    # An adopted object makes `deploy` call `helm rollback` itself.
    owner = ("meta.helm.sh/release-name=web", f"meta.helm.sh/release-namespace={namespace}")
    run_command("kubectl", "create", "configmap", "b", "-n", namespace)
    run_command("kubectl", "annotate", "configmap", "b", "-n", namespace, *owner)
    run_command("kubectl", "label", "configmap", "b", "-n", namespace, "app.kubernetes.io/managed-by=Helm")
    write_files(tmp_path, {"c/templates/b.yaml": create_config_map("b") + INVALID_SERVICE})
    wrapper = wrap_program(tmp_path, helm, 'case "$1" in rollback) exit 0;; esac')
    message = get_cli_error(*deploy_arguments, env={"HELM_BIN": wrapper})
    assert "The deploy could not be undone: helm succeeded, but its record of revision 3 is absent" in message
