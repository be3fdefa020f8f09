"""`preserve`: the paths that keep their live values. The step only selects objects; see kustomize/preservation.py."""

from collections.abc import Iterator

from postrender.config.plan import Entry
from postrender.core.errors import ConfigError, PostrenderError
from postrender.core.origin import Origin
from postrender.kustomize.build_context import BuildContext
from postrender.kustomize.resource_set import ResourceSet
from postrender.manifest.preserve_rule import PreserveRule
from postrender.match.selector import Selector, remove_excluded
from postrender.patch.pointer import split_pointer
from postrender.yamltree.types import Map


def create_steps(field: str, entries: list[Entry]) -> Iterator[PreserveStep]:
    for entry in entries:
        try:
            step = PreserveStep(entry.origin, entry.value)
        except PostrenderError as error:
            raise error.add_context(entry.origin) from None
        yield step


class PreserveStep:
    def __init__(self, origin: Origin, entry: Map) -> None:
        self.origin = origin
        segments_by_path = {path: _parse_path(path) for path in entry["paths"]}
        self._rule = PreserveRule(origin, segments_by_path, entry.get("optional", False))
        self._target: Map = entry["target"]
        self._exclude: list[Map] = entry.get("exclude", [])
        if not segments_by_path:
            raise ConfigError("`paths` is empty; list a path, such as data.password")

    def apply(self, resources: ResourceSet, context: BuildContext) -> None:
        targets = resources.select(Selector(self._target))
        for resource in remove_excluded(targets, self._exclude):
            resource.preserved_by += (self._rule,)
        if targets:
            context.matches.record_match(self.origin)
        elif not self._rule.optional:
            context.matches.record_unmatched(self.origin, (self._target, iter(resources)))


def _parse_path(path: str) -> list[str]:
    match segments := split_pointer(path):
        case ["metadata", "labels" | "annotations", *_]:
            pass
        case [] | ["apiVersion" | "kind" | "metadata" | "status", *_]:
            raise ConfigError(
                f"the path {path!r} cannot be preserved: it identifies the object, or the API server sets it"
            )
    return segments
