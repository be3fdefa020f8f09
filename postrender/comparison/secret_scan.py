"""Collecting the Secrets' data and the credentials of many resources, in several processes if that is permitted."""

from collections.abc import Collection
from itertools import batched

from postrender.manifest.resource import Resource
from postrender.manifest.sensitive import SensitiveValues
lazy from postrender.concurrency.process_pool import iter_parallel_results
lazy from postrender.concurrency.worker_count import limit_worker_count

_RESOURCES_PER_TASK = 50
_MIN_RESOURCES_PER_WORKER = 150

type _ScanResult = tuple[list[tuple[str, str]], list[str]]
"""The `secret_data` and the `credentials` of a `SensitiveValues`."""


def scan_resources(resources: Collection[Resource], worker_count: int) -> _ScanResult:
    """Return what `resources` contain. `worker_count` > 1 permits forking."""
    if worker_count > 1:
        worker_count = limit_worker_count(worker_count, len(resources), _MIN_RESOURCES_PER_WORKER)
    if worker_count == 1:
        return _scan_serially(resources)
    tasks = list(batched(resources, _RESOURCES_PER_TASK, strict=False))
    results = list(iter_parallel_results(_scan_serially, tasks, worker_count))
    return [pair for pairs, _ in results for pair in pairs], [text for _, texts in results for text in texts]


def _scan_serially(resources: Collection[Resource]) -> _ScanResult:
    index = SensitiveValues(is_exhaustive=False)
    for resource in resources:
        index.scan_object(resource.root)
    return index.secret_data, index.credentials
