"""A HelmRelease's values, and Helm's `a.b=c` assignments."""

import json

import pytest
import yaml

import postrender
from postrender.helm.values.assignments import apply_assignments
from tests.support import (
    CHART,
    commit_files,
    create_config_map,
    get_cli_error,
    load_objects,
    run_cli,
    run_command,
    write_files,
)


def create_release(**spec):
    header = {
        "apiVersion": "helm.toolkit.fluxcd.io/v2",
        "kind": "HelmRelease",
        "metadata": {"name": "web", "namespace": "shop"},
    }
    return f"---\n{yaml.safe_dump({**header, 'spec': spec})}---\n"


def create_values_reference(key, **fields):
    return {"kind": "ConfigMap", "name": "a", "valuesKey": key, **fields}


def test_values_merge_sources_in_order_then_inline_values():
    data = create_config_map(
        **{"values.yaml": "a: {b: 1, c: 1, list: [1]}\nd: 1", "more": "a: {c: 2, list: [2]}\ne: yes"}
    )
    secret = "---\n{kind: Secret, metadata: {name: a, namespace: shop}, data: {password: MTIz}}\n"
    sources = [
        {"kind": "ConfigMap", "name": "a"},
        create_values_reference("more"),
        create_values_reference("absent", optional=True),
        {"kind": "Secret", "name": "absent", "optional": True},
        {"kind": "Secret", "name": "a", "valuesKey": "password", "targetPath": "db.users[1].password"},
    ]
    assert load_objects(
        run_cli("values", stdin=create_release(valuesFrom=sources, values={"a": {"b": 3}, "d": None}) + data + secret)
    ) == [{"a": {"b": 3, "c": 2, "list": [2]}, "d": None, "e": True, "db": {"users": [None, {"password": 123}]}}]


@pytest.mark.parametrize(
    ("text", "literal", "expected"),
    [
        ("{a,1}", False, {"k": ["a", 1]}),
        ("'1'", False, {"k": "1"}),
        ("a,j=b\n", False, {"k": "a", "j": "b\n"}),
        ("a,j=\\1", True, {"k": "a,j=\\1"}),
    ],
)
def test_target_path_parses_value_as_assignment(text, literal, expected):
    assert load_objects(
        run_cli(
            "values",
            stdin=create_release(valuesFrom=[create_values_reference("k", targetPath="k", literal=literal)])
            + create_config_map(k=text),
        )
    ) == [expected]


def test_target_path_overrides_inline_values_as_in_flux():
    sources = [
        create_values_reference("layer"),
        *(create_values_reference("k", targetPath=path) for path in ("own.k", "top", "shared.k")),
    ]
    inline = {"top": "inline", "own": {"k": "inline"}, "shared": {"k": "inline"}}
    output = run_cli(
        "values",
        stdin=create_release(valuesFrom=sources, values=inline) + create_config_map(k="path", layer="shared: {}"),
    )
    assert load_objects(output) == [{"top": "inline", "own": {"k": "path"}, "shared": {"k": "inline"}}]


@pytest.mark.parametrize(
    ("objects", "expected"),
    [
        ("", "Secret shop/a was not found"),
        ("{kind: Secret, metadata: {name: a, namespace: other}}", "there is one in the namespace other"),
        (
            "{kind: Secret, metadata: {name: a}, stringData: {other: x}}",
            "Secret shop/a has no key 'values.yaml'; it has other",
        ),
        ("{kind: Secret, metadata: {name: a}, stringData: {values.yaml: 'ENC[x]'}, sops: {}}", "encrypted with SOPS"),
        (
            "{kind: Secret, metadata: {name: a}, stringData: {values.yaml: 'a: [hunter2'}}",
            "key values.yaml:2: invalid YAML",
        ),
        ("{kind: Secret, metadata: {name: a}, data: {values.yaml: YTogRU5DW0FFUzI1Nl9HQ00sZGF0YTp4XQ==}}", "SOPS"),
        ("{kind: Secret, metadata: {name: a}, data: {values.yaml: 'a: hunter2'}}", "is stringData meant?"),
    ],
)
def test_invalid_source_error_names_object_and_release(objects, expected):
    message = get_cli_error("values", stdin=create_release(valuesFrom=[{"kind": "Secret", "name": "a"}]) + objects)
    assert "stdin:2: HelmRelease shop/web: " in message
    assert expected in message
    assert "hunter2" not in message


def test_variable_is_substituted_in_release_and_sources():
    manifests = create_release(valuesFrom=[create_values_reference("k")], values={"n": "${N}"}) + create_config_map(
        k="m: ${N}"
    )
    assert load_objects(run_cli("values", "--var=N=2", stdin=manifests)) == [{"m": 2, "n": 2}]


def test_unset_variable_in_release_is_error():
    assert "N is not set" in get_cli_error("values", "--var=M=2", stdin=create_release(values={"n": "${N}"}))


def test_encrypted_release_is_rejected():
    assert "it is encrypted with SOPS" in get_cli_error(
        "values", stdin=create_release(values={"a": "ENC[AES256_GCM,data:x]"})
    )


@pytest.mark.parametrize(("raw_namespace", "flag"), [("${NS:=media}", "--var=A=b"), ("null", "--namespace=media")])
def test_source_is_found_in_defaulted_namespace(raw_namespace, flag, tmp_path):
    objects = "---\n".join(
        create_config_map(k=f"from: {name}").replace("name: a", f"name: a\n  namespace: {namespace}")
        for name, namespace in (("media", raw_namespace), ("other", "other"))
    )
    files = {
        "a.yaml": create_release(valuesFrom=[create_values_reference("k")]).replace("shop", raw_namespace) + objects,
        "values.yaml": "extra: [{kind: Secret}]",
    }
    assert run_cli("values", write_files(tmp_path, files), flag, "--release=media/web") == "from: media\n"


def test_release_in_flux_kustomization_file_is_found(tmp_path):
    flux = "apiVersion: kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization\nmetadata: {name: apps}\n"
    flux += "spec: {path: empty, sourceRef: {kind: GitRepository, name: flux-system, namespace: flux-system}}\n"
    commit_files(tmp_path, {"empty/README": ""})
    assert (
        run_cli("values", write_files(tmp_path, {"kustomization.yaml": flux + create_release(values={"a": 1})}))
        == "a: 1\n"
    )


def test_several_releases_require_release_option():
    manifests = create_release(values={"a": 1}) + create_release(values={"a": 2}).replace("name: web", "name: db")
    assert "choose one with --release: shop/web, shop/db" in get_cli_error("values", stdin=manifests, status=2)
    assert run_cli("values", "--release=shop/db", stdin=manifests) == "a: 2\n"


def test_valid_assignments_parse_as_in_helm(helm, tmp_path):
    write_files(
        tmp_path,
        {"Chart.yaml": "{apiVersion: v2, name: a, version: 1.0.0}", "templates/a.yaml": "values: {{ toJson .Values }}"},
    )
    assignments = [
        "a.b=1,a.c=007,a.d=-3,a.e=1.5,a.f=TRUE,a.g=,a.h=x=y",
        "l[1].k=v,m[0][1]=2",
        "n={a,1,},o={}",
        r"p\.q=a\,b\\c",
        "r=+5,s=0,t=-0",
    ]
    values = {}
    for text in assignments:
        apply_assignments(values, text)
    assert (
        values
        == load_objects(run_command(helm, "template", ".", *(f"--set={text}" for text in assignments)).stdout)[0][
            "values"
        ]
    )
    assert json.dumps(values["a"]["f"]) == "true"


@pytest.mark.parametrize("text", ["a", "a=1,b", "a={1", "a[x]=1", "a[99999]=1", "a=1,a.b=2"])
def test_invalid_assignment_is_rejected_as_in_helm(text, helm):
    assert run_command(helm, "template", CHART, f"--set={text}", check=False).returncode
    with pytest.raises(postrender.PostrenderError):
        apply_assignments({}, text)
