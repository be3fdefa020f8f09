"""An immutable list with cheap modified copies."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import accumulate, chain

_MAX_CHUNK_SIZE = 128


class _Chunk[Item](list[Item]):
    @cached_property
    def text(self) -> str:
        return "".join(self)  # type: ignore[arg-type]

    @cached_property
    def members(self) -> frozenset[Item]:
        return frozenset(self)


class ChunkedList[Item]:
    """A list stored in chunks. A modified copy shares all unaffected chunks, so it does not copy every item."""

    __slots__ = ("_chunks", "_starts")

    def __init__(
        self,
        items: Sequence[Item],
        leading_chunks: Sequence[_Chunk[Item]] = (),
        trailing_chunks: Sequence[_Chunk[Item]] = (),
    ) -> None:
        # Equal sizes keep a list that grows at one index from fragmenting into many small chunks.
        chunk_size = len(items) // (len(items) // _MAX_CHUNK_SIZE + 1) + 1
        self._chunks = [
            *leading_chunks,
            *(_Chunk(items[offset : offset + chunk_size]) for offset in range(0, len(items), chunk_size)),
            *trailing_chunks,
        ]
        self._starts = list(accumulate(map(len, self._chunks), initial=0))

    def __len__(self) -> int:
        return self._starts[-1]

    def __iter__(self) -> Iterator[Item]:
        return chain.from_iterable(self._chunks)

    def __getitem__(self, index: int) -> Item:
        if index < 0:
            index += len(self)
        chunk_index = bisect_right(self._starts, index) - 1
        return self._chunks[chunk_index][index - self._starts[chunk_index]]

    def find(self, item: Item) -> int:
        """Return the index of the first occurrence of `item`, or -1."""
        pairs = zip(self._starts, self._chunks, strict=False)
        return next((start + chunk.index(item) for start, chunk in pairs if item in chunk.members), -1)

    def join_text(self: ChunkedList[str]) -> str:
        return "".join([chunk.text for chunk in self._chunks])

    def splice(self, start: int, end: int, items: Sequence[Item]) -> ChunkedList[Item]:
        """Return a copy in which `items` replaces the slice from `start` to `end`."""
        first_chunk = max(bisect_right(self._starts, min(start, len(self) - 1)) - 1, 0)
        end_chunk = bisect_right(self._starts, max(start, end - 1))
        affected_items = list(chain.from_iterable(self._chunks[first_chunk:end_chunk]))
        affected_items[start - self._starts[first_chunk] : end - self._starts[first_chunk]] = items
        return ChunkedList(affected_items, self._chunks[:first_chunk], self._chunks[end_chunk:])
