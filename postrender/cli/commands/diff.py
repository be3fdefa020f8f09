"""`postrender diff`."""

import os
from argparse import ArgumentParser, Namespace

from postrender.cli.options import common_options
from postrender.cli.options.diff_options import DIFF_OPTIONS, create_diff_options
from postrender.cli.options.option_groups import Option, add_options
from postrender.cli.streams import is_color_enabled, read_stdin, show_progress, write_stdout
from postrender.comparison import operations
from postrender.comparison.output import formats, summary
from postrender.comparison.report import FAILS_ON_BOTH, Report
from postrender.core.errors import ConfigError, IncompleteResultError, UsageError, warn
from postrender.manifest import stream
from postrender.manifest.files import read_render
from postrender.manifest.resource import Resource
lazy from postrender.cli.run_filter import load_configs_or_default, read_stdin_and_configs
lazy from postrender.comparison.output.markdown import format_markdown
lazy from postrender.comparison.upgrade import compare_upgrade
lazy from postrender.flux.repository_options import RepositoryOptions
lazy from postrender.flux.repository_template import TemplateOptions
lazy from postrender.flux.source_replacements import parse_replacements
lazy from postrender.revision_diff.base_comparison import compare_with_base

USAGE = ("OLD NEW [-f CONFIG] [options]", "--base REV [PATH...] [options]", "[-f CONFIG] [options] < MANIFESTS")
DESCRIPTION = """Show the differences, by resource and field, between two sets of manifests (OLD NEW), between a git
revision and the working tree (--base), or between the manifests on stdin and a config's output.
With OLD NEW and a config, the config is applied to both sets, and entries whose effect differs are listed."""
EXAMPLE = """postrender diff old.yaml new.yaml
  postrender diff old.yaml new.yaml -f overlays/prod
  postrender diff --base origin/main clusters/prod -o markdown
  helm template web ./chart | postrender diff -f overlays/prod"""

_CONFIG_OPTIONS = "config patch image mirror substitute_all stream_var no_substitute allow_empty".split()
_BUILD_OPTIONS = "decrypt var var_file objects from_cluster allow_unmatched allow_unset no_validate enable_helm".split()
_BASE_OPTIONS = "source inputs api_versions no_charts release".split()


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "paths",
        nargs="*",
        metavar="OLD NEW | PATH...",
        help="two files or directories of manifests (- for stdin); "
        "with --base, Flux entry directories or kustomizations (default: .)",
    )
    add_options(
        parser,
        Option.create_string("--base", "REV", "compare the working tree with the merge base of this git revision"),
        common_options.create_config_option(),
        common_options.create_output_option("markdown"),
        Option.create_flag("--exit-code", "exit with 1 if there are changes, and with 3 on an error"),
        *DIFF_OPTIONS,
    )
    add_options(
        parser,
        common_options.SOURCE,
        common_options.INPUTS,
        common_options.API_VERSIONS,
        Option.create_flag("--no-charts", "compare only the resources of the Kustomizations; needs no helm"),
        Option.create_string("--release", "[NAMESPACE/]NAME", "compare only this HelmRelease and its resources"),
        title="Flux repositories (with --base)",
    )
    common_options.add_config_groups(parser)
    common_options.add_cluster_group(parser)
    common_options.add_advanced_group(parser)


def run(options: Namespace) -> int:
    report = _diff_base(options) if options.base else _diff_renders(options) if options.paths else _diff_config(options)
    if options.output == "text":
        write_stdout(formats.format_text(report, is_color_enabled()))
    else:
        write_stdout(formats.format_json(report) if options.output == "json" else format_markdown(report))
        for entry in report.idle_entries if options.output == "json" or not report.has_changes else ():
            warn("unmatched-entry", f"{entry} matched, but changed nothing")
        for failure in report.base_failures if options.output == "markdown" and not report.has_changes else ():
            warn("incomplete-result", f"{failure.owner} fails at the base too: {failure.message}")
    if any(risk.code == FAILS_ON_BOTH for risk in report.entry_risks):
        raise ConfigError("the config fails on both renders; see the report's risks")
    if report.failures:
        raise IncompleteResultError(f"the report is incomplete: {summary.format_change_counts(report)}")
    return int(options.exit_code and report.has_changes)


def _diff_config(options: Namespace) -> Report:
    common_options.raise_if_options_set(options, _BASE_OPTIONS, "goes with --base")
    settings = common_options.create_filter_settings(options)
    return operations.compare_with_config(
        *read_stdin_and_configs(options.config, settings), settings, create_diff_options(options)
    )


def _diff_renders(options: Namespace) -> Report:
    if len(options.paths) != 2 or options.paths == ["-", "-"]:
        raise UsageError("expected OLD NEW, --base REV [PATH...], or -f CONFIG")
    has_config = any((options.config, options.patch, options.image, options.mirror))
    if has_config:
        common_options.raise_if_options_set(options, _BASE_OPTIONS, "goes with --base")
    else:
        common_options.raise_if_options_set(
            options, _CONFIG_OPTIONS + _BUILD_OPTIONS + _BASE_OPTIONS, "has no use in `diff OLD NEW` without a config"
        )

    def read_resources(path: str) -> list[Resource]:
        return stream.parse_stream(read_stdin("stdin"), "stdin").resources if path == "-" else read_render(path)

    old, new = map(read_resources, options.paths)
    if not has_config:
        return operations.compare_renders(old, new, create_diff_options(options))
    settings = common_options.create_filter_settings(options)
    configs = load_configs_or_default(options.config, settings)
    return compare_upgrade(old, new, configs, settings, create_diff_options(options))


def _diff_base(options: Namespace) -> Report:
    if "-" in options.paths:
        raise UsageError("--base does not read stdin; give Flux entries or kustomizations")
    common_options.raise_if_options_set(options, _CONFIG_OPTIONS, "has no use with --base")
    common_options.raise_if_options_set(options, ["decrypt"], "cannot be used with --base: anyone may write a branch")
    settings, sources = common_options.create_settings(options), parse_replacements(options.source)
    repository_options = RepositoryOptions(
        options.paths or ["."], settings, sources, namespace=options.namespace, on_progress=show_progress
    )
    repository_options.worker_count = os.process_cpu_count() or 1
    try:
        return compare_with_base(
            options.base,
            repository_options,
            TemplateOptions(
                render_charts=not options.no_charts,
                release=options.release,
                kube_version=options.kube_version,
                api_versions=options.api_versions,
            ),
            create_diff_options(options),
        )
    finally:
        show_progress("")
