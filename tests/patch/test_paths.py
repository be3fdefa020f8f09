"""JSON patch paths beyond RFC 6901."""

import json
from base64 import b64encode
from textwrap import dedent

import pytest

from tests.support import create_config_map, get_render_error, load_objects, render_text

SPEC = {"l": [{"name": "a", "n": 1}, {"name": "b/c", "n": 1}], "m": {"*": 1}, "nothing": None}
INPUT = json.dumps({"kind": "X", "metadata": {"name": "a"}, "spec": SPEC})


def create_config(op, path, value=None, **extra_fields):
    return {"patches": [{"target": {}, "patch": [{"op": op, "path": path, "value": value, **extra_fields}]}]}


@pytest.mark.parametrize(
    ("operation", "expected_changes"),
    [
        (("add", "/spec/l/*/n", 2), {"l": [{"name": "a", "n": 2}, {"name": "b/c", "n": 2}]}),
        (("remove", "/spec/l/[name=a]"), {"l": [{"name": "b/c", "n": 1}]}),
        (("remove", "/spec/l/[name=b/c]"), {"l": [{"name": "a", "n": 1}]}),
        (("remove", "/spec/l/[name=b~1c]/n"), {"l": [{"name": "a", "n": 1}, {"name": "b/c"}]}),
        (("replace", "/spec/l/[n=1]", 0), {"l": [0, 0]}),
        (("remove", "/spec/l/*"), {"l": []}),
        (("test", "/spec/l/*/n", 1), {}),
        (("replace", "/spec/m/*", 2), {"m": {"*": 2}}),
        (("add", "/spec/new/k", 1), {"new": {"k": 1}}),
        (("add", "/spec/new/-", 1), {"new": [1]}),
        (("add", "/spec/nothing/0", 1), {"nothing": [1]}),
    ],
)
def test_extended_path_valid_changes_selected_nodes(operation, expected_changes):
    assert load_objects(render_text(INPUT, create_config(*operation)))[0]["spec"] == SPEC | expected_changes


@pytest.mark.parametrize(
    ("patch", "expected_message"),
    [
        (create_config("add", "/spec/l/[name=z]/n"), "no item matches [name=z]; the list has a, b/c"),
        (create_config("add", "/spce/new/k"), "there is no 'spce'; did you mean 'spec'?"),
        (create_config("replace", "/spec/new/k"), "there is no 'new'"),
        (create_config("add", "/spec/new/1"), "outside a list of 0"),
        (create_config("add", "/spec/new/*"), "there is no '*' in null"),
        (create_config("test", "/spec/l/*/name", "a"), "the test failed"),
        (create_config("copy", "/a", **{"from": "/spec/l/*"}), "must select exactly one value, not 2"),
        (create_config("add", "/metadata/name/k"), "does not contain one YAML or JSON"),
        (create_config("add", "spec.m/k"), "write a path as /spec/replicas or as spec.replicas"),
    ],
)
def test_extended_path_invalid_reports_cause(patch, expected_message):
    assert expected_message in get_render_error(INPUT, patch)


def edit_file(text, op, path, value=None):
    result = render_text(create_config_map(file=text), create_config(op, f"/data/file{path}", value))
    return load_objects(result)[0]["data"]["file"]


YAML = dedent("""\
    # Top.
    ---
    log:
        level: debug  # Why.
        file: '/var/log'
    flags: {a: True, b: ~, c: null, d: 0644, e: yes, f: 2024-01-02, g: 1.10}
    jobs:
      # The first.
      - name: one
      - name: two
    """)


@pytest.mark.parametrize(
    ("operation", "old", "new"),
    [
        (("replace", "/log/level", "error"), "debug", "error"),
        (("replace", "/log/level", "off"), "debug", '"off"'),
        (("add", "/log/keep", 7), "'/var/log'\n", "'/var/log'\n    keep: 7\n"),
        (("add", "/jobs/-", {"name": "new"}), "two\n", "two\n  - name: new\n"),
        (("remove", "/jobs/[name=two]"), "  - name: two\n", ""),
        (("test", "/flags/a", True), "", ""),
    ],
)
@pytest.mark.parametrize("convert_newlines", [str, str.rstrip, lambda text: text.replace("\n", "\r\n")])
def test_embedded_yaml_edit_preserves_other_text(operation, old, new, convert_newlines):
    assert edit_file(convert_newlines(YAML), *operation) == convert_newlines(YAML.replace(old, new))


@pytest.mark.parametrize(
    "text", ['{"z":{"a":1},"b":"é"}', '{"z": {"a": 1}, "b": [1.5, null]}\n', '{\n\t"z": {\n\t\t"a": 1\n\t}\n}\n']
)
def test_embedded_json_edit_preserves_formatting(text):
    assert edit_file(text, "replace", "/z/a", 2) == text.replace("1", "2", 1)


def test_embedded_json_edit_preserves_number_formats():
    text = '{"a":1.10,"b":1e3,"c":1E400,"d":12345678901234567890.5,"x":1}'
    assert edit_file(text, "replace", "/x", "y") == text.replace('"x":1', '"x":"y"')


@pytest.mark.parametrize(
    ("operation", "old", "new"),
    [
        (("remove", "/a/j"), "  j: 2\n", ""),
        (("replace", "/a", 1), "a:\n  k: 1\n  j: 2\n", "a: 1\n"),
        (("add", "/a/new", 1), "  j: 2\n", "  j: 2\n  new: 1\n"),
        (("add", "/b/-", "z"), "- x\n", "- x\n- z\n"),
        (("remove", "/c"), "c: |\n  # In a script.\n", ""),
    ],
)
def test_embedded_yaml_edit_keeps_comment_with_following_entry(operation, old, new):
    text = "a:\n  k: 1\n  j: 2\n\n# About b.\nb:\n- x\n# About c.\nc: |\n  # In a script.\nd: 1\n"
    assert edit_file(text, *operation) == text.replace(old, new)


def test_path_into_json_within_embedded_yaml_edits_inner_text():
    assert edit_file("inner: '{\"a\": 1}'\n", "replace", "/inner/a", 2) == "inner: '{\"a\": 2}'\n"


def test_embedded_yaml_edit_of_aliased_node_fails():
    assert "replace the whole string" in get_render_error(
        create_config_map(file="a: &a {k: 1}\nb: *a\n"), create_config("add", "/data/file/a/k", 2)
    )


@pytest.mark.parametrize(
    ("dotted", "pointer"),
    [
        ("spec.l[name=b/c].n", "/spec/l/[name=b~1c]/n"),
        ("spec.l[0].n", "/spec/l/0/n"),
        ("spec.l[*].n", "/spec/l/*/n"),
        ("spec.l[-]", "/spec/l/-"),
        ('spec.m["a.b/c"]', "/spec/m/a.b~1c"),
        ("spec", "/spec"),
    ],
)
def test_dotted_path_from_diff_equals_json_pointer(dotted, pointer):
    assert (
        render_text(INPUT, create_config("add", dotted, 2))
        == render_text(INPUT, create_config("add", pointer, 2))
        != INPUT
    )


def test_add_with_unmatched_name_filter_appends_item():
    assert load_objects(render_text(INPUT, create_config("add", "spec.l[name=z]", {"name": "z"})))[0]["spec"]["l"][
        2
    ] == {"name": "z"}


GLOB_PATHS = ["args[=--level=*]", "/args/[=--level=*]", "args[=--l?vel=a/[b*]"]
ARGS_INPUT = json.dumps({"kind": "X", "metadata": {"name": "a"}, "args": ["run", "--level=a/[b", 1]})


@pytest.mark.parametrize("path", GLOB_PATHS)
def test_glob_filter_with_match_selects_string(path):
    assert load_objects(render_text(ARGS_INPUT, create_config("replace", path, "new")))[0]["args"] == ["run", "new", 1]


@pytest.mark.parametrize("path", GLOB_PATHS)
def test_glob_filter_without_match_fails(path):
    assert "no string in the list matches" in get_render_error(
        ARGS_INPUT.replace("level", "x"), create_config("remove", path)
    )


SECRET_CONFIG = create_config("replace", 'data["app.yaml"].log.level', "warn")


def create_secret(content):
    data = {"app.yaml": b64encode(content).decode()}
    return json.dumps({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "a"}, "data": data})


def test_path_into_secret_data_edits_decoded_text():
    result = render_text(create_secret(b"log: {level: debug}  # Why.\n"), SECRET_CONFIG)
    assert load_objects(result) == load_objects(create_secret(b"log: {level: warn}  # Why.\n"))


def test_path_into_secret_data_with_missing_key_omits_content_from_error():
    assert "quince" not in get_render_error(create_secret(b"log: {quince: 1}"), SECRET_CONFIG)


def test_path_into_binary_secret_data_fails():
    assert "not UTF-8 text in base64" in get_render_error(create_secret(b"\xff"), SECRET_CONFIG)


def test_path_to_missing_init_containers_has_no_suggestion():
    manifests = json.dumps({"kind": "X", "metadata": {"name": "a"}, "containers": []})
    assert get_render_error(manifests, create_config("add", "/initContainers/0/tty")).endswith(
        "there is no 'initContainers'"
    )


def test_patch_with_exclude_skips_matching_objects():
    entry = {"target": {}, "exclude": [{"name": "b"}, {"name": "c.*"}], "patch": {"data": {"k": "new"}}}
    result = load_objects(
        render_text("---\n".join(create_config_map(name, k="old") for name in ("a", "b", "cd")), {"patches": [entry]})
    )
    assert [item["data"]["k"] for item in result] == ["new", "old", "old"]
