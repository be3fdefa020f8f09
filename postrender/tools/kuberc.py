"""Isolation of kubectl from the user's kuberc, whose `defaults` and `aliases` change what a command does."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

from postrender.core.errors import ConfigError
lazy from postrender.core.file_io import read_text
lazy from postrender.yamltree import tree
lazy from postrender.yamltree.emit import emit_yaml
lazy from postrender.yamltree.parse import parse_file

_PREFERENCE_FIELDS = ("defaults", "overrides", "aliases")


@contextmanager
def isolate_kuberc() -> Iterator[str]:
    """Yield a value for `KUBERC` that disables the preferences and retains the policy for credential plugins."""
    path = os.environ.get("KUBERC") or os.path.expanduser("~/.kube/kuberc")
    text = read_text(path) if path != "off" and os.path.isfile(path) else ""
    if "credentialPlugin" not in text:
        yield "off"
        return
    with tempfile.NamedTemporaryFile("w", encoding="utf-8", prefix="postrender-kuberc-") as file:
        for document in parse_file(text, path):
            if not isinstance(document, dict):
                raise ConfigError(f"{path}: a kuberc must be a mapping, not {tree.describe_type(document)}")
            policy = {key: value for key, value in document.items() if key not in _PREFERENCE_FIELDS}
            file.write(f"---\n{emit_yaml(policy)}")
        file.flush()
        yield file.name
