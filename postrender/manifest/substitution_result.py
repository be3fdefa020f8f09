"""A tree before and after variable substitution.

Variables are substituted when the tree is read. But, as in Flux, a later patch may delete the object or mark it
`substitute: disabled`. So an error is deferred until the tree is needed, and the marker reverts the substitution.
"""

lazy from collections.abc import Sequence

from postrender.core.errors import ConfigError, UnresolvedVariableError, format_pointer
from postrender.yamltree import tree
lazy from postrender.yamltree.types import Node, Path

SUBSTITUTE_KEY = "kustomize.toolkit.fluxcd.io/substitute"


def is_substitution_disabled(root: Node) -> bool:
    if (
        isinstance(root, dict)
        and (text := tree.get_source_text(root, "metadata"))
        and not tree.may_contain(text, SUBSTITUTE_KEY)
    ):
        return False
    return any(tree.get(root, "metadata", field, SUBSTITUTE_KEY) == "disabled" for field in ("labels", "annotations"))


class SubstitutionResult:
    def __init__(
        self, raw_value: Node, value: Node, error: str = "", ambiguous_placeholders: Sequence[tuple[Path, str]] = ()
    ) -> None:
        self.raw_value = raw_value
        self.value = value
        self.error = error
        self.ambiguous_placeholders = ambiguous_placeholders
        """The path and name of each declared variable in a chart's script or document, which may define it too."""
        self.has_errors = bool(error or ambiguous_placeholders)

    def get_value_for(self, root: Node) -> Node:
        """Return the value to apply to the object `root`: the raw value if substitution is disabled."""
        if (self.error or self.value is not self.raw_value) and (
            is_substitution_disabled(root) or is_substitution_disabled(self.raw_value)
        ):
            return self.raw_value
        if self.error:
            raise UnresolvedVariableError(self.error)
        return self.value

    def revert(self, current: Node) -> Node:
        """Return `current` with the substitutions reverted. The changes that entries made to `value` are kept."""
        return _revert_node(self.raw_value, self.value, current, ())


def _revert_node(raw: Node, substituted: Node, current: Node, path: Path) -> Node:
    if raw is substituted:
        return current
    if tree.is_equal(current, substituted):
        return raw
    if isinstance(raw, dict) and isinstance(current, dict):
        pairs = list(zip(raw, substituted, strict=True))
        values = [
            (
                substituted_key,
                _revert_node(
                    raw[raw_key], substituted[substituted_key], current[substituted_key], (*path, substituted_key)
                ),
            )
            for raw_key, substituted_key in pairs
            if substituted_key in current and dict.get(raw, raw_key) is not dict.get(substituted, substituted_key)
        ]
        return tree.rename_keys(
            tree.set_items(current, values),
            [
                (substituted_key, raw_key)
                for raw_key, substituted_key in pairs
                if raw_key != substituted_key and substituted_key in current
            ],
        )
    if isinstance(raw, list) and isinstance(current, list):
        changed_indices = {
            _get_item_identity(item): index for index, item in enumerate(substituted) if item is not raw[index]
        }
        identities = [_get_item_identity(item) for item in substituted]
        are_unique = all(identities.count(identity) == 1 for identity in changed_indices)
        if are_unique and changed_indices.keys() <= set(map(_get_item_identity, current)):
            index_pairs = [(index, changed_indices.get(_get_item_identity(item))) for index, item in enumerate(current)]
            items = [
                (index, _revert_node(raw[original_index], substituted[original_index], current[index], (*path, index)))
                for index, original_index in index_pairs
                if original_index is not None
            ]
            return tree.set_items(current, items)
    raise ConfigError(
        f"the object is marked `substitute: disabled` after an earlier entry changed {format_pointer(path)}, "
        "where a variable was replaced; put the patch with the marker first"
    )


def _get_item_identity(item: Node) -> str:
    return tree.get_text(item, "name") or repr(tree.to_python(item))
