"""`--decrypt` on a Flux repository, by kustomize-controller's rules."""

import json
from base64 import b64decode

import pytest
import yaml

import postrender
from tests.support import (
    create_config_map,
    create_helm_release,
    get_live_object,
    load_objects,
    only_helm_4,
    run_cli,
    run_command,
    write_files,
)
from tests.support.repositories import ROOT_SOURCE, create_flux_kustomization
from tests.support.sops import create_age_key

DECRYPTION = {"decryption": {"provider": "sops"}}
ONLY_DATA = "--encrypted-regex=^(data|stringData|values)$"
SECRET = "apiVersion: v1\nkind: Secret\nmetadata: {name: login, namespace: shop}\nstringData:\n  password: hunter2\n"
CHART_SPEC = {"spec": {"chart": "chart", "sourceRef": {**ROOT_SOURCE, "namespace": "flux-system"}}}
VALUES_FROM = [{"kind": "Secret", "name": "login", "valuesKey": "password", "targetPath": "password"}]


@pytest.fixture(autouse=True)
def git_checkout(tmp_path):
    run_command("git", "init", tmp_path)


@pytest.fixture
def render_object(tmp_path):
    """Return a function that renders the Kustomization `apps` with `spec`, and returns its only object."""

    def render_apps(kustomization=None, **spec):
        write_files(tmp_path, {"entry/apps.yaml": create_flux_kustomization("apps", "./apps", **spec)})
        write_files(tmp_path, {"apps/kustomization.yaml": kustomization} if kustomization else {})
        parts = postrender.template("entry", no_charts=True, decrypt=True).parts
        (result,) = load_objects(next(part.manifests for part in parts if part.name.endswith("/apps")))
        return result

    return render_apps


def test_object_is_decrypted_after_build_and_before_substitution(render_object, encrypt_file):
    encrypt_file("apps/login.yaml", SECRET.replace("hunter2", "${USER}:hunter2"), ONLY_DATA)
    secret = render_object(**DECRYPTION, targetNamespace="other", postBuild={"substitute": {"USER": "admin"}})
    assert (secret["metadata"]["namespace"], secret["stringData"]) == ("other", {"password": "admin:hunter2"})
    assert "sops" not in secret


def test_object_with_comment_rule_is_decrypted(render_object, encrypt_file, tmp_path):
    plaintext = SECRET.replace("  password", "  user: admin\n  # sops:enc\n  password")
    write_files(tmp_path, {".sops.yaml": {"creation_rules": [{"encrypted_comment_regex": "sops:enc"}]}})
    assert "user: admin" in encrypt_file("apps/login.yaml", plaintext)
    assert render_object(**DECRYPTION)["stringData"] == {"user": "admin", "password": "hunter2"}


def test_kustomization_without_decryption_keeps_ciphertext(render_object, encrypt_file):
    encrypt_file("apps/login.yaml", SECRET, ONLY_DATA)
    with pytest.warns(postrender.PostrenderWarning):
        assert render_object()["stringData"]["password"].startswith("ENC[")


def test_object_with_decryption_disabled_keeps_ciphertext(render_object, encrypt_file):
    annotations = "shop, annotations: {kustomize.toolkit.fluxcd.io/decrypt: Disabled}"
    encrypt_file("apps/login.yaml", SECRET.replace("shop", annotations), ONLY_DATA)
    with pytest.warns(postrender.PostrenderWarning):
        assert render_object(**DECRYPTION)["stringData"]["password"].startswith("ENC[")


def test_secret_generator_has_the_name_hash_of_the_plaintext(render_object, encrypt_file, tmp_path):
    kustomization = {"secretGenerator": [{"name": "login", "envs": ["a.env"], "files": ["b.yaml"]}]}
    files = {"apps/a.env": "A=hunter2\n", "apps/b.yaml": "b: hunter3\n"}
    write_files(tmp_path, files)
    expected = render_object(kustomization)
    for name, text in files.items():
        encrypt_file(name, text)
    assert render_object(kustomization, **DECRYPTION) == expected


def test_secret_key_with_another_format_is_converted(render_object, encrypt_file):
    encrypt_file("apps/auth.yaml", "auths: {host: hunter2}\n")
    secret = render_object({"secretGenerator": [{"name": "a", "files": [".dockerconfigjson=auth.yaml"]}]}, **DECRYPTION)
    assert json.loads(b64decode(secret["data"][".dockerconfigjson"])) == {"auths": {"host": "hunter2"}}


def test_config_map_generator_keeps_ciphertext(render_object, encrypt_file):
    text = encrypt_file("apps/a.yaml", "a: hunter2\n")
    with pytest.warns(postrender.PostrenderWarning, match="ciphertext is printed"):
        config_map = render_object({"configMapGenerator": [{"name": "a", "files": ["a.yaml"]}]}, **DECRYPTION)
    assert config_map["data"] == {"a.yaml": text}


def test_patch_file_is_decrypted(render_object, encrypt_file, tmp_path):
    encrypt_file("apps/patch.yaml", create_config_map(key="hunter2"))
    write_files(tmp_path, {"apps/a.yaml": create_config_map()})
    kustomization = {"resources": ["a.yaml"], "patches": [{"path": "patch.yaml"}]}
    assert render_object(kustomization, **DECRYPTION)["data"] == {"key": "hunter2"}


def test_wrong_key_names_the_file(render_object, encrypt_file, tmp_path, monkeypatch):
    encrypt_file("apps/login.yaml", SECRET, ONLY_DATA)
    monkeypatch.setenv("SOPS_AGE_KEY_FILE", str(create_age_key(tmp_path)[0]))
    with pytest.raises(postrender.PostrenderError, match=r"cannot decrypt apps/login\.yaml:1: sops: Failed to get"):
        render_object(**DECRYPTION)


def test_values_of_entry_without_kustomization_are_decrypted(encrypt_file):
    encrypt_file("apps/login.yaml", SECRET, ONLY_DATA)
    release = create_helm_release(chart=CHART_SPEC, valuesFrom=VALUES_FROM, values={"pin": 1234})
    encrypt_file("apps/release.yaml", release, ONLY_DATA)
    assert yaml.safe_load(run_cli("values", "apps", "--decrypt")) == {"password": "hunter2", "pin": 1234}


@only_helm_4
def test_deploy_path_uses_decrypted_secret(helm, namespace, encrypt_file, tmp_path):
    encrypt_file("apps/login.yaml", SECRET, ONLY_DATA)
    spec = {"targetNamespace": namespace, "storageNamespace": namespace, "install": {"createNamespace": True}}
    files = {
        "apps/release.yaml": create_helm_release(chart=CHART_SPEC, valuesFrom=VALUES_FROM, **spec),
        "chart/Chart.yaml": "{apiVersion: v2, name: app, version: 1.0.0}",
        "chart/templates/a.yaml": create_config_map(key="{{ .Values.password }}"),
    }
    write_files(tmp_path, files)
    run_cli("deploy", "apps", "--decrypt")
    assert get_live_object("configmap", "a", namespace)["data"] == {"key": "hunter2"}
