"""`check`, the library's form of `postrender check`."""

import os
from collections.abc import Sequence
lazy from typing import Unpack

from postrender.api.builds import StrPath
from postrender.api.repositories import FluxOptions, create_repository_options
from postrender.api.warning_options import accept_warning_options
from postrender.core.errors import UsageError
from postrender.lint.findings import CheckResult
from postrender.lint.options import CheckOptions
from postrender.lint.run import check_inputs
from postrender.manifest import stream


@accept_warning_options
def check(
    source: StrPath | bytes,
    *other_sources: StrPath | bytes,
    schemas: StrPath | Sequence[StrPath] = (),
    no_render: bool = False,
    no_charts: bool = False,
    api_versions: Sequence[str] = (),
    **options: Unpack[FluxOptions],
) -> CheckResult:
    """Validate the objects of each source: a path, or manifests as bytes or as text of more than one line.

    A violation raises no error; see `CheckResult.is_valid`.
    """
    if options.get("no_validate"):
        raise UsageError("`check` does not take no_validate")
    paths, resources = [], []
    for item in (source, *other_sources):
        if isinstance(item, bytes) or (isinstance(item, str) and "\n" in item):
            resources += stream.parse_stream(item, "manifests", records_lines=True).resources
        else:
            paths.append(item)
    repository_options = create_repository_options(paths, options)
    check_options = CheckOptions(
        repository_options.settings,
        schemas=[os.fspath(item) for item in ([schemas] if isinstance(schemas, (str, os.PathLike)) else schemas)],
        no_render=no_render,
        no_charts=no_charts,
        sources=repository_options.sources,
        api_versions=api_versions,
        namespace=repository_options.namespace,
    )
    return check_inputs(repository_options.paths, resources, check_options)
