"""Parsing of TOML, INI or `KEY=VALUE` text that is embedded in a string, with the offset of each value."""

import re

from postrender.yamltree.scalar_spans import ScalarSpan
lazy from postrender.yamltree.types import Map, Node

_STRING = r""""(?:[^"\\\n]|\\.)*+"|'[^'\n]*+'"""
_STATEMENT = (
    r"[ \t\ufeff]*+(?:"
    r"""\[\[?(?P<section>[\w"'][^\[\]\n]*+)\]\]?[ \t\r]*+(?:[#;].*)?$"""
    r"""|["']?(?P<key>\w[\w.-]*+)["']?[ \t]*+=[ \t]*+(?:"""
    r"""(?s:"{3}.*?(?:"{3}|\Z)|'{3}.*?(?:'{3}|\Z))"""
    rf"|\[(?P<array>(?:[\s,]|#.*+|{_STRING})*+)\]"
    rf"|(?P<string>{_STRING})(?=[ \t\r]*+(?:[#;]|$))"
    r"|(?P<bare>[^\s#;]\S*+(?:[ \t]++[^\s#;]\S*+)*+))?"
    r"|(?P<other>[^\s#;]))?.*\n?"
)


def parse_ini_spans(text: str) -> list[Node]:
    """Return a mapping for each section of `text`, with its single-line values and arrays of strings.

    Return [] for other text, such as a script: one with a line before any section that is not an assignment.
    """
    statements = list(re.finditer(_STATEMENT, text, re.MULTILINE))
    first_non_assignment = next((item for item in statements if item["section"] or item["other"]), None)
    if text.lstrip().startswith("#!") or (first_non_assignment and first_non_assignment["other"]):
        return []
    # In TOML, a number that becomes a string needs quotes.
    has_quotes = any(statement["string"] for statement in statements)
    values: Map = {}
    sections: list[Node] = [values]
    for statement in statements:
        if statement["section"]:
            values = {}
            sections.append({statement["section"]: values})
        elif statement["string"]:
            values[statement["key"]] = _create_span(text, statement.start("string") + 1, statement.end("string") - 1)
        elif statement["bare"]:
            values[statement["key"]] = _create_span(text, *statement.span("bare"), is_plain=has_quotes)
        elif statement["array"]:
            items = re.compile(f"#.*|({_STRING})").finditer(text, *statement.span("array"))
            values[statement["key"]] = [
                _create_span(text, item.start() + 1, item.end() - 1) for item in items if item[1]
            ]
    return sections


def _create_span(text: str, start: int, end: int, is_plain: bool = False) -> ScalarSpan:
    span = ScalarSpan(text[start:end])
    span.start, span.is_plain = start + getattr(text, "start", 0), is_plain
    return span
