"""The reconciler's extension point, with an expander for a test kind."""

import pytest
import yaml

import postrender
from postrender.flux.expanders import EXPANDERS
from postrender.manifest.resource import Resource
from tests.support import create_config_map, create_helm_release, get_config_map_data, load_objects
from tests.support.repositories import create_flux_kustomization, create_working_tree

pytestmark = pytest.mark.filterwarnings("error::postrender.PostrenderWarning")
BUNDLE_PATHS = pytest.mark.parametrize("bundle_path", ["entry/bundle.yaml", "app/bundle.yaml"])


def expand_bundle(resource, context):
    """Return the objects in the Bundle's `manifests`, or in those of the ConfigMap that `manifestsFrom` names."""
    spec = resource.root["spec"]
    if "manifestsFrom" in spec:
        config_map = context.sources.objects.find_object("ConfigMap", spec["manifestsFrom"], "flux-system")
        if config_map is None:
            raise postrender.PostrenderError("the ConfigMap was not found")
        spec = config_map["data"]
    return [Resource(root) for root in load_objects(spec["manifests"])]


@pytest.fixture(autouse=True)
def bundle_expander(monkeypatch):
    monkeypatch.setitem(EXPANDERS, ("example.com", "Bundle"), expand_bundle)


def create_bundle(name="bundle", **spec):
    return yaml.safe_dump({"apiVersion": "example.com/v1", "kind": "Bundle", "metadata": {"name": name}, "spec": spec})


def render_files(directory, files):
    entry_files = {"entry/app.yaml": create_flux_kustomization("app", "./app"), "app/a.yaml": create_config_map()}
    return postrender.template(create_working_tree(directory, entry_files | files) / "entry", no_charts=True)


@BUNDLE_PATHS
def test_expander_generated_kustomization_is_built(tmp_path, bundle_path):
    bundle = create_bundle(manifests=create_flux_kustomization("generated", "./generated"))
    result = render_files(tmp_path, {bundle_path: bundle, "generated/b.yaml": create_config_map("b")})
    assert set(get_config_map_data(result.to_yaml())) == {"a", "b"}


@BUNDLE_PATHS
def test_expander_generated_release_is_listed(tmp_path, bundle_path):
    result = render_files(tmp_path, {bundle_path: create_bundle(manifests=create_helm_release())})
    assert (result.parts[-1].kind, result.parts[-1].name) == ("HelmRelease", "shop/web")


@BUNDLE_PATHS
def test_expander_generated_config_map_supplies_variables(tmp_path, bundle_path):
    post_build = {"substituteFrom": [{"kind": "ConfigMap", "name": "settings"}]}
    files = {
        bundle_path: create_bundle(manifests=create_config_map("settings", WORD="generated")),
        "entry/other.yaml": create_flux_kustomization("other", "./other", postBuild=post_build),
        "other/b.yaml": create_config_map("b", word="${WORD}"),
    }
    assert get_config_map_data(render_files(tmp_path, files).to_yaml())["b"] == {"word": "generated"}


def test_expander_input_from_later_pass_is_used(tmp_path):
    files = {
        "entry/bundle.yaml": create_bundle(manifestsFrom="input"),
        "app/input.yaml": create_config_map("input", manifests=create_config_map("generated")),
    }
    assert "generated" in get_config_map_data(render_files(tmp_path, files).to_yaml())


def test_expander_generated_object_is_expanded(tmp_path):
    bundle = create_bundle(manifests=create_bundle("inner", manifests=create_config_map("generated")))
    assert "generated" in get_config_map_data(render_files(tmp_path, {"app/bundle.yaml": bundle}).to_yaml())


@BUNDLE_PATHS
def test_expander_error_is_a_failure_with_location(tmp_path, bundle_path):
    with pytest.raises(postrender.PostrenderError, match=f"{bundle_path}:1: Bundle bundle: the ConfigMap was not"):
        render_files(tmp_path, {bundle_path: create_bundle(manifestsFrom="absent")})


def test_expander_infinite_recursion_is_reported(tmp_path):
    bundle = create_bundle(manifestsFrom="input")
    files = {"app/bundle.yaml": bundle, "app/input.yaml": create_config_map("input", manifests=bundle)}
    with pytest.raises(postrender.PostrenderError, match="past the limit of 50 levels"):
        render_files(tmp_path, files)
