"""The build plan: validated kustomizations, with the files and kustomizations that they list."""

lazy from collections.abc import Iterator, Mapping, Sequence

from postrender.config.dialect import Dialect
from postrender.config.schema import CompactedList, get_line
from postrender.yamltree import tree
lazy from postrender.config.input_mount import InputMount
lazy from postrender.config.raw_config import RawConfig
lazy from postrender.config.reader import ConfigReader
lazy from postrender.config.settings import ChartInflater
lazy from postrender.core.origin import Origin
lazy from postrender.manifest.origin_path import OriginPath
lazy from postrender.variables.text_substitution import TextSubstitution
lazy from postrender.yamltree.types import Map, Node


class ListedFile:
    """A file that a kustomization lists. The build reads it on demand, unless `text` has its content."""

    def __init__(self, name: str, reader: ConfigReader, listed_at: Origin, text: str | None = None) -> None:
        self.name = name
        self.reader = reader
        self.listed_at = listed_at
        self.text = text
        self.origin_path: OriginPath | None = None


class Entry:
    """An item of a list field, or the whole value of any other field."""

    def __init__(self, value: Node, origin: Origin, owner: Kustomization, index: int = 0) -> None:
        self.value = value
        self.origin = origin
        self.owner = owner
        self.index = index
        """The index of the item in the config's text, which also counts the null items that validation drops."""


class Kustomization:
    """A config with its validated `fields` and its loaded `children`."""

    def __init__(
        self,
        config: RawConfig,
        fields: Map,
        reader: ConfigReader,
        children: Mapping[str, Sequence[ListedFile | Kustomization]],
        configurations: Sequence[Map] = (),
        openapi: Sequence[Map] = (),
    ) -> None:
        self.config = config
        self.fields = fields
        self.reader = reader
        self.children = children
        """The loaded items of `resources`, `components`, `generators` and `transformers`, by field."""
        self.configurations = configurations
        self.openapi = openapi
        """The merge tables of the whole run: as in kustomize, those of any kustomization apply to all."""
        self.edit: Kustomization | None = None
        """The fields that a Flux Kustomization appends to this kustomization."""
        self.origin_path: OriginPath | None = None
        """The path from the root to this kustomization's file, if the build records origins."""
        self.inflate: ChartInflater | None = None
        self.chart_namespace = ""
        """The `namespace` of this kustomization, or else of the nearest overlay that sets the field."""

    def get_field_origin(self, field: str) -> Origin:
        return self.config.origin.create_child(get_line(self.fields, field), field)

    def get_entries(self, field: str) -> list[Entry]:
        """Return the entries of `field`, followed by those that a Flux Kustomization appends."""
        local_entries = self._get_local_entries(field) if field in self.fields else []
        return local_entries + self.edit.get_entries(field) if self.edit else local_entries

    def _get_local_entries(self, field: str) -> list[Entry]:
        value = self.fields.get(field)
        if not isinstance(value, list):
            return [Entry(value, self.get_field_origin(field), self)] if value else []
        source, line = self.config.origin, get_line(self.fields, field)
        entries = []
        indexes = value.indexes if isinstance(value, CompactedList) else range(len(value))
        for index, item in zip(indexes, value, strict=True):
            is_validated = tree.get(item, "validate") is not False
            origin = source.create_child(get_line(item) or line, f"{field}[{index}]", is_validated)
            item = tree.remove_keys(item, "validate") if isinstance(item, dict) else item
            entries.append(Entry(item, origin, self, index))
        return entries

    @property
    def components(self) -> Iterator[Kustomization]:
        yield from (item for item in self.children.get("components", ()) if isinstance(item, Kustomization))
        yield from self.edit.components if self.edit else ()

    def adds_resources(self) -> bool:
        return bool(self.children.get("resources")) or any(component.adds_resources() for component in self.components)


class BuildPlan:
    """All the inputs of one build, except the resources of the input stream."""

    def __init__(
        self,
        root: Kustomization,
        input_mount: InputMount | None = None,
        generated_entries: Mapping[str, list[Entry]] | None = None,
    ) -> None:
        self.root = root
        self.input_mount = input_mount
        """The mount of the input stream. If no kustomization lists the input, it is the first resource of `root`."""
        self.generated_entries = generated_entries or {}
        """The entries of the generated kustomization, by their field."""
        self.post_build: TextSubstitution | None = None
        """A Flux Kustomization's variables, which are substituted after the build."""

    @property
    def dialect(self) -> Dialect:
        return self.root.reader.dialect
