"""Targets that select by `hook` and by `source`."""

import pytest

from tests.support import get_render_error, load_objects, render_text


def create_document(name, annotations="", source=""):
    comment = f"# Source: {source}\n" if source else ""
    return f"---\n{comment}kind: X\nmetadata: {{name: {name}, annotations: {{{annotations}}}}}\n"


def create_config(target, **fields):
    return {"patches": [{"target": target, "patch": {"patched": True}, **fields}]}


def list_patched_names(manifests, target, **fields):
    objects = load_objects(render_text(manifests, create_config(target, **fields)))
    return [item["metadata"]["name"] for item in objects if "patched" in item]


@pytest.mark.parametrize(("event", "expected_names"), [("pre-upgrade", ["a"]), ("test", ["b"])])
def test_hook_selects_hooks_with_event(event, expected_names):
    manifests = create_document("a", "helm.sh/hook: 'pre-install, Pre-Upgrade'")
    manifests += create_document("b", "helm.sh/hook: test-success") + create_document("c")
    assert list_patched_names(manifests, {"hook": event}) == expected_names


def test_hook_unknown_event_fails():
    assert "did you mean 'pre-upgrade'" in get_render_error(create_document("a"), create_config({"hook": "pre-upgade"}))


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_source_selects_by_comment_or_annotation(newline):
    manifests = (
        create_document("a", source="shop/charts/db/templates/a.yaml")
        + create_document("b", "postrenderer.helm.sh/postrender-filename: shop/charts/db/templates/b.yaml")
        + create_document("c", source="shop/templates/c.yaml")
        + create_document("d")
    )
    assert list_patched_names(manifests.replace("\n", newline), {"source": r"shop/charts/db/.*\.yaml"}) == ["a", "b"]


def test_source_crd_file_selects_all_of_its_documents():
    manifests = "---\n# Source: shop/crds/all.yaml\n" + create_document("a") + create_document("b")
    manifests += create_document("c", source="shop/templates/c.yaml") + create_document("d")
    assert list_patched_names(manifests, {"source": "shop/crds/.*"}) == ["a", "b"]


@pytest.mark.parametrize("config", [create_config({"source": "a/.*"}), create_config({}, exclude=[{"source": "a/.*"}])])
def test_source_input_without_comments_fails_with_cause(config):
    assert "keep the `# Source:` comments" in get_render_error(create_document("a"), config)
