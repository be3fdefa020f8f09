"""The syntax of label selectors."""

import pytest

from postrender import PostrenderError
from postrender.match.labels import LabelSelector

LABELS = {"app": "web", "tier": "a", "rank": "5", "empty": ""}


@pytest.mark.parametrize(
    "text",
    [" ", "app", "! legacy", "app == web", "app!=db", "empty=", "rank>-1", "tier in(b, a),app notin (db),rank<6"],
)
def test_label_selector_satisfied_requirements_match(text):
    assert LabelSelector(text).matches(LABELS)


@pytest.mark.parametrize("text", ["legacy", "!app", "app=", "app!=web", "rank>5", "tier in (a),app notin (db, web)"])
def test_label_selector_unsatisfied_requirement_does_not_match(text):
    assert not LabelSelector(text).matches(LABELS)


@pytest.mark.parametrize(
    "requirement", ["", "a b", "!", "!a=b", "=b", "a===b", "a=b c", "a>b", "a>=1", "a in (b", "a in (b=c)", "a is (b)"]
)
def test_label_selector_syntax_error_reports_column_of_requirement(requirement):
    with pytest.raises(PostrenderError, match="syntax error at column 12"):
        LabelSelector(f"x in (y,z),{requirement}")
