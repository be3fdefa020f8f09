"""`diff OLD NEW -f CONFIG`: two renders after a config, and the entries that the upgrade puts at risk."""

from collections.abc import Container
from dataclasses import replace

from postrender.comparison.compare import Comparison
from postrender.comparison.entry_risks import EntryComparison, TracedRender
from postrender.comparison.noise import NoiseFilter
from postrender.comparison.operations import DiffOptions
from postrender.comparison.redaction import Redactor, map_to_self, render_canary_resources
from postrender.comparison.report import FAILS, FAILS_ON_BOTH, EntryRisk, Report
from postrender.config.raw_config import RawConfig
from postrender.config.settings import Settings
from postrender.core.diagnostics import Diagnostic
from postrender.core.errors import PostrenderError, warn
from postrender.core.origin import NO_ORIGIN, Origin
from postrender.engine import pipeline
from postrender.kustomize.entry_trace import EntryTrace
from postrender.manifest.resource import Resource
from postrender.manifest.secrets import SecretValues
from postrender.manifest.stream import Stream
from postrender.yamltree.types import Map


def compare_upgrade(
    old: list[Resource], new: list[Resource], configs: list[RawConfig], settings: Settings, options: DiffOptions
) -> Report:
    """Compare `old` and `new` after `configs`. An entry that fails on `new` is omitted on both sides."""
    noise = NoiseFilter(options.ignore)

    def render(resources: list[Resource], skipped: Container[Origin], use_canaries: bool = False) -> TracedRender:
        trace, run_settings = EntryTrace(skipped), settings.with_canaries() if use_canaries else settings
        return TracedRender(pipeline.render_stream(Stream(resources), configs, run_settings, trace), trace)

    def render_canaries(resources: list[Resource], skipped: Container[Origin]) -> list[Resource]:
        result, trace = render(resources, skipped, use_canaries=True)
        if trace.step_failures:
            raise PostrenderError.from_diagnostics(trace.step_failures)
        return result.resources

    old_render, new_render = render(old, ()), render(new, ())
    secrets = SecretValues()
    secrets.update(old_render.result.secrets)
    secrets.update(new_render.result.secrets)
    old_failures = old_render.trace.step_failures + old_render.trace.check_failures
    new_failures = new_render.trace.step_failures
    new_skipped = {failure.origin for failure in new_failures if failure.origin}
    old_skipped = new_skipped | {failure.origin for failure in old_render.trace.step_failures if failure.origin}
    # A failed entry may have changed some of its objects.
    old_render = render(old, old_skipped) if old_skipped else old_render
    new_render = render(new, new_skipped) if new_skipped else new_render
    new_failures = new_failures + new_render.trace.step_failures + new_render.trace.check_failures

    old_output, new_output = old_render.result.resources, new_render.result.resources
    canaries = map_to_self([*old, *new, *old_output, *new_output])
    if secrets and not options.show_secrets:
        canaries = map_to_self([*old, *new])
        canaries |= render_canary_resources(old_output, lambda: render_canaries(old, old_skipped))
        canaries |= render_canary_resources(new_output, lambda: render_canaries(new, new_skipped))
    redactor = Redactor(secrets, [*old, *new, *old_output, *new_output], canaries)
    comparison = Comparison(
        None if options.show_secrets else redactor, noise, options.full, kube_version=options.kube_version
    )
    redacted_trees: dict[int, tuple[Map, Map]] = {}

    def redact_tree(resource: Resource, root: Map) -> Map:
        if id(root) not in redacted_trees:
            # If a Secret's value was used, any value that is not the input's may be one.
            public_root = resource.original if secrets else root
            redacted_trees[id(root)] = root, redactor.redact_state(resource, root, public_root)
        return root if options.show_secrets else redacted_trees[id(root)][1]

    def redact_failure(failure: Diagnostic) -> Diagnostic:
        return failure.redact(lambda text: redactor.redact_text(secrets.redact_message(text)))

    failed_entries = {failure.origin for failure in new_failures}
    for failure in old_failures:
        if failure.origin not in failed_entries:
            warn("invalid-config", f"in the old render only: {redact_failure(failure)}")
    previously_failed_entries = {failure.origin for failure in old_failures}
    failure_risks = [
        _describe_failure(redact_failure(failure), failure.origin in previously_failed_entries)
        for failure in {str(failure): failure for failure in new_failures}.values()
    ]
    entries = EntryComparison(
        old_render, new_render, comparison.pair_versions(old, new), comparison.get_identity, redact_tree
    )
    unmatched_entries = {origin for origin, _ in new_render.result.context.matches.unmatched_entries} & failed_entries
    risks = [
        risk
        for risk in entries.find_risks()
        if risk.entry not in old_skipped and (risk.path or risk.entry not in unmatched_entries)
    ]
    return Report(comparison.compare_resources(old_output, new_output), entry_risks=failure_risks + risks)


def _describe_failure(failure: Diagnostic, failed_before: bool) -> EntryRisk:
    message = f"{'fails on both renders' if failed_before else 'now fails'}: {failure.message}"
    risk = EntryRisk(failure.origin or NO_ORIGIN, FAILS_ON_BOTH if failed_before else FAILS, message, path=failure.path)
    if not (item := failure.identity):
        return risk
    identity = {"apiVersion": item.api_version, "kind": item.kind, "namespace": item.namespace, "name": item.name}
    return replace(risk, identity=identity)
