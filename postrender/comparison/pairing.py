"""Pairing the resources of two renders."""

import re
from collections.abc import Iterable

from postrender.manifest.pairing import pair_resources
from postrender.manifest.resource import Resource

_HASHED_NAME = re.compile(r"(.+)-[2456789bcdfghkmt]{10}")


def pair_renders(resources: Iterable[Resource], rerendered: Iterable[Resource]) -> dict[Resource, Resource]:
    """Map `resources` to `rerendered`, another render of the same input: by id or, if the id varies, by kind."""
    return pair_resources(resources, rerendered, (lambda item: item.id.key, lambda item: item.kind))


def get_unhashed_name(resource: Resource) -> str:
    """Return the name of a generated ConfigMap or Secret without its content hash, or "" for another `resource`."""
    match = _HASHED_NAME.fullmatch(resource.id.name) if resource.kind in ("ConfigMap", "Secret") else None
    return match[1] if match else ""
