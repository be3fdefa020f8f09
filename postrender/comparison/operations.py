"""The comparisons that need no repository: a config on one stream, and two renders."""

from collections.abc import Sequence
from dataclasses import dataclass

from postrender.comparison.compare import Comparison
from postrender.comparison.noise import NoiseFilter
from postrender.comparison.redaction import Redactor, map_to_self, render_canary_resources
from postrender.comparison.report import Report
from postrender.manifest.resource import Resource
from postrender.manifest.secrets import SecretValues
lazy from postrender.checks.unmapped_pods import describe_fields
lazy from postrender.comparison.effective_entries import find_effective_entries
lazy from postrender.config.raw_config import RawConfig
lazy from postrender.config.settings import Settings
lazy from postrender.core.kube_version import parse_kube_version
lazy from postrender.core.origin import Origin
lazy from postrender.engine import pipeline
lazy from postrender.manifest.stream import Stream


@dataclass(frozen=True)
class DiffOptions:
    """The options of a report. Each field is the command-line option of the same name.

    No field has a default, so that a function of the library cannot omit an option that its command has.
    """

    full: bool
    ignore: Sequence[str]
    show_secrets: bool
    kube_version: str

    def __post_init__(self) -> None:
        if self.kube_version:
            parse_kube_version(self.kube_version)


def compare_renders(old: list[Resource], new: list[Resource], options: DiffOptions) -> Report:
    redactor = None if options.show_secrets else Redactor(SecretValues(), [*old, *new], map_to_self([*old, *new]))
    comparison = Comparison(redactor, NoiseFilter(options.ignore), options.full, kube_version=options.kube_version)
    return Report(comparison.compare_resources(old, new))


def compare_with_config(
    manifests: Stream, configs: list[RawConfig], settings: Settings, options: DiffOptions
) -> Report:
    """Return what `configs` change in `manifests`. Each change was requested, so no built-in noise rule applies."""
    noise = NoiseFilter(options.ignore, use_built_in_rules=False)
    result = pipeline.render_stream(manifests, configs, settings)
    old, new, redactor = manifests.resources, result.resources, None
    if not options.show_secrets:
        canaries = map_to_self(new)
        if result.secrets:
            canaries = render_canary_resources(
                new, lambda: pipeline.render_stream(manifests, configs, settings.with_canaries()).resources
            )
        redactor = Redactor(result.secrets, [*old, *new], map_to_self(old) | canaries)
    comparison = Comparison(redactor, noise, options.full, removals=result.removed, kube_version=options.kube_version)
    changes = comparison.compare_resources(old, new)
    unmapped_pods = [(str(item), describe_fields(fields)) for _, item, fields in result.context.edits.unmapped_pods]
    return Report(changes, idle_entries=_find_idle_entries(result), unmapped_pods=list(dict.fromkeys(unmapped_pods)))


def _find_idle_entries(result: pipeline.BuildResult) -> list[Origin]:
    """Return the local config entries that matched a resource of `result` but changed nothing."""
    effective_entries = find_effective_entries(result)
    return [
        entry
        for entry in result.context.matches.matched_entries
        if entry not in effective_entries and not entry.is_remote
    ]
