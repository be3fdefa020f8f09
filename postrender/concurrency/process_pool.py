"""A parallel `map` over forked worker processes.

Forked workers inherit every imported module. Importing and starting a pool from the standard library would take as
long as fifty builds.
"""

import contextlib
import os
import pickle
import selectors
import signal
from collections.abc import Callable, Generator, Sequence
lazy from typing import Any, BinaryIO, NoReturn

from postrender.core import errors
lazy from postrender.core.diagnostics import Diagnostic
lazy from postrender.core.warning_scope import WarningScope

_BATCHES_PER_WORKER = 16


def iter_parallel_results[Item, Result](
    function: Callable[[Item], Result], items: Sequence[Item], worker_count: int
) -> Generator[Result]:
    """Yield `function(item)` for each of `items`, in order, while the workers continue with the later items.

    `worker_count` > 1 forks, so it requires a single-threaded process. Closing the generator stops the workers.
    A worker sends an object once, however many of its results contain it, so `function` must not change it later.
    """
    if (worker_count := min(worker_count, len(items))) <= 1:
        yield from map(function, items)
        return
    # Adjacent items go in one batch, as they share the most files. An idle worker takes the next batch.
    batch_size = -(-len(items) // (worker_count * _BATCHES_PER_WORKER))
    batches = [range(start, min(start + batch_size, len(items))) for start in range(0, len(items), batch_size)][::-1]
    results: dict[int, Result] = {}
    with selectors.DefaultSelector() as selector, contextlib.ExitStack() as stack:
        for _ in range(worker_count):
            worker = _Worker(lambda batch: {index: function(items[index]) for index in batch})
            stack.callback(worker.stop)
            worker.submit_batch(batches.pop())
            selector.register(worker.result_pipe, selectors.EVENT_READ, worker)
        for index in range(len(items)):
            while ready_keys := selector.select(0 if index in results else None):
                for key, _ in ready_keys:
                    results |= key.data.receive_result()
                    if batches:
                        key.data.submit_batch(batches.pop())
            yield results.pop(index)


class _Worker:
    """A forked process that calls `run_batch` for each submitted range of indexes."""

    def __init__(self, run_batch: Callable[[range], object]) -> None:
        (task_reader, task_writer), (result_reader, result_writer) = os.pipe(), os.pipe()
        # A signal must wait until the child can catch it. Otherwise the child would run the parent's cleanup code.
        signal_mask = signal.pthread_sigmask(signal.SIG_BLOCK, (signal.SIGHUP, signal.SIGINT, signal.SIGTERM))
        try:
            self._pid = os.fork()
            for descriptor in (task_reader, result_writer) if self._pid else (task_writer, result_reader):
                os.close(descriptor)
            if not self._pid:
                _serve_batches(run_batch, os.fdopen(task_reader, "rb"), os.fdopen(result_writer, "wb"), signal_mask)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, signal_mask)
        self._task_pipe = os.fdopen(task_writer, "wb", buffering=0)
        self.result_pipe = os.fdopen(result_reader, "rb")
        self._unpickler = pickle.Unpickler(self.result_pipe)

    def submit_batch(self, batch: range) -> None:
        self._task_pipe.write(pickle.dumps(batch))

    def receive_result(self) -> Any:
        """Report the warnings of the submitted batch, then return its result or raise its exception."""
        try:
            result, warnings = self._unpickler.load()
        except EOFError, pickle.UnpicklingError:
            raise errors.InternalError("a worker process was killed; is the machine out of memory?") from None
        for warning in warnings:
            errors.emit_warning(warning)
        if isinstance(result, BaseException):
            raise result
        return result

    def stop(self) -> None:
        """Terminate the process with SIGTERM, which lets a running batch clean up, and wait for the exit."""
        os.kill(self._pid, signal.SIGTERM)
        self._task_pipe.close()
        self.result_pipe.close()
        os.waitpid(self._pid, 0)


def _serve_batches(
    run_batch: Callable[[range], object], task_pipe: BinaryIO, result_pipe: BinaryIO, signal_mask: set[int]
) -> NoReturn:
    warnings: list[Diagnostic] = []
    pickler = pickle.Pickler(result_pipe)
    try:
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        signal.pthread_sigmask(signal.SIG_SETMASK, signal_mask)
        # This replaces any inherited scope until the process exits, so the parent applies strict mode.
        WarningScope(warnings.append, is_process_wide=True).__enter__()
        while True:
            batch = pickle.load(task_pipe)
            try:
                result = run_batch(batch)
            except Exception as error:
                result = error
            pickler.dump((result, tuple(warnings)))
            result_pipe.flush()
            warnings.clear()
    finally:
        os._exit(0)
