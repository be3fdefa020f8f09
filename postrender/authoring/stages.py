"""Each object as the entries that are appended to a config see it, before the config's later fields change it."""

from typing import NamedTuple

from postrender.authoring.alignment import align_items
from postrender.config.raw_config import RawConfig
from postrender.config.settings import Settings
from postrender.engine.pipeline import render_stream
from postrender.image import reference
from postrender.manifest.stream import Stream
from postrender.yamltree import tree
from postrender.yamltree.types import Map, Node

_PROBE_NAME = "postrender-stage-probe"
# This patch changes no value, but leaves a record in the history of every object.
_PROBE = {"target": {}, "patch": [{"op": op, "path": f"/{_PROBE_NAME}", "value": 0} for op in ("add", "remove")]}


class Stages(NamedTuple):
    """One object at the end of `patches`, and at the end of `transformers`, which only finalizers follow."""

    after_patches: Map
    after_transformers: Map


def create_patch_transformer(entry: Map, name: str) -> Map:
    """Return the item of `transformers` that does what `entry` does in `patches`."""
    return {"apiVersion": "builtin", "kind": "PatchTransformer", "metadata": {"name": name}, **entry}


def find_stages(manifests: Stream, config: RawConfig, settings: Settings) -> list[Stages]:
    """Return the stages of each object that `config` makes of `manifests`, in output order."""
    patches, transformers = (tree.get_list(config.fields, field) for field in ("patches", "transformers"))
    fields = config.fields | {
        "patches": [*filter(None, patches), _PROBE],
        "transformers": [*transformers, create_patch_transformer(_PROBE, _PROBE_NAME)],
    }
    probe_config = RawConfig(fields, config.origin, config.directory, is_discovered=config.is_discovered)
    probe_settings = settings.replace(no_validate=True, allow_unmatched=True)
    patch_entry = f"patches[{len(fields['patches']) - 1}]"
    stages = []
    for resource in render_stream(manifests, [probe_config], probe_settings).resources:
        early, late = (
            next((root for origin, root in reversed(resource.history) if origin.entry.endswith(entry)), resource.root)
            for entry in (patch_entry, _PROBE_NAME)
        )
        stages.append(Stages(early, late))
    return stages


def rebase_edit(earlier: Node, final: Node, edited: Node, conflicts: list[str], key: str = "") -> Node:
    """Return `earlier` with the changes from `final` to `edited`.

    Append to `conflicts` the `key` of each removed field or edited collection that differs between `earlier` and
    `final`. A scalar is no conflict, because a later entry may only set its default.
    """
    if tree.is_equal(final, edited):
        return earlier
    if tree.is_equal(earlier, final):
        return edited
    if isinstance(final, dict) and isinstance(edited, dict) and isinstance(earlier, dict | None):
        result = dict((earlier or {}).items())
        for name in dict.fromkeys((*final, *edited)):
            if name not in edited:
                conflicts += [] if name in result and tree.is_equal(result[name], final[name]) else [name]
                result.pop(name, None)
            elif name not in final or not tree.is_equal(final[name], edited[name]):
                result[name] = rebase_edit(result.get(name), final.get(name), edited[name], conflicts, name)
        return result
    if all(isinstance(node, list) for node in (earlier, final, edited)) and len(earlier) == len(final):
        pairs = align_items(final, edited)
        return [
            rebase_edit(earlier[pairs[index]], final[pairs[index]], item, conflicts, key) if index in pairs else item
            for index, item in enumerate(edited)
        ]
    conflicts += [key] if isinstance(final, tree.COLLECTIONS) else []
    if key == "image" and all(isinstance(node, str) for node in (earlier, final, edited)):
        name, tag, digest = reference.split_reference(edited)
        final_name, _, final_digest = reference.split_reference(final)
        if name == final_name and not (digest and digest == final_digest):
            # `mirrors` changes the name later, so the config keeps the upstream name.
            return reference.join_reference(reference.split_reference(earlier)[0], tag, digest)
    return edited
