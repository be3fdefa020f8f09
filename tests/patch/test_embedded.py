"""Edits to the YAML or JSON in a string, which are either exact or rejected."""

import json
import random

import pytest

from postrender.patch import embedded
from tests.patch.parsers import format_canonical_json, load_with_pyyaml, load_with_ruamel
from tests.support import create_config_map, get_render_error, load_objects, render_text


def create_config(*operations):
    """Return a config with one patch for each of `operations`, a tuple of (op, path, value or `from`)."""
    entries = []
    for op, path, *arguments in operations:
        extra_fields = (
            {"from": f"/data/file{arguments[0]}"} if op in ("move", "copy") else {"value": next(iter(arguments), None)}
        )
        entries.append({"target": {}, "patch": [{"op": op, "path": f"/data/file{path}", **extra_fields}]})
    return {"patches": entries}


def edit_file(text, *operations):
    return load_objects(render_text(create_config_map(file=text), create_config(*operations)))[0]["data"]["file"]


TEMPLATE = '{\n  "level": "debug",\n  "port": $PORT,\n  "hosts": ["a", $HOST],\n}\n'
MERGE_KEY_TEXT = "base: &base {k: 1, deep: {x: 1}}\nuse:\n  own: 0\n  <<: *base\n"
EDITS = [
    (TEMPLATE, ("replace", "/level", "warn"), "debug", "warn"),
    (TEMPLATE, ("replace", "/port", "http"), "$PORT", '"http"'),
    (TEMPLATE, ("add", "/new", {"k": "v"}), "],\n", '],\n  "new": {\n    "k": "v"\n  },\n'),
    (TEMPLATE, ("add", "/hosts/-", "b"), "$HOST", '$HOST, "b"'),
    (TEMPLATE, ("remove", "/level"), '  "level": "debug",\n', ""),
    (TEMPLATE, ("remove", "/hosts/1"), ", $HOST", ""),
    (TEMPLATE, ("copy", "/hosts/0", "/port"), '["a"', '[$PORT, "a"'),
    ("[1, 2,]", ("add", "/-", "x"), "2", '2, "x"'),
    ("[a, b]", ("add", "/-", "x"), "b", "b, x"),
    ('{"a": 1, $MORE}', ("add", "/b", "x"), "$MORE", '$MORE, "b": "x"'),
    ("{'a': 'x'}", ("add", "/b", "y"), "'x'", "'x', 'b': 'y'"),
    ('{a: "x", b: 1}', ("add", "/c", "z"), "1", '1, c: "z"'),
    ('{\n  "a": 1 # one\n}', ("add", "/b", 2), "1 # one", '1, # one\n  "b": 2'),
    ('{"a": [1,2],   "b": "\\ud83d\\ude00\\/"}', ("add", "/a/-", 3), "1,2", "1,2,3"),
    ('{\n  "a": {}\n}', ("add", "/a/k", 1), "{}", '{\n    "k": 1\n  }'),
    ("l: [ a,  b ]  # c\n", ("add", "/l/-", "x,z"), "b ", 'b,  "x,z" '),
    ('m: {"k": "v"}\n', ("add", "/m/j", "w"), '"v"', '"v", "j": "w"'),
    ('a: "x"\n', ("replace", "/a", "z"), "x", "z"),
    ("a: | # why\n  text\nb: 1\n", ("replace", "/a", {"k": 1}), "| # why\n  text", "# why\n  k: 1"),
    ("- >- # why\n  text\n", ("replace", "/0", [1]), ">- # why\n  text", "- 1 # why"),
    ("a: x # why\n", ("replace", "/a", "1\n2\n"), "x # why", "| # why\n  1\n  2"),
    ("a: x\n    # deep\nb: 1\n", ("replace", "/a", "1\n2\n"), "x", '"1\\n2\\n"'),
    ("a: |\n  text", ("add", "/b", 1), "|\n  text", "|-\n  text\nb: 1"),
    ("a:\n    l:\n      - 1\n", ("add", "/b", {"l": [2]}), "- 1\n", "- 1\nb:\n    l:\n      - 2\n"),
    ("- a: 1\n  b: 2\n", ("remove", "/0/a"), "a: 1\n  ", ""),
    ("l: # why\n- 1\n", ("remove", "/l/0"), "# why\n- 1", "[] # why"),
    ("l:\n# One.\n- 1\n", ("add", "/l/0", 0), "# One", "- 0\n# One"),
    ("- a: 1\n- a: 1\n", ("add", "/*/b", 2), "a: 1\n", "a: 1\n  b: 2\n"),
    ("- k: x\n- 1\n- k: x\n", ("remove", "/[k=x]"), "- k: x\n", ""),
    ("l: [1, 1]\n", ("add", "/l/*", 0), "1", "0, 1"),
    (MERGE_KEY_TEXT, ("replace", "/use/own", 2), "own: 0", "own: 2"),
    (MERGE_KEY_TEXT, ("replace", "/use/k", 2), "*base\n", "*base\n  k: 2\n"),
    ("a: 1\na: 2\nb: 3\n", ("replace", "/b", 4), "3", "4"),
    ("a: x\n", ("replace", "/a", {"k": [1e-7]}), " x", "\n  k:\n  - 1.0e-07"),
]


@pytest.mark.parametrize(("text", "operation", "old", "new"), EDITS)
def test_edit_supported_layout_changes_only_target_entry(text, operation, old, new):
    assert edit_file(text, operation) == text.replace(old, new)


@pytest.mark.parametrize(("text", "operation"), [edit[:2] for edit in EDITS])
def test_edit_supported_layout_parses_equally_in_both_yaml_versions(text, operation):
    result = edit_file(text, operation)
    assert format_canonical_json(load_with_ruamel(result)) == format_canonical_json(load_with_pyyaml(result))


KEY_BEFORE_MERGE_TEXT = "base: &base {k: hunter2}\nuse:\n  k: 0\n  <<: *base\n"
REJECTED_EDITS = [
    ('{"a": "hunter2"}\n{"a": 2}\n', ("replace", "/a", 1), "cannot be read"),
    ('{"a": "hunter2", "b": ${PORT}}', ("remove", "/a"), "cannot be read"),
    ('{/* hunter2 */ "a": 1}', ("add", "/a", 2), "neither JSON nor YAML"),
    ("[1, // hunter2\n 2]", ("remove", "/1"), "neither JSON nor YAML"),
    ("{a:1, hunter2:2}", ("add", "/a", 2), "neither JSON nor YAML"),
    ("hunter2: 1\n", ("replace", "/hunter3", 2), "there is no 'hunter3'"),
    ('{"hunter2": 1}', ("replace", "/hunter3", 2), "there is no 'hunter3'"),
    ("hunter2: 1\n", ("copy", "/b", "/hunter3"), "there is no 'hunter3'"),
    ("- name: hunter2\n", ("remove", "/[name=x]"), "no item matches"),
    (KEY_BEFORE_MERGE_TEXT, ("replace", "/use/k", 2), "'k' is set again by a later '<<'"),
    (KEY_BEFORE_MERGE_TEXT, ("remove", "/use/k"), "'k' is set again by a later '<<'"),
    ("base: &base {k: 1}\nuse: {k: 0, <<: *base}\n", ("replace", "/use/k", 1), "later '<<'"),
    (MERGE_KEY_TEXT, ("remove", "/use/k"), "inherited through '<<'"),
    (MERGE_KEY_TEXT, ("replace", "/use/deep/x", 2), "anchor"),
    (MERGE_KEY_TEXT, ("remove", "/base"), "anchor"),
    ("a: hunter2\na: 2\n", ("replace", "/a", 2), "'a' is set twice"),
    ('{"a": {"k": "hunter2"}, "a": {}}', ("add", "/a/k", 2), "'a' is set twice"),
]


@pytest.mark.parametrize(("text", "operation", "expected_message"), REJECTED_EDITS)
def test_edit_unsupported_text_fails_without_quoting_content(text, operation, expected_message):
    message = get_render_error(create_config_map(file=text), create_config(operation))
    assert expected_message in message
    assert "hunter2" not in message


def test_replace_missing_key_outside_string_adds_key():
    patch = [{"op": "replace", "path": "/data/new", "value": "x"}]
    result = render_text(create_config_map(k="v"), {"patches": [{"target": {}, "patch": patch}]})
    assert load_objects(result)[0]["data"]["new"] == "x"


def test_edit_anchor_after_alias_removal_succeeds():
    assert edit_file("a: &a {k: 1}\nb: *a\n", ("remove", "/b"), ("replace", "/a/k", 2)) == "a: &a {k: 2}\n"


def test_replacement_in_json_template_preserves_placeholders():
    targets = [{"select": {}, "fieldPaths": ["data.file.level"]}]
    result = render_text(
        create_config_map(file=TEMPLATE), {"replacements": [{"sourceValue": "warn", "targets": targets}]}
    )
    assert load_objects(result)[0]["data"]["file"] == TEMPLATE.replace("debug", "warn").strip()


@pytest.mark.parametrize("text", ["a: 1\n", json.dumps({"a": 1})])
def test_edit_many_operations_parses_text_once(text, monkeypatch):
    parsed_texts, parse_document = [], embedded.parse_embedded_document
    monkeypatch.setattr(
        embedded, "parse_embedded_document", lambda text: parsed_texts.append(text) or parse_document(text)
    )
    result = edit_file(text, *(("add", f"/k{index}", index) for index in range(50)))
    assert (len(load_objects(result)[0]), parsed_texts) == (51, [text])


def test_edit_beside_long_line_of_indicators_preserves_line():
    text = f"a: '{': #' * 70_000}'\n"
    assert edit_file(text, ("add", "/b", [1])) == text + "b:\n- 1\n"


def test_edit_long_list_at_random_indexes_matches_python_list():
    rng, items = random.Random(0), list(range(400))
    text, operations = "".join(f"- {item}\n" for item in items), []
    for value in range(900):
        index = rng.randrange(len(items) + 1) if value % 2 else 0
        if value < 600 and index < len(items) and value % 5:
            operations.append(("remove", f"/{index}"))
            del items[index]
        else:
            operations.append(("add", f"/{index}", value))
            items.insert(index, value)
    assert edit_file(text, *operations) == "".join(f"- {item}\n" for item in items)
