"""`configMapGenerator` and `secretGenerator`."""

import os
import re
from binascii import b2a_base64
from functools import partial
lazy from collections.abc import Iterator

from postrender.config.dialect import Dialect
from postrender.core.errors import ConfigError, UnmatchedEntryError
from postrender.core.file_io import decode_text
from postrender.manifest.resource import IDENTITY_FIELDS, Resource
from postrender.manifest.substitution_result import SUBSTITUTE_KEY, SubstitutionResult, is_substitution_disabled
from postrender.yamltree import tree
from postrender.yamltree.scalars import get_scalar_text
lazy from postrender.config.plan import Entry
lazy from postrender.config.reader import ConfigReader
lazy from postrender.core.origin import Origin
lazy from postrender.kustomize.build_context import BuildContext
lazy from postrender.kustomize.resource_set import ResourceSet
lazy from postrender.manifest.ciphertext import is_decrypted_in_cluster
lazy from postrender.manifest.origin_path import OriginPath
lazy from postrender.variables.placeholders import find_variable_names
lazy from postrender.yamltree.types import Map, Node, Path

_DATA_FIELDS = ("data", "binaryData", "stringData")
_BASE64_LINE_LENGTH = 70


def create_steps(field: str, entries: list[Entry]) -> Iterator[GeneratorStep]:
    for entry in entries:
        global_options, entry_options = entry.owner.fields.get("generatorOptions", {}), entry.value.get("options", {})
        options = {
            key: {**global_options.get(key, {}), **entry_options.get(key, {})} for key in ("labels", "annotations")
        }
        flags = {
            key: global_options.get(key) or entry_options.get(key) for key in ("disableNameSuffixHash", "immutable")
        }
        kind = "Secret" if field == "secretGenerator" else "ConfigMap"
        origin_path = entry.owner.origin_path and entry.owner.origin_path.add_generator(f"{kind}Generator")
        yield GeneratorStep(
            entry.origin, entry.owner.reader, kind, {**entry.value, "options": options | flags}, origin_path
        )


class GeneratorStep:
    def __init__(
        self, origin: Origin, reader: ConfigReader, kind: str, entry: Map, origin_path: OriginPath | None
    ) -> None:
        self.origin = origin
        self._origin_path = origin_path
        self._reader = reader
        self._is_secret = kind == "Secret"
        self._header = _create_header(kind, entry)
        self._behavior: str = entry.get("behavior", "")
        self._has_type = "type" in entry
        self._needs_hash = not entry.get("options", {}).get("disableNameSuffixHash")
        self._env_files: list[str] = list(filter(None, (*entry.get("envs", ()), entry.get("env"))))
        self._literals: list[str] = entry.get("literals", [])
        self._files: list[str] = entry.get("files", [])

    def apply(self, resources: ResourceSet, context: BuildContext) -> None:
        content, behavior = self._generate_object(context), self._behavior
        generated = Resource(
            content.raw_value if is_substitution_disabled(self._header) else content.value, added_by=self.origin
        )
        generated.needs_hash, generated.origin_path = self._needs_hash, self._origin_path
        needs_existing = behavior in ("merge", "replace")
        existing = resources.find_by_id(
            generated.id, is_lenient=needs_existing and self._reader.dialect is not Dialect.FLUX
        )
        if needs_existing and not existing:
            candidates = ", ".join(map(str, resources.find_candidates(generated.kind, "")[:10]))
            raise UnmatchedEntryError(f"there is no {generated} to {behavior}; existing: {candidates or 'none'}")
        if existing and not needs_existing:
            raise ConfigError(f"{generated} exists already; set `behavior` to merge or replace")
        if not existing:
            generated.substitution = content if content.has_errors or generated.root is not content.raw_value else None
            resources.add([generated])
        for resource in existing:
            resource.needs_hash &= generated.needs_hash
            resource.origin_path = resource.origin_path if behavior == "merge" else self._origin_path
            # kustomize recreates the object. A merge into an object from a manifest must keep its other fields.
            keeps_other_fields = (
                behavior == "merge" and resource.document is not None and self._reader.dialect is not Dialect.FLUX
            )
            new = content.get_value_for(resource.root)
            new = tree.remove_keys(new, "type") if keeps_other_fields and not self._has_type else new
            kept_fields = (
                resource.root.keys()
                if keeps_other_fields
                else {*IDENTITY_FIELDS, *(_DATA_FIELDS if behavior == "merge" else ())}
            )
            resources.edit_resource(
                resource,
                self.origin,
                partial(_merge_generated, dropped_fields=resource.root.keys() - kept_fields, new=new),
            )

    def _generate_object(self, context: BuildContext) -> SubstitutionResult:
        """Return the generated object, with variables substituted in the text of its files.

        Literals were already substituted with the rest of the config.
        """
        fields_by_key: dict[str, tuple[Path, Node]] = {}
        substitutions: list[tuple[Path, SubstitutionResult]] = []
        for key, data, file in sorted(self._iter_pairs(), key=lambda pair: pair[0]):
            if key in fields_by_key:
                raise ConfigError(f"the key {key!r} is given twice")
            context.growth.charge(len(data))
            try:
                fields_by_key[key] = (
                    ("data", key),
                    tree.from_python(_encode_base64(data) if self._is_secret else data.decode()),
                )
                if file and self._is_secret:
                    substitutions.append(
                        (("data", key), self._reject_variables(key, data, file, fields_by_key[key][1]))
                    )
                elif file:
                    substitutions.append(
                        (("data", key), self._reader.substitute_variables(fields_by_key[key][1], file))
                    )
            except UnicodeDecodeError:
                fields_by_key[key] = ("binaryData", key), _encode_base64(data)
        root = tree.set_paths(self._header, fields_by_key.values())
        error = next((f"{self.origin}: {text.error}" for _, text in substitutions if text.error), "")
        return SubstitutionResult(
            root, tree.set_paths(root, [(path, text.value) for path, text in substitutions]), error
        )

    def _reject_variables(self, key: str, data: bytes, file: str, encoded: Node) -> SubstitutionResult:
        """Return `encoded` unchanged, with an error if the Secret's `data` for `key` names a declared variable."""
        values = self._reader.substitution and self._reader.substitution.values
        if not values or not (names := sorted(values.keys() & find_variable_names(data.decode(errors="replace")))):
            return SubstitutionResult(encoded, encoded)
        error = (
            f"{self._reader.format_path(file)}: the key {key} uses the variable {names[0]}, but variables are not "
            "replaced in a Secret's files; move the key to `literals`, or keep the text with the annotation "
            f"`{SUBSTITUTE_KEY}: disabled` under `options`"
        )
        return SubstitutionResult(encoded, encoded, error)

    def _iter_pairs(self) -> Iterator[tuple[str, bytes, str]]:
        """Yield each key, its value, and the name of its source file, which is empty for a literal."""
        reader = self._reader
        for name in self._env_files:
            text = decode_text(self._read_file(name, ""), reader.format_path(name))
            for line_number, line in enumerate(text.split("\n"), 1):
                # A key without `=` gets an empty value, never that of the environment variable.
                key, _, value = line.removesuffix("\r").lstrip().partition("=")
                if key and not key.startswith("#"):
                    if self._is_secret and not re.fullmatch(r"[\w.-]+", key):
                        # This is probably a line of a multi-line secret value, so the message omits it.
                        raise ConfigError(
                            f"{reader.format_path(name)}:{line_number}: expected KEY=VALUE on one line"
                        ).set_location(Origin(reader.format_path(name), line_number))
                    yield key, value.encode(), name
        for index, literal in enumerate(self._literals):
            key, equals, value = literal.partition("=")
            if not key or not equals:
                raise ConfigError(f"literals[{index}] must be KEY=VALUE")
            is_quoted = len(value) > 1 and value[0] == value[-1] and value[0] in "\"'"
            yield key, (value[1:-1] if is_quoted else value).encode(), ""
        for index, entry in enumerate(self._files):
            key, name = entry.split("=", 1) if "=" in entry else (os.path.basename(entry), entry)
            if not key or not name or "=" in name:
                raise ConfigError(f"files[{index}] must be PATH or KEY=PATH")
            yield key, self._read_file(name, key), name

    def _read_file(self, name: str, key: str) -> bytes:
        """Return the file `name`, decrypted if --decrypt is set. `key` is its data key, or empty for an env file."""
        reader, data = self._reader, self._reader.read_bytes(name)
        if not reader.decryptor or is_decrypted_in_cluster(self._header):
            return data
        return reader.decryptor.decrypt_generator_file(data, reader.format_path(name), key, self._is_secret)


def _create_header(kind: str, entry: Map) -> Map:
    """Return the ConfigMap or Secret that `entry` describes, without its data."""
    options = entry.get("options", {})
    metadata = {"name": entry["name"], "namespace": entry.get("namespace")}
    metadata |= {field: options.get(field) for field in ("labels", "annotations")}
    root: Map = {"apiVersion": "v1", "kind": kind, "metadata": {key: value for key, value in metadata.items() if value}}
    if kind == "Secret":
        root |= {"type": entry.get("type") or "Opaque", "data": {}}
    return root | ({"immutable": True} if options.get("immutable") else {})


def _merge_generated(old: Map, dropped_fields: set[str], new: Map) -> Map:
    """Return `old` without `dropped_fields`, and with the data, labels, annotations and type of `new`."""
    result = tree.remove_keys(old, *dropped_fields)
    keys = [key for field in _DATA_FIELDS for key in tree.get_map(new, field)]
    for field in _DATA_FIELDS:
        values = tree.get_map(result, field)
        # A new value replaces the old value of its key in every data field.
        values = tree.remove_keys(values, *(key for key in keys if key not in tree.get_map(new, field)))
        pairs = (*values.items(), *tree.get_map(new, field).items())
        values = tree.set_items(values, ((key, get_scalar_text(value)) for key, value in pairs))
        result = (
            tree.set_item(result, field, values)
            if values or (field in new and field in dropped_fields)
            else tree.remove_keys(result, field)
        )
    for field in ("labels", "annotations"):
        for key, value in tree.get_map(new, "metadata", field).items():
            result = tree.set_path(result, ("metadata", field, key), value)
    for field in ("type", "immutable"):
        result = tree.set_item(result, field, new[field]) if field in new else result
    return result


def _encode_base64(data: bytes) -> str:
    """Encode `data` as base64 with kustomize's line length, because the line breaks affect the name's hash."""
    text = b2a_base64(data, newline=False).decode()
    if len(text) < _BASE64_LINE_LENGTH:
        return text
    return "".join(
        f"{text[offset : offset + _BASE64_LINE_LENGTH]}\n" for offset in range(0, len(text), _BASE64_LINE_LENGTH)
    )
