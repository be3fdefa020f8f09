"""`diff` of a config on a stream: causes, exit statuses and redaction."""

import json
import os
import pty
import subprocess
from base64 import b64encode
from textwrap import dedent
from urllib.parse import quote

import pytest

import postrender
from tests.support import COMMAND, create_config_map, get_cli_error, run_cli, run_command, write_files

INPUT = f"""
kind: Pod
apiVersion: v1
metadata: {{name: web, namespace: shop}}
spec:
  containers:
  - {{name: app, image: "nginx:1", args: [a, b], tty: true}}
  volumes: [{{name: v, configMap: {{name: old}}}}]
---
{create_config_map("gone")}"""


def test_text_report_gives_path_and_entry_of_each_change(tmp_path):
    config = """\
        patches:
        - target: {kind: Pod}
          patch: |
            spec: {containers: [{name: log, image: log}, {name: app, tty: null, args: [a, x, b]}]}
        - target: {name: gone}
          patch: "$patch: delete"
        images:
        - {name: nginx, newTag: "2"}
        configMapGenerator:
        - {name: new, literals: [k=v], options: {disableNameSuffixHash: true}}
        """
    write_files(tmp_path, {"postrender.yaml": config})
    assert run_cli("diff", stdin=INPUT) == dedent("""\
        ~ Pod shop/web
            # postrender.yaml:2: patches[0]
            + spec.containers[name=log]:
            +   name: log
            +   image: log
            - spec.containers[name=app].tty: true
            + spec.containers[name=app].args[1]: x
            # postrender.yaml:8: images[0]
            ~ spec.containers[name=app].image: "nginx:1" -> nginx:2

        + ConfigMap new
            # postrender.yaml:10: configMapGenerator[0]
            + metadata:
            +   name: new
            + data:
            +   k: v

        - ConfigMap gone
            # postrender.yaml:5: patches[1]

        Images:
            log: added
            nginx:1 -> nginx:2

        1 added, 1 changed, 1 removed
        """)


def test_updated_name_reference_is_attributed_to_the_rename(tmp_path):
    write_files(tmp_path, {"postrender.yaml": "nameSuffix: -x\nnamespace: shop\n"})
    changes = json.loads(run_cli("diff", "-o", "json", stdin=INPUT.replace("gone", "old")))
    assert changes[0]["fields"][1] == {
        "path": "spec.volumes[name=v].configMap.name",
        "change": "changed",
        "old": "old",
        "new": "old-x",
        "causes": [{"file": "postrender.yaml", "line": 1, "entry": "nameSuffix"}],
    }


def test_exit_code_without_changes_is_0():
    assert run_cli("diff", "--exit-code", "--image", "nginx:1", stdin=INPUT) == (
        "Entries that matched but changed nothing:\n    --image nginx:1\n\nno changes\n"
    )


def test_exit_code_with_changes_is_1():
    assert run_command(*COMMAND, "diff", "--exit-code", "--image", "nginx:2", stdin=INPUT, check=False).returncode == 1


def test_exit_code_on_error_is_3():
    get_cli_error("diff", "--exit-code", "--image", "absent:2", stdin=INPUT, status=3)


@pytest.mark.parametrize("output", ["text", "json"])
def test_secret_values_and_derived_values_are_redacted(output, tmp_path):
    config = """
        substituteFrom: [{kind: Secret, name: vars}]
        secretGenerator: [{name: made, literals: [k=hidden]}]
        configMapGenerator: [{name: part, literals: ["k=${TOKEN:2}"]}]
        patches:
        - target: {name: s}
          patch: |
            - {op: copy, from: /stringData/old, path: /metadata/annotations/copy}
            - {op: replace, path: /stringData/old, value: hidden-new}
        - target: {name: a}
          patch: |
            data: {upper: "${TOKEN^^}", short: "pin ${PIN}", open: visible}
        replacements:
        - source: {name: s, fieldPath: stringData.other, options: {delimiter: ":", index: 1}}
          targets: [{select: {name: a}, fieldPaths: [data.copied], options: {create: true}}]
        """
    secret = "{kind: Secret, metadata: {name: vars}, stringData: {TOKEN: hidden-token, PIN: '42'}}"
    write_files(tmp_path, {"postrender.yaml": config, "o.yaml": secret})
    manifests = (
        create_config_map(url="x://${TOKEN}@h")
        + "---\n{kind: Secret, metadata: {name: s}, stringData: {old: hidden-old, other: 'u:hidden-word'}}"
    )
    redacted_output = run_cli("diff", "--objects=o.yaml", "-o", output, stdin=manifests)
    assert "stringData.old" in redacted_output
    assert "visible" in redacted_output
    unredacted_output = run_cli("diff", "--objects=o.yaml", "-o", output, "--show-secrets", stdin=manifests)
    for text in (
        "hidden-old",
        "hidden-new",
        "hidden-token",
        "HIDDEN-TOKEN",
        "pin 42",
        "dden-token",
        "hidden-word",
        "aGlkZGVu",
    ):
        assert text in unredacted_output
        assert text not in redacted_output


@pytest.mark.parametrize(("env", "is_colored"), [({}, True), ({"NO_COLOR": "1"}, False)])
def test_terminal_output_is_colored_unless_no_color_is_set(env, is_colored):
    master_descriptor, terminal_descriptor = pty.openpty()
    command = [*COMMAND, "diff", "--image", "nginx:2"]
    subprocess.run(
        command,
        input=INPUT.encode(),
        stdout=terminal_descriptor,
        env={**os.environ, "TERM": "xterm", **env},
        check=True,
    )
    output = os.read(master_descriptor, 9999)
    os.close(master_descriptor)
    os.close(terminal_descriptor)
    assert (b"\x1b[" in output) == is_colored


def test_terminal_escape_in_a_value_is_not_printed():
    assert "\x1b" not in run_cli(
        "diff", "--var", "A=\x1b[2J", "--stream-var=A", stdin=create_config_map(k="one\n${A}\n", l="${A}")
    )


def format_variables_secret(**values):
    return json.dumps({"kind": "Secret", "metadata": {"name": "vars"}, "stringData": values})


def run_config_diff(tmp_path, config, manifests, **values):
    """Return stdout and stderr of the text and JSON diffs of `config`, with `values` as variables from a Secret."""
    source = {"substituteFrom": [{"kind": "Secret", "name": "vars"}]}
    write_files(tmp_path, {"postrender.yaml": source | config, "o.yaml": format_variables_secret(**values)})
    processes = [
        run_command(*COMMAND, "diff", "--objects=o.yaml", "-o", output, stdin=manifests) for output in ("text", "json")
    ]
    return "".join(process.stdout + process.stderr for process in processes)


def create_patch_config(*operations, name="a"):
    return {"patches": [{"target": {"name": name}, "patch": list(operations)}]}


@pytest.mark.parametrize("value", ["quince\nquince\n", 'qu"ince\\', "quince'é<", "q", "§¶"])
@pytest.mark.parametrize("file_text", ["inner:\n  key: none\n", '{"inner": {"key": "none"}}'])
def test_embedded_file_with_a_secret_value_is_redacted_entirely(file_text, value, tmp_path):
    config = create_patch_config(
        {"op": "replace", "path": "/data/file/inner/key", "value": "<${WORD}>"},
        {"op": "copy", "from": "/data/file", "path": "/data/copied"},
        {"op": "add", "path": "/data/open", "value": "visible"},
    )
    output = run_config_diff(tmp_path, config, create_config_map(file=file_text), WORD=value)
    assert "~ data.file: *** -> ***" in output
    assert "+ data.copied: ***" in output
    assert "+ data.open: visible" in output
    assert "inner" not in output


def test_short_secret_in_tag_key_name_and_integer_is_redacted(tmp_path):
    config = {
        "images": [{"name": "nginx", "newTag": "v${PIN}"}],
        "configMapGenerator": [{"name": "made", "literals": ["k=${PIN}"]}, {"name": "n${PIN}"}],
        "patches": [{"target": {"kind": "Pod"}, "patch": "spec:\n  priority: ${PIN}\n  nodeSelector:\n    k${PIN}: a"}],
    }
    output = run_config_diff(tmp_path, config, INPUT, PIN="737")
    assert "737" not in output
    assert "+ ConfigMap made-***" in output
    assert "spec.priority: ***" in output


def test_failed_canary_render_redacts_every_value(tmp_path):
    config = create_patch_config(
        {"op": "test", "path": "/data/k", "value": "${WORD}"}, {"op": "add", "path": "/data/new", "value": "visible"}
    )
    output = run_config_diff(tmp_path, config, create_config_map(k="fig"), WORD="fig")
    assert "+ data.new: ***" in output
    assert "warning: all values are redacted" in output


def test_value_copied_to_a_secret_annotation_is_redacted(tmp_path):
    manifests = "{kind: Secret, metadata: {name: s, annotations: {j: '{}'}}, stringData: {k: 'f\"g'}}"
    copy = {"op": "copy", "from": "/stringData/k", "path": "/metadata/annotations/j/k"}
    assert "~ metadata.annotations.j: *** -> ***" in run_config_diff(
        tmp_path, create_patch_config(copy, name="s"), manifests
    )


def test_encoded_secret_value_in_another_object_is_redacted(tmp_path):
    password = "quince/jam&cream"
    forms = [
        password,
        quote(password, safe=""),
        *(b64encode(f"{user}:{password}".encode()).decode() for user in ("a", "ab", "abc")),
    ]
    secret = json.dumps(
        {"kind": "Secret", "metadata": {"name": "s"}, "data": {"k": b64encode(password.encode()).decode()}}
    )
    manifests = create_config_map(**{f"k{index}": f"<{form}>" for index, form in enumerate(forms)}) + f"---\n{secret}"
    output = run_config_diff(tmp_path, create_patch_config({"op": "remove", "path": "/data"}), manifests)
    assert [form for form in forms if form[8:16] in output] == []
    assert "k0: <***>" in output


def test_flux_object_change_is_attributed_to_its_source_field(tmp_path):
    release = """\
        kind: HelmRelease
        metadata: {name: web}
        spec:
          commonMetadata: {annotations: {a: b}}
        """
    kustomization = """\
        apiVersion: kustomize.toolkit.fluxcd.io/v1
        kind: Kustomization
        spec:
          targetNamespace: shop
        """
    write_files(tmp_path, {"a:1: b.yaml": release, "k.yaml": kustomization})
    (change,) = json.loads(
        run_cli("diff", "-o", "json", "-f", "a:1: b.yaml", "-f", "k.yaml", stdin=create_config_map())
    )
    assert {field["path"]: [tuple(cause.values()) for cause in field["causes"]] for field in change["fields"]} == {
        "metadata.annotations": [("a:1: b.yaml", 4, "commonMetadata")],
        "metadata.labels": [("a:1: b.yaml", 2, "metadata")],
        "metadata.namespace": [("k.yaml", 4, "targetNamespace")],
    }


def test_matched_entry_without_effect_is_listed_as_idle():
    config = {
        "namespace": "shop",
        "patches": [
            {"target": {"kind": "Pod"}, "patch": "spec: {containers: [{name: app, args: [a, b]}]}"},
            {"target": {"kind": "Pod"}, "patch": "metadata: {labels: {helm.sh/chart: mine}}"},
            {"target": {"kind": "Job"}, "patch": "spec: {}", "optional": True},
        ],
    }
    report = postrender.diff_config(INPUT.partition("---")[0], config)
    assert report.idle_entries == ["config: patches[0]", "config: namespace"]
    assert [field["path"] for field in report.changes[0]["fields"]] == ["metadata.labels"]
