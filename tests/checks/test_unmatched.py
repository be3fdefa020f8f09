"""Mistakes that kustomize ignores: unmatched entries, an empty result, and containers with no image."""

import pytest

import postrender
from tests.support import create_config_map, get_render_error, load_objects, render_text, write_files
from tests.support.pods import APP, apply_merge_patch, create_named_items, create_patches, create_pod

HELM_3_HEADER = "---\n# Source: c/templates/a.yaml\n"
IMAGE_CONFIGS = [{"images": [{"name": name}]} for name in ("nginx", "absent")]
UNMATCHED = {
    "patches": [{"target": {"kind": "Pod", "name": "wbe"}, "patch": {"a": 1}}, {"patch": create_config_map()}],
    "images": [{"name": "ngnix", "newTag": "2"}],
    "replicas": [{"name": "web", "count": 2}],
}


def test_unmatched_entries_several_are_listed_with_closest_matches():
    message = get_render_error(create_pod(), UNMATCHED)
    for expected in (
        "4 entries",
        "patches[0]",
        "patches[1]",
        "replicas[0]",
        "closest matches: Pod web",
        "closest matches: nginx",
    ):
        assert expected in message


@pytest.mark.parametrize(
    ("header", "config", "expects_hint"),
    [
        (HELM_3_HEADER, {"patches": [{"target": {"kind": "Job"}, "patch": {"a": 1}}]}, True),
        (HELM_3_HEADER, {"images": [{"name": "kubectl"}]}, True),
        (HELM_3_HEADER, {"images": [{"name": "ngnix"}]}, False),
        (
            HELM_3_HEADER,
            {"patches": [{"target": {"kind": "Ingress"}, "patch": {"a": 1}}]},
            False,
        ),
        (HELM_3_HEADER, {"replicas": [{"name": "db", "count": 1}]}, False),
        ("", {"patches": [{"target": {"kind": "Job"}, "patch": {"a": 1}}]}, False),
    ],
)
def test_unmatched_entry_helm_3_hint_appears_only_for_possible_hook(header, config, expects_hint):
    assert ("Helm 3" in get_render_error(header + create_pod(), config)) == expects_hint


def test_unmatched_crd_target_in_helm_4_mentions_crds_directory():
    manifests = "kind: X\nmetadata: {name: a, annotations: {postrenderer.helm.sh/postrender-filename: f}}\n"
    message = get_render_error(
        manifests, {"patches": [{"target": {"kind": "CustomResourceDefinition"}, "patch": {"a": 1}}]}
    )
    assert "crds/" in message
    assert "Helm 3" not in message


def test_unmatched_entries_optional_are_accepted():
    config = {field: [{**entry, "optional": True} for entry in entries] for field, entries in UNMATCHED.items()}
    assert render_text(create_pod(), config) == create_pod()


def test_unmatched_entries_with_allow_unmatched_are_accepted():
    assert render_text(create_pod(), UNMATCHED, allow_unmatched=True) == create_pod()


def test_component_entry_matching_in_one_use_is_accepted(tmp_path):
    files = {
        "kustomization.yaml": "resources: [a, b]",
        "c/kustomization.yaml": "{kind: Component, images: [{name: nginx, newTag: '2'}]}",
    }
    for name, text in (("a", create_pod()), ("b", create_config_map())):
        files |= {f"{name}/kustomization.yaml": "{resources: [r.yaml], components: [../c]}", f"{name}/r.yaml": text}
    assert "nginx:2" in postrender.build(write_files(tmp_path, files))


@pytest.mark.parametrize(
    ("configs", "expected"),
    [
        ([{"kustomize": config} for config in IMAGE_CONFIGS], "postRenderers[1]: images[0]: no image is named absent"),
        (IMAGE_CONFIGS, "no image is named absent"),
    ],
)
def test_unmatched_entry_after_match_in_other_config_is_rejected(configs, expected):
    assert expected in get_render_error(create_pod(), configs)


def test_deleting_all_resources_by_default_is_rejected():
    assert "--allow-empty" in get_render_error(create_pod(), create_patches({"$patch": "delete"}))


def test_deleting_all_resources_with_allow_empty_is_accepted():
    assert render_text(create_pod(), create_patches({"$patch": "delete"}), allow_empty=True) == "---\n"


@pytest.mark.parametrize(
    "patch",
    [
        {"spec": {"containers": create_named_items("ap")}},
        [{"op": "add", "path": "/spec/initContainers/-", "value": {"name": "ap"}}],
    ],
)
def test_added_container_without_image_is_rejected(patch):
    assert "ontainers[name=ap]: the container has no image" in get_render_error(create_pod(), create_patches(patch))


def test_added_container_with_image_from_later_config_is_accepted():
    configs = [
        create_patches({"spec": {"containers": create_named_items("log", **fields)}})
        for fields in ({}, {"image": "log"})
    ]
    assert load_objects(render_text(create_pod(), configs))[0]["spec"]["containers"] == [
        {"name": "log", "image": "log"},
        APP,
    ]


def test_input_container_without_image_is_accepted():
    assert apply_merge_patch(
        {"containers": create_named_items("a")}, {"containers": create_named_items("a", tty=True)}
    ) == {"containers": create_named_items("a", tty=True)}


def test_unmatched_entries_beyond_twenty_are_listed_without_closest_matches():
    replicas = [{"name": f"web{index}", "count": 2} for index in range(25)]
    deployment = "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}}"
    message = get_render_error(deployment, {"replicas": replicas})
    assert (message.count("no resource matches"), message.count("closest matches: Deployment web")) == (25, 20)
