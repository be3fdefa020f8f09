"""The search for secret values that are too short to be searched for as substrings."""

import re
from collections.abc import Iterable, Iterator
from functools import cached_property

from postrender.manifest.credentials import is_literal_credential, is_placeholder
from postrender.manifest.resource import Resource
from postrender.manifest.secrets import REDACTED
from postrender.yamltree import tree
from postrender.yamltree.types import Node

MIN_SUBSTRING_LENGTH = 8
"""A shorter value may occur inside other text by chance."""

_PUBLIC_FIELDS = frozenset(("apiVersion", "kind", "name", "namespace", "image", "labels", "matchLabels"))


class ShortSecrets:
    """Those of `values` that are shorter than `MIN_SUBSTRING_LENGTH`, to be found where they are whole words.

    A value that `resources` also use as a name, a label, an image or a mapping key is omitted. Its other occurrences
    are not copies of the secret, and redacting them would show which word the secret is.
    """

    def __init__(self, values: Iterable[str], resources: Iterable[Resource]) -> None:
        words = {
            value
            for value in values
            if len(value) < MIN_SUBSTRING_LENGTH
            and is_literal_credential("password", value)
            and not is_placeholder(value)
        }
        self._words = words
        self._candidate_pattern = _compile_words(words)
        self._roots = [item.root for item in resources if item.kind != "CustomResourceDefinition"] if words else []

    def find_values(self, text: str) -> list[str]:
        return self._pattern.findall(text) if self._find_candidates(text) and self._pattern else []

    def redact_text(self, text: str) -> str:
        return self._pattern.sub(REDACTED, text) if self._find_candidates(text) and self._pattern else text

    @cached_property
    def _pattern(self) -> re.Pattern[str] | None:
        """The pattern of the words that are not public. This reads every object, so it waits for a candidate."""
        public_words = {word for root in self._roots for word in self._find_public_words(root, False)}
        return _compile_words(self._words - public_words)

    def _find_candidates(self, text: str) -> list[str]:
        return self._candidate_pattern.findall(text) if self._candidate_pattern else []

    def _find_public_words(self, node: Node, is_public: bool) -> Iterator[str]:
        if isinstance(node, dict):
            yield from self._find_candidates("\n".join(node))
            for key in tree.filter_keys_by_source(node, lambda text: bool(self._find_candidates(text))):
                if key == "metadata" or node.get("kind") != "Secret":
                    yield from self._find_public_words(node[key], is_public or key in _PUBLIC_FIELDS)
        elif isinstance(node, list):
            for item in node:
                yield from self._find_public_words(item, is_public)
        elif is_public:
            yield from self._find_candidates(tree.get_text(node))


def _compile_words(words: set[str]) -> re.Pattern[str] | None:
    """Return a pattern for each of `words`, except as a part of a longer or a hyphenated word."""
    alternatives = "|".join(map(re.escape, sorted(words, reverse=True)))
    return re.compile(rf"(?<!\w)(?<!\w-)(?:{alternatives})(?!-?\w)") if words else None
