"""The kustomization that --patch, --image and --mirror generate. It is parsed data, and is never serialized."""

from postrender.config.plan import Entry, Kustomization
from postrender.config.reader import ConfigReader
from postrender.core.errors import UsageError
from postrender.core.origin import Origin
from postrender.image import reference
from postrender.vfs.directory import Directory
lazy from postrender.config.settings import Settings
lazy from postrender.config.substitution import Substitution
lazy from postrender.yamltree.types import Map


def generate_entries(
    settings: Settings, root: Kustomization, substitution: Substitution | None
) -> dict[str, list[Entry]]:
    """Return the entries for `settings`, by field. They use `substitution`, and may read any file on disk."""
    reader = ConfigReader(Directory.from_disk("", restricted=False), substitution, {}, decryptor=root.reader.decryptor)
    owner = Kustomization(root.config, {}, reader, {}, openapi=root.openapi)
    return {
        "patches": [Entry({"path": path}, Origin(entry=f"--patch {path}"), owner) for path in settings.patches],
        "images": [
            Entry(_parse_image_option(text), Origin(entry=f"--image {text}"), owner) for text in settings.images
        ],
        "mirrors": [
            Entry(_parse_mirror_option(text), Origin(entry=f"--mirror {text}"), owner) for text in settings.mirrors
        ],
    }


def _parse_image_option(text: str) -> Map:
    name, equals, replacement = text.partition("=")
    new_name, tag, digest = reference.split_reference(replacement if equals else text)
    if not name or not (tag or digest or (equals and new_name)):
        raise UsageError(f"--image takes NAME=NEW:TAG, NAME=NEW, NAME:TAG or NAME@DIGEST, not {text!r}")
    entry = {"name": name if equals else new_name, "newName": new_name, "newTag": tag, "digest": digest}
    return {key: value for key, value in entry.items() if value != "*"}


def _parse_mirror_option(text: str) -> Map:
    source, _, destination = text.partition("=")
    if not source or not destination:
        raise UsageError(f"--mirror takes FROM=TO, not {text!r}")
    return {"from": source, "to": destination}
