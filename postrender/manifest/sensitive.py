"""Detection of values that are sensitive because of their position: in a Secret, or under a credential's name."""

import re
from collections.abc import Callable, Container, Iterable
from dataclasses import dataclass
from enum import Enum, auto

from postrender.manifest import credentials
from postrender.manifest.secrets import REDACTED, decode_secret_value
from postrender.manifest.sensitive_hints import (
    has_sensitive_hint,
    may_contain_credential_or_secret,
    may_contain_option_or_secret,
    may_contain_secret,
)
from postrender.yamltree import tree
from postrender.yamltree.emit import emit_yaml
from postrender.yamltree.parse import YamlError, parse_all
from postrender.yamltree.scalars import get_scalar_value
from postrender.yamltree.types import Map, Node

_SECRET_TEXT = re.compile(r"(?i)kind\W{1,20}secret\b")
_DATA_TEXT = re.compile(r"(?i)(?<!meta)data\W{0,3}:")
_VALID_KEY = re.compile(r"[\w./${}-]*")
_PUBLIC_FIELDS = frozenset(("apiVersion", "kind", "type", "immutable", "name", "namespace", "generateName", "$patch"))
# These fields of a Secret are redacted, but their values are not searched for in other objects.
_METADATA_FIELDS = frozenset(
    "annotations creationTimestamp finalizers managedFields ownerReferences resourceVersion sops uid".split()
)
_CONTAINER_TEXT_FIELDS = ("args", "command", "value")
_REFERENCE_FIELDS = frozenset(("existingSecret", "existingSecretName", "secretName", "remoteRef"))


class Scope(Enum):
    OBJECT = auto()
    """Any object: a credential is sensitive if a Secret has its value."""
    RELEASE_SPEC = auto()
    VALUES = auto()
    """Chart values: every credential is sensitive."""
    CREDENTIAL = auto()
    """Chart values below a key that is named for a credential."""


@dataclass(frozen=True)
class Redaction:
    replacement: str
    values: list[str]
    """The sensitive parts of the scalar."""


class SensitiveValues:
    """The sensitive scalars of the scanned trees.

    A scalar is identified by its nearest mapping key and its text, as list indices differ between two versions.
    """

    def __init__(
        self,
        secret_values: Container[str] = (),
        is_exhaustive: bool = True,
        includes_literals: bool = False,
        is_positional: bool = False,
    ) -> None:
        """Create a scanner. `secret_values` are the values of all known Secrets.

        Unless `is_exhaustive`, only Secrets and chart values are parsed. With `includes_literals`, a credential in
        an environment variable or an option is sensitive even if no Secret has its value. With `is_positional`, a
        scalar may be omitted if its key is `value`, or if `scan_scalar` would find it.
        """
        self._secret_values = secret_values
        self._is_exhaustive = is_exhaustive
        self._includes_literals = includes_literals
        self._is_positional = is_positional
        self._document_results: dict[tuple[str, str, Scope, str | None], bool] = {}
        self.scalars: dict[tuple[str, str], Redaction] = {}
        self.keys: set[tuple[str, str]] = set()
        """The (parent key, key) pair of each sensitive mapping key."""
        self.secret_data: list[tuple[str, str]] = []
        """The key and value of each entry in a Secret, encoded and decoded."""
        self.credentials: list[str] = []
        """The credentials in chart values."""

    def scan_object(self, root: Map) -> SensitiveValues:
        kind = tree.get_text(root, "kind")
        if kind.lower() == "secret":
            self._scan_secret(root)
        elif kind != "CustomResourceDefinition":
            self._scan_node(root, "", Scope.OBJECT)
        return self

    def scan_values(self, values: Map) -> SensitiveValues:
        self._scan_node(values, "", Scope.VALUES)
        return self

    def scan_scalar(self, key: str, text: str) -> SensitiveValues:
        """Scan `text`, whose nearest mapping key is `key`, regardless of its position in an object."""
        self._scan_node(text, key, Scope.OBJECT)
        return self

    def redact_tree(self, node: Node, key: str = "") -> Node:
        if isinstance(node, dict):
            return {REDACTED if (key, name) in self.keys else name: self.redact_tree(node[name], name) for name in node}
        if isinstance(node, list):
            return [self.redact_tree(item, key) for item in node]
        redaction = self.scalars.get((key, tree.get_text(node)))
        return redaction.replacement if redaction else node

    def _scan_node(self, node: Node, key: str, scope: Scope, name: str = "") -> None:
        """Scan `node`, the value at `key`. `name` is the variable or option that has this value, if not `key`."""
        if isinstance(node, dict):
            self._scan_mapping(node, scope)
        elif isinstance(node, list):
            option = ""
            for item in node:
                text = tree.get_text(item)
                is_argument = bool(option) and not text.startswith("-") and credentials.is_credential_name(option, True)
                self._scan_node(
                    item, key, _get_scope(scope, option) if is_argument else scope, option if is_argument else name
                )
                option = text if re.fullmatch(r"--?[\w.-]+", text) else ""
        elif not isinstance(get_scalar_value(node), bool) and not credentials.is_placeholder(
            text := tree.get_text(node)
        ):
            if scope is Scope.CREDENTIAL:
                self.credentials.append(text)
                self.scalars[key, text] = Redaction(REDACTED, [text])
            elif self._is_literal(name, text) or (
                text.strip() in self._secret_values and credentials.is_credential_name(name or key, True)
            ):
                self.scalars[key, text] = Redaction(REDACTED, [text])
            elif not (has_sensitive_hint(text) and self._scan_documents(text, key, scope)):
                self._scan_text(text, key, scope)

    def _is_literal(self, name: str, value: str) -> bool:
        return self._includes_literals and credentials.is_literal_credential(name, value)

    def _scan_mapping(self, mapping: Map, scope: Scope) -> None:
        if _is_secret(mapping):
            self._scan_secret(mapping)
            return
        kind = tree.get_text(mapping, "kind")
        if "args" in mapping and (command := tree.get_list(mapping, "command")):
            # A container's `args` continue its `command`, whose last item may be an option.
            self._scan_node([tree.get_text(command[-1]), *tree.get_list(mapping, "args")[:1]], "args", scope)
        for key in self._select_keys(mapping, kind, scope):
            value = mapping[key]
            if key.lower() == "stringdata":
                self._add_secret_field(value, key)
            elif key == "items" and kind == "SecretList":
                for item in tree.get_list(value):
                    self._scan_secret(tree.get_map(item))
            elif key == "patch" and isinstance(value, str):
                if not self._scan_documents(value, key, scope, tree.get_text(mapping, "target", "kind") or None):
                    self._scan_node(value, key, scope)
            elif key == "spec" and kind == "HelmRelease":
                self._scan_node(value, key, Scope.RELEASE_SPEC)
            elif key == "value" and "op" in mapping:
                self._scan_operation(mapping, None)
            elif key == "value" and (name := tree.get_text(mapping, "name") or tree.get_text(mapping, "key")):
                self._scan_node(value, key, _get_scope(scope, name), name)
            elif key == "secrets" and isinstance(value, list) and scope is Scope.VALUES:
                self._scan_node(value, key, scope)  # A list of Secrets' names.
            elif key == "secretKey" and not _REFERENCE_FIELDS.isdisjoint(mapping) and "accessKey" not in mapping:
                self._scan_node(value, key, Scope.OBJECT)
            else:
                self._scan_node(value, key, _get_scope(scope, key))

    def _select_keys(self, mapping: Map, kind: str, scope: Scope) -> Iterable[str]:
        """Return the keys of `mapping`, whose `kind` is given, except those whose source text has nothing to find."""
        may_match: Callable[[str], bool]
        if scope is Scope.CREDENTIAL or kind in ("HelmRelease", "SecretList"):
            return mapping
        if scope is Scope.OBJECT and not self._is_exhaustive:
            may_match = has_sensitive_hint
        elif "value" in mapping:  # The siblings of `value` decide whether it is sensitive.
            return mapping
        elif scope is Scope.OBJECT and self._is_positional:
            may_match = may_contain_option_or_secret
        elif scope is not Scope.OBJECT or self._includes_literals or self._secret_values:
            may_match = may_contain_credential_or_secret
        else:
            may_match = may_contain_secret
        return tree.filter_keys_by_source(mapping, may_match)

    def _scan_operation(self, operation: Map, target_kind: str | None) -> None:
        """Scan the value of the JSON patch `operation`, whose target has `target_kind`."""
        path, value = tree.get_text(operation, "path").split("/")[1:], operation.get("value")
        may_be_data = path[:1] == ["stringData"] or (path[:1] == ["data"] and target_kind is None)
        if may_be_data or _matches_secret(target_kind):
            if path[:2] == ["metadata", "annotations"]:
                self._add_secret_value(value, "value", is_data=False)
            elif path[:2] != ["metadata", "labels"] and _PUBLIC_FIELDS.isdisjoint(path[path[:1] == ["metadata"] :][:1]):
                self._add_secret_field(value, "value")
            return
        scope = Scope.RELEASE_SPEC if path[:2] == ["spec", "values"] else Scope.OBJECT
        for part in path[1:]:
            scope = _get_scope(scope, part)
        self._scan_node(value, "value", scope, "".join(path[-1:]))

    def _scan_documents(self, text: str, key: str, scope: Scope, target_kind: str | None = None) -> bool:
        """Scan `text` as YAML or JSON, which may be a patch for `target_kind`. Return True if it is sensitive."""
        # A Flux repository often gives one patch to every Kustomization, and a second scan would add nothing.
        if (arguments := (text, key, scope, target_kind)) not in self._document_results:
            self._document_results[arguments] = self._scan_new_documents(*arguments)
        return self._document_results[arguments]

    def _scan_new_documents(self, text: str, key: str, scope: Scope, target_kind: str | None) -> bool:
        try:
            documents = [document for document in parse_all(text) if document is not None]
        except YamlError:
            documents = []
        if not documents or not all(isinstance(document, tree.COLLECTIONS) for document in documents):
            has_secret = _matches_secret(target_kind) or bool(_SECRET_TEXT.search(text) and _DATA_TEXT.search(text))
            if has_secret:
                self.scalars[key, text] = Redaction(REDACTED, [])
            return has_secret
        embedded = SensitiveValues(self._secret_values, includes_literals=self._includes_literals)
        for document in documents:
            if isinstance(document, list) and all("op" in tree.get_map(item) for item in document):
                for operation in document:
                    embedded._scan_operation(operation, target_kind)
            elif isinstance(document, dict) and _matches_secret(target_kind):
                embedded._scan_secret(document)
            elif isinstance(document, dict) and target_kind == "HelmRelease":
                embedded._scan_node(document.get("spec"), "spec", Scope.RELEASE_SPEC)
            else:
                embedded._scan_node(document, "", scope)
        if not embedded.scalars and not embedded.keys:
            return False
        self.secret_data += embedded.secret_data
        self.credentials += embedded.credentials
        redacted = "---\n".join(_format_document(embedded.redact_tree(document)) for document in documents)
        values = [value for redaction in embedded.scalars.values() for value in redaction.values]
        self.scalars[key, text] = Redaction(redacted.replace(f'"{REDACTED}"', REDACTED), values)
        return True

    def _scan_text(self, text: str, key: str, scope: Scope) -> None:
        if scope is not Scope.VALUES and not self._secret_values and not self._includes_literals:
            return
        if not credentials.may_contain_credential(text):
            return
        parts, values, offset = [], [], 0
        for name, start, end in sorted(credentials.find_assignments(text), key=lambda span: (span[1], -span[2])):
            value = text[start:end]
            is_inline = scope is Scope.VALUES and credentials.is_credential_name(name)
            # In prose, the word after an option is not its value.
            is_option = name.startswith("--") and (text[start - 1] != " " or credentials.is_distinctive(value))
            is_literal = (key in _CONTAINER_TEXT_FIELDS or is_option) and self._is_literal(name, value)
            is_sensitive = is_inline or is_literal or value in self._secret_values
            if end > offset and is_sensitive and not credentials.is_placeholder(value):
                parts += [text[offset:start], REDACTED]
                values.append(value)
                self.credentials += [value] if is_inline else []
                offset = end
        if values:
            self.scalars[key, text] = Redaction("".join([*parts, text[offset:]]), values)

    def _scan_secret(self, mapping: Map) -> None:
        """Scan `mapping`, which is a Secret or a Secret's `metadata`."""
        for key, value in mapping.items():
            if not _VALID_KEY.fullmatch(key):
                self.keys.update((parent, key) for parent in ("", "metadata"))
            if key in _PUBLIC_FIELDS and not isinstance(value, tree.COLLECTIONS):
                continue
            if key == "metadata" and isinstance(value, dict):
                self._scan_secret(value)
            elif key in ("labels", *_METADATA_FIELDS) and isinstance(value, dict):
                for name, entry in value.items():
                    if key != "sops" and isinstance(entry, tree.COLLECTIONS):
                        self._add_secret_field(entry, name)
                    elif key != "labels" or (name.isidentifier() and credentials.is_credential_name(name)):
                        self._add_secret_value(entry, name, is_data=False)
            elif key in _METADATA_FIELDS:
                self._add_secret_value(value, key, is_data=False)
            else:
                self._add_secret_field(value, key)

    def _add_secret_field(self, field: Node, key: str) -> None:
        """Add `field`, the value of a `key` such as `data`. Its key names are public if they are valid."""
        if not isinstance(field, dict):
            self._add_secret_value(field, key)
            return
        for name, value in field.items():
            if not _VALID_KEY.fullmatch(name):
                self.keys.add((key, name))
            if name in ("data", "stringData"):
                self._add_secret_field(value, name)
            else:
                self._add_secret_value(value, name, is_encoded=key.lower() != "stringdata")

    def _add_secret_value(self, node: Node, key: str, is_data: bool = True, is_encoded: bool = True) -> None:
        if isinstance(node, dict):
            for name, value in node.items():
                self.keys.update([(key, name)] if is_data else [])
                self._add_secret_value(value, name, is_data, is_encoded)
        elif isinstance(node, list):
            for item in node:
                self._add_secret_value(item, key, is_data, is_encoded)
        elif node is not None:
            text = tree.get_text(node)
            self.scalars[key, text] = Redaction(REDACTED, [text] if is_data else [])
            if is_data:
                decoded = decode_secret_value(text) if is_encoded else text
                self.secret_data += [(key, value) for value in {text, decoded} if "\ufffd" not in value]


def _format_document(document: Node) -> str:
    if isinstance(document, dict):
        return emit_yaml(tree.from_python(document))
    return emit_yaml({"items": tree.from_python(document)}).partition("\n")[2]


def _get_scope(scope: Scope, key: str) -> Scope:
    """Return the scope of the value at `key` in a mapping that has `scope`."""
    if scope is Scope.OBJECT:
        return scope
    if scope is Scope.RELEASE_SPEC:
        return Scope.VALUES if key == "values" else Scope.OBJECT
    if credentials.is_credential_name(key):
        return Scope.CREDENTIAL
    return Scope.VALUES if credentials.is_metadata_name(key) else scope


def _is_secret(mapping: Map) -> bool:
    """Return True if `mapping` is a Secret, and not a reference such as `{kind: Secret, name: db}`."""
    if tree.get_text(mapping, "kind").lower() != "secret":
        return False
    has_data = any(key.lower().endswith("data") for key in mapping)
    return has_data or ("apiVersion" in mapping and "name" not in mapping)


def _matches_secret(target_kind: str | None) -> bool:
    """Return True if the `kind` of a patch's target, which may list alternatives, selects Secrets."""
    return target_kind is not None and "Secret" in re.findall(r"\w+", target_kind)
