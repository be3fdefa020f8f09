"""The schemas of the kinds that are not built in: from CRDs, and from `--schemas`."""

lazy from collections.abc import Iterable, Sequence

from postrender.checks.schemas import iter_crd_specs
from postrender.lint.json_schemas import SchemaDirectories
from postrender.manifest.scopes import CLUSTER_SCOPED
from postrender.yamltree import tree
from postrender.yamltree.scalars import get_scalar_value
lazy from postrender.manifest.resource import Resource
lazy from postrender.yamltree.types import Map


class SchemaCatalog:
    def __init__(self, resources: Iterable[Resource], directories: Sequence[str]) -> None:
        """Use the CRDs among `resources`, of which the first has precedence, and then the schema `directories`."""
        self._crds = [resource for resource in resources if resource.kind == "CustomResourceDefinition"]
        self._directories = SchemaDirectories(directories)
        self._specs: dict[tuple[str, str], list[Map]] = {}
        self._schemas: dict[tuple[str, str], Map] = {}

    def find_schema(self, api_version: str, kind: str) -> Map:
        """Return the OpenAPI schema of `kind` in `api_version`, or {} if there is none."""
        if (api_version, kind) not in self._schemas:
            group, _, version = api_version.rpartition("/")
            schema = tree.get_map(self.get_served_versions(group, kind).get(version), "schema", "openAPIV3Schema")
            self._schemas[api_version, kind] = schema or self._directories.find_schema(group, version, kind)
        return self._schemas[api_version, kind]

    def get_served_versions(self, group: str, kind: str) -> dict[str, Map]:
        """Return the items of `spec.versions` that the CRDs of `kind` serve, by name."""
        return {
            tree.get_text(version, "name"): version
            for spec in reversed(self._list_specs(group, kind))
            for version in tree.get_list(spec, "versions")
            if isinstance(version, dict) and get_scalar_value(version.get("served")) is not False
        }

    def is_cluster_scoped(self, group: str, kind: str) -> bool:
        return (group, kind) in CLUSTER_SCOPED or any(
            spec.get("scope") == "Cluster" for spec in self._list_specs(group, kind)
        )

    def _list_specs(self, group: str, kind: str) -> list[Map]:
        if (group, kind) not in self._specs:
            self._specs[group, kind] = list(iter_crd_specs(self._crds, group, kind)) if "." in group else []
        return self._specs[group, kind]
