"""`completion` and `schema`."""

import json

import pytest

from tests.support import ROOT, run_cli, run_command, write_files

BASH_PROGRAM = """
source completion.bash
COMP_WORDS=(postrender "$@") COMP_CWORD=$#
$(complete -p postrender | sed 's/.*-F \\([^ ]*\\).*/\\1/')
echo "${COMPREPLY[@]}"
"""


@pytest.fixture(scope="module")
def bash_script():
    return run_cli("completion", "bash")


@pytest.mark.parametrize(
    ("words", "expected_completion"),
    [
        (["dep"], "deploy"),
        (["--error-f"], "--error-format"),
        (["deploy", "--history"], "--history-max"),
        (["build", "--error-format", ""], "text json"),
        (["-f", "over"], "overlay.yaml"),
        (["apply", "over"], "overlay.yaml"),
    ],
)
def test_bash_completes_commands_options_choices_and_paths(words, expected_completion, bash_script, tmp_path):
    write_files(tmp_path, {"overlay.yaml": ""})
    (tmp_path / "completion.bash").write_text(bash_script)
    assert run_command("bash", "-c", BASH_PROGRAM, "bash", *words).stdout.strip() == expected_completion


@pytest.mark.parametrize("shell", ["zsh", "fish"])
def test_script_for_other_shell_has_options_of_commands(shell):
    assert "history-max" in run_cli("completion", shell)


def test_schema_prints_documented_file_with_description_for_each_field():
    fields = []
    text = run_cli("schema")
    json.loads(text, object_hook=lambda node: fields.extend(node.get("properties", {}).values()) or node)
    assert text == (ROOT / "docs" / "postrender.schema.json").read_text()
    assert len(fields) > 200
    assert all(field["description"] for field in fields)
