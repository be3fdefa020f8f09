"""The `images` entries for edits that change every container with an image in the same way."""

from collections.abc import Iterator

from postrender.authoring.alignment import align_items
from postrender.core.origin import NO_ORIGIN
from postrender.image import reference
from postrender.image.containers import find_container_images
from postrender.kustomize.transformers.images import ImageRule
from postrender.yamltree import tree
from postrender.yamltree.types import Map, Path


def extract_image_entries(pairs: list[tuple[Map, Map]]) -> tuple[list[Map], list[Map]]:
    """Return `images` entries for the (old, new) objects in `pairs`, and each new object without those changes.

    `pairs` must have every object that the entries will see. An added object has an empty `old`.
    """
    if all(old is new or _list_images(old) == _list_images(new) for old, new in pairs):
        return [], [new for _, new in pairs]
    uses = [(index, *use) for index, (old, new) in enumerate(pairs) for use in _iter_image_pairs(old, new)]
    changes = dict.fromkeys((old, new) for _, _, old, new in uses if old != new and old)
    images = {image for use in uses for image in use[2:]}
    entries, roots = [], [new for _, new in pairs]
    for old_image, new_image in changes:
        entry = _create_entry(old_image, new_image)
        rule = ImageRule(NO_ORIGIN, entry)
        matched_images = set(rule.select_images(images))
        affected = [use for use in uses if use[2] in matched_images or use[3] in matched_images]
        if rule.rewrite_image(old_image) == new_image and {use[2:] for use in affected} == {(old_image, new_image)}:
            entries.append(entry)
            for index, path, _, _ in affected:
                roots[index] = tree.set_path(roots[index], path, old_image)
    return entries, roots


def _list_images(root: Map) -> list[str]:
    return [image for _, image in find_container_images(root)]


def _iter_image_pairs(old: Map, new: Map) -> Iterator[tuple[Path, str, str]]:
    """Yield the path of each image in `new`, its container's image in `old` or "", and the image."""
    for path, image in find_container_images(new):
        old_items, items = tree.get_path(old, path[:-2]), tree.get_path(new, path[:-2])
        is_paired = path[-1] == "image" and isinstance(old_items, list)
        index = align_items(old_items, items).get(int(path[-2])) if is_paired else None
        yield path, "" if index is None else tree.get_text(old_items[index], "image"), image


def _create_entry(old_image: str, new_image: str) -> Map:
    (name, old_tag, old_digest), (new_name, tag, digest) = map(reference.split_reference, (old_image, new_image))
    entry: Map = {"name": name} | ({"newName": new_name} if new_name != name else {})
    if (tag, digest) != (old_tag, old_digest):
        entry |= {key: value for key, value in (("newTag", tag), ("digest", digest)) if value}
        # Without this, a chart with a later version would be downgraded.
        entry["expect"] = [{"digest": old_digest} if old_digest and not old_tag else {"tag": old_tag}]
    return entry
