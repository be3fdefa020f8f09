"""The images of a finished run: listing them, pairing mirrored images with their sources, and completing locks."""

from collections.abc import Callable
from typing import NamedTuple

from postrender.core.errors import ConfigError, PostrenderError, UsageError, format_truncated_list, warn
from postrender.engine import pipeline
from postrender.image import reference
from postrender.kustomize.image_finder import ClassifiedImages, describe_unconfirmed
from postrender.kustomize.resource_set import ResourceSet
from postrender.yamltree import tree
from postrender.yamltree.paths import format_path
lazy from postrender.config.raw_config import RawConfig
lazy from postrender.config.settings import Settings
lazy from postrender.image.lock import get_lock_key
lazy from postrender.image.mirror import MirrorHistory
lazy from postrender.kustomize.build_context import BuildContext
lazy from postrender.manifest.stream import Stream
lazy from postrender.oci.digests import resolve_digests


class Image(NamedTuple):
    """An image reference, and the object and field of each use."""

    image: str
    uses: list[dict[str, str]]
    pair: tuple[str, str] | None
    """The source and the destination of the copy, if a mirror rule rewrote the image."""


def list_images(manifests: Stream, configs: list[RawConfig], settings: Settings) -> list[Image]:
    """Return the confirmed images of the rendered `manifests`, sorted. Warn about each ambiguous image."""
    context = pipeline.render_stream(manifests, configs, settings.replace(allow_incomplete_lock=True)).context
    images = ClassifiedImages(context.images.last_resource_set or ResourceSet(), context)
    for resource, occurrence in images.list_unconfirmed():
        warn(
            "incomplete-result",
            context.secrets.redact_message(f"not listed: {describe_unconfirmed(resource, occurrence)}"),
        )
    for lock_file in context.images.locks or ():
        if missing_images := lock_file.required_images - lock_file.read_digests().keys():
            warn(
                "validation-failed",
                f"{lock_file.display_path} lacks {len(missing_images)} of these images; add them with --lock",
            )
    uses: dict[str, list[dict[str, str]]] = {}
    for resource, occurrence in images.list_confirmed():
        use = {"apiVersion": tree.get_text(resource.root, "apiVersion"), "kind": resource.id.kind}
        use |= {"namespace": resource.id.namespace, "name": resource.id.name, "field": format_path(occurrence.path)}
        uses.setdefault(occurrence.image, []).append(use)
    return [Image(image, uses[image], _get_copy_pair(image, context.images.mirror_history)) for image in sorted(uses)]


def _get_copy_pair(image: str, mirror_history: MirrorHistory | None) -> tuple[str, str] | None:
    name, tag, digest = reference.split_reference(image)
    if mirror_history is None or (source := mirror_history.get_source(image)) == name:
        return None
    # skopeo takes a tag or a digest, not both. The digest identifies the content, and the tag prevents its pruning.
    source_reference = reference.join_reference(source, "" if digest else tag, digest)
    return source_reference, reference.join_reference(name, tag, "" if tag else digest)


def complete_locks(
    manifests: Stream,
    configs: list[RawConfig],
    settings: Settings,
    update: bool,
    on_progress: Callable[[int, int], None] = lambda done_count, total_count: None,
    from_mirror: bool = False,
) -> None:
    """Resolve the images that are missing from the locks, or with `update` all required images. Keep other entries.

    With `from_mirror`, only the mirrors are contacted. The entries still name the images before `mirrors`.
    """
    context = pipeline.render_stream(manifests, configs, settings.replace(allow_incomplete_lock=True)).context
    if not (lock_files := context.images.locks):
        raise UsageError("--lock requires `imageLock` in the config, such as `imageLock: images.lock`")
    requested_images = {
        image
        for lock_file in lock_files
        for image in (
            lock_file.required_images if update else lock_file.required_images - lock_file.read_digests().keys()
        )
    }
    if settings.decryptor and any(context.secrets.redact_text(image) != image for image in requested_images):
        raise UsageError("an image reference contains a decrypted value, which --lock would write to the lock file")
    try:
        references = _find_mirror_references(requested_images, context) if from_mirror else {}
        references = {image: references.get(image, image) for image in sorted(requested_images)}
        lookups = list(dict.fromkeys(references.values()))
        digests = resolve_digests(lookups, lambda done_count: on_progress(done_count, len(lookups)))
    except PostrenderError as error:
        raise error.redact(context.secrets.redact_message) from None
    for lock_file in lock_files:
        stored_digests = lock_file.read_digests()
        merged_digests = stored_digests | {
            image: digests[references[image]] for image in lock_file.required_images & requested_images
        }
        if merged_digests != stored_digests or not stored_digests:
            lock_file.write_digests(merged_digests)


def _find_mirror_references(lock_keys: set[str], context: BuildContext) -> dict[str, str]:
    """Return the reference in a mirror for each of `lock_keys`. Raise if one has none, before any look-up."""
    references: dict[str, str] = {}
    history = context.images.mirror_history
    for _, occurrence in ClassifiedImages(context.images.last_resource_set or ResourceSet(), context).list_confirmed():
        name, tag, _digest = reference.split_reference(occurrence.image)
        if history and history.is_in_mirror(name):
            references.setdefault(get_lock_key(history.get_source(occurrence.image), tag), get_lock_key(name, tag))
    if unmirrored_images := sorted(lock_keys - references.keys()):
        raise ConfigError(
            f"no mirror rule covers {format_truncated_list(unmirrored_images)}; --from-mirror contacts only mirrors, "
            "so add a rule to `mirrors`, pass --mirror, or lock these images without --from-mirror",
        )
    return references
