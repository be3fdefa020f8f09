"""`--error-format json` and `--strict`."""

import json

import pytest

from postrender import cli
from postrender.cli import messages
from postrender.cli.commands import schema
from postrender.cli.parser import COMMANDS
from tests.support import (
    COMMAND,
    ROOT,
    commit_files,
    create_config_map,
    get_live_object,
    run_cli,
    run_command,
    write_files,
)

JSON_OPTION = "--error-format=json"
WARNING_FILES = {"config.yaml": "patches: [{path: empty.yaml}]\n", "empty.yaml": ""}
CHART = ROOT / "examples" / "charts" / "store"


def run_with_records(*arguments, stdin=""):
    result = run_command(*COMMAND, *arguments, JSON_OPTION, stdin=stdin or create_config_map(), check=False)
    return result.returncode, result.stdout, [json.loads(line) for line in result.stderr.splitlines()]


def list_levels_and_codes(records):
    return [(record["level"], record["code"]) for record in records]


@pytest.fixture
def run_in_process(capfd):
    yield lambda *arguments: (cli.run(list(arguments)), json.loads(capfd.readouterr().err))
    messages.select_error_format([])


@pytest.mark.parametrize("command", ["", "no-such-command", *COMMANDS])
def test_usage_error_of_each_command_is_one_record(command, run_in_process):
    status, record = run_in_process(*command.split(), "--no-such-option", "--error-format", "json")
    assert (status, record["code"]) == (2, "invalid-usage")


@pytest.mark.parametrize(
    ("exception", "expected_status", "expected_code"),
    [
        (KeyError("hunter2"), 1, "internal-error"),
        (PermissionError(13, "Permission denied"), 1, "io-error"),
        (MemoryError(), 1, "limit-exceeded"),
        (KeyboardInterrupt(), 130, "interrupted"),
    ],
)
def test_python_exception_is_one_record(exception, expected_status, expected_code, run_in_process, monkeypatch):
    def raise_exception(options):
        raise exception

    monkeypatch.setattr(schema, "run", raise_exception)
    status, record = run_in_process("schema", JSON_OPTION)
    assert (status, record["code"]) == (expected_status, expected_code)
    assert "hunter2" not in record["message"]


@pytest.mark.parametrize(
    ("config", "stdin", "expected_fields"),
    [
        ("namespace: a\nb: }\n", "", ["invalid-config", "config.yaml", 2]),
        ("namespace: a\n", "kind: A\nb: }\n", ["invalid-input", "helm-output.yaml", 2]),
        ("namespace: a\nbogus: b\n", "", ["invalid-config", "config.yaml", 2]),
    ],
)
def test_malformed_file_has_code_file_and_line(config, stdin, expected_fields, tmp_path):
    write_files(tmp_path, {"config.yaml": config})
    status, stdout, (record,) = run_with_records("-f", "config.yaml", stdin=stdin)
    assert (status, stdout, [record.get(key) for key in ("code", "file", "line")]) == (1, "", expected_fields)


def test_warning_without_strict_is_record_beside_output(tmp_path):
    write_files(tmp_path, WARNING_FILES)
    status, stdout, records = run_with_records("-f", "config.yaml")
    assert (status, stdout) == (0, create_config_map())
    assert list_levels_and_codes(records) == [("warning", "invalid-config")]


def test_warning_with_strict_is_error_with_no_output(tmp_path):
    write_files(tmp_path, WARNING_FILES)
    status, stdout, records = run_with_records("-f", "config.yaml", "--strict")
    assert (status, stdout, list_levels_and_codes(records)) == (1, "", [("error", "invalid-config")])


def test_strict_build_with_warnings_in_workers_writes_no_file(tmp_path):
    for name in "ab":
        kustomization = {"resources": ["map.yaml"], "patches": [{"path": "empty.yaml"}]}
        files = {"kustomization.yaml": kustomization, "map.yaml": create_config_map(name), "empty.yaml": ""}
        write_files(tmp_path / name, files)
    status, stdout, records = run_with_records("build", "a", "b", "--strict")
    assert (status, stdout, list_levels_and_codes(records)) == (1, "", [("error", "invalid-config")] * 2)
    assert run_with_records("build", "a", "--strict", "--output=result.yaml")[0] == 1
    assert not (tmp_path / "result.yaml").exists()


def test_strict_apply_with_warning_creates_no_object(tmp_path, namespace):
    run_command("kubectl", "create", "namespace", namespace)
    write_files(tmp_path, WARNING_FILES)
    status, stdout, records = run_with_records("apply", "-n", namespace, "-f", "config.yaml", "--strict")
    assert (status, stdout, list_levels_and_codes(records)) == (1, "", [("error", "invalid-config")])
    assert get_live_object("configmap", "a", namespace) is None


def test_strict_deploy_with_warning_creates_no_release(helm, tmp_path, namespace):
    write_files(tmp_path, WARNING_FILES)
    arguments = ("deploy", "web", CHART, "-n", namespace, "-f", "config.yaml", "--timeout=5s", "--strict")
    status, stdout, records = run_with_records(*arguments)
    assert (status, stdout, list_levels_and_codes(records)) == (1, "", [("error", "invalid-config")])
    assert get_live_object("secret", "sh.helm.release.v1.web.v1", namespace) is None


def test_error_under_helm_is_record_on_its_own_line(helm, tmp_path):
    write_files(tmp_path, {"config.yaml": "bogus: 1\n"})
    if run_command(helm, "version", "--short").stdout.startswith("v4"):
        run_cli("install-plugin")
        renderer, arguments = "postrender", []
    else:
        renderer, *arguments = COMMAND
    flags = [f"--post-renderer-args={argument}" for argument in (*arguments, "--config=config.yaml", JSON_OPTION)]
    stderr = run_command(helm, "template", CHART, f"--post-renderer={renderer}", *flags, check=False).stderr
    records = [json.loads(line) for line in stderr.splitlines() if line.startswith("{")]
    assert list_levels_and_codes(records) == [("error", "invalid-config")]


def test_template_failed_kustomizations_have_one_record_each(tmp_path):
    kustomization = """
        apiVersion: kustomize.toolkit.fluxcd.io/v1
        kind: Kustomization
        metadata: {name: NAME, namespace: flux-system}
        spec: {path: ./NAME, sourceRef: {kind: GitRepository, name: flux-system}}
    """
    for name in "ab":
        files = {f"cluster/{name}.yaml": kustomization.replace("NAME", name), f"{name}/kustomization.yaml": "bases: 1"}
        commit_files(tmp_path, files)
    status, _, records = run_with_records("template", "cluster", "--no-charts")
    fields = [(record["code"], record["file"]) for record in records]
    assert (status, fields) == (1, [("invalid-config", "cluster/a.yaml"), ("invalid-config", "cluster/b.yaml")])


def test_apply_field_conflict_has_conflict_code(namespace):
    run_command("kubectl", "create", "namespace", namespace)
    run_command("kubectl", "apply", "--server-side", "-n", namespace, "-f", "-", stdin=create_config_map(key="a"))
    _, _, records = run_with_records("apply", "-n", namespace, stdin=create_config_map(key="b"))
    assert list_levels_and_codes(records) == [("error", "conflict")]


def test_short_secret_value_is_redacted_in_each_field(tmp_path):
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "pin"}, "stringData": {"KEY": "q7z"}}
    config = {
        "substituteFrom": [{"kind": "Secret", "name": "pin"}],
        "patches": [{"target": {}, "patch": [{"op": "add", "path": "/${KEY}", "value": 1}]}],
    }
    write_files(tmp_path, {"secret.yaml": secret, "config.yaml": config})
    _, _, (record,) = run_with_records("-f", "config.yaml", "--objects=secret.yaml")
    assert record["path"] == "***"
    assert "q7z" not in json.dumps(record)


@pytest.mark.parametrize(
    "document", ["data: {}\n", "text\n", "# Source: shop/templates/a.yaml\ndata: {}\n", "apiVersion: v1\nkind: Pod"]
)
def test_invalid_document_has_file_and_line(document):
    stdin = f"{{kind: Pod, metadata: {{name: a}}}}\n---\n{document}"
    _, _, (record,) = run_with_records("--image=a:1", stdin=stdin)
    expected_line = 3 + document.count("#")
    assert (record["code"], record["file"], record["line"]) == ("invalid-input", "helm-output.yaml", expected_line)
    assert "helm-output.yaml" not in record["message"]


@pytest.mark.parametrize(("option", "expected_code"), [("--config", "invalid-config"), ("--objects", "invalid-input")])
def test_missing_file_is_not_a_transient_error(option, expected_code):
    _, _, (record,) = run_with_records(option, "missing.yaml")
    assert (record["code"], record["file"]) == (expected_code, "missing.yaml")


def test_guard_warning_has_entry_as_field(tmp_path):
    write_files(tmp_path, {"config.yaml": "images: [{name: absent, newTag: '2', optional: true}]\n"})
    _, _, (record,) = run_with_records("guard", "--config=config.yaml")
    assert (record["file"], record["line"], record["entry"]) == ("config.yaml", 1, "images[0]")
