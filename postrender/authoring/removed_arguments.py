"""The path of an argument that a patch removes."""

from postrender.patch.filters import format_filter
from postrender.patch.stable_path import Expectation, StablePath
from postrender.yamltree.paths import ONLY
from postrender.yamltree.types import Map


def narrow_removal_path(path: StablePath, *roots: Map) -> StablePath:
    """Return `path`, which selects an item to remove, so that it fails if a flag's value becomes a separate argument.

    Removing `--port` from a later `--port 80` would leave `80` as an argument. So `--port=80` is selected with its
    `=`. A flag with no value gets the expectation that none follows, if that holds in each of `roots`.
    """
    flag, separator, _ = path.value.partition("=") if isinstance(path.value, str) else ("", "", "")
    if not flag or path.segments[-1] != format_filter("flag", flag) + ONLY:
        return path
    if separator:
        return path._replace(segments=(*path.segments[:-1], f"[={flag}=*]{ONLY}"))
    no_value = Expectation((*path.segments[:-1], format_filter("after", flag)), None)
    return path._replace(expectations=[*path.expectations, no_value]) if all(map(no_value.holds_in, roots)) else path
