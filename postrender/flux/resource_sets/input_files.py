"""The --inputs option, which gives the input sets that a provider would get from a remote API."""

from collections.abc import Collection, Iterable

from postrender.core.errors import InputError, UsageError
from postrender.core.file_io import read_text
from postrender.flux.resource_sets.names import OPERATOR_GROUP, PROVIDER_KIND
from postrender.manifest.ciphertext import validate_plaintext
from postrender.manifest.resource import Resource
from postrender.yamltree import tree
from postrender.yamltree.json_values import to_json_value
from postrender.yamltree.parse import parse_file
from postrender.yamltree.types import Map
lazy from postrender.config.decryption import Decryptor


def read_input_files(pairs: Iterable[tuple[str, str]], decryptor: Decryptor | None) -> dict[str, list[Map]]:
    """Return the input sets of each provider. `pairs` has the provider's NAMESPACE/NAME and the path of a file."""
    input_sets: dict[str, list[Map]] = {}
    for name, path in pairs:
        if not path or name.count("/") != 1 or not all(name.split("/")):
            raise UsageError("--inputs takes NAMESPACE/NAME=FILE, where NAME is that of a ResourceSetInputProvider")
        if name in input_sets:
            raise UsageError(f"--inputs names {name} twice; put all of its input sets in one file")
        text = read_text(path)
        documents = parse_file(decryptor.decrypt_text(text, path) if decryptor else text, path)
        validate_plaintext(documents, path, is_file=True)
        match documents:
            case [list(items)] if all(isinstance(item, dict) for item in items):
                input_sets[name] = to_json_value(items)
            case _:
                raise InputError(f"{path}: expected one YAML list of mappings, such as [{{id: '1', branch: main}}]")
    return input_sets


def list_unused_names(names: Collection[str], resources: Iterable[Resource], default_namespace: str) -> list[str]:
    """Return those of `names` that identify neither a provider in `resources` nor a ResourceSet that has providers."""
    known_names: set[str] = set()
    for resource in resources if names else ():
        if resource.id.group == OPERATOR_GROUP:
            namespace = resource.id.namespace or default_namespace or "default"
            references = tree.get_list(resource.root, "spec", "inputsFrom")
            known_names.update(f"{namespace}/{tree.get_text(reference, 'name')}" for reference in references)
            if references or resource.kind == PROVIDER_KIND:
                known_names.add(f"{namespace}/{resource.id.name}")
    return [name for name in names if name not in known_names]
