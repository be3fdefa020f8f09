"""`apply` and `delete` with `--template-values`."""

import pytest

import postrender
from postrender.cluster.template_values import TemplateValues
from postrender.yamltree import tree
from tests.support import get_cli_error, get_live_object, run_cli, run_command, write_files

TEMPLATE = """{{- range .zones }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ . }}
data:
  notes: |
{{ multiLineIndent 4 $.notes }}
{{- end }}
"""
VALUES = {"zones": ["north", "south"], "notes": "first\nsecond"}


def render_roots(template, **values):
    resources = TemplateValues(values, "values.yaml").render_manifests(template, "a.yaml")
    return [tree.to_python(resource.root) for resource in resources]


def test_apply_and_delete_render_each_file(namespace, tmp_path):
    run_command("kubectl", "create", "namespace", namespace)
    write_files(tmp_path, {"manifests/a.yaml": TEMPLATE, "values.yaml": 'zones: [north, south]\nnotes: "a\\nb"\n'})
    run_cli("apply", tmp_path / "manifests", "-n", namespace, "--template-values", tmp_path / "values.yaml")
    assert get_live_object("configmap", "south", namespace)["data"] == {"notes": "a\nb\n"}
    cluster = postrender.Cluster(namespace=namespace)
    outcomes = postrender.delete(manifests=TEMPLATE, template_values=VALUES, cluster=cluster)
    assert sorted(map(str, outcomes)) == ["configmap/north deleted", "configmap/south deleted"]


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ("zones: [a]", "a.yaml:9: the key 'notes' is missing"),
        ("[a]", "the values must be a mapping"),
        ("a: b\n---\nc: d\n", "one YAML document"),
        ("notes: ENC[AES256_GCM,data:YQ==]", "encrypted with SOPS, at /notes"),
    ],
)
def test_apply_invalid_values_fail(tmp_path, values, expected):
    write_files(tmp_path, {"a.yaml": TEMPLATE, "values.yaml": values})
    assert expected in get_cli_error("apply", tmp_path / "a.yaml", "--template-values", tmp_path / "values.yaml")


def test_template_with_bom_and_crlf_gives_same_objects():
    assert render_roots("\ufeff" + TEMPLATE.replace("\n", "\r\n"), **VALUES) == render_roots(TEMPLATE, **VALUES)


def test_invalid_output_error_omits_value():
    with pytest.raises(postrender.PostrenderError, match=r"a.yaml \(rendered\):3: the output is not") as caught:
        render_roots("kind: Secret\nmetadata: {name: a}\nstringData: {a: {{ .password }} }\n", password="*hunter2")
    assert "hunter2" not in str(caught.value)


def test_integer_printed_with_exponent_warns():
    with pytest.warns(postrender.PostrenderWarning, match="the number at /account in values.yaml"):
        render_roots("kind: A\nmetadata: {name: a}\nid: {{ quote .account }}\n", account=123456789012)


def test_decrypt_option_decrypts_values_file(namespace, encrypt_file, tmp_path):
    run_command("kubectl", "create", "namespace", namespace)
    encrypt_file("values.yaml", "zones: [north]\nnotes: hunter2\n")
    cluster = postrender.Cluster(namespace=namespace)
    postrender.apply(manifests=TEMPLATE, template_values=tmp_path / "values.yaml", decrypt=True, cluster=cluster)
    assert get_live_object("configmap", "north", namespace)["data"] == {"notes": "hunter2\n"}
