"""Building kustomizations for `postrender build`, with a progress line."""

import os

from postrender.cli.streams import show_progress
from postrender.config.settings import Settings
from postrender.engine import pipeline
from postrender.manifest import stream
from postrender.manifest.resource import Resource
lazy from postrender.engine.batch import build_locations


def build_to_chunks(locations: list[str], settings: Settings) -> list[str]:
    """Build `locations`, and return the output as consecutive pieces of text."""
    return (
        [_build_in_parallel(locations, settings)]
        if locations[1:]
        else _build_single_location(locations, settings).to_chunks()
    )


def build_resources(locations: list[str], settings: Settings) -> list[Resource]:
    if locations[1:]:  # The worker processes return only text.
        return stream.parse_stream(_build_in_parallel(locations, settings), "the output").resources
    return _build_single_location(locations, settings).resources


def _build_single_location(locations: list[str], settings: Settings) -> pipeline.BuildResult:
    return pipeline.build_location(locations[0] if locations else ".", settings)


def _build_in_parallel(locations: list[str], settings: Settings) -> str:
    worker_count = os.process_cpu_count() or 1
    try:
        return build_locations(
            locations,
            settings,
            1 if settings.decryptor else worker_count,  # Each worker process would decrypt a shared file again.
            lambda built_count: show_progress(f"built {built_count} of {len(locations)}"),
        )
    finally:
        show_progress("")
