"""Building many kustomizations in one call, with each shared base parsed once."""

from collections.abc import Callable
from contextlib import closing
lazy from copy import copy

from postrender.concurrency.process_pool import iter_parallel_results
from postrender.config.settings import Settings
from postrender.core.errors import PostrenderError, UsageError
from postrender.engine import pipeline
from postrender.manifest import stream
lazy from postrender.config.reader import ParseCache
lazy from postrender.tools.urls import redact_url

# Adjacent overlays share the most files, so clearing the whole cache costs little.
_MAX_CACHED_FILES = 2000


def build_locations(
    locations: list[str], settings: Settings, worker_count: int = 1, on_progress: Callable[[int], None] = lambda _: None
) -> str:
    """Return the YAML of all `locations` in order, or raise one error that names every location that fails."""
    cache: ParseCache = {}

    def build_or_get_error(location: str) -> str | PostrenderError:
        if len(cache) > _MAX_CACHED_FILES:
            cache.clear()
        try:
            return pipeline.build_location(location, settings, cache).to_yaml()
        except PostrenderError as error:
            # The copy has no traceback, which would keep the whole build in memory.
            return copy(error)

    results = []
    with closing(iter_parallel_results(build_or_get_error, locations, worker_count)) as pending_results:
        for result in pending_results:
            results.append(result)
            on_progress(len(results))
    errors = []
    for location, result in zip(locations, results, strict=True):
        if isinstance(result, PostrenderError):
            if isinstance(result, UsageError) or len(locations) == 1:
                raise result
            errors.append(result.add_context(redact_url(location)))
    if errors:
        raise PostrenderError.from_diagnostics(
            [diagnostic for error in errors for diagnostic in error.diagnostics],
            "\n".join([f"{len(errors)} of {len(locations)} builds failed:", *map(str, errors)]),
        )
    return stream.join_streams(map(str, results))
