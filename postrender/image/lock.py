"""The file format of the image lock."""

from postrender.core.errors import ConfigError
from postrender.image import reference
from postrender.yamltree import tree
from postrender.yamltree.emit import emit_yaml
from postrender.yamltree.parse import parse_file
lazy from postrender.core.origin import Origin

VERSION = 1
_INVALID_LOCK_ADVICE = "restore it, or delete it and run `postrender images --lock`"


def get_lock_key(name: str, tag: str) -> str:
    return f"{reference.canonicalize_name(name)}:{tag or 'latest'}"


def parse_lock(text: str, source: str) -> dict[str, str]:
    """Return the digests in the lock `text`, by lock key. Errors name the file `source`."""
    documents = parse_file(text, source, records_lines=True)
    version = tree.get_text(documents[0], "version") if len(documents) == 1 else ""
    if version.isdecimal() and int(version) > VERSION:
        raise ConfigError(
            f"{source} has version {version}, and this postrender reads {VERSION}; upgrade it"
        ).set_location(source)
    if version != str(VERSION) or set(documents[0]) != {"version", "images"}:
        raise ConfigError(
            f"{source} is not an image lock, which has `version: {VERSION}` and `images`; {_INVALID_LOCK_ADVICE}"
        ).set_location(source)
    images = documents[0]["images"] or {}
    if not isinstance(images, dict):
        raise ConfigError(f"{source}: `images` must map each image to its digest; {_INVALID_LOCK_ADVICE}").set_location(
            source
        )
    for image, digest in images.items():
        if not reference.is_valid_reference(image) or not reference.is_digest(str(digest)):
            line = getattr(images, "lines", {}).get(image, 1)
            raise ConfigError(f"{source}:{line}: expected `IMAGE: sha256:...`; {_INVALID_LOCK_ADVICE}").set_location(
                Origin(source, line)
            )
    return {get_lock_key(*reference.split_reference(image)[:2]): str(digest) for image, digest in images.items()}


def format_lock(digests: dict[str, str]) -> str:
    return emit_yaml({"version": VERSION, "images": dict(sorted(digests.items()))})
