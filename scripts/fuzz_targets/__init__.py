"""The functions that `scripts.fuzz` calls. Each takes one text, and may raise only PostrenderError."""

import contextlib
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from postrender import PostrenderError

type Target = Callable[[str], None]

TARGETS: dict[str, tuple[Target, list[str]]] = {}
"""Each target with its seeds, by its name without the prefix `fuzz_`."""
SECRET = "Zq8vXw3kPm"
"""A value that no message may contain."""
_DIRECTORY = tempfile.TemporaryDirectory(prefix="postrender-fuzz-")
POD = """kind: Pod
metadata: {name: a, labels: {a: b, n: "1"}}
spec: {containers: [{name: a, image: x, args: [b]}], text: "a: [1, {b: c}] # d", json: '{"a": [1]}'}
"""


def register_target(*seeds: str) -> Callable[[Target], Target]:
    def register(target: Target) -> Target:
        TARGETS[target.__name__.removeprefix("fuzz_")] = target, list(seeds)
        return target

    return register


@contextlib.contextmanager
def suppress_errors() -> Iterator[None]:
    """Suppress a PostrenderError, unless its message contains `SECRET`."""
    try:
        yield
    except PostrenderError as error:
        assert SECRET not in str(error), error


def write_file(name: str, text: str) -> Path:
    """Write `text` to the relative path `name` in a temporary directory, and return the file's path."""
    path = Path(_DIRECTORY.name, name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())
    return path
