"""A Flux Kustomization, and the kustomization that Flux generates at its path."""

import os
from collections.abc import Iterator

from postrender.config import flux_fields
from postrender.config.flux_objects import create_edit_config, validate_spec
from postrender.config.raw_config import FluxContext, RawConfig, read_raw_config
from postrender.core.errors import InputError, PostrenderError, warn
from postrender.core.origin import Origin
from postrender.manifest.resource import Resource
from postrender.vfs.directory import AccessPolicy
from postrender.vfs.file_tree import FileTree, normalize_source_path
from postrender.vfs.source_directory import SourceDirectory
from postrender.yamltree import tree
from postrender.yamltree.types import Map, Node

_OVERRIDDEN_FIELDS = {"targetNamespace": "namespace", "namePrefix": "namePrefix", "nameSuffix": "nameSuffix"}


class MissingPathError(InputError):
    """The source has no directory at `spec.path`."""


class FluxKustomization:
    def __init__(self, resource: Resource, namespace: str) -> None:
        """Validate `resource`. `namespace` applies if `resource` specifies none."""
        self.name = resource.id.name
        self.namespace = resource.id.namespace or namespace or "default"
        self.origin = resource.origin
        self.raw_spec = tree.get_map(resource.root, "spec")
        self.spec: Map = {}
        self.error = resource.substitution.error if resource.substitution else ""
        try:
            self.spec = validate_spec(resource.root, flux_fields.KUSTOMIZATION_SPEC, Origin())
            if "sourceRef" not in self.spec:
                raise InputError("spec: `sourceRef` is missing")
        except PostrenderError as error:
            self.error = self.error or str(error)

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"

    @property
    def dependencies(self) -> list[str]:
        return [
            f"{entry.get('namespace') or self.namespace}/{entry['name']}" for entry in self.spec.get("dependsOn", ())
        ]

    def create_config(self, files: FileTree, policy: AccessPolicy) -> RawConfig:
        """Return the kustomization at `spec.path` in `files`, or a generated one, combined with this spec."""
        path = normalize_source_path(self.spec.get("path", ""))
        if not isinstance(files.get(path), FileTree):
            root_directory = SourceDirectory(files, "/", policy)
            if root_directory.exists(path):
                raise MissingPathError(f"spec.path: {root_directory.format_path(path)} is not a directory")
            raise MissingPathError(f"spec.path: {root_directory.create_missing_error(path)}")
        directory, spec = SourceDirectory(files, f"/{path}", policy), dict(self.spec)
        if directory.find_kustomization_name():
            raw_config = read_raw_config(directory)
            fields, origin = raw_config.fields, raw_config.origin
            # Flux sets this so that kustomize does not reject the file as empty.
            if not fields.get("resources"):
                fields = tree.set_item(fields, "buildMetadata", ["originAnnotations"])
        else:
            fields = {"resources": list(_iter_resource_paths(directory, ""))}
            origin = Origin(directory.display_path, is_remote=policy.is_remote)
        if build_metadata := spec.get("buildMetadata"):
            if "transformerAnnotations" in build_metadata:
                warn(
                    "incomplete-result",
                    f"Kustomization {self}: the annotations that `transformerAnnotations` asks for are not added",
                    self.origin,
                )
            fields = tree.set_item(
                fields, "buildMetadata", [item for item in build_metadata if item == "originAnnotations"]
            )
        fields = tree.remove_keys(fields, *(key for field, key in _OVERRIDDEN_FIELDS.items() if field in spec))
        spec["components"] = [name for name in spec.get("components", ()) if self._validate_component(name, directory)]
        fields, spec["images"] = _merge_images(fields, spec.get("images", []))
        edit = create_edit_config(spec, self.origin.create_child(0, f"Kustomization {self}"), directory)
        flux = FluxContext()
        flux.has_decryption = tree.get(self.raw_spec, "decryption", "provider") == "sops"
        return RawConfig(fields, origin, directory, flux, schema=flux_fields.ROOT_KUSTOMIZATION, edit=edit)

    def _validate_component(self, component: str, directory: SourceDirectory) -> bool:
        """Return True if `component` exists. Raise if it is not a relative path, or is missing and required."""
        if os.path.isabs(component) or ":" in component or component.startswith("github.com/"):
            raise InputError(f"spec.components: {component} must be a path relative to `spec.path`")
        if not (directory.exists(component) or self.spec.get("ignoreMissingComponents")):
            raise directory.create_missing_error(component).add_context("spec.components")
        return directory.exists(component)


def _iter_resource_paths(directory: SourceDirectory, prefix: str) -> Iterator[str]:
    """Yield the `resources` that Flux generates for `directory`: its YAML files and nested kustomizations."""
    subdirectories, files = directory.list_entries()
    for name in sorted([*subdirectories, *(file for file in files if file.endswith((".yaml", ".yml")))]):
        if directory.is_file(name) or directory.open_subdirectory(name).find_kustomization_name():
            yield f"./{prefix}{name}"
        else:
            yield from _iter_resource_paths(directory.open_subdirectory(name), f"{prefix}{name}/")


def _merge_images(fields: Map, images: list[Map]) -> tuple[Map, list[Map]]:
    """Merge each of `images` into the first entry of `fields` with the same name.

    Return the updated `fields`, and the entries to append.
    """
    file_entries = tree.get_list(fields, "images")
    entries: list[Node] = list(file_entries)
    for image in images:
        index = next(
            (index for index, entry in enumerate(entries) if tree.get_text(entry, "name") == image["name"]), None
        )
        if index is None:
            entries.append(image)
            continue
        # A tag and a digest are replaced as a pair.
        base_entry = (
            tree.remove_keys(entries[index], "newTag", "digest")
            if image.get("newTag") or image.get("digest")
            else entries[index]
        )
        entries[index] = tree.set_items(base_entry, [pair for pair in image.items() if pair[1]])
    return tree.set_item(fields, "images", entries[: len(file_entries)]) if file_entries else fields, entries[
        len(file_entries) :
    ]
