"""The classification of image references, and the config fields that depend on it."""

import json

import pytest

import postrender
from tests.support import COMMAND, get_render_error, load_objects, render_text, run_cli, run_command, write_files

MIRROR_ALL = {"mirrors": [{"from": "*", "to": "m.example"}]}
STRICT_CONFIG = {**MIRROR_ALL, "allowedRegistries": ["m.example"]}


def create_custom_resource(spec, version="example.com/v1"):
    return json.dumps({"apiVersion": version, "kind": "Thing", "metadata": {"name": "a"}, "spec": spec}) + "\n"


def create_text_config_map(text, key="app.conf"):
    return json.dumps({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}, "data": {key: text}}) + "\n"


@pytest.mark.parametrize(
    "text",
    [
        "# é 日本\r\nhelper:   {image: '%sr.example/a:1' }  # kept\r\n",
        '\ufeff{"é":1,"sidecarImage":"%sr.example/a:1","size":1.10}',
        "outer: |\n  inner:\n    image: &a !!str %sr.example/a:1\n  again: *a\n",
        "a: 1\n---\nimage: {registry: %sr.example, repository: a, tag: 1.10}\n",
        "1.0=%sr.example/a:1\n",
    ],
)
def test_mirrors_config_map_text_changes_only_reference(text):
    (mirrored,) = load_objects(render_text(create_text_config_map(text % "", "images"), MIRROR_ALL))
    assert mirrored["data"]["images"] == text % "m.example/"


def test_mirrors_key_value_list_rewrites_each_image():
    env = [{"name": "BROKER_IMAGES", "value": "1=r.example/a:1, 2=redis:7"}]
    assert load_objects(render_text(create_custom_resource({"env": env}), MIRROR_ALL))[0]["spec"]["env"][0][
        "value"
    ] == ("1=m.example/r.example/a:1, 2=m.example/docker.io/library/redis:7")


AMBIGUOUS_REFERENCES = [
    (create_text_config_map("crane pull r.example/a:1 a.tar", "run.sh"), "r.example/a:1", 'data["run.sh"]'),
    (create_text_config_map("{{ if .On }}\n  image: busybox:1.28\n{{ end }}: :", "pod"), "busybox:1.28", "data.pod"),
    (create_custom_resource({"annotations": {"image": "r.example/a:1"}}), "r.example/a:1", "spec.annotations.image"),
    (create_custom_resource({"hub": "r.example/team"}), "r.example/team", "spec.hub"),
    (create_custom_resource({"disk": {"image": "vendor/os-11"}}), "vendor/os-11", "spec.disk.image"),
    (create_custom_resource({"args": ["--helper=r.example/a:1"]}), "r.example/a:1", "spec.args[0]"),
    (create_custom_resource({"dbRepository": "r.example/team/db"}), "r.example/team/db", "spec.dbRepository"),
    (create_custom_resource({"args": ["--db", "quay.io/team/db:$(TAG)"]}), "quay.io/team/db", "spec.args[1]"),
    (create_text_config_map("db.repository: r.example/db\n", "settings"), "r.example/db", "data.settings"),
    (create_text_config_map('IMAGE="busybox:1.28"\nrun $IMAGE\n', "script"), "busybox:1.28", "data.script"),
    (create_text_config_map("cat <<E\n[a]\nE\nIMAGE=busybox:1.28\n", "script"), "busybox:1.28", "data.script"),
    (create_custom_resource({"containers": [{"image": "a:1"}]}, "kyverno.io/v1"), "a:1", "spec.containers[0].image"),
]


@pytest.mark.parametrize("manifests", [manifests for manifests, _, _ in AMBIGUOUS_REFERENCES])
def test_mirrors_ambiguous_reference_is_unchanged(manifests):
    assert postrender.render(manifests, MIRROR_ALL, on_warning=lambda _: None) == manifests


@pytest.mark.parametrize(("manifests", "text", "path"), AMBIGUOUS_REFERENCES)
def test_images_command_ambiguous_reference_is_reported_on_stderr(manifests, text, path):
    process = run_command(*COMMAND, "images", stdin=manifests)
    assert process.stdout == ""
    assert text in process.stderr
    assert path in process.stderr


@pytest.mark.parametrize(("manifests", "text"), [case[:2] for case in AMBIGUOUS_REFERENCES])
def test_allowed_registries_ambiguous_reference_fails(manifests, text):
    assert f"{text} (ambiguous" in get_render_error(manifests, STRICT_CONFIG)


@pytest.mark.parametrize(("manifests", "text"), [case[:2] for case in AMBIGUOUS_REFERENCES])
def test_allowed_registries_ignored_ambiguous_reference_passes(manifests, text):
    assert render_text(manifests, {**STRICT_CONFIG, "ignoreImages": [text[:-1] + "*"]}) == manifests


def test_mirrors_explicit_registry_confirms_reference():
    config = {"mirrors": [{"from": "r.example", "to": "m.example"}]}
    assert "--helper=m.example/a:1" in render_text(create_custom_resource({"args": ["--helper=r.example/a:1"]}), config)


def test_search_placeholders_and_examples_are_skipped():
    documents = (
        create_custom_resource({"containers": [{"image": "auto"}]}),
        create_text_config_map("image: r.example/a:1\n", "_example"),
    )
    manifests = "---\n".join(documents) + "\n"
    assert render_text(manifests, STRICT_CONFIG) == manifests


def test_allowed_registries_partial_segment_match_reports_each_image():
    spec = {"images": ["r.example/team/a:1", "r.example/teams/b:1", "r.example.evil/c:1", "redis:7", "nginx:1"]}
    message = get_render_error(create_custom_resource(spec), {"allowedRegistries": ["r.example/team", "nginx"]})
    assert [image for image in spec["images"] if image in message] == spec["images"][1:4]


def test_mirrors_ignored_image_is_unchanged():
    manifests = create_custom_resource({"image": "redis:7"})
    assert render_text(manifests, {**MIRROR_ALL, "ignoreImages": ["docker.io/library/redis"]}) == manifests


def test_mirrors_configured_field_is_rewritten(tmp_path):
    files = {"f.yaml": {"images": [{"kind": "Thing", "path": "spec/package"}]}}
    write_files(tmp_path, {**files, "postrender.yaml": {**MIRROR_ALL, "configurations": ["f.yaml"]}})
    assert "m.example/docker.io/team/a" in run_cli("-f", tmp_path, stdin=create_custom_resource({"package": "team/a"}))


NON_CONTAINER_IMAGES = {
    "args": ["--image=docker.io/library/redis:7"],
    "cacheImage": {"repository": "redis", "tag": "7"},
    "config": "image: {repository: redis, tag: v7}",
}


def test_images_entry_without_everywhere_is_unmatched_outside_containers():
    config = {"images": [{"name": "redis", "newTag": "7.20"}]}
    assert "redis" in get_render_error(create_custom_resource(NON_CONTAINER_IMAGES), config)


def test_images_entry_unmatched_suggests_everywhere_with_location():
    message = get_render_error(create_custom_resource(NON_CONTAINER_IMAGES), {"images": [{"name": "redis"}]})
    assert "with `everywhere: true`, it would match the image in Thing a at spec.args[0]" in message


def test_images_entry_unmatched_everywhere_too_has_no_suggestion():
    message = get_render_error(create_custom_resource(NON_CONTAINER_IMAGES), {"images": [{"name": "nginx"}]})
    assert "everywhere" not in message


def test_images_entry_with_everywhere_changes_images_outside_containers():
    config = {"images": [{"name": "redis", "newTag": "7.20", "everywhere": True}]}
    assert load_objects(render_text(create_custom_resource(NON_CONTAINER_IMAGES), config))[0]["spec"] == {
        "args": ["--image=docker.io/library/redis:7.20"],
        "cacheImage": {"repository": "redis", "tag": "7.20"},
        "config": 'image: {repository: redis, tag: "7.20"}',
    }


def test_mirrors_misspelled_registry_warns():
    with pytest.warns(postrender.PostrenderWarning, match=r"dockerr\.io; did you mean docker\.io"):
        postrender.render(create_custom_resource({"image": "redis:7"}), mirrors=["dockerr.io=m.example"])


def test_images_command_pairs_prints_source_and_destination():
    manifests = create_custom_resource({"images": ["redis:7", "r.example/a:1", "other.example/b:1"]})
    assert run_cli(
        "images", "--pairs", "--mirror", "docker.io=m.example", "--mirror", "r.example=m.example", stdin=manifests
    ) == ("docker.io/library/redis:7 m.example/library/redis:7\nr.example/a:1 m.example/a:1\n")


@pytest.mark.parametrize("config", [{"allowedRegistries": []}, {"allowedRegistries": None}, {"imageLock": ""}])
def test_config_empty_allowed_registries_or_lock_fails(config):
    assert "is empty, which would switch it off" in get_render_error(
        create_custom_resource({"image": "redis:7"}), config
    )


def test_images_entry_new_name_sets_registry_field():
    entry = {"name": "r.example/a", "newName": "redis", "everywhere": True}
    (changed,) = load_objects(
        render_text(
            create_custom_resource({"image": {"registry": "r.example", "repository": "a"}}), {"images": [entry]}
        )
    )
    assert changed["spec"]["image"] == {"registry": "docker.io/library", "repository": "redis"}


def test_mirrors_ipv6_host_is_quoted_in_embedded_yaml():
    (mirrored,) = load_objects(
        render_text(
            create_text_config_map("image: r.example/a:1\n"), {"mirrors": [{"from": "r.example", "to": "[::1]:5000"}]}
        )
    )
    assert mirrored["data"]["app.conf"] == 'image: "[::1]:5000/a:1"\n'


def list_images(manifests, *configs):
    return [item.image for item in postrender.images(manifests, *configs)]


def create_variables(**values):
    return {"env": [{"name": name, "value": value} for name, value in values.items()]}


@pytest.mark.parametrize(
    "spec",
    [
        create_variables(SIDECAR_IMAGE="ghcr.io/team/a", PORT="80", SIDECAR_VERSION="v1"),
        create_variables(A_IMAGE_TAG="v1", A_VERSION="v2", A_IMAGE_REPOSITORY="ghcr.io/team/a"),
        create_variables(A_REPOSITORY="ghcr.io/team/a", A_TAG="v1"),
        create_variables(A_REGISTRY="ghcr.io", A_IMAGE="team/a", A_TAG="v1"),
        create_variables(IMAGE_REPOSITORY="ghcr.io/team", IMAGE_NAME="a", IMAGE_TAG="v1"),
        create_variables(A_IMAGE="ghcr.io/team/a:v1", A_VERSION="v2"),
        {"args": ["--helper-image=ghcr.io/team/a", "--helper-image-tag=v1"]},
        {"args": ["--image", "ghcr.io/team/a", "--verbose", "--tag", "v1"]},
        {"helperImage": "ghcr.io/team/a", "helperImageTag": "v1"},
        {"config": "A_IMAGE=ghcr.io/team/a\nA_TAG=v1\n"},
        {"config": '[image]\nrepository = "ghcr.io/team/a"\ntag = "v1"\n'},
    ],
)
def test_mirrors_sibling_settings_move_as_one_image(spec):
    result = render_text(create_custom_resource(spec), STRICT_CONFIG)
    assert load_objects(result) == load_objects(create_custom_resource(spec).replace("ghcr.io", "m.example/ghcr.io"))
    assert list_images(result, STRICT_CONFIG) == ["m.example/ghcr.io/team/a:v1"]


def test_images_sibling_tag_with_another_prefix_is_not_joined():
    spec = create_variables(A_IMAGE="r.example/a", B_IMAGE="r.example/b", B_TAG="v2")
    assert list_images(create_custom_resource(spec)) == ["r.example/a", "r.example/b:v2"]


@pytest.mark.parametrize(
    ("entry", "expected_tag"),
    [({"newTag": "v2"}, "v2"), ({"digest": "sha256:" + "a" * 64}, "v1@sha256:" + "a" * 64)],
)
def test_images_entry_with_everywhere_changes_sibling_tag(entry, expected_tag):
    manifests = create_custom_resource({"args": ["--a-image=r.example/a", "--a-tag=v1"]})
    result = render_text(manifests, {"images": [{"name": "r.example/a", "everywhere": True, **entry}]})
    assert load_objects(result)[0]["spec"]["args"] == ["--a-image=r.example/a", f"--a-tag={expected_tag}"]


def test_mirrors_sibling_image_beside_shared_registry_is_unchanged():
    manifests = create_custom_resource(create_variables(IMAGE_REGISTRY="r.example", A_IMAGE="team/a", A_TAG="v1"))
    with pytest.warns(postrender.PostrenderWarning, match="team/a:v1 .ambiguous image"):
        assert render_text(manifests, MIRROR_ALL) == manifests


@pytest.mark.parametrize(
    "text",
    [
        '[[runners]]\r\n  [runners.kubernetes]\r\n    image = "%sr.example/a:1" # kept\r\n    limit = 1\r\n',
        "\ufeff[main]\n; image = r.example/b:1\nhelper_image=%sr.example/a:1\n",
        "[a]\nimages = [\n  # 'r.example/b:1'\n  '%sr.example/a:1',\n]\n",
        'outer: |\n  [a]\n  image = "%sr.example/a:1"\nother: 1\n',
        'image = "%sr.example/a:1"',
    ],
)
def test_mirrors_toml_or_ini_text_changes_only_reference(text):
    (mirrored,) = load_objects(render_text(create_text_config_map(text % ""), STRICT_CONFIG))
    assert mirrored["data"]["app.conf"] == text % "m.example/"


@pytest.mark.parametrize("spec", [{"image": "linux:2023"}, create_variables(BASE_IMAGE="linux:2023")])
def test_images_numeric_tag_under_image_name_is_listed(spec):
    assert list_images(create_custom_resource(spec)) == ["linux:2023"]


@pytest.mark.parametrize(
    "spec",
    [
        create_variables(IMAGE_CACHE="cache:11211", IMAGE_REPOSITORY="kind-registry:5050", PROXY_IMAGE="proxy:8080"),
        create_variables(GIT_REPOSITORY="code.example/team/a", GIT_TAG="v1"),
        create_variables(A_REPOSITORY="github.com/team/a", A_TAG="v1"),
        create_variables(CHART_REPOSITORY="ghcr.io/team/charts", CHART_VERSION="1.0.0"),
        create_variables(DOCS="https://quay.io/repository/team/a", ROLE="example.com/role"),
        {"source": {"repoURL": "ghcr.io/team/charts", "chart": "a"}},
        {"nodeImage": "ubuntu", "nodeImageVersion": "22.04"},
        {"images": [{"name": "ghcr.io/team/a", "newName": "m.example/a"}]},
        {"expr": 'up{image=~"ghcr.io/team.*"}'},
        {"containers": [{"image": "m.example/a:v1", **create_variables(IMAGE_TAG="v1")}]},
        {"image": {"registry": "m.example", "tag": "v1"}},
        {"image": {"tag": ""}},
        {"config": "# mirror ghcr.io/team/a\nallow: ghcr.io/team/*\n"},
    ],
)
def test_allowed_registries_value_that_is_no_outside_image_passes_unchanged(spec):
    manifests = create_custom_resource(spec)
    assert render_text(manifests, STRICT_CONFIG) == manifests


@pytest.mark.parametrize(
    ("spec", "path"),
    [
        ({"image": {"tag": "v1", "pullPolicy": "Always"}}, "spec.image.tag"),
        ({"helperImageTag": "v1"}, "spec.helperImageTag"),
        ({"args": ["--helper-image-tag=v1"]}, "spec.args[0]"),
    ],
)
def test_allowed_registries_tag_without_repository_fails(spec, path):
    message = get_render_error(create_custom_resource(spec), STRICT_CONFIG)
    assert ":v1 (only a tag" in message
    assert path in message


def test_allowed_registries_ignored_tag_without_repository_passes():
    manifests = create_custom_resource({"image": {"tag": "v1"}})
    assert render_text(manifests, {**STRICT_CONFIG, "ignoreImages": [":v1"]}) == manifests


def test_allowed_registries_block_yaml_reports_incomplete_references():
    manifests = """
        apiVersion: example.com/v1
        kind: Thing
        metadata:
          name: a
        spec:
          server:
            image:
              tag: v1
          env:
          - name: DB_REPOSITORY
            value: r.example/db
    """
    message = get_render_error(manifests, STRICT_CONFIG)
    assert "spec.server.image.tag" in message
    assert "r.example/db" in message


def test_allowed_registries_tag_of_container_in_another_object_passes():
    workload = create_custom_resource({"containers": [{"image": "m.example/a:v1"}], "annotations": {"imageTag": "v0"}})
    manifests = f"{workload}---\n{create_text_config_map('v1', 'IMAGE_TAG')}"
    assert render_text(manifests, STRICT_CONFIG) == manifests


def test_images_git_repository_beside_image_is_not_its_registry():
    spec = create_variables(A_REPOSITORY="github.com/team/a", A_IMAGE="golang:1")
    assert list_images(create_custom_resource(spec)) == ["golang:1"]
