"""Deploying a HelmRelease with helm-controller's defaults, against Helm 3, Helm 4 and a real API server."""

import json
import tarfile
from base64 import b64encode

import pytest
import yaml

from postrender.core.errors import PostrenderError, PostrenderWarning
from postrender.core.origin import Origin
from postrender.flux.deploy.release_action import ReleaseAction
from postrender.flux.helm_release import HelmRelease
from postrender.helm.client import Helm
from postrender.helm.crd_files import read_crd_directory
from postrender.helm.crds import split_crds
from postrender.manifest import stream
from postrender.release.deploy_options import DeployOptions
from postrender.release.history import ReleaseHistory
from postrender.tools.cluster_target import Cluster
from tests.support import (
    COMMAND,
    create_config_map,
    create_helm_release,
    get_live_object,
    only_helm_3,
    only_helm_4,
    run_command,
    write_files,
)

TEMPLATES = """
{{- range .Values.maps }}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: {{ . }}}
data: {word: "{{ $.Values.word }}", uppercase: "{{ $.Values.word | upper }}", open: "{{ $.Values.open }}"}
{{- end }}
{{- if .Values.invalid }}
---
apiVersion: v1
kind: Service
metadata: {name: invalid}
spec: {clusterIP: None, ports: [{port: 99999}]}
{{- end }}
{{- if .Values.job }}
---
apiVersion: batch/v1
kind: Job
metadata: {name: job}
spec: {template: {spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}}
{{- end }}
{{- if .Values.gear }}
---
apiVersion: {{ .Values.gear }}/v1
kind: Gear
metadata: {name: g}
spec: {teeth: 12}
{{- end }}
"""
CREATE_NAMESPACE = {"createNamespace": True}
SPEC_WITH_TIMEOUTS = {"maxHistory": 3, "timeout": "1m", "install": {"timeout": "2m", "remediation": {"retries": 3}}}


def create_chart_metadata(name, **extra_fields):
    return {"apiVersion": "v2", "name": name, "version": "1.0.0", **extra_fields}


def create_crd(kind, group, description="first"):
    schema = {"type": "object", "description": description, "x-kubernetes-preserve-unknown-fields": True}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{kind.lower()}s.{group}"},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": f"{kind.lower()}s"},
            "versions": [{"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": schema}}],
        },
    }


@pytest.fixture
def deploy(helm, namespace, tmp_path):
    """A function that deploys the chart in c/ as a HelmRelease, and returns stdout and stderr together."""
    files = {"c/Chart.yaml": create_chart_metadata("c"), "c/values.yaml": "{maps: [a], word: first}"}
    write_files(tmp_path, {**files, "c/templates/all.yaml": TEMPLATES})

    def deploy(*flags, status=0, extra_manifests="", **spec):
        manifests = create_helm_release(namespace=namespace, **spec) + extra_manifests
        result = run_command(*COMMAND, "deploy", "-", "--chart=c", *flags, stdin=manifests, check=False)
        assert result.returncode == status, result.stderr
        assert "Traceback" not in result.stderr
        return result.stdout + result.stderr

    return deploy


def create_unmanaged_config_map(name, namespace):
    """Create the ConfigMap `name` in `namespace` without Helm, and return its UID."""
    run_command("kubectl", "create", "configmap", name, "--from-literal=word=unmanaged", "-n", namespace)
    return get_uid(name, namespace)


def get_uid(name, namespace):
    return get_live_object("configmap", name, namespace)["metadata"]["uid"]


def get_word(name, namespace):
    return get_live_object("configmap", name, namespace)["data"]["word"]


def get_deploy_options(cli_options=None, **spec):
    history = ReleaseHistory(Helm(), "web", Cluster())
    history.latest_revision = None
    (root,) = (item.root for item in stream.parse_stream(create_helm_release(**spec), "release.yaml").resources)
    return ReleaseAction(HelmRelease(root, Origin()), Helm(), history).get_deploy_options(
        cli_options or DeployOptions()
    )


def test_deploy_disable_take_ownership_leaves_existing_object(deploy, namespace):
    run_command("kubectl", "create", "namespace", namespace)
    create_unmanaged_config_map("a", namespace)
    assert "cannot be imported" in deploy(install={"disableTakeOwnership": True}, status=1)
    assert get_word("a", namespace) == "unmanaged"


def test_deploy_failed_install_and_upgrade_keep_adopted_objects(deploy, namespace):
    run_command("kubectl", "create", "namespace", namespace)
    original_uids = {name: create_unmanaged_config_map(name, namespace) for name in "ab"}
    assert "left in place: configmap/a" in deploy(values={"invalid": True}, status=1)
    deploy()
    assert get_word("a", namespace) == "first"

    values = {"maps": ["a", "b", "new"], "word": "lost", "invalid": True}
    assert "rolled back to revision 2" in deploy(values=values, upgrade={"cleanupOnFail": True}, status=1)
    assert {name: get_uid(name, namespace) for name in "ab"} == original_uids
    assert get_word("a", namespace) == "first"
    assert not get_live_object("configmap", "new", namespace)


@only_helm_4
def test_deploy_field_conflict_is_forced(deploy, helm, namespace):
    run_command(helm, "install", "web", "./c", "-n", namespace, "--create-namespace")
    run_command("kubectl", "patch", "configmap", "a", "-n", namespace, "--patch", '{"data": {"word": "edited"}}')
    deploy()
    assert get_word("a", namespace) == "first"


@only_helm_4
def test_deploy_history_is_limited_to_five_unless_max_history_is_zero(deploy, helm, namespace):
    def count_revisions():
        return len(json.loads(run_command(helm, "history", "web", "-n", namespace, "-o", "json").stdout))

    for _ in range(5):
        run_command(helm, "upgrade", "--install", "web", "./c", "-n", namespace, "--create-namespace")
    deploy(maxHistory=0)
    assert count_revisions() == 6
    deploy()
    assert count_revisions() == 5


@only_helm_4
def test_deploy_force_replaces_objects_only_with_client_side_apply(deploy, namespace):
    def get_field_manager_operations():
        output = run_command("kubectl", "get", "cm", "a", "-n", namespace, "--show-managed-fields", "-o", "json").stdout
        return {entry["operation"] for entry in json.loads(output)["metadata"]["managedFields"]}

    deploy(install={**CREATE_NAMESPACE, "serverSideApply": False}, waitStrategy={"name": "legacy"})
    assert get_field_manager_operations() == {"Update"}
    run_command("kubectl", "patch", "configmap", "a", "-n", namespace, "--patch", '{"data": {"extra": "x"}}')
    deploy(upgrade={"force": True})
    assert "extra" not in get_live_object("configmap", "a", namespace)["data"]
    deploy(upgrade={"force": True, "serverSideApply": "enabled"}, values={"word": "second"})
    assert "Apply" in get_field_manager_operations()


@only_helm_3
def test_deploy_unfinished_job_times_out_unless_waiting_is_disabled(deploy, namespace):
    deploy(values={"job": True}, install={**CREATE_NAMESPACE, "disableWait": True})
    status_patch = '{"status": {"startTime": "2020-01-01T00:00:00Z", "active": 1}}'
    run_command("kubectl", "patch", "job", "job", "-n", namespace, "--subresource=status", "--patch", status_patch)
    deploy(values={"job": True}, upgrade={"disableWaitForJobs": True})
    assert "deadline exceeded" in deploy(values={"job": True}, timeout="500ms", status=1)


@only_helm_4
def test_deploy_missing_namespace_fails_and_creates_nothing(deploy, namespace, tmp_path):
    group = f"{namespace}.example.com"
    write_files(tmp_path, {"c/crds/gear.yaml": create_crd("Gear", group)})
    assert "`install.createNamespace: true`" in deploy(status=1)
    assert "`install.createNamespace: true`" in deploy("--dry-run", status=1)
    assert not get_live_object("namespace", namespace, "")
    assert not get_live_object("crd", f"gears.{group}", "")


@only_helm_4
def test_deploy_create_namespace_and_skip_crds_change_neither(deploy, namespace, tmp_path):
    group = f"{namespace}.example.com"
    write_files(tmp_path, {"c/crds/gear.yaml": create_crd("Gear", group)})
    run_command("kubectl", "create", "namespace", namespace)
    original_namespace = get_live_object("namespace", namespace, "")
    deploy(install={**CREATE_NAMESPACE, "crds": "Skip"})
    assert get_live_object("namespace", namespace, "") == original_namespace
    assert not get_live_object("crd", f"gears.{group}", "")


@only_helm_4
def test_deploy_crds_are_created_by_default_and_updated_only_by_create_replace(deploy, namespace, tmp_path):
    group = f"{namespace}.example.com"
    values = {"gear": group}

    def get_description(plural):
        version = get_live_object("crd", f"{plural}.{group}", "")["spec"]["versions"][0]
        return version["schema"]["openAPIV3Schema"]["description"]

    write_files(
        tmp_path, {"c/crds/gear.yaml": create_crd("Gear", group), "c/crds/other.yaml": create_config_map("other")}
    )
    preview = deploy("--dry-run", values=values, install=CREATE_NAMESPACE)
    assert f"+ CustomResourceDefinition gears.{group}" in preview
    assert "+ Gear g" in preview
    assert not get_live_object("crd", f"gears.{group}", "")
    assert "left out: ConfigMap other" in deploy(values=values, install=CREATE_NAMESPACE)
    assert get_live_object("crd", f"gears.{group}", "")["metadata"]["labels"] == {
        "helm.toolkit.fluxcd.io/name": "web",
        "helm.toolkit.fluxcd.io/namespace": namespace,
    }
    assert not get_live_object("configmap", "other", namespace)

    write_files(
        tmp_path,
        {"c/crds/gear.yaml": create_crd("Gear", group, "second"), "c/crds/other.yaml": create_crd("Cog", group)},
    )
    output = deploy(values={**values, "invalid": True}, status=1)
    assert f"left as they are: gears.{group}" in output
    assert (get_description("gears"), get_description("cogs")) == ("first", "first")

    replace_crds = {"crds": "CreateReplace"}
    preview = deploy("--dry-run", "--full", values=values, upgrade=replace_crds)
    assert "description: first -> second" in preview
    assert preview.endswith("\n1 changed\n\n")
    assert get_description("gears") == "first"
    deploy(values=values, upgrade=replace_crds)
    assert get_description("gears") == "second"
    assert get_live_object(f"gears.{group}", "g", namespace)


@only_helm_4
def test_deploy_failed_client_side_upgrade_retains_dropped_custom_resource(deploy, namespace, tmp_path):
    group = f"{namespace}.example.com"
    write_files(tmp_path, {"c/crds/gear.yaml": create_crd("Gear", group)})
    deploy(values={"gear": group}, install={**CREATE_NAMESPACE, "serverSideApply": False})
    original_uid = get_live_object(f"gears.{group}", "g", namespace)["metadata"]["uid"]
    message = deploy(values={"job": True}, timeout="2s", status=1)
    assert get_live_object(f"gears.{group}", "g", namespace)["metadata"]["uid"] == original_uid
    assert "Nothing was undone" in message
    deploy(values={"gear": group})
    assert get_live_object(f"gears.{group}", "g", namespace)["metadata"]["uid"] == original_uid


@only_helm_3
def test_deploy_adopted_custom_resource_gets_chart_content(deploy, namespace, tmp_path):
    group = f"{namespace}.example.com"
    needs_crd = f'{{{{ if not (.Capabilities.APIVersions.Has "{group}/v1") }}}}{{{{ fail "no CRD" }}}}{{{{ end }}}}'
    write_files(tmp_path, {"c/crds/gear.yaml": create_crd("Gear", group), "c/templates/needs.yaml": needs_crd})
    deploy(install=CREATE_NAMESPACE)
    gear = {"apiVersion": f"{group}/v1", "kind": "Gear", "metadata": {"name": "g"}, "spec": {"teeth": 1}}
    run_command("kubectl", "create", "-n", namespace, "-f", "-", stdin=json.dumps(gear))
    deploy(values={"gear": group})
    adopted = get_live_object(f"gears.{group}", "g", namespace)
    assert (adopted["spec"], adopted["metadata"]["annotations"]["meta.helm.sh/release-name"]) == ({"teeth": 12}, "web")


@only_helm_4
def test_deploy_preserve_values_keeps_and_redacts_secret_values(deploy, namespace):
    secret = "---\n{kind: Secret, metadata: {name: s}, stringData: {values.yaml: '{word: quince, m: {k: medlar}}'}}\n"
    deploy(valuesFrom=[{"kind": "Secret", "name": "s"}], extra_manifests=secret, install=CREATE_NAMESPACE)
    preserve_values = {"preserveValues": True}
    output = deploy(values={"open": "one", "m": "text"}, upgrade=preserve_values)
    assert get_word("a", namespace) == "quince"
    for extra_fields in ({}, {"word": None}):
        preview = deploy("--dry-run", values={"maps": ["b"], "open": "two", **extra_fields}, upgrade=preserve_values)
        assert "uppercase: ***" in preview
        assert "open: two" in preview
        output += preview
    for text in ("quince", "QUINCE", "medlar", b64encode(b"quince").decode()):
        assert text not in output


@pytest.mark.parametrize(("values", "expected"), [({}, ["gears"]), ({"sub": {"enabled": True}}, ["gears", "cogs"])])
def test_read_crd_directory_subchart_follows_its_condition(helm, tmp_path, values, expected):
    dependencies = [{"name": "sub", "version": "1.0.0", "condition": "sub.enabled"}]
    files = {
        "c/Chart.yaml": create_chart_metadata("c", dependencies=dependencies, kubeVersion=">=9.0.0"),
        "c/values.yaml": "sub: {enabled: false}",
        "c/crds/deep/gear.yaml": create_crd("Gear", "example.com"),
        "sub/Chart.yaml": create_chart_metadata("sub"),
        "sub/crds/cog.yaml": create_crd("Cog", "example.com"),
        "sub/templates/a.yaml": '{{ fail "rendered" }}',
    }
    write_files(tmp_path, files)
    run_command(helm, "package", "sub", "--destination=c/charts")
    with tarfile.open("c.tgz", "w:gz") as archive:
        archive.add("c")
    assert [item.id.name.split(".")[0] for item in read_crd_directory(Helm(), "c.tgz", values)] == expected


def test_split_crds_other_kind_in_crds_directory_is_omitted_with_warning():
    files = {
        "crds/a": yaml.safe_dump(create_crd("Gear", "example.com")),
        "crds/b": create_config_map("other"),
        "templates/c": create_config_map("kept"),
    }
    output = "".join(f"---\n# Source: c/{name}.yaml\n{text}" for name, text in files.items())
    with pytest.warns(PostrenderWarning, match="chart c: .* left out: ConfigMap other"):
        parts = split_crds(stream.parse_stream(output, "helm").resources)
    assert [[item.id.name for item in part] for part in parts] == [["gears.example.com"], ["kept"]]


@only_helm_4
@pytest.mark.parametrize(
    ("spec", "expected_error"),
    [
        ({"install": []}, "spec.install: must be a mapping"),
        ({"maxHistory": "many"}, "spec.maxHistory: must be an integer"),
        ({"timeout": 300}, "spec.timeout: must be a duration with a unit"),
        ({"install": {"createNamespace": "true"}}, "spec.install.createNamespace: must be true or false"),
        ({"upgrade": {"crds": "Replace"}}, "spec.upgrade.crds: must be one of Skip, Create, CreateReplace"),
        ({"upgrade": {"serverSideApply": True}}, "spec.upgrade.serverSideApply: must be one of enabled"),
    ],
)
def test_deploy_options_wrong_field_type_is_reported(helm, spec, expected_error):
    with pytest.raises(PostrenderError, match=expected_error):
        get_deploy_options(**spec)


@only_helm_3
def test_deploy_options_install_timeout_overrides_spec_timeout(helm):
    options = get_deploy_options(**SPEC_WITH_TIMEOUTS)
    assert (options.history_max, options.timeout) == (3, "2m")


@only_helm_3
def test_deploy_options_command_line_overrides_spec(helm):
    options = get_deploy_options(DeployOptions(timeout="3m", history_max=0), **SPEC_WITH_TIMEOUTS)
    assert (options.history_max, options.timeout, options.rollback_flags) == (0, "3m", ("--history-max=0",))


@only_helm_3
def test_deploy_options_server_side_apply_with_helm_3_warns(helm):
    with pytest.warns(PostrenderWarning, match="Helm 3 has no `serverSideApply`"):
        get_deploy_options(install={"serverSideApply": True})
