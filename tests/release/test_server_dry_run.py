"""`deploy --dry-run` and `apply --dry-run` against a real API server."""

import json

import pytest

import postrender
from postrender import PostrenderError
from scripts import apiserver, compare_dry_runs
from scripts.dry_run_changes import create_crd, create_object
from tests.support import (
    create_config_map,
    create_flux_object,
    get_cli_error,
    get_live_object,
    run_cli,
    run_command,
    write_files,
)

CHART = {
    "c/Chart.yaml": "{apiVersion: v2, name: c, version: 1.0.0}",
    "c/templates/a.yaml": "{{ range .Values.objects }}\n---\n{{ toYaml . }}\n{{ end }}\n",
}
SETTINGS = create_object("v1", "ConfigMap", "a", data={"workers": "1"})


@pytest.fixture
def release(helm, namespace, tmp_path):
    return postrender.Release("app", write_files(tmp_path, CHART) / "c", cluster=postrender.Cluster(namespace))


@pytest.fixture
def cluster(namespace):
    run_command("kubectl", "create", "namespace", namespace)
    return postrender.Cluster(namespace)


def create_pod_template(*names):
    containers = [{"name": name, "image": "example.com/app:1"} for name in names]
    return json.dumps(create_object("v1", "PodTemplate", "a", template={"spec": {"containers": containers}}))


def test_deploy_dry_run_after_manual_edit_shows_live_value(release, namespace):
    release.deploy({"objects": [SETTINGS]})
    run_command("kubectl", "patch", "configmap", "a", "-n", namespace, '--patch={"data": {"workers": "2"}}')
    assert release.diff(force_conflicts=True) == '~ ConfigMap a\n    ~ data.workers: "2" -> "1"\n\n1 changed\n'


def test_deploy_dry_run_in_absent_namespace_rejects_invalid_object(release, namespace):
    with pytest.raises(PostrenderError, match=r"ConfigMap a: .*a valid config key"):
        release.diff({"objects": [{**SETTINGS, "data": {"not valid": "1"}}]})
    assert not get_live_object("namespace", namespace, "")


def test_deploy_dry_run_with_hook_reports_it_as_unverified(release, cluster):
    hook = {**SETTINGS, "metadata": {"name": "a", "annotations": {"helm.sh/hook": "pre-install"}}}
    report = release.diff({"objects": [hook]})
    assert "a pre-install hook, which a dry run does not execute):\n    ConfigMap a\n" in report
    assert "no changes" not in report


def test_deploy_with_no_hooks_creates_no_hook(helm, namespace, tmp_path):
    hook = {**SETTINGS, "metadata": {"name": "hook", "annotations": {"helm.sh/hook": "pre-install"}}}
    write_files(tmp_path, CHART)
    run_cli("deploy", "app", "./c", "-n", namespace, "--no-hooks", f"--set-json=objects={json.dumps([hook, SETTINGS])}")
    assert get_live_object("configmap", "a", namespace)
    assert not get_live_object("configmap", "hook", namespace)


def test_deploy_dry_run_with_repo_reads_chart_and_crds_from_server(helm, namespace, tmp_path, web):
    write_files(tmp_path, {**CHART, "c/crds/gear.yaml": create_crd(f"{namespace}.example.com")})
    run_command(helm, "package", "c", f"--destination={web.directory}")
    run_command(helm, "repo", "index", web.directory)
    (tmp_path / "c").rename(tmp_path / "source")
    gear = json.dumps(create_object(f"{namespace}.example.com/v1", "Gear", "g"))
    report = run_cli(
        "deploy", "app", "c", "--repo", web.url, "-n", namespace, f"--set-json=objects[0]={gear}", "--dry-run"
    )
    assert f"+ CustomResourceDefinition gears.{namespace}.example.com" in report
    assert "(its CRD is not installed yet):\n    Gear g\n" in report


def test_apply_dry_run_with_new_container_omits_server_defaults(cluster):
    postrender.apply(manifests=create_pod_template("a"), cluster=cluster)
    report = postrender.diff_apply(manifests=create_pod_template("a", "b"), cluster=cluster)
    assert "containers[name=b]" in report
    assert "terminationMessagePath" not in report


def test_apply_dry_run_with_conflict_names_manager(cluster, namespace):
    run_command("kubectl", "create", "configmap", "a", "-n", namespace, "--from-literal=key=1")
    error = get_cli_error("apply", "-n", namespace, "--dry-run", stdin=create_config_map(key="2"))
    assert 'conflict with "kubectl-create"' in error
    assert "--force-conflicts" in error


def test_apply_dry_run_after_client_side_apply_shows_pruned_field(cluster, namespace):
    run_command("kubectl", "apply", "-n", namespace, "--filename=-", stdin=create_config_map(key="1", old="2"))
    assert "- data.old" in postrender.diff_apply(manifests=create_config_map(key="1"), cluster=cluster)
    postrender.apply(manifests=create_config_map(key="1"), cluster=cluster)
    assert get_live_object("configmap", "a", namespace)["data"] == {"key": "1"}


def test_apply_dry_run_redacts_secrets_and_removed_values(cluster):
    def format_manifests(password, **data):
        secret = create_object("v1", "Secret", "s", stringData={"word": password})
        return f"{json.dumps(secret)}\n---\n{create_config_map(key='1', **data)}"

    postrender.apply(manifests=format_manifests("quince", motto="medlar"), cluster=cluster)
    report = postrender.diff_apply(manifests=format_manifests("damson"), cluster=cluster)
    assert "~ stringData.word: *** -> ***" in report
    assert "- data.motto: ***" in report


def test_apply_dry_run_redacts_variable_from_secret(cluster, namespace, tmp_path):
    def run_apply(word, public, *flags):
        secret = create_object("v1", "Secret", "s", stringData={"WORD": word})
        write_files(tmp_path, {"s.yaml": secret, "f.yaml": {"substituteFrom": [{"kind": "Secret", "name": "s"}]}})
        manifest = create_config_map(motto="say ${WORD}", public=public)
        return run_cli("apply", "-n", namespace, "-f", "f.yaml", "--objects=s.yaml", *flags, stdin=manifest)

    run_apply("quince", "one")
    report = run_apply("medlar", "two", "--dry-run")
    assert "~ data.motto: *** -> ***" in report
    assert "~ data.public: *** -> two" in report


def test_apply_dry_run_without_secret_redacts_value_that_came_from_one(cluster, namespace, tmp_path):
    secret = create_object("v1", "Secret", "s", stringData={"WORD": "quince"})
    write_files(tmp_path, {"s.yaml": secret, "f.yaml": {"substituteFrom": [{"kind": "Secret", "name": "s"}]}})
    public = f"---\n{create_config_map('b', level='info')}"
    run_cli("apply", "-n", namespace, "-ff.yaml", "--objects=s.yaml", stdin=create_config_map(motto="${WORD}") + public)
    manifests = create_config_map(motto="plain") + public.replace("info", "debug")
    report = postrender.diff_apply(manifests=manifests, cluster=cluster)
    assert "~ data.motto: *** -> plain" in report
    assert "~ data.level: info -> debug" in report
    postrender.apply(manifests=manifests, cluster=cluster)
    assert "plain -> other" in postrender.diff_apply(manifests=create_config_map(motto="other"), cluster=cluster)


def create_keyed_objects(word):
    """Return objects that have `word` in a mapping key and in the keys of list items."""
    ingress = create_object("networking.k8s.io/v1", "Ingress", "a", spec={"rules": [{"host": f"{word}.example.com"}]})
    env = [{"name": f"A_{word}", "value": "a"}]
    containers = [{"name": "app", "image": "app", "env": env}]
    pod_template = create_object("v1", "PodTemplate", "a", template={"spec": {"containers": containers}})
    return [create_object("v1", "ConfigMap", "a", data={word: "a"}), ingress, pod_template]


@pytest.mark.parametrize("output_format", ["text", "json"])
def test_apply_dry_run_redacts_removed_key_that_came_from_secret(cluster, namespace, tmp_path, output_format):
    secret = create_object("v1", "Secret", "s", stringData={"WORD": "quince"})
    write_files(tmp_path, {"s.yaml": secret, "f.yaml": {"substituteFrom": [{"kind": "Secret", "name": "s"}]}})
    manifests = "\n---\n".join(map(json.dumps, create_keyed_objects("${WORD}")))
    run_cli("apply", "-n", namespace, "-ff.yaml", "--objects=s.yaml", stdin=manifests)
    report = run_cli("apply", "-n", namespace, "--var=WORD=plain", "--dry-run", "-o", output_format, stdin=manifests)
    assert "quince" not in report
    assert "containers[name=app].env[name=A_plain]" in report
    assert "containers[name=app].env[name=***]" in report


def test_deploy_dry_run_redacts_removed_item_of_revision_that_helm_created(release, helm, namespace, tmp_path):
    write_files(tmp_path, {"values.yaml": {"objects": create_keyed_objects("quince")[1:]}})
    run_command(helm, "install", "app", "./c", "-n", namespace, "--create-namespace", "--values=values.yaml")
    report = release.diff({"objects": create_keyed_objects("plain")[1:]}, on_warning=lambda _: None)
    assert "quince" not in report
    assert "rules[host=plain.example.com]" in report


def test_deploy_dry_run_redacts_key_from_rotated_secret(helm, namespace, tmp_path):
    files = {
        f"{word}.yaml": create_object("v1", "Secret", "s", stringData={"WORD": word}) for word in ("quince", "medlar")
    }
    patch = {"target": {"kind": "ConfigMap"}, "patch": {"data": {"${WORD}": "a"}}}
    files["f.yaml"] = {"substituteFrom": [{"kind": "Secret", "name": "s"}], "patches": [patch]}
    write_files(tmp_path, {**CHART, **files, "c/values.yaml": {"objects": [SETTINGS]}})
    arguments = ("deploy", "app", "./c", "-n", namespace, "-ff.yaml")
    run_cli(*arguments, "--objects=quince.yaml")
    report = run_cli(*arguments, "--objects=medlar.yaml", "--dry-run")
    assert report.count('["***"]: ***') == 2
    assert "quince" not in report


@pytest.mark.parametrize("key", ["${WORD}", "motto"])
def test_deploy_dry_run_without_secret_shows_removed_key_unless_it_came_from_one(helm, namespace, tmp_path, key):
    patch = {"target": {"kind": "ConfigMap"}, "patch": {"data": {key: "say ${WORD}"}}}
    files = {
        "s.yaml": create_object("v1", "Secret", "s", stringData={"WORD": "quince"}),
        "f.yaml": {"substituteFrom": [{"kind": "Secret", "name": "s"}], "patches": [patch]},
    }
    write_files(tmp_path, {**CHART, **files, "c/values.yaml": {"objects": [SETTINGS]}})
    run_cli("deploy", "app", "./c", "-n", namespace, "-ff.yaml", "--objects=s.yaml")
    report = run_cli("deploy", "app", "./c", "-n", namespace, "--no-config", "--dry-run")
    assert ("- data.motto: ***" if key == "motto" else '- data["***"]: ***') in report
    assert "quince" not in report


def test_dry_run_with_long_temporary_directory_names_the_variable(cluster, namespace, tmp_path):
    (directory := tmp_path / ("x" * 100)).mkdir()
    error = get_cli_error("apply", "-n", namespace, "--dry-run", stdin=create_config_map(), env={"TMPDIR": directory})
    assert "set TMPDIR to a shorter one" in error


def test_apply_dry_run_redacts_value_that_came_from_decrypted_template_values(cluster, namespace, encrypt_file):
    encrypt_file("values.yaml", "word: quince\n")
    flags = ("-n", namespace, "--template-values=values.yaml", "--decrypt")
    run_cli("apply", *flags, stdin=create_config_map(motto="{{ .word | upper }}"))
    assert "~ data.motto: *** -> plain" in postrender.diff_apply(
        manifests=create_config_map(motto="plain"), cluster=cluster
    )


def test_flux_dry_run_accepts_namespace_and_crd_of_earlier_release(namespace, tmp_path):
    group = f"{namespace}.example.com"
    write_files(tmp_path, CHART)
    operator = {"install": {"createNamespace": True}, "values": {"objects": [create_crd(group)]}}
    user = {"dependsOn": [{"name": "operator"}], "values": {"objects": [create_object(f"{group}/v1", "Gear", "g")]}}
    manifests = "".join(
        create_flux_object("HelmRelease", name, namespace, **spec)
        for name, spec in (("operator", operator), ("user", user))
    )
    assert "(its CRD is not installed yet):\n    Gear g\n" in run_cli(
        "deploy", "-", "--chart=c", "--dry-run", stdin=manifests
    )


def test_flux_dry_run_switching_to_server_side_apply_shows_pruned_field(cluster, namespace, tmp_path):
    def run_deploy(data, *flags, **spec):
        manifest = create_flux_object(
            "HelmRelease", "a", namespace, values={"objects": [{**SETTINGS, "data": data}]}, **spec
        )
        return run_cli("deploy", "-", "--chart=c", *flags, stdin=manifest)

    write_files(tmp_path, CHART)
    run_deploy({"key": "1", "old": "2"}, install={"serverSideApply": False})
    report = run_deploy({"key": "3"}, "--dry-run", upgrade={"serverSideApply": "enabled"})
    assert '- data.old: "2"\n    ~ data.key: "1" -> "3"' in report


def test_apply_dry_run_as_json_lists_unverified_object(namespace):
    manifests = f"{json.dumps(create_object('v1', 'Namespace', namespace))}\n---\n{create_config_map()}"
    records = json.loads(run_cli("apply", "-n", namespace, "--dry-run", "-o", "json", stdin=manifests))
    assert [record["change"] for record in records] == ["added", "added", "not-verified"]


def test_apply_dry_run_without_server_fails():
    assert "could not be read" in get_cli_error("apply", "--dry-run", stdin=create_config_map())


@pytest.fixture(scope="module")
def prepared_kubeconfig(tmp_path_factory, isolated_environment):
    """A server of its own, as the comparison grants permissions and requires that no other test writes."""
    with apiserver.run_api_server(tmp_path_factory.mktemp("apiserver")) as path, pytest.MonkeyPatch.context() as patch:
        patch.setenv("KUBECONFIG", str(path))
        compare_dry_runs.prepare_cluster()
        patch.undo()
        yield path


def test_seeded_changes_give_same_outcome_in_deploy_and_dry_run(
    helm, prepared_kubeconfig, monkeypatch, tmp_path, request
):
    monkeypatch.setenv("KUBECONFIG", str(prepared_kubeconfig))
    mode = f"helm{request.node.callspec.params['helm']}"
    assert [result.disagreement for result in compare_dry_runs.compare_runs(mode, 0, 3, tmp_path)] == [""] * 3


def test_seeded_changes_give_same_outcome_in_apply_and_dry_run(prepared_kubeconfig, monkeypatch, tmp_path):
    monkeypatch.setenv("KUBECONFIG", str(prepared_kubeconfig))
    results = list(compare_dry_runs.compare_runs("apply", 0, 5, tmp_path))
    assert [result.disagreement for result in results] == [""] * 5
    assert {result.has_failed for result in results} == {False, True}
