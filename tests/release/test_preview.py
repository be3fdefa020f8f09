"""Redaction and placeholders in `deploy` and its dry run, with both real Helms and a real API server."""

import json
from base64 import b64encode

import pytest

import postrender
from tests.support import COMMAND, get_cli_error, get_live_object, run_cli, run_command, write_files

TEMPLATE = """
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: app}
    data:
      open: {{ .Values.open | quote }}
      {{- with .Values.word }}
      indented: |
        key:
          {{- . | nindent 6 }}
      escaped: {{ toJson . | quote }}
      url: db://u:{{ urlquery . }}@host
      encoded: {{ printf "user:%s" . | b64enc }}
      uppercased: {{ upper . | quote }}
      {{- end }}
    {{- if .Values.keep }}
    ---
    apiVersion: v1
    kind: Secret
    metadata: {name: app}
    data: {word: {{ b64enc .Values.word }}}
    {{- end }}
    """
DERIVED_KEYS = ("indented", "escaped", "url", "encoded", "uppercased")


@pytest.fixture
def chart(helm, tmp_path):
    return (
        write_files(
            tmp_path, {"c/Chart.yaml": "{apiVersion: v2, name: c, version: 1.0.0}", "c/templates/a.yaml": TEMPLATE}
        )
        / "c"
    )


def format_release(namespace, secret_value, uses_target_path=False, **values):
    key, text = ("word", secret_value) if uses_target_path else ("values.yaml", json.dumps({"word": secret_value}))
    source = {"kind": "Secret", "name": "s", "valuesKey": key, **({"targetPath": "word"} if uses_target_path else {})}
    header = {"apiVersion": "helm.toolkit.fluxcd.io/v2", "kind": "HelmRelease"}
    documents = [
        {
            **header,
            "metadata": {"name": "app", "namespace": namespace},
            "spec": {
                "values": values,
                "valuesFrom": [source][: bool(secret_value)],
                "install": {"createNamespace": True},
            },
        },
        {"kind": "Secret", "metadata": {"name": "s"}, "data": {key: b64encode(text.encode()).decode()}},
    ]
    return "".join(f"---\n{json.dumps(document)}\n" for document in documents)


@pytest.mark.parametrize("uses_target_path", [False, True])
def test_dry_run_redacts_deployed_and_planned_values_from_secret(chart, namespace, uses_target_path):
    deploy_arguments = ("deploy", "-", "--chart", chart)
    manifests = format_release(namespace, 'quince"/\nquince', uses_target_path, open="one")
    install_report = run_cli(*deploy_arguments, "--dry-run", stdin=manifests)
    assert all(f"{key}: ***" in install_report for key in DERIVED_KEYS)
    assert "open: one" in install_report
    run_cli(*deploy_arguments, stdin=manifests)

    upgrade_report = run_cli(
        *deploy_arguments, "--dry-run", stdin=format_release(namespace, "fig", uses_target_path, open="two")
    )
    assert all(f"data.{key}: *** -> ***" in upgrade_report for key in DERIVED_KEYS)
    process = run_command(*COMMAND, *deploy_arguments, "--dry-run", stdin=format_release(namespace, "", open="two"))
    assert all(f"- data.{key}: ***" in process.stdout for key in DERIVED_KEYS)
    assert '~ data.open: *** -> "two"' in process.stdout
    assert "the deployed values are redacted" in process.stderr
    assert "quince" in run_cli(
        *deploy_arguments, "--dry-run", "--show-secrets", stdin=format_release(namespace, "", open="two")
    )


def test_dry_run_redacts_value_that_chart_looks_up_in_secret(chart, namespace):
    run_command("kubectl", "create", "namespace", namespace)
    literals = ("--from-literal=word=quincejam", f"--from-literal=user={namespace}")
    run_command("kubectl", "create", "secret", "generic", "s", "-n", namespace, *literals)
    data = '{{ if .Values.key }}{{ (lookup "v1" "Secret" .Release.Namespace "s").data.word | b64dec }}{{ end }}'
    text = f'apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: b}}\ndata:\n  a: "say {data}"'
    write_files(chart, {"templates/b.yaml": text})
    arguments = ("deploy", "app", chart, "-n", namespace, f"--set=open={namespace}")
    install_report = run_cli(*arguments, "--set=key=true", "--dry-run")
    assert "say ***" in install_report and f"open: {namespace}" in install_report
    run_cli(*arguments, "--set=key=true")
    upgrade_report = run_cli(*arguments, "--dry-run")
    assert "data.a" in upgrade_report and "quince" not in install_report + upgrade_report


def test_dry_run_that_cannot_list_secrets_warns(chart, namespace):
    run_command("kubectl", "create", "namespace", namespace)
    run_command("kubectl", "create", "role", "a", "-n", namespace, "--verb=*", "--resource=configmaps")
    run_command("kubectl", "create", "rolebinding", "a", "-n", namespace, "--role=a", "--user=reviewer")
    env = {"HELM_DRIVER": "configmap", "HELM_KUBEASUSER": "reviewer"}
    process = run_command(*COMMAND, "deploy", "app", chart, "-n", namespace, "--set=open=one", "--dry-run", env=env)
    assert "cannot list the Secrets" in process.stderr


def add_key_template(chart):
    """Make the chart put `word`, in upper case, into a mapping key if `key` is set."""
    data = "{ {{ if .Values.key }}{{ upper .Values.word }}: a{{ end }} }"
    write_files(chart, {"templates/b.yaml": f"apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: b}}\ndata: {data}"})


def test_dry_run_redacts_removed_key_that_chart_derived_from_secret(chart, namespace):
    add_key_template(chart)
    arguments = ("deploy", "-", "--chart", chart)
    # The second revision inherits the first one's label.
    for has_key in (False, True):
        run_cli(*arguments, stdin=format_release(namespace, "quince", open="one", key=has_key))
    report = run_cli(*arguments, "--dry-run", stdin=format_release(namespace, "", open="one"))
    assert "~ ConfigMap b" in report
    assert "quince" not in report.lower()


def test_dry_run_redacts_removed_key_that_came_from_decrypted_values(chart, namespace, encrypt_file):
    add_key_template(chart)
    encrypt_file("secret.yaml", "word: quince\n")
    arguments = ("deploy", "app", chart, "-n", namespace, "--set=open=one")
    run_cli(*arguments, "--values=secret.yaml", "--decrypt", "--set=key=true")
    report = run_cli(*arguments, "--dry-run")
    assert "~ ConfigMap b" in report
    assert "quince" not in report.lower()


def test_dry_run_redacts_removed_key_of_revision_without_label(chart, helm, namespace):
    add_key_template(chart)
    run_command(helm, "install", "app", chart, "-n", namespace, "--create-namespace", "--set=word=quince,key=true")
    report = run_cli("deploy", "app", chart, "-n", namespace, "--dry-run")
    assert "~ ConfigMap b" in report
    assert "quince" not in report.lower()


def test_dry_run_redacts_value_that_chart_stores_in_secret(chart, namespace):
    release = postrender.Release("app", chart, values="keep=true,open=one", cluster=postrender.Cluster(namespace))
    release.deploy("word=quince")
    upgrade_report = release.diff("word=medlar,open=two")
    assert all(f"data.{key}: *** -> ***" in upgrade_report for key in DERIVED_KEYS)
    assert '~ data.open: "one" -> "two"' in upgrade_report


def test_dry_run_with_schema_that_rejects_canary_redacts_every_value(chart, namespace):
    (chart / "values.schema.json").write_text('{"properties": {"word": {"enum": ["quince"]}}}')
    report = run_cli(
        "deploy", "-", "--chart", chart, "--dry-run", stdin=format_release(namespace, "quince", open="one")
    )
    assert all(f"{key}: ***" in report for key in (*DERIVED_KEYS, "open"))


@pytest.fixture
def placeholder_arguments(chart, namespace, tmp_path):
    """The arguments of a deploy with a placeholder in its values. config.yaml has another placeholder."""
    write_files(tmp_path, {"config.yaml": {"commonAnnotations": {"word": "${WORD}"}}})
    return "deploy", "app", chart, "-n", namespace, "--set=open=${OWN}"


@pytest.mark.parametrize(
    ("flags", "status", "expected"),
    [(["-f", "config.yaml"], 1, "${WORD} at /metadata/annotations/word"), (["--var=WORD=a"], 2, "nothing to do")],
    ids=["undeclared", "unused"],
)
def test_deploy_with_variable_error_creates_nothing(flags, status, expected, placeholder_arguments, namespace):
    assert expected in get_cli_error(*placeholder_arguments, *flags, status=status)
    assert not get_live_object("namespace", namespace, "")


def test_helm_release_with_undeclared_variable_creates_nothing(chart, namespace):
    manifests = format_release(namespace, "", open="${X}")
    assert "${X} at /spec/values/open" in get_cli_error("deploy", "-", "--chart", chart, stdin=manifests)
    assert not get_live_object("namespace", namespace, "")


def test_deploy_with_no_substitute_keeps_placeholder(placeholder_arguments, namespace):
    run_cli(*placeholder_arguments, "-f", "config.yaml", "--no-substitute")
    assert get_live_object("configmap", "app", namespace)["data"]["open"] == "${OWN}"
