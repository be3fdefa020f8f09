"""The source location of a config entry or a document."""


class Origin:
    """A file, a line and an entry such as `patches[1]`. Each is optional: an option has only `entry`."""

    __slots__ = ("entry", "file", "is_remote", "line", "validate")

    def __init__(
        self, file: str = "", line: int = 0, entry: str = "", is_remote: bool = False, validate: bool = True
    ) -> None:
        self.file = file
        self.line = line
        self.entry = entry
        self.is_remote = is_remote
        """True if the location is in a remote base, which the user cannot edit."""
        self.validate = validate
        """False if the entry disables validation of its changes."""

    def create_child(self, line: int, entry: str = "", validate: bool = True) -> Origin:
        """Return the origin of `entry` nested in this origin. If `line` is 0, the line is inherited."""
        entry = f"{self.entry}: {entry}" if self.entry and entry else self.entry or entry
        return Origin(self.file, line or self.line, entry, self.is_remote, validate)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Origin) and (self.file, self.line, self.entry) == (other.file, other.line, other.entry)

    def __hash__(self) -> int:
        return hash((self.file, self.line, self.entry))

    def __reduce__(self) -> str | tuple[object, ...]:
        """Pickle `NO_ORIGIN` by name, because it is compared by identity."""
        fields = self.file, self.line, self.entry, self.is_remote, self.validate
        return "NO_ORIGIN" if self is NO_ORIGIN else (Origin, fields)

    def __str__(self) -> str:
        return ": ".join(filter(None, (f"{self.file}:{self.line}" if self.line else self.file, self.entry)))


NO_ORIGIN = Origin()
"""The origin of a change that no config entry requested."""
