"""The differences that a reviewer need not read, each with its reason."""

import re
from collections.abc import Callable, Mapping, Sequence

from postrender.comparison.differences import Difference, PathResolver, compute_fingerprint
from postrender.core.errors import PostrenderError, UsageError
from postrender.manifest.resource import Resource
from postrender.manifest.secrets import decode_secret_value
from postrender.yamltree import tree
from postrender.yamltree.paths import ItemKey
from postrender.yamltree.types import Node, Path
lazy from postrender.comparison.randomness import differs_only_randomly
lazy from postrender.match import glob
lazy from postrender.patch import pointer

VERSION = "version label"
CHECKSUM = "checksum"
SCHEMA = "CRD schema"
RANDOM = "random value"
ORDER = "reordered list"
EMPTY = "empty field"
SOPS = "SOPS record"
IGNORED = "ignored field"

_VERSION_KEYS = ("helm.sh/chart", "chart", "app.kubernetes.io/version")
# Kubernetes ignores the order of the lists under these keys.
_UNORDERED_LIST_KEYS = frozenset(
    """accessModes add apiGroups containers drop env finalizers hostAliases imagePullSecrets nonResourceURLs operations
    policyTypes ports resourceNames resources subjects tolerations topologySpreadConstraints verbs volumeMounts
    volumes""".split()
)
_DATA_FIELDS = ("data", "stringData", "binaryData")


class NoiseFilter:
    """A classifier of differences, by the built-in rules and by `--ignore`."""

    def __init__(self, ignore: Sequence[str] = (), use_built_in_rules: bool = True) -> None:
        """Parse the path patterns in `ignore`. If `use_built_in_rules` is false, only these paths are noise."""
        self._ignore_patterns = list(map(_parse_ignore_pattern, [ignore] if isinstance(ignore, str) else ignore))
        self._use_built_in_rules = use_built_in_rules
        self._path_resolver = PathResolver()
        self._reordering_cache: dict[tuple[Resource, Path], bool] = {}
        self.second_render: Mapping[Resource, Resource] = {}
        """For each old or new resource, its counterpart in a second render of the same input."""

    def folds_schemas(self, kind: str) -> bool:
        return self._use_built_in_rules and kind == "CustomResourceDefinition"

    def get_reason(
        self, before: Resource, after: Resource, difference: Difference, get_segments: Callable[[Difference], list[str]]
    ) -> str:
        """Return why `difference` between `before` and `after` is noise, or "" if it is not.

        `get_segments` returns a difference's path as the report prints it.
        """
        value = difference.old if difference.change == "removed" else difference.new
        if difference.change in ("added", "removed") and isinstance(value, dict) and value:
            child_reasons = (
                self.get_reason(
                    before,
                    after,
                    Difference((*difference.path, key), difference.change, value[key], value[key]),
                    get_segments,
                )
                for key in value
            )
            if (first_reason := next(child_reasons)) not in ("", EMPTY) and "" not in (
                other_reasons := set(child_reasons)
            ):
                # These two count as changes, so another reason must not replace them.
                return min(other_reasons & {CHECKSUM, SCHEMA}, default=first_reason)
        segments = get_segments(difference) if self._ignore_patterns else []
        if any(_matches_pattern(difference.path, segments, pattern) for pattern in self._ignore_patterns):
            return IGNORED
        return self._get_built_in_reason(before, after, difference, value) if self._use_built_in_rules else ""

    def _get_built_in_reason(self, before: Resource, after: Resource, difference: Difference, value: Node) -> str:
        path, kind = difference.path, after.kind
        if self.folds_schemas(kind) and is_crd_schema_path(path):
            return SCHEMA
        if path[0] == "sops" and "sops" in before.root and "sops" in after.root:
            return SOPS
        if difference.change == "changed" and self._is_random(before, after, difference):
            return RANDOM
        if _is_user_data(kind, path):
            return ""
        if path[-3:-2] == ("metadata",) and path[-2] in ("labels", "annotations"):
            if path[-1] in _VERSION_KEYS:
                return VERSION
            if path[-2] == "annotations" and str(path[-1]).startswith("checksum/"):
                return CHECKSUM
        if (
            difference.change in ("added", "removed")
            and not isinstance(path[-1], int)
            and (value is None or (value == {} and path[-1] in ("labels", "annotations")))
        ):
            return EMPTY
        return ORDER if self._is_reordering(before, after, difference) else ""

    def _is_random(self, before: Resource, after: Resource, difference: Difference) -> bool:
        """Return True if the field is random in both `before` and `after`, and its constant parts are equal."""
        if before not in self.second_render or after not in self.second_render:
            return False
        path = difference.path
        # An index in `path` is that of the new list, so it may select another item of the old one.
        if not tree.is_equal(self._path_resolver.get_node(before.root, path), difference.old):
            return False
        old_rerender, new_rerender = (
            self._path_resolver.get_node(self.second_render[resource].root, path) for resource in (before, after)
        )
        values = (difference.old, old_rerender, difference.new, new_rerender)
        if any(value is None or isinstance(value, tree.COLLECTIONS) for value in values):
            return False
        to_text = decode_secret_value if after.kind == "Secret" and path[0] == "data" else tree.get_text
        return differs_only_randomly(*map(to_text, values))

    def _is_reordering(self, before: Resource, after: Resource, difference: Difference) -> bool:
        """Return True if `difference` only reorders a list whose order Kubernetes ignores.

        That list is the first on the path whose items have no keys or, if there is none, the reordered list itself.
        """
        prefix_length = next((index for index, segment in enumerate(difference.path) if isinstance(segment, int)), None)
        path = difference.path[:prefix_length]

        def is_unordered(key: str) -> bool:
            return key in _UNORDERED_LIST_KEYS or (key == "rules" and after.kind.endswith("Role"))

        # In a custom resource, only the lists of a pod template are known to be unordered.
        has_known_schema = "." not in after.id.group or after.id.group.endswith(".k8s.io") or "template" in path
        if (
            (prefix_length is None and difference.change != "reordered")
            or not has_known_schema
            or not is_unordered(str(path[-1]))
        ):
            return False
        if (after, path) not in self._reordering_cache:
            old, new = (
                compute_fingerprint(self._path_resolver.get_node(resource.root, path), is_unordered, str(path[-1]))
                for resource in (before, after)
            )
            # A variable may refer to an earlier one, and the last of two with one name wins.
            is_order_significant = path[-1] == "env" and ("$(" in old + new or prefix_length is not None)
            self._reordering_cache[after, path] = not is_order_significant and (prefix_length is None or old == new)
        return self._reordering_cache[after, path]


def _is_user_data(kind: str, path: Path) -> bool:
    """Return True if Kubernetes does not interpret `path`. A null there is a value, or removes a default."""
    if path[0] != "spec":
        return len(path) > 1 and path[0] in _DATA_FIELDS
    return kind in ("HelmRelease", "ResourceSet") or not {"values", "valuesObject"}.isdisjoint(path[:-1])


def is_crd_schema_path(path: Path) -> bool:
    """Return True if `path` is in a part of a CRD that is generated from an operator's types."""
    is_in_version = path[:2] == ("spec", "versions") and path[3:4] in (("schema",), ("additionalPrinterColumns",))
    return is_in_version or path[2:] == ("controller-gen.kubebuilder.io/version",)


def _parse_ignore_pattern(text: str) -> list[str]:
    try:
        return pointer.split_pointer(text)
    except PostrenderError as error:
        raise UsageError(f"--ignore {text}: {error}") from None


def _matches_pattern(path: Path, printed_segments: list[str], pattern: list[str]) -> bool:
    """Return True if `path` starts with the segments of `pattern`, in which `*` is a wildcard.

    A list item matches by its index or its key, or by its filter in `printed_segments`.
    """

    def matches_segment(segment: str | int, printed_segment: str, pattern_segment: str) -> bool:
        segment_text = f"[{segment.field}={segment}]" if isinstance(segment, ItemKey) else str(segment)
        escaped = re.sub(r"([\\[?])", r"\\\1", pattern_segment)
        return any(glob.match_glob(escaped, text) for text in (segment_text, printed_segment))

    return len(path) >= len(pattern) and all(map(matches_segment, path, printed_segments, pattern, strict=False))
