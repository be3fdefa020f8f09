"""Edits to a config's text, and writing the files."""

import pytest

from postrender import PostrenderError
from postrender.authoring.config_files import FileChange, write_changes
from postrender.authoring.config_text import append_items, escape_variables, set_field


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", "patches:\n  - a: b\n"),
        ("# note", "# note\npatches:\n  - a: b\n"),
        ("patches: []\n", "patches:\n- a: b\n"),
        ("patches:\n- c: d # e\nx: z", "patches:\n- c: d # e\n- a: b\nx: z"),
        ("\ufeffpatches:\r\n  - c: d\r\n", "\ufeffpatches:\r\n  - c: d\r\n  - a: b\r\n"),
        ('{"patches": [{"c": "d"}]}', '{"patches": [{"c": "d"}, {"a": "b"}]}'),
    ],
)
def test_appended_item_keeps_every_other_byte(text, expected):
    assert append_items(text, ("patches",), [{"a": "b"}]) == expected


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_field_in_a_literal_block_changes_only_its_line(newline):
    text = "patch: |  # note\n\n    - op: remove  \n      path: /a # why\n    \nb: c\n".replace("\n", newline)
    assert set_field(text, ("patch", 0, "path"), "/b") == text.replace("/a", "/b")


def test_escaped_text_doubles_dollar_signs_only_where_substitution_would_act():
    assert escape_variables({"${A}": ["$$", "$(B)"]}) == {"$${A}": ["$$$$", "$(B)"]}


def test_failed_write_restores_the_earlier_files(tmp_path):
    (tmp_path / "a").write_text("old")
    changes = [FileChange(str(tmp_path / "a"), "a", "old", "new"), FileChange(str(tmp_path / "b/c"), "c", None, "new")]
    with pytest.raises(PostrenderError, match="cannot write c"):
        write_changes(changes)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_file_that_changed_after_it_was_read_is_not_overwritten(tmp_path):
    (tmp_path / "a").write_text("other")
    with pytest.raises(PostrenderError, match="changed after it was read"):
        write_changes([FileChange(str(tmp_path / "a"), "a", "old", "new")])
    assert (tmp_path / "a").read_text() == "other"


@pytest.mark.parametrize(
    "text",
    [
        'patch: "- op: remove\\n  path: /a\\n"\n',
        "patch: '[{op: remove, path: ''/a''}]' # why\n",
        "patch: >-\n  [{op: remove,\n  path: /a}]\n",
    ],
)
def test_field_in_a_quoted_or_folded_scalar_keeps_its_style(text):
    assert set_field(text, ("patch", 0, "path"), "/b") == text.replace("/a", "/b")
