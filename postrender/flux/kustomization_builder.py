"""Getting the build of a Kustomization: from the other revision, from a worker process, or by running it."""

from collections.abc import Generator, Sequence
from contextlib import closing
from copy import copy

from postrender.concurrency.worker_count import limit_worker_count
from postrender.config.settings import Settings
from postrender.core.errors import emit_warning
from postrender.flux.build_cache import BUILD_CACHE_KEY, BuildCache
from postrender.flux.build_output import BuildOutput, run_build
from postrender.flux.kustomization import FluxKustomization
from postrender.flux.source_resolver import SourceResolver
from postrender.vfs.directory import AccessPolicy
from postrender.vfs.file_tree import FileTree
lazy from postrender.concurrency.process_pool import iter_parallel_results
lazy from postrender.config.reader import ParseCache
lazy from postrender.core.diagnostics import Diagnostic
lazy from postrender.core.warning_scope import WarningScope
lazy from postrender.vfs.recording_tree import RecordingTree, TreeAccessLog
lazy from postrender.yamltree.pickling import register_tree_reducers

_MIN_BUILDS_PER_WORKER = 12

type _WorkerResult = tuple[BuildOutput, list[Diagnostic]]


class BuildRequest:
    """A build of `kustomization` from `files`, with its output if that is already known."""

    def __init__(self, kustomization: FluxKustomization, files: FileTree, policy: AccessPolicy) -> None:
        self.kustomization = kustomization
        self.files = files
        self.policy = policy
        self.cache_key = (str(kustomization), str(kustomization.origin), policy.is_remote, policy.file_url_prefixes)
        self.cached_output: BuildOutput | None = None
        self.worker_result: _WorkerResult | None = None
        """The output and the warnings, if a worker process has run the build."""


class KustomizationBuilder:
    def __init__(self, sources: SourceResolver, settings: Settings, cache: ParseCache, worker_count: int) -> None:
        """Build with `settings`. `worker_count` > 1 permits forking, which only the command line may do."""
        self._sources = sources
        self._settings = settings
        self._cache = cache
        self._build_cache: BuildCache | None = cache.get(BUILD_CACHE_KEY)
        # Each worker would run sops, or query the cluster, for what another has already read.
        self._worker_count = 1 if settings.decryptor or settings.objects else worker_count

    def create_request(self, kustomization: FluxKustomization, files: FileTree, policy: AccessPolicy) -> BuildRequest:
        request = BuildRequest(kustomization, files, policy)
        if self._build_cache:
            request.cached_output = self._build_cache.find_output(
                request.cache_key, kustomization.raw_spec, files, self._settings.use_canaries
            )
        return request

    def build(self, request: BuildRequest, input_paths: set[str]) -> BuildOutput:
        """Return the output for `request`. Add each file that its build reads to `input_paths`, even if it fails."""
        if not (output := request.cached_output):
            output = (
                self._accept_result(*request.worker_result)
                if request.worker_result
                else self._run_build(request, input_paths)
            )
            if self._build_cache:
                self._build_cache.add_output(request.cache_key, request.kustomization.raw_spec, output)
        input_paths |= output.input_paths
        return output

    def count_workers(self, build_count: int) -> int:
        return limit_worker_count(self._worker_count, build_count, _MIN_BUILDS_PER_WORKER)

    def prebuild(self, requests: Sequence[BuildRequest | None]) -> Generator[BuildRequest | None]:
        """Yield each of `requests` with its `worker_result`, if there are enough builds for several processes."""
        uncached_requests = [request for request in requests if request and not request.cached_output]
        if (worker_count := self.count_workers(len(uncached_requests))) < 2:
            yield from requests
            return
        register_tree_reducers()
        with closing(iter_parallel_results(self._run_in_worker, uncached_requests, worker_count)) as results:
            for request in requests:
                if request and not request.cached_output:
                    request.worker_result = next(results)
                yield request

    def _run_in_worker(self, request: BuildRequest) -> _WorkerResult | None:
        """Return the `worker_result` for `request`, or None if the parent process must run the build itself.

        The parent may not use the result, so the build reports no warning or error, and fetches no remote base.
        """
        warnings: list[Diagnostic] = []
        policy = copy(request.policy)
        policy.is_isolated = True
        try:
            with WarningScope(warnings.append):
                return self._run_build(BuildRequest(request.kustomization, request.files, policy), set()), warnings
        except Exception:
            return None

    def _accept_result(self, output: BuildOutput, warnings: list[Diagnostic]) -> BuildOutput:
        output.share_documents(self._cache)
        for warning in warnings:
            emit_warning(warning)
        return output

    def _run_build(self, request: BuildRequest, input_paths: set[str]) -> BuildOutput:
        copy_read_count = self._sources.copy_read_count
        log = TreeAccessLog() if self._build_cache else None
        files = RecordingTree(request.files, log) if log else request.files
        config = request.kustomization.create_config(files, request.policy)
        output = run_build(config, self._settings, self._cache, input_paths)
        # A copy that --source gives for a remote base is not in `files`, so `log` lacks it.
        output.access_log = log if self._sources.copy_read_count == copy_read_count else None
        return output
