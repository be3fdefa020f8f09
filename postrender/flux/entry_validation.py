"""Failing the YAML files of an entry directory that have content but no object, as Flux's build of it does."""

import os

from postrender.config.dialect import Dialect
from postrender.config.flux_objects import is_flux_kustomization
from postrender.config.resource_files import read_resources
from postrender.core.errors import PostrenderError
from postrender.flux.entry_discovery import ManifestFile
from postrender.manifest.stream import parse_stream_documents
from postrender.sources.checkout import Checkout
from postrender.vfs.filesystem import is_within
from postrender.yamltree import tree


def validate_entry_files(files: list[ManifestFile], checkout: Checkout, paths: list[str]) -> None:
    """Set the error of each of `files` under `paths` that discovery skipped, and that Flux would refuse.

    A directory with a Flux Kustomization directly in it is what Flux builds, so it may have only manifests. Another
    directory may also have data, such as a chart's values, and the repository's root may have any file.
    """
    cluster_directories = {
        os.path.dirname(file.path) for file in files if any(is_flux_kustomization(item.root) for item in file.resources)
    }
    for directory in map(checkout.resolve_path, paths):
        is_cluster_entry = directory in cluster_directories
        for file in files if is_cluster_entry or directory != checkout.root_directory else ():
            is_skipped = not (file.resources or file.error or file.kustomization_directory)
            if is_skipped and file.path.endswith((".yaml", ".yml")) and is_within(file.path, directory):
                file.error = _find_content_error(checkout, os.path.relpath(file.path), allows_data=not is_cluster_entry)
                file.is_needed |= is_cluster_entry


def _find_content_error(checkout: Checkout, path: str, allows_data: bool) -> str:
    try:
        text = checkout.read_text(path)
        roots = (document.root for document in parse_stream_documents(text, path))
        if not (allows_data and all(isinstance(root, tree.COLLECTIONS) for root in roots)):
            read_resources(text, path, dialect=Dialect.FLUX)
    except PostrenderError as error:
        return str(error)
    return ""
