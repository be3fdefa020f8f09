"""What `deploy` refuses, retains and reports, with both real Helms and a real API server."""

import json
import signal
import subprocess
import time

import pytest
import yaml

import postrender
from postrender.core.errors import PostrenderWarning, UsageError
from postrender.helm.client import Helm
from postrender.manifest.resource import Resource
from postrender.release.deployment import Deployment
from postrender.release.post_renderer import PostRenderer
from postrender.release.rollback import needs_deletion_protection
from tests.support import (
    COMMAND,
    create_config_map,
    get_cli_error,
    get_live_object,
    only_helm_3,
    only_helm_4,
    run_cli,
    run_command,
    write_files,
)

TEMPLATES = """
{{- range .Values.maps }}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: {{ . }}}
data: {word: "{{ $.Values.word }}"}
{{- end }}
{{- if .Values.invalid }}
---
apiVersion: v1
kind: Service
metadata: {name: invalid}
spec: {clusterIP: None, ports: [{port: 99999}]}
{{- end }}
{{- if .Values.unready }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: unready}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
{{- end }}
{{- if .Values.hook }}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: hook, annotations: {helm.sh/hook: {{ .Values.hook }}}}
{{- end }}
"""
ANNOTATION_CONFIG = {"commonAnnotations": {"patched": "here"}}


@pytest.fixture
def deploy_arguments(helm, namespace, tmp_path):
    """The arguments that deploy the chart in c/."""
    files = {
        "c/Chart.yaml": "{apiVersion: v2, name: c, version: 1.0.0}",
        "c/values.yaml": "{maps: [a], word: first}",
        "c/templates/all.yaml": TEMPLATES,
        "config.yaml": ANNOTATION_CONFIG,
    }
    write_files(tmp_path, files)
    return "deploy", "web", "./c", "-n", namespace


def create_adoptable_config_map(name, namespace):
    """Create a ConfigMap with the release's ownership metadata, and return its UID."""
    owner = {"meta.helm.sh/release-name": "web", "meta.helm.sh/release-namespace": namespace}
    metadata = {"name": name, "annotations": owner, "labels": {"app.kubernetes.io/managed-by": "Helm"}}
    run_command("kubectl", "create", "namespace", namespace, check=False)
    body = json.dumps({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata})
    run_command("kubectl", "create", "-n", namespace, "-f", "-", stdin=body)
    return get_uid(name, namespace)


def get_uid(name, namespace):
    return get_live_object("configmap", name, namespace)["metadata"]["uid"]


def create_gear_crd(group):
    version = {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": {"type": "object"}}}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"gears.{group}", "annotations": {"api-approved.kubernetes.io": "unapproved, a test"}},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": "Gear", "plural": "gears"},
            "versions": [version],
        },
    }


def format_helm_release(namespace, **spec):
    header = {"apiVersion": "helm.toolkit.fluxcd.io/v2", "kind": "HelmRelease"}
    return yaml.safe_dump({**header, "metadata": {"name": "web", "namespace": namespace}, "spec": spec}) + "---\n"


def create_restricted_context(namespace, *resources):
    """Grant the unprivileged user access to `resources` in `namespace` only, and return the flag for its context."""
    run_command("kubectl", "create", "namespace", namespace)
    run_command("kubectl", "create", "role", "r", "-n", namespace, "--verb=*", f"--resource={','.join(resources)}")
    run_command("kubectl", "create", "rolebinding", "r", "-n", namespace, "--role=r", "--user=unprivileged")
    return "--kube-context=unprivileged"


@pytest.mark.parametrize("config", [(), ("-f", "config.yaml")], ids=["plain", "post-rendered"])
def test_failed_install_retains_adopted_object(deploy_arguments, namespace, config):
    original = create_adoptable_config_map("a", namespace)
    assert "left in place: configmap/a" in get_cli_error(*deploy_arguments, *config, "--set=invalid=true")
    assert "Nothing was undone" in get_cli_error(*deploy_arguments, *config, "--set=invalid=true")
    assert "upgraded (revision 3)" in run_cli(*deploy_arguments, *config)
    assert get_uid("a", namespace) == original


def test_failed_install_after_uninstall_retains_history_and_adopted_object(deploy_arguments, helm, namespace):
    run_cli(*deploy_arguments)
    run_command(helm, "uninstall", "web", "-n", namespace, "--keep-history")
    assert "uninstalled again" in get_cli_error(*deploy_arguments, "--set=invalid=true")
    assert not get_live_object("configmap", "a", namespace)
    assert get_live_object("secret", "sh.helm.release.v1.web.v1", namespace)
    original = create_adoptable_config_map("b", namespace)
    for _ in ("an install", "an upgrade, which Helm would roll back to an uninstalled revision"):
        assert "configmap/b" in get_cli_error(*deploy_arguments, "--set=invalid=true,maps={a,b}")
        assert get_uid("b", namespace) == original


def test_objects_of_failed_revision_are_deleted_only_by_successful_deploy(deploy_arguments, namespace):
    original = create_adoptable_config_map("a", namespace)
    get_cli_error(*deploy_arguments, "--set=invalid=true")
    assert "configmap/a" in get_cli_error(*deploy_arguments, "--set=unready=true,maps={b}", "--timeout=2s")
    assert get_uid("a", namespace) == original
    run_cli(*deploy_arguments, "--set=maps={c}")
    assert not get_live_object("configmap", "b", namespace)


def test_rollback_retains_object_adopted_by_upgrade(deploy_arguments, namespace):
    run_cli(*deploy_arguments)
    original = create_adoptable_config_map("b", namespace)
    message = get_cli_error(*deploy_arguments, "--set=unready=true,word=second,maps={a,b,c}", "--timeout=2s")
    assert "rolled back to revision 1" in message
    assert "configmap/b" in message
    assert get_uid("b", namespace) == original
    assert "helm.sh/resource-policy" not in get_live_object("configmap", "b", namespace)["metadata"]["annotations"]
    assert get_live_object("configmap", "a", namespace)["data"] == {"word": "first"}
    assert not get_live_object("configmap", "c", namespace)


VOLUME_TEMPLATE = """{{- if .Values.volume }}
apiVersion: v1
kind: PersistentVolume
metadata: {name: {{ .Release.Namespace }}, namespace: {{ .Values.volume }}}
spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, hostPath: {path: /data}}
{{- end }}"""


def test_dropped_stateful_object_is_deleted_only_by_successful_upgrade(deploy_arguments, namespace, tmp_path):
    def get_volume_state():
        metadata = get_live_object("persistentvolume", namespace, "")["metadata"]
        assert "helm.sh/resource-policy" not in metadata["annotations"]
        return metadata["uid"], "deletionTimestamp" in metadata

    write_files(tmp_path, {"c/templates/volume.yaml": VOLUME_TEMPLATE})
    run_cli(*deploy_arguments, "--set=volume=one")
    original = get_volume_state()
    message = get_cli_error(*deploy_arguments, "--set=unready=true,word=second", "--timeout=2s")
    assert get_volume_state() == original
    if Helm().major == 3:
        assert f"Nothing was undone: revision 2 is left as failed. It omits persistentvolume/{namespace}" in message
    else:
        assert "rolled back" in message
        assert get_live_object("configmap", "a", namespace)["data"] == {"word": "first"}
    run_cli(*deploy_arguments, "--set=volume=one")
    assert (get_volume_state(), get_live_object("configmap", "a", namespace)["data"]) == (original, {"word": "first"})
    run_cli(*deploy_arguments, "--set=volume=two")  # The kind is cluster-scoped, so the namespace is ignored.
    assert get_volume_state() == original
    run_cli(*deploy_arguments)
    assert get_volume_state() == (original[0], True)  # No controller runs to remove its finalizer.


@pytest.mark.parametrize("domain", ["example.com", "gateway.networking.k8s.io", "snapshot.storage.k8s.io"])
def test_failed_upgrade_retains_dropped_custom_resource(deploy_arguments, namespace, tmp_path, domain):
    group = f"{namespace}.{domain}"
    gear = {"apiVersion": f"{group}/v1", "kind": "Gear", "metadata": {"name": "g"}}
    write_files(tmp_path, {"c/crds/gear.yaml": create_gear_crd(group), "c/templates/g.yaml": gear})
    run_cli(*deploy_arguments)
    original = get_live_object(f"gears.{group}", "g", namespace)["metadata"]["uid"]
    (tmp_path / "c/templates/g.yaml").unlink()
    message = get_cli_error(*deploy_arguments, "--set=unready=true", "--timeout=2s")
    assert get_live_object(f"gears.{group}", "g", namespace)["metadata"]["uid"] == original
    assert ("Nothing was undone" if Helm().major == 3 else "rolled back") in message
    assert "- Gear g" in run_cli(*deploy_arguments, "--dry-run")
    run_cli(*deploy_arguments)
    assert not get_live_object(f"gears.{group}", "g", namespace)


def test_failed_upgrade_retains_dropped_config_map_with_added_key(deploy_arguments, namespace):
    run_cli(*deploy_arguments, "--set=maps={a,b}")
    run_command("kubectl", "patch", "configmap", "b", "-n", namespace, "--patch", '{"data": {"state": "live"}}')
    get_cli_error(*deploy_arguments, "--set=unready=true", "--timeout=2s")
    assert get_live_object("configmap", "b", namespace)["data"] == {"word": "first", "state": "live"}
    run_cli(*deploy_arguments)
    assert not get_live_object("configmap", "b", namespace)


def test_failed_upgrade_that_drops_unmodified_config_map_is_rolled_back(deploy_arguments, namespace):
    run_cli(*deploy_arguments, "--set=maps={a,b}")
    assert "rolled back" in get_cli_error(*deploy_arguments, "--set=unready=true", "--timeout=2s")
    assert get_live_object("configmap", "b", namespace)["data"] == {"word": "first"}


@pytest.mark.parametrize(
    ("api_version", "kind", "expected"),
    [
        ("snapshot.storage.k8s.io/v1", "VolumeSnapshot", True),
        ("gateway.networking.k8s.io/v1", "Gateway", True),
        ("networking.k8s.io/v1", "Ingress", False),
    ],
)
def test_deletion_protection_covers_custom_groups_under_k8s_io(api_version, kind, expected):
    resource = Resource({"apiVersion": api_version, "kind": kind, "metadata": {"name": "a"}})
    assert needs_deletion_protection(resource) == expected


@only_helm_3
def test_deploy_over_failed_upgrade_warns_about_its_remaining_objects(deploy_arguments, helm, namespace):
    run_cli(*deploy_arguments)
    run_command(helm, "upgrade", *deploy_arguments[1:], "--set=invalid=true,maps={a,b}", check=False)
    stderr = run_command(*COMMAND, *deploy_arguments).stderr
    assert "no longer contains configmap/b, which Helm did not delete" in stderr
    assert "only the failed revision 2 had" in stderr


@only_helm_3
def test_upgrade_that_cannot_protect_dropped_custom_resource_is_refused(deploy_arguments, namespace, tmp_path):
    group = f"{namespace}.example.com"
    gear = {"apiVersion": f"{group}/v1", "kind": "Gear", "metadata": {"name": "g"}}
    write_files(tmp_path, {"c/crds/gear.yaml": create_gear_crd(group), "c/templates/g.yaml": gear})
    context = create_restricted_context(namespace, "secrets", "configmaps")
    run_cli(*deploy_arguments)
    run_command("kubectl", "create", "role", "g", "-n", namespace, "--verb=get,delete", f"--resource=gears.{group}")
    run_command("kubectl", "create", "rolebinding", "g", "-n", namespace, "--role=g", "--user=unprivileged")
    (tmp_path / "c/templates/g.yaml").unlink()
    for flags in (("--dry-run",), ()):
        assert 'cannot patch resource "gears"' in get_cli_error(*deploy_arguments, context, *flags)
    assert get_live_object(f"gears.{group}", "g", namespace)


def test_interrupted_install_retains_adopted_object(deploy_arguments, namespace):
    original = create_adoptable_config_map("a", namespace)
    with subprocess.Popen(
        [*COMMAND, *deploy_arguments, "--set=unready=true"], stderr=subprocess.PIPE, text=True
    ) as child:
        while child.poll() is None and not get_live_object("pvc", "unready", namespace):
            time.sleep(0.05)
        child.send_signal(signal.SIGTERM)
        assert "left in place: configmap/a" in child.communicate()[1]
    assert child.returncode == 130
    assert get_uid("a", namespace) == original


@only_helm_3
def test_failed_install_without_kubectl_deletes_nothing(deploy_arguments, namespace, tmp_path):
    message = get_cli_error(*deploy_arguments, "--set=invalid=true", env={"PATH": tmp_path})
    assert "not known which objects existed before (kubectl was not found" in message
    assert get_live_object("configmap", "a", namespace)


@pytest.mark.parametrize("has_storage_namespace", [False, True])
def test_helm_release_installed_in_other_storage_namespace_is_refused(
    deploy_arguments, helm, namespace, has_storage_namespace
):
    storage_namespace = f"{namespace}-flux"
    spec = {
        "releaseName": "web",
        "targetNamespace": namespace,
        "install": {"createNamespace": True},
        **({"storageNamespace": storage_namespace} if has_storage_namespace else {}),
    }
    manifests = format_helm_release(namespace if has_storage_namespace else storage_namespace, **spec)
    assert "+ ConfigMap a" in run_cli("deploy", "-", "--chart=c", "--dry-run", stdin=manifests)
    run_command(helm, "install", "web", "./c", "-n", storage_namespace, "--create-namespace")
    process = run_command(*COMMAND, "deploy", "-", "--chart=c", stdin=manifests, check=False)
    assert process.returncode == 1
    assert f"in the namespace {storage_namespace}" in process.stderr
    assert not get_live_object("namespace", namespace, "")


def test_deploy_with_permissions_in_one_namespace_succeeds(deploy_arguments, namespace):
    context = create_restricted_context(namespace, "secrets", "configmaps", "services")
    original = get_live_object("namespace", namespace, "")
    get_cli_error(*deploy_arguments, context, "--set=invalid=true")
    assert not get_live_object("configmap", "a", namespace)
    assert "installed" in run_cli(*deploy_arguments, context, "-f", "config.yaml")
    assert get_live_object("namespace", namespace, "") == original


def test_no_config_with_config_is_usage_error(deploy_arguments):
    assert "contradict" in get_cli_error(*deploy_arguments, "--no-config", "-f", "config.yaml", status=2)


def test_upgrade_that_omits_previous_config_requires_no_config(deploy_arguments, helm, namespace, tmp_path):
    run_cli(*deploy_arguments, "-f", "config.yaml")
    for flags in ((), ("--dry-run",), ("--var=A=b",), ("--image=a=b:1", "--allow-unmatched")):
        assert "--no-config" in get_cli_error(*deploy_arguments, *flags)
    run_cli(*deploy_arguments, "--no-config", env={"POSTRENDER_CONFIG": "config.yaml"})
    assert "patched" not in get_live_object("configmap", "a", namespace)["metadata"]["annotations"]
    assert "revision 3" in run_cli(*deploy_arguments)
    run_command(helm, "rollback", "web", "1", "-n", namespace)
    release = postrender.Release("web", tmp_path / "c", cluster=postrender.Cluster(namespace))
    with pytest.raises(postrender.PostrenderError, match="revision 4 was post-rendered with a config"):
        release.deploy()
    assert release.deploy(no_config=True).revision == 5


@only_helm_4
def test_upgrade_that_omits_previous_variables_is_refused(deploy_arguments):
    for _ in range(2):
        run_cli(*deploy_arguments, "--set=word=$\\{A\\}", "--var=A=b")
    assert "post-rendered with variables" in get_cli_error(*deploy_arguments)


def test_deploy_without_config_preserves_folded_scalar(deploy_arguments, namespace, tmp_path):
    text = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: f}\ndata:\n  k: >\n    x\n      y\n    z\n  l: m\n"
    write_files(tmp_path, {"c/templates/f.yaml": text})
    run_cli(*deploy_arguments)
    assert get_live_object("configmap", "f", namespace)["data"]["k"] == "x\n  y\nz\n"


HOOK_CHANGING_CONFIGS = [
    ANNOTATION_CONFIG,
    {"patches": [{"target": {"name": "hook"}, "patch": "automountServiceAccountToken: false"}]},
    {"patches": [{"target": {"name": "hook"}, "patch": "$patch: delete"}]},
]


@only_helm_3
@pytest.mark.parametrize("config", HOOK_CHANGING_CONFIGS)
def test_helm_3_with_changed_hook_requires_allow_unpatched_hooks(deploy_arguments, namespace, tmp_path, config):
    write_files(tmp_path, {"postrender.yaml": config})
    for flags in ((), ("--dry-run",)):
        assert "ServiceAccount hook would run without" in get_cli_error(
            *deploy_arguments, "--set=hook=pre-install", *flags
        )
    assert not get_live_object("namespace", namespace, "")
    release = postrender.Release("web", "c", config, values="hook=pre-install", cluster=postrender.Cluster(namespace))
    assert release.deploy(allow_unpatched_hooks=True).action == "installed"
    assert "app.kubernetes.io/managed-by" not in get_live_object("serviceaccount", "hook", namespace)["metadata"].get(
        "labels", {}
    )


@only_helm_3
@pytest.mark.parametrize("config", HOOK_CHANGING_CONFIGS)
def test_helm_3_with_changed_test_hook_warns(deploy_arguments, tmp_path, config):
    write_files(tmp_path, {"postrender.yaml": config})
    assert (
        "`helm test` runs ServiceAccount hook unchanged"
        in run_command(*COMMAND, *deploy_arguments, "--set=hook=test").stderr
    )


@only_helm_3
def test_helm_3_with_added_hook_is_refused(deploy_arguments, tmp_path):
    write_files(tmp_path, {"postrender.yaml": {"commonAnnotations": {"helm.sh/hook": "pre-install"}}})
    assert "ConfigMap a would be deployed as an ordinary object" in get_cli_error(*deploy_arguments)


@only_helm_3
@pytest.mark.parametrize(
    ("spec", "status"),
    [
        ({"commonMetadata": {}}, 0),
        ({}, 1),
        ({"postRenderStrategy": "nohooks"}, 0),
        ({"install": {"disableHooks": True}}, 0),
    ],
)
def test_helm_3_refuses_helm_release_only_if_changed_hook_would_run(deploy_arguments, namespace, spec, status):
    spec = {"commonMetadata": {"labels": {"a": "b"}}, "values": {"hook": "pre-install"}, **spec}
    run_command("kubectl", "create", "namespace", namespace)
    process = run_command(
        *COMMAND, "deploy", "-", "--chart=c", stdin=format_helm_release(namespace, **spec), check=False
    )
    assert (process.returncode, "--allow-unpatched-hooks" in process.stderr) == (status, bool(status))


@only_helm_4
def test_deploy_with_values_file_as_config_is_usage_error(helm):
    assert "--values" in get_cli_error("deploy", "web", "./c", "-f", "env/values-prod.yaml", status=2)


@only_helm_4
def test_python_release_with_values_file_as_config_raises(helm):
    with pytest.raises(UsageError, match="named like a values file"):
        postrender.Release("web", "c", "values.yml").deploy()


@pytest.mark.parametrize("config", [(), ("-f", "config.yaml")], ids=["plain", "post-rendered"])
def test_chart_with_custom_resource_deploys_only_with_its_crd(deploy_arguments, namespace, tmp_path, config):
    group = f"{namespace}.example.com"
    write_files(
        tmp_path, {"c/templates/g.yaml": {"apiVersion": f"{group}/v1", "kind": "Gear", "metadata": {"name": "g"}}}
    )
    assert 'no matches for kind "Gear"' in get_cli_error(*deploy_arguments, *config, "--dry-run")
    write_files(tmp_path, {"c/crds/gear.yaml": create_gear_crd(group)})
    preview = run_cli(*deploy_arguments, *config, "--dry-run")
    assert "+ Gear g" in preview
    assert "postrender-filename" not in preview
    assert not get_live_object("crd", f"gears.{group}", "")
    get_cli_error(*deploy_arguments, *config, "--set=invalid=true")
    assert not get_live_object("configmap", "a", namespace)
    assert "installed" in run_cli(*deploy_arguments, *config)


def test_deploy_with_server_warning_prints_it_redacted(deploy_arguments, namespace, tmp_path):
    secret = {
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": "s"},
        "stringData": {"k": "beta.kubernetes.io"},
    }
    pod = {
        "apiVersion": "v1",
        "kind": "PodTemplate",
        "metadata": {"name": "w"},
        "template": {
            "spec": {"containers": [{"name": "a", "image": "a"}], "nodeSelector": {"beta.kubernetes.io/os": "linux"}}
        },
    }
    write_files(tmp_path, {"c/templates/s.yaml": secret, "c/templates/p.yaml": pod})
    with pytest.warns(PostrenderWarning) as recorded_warnings:
        postrender.Release("web", "c", cluster=postrender.Cluster(namespace)).deploy()
    assert [str(item.message) for item in recorded_warnings] == [
        'web: template.spec.nodeSelector[***/os]: deprecated since v1.14; use "kubernetes.io/os" instead'
    ]


def test_deploy_of_pending_release_is_refused_until_rollback(deploy_arguments, helm, namespace):
    run_cli(*deploy_arguments)
    with subprocess.Popen([helm, "upgrade", *deploy_arguments[1:], "--set=unready=true", "--wait"]) as child:
        while child.poll() is None and not get_live_object("pvc", "unready", namespace):
            time.sleep(0.05)
        child.kill()
    assert f"run `helm rollback web 1 -n {namespace}`" in get_cli_error(*deploy_arguments)
    run_command(helm, "rollback", "web", "1", "-n", namespace)
    assert "upgraded" in run_cli(*deploy_arguments)


def test_upgrade_with_force_conflicts_overwrites_edited_field(deploy_arguments, namespace):
    run_cli(*deploy_arguments, "--force-conflicts")
    run_command("kubectl", "patch", "configmap", "a", "-n", namespace, "--patch", '{"data": {"word": "edited"}}')
    if Helm().major == 4:
        assert "pass --force-conflicts" in get_cli_error(*deploy_arguments, "--set=word=second")
    run_cli(*deploy_arguments, "--set=word=second", "--force-conflicts")
    assert get_live_object("configmap", "a", namespace)["data"] == {"word": "second"}


@only_helm_3
def test_require_version_with_older_helm_raises(helm):
    with pytest.raises(postrender.PostrenderError, match=r"deploy needs Helm 3\.99\.0 or later, but .* is 3\."):
        Helm().require_version((3, 99, 0), "deploy")


def test_revision_is_secret_free_only_if_its_label_applies(deploy_arguments, helm, namespace):
    def is_secret_free():
        deployment = Deployment(Helm(), "web", "c", postrender.Cluster(namespace), {}, PostRenderer(None, None, ""))
        return deployment.get_deployed_manifest().is_secret_free

    run_cli(*deploy_arguments, "-f", "config.yaml")
    assert is_secret_free()
    run_command(helm, "upgrade", *deploy_arguments[1:], "--set=word=unknown")
    assert not is_secret_free()
    for revision, expected in (("1", True), ("2", False)):
        run_command(helm, "rollback", "web", revision, "-n", namespace)
        assert is_secret_free() == expected
    sources = [{"kind": "Secret", "name": "a", "valuesKey": "k", "targetPath": "word"}]
    secret = "{kind: Secret, metadata: {name: a}, stringData: {k: hunter2}}\n"
    run_cli("deploy", "-", "--chart=c", stdin=format_helm_release(namespace, valuesFrom=sources) + secret)
    assert not is_secret_free()
    run_cli(*deploy_arguments, "--no-config")
    assert is_secret_free()


def test_assigned_integer_keeps_its_type_across_deploys(deploy_arguments, namespace, tmp_path):
    write_files(tmp_path, {"c/templates/n.yaml": create_config_map("number", k="{{ kindOf (index .Values.l 1).n }}")})
    release = postrender.Release("web", "c", values="l[1].n=5", cluster=postrender.Cluster(namespace))
    release.deploy()
    release.deploy("word=again")
    assert get_live_object("configmap", "number", namespace)["data"] == {"k": "int64"}
