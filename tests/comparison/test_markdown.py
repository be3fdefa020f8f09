"""The pull-request comment, as a CommonMark parser reads it."""

import json

import pytest
from markdown_it import MarkdownIt

import postrender
from tests.support import create_config_map

CONFIG_MAP_AND_CLAIM = (
    create_config_map(k="1") + "---\n{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}}\n"
)
MARKUP_INJECTIONS = [
    "```\n# out",
    "````diff",
    "`` a ` b",
    "</details><img src=x>",
    "@everyone [a](http://example.com)",
    "a\r\u2028```\n\n~~~",
]


def parse_tokens(text):
    tokens = MarkdownIt().parse(text)
    return [*tokens, *(child for token in tokens for child in token.children or ())]


@pytest.mark.parametrize("text", MARKUP_INJECTIONS)
def test_markup_in_a_manifest_stays_inside_code(text):
    def create_stream(version):
        root = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": f"mark{version}{text}"}}
        return f"---\n{json.dumps(root)}\n---\n" + create_config_map(
            f"mark{text}", **{f"mark{text}": f"mark{version}\n{text}"}
        )

    tokens = parse_tokens(postrender.diff(create_stream("a"), create_stream("b")).to_markdown())
    assert [token.info for token in tokens if token.type == "fence"] == ["diff"]
    assert {token.type for token in tokens if "mark" in token.content} == {"fence", "code_inline", "inline"}
    assert not [token for token in tokens if token.type in ("html_inline", "html_block", "link_open", "image")]


def test_markdown_without_changes_is_empty():
    assert postrender.diff(CONFIG_MAP_AND_CLAIM, CONFIG_MAP_AND_CLAIM).to_markdown() == ""


def test_markdown_with_changes_starts_with_the_summary():
    assert postrender.diff(CONFIG_MAP_AND_CLAIM, create_config_map(k="2")).to_markdown() == (
        "### 1 changed, 1 removed\n\n"
        "**Risks**\n\n- `PersistentVolumeClaim data`: is removed, and its data may go with it\n\n"
        "```diff\n@@ ConfigMap a @@\n! data.k: '1' -> '2'\n\n- PersistentVolumeClaim data\n```\n"
    )


@pytest.mark.parametrize(
    ("object_count", "line_count", "expected_note"), [(2, 20_000, " lines."), (3000, 1, " objects.")]
)
def test_long_report_is_truncated_with_a_note(object_count, line_count, expected_note):
    def create_stream(version):
        values = (
            f"{version} {index} of some length, to fill the comment\n" * line_count for index in range(object_count)
        )
        roots = (
            {"kind": "ConfigMap", "metadata": {"name": f"c{index}"}, "data": {"k": value}}
            for index, value in enumerate(values)
        )
        return "".join(f"---\n{json.dumps(root)}\n" for root in roots)

    text = postrender.diff(create_stream("old"), create_stream("new")).to_markdown()
    assert 10_000 < len(text) <= 60_000
    assert expected_note in text.partition("_Cut to fit a comment: ")[2].partition("\n")[0]
    assert "@@ ConfigMap c1 @@" in text
    assert text.endswith("\n```\n")
