"""`--decrypt`: decrypting the files and objects of a run, and recording their values for redaction."""

import json
import re
from binascii import b2a_base64
from collections.abc import Callable, Iterator
from copy import copy
from typing import Self

from postrender.core.errors import InputError, PostrenderError
from postrender.core.file_io import decode_text
from postrender.core.origin import NO_ORIGIN, Origin
from postrender.core.warning_redaction import add_warning_redactor
from postrender.manifest import sops_files, stream
from postrender.manifest.canary import create_canary
from postrender.manifest.ciphertext import is_decrypted_in_cluster, is_encrypted, is_encrypted_value
from postrender.manifest.resource import HELM_FILENAME, Resource
from postrender.manifest.secrets import SecretValues, decode_secret_value
from postrender.tools.sops import Sops
from postrender.yamltree import tree
from postrender.yamltree.document import Document
from postrender.yamltree.emit import emit_yaml
from postrender.yamltree.parse import YamlError, parse_all, parse_file
from postrender.yamltree.types import Map, Node

DECRYPT_ORIGIN = Origin(entry="--decrypt")
_IDENTITY_PATHS = (("apiVersion",), ("kind",), ("metadata", "name"), ("metadata", "namespace"))


class Decryptor:
    """The decryption of one run. Input that sops did not encrypt is returned unchanged."""

    verifies_mac = True

    def __init__(self, sops: Sops | None = None) -> None:
        self.sops = sops or Sops()
        self.secrets = SecretValues()
        """The values that were decrypted. If it uses canaries, results have those in place of the values."""
        add_warning_redactor(self.secrets.redact_text)

    def bind_secrets(self, secrets: SecretValues) -> Self:
        """Return a decryptor that shares this one's cache, and records in `secrets` all values, earlier ones too."""
        decryptor = copy(self)
        decryptor.secrets = secrets
        secrets.update(self.secrets)
        add_warning_redactor(secrets.redact_text)
        return decryptor

    def decrypt_text(self, text: str, source: str) -> str:
        """Return the plaintext of the text file `source`. The result is `text` itself if that is not encrypted."""
        data = text.encode(errors="surrogatepass")
        try:
            plaintext = self.decrypt_file(data, source)
        except PostrenderError as error:
            raise error.set_location(source) from None
        if plaintext is data:
            return text
        text = decode_text(plaintext, source)
        try:
            parse_all(text, records_lines=True)
        except YamlError as error:
            if _parse_or_ignore(text):  # This is a repeated key. No other error of the parser quotes the text.
                raise InputError("the decrypted text repeats a mapping key").add_context(
                    Origin(source, error.line)
                ) from None
        return text

    def decrypt_generator_file(self, data: bytes, source: str, key: str, is_secret: bool) -> bytes:
        """Return the plaintext of a generator's file for the data key `key`, which is empty for an env file."""
        return self.decrypt_file(data, source)

    def decrypt_file(self, data: bytes, source: str, output_format: str = "") -> bytes:
        """Return the plaintext of the file `data`, named `source`, in `output_format` or else in its own format."""
        if not (file_format := sops_files.detect_format(data, source)):
            return data
        try:
            plaintext = self._decrypt_in_format(sops_files.normalize_file(data), file_format)
            if plaintext is None:
                return data
            if output_format not in ("", file_format):
                return self.sops.decrypt(sops_files.normalize_file(data), file_format, output_format, self.verifies_mac)
        except PostrenderError as error:
            raise error.add_context(f"cannot decrypt {source}") from None
        return plaintext

    def decrypt_resources(
        self, resources: list[Resource], parse: Callable[[str, str], list[Resource]] | None = None
    ) -> list[Resource]:
        """Decrypt `resources` and the files in their data, and return them. `parse` reads a decrypted document."""
        by_document: dict[Document | None, list[Resource]] = {}
        for resource in resources:
            by_document.setdefault(resource.document, []).append(resource)
        replacements: dict[Resource, list[Resource]] = {}
        for document, root in self._decrypt_documents(by_document):
            text, originals = emit_yaml(root), by_document[document]
            parsed = parse(text, document.source) if parse else stream.parse_stream(text, document.source).resources
            if len(parsed) != len(originals):  # The document is a List whose `kind` was encrypted.
                for resource in parsed:
                    resource.added_by = originals[0].added_by
                replacements |= {item: parsed if item is originals[0] else [] for item in originals}
                continue
            for resource, decrypted in zip(originals, parsed, strict=True):
                resource.update(decrypted.root, DECRYPT_ORIGIN)
                resource.previous_ids, resource.renamed_by = (), NO_ORIGIN  # Ciphertext was never the object's name.
        resources = [item for resource in resources for item in replacements.get(resource, [resource])]
        for resource in resources:
            if resource.kind in ("ConfigMap", "Secret") and not is_decrypted_in_cluster(resource.root):
                self.decrypt_data_files(resource, ("data", "stringData"), lambda _: "")
        return resources

    def decrypt_built_resources(self, resources: list[Resource]) -> None:
        """Decrypt the result of a build in Flux's dialect. Here, the objects were decrypted when they were read."""

    def decrypt_data_files(self, resource: Resource, fields: tuple[str, ...], get_format: Callable[[str], str]) -> None:
        """Decrypt each value under `fields` of `resource` that is a file. `get_format(key)` is its output format."""
        for field in fields:
            is_base64 = (resource.kind, field) == ("Secret", "data")
            for key, value in tree.get_map(resource.root, field).items():
                data = (decode_secret_value(value) if is_base64 else tree.get_text(value)).encode(errors="replace")
                source = f"{resource.location}: {resource}: {field}.{key}"
                if (plaintext := self.decrypt_file(data, source, get_format(key))) is not data:
                    text = decode_text(b2a_base64(plaintext, newline=False) if is_base64 else plaintext, source)
                    resource.update(tree.set_path(resource.root, (field, key), tree.from_python(text)), DECRYPT_ORIGIN)

    def decrypt_roots(self, roots: list[Map], text: str, file_format: str = "yaml") -> tuple[list[Map], bytes]:
        """Return the documents `roots` with their values from sops's plaintext of `text`, and that plaintext."""
        plaintext = self.sops.decrypt(text.encode(), file_format, file_format, self.verifies_mac)
        plaintext_roots = _parse_or_ignore(plaintext.decode(errors="replace"))
        if len(plaintext_roots) != len(roots):
            raise sops_files.create_output_error()
        return list(map(self._merge_document, roots, plaintext_roots, strict=True)), plaintext

    def _decrypt_documents(self, by_document: dict[Document | None, list[Resource]]) -> Iterator[tuple[Document, Map]]:
        """Yield each encrypted document with its decrypted tree. A MAC covers all the documents of one file."""
        documents_by_mac: dict[str, list[Document]] = {}
        for document in filter(None, by_document):
            if mac := sops_files.get_mac(document.root):
                documents_by_mac.setdefault(mac, []).append(document)
        for documents in documents_by_mac.values():
            # An earlier config of the run may have decrypted the objects already.
            pending = {
                document
                for document in documents
                for resource in by_document[document]
                if is_encrypted(resource.root) and not is_decrypted_in_cluster(resource.root)
            }
            if not pending:
                continue
            try:
                text = stream.join_streams(map(_get_encrypted_text, documents))
                roots, _ = self.decrypt_roots([document.root for document in documents], text)
            except PostrenderError as error:
                first = by_document[documents[0]][0]
                raise error.add_context(f"cannot decrypt {first.location}").set_location(first.origin) from None
            yield from (pair for pair in zip(documents, roots, strict=True) if pair[0] in pending)

    def _decrypt_in_format(self, data: bytes, file_format: str) -> bytes | None:
        """Return the plaintext of the file `data`, or None if it only resembles an encrypted file."""
        text = data.decode(errors="replace")
        if file_format in ("yaml", "json"):
            roots = _parse_or_ignore(text)
            if not roots or not all(map(sops_files.get_mac, roots)):
                return None
            roots, plaintext = self.decrypt_roots(roots, text, file_format)
            if not self.secrets.use_canaries:
                return plaintext
            if file_format == "json":
                return json.dumps(tree.to_python(roots[0])).encode()
            return stream.join_streams(map(emit_yaml, roots)).encode()
        plaintext = self.sops.decrypt(data, file_format, file_format, self.verifies_mac)
        if file_format == "binary":
            sops_files.validate_binary_plaintext(data, plaintext)
            text = plaintext.decode(errors="replace")
            self.secrets.add(_parse_or_ignore(text))  # In this format, mapping keys are encrypted too.
            tracked_text = self._track_file(text)
        else:
            tracked_text = sops_files.merge_plaintext_lines(text, plaintext.decode(errors="replace"), self._track_file)
        return tracked_text.encode() if self.secrets.use_canaries else plaintext

    def _merge_document(self, root: Map, plaintext_root: Node) -> Map:
        """Return the encrypted document `root` with the values of `plaintext_root`, and without SOPS metadata."""
        root, kind = tree.remove_keys(root, "sops"), tree.get_text(plaintext_root, "kind")
        # An object's identity is not redacted, as a Secret's is not.
        for path in _IDENTITY_PATHS if kind and tree.get(plaintext_root, "apiVersion") else ():
            if tree.get(root, *path) and (value := tree.get_text(plaintext_root, *path)):
                root = tree.set_path(root, path, value)
        for key, value in tree.get_map(root, "data").items() if kind == "Secret" else ():
            if is_encrypted_value(value):
                self._track_value(decode_secret_value(tree.get(plaintext_root, "data", key)))
        # The files in a Secret are tracked by whatever reads them, as those of any Secret are.
        track_value = self._track_value if kind == "Secret" else self._track_file
        merged_root: Map = sops_files.merge_plaintext(root, plaintext_root, track_value)
        return merged_root

    def _track_value(self, value: Node) -> Node:
        self.secrets.add([value, tree.to_python(value), value.strip("'\" \n") if isinstance(value, str) else None])
        return create_canary(value) if self.secrets.use_canaries else value

    def _track_file(self, value: Node) -> Node:
        """Track `value`, and the values inside it if it is YAML, JSON or assignments, as a consumer may parse it."""
        if isinstance(value, str) and re.search(r"[:=]", value):
            inner_values = SecretValues()
            inner_values.add(_parse_or_ignore(value))
            assigned_values = [text.strip("'\" \r") for text in re.findall(r"(?m)^[\w. -]+=+(.+)$", value)]
            self.secrets.add([*inner_values.get_values(), *assigned_values])
        return self._track_value(value)


def _parse_or_ignore(text: str) -> list[Node]:
    try:
        return parse_file(text, "")
    except PostrenderError:
        return []


def _get_encrypted_text(document: Document) -> str:
    """Return the text of `document` without the annotation that Helm 4 adds, which the MAC does not cover."""
    annotations = tree.get_map(document.root, "metadata", "annotations")
    if HELM_FILENAME not in annotations:
        return document.text
    path = ("metadata", "annotations")
    return emit_yaml(tree.set_path(document.root, path, tree.remove_keys(annotations, HELM_FILENAME)))
