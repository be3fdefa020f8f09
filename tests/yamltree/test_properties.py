"""Properties of the parsers and the emitter that hold for any YAML layout."""

import json

import yaml
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import postrender
from postrender.manifest import stream
from postrender.yamltree import tree
from postrender.yamltree.emit import emit_yaml
from postrender.yamltree.parse import YamlError, parse_all
from tests.support import parse_with_kubectl

EXTRA_EXAMPLES = settings(max_examples=settings.default.max_examples * 5)
KEYS = [
    "a",
    "b",
    "kind2",
    '"q"',
    "'s'",
    "80",
    "on",
    "x.y/z",
    "? k\n@",
    "&k key",
    '"e\\x73c"',
    "a b",
    "~x",
    "<<: {m: 1}\n@n",
    "-x",
    "é",
]
# `@` represents the key's indentation, so that a value can continue at the same, a greater or a lesser indent.
VALUES = [
    *[
        "x",
        "no",
        "0644",
        "1.10",
        "~",
        "",
        "=",
        "a#b # comment",
        "http://h:1/p",
        "a:b",
        "'it''s'",
        '"\\n\\u00e9"',
        "!!str 1",
    ],
    *[
        "{}",
        "[]",
        "{a: [1, {b: ~}], c: }",
        "&anchor v",
        "&anchor {m: 1}",
        "*anchor",
        "plain\n@  folded",
        "# only a comment",
    ],
    *[
        "|\n@  text\n@  ---\n@  key: v",
        "|+\n@  kept\n",
        "|-\n@  # not a comment",
        ">\n@  a\n\n@   b",
        "|2\n@    deep",
        "|",
    ],
    *[
        '"open\n@b: closed"',
        "'open\n@- x: closed'",
        '"open\nkind: Other"',
        "'open\n\n'",
        "'open\n@'",
        "\n@'\n@ opened'",
        "[a,\n'\n@b: c']",
        "[1,\n@b: 2]",
        "{a: 1,\n@b: 2}",
        '"a\\\n@  b"',
    ],
    *[
        '|\n@  [[ -f "a" ]] && b() {\n\n@  \'c',
        '|\n@    deep "\n@  # c',
        '\n@  a: |\n@  b: "open\n@c: closed"',
        "\n@- |\n@  a '\n@- 'open\n@b: closed'",
        "\n@- a: |\n@      text\n@  b: [1,\n@c: 2]",
        "[\"a\", 'b']",
        '["a", "]\n@b: c"]',
        '\n@  \'k ["\': ["]\n@b: c"]',
    ],
    *[
        "\n@  'quoted\n@  k: v'",
        "\n@  plain below",
        "\n@- 1\n@- ~\n@-",
        "\n@- - a\n@  - b",
        "\n@-\n@  k: v",
        "x\t",
        "x\n# c",
        "x\n\n@  # c",
    ],
]


@st.composite
def draw_block(draw, indentation="", depth=0):
    lines = []
    for key in draw(st.lists(st.sampled_from(KEYS), min_size=1, max_size=3)):
        prefix = indentation + key.replace("@", indentation) + ":"
        node_type = draw(st.sampled_from(["scalar", "scalar", "mapping", "list"] if depth < 3 else ["scalar"]))
        if node_type == "scalar":
            lines.append(f"{prefix} {draw(st.sampled_from(VALUES)).replace('@', indentation)}".rstrip(" ") + "\n")
            continue
        lines.append(prefix + draw(st.sampled_from(["", "", " # comment", " &anchor", " !!map", "\n", "\n# c"])) + "\n")
        if node_type == "mapping":
            lines.append(draw(draw_block(indentation + " " * draw(st.integers(1, 4)), depth + 1)))
            continue
        dash = indentation + " " * draw(st.integers(0, 3)) + "-"
        for space_count in draw(st.lists(st.integers(1, 3), min_size=1, max_size=2)):
            lines.append(dash + draw(draw_block(" " * (len(dash) + space_count), depth + 1))[len(dash) :])
    return "".join(lines)


@st.composite
def draw_stream(draw):
    documents = []
    for index in range(draw(st.integers(1, 2))):
        indentation = draw(st.sampled_from(["", "", "", " "]))
        start = draw(
            st.sampled_from(
                ["---\n", "--- # c\n", "---\n# Source: x\n\n", "---\n---\n", "--- !!map\n"] + [""] * (not index)
            )
        )
        prefix = (
            f"{indentation}kind: X\n{indentation}first: &anchor 1\n"
            if draw(st.booleans())
            else f"{indentation}kind: X\n"
        )
        documents.append(
            start + prefix + draw(draw_block(indentation)) + draw(st.sampled_from(["", "", "...\n", "\n# end\n"]))
        )
    text = "".join(documents)
    return text.replace("\n", "\r\n") if draw(st.integers(0, 5)) == 0 else text


def parse_eagerly(text):
    try:
        return [tree.to_python(root) for root in parse_all(text) if root is not None]
    except YamlError:
        return None


@given(draw_stream())
@EXTRA_EXAMPLES
def test_lazy_parser_any_stream_matches_full_parser(text):
    try:
        lazy_result = [tree.to_python(resource.root) for resource in stream.parse_stream(text, "input").resources]
    except postrender.PostrenderError:
        lazy_result = None
    assert json.dumps(lazy_result) == json.dumps(parse_eagerly(text))


@given(draw_stream())
@EXTRA_EXAMPLES
def test_render_empty_config_preserves_every_byte(text):
    # Only a document with an alias to another document's anchor must be rewritten.
    assume(all(parse_eagerly(part) is not None for part in text.replace("\n---", "\n\0---").split("\0")))
    assume(parse_eagerly(text))
    assert postrender.render(text, {}) == text


@given(draw_stream(), st.randoms())
@EXTRA_EXAMPLES
def test_format_stream_change_at_any_depth_preserves_other_values(text, rng):
    assume(expected := parse_eagerly(text))
    parsed_stream = stream.parse_stream(text, "input")
    node, path = expected[0], ()
    while (
        collection_keys := [
            key
            for key in (node if isinstance(node, dict) else range(len(node)))
            if node[key] and isinstance(node[key], (dict, list))
        ]
    ) and rng.random() < 0.8:
        key = rng.choice(collection_keys)
        node, path = node[key], (*path, key)
    key = rng.choice([*node.keys() - {"kind"}, "new"]) if isinstance(node, dict) else rng.randrange(len(node))
    node[key] = value = rng.choice(["x", "two\nlines\n", {"k": ["v"]}, [{"k": "v"}], "end\n\n"])
    parsed_stream.resources[0].update(tree.set_path(parsed_stream.resources[0].root, (*path, key), value), "test")
    assert parse_eagerly(stream.format_stream(parsed_stream)) == expected


SPECIAL_STRINGS = st.text("0123456789+-._:eExXob ") | st.text(
    " \t\n\r#:-'\"\\|>[]{},&*!%@`?=~<ay\x85\xa0\u2028\ufeff\x00\x7f😀", max_size=8
)
KEYWORDS = st.sampled_from(
    "y N yes oFF On TRUE Null ~ .inf -.INF .NaN 0o7 2024-1-2 2024-01-02T03:04:05Z 1:30 << = --- ...".split()
)


@given(st.lists(SPECIAL_STRINGS | KEYWORDS | st.text() | st.just("k" * 2000), min_size=40, max_size=80))
@settings(max_examples=settings.default.max_examples // 3)
def test_emit_yaml_any_string_round_trips(texts):
    expected = {"apiVersion": "v1", "kind": "X", "list": texts, "map": dict(zip(texts, reversed(texts), strict=True))}
    yaml_text = emit_yaml(expected)
    assert parse_with_kubectl(yaml_text) == [expected]
    assert yaml.safe_load(yaml_text) == expected
    assert parse_eagerly(yaml_text) == [expected]


@given(st.lists(st.text("0123456789+-._:eExXob", min_size=1, max_size=6) | KEYWORDS, min_size=40, max_size=80))
@settings(max_examples=settings.default.max_examples // 3)
def test_parser_plain_scalar_matches_kubectl(texts):
    # JSON has no infinity or NaN, and the other excluded strings are not scalars.
    valid_scalars = [
        text for text in texts if text != "-" and text[-1] != ":" and text.lower()[-4:] not in (".inf", ".nan")
    ]
    yaml_text = "apiVersion: v1\nkind: X\n" + "".join(f"k{index}: {text}\n" for index, text in enumerate(valid_scalars))
    assert parse_eagerly(yaml_text) == parse_with_kubectl(yaml_text)


def test_closing_quote_at_column_0_keeps_the_source_text_of_entries():
    spec_text = "spec:\n  a: 'line\n\n'\n  b: 1  # A comment.\n"
    root = stream.parse_stream(f"kind: A\n{spec_text}", "input").resources[0].root
    assert tree.get_source_text(root, "spec") == spec_text
    assert tree.to_python(root["spec"]) == {"a": "line\n", "b": 1}
