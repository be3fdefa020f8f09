"""The modules that a call without options imports. Start-up dominates the time of a small run."""

import re
import sys

import pytest

from tests.support import (
    COMMAND,
    ROOT,
    create_config_map,
    get_cli_error,
    get_render_error,
    run_cli,
    run_command,
    write_files,
)

SLOW_MODULES = (
    "argparse base64 binascii contextvars dataclasses datetime difflib json pathlib signal subprocess threading typing "
    "warnings yaml.reader postrender.checks.placeholders"
)
CONFIG = {
    "namespace": "shop",
    "buildMetadata": ["originAnnotations"],
    "patches": [{"target": {}, "patch": patch} for patch in ("data: {k: v}", "[{op: remove, path: /data/k}]")],
    "images": [{"name": "nginx", "newTag": "2", "optional": True}],
}


def list_imported_modules(*command, stdin=""):
    return set(
        re.findall(r"(?m)\| +([\w.]+)$", run_command(*command, stdin=stdin, env={"PYTHONPROFILEIMPORTTIME": 1}).stderr)
    )


@pytest.mark.parametrize("arguments", [(), ("-f", "."), ("--config=.",), ("build",), ("build", ".")])
def test_call_without_options_imports_no_slow_module(arguments, tmp_path):
    resources_field = {"resources": ["helm-output.yaml"]}
    write_files(tmp_path, {"kustomization.yaml": CONFIG | resources_field, "helm-output.yaml": create_config_map()})
    modules = list_imported_modules(*COMMAND, *arguments, stdin=create_config_map()) - list_imported_modules(
        sys.executable, "-c", ""
    )
    assert "yaml._yaml" in modules
    assert modules.isdisjoint(SLOW_MODULES.split())


@pytest.mark.parametrize("text", ["a: b: c\n", "a: [b\n", "a: 'b\n", "a: \x01\n", "a: *b\n", "? a\n- b\n"])
def test_stub_yaml_package_reports_same_error_as_pyyaml(text):
    assert get_cli_error("--mirror=a=b", stdin=text) == f"postrender: {get_render_error(text, {})}\n"


def test_stub_yaml_package_can_emit_yaml(tmp_path):
    target = {"select": {}, "fieldPaths": ["data.file.a"]}
    write_files(tmp_path, {"postrender.yaml": {"replacements": [{"sourceValue": "new", "targets": [target]}]}})
    assert "a: new" in run_cli(stdin=create_config_map(file="a: old\nb:\n    - c\n"))


def test_library_does_not_stub_pyyaml():
    program = "import postrender; postrender.render('', {}); import yaml; print(yaml.safe_load('1'))"
    assert run_command(sys.executable, "-c", program, cwd=ROOT).stdout == "1\n"
