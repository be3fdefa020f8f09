"""Concurrent and killed deploys, with both real Helms and a real API server."""

import json
import shlex
import subprocess
import time

import pytest

import postrender
from postrender.core.errors import PostrenderError, PostrenderWarning
from postrender.manifest.helm_ownership import RESOURCE_POLICY_ANNOTATION
from postrender.release import release_lock
from postrender.release.deployment import Deployment
from postrender.tools.kubectl import Kubectl
from tests.support import COMMAND, get_cli_error, get_live_object, run_cli, run_command, write_files
from tests.support.wrappers import wrap_program

# A PersistentVolume is stateful and, unlike a claim, is ready without a controller.
TEMPLATES = """
apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
{{- if .Values.volume }}
---
apiVersion: v1
kind: PersistentVolume
metadata:
  name: {{ .Release.Namespace }}
  annotations: { {{- with .Values.policy }}helm.sh/resource-policy: {{ . }}{{ end -}} }
spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, hostPath: {path: /data}}
{{- end }}
{{- if .Values.unready }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: unready}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
{{- end }}
"""
MARKER_ANNOTATION = "postrender/temporary-keep"
LOCK_NAME = "postrender.lock.web"


@pytest.fixture
def release(helm, namespace, tmp_path, monkeypatch):
    """A release whose first revision has the volume. In this process, an abandoned lock expires at once."""
    write_files(
        tmp_path, {"c/Chart.yaml": "{apiVersion: v2, name: c, version: 1.0.0}", "c/templates/all.yaml": TEMPLATES}
    )
    monkeypatch.setattr(release_lock, "EXPIRY_SECONDS", 0)
    run_cli("deploy", "web", "./c", "-n", namespace, "--set=volume=true")
    return postrender.Release("web", "c", cluster=postrender.Cluster(namespace))


@pytest.fixture
def deploy_arguments(release, namespace):
    return "deploy", "web", "./c", "-n", namespace


def get_volume_state(namespace):
    """Return the volume's policy, whether it has the marker, and whether it was deleted."""
    metadata = get_live_object("persistentvolume", namespace, "")["metadata"]
    return (
        metadata["annotations"].get(RESOURCE_POLICY_ANNOTATION),
        MARKER_ANNOTATION in metadata["annotations"],
        "deletionTimestamp" in metadata,
    )


def wait_for_pending_upgrade(child, namespace):
    while not get_live_object("pvc", "unready", namespace):
        assert child.poll() is None
        time.sleep(0.05)


def run_until_killed(deploy_arguments, helm, tmp_path, script):
    """Run the command line, with `script` in place of Helm's real upgrade."""
    wrapper = wrap_program(tmp_path, helm, f'case "$*" in *--dry-run*) ;; upgrade*) {script}; exit 1;; esac')
    process = run_command(*COMMAND, *deploy_arguments, env={"HELM_BIN": wrapper}, check=False)
    assert process.returncode == -9


KILL_BEFORE_UPGRADE = "kill -KILL $PPID"
KILL_AFTER_UPGRADE = '"$REAL" "$@" >/dev/null; kill -KILL $PPID'


def test_deploy_between_failure_and_cleanup_of_another_is_refused(deploy_arguments, helm, namespace, tmp_path):
    """At that point Helm's own record is not pending, so only the lock excludes the second run."""
    second_run = f"HELM_BIN={helm} {shlex.join([*COMMAND, *deploy_arguments])} 2>second.err </dev/null"
    script = f'case "$*" in *--dry-run*) ;; upgrade*) "$REAL" "$@"; {second_run}; exit 1;; esac'
    wrapper = wrap_program(tmp_path, helm, script)
    get_cli_error(*deploy_arguments, "--set=unready=true", "--timeout=2s", env={"HELM_BIN": wrapper})
    assert f"is running and holds secret/{LOCK_NAME}" in (tmp_path / "second.err").read_text()
    assert get_volume_state(namespace) == (None, False, False)
    assert not get_live_object("secret", LOCK_NAME, namespace)


def test_simultaneous_failing_upgrades_retain_the_volume(deploy_arguments, namespace):
    command = [*COMMAND, *deploy_arguments, "--set=unready=true", "--timeout=2s"]
    children = [subprocess.Popen(command, stderr=subprocess.DEVNULL) for _ in range(2)]
    assert [child.wait() for child in children] == [1, 1]
    assert get_volume_state(namespace) == (None, False, False)


def test_deploy_prepared_against_an_older_revision_is_refused(release, deploy_arguments, namespace, monkeypatch):
    acquire_lock = Deployment._acquire_lock

    def acquire_after_other_deploy(deployment):
        run_cli(*deploy_arguments, "--set=volume=true")
        return acquire_lock(deployment)

    monkeypatch.setattr(Deployment, "_acquire_lock", acquire_after_other_deploy)
    with pytest.raises(PostrenderError, match="another run changed release web"):
        release.deploy()
    assert get_volume_state(namespace) == (None, False, False)


def test_kill_during_upgrade_stops_helm_and_next_deploy_removes_protection(release, deploy_arguments, helm, namespace):
    with subprocess.Popen([*COMMAND, *deploy_arguments, "--set=unready=true"]) as child:
        wait_for_pending_upgrade(child, namespace)
        child.kill()
    while f"--namespace={namespace}" in run_command("ps", "-Aww", "-o", "args").stdout:
        time.sleep(0.05)
    assert get_volume_state(namespace) == ("keep", True, False)
    run_command("kubectl", "delete", "secret", "sh.helm.release.v1.web.v2", "-n", namespace)
    release.deploy("volume=true")
    assert get_volume_state(namespace) == (None, False, False)
    assert not get_live_object("secret", LOCK_NAME, namespace)


def test_kill_after_upgrade_makes_next_deploy_name_the_orphan(release, deploy_arguments, helm, namespace, tmp_path):
    run_until_killed(deploy_arguments, helm, tmp_path, KILL_AFTER_UPGRADE)
    with pytest.warns(PostrenderWarning, match=f"interrupted deploy left persistentvolume/{namespace}"):
        release.deploy()
    assert get_volume_state(namespace) == (None, False, False)


def test_policy_that_chart_sets_after_a_kill_is_retained(release, deploy_arguments, helm, namespace, tmp_path):
    run_until_killed(deploy_arguments, helm, tmp_path, KILL_BEFORE_UPGRADE)
    run_command(helm, "upgrade", *deploy_arguments[1:], "--set=volume=true,policy=keep")
    release.deploy("volume=true,policy=keep")
    assert get_volume_state(namespace) == ("keep", False, False)


def test_policy_that_user_applies_after_a_kill_is_retained(release, deploy_arguments, helm, namespace, tmp_path):
    run_until_killed(deploy_arguments, helm, tmp_path, KILL_BEFORE_UPGRADE)
    metadata = {"name": namespace, "annotations": {RESOURCE_POLICY_ANNOTATION: "keep"}}
    manifest = json.dumps({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": metadata})
    run_command("kubectl", "apply", "--server-side", "-f", "-", stdin=manifest)
    with pytest.warns(PostrenderWarning, match="which Helm did not delete"):
        release.deploy()
    assert get_volume_state(namespace) == ("keep", False, False)


def test_dropped_object_with_unmarked_policy_is_retained_and_named(release, namespace):
    run_command("kubectl", "annotate", "persistentvolume", namespace, f"{RESOURCE_POLICY_ANNOTATION}=keep")
    with pytest.warns(PostrenderWarning, match=f"no longer contains persistentvolume/{namespace}"):
        release.deploy()
    assert get_volume_state(namespace) == ("keep", False, False)


def test_failed_upgrade_restores_another_policy_value(release, namespace):
    run_command("kubectl", "annotate", "persistentvolume", namespace, f"{RESOURCE_POLICY_ANNOTATION}=other")
    with pytest.raises(PostrenderError):
        release.deploy("unready=true", timeout="2s")
    assert get_volume_state(namespace) == ("other", False, False)


def test_upgrade_that_drops_the_volume_without_kubectl_is_refused(deploy_arguments, namespace, tmp_path):
    assert f"may drop persistentvolume/{namespace}" in get_cli_error(*deploy_arguments, env={"PATH": tmp_path})
    assert get_volume_state(namespace) == (None, False, False)


def test_uninstall_names_the_objects_that_helm_keeps(release, namespace):
    release.deploy("volume=true,policy=keep")
    with pytest.warns(PostrenderWarning, match=f"Helm did not delete persistentvolume/{namespace};"):
        release.uninstall()
    assert json.loads(run_command("kubectl", "get", "secrets", "-n", namespace, "-o", "json").stdout)["items"] == []


def test_chart_that_contains_its_own_namespace_installs(helm, namespace, tmp_path):
    manifest = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace, "labels": {"team": "a"}}}
    write_files(tmp_path, {"c/Chart.yaml": "{apiVersion: v2, name: c, version: 1.0.0}", "c/templates/a.yaml": manifest})
    assert "installed" in run_cli("deploy", "web", "./c", "-n", namespace)
    assert get_live_object("namespace", namespace, "")["metadata"]["labels"]["team"] == "a"


def test_lock_taken_over_after_expiry_cannot_be_renewed_by_previous_holder(namespace, monkeypatch):
    run_command("kubectl", "create", "namespace", namespace)
    monkeypatch.setattr(release_lock, "EXPIRY_SECONDS", 0)
    first, second = (release_lock.ReleaseLock(Kubectl(postrender.Cluster()), "web", namespace) for _ in range(2))
    first.acquire()
    with second:
        second.acquire()
        with first, pytest.raises(release_lock.LockConflictError, match="no longer holds"):
            first.renew()
        assert get_live_object("secret", LOCK_NAME, namespace)


def test_lock_under_the_configmap_driver_needs_no_access_to_secrets(helm, namespace, tmp_path):
    write_files(
        tmp_path, {"c/Chart.yaml": "{apiVersion: v2, name: c, version: 1.0.0}", "c/templates/all.yaml": TEMPLATES}
    )
    run_command("kubectl", "create", "namespace", namespace)
    run_command("kubectl", "create", "role", "r", "-n", namespace, "--verb=*", "--resource=configmaps")
    run_command("kubectl", "create", "rolebinding", "r", "-n", namespace, "--role=r", "--user=unprivileged")
    flags = ("-n", namespace, "--kube-context=unprivileged")
    assert run_command(*COMMAND, "deploy", "web", "./c", *flags, env={"HELM_DRIVER": "configmap"}).stderr == ""
