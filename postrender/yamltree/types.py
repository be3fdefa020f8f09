"""Type aliases for trees. Import them with `lazy import`, as `typing` slows start-up."""

from collections.abc import Callable
from typing import Any

type Node = Any
"""A dict with string keys, a list, a str, an int, a bool, None or a `RawScalar`."""

type Map = dict[str, Any]
type Path = tuple[str | int, ...]
type Change = Callable[[Any], Any]
