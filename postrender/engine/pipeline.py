"""One run: load the configs, build them in order under the global build lock, and check the result."""

lazy from collections.abc import Callable, Sequence

from postrender import checks
from postrender.concurrency import build_lock
from postrender.config.loader import ConfigLoader
from postrender.config.raw_config import RawConfig
from postrender.core import limits
from postrender.core.errors import PostrenderError
from postrender.core.origin import NO_ORIGIN, Origin
from postrender.kustomize.build import Build
from postrender.kustomize.build_context import BuildContext
from postrender.kustomize.resource_set import ResourceSet
from postrender.manifest import stream
lazy from postrender.config.plan import BuildPlan
lazy from postrender.config.reader import ParseCache
lazy from postrender.config.settings import Settings
lazy from postrender.engine.pipe_through import pipe_resources
lazy from postrender.kustomize.entry_trace import EntryTrace
lazy from postrender.kustomize.flux_dialect import build_flux_plan
lazy from postrender.kustomize.preservation import preserve_live_values
lazy from postrender.kustomize.restarts import add_checksums
lazy from postrender.manifest.resource import Resource


class BuildResult:
    """The resources of a finished run, and the context that explains their changes."""

    def __init__(
        self,
        resources: list[Resource],
        input_stream: stream.Stream | None,
        context: BuildContext,
        plans: list[BuildPlan],
    ) -> None:
        self.plans = plans
        self.resources = resources
        self.context = context
        self.removed = context.edits.removed
        self.secrets = context.secrets
        self._input_stream = input_stream or stream.Stream([])

    def to_yaml(self) -> str:
        return "".join(self.to_chunks())

    def to_chunks(self) -> list[str]:
        try:
            return stream.format_chunks(
                stream.Stream(self.resources, self._input_stream.trailing_text, self._input_stream.is_for_helm_4)
            )
        except RecursionError:
            raise limits.create_nesting_error() from None


def render_stream(
    manifests: stream.Stream, configs: list[RawConfig], settings: Settings, trace: EntryTrace | None = None
) -> BuildResult:
    """Apply `configs` to `manifests` in order. If `configs` is empty, only the entries in `settings` apply."""
    if all(config.command for config in configs) or (configs[-1].command and settings.adds_entries):
        configs = [*configs, RawConfig({}, Origin(entry="the command line"))]
    builds = [config for config in configs if not config.command]
    return _run_pipeline(lambda loader: loader.load_for_stream(builds), manifests, settings, {}, trace, configs)


def build_location(location: str, settings: Settings, cache: ParseCache | None = None) -> BuildResult:
    """Build the kustomization at `location`, a directory or a git URL. Builds that share `cache` parse a file once."""
    return _run_pipeline(lambda loader: loader.load_location(location), None, settings, {} if cache is None else cache)


def build_config(config: RawConfig, settings: Settings, cache: ParseCache, input_paths: set[str]) -> BuildResult:
    """Build `config`, and add the real path of each file that is read to `input_paths`, even if the build fails."""

    def load_plans(loader: ConfigLoader) -> list[BuildPlan]:
        loader.input_paths = input_paths
        return loader.load_config(config)

    return _run_pipeline(load_plans, None, settings, cache)


def _build_plan(plan: BuildPlan, input_resources: list[Resource] | None, context: BuildContext) -> list[Resource]:
    if plan.root.config.flux:
        return build_flux_plan(plan, input_resources, context)
    resources = Build(plan, input_resources, context).run()
    context.matches.finish_build()
    return resources


def _run_checks(check_input: checks.CheckInput) -> None:
    try:
        checks.run_checks(check_input)
    except PostrenderError as error:
        if not check_input.context.trace:
            raise
        check_input.context.trace.check_failures += error.diagnostics


def _apply_final_edits(resources: list[Resource], settings: Settings, ends_with_command: bool) -> None:
    """Copy the live values for `preserve`, and update the checksums that these or a last command made stale.

    This follows the checks, which would take a live value such as `a${b}` for the user's mistake, and quote it.
    """
    if is_preserving := any(resource.preserved_by for resource in resources):
        preserve_live_values(resources, settings)
    if (is_preserving or ends_with_command) and any(resource.restarted_by for resource in resources):
        resource_set = ResourceSet()
        resource_set.add(resources)
        # With the `pods` entry as the cause, that entry would appear to span every change since its first edit.
        add_checksums(resource_set, NO_ORIGIN)


def _run_pipeline(
    load_plans: Callable[[ConfigLoader], list[BuildPlan]],
    input_stream: stream.Stream | None,
    settings: Settings,
    cache: ParseCache,
    trace: EntryTrace | None = None,
    configs: Sequence[RawConfig] = (),
) -> BuildResult:
    """Run the plans of `load_plans`, and each command among `configs` in its position between them."""
    context = BuildContext(settings.use_canaries, settings.allow_incomplete_lock, input_stream is not None)
    context.trace = trace
    context.live_objects = None if settings.operation == "delete" else settings.live_objects
    context.release_name = settings.release_name
    loader = ConfigLoader(settings, context.secrets, context.growth, cache)
    try:
        plans = load_plans(loader)
        with build_lock.BUILD_LOCK:
            resources = input_resources = input_stream.resources if input_stream else None
            if loader.decryptor and configs and configs[0].command:
                # A build decrypts its own input. A command that changed the ciphertext would invalidate its MAC.
                resources = loader.decryptor.decrypt_resources([item.copy_for_build() for item in resources or ()])
            remaining_plans = iter(plans)
            for config in configs or [plan.root.config for plan in plans]:
                if config.command:
                    resources = pipe_resources(config, resources or [], context)
                else:
                    resources = _build_plan(next(remaining_plans), resources, context)
            _run_checks(
                checks.CheckInput(
                    resources or [], input_resources, settings, context, loader.has_substitution_config, plans
                )
            )
            _apply_final_edits(resources or [], settings, bool(configs and configs[-1].command))
        return BuildResult(resources or [], input_stream, context, plans)
    except PostrenderError as error:
        error.redact(context.secrets.redact_message)
        raise
    except RecursionError:
        raise limits.create_nesting_error() from None
    finally:
        loader.close()
