"""Placeholders in a run with no variable declared."""

import base64
from pathlib import Path

import pytest
import yaml

from tests.support import (
    create_config_map,
    get_cli_error,
    get_live_object,
    get_render_error,
    load_objects,
    require_programs,
    run_cli,
    run_command,
    write_files,
)

POD = "apiVersion: v1\nkind: Pod\nmetadata: {name: web}\nspec:\n  containers:\n  - name: web\n    image: web:1\n"
TAG_CONFIG = {"images": [{"name": "web", "newTag": "${TAG}"}]}
DOCUMENT = "user: app\npassword: ${PASSWORD}\n"


def format_secret(**fields):
    return yaml.safe_dump({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "login"}, **fields})


def encode_base64(text):
    return base64.b64encode(text.encode()).decode()


def run_filter(config, stdin, *arguments, runner=run_cli):
    write_files(Path(), {"postrender.yaml": config})
    return runner(*arguments, stdin=stdin)


@pytest.mark.parametrize(
    "config",
    [
        TAG_CONFIG,
        {"commonAnnotations": {"version": "${TAG:-1}"}},
        {"secretGenerator": [{"name": "a", "literals": ["b=${TAG}"]}]},
        {"configMapGenerator": [{"name": "a", "literals": ["b=${TAG}"]}]},
        {"pods": [{"containers": [{"merge": {"args": ["--tag=${TAG}"]}}]}]},
    ],
)
def test_filter_plain_value_from_config_is_rejected(config):
    assert "${TAG} at /" in run_filter(config, POD, runner=get_cli_error)


@pytest.mark.parametrize(
    "fields", ['data:\n  b: "\\x24{TAG}"', 'data:\n  b: "$\\\n    {TAG}"', "data:\n  ${TAG}: b", "list:\n- - ${TAG}"]
)
def test_filter_escaped_or_nested_placeholder_in_added_resource_is_rejected(fields):
    write_files(Path(), {"added.yaml": f"apiVersion: example.com/v1\nkind: Widget\nmetadata:\n  name: a\n{fields}\n"})
    assert "${TAG} at /" in run_filter({"resources": ["added.yaml"]}, POD, runner=get_cli_error)


def test_filter_no_substitute_keeps_placeholder():
    assert "web:${TAG}" in run_filter(TAG_CONFIG, POD, "--no-substitute")


def test_filter_name_that_chart_also_uses_is_rejected():
    message = run_filter(TAG_CONFIG, POD + "    args: ['${TAG}']\n", runner=get_cli_error)
    assert "${TAG} at /spec/containers/0/image" in message
    assert "args" not in message


def test_filter_chart_placeholder_that_patch_moves_is_kept():
    patch = [{"op": "add", "path": "/spec/containers/0/args/0", "value": "first"}]
    output = run_filter({"patches": [{"target": {"kind": "Pod"}, "patch": patch}]}, POD + "    args: ['${TAG}']\n")
    assert load_objects(output)[0]["spec"]["containers"][0]["args"] == ["first", "${TAG}"]


def test_filter_script_from_config_is_kept():
    patch = {"spec": {"containers": [{"name": "web", "args": ["echo ${HOME}"]}]}}
    output = run_filter({"patches": [{"target": {"kind": "Pod"}, "patch": patch}]}, POD + "    command: [sh, -c]\n")
    assert "echo ${HOME}" in output


def test_filter_plain_value_into_embedded_document_is_rejected():
    patch = [{"op": "replace", "path": "/data/app.yaml/password", "value": "${PASSWORD}"}]
    stdin = create_config_map(**{"app.yaml": "user: ${USER}\npassword: old\n"})
    message = run_filter({"patches": [{"target": {"name": "a"}, "patch": patch}]}, stdin, runner=get_cli_error)
    assert "${PASSWORD} at /data/app.yaml" in message
    assert "USER" not in message


def test_filter_multiline_string_data_from_config_is_rejected(tmp_path):
    write_files(tmp_path, {"login.yaml": format_secret(stringData={"app.yaml": DOCUMENT})})
    assert "${PASSWORD}" in run_filter({"resources": ["login.yaml"]}, POD, runner=get_cli_error)


def test_filter_secret_generator_file_is_kept(tmp_path):
    write_files(tmp_path, {"app.yaml": DOCUMENT})
    output = run_filter({"secretGenerator": [{"name": "a", "files": ["app.yaml"]}]}, POD)
    assert load_objects(output)[1]["data"] == {"app.yaml": encode_base64(DOCUMENT)}


def test_filter_helm_charts_reports_only_inline_values(tmp_path):
    require_programs("helm")
    chart = {
        "charts/a/Chart.yaml": {"apiVersion": "v2", "name": "a", "version": "1.0.0"},
        "charts/a/templates/a.yaml": create_config_map(chart="${CHART}", tag="{{ .Values.tag }}"),
    }
    write_files(tmp_path, chart)
    config = {"helmCharts": [{"name": "a", "releaseName": "a", "valuesInline": {"tag": "${TAG}"}}]}
    message = run_filter(config, POD, "--enable-helm", runner=get_cli_error)
    assert "${TAG} at /data/tag" in message
    assert "CHART" not in message


def test_library_render_plain_value_from_config_is_rejected():
    assert "${TAG} at /spec/containers/0/image" in get_render_error(POD, TAG_CONFIG)


def test_filter_variables_of_component_do_not_cover_includer(tmp_path):
    component = {"kind": "Component", "substitute": {"A": "b"}, "commonAnnotations": {"escaped": "$${KEPT}"}}
    write_files(tmp_path, {"baseline/kustomization.yaml": component})
    message = run_filter({"components": ["baseline"], **TAG_CONFIG}, POD, runner=get_cli_error)
    assert "${TAG}" in message
    assert "KEPT" not in message


def test_apply_variables_of_component_do_not_cover_input(tmp_path):
    component = {"kind": "Component", "substitute": {"A": "b"}}
    write_files(tmp_path, {"baseline/kustomization.yaml": component, "config.yaml": {"components": ["baseline"]}})
    assert "${PASSWORD}" in get_cli_error("apply", "-f", "config.yaml", stdin=format_secret(stringData={"a": DOCUMENT}))


def test_build_keeps_placeholder(tmp_path):
    write_files(tmp_path, {"pod.yaml": POD, "kustomization.yaml": {"resources": ["pod.yaml"], **TAG_CONFIG}})
    assert "web:${TAG}" in run_cli("build")


@pytest.mark.parametrize(
    "fields",
    [
        {"stringData": {"a": DOCUMENT}},
        {"stringData": {"a": '{"password": "${PASSWORD}"}'}},
        {"data": {"a": encode_base64(DOCUMENT)}},
    ],
)
def test_apply_placeholder_anywhere_in_secret_is_rejected(fields):
    assert "Secret login: ${PASSWORD} at /" in get_cli_error("apply", stdin=format_secret(**fields))


def test_apply_declared_variable_in_base64_is_rejected():
    stdin = format_secret(data={"a": encode_base64(DOCUMENT)})
    assert "not replaced inside base64" in get_cli_error("apply", "--var=PASSWORD=a", stdin=stdin)


def test_apply_no_substitute_keeps_secret_and_delete_needs_no_variable(namespace):
    run_command("kubectl", "create", "namespace", namespace)
    stdin = format_secret(stringData={"a": DOCUMENT})
    run_cli("apply", "-n", namespace, "--no-substitute", stdin=stdin)
    assert get_live_object("secret", "login", namespace)["data"] == {"a": encode_base64(DOCUMENT)}
    assert run_cli("delete", "-n", namespace, stdin=stdin) == "secret/login deleted\n"
