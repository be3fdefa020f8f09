"""The source of objects for `--objects` and `--from-cluster`."""

import re
from collections.abc import Sequence

from postrender.manifest.files import OBJECT_KIND_PATTERN, parse_objects, read_object_files
from postrender.manifest.object_lookup import ObjectIndex, ObjectSource
lazy from postrender.cluster.live_objects import LiveObjects
lazy from postrender.config.decryption import Decryptor
lazy from postrender.tools.cluster_target import Cluster


class ObjectFiles(ObjectIndex):
    """The objects in the files `texts`. A file with no ConfigMap, Secret or CRD is parsed only on demand.

    With `decryptor`, every encrypted file is decrypted at once, so that each build knows the values to redact.
    """

    def __init__(self, texts: dict[str, str], fallback: ObjectSource | None, decryptor: Decryptor | None) -> None:
        pattern = rf"{OBJECT_KIND_PATTERN}|ENC\[" if decryptor else OBJECT_KIND_PATTERN
        resources = parse_objects(texts, pattern)
        super().__init__(decryptor.decrypt_resources(resources) if decryptor else resources, fallback)
        self._unparsed_texts = {file: text for file, text in texts.items() if not re.search(pattern, text)}

    def load_kind(self, kind: str) -> None:
        """Add the objects of each remaining file that mentions `kind`."""
        files = [file for file, text in self._unparsed_texts.items() if kind in text]
        for resource in parse_objects({file: self._unparsed_texts[file] for file in files}, pattern=""):
            self.add(resource, resource.id.name, resource.id.namespace)
        for file in files:
            del self._unparsed_texts[file]


def create_object_source(
    paths: Sequence[str], cluster: Cluster | None, decryptor: Decryptor | None = None
) -> ObjectSource | None:
    """Return a source that searches the files at `paths`, then `cluster`; None if there is neither."""
    live_objects = LiveObjects(cluster) if cluster else None
    if not paths:
        return live_objects
    return ObjectFiles(read_object_files(paths), live_objects, decryptor)
