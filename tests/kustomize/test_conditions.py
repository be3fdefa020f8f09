"""`when`, `unless` and `expect` on patches and images, and their refusal in Flux's dialect."""

import json
from base64 import b64encode

import pytest

import postrender
from tests.support import create_config_map, get_render_error, load_objects, render_text

SPEC = {
    "replicas": 1,
    "paused": False,
    "nothing": None,
    "containers": [{"name": "a", "image": "web:1.10", "tty": True, "args": ["-v"]}, {"name": "b", "image": "db"}],
    "file": "jobs: [{job_name: x, port: 80}]\n",
}
OBJECT = json.dumps({"kind": "X", "metadata": {"name": "a"}, "spec": SPEC})
PASSWORD = "correct-horse"
SECRET = json.dumps({"kind": "Secret", "metadata": {"name": "s"}, "data": {"k": b64encode(PASSWORD.encode()).decode()}})


def create_config(**fields):
    return {"patches": [{"target": {"kind": "X"}, "patch": {"patched": True}, **fields}]}


def is_patched(**fields):
    return "patched" in load_objects(render_text(OBJECT, create_config(**fields)))[0]


@pytest.mark.parametrize(
    ("condition", "holds"),
    [
        ("spec.paused", True),
        ("spec.nothing", False),
        ("spec.absent.deeper", False),
        ("spec.containers[*].tty", True),
        ("spec.containers[5]", False),
        ("/spec/containers/[name=c]", False),
        ({"spec.replicas": 1}, True),
        ({"spec.replicas": "1"}, False),
        ({"spec.replicas": None}, False),
        ({"spec.containers[name=c].tty": None}, True),
        ({"spec.containers[*].tty": True}, False),
        ({"spec.containers[*].args[flag=-v]": "-v"}, True),
        ({"spec.replicas": 1, "spec.paused": True}, False),
        ({"spec.file.jobs[job_name=x].port": 80}, True),
    ],
)
def test_when_and_unless_follow_condition(condition, holds):
    assert (is_patched(when=[condition], optional=True), is_patched(unless=[condition])) == (holds, not holds)


def test_when_skips_every_object_fails_as_unmatched():
    assert "`when` skips everything that is selected, at spec.tsl" in get_render_error(
        OBJECT, create_config(when=["spec.tsl"])
    )


def test_expect_skipped_object_is_not_checked():
    assert not is_patched(unless=["spec.replicas"], expect=["spec.absent"])


def test_conditions_several_documents_are_read_before_first():
    config = create_config(patch="spec: {replicas: 2}\n---\npatched: true\n", when=[{"spec.replicas": 1}])
    assert load_objects(render_text(OBJECT, config))[0]["patched"]


@pytest.mark.parametrize("condition", [1, [], {}, "", "a..b"])
def test_condition_invalid_fails_without_matching_object(condition):
    assert "patches[0]: when[0]: " in get_render_error(create_config_map(), create_config(when=[condition]))


def test_expect_failed_has_diagnostic_despite_lenient_options():
    config = create_config(expect=[{"spec.replicas": 3}], optional=True)
    with pytest.raises(postrender.PostrenderError) as error_info:
        render_text(OBJECT, config, allow_unmatched=True, no_validate=True)
    (item,) = error_info.value.diagnostics
    assert (item.code, item.origin.entry, item.identity.name) == ("expectation-failed", "patches[0]", "a")
    assert (item.path, item.message) == ("spec.replicas", "expected 3, but found 1")


@pytest.mark.parametrize(
    ("kind", "path"),
    [("Secret", "data.k"), ("Secret", "data"), ("ConfigMap", "data.url"), ("ConfigMap", "data.nested")],
)
def test_expect_failed_on_secret_value_hides_both_values(kind, path):
    nested = "apiVersion: v1\nkind: Secret\nstringData: {k: nested-horse}\n"
    manifests = f"{SECRET}\n---\n{create_config_map(url=f'db://u:{PASSWORD}@host', nested=nested)}"
    message = get_render_error(manifests, create_config(target={"kind": kind}, expect=[{path: "old-horse"}]))
    assert message.endswith(f"{path}: expected another value (values are not shown, as they may be a Secret's)")


def test_expect_on_copied_secret_value_does_not_fail_canary_build():
    source = {"kind": "Secret", "fieldPath": "data.k"}
    targets = [{"select": {"kind": "X"}, "fieldPaths": ["spec.file"]}]
    expect = [{"spec.file": json.loads(SECRET)["data"]["k"]}]
    configs = [{"replacements": [{"source": source, "targets": targets}]}, create_config(expect=expect)]
    report = postrender.diff_config(f"{SECRET}\n---\n{OBJECT}", configs).to_text()
    assert "patched: true" in report
    assert expect[0]["spec.file"] not in report


@pytest.mark.parametrize("everywhere", [False, True])
def test_image_expect_equal_tag_rewrites_image(everywhere):
    config = f"images: [{{name: web, newTag: '2', expect: [{{tag: 1.10, digest: null}}], everywhere: {everywhere}}}]"
    assert "web:2" in render_text(OBJECT, config)


@pytest.mark.parametrize("everywhere", [False, True])
def test_image_expect_other_tag_fails(everywhere):
    config = f"images: [{{name: web, newTag: '2', expect: [{{tag: 1.1}}], everywhere: {everywhere}}}]"
    assert 'images[0]: X a: tag: expected "1.1", but found "1.10"' in get_render_error(OBJECT, config)


def test_image_expect_unknown_field_fails():
    assert "unknown field 'newTag'" in get_render_error(OBJECT, "images: [{name: web, expect: [{newTag: a}]}]")


@pytest.mark.parametrize(
    ("fields", "expected_message"),
    [
        ({"when": ["spec"]}, "'when'"),
        ({"unless": ["spec"]}, "'unless'"),
        ({"expect": ["spec"]}, "'expect'"),
        ({"target": {"hook": "test"}}, "'hook'"),
        ({"target": {"source": ".*"}}, "'source'"),
        ({"patch": "[{op: appendText, path: /spec/file, value: a, separator: b}]"}, "no operation appendText"),
        ({"patch": "[{op: remove, path: '/spec/containers/[name=a][only]'}]"}, "Flux cannot follow"),
    ],
)
def test_flux_dialect_extension_is_refused(fields, expected_message):
    patches = [{"target": {"kind": "X"}, "patch": "[]", **fields}]
    release = {
        "apiVersion": "helm.toolkit.fluxcd.io/v2",
        "kind": "HelmRelease",
        "metadata": {"name": "a"},
        "spec": {"postRenderers": [{"kustomize": {"patches": patches}}]},
    }
    assert expected_message in get_render_error(OBJECT, release)
