"""Pairing the resources of two lists by keys."""

from collections.abc import Callable, Hashable, Iterable

from postrender.manifest.resource import Resource

type PairingKey = Callable[[Resource], Hashable]
"""A function that returns equal values for resources that pair, and None for a resource that it cannot pair."""


def pair_resources(
    new: Iterable[Resource], old: Iterable[Resource], keys: Iterable[PairingKey]
) -> dict[Resource, Resource]:
    """Map resources of `new` to resources of `old`. Each of `keys`, in order, pairs those that are still unpaired."""
    pairs: dict[Resource, Resource] = {}
    unpaired_new, unpaired_old = list(new), dict.fromkeys(old)
    for key in keys:
        index: dict[Hashable, list[Resource]] = {}
        for resource in reversed(unpaired_old) if unpaired_new else ():
            index.setdefault(key(resource), []).append(resource)
        index.pop(None, None)
        for resource in unpaired_new if index else ():
            if candidates := index.get(key(resource)):
                pairs[resource] = candidates.pop()
                del unpaired_old[pairs[resource]]
        unpaired_new = [resource for resource in unpaired_new if resource not in pairs]
    return pairs
