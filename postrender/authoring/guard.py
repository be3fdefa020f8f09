"""`guard`: rewriting configs so that each entry follows its items across a chart upgrade, or fails."""

import os
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from postrender.authoring.config_files import FileChange, overlay_changes
from postrender.authoring.guard_entries import ConfigEditor, ConfigEntry, iter_entries
from postrender.authoring.guard_patches import PatchGuard
from postrender.authoring.secret_texts import SecretTexts
from postrender.config.raw_config import RawConfig, create_raw_config
from postrender.config.settings import Settings
from postrender.core.error_text import locate_text
from postrender.core.errors import ConfigError, InternalError, PostrenderError, format_truncated_list
from postrender.core.origin import Origin
from postrender.engine.pipeline import BuildResult, render_stream
from postrender.image.reference import split_reference
from postrender.manifest.stream import Stream
from postrender.patch.stable_path import contains_text
from postrender.yamltree import tree
from postrender.yamltree.parse import parse_file

_PATCH_FIELDS = ("patchesStrategicMerge", "patches", "patchesJson6902")
_IMAGE_FIELDS = ("images", "imageTags")
_CHART_CONTAINER_FIELDS = ("image", "command", "args")
_NO_MATCH = "it selects nothing in this input"


class GuardResult(NamedTuple):
    changes: list[FileChange]
    unguarded: list[str]
    """One message for each thing that cannot be guarded, which names its entry."""


def guard_configs(manifests: Stream, configs: list[RawConfig], settings: Settings) -> GuardResult:
    """Return the changes that guard `configs`, after verifying that they leave the result for `manifests` as it is."""
    for config in configs:
        if config.flux:
            raise ConfigError(f"{config.origin.file} is for Flux, which has neither filters nor `expect`").set_location(
                config.origin.file
            )
    result = render_stream(manifests, configs, settings)
    secrets = SecretTexts([*dict.fromkeys(manifests.resources + result.resources)], result.secrets)
    fields = (*_PATCH_FIELDS, *_IMAGE_FIELDS, "replacements", "pods")
    entries = {item.entry.origin: item for plan in result.plans for item in iter_entries(plan.root, fields)}
    editor = ConfigEditor()
    problems = [
        *_guard_patches(result, entries, editor, secrets.may_be_in),
        *_guard_images(result, entries, editor, secrets.may_be_in),
        *_find_indexed_replacements(entries),
        *_find_container_overwrites(entries),
    ]
    if changes := editor.list_changes():
        try:
            guarded_configs = [_reload_config(config, changes) for config in configs]
            if render_stream(manifests, guarded_configs, settings).to_yaml() != result.to_yaml():
                raise InternalError("the result differs")
        except PostrenderError as error:
            error.redact(secrets.redact_message)
            raise error.add_context("nothing was changed, because the guarded config fails its check") from None
    messages = (
        locate_text(f"{origin}: not guarded: {secrets.redact_message(problem)}", origin) for origin, problem in problems
    )
    return GuardResult(changes, list(dict.fromkeys(messages)))


def _reload_config(config: RawConfig, changes: list[FileChange]) -> RawConfig:
    """Return `config` as it is read once `changes` are written."""
    directory, file = overlay_changes(config.directory, changes), config.origin.file
    path = directory.resolve(os.path.basename(file))
    if (text := next((change.new_text for change in changes if change.path == path), None)) is None:
        return config.with_directory(directory)
    documents = parse_file(text.removeprefix("\ufeff"), file, records_lines=True)
    return create_raw_config(documents, file, directory, config.is_discovered)


def _guard_patches(
    result: BuildResult, entries: dict[Origin, ConfigEntry], editor: ConfigEditor, is_secret_text: Callable[[str], bool]
) -> Iterator[tuple[Origin, str]]:
    patch_guard = PatchGuard(result.context.matches.patched_resources, entries, is_secret_text)
    yield from ((origin, "it is not an entry of `patches`") for origin in patch_guard.targets if origin not in entries)
    groups: dict[object, list[ConfigEntry]] = {}
    for origin, item in entries.items():
        if origin in patch_guard.targets:
            groups.setdefault(item.patch_key, []).append(item)
        elif item.field in _PATCH_FIELDS and tree.get(item.entry.value, "patch") != []:
            yield origin, _NO_MATCH
    for items in groups.values():
        try:
            with editor.open_transaction():
                yield from list(patch_guard.guard_entries(items, editor))
        except PostrenderError as error:
            yield from ((item.entry.origin, str(error)) for item in items)


def _guard_images(
    result: BuildResult, entries: dict[Origin, ConfigEntry], editor: ConfigEditor, is_secret_text: Callable[[str], bool]
) -> Iterator[tuple[Origin, str]]:
    """Make each entry that pins a tag or a digest expect the version that it replaces."""
    versions: dict[Origin, set[tuple[str, str]]] = {}
    for origin, image in result.context.matches.matched_images:
        _, tag, digest = split_reference(image)
        versions.setdefault(origin, set()).add(("digest", digest) if digest and not tag else ("tag", tag))
    for origin, item in entries.items():
        fields = item.entry.value
        if item.field not in _IMAGE_FIELDS or not (fields.get("newTag") or fields.get("digest")):
            continue
        if any(condition.keys() & {"tag", "digest"} for condition in fields.get("expect", ())):
            continue
        texts = sorted(text for _, text in versions.get(origin, ()))
        if not texts:
            yield origin, _NO_MATCH
        elif any(map(is_secret_text, texts)):
            yield origin, "the tag may be a Secret's value"
        elif len(texts) > 1:
            yield origin, f"the image has several versions ({format_truncated_list(texts, 5)}); write an entry for each"
        else:
            try:
                editor.add_conditions(item, [dict(versions[origin])])
            except PostrenderError as error:
                yield origin, str(error)


def _find_indexed_replacements(entries: dict[Origin, ConfigEntry]) -> Iterator[tuple[Origin, str]]:
    def has_index(path: str) -> bool:
        return re.search(r"\.[0-9]+(?:\.|\Z)", path) is not None

    for origin, item in entries.items():
        if item.field == "replacements":
            paths = [tree.get(target, "fieldPaths") for target in tree.get_list(item.entry.value, "targets")]
            if contains_text([tree.get(item.entry.value, "source", "fieldPath"), *paths], has_index):
                yield origin, "a field path has an index; select the item by a field, as in [name=app]"


def _find_container_overwrites(entries: dict[Origin, ConfigEntry]) -> Iterator[tuple[Origin, str]]:
    """Yield each `pods` entry that replaces a container's image or command line, and has no `expect`."""
    for origin, item in entries.items():
        if item.field == "pods" and not tree.get(item.entry.value, "expect"):
            for container in tree.get_list(item.entry.value, "containers"):
                for field in _CHART_CONTAINER_FIELDS:
                    if tree.get(container, "merge", field) and not tree.get(container, "expect"):
                        yield origin, f"it replaces a container's `{field}`; add an `expect`, or use `patches`"
