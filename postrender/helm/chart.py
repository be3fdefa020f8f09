"""A chart in memory, and the changes that Flux makes to a chart."""

import os
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from postrender.core.errors import InputError, PostrenderError
from postrender.core.file_io import decode_text
from postrender.helm import semver
from postrender.helm.values.layers import Values, format_values, merge_values, parse_values
from postrender.vfs import archives, helmignore
from postrender.vfs.file_tree import FileTree, TreeFile
from postrender.yamltree import tree
from postrender.yamltree.emit import emit_yaml
from postrender.yamltree.parse import parse_file
from postrender.yamltree.types import Map, Node


class ValuesFiles(NamedTuple):
    names: tuple[str, ...]
    may_be_missing: bool

    @classmethod
    def from_spec(cls, spec: Map) -> ValuesFiles:
        entries = (spec.get("valuesFile"), *tree.get_list(spec, "valuesFiles"))
        names = tuple(os.path.normpath(tree.get_text(name)) for name in entries if name)
        return cls(names, bool(names) and spec.get("ignoreMissingValuesFiles") is True)


class Chart:
    """An immutable chart. `files` maps each path in the chart to its content."""

    def __init__(self, files: Mapping[str, bytes]) -> None:
        if "Chart.yaml" not in files:
            raise InputError("it is not a chart, as it has no Chart.yaml")
        self.files = files

    @classmethod
    def from_artifact(cls, files: Iterable[tuple[str, bytes]]) -> Chart:
        """Load `files` as Helm loads an archive: the top directory's name is dropped, and no file is ignored."""
        chart_files = {}
        for path, data in files:
            if "/" not in path:
                raise InputError(f"{path} is at its top level, where Helm expects only the chart's directory")
            chart_files[path.partition("/")[2]] = data
        return cls(chart_files)

    @classmethod
    def from_archive(cls, archive: bytes) -> Chart:
        return cls.from_artifact(archives.unpack_archive(archive).items())

    @classmethod
    def load(cls, entry: FileTree | TreeFile) -> Chart:
        """Load the chart in `entry`, a directory or an archive."""
        try:
            if isinstance(entry, TreeFile):
                return cls.from_archive(entry.read())
            return cls({path: file.read() for path, file in helmignore.iter_chart_files(entry)})
        except PostrenderError as error:
            raise error.add_context(entry.display_path or ".") from None

    def to_archive(self) -> bytes:
        return archives.pack_archive({f"chart/{path}": data for path, data in self.files.items()})

    def parse_document(self, path: str) -> Map:
        """Parse the chart's YAML file `path`. Return an empty mapping if the chart has no such file."""
        documents = parse_file(decode_text(self.files.get(path, b""), path), path)
        return tree.get_map(documents[0]) if documents else {}

    @property
    def name(self) -> str:
        return tree.get_text(self.parse_document("Chart.yaml"), "name")

    @property
    def version(self) -> str:
        return tree.get_text(self.parse_document("Chart.yaml"), "version")

    def with_files(self, files: Mapping[str, bytes]) -> Chart:
        return Chart({**self.files, **files})

    def with_field(self, path: str, key: str, value: Node) -> Chart:
        return self.with_files({path: emit_yaml(tree.set_item(self.parse_document(path), key, value)).encode()})

    def with_revision(self, tag: str, digest: str) -> Chart:
        """Return a copy whose version ends in `digest`, as helm-controller's mutateChartWithSourceRevision does."""
        version, tag_version = (
            semver.normalize_version(self.version),
            semver.normalize_version(semver.tag_to_version(tag)),
        )
        if not version:
            raise InputError(f"the chart's version {self.version!r} is not a semantic version")
        if tag_version and tag_version != version:
            raise InputError(f"the tag {tag} contains version {self.version} of the chart, which Flux refuses")
        return self.with_field("Chart.yaml", "version", f"{version}+{digest.partition(':')[2][:12]}")

    def with_values(self, values_files: ValuesFiles, read_file: Callable[[str], bytes | None]) -> Chart:
        """Return a copy whose default values are `values_files`, read with `read_file` and merged."""
        if not values_files.names:
            return self
        values: Values = {}
        for name in values_files.names:
            if (data := read_file(name)) is not None:
                values = merge_values(values, parse_values(decode_text(data, name), name))
            elif not values_files.may_be_missing:
                raise InputError(f"there is no file {name}; correct `valuesFiles`")
        return self.with_files({"values.yaml": format_values(values).encode()})
