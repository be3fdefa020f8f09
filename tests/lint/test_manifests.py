"""`check` on streams, files and kustomizations."""

import json

import pytest
import yaml

import postrender
from postrender.lint.api_versions import _REMOVALS
from postrender.yamltree import tree
from tests.support import COMMAND, FIXTURES, create_config_map, load_objects, run_command, write_files

DEPLOYMENT = """\
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers:
        - name: app
          image: nginx
"""
MONITOR = "apiVersion: example.org/v1\nkind: Monitor\nmetadata: {name: web}\nspec: {interval: 30}\n"
MONITOR_SCHEMA = {
    "type": "object",
    "properties": {"spec": {"type": "object", "properties": {"interval": {"type": "string"}}}},
}


def create_crd(version="v1", served=True):
    versions = [{"name": version, "served": served, "storage": True, "schema": {"openAPIV3Schema": MONITOR_SCHEMA}}]
    names = {"kind": "Monitor", "plural": "monitors"}
    crd = {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": "monitors.example.org"},
        "spec": {"group": "example.org", "names": names, "scope": "Namespaced", "versions": versions},
    }
    return yaml.safe_dump(crd)


def list_violations(*sources, **options):
    return list(map(str, postrender.check(*sources, **options).violations))


def run_check(*arguments, stdin=""):
    return run_command(*COMMAND, "check", *arguments, stdin=stdin, check=False)


def test_cli_valid_stream_exits_with_0():
    result = run_check(stdin=DEPLOYMENT)
    assert (result.returncode, result.stdout, result.stderr) == (0, "Checked 1 object: 0 violations.\n", "")


def test_cli_violation_exits_with_1_and_counts_kinds_without_schema():
    result = run_check(stdin=f"{DEPLOYMENT}  replicas: three\n---\n{MONITOR}")
    assert result.returncode == 1
    assert result.stdout.splitlines() == [
        "stdin:13: Deployment web: spec.replicas: must be an integer, not a string",
        "",
        "Checked 2 objects: 1 violation.",
        "No schema for 1 object: 1 Monitor (example.org/v1).",
    ]


def test_cli_json_output_has_one_record_for_each_violation():
    assert json.loads(run_check("-o", "json", stdin=f"{DEPLOYMENT}  replicas: three\n").stdout) == {
        "level": "error",
        "code": "validation-failed",
        "message": "must be an integer, not a string",
        "file": "stdin",
        "line": 13,
        "object": {"apiVersion": "apps/v1", "kind": "Deployment", "namespace": "", "name": "web"},
        "path": "spec.replicas",
    }


def test_cli_strict_missing_schema_fails():
    result = run_check("--strict", stdin=MONITOR)
    assert result.returncode == 1
    assert "no schema for 1 object" in result.stderr


def test_empty_input_is_an_error():
    with pytest.raises(postrender.PostrenderError, match="there is no object"):
        postrender.check("# nothing\n")


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_violation_in_list_item_has_line_of_field(newline):
    text = f"{MONITOR}---\n{DEPLOYMENT}          port: 80\n".replace("\n", newline)
    (violation,) = list_violations(text)
    assert violation.startswith("manifests:18: Deployment web: spec.template.spec.containers[name=app].port: unknown")


def test_violation_in_item_of_list_kind_has_line_of_field():
    item = "- apiVersion: v1\n  kind: ConfigMap\n  metadata: {{name: {}}}\n  {}: {{}}\n"
    (violation,) = list_violations(f"kind: List\nitems:\n{item.format('a', 'data')}{item.format('b', 'date')}")
    assert violation.startswith("manifests:10: ConfigMap b: date: unknown field")


def test_repeated_key_is_reported_only_with_another_value():
    secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: a}\nstringData:\n  a: x\n  a: x\n  b: one\n  b: hunter2\n"
    assert list_violations(secret) == [
        "manifests:8: Secret a: stringData.b: the key is repeated with another value, so the value 1 line above is "
        "lost; keep one"
    ]


def test_key_that_overrides_merge_key_is_valid():
    assert list_violations(f"{MONITOR}base: &base {{a: 1}}\nother: {{<<: *base, a: 2}}\n") == []


@pytest.mark.parametrize(
    ("api_version", "kind", "expected"),
    [
        ("batch/v1beta1", "CronJob", "was removed in Kubernetes 1.25; use batch/v1"),
        ("policy/v1beta1", "PodSecurityPolicy", "it has no replacement"),
        ("v1", "Ingress", "has no kind Ingress in v1; use networking.k8s.io/v1"),
        ("apps/v1", "Deploymnet", "did you mean 'Deployment'?"),
        ('""', "ConfigMap", "'apiVersion' is missing"),
    ],
)
def test_type_that_is_not_served_is_reported(api_version, kind, expected):
    (violation,) = list_violations(f"apiVersion: {api_version}\nkind: {kind}\nmetadata: {{name: a}}\n")
    assert expected in violation


@pytest.mark.filterwarnings("ignore:there are no schemas")
def test_api_version_removed_after_kube_version_has_no_schema():
    result = postrender.check("apiVersion: batch/v1beta1\nkind: CronJob\nmetadata: {name: a}\n", kube_version="1.24")
    assert (result.violations, result.missing_schemas) == ([], {("batch/v1beta1", "CronJob"): 1})


def test_kube_version_without_schemas_warns():
    with pytest.warns(postrender.PostrenderWarning, match="there are no schemas for Kubernetes 1.24"):
        postrender.check(DEPLOYMENT, kube_version="1.24")


def test_removed_api_versions_are_not_served_by_api_server(kubeconfig):
    served_versions = run_command("kubectl", f"--kubeconfig={kubeconfig}", "api-versions").stdout.split()
    assert {key.split()[0] for key, minor in _REMOVALS.items() if minor <= 34}.isdisjoint(served_versions)


def test_crd_in_stream_validates_custom_resource():
    (violation,) = list_violations(f"{MONITOR}---\n{create_crd()}")
    assert "spec.interval: must be a string" in violation


def test_crd_under_objects_validates_custom_resource(tmp_path):
    write_files(tmp_path, {"crds/monitor.yaml": create_crd()})
    assert len(list_violations(MONITOR, objects=["crds"])) == 1


def test_version_that_crd_lacks_is_reported():
    (violation,) = list_violations(f"{MONITOR}---\n{create_crd('v2')}")
    assert violation.endswith("the CRD of Monitor does not serve example.org/v1; use v2")


@pytest.mark.parametrize(
    ("spec_schema", "expected_count"),
    [
        ({"type": "object", "properties": {"interval": {"type": ["string", "null"]}}}, 1),
        ({"type": "object", "properties": {"interval": {"oneOf": [{"type": "string"}, {"type": "integer"}]}}}, 0),
        ({"type": "object", "properties": {"interval": {"$ref": "#/$defs/duration"}}}, 1),
        ({"type": "object", "properties": {"other": {"$ref": "#/properties/spec"}}}, 0),
        ({"type": "object", "properties": {"other": {}}, "additionalProperties": False}, 1),
        ({"type": "object", "required": ["other"]}, 1),
    ],
)
def test_schema_directory_follows_json_schema_rules(spec_schema, expected_count, tmp_path):
    schema = {"type": "object", "properties": {"spec": spec_schema}, "$defs": {"duration": {"type": "string"}}}
    write_files(tmp_path, {"schemas/example.org/monitor_v1.json": json.dumps(schema)})
    result = postrender.check(MONITOR, schemas="schemas")
    assert (len(result.violations), result.missing_schemas) == (expected_count, {})


@pytest.mark.parametrize(
    "spec_schema",
    [
        {"required": [["interval"]]},
        {"properties": {"name": {"type": ["string"]}}},
        {"$ref": ["a"]},
        {"name": [], "properties": {"name": {}}},
        {"properties": {"items": {"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": [["a"]]}}},
    ],
)
def test_crd_with_keyword_of_wrong_type_is_the_only_invalid_object(spec_schema):
    crd = yaml.safe_load(create_crd())
    crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"] = spec_schema
    monitor = MONITOR.replace("interval: 30", "name: a, items: [{a: 1}, {a: 1}]")
    violations = list_violations(f"{monitor}---\n{yaml.safe_dump(crd)}")
    assert violations
    assert all("CustomResourceDefinition" in violation for violation in violations)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("{", "invalid JSON"),
        ('{"$ref": "a.json"}', "is not in this file"),
        pytest.param('{"items": ' * 2000 + "{}" + "}" * 2000, "nested too deeply", id="deep"),
        pytest.param(f'{{"default": {"1" * 5000}}}', "too many digits", id="long-integer"),
    ],
)
def test_schema_file_unusable_is_an_error(text, expected, tmp_path):
    write_files(tmp_path, {"schemas/example.org/monitor_v1.json": text})
    with pytest.raises(postrender.PostrenderError, match=expected):
        postrender.check(MONITOR, schemas="schemas")


def test_schema_directory_absent_is_an_error():
    with pytest.raises(postrender.PostrenderError, match="is not a directory"):
        postrender.check(MONITOR, schemas="absent")


def test_encrypted_secret_is_valid(encrypt_file, tmp_path):
    encrypt_file("secret.yaml", "apiVersion: v1\nkind: Secret\nmetadata: {name: a}\nimmutable: true\ndata: {a: YQ==}\n")
    assert postrender.check(tmp_path / "secret.yaml").is_valid


def iter_scalar_paths(node, path=()):
    if not isinstance(node, (dict, list)):
        yield path
    for key, child in node.items() if isinstance(node, dict) else enumerate(node) if isinstance(node, list) else ():
        yield from iter_scalar_paths(child, (*path, key))


def test_placeholder_in_any_scalar_is_valid():
    objects = load_objects((FIXTURES / "valid.yaml").read_text())
    variants = [tree.set_path(root, path, "${VAR}") for root in objects for path in iter_scalar_paths(root)]
    assert list_violations("".join(f"---\n{json.dumps(root)}\n" for root in variants)) == []


def test_directory_with_invalid_yaml_checks_other_files_and_is_not_valid(tmp_path):
    files = {"a.yaml": "kind: Pod\nmetadata:\n  name: {{ x }}\n", "b.yaml": DEPLOYMENT, "values.yaml": "replicas: 1\n"}
    write_files(tmp_path / "manifests", files)
    result = postrender.check("manifests")
    assert (result.is_valid, result.object_count, result.violations) == (False, 1, [])
    assert str(result.failures[0]).startswith("manifests/a.yaml:3")
    assert result.omissions == ["manifests/values.yaml (not a manifest)"]


def test_kustomization_is_built_and_violation_names_patch(tmp_path):
    files = {
        "kustomization.yaml": "resources: [web.yaml]\npatches:\n  - path: patch.yaml\n",
        "web.yaml": f"{DEPLOYMENT}  paused: 1\n",
        "patch.yaml": "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: three}}\n",
        "unused.yaml": create_config_map(),
    }
    write_files(tmp_path / "app", files)
    result = postrender.check("app")
    assert {item.diagnostic.path: item.diagnostic.origin.file for item in result.violations} == {
        "spec.paused": "app/web.yaml",
        "spec.replicas": "app/kustomization.yaml",
    }
    assert result.omissions == ["app/unused.yaml (no kustomization lists it)"]
