"""Ciphertext from the real sops, in each command that writes to a cluster."""

import base64
import json
from pathlib import Path

import pytest
import yaml

import postrender
from postrender.manifest.ciphertext import contains_ciphertext
from tests.support import (
    COMMAND,
    create_config_map,
    create_helm_release,
    get_cli_error,
    get_live_object,
    load_objects,
    require_programs,
    run_cli,
    run_command,
    write_files,
)
from tests.support.sops import PLAINTEXT_BY_NAME

LABELS = {"commonLabels": {"team": "shop"}}
SECRET = "apiVersion: v1\nkind: Secret\nmetadata: {name: login}\nstringData:\n  password: hunter2\n"
SOPS_SECRET = SECRET.replace("v1\nkind: Secret", "isindir.github.com/v1alpha3\nkind: SopsSecret")
CHART = {
    "charts/shop/Chart.yaml": {"apiVersion": "v2", "name": "shop", "version": "1.0.0"},
    "charts/shop/values.yaml": {"PASSWORD": "default"},
    "charts/shop/templates/secret.yaml": SECRET.replace("hunter2", "{{ .Values.PASSWORD | quote }}"),
}


@pytest.fixture
def encrypt(encrypt_file):
    """Return a function that writes the encrypted file `name` and returns its content."""

    def encrypt_values(name, plaintext=None):
        flags = ["--encrypted-regex=^(data|stringData|values)$"] if "metadata" in str(plaintext) else []
        return encrypt_file(name, plaintext or PLAINTEXT_BY_NAME[name], *flags)

    return encrypt_values


@pytest.fixture
def ciphertext(encrypt):
    return yaml.safe_load(encrypt("secret.yaml"))["PASSWORD"]


def get_filter_error(config, *arguments, stdin=None):
    write_files(Path(), {"postrender.yaml": config})
    return get_cli_error(*arguments, stdin=stdin or create_config_map(key="value"))


@pytest.mark.parametrize("name", PLAINTEXT_BY_NAME)
def test_var_file_encrypted_is_rejected(name, encrypt):
    encrypt(name)
    assert f"{name} is encrypted with SOPS" in get_filter_error(LABELS, f"--var-file={name}")


def test_var_file_encrypted_error_has_file_as_field(encrypt):
    encrypt("secret.env")
    write_files(Path(), {"postrender.yaml": LABELS})
    arguments = ("--var-file=secret.env", "--error-format=json")
    result = run_command(*COMMAND, *arguments, stdin=create_config_map(key="value"), check=False)
    assert json.loads(result.stderr)["file"] == "secret.env"


def test_var_file_with_ciphertext_in_comment_is_accepted(ciphertext, tmp_path):
    write_files(tmp_path, {"plain.env": f"# A={ciphertext}\nA=b\n"})
    assert load_objects(run_cli("--var-file=plain.env", stdin=create_config_map(key="${A}")))[0]["data"] == {"key": "b"}


def test_library_variable_encrypted_is_rejected(ciphertext):
    with pytest.raises(postrender.PostrenderError, match="the variable A is encrypted with SOPS"):
        postrender.render(create_config_map(key="${A:20:8}"), variables={"A": ciphertext})


def test_substitute_encrypted_is_rejected(ciphertext):
    assert "postrender.yaml:1: substitute: A is encrypted" in get_filter_error({"substitute": {"A": ciphertext}})


def test_substitute_from_encrypted_object_is_rejected(encrypt):
    encrypt("login.yaml", SECRET)
    config = {"substituteFrom": [{"kind": "Secret", "name": "login"}]}
    assert "Secret login is encrypted with SOPS" in get_filter_error(config, "--objects=login.yaml")


@pytest.mark.parametrize("generator", ["configMapGenerator", "secretGenerator"])
@pytest.mark.parametrize(("field", "name"), [("envs", "secret.env"), *(("files", name) for name in PLAINTEXT_BY_NAME)])
def test_generator_file_encrypted_is_rejected(generator, field, name, encrypt):
    encrypt(name)
    message = get_filter_error({generator: [{"name": "login", field: [name]}]})
    assert "encrypted with SOPS" in message
    assert f"postrender.yaml:2: {generator}[0]: " in message


def test_generator_literal_encrypted_is_rejected(ciphertext):
    assert "/data/a" in get_filter_error({"secretGenerator": [{"name": "login", "literals": [f"a={ciphertext}"]}]})


def test_patch_encrypted_error_names_entry(encrypt):
    encrypt("patch.yaml", SECRET)
    message = get_filter_error({"patches": [{"path": "patch.yaml"}]}, "--no-validate", stdin=SECRET)
    assert "postrender.yaml:2: patches[0]: Secret login: /stringData/password" in message


def test_resource_encrypted_is_rejected_by_filter(encrypt):
    encrypt("login.yaml", SECRET)
    assert "login.yaml:1: Secret login: /stringData/password" in get_filter_error({"resources": ["login.yaml"]})


def test_stream_with_ciphertext_in_base64_is_rejected(ciphertext):
    encoded = base64.encodebytes(f"{'x' * 50}={ciphertext}".encode()).decode()
    secret = yaml.safe_dump({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "a"}, "data": {"b": encoded}})
    assert "Secret a: /data/b" in get_filter_error(LABELS, stdin=secret)


@pytest.mark.parametrize("separator", ["", "\n", " "])
def test_secret_with_separator_inside_base64_marker_is_rejected(separator, ciphertext):
    encoded = base64.b64encode(ciphertext.encode()).decode()
    data = {"b": encoded[:8] + separator + encoded[8:]}
    secret = yaml.safe_dump({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "a"}, "data": data})
    assert "Secret a: /data/b" in get_filter_error(LABELS, stdin=secret)


@pytest.mark.parametrize("prefix", ["", "a", "ab"])
def test_contains_ciphertext_in_base64_at_each_offset(prefix, ciphertext):
    assert contains_ciphertext(f"token: {base64.b64encode((prefix + ciphertext).encode()).decode()}\nnext: line\n")


def test_helm_charts_values_encrypted_and_hashed_are_rejected(encrypt, tmp_path):
    require_programs("helm")
    write_files(
        tmp_path,
        {name: text.replace("quote", "sha1sum") if "templates" in name else text for name, text in CHART.items()},
    )
    encrypt("secret.yaml")
    config = {"helmCharts": [{"name": "shop", "releaseName": "shop", "valuesFile": "secret.yaml"}]}
    assert "helmCharts[0]: secret.yaml is encrypted with SOPS" in get_filter_error(config, "--enable-helm")


def test_build_passes_encrypted_objects_on(encrypt, tmp_path):
    encrypted_secret, encrypted_file = encrypt("login.yaml", SECRET), encrypt("secret.env")
    generator = {"name": "file", "files": ["secret.env"]}
    write_files(tmp_path, {"kustomization.yaml": {"resources": ["login.yaml"], "configMapGenerator": [generator]}})
    generated, secret = load_objects(run_cli("build"))
    assert (generated["data"]["secret.env"], secret) == (encrypted_file, yaml.safe_load(encrypted_secret))


def test_sops_secret_passes_filter_unchanged(encrypt):
    manifests = encrypt("login.yaml", SOPS_SECRET)
    assert run_cli("--mirror=a.example=b.example", "--allow-unmatched", stdin=manifests) == manifests


def test_sops_secret_in_values_is_accepted(encrypt):
    values = {"extraObjects": load_objects(encrypt("login.yaml", SOPS_SECRET))}
    assert postrender.Release("shop", "chart", values=values).values == values


def test_annotated_object_keeps_ciphertext(encrypt, tmp_path):
    encrypted_file = encrypt("secret.env")
    generator = {"name": "file", "files": ["secret.env"], "options": {"annotations": {"postrender/ciphertext": "keep"}}}
    write_files(tmp_path, {"postrender.yaml": {"configMapGenerator": [generator]}})
    assert load_objects(run_cli(stdin=create_config_map()))[1]["data"]["secret.env"] == encrypted_file


@pytest.mark.parametrize(
    "text",
    [
        "Encrypted values start with ENC[AES256_GCM,",
        "password: ENC[AES256_GCM,data:...,iv:...,tag:...,type:str]",
        "For example:\n  password: ENC[AES256_GCM,data:xxx,iv:yyy,tag:zzz,type:str]\nRun sops to decrypt it.\n",
        r"^ENC\[AES256_GCM,data:(.+),iv:(.+),tag:(.+),type:(.+)\]",
    ],
)
def test_documentation_of_marker_passes_filter(text, tmp_path):
    write_files(tmp_path, {"postrender.yaml": LABELS})
    assert load_objects(run_cli(stdin=create_config_map(readme=text)))[0]["data"] == {"readme": text}


def test_apply_encrypted_custom_resource_is_rejected(encrypt):
    encrypt("release.yaml", create_helm_release(values={"password": "hunter2"}))
    assert "HelmRelease shop/web: /spec/values/password" in get_cli_error("apply", "release.yaml")


@pytest.mark.parametrize("template", ["PASSWORD={}", "a=b,PASSWORD={},c=d"])
def test_deploy_set_encrypted_is_rejected(template, ciphertext):
    message = get_cli_error("deploy", "shop", "./chart", f"--set={template.format(ciphertext)}")
    assert "is encrypted with SOPS" in message


def test_library_values_encrypted_are_rejected(ciphertext):
    with pytest.raises(postrender.PostrenderError, match="encrypted with SOPS, at /db/passwords/0"):
        postrender.Release("shop", "chart", values={"db": {"passwords": [ciphertext]}})


def test_deploy_values_encrypted_keeps_live_password(encrypt, helm, namespace, tmp_path):
    write_files(tmp_path, CHART)
    run_cli("deploy", "shop", "charts/shop", "-n", namespace)
    encrypt("secret.yaml")
    message = get_cli_error("deploy", "shop", "charts/shop", "-n", namespace, "--values=secret.yaml")
    assert "secret.yaml is encrypted with SOPS, at /PASSWORD" in message
    assert base64.b64decode(get_live_object("secret", "login", namespace)["data"]["password"]) == b"default"


def test_deploy_helm_release_with_encrypted_chart_file_is_rejected(encrypt, helm, namespace, tmp_path):
    run_command("kubectl", "create", "namespace", namespace)
    write_files(tmp_path, CHART | {"release.yaml": create_helm_release(namespace=namespace)})
    encrypt("charts/shop/values.yaml", PLAINTEXT_BY_NAME["secret.yaml"])
    result = run_command(*COMMAND, "deploy", "release.yaml", "--chart=charts/shop", check=False)
    assert "Secret login: /stringData/password" in result.stderr
    assert get_live_object("secret", "login", namespace) is None


def test_deploy_without_config_with_encrypted_chart_file_is_rejected(encrypt, helm, namespace, tmp_path):
    write_files(tmp_path, CHART)
    encrypt("charts/shop/values.yaml", PLAINTEXT_BY_NAME["secret.yaml"])
    assert "Secret login: /stringData/password" in get_cli_error("deploy", "shop", "charts/shop", "-n", namespace)


def test_apply_annotated_secret_keeps_ciphertext(ciphertext, namespace):
    run_command("kubectl", "create", "namespace", namespace)
    secret = SECRET.replace("login", "login, annotations: {postrender/ciphertext: keep}").replace("hunter2", ciphertext)
    assert run_cli("apply", "-n", namespace, stdin=secret) == "secret/login created\n"
    assert run_cli("delete", "-n", namespace, stdin=secret) == "secret/login deleted\n"
