"""Finding the objects that a branch decrypts, and the Secrets that it commits in plaintext."""

from collections.abc import Iterator, Mapping, Sequence

from postrender.checks.violations import is_placeholder
from postrender.manifest.ciphertext import contains_ciphertext, is_encrypted
from postrender.manifest.resource import Resource
from postrender.manifest.secrets import decode_secret_value
from postrender.yamltree import tree
from postrender.yamltree.types import Map

_REMEDY = "encrypt it, and rotate the values if the commit was pushed"


def find_plaintext_risks(
    new_resources: Sequence[Resource], old_versions: Mapping[Resource, Resource], old_resources: Sequence[Resource]
) -> Iterator[tuple[Resource, str]]:
    """Yield each of `new_resources` that exposes a value, with its risk. `old_versions` has their base versions.

    A value that one of `old_resources` already had in plaintext is not newly exposed.
    """
    committed_values = {value for item in old_resources for value in _get_plaintext_values(item).values()}
    for resource in new_resources:
        before, values = old_versions.get(resource), _get_plaintext_values(resource)
        if before and is_encrypted(before.root) and not is_encrypted(resource.root):
            # A Secret whose values are now variables exposes nothing.
            if values or resource.kind != "Secret":
                yield resource, f"is no longer encrypted with SOPS; {_REMEDY}"
            continue
        old_values = _get_plaintext_values(before) if before else {}
        if any(key not in old_values and value not in committed_values for key, value in values.items()):
            yield resource, f"has a value that is newly committed in plaintext; {_REMEDY}"


def _get_plaintext_values(resource: Resource) -> dict[str, str]:
    """Return the values of the Secret `resource` by key, except ciphertext and those that variables supply."""
    if (resource.id.group, resource.kind) != ("", "Secret"):
        return {}
    states = (resource.original, *(root for _, root in resource.history))
    variable_keys = {key for root in states for key, value in _get_values(root).items() if is_placeholder(value)}
    return {
        key: value
        for key, value in _get_values(resource.root).items()
        if value.strip() and key not in variable_keys and not contains_ciphertext(value)
    }


def _get_values(secret: Map) -> dict[str, str]:
    values = {key: tree.get_text(value) for key, value in tree.get_map(secret, "data").items()}
    return {
        key: text if is_placeholder(text) or contains_ciphertext(text) else decode_secret_value(text)
        for key, text in values.items()
    } | {key: tree.get_text(value) for key, value in tree.get_map(secret, "stringData").items()}
