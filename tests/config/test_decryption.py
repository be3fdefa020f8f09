"""`--decrypt` with the real sops and age keys: in a pipe, under Helm, in `deploy` and in the library."""

import os
import shutil
import signal
import subprocess
import threading
from base64 import b64decode, b64encode
from pathlib import Path

import pytest
import yaml

import postrender
from postrender.concurrency.build_lock import BUILD_LOCK
from postrender.core.errors import UsageError
from postrender.tools import sops
from tests.support import (
    COMMAND,
    create_config_map,
    get_cli_error,
    get_config_map_data,
    get_live_object,
    load_objects,
    only_helm_4,
    run_cli,
    run_command,
    write_files,
)
from tests.support.sops import PLAINTEXT_BY_NAME, create_age_key

SECRET = "apiVersion: v1\nkind: Secret\nmetadata: {name: login}\nstringData:\n  password: hunter2\n"
ONLY_DATA = "--encrypted-regex=^(data|stringData)$"
LABELS = {"commonLabels": {"team": "shop"}}
CHART = {
    "charts/shop/Chart.yaml": {"apiVersion": "v2", "name": "shop", "version": "1.0.0"},
    "charts/shop/values.yaml": {"PASSWORD": "default", "size": "small"},
    "charts/shop/templates/app.yaml": create_config_map(key="{{ upper .Values.PASSWORD }}", size="{{ .Values.size }}"),
}


def create_generator_config(field, name, **fields):
    return {"secretGenerator": [{"name": "login", field: [name], **fields}]}


def get_generated_data(field, name):
    write_files(Path(), {"kustomization.yaml": create_generator_config(field, name)})
    return {key: b64decode(text) for key, text in load_objects(postrender.build(".", decrypt=True))[0]["data"].items()}


@pytest.fixture
def replace_sops(tmp_path, monkeypatch):
    """Return a function that puts a shell script on PATH as `sops`. In the script, `$REAL` is the real program."""

    def write_script(script):
        write_files(tmp_path, {"bin/sops": f"#!/bin/sh\nREAL={shutil.which('sops')}\n{script}\n"})
        (tmp_path / "bin/sops").chmod(0o755)
        monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}:{os.environ['PATH']}")

    return write_script


@pytest.mark.parametrize("name", PLAINTEXT_BY_NAME)
def test_generator_file_has_the_bytes_that_sops_prints(name, encrypt_file):
    encrypt_file(name, PLAINTEXT_BY_NAME[name])
    assert get_generated_data("files", name) == {name: run_command("sops", "decrypt", name).stdout.encode()}


def test_generator_file_that_is_not_text_keeps_its_bytes(encrypt_file, tmp_path, age_key):
    (tmp_path / "key.der").write_bytes(b"\x00\xff\r\n\xfe")
    run_command("sops", "encrypt", f"--age={age_key[1]}", "--in-place", "key.der")
    assert get_generated_data("files", "key.der") == {"key.der": b"\x00\xff\r\n\xfe"}


def test_generator_env_file_with_crlf_and_bom_is_decrypted(encrypt_file, tmp_path):
    text = encrypt_file("secret.env", "# A comment\nPASSWORD=hunter2\nEMPTY=\n")
    (tmp_path / "secret.env").write_bytes(("\ufeff" + text.replace("\n", "\r\n")).encode())
    assert get_generated_data("envs", "secret.env") == {"PASSWORD": b"hunter2", "EMPTY": b""}


def test_generator_with_keep_annotation_keeps_ciphertext(encrypt_file):
    files = {"secret.env": encrypt_file("secret.env", "A=b\n")}
    config = create_generator_config("files", "secret.env", options={"annotations": {"postrender/ciphertext": "keep"}})
    (secret,) = load_objects(postrender.render("", config, files=files, decrypt=True))
    assert b64decode(secret["data"]["secret.env"]).decode() == files["secret.env"]


@pytest.mark.parametrize("name", ["secret.env", "secret.yaml", "secret.json", "secret.bin"])
def test_var_file_is_decrypted(name, encrypt_file):
    encrypt_file(name, PLAINTEXT_BY_NAME[name])
    output = run_cli("--decrypt", f"--var-file={name}", stdin=create_config_map(key="${PASSWORD}"))
    assert get_config_map_data(output) == {"a": {"key": "hunter2"}}


@pytest.mark.parametrize("flags", [[], [ONLY_DATA]])
def test_objects_file_is_decrypted(flags, encrypt_file):
    encrypt_file("login.yaml", SECRET, *flags)
    config = {"substituteFrom": [{"kind": "Secret", "name": "login"}]}
    output = postrender.render(create_config_map(key="${password}"), config, objects=["login.yaml"], decrypt=True)
    assert get_config_map_data(output) == {"a": {"key": "hunter2"}}


def test_patch_is_decrypted(encrypt_file):
    encrypt_file("patch.yaml", create_config_map(key="hunter2"))
    output = postrender.render(create_config_map(other="kept"), patches=["patch.yaml"], decrypt=True)
    assert get_config_map_data(output) == {"a": {"key": "hunter2", "other": "kept"}}


@pytest.mark.parametrize("flags", [[], [ONLY_DATA]])
def test_resource_file_is_decrypted_before_transformers(flags, encrypt_file):
    files = {"login.yaml": encrypt_file("login.yaml", SECRET, *flags)}
    output = postrender.render("", {"resources": ["login.yaml"], "namespace": "shop"}, files=files, decrypt=True)
    assert load_objects(output) == [yaml.safe_load(SECRET) | {"metadata": {"name": "login", "namespace": "shop"}}]


def test_stdin_with_several_files_decrypts_each_and_keeps_other_text(encrypt_file):
    two_documents = f"{SECRET}---\n{SECRET.replace('login', 'second')}"
    list_text = yaml.safe_dump({"apiVersion": "v1", "kind": "List", "items": load_objects(two_documents)})
    plaintexts = [two_documents, list_text.replace("name: ", "name: item-")]
    plain_text = "# Unchanged.\n" + create_config_map(key="value")
    texts = [encrypt_file(f"{index}.yaml", text) for index, text in enumerate(plaintexts)]
    output = run_cli("--decrypt", stdin="---\n".join([plain_text, *texts]))
    assert output.startswith(plain_text)
    secrets = [item for document in load_objects(output)[1:] for item in document.get("items", [document])]
    assert [(item["metadata"]["name"], item["stringData"]) for item in secrets] == [
        (name, {"password": "hunter2"}) for name in ("login", "second", "item-login", "item-second")
    ]


def test_stdin_secret_with_encrypted_file_in_data_is_decrypted(encrypt_file):
    data = {"a.env": b64encode(encrypt_file("a.env", "A=hunter2\n").encode()).decode()}
    manifests = yaml.safe_dump({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "a"}, "data": data})
    assert b64decode(load_objects(postrender.render(manifests, decrypt=True))[0]["data"]["a.env"]) == b"A=hunter2\n"


def test_second_config_keeps_changes_to_decrypted_object(encrypt_file):
    configs = [{"nameSuffix": "-a"}, {"nameSuffix": "-b"}]
    (secret,) = load_objects(postrender.render(encrypt_file("a.yaml", SECRET), configs, decrypt=True))
    assert (secret["metadata"]["name"], secret["stringData"]) == ("login-a-b", {"password": "hunter2"})


def test_sops_secret_keeps_ciphertext(encrypt_file):
    text = encrypt_file("a.yaml", SECRET.replace("v1\nkind: Secret", "example.org/v1\nkind: SopsSecret"), ONLY_DATA)
    assert "hunter2" not in postrender.render(text, LABELS, decrypt=True)


def test_decrypt_without_config_or_ciphertext_is_usage_error():
    assert "nothing to do" in get_cli_error("--decrypt", stdin=create_config_map(key="value"), status=2)


def test_ciphertext_without_decrypt_names_the_option(encrypt_file):
    with pytest.raises(postrender.PostrenderError, match="pass --decrypt"):
        postrender.render(encrypt_file("a.yaml", SECRET), LABELS)


@pytest.mark.parametrize(
    "arguments",
    [
        ("-f", "resources"),
        ("-f", "objects", "--objects=secret.yaml"),
        ("-f", "labels", "--var-file=values.yaml"),
        ("deploy", "shop", "charts/shop", "--values=values.yaml"),
    ],
    ids=["resources", "objects", "variables", "values"],
)
def test_decrypt_of_ciphertext_without_metadata_names_the_metadata(encrypt_file, tmp_path, arguments):
    files = {
        "resources/postrender.yaml": {"resources": ["secret.yaml"]},
        "objects/postrender.yaml": {"substituteFrom": [{"kind": "Secret", "name": "login"}]},
        "labels/postrender.yaml": LABELS,
        "values.yaml": encrypt_file("values.yaml", PLAINTEXT_BY_NAME["secret.yaml"]).partition("sops:")[0],
        "secret.yaml": encrypt_file("secret.yaml", SECRET, ONLY_DATA).partition("sops:")[0],
    }
    write_files(tmp_path, {**CHART, **files, "resources/secret.yaml": files["secret.yaml"]})
    error = get_cli_error(*arguments, "--decrypt", stdin=create_config_map(key="value"))
    assert "needs its `sops` metadata" in error
    assert "pass --decrypt" not in error


@pytest.mark.parametrize("name", PLAINTEXT_BY_NAME)
def test_whole_encrypted_file_without_decrypt_names_the_option(encrypt_file, name):
    encrypt_file(name, PLAINTEXT_BY_NAME[name])
    assert "pass --decrypt" in get_cli_error(f"--var-file={name}", stdin=create_config_map(key="value"))


def test_file_that_two_renders_read_is_decrypted_once_without_build_lock(encrypt_file, monkeypatch):
    files = {"secret.env": encrypt_file("secret.env", "A=hunter2\n")}
    lock_states, run_binary = [], sops.run_binary

    def try_lock():
        lock_states.append(is_free := BUILD_LOCK.acquire(blocking=False))
        if is_free:
            BUILD_LOCK.release()

    def record_lock_state(*arguments):
        (thread := threading.Thread(target=try_lock)).start()
        thread.join()
        return run_binary(*arguments)

    monkeypatch.setattr(sops, "run_binary", record_lock_state)
    postrender.diff_config("", create_generator_config("envs", "secret.env"), files=files, decrypt=True)
    assert lock_states == [True]


def get_var_file_error(name="secret.env"):
    return get_cli_error("--decrypt", f"--var-file={name}", stdin=create_config_map(key="${PASSWORD}"))


def test_missing_sops_fails(monkeypatch):
    monkeypatch.setenv("PATH", "")
    assert "sops was not found on PATH; install it to use --decrypt" in get_var_file_error()


def test_wrong_key_fails(encrypt_file, tmp_path, monkeypatch):
    encrypt_file("secret.env", "PASSWORD=hunter2\n")
    monkeypatch.setenv("SOPS_AGE_KEY_FILE", str(create_age_key(tmp_path)[0]))
    assert "cannot decrypt secret.env: sops: Failed to get the data key" in get_var_file_error()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [("public", "edited", "MAC does not match"), ("PASSWORD", "MOVED", "was changed"), ("type:str", "type:int", "was")],
)
def test_tampered_file_fails_without_its_value(old, new, message, encrypt_file, tmp_path):
    text = encrypt_file("secret.env", "PASSWORD=hunter2\nA_unencrypted=public\n")
    (tmp_path / "secret.env").write_text(text.replace(old, new, 1))
    error = get_var_file_error()
    assert message in error
    assert "hunter2" not in error


@pytest.mark.parametrize("name", PLAINTEXT_BY_NAME)
@pytest.mark.parametrize("script", ["echo 'not: [plaintext'", "true", "cat"])
def test_sops_with_invalid_output_fails(name, script, encrypt_file, replace_sops):
    encrypt_file(name, PLAINTEXT_BY_NAME[name])
    replace_sops(script)
    with pytest.raises(postrender.PostrenderError, match=f"cannot decrypt {name}: the output of sops does not have"):
        get_generated_data("files", name)


def test_sops_that_hangs_is_terminated_by_signal(encrypt_file, replace_sops, tmp_path):
    encrypt_file("secret.env", "A=b\n")
    os.mkfifo("started")
    replace_sops("echo $$ >started; exec sleep 600")
    command, pipe = [*COMMAND, "--decrypt", "--var-file=secret.env"], subprocess.PIPE
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=pipe, stderr=pipe, text=True) as process:
        sops_pid = int((tmp_path / "started").read_text())
        process.send_signal(signal.SIGTERM)
        assert (*process.communicate(), process.returncode) == ("", "postrender: interrupted\n", 130)
    with pytest.raises(ProcessLookupError):
        os.kill(sops_pid, 0)


@pytest.mark.parametrize(
    "plaintext", ['A: "hunter2\n', "A: *hunter2\n", "hunter2: 1\nhunter2: 2\n", "A: !!int hunter2\n"]
)
def test_invalid_yaml_in_decrypted_text_is_not_quoted(plaintext, encrypt_file):
    encrypt_file("secret.bin", plaintext)
    error = get_var_file_error("secret.bin")
    assert "secret.bin:" in error
    assert "hunter2" not in error


@pytest.mark.parametrize(
    "arguments", [["edit"], ["build", "-o", "out"], ["template", ".", "--output-dir=out"], ["diff", "--base=main"]]
)
def test_decrypt_with_file_output_or_base_is_usage_error(arguments):
    assert "--decrypt cannot be used with" in get_cli_error(*arguments, "--decrypt", status=2)


def test_diff_base_in_library_rejects_decrypt():
    with pytest.raises(UsageError, match="cannot be used with diff_base"):
        postrender.diff_base("main", decrypt=True)


def test_lock_of_decrypted_image_fails_and_writes_no_file(encrypt_file, tmp_path):
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"}}
    text = encrypt_file("pod.yaml", pod | {"spec": {"containers": [{"name": "a", "image": "127.0.0.1:1/web:1"}]}})
    write_files(tmp_path, {"postrender.yaml": {"imageLock": "images.lock"}})
    with pytest.raises(UsageError, match="contains a decrypted value"):
        postrender.images(text, tmp_path, lock=True, decrypt=True)
    assert not (tmp_path / "images.lock").exists()


@only_helm_4
@pytest.mark.parametrize("fields", [{"valuesFile": "secret.yaml"}, {"additionalValuesFiles": ["secret.yaml"]}])
def test_helm_charts_values_file_is_decrypted(fields, helm, encrypt_file, tmp_path):
    encrypt_file("secret.yaml", "PASSWORD: hunter2\n")
    chart = {"name": "shop", "releaseName": "shop", "valuesInline": {"size": "large"}, **fields}
    write_files(tmp_path, CHART | {"kustomization.yaml": {"helmCharts": [chart]}})
    output = postrender.build(".", enable_helm=True, decrypt=True)
    assert get_config_map_data(output) == {"a": {"key": "HUNTER2", "size": "large"}}


def test_helm_post_renderer_decrypts_object_in_chart(helm, encrypt_file, tmp_path):
    encrypt_file("charts/shop/templates/secret.yaml", SECRET, ONLY_DATA)
    write_files(tmp_path, CHART)
    if Path(helm).name == "helm3":
        flags = [f"--post-renderer={COMMAND[0]}", *(f"--post-renderer-args={item}" for item in COMMAND[1:])]
    else:
        run_cli("install-plugin")
        flags = ["--post-renderer=postrender"]
    output = run_command(helm, "template", "charts/shop", *flags, "--post-renderer-args=--decrypt").stdout
    assert yaml.safe_load(SECRET) in load_objects(output)


def test_deploy_decrypts_values_and_allows_later_deploy_without_decrypt(helm, namespace, encrypt_file, tmp_path):
    encrypt_file("secret.yaml", "PASSWORD: hunter2\n")
    write_files(tmp_path, CHART)
    run_cli("deploy", "shop", "charts/shop", "-n", namespace, "--values=secret.yaml", "--decrypt")
    assert get_live_object("configmap", "a", namespace)["data"]["key"] == "HUNTER2"
    with pytest.warns(postrender.PostrenderWarning, match="the deployed values are redacted"):
        report = postrender.Release("shop", "charts/shop", cluster=postrender.Cluster(namespace=namespace)).diff()
    assert "data.key" in report
    assert "HUNTER2" not in report


def test_set_file_is_decrypted(encrypt_file):
    encrypt_file("secret.bin", "hunter2\n")
    release = postrender.Release("shop", "chart", values=postrender.SetFile("key=secret.bin"), decrypt=True)
    assert release.values == {"key": "hunter2\n"}


@only_helm_4
def test_deploy_with_tampered_patch_changes_nothing(helm, namespace, encrypt_file, tmp_path):
    text = encrypt_file("patch.yaml", create_config_map(key="hunter2"), ONLY_DATA)
    write_files(tmp_path, CHART | {"patch.yaml": text.replace("name: a", "name: b")})
    cluster = postrender.Cluster(namespace=namespace)
    with pytest.raises(postrender.PostrenderError, match="MAC does not match"):
        postrender.Release("shop", "charts/shop", cluster=cluster, patches=["patch.yaml"], decrypt=True).deploy()
    assert get_live_object("namespace", namespace, namespace) is None


def test_deploy_without_config_rejects_ciphertext_in_hook(helm, namespace, encrypt_file, tmp_path):
    ciphertext = yaml.safe_load(encrypt_file("a.yaml", "A: b\n"))["A"]
    hook = SECRET.replace("login", "login, annotations: {helm.sh/hook: pre-install}").replace("hunter2", ciphertext)
    write_files(tmp_path, CHART | {"charts/shop/templates/hook.yaml": hook})
    with pytest.raises(postrender.PostrenderError, match="Secret login: /stringData/password"):
        postrender.Release("shop", "charts/shop", cluster=postrender.Cluster(namespace=namespace)).deploy()
    assert get_live_object("namespace", namespace, namespace) is None


def test_apply_decrypts_manifest_file(namespace, encrypt_file):
    encrypt_file("login.yaml", SECRET)
    run_command("kubectl", "create", "namespace", namespace)
    postrender.apply("login.yaml", cluster=postrender.Cluster(namespace=namespace), decrypt=True)
    assert b64decode(get_live_object("secret", "login", namespace)["data"]["password"]) == b"hunter2"


def test_preserve_reads_encrypted_object_of_any_kind(encrypt_file):
    manifest = "apiVersion: example.com/v1\nkind: Login\nmetadata: {name: a}\nspec: {phrase: %s}\n"
    encrypt_file("live.yaml", manifest % "hunter2", "--encrypted-regex=^spec$")
    arguments = manifest % "random", {"preserve": [{"target": {"kind": "Login"}, "paths": ["spec.phrase"]}]}
    options = {"objects": ["live.yaml"], "decrypt": True}
    assert load_objects(postrender.render(*arguments, **options))[0]["spec"] == {"phrase": "hunter2"}
    assert "-> ***" in postrender.diff_config(*arguments, **options).to_text()


def test_first_command_receives_plaintext(encrypt_file):
    arguments = encrypt_file("login.yaml", SECRET, ONLY_DATA), postrender.PipeThrough("sed s/hunter2/&-new/")
    assert load_objects(postrender.render(*arguments, decrypt=True))[0]["stringData"] == {"password": "hunter2-new"}
    assert "hunter2" not in postrender.diff_config(*arguments, decrypt=True).to_text()


def test_decryption_failure_has_file_as_field(encrypt_file, replace_sops):
    manifests = encrypt_file("login.yaml", SECRET)
    replace_sops("exit 1")
    with pytest.raises(postrender.PostrenderError) as error:
        postrender.render(manifests, LABELS, decrypt=True)
    assert error.value.diagnostics[0].to_dict()["file"] == "helm-output.yaml"


def test_check_validates_decrypted_values_without_printing_them(encrypt_file):
    service = "apiVersion: v1\nkind: Service\nmetadata: {name: web}\nspec:\n  ports: [{port: hunter2hunter2}]\n"
    encrypt_file("service.yaml", service, "--encrypted-regex=^port$")
    assert postrender.check("service.yaml").is_valid
    (violation,) = postrender.check("service.yaml", decrypt=True).violations
    assert violation.diagnostic.path.endswith(".port")
    assert "hunter2" not in str(violation)
