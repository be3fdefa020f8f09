"""Real-world streams: with the output of `helm pull`, with Lists, or without a final newline."""

import json

import pytest

import postrender
from tests.support import (
    create_config_map,
    get_render_error,
    load_objects,
    parse_with_kubectl,
    render_text,
    require_programs,
    run_command,
    write_files,
)

PULL_OUTPUT = f"Pulled: example.com/charts/web:1.0.0\nDigest: sha256:{'ab' * 32}\n"
LABEL_CONFIG = {"labels": [{"pairs": {"a": "b"}}]}
UNTERMINATED_BLOCK_SCALARS = ["|\n    word", ">\n    two\n    words", "|+\n    word\n  ", "|\n    word\n# End"]


def create_secret(value):
    return f"apiVersion: v1\nkind: Secret\nmetadata: {{name: a}}\nstringData:\n  k: {value}"


@pytest.mark.parametrize("note", ["", "example.com/web:1.0_b contains an underscore.\n\nOCI artifact references.\n"])
def test_stream_helm_pull_output_is_removed(note):
    first, second = (f"---\n{create_config_map(name)}" for name in "ab")
    assert render_text(f"{PULL_OUTPUT}{note}{first}{PULL_OUTPUT}{note}{second}", {}) == first + second


def test_error_after_pull_output_has_original_line_number():
    assert "helm-output.yaml:4: the document has no `kind`" in get_render_error(f"{PULL_OUTPUT}---\na: b\n", {})


@pytest.mark.parametrize("invalid_value", ["{{ .Values.a }}", "!!int abc"])
def test_error_in_lazy_entry_has_location(invalid_value):
    manifests = f"{create_config_map()}---\nkind: Pod\nmetadata:\n  labels:\n    a: {invalid_value}\n  name: p\n"
    assert "helm-output.yaml:10: Pod p: " in get_render_error(manifests, LABEL_CONFIG)


def test_list_expansion_repeats_only_source_comment():
    items = "".join(f"- {{kind: Pod, metadata: {{name: p{index}}}}}\n" for index in range(3))
    result = render_text(
        f"---\n# Source: web/templates/all.yaml\n# A licence.\nkind: List\nitems:\n{items}", LABEL_CONFIG
    )
    assert (result.count("# Source: web/templates/all.yaml\n"), result.count("# A licence.")) == (3, 1)
    assert len(load_objects(result)) == 3


@pytest.mark.parametrize("block_scalar", UNTERMINATED_BLOCK_SCALARS)
@pytest.mark.parametrize("extra_fields", ["", "namespace: shop"])
def test_build_unterminated_block_scalar_matches_kustomize(block_scalar, extra_fields, tmp_path):
    require_programs("kustomize")
    text = create_secret(block_scalar)
    write_files(
        tmp_path,
        {"kustomization.yaml": f"resources: [a.yaml, z.yaml]\n{extra_fields}", "z.yaml": text.replace("a}", "z}")},
    )
    (tmp_path / "a.yaml").write_text(text)
    assert parse_with_kubectl(postrender.build(".")) == parse_with_kubectl(run_command("kustomize", "build").stdout)


@pytest.mark.parametrize("block_scalar", UNTERMINATED_BLOCK_SCALARS)
def test_render_unterminated_block_scalar_matches_kubectl(block_scalar):
    text = create_secret(block_scalar)
    result = postrender.render(text, {"namespace": "a"})
    assert parse_with_kubectl(result)[0]["stringData"] == parse_with_kubectl(text)[0]["stringData"]


@pytest.mark.parametrize("config", [{"patches": []}, {"namePrefix": "a-"}])
def test_stream_json_surrogate_pair_is_decoded(config):
    data = {"face": "\U0001f600\U0001f600", "escaped": "\\ud83d\\ude00"}
    manifests = json.dumps({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}, "data": data})
    assert load_objects(render_text(manifests, config))[0]["data"] == data
