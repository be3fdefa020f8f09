"""Manifests in files and directories."""

import os
import re
from collections.abc import Callable, Iterable, Iterator

from postrender.core.errors import FileAccessError, InputError
from postrender.core.file_io import KUSTOMIZATION_NAMES, read_text
from postrender.manifest import stream
from postrender.manifest.resource import Resource
from postrender.yamltree.tree import get

OBJECT_KIND_PATTERN = r"""kind["']?\s*:\s*["']?(?:ConfigMap|Secret|CustomResourceDefinition|ENC(?=\[))\b"""
_SUFFIXES = (".yaml", ".yml", ".json")


def is_manifest_name(name: str) -> bool:
    return name.lower().endswith(_SUFFIXES) and not name.startswith(".") and name != "postrender.yaml"


def is_kustomization_file(path: str, read: Callable[[str], str] = read_text) -> bool:
    """Return True if `path` is a kustomization file, and not Flux's Kustomization objects under the same name."""
    has_kustomization_name = os.path.basename(path) in KUSTOMIZATION_NAMES
    return has_kustomization_name and not re.search(r"(?m)^apiVersion: *.?kustomize\.toolkit\.fluxcd\.io", read(path))


def parse_resources(data: str | bytes, source: str) -> list[Resource]:
    return stream.parse_stream(data, source).resources


def read_manifests(
    paths: Iterable[str], parse: Callable[[str, str], list[Resource]] = parse_resources
) -> list[Resource]:
    """Return every object in `paths`. Directories are searched recursively for YAML and JSON files.

    `parse(text, path)` returns the objects of one file.
    """
    resources = []
    for file in _expand_paths(paths):
        if is_kustomization_file(file):
            raise InputError(f"{file} is a kustomization; use the output of `postrender build` on its directory")
        resources += parse(read_text(file), file)
    return resources


def read_render(path: str) -> list[Resource]:
    """Return the objects in the file or directory `path`. An empty directory is a render with no objects."""
    return [] if os.path.isdir(path) and not os.listdir(path) else read_manifests([path])


def read_object_files(paths: Iterable[str]) -> dict[str, str]:
    """Return the text of each file in `paths` that is not a kustomization."""
    return {file: read_text(file) for file in _expand_paths(paths) if not is_kustomization_file(file)}


def parse_objects(texts: dict[str, str], pattern: str = OBJECT_KIND_PATTERN) -> list[Resource]:
    """Return the objects in the files `texts`, parsed as Flux does.

    Files with no match for `pattern` or with no objects, such as a chart's values, are skipped.
    """
    relevant_files = (file for file, text in texts.items() if re.search(pattern, text) and contains_objects(text, file))
    return [
        resource
        for file in relevant_files
        for resource in stream.parse_stream(texts[file], file, as_kustomize=True).resources
    ]


def contains_objects(text: str, source: str) -> bool:
    return any(get(document.root, "kind") for document in stream.parse_stream_documents(text, source))


def walk_directory(root_directory: str) -> Iterator[tuple[str, list[str], list[str]]]:
    """Yield as `os.walk` does, sorted and without hidden directories. A symlinked directory is visited once."""

    def raise_read_error(error: OSError) -> None:
        raise FileAccessError(f"cannot read the directory {error.filename}: {error.strerror}")

    visited_paths = set()
    for directory, subdirectories, names in os.walk(root_directory, onerror=raise_read_error, followlinks=True):
        real_path = os.path.realpath(directory)
        subdirectories[:] = (
            [] if real_path in visited_paths else sorted(name for name in subdirectories if not name.startswith("."))
        )
        if real_path not in visited_paths:
            visited_paths.add(real_path)
            yield directory, subdirectories, sorted(names)


def _expand_paths(paths: Iterable[str]) -> list[str]:
    files = []
    for path in paths:
        matching_files = [path]
        if os.path.isdir(path):
            matching_files = [
                os.path.join(directory, name)
                for directory, _, names in walk_directory(path)
                for name in names
                if is_manifest_name(name)
            ]
        if not matching_files:
            raise InputError(f"{path} contains no {', '.join(_SUFFIXES)} file")
        files += matching_files
    return files
