"""Warnings for the nested clones and uninitialized submodules that a repository's result may depend on."""

import os
import re
from collections.abc import Iterable

from postrender.sources.checkout import Checkout
from postrender.vfs.file_tree import normalize_source_path
from postrender.vfs.filesystem import is_within

_EXCLUDED_MESSAGE = "is not read: it is a submodule, and the root GitRepository does not set `recurseSubmodules: true`"
_UNKNOWN_SETTING_MESSAGE = (
    "is a submodule, which Flux reads only with `recurseSubmodules: true`; that setting is assumed, "
    "as no manifest declares the root GitRepository"
)


def has_unread_directories(checkout: Checkout) -> bool:
    """Return True if `checkout` has a submodule or a nested clone, whose files Flux may omit."""
    return bool(
        checkout.root_directory and (checkout.submodule_paths or checkout.working_tree.list_unread_directories())
    )


def list_unread_directory_warnings(
    checkout: Checkout,
    entry_paths: list[str],
    source_targets: Iterable[str],
    source_paths: list[str],
    errors: str,
    has_submodules: bool | None,
) -> list[str]:
    """Return a warning for each unread directory that overlaps `entry_paths` or `source_paths`, or that `errors` name.

    `source_paths` are relative to the root of `checkout`. `source_targets` are the values of --source.
    `has_submodules` is the root source's `recurseSubmodules`, or None if that is unknown.
    """
    reasons = checkout.working_tree.list_unread_directories()
    messages = {directory: f"is not read: {reason}" for directory, reason in reasons.items()}
    if has_submodules is None:
        messages = dict.fromkeys(checkout.submodule_paths, _UNKNOWN_SETTING_MESSAGE) | messages
    excluded_paths = checkout.submodule_paths if has_submodules is False else set()
    if not (messages := messages | dict.fromkeys(excluded_paths, _EXCLUDED_MESSAGE)):
        return []
    entry_paths = list(map(checkout.resolve_path, entry_paths))
    used_paths = entry_paths + [
        os.path.normpath(f"{checkout.root_directory}/{normalize_source_path(path)}") for path in source_paths
    ]
    # A nested clone is read from disk if the command line names it.
    explicit_paths = [*entry_paths, *map(os.path.realpath, source_targets)]
    return [
        f"{os.path.relpath(directory)} {message}"
        for directory, message in sorted(messages.items())
        if not any(is_within(path, directory) and os.path.exists(f"{directory}/.git") for path in explicit_paths)
        and (
            any(is_within(path, directory) for path in used_paths)
            # The result is complete if Flux also omits this subdirectory.
            or (directory not in excluded_paths and any(is_within(directory, path) for path in used_paths))
            or re.search(rf"(?<![\w-]){re.escape(os.path.basename(directory))}(?![\w-])", errors)
        )
    ]
