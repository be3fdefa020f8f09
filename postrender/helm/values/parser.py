"""Parsing a values file as Helm does."""

import re
from collections.abc import Callable

from postrender.core.errors import InputError, warn
from postrender.yamltree import tree
from postrender.yamltree.json_values import to_json_value
from postrender.yamltree.parse import parse_file
from postrender.yamltree.types import Map, Node


def parse_layers(text: str, source: str, helm_major: Callable[[], int]) -> list[Map]:
    """Return the values in `text`, a mapping for each document that applies.

    Helm 4 merges all documents and terminates the last line, while Helm 3 reads only the first document. `helm_major`
    is called only if that makes a difference.
    """
    documents = parse_file(text, source)
    helm_4_documents = documents if text.endswith("\n") else parse_file(f"{text}\n", source)
    helm_3_documents = [None] if documents and _has_empty_first_document(text) else documents[:1]
    if tree.is_equal(helm_3_documents, helm_4_documents) or helm_major() > 3:
        return [_convert_document(document, source) for document in helm_4_documents]
    if not tree.is_equal(helm_3_documents, documents):
        warn("invalid-input", f"{source}: only the first YAML document counts, as in Helm 3 and Flux")
    return [_convert_document(document, source) for document in helm_3_documents if document is not None]


def _has_empty_first_document(text: str) -> bool:
    return re.match(r"(?:\s*#.*\n)*\s*---(?:\s*#.*\n)*\s*(?<=\n)---\s", text) is not None


def _convert_document(document: Node, source: str) -> Map:
    if not isinstance(document, dict):
        raise InputError(f"{source}: values must be a mapping, not {tree.describe_type(document)}").set_location(source)
    values: Map = to_json_value(document)
    return values
