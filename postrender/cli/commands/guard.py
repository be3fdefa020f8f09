"""`postrender guard`."""

from argparse import ArgumentParser, Namespace

from postrender.authoring.config_files import write_changes
from postrender.authoring.guard import guard_configs
from postrender.cli.options import common_options
from postrender.cli.options.option_groups import Option, add_options
from postrender.cli.run_filter import read_stdin_and_configs
from postrender.cli.streams import write_stdout
from postrender.core.error_text import warn_with_location
from postrender.core.errors import UsageError

USAGE = ("[-f CONFIG] [--write] [options] < MANIFESTS",)
DESCRIPTION = """Rewrite a config so that each entry has the same effect on a later version of the chart, or fails.
List indexes become filters, and each value on stdin that an entry overwrites or relies on becomes an `expect`.
The result for these manifests stays the same. Without --write, print the changes as a diff."""
EXAMPLE = "helm template web ./chart | postrender guard --write"


def add_arguments(parser: ArgumentParser) -> None:
    add_options(
        parser,
        common_options.create_config_option(),
        Option.create_flag("--write", "change the config and its patch files, and print their names"),
    )
    common_options.add_config_groups(parser)
    common_options.add_cluster_group(parser, common_options.LOOKUP_CLUSTER_TITLE)
    common_options.add_advanced_group(parser)


def run(options: Namespace) -> int:
    settings = common_options.create_filter_settings(options)
    manifests, configs = read_stdin_and_configs(options.config, settings, needs_config=False)
    if not configs:
        raise UsageError("there is no config to guard: give one with -f, or run this in its directory")
    changes, unguarded = guard_configs(manifests, configs, settings)
    for message in unguarded:
        warn_with_location("incomplete-result", message)
    if options.write:
        write_changes(changes)
    write_stdout(*(f"guarded {item.display_path}\n" if options.write else item.format_diff() for item in changes))
    return 0
