"""The warnings about the security settings that `deploy PATH` does not enforce."""

import pytest

from tests.support import (
    CHART,
    COMMAND,
    create_flux_object,
    create_helm_release,
    get_cli_error,
    get_live_object,
    only_helm_4,
    run_cli,
    run_command,
)
from tests.support.charts import reference_source_chart
from tests.support.repositories import create_flux_kustomization, create_working_tree

pytestmark = only_helm_4
DEPLOY = ("deploy", f"--chart={CHART}")
VERIFY = {"verify": {"provider": "cosign"}}
OCI_CHART = {"chartRef": {"kind": "OCIRepository", "name": "charts"}}


@pytest.fixture(autouse=True)
def create_namespace(helm, namespace):
    run_command("kubectl", "create", "namespace", namespace)


@pytest.mark.parametrize(
    ("spec", "source_kind", "expected_field"),
    [
        ({"serviceAccountName": "deployer"}, "Bucket", "spec.serviceAccountName"),
        ({"chart": reference_source_chart("HelmRepository", **VERIFY)}, "Bucket", "spec.chart.spec.verify"),
        ({"chart": reference_source_chart("GitRepository")}, "GitRepository", "charts: spec.verify"),
        ({"chartRef": {"kind": "HelmChart", "name": "charts"}}, "HelmChart", "charts: spec.verify"),
        (OCI_CHART, "OCIRepository", "charts: spec.verify"),
    ],
)
def test_strict_deploy_with_security_setting_changes_nothing(namespace, spec, source_kind, expected_field):
    manifests = create_helm_release("first", namespace=namespace) + create_helm_release(namespace=namespace, **spec)
    manifests += create_flux_object(source_kind, "charts", namespace, **VERIFY)
    assert f"{expected_field} is ignored" in get_cli_error(*DEPLOY, "-", "--strict", stdin=manifests)
    assert not get_live_object("configmap", "first", namespace)


def test_deploy_with_shared_verified_source_warns_once(namespace):
    manifests = "".join(create_helm_release(name, namespace=namespace, **OCI_CHART) for name in "ab")
    manifests += create_flux_object("OCIRepository", "charts", namespace, **VERIFY)
    assert run_command(*COMMAND, *DEPLOY, "-", stdin=manifests).stderr.count("spec.verify is ignored") == 1


def test_deploy_with_verified_source_of_kustomization_warns(namespace, tmp_path):
    source = create_flux_object("GitRepository", "flux-system", "flux-system", verify={"mode": "HEAD"})
    files = {
        "entry/sync.yaml": source + create_flux_kustomization("apps", "apps"),
        "apps/web.yaml": create_helm_release(namespace=namespace),
    }
    create_working_tree(tmp_path, files)
    assert "flux-system: spec.verify is ignored" in get_cli_error(*DEPLOY, "entry", "--strict", "--dry-run")


def test_strict_deploy_with_settings_of_suspended_release_succeeds(namespace):
    manifests = create_helm_release(namespace=namespace, suspend=True, serviceAccountName="deployer", **OCI_CHART)
    manifests += create_flux_object("OCIRepository", "charts", namespace, **VERIFY)
    assert "skipped" in run_cli(*DEPLOY, "-", "--strict", stdin=manifests)
