"""`deploy` and `uninstall`, with both real Helms, no plugin, and a real API server."""

import json
from base64 import b64encode

import pytest

import postrender
from tests.support import (
    CHART,
    COMMAND,
    create_config_map,
    create_helm_release,
    get_cli_error,
    get_live_object,
    run_cli,
    run_command,
    write_files,
)

CONFIG = {"patches": [{"target": {"kind": "ConfigMap"}, "patch": "data: {patched: here}"}]}
VARIABLE_SOURCE = {"kind": "ConfigMap", "name": "vars"}
ABSENT_SOURCE = {"kind": "Secret", "name": "absent", "optional": True}


def get_live_data(namespace, name="web"):
    return get_live_object("configmap", name, namespace)["data"]


@pytest.fixture
def deploy_arguments(helm, namespace, tmp_path):
    write_files(
        tmp_path, {"postrender.yaml": CONFIG, "v.yaml": "greeting: file", "bad.yaml": "images: [{name: absent}]"}
    )
    return "deploy", "web", CHART, "-n", namespace


def test_dry_run_of_install_creates_nothing(deploy_arguments, namespace):
    assert "+ ConfigMap web" in run_cli(*deploy_arguments, "--dry-run")
    assert not get_live_object("namespace", namespace, "")


def test_release_from_install_to_uninstall_matches_each_revision(deploy_arguments, helm, namespace):
    """Each step needs the revisions of the steps before it."""
    stdout = run_cli(*deploy_arguments, "--values=v.yaml", "--labels=team=shop")
    assert stdout == f"{namespace}/web installed (revision 1)\n"
    assert (get_live_data(namespace)["greeting"], get_live_data(namespace)["patched"]) == ("file", "here")
    assert get_live_object("secret", "sh.helm.release.v1.web.v1", namespace)["metadata"]["labels"]["team"] == "shop"

    upgrade_arguments = (*deploy_arguments, "--values=v.yaml", "--set=greeting=123456789,password=second-password")
    preview = run_cli(*upgrade_arguments, "--dry-run")
    assert '~ data.greeting: "file" -> "123456789"' in preview
    assert "~ stringData.password: *** -> ***" in preview
    assert get_live_data(namespace)["greeting"] == "file"
    assert run_cli(*upgrade_arguments) == f"{namespace}/web upgraded (revision 2)\n"
    assert run_cli(*upgrade_arguments, "--dry-run") == "no changes\n"

    assert "bad.yaml:1: images[0]: no image is named absent" in get_cli_error(*deploy_arguments, "-f", "bad.yaml")
    assert "rolled back" in get_cli_error(*deploy_arguments, "--set=greeting=lost,port=99999")
    assert (get_live_data(namespace)["greeting"], get_live_data(namespace)["patched"]) == ("123456789", "here")

    run_cli(*deploy_arguments, "--history-max=2")
    assert get_live_data(namespace)["greeting"] == "hello"
    assert len(json.loads(run_command(helm, "history", "web", "-n", namespace, "-o", "json").stdout)) == 2

    assert run_cli("uninstall", "web", "-n", namespace) == "web uninstalled\n"
    assert not get_live_object("configmap", "web", namespace)
    assert "there is no release 'web'" in get_cli_error("uninstall", "web", "-n", namespace)


def test_install_that_times_out_is_uninstalled(helm, namespace):
    message = get_cli_error("deploy", "web", CHART, "-n", namespace, "--set=deployment=true", "--timeout=2s")
    assert "deadline exceeded" in message
    assert "has been uninstalled" in message
    assert not get_live_object("deployment", "web", namespace)


def test_upgrade_with_invalid_secret_omits_old_and_new_values(helm, namespace, tmp_path):
    secret = (
        "apiVersion: v1\nkind: Secret\nmetadata: {name: s}\nstringData:\n  a: {{ .Values.a }}\n  b: {{ .Values.b }}\n"
    )
    files = {
        "c/Chart.yaml": "{apiVersion: v2, name: c, version: 1.0.0}",
        "c/templates/s.yaml": "{{ if gt .Values.n 1 }}\n" + secret + "{{ end }}",
    }
    # `gt` fails unless --set gives the chart an integer.
    deploy_arguments = ("deploy", "web", write_files(tmp_path, files) / "c", "-n", namespace, "--set=n=3")
    run_cli(*deploy_arguments, "--set=a=old-word,b=hunter2")
    message = get_cli_error(*deploy_arguments, "--set=a=4711081542,b=hunter2")
    for text in ("old-word", "hunter2", "4711081542"):
        assert text not in message
        assert b64encode(text.encode()).decode() not in message


def test_helm_release_install_and_upgrade_settings_apply_separately(helm, namespace):
    # To Flux, the chart's plain `no` is a string.
    patch = {"target": {"kind": "Deployment"}, "patch": "[{op: remove, path: /spec/template/spec/enableServiceLinks}]"}
    spec = {
        "postRenderers": [{"kustomize": {"patches": [patch]}}],
        "values": {"deployment": True},
        "install": {"disableWait": True, "disableHooks": True, "createNamespace": True},
        "upgrade": {"timeout": "1s"},
    }
    deploy_arguments, manifests = ("deploy", "-", "--chart", CHART), create_helm_release(namespace=namespace, **spec)
    assert "installed" in run_cli(*deploy_arguments, stdin=manifests)
    assert not get_live_object("serviceaccount", "web-setup", namespace)
    assert "failed" in run_command(*COMMAND, *deploy_arguments, stdin=manifests, check=False).stdout


def test_deploy_with_unreachable_server_fails(helm):
    assert "unreachable" in get_cli_error("deploy", "web", CHART)


def test_python_release_retains_values_of_last_successful_deploy(helm, namespace, tmp_path):
    values_path = write_files(tmp_path, {"v.yaml": "port: 81"}) / "v.yaml"
    layers = [{"greeting": "mapping", "extra": {"a": 1}}, "extra: {b: 2}", "extra.c=3", values_path]
    release = postrender.Release("web", CHART, CONFIG, values=layers, cluster=postrender.Cluster(namespace))
    assert release.deploy() == postrender.Deployed("web", namespace, 1, "installed")
    assert '"mapping" -> "path"' in release.diff("greeting=path")
    assert release.deploy("greeting=path").action == "upgraded"
    with pytest.raises(postrender.PostrenderError, match="rolled back"):
        release.deploy("extra.a=lost", {"port": 99999})
    assert release.values == {"greeting": "path", "port": 81, "extra": {"a": 1, "b": 2, "c": 3}}
    assert (get_live_data(namespace)["greeting"], get_live_data(namespace)["patched"]) == ("path", "here")
    release.uninstall()
    assert not get_live_object("configmap", "web", namespace)


def test_helm_releases_deploy_in_dependency_order_and_skip_dependents_of_failure(helm, namespace, tmp_path):
    run_command("kubectl", "create", "namespace", namespace)
    run_command(
        "kubectl", "create", "secret", "generic", "live", "--from-literal=values.yaml=greeting: live", "-n", namespace
    )
    specs = {
        "app": {
            "dependsOn": [{"name": "db"}],
            "postRenderers": [{"kustomize": CONFIG}],
            "valuesFrom": [{"kind": "Secret", "name": "live"}],
        },
        "db": {},
        "broken": {"values": {"port": 99999}},
        "second": {"dependsOn": [{"name": "broken"}]},
        "third": {"dependsOn": [{"name": "second"}]},
        "paused": {"suspend": True},
    }
    write_files(
        tmp_path,
        {
            "apps/all.yaml": "".join(
                create_helm_release(name, namespace=namespace, **spec) for name, spec in specs.items()
            )
        },
    )
    process = run_command(*COMMAND, "deploy", "apps", "--chart", CHART, "--from-cluster", check=False)
    assert process.stdout.replace(f"{namespace}/", "").splitlines() == [
        "db installed (revision 1)",
        "app installed (revision 1)",
        "broken failed",
        "second skipped: it depends on broken",
        "third skipped: it depends on second",
        "paused skipped: it is suspended",
    ]
    assert process.returncode == 1
    assert f"HelmRelease {namespace}/broken" in process.stderr
    assert (get_live_data(namespace, "app")["greeting"], get_live_data(namespace, "app")["patched"]) == ("live", "here")
    assert get_live_object("service", "app", namespace)["metadata"]["labels"]["helm.toolkit.fluxcd.io/name"] == "app"
    assert not get_live_object("configmap", "second", namespace)


def test_filter_from_cluster_without_context_is_usage_error(namespace, tmp_path):
    write_files(tmp_path, {"postrender.yaml": {"substituteFrom": [VARIABLE_SOURCE, ABSENT_SOURCE]}})
    message = get_cli_error("--from-cluster", "-n", namespace, stdin=create_config_map(k="${A}"), status=2)
    assert "needs --kube-context and --namespace" in message


def test_filter_from_cluster_substitutes_live_variable(namespace, tmp_path):
    run_command("kubectl", "create", "namespace", namespace)
    run_command("kubectl", "create", "configmap", "vars", "--from-literal=A=live", "-n", namespace)
    write_files(tmp_path, {"postrender.yaml": {"substituteFrom": [VARIABLE_SOURCE, ABSENT_SOURCE]}})
    flags = ("--from-cluster", "-n", namespace, "--kube-context=admin")
    assert "k: live" in run_cli(*flags, stdin=create_config_map(k="${A}"))


def test_filter_from_cluster_with_forbidden_optional_source_fails(namespace, tmp_path):
    write_files(tmp_path, {"postrender.yaml": {"substituteFrom": [ABSENT_SOURCE]}})
    flags = ("--from-cluster", "-n", namespace, "--kube-context=unprivileged")
    assert "forbidden" in get_cli_error(*flags, stdin=create_config_map(k="${A}"))


def test_deploy_with_read_only_home_succeeds(helm, namespace, tmp_path, monkeypatch):
    """HOME is in /proc, where even root cannot create a file."""
    write_files(tmp_path, {"postrender.yaml": CONFIG})
    for name in (
        "HELM_CACHE_HOME",
        "HELM_CONFIG_HOME",
        "HELM_DATA_HOME",
        "HELM_PLUGINS",
        "KUBECACHEDIR",
        "XDG_CACHE_HOME",
    ):
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", "/proc/self")
    for greeting in ("first", "second"):
        run_cli("deploy", "web", CHART, "-n", namespace, f"--set=greeting={greeting}")
    assert (get_live_data(namespace)["greeting"], get_live_data(namespace)["patched"]) == ("second", "here")
