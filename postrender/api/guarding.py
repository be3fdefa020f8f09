"""`guard`, the library's form of `postrender guard`."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
lazy from typing import Unpack

from postrender.api.builds import Options, StrPath, create_settings, parse_manifests
from postrender.api.warning_options import accept_warning_options
from postrender.authoring.config_files import write_changes
from postrender.authoring.guard import guard_configs
from postrender.config import discovery
from postrender.config.pipe_through import PipeThrough
from postrender.core.errors import UsageError


@dataclass(frozen=True)
class Guarded:
    """The result of `guard`."""

    files: dict[str, str]
    """The new text of each file that changes, by its path."""
    diff: str
    """The changes as a unified diff."""
    unguarded: list[str]
    """One message for each thing that cannot be guarded, which names its entry."""


@accept_warning_options
def guard(
    manifests: str | bytes,
    config: StrPath | Sequence[StrPath | PipeThrough],
    *,
    write: bool = False,
    **options: Unpack[Options],
) -> Guarded:
    """Guard the config in the file or directory `config`, or a list of these, against changes to `manifests`.

    The files are changed only with `write`.
    """
    sources = [config] if isinstance(config, (str, os.PathLike)) or not isinstance(config, Sequence) else config
    paths = [source for source in sources if not isinstance(source, PipeThrough)]
    if not paths or not all(isinstance(path, (str, os.PathLike)) and "\n" not in os.fspath(path) for path in paths):
        raise UsageError("`config` must be the path of a file or a directory, because `guard` edits files")
    settings = create_settings(options)
    configs = discovery.load_configs(
        [source if isinstance(source, PipeThrough) else os.fspath(source) for source in sources], settings.is_restricted
    )
    changes, unguarded = guard_configs(parse_manifests(manifests, settings.stdin_as), configs, settings)
    if write:
        write_changes(changes)
    files = {change.display_path: change.new_text for change in changes}
    return Guarded(files, "".join(change.format_diff() for change in changes), unguarded)
