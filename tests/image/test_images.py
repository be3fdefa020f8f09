"""`mirrors` and `postrender images`."""

import json

import pytest

import postrender
from tests.support import get_render_error, load_objects, render_text, run_cli

DIGEST = "@sha256:" + "ab" * 32
MIRROR_ALL = {"mirrors": [{"from": "*", "to": "m.example"}]}


def create_pod(image="m.example/app", **container):
    return json.dumps(
        {"kind": "Pod", "metadata": {"name": "a"}, "spec": {"containers": [{"name": "a", "image": image, **container}]}}
    )


@pytest.mark.parametrize(
    ("image", "expected"),
    [
        ("redis", "m.example/hub/library/redis"),
        (f"team/app:1{DIGEST}", f"m.example/hub/team/app:1{DIGEST}"),
        ("index.docker.io/redis:7", "m.example/hub/library/redis:7"),
        ("nginx:1", "m.example/web:1"),
        ("quay.io/a/b:1", "m.example/a/b:1"),
        ("quay.io/ab/c:1", "m.example/quay/ab/c:1"),
        ("quay.io.example/a:1", "rest.example/quay.io.example/a:1"),
        ("Registry/app", "rest.example/registry/app"),
        ("[::1]:5000/app", "rest.example/0-0-1-5000/app"),
        ("localhost:5000/a", "rest.example/localhost-5000/a"),
        ("m.example/hub/library/redis", "m.example/hub/library/redis"),
    ],
)
def test_mirrors_overlapping_rules_apply_longest_prefix_once(image, expected):
    rules = {
        "*": "rest.example",
        "docker.io": "m.example/hub",
        "nginx": "m.example/web",
        "quay.io": "m.example/quay",
        "quay.io/a": "m.example/a/",
        "unused.example": "x.example",
    }
    config = {"mirrors": [{"from": source, "to": destination} for source, destination in rules.items()]}
    result = render_text(create_pod(image), config)
    assert load_objects(result) == load_objects(create_pod(expected))
    assert render_text(result, config) == result


def test_mirrors_destination_in_source_registry_is_idempotent():
    config = {"mirrors": [{"from": "r.example", "to": "r.example/cache"}]}
    assert load_objects(render_text(create_pod("r.example/a"), [config, config])) == load_objects(
        create_pod("r.example/cache/a")
    )


def test_mirrors_with_images_entry_apply_to_new_name():
    config = {**MIRROR_ALL, "images": [{"name": "nginx", "newName": "r.example/n"}]}
    assert load_objects(render_text(create_pod("nginx"), config)) == load_objects(create_pod("m.example/r.example/n"))


@pytest.mark.parametrize(
    "rule",
    [
        {"from": "https://a.example", "to": "b.example"},
        {"from": "*.example", "to": "b.example"},
        {"from": "a.example", "to": "*"},
    ],
)
def test_mirrors_invalid_prefix_fails(rule):
    assert "must be a registry or a path in one" in get_render_error(create_pod(), {"mirrors": [rule]})


def list_mirrored_images(manifests):
    """Return the images that `images` lists for `manifests`, and assert that `mirrors` rewrites exactly those."""
    original_images, mirrored_images = (
        run_cli("images", stdin=manifests).split(),
        run_cli("images", stdin=render_text(manifests, MIRROR_ALL)).split(),
    )
    assert len(original_images) == len(mirrored_images)
    assert all(image.startswith("m.example/") for image in mirrored_images)
    return [image for image in original_images if image != "m.example/app"]


def test_search_arguments_and_variables_finds_images():
    args = [
        "--reloader=r.example/a:1",
        "--helper-image",
        "team/b:1",
        "--image=busybox:1.36",
        f"r.example/c{DIGEST}",
        "-v",
    ]
    env = {"RELATED_IMAGE_CONFIG": "team/d:1", "sidecarImage": "redis:7", "OTHER": "r.example/e:1"}
    manifests = create_pod(
        "r.example/app", args=args, env=[{"name": key, "value": value} for key, value in env.items()]
    )
    assert list_mirrored_images(manifests) == [
        "busybox:1.36",
        "r.example/a:1",
        "r.example/app",
        f"r.example/c{DIGEST}",
        "r.example/e:1",
        "redis:7",
        "team/b:1",
        "team/d:1",
    ]


def test_search_non_image_values_finds_nothing():
    args = [
        "--url=https://r.example/a:1",
        "--listen=r.example:8080",
        "--class=k8s.io/ingress",
        "--image-pull-policy=always",
        "--image-cache=cache:6379",
        "--allow=10.0.0.0/8",
        "--pull-image=always",
        "--volume=m.example/exports:ro",
        "--selector=kubernetes.io/os:linux",
        "--image",
        "--next",
        8,
    ]
    env = {
        "IMAGE_TAG": "v1.2",
        "IMAGE_PROXY": "proxy.example:80",
        "IMAGE_URL": "r.example/logo",
        "LOGO_IMAGE": "img/logo.png",
        "USE_IMAGE": "true",
        "AVATAR_IMAGE": "mp",
        "DB": "db:5432",
        "IMAGE_PLATFORM": "linux/amd64",
        "IMAGE_MIME": "image/png",
        "NODE_IMAGE": "projects/p/global/images/debian",
    }
    schema = {
        "kind": "CustomResourceDefinition",
        "spec": {"default": {"image": "r.example/a:1", "containers": [{"image": "a"}]}},
    }
    pattern = {"kind": "Policy", "spec": {"containers": [{"image": "*:latest"}]}}
    manifests = create_pod(args=args, env=[{"name": name, "value": value} for name, value in env.items()])
    manifests += "".join(f"\n---\n{json.dumps(item)}\n" for item in (schema, pattern))
    assert render_text(manifests, MIRROR_ALL) == manifests
    assert list_mirrored_images(manifests) == []


def test_search_custom_resource_and_volume_finds_images():
    spec = {
        "image": "postgres:17",
        "imageName": "r.example/a:1",
        "imagePullPolicy": "always",
        "agent": {"image": {"registry": "r.example", "repository": "team/b", "tag": "2"}},
        "proxyImage": {"repository": "team/c", "tag": 3},
        "images": {"one": "r.example/d:1"},
        "volumes": [{"name": "v", "image": {"reference": "r.example/e:1"}}],
    }
    manifests = json.dumps({"kind": "Database", "metadata": {"name": "a"}, "spec": spec})
    assert list_mirrored_images(manifests) == [
        "postgres:17",
        "r.example/a:1",
        "r.example/d:1",
        "r.example/e:1",
        "r.example/team/b:2",
        "team/c:3",
    ]
    assert load_objects(render_text(manifests, MIRROR_ALL))[0]["spec"]["agent"]["image"] == {
        "registry": "m.example/r.example",
        "repository": "team/b",
        "tag": "2",
    }


@pytest.mark.parametrize(
    ("spec", "image"),
    [
        ({"registry": "r.example", "image": "team/a", "tag": "1"}, "r.example/team/a:1"),
        ({"repository": "r.example/team", "image": "a"}, "r.example/team/a"),
        ({"image": {"registry": "r.example", "name": "a", "tag": "1"}}, "r.example/a:1"),
        ({"repository": "https://git.example/a", "image": "a:1"}, "a:1"),
        ({"args": ["--image=alpine:3"], "baseImage": {"kind": "Stream", "name": "b"}}, "alpine:3"),
        ({"repository": "r.example/team", "image": "a", "version": "v1"}, "r.example/team/a:v1"),
    ],
)
def test_search_split_fields_finds_joined_image(spec, image):
    assert list_mirrored_images(json.dumps({"kind": "X", "metadata": {"name": "a"}, "spec": spec})) == [image]


def test_images_command_json_with_mirror_lists_mirrored_image():
    use = {"apiVersion": "", "kind": "Pod", "namespace": "", "name": "a", "field": "spec.containers[0].image"}
    output = run_cli("images", "-o", "json", "--mirror", "docker.io=m.example", stdin=create_pod("redis:7"))
    assert json.loads(output) == [{"image": "m.example/library/redis:7", "uses": [use]}]


SCRIPT_POD = create_pod(command=["sh", "-c", "crane pull quay.io/shop/tool:2 tool.tar"])


def collect_warnings(manifests, config):
    diagnostics = []
    postrender.render(manifests, config, on_warning=diagnostics.append)
    return [str(diagnostic) for diagnostic in diagnostics]


def test_mirrors_image_in_script_warns_with_path():
    (message,) = collect_warnings(SCRIPT_POD, MIRROR_ALL)
    assert "quay.io/shop/tool:2 (ambiguous image, so never mirrored)" in message
    assert "command[2]" in message


def test_mirrors_image_in_secret_warns_without_value():
    secret = {"kind": "Secret", "metadata": {"name": "a"}, "stringData": {"SIDECAR_IMAGE": "quay.io/shop/tool:2"}}
    (message,) = collect_warnings(json.dumps(secret), MIRROR_ALL)
    assert "SIDECAR_IMAGE" in message
    assert "shop/tool" not in message


@pytest.mark.parametrize(
    "config",
    [
        {"mirrors": [{"from": "docker.io", "to": "m.example"}]},
        MIRROR_ALL | {"ignoreImages": ["quay.io/shop/*"]},
        [
            MIRROR_ALL,
            {"patches": [{"target": {"kind": "Pod"}, "patch": "[{op: remove, path: /spec/containers/0/command}]"}]},
        ],
    ],
    ids=["no matching rule", "ignored", "later patch"],
)
def test_mirrors_image_in_script_that_needs_no_change_does_not_warn(config):
    assert collect_warnings(SCRIPT_POD, config) == []
