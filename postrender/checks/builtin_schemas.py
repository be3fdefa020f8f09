"""The reader of the built-in kinds' schemas in data/, which has a file for each Kubernetes version.

The first file is complete, and each later file has only the lines that changed. A file consists of blocks: `kinds`,
with a line `API_VERSION KIND: TYPE` for each kind, and one for each named type, with a line `FIELD: TYPE` for each
field. `!` follows a required field, and the type `-` marks a removal.

A type is another type's name, a scalar such as `int32` or `quantity`, an enum `(A|B)`, a map `{}TYPE`, or a list
`[KEYS]TYPE`. The keys are those that no two items may share: none, `=` for the items themselves, or fields with
commas between them. In a later file, `+` after the keys marks a list that a strategic merge patch merges.
"""

import os
from functools import cache

lazy from postrender.core.kube_version import KubeVersion

VERSIONS: tuple[KubeVersion, ...] = ((1, 34), (1, 35), (1, 36), (1, 37), (1, 38))
KINDS_BLOCK = "kinds"
REMOVED = "-"


def get_data_path(version: KubeVersion) -> str:
    return f"{os.path.dirname(__file__)}/data/kubernetes-{version[0]}.{version[1]}.txt"


def parse_block(block: str) -> dict[str, str]:
    return dict(line.partition(": ")[::2] for line in block.rstrip().split("\n  ")[1:])


@cache
def _read_file(version: KubeVersion) -> bytes:
    with open(get_data_path(version), "rb", buffering=0) as file:
        return file.read()


def _find_block(name: str, version: KubeVersion) -> str:
    """Return the text of the block `name` in the file of `version`, or "" if there is none."""
    data = _read_file(version)
    if (start := data.find(f"\n{name}:\n".encode())) < 0:
        return ""
    end = data.find(b"\n\n", start)
    return data[start : end if end > 0 else None].decode()


def is_field_name(name: str) -> bool:
    """Return True if a built-in type has a field `name`."""
    return any(f"\n  {name}{suffix}".encode() in _read_file(VERSIONS[0]) for suffix in (": ", "!: "))


@cache
def get_block(name: str, version: KubeVersion | None) -> dict[str, str]:
    """Return the lines of the block `name` in `version`, or if `version` is None, those of all versions together.

    A `version` outside `VERSIONS` stands for the nearest one.
    """
    lines: dict[str, str] = {}
    for file_version in VERSIONS:
        if version and file_version > max(version, VERSIONS[0]):
            break
        for key, value in parse_block(_find_block(name, file_version)).items():
            if value != REMOVED:
                lines[key] = value
            elif version:
                del lines[key]
    return lines
