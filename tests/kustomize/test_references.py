"""References in a release, where Helm supplies the namespace that an object leaves out."""

import pytest

from tests.support import create_config_map, get_render_error, load_objects, render_text


def create_referring_pod(namespace, name="p"):
    volumes = "{volumes: [{name: v, configMap: {name: extra}}]}"
    return (
        f"---\n{{apiVersion: v1, kind: Pod, metadata: {{name: {name}, namespace: '{namespace}'}}, spec: {volumes}}}\n"
    )


def create_generator_config(namespace=""):
    return {"configMapGenerator": [{"name": "extra", "namespace": namespace}]}


def get_referenced_name(result):
    return load_objects(result)[0]["spec"]["volumes"][0]["configMap"]["name"]


@pytest.mark.parametrize(
    ("pod_namespace", "generator_namespace", "is_updated"),
    [("shop", "", True), ("", "shop", True), ("shop", "other", False)],
)
def test_reference_to_generated_name_is_updated_unless_namespaces_differ(
    pod_namespace, generator_namespace, is_updated
):
    result = render_text(create_referring_pod(pod_namespace), create_generator_config(generator_namespace))
    assert get_referenced_name(result) == (load_objects(result)[1]["metadata"]["name"] if is_updated else "extra")


def test_reference_to_chart_object_with_same_name_is_unchanged():
    chart_config_map = create_config_map("extra").replace("name:", "namespace: shop\n  name:")
    assert (
        get_referenced_name(
            render_text(f"{create_referring_pod('shop')}---\n{chart_config_map}", create_generator_config())
        )
        == "extra"
    )


def test_references_from_two_namespaces_to_one_object_fail():
    assert "is used both in shop and in other" in get_render_error(
        create_referring_pod("shop") + create_referring_pod("other"), create_generator_config()
    )


def test_binding_subject_for_account_without_namespace_is_updated():
    manifests = """
        {apiVersion: v1, kind: ServiceAccount, metadata: {name: web}}
        ---
        apiVersion: rbac.authorization.k8s.io/v1
        kind: ClusterRoleBinding
        metadata: {name: web}
        subjects: [{kind: ServiceAccount, name: web, namespace: shop}]
        """
    subjects = load_objects(render_text(manifests, {"namePrefix": "x-"}))[1]["subjects"]
    assert subjects == [{"kind": "ServiceAccount", "name": "x-web", "namespace": "shop"}]


def test_namespace_newer_cluster_scoped_kind_is_unchanged():
    manifests = "{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: a}}"
    assert load_objects(render_text(manifests, {"namespace": "shop"}))[0]["metadata"] == {"name": "a"}
