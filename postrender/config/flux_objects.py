"""Conversion of Flux objects to configs. As in a cluster, those configs have no access to the disk."""

from collections.abc import Sequence

from postrender.config import flux_fields
from postrender.config.fields import KUSTOMIZATION
from postrender.config.raw_config import FluxContext, RawConfig
from postrender.config.schema import ObjectSchema, get_line, validate_node
from postrender.core.errors import ConfigError
from postrender.core.origin import Origin
from postrender.vfs.directory import Directory
from postrender.yamltree import tree
from postrender.yamltree.parse import LocatedMap
from postrender.yamltree.types import Map, Node

HELM_GROUP = "helm.toolkit.fluxcd.io"
KUSTOMIZE_GROUP = "kustomize.toolkit.fluxcd.io"
_POST_RENDERERS = [
    ObjectSchema(
        {
            "kustomize": ObjectSchema(
                dict.fromkeys(KUSTOMIZATION.fields, object), unsupported_fields=KUSTOMIZATION.unsupported_fields
            )
        }
    )
]


def is_helm_release(root: Node) -> bool:
    group = tree.get_text(root, "apiVersion").partition("/")[0]
    return tree.get(root, "kind") == "HelmRelease" and group in (HELM_GROUP, "")


def is_flux_kustomization(root: Node) -> bool:
    return tree.get_text(root, "apiVersion").startswith(f"{KUSTOMIZE_GROUP}/")


def parse_flux_configs(documents: list[Node], source: Origin) -> list[RawConfig]:
    """Return the configs of the HelmRelease, Kustomization or `postRenderers` fragment in `documents`.

    The other objects in `documents` are available to `substituteFrom`.
    """
    objects = [document for document in documents if is_helm_release(document) or is_flux_kustomization(document)]
    if len(objects) == 1:
        if is_helm_release(objects[0]):
            return create_release_configs(objects[0], source)
        return _create_kustomization_configs(objects[0], source, [item for item in documents if isinstance(item, dict)])
    if objects or len(documents) > 1 or tree.get(documents[0], "kind"):
        raise ConfigError(
            f"{source} contains {len(objects)} HelmReleases or Kustomizations; expected exactly one"
        ).set_location(source)
    fragment = tree.get(documents[0], "spec") or documents[0]
    if isinstance(fragment, dict):
        fragment = validate_node(fragment, ObjectSchema({"postRenderers": object}), source).get("postRenderers")
    entries = validate_node(fragment or [], _POST_RENDERERS, source, label="postRenderers")
    return [RawConfig(fields, origin) for fields, origin in _list_post_renderers(entries, source)] or [
        RawConfig({}, source)
    ]


def validate_spec(root: Map, schema: ObjectSchema, source: Origin) -> Map:
    spec: Map = validate_node(root.get("spec") or {}, schema, source, get_line(root, "spec"), "spec")
    return spec


def create_release_configs(root: Map, source: Origin) -> list[RawConfig]:
    """Return a config for each post-renderer of `root`, then one for `commonMetadata` and the owner labels."""
    spec = validate_spec(root, flux_fields.RELEASE_SPEC, source)
    hook_strategy = spec.get("postRenderStrategy", "combined")
    configs = [
        RawConfig(fields, origin, flux=FluxContext(hook_strategy), schema=flux_fields.POST_RENDERER)
        for fields, origin in _list_post_renderers(spec.get("postRenderers", []), source)
    ]
    return [*configs, _create_last_step(root, source, FluxContext(hook_strategy, True, HELM_GROUP), ["commonMetadata"])]


def create_owner_config(root: Map, source: Origin) -> RawConfig:
    """Return a config that only adds the labels that name the HelmRelease `root`."""
    return _create_last_step(root, source, FluxContext(is_metadata_step=True, group=HELM_GROUP), [])


def create_edit_config(spec: Map, source: Origin, directory: Directory | None = None) -> RawConfig:
    """Return a config of the fields that the Flux Kustomization `spec` shares with a kustomization."""
    flux = FluxContext()
    flux.is_edit = True
    return RawConfig(_select_fields(spec, flux_fields.EDITS.fields), source, directory, flux, schema=flux_fields.EDITS)


def _list_post_renderers(entries: list[Map], source: Origin) -> list[tuple[Map, Origin]]:
    """Return the fields and origin of each of `entries`. An entry with no line number is identified by index."""
    return [
        (
            entry["kustomize"],
            source if get_line(entry["kustomize"]) else source.create_child(0, f"postRenderers[{index}]"),
        )
        for index, entry in enumerate(entries)
        if "kustomize" in entry
    ]


def _create_kustomization_configs(root: Map, source: Origin, sibling_objects: list[Map]) -> list[RawConfig]:
    spec = validate_spec(root, flux_fields.KUSTOMIZATION_SPEC, source)
    flux = FluxContext(is_metadata_step=True)
    flux.post_build, flux.sibling_objects = spec.get("postBuild", {}), sibling_objects
    return [create_edit_config(spec, source), _create_last_step(root, source, flux, ["commonMetadata"])]


def _create_last_step(root: Map, source: Origin, flux: FluxContext, keys: Sequence[str]) -> RawConfig:
    fields = _select_fields(tree.get_map(root, "spec"), keys)
    fields["metadata"] = {key: tree.get_text(root, "metadata", key) for key in ("name", "namespace")}
    fields.lines["metadata"] = get_line(root, "metadata")
    return RawConfig(fields, source, flux=flux, schema=flux_fields.COMMON_METADATA_STEP)


def _select_fields(mapping: Map, keys: Sequence[str] | Map) -> LocatedMap:
    """Return the items of `mapping` that are named in `keys`, with their line numbers."""
    fields = LocatedMap({key: mapping[key] for key in keys if key in mapping})
    fields.line, fields.lines = get_line(mapping), {key: get_line(mapping, key) for key in fields}
    return fields
