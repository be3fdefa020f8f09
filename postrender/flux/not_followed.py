"""The error for files or objects that only a cluster has."""

from postrender.core.errors import IncompleteResultError
from postrender.core.stand_ins import contains_stand_in


class NotFollowedError(IncompleteResultError):
    """Only a cluster has the files or objects in question. This is reported as a warning where possible."""


def raise_if_stand_in(location: str, label: str) -> None:
    """Raise if `location`, the path or URL that `label` describes, was built from a stand-in."""
    if contains_stand_in(location):
        raise NotFollowedError(f"{label} contains a stand-in; give the variable with --var or --objects")
