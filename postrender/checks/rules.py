"""The building blocks of the rules that the API server applies in addition to an object's schema.

A rule reads a value of the wrong type, or one with a placeholder, as unknown, and reports nothing about that value.
"""

lazy from collections.abc import Callable, Container, Iterable, Iterator, Sequence

from postrender.checks.violations import is_placeholder
from postrender.manifest.pod_unions import get_union_members
from postrender.yamltree import tree
from postrender.yamltree.scalars import get_scalar_value
lazy from postrender.checks.violations import Violation
lazy from postrender.yamltree.types import Map, Node, Path

type Rule = Callable[..., Iterable[Violation]]
type RuleTable = dict[Rule, tuple[str, ...]]
"""Each rule, with the keys that the rule reads. A rule with keys runs only if the value of one of them has changed."""

MAX_INT32 = 2**31 - 1


class Pod:
    """A pod spec, with what the rules need to know about the object that contains the spec."""

    def __init__(
        self,
        spec: Map,
        metadata: Map,
        kind: str,
        is_complete: bool,
        claim_templates: Sequence[Node] = (),
        unchanged_env_ids: Container[int] = (),
    ) -> None:
        self.spec = spec
        self.metadata = metadata
        self.claim_templates = claim_templates
        self.unchanged_env_ids = unchanged_env_ids
        """The `id` of each `env` item that both versions of the spec have, and that therefore need not be parsed."""
        self.kind = kind
        """The object's kind if that is built in, and otherwise ""."""
        self.is_complete = is_complete
        """False if an operator may add fields, so that only a conflict between fields is a violation."""


def get_value(node: Node, *keys: str) -> Node:
    return get_scalar_value(tree.get_path(node, keys))


def get_integer(node: Node, *keys: str, default: int | None = None) -> int | None:
    """Return the integer at `keys`, `default` if that field is absent, or None if it has another type."""
    value = get_value(node, *keys)
    return default if value is None else value if type(value) is int else None


def get_literal(node: Node, *keys: str, default: str = "") -> str | None:
    """Return the string at `keys`, `default` if that field is absent or empty, or None if its value is unknown."""
    value = get_scalar_value(tree.get_path(node, keys))
    if value is None or value == "":
        return default
    return value if isinstance(value, str) and not is_placeholder(value) else None


def is_empty(node: Node, *keys: str) -> bool:
    return tree.get_path(node, keys) in (None, "", [])


def may_contain_word(mapping: Map, key: str, word: str) -> bool:
    """Return False only if the value of `key` cannot contain `word`. The value is not parsed."""
    text = tree.get_source_text(mapping, key)
    return text is None or tree.may_contain(text, word)


def iter_items(node: Node, *keys: str) -> Iterator[tuple[Path, Map]]:
    """Yield the path and value of each mapping in the list at `keys`."""
    for index, item in enumerate(items if isinstance(items := tree.get_path(node, keys), list) else ()):
        if isinstance(item, dict):
            yield (*keys, index), item


def prefix_paths(path: Path, violations: Iterable[Violation]) -> Iterator[Violation]:
    return (((*path, *subpath), message) for subpath, message in violations)


def check_union(mapping: Node, path: Path, is_required: bool = False) -> Iterator[Violation]:
    """Check that `mapping`, at `path` in a pod spec or container, has at most one member of its union."""
    if isinstance(mapping, dict):
        members = get_union_members(path)
        present = [member for member in members if member in mapping and not is_empty(mapping, member)]
        if len(present) > 1:
            yield path, f"{' and '.join(present)} are mutually exclusive; remove one, or set it to null"
        elif is_required and not present:
            yield path, f"needs one of {', '.join(members)}"


def check_range(
    mapping: Node, path: Path, keys: Sequence[str], minimum: int, maximum: int | None = None
) -> Iterator[Violation]:
    """Check that each integer at one of `keys` in `mapping`, which is at `path`, is from `minimum` to `maximum`."""
    for key in keys if isinstance(mapping, dict) else ():
        value = get_integer(mapping, key) if key in mapping else None
        if value is not None and (value < minimum or (maximum is not None and value > maximum)):
            bounds = f"at least {minimum}" if maximum is None else f"from {minimum} to {maximum}"
            yield (*path, key), f"must be {bounds}"


def check_unique(values: Iterable[tuple[Path, object]], message: str) -> Iterator[Violation]:
    """Yield `message` for the path of each repeated value in `values`. An empty value may be repeated."""
    seen = set()
    for path, value in values:
        if value and value in seen:
            yield path, message
        seen.add(value)


def check_relative_path(mapping: Node, path: Path, key: str) -> Iterator[Violation]:
    # `$(NAME)` in a subPathExpr is validated before its expansion.
    text = tree.get_text(mapping, key)
    if text.startswith("/") or ".." in text.split("/"):
        yield (*path, key), "must be a relative path without '..'"
