"""Parsing of a YAML stream into resources, and formatting of resources as a stream."""

import re
lazy from collections.abc import Iterable, Iterator

from postrender.core.errors import InputError, PostrenderError
from postrender.manifest.resource import (
    HELM_FILENAME,
    Resource,
    format_location,
    format_template_name,
    get_document_origin,
)
from postrender.yamltree import tree
from postrender.yamltree.document import parse_documents, split_documents
from postrender.yamltree.emit import emit_yaml, has_fragile_scalar
lazy from postrender.yamltree.document import Document
lazy from postrender.yamltree.types import Map, Node

# Helm prints these on stdout, ahead of the manifests of a chart that it pulls from a registry.
_PULL_OUTPUT = r"Pulled: \S+\r?\nDigest: sha256:\w+\r?\n(?:\S+ contains an underscore\.\s+OCI artifact [^:]{,400})?"


class Stream:
    """Resources, and the text of the empty documents after the last resource."""

    def __init__(self, resources: list[Resource], trailing_text: str = "", is_for_helm_4: bool = False) -> None:
        self.resources = resources
        self.trailing_text = trailing_text
        self.is_for_helm_4 = is_for_helm_4
        """True if Helm 4 will parse and emit the output again, so it must have no scalar that Helm 4 alters."""


def parse_stream_documents(
    data: str | bytes, source: str, as_kustomize: bool = False, records_lines: bool = False
) -> list[Document]:
    """Return the parsed documents in `data`. As kubectl does, add a missing final newline, unless `as_kustomize`.

    With `records_lines`, each document is parsed completely, and has line numbers and `repeated_keys`.
    """
    documents = split_documents(data, source)
    for document in documents:
        document.text = _remove_pull_output(document.text, document.line)
        document.repeated_keys = [] if records_lines else None
    parse_documents(documents, _describe_document, ends_last_line=not as_kustomize)
    return documents


def _remove_pull_output(text: str, line: int) -> str:
    if line == 1 and text.startswith(("Pulled: ", "Digest: ")):
        return re.sub(rf"\A(?:{_PULL_OUTPUT}|(?:Pulled|Digest): \S+\r?\n)+\Z", "", text)
    # After `helm template a; helm template b`, these lines would parse as fields of the last object of a.
    return re.sub(rf"(?m)^{_PULL_OUTPUT}\Z", "", text) if "\nDigest: sha256:" in text[-1000:] else text


def _describe_document(text: str) -> str:
    """Return a message clause with the template, kind and name that are recognizable in the invalid YAML `text`."""
    kind, name = (
        re.search(rf"(?m)^{key}: ([\w.:-]+)\r?$", text) for key in ("kind", "metadata:\r?\n(?: .*\n)*?  name")
    )
    return format_template_name(text) + (f": {kind[1]} {name[1] if name else ''}".rstrip() if kind else "")


def parse_stream(data: str | bytes, source: str, as_kustomize: bool = False, records_lines: bool = False) -> Stream:
    resources = []
    empty_texts: list[str] = []
    template_path = ""
    for document in parse_stream_documents(data, source, as_kustomize, records_lines):
        template_path = document.generated_from = _get_template_path(document, template_path)
        try:
            roots = list(_iter_objects(document.root))
        except PostrenderError as error:
            raise error.add_context(format_location(document)).set_location(get_document_origin(document)) from None
        if roots:
            document.leading_text, document.object_count, empty_texts = "".join(empty_texts), len(roots), []
            resources += [Resource(root, document) for root in roots]
        elif not document.needs_rewrite:
            empty_texts.append(document.text)
    if (
        resources
        and not empty_texts
        and not document.text.endswith("\n")
        and not tree.get(resources[-1].root, "metadata")
    ):
        raise InputError(
            f"{format_location(document)}: the input is cut short, in a {resources[-1].kind} with no metadata"
        ).set_location(get_document_origin(document))
    # Helm 4 annotates every document that it passes to a post-renderer.
    has_helm_filename = (
        bool(resources)
        and resources[0].metadata_may_contain(HELM_FILENAME)
        and HELM_FILENAME in resources[0].annotations
    )
    return Stream(resources, "".join(empty_texts), is_for_helm_4=has_helm_filename)


def _get_template_path(document: Document, previous_path: str) -> str:
    """Return the path in Helm's `# Source:` comment for `document`. `previous_path` is the preceding document's."""
    comments = document.text if document.root is None else document.header
    if remainder := f"\n{comments}".partition("\n# Source: ")[2]:
        return remainder.partition("\n")[0].strip()
    # Helm prints a file in crds/ as it is, with one comment for all of its documents.
    return previous_path if "/crds/" in previous_path and "/templates/" not in previous_path else ""


def _iter_objects(root: Node) -> Iterator[Map]:
    """Yield the object `root`, or its items if `root` is a List."""
    if root is None or (isinstance(root, dict) and not root):
        return
    if not isinstance(root, dict):
        raise InputError(
            f"the document is {tree.describe_type(root)}, not a Kubernetes object; remove it or comment it out"
        )
    kind = root.get("kind")
    if not kind or not isinstance(kind, str):
        raise InputError("the document has no `kind`; is it cut short, or not a manifest?")
    if kind.endswith("List") and "items" in root:
        items = root["items"] or []
        if isinstance(items, list) and all(_is_list_item(item, kind) for item in items):
            for item in items:
                yield from _iter_objects(_inherit_list_fields(root, item) if item else None)
            return
    yield root


def _is_list_item(item: Node, list_kind: str) -> bool:
    return list_kind == "List" or (isinstance(item, dict) and ("kind" in item or "metadata" in item))


def _inherit_list_fields(list_object: Map, item: Node) -> Node:
    """Return `item` with the fields that it inherits from `list_object`: the type and Helm's annotations."""
    if not isinstance(item, dict):
        return item
    if "kind" not in item:
        item = {"apiVersion": list_object.get("apiVersion"), "kind": list_object["kind"].removesuffix("List"), **item}
    for key, value in tree.get_map(list_object, "metadata", "annotations").items():
        if key == HELM_FILENAME or key.startswith("helm.sh/hook"):
            item = tree.set_path(item, ("metadata", "annotations", key), value)
    return item


def format_stream(stream: Stream) -> str:
    return "".join(format_chunks(stream))


def format_chunks(stream: Stream) -> list[str]:
    """Return the text of `stream` in chunks. An unchanged document keeps its source text."""
    chunks: list[str] = []
    headers: dict[Document, str] = {}
    for document, resources in _group_by_document(stream.resources):
        if document is None:
            _append_document(chunks, _emit_resource(resources[0], stream))
            continue
        if document.leading_text and document not in headers:
            _append_document(chunks, document.leading_text)
        if _is_unchanged(document, resources) and not (stream.is_for_helm_4 and has_fragile_scalar(document.text)):
            _append_document(chunks, document.text)
            continue
        for resource in resources:
            _append_document(chunks, headers.get(document, document.header) + _emit_resource(resource, stream))
            if document not in headers:
                headers[document] = _get_source_comment(document.header) if document.object_count > 1 else ""
    if stream.trailing_text:
        _append_document(chunks, stream.trailing_text)
    # Helm 4 treats blank output as a failure.
    return chunks if stream.resources or stream.trailing_text.strip() else ["---\n"]


def _emit_resource(resource: Resource, stream: Stream) -> str:
    text = resource.to_yaml()
    return emit_yaml(resource.root, True) if stream.is_for_helm_4 and has_fragile_scalar(text) else text


def join_streams(streams: Iterable[str]) -> str:
    chunks: list[str] = []
    for text in streams:
        _append_document(chunks, text)
    return "".join(chunks)


def _get_source_comment(header: str) -> str:
    """Return the `# Source:` line of `header`, which `helm template --show-only` needs on each item of a List."""
    match = re.search(r"(?m)^# Source: .{0,500}\n", header)
    return match[0] if match else ""


def _group_by_document(resources: list[Resource]) -> list[tuple[Document | None, list[Resource]]]:
    groups: list[tuple[Document | None, list[Resource]]] = []
    for resource in resources:
        if groups and resource.document is not None and groups[-1][0] is resource.document:
            groups[-1][1].append(resource)
        else:
            groups.append((resource.document, [resource]))
    return groups


def _is_unchanged(document: Document, resources: list[Resource]) -> bool:
    if (
        document.needs_rewrite
        or len(resources) != document.object_count
        or any(resource.is_changed for resource in resources)
    ):
        return False
    if len(resources) == 1 and resources[0].original is document.root:
        return True
    return tree.is_equal(list(_iter_objects(document.root)), [resource.original for resource in resources])


def _append_document(chunks: list[str], text: str) -> None:
    if chunks:
        if not chunks[-1].endswith("\n"):
            chunks.append("\n")
        if not (text.startswith("---") and text[3:4] in ("", " ", "\t", "\r", "\n")):
            chunks.append("---\n")
    chunks.append(text)
