"""Splitting of a YAML stream into documents that keep their source text."""

import re
from functools import partial
from itertools import islice
lazy from collections.abc import Callable

from postrender.core import limits
from postrender.core.errors import LimitError, PostrenderError
from postrender.core.file_io import decode_chunk, validate_size
from postrender.yamltree import tree
from postrender.yamltree.lazy_parser import parse_lazy_mapping
from postrender.yamltree.parse import (
    Anchors,
    UndefinedAliasError,
    YamlError,
    merge_surrogate_escapes,
    parse_all,
    validate_syntax,
)
lazy from postrender.yamltree.parse import RepeatedKey
lazy from postrender.yamltree.types import Node

type DocumentDescriber = Callable[[str], str]
"""A function that describes a document for an error message, given the document's text."""

_BOM = "\ufeff".encode()
_START_MARKER = re.compile(rb"\n---(?![^ \t\r\n])")
# The marker line and the comments that come before a document's content.
_HEADER = re.compile(r"(?:---(?:[ \t]+#.*|[ \t\r]*)\n)?(?:[ \t]*(?:#.*|\r)?\n)*")
# libyaml breaks lines at these too, and skips a byte order mark at the start of one.
_UNUSUAL_LINE_BREAKS = "\r\x85\u2028\u2029\ufeff"


class Document:
    """A document of a stream: its location, its source text and its parsed tree."""

    __slots__ = (
        "generated_from",
        "header",
        "leading_text",
        "line",
        "needs_rewrite",
        "object_count",
        "repeated_keys",
        "root",
        "source",
        "text",
    )

    def __init__(self, text: str, source: str, line: int) -> None:
        self.text = text
        self.source = source
        self.line = line
        self.header = ""
        self.generated_from = ""
        """The path of the file that another program generated the document from, if a comment names it."""
        self.leading_text = ""
        """The text of the empty documents that directly precede this document."""
        self.root: Node = None
        self.repeated_keys: list[RepeatedKey] | None = None
        """The keys that are repeated with another value. With a list, the parse is complete and records lines."""
        self.object_count = 0
        """The number of objects that were parsed from the document. A List contains several."""
        self.needs_rewrite = False
        """True if `text` cannot be output, as when it has an alias to another document's anchor."""


def split_documents(data: str | bytes, source: str) -> list[Document]:
    """Split `data` into unparsed documents, including empty ones, and drop a leading byte order mark.

    Each document is decoded separately: one wide character makes a `str` use up to four bytes for every character.
    """
    validate_size(data, source)
    if isinstance(data, str):
        data = data.encode(errors="surrogatepass")
    documents: list[Document] = []
    start, line = len(_BOM) if data.startswith(_BOM) else 0, 1
    for end in (
        *islice((marker.start() + 1 for marker in _START_MARKER.finditer(data)), limits.MAX_DOCUMENTS + 1),
        len(data),
    ):
        text = decode_chunk(memoryview(data)[start:end], source, line)
        documents.append(Document(text, source, line))
        line += text.count("\n")
        start = end
    if len(documents) > limits.MAX_DOCUMENTS + 1:
        raise LimitError(f"{source}: more than the limit of {limits.MAX_DOCUMENTS:,} documents").set_location(source)
    return documents


def parse_documents(documents: list[Document], describe_document: DocumentDescriber, ends_last_line: bool) -> None:
    """Set the `root` of each of `documents`.

    If `ends_last_line`, a missing final newline is added before parsing, which can change a block scalar's value.
    """
    anchors = Anchors()
    shared_anchors: dict[str, Node] = {}
    scanned_count = 0
    for index, document in enumerate(documents):
        try:
            try:
                anchors.nodes = {}
                document.root = parse_document(document, anchors, describe_document)
            except UndefinedAliasError:
                anchors.nodes = shared_anchors
                for previous_document in documents[scanned_count:index]:
                    if "&" in previous_document.text:
                        parse_all(previous_document.text, anchors)
                document.root, document.needs_rewrite = parse_document(document, anchors, describe_document), True
                scanned_count = index + 1
            if not ends_last_line and not document.text.endswith("\n"):
                _reparse_unterminated(document, anchors)
        except YamlError as error:
            raise error.add_location(document.source, document.line, describe_document(document.text)) from None


def _locate_lazy_error(
    text: str, source: str, line: int, describe_document: DocumentDescriber, error: YamlError
) -> PostrenderError:
    """Add a location to `error`, whose line is relative to a lazy entry, by parsing the whole document `text`."""
    try:
        parse_all(text)
    except YamlError as document_error:
        error = document_error
    return error.add_location(source, line, describe_document(text))


def _reparse_unterminated(document: Document, anchors: Anchors) -> None:
    """Parse `document` without adding a final newline, and use that tree if a block scalar differs."""
    if document.root is not None and ("|" in document.text or ">" in document.text):
        unterminated_root = parse_all(document.text, anchors)[0]
        if not tree.is_equal(unterminated_root, document.root):
            document.root, document.needs_rewrite = unterminated_root, True


def parse_document(document: Document, anchors: Anchors, describe_document: DocumentDescriber) -> Node:
    text = document.text if document.text.endswith("\n") else document.text + "\n"
    header = _HEADER.match(text)
    assert header is not None
    document.header = header[0]
    if text.startswith("%", header.end()) and not re.search(r"(?m)^[ \t]*[^%#\s]", text):
        return None  # Directives for the next document.
    if (
        text.startswith("{", header.end())
        and (merged_text := header[0] + merge_surrogate_escapes(text[header.end() :])) != text
    ):
        document.text = text = merged_text
    records_lines = document.repeated_keys is not None
    if not records_lines and (root := _parse_lazily(text, document, describe_document)) is not None:
        return root
    document.repeated_keys = [] if records_lines else None
    # Directives after the end marker belong to the next document.
    content = re.sub(r"(?<=\n\.\.\.\n)(?:%.*\n)+\Z", "", text) if "\n%" in text else text
    roots = parse_all(content, anchors, records_lines, document.repeated_keys)
    if len(roots) > 1:
        raise YamlError("lines must end in LF or CRLF", 1)
    if not header[0] and text.startswith("---"):
        document.header = "---\n"
    elif any(char in header[0].replace("\r\n", "") for char in _UNUSUAL_LINE_BREAKS):
        document.header = ""  # An apparent comment may be followed by content.
    return roots[0] if roots else None


def _parse_lazily(text: str, document: Document, describe_document: DocumentDescriber) -> Node:
    header = document.header
    if "\r" in text:
        text, header = text.replace("\r\n", "\n"), header.replace("\r\n", "\n")
    if "\r" in text or (not text.isascii() and any(char in text for char in _UNUSUAL_LINE_BREAKS)):
        return None
    locate_error = partial(_locate_lazy_error, text, document.source, document.line, describe_document)
    if (root := parse_lazy_mapping(text, len(header), locate_error)) is None and "\n..." not in text:
        validate_syntax(text)
    return root
