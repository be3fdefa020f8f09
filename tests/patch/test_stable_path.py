"""The stable form of a path of keys and indexes."""

import pytest

from postrender.patch.stable_path import derive_stable_path
from postrender.yamltree import tree
from postrender.yamltree.parse import parse_all


def derive(text, *path, **options):
    stable_path = derive_stable_path(parse_all(text)[0], path, **options)
    return stable_path.pointer, [tree.to_python(item.to_condition()) for item in stable_path.expectations]


@pytest.mark.parametrize(
    ("field", "items", "index", "expected"),
    [
        ("containers", "[{name: a}, {name: b}]", 1, "[name=b]"),
        ("env", "[{name: A}, {name: B}]", 1, "[name=B][only]"),
        ("volumeMounts", "[{name: a, mountPath: /a}]", 0, "[mountPath=/a]"),
        ("envFrom", "[{secretRef: {name: a}}]", 0, "[secretRef.name=a][only]"),
        ("alerts", "[{alert: A, for: 1m}, {alert: A, for: 5m}]", 1, "[alert=A][for=5m][only]"),
        ("args", "[--a=1, --b=2]", 1, "[flag=--b][only]"),
        ("args", "[--set=a, --set=b]", 1, "[=--set=b][only]"),
        ("verbs", "[get, '*']", 1, '[="*"][only]'),
        ("rules", "[{apiGroups: [apps], resources: [a, b]}]", 0, "[apiGroups=apps][resources=[a,b]][only]"),
        (
            "rules",
            "[{resources: [a], verbs: [get]}, {resources: [a], verbs: [get, list]}]",
            0,
            "[resources=[a]][verbs=[get]][only]",
        ),
    ],
)
def test_identified_item_becomes_a_filter_with_no_expectation(field, items, index, expected):
    assert derive(f"{field}: {items}", field, index) == (f"/{field}/{expected}", [])


def test_value_of_a_separate_flag_is_selected_after_the_flag():
    assert derive("args: [--a, x, --b, x]", "args", 3) == (
        "/args/[after=--b][only]",
        [{"args[after=--b][only]": "x"}],
    )


def test_repeated_flag_keeps_its_index_and_expects_its_value():
    assert derive("args: [-v, a, -v, b]", "args", 2) == ("/args/2", [{"args[2]": "-v"}, {"args[3]": "b"}])


def test_item_with_no_key_is_expected_whole():
    assert derive("steps: [{action: keep}, {action: drop, regex: a}]", "steps", 1, "regex") == (
        "/steps/[action=drop][only]/regex",
        [{"steps[action=drop][only]": {"action": "drop", "regex": "a"}}],
    )


def test_path_into_embedded_file_uses_its_name_like_key():
    text = "data: {a.yml: 'jobs: [{job_name: x}, {job_name: z, interval: 1m}]'}"
    assert derive(text, "data", "a.yml", "jobs", 1, "interval") == ("/data/a.yml/jobs/[job_name=z][only]/interval", [])


def test_insertion_at_the_length_appends():
    assert derive("args: [a]", "args", 1, is_insertion=True) == ("/args/-", [])


def test_rejected_filter_leaves_the_index_and_expects_the_key():
    assert derive("containers: [{name: a}]", "containers", 0, accepts_filter=lambda depth, text: False) == (
        "/containers/0",
        [{"containers[0].name": "a"}],
    )


def test_list_in_a_secret_is_unguarded_and_not_copied():
    root = parse_all("{kind: Secret, stringData: {a: 'users: [{name: hunter2}]'}}")[0]
    stable_path = derive_stable_path(root, ("stringData", "a", "users", 0))
    assert (stable_path.pointer, stable_path.expectations, stable_path.is_guarded) == (
        "/stringData/a/users/0",
        [],
        False,
    )


def test_resource_of_a_rule_is_selected_with_another_resource_and_expects_the_verbs():
    assert derive("rules: [{resources: [a, b, c], verbs: [get]}]", "rules", 0, "resources", 2) == (
        "/rules/[resources=c][resources=a][only]/resources/[=c][only]",
        [{"rules[resources=c][resources=a][only].verbs": ["get"]}],
    )
