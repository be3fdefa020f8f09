"""Finding and parsing the configs that a path, a text or Python data specifies."""

import os
lazy from collections.abc import Sequence

from postrender.config.raw_config import POSTRENDER_CONFIG_NAME, RawConfig, create_raw_config
from postrender.core.errors import ConfigError
from postrender.core.file_io import decode_text, read_bytes
from postrender.core.origin import Origin
from postrender.vfs.directory import Directory
from postrender.yamltree import tree
from postrender.yamltree.parse import parse_file
lazy from postrender.config.flux_objects import parse_flux_configs
lazy from postrender.config.pipe_through import PipeThrough
lazy from postrender.yamltree.types import Node


def find_config_file(directory_path: str) -> str | None:
    """Return the path of postrender.yaml in `directory_path`, or else of the kustomization file, or None."""
    directory = Directory.from_disk(directory_path)
    name = POSTRENDER_CONFIG_NAME if directory.is_file(POSTRENDER_CONFIG_NAME) else directory.find_kustomization_name()
    return name and os.path.normpath(os.path.join(directory_path, name))


def load_configs_at(path: str, restricted: bool, is_discovered: bool = False) -> list[RawConfig]:
    """Return the configs in the file or directory `path`. A HelmRelease yields several, which run in order.

    `restricted` confines their files to their directory. For `is_discovered`, see `RawConfig`.
    """
    file = find_config_file(path) if os.path.isdir(path) else path
    if file is None:
        raise ConfigError(f"{path} contains no {POSTRENDER_CONFIG_NAME} or kustomization.yaml").set_location(path)
    return parse_config_file(read_bytes(file, file, ConfigError), file, restricted, is_discovered)


def parse_config_file(content: str | bytes, path: str, restricted: bool, is_discovered: bool) -> list[RawConfig]:
    """Return the configs that the file `path` has if its content is `content`."""
    documents = parse_file(decode_text(content, path), path, records_lines=True)
    return _parse_documents(documents, path, Directory.from_disk(os.path.dirname(path), restricted), is_discovered)


def load_configs(sources: Sequence[str | PipeThrough], restricted: bool) -> list[RawConfig]:
    """Return the configs for `sources`, which are paths and commands, in order."""
    return [
        config
        for source in sources
        for config in (load_configs_at(source, restricted) if isinstance(source, str) else [source.create_config()])
    ]


def load_default_configs(restricted: bool) -> list[RawConfig]:
    """Return the configs at $POSTRENDER_CONFIG, or else those in the current directory, if any."""
    if path := os.environ.get("POSTRENDER_CONFIG"):
        return load_configs_at(path, restricted)
    file = find_config_file(".")
    return load_configs_at(file, restricted, is_discovered=file != POSTRENDER_CONFIG_NAME) if file else []


def parse_config_data(data: object, directory: Directory | None = None) -> list[RawConfig]:
    return _parse_documents([tree.from_python(data)], "config", directory)


def parse_config_text(text: str, directory: Directory | None = None) -> list[RawConfig]:
    return _parse_documents(parse_file(text, "config", records_lines=True), "config", directory)


def _parse_documents(
    documents: list[Node], source: str, directory: Directory | None, is_discovered: bool = False
) -> list[RawConfig]:
    if any(map(is_flux_config, documents)):
        return parse_flux_configs(documents, Origin(source))
    return [create_raw_config(documents, source, directory, is_discovered)]


def is_flux_config(document: Node) -> bool:
    """Return True for a Flux object or a `postRenderers` fragment. A list of JSON patch operations is neither."""
    if isinstance(document, list):
        return not any(tree.get(item, "op") for item in document)
    return isinstance(document, dict) and (
        "postRenderers" in document
        or "postRenderers" in tree.get_map(document, "spec")
        or document.get("kind") == "HelmRelease"
        or ".toolkit.fluxcd.io/" in tree.get_text(document, "apiVersion")
    )
