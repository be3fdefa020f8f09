"""The temporary directory, downloader and threads of one command, each created on demand."""

import os
from collections.abc import Callable, Sequence
from contextlib import ExitStack, nullcontext
from functools import cached_property
lazy import tempfile
lazy from concurrent.futures import ThreadPoolExecutor, as_completed
lazy from contextvars import copy_context

from postrender.flux.repository_options import RepositoryOptions
from postrender.sources.checkout import Checkout, find_repository_root
lazy from postrender.config.reader import ParseCache
lazy from postrender.flux.chart_resolver import ChartResolver
lazy from postrender.flux.entry_validation import validate_entry_files
lazy from postrender.flux.release_renderer import ReleaseRenderer
lazy from postrender.flux.repository import FluxRepository
lazy from postrender.helm.client import Helm
lazy from postrender.sources.downloads import Downloader
lazy from postrender.sources.source import Source
lazy from postrender.tools.process import ChildProcesses


class Workspace(ExitStack):
    def __init__(self) -> None:
        super().__init__()
        self.cache: ParseCache = {}
        self.cache_warnings: list[str] = []
        """A warning for each chart that came from the disk cache because its registry was unavailable."""

    def load_repository(self, options: RepositoryOptions, checkout: Checkout | None = None) -> FluxRepository:
        checkout = checkout or Checkout(find_repository_root(options.paths))
        # git lists the files while the reconciler's modules are imported.
        with checkout.prestart_listing() if options.paths else nullcontext():
            repository = FluxRepository(options, checkout, self.download_source, self.cache)
        validate_entry_files(repository.reconciler.root_files, checkout, options.paths)
        return repository

    def download_source(self, source: Source) -> str:
        return self._downloader.download_source(source)

    def create_renderer(self, repository: FluxRepository, chart: str = "") -> ReleaseRenderer:
        return ReleaseRenderer(
            self._helm,
            repository,
            ChartResolver(self._helm, repository.sources, self._downloader, self.temporary_directory, chart),
        )

    def run_in_parallel[T](self, tasks: Sequence[Callable[[], T]], on_progress: Callable[[str], None]) -> list[T]:
        """Call `tasks` in threads and return the results in order. A signal stops their subprocesses and downloads."""
        children = ChildProcesses()

        def run_task(task: Callable[[], T]) -> T:
            # The registration is a context variable, so it must be set in the task's copy of the context.
            children.register_thread()
            return task()

        # There are more threads than cores, because some wait for the network.
        pool = ThreadPoolExecutor(min(16, (os.cpu_count() or 1) + 2))
        try:
            on_progress(f"rendered 0 of {len(tasks)}")
            futures = [pool.submit(copy_context().run, run_task, task) for task in tasks]
            for completed_count, _ in enumerate(as_completed(futures), 1):
                on_progress(f"rendered {completed_count} of {len(tasks)}")
        except BaseException:
            children.stop()
            self._downloader.close()
            raise
        finally:
            pool.shutdown(cancel_futures=True)
        return [future.result() for future in futures]

    @cached_property
    def _helm(self) -> Helm:
        return Helm()

    @cached_property
    def temporary_directory(self) -> str:
        return self.enter_context(tempfile.TemporaryDirectory(prefix="postrender-"))

    @cached_property
    def _downloader(self) -> Downloader:
        downloader = Downloader(self.temporary_directory, self.cache_warnings.append)
        self.callback(downloader.close)
        return downloader
