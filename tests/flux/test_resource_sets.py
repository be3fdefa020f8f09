"""ResourceSets in a repository."""

import warnings
import zlib

import pytest
import yaml

import postrender
from tests.support import CHART, create_config_map, create_helm_release, get_config_map_data, load_objects, run_cli
from tests.support.repositories import create_flux_kustomization, create_working_tree

pytestmark = pytest.mark.filterwarnings("error::postrender.PostrenderWarning")
GROUP = "fluxcd.controlplane.io"
NAMED_PROVIDER = [{"name": "apps"}]


def create_object(kind, name, api_version="v1", namespace="ops", metadata=None, **fields):
    metadata = {"name": name, "namespace": namespace, **(metadata or {})}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields}


def create_resource_set(*resources, **spec):
    return create_object("ResourceSet", "set", f"{GROUP}/v1", spec={"resources": list(resources), **spec})


def create_provider(name="apps", provider_type="Static", labels=None, **defaults):
    spec = {"type": provider_type, "defaultValues": defaults}
    return create_object("ResourceSetInputProvider", name, f"{GROUP}/v1", metadata={"labels": labels or {}}, spec=spec)


def create_template(name="<< inputs.app >>", **data):
    return create_object("ConfigMap", name, data=data)


def create_copy(kind, name="copy", source="ops/original", namespace="ops"):
    return create_object(kind, name, namespace=namespace, metadata={"annotations": {f"{GROUP}/copyFrom": source}})


@pytest.fixture
def render(tmp_path):
    def render_objects(*objects, files=None, **options):
        directory = create_working_tree(tmp_path, {"entry/all.yaml": yaml.safe_dump_all(objects), **(files or {})})
        return postrender.template(directory / "entry", no_charts=True, **options).to_yaml()

    return render_objects


def list_generated(text):
    return [item for item in load_objects(text) if f"resourceset.{GROUP}/name" in item["metadata"].get("labels", {})]


def list_generated_names(text):
    return [item["metadata"]["name"] for item in list_generated(text)]


def test_objects_are_ordered_by_template_and_first_duplicate_wins(render):
    resource_set = create_resource_set(
        create_template(),
        create_template("shared", app="<< inputs.app >>"),
        resourcesTemplate="apiVersion: v1\nkind: Namespace\nmetadata:\n  name: ns-<< inputs.app >>",
        inputs=[{"app": "a"}, {"app": "b"}],
    )
    text = render(resource_set)
    assert list_generated_names(text) == ["a", "b", "shared", "ns-a", "ns-b"]
    assert get_config_map_data(text)["shared"] == {"app": "a"}


def test_rendered_text_decides_type_and_integers_have_no_exponent(render):
    template = create_template("a", number="<< inputs.size >>", text="<< inputs.size | quote >>")
    text = render(create_resource_set(template, inputs=[{"size": 12345678}]))
    assert get_config_map_data(text)["a"] == {"number": 12345678, "text": "12345678"}


def test_objects_get_common_metadata_and_owner_labels(render):
    text = render(create_resource_set(create_template("a"), commonMetadata={"labels": {"team": "x"}}))
    expected = {"team": "x", f"resourceset.{GROUP}/name": "set", f"resourceset.{GROUP}/namespace": "ops"}
    assert list_generated(text)[0]["metadata"]["labels"] == expected


def test_object_with_disabled_reconciliation_is_dropped(render):
    template = create_template()
    template["metadata"]["annotations"] = {f"{GROUP}/reconcile": "<< inputs.state >>"}
    inputs = [{"app": "a", "state": "disabled"}, {"app": "b", "state": "enabled"}]
    assert list_generated_names(render(create_resource_set(template, inputs=inputs))) == ["b"]


def test_steps_give_objects_in_order(render):
    steps = [{"name": name, "resources": [create_template(name)]} for name in "ba"]
    assert list_generated_names(render(create_resource_set(steps=steps))) == ["b", "a"]


def test_generated_kustomization_is_built(render):
    kustomization = yaml.safe_load(create_flux_kustomization("app", "./<< inputs.app >>"))
    text = render(
        create_resource_set(kustomization, inputs=[{"app": "web"}]), files={"web/a.yaml": create_config_map()}
    )
    assert "a" in get_config_map_data(text)


def test_deploy_skips_release_of_suspended_resource_set(tmp_path):
    resource_set = create_resource_set(yaml.safe_load(create_helm_release()))
    resource_set["metadata"]["annotations"] = {f"{GROUP}/reconcile": "disabled"}
    create_working_tree(tmp_path, {"entry/all.yaml": yaml.safe_dump(resource_set)})
    assert run_cli("deploy", "entry", "--chart", CHART).endswith("skipped: the ResourceSet ops/set is suspended\n")


def test_providers_follow_inline_inputs_in_name_order(render):
    selector = {"matchExpressions": [{"key": "tier", "operator": "In", "values": ["web"]}]}
    resource_set = create_resource_set(
        create_template(), inputs=[{"app": "inline"}], inputsFrom=[{"name": "z"}, {"selector": selector}]
    )
    providers = [create_provider(name, labels={"tier": tier}, app=name) for name, tier in (("z", "web"), ("b", "web"))]
    text = render(resource_set, *providers, create_provider("c", labels={"tier": "db"}, app="c"))
    assert list_generated_names(text) == ["inline", "b", "z"]


def test_permute_gives_product_with_ids(render):
    template = create_template("<< inputs.set.zone >>-<< inputs.my_apps.app >>", id="<< inputs.id | quote >>")
    resource_set = create_resource_set(
        template,
        inputs=[{"zone": "north"}, {"zone": "south"}],
        inputsFrom=[{"name": "my-apps"}],
        inputStrategy={"name": "Permute"},
    )
    assert get_config_map_data(render(resource_set, create_provider("my-apps", app="web"))) == {
        "north-web": {"id": str(zlib.adler32(b"set=0/my_apps=0"))},
        "south-web": {"id": str(zlib.adler32(b"set=1/my_apps=0"))},
    }


def test_static_provider_id_warns(render):
    resource_set = create_resource_set(create_template("a-<< inputs.id >>"), inputsFrom=NAMED_PROVIDER)
    with pytest.warns(postrender.PostrenderWarning, match="id of the provider apps differs on the cluster"):
        render(resource_set, create_provider())


def test_remote_provider_without_inputs_warns(render):
    resource_set = create_resource_set(create_template(), inputsFrom=NAMED_PROVIDER)
    with pytest.warns(postrender.PostrenderWarning, match="ops/set is not followed.*--inputs ops/apps=FILE"):
        assert list_generated(render(resource_set, create_provider(provider_type="GitHubBranch"))) == []


def test_selector_without_match_warns(render):
    resource_set = create_resource_set(create_template(), inputsFrom=[{"selector": {"matchLabels": {"a": "b"}}}])
    with pytest.warns(postrender.PostrenderWarning, match="is not followed.*matches no ResourceSetInputProvider"):
        assert list_generated(render(resource_set)) == []


@pytest.mark.parametrize("name", ["apps", "set"])
def test_inputs_option_replaces_remote_provider(render, tmp_path, name):
    text = render(
        create_resource_set(create_template(), inputsFrom=NAMED_PROVIDER),
        create_provider(provider_type="GitHubBranch"),
        files={"inputs.yaml": "[{app: a}, {app: b}]"},
        inputs={f"ops/{name}": tmp_path / "inputs.yaml"},
    )
    assert list_generated_names(text) == ["a", "b"]


def test_inputs_flag_is_merged_over_default_values(tmp_path):
    objects = [
        create_resource_set(create_template(zone="<< inputs.zone >>"), inputsFrom=NAMED_PROVIDER),
        create_provider(provider_type="GitHubBranch", app="default", zone="north"),
    ]
    create_working_tree(tmp_path, {"entry/all.yaml": yaml.safe_dump_all(objects), "inputs.yaml": "[{app: a}]"})
    output = run_cli("template", tmp_path / "entry", "--no-charts", f"--inputs=ops/apps={tmp_path}/inputs.yaml")
    assert get_config_map_data(output) == {"a": {"zone": "north"}}


def test_inputs_option_with_unknown_name_warns(render, tmp_path):
    with pytest.warns(postrender.PostrenderWarning, match="--inputs ops/typo"):
        render(create_provider(), files={"inputs.yaml": "[]"}, inputs={"ops/typo": tmp_path / "inputs.yaml"})


def test_inputs_file_with_mapping_fails(render, tmp_path):
    with pytest.raises(postrender.PostrenderError, match="expected one YAML list of mappings"):
        render(create_provider(), files={"inputs.yaml": "app: a"}, inputs={"ops/apps": tmp_path / "inputs.yaml"})


def test_copy_from_copies_config_map_data(render):
    text = render(create_resource_set(create_copy("ConfigMap")), create_template("original", zone="north"))
    assert get_config_map_data(text)["copy"] == {"zone": "north"}


def test_copy_from_copies_secret_type_and_data(render):
    original = create_object("Secret", "original", type="example/type", data={"key": "YQ=="})
    (copy,) = list_generated(render(create_resource_set(create_copy("Secret")), original))
    assert (copy["type"], copy["data"]) == ("example/type", {"key": "YQ=="})


def test_copy_of_generated_secret_gives_stand_ins(render):
    post_build = {"substituteFrom": [{"kind": "Secret", "name": "copy"}]}
    objects = [
        create_resource_set(create_copy("Secret", namespace="flux-system")),
        create_object("ExternalSecret", "original", "external-secrets.io/v1", spec={"data": [{"secretKey": "ZONE"}]}),
        yaml.safe_load(create_flux_kustomization("app", "./app", postBuild=post_build)),
    ]
    with warnings.catch_warnings(action="ignore"):
        text = render(*objects, files={"app/a.yaml": yaml.safe_dump(create_template("a", z="${ZONE}"))}, stand_ins=True)
    assert get_config_map_data(text)["a"] == {"z": "stand-in-zone"}


@pytest.mark.parametrize("source", ["ops/absent", "ops/copy"])
def test_copy_without_source_warns(render, source):
    with pytest.warns(postrender.PostrenderWarning, match=f"copies of ConfigMap {source} lack its data"):
        render(create_resource_set(create_copy("ConfigMap", source=source)))


STEP = {"name": "a", "resources": [create_template("a")]}
INVALID_CASES = {
    r"spec.resources\[0\], line \d: the key 'app' is missing": create_resource_set(create_template()),
    "'now' is not supported": create_resource_set(create_template("<< now >>")),
    "must give an object with": create_resource_set(create_template('<< "" >>')),
    "ops/apps is missing": create_resource_set(create_template(), inputsFrom=NAMED_PROVIDER),
    "did you mean 'inputs'": create_resource_set(create_template(), input=[{"app": "a"}]),
    "must be a list": create_resource_set(create_template(), inputs={"app": "a"}),
    "spec.steps excludes": create_resource_set(create_template("a"), steps=[STEP]),
    "is in both": create_resource_set(steps=[STEP, STEP | {"name": "b"}]),
    "NAMESPACE/NAME": create_resource_set(create_copy("Secret", source="original")),
}


@pytest.mark.parametrize("expected", INVALID_CASES)
def test_invalid_resource_set_fails(render, expected):
    with pytest.raises(postrender.PostrenderError, match=f"all.yaml:1: ResourceSet ops/set: .*{expected}"):
        render(INVALID_CASES[expected])


def test_encrypted_inputs_fail(render):
    resource_set = create_resource_set(create_template(), inputs=[{"app": "ENC[AES256_GCM,data:YQ==]"}])
    with warnings.catch_warnings(action="ignore"), pytest.raises(postrender.PostrenderError, match="encrypted with"):
        render(resource_set)
