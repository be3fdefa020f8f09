"""The credentials inside a file that a Secret contains, which a chart may also write elsewhere."""

from collections.abc import Iterator

from postrender.manifest.credentials import find_assignments, is_credential_name, is_placeholder
from postrender.patch.stable_path import open_collection
from postrender.yamltree.types import Node


def find_file_credentials(text: str) -> list[str]:
    """Return the values in `text`, one value of a Secret, that are named for a credential or are part of a URL."""
    credentials = list(_iter_credentials(open_collection({}, (), text) if ":" in text else None))
    credentials += [text[start:end] for name, start, end in find_assignments(text) if is_credential_name(name, True)]
    return [item for item in credentials if not is_placeholder(item)]


def _iter_credentials(node: Node, key: str = "") -> Iterator[str]:
    """Yield the strings in `node`, the content of a file in a Secret, whose keys are named for a credential."""
    if isinstance(node, dict):
        for name, value in node.items():
            yield from _iter_credentials(value, name)
    elif isinstance(node, list):
        for item in node:
            yield from _iter_credentials(item, key)
    elif isinstance(node, str) and is_credential_name(key, is_in_secret=True):
        yield node
