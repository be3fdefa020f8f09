"""Parsing of YAML or JSON that is embedded in a string, with the offset of each scalar."""

lazy from typing import Any

from yaml._yaml import CParser
from yaml.error import YAMLError
from yaml.events import CollectionEndEvent, CollectionStartEvent, MappingStartEvent, ScalarEvent

from postrender.core import limits
lazy from postrender.yamltree.types import Node


class ScalarSpan(str):
    """A scalar's source text, including escapes and indentation, at offset `start` in the outermost string."""

    start: int
    is_plain: bool


def parse_scalar_spans(text: str) -> list[Node]:
    """Return the documents in `text` that are mappings or lists, or [] for invalid YAML. An alias becomes None."""
    stack: list[tuple[bool, list[Node]]] = [(False, [])]
    try:
        for event in iter(CParser(str(text)).get_event, None):
            if isinstance(event, CollectionStartEvent):
                stack.append((isinstance(event, MappingStartEvent), []))
                if len(stack) > limits.MAX_NESTING_DEPTH:
                    return []
            elif isinstance(event, CollectionEndEvent):
                is_mapping, items = stack.pop()
                pairs = zip(map(str, items[::2]), items[1::2], strict=False)
                stack[-1][1].append(dict(pairs) if is_mapping else items)
            elif hasattr(event, "anchor"):
                stack[-1][1].append(_create_span(text, event) if isinstance(event, ScalarEvent) else None)
    except YAMLError, UnicodeError, TypeError:
        return []
    return [document for document in stack[0][1] if isinstance(document, (dict, list))]


def _create_span(text: str, event: Any) -> ScalarSpan | None:
    # libyaml does not count a byte order mark.
    start, end = (mark.index + text.startswith("\ufeff") for mark in (event.start_mark, event.end_mark))
    if event.style in ("|", ">"):
        start = text.find("\n", start, end) + 1 or end
    elif event.style:
        start, end = text.index(event.style, start) + 1, end - 1
    elif event.value in ("", "~", "null") or not text.endswith(event.value, start, end):
        return None
    else:
        start = end - len(event.value)
    span = ScalarSpan(text[start:end])
    span.start, span.is_plain = start + getattr(text, "start", 0), not event.style
    return span
