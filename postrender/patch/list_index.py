"""An index of long lists, with which a filter need not test every item.

A patch with many operations filters many versions of one list. Trees are immutable, so the hashes of a version are
cached, and the next version reuses those of the items that it shares.
"""

from itertools import compress, count
from operator import is_not
from threading import Lock

from postrender.yamltree import tree
lazy from postrender.yamltree.types import Node

_MAX_CACHE_SIZE = 8
_CHUNK_LENGTH = 128
_HASH_COUNT = 0xD000
# The hash of an item that every filter must test.
_ANY_HASH = chr(_HASH_COUNT)
_serial_numbers = count()
_lock = Lock()
_cache: dict[tuple[int, str], ListIndex] = {}
"""The indexes by list identity and field, least recently used first."""


class ListIndex:
    """A hash for each of `items`, of the text before any `=` in the item itself or in its `field`.

    A hash is one character, so that searching and copying the hashes are string operations.
    """

    def __init__(self, items: list[Node], field: str, base: ListIndex | None) -> None:
        """Index `items`. The hashes of the leading and trailing items that `base` has too are copied from `base`."""
        self.field, self.serial_number = field, next(_serial_numbers)
        self._items = items
        old_items, old_hashes = (base._items, base._hashes) if base else ([], "")
        start = _count_shared_items(old_items, items)
        suffix_length = _count_shared_items(old_items[start:][::-1], items[start:][::-1])
        hashes = "".join(map(self._hash_item, items[start : len(items) - suffix_length]))
        self._hashes: str = old_hashes[:start] + hashes + old_hashes[len(old_items) - suffix_length :]

    def find_candidates(self, text: str) -> list[int]:
        """Return the indexes of the items whose value may equal `text`, up to the first `=` of each."""
        indexes = []
        for character in (_hash_text(text), _ANY_HASH):
            index = -1
            while (index := self._hashes.find(character, index + 1)) >= 0:
                indexes.append(index)
        return sorted(indexes)

    def _hash_item(self, item: Node) -> str:
        value = item.get(self.field) if isinstance(item, dict) else item
        # In Python, 0 and 1 equal the booleans, although their texts differ.
        return _ANY_HASH if isinstance(value, list) or value in (0, 1) else _hash_text(tree.get_text(value))


def get_list_index(items: list[Node], field: str) -> ListIndex:
    with _lock:
        if (index := _cache.pop((id(items), field), None)) is None:
            bases = (other for other in _cache.values() if other.field == field)
            index = ListIndex(items, field, max(bases, key=lambda base: base.serial_number, default=None))
        _cache[id(items), field] = index
        if len(_cache) > _MAX_CACHE_SIZE:
            del _cache[next(iter(_cache))]
    return index


def _hash_text(text: str) -> str:
    return chr(hash(text.partition("=")[0]) % _HASH_COUNT)


def _count_shared_items(left: list[Node], right: list[Node]) -> int:
    """Return the length of a common prefix of `left` and `right`."""
    max_length = min(len(left), len(right))
    for start in range(0, max_length, _CHUNK_LENGTH):
        chunks = left[start : start + _CHUNK_LENGTH], right[start : start + _CHUNK_LENGTH]
        if chunks[0] != chunks[1]:
            return next(compress(count(start), map(is_not, *chunks, strict=False)), max_length)
    return max_length
