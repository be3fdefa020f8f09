"""`default` in `pods`, for a pod that names an object outside the input."""

import json

import pytest

import postrender
from tests.support import create_config_map, get_live_object, load_objects, run_command, write_files
from tests.support.workloads import APP, create_env

CONTAINER = APP | {"envFrom": [{"configMapRef": {"name": "a"}}]}
POD_TEMPLATE = json.dumps(
    {
        "apiVersion": "v1",
        "kind": "PodTemplate",
        "metadata": {"name": "a"},
        "template": {"spec": {"containers": [CONTAINER]}},
    }
)
ENV_CONFIG = {"pods": [{"containers": [{"default": {"env": create_env(PROXY="corp", OTHER="corp")}}]}]}
PULL_SECRET_CONFIG = {"pods": [{"default": {"imagePullSecrets": [{"name": "corp"}]}}]}


def create_account(**fields):
    return json.dumps({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "default"}, **fields})


@pytest.fixture
def render_spec(tmp_path):
    def render_with_objects(live_text, config, manifests=POD_TEMPLATE):
        write_files(tmp_path, {"live.yaml": live_text})
        return load_objects(postrender.render(manifests, config, objects=["live.yaml"]))[0]["template"]["spec"]

    return render_with_objects


def test_default_variable_that_outside_object_provides_is_skipped(render_spec):
    assert render_spec(create_config_map(PROXY="own"), ENV_CONFIG)["containers"][0]["env"] == create_env(OTHER="corp")


def test_object_in_input_takes_precedence_over_its_live_version(render_spec):
    spec = render_spec(
        create_config_map(PROXY="own"), ENV_CONFIG, f"{POD_TEMPLATE}\n---\n{create_config_map(OTHER='a')}"
    )
    assert spec["containers"][0]["env"] == create_env(PROXY="corp")


def test_default_automount_that_outside_account_sets_is_skipped(render_spec):
    config = {"pods": [{"default": {"automountServiceAccountToken": True}}]}
    assert render_spec(create_account(automountServiceAccountToken=False), config) == {"containers": [CONTAINER]}


def test_default_pull_secret_keeps_those_of_outside_account(render_spec):
    spec = render_spec(create_account(imagePullSecrets=[{"name": "corp"}, {"name": "own"}]), PULL_SECRET_CONFIG)
    assert spec["imagePullSecrets"] == [{"name": "own"}, {"name": "corp"}]


def test_pod_with_its_own_pull_secret_gets_none_from_outside_account(render_spec):
    manifests = POD_TEMPLATE.replace('"containers"', '"imagePullSecrets": [{"name": "chart"}], "containers"')
    spec = render_spec(create_account(imagePullSecrets=[{"name": "own"}]), PULL_SECRET_CONFIG, manifests)
    assert spec["imagePullSecrets"] == [{"name": "chart"}, {"name": "corp"}]


def test_apply_reads_outside_object_from_cluster(namespace):
    run_command("kubectl", "create", "namespace", namespace)
    cluster = postrender.Cluster(namespace)
    postrender.apply(manifests=create_config_map(PROXY="own"), cluster=cluster)
    postrender.apply(manifests=POD_TEMPLATE, config=ENV_CONFIG, cluster=cluster)
    spec = get_live_object("podtemplate", "a", namespace)["template"]["spec"]
    assert spec["containers"][0]["env"] == create_env(OTHER="corp")


def test_deploy_with_account_keeps_live_pull_secrets_unless_it_removes_them(helm, namespace, tmp_path):
    files = {"Chart.yaml": {"apiVersion": "v2", "name": "shop", "version": "1.0.0"}, "templates/a.yaml": POD_TEMPLATE}
    chart = write_files(tmp_path / "shop", files)
    release = postrender.Release("web", chart, PULL_SECRET_CONFIG, cluster=postrender.Cluster(namespace))

    def deploy_account(**fields):
        write_files(chart, {"templates/b.yaml": create_account(**fields)})
        release.deploy()
        spec = get_live_object("podtemplate", "a", namespace)["template"]["spec"]
        return [item["name"] for item in spec.get("imagePullSecrets", ())]

    assert deploy_account(imagePullSecrets=[{"name": "chart"}]) == []
    assert deploy_account() == ["corp"]
    run_command("kubectl", "patch", "sa", "default", "-n", namespace, '--patch={"imagePullSecrets": [{"name": "own"}]}')
    assert deploy_account() == ["own", "corp"]


def test_deploy_to_absent_namespace_applies_default(namespace, tmp_path):
    chart = {"Chart.yaml": {"apiVersion": "v2", "name": "shop", "version": "1.0.0"}, "templates/a.yaml": POD_TEMPLATE}
    cluster = postrender.Cluster(namespace)
    postrender.Release("web", write_files(tmp_path / "shop", chart), PULL_SECRET_CONFIG, cluster=cluster).deploy()
    spec = get_live_object("podtemplate", "a", namespace)["template"]["spec"]
    assert spec["imagePullSecrets"] == [{"name": "corp"}]


@pytest.mark.parametrize(
    ("annotations", "expected_env"),
    [({}, create_env(PROXY="corp", OTHER="corp")), ({"helm.sh/resource-policy": "keep"}, create_env(OTHER="corp"))],
    ids=["deleted", "kept"],
)
def test_deploy_that_drops_object_reads_it_only_if_helm_keeps_it(helm, namespace, tmp_path, annotations, expected_env):
    metadata = {"name": "a", "annotations": annotations}
    config_map = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"PROXY": "own"}}
    files = {"Chart.yaml": {"apiVersion": "v2", "name": "shop", "version": "1.0.0"}, "templates/a.yaml": POD_TEMPLATE}
    chart = write_files(tmp_path / "shop", files | {"templates/b.yaml": config_map})
    release = postrender.Release("web", chart, ENV_CONFIG, cluster=postrender.Cluster(namespace))
    release.deploy()
    (chart / "templates" / "b.yaml").unlink()
    release.deploy(on_warning=lambda _: None)
    assert get_live_object("podtemplate", "a", namespace)["template"]["spec"]["containers"][0]["env"] == expected_env


def test_forbidden_lookup_of_outside_object_fails(namespace, monkeypatch):
    monkeypatch.setenv("HELM_KUBEASUSER", "nobody")
    with pytest.raises(postrender.PostrenderError, match=r"must not override ConfigMap a .*forbidden"):
        postrender.apply(manifests=POD_TEMPLATE, config=ENV_CONFIG, cluster=postrender.Cluster(namespace))
