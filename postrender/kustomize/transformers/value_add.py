"""The built-in kind ValueAddTransformer: one value, set as the namespace or inserted into fields."""

import os
from functools import partial

from postrender.config.fields import VALUE_TARGETS
from postrender.config.schema import ObjectSchema, validate_node
from postrender.core.errors import ConfigError
from postrender.core.origin import Origin
from postrender.kustomize.field_path import FieldWriter
from postrender.kustomize.field_specs import FieldSpecSelection, require_scalar_text, split_path
from postrender.kustomize.transformers.namespace import NamespaceStep
from postrender.match.selector import Selector
lazy from postrender.config.plan import Kustomization
lazy from postrender.kustomize.build_context import BuildContext
lazy from postrender.kustomize.resource_set import ResourceSet
lazy from postrender.yamltree.types import Map, Node


class ValueAddStep:
    def __init__(self, origin: Origin, owner: Kustomization, value: str, targets: list[Map], targets_file: str) -> None:
        self.origin = origin
        self._owner = owner
        self._value = value or os.path.basename(owner.reader.directory.path)
        self._targets = targets
        self._targets_file = targets_file

    def apply(self, resources: ResourceSet, context: BuildContext) -> None:
        targets, reader = list(self._targets), self._owner.reader
        if name := self._targets_file:
            source, schema = Origin(reader.format_path(name)), ObjectSchema({"targets": VALUE_TARGETS})
            for document in reader.read_documents(name, records_lines=True):
                targets += validate_node(document, schema, source).get("targets", ())
        if not targets:
            raise ConfigError("give `targets` or `targetFilePath`")
        for target in targets:
            selected = resources.select(Selector(target.get("selector", {})))
            if target["fieldPath"] == "metadata/namespace":
                NamespaceStep(self.origin, self._value, FieldSpecSelection(), self._owner).set_namespace(
                    selected, resources
                )
                continue
            for resource in selected:
                resources.edit_resource(resource, self.origin, partial(_add_value, target=target, value=self._value))


def _add_value(root: Map, target: Map, value: str) -> Node:
    position = target.get("filePathPosition", 0)

    def change(old: Node, is_new: bool) -> str:
        if position <= 0:
            return value
        text = require_scalar_text(old)
        parts = [part for part in text.split("/") if part]
        parts.insert(position - 1, value)
        return ("/" if text.startswith("/") else "") + "/".join(parts)

    return FieldWriter(split_path(target["fieldPath"]), True, change).write(root)
