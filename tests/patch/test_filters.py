"""List filters in paths."""

import json

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from postrender.patch.filters import format_filter
from postrender.patch.pointer import find_indexes, split_pointer
from tests.support import get_render_error, load_objects, render_text

RULES = [
    {"id": 0, "apiGroups": [""], "resources": ["secrets"]},
    {"id": 1, "apiGroups": [""], "resources": ["secrets", "pods"], "resourceNames": ["a]b"]},
    {"id": 2, "apiGroups": ["apps"], "resources": ["pods"], "ref": {"name": "x", "a.b/c": "y"}},
    {"id": 3, "nonResourceURLs": ["/metrics"], "a.b": "~1*="},
]
ARGS = ["--log", "--log-level=info", "--port", "80", "*"]
ENCODERS = {"tree": lambda value: value, "json": json.dumps, "yaml": yaml.safe_dump}


def create_input(spec):
    return json.dumps({"kind": "X", "metadata": {"name": "a"}, "spec": spec})


def create_config(op, path, value=None, **entry_fields):
    return {"patches": [{"target": {}, "patch": [{"op": op, "path": path, "value": value}], **entry_fields}]}


def render_spec(spec, *operation, **entry_fields):
    result = load_objects(render_text(create_input(spec), create_config(*operation, **entry_fields)))[0]["spec"]
    return yaml.safe_load(result) if isinstance(result, str) else result


@pytest.mark.parametrize("encoding", ENCODERS)
@pytest.mark.parametrize("template", ["spec.rules%s", "/spec/rules/%s"])
@pytest.mark.parametrize(
    ("filters", "expected_ids"),
    [
        ("[resources=secrets]", [0, 1]),
        ("[resources=[secrets]]", [0]),
        ('[resources=[pods, "secrets"]]', [1]),
        ("[resources=secrets][resourceNames=[]][only]", [0]),
        ('[apiGroups=""][resources=pods]', [1]),
        ("[apiGroups=]", [0, 1]),
        ('[resourceNames="a]b"]', [1]),
        ("[ref.name=x]", [2]),
        ('[ref["a.b/c"]=y]', [2]),
        ("[nonResourceURLs=/metrics]", [3]),
        ('[a.b="~1*="]', [3]),
    ],
)
def test_filter_removes_matching_items(encoding, template, filters, expected_ids):
    spec = render_spec(ENCODERS[encoding]({"rules": RULES}), "remove", template % filters)
    assert spec["rules"] == [rule for rule in RULES if rule["id"] not in expected_ids]


@pytest.mark.parametrize(
    ("filters", "expected_indexes"),
    [("[flag=--log]", [0]), ("[flag=--log-level]", [1]), ("[after=--port]", [3]), ('[="*"]', [4]), ("[=--l*]", [0, 1])],
)
def test_filter_on_arguments_selects_strings(filters, expected_indexes):
    assert find_indexes(ARGS, filters) == expected_indexes


@given(st.text(), st.sampled_from(["a%s", "/a/%s"]), st.booleans())
def test_format_filter_any_value_selects_only_that_item(value, template, is_list):
    values = [[text] if is_list else text for text in (value + "x", value)]
    _, segment = split_pointer(template % format_filter("key", values[1]))
    assert find_indexes([{"key": item} for item in values], segment) == [1]


@pytest.mark.parametrize("encoding", ENCODERS)
def test_only_several_matches_fails_despite_optional(encoding):
    config = create_config("remove", "spec.rules[resources=secrets][only]", optional=True)
    message = get_render_error(create_input(ENCODERS[encoding]({"rules": RULES})), config)
    assert "must select one item, but selects 2" in message


@pytest.mark.parametrize("encoding", ENCODERS)
def test_filter_after_wildcard_partial_match_edits_matching_items(encoding):
    spec = render_spec(ENCODERS[encoding]({"rules": RULES}), "remove", "/spec/rules/*/resources/[=secrets]")
    assert [rule.get("resources") for rule in spec["rules"]] == [[], ["pods"], ["pods"], None]


def test_filter_after_wildcard_no_match_fails():
    config = create_config("remove", "/spec/rules/*/resources/[=nodes]")
    assert "no item of * has a match" in get_render_error(create_input({"rules": RULES}), config)


def test_add_by_name_after_wildcard_adds_to_every_item():
    spec = render_spec([{"env": []}, {"env": [{"name": "A"}]}], "add", "spec[*].env[name=B]", {"name": "B"})
    assert spec == [{"env": [{"name": "B"}]}, {"env": [{"name": "A"}, {"name": "B"}]}]


@pytest.mark.parametrize("encoding", ENCODERS)
@pytest.mark.parametrize("path", ["spec.rules[id=9]", "spec.rules[*].resources[=nodes]", "spec.absent[id=0].id"])
def test_optional_filter_without_match_changes_nothing(encoding, path):
    assert render_spec(ENCODERS[encoding]({"rules": RULES}), "remove", path, optional=True) == {"rules": RULES}


@pytest.mark.parametrize("operation", [("remove", "spec.rules[id=0].typo"), ("test", "spec.rules[id=9].id", 9)])
def test_optional_missing_key_or_failed_test_fails(operation):
    assert operation[1] in get_render_error(create_input({"rules": RULES}), create_config(*operation, optional=True))
