"""`postrender` with no command: the post-renderer itself."""

lazy from argparse import ArgumentParser, Namespace

from postrender import __version__
from postrender.cli.options import common_options
from postrender.cli.options.option_groups import add_options
from postrender.cli.run_filter import filter_stdin

USAGE = ("[options] < MANIFESTS", "COMMAND [options]")
DESCRIPTION = """A Helm post-renderer. With no command, apply a config (a kustomization) to the manifests on stdin,
and write the result to stdout. Run `postrender COMMAND --help` for the options of a command."""
EXAMPLE = """helm template web ./chart | postrender -f overlays/prod
  helm install web ./chart --post-renderer postrender --post-renderer-args=--config=overlays/prod"""


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--version", action="version", version=f"postrender {__version__}")
    add_options(parser, common_options.create_config_option())
    common_options.add_config_groups(parser)
    common_options.add_cluster_group(parser, common_options.LOOKUP_CLUSTER_TITLE)
    common_options.add_advanced_group(parser)


def run(options: Namespace) -> int:
    return filter_stdin(options.config, common_options.create_filter_settings(options))
