"""The record of which config entries matched a resource or an image, and which matched nothing."""

lazy from collections.abc import Iterable

lazy from postrender.core.origin import Origin
lazy from postrender.manifest.resource import Resource
lazy from postrender.yamltree.types import Map, Node

type UnmatchedEntry = tuple[Map | str, Iterable[Resource | str]]
"""An entry's selector and its candidates: a target and resources, or an image name and images.

The candidates may be an iterator, because a message reads those of its first entries only.
"""


class MismatchMessage(str):
    """The complete description of what did not match, in place of an unmatched entry's selector."""


class MatchTracker:
    def __init__(self) -> None:
        self.matched_entries: dict[Origin, None] = {}
        """The entries that matched in any build, as an ordered set."""
        self.unmatched_entries: list[tuple[Origin, UnmatchedEntry]] = []
        """The entries of finished builds in the native dialect that matched nothing."""
        self.hints: dict[Origin, str] = {}
        """The change that would make an unmatched entry match, where one is known."""
        self.patched_resources: list[tuple[Origin, Resource, Map, Node]] = []
        """Each application of a patch, in order: the entry, the resource, its tree before, and the patch."""
        self.matched_images: list[tuple[Origin, str]] = []
        """Each entry of `images` with each image that it matched, before the change."""
        self.flux_matches = FluxMatches()
        self._pending: dict[Origin, UnmatchedEntry | None] = {}
        """The entries of the current build. The value is None if the entry matched in any use of its kustomization."""

    def record_match(self, entry: Origin, document: Origin | None = None) -> None:
        """Record that `entry` matched. If `entry` has several documents, `document` is the matching document."""
        self._pending[document or entry] = self.matched_entries[entry] = None

    def record_unmatched(self, entry: Origin, unmatched: UnmatchedEntry) -> None:
        """Record that `entry` matched nothing, unless another use of `entry` in this build matches."""
        self._pending.setdefault(entry, unmatched)

    def finish_build(self) -> None:
        """Move the current build's unmatched entries to `unmatched_entries`."""
        self.unmatched_entries += [(entry, unmatched) for entry, unmatched in self._pending.items() if unmatched]
        self._pending = {}

    def finish_flux_build(self, entry_texts: dict[Origin, str]) -> None:
        """Move the current build's outcomes to `flux_matches`.

        `entry_texts` has the text of each entry in the Flux object's spec. The text identifies such an entry,
        because a parent's patch may have copied the entry into many objects.
        """
        for entry, unmatched in self._pending.items():
            # The warning names no candidates, and their iterators could not be pickled.
            self.flux_matches.record_outcome(entry_texts.get(entry, entry), unmatched and (entry, (unmatched[0], ())))
        self._pending = {}


class FluxMatches:
    """The outcomes of entries across Flux builds.

    Flux allows an entry to match nothing, so an entry gets a warning only if it is unmatched in every use.
    """

    def __init__(self) -> None:
        self.outcomes: dict[object, tuple[Origin, UnmatchedEntry] | None] = {}

    def record_outcome(self, entry_key: object, unmatched: tuple[Origin, UnmatchedEntry] | None) -> None:
        """Record one use of the entry `entry_key`. `unmatched` is None for a match, which overrides other uses."""
        self.outcomes[entry_key] = unmatched and self.outcomes.get(entry_key, unmatched)

    def update(self, other: FluxMatches) -> None:
        for entry_key, unmatched in other.outcomes.items():
            self.record_outcome(entry_key, unmatched)

    @property
    def unmatched_entries(self) -> list[tuple[Origin, UnmatchedEntry]]:
        return list(filter(None, self.outcomes.values()))
