"""`postrender apply`."""

import json
from argparse import ArgumentParser, Namespace

from postrender.cli.options import common_options
from postrender.cli.options.diff_options import DIFF_OPTIONS, create_diff_options
from postrender.cli.options.manifest_options import add_manifest_options, load_manifests, print_outcomes
from postrender.cli.options.option_groups import Option, add_options
from postrender.cli.streams import is_color_enabled, write_stdout
from postrender.cluster.kubectl_arguments import get_apply_arguments
from postrender.tools.kubectl import open_api_session
lazy from postrender.cluster.outcomes import ApplyError

USAGE = ("[PATH ...] [options]",)
DESCRIPTION = "Apply manifests to a cluster with server-side apply. Namespaces and CRDs are applied first."
EXAMPLE = "postrender apply manifests/ -n shop --var TAG=1.5.0 --atomic"


def add_arguments(parser: ArgumentParser) -> None:
    atomic = Option.create_flag("--atomic", "on failure, delete the resources that this run created")
    dry_run = Option.create_flag("--dry-run", "ask the API server, print the changes to the live objects, and stop")
    add_manifest_options(parser, dry_run, atomic, common_options.FORCE_CONFLICTS)
    add_options(parser, *DIFF_OPTIONS, title="diff (with --dry-run)")


def run(options: Namespace) -> int:
    if options.dry_run:
        with open_api_session(common_options.create_cluster(options)):
            report = load_manifests(options).preview(options.force_conflicts, create_diff_options(options))
        is_json = options.output == "json"
        write_stdout(
            f"{json.dumps(report.create_records(), indent=2)}\n" if is_json else report.format_text(is_color_enabled())
        )
        return 0
    common_options.raise_if_options_set(options, ("full", "ignore", "show_secrets"), "goes with --dry-run")
    try:
        # kubectl starts while this process imports its modules and loads the input.
        with open_api_session(common_options.create_cluster(options), *get_apply_arguments(options.force_conflicts)):
            outcomes = load_manifests(options).apply(options.force_conflicts, options.atomic)
    except ApplyError as error:
        # After a partial apply, a script needs the outcome of each resource.
        if any(outcome.action != "not applied" for outcome in error.results):
            print_outcomes(error.results, options)
        raise
    print_outcomes(outcomes, options)
    return 0
