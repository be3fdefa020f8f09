"""Stand-ins: the texts that replace values which only a cluster has."""

import re

STAND_IN_PREFIX = "stand-in"
MAX_STAND_IN_LENGTH = 48
# A stand-in passes through Helm as plain text, so only this record tells it from a user's text with the same prefix.
_created_stand_ins: set[str] = set()


def register_stand_in(text: str) -> str:
    """Record `text`, which starts with `STAND_IN_PREFIX`, for `contains_stand_in`, and return it."""
    _created_stand_ins.add(text)
    return text


def contains_stand_in(text: str) -> bool:
    """Return True if `text` contains a registered stand-in."""
    return STAND_IN_PREFIX in text and any(
        text[match.start() : match.start() + length] in _created_stand_ins
        for match in re.finditer(STAND_IN_PREFIX, text)
        for length in range(len(STAND_IN_PREFIX), MAX_STAND_IN_LENGTH + 1)
    )
