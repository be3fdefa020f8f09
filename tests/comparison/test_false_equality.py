"""Changes that folding or lazy parsing must not hide."""

import json

import pytest
import yaml

import postrender
from postrender.comparison.randomness import differs_only_randomly
from tests.support import commit_files, create_helm_release, only_helm_4, parse_with_kubectl, write_files
from tests.support.repositories import ROOT_SOURCE

HEADER = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n"


def list_paths(report):
    return [field["path"] for record in report.changes for field in record["fields"]]


@pytest.mark.parametrize("key", ["on", "N", "True", "true", "1.10", "1.5", "010", "0x1f", "80", "1e6", "2020-01-01"])
@pytest.mark.parametrize("template", ["data: {{{}: x}}\n", "data:\n  {}: x\n"])
def test_quoting_a_key_is_a_change_only_if_kubectl_reads_it_differently(key, template):
    old, new = (HEADER + template.format(text) for text in (key, f'"{key}"'))
    assert postrender.diff(old, new).has_changes == (parse_with_kubectl(old) != parse_with_kubectl(new))


@pytest.mark.parametrize("key", ["on", "1.10", "010", "1e6", "3.14159265358979", "0.00001", ".inf"])
def test_plain_key_equals_the_string_that_kubectl_reads(key):
    old = f"{HEADER}data: {{{key}: x}}\n"
    assert not postrender.diff(old, json.dumps(parse_with_kubectl(old)[0]) + "\n").has_changes


def test_crd_change_is_found_beside_a_quoted_description_that_looks_like_a_field():
    text = """\
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: a.example.org
spec:
  scope: SCOPE
  versions:
  - name: v1
    schema:
      openAPIV3Schema:
        description: "one
  scope: Namespaced
  other: end"
"""
    report = postrender.diff(text.replace("SCOPE", "Namespaced"), text.replace("SCOPE", "Cluster"))
    assert list_paths(report) == ["spec.scope"]


@pytest.mark.parametrize(
    ("kind", "old", "new"),
    [
        ("ConfigMap", {"data": {"a": "1"}}, {"data": {"a": "1", "b": None}}),
        ("Application", {"spec": {"valuesObject": {}}}, {"spec": {"valuesObject": {"limits": None}}}),
        ("ConfigMap", {"sops": {"version": "3"}}, {}),
        ("Pod", {"spec": {}}, {"spec": {"metadata": {"annotations": {"chart": "a-1", "checksum/a": "1"}}}}),
    ],
)
def test_effective_change_that_resembles_noise_is_a_change(kind, old, new):
    header = {"apiVersion": "v1", "kind": kind, "metadata": {"name": "a"}}
    assert postrender.diff(yaml.safe_dump(header | old), yaml.safe_dump(header | new)).has_changes


@pytest.mark.parametrize(
    ("renders", "expected"),
    [
        ("x7Kq P2mz u8Rt c4Wn", True),
        ("db-x7Kq db-P2mz db-u8Rt db-c4Wn", True),
        ("x7Kq x2mz u8Rt c4Wn", True),
        ("fixed fixed u8Rt c4Wn", False),
        ("x7Kq P2mz fixed fixed", False),
        ("blue-x7Kq blue-P2mz green-u8Rt green-c4Wn", False),
        ("x7Kq.eu P2mz.eu u8Rt.us c4Wn.us", False),
        ("x7Kq:80 P2mz:80 u8Rt:81 c4Wn:81", False),
        ("user:ab,x7Kq user:ab,P2mz user:cd,u8Rt user:ef,c4Wn", False),
    ],
)
def test_value_is_random_only_if_both_versions_vary_and_constant_parts_match(renders, expected):
    assert differs_only_randomly(*renders.split()) is expected


@only_helm_4
@pytest.mark.parametrize(
    ("template", "expected"),
    [
        (HEADER + "data: {password: VALUE}", ["changed"]),
        (HEADER.replace("name: a", "name: job-VALUE"), ["added", "removed"]),
    ],
)
def test_constant_that_becomes_random_is_reported(template, expected, helm, tmp_path):
    chart = {"spec": {"chart": "chart", "sourceRef": {**ROOT_SOURCE, "namespace": "flux-system"}}}
    files = {
        "entry/a.yaml": create_helm_release(chart=chart),
        "chart/Chart.yaml": "{apiVersion: v2, name: a, version: 1.0.0}",
    }
    commit_files(tmp_path, {**files, "chart/templates/a.yaml": template.replace("VALUE", "constant")})
    write_files(tmp_path, {"chart/templates/a.yaml": template.replace("VALUE", "{{ randAlpha 12 | lower }}")})
    assert [record["change"] for record in postrender.diff_base("main", "entry").changes] == expected
