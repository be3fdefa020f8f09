"""Regular expressions with long literals."""

import pytest

from postrender.match.pattern import Pattern
from postrender.match.re2 import _MAX_LITERAL_LENGTH
from tests.support import run_cli, write_files

LENGTH = 20_000


@pytest.mark.parametrize(
    "pattern",
    ["x" * LENGTH, "(?i)" + "X" * LENGTH, r"\x78" * LENGTH, rf"\Q{'x' * LENGTH}\E", "^.*?" + "[x]" * LENGTH],
    ids=["plain", "case-insensitive", "escaped", "quoted", "after-repeat"],
)
def test_long_repetitive_literal_is_replaced(pattern, tmp_path):
    operation = {"op": "replaceText", "path": "/data/a", "pattern": pattern, "value": "replaced"}
    write_files(tmp_path, {"postrender.yaml": {"patches": [{"target": {}, "patch": [operation]}]}})
    manifest = f"{{apiVersion: v1, kind: ConfigMap, metadata: {{name: a}}, data: {{a: {'x' * LENGTH}}}}}"
    # In a subprocess, as no signal interrupts the `regex` package while it prepares a search.
    assert "a: replaced" in run_cli(stdin=manifest)


def test_split_of_long_pattern_keeps_each_construct_whole():
    suffix, text = r"(?P<name>a+?)(?<other>b{2})\x41\pL\012(?i:c)\Q.*\E+(d|e)$", "aabbAz\nC.**e"
    for length in range(2 * _MAX_LITERAL_LENGTH):
        pattern = Pattern("x" * length + suffix)
        assert pattern.matches("x" * length + text)
        assert not pattern.matches("x" * length + text.replace("bb", "b"))
