"""The record of a `preserve` entry, which each selected resource keeps until the end of the run."""

from typing import NamedTuple

from postrender.core.origin import Origin


class PreserveRule(NamedTuple):
    origin: Origin
    segments_by_path: dict[str, list[str]]
    optional: bool
