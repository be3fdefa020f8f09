"""postrender as the post-renderer of the real Helm 3 and Helm 4."""

import json
import os
import pty
import shlex
import socket
import subprocess
import sys

import pytest

from tests.support import (
    CHART,
    COMMAND,
    get_cli_error,
    get_live_object,
    load_objects,
    only_helm_4,
    run_cli,
    run_command,
    write_files,
)

VALID_CONFIG = """
    patches:
    - target: {kind: ConfigMap}
      patch: "data: {patched: '${WORD}'}"
    images: [{name: nginx, newTag: "2"}]
    substitute: {WORD: first}
    """
INVALID_CONFIG = "images: [{name: ngnix, newTag: '2'}]"
HELM_ARGUMENTS = ("web", CHART, "--set=deployment=true", "--post-renderer=postrender")


@pytest.fixture
def helm_program(helm, tmp_path, monkeypatch):
    """The helm executable, with postrender on PATH for Helm 3 and registered as a plugin for Helm 4."""
    write_files(
        tmp_path,
        {
            "bin/postrender": f'#!/bin/sh\nexec {shlex.join(COMMAND)} "$@"\n',
            "valid.yaml": VALID_CONFIG,
            "invalid.yaml": INVALID_CONFIG,
        },
    )
    (tmp_path / "bin" / "postrender").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}:{os.environ['PATH']}")
    if not helm.endswith("helm3"):
        run_cli("install-plugin")
    return helm


def is_pidfd_getfd_permitted():
    """Return True if the kernel lets a child copy its parent's descriptor. Yama and seccomp can forbid that."""
    probe = "import ctypes, os; call = ctypes.CDLL(None).syscall; print(call(438, call(434, os.getppid(), 0), 2, 0))"
    return sys.platform == "linux" and int(run_command(sys.executable, "-c", probe).stdout) >= 0


def test_helm_template_applies_config_and_preserves_other_text(helm_program):
    output = run_command(helm_program, "template", *HELM_ARGUMENTS, "--post-renderer-args=--config=valid.yaml").stdout
    objects = {item["kind"]: item for item in load_objects(output)}
    assert objects["ConfigMap"]["data"]["patched"] == "first"
    assert objects["ConfigMap"]["data"]["script"] == "echo ${HOME} $$ ${TAG}"
    assert objects["Deployment"]["spec"]["template"]["spec"]["containers"][0]["image"] == "nginx:2"
    assert "enableServiceLinks: no" in output
    assert output.count("# Source: shop/templates/app.yaml") == 4


def test_warning_of_a_successful_run_reaches_piped_stderr_once(helm_program, tmp_path):
    write_files(tmp_path, {"empty.yaml": "", "warns.yaml": "patches: [{path: empty.yaml}]"})
    result = run_command(helm_program, "template", *HELM_ARGUMENTS, "--post-renderer-args=--config=warns.yaml")
    assert result.stderr.count("empty.yaml is empty, so it patches nothing") == 1


def test_config_error_reaches_piped_stderr_once(helm_program):
    result = run_command(
        helm_program, "template", *HELM_ARGUMENTS, "--post-renderer-args=--config=invalid.yaml", check=False
    )
    assert (result.returncode, result.stdout) == (1, "")
    assert result.stderr.count("invalid.yaml:1: images[0]: no image is named ngnix") == 1


@only_helm_4
@pytest.mark.parametrize("stderr_type", ["terminal", "log", "appended log", "socket"])
@pytest.mark.parametrize("allow_pidfd_getfd", [True, False])
def test_config_error_under_helm_4_reaches_each_stderr_type(stderr_type, allow_pidfd_getfd, helm_program, tmp_path):
    if not allow_pidfd_getfd:
        # Simulate restricted ptrace. Only a socket is then unreachable, as docs/helm.md says.
        script = tmp_path / ".plugins" / "postrender" / "run"
        invalid_syscall = "from postrender.cli import helm_stderr; helm_stderr._SYS_PIDFD_GETFD = -1; main()"
        script.write_text(script.read_text().replace("main()", invalid_syscall))
    if stderr_type == "terminal":
        reader, writer = pty.openpty()
    elif stderr_type == "socket":
        reader, writer = (end.detach() for end in socket.socketpair())
    else:
        writer = os.open("log", os.O_WRONLY | os.O_CREAT | (os.O_APPEND if stderr_type == "appended log" else 0))
        reader = os.open("log", os.O_RDONLY)
    os.write(writer, b"earlier line\n")
    command = [helm_program, "template", *HELM_ARGUMENTS, "--post-renderer-args=--config=invalid.yaml"]
    status = subprocess.run(command, stderr=writer, start_new_session=True, check=False).returncode
    output = b""
    while b"exited with error" not in output:
        output += os.read(reader, 9999)
    os.close(reader)
    os.close(writer)
    assert status == 1
    assert output.startswith(b"earlier line")
    is_shared = allow_pidfd_getfd and is_pidfd_getfd_permitted()
    assert (b"postrender: 1 entry matches nothing" in output) == (is_shared or stderr_type != "socket")
    assert (b" " * 100 in output) == (stderr_type == "log" and not is_shared)


@only_helm_4
def test_cli_plugin_after_reinstall_runs_command(helm_program):
    run_cli("install-plugin")
    pod = "{kind: Pod, spec: {containers: [{image: a}]}}\n"
    assert run_command(helm_program, "postrender", "images", stdin=pod).stdout == "a\n"


@only_helm_4
def test_cli_plugin_with_unknown_option_exits_with_2(helm_program):
    assert run_command(helm_program, "postrender", "--bogus", check=False).returncode == 2


@only_helm_4
def test_helm_plugin_uninstall_removes_both_plugins(helm_program, tmp_path):
    run_command(helm_program, "plugin", "uninstall", "postrender")
    assert not list((tmp_path / ".plugins").iterdir())


@only_helm_4
def test_plugin_does_not_import_from_working_directory(helm_program, tmp_path):
    write_files(tmp_path, {"yaml.py": "raise SystemExit(9)"})
    assert (
        "nginx:2"
        in run_command(helm_program, "template", *HELM_ARGUMENTS, "--post-renderer-args=--config=valid.yaml").stdout
    )


@pytest.mark.parametrize("helm", [3], indirect=True)
def test_install_plugin_with_helm_3_fails_and_writes_nothing(helm, tmp_path):
    assert "needs no plugin" in get_cli_error("install-plugin")
    assert not (tmp_path / ".plugins").exists()


def test_helm_upgrades_apply_config_and_failed_upgrade_changes_nothing(helm_program, namespace):
    def run_helm(verb, *arguments, **options):
        flags = [f"--post-renderer-args={argument}" for argument in arguments]
        return run_command(
            helm_program, verb, *HELM_ARGUMENTS, *flags, f"--namespace={namespace}", "--create-namespace", **options
        )

    def get_release_state():
        history = json.loads(
            run_command(helm_program, "history", "web", f"--namespace={namespace}", "--output=json").stdout
        )
        image = get_live_object("deployment", "web", namespace)["spec"]["template"]["spec"]["containers"][0]["image"]
        return len(history), get_live_object("configmap", "web", namespace)["data"]["patched"], image

    run_helm("install", "--config=valid.yaml")
    assert get_release_state() == (1, "first", "nginx:2")
    run_helm("upgrade", "--config=valid.yaml", "--var=WORD=second")
    assert get_release_state() == (2, "second", "nginx:2")
    failed_upgrade = run_helm("upgrade", "--config=invalid.yaml", check=False)
    assert failed_upgrade.returncode == 1
    assert "no image is named ngnix" in failed_upgrade.stderr
    assert get_release_state() == (2, "second", "nginx:2")


def create_manifest(namespace):
    return f"{{apiVersion: v1, kind: ConfigMap, metadata: {{name: a, namespace: {namespace}}}}}"


@only_helm_4
def test_cli_plugin_apply_uses_helm_namespace_only_if_specified(helm_program, namespace):
    run_command("kubectl", "create", "namespace", namespace)
    command = (helm_program, "postrender", "apply")
    assert run_command(*command, "-n", namespace, stdin=create_manifest("elsewhere")).stdout == "configmap/a created\n"
    assert get_live_object("configmap", "a", namespace)
    assert run_command(*command, stdin=create_manifest(namespace)).stdout == "configmap/a unchanged\n"


@pytest.fixture
def applied_manifest(namespace):
    """The manifest of a ConfigMap that exists in `namespace`."""
    run_command("kubectl", "create", "namespace", namespace)
    run_command("kubectl", "create", "configmap", "a", "-n", namespace)
    return create_manifest(namespace)


@only_helm_4
def test_cli_plugin_delete_with_explicit_default_namespace_overrides_manifest(
    helm_program, applied_manifest, namespace
):
    result = run_command(helm_program, "postrender", "delete", "-n", "default", stdin=applied_manifest)
    assert result.stdout == "configmap/a absent\n"
    assert get_live_object("configmap", "a", namespace)


@only_helm_4
@pytest.mark.parametrize("option", [("-n", ""), ("--kube-context=",)])
def test_cli_plugin_delete_with_empty_cluster_option_deletes_nothing(option, helm_program, applied_manifest, namespace):
    assert (
        "is empty"
        in run_command(helm_program, "postrender", "delete", *option, stdin=applied_manifest, check=False).stderr
    )
    assert get_live_object("configmap", "a", namespace)


@only_helm_4
def test_cli_plugin_apply_uses_helm_kube_context(helm_program, applied_manifest, namespace):
    options = ("-n", namespace, "--kube-context=unprivileged")
    assert (
        "forbidden"
        in run_command(helm_program, "postrender", "apply", *options, stdin=applied_manifest, check=False).stderr
    )


@only_helm_4
def test_cli_plugin_deploy_uses_helm_namespace(helm_program, namespace):
    assert (
        f"{namespace}/web installed"
        in run_command(helm_program, "postrender", "deploy", "web", CHART, "-n", namespace).stdout
    )


BLOCK_SCALARS = {
    "folded": ">\n    a\n      b\n    c\n",
    "stripped": ">- # Why.\n    a\n      b\n",
    "indented": ">2\n      a\n    b\n\n    c\n",
    "kept": "|+\n    a\n\n\n",
    "both": ">+\n    a\n\n",
    "literal": "|\n    a\n",
}


@only_helm_4
def test_helm_4_stores_block_scalars_unchanged(helm_program, namespace, tmp_path):
    def create_manifests(prefix):
        header = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: %s}\ndata:\n  k: "
        return {f"{prefix}-{name}.yaml": header % f"{prefix}-{name}" + block for name, block in BLOCK_SCALARS.items()}

    write_files(tmp_path / "chart" / "templates", create_manifests("chart"))
    config = {
        "resources": list(create_manifests("local")),
        "patches": [{"target": {"name": ".*ed"}, "patch": "immutable: false"}],
    }
    write_files(tmp_path, {"chart/Chart.yaml": "{apiVersion: v2, name: c, version: 1.0.0}", "postrender.yaml": config})
    for name, text in create_manifests("local").items():
        (tmp_path / name).write_text(text)
    script = tmp_path / ".plugins" / "postrender" / "run"
    script.write_text(script.read_text().replace("exec ", "tee input.yaml | "))
    run_command(
        helm_program, "install", "web", "chart", "-n", namespace, "--create-namespace", "--post-renderer=postrender"
    )
    expected_objects = load_objects(
        (tmp_path / "input.yaml").read_text() + "".join(f"---\n{text}" for text in create_manifests("local").values())
    )
    stored_objects = json.loads(run_command("kubectl", "get", "configmaps", "-n", namespace, "-o", "json").stdout)[
        "items"
    ]
    assert len(stored_objects) == 2 * len(BLOCK_SCALARS)
    assert {item["metadata"]["name"]: item["data"] for item in stored_objects} == {
        item["metadata"]["name"]: item["data"] for item in expected_objects
    }
