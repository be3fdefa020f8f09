"""The interfaces between a build and its transformers. Only the type checker imports this module."""

from collections.abc import Iterable
from typing import Protocol

from postrender.config.plan import Entry
from postrender.core.origin import Origin
from postrender.kustomize.build_context import BuildContext
from postrender.kustomize.resource_set import ResourceSet


class Step(Protocol):
    """One transformation, with all of its parameters."""

    @property
    def origin(self) -> Origin | None:
        """The entry to name in an error. None if the step covers several entries, and adds their origins itself."""

    def apply(self, resources: ResourceSet, context: BuildContext) -> None: ...


class Transformer(Protocol):
    """A module in transformers/."""

    def create_steps(self, field: str, entries: list[Entry]) -> Iterable[Step]: ...
