"""Helm's validation on the client, which a deploy skips only where it has no effect."""

import json
from pathlib import Path

import pytest

import postrender
from postrender.manifest import stream
from postrender.release import client_validation
from postrender.release.client_validation import NO_VALIDATION_FLAG, needs_client_validation
from postrender.tools.api_session import ApiSession
from postrender.tools.kubectl import get_api_session, open_api_session
from scripts.dry_run_changes import create_crd, create_object
from tests.support import get_cli_error, get_live_object, run_cli, run_command, write_files
from tests.support.wrappers import wrap_program

CONFIG_MAP = create_object("v1", "ConfigMap", "a", data={"key": "1"})
INVALID_LIST = {"apiVersion": "v1", "kind": "List", "items": [{**CONFIG_MAP, "unknown": 1}]}


def write_chart(directory, template):
    files = {"c/Chart.yaml": "{apiVersion: v2, name: c, version: 1.0.0}", "c/templates/a.yaml": template}
    write_files(directory, {**files, "config.yaml": {"commonAnnotations": {"a": "b"}}})


def parse_resources(body):
    return stream.parse_stream(json.dumps(body), "test").resources


@pytest.fixture
def session(namespace):
    with open_api_session(postrender.Cluster()):
        yield get_api_session(postrender.Cluster())


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (CONFIG_MAP, False),
        (create_object("apps/v1", "Deployment", "a"), False),
        (INVALID_LIST, True),
        (create_object("v1", "Binding", "a"), True),
        (create_object("absent.example.com/v1", "Gear", "a"), True),
        ({"kind": "ConfigMap", "metadata": {"name": "a"}}, True),
    ],
    ids=["core", "apps", "list", "no-patch-verb", "unknown-kind", "no-api-version"],
)
def test_needs_client_validation_by_kind(session, body, expected):
    assert needs_client_validation(parse_resources(body), session) is expected


def test_needs_client_validation_without_server_or_with_old_server(session, monkeypatch):
    assert needs_client_validation(parse_resources(CONFIG_MAP), ApiSession(None))
    monkeypatch.setattr(client_validation, "_MIN_SERVER_VERSION", (2, 0))
    assert needs_client_validation(parse_resources(CONFIG_MAP), session)


def test_needs_client_validation_of_installed_custom_resource_is_false(session, namespace):
    group = f"{namespace}.example.com"
    postrender.apply(manifests=json.dumps(create_crd(group)))
    wait_script = 'until kubectl get --raw="$0"; do sleep 0.1; done'
    run_command("timeout", "60", "sh", "-c", wait_script, f"/openapi/v3/apis/{group}/v1")
    assert not needs_client_validation(parse_resources(create_object(f"{group}/v1", "Gear", "a")), session)


@pytest.mark.parametrize("fields", [{"unknown": 1}, {"data": ["a"]}, {"immutable": "yes"}])
def test_helm_has_same_outcome_with_and_without_validation(helm, namespace, tmp_path, fields):
    write_chart(tmp_path, json.dumps({**CONFIG_MAP, **fields}))
    run_command("kubectl", "create", "namespace", namespace)

    def run_install(*flags):
        process = run_command(helm, "install", "web", "./c", "-n", namespace, *flags, check=False)
        is_created = bool(get_live_object("configmap", "a", namespace))
        run_command(helm, "uninstall", "web", "-n", namespace)  # It fails if the validation prevented the record.
        return process.returncode, is_created, "unknown" in process.stderr

    assert run_install() == run_install(NO_VALIDATION_FLAG)


def test_deploy_of_built_in_kind_skips_validation(helm, namespace, tmp_path):
    write_chart(tmp_path, json.dumps(CONFIG_MAP))
    env = {"HELM_BIN": wrap_program(tmp_path, helm, 'case "$*" in *--wait*) echo "$*" >arguments;; esac')}
    run_cli("deploy", "web", "./c", "-n", namespace, "-f", "config.yaml", env=env)
    assert NO_VALIDATION_FLAG in Path("arguments").read_text().split()


@pytest.mark.parametrize("flags", [(), ("--dry-run",)])
def test_deploy_of_invalid_list_fails_in_validation(helm, namespace, tmp_path, flags):
    write_chart(tmp_path, json.dumps(INVALID_LIST))
    assert "error validating data" in get_cli_error("deploy", "web", "./c", "-n", namespace, *flags)
    assert not get_live_object("configmap", "a", namespace)


def test_deploy_whose_real_render_needs_validation_is_validated(helm, namespace, tmp_path):
    """The namespace is created between the dry run and the real run."""
    condition = '{{ if lookup "v1" "Namespace" "" .Release.Namespace }}'
    binding = create_object("v1", "Binding", "a", unknown=1)
    write_chart(tmp_path, f"{json.dumps(CONFIG_MAP)}\n---\n{condition}\n{json.dumps(binding)}\n{{{{ end }}}}\n")
    assert "error validating data" in get_cli_error("deploy", "web", "./c", "-n", namespace, "-fconfig.yaml")
    assert not get_live_object("configmap", "a", namespace)


def test_install_that_renders_resource_once_its_crd_exists_succeeds(helm, namespace, tmp_path):
    group = f"{namespace}.example.com"
    gear = json.dumps(create_object(f"{group}/v1", "Gear", "g"))
    condition = f'{{{{ if .Capabilities.APIVersions.Has "{group}/v1" }}}}'
    write_chart(tmp_path, f"{json.dumps(CONFIG_MAP)}\n---\n{condition}\n{gear}\n{{{{ end }}}}\n")
    write_files(tmp_path, {"c/crds/gear.yaml": create_crd(group)})
    assert "installed (revision 1)" in run_cli("deploy", "web", "./c", "-n", namespace, "-fconfig.yaml")
    assert get_live_object(f"gear.{group}", "g", namespace)
