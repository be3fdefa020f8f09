"""The number of worker processes for a task that is only part of a command."""

import threading

# The parent process cannot use the results of more workers any faster.
_MAX_WORKER_COUNT = 4


def limit_worker_count(worker_count: int, item_count: int, min_items_per_worker: int) -> int:
    """Return how many of `worker_count` processes to use for `item_count` items. 1 means no fork.

    With fewer than `min_items_per_worker`, starting a worker takes longer than it saves.
    """
    if threading.active_count() > 1:  # A child would inherit the locks that the other threads hold.
        return 1
    return max(1, min(worker_count, _MAX_WORKER_COUNT, item_count // min_items_per_worker))
