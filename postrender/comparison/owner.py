"""The identity of whatever produces a group of resources in a repository."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Owner:
    """A Flux Kustomization, a HelmRelease or, without Flux, a kustomization or a directory of manifests."""

    kind: str
    namespace: str
    """Empty for a kustomization or a directory, whose `name` is a path."""
    name: str

    @classmethod
    def from_qualified_name(cls, kind: str, qualified_name: str) -> Owner:
        """Return the owner for the Flux object of `kind` whose `NAMESPACE/NAME` is `qualified_name`."""
        namespace, _, name = qualified_name.rpartition("/")
        return cls(kind, namespace, name) if namespace else cls(kind, "", qualified_name)

    @property
    def qualified_name(self) -> str:
        return f"{self.namespace}/{self.name}" if self.namespace else self.name

    def redact_fields(self, redact_text: Callable[[str], str]) -> Owner:
        """Return an owner that is displayed as `redact_text(str(self))`.

        A Secret's value can span several fields, as `shop/web` does. Those fields are merged into `name`.
        """
        redacted_text, kind = redact_text(str(self)), redact_text(self.kind)
        candidates = (
            Owner(kind, redact_text(self.namespace), redact_text(self.name)),
            Owner(kind, "", redact_text(self.qualified_name)),
        )
        return next((owner for owner in candidates if str(owner) == redacted_text), Owner("", "", redacted_text))

    def __str__(self) -> str:
        return f"{self.kind} {self.qualified_name}" if self.kind else self.qualified_name
