"""The proof that no mapping key of a revision's manifest came from a Secret, so that a dry run may show removed keys.

The proof is a digest of the keys. Helm copies labels to later revisions, which match it only if their keys are equal.
"""

import hashlib
import json
from collections.abc import Iterable

from postrender.manifest.resource import HELM_FILENAME, Resource
from postrender.manifest.secrets import SecretValues
from postrender.yamltree import tree
lazy from postrender.checks.builtin_schemas import is_field_name

# Helm 4 adds these for a post-renderer, and removes them before it stores the manifest.
_TRANSIENT_KEYS = {"annotations", HELM_FILENAME}
_DIGEST_LENGTH = 32


def collect_mapping_keys(resources: Iterable[Resource]) -> set[str]:
    """Return the mapping keys of `resources`, at any depth."""
    keys: set[str] = set()
    nodes = [resource.root for resource in resources]
    while nodes:
        if isinstance(node := nodes.pop(), dict):
            keys.update(node)
            nodes += node.values()
        else:
            nodes += tree.get_list(node)
    return keys


def compute_key_digest(resources: Iterable[Resource]) -> str:
    keys = sorted(collect_mapping_keys(resources) - _TRANSIENT_KEYS)
    return hashlib.sha256(json.dumps(keys).encode()).hexdigest()[:_DIGEST_LENGTH]


def has_key_from_secret(resources: list[Resource], canaries: list[Resource], secrets: SecretValues) -> bool:
    """Return True if a key of `resources` contains one of `secrets`, or is absent from the render `canaries`."""
    keys = collect_mapping_keys(resources) - _TRANSIENT_KEYS
    return not keys <= collect_mapping_keys(canaries) or any(
        secrets.is_in_text(key) and not is_field_name(key) for key in keys
    )
