"""`replaceText` and `appendText`."""

import json
from base64 import b64decode, b64encode

import pytest

import postrender
from postrender.core import limits
from tests.support import create_config_map, get_render_error, load_objects, render_text


def create_config(op, path="data.text", **fields):
    return {"patches": [{"target": {}, "patch": [{"op": op, "path": path, **fields}]}]}


def render_value(text, op, **fields):
    return load_objects(render_text(create_config_map(text=text), create_config(op, **fields)))[0]["data"]["text"]


@pytest.mark.parametrize(
    ("text", "pattern", "value", "expected"),
    [
        ("a 1m; # x\nb 2m;\n", r"\d+m", "50m", "a 50m; # x\nb 50m;\n"),
        ("size 1m", r"(size) (x)?\d", r"\1 \2\0\\1", r"size size 1\1m"),
        ("a", "a", r"$1 $host \.php$ \n", r"$1 $host \.php$ \n"),
        ("abc", ".*", "x", "x"),
        ("a\nb\n", r"(?m)^a\n", "", "b\n"),
        ("a\na\n", r"(?m:a$)\n$", "b", "a\nb"),
        ("a 1\r\nb 2\r\n", "(?m)^a .*$", "a 3\nc", "a 3\r\nc\r\nb 2\r\n"),
        ("x", "x", 5, "5"),
    ],
)
def test_replace_text_replaces_matches(text, pattern, value, expected):
    assert render_value(text, "replaceText", pattern=pattern, value=value) == expected


@pytest.mark.parametrize(
    ("text", "value", "separator", "expected"),
    [
        ("a,b", "c", ",", "a,b,c"),
        ("a, b", "b", ",", "a, b"),
        ("a.corp", ".corp", ",", "a.corp,.corp"),
        ("", "a", ",", "a"),
        ("a\nb\n", "c d", "\n", "a\nb\nc d\n"),
        ("a\r\n", "b", "\n", "a\r\nb\r\n"),
        ("-x 1 -y 2\n", "-x 2", " ", "-x 1 -y 2 -x 2\n"),
    ],
)
def test_append_text_adds_missing_item_once(text, value, separator, expected):
    assert render_value(text, "appendText", value=value, separator=separator) == expected
    assert render_value(expected, "appendText", value=value, separator=separator) == expected


@pytest.mark.parametrize(
    ("op", "fields", "expected_message"),
    [
        ("replaceText", {"pattern": "z", "value": "b"}, "the pattern 'z' matches nothing"),
        ("replaceText", {"pattern": "a$", "value": "b"}, "start it with (?m)"),
        ("replaceText", {"pattern": "(?=a)", "value": "b"}, "RE2 has no lookaround"),
        ("replaceText", {"pattern": "(?U)a+", "value": "b"}, "the flag U"),
        ("replaceText", {"pattern": "a", "value": r"\1"}, "no such group"),
        ("replaceText", {"pattern": "a"}, "needs a string for `value`"),
        ("replaceText", {"pattern": "a", "value": "b", "count": 0}, "positive integer"),
        ("replaceText", {"patern": "a", "value": "b"}, "did you mean 'pattern'"),
        ("replaceText", {"path": "data", "pattern": "a", "value": "b"}, "a mapping, not a string"),
        ("appendText", {"value": "b"}, "needs a string for `separator`"),
        ("appendText", {"path": "data.txt", "value": "b", "separator": ","}, "there is no 'txt'"),
    ],
)
def test_text_operation_invalid_fails(op, fields, expected_message):
    assert expected_message in get_render_error(create_config_map(text="a\na\n"), create_config(op, **fields))


@pytest.mark.parametrize("text", ["b", "a a"])
def test_replace_text_other_count_fails_expectation(text):
    with pytest.raises(postrender.PostrenderError) as error_info:
        render_value(text, "replaceText", pattern="a", value="c", count=1)
    assert [item.code for item in error_info.value.diagnostics] == ["expectation-failed"]


def test_replace_text_slow_pattern_times_out(monkeypatch):
    monkeypatch.setattr(limits, "REGEX_TIMEOUT_SECONDS", 0.01)
    config = create_config("replaceText", pattern="(a|aa)+$", value="")
    assert "ran past the limit" in get_render_error(create_config_map(text="a" * 200 + "!"), config)


@pytest.mark.parametrize("pattern", ["hunter2(", "hunter2|(a|aa)+$"])
def test_replace_text_invalid_or_slow_pattern_is_not_shown(monkeypatch, pattern):
    monkeypatch.setattr(limits, "REGEX_TIMEOUT_SECONDS", 0.01)
    secret = {"kind": "Secret", "metadata": {"name": "a"}, "stringData": {"text": "a" * 200 + "hunter2("}}
    config = create_config("replaceText", path="stringData.text", pattern=pattern, value="")
    message = get_render_error(json.dumps(secret), config)
    assert "`pattern`" in message and "hunter2" not in message


def test_replace_text_wildcard_in_embedded_yaml_edits_matching_strings():
    result = render_value("l: [a1, b] # c\n", "replaceText", path="data.text.l[*]", pattern="1", value="2")
    assert result == "l: [a2, b] # c\n"


def test_replace_text_secret_data_edits_decoded_text():
    secret = {"kind": "Secret", "metadata": {"name": "a"}, "data": {"text": b64encode(b"ssl off").decode()}}
    output = render_text(json.dumps(secret), create_config("replaceText", pattern="off", value="on"))
    assert b64decode(load_objects(output)[0]["data"]["text"]) == b"ssl on"
