"""The result of one Kustomization or HelmRelease, and the output formats for a list of results."""

import os
from dataclasses import dataclass
lazy import json

from postrender.core.errors import escape_control_characters
from postrender.manifest.resource import Resource
from postrender.yamltree import tree
from postrender.yamltree.types import Node
lazy from postrender.manifest import output


@dataclass(eq=False)
class RenderedUnit:
    kind: str
    name: str
    """`NAMESPACE/NAME`."""
    source: str
    path: str
    """The directory or the chart in `source`."""
    owner: str
    """The `NAMESPACE/NAME` of the Kustomization that applies this unit."""
    resources: list[Resource]
    error: str = ""

    def __str__(self) -> str:
        return f"{self.kind} {self.name}"


def format_reference(reference: Node, namespace: str) -> str:
    """Return `reference` as `KIND NAMESPACE/NAME`, with `namespace` as the default, or an empty string."""
    kind, name = tree.get_text(reference, "kind"), tree.get_text(reference, "name")
    return f"{kind} {tree.get_text(reference, 'namespace') or namespace}/{name}" if name else ""


def format_unit_table(units: list[RenderedUnit]) -> str:
    rows = [("KIND", "NAME", "SOURCE", "PATH OR CHART", "OWNER")]
    rows += [(unit.kind, unit.name, unit.source or "-", unit.path or "-", unit.owner or "-") for unit in units]
    cells = [[escape_control_characters(cell).replace("\n", "\\n") for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "".join("  ".join(map(str.ljust, row, widths, strict=False)).rstrip() + "\n" for row in cells)


def format_unit_json(units: list[RenderedUnit]) -> str:
    fields = ("kind", "name", "source", "path", "owner")
    return json.dumps([{field: getattr(unit, field) for field in fields} for unit in units], indent=2) + "\n"


def write_unit_directories(units: list[RenderedUnit], output_directory: str) -> None:
    """Write each of `units` to `KIND/NAMESPACE/NAME` in `output_directory`. Stale files only cause a warning."""
    files: dict[str, list[Resource]] = {}
    for unit in units:
        directory = os.path.join(
            output_directory, unit.kind.lower(), *map(output.sanitize_file_name, unit.name.split("/", 1))
        )
        files |= output.group_by_file(unit.resources, directory)
    walks = (os.walk(os.path.join(output_directory, kind)) for kind in ("kustomization", "helmrelease"))
    existing_paths = (os.path.join(directory, name) for walk in walks for directory, _, names in walk for name in names)
    output.warn_stale_files(output_directory, existing_paths, files)
    output.write_files(files)
