"""Credentials in the errors and dry runs of `deploy`, with both Helms and a real API server."""

from base64 import b64encode

import pytest
import yaml

from tests.support import COMMAND, create_helm_release, run_cli, run_command, write_files

CONFIG_MAP_HEADER = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: app\n"


def create_command(directory, template):
    write_files(
        directory, {"c/Chart.yaml": "{apiVersion: v2, name: c, version: 1.0.0}", "c/templates/a.yaml": template}
    )
    return ("deploy", "-", "--chart", directory / "c")


def format_release(namespace, secret_values, **values):
    secret = {"kind": "Secret", "metadata": {"name": "s"}, "stringData": {"values.yaml": yaml.safe_dump(secret_values)}}
    spec = {"values": values, "valuesFrom": [{"kind": "Secret", "name": "s"}], "install": {"createNamespace": True}}
    return create_helm_release(namespace=namespace, **spec) + yaml.safe_dump(secret, explicit_start=True)


@pytest.mark.parametrize(
    ("template", "options", "expected"),
    [
        ('{{ fail (printf "key %s is too short" (b64dec .Values.word)) }}', [], "key *** is too short"),
        ('{{ fail (printf "key %s is too short" (b64dec .Values.word)) }}', ["--dry-run"], "key *** is too short"),
        (CONFIG_MAP_HEADER + "  labels: {a: {{ b64dec .Values.word | quote }}}\n", [], "Invalid value"),
    ],
)
def test_deploy_error_omits_decoded_secret_value(template, options, expected, helm, namespace, tmp_path):
    manifests = format_release(namespace, {"word": b64encode(b"quince!jam").decode()})
    process = run_command(*COMMAND, *create_command(tmp_path, template), *options, stdin=manifests, check=False)
    assert expected in process.stderr
    assert "quince" not in process.stdout + process.stderr


def test_dry_run_omits_inline_password_in_url(helm, namespace, tmp_path):
    command = create_command(
        tmp_path, CONFIG_MAP_HEADER + "data: {url: 'db://a:{{ .Values.password }}@db', size: small}\n"
    )
    report = run_cli(*command, "--dry-run", stdin=format_release(namespace, {}, password="fig"))
    assert "url: ***" in report
    assert "size: small" in report


def test_dry_run_omits_old_and_new_mapping_keys_from_secret(helm, namespace, tmp_path):
    command = create_command(tmp_path, CONFIG_MAP_HEADER + "data: {{ toJson .Values.users }}\n")
    run_cli(*command, stdin=format_release(namespace, {"users": {"quince": "a"}}))
    report = run_cli(*command, "--dry-run", stdin=format_release(namespace, {"users": {"medlar": "a"}}))
    assert "~ ConfigMap" in report
    assert "quince" not in report
    assert "medlar" not in report


def test_dry_run_omits_deployed_password_that_is_removed(helm, namespace, tmp_path):
    template = (
        CONFIG_MAP_HEADER + "data:\n  size: small\n  {{ with .Values.password }}url: 'db://a:{{ . }}@db'{{ end }}\n"
    )
    command = ("deploy", "app", create_command(tmp_path, template)[-1], "-n", namespace)
    run_cli(*command, "--set=password=fig")
    assert "- data.url: db://a:***@db" in run_cli(*command, "--set=password=", "--dry-run")
