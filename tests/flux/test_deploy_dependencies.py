"""A `dependsOn` that names a HelmRelease outside the deploy, against a real API server."""

import pytest

from tests.support import (
    CHART,
    COMMAND,
    create_helm_release,
    get_cli_error,
    get_live_object,
    only_helm_4,
    run_cli,
    run_command,
    write_files,
)
from tests.support.repositories import create_working_tree

pytestmark = only_helm_4
DEPLOY = ("deploy", f"--chart={CHART}")


@pytest.fixture
def create_release(helm, namespace):
    run_command("kubectl", "create", "namespace", namespace)
    return lambda name, **spec: create_helm_release(name, namespace=namespace, **spec)


@pytest.mark.parametrize("flags", [(), ("--dry-run",), ("--release=web",)])
def test_deploy_misspelled_dependency_fails_before_any_change(create_release, namespace, flags):
    manifests = create_release("database") + create_release("web", dependsOn=[{"name": "databse"}])
    message = get_cli_error(*DEPLOY, "-", *flags, stdin=manifests)
    assert f"{namespace}/databse is neither in the given paths nor installed" in message
    assert "did you mean 'database'?" in message
    assert not get_live_object("configmap", "database", namespace)


def test_deploy_dependency_in_wrong_namespace_fails(create_release, namespace, tmp_path):
    files = {
        "apps/web.yaml": create_release("web", dependsOn=[{"name": "database"}]),
        "apps/database.yaml": create_helm_release("database", namespace=None),
    }
    create_working_tree(tmp_path, files)
    assert "there is one in the namespace default" in get_cli_error(*DEPLOY, "apps")


@pytest.mark.parametrize("spec", [{}, {"releaseName": "renamed"}])
def test_deploy_installed_dependency_succeeds_without_warning(create_release, spec):
    run_cli(*DEPLOY, "-", stdin=create_release("database", **spec))
    manifests = create_release("web", dependsOn=[{"name": "database"}])
    assert "web installed" in run_cli(*DEPLOY, "-", "--strict", stdin=manifests)


def test_deploy_dependency_excluded_by_release_option_warns(create_release):
    manifests = create_release("database") + create_release("web", dependsOn=[{"name": "database"}])
    result = run_command(*COMMAND, *DEPLOY, "-", "--release=web", stdin=manifests)
    assert "database is not installed, and --release excludes it" in result.stderr


def test_deploy_dependency_elsewhere_in_checkout_warns(create_release, tmp_path):
    files = {
        "apps/web.yaml": create_release("web", dependsOn=[{"name": "database"}]),
        "infra/database.yaml": create_release("database"),
        "infra/invalid.yaml": "kind: HelmRelease\n{{ template }}: [",
    }
    create_working_tree(tmp_path, files)
    assert "outside the given paths, in infra/database.yaml" in run_command(*COMMAND, *DEPLOY, "apps").stderr


def test_deploy_dependency_in_unreadable_namespace_warns(create_release, tmp_path):
    write_files(tmp_path, {"web.yaml": create_release("web", dependsOn=[{"name": "database", "namespace": "infra"}])})
    result = run_command(*COMMAND, *DEPLOY, "web.yaml", "--kube-context=unprivileged", check=False)
    assert "infra/database is not part of this deploy" in result.stderr


def test_deploy_suspended_release_with_absent_dependency_is_skipped(create_release):
    manifests = create_release("web", suspend=True, dependsOn=[{"name": "absent"}])
    assert "skipped: it is suspended" in run_cli(*DEPLOY, "-", "--strict", stdin=manifests)
