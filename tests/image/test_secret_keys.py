"""Images in the keys of a Secret: reported by key, and never shown or changed."""

import json
from base64 import b64encode

import pytest

from tests.support import COMMAND, get_render_error, render_text, run_command, write_files

IMAGE = "private.example/hidden:v1"
ENCODED_IMAGE = b64encode(f"{IMAGE}\n".encode()).decode()
MIRROR_ALL = {"mirrors": [{"from": "*", "to": "m.example"}]}
ALLOW_MIRROR = {"allowedRegistries": ["m.example"]}


def create_secret(**fields):
    return json.dumps({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}, **fields}) + "\n"


@pytest.mark.parametrize(
    ("fields", "path"),
    [
        ({"data": {"A_IMAGE": ENCODED_IMAGE}}, "data.A_IMAGE"),
        ({"stringData": {"images": f"m.example/a:1,{IMAGE}"}}, "stringData.images"),
        ({"stringData": {"A_IMAGE": "hidden", "A_TAG": "v1"}}, "stringData.A_IMAGE"),
    ],
)
def test_allowed_registries_image_in_secret_names_only_key(fields, path):
    message = get_render_error(create_secret(**fields), {**MIRROR_ALL, **ALLOW_MIRROR})
    assert f"Secret s at {path}" in message
    assert "hidden" not in message


@pytest.mark.parametrize(
    "fields",
    [
        {"stringData": {"password": IMAGE, "IMAGE_PULL_TOKEN": IMAGE}},
        {"data": {"image": ENCODED_IMAGE}, "stringData": {"image": "m.example/a:1"}},
        {"data": {"image": "/w=="}, "stringData": ["image"]},
    ],
)
def test_allowed_registries_secret_without_outside_image_passes(fields):
    assert render_text(create_secret(**fields), ALLOW_MIRROR) == create_secret(**fields)


def test_allowed_registries_ignored_image_in_secret_passes():
    manifests = create_secret(data={"image": ENCODED_IMAGE})
    assert render_text(manifests, {**ALLOW_MIRROR, "ignoreImages": ["private.example/*"]}) == manifests


@pytest.mark.parametrize("options", [[], ["-o", "json"], ["--pairs"], ["--lock"]])
def test_images_command_image_in_secret_warns_with_key_only(tmp_path, options):
    files = {"postrender.yaml": {**MIRROR_ALL, "imageLock": "images.lock"}, "images.lock": "version: 1\nimages: {}\n"}
    write_files(tmp_path, files)
    manifests = create_secret(data={"A_IMAGE": ENCODED_IMAGE})
    process = run_command(*COMMAND, "images", "-f", tmp_path, *options, stdin=manifests)
    assert process.returncode == 0
    assert "Secret s at data.A_IMAGE" in process.stderr
    assert "hidden" not in process.stdout + process.stderr + (tmp_path / "images.lock").read_text()


def test_diff_image_in_secret_is_not_shown(tmp_path):
    write_files(tmp_path, {"old.yaml": create_secret(), "new.yaml": create_secret(stringData={"A_IMAGE": IMAGE})})
    process = run_command(*COMMAND, "diff", "-o", "json", tmp_path / "old.yaml", tmp_path / "new.yaml")
    assert "A_IMAGE" in process.stdout
    assert "hidden" not in process.stdout + process.stderr


def test_images_command_ciphertext_in_secret_has_no_warning():
    ciphertext = f"ENC[AES256_GCM,data:YQ==,iv:{'A' * 43}=,tag:{'A' * 22}==,type:str]"
    process = run_command(*COMMAND, "images", stdin=create_secret(stringData={"A_IMAGE": ciphertext}))
    assert "Secret's image" not in process.stderr


@pytest.mark.parametrize("key", ["A_IMAGE", "login"])
@pytest.mark.parametrize("embed", [json.loads, str])
def test_images_command_secret_inside_another_object_is_not_shown(key, embed):
    spec = {"resources": [embed(create_secret(stringData={key: IMAGE}))]}
    manifests = json.dumps({"apiVersion": "example.com/v1", "kind": "Set", "metadata": {"name": "a"}, "spec": spec})
    process = run_command(*COMMAND, "images", stdin=manifests)
    assert process.returncode == 0
    assert "hidden" not in process.stdout + process.stderr
    assert key != "A_IMAGE" or "spec.resources[0].stringData.A_IMAGE" in process.stderr
