"""Errors and warnings as records."""

import sys

import pytest

import postrender
from postrender import PostrenderError
from postrender.concurrency.single_flight import SingleFlight
from postrender.core.errors import InputError
from postrender.core.origin import Origin
from postrender.manifest.resource import Resource
from postrender.yamltree.parse import YamlError
from tests.support import ROOT, create_config_map, run_command, write_files

ORIGIN = Origin("postrender.yaml", 3, "patches[0]")
RESOURCE = Resource({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web", "namespace": "shop"}})
POOL_PROGRAM = """
from postrender.concurrency.process_pool import iter_parallel_results
from postrender.core import errors
from postrender.core.diagnostics import Diagnostic
from postrender.core.origin import Origin
from postrender.yamltree.parse import YamlError

def warn_and_raise(item):
    errors.emit_warning(Diagnostic("warning", "unmatched-entry", "no match", Origin("a.yaml", 1)))
    raise YamlError("invalid", 7).add_context(Origin("b.yaml", 2))

errors.set_warning_handler(lambda warning: print(warning.code, warning.origin))
try:
    list(iter_parallel_results(warn_and_raise, [1, 2], 2))
except YamlError as error:
    print(error.line, error.diagnostics[0].origin, error, sep="|")
"""


def get_render_diagnostics(manifests, config, **options):
    with pytest.raises(PostrenderError) as error_info:
        postrender.render(manifests, config, **options)
    return error_info.value.diagnostics


def test_error_from_text_has_one_record():
    (diagnostic,) = InputError("invalid").diagnostics
    assert (diagnostic.level, diagnostic.code, str(diagnostic)) == ("error", "invalid-input", "invalid")


def test_add_context_origin_and_resource_fill_record():
    error = InputError("invalid").add_context("operation 1").add_context(RESOURCE).add_context(ORIGIN)
    (diagnostic,) = error.diagnostics
    assert (diagnostic.origin, diagnostic.identity.api_version) == (ORIGIN, "apps/v1")
    assert diagnostic.message == "operation 1: invalid"
    assert str(error) == str(diagnostic) == "postrender.yaml:3: patches[0]: Deployment shop/web: operation 1: invalid"


def test_add_context_second_origin_keeps_innermost_origin():
    error = InputError("invalid").add_context(ORIGIN).add_context(Origin("outer.yaml"))
    assert error.diagnostics[0].origin == ORIGIN
    assert str(error) == "outer.yaml: postrender.yaml:3: patches[0]: invalid"


def test_redact_secret_in_each_field_is_replaced():
    error = InputError("web").add_context(RESOURCE).add_context(Origin("web.yaml", 1, "web"))
    (diagnostic,) = error.redact(lambda text: text.replace("web", "***")).diagnostics
    assert str(error) == str(diagnostic) == "***.yaml:1: ***: Deployment shop/***: ***"
    assert diagnostic.identity.name == "***"


def test_diagnostics_after_assignment_to_args_omit_old_text():
    error = InputError("hunter2").add_context(ORIGIN)
    error.args = ("***",)
    assert list(map(str, error.diagnostics)) == ["***"]


def test_render_secret_in_field_path_is_redacted_in_record(tmp_path):
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}, "stringData": {"KEY": "hunter2"}}
    write_files(tmp_path, {"secret.yaml": secret})
    config = {
        "substituteFrom": [{"kind": "Secret", "name": "s"}],
        "patches": [{"target": {}, "patch": [{"op": "add", "path": "/${KEY}", "value": 1}]}],
    }
    (diagnostic,) = get_render_diagnostics(create_config_map(), config, objects=["secret.yaml"])
    assert (diagnostic.code, diagnostic.path) == ("validation-failed", "***")


@pytest.mark.parametrize(
    ("config", "expected_codes"),
    [
        ({"images": [{"name": "a"}, {"name": "b"}]}, ["unmatched-entry", "unmatched-entry"]),
        ({"patches": [{"target": {}, "patch": {"a": 1}}]}, ["validation-failed"]),
        ({"patches": [{"target": {}, "patch": "$patch: delete"}]}, ["validation-failed"]),
        ({"commonAnnotations": {"a": "${A}"}}, ["unresolved-variable"]),
    ],
)
def test_render_failed_check_has_one_record_for_each_problem(config, expected_codes):
    assert [diagnostic.code for diagnostic in get_render_diagnostics(create_config_map(), config)] == expected_codes


def test_build_several_failed_locations_keeps_each_record(tmp_path):
    write_files(tmp_path, {f"{name}/kustomization.yaml": {"resources": [], "images": [{"name": "a"}]} for name in "ab"})
    with pytest.raises(PostrenderError) as error_info:
        postrender.build("a", "b")
    files = [diagnostic.origin.file for diagnostic in error_info.value.diagnostics]
    assert files == ["a/kustomization.yaml", "b/kustomization.yaml"]


def test_iter_parallel_results_error_and_warning_keep_their_records():
    output = run_command(sys.executable, "-c", POOL_PROGRAM, cwd=ROOT).stdout
    assert output == "unmatched-entry a.yaml:1\n7|b.yaml:2|b.yaml:2: invalid\n"


def test_single_flight_error_is_copied_for_each_caller():
    def raise_error():
        raise YamlError("invalid", 7).add_context(ORIGIN)

    single_flight = SingleFlight()
    for caller in ("first", "second"):
        with pytest.raises(YamlError) as error_info:
            single_flight.get_or_compute("key", raise_error)
        (diagnostic,) = error_info.value.add_context(caller).diagnostics
        assert (error_info.value.line, diagnostic.origin, diagnostic.message) == (7, ORIGIN, f"{caller}: invalid")
