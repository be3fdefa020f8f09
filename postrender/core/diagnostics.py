"""The record of one error or warning. `str(diagnostic)` formats the record for a terminal."""

lazy from collections.abc import Callable
lazy from typing import Literal

from postrender.core.origin import NO_ORIGIN, Origin

type Level = Literal["error", "warning"]
type Code = Literal[
    "invalid-usage",
    "invalid-input",
    "invalid-config",
    "unmatched-entry",
    "expectation-failed",
    "validation-failed",
    "unresolved-variable",
    "encrypted-value",
    "limit-exceeded",
    "incomplete-result",
    "missing-program",
    "command-failed",
    "download-failed",
    "cluster-error",
    "conflict",
    "io-error",
    "interrupted",
    "internal-error",
]
"""The classes of problems. docs/errors.md describes each."""


class ObjectIdentity:
    """The Kubernetes object that a diagnostic is about."""

    __slots__ = ("api_version", "display_name", "kind", "name", "namespace")

    def __init__(self, api_version: str, kind: str, namespace: str, name: str, display_name: str) -> None:
        self.api_version = api_version
        self.kind = kind
        self.namespace = namespace
        self.name = name
        self.display_name = display_name
        """The object as messages print it, such as `Deployment shop/web`."""

    @classmethod
    def from_resource(cls, resource: object) -> ObjectIdentity | None:
        """Return the identity of `resource`, or None if `resource` is not a `Resource`."""
        # The match is structural, because `Resource` is in a package that `core` cannot import.
        match resource:
            case object(id=object(group=group, version=version, kind=kind, namespace=namespace, name=name)):
                return cls(f"{group}/{version}" if group else version, kind, namespace, name, str(resource))
        return None

    def to_dict(self) -> dict[str, str]:
        return {"apiVersion": self.api_version, "kind": self.kind, "namespace": self.namespace, "name": self.name}

    def __str__(self) -> str:
        return self.display_name


class Diagnostic:
    """One error or warning. Methods return a new record and never modify the existing record."""

    __slots__ = ("code", "identity", "level", "message", "origin", "path")

    def __init__(
        self,
        level: Level,
        code: Code,
        message: str,
        origin: Origin | None = None,
        identity: ObjectIdentity | None = None,
        path: str = "",
    ) -> None:
        self.level = level
        self.code = code
        """The class of problem, such as `validation-failed`."""
        self.message = message
        self.origin = origin
        """The file, line and config entry that caused the problem."""
        self.identity = identity
        self.path = path
        """The field in the object, such as `spec.containers[name=app].image`."""

    def to_dict(self) -> dict[str, object]:
        """Return the record that `--error-format json` prints. It omits each field that is not known."""
        origin, identity = self.origin or NO_ORIGIN, self.identity
        location = {
            "file": origin.file,
            "line": origin.line,
            "entry": origin.entry,
            "object": identity and identity.to_dict(),
            "path": self.path,
        }
        known_fields = {name: value for name, value in location.items() if value}
        return {"level": self.level, "code": self.code, "message": self.message, **known_fields}

    def with_location(self, origin: Origin, resource: object) -> Diagnostic:
        """Return a copy with `origin` and `resource` where it has none, and without `origin` as a message prefix."""
        message = self.message.removeprefix(f"{origin}: ")
        if message.startswith(f"{origin} ("):  # The name of a chart template follows.
            message = message.removeprefix(f"{origin} ")
        identity = self.identity or ObjectIdentity.from_resource(resource)
        return Diagnostic(self.level, self.code, message, self.origin or origin, identity, self.path)

    def add_context(self, context: object) -> Diagnostic:
        """Return a copy with `context` as the missing origin or identity, or else as a prefix of the message."""
        message, origin, identity = self.message, self.origin, self.identity
        if origin is None and isinstance(context, Origin):
            origin = context
        elif identity is None and (context_identity := ObjectIdentity.from_resource(context)):
            identity = context_identity
        else:
            message = f"{context}: {message}"
        return Diagnostic(self.level, self.code, message, origin, identity, self.path)

    def with_message(self, message: str) -> Diagnostic:
        return Diagnostic(self.level, self.code, message, self.origin, self.identity, self.path)

    def redact(self, redact_text: Callable[[str], str]) -> Diagnostic:
        """Return a copy with `redact_text` applied to each string that may come from the input."""
        if (origin := self.origin) is not None:
            origin = Origin(
                redact_text(origin.file), origin.line, redact_text(origin.entry), origin.is_remote, origin.validate
            )
        if (identity := self.identity) is not None:
            strings = (identity.api_version, identity.kind, identity.namespace, identity.name, identity.display_name)
            identity = ObjectIdentity(*map(redact_text, strings))
        return Diagnostic(self.level, self.code, redact_text(self.message), origin, identity, redact_text(self.path))

    def __str__(self) -> str:
        # The message may already start with the name of the file or the object.
        names = (str(part) for part in (self.origin, self.identity) if part)
        context = [name for name in names if not self.message.startswith((f"{name} ", f"{name}: "))]
        return ": ".join([*filter(None, (*context, self.path)), self.message])

    def __repr__(self) -> str:
        return f"<Diagnostic {self.level} {self.code} {str(self)!r}>"
