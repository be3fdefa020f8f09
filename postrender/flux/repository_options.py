"""The options for reading a Flux repository."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

lazy from postrender.config.settings import Settings
lazy from postrender.flux.object_index import FluxObjectIndex
lazy from postrender.manifest.resource import Resource


@dataclass(eq=False)
class RepositoryOptions:
    """Most fields are the command-line option of that name."""

    paths: list[str]
    settings: Settings
    sources: Mapping[str, str]
    stand_ins: bool = False
    namespace: str = ""
    input_resources: Sequence[Resource] = ()
    """The objects from stdin."""
    on_progress: Callable[[str], None] = lambda _: None
    base_objects: FluxObjectIndex | None = None
    """The objects of the base revision. One that this revision removes gets no stand-ins."""
    worker_count: int = 1
    """The maximum number of worker processes. More than one forks, which a library call must not."""
