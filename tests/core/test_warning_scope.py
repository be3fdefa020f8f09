"""Codes, and the `on_warning` and `strict` arguments of the library."""

import ast
import inspect
import re
import typing
import warnings
from concurrent.futures import ThreadPoolExecutor

import pytest

import postrender
from postrender.core.diagnostics import Code
from postrender.core.errors import PostrenderError, abort_if_warned, warn
from postrender.core.warning_scope import WarningScope
from postrender.flux.workspace import Workspace
from tests.support import ROOT, create_config_map

FUNCTIONS = [name for name in postrender.__all__ if inspect.isfunction(getattr(postrender, name))]


def render_with_warning(name="empty.yaml", **options):
    return postrender.render(create_config_map(), {"patches": [{"path": name}]}, files={name: ""}, **options)


def test_documented_codes_equal_code_type():
    section = (ROOT / "docs" / "errors.md").read_text().partition("\n## Codes\n")[2].partition("\n## ")[0]
    assert re.findall(r"(?m)^\| `(.*?)`", section) == list(typing.get_args(Code.__value__))


def test_source_never_instantiates_error_class_without_code():
    assert not [
        f"{path.name}:{node.lineno}"
        for path in ROOT.glob("postrender/**/*.py")
        if "PostrenderError(" in (source := path.read_text())
        for node in ast.walk(ast.parse(source))
        if isinstance(node, ast.Call) and ast.unparse(node.func).endswith("PostrenderError")
    ]


@pytest.mark.parametrize("name", FUNCTIONS)
def test_each_public_function_validates_on_warning(name):
    with pytest.raises(PostrenderError, match="on_warning must be a function"):
        getattr(postrender, name)(on_warning=1)


def test_on_warning_in_concurrent_calls_receives_only_own_warning():
    def collect_messages(index):
        diagnostics = []
        render_with_warning(f"{index % 4}.yaml", on_warning=diagnostics.append)
        return [diagnostic.message for diagnostic in diagnostics]

    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(collect_messages, range(16)))
    assert results == [[f"{index % 4}.yaml is empty, so it patches nothing"] for index in range(16)]


def test_repeated_call_under_default_filter_warns_each_time():
    with warnings.catch_warnings(record=True, action="default") as caught_warnings:
        render_with_warning()
        render_with_warning()
    assert [warning.category for warning in caught_warnings] == [postrender.PostrenderWarning] * 2


def test_strict_call_with_warning_raises_its_record():
    with pytest.raises(PostrenderError) as error_info:
        render_with_warning(strict=True)
    (diagnostic,) = error_info.value.diagnostics
    assert isinstance(diagnostic, postrender.Diagnostic)
    assert (diagnostic.level, diagnostic.code) == ("error", "invalid-config")


def test_scope_receives_warning_from_workspace_thread():
    diagnostics = []
    with WarningScope(diagnostics.append), Workspace() as workspace:
        workspace.run_in_parallel([lambda: warn("conflict", "message")], lambda _: None)
    assert list(map(str, diagnostics)) == ["message"]


def test_strict_warning_after_change_allows_output_and_stops_next_change():
    steps = []
    with pytest.raises(PostrenderError, match="changes were already made"), WarningScope(print, is_strict=True):
        abort_if_warned()
        warn("cluster-error", "deprecated")
        abort_if_warned(starts_change=False)
        steps.append("output")
        abort_if_warned()
        steps.append("second change")
    assert steps == ["output"]


def test_strict_warning_before_other_error_is_still_reported():
    diagnostics = []
    with pytest.raises(KeyError), WarningScope(diagnostics.append, is_strict=True):
        warn("conflict", "message")
        raise KeyError
    assert list(map(str, diagnostics)) == ["message"]
