"""Errors for embedded text that cannot be edited."""

from postrender.core.errors import ConfigError


class EmbeddedTextError(ConfigError):
    """An error that quotes nothing from the string, which may be a Secret's value."""

    def __init__(self, problem: str, remedy: str = "replace the whole string") -> None:
        super().__init__(f"{problem}; {remedy}")


def create_shared_node_error() -> EmbeddedTextError:
    return EmbeddedTextError("the edit would change other values too, through a YAML anchor in this string")


def create_unwritable_error() -> EmbeddedTextError:
    return EmbeddedTextError("the value cannot be written at this path in the string's formatting")
