"""The images in the keys of a Secret. Their text must not reach any output, so they are reported by key only."""

from postrender.image import classifier
from postrender.image.classifier import IMAGE_LIST, SECRET, SINGLE_IMAGE
from postrender.image.occurrences import ImageOccurrence, Span
from postrender.image.siblings import Setting, find_sibling_images
from postrender.manifest.secrets import decode_secret_value
from postrender.yamltree import tree
lazy from postrender.yamltree.types import Map, Path


def find_secret_images(secret: Map, path: Path) -> list[ImageOccurrence]:
    """Return the images under the keys of `secret` that are named for an image. `path` is that of `secret`.

    SOPS ciphertext is not a valid reference, so it gives no image.
    """
    settings = {}
    # `stringData` overrides `data`.
    for field, decode in (("data", decode_secret_value), ("stringData", tree.get_text)):
        for key, value in tree.get_map(secret, field).items():
            value_path = (*path, field, key)
            settings[key] = Setting(key, value_path, Span(value_path, decode(value).strip()))
    images = []
    for occurrence, parts in list(find_sibling_images(settings.values())):
        images.append((occurrence.path, occurrence.image))
        for part in parts:
            del settings[part.name]
    for key, setting in settings.items():
        if (name_class := classifier.classify_field_name(key)) in (SINGLE_IMAGE, IMAGE_LIST):
            text = setting.span.text
            images += [
                (setting.path, text[start:end]) for start, end, _ in classifier.find_images_in_list(text, name_class)
            ]
    return [ImageOccurrence(image_path, Span(image_path, image), SECRET) for image_path, image in images]
