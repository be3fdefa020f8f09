"""A deploy that omits an option of the previous revision, and the options of the library's dry runs."""

import json

import pytest

import postrender
from tests.support import create_config_map, get_cli_error, get_live_object, run_cli, run_command, write_files

CHART_METADATA = {"apiVersion": "v2", "name": "shop", "version": "1.0.0"}
COMMAND_OPTION = "--pipe-through=sed s/plain/injected/"


@pytest.fixture
def deploy_arguments(namespace, tmp_path):
    files = {"shop/Chart.yaml": CHART_METADATA, "shop/templates/a.yaml": create_config_map(key="plain ${WORD}")}
    write_files(tmp_path, files | {"config.yaml": {"commonAnnotations": {"team": "shop"}}})
    return "deploy", "web", "./shop", "-n", namespace, "-f", "config.yaml"


@pytest.mark.parametrize(
    ("option", "override", "expected_value"),
    [(COMMAND_OPTION, "--no-pipe-through", "injected ${WORD}"), ("--var=WORD=a", "--no-substitute", "plain a")],
)
def test_upgrade_with_config_that_omits_option_needs_override(
    deploy_arguments, namespace, option, override, expected_value
):
    for _ in range(2):
        run_cli(*deploy_arguments, option)
    assert override in get_cli_error(*deploy_arguments)
    assert get_live_object("configmap", "a", namespace)["data"] == {"key": expected_value}
    run_cli(*deploy_arguments, override)
    assert "revision 4" in run_cli(*deploy_arguments)


def test_upgrade_that_moves_variables_into_config_succeeds(deploy_arguments, tmp_path):
    run_cli(*deploy_arguments, "--var=WORD=a")
    write_files(tmp_path, {"config.yaml": {"substitute": {"WORD": "a"}}})
    assert "revision 2" in run_cli(*deploy_arguments)


def test_library_upgrade_that_omits_command_needs_override(deploy_arguments, namespace):
    run_cli(*deploy_arguments, COMMAND_OPTION)
    release = postrender.Release("web", "./shop", "config.yaml", cluster=postrender.Cluster(namespace))
    with pytest.raises(postrender.PostrenderError, match="revision 1 was post-rendered with --pipe-through"):
        release.diff()
    assert release.deploy(no_pipe_through=True).revision == 2


def create_suspended_job(pool):
    spec = {"containers": [{"name": "a", "image": "a"}], "restartPolicy": "Never", "nodeSelector": {"pool": pool}}
    job_spec = {"suspend": True, "template": {"spec": spec}}
    return json.dumps({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "a"}, "spec": job_spec})


def test_apply_dry_run_risk_follows_kube_version(namespace):
    run_command("kubectl", "create", "namespace", namespace)
    options = {"cluster": postrender.Cluster(namespace)}
    postrender.apply(manifests=create_suspended_job("a"), **options)
    assert "ever started" in postrender.diff_apply(manifests=create_suspended_job("b"), **options)
    assert "Risks" not in postrender.diff_apply(manifests=create_suspended_job("b"), kube_version="1.36", **options)


def test_deploy_dry_run_risk_follows_kube_version(namespace, tmp_path):
    job = create_suspended_job("{{ .Values.pool }}")
    chart = write_files(tmp_path / "shop", {"Chart.yaml": CHART_METADATA, "templates/a.yaml": job})
    options = {"cluster": postrender.Cluster(namespace)}
    run_command("helm", "install", "web", chart, "-n", namespace, "--create-namespace", "--set=pool=a")
    assert "ever started" in postrender.Release("web", chart, **options).diff("pool=b", show_secrets=True)
    assert "Risks" not in postrender.Release("web", chart, kube_version="1.36", **options).diff(
        "pool=b", show_secrets=True
    )
