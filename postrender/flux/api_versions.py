"""The API versions that a repository adds to a cluster, which charts see in `.Capabilities.APIVersions`."""

import re
from collections.abc import Iterable

from postrender.manifest.api_groups import CRD_TYPE
from postrender.manifest.resource import Resource
from postrender.yamltree import tree

_API_VERSION_PATTERN = r"(?:[a-z0-9.-]+/)?[a-z][a-z0-9]*/[A-Za-z][A-Za-z0-9-]*"


def collect_crd_versions(resources: Iterable[Resource]) -> frozenset[str]:
    """Return `GROUP/VERSION` and `GROUP/VERSION/KIND` for each version that a CRD among `resources` serves."""
    specs = [tree.get_map(item.root, "spec") for item in resources if (item.id.group, item.kind) == CRD_TYPE]
    return _add_group_versions(
        f"{tree.get_text(spec, 'group')}/{tree.get_text(version, 'name')}/{tree.get_text(spec, 'names', 'kind')}"
        for spec in specs
        for version in tree.get_list(spec, "versions")
        if tree.get(version, "served") is True
    )


def collect_object_versions(resources: Iterable[Resource]) -> frozenset[str]:
    """Return the API versions of `resources` themselves, which a cluster that accepts them must serve."""
    return _add_group_versions({f"{tree.get_text(item.root, 'apiVersion')}/{item.kind}" for item in resources})


def _add_group_versions(qualified_kinds: Iterable[str]) -> frozenset[str]:
    valid_kinds = [kind for kind in qualified_kinds if re.fullmatch(_API_VERSION_PATTERN, kind)]
    return frozenset([*valid_kinds, *(kind.rpartition("/")[0] for kind in valid_kinds)])
