"""Semantic versions, as Masterminds/semver parses them."""

import re

_IDENTIFIERS = r"[0-9A-Za-z-]+(?:\.[0-9A-Za-z-]+)*"
_VERSION = rf"v?([0-9]{{1,19}})(?:\.([0-9]{{1,19}}))?(?:\.([0-9]{{1,19}}))?(-{_IDENTIFIERS})?(?:\+{_IDENTIFIERS})?"


def normalize_version(text: str) -> str:
    """Return `text` with three numbers, and no `v` or build metadata. Return "" if `text` is not a version."""
    match = re.fullmatch(_VERSION, text)
    return ".".join(str(int(match[part] or 0)) for part in (1, 2, 3)) + (match[4] or "") if match else ""


def is_exact_version(text: str) -> bool:
    """Return True if `text` has all three numbers. A version with fewer is a range."""
    return bool(normalize_version(text)) and re.match(r"v?\d+\.\d+\.\d", text) is not None


def is_flux_version(text: str) -> bool:
    """Return True if a range can select `text`. ParseVersion in fluxcd/pkg's version/version.go requires two dots."""
    return text.count(".") > 1 and bool(normalize_version(text))


def tag_to_version(tag: str) -> str:
    """Return the version that `tag` encodes. An OCI tag cannot contain `+`."""
    return tag.replace("_", "+")


def version_to_tag(version: str) -> str:
    return version.replace("+", "_")
