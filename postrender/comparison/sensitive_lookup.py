"""On-demand lookup of the sensitive keys and scalars of one object, of which a report shows only a few."""

from collections.abc import Container
from functools import cached_property

from postrender.manifest.sensitive import Redaction, SensitiveValues
from postrender.yamltree.types import Map


class SensitiveLookup:
    """The sensitive parts of the object `root`. `secret_values` are the values of all known Secrets.

    If `public_keys` is given, any other key of a mapping or a list item is sensitive.
    """

    def __init__(self, root: Map, secret_values: Container[str], public_keys: Container[str] | None = None) -> None:
        self._public_keys = public_keys
        self._root = root
        self._secret_values = secret_values

    @cached_property
    def _positional_scan(self) -> SensitiveValues:
        return SensitiveValues(self._secret_values, includes_literals=True, is_positional=True).scan_object(self._root)

    @cached_property
    def _full_scan(self) -> SensitiveValues:
        return SensitiveValues(self._secret_values, includes_literals=True).scan_object(self._root)

    @property
    def keys(self) -> set[tuple[str, str]]:
        """The (parent key, key) pair of each sensitive mapping key. Only Secrets have them."""
        return self._positional_scan.keys

    def is_sensitive_key(self, parent_key: str, key: str) -> bool:
        is_public = self._public_keys is None or key in self._public_keys
        return not is_public or (parent_key, key) in self.keys

    def find_redaction(self, key: str, text: str) -> Redaction | None:
        """Return the redaction of the scalar `text`, whose nearest mapping key is `key`, if that is sensitive."""
        if redaction := key != "value" and self._positional_scan.scalars.get((key, text)):
            return redaction
        # The full scan parses much of the object, so it runs only if it may find `text`.
        scanner = SensitiveValues(self._secret_values, includes_literals=True)
        if key == "value" or scanner.scan_scalar(key, text).scalars:
            return self._full_scan.scalars.get((key, text))
        return None
