"""The syntax of quantities."""

import pytest

from postrender.checks.formats import parse_quantity


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("250m", 0.25),
        (" 1.5Ki ", 1536),
        ("-.5k", -500),
        ("+2", 2),
        ("1E", 1e18),
        ("1E3", 1000),
        ("1e-2", 0.01),
        ("M", 0),
    ],
)
def test_parse_quantity_valid_text_returns_value(text, expected):
    assert parse_quantity(text) == expected


@pytest.mark.parametrize("text", ["", "1K", "1mi", "1 Gi", "1GB", "1.2.3", "--1", "1e", "1e1000", "1_000"])
def test_parse_quantity_invalid_text_returns_none(text):
    assert parse_quantity(text) is None
