"""The images that change between two versions of a resource."""

from collections.abc import Callable

from postrender.comparison.redaction import Redactor
from postrender.image import reference
from postrender.image.classifier import CONFIRMED
from postrender.image.occurrences import ImageOccurrence
from postrender.image.search import find_occurrences
from postrender.manifest.resource import Resource
from postrender.manifest.secrets import REDACTED

type _Images = dict[str, list[ImageOccurrence]]
"""The confirmed images of a resource, each with its occurrences."""


def find_image_changes(
    before: Resource | None, after: Resource | None, redactor: Redactor | None
) -> list[tuple[str, str]]:
    """Return each old image of `before` with the new image of `after`. An added or removed image pairs with ""."""
    old_images, new_images = _find_images(before), _find_images(after)
    pairs = _pair_images(old_images, new_images)
    if redactor is None or not pairs:
        return pairs
    redact_old = _create_image_redactor(before, old_images, redactor)
    redact_new = _create_image_redactor(after, new_images, redactor)
    return [(old and redact_old(old), new and redact_new(new)) for old, new in pairs]


def _find_images(resource: Resource | None) -> _Images:
    images: _Images = {}
    for occurrence in find_occurrences(resource.root) if resource else ():
        if occurrence.classification == CONFIRMED:
            images.setdefault(occurrence.image, []).append(occurrence)
    return images


def _pair_images(old_images: _Images, new_images: _Images) -> list[tuple[str, str]]:
    """Pair the images that only one argument has: first by repository name, then by the last occurrence's path."""
    removed = [image for image in old_images if image not in new_images]
    added = [image for image in new_images if image not in old_images]
    names = {image: reference.split_reference(image)[0] for image in (*removed, *added)}
    paths = {image: repr((old_images.get(image) or new_images[image])[-1].path) for image in names}
    pairs = []
    for keys in (names, paths):
        removed_by_key = {keys[image]: image for image in removed}
        pairs += [(removed_by_key.pop(keys[image]), image) for image in added if keys[image] in removed_by_key]
        paired = {image for pair in pairs for image in pair}
        removed, added = ([image for image in images if image not in paired] for images in (removed, added))
    return [*pairs, *((image, "") for image in removed), *(("", image) for image in added)]


def _create_image_redactor(resource: Resource | None, images: _Images, redactor: Redactor) -> Callable[[str], str]:
    """Return a function that redacts the `images` of `resource`. An image that its canary lacks is from a Secret."""
    canary = resource and redactor.get_canary(resource)
    canary_images = images if canary is resource else _find_images(canary)

    def redact_image(image: str) -> str:
        if resource is None or image not in canary_images:
            return REDACTED
        return redactor.redact_image(resource, image, (*item.get_spans() for item in images[image]))

    return redact_image
