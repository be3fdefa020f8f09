"""The API versions that charts see, and the Flux objects that they render."""

import pytest

import postrender
from tests.support import create_config_map, create_helm_release, get_config_map_data, load_objects
from tests.support.repositories import (
    create_flux_kustomization,
    create_local_release,
    create_monitor_crd,
    create_object,
    create_working_tree,
)

HAS_MONITOR = '.Capabilities.APIVersions.Has "example.org/v1/Monitor"'
CONSUMER = create_local_release("web", f"{create_config_map('web')}immutable: {{{{ {HAS_MONITOR} }}}}\n")
OPERATOR = create_local_release("operator", create_config_map("operator"))


def render_entry(directory, files, **options):
    create_working_tree(directory, files)
    return postrender.template("entry", **options).to_yaml()


@pytest.mark.parametrize(
    ("files", "is_visible"),
    [
        ({}, False),
        ({"entry/crd.yaml": create_monitor_crd()}, True),
        ({"entry/crd.yaml": create_monitor_crd(is_served=False)}, False),
        ({"entry/monitor.yaml": create_object("example.org/v1", "Monitor", "a")}, True),
        (create_local_release("operator", create_monitor_crd()), True),
        ({**OPERATOR, "charts/operator/crds/a.yaml": create_monitor_crd()}, True),
    ],
    ids=["none", "crd", "unserved-crd", "object", "templated-crd", "crds-directory"],
)
def test_template_release_sees_api_versions_of_repository(tmp_path, files, is_visible):
    (config_map,) = load_objects(render_entry(tmp_path, CONSUMER | files, release="web"))
    assert config_map["immutable"] is is_visible


def test_template_chart_that_renders_crd_only_if_absent_keeps_it(tmp_path):
    files = create_local_release("operator", f"{{{{ if not ({HAS_MONITOR}) }}}}\n{create_monitor_crd()}{{{{ end }}}}")
    assert [item["kind"] for item in load_objects(render_entry(tmp_path, files))] == ["CustomResourceDefinition"]


def test_template_release_option_warns_of_chart_that_may_have_crds(tmp_path):
    with pytest.warns(postrender.PostrenderWarning, match="do not see the CRDs .*: shop/broken"):
        render_entry(tmp_path, {**CONSUMER, "entry/broken.yaml": create_helm_release("broken")}, release="web")


@pytest.mark.parametrize("release", ["", "inner"])
def test_template_follows_kustomization_from_chart_to_its_release(tmp_path, release):
    files = create_local_release("inner", create_config_map("inner", color="red"))
    files["apps/inner.yaml"] = files.pop("entry/inner.yaml")
    files |= create_local_release("outer", create_flux_kustomization("apps", "./apps"))
    assert get_config_map_data(render_entry(tmp_path, files, release=release)) == {"inner": {"color": "red"}}


def test_template_release_reads_values_from_config_map_of_another_chart(tmp_path):
    values_from = [{"kind": "ConfigMap", "name": "shared", "valuesKey": "color", "targetPath": "color"}]
    files = create_local_release("a", create_config_map("a", color="{{ .Values.color }}"), valuesFrom=values_from)
    files |= create_local_release("b", create_config_map("shared", color="red"))
    assert get_config_map_data(render_entry(tmp_path, files))["a"] == {"color": "red"}


def test_template_chart_that_renders_copies_of_its_release_is_an_error(tmp_path, monkeypatch):
    monkeypatch.setattr("postrender.core.limits.MAX_OVERLAY_DEPTH", 2)
    template = create_local_release("a")["entry/a.yaml"].replace("name: a\n", "name: {{ .Release.Name }}a\n")
    with pytest.raises(postrender.PostrenderError, match="copies of its own release"):
        render_entry(tmp_path, create_local_release("a", template))


def test_template_inline_oci_repository_is_replaced_by_url(tmp_path):
    files = create_local_release("web", create_config_map("web", color="red"))
    chart = {"kind": "OCIRepository", "spec": {"url": "oci://registry.invalid/web", "ref": {"tag": "1.0.0"}}}
    files["entry/web.yaml"] = create_helm_release("web", chart=chart)
    output = render_entry(tmp_path, files, sources={"oci://registry.invalid": "charts"})
    assert get_config_map_data(output) == {"web": {"color": "red"}}
