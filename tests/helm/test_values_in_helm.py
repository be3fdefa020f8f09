"""The values that a chart gets, judged by the real Helms."""

import json

import pytest
import yaml

from postrender.core.errors import PostrenderWarning
from postrender.helm.client import Helm
from postrender.helm.values.layers import format_values, parse_values
from tests.support import COMMAND, load_objects, run_cli, run_command, write_files
from tests.support.wrappers import wrap_program

CHART = {"c/Chart.yaml": "{apiVersion: v2, name: c, version: 1.0.0}"}
TEMPLATE = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: {{ .Release.Name }}}\ndata:\n  got: {{ %s | quote }}\n"


def create_release(name, **spec):
    header = {"apiVersion": "helm.toolkit.fluxcd.io/v2", "kind": "HelmRelease", "metadata": {"name": name}}
    return yaml.safe_dump({**header, "spec": spec}, explicit_start=True)


@pytest.mark.filterwarnings("ignore:.*only the first YAML document")
@pytest.mark.parametrize(
    "text",
    [
        "on: 1\na: {y: 1, N: 2}\nb: [{Off: 1}]\nc: {'on': 1, \"y\": 2, !!str no: 3}\n",
        "0x10: a\n010: b\n1_000: c\n1.10: d\n1e6: e\n3.14159265358979: f\n.inf: g\n2001-01-01: h\n1.0: i\n1e-5: j\n",
        "a: &a {yes: 1}\nb: {<<: *a}\n",
        "a: |\n  text",
        "a: >\n  some\n  text",
        "a: |+\n  text\n  ",
        "a: |-\n  text",
        "a: {b: 1}\n---\na: {c: 2}\n",
        "# comment\n---\na: 1\n---\n",
        "---\n# comment\n---\na: 1\n",
        "",
    ],
)
def test_values_file_parses_as_in_helm(helm, tmp_path, text):
    write_files(tmp_path, {**CHART, "c/templates/a.yaml": TEMPLATE % "toJson .Values"})

    def render_values(values):
        return json.loads(
            load_objects(run_command(helm, "template", "./c", "--values=-", stdin=values).stdout)[0]["data"]["got"]
        )

    assert render_values(format_values(parse_values(text, "values", lambda: Helm().major))) == render_values(text)


def test_ignored_second_document_gives_warning():
    with pytest.warns(PostrenderWarning, match="v.yaml: only the first YAML document counts"):
        assert parse_values("a: 1\n---\nb: 2\n", "v.yaml") == {"a": 1}


def create_integer_release(kind, number, *target_paths):
    source = {"kind": kind, "metadata": {"name": "a"}, "stringData" if kind == "Secret" else "data": {"k": number}}
    entries = [{"kind": kind, "name": "a", "valuesKey": "k", "targetPath": path} for path in target_paths]
    return create_release("web", valuesFrom=entries) + yaml.safe_dump(source, explicit_start=True)


@pytest.mark.parametrize(
    ("kind", "number"),
    [("ConfigMap", "10485760"), ("Secret", "4711"), ("Secret", "-4711081542"), ("Secret", "9007199254740993")],
)
def test_target_path_integer_reaches_chart_as_integer(helm, tmp_path, kind, number):
    expression = 'printf "%T %v" (index .Values "a.b" 1) (index .Values "a.b" 1)'
    write_files(tmp_path, {**CHART, "c/templates/a.yaml": TEMPLATE % expression})
    env = {"HELM_BIN": wrap_program(tmp_path, helm, 'echo "$*" >>arguments')}
    result = run_command(
        *COMMAND, "template", "--chart=c", stdin=create_integer_release(kind, number, r"a\.b[1]"), env=env
    )
    assert [item["data"]["got"] for item in load_objects(result.stdout)] == [f"int64 {number}"]
    assert result.stderr == ""
    assert (f"={number}" in (tmp_path / "arguments").read_text()) == (kind == "ConfigMap")


def test_secret_integer_reaches_nested_subchart_and_satisfies_schema(helm, tmp_path):
    expression = 'printf "%T %T %T" .Values.global.pin (index .Values.items 0).pin .Values.other'
    files = {
        "c/values.schema.json": '{"properties": {"global": {"properties": {"pin": {"type": "integer"}}}}}',
        "c/charts/s/Chart.yaml": "{apiVersion: v2, name: s, version: 1.0.0}",
        "c/charts/s/charts/t/Chart.yaml": "{apiVersion: v2, name: t, version: 1.0.0}",
        "c/charts/s/charts/t/values.yaml": "other: 1",
        "c/charts/s/charts/t/templates/a/b.yaml": TEMPLATE % expression,
    }
    write_files(tmp_path, CHART | files)
    manifests = create_integer_release("Secret", "4711081542", "global.pin", "s.t.items[0].pin")
    assert load_objects(run_cli("template", "--chart=c", stdin=manifests))[0]["data"]["got"] == "int64 int64 float64"


def test_secret_integer_is_deployed_as_integer(helm, namespace, tmp_path):
    write_files(tmp_path, {**CHART, "c/templates/a.yaml": TEMPLATE % 'printf "%d" .Values.pin'})
    run_command("kubectl", "create", "namespace", namespace)
    run_cli("deploy", "-", "--chart=c", "-n", namespace, stdin=create_integer_release("Secret", "4711081542", "pin"))
    output = run_command("kubectl", "get", "configmaps", "-n", namespace, "--output=jsonpath={.items[*].data.got}")
    assert output.stdout == "4711081542"


def test_template_post_renders_each_release_separately(helm, tmp_path):
    write_files(tmp_path, {**CHART, "c/templates/a.yaml": TEMPLATE % "1"})
    post_renderer = {"patches": [{"target": {}, "patch": "[{op: replace, path: /metadata/name, value: made}]"}]}
    manifests = create_release("first") + create_release("second", postRenderers=[{"kustomize": post_renderer}])
    names = [item["metadata"]["name"] for item in load_objects(run_cli("template", "--chart=c", stdin=manifests))]
    assert [name.partition("-")[0] for name in names] == ["first", "made"]
