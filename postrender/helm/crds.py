"""The objects in a chart's crds/ directories, which Flux applies separately from the templates."""

import re

from postrender.core.errors import warn
from postrender.manifest.resource import Resource

_SOURCE_COMMENT = re.compile(r"(?:---\n)?# Source: ([^/\n]+)/(?:charts/[^/\n]+/)*(crds|templates)/")


def split_crds(resources: list[Resource]) -> tuple[list[Resource], list[Resource]]:
    """Split Helm's output `resources` into the CRDs from crds/, which come first, and the rest.

    Helm names a file only above its first document, and the file may contain `# Source:` comments of its own.
    """
    crd_count, chart, is_in_crds = 0, "", False
    for index, resource in enumerate(resources):
        assert resource.document is not None
        for source in _SOURCE_COMMENT.finditer(resource.document.leading_text + resource.document.header):
            chart = chart or source[1]
            is_in_crds = source[2] == "crds" if source[1] == chart else is_in_crds
        crd_count = index + 1 if is_in_crds else crd_count
    return filter_crds(resources[:crd_count], f"chart {chart}"), resources[crd_count:]


def filter_crds(resources: list[Resource], owner: str) -> list[Resource]:
    """Return the CRDs among `resources`, and warn of the other objects, which Flux drops from crds/."""
    non_crds = [
        item for item in resources if not item.id.has_type("apiextensions.k8s.io", "", "CustomResourceDefinition")
    ]
    if non_crds:
        warn(
            "invalid-input",
            f"{owner}: Flux takes only CRDs from crds/, so these are left out: {', '.join(map(str, non_crds))}. "
            "They belong in templates/",
        )
    return [item for item in resources if item not in non_crds]
