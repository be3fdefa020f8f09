"""Input that Helm accepts is accepted, and text that no config entry changes is preserved."""

from textwrap import dedent

import pytest

from tests.support import create_config_map, get_render_error, load_objects, parse_with_kubectl, render_text

LABEL_CONFIG = {"labels": [{"pairs": {"new": "x"}}]}
FILENAME_ANNOTATION = "postrenderer.helm.sh/postrender-filename"
# Go's YAML parser accepts this syntax, and libyaml rejects it.
GO_ONLY_SYNTAX = r"""
    apiVersion: v1
    kind: X
    metadata: {name: a}
    spec: {a: "it\'s", b: "\\'", c: 'd\', e: [f:, --address=::, k], g: {h:}, i: j\'}
    """
TYPED_LIST = (
    f"kind: XList\napiVersion: v1\nmetadata: {{annotations: {{{FILENAME_ANNOTATION}: f}}}}\n"
    "items: [{metadata: {name: a}}]\n"
)


def test_render_image_change_preserves_other_lines():
    manifests = """\
        # A stream comment.
        ---
        # Source: chart/a.yaml
        kind:   Pod   # odd spacing
        metadata: {name: a}
        spec:
            hostNetwork: no
            mode: 0440
            nothing: ~
            containers:
                - name: 'app'
                  # Pinned.
                  image: nginx:1
                  args: [=, 22:30, 2031-03-09]
        ---
        # Only a comment.
        ---
        {"kind": "X", "metadata": {"name": "b"}}
        """
    expected = dedent(manifests).replace("nginx:1", "nginx:2")
    assert render_text(manifests, {"images": [{"name": "nginx", "newTag": "2"}]}) == expected


def test_render_flow_document_preserves_scalar_text():
    result = render_text(
        "{kind: X, metadata: {name: a}, a: ~, b: , c: 0644, d: no, e: '1', f: 2031-03-09, 80: 1.10}\n", LABEL_CONFIG
    )
    assert result.endswith("a: ~\nb:\nc: 0644\nd: no\ne: '1'\nf: 2031-03-09\n80: 1.10\n")


def test_patch_equal_values_preserves_every_byte():
    manifests = "kind: X\nmetadata: {name: a}\nspec:   {mode: 0644, list: [1,2]}\n"
    assert (
        render_text(manifests, {"patches": [{"target": {}, "patch": {"spec": {"mode": 420, "list": [1, 2]}}}]})
        == manifests
    )


@pytest.mark.parametrize("text", ["", "\n", "  \n"])
def test_render_empty_input_outputs_document_marker(text):
    assert render_text(text, {}) == "---\n"


def test_render_duplicate_key_uses_last_value():
    (result,) = load_objects(render_text("kind: X\nmetadata: {name: a}\nspec: {a: 1}\nspec: {b: 2}\n", LABEL_CONFIG))
    assert result["spec"] == {"b": 2}


def test_render_merge_key_matches_kubectl():
    manifests = (
        "apiVersion: v1\nkind: X\nmetadata: {name: a}\nb: &b {k: 1}\nc: {k: 2, <<: *b}\nd: {!!merge <<: *b, k: 2}\n"
    )
    actual = parse_with_kubectl(render_text(manifests, LABEL_CONFIG))[0]
    expected = parse_with_kubectl(manifests)[0]
    assert actual | {"metadata": None} == expected | {"metadata": None}


def test_patch_go_only_syntax_matches_kubectl():
    config = {"patches": [{"target": {}, "patch": {"spec": {"new": 1}}}]}
    (result,) = parse_with_kubectl(render_text(GO_ONLY_SYNTAX, config))
    assert result["spec"] == parse_with_kubectl(dedent(GO_ONLY_SYNTAX))[0]["spec"] | {"new": 1}


def test_render_go_only_syntax_is_preserved():
    assert render_text(GO_ONLY_SYNTAX, {}) == dedent(GO_ONLY_SYNTAX)


def test_render_cross_document_alias_is_expanded():
    first = "kind: X\nmetadata: {name: a}\ndata: &shared\n  k: v\n"
    assert render_text(f"{first}---\nkind: X\ndata: *shared\n", {}) == f"{first}---\nkind: X\ndata:\n  k: v\n"


def test_list_without_changes_is_preserved():
    assert render_text(TYPED_LIST, {}) == TYPED_LIST


def test_list_with_changed_item_is_unwrapped():
    metadata = {"name": "a", "annotations": {FILENAME_ANNOTATION: "f"}, "labels": {"new": "x"}}
    assert load_objects(render_text(TYPED_LIST, LABEL_CONFIG)) == [
        {"apiVersion": "v1", "kind": "X", "metadata": metadata}
    ]


def test_list_suffix_with_scalar_items_is_not_unwrapped():
    (result,) = load_objects(render_text("{kind: AllowList, metadata: {name: a}, items: [x]}", LABEL_CONFIG))
    assert result["items"] == ["x"]


def test_render_hook_with_duplicate_id_patches_and_renames_both():
    hook = create_config_map().replace("  name: a", "  name: a\n  annotations: {helm.sh/hook: pre-install}")
    config = {"patches": [{"patch": create_config_map(k="v")}], "namePrefix": "p-", "namespace": "x"}
    assert [
        (item["metadata"]["name"], item["data"])
        for item in load_objects(render_text(f"{hook}---\n{create_config_map()}", config))
    ] == [("p-a", {"k": "v"})] * 2


def test_name_prefix_with_generate_name_adds_no_name():
    manifests = "---\n{kind: Job, metadata: {generateName: a-}}\n" * 2
    assert [
        item["metadata"] for item in load_objects(render_text(manifests, {"namePrefix": "p-", "namespace": "x"}))
    ] == [{"generateName": "a-", "namespace": "x"}] * 2


@pytest.mark.parametrize(
    "patch",
    [
        [{"op": "replace", "path": "/metadata/annotations", "value": {"a": "b"}}],
        [{"op": "remove", "path": "/metadata/annotations"}],
        [{"op": "replace", "path": "", "value": {"kind": "Y", "metadata": {"name": "b"}}}],
        {"metadata": {"annotations": None}},
        {"metadata": {"$patch": "replace"}},
        {"$patch": "replace", "spec": {}},
    ],
)
def test_patch_replacing_metadata_preserves_helm_filename(patch):
    manifests = f"kind: X\nmetadata:\n  name: a\n  annotations:\n    {FILENAME_ANNOTATION}: f\n"
    (result,) = load_objects(render_text(manifests, {"patches": [{"target": {}, "patch": patch}]}))
    assert result["metadata"]["annotations"][FILENAME_ANNOTATION] == "f"
    assert result["metadata"]["name"]


@pytest.mark.parametrize(
    "convert_text", [lambda text: text.replace("\n", "\r\n"), lambda text: "\ufeff" + text, str.rstrip]
)
def test_render_crlf_bom_or_no_final_newline_gives_same_objects(convert_text):
    manifests = "---\n# c\nkind: X\nmetadata:\n  name: a\ntext: |\n  line\n"
    assert load_objects(render_text(convert_text(manifests), LABEL_CONFIG)) == load_objects(
        render_text(manifests, LABEL_CONFIG)
    )


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        ("---\n# Source: c/a.yaml\nmetadata: {}\n", "helm-output.yaml:3 (c/a.yaml): the document has no `kind`"),
        ("WARNING something odd\n---\nkind: X\n", ":1: the document is a string"),
        ("kind: X\n---\nkind: Secret\nmetadata:\n  name: s\ndata:\n\tk: v\n", ":7: Secret s: invalid YAML"),
        ("kind: X\na: *nowhere\n", ":2: X: an alias has no anchor"),
        ("kind: X\nmetadata:\n  name: a\n---\nkind: Depl", "cut short"),
        ('kind: X\na: "cut sho', "unexpected end of stream"),
        ("kind: X\na: \x00\n", ":2: X: not YAML text"),
    ],
)
def test_render_invalid_stream_reports_cause(text, expected_message):
    assert expected_message in get_render_error(text, {})


def test_syntax_error_in_secret_omits_value():
    assert "hunter2" not in get_render_error("kind: Secret\nstringData:\n  password: hunter2: {\n", {})
