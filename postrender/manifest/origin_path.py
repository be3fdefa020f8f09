"""The path from the root kustomization to a file, which `buildMetadata: [originAnnotations]` records."""

import os

from postrender.manifest.metadata import ANNOTATIONS
from postrender.yamltree import tree
from postrender.yamltree.emit import emit_yaml
lazy from postrender.yamltree.types import Map


class OriginPath:
    def __init__(self, path: str = "", repository: str = "", ref: str = "", generator: Map | None = None) -> None:
        self.path = path
        self.repository = repository
        self.ref = ref
        self.generator = generator

    def append_entry(self, entry: str) -> OriginPath:
        return OriginPath(os.path.normpath(os.path.join(self.path, entry)), self.repository, self.ref)

    def add_generator(self, kind: str, name: str = "", namespace: str = "") -> OriginPath:
        """Return the origin path for the objects that a generator in this file creates."""
        generator = {"apiVersion": "builtin", "kind": kind, "name": name, "namespace": namespace}
        return OriginPath(
            self.path, self.repository, self.ref, {key: value for key, value in generator.items() if value}
        )

    def add_annotation(self, root: Map) -> Map:
        fields = {"path": "" if self.generator else self.path, "repo": self.repository, "ref": self.ref}
        generator_fields = {"configuredIn": self.path, "configuredBy": self.generator} if self.generator else {}
        text = emit_yaml({key: value for key, value in (fields | generator_fields).items() if value})
        result: Map = tree.set_path(root, (*ANNOTATIONS, "config.kubernetes.io/origin"), text)
        return result
