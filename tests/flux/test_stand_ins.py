"""Values that are encrypted, or generated on the cluster."""

from base64 import b64decode

import pytest
import yaml

from tests.support import (
    COMMAND,
    create_config_map,
    create_helm_release,
    get_cli_error,
    get_config_map_data,
    load_objects,
    run_cli,
    run_command,
    write_files,
)
from tests.support.repositories import create_flux_kustomization, create_working_tree

CIPHERTEXT = "ENC[AES256_GCM,data:AAAA,iv:AAAA,tag:AAAA,type:str]"
SOPS_METADATA = {"sops": {"mac": CIPHERTEXT}}
LOGIN_GENERATOR = {"name": "login", "options": {"disableNameSuffixHash": True}}
TEMPLATE_COMMAND = ("template", "entry", "--no-charts")
STAND_IN_VALUES = {"db": {"password": "stand-in-password", "port": 1, "plain": "a"}}
FROM_LOGIN = {"substituteFrom": [{"kind": "Secret", "name": "login"}]}


def create_secret(**fields):
    return yaml.safe_dump({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "login"}, **fields})


def create_external_secret(**spec):
    header = {"apiVersion": "external-secrets.io/v1", "kind": "ExternalSecret", "metadata": {"name": "generator"}}
    return yaml.safe_dump({**header, "spec": {**spec, "target": {"name": "login", **spec.get("target", {})}}})


@pytest.fixture(
    params=[
        {"vars/a.yaml": create_secret(stringData={"DB_HOST": CIPHERTEXT}, **SOPS_METADATA)},
        {"vars/a.yaml": create_secret(data={"DB_HOST": CIPHERTEXT}, **SOPS_METADATA)},
        {"vars/a.yaml": create_external_secret(data=[{"secretKey": "DB_HOST"}])},
        {"vars/a.yaml": create_external_secret(dataFrom=[{"extract": {"key": "shop"}}])},
        {
            "vars/kustomization.yaml": {"secretGenerator": [{**LOGIN_GENERATOR, "envs": ["a.env"]}]},
            "vars/a.env": f"DB_HOST={CIPHERTEXT}\nsops_mac={CIPHERTEXT}\nsops_version=3\n",
        },
    ],
    ids=["string-data", "data", "external-data", "external-data-from", "generator"],
)
def unavailable_variable(request, tmp_path):
    """A repository that uses the variable DB_HOST, from a Secret whose values are unavailable."""
    entry = create_flux_kustomization("app", "./app", postBuild=FROM_LOGIN)
    entry += create_flux_kustomization("vars", "./vars", decryption={"provider": "sops"})
    files = {**request.param, "entry/a.yaml": entry, "app/a.yaml": create_config_map(url="db.${DB_HOST}")}
    create_working_tree(tmp_path, files)


def test_unavailable_variable_without_stand_ins_is_an_error(unavailable_variable):
    assert "pass --stand-ins" in get_cli_error(*TEMPLATE_COMMAND)


def test_unavailable_variable_with_stand_ins_is_replaced(unavailable_variable):
    result = run_command(*COMMAND, *TEMPLATE_COMMAND, "--stand-ins")
    assert get_config_map_data(result.stdout)["a"] == {"url": "db.stand-in-db-host"}
    assert "login is " in result.stderr
    assert "ENC[" not in result.stdout
    assert "sops_" not in result.stdout


@pytest.mark.parametrize("option", ["--var=DB_HOST=real", "--objects=real.yaml"])
def test_unavailable_variable_with_real_value_needs_no_stand_in(unavailable_variable, tmp_path, option):
    write_files(tmp_path, {"real.yaml": create_secret(stringData={"DB_HOST": "real"})})
    assert get_config_map_data(run_cli(*TEMPLATE_COMMAND, option))["a"] == {"url": "db.real"}
    assert get_config_map_data(run_cli(*TEMPLATE_COMMAND, option, "--stand-ins"))["a"] == {"url": "db.real"}


@pytest.fixture
def encrypted_values_file(tmp_path):
    """A repository whose release takes its values from a Secret, generated from an encrypted file."""
    files = {
        "entry/a.yaml": create_flux_kustomization(
            "app", "./app", targetNamespace="shop", decryption={"provider": "sops"}
        ),
        "app/kustomization.yaml": {
            "resources": ["release.yaml"],
            "secretGenerator": [{**LOGIN_GENERATOR, "files": ["values.yaml"]}],
        },
        "app/release.yaml": create_helm_release(valuesFrom=[{"kind": "Secret", "name": "login", "optional": True}]),
        "app/values.yaml": {
            "db": {"password": CIPHERTEXT, "port": CIPHERTEXT.replace("str", "int"), "plain": "a"},
            **SOPS_METADATA,
        },
    }
    create_working_tree(tmp_path, files)


def test_values_encrypted_file_without_stand_ins_is_an_error(encrypted_values_file):
    assert "Secret shop/login is encrypted with SOPS" in get_cli_error("values", "entry")


def test_values_encrypted_file_with_stand_ins_keeps_keys(encrypted_values_file):
    assert load_objects(run_cli("values", "entry", "--stand-ins")) == [STAND_IN_VALUES]


def test_template_encrypted_file_with_stand_ins_keeps_keys(encrypted_values_file):
    objects = load_objects(run_cli(*TEMPLATE_COMMAND, "--stand-ins"))
    (data,) = (item["data"] for item in objects if item["kind"] == "Secret")
    assert yaml.safe_load(b64decode(data["values.yaml"])) == STAND_IN_VALUES


def create_external_secret_release(**values_from):
    """Return an ExternalSecret with a template, and a HelmRelease whose `valuesFrom` entry has `values_from`."""
    template = {"data": {"values.yaml": "token: '{{ .TOKEN }}'\nlevel: info"}}
    release = create_helm_release(valuesFrom=[{"kind": "Secret", "name": "login", **values_from}])
    return create_external_secret(dataFrom=[{}], target={"template": template}) + release


def test_values_external_secret_template_gets_stand_ins():
    output = run_cli("values", "--stand-ins", stdin=create_external_secret_release())
    assert load_objects(output) == [{"token": "stand-in-values-yaml", "level": "info"}]


@pytest.mark.parametrize(
    ("values_from", "expected_error"),
    [({"valuesKey": "typo"}, "has no key 'typo'"), ({"name": "logni"}, "Secret shop/logni was not found")],
)
def test_values_misspelled_external_secret_reference_is_reported(values_from, expected_error):
    assert expected_error in get_cli_error("values", "--stand-ins", stdin=create_external_secret_release(**values_from))


def test_template_encrypted_secret_without_decryption_warns_and_prints_ciphertext(tmp_path):
    create_working_tree(
        tmp_path,
        {
            "entry/a.yaml": create_flux_kustomization("app", "./app"),
            "app/a.yaml": create_secret(stringData={"a": CIPHERTEXT}, **SOPS_METADATA),
        },
    )
    result = run_command(*COMMAND, "template", "entry", "--no-charts")
    assert "has no `decryption`, so Flux will refuse Secret login" in result.stderr
    assert "printed unchanged: Secret login" in result.stderr
    assert load_objects(result.stdout)[-1]["stringData"] == {"a": CIPHERTEXT}


def test_template_error_redacts_variable_from_secret(tmp_path):
    files = {
        "entry/a.yaml": create_secret(stringData={"DIRECTORY": "hunter2-directory"})
        + create_flux_kustomization("app", "./app", postBuild=FROM_LOGIN),
        "app/a.yaml": create_flux_kustomization("child", "./${DIRECTORY}"),
    }
    create_working_tree(tmp_path, files)
    assert "spec.path: *** does not exist" in get_cli_error("template", "entry", "--no-charts")
