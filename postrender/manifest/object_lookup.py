"""Lookup of the ConfigMaps and Secrets that a config refers to, and of the CRDs that a check needs."""

from base64 import b64decode
from collections.abc import Iterable
from itertools import chain
from typing import Protocol

from postrender.core.errors import EncryptedValueError, InputError, format_suggestion
from postrender.manifest.ciphertext import get_decrypt_advice, is_encrypted
from postrender.manifest.resource import Resource
from postrender.yamltree import tree
from postrender.yamltree.types import Map

MISSING_OBJECT_ADVICE = "give its file with --objects, or read it with --from-cluster"


class ObjectSource(Protocol):
    """A source of objects: files or a cluster."""

    def find_object(self, kind: str, name: str, namespace: str) -> Map | None:
        """Return the object, or None if it does not exist. An empty `namespace` means that it is unknown."""

    def get_missing_hint(self, kind: str, name: str) -> str:
        """Return advice for the user about the missing object `kind` `name`."""

    def list_crds(self) -> list[Resource]:
        """Return the CRDs that are already loaded."""


class ObjectIndex:
    """Loaded objects by kind, name and namespace, with an optional `fallback` source for other objects."""

    def __init__(self, resources: Iterable[Resource], fallback: ObjectSource | None = None) -> None:
        self._fallback = fallback
        self._resources: dict[str, dict[str, dict[str, list[Resource]]]] = {}
        for resource in resources:
            self.add(resource, resource.id.name, resource.id.namespace)

    def add(self, resource: Resource, name: str, namespace: str, kind: str = "") -> None:
        by_name = self._resources.setdefault(kind or resource.kind, {})
        by_name.setdefault(name, {}).setdefault(namespace, []).append(resource)

    def find_resource(self, kind: str, name: str, namespace: str) -> Resource | None:
        """Return the matching resource in the index, or None. The fallback source is not queried."""
        by_namespace = self._resources.get(kind, {}).get(name, {})
        # A manifest may omit the namespace, which is then set when the manifest is applied.
        matches = by_namespace.get(namespace) or (
            by_namespace.get("", []) if namespace else list(chain(*by_namespace.values()))
        )
        if any(
            not tree.is_equal(*(tree.remove_keys(item.root, "metadata") for item in (matches[0], other)))
            for other in matches[1:]
        ):
            locations = " and ".join(item.location for item in matches)
            raise InputError(f"there is more than one {kind} {name}, at {locations}; pass only one")
        return next(iter(matches), None)

    def find_object(self, kind: str, name: str, namespace: str) -> Map | None:
        if resource := self.find_resource(kind, name, namespace):
            return resource.root
        return self._fallback.find_object(kind, name, namespace) if self._fallback else None

    def list_by_kind(self, kind: str) -> list[Resource]:
        return [
            item
            for by_namespace in self._resources.get(kind, {}).values()
            for items in by_namespace.values()
            for item in items
        ]

    def suggest_object(self, kind: str, name: str) -> str:
        """Return a message clause that suggests an object similar to `kind` `name`, or the empty string."""
        if namespaces := self._resources.get(kind, {}).get(name):
            return f"there is one in the namespace {next(iter(namespaces))}"
        return format_suggestion(name, self._resources.get(kind, ())).removeprefix("; ")

    def get_missing_hint(self, kind: str, name: str) -> str:
        suggestion = self.suggest_object(kind, name)
        if self._fallback and not suggestion:
            return self._fallback.get_missing_hint(kind, name)
        return (
            suggestion
            if suggestion.startswith("there")
            else f"{MISSING_OBJECT_ADVICE}; {suggestion}".removesuffix("; ")
        )

    def list_crds(self) -> list[Resource]:
        return self.list_by_kind("CustomResourceDefinition")


def get_object_data(
    objects: ObjectSource, kind: str, name: str, namespace: str, optional: bool, only_key: str = ""
) -> dict[str, str] | None:
    """Return the data of a ConfigMap or Secret in `objects`, or None if it is missing and `optional`.

    If `only_key` is set, the values of other keys are not decoded, as they may be binary.
    """
    label = f"{kind} {namespace}/{name}" if namespace else f"{kind} {name}"
    root = objects.find_object(kind, name, namespace)
    if root is None:
        if optional:
            return None
        raise InputError(f"{label} was not found; {objects.get_missing_hint(kind, name)}")
    data = {key: tree.get_text(root, "data", key) for key in tree.get_map(root, "data")}
    string_data = {key: tree.get_text(root, "stringData", key) for key in tree.get_map(root, "stringData")}
    # A generator may have put an encrypted file in a plain Secret. That is an error only for a key that is read.
    unread_keys = [key for key in data if only_key not in ("", key) and kind == "Secret"]
    raise_if_encrypted(tree.set_item(root, "data", tree.remove_keys(data, *unread_keys)), label)
    for key in [key for key in data if only_key in ("", key) and kind == "Secret"]:
        try:
            data[key] = b64decode("".join(data[key].split()), validate=True).decode()
        except ValueError:
            raise InputError(f"{label}: data.{key} is not UTF-8 text in base64; is stringData meant?") from None
    return {**data, **string_data}


def raise_if_encrypted(root: Map, label: str) -> None:
    if is_encrypted(root):
        raise EncryptedValueError(f"{label} is encrypted with SOPS; {get_decrypt_advice(root)}")
