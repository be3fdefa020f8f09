"""The schemas of several Kubernetes versions, their generator, and `--kube-version`."""

from itertools import pairwise
from pathlib import Path
from zipfile import ZipFile

import pytest

import postrender
from postrender.checks.builtin_schemas import KINDS_BLOCK, VERSIONS, get_block, get_data_path
from scripts import generate_later_kinds
from scripts.schema_files import get_element_type, read_blocks
from tests.support import get_cli_error, load_objects, write_files

POD = """apiVersion: v1
kind: Pod
metadata: {name: web}
spec:
  containers: [{name: app, image: app}]
  evictionResponders: [{name: example.org/a, priority: 1}]
"""
SERVICE = "apiVersion: v1\nkind: Service\nmetadata: {name: web}\nspec: {ports: [{port: 80}]}\n"
SCHEDULING_GROUP = {"schedulingGroup": {"podGroupName": "a"}}
WORKLOAD_REF = {"workloadRef": {"name": "a", "podGroup": "b"}}
NUMERIC_TOLERATION = {"tolerations": [{"key": "tier", "operator": "Gt", "value": "1"}]}
NEW_KIND = {"apiVersion": "certificates.k8s.io/v1", "kind": "ClusterTrustBundle", "spec": {"trustBundle": "a"}}
TYPE_NAMES = sorted({name for version in VERSIONS for name in read_blocks(Path(get_data_path(version)))})


def create_config(spec):
    return {"patches": [{"target": {"name": "web"}, "patch": {"spec": spec}}]}


def render_spec(spec, manifests=POD, **options):
    return load_objects(postrender.render(manifests, create_config(spec), **options))[0]["spec"]


def replace_service(fields, **options):
    operations = [{"op": "add", "path": f"/{key}", "value": value} for key, value in fields.items()]
    return postrender.render(SERVICE, {"patches": [{"target": {"name": "web"}, "patch": operations}]}, **options)


@pytest.mark.parametrize(
    ("spec", "version"),
    [
        (SCHEDULING_GROUP, ""),
        (SCHEDULING_GROUP, "1.36"),
        (SCHEDULING_GROUP, "v1.37.2-eks-1"),
        (WORKLOAD_REF, ""),
        (WORKLOAD_REF, "1.35"),
        (NUMERIC_TOLERATION, ""),
        (NUMERIC_TOLERATION, "1.35"),
    ],
)
def test_patch_valid_in_selected_version_passes(spec, version):
    assert render_spec(spec, kube_version=version).items() >= spec.items()


@pytest.mark.parametrize(
    ("spec", "version", "expected"),
    [
        (SCHEDULING_GROUP, "1.35", "schedulingGroup: the field exists in Kubernetes 1.36 and later, but .* is 1.35"),
        (WORKLOAD_REF, "1.36", "exists in Kubernetes 1.35 only"),
        (NUMERIC_TOLERATION, "1.34", "operator: the value exists in Kubernetes 1.35 and later"),
        ({"tolerations": [{"operator": "Ge"}]}, "1.34", "must be one of Equal, Exists"),
        ({"hostnme": "a"}, "1.34", "unknown field.*hostname"),
        ({"schedulingGroup": {"podGroupNam": "a"}}, "", "unknown field.*podGroupName"),
    ],
)
def test_patch_invalid_in_selected_version_is_rejected(spec, version, expected):
    with pytest.raises(postrender.PostrenderError, match=expected):
        render_spec(spec, kube_version=version)


@pytest.mark.parametrize(
    ("spec", "version", "nearest_version"), [({"hostname": "a"}, "1.20", "1.34"), (SCHEDULING_GROUP, "1.99", "1.38")]
)
def test_version_without_schemas_warns_and_valid_patch_passes(spec, version, nearest_version):
    with pytest.warns(postrender.PostrenderWarning, match=f"Kubernetes {version}, so {nearest_version} is checked"):
        assert render_spec(spec, kube_version=version).items() >= spec.items()


def test_version_without_schemas_rejects_field_that_nearest_version_lacks():
    expected = "exists in Kubernetes 1.36 and later, but --kube-version is 1.20"
    with pytest.warns(postrender.PostrenderWarning), pytest.raises(postrender.PostrenderError, match=expected):
        render_spec(SCHEDULING_GROUP, kube_version="1.20")


def test_newer_field_in_input_is_not_reported():
    assert "evictionResponders" in render_spec({"hostname": "a"}, kube_version="1.34")


def test_newer_kind_passes_by_default():
    assert "kind: ClusterTrustBundle" in replace_service(NEW_KIND)


def test_newer_kind_is_rejected_for_older_version():
    with pytest.raises(postrender.PostrenderError, match=r"kind: the kind exists in Kubernetes 1\.37 and later"):
        replace_service(NEW_KIND, kube_version="1.36")


def test_enum_value_with_space_passes():
    request = "{apiVersion: certificates.k8s.io/v1, kind: CertificateSigningRequest, metadata: {name: web}, spec: {}}"
    assert render_spec({"usages": ["server auth", "s/mime"]}, request)["usages"] == ["server auth", "s/mime"]


@pytest.mark.parametrize("version", ["", "1.36"])
def test_service_name_with_leading_digit_passes(version):
    assert "name: 1-web" in postrender.render(SERVICE, {"namePrefix": "1-"}, kube_version=version)


def test_service_name_with_leading_digit_is_rejected_for_older_version():
    with pytest.raises(postrender.PostrenderError, match="a letter first"):
        postrender.render(SERVICE, {"namePrefix": "1-"}, kube_version="1.35")


def test_newer_list_merges_by_key():
    spec = render_spec({"evictionResponders": [{"name": "example.org/b", "priority": 2}]})
    assert {item["name"] for item in spec["evictionResponders"]} == {"example.org/a", "example.org/b"}


@pytest.mark.parametrize("command", [("-f", "."), ("diff", "-f", "."), ("build",)])
def test_command_validates_against_selected_version(command, tmp_path):
    resources = "resources: [service.yaml]\n" if command == ("build",) else ""
    write_files(tmp_path, {"kustomization.yaml": f"{resources}namePrefix: 1-\n", "service.yaml": SERVICE})
    assert "a letter first" in get_cli_error(*command, "--kube-version=1.34", stdin=SERVICE)


@pytest.mark.parametrize("version", ["latest", "1", "1.x", "1.35 1.36"])
def test_malformed_version_is_usage_error(version):
    assert "must have the form 1.35" in get_cli_error(
        "--image=a:1", f"--kube-version={version}", stdin=SERVICE, status=2
    )


@pytest.mark.parametrize("version", [*VERSIONS, None])
def test_data_refers_only_to_defined_types(version):
    element_types = {get_element_type(value) for name in TYPE_NAMES for value in get_block(name, version).values()}
    assert {name for name in element_types if "." in name and name[0] != "("} <= set(TYPE_NAMES)


def test_later_enum_keeps_earlier_values():
    # The default schema takes each enum from the newest version.
    enums = [
        (get_element_type(old_type), get_element_type(get_block(name, new_version).get(key, old_type)))
        for old_version, new_version in pairwise(VERSIONS)
        for name in TYPE_NAMES
        for key, old_type in get_block(name, old_version).items()
        if old_type.endswith(")")
    ]
    assert [old for old, new in enums if not set(old[1:-1].split("|")) <= set(new[1:-1].split("|"))] == []


@pytest.mark.parametrize("version", VERSIONS[1:])
def test_data_contains_supplement(version):
    path = Path(get_data_path(version))
    data, supplement = read_blocks(path), read_blocks(generate_later_kinds.SUPPLEMENTS / path.name)
    assert [name for name, lines in supplement.items() if not lines.items() <= data[name].items()] == []


def format_model(name, **types):
    attribute_map = {attribute: attribute for attribute in types}
    return f"class {name}(object):\n    openapi_types = {types}\n    attribute_map = {attribute_map}\n"


def test_generator_finds_changes_in_client(tmp_path):
    with ZipFile(tmp_path / "client.whl", "w") as wheel:
        wheel.writestr("kubernetes/client/models/a.py", format_model("V1Job", cpu="str", rules="List[V1Rule]"))
        wheel.writestr("kubernetes/client/models/b.py", format_model("V1Rule", limits="dict(str, int)"))
        wheel.writestr("kubernetes/client/models/c.py", format_model("V1Queue", metadata="object"))
        wheel.writestr("kubernetes/client/api/batch_v1_api.py", "'/apis/batch/v1/queues' V1QueueList")
    previous = {KINDS_BLOCK: {}, "batch.v1.Job": {"cpu": "quantity", "paused": "boolean"}}
    assert generate_later_kinds.find_changes(previous, generate_later_kinds.read_client(tmp_path / "client.whl")) == {
        KINDS_BLOCK: {"batch/v1 Queue": "batch.v1.Queue"},
        "batch.v1.Job": {"paused": "-", "rules": "[]batch.v1.Rule"},
        "batch.v1.Queue": {"metadata": "any"},
        "batch.v1.Rule": {"limits": "{}int64"},
    }
