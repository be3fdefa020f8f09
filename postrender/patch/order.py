"""The order of a list's items after a merge."""

lazy from collections.abc import Callable

from postrender.core.errors import ConfigError
from postrender.yamltree.tree import get_text
lazy from postrender.yamltree.types import Node

# Order carries meaning in these lists: variables refer to earlier ones, and init containers run in sequence.
KUBERNETES_ORDERED = ("env", "initContainers")


class ReorderedList(list["Node"]):
    """A list in Kubernetes' order. `positions` has the index that kustomize would give each item."""

    __slots__ = ("positions",)
    positions: list[int]

    def copy(self) -> ReorderedList:
        duplicate = ReorderedList(self)
        duplicate.positions = self.positions
        return duplicate

    def record_insertion(self, index: int) -> None:
        """Update `positions` after an insertion at `index`."""
        shifted = [position + (position >= index) for position in self.positions]
        self.positions = [*shifted[:index], index, *shifted[index:]]

    def record_removal(self, index: int) -> None:
        """Update `positions` after the removal of the item at `index`."""
        removed_position = self.positions[index]
        self.positions = [
            position - (position > removed_position) for position in self.positions if position != removed_position
        ]


def validate_index(items: list[Node], index: int) -> None:
    """Raise an error if `index` selects a different item of `items` in kustomize's order."""
    if type(items) is ReorderedList and items.positions[index] != index:
        kubernetes_name, kustomize_name = (
            get_text(items[item_index], "name") for item_index in (index, items.positions.index(index))
        )
        raise ConfigError(
            f"after an earlier merge, item {index} is {kubernetes_name!r} in Kubernetes' order, "
            f"which postrender keeps, but {kustomize_name!r} in kustomize's; "
            f"select the item by name, as in [name={kustomize_name}]"
        )


def interleave_items(patched_indexes: list[int], item_count: int, is_existing: Callable[[int], bool]) -> list[int]:
    """Return `range(item_count)` in Kubernetes' merge order, given `patched_indexes` in the patch's order.

    An unpatched item stays before the existing patched items that it preceded.
    """
    unpatched_indexes = sorted(set(range(item_count)).difference(patched_indexes), reverse=True)
    order = []
    for index in patched_indexes:
        while unpatched_indexes and is_existing(index) and unpatched_indexes[-1] < index:
            order.append(unpatched_indexes.pop())
        order.append(index)
    return order + unpatched_indexes[::-1]
