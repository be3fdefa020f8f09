"""Images whose repository and tag are in sibling variables, options or fields, such as `A_IMAGE` and `A_TAG`."""

lazy from collections.abc import Iterable, Iterator

from postrender.image import classifier, reference
from postrender.image.classifier import AMBIGUOUS, CONFIRMED, LIKELY, NOT_IMAGE, SINGLE_IMAGE
from postrender.image.occurrences import SiblingImageOccurrence
lazy from postrender.image.occurrences import Span
lazy from postrender.yamltree.types import Path

# The part of a reference that a setting holds, by the last word of its name.
_PARTS = {
    **dict.fromkeys(("image", "img", "name"), "name"),
    **dict.fromkeys(("repo", "repository"), "repository"),
    **{word: word for word in ("registry", "tag", "version", "digest")},
}


class Setting:
    """A variable, option or field: its `name`, and the `path` and `span` of its value."""

    def __init__(self, name: str, path: Path, span: Span) -> None:
        self.name = name
        self.path = path
        self.span = span


def may_name_repository(name: str) -> bool:
    """Return False if a setting called `name` cannot hold an image's repository."""
    lowercase = name.lower()
    return "image" in lowercase or "img" in lowercase or "repo" in lowercase


def is_reference_part(name: str) -> bool:
    """Return False if `find_sibling_images` would skip a setting called `name`."""
    lowercase = name.lower()
    return any(word in lowercase for word in _PARTS)


def find_sibling_images(
    settings: Iterable[Setting], is_custom_resource_field: bool = False
) -> Iterator[tuple[SiblingImageOccurrence, list[Setting]]]:
    """Yield each image that is split across `settings` whose names have the same prefix, with those settings."""
    groups: dict[tuple[str, ...], dict[str, Setting]] = {}
    for setting in settings:
        words = classifier.split_words(setting.name)
        if not words or not (part := _PARTS.get(words[-1])):
            continue
        has_image_word = words[-1] not in classifier.IMAGE_WORDS and not classifier.IMAGE_WORDS.isdisjoint(words[-2:])
        if words[-1] != "name" or has_image_word:
            group = groups.setdefault(tuple(words[: -1 - has_image_word]), {})
            # `A_IMAGE_TAG` takes precedence over `A_TAG`.
            if part not in group or has_image_word or not _has_image_name(group[part]):
                group[part] = setting
    has_shared_registry = any(
        classifier.classify_reference(
            group["registry"].span.text, classifier.classify_field_name(group["registry"].name)
        )
        for group in groups.values()
        if "registry" in group and "name" not in group and "repository" not in group
    )
    for group in groups.values():
        if image := _join_group(group, has_shared_registry, is_custom_resource_field):
            yield image


def _has_image_name(setting: Setting) -> bool:
    return not classifier.IMAGE_WORDS.isdisjoint(classifier.split_words(setting.name))


def _join_group(
    group: dict[str, Setting], has_shared_registry: bool, is_custom_resource_field: bool
) -> tuple[SiblingImageOccurrence, list[Setting]] | None:
    """Return the image in `group`, which has the settings of one prefix by part, and the settings that it uses."""
    digest = group.get("digest")
    group = {part: setting for part, setting in group.items() if setting.span.text}
    if not (name := group.get("name") or group.get("repository")):
        return None
    repository, inline_tag, inline_digest = reference.split_reference(name.span.text)
    registry = None
    if not reference.has_registry(repository):
        registry = group.get("registry")
        if not registry and "name" in group and (prefix := group.get("repository")):
            is_prefix = classifier.is_image_repository(prefix.name, f"{prefix.span.text.rstrip('/')}/{repository}")
            registry = prefix if is_prefix or _has_image_name(prefix) else None
        if registry and not classifier.is_registry_prefix(registry.span.text):
            return None
    tag = None if inline_tag or inline_digest else group.get("tag") or group.get("version")
    if not tag and not registry:
        return None
    if digest and digest.span.text and not reference.is_digest(digest.span.text):
        digest = None
    occurrence = SiblingImageOccurrence(
        name.path, name.span, *(setting.span if setting else None for setting in (registry, tag, digest))
    )
    parts = [setting for setting in (name, registry, tag, digest) if setting]
    if classifier.classify_reference(occurrence.image, SINGLE_IMAGE) == NOT_IMAGE:
        return None
    has_host = reference.has_registry(reference.split_reference(occurrence.image)[0])
    if not any(map(_has_image_name, parts)):
        # A repository and a tag alone may refer to a git repository or a chart.
        if not tag or not classifier.is_image_repository(name.name, reference.split_reference(occurrence.image)[0]):
            return None
        occurrence.classification = CONFIRMED if classifier.is_on_public_registry(occurrence.image) else LIKELY
    elif not has_host and is_custom_resource_field and "tag" not in group:
        # A virtual machine's image has a name and a version too.
        return None
    else:
        # The program may put the shared registry in front of the name.
        occurrence.classification = AMBIGUOUS if has_shared_registry and not has_host else CONFIRMED
    return occurrence, parts
