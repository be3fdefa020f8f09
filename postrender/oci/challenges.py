"""Parsing WWW-Authenticate headers (RFC 9110, section 11.6.1)."""

import re

# A name that no `=` follows is the scheme of the next challenge.
_ITEM = re.compile(r'([\w.~+-]+)(\s*=\s*(?:"((?:\\.|[^\\"])*)"|([^\s,]*)))?')


def parse_challenges(header: str) -> dict[str, dict[str, str]]:
    """Return the parameters of the first challenge of each scheme in `header`. Schemes and names are in lowercase."""
    challenges: dict[str, dict[str, str]] = {}
    parameters: dict[str, str] = {}
    for name, assignment, quoted_value, bare_value in _ITEM.findall(header):
        if assignment:
            parameters.setdefault(name.lower(), re.sub(r"\\(.)", r"\1", quoted_value) or bare_value)
        else:
            challenges.setdefault(name.lower(), parameters := {})
    return challenges
