"""`postrender edit`."""

from argparse import ArgumentParser, Namespace

from postrender.authoring.edit import ConfigEditor
from postrender.authoring.editor import get_editor_command
from postrender.cli.messages import print_message
from postrender.cli.options import common_options
from postrender.cli.options.option_groups import Option, add_options
from postrender.cli.streams import read_stdin
from postrender.core.errors import UsageError
from postrender.manifest import stream

USAGE = ("[-f CONFIG] [options] < MANIFESTS",)
DESCRIPTION = """Open the config's result for the manifests on stdin in $VISUAL or $EDITOR, and append your changes to
the config as guarded entries. The config is created if it does not exist."""
EXAMPLE = "helm template web ./chart | postrender edit"


def add_arguments(parser: ArgumentParser) -> None:
    description = "config to extend or create (default: the filter's config, or else ./postrender.yaml)"
    add_options(parser, Option("-f", "--config", action="append", default=[], metavar="PATH", description=description))
    add_options(parser, *common_options.VARIABLES, common_options.INPUT_SUBSTITUTION, title="variables")
    common_options.add_cluster_group(parser, common_options.LOOKUP_CLUSTER_TITLE)
    common_options.add_advanced_group(parser)


def run(options: Namespace) -> int:
    if len(options.config) > 1:
        raise UsageError("`edit` takes one config; pipe the manifests through the earlier configs first")
    common_options.raise_if_decrypting(options, "`edit`")
    command, settings = get_editor_command(), common_options.create_filter_settings(options)
    editor = ConfigEditor("".join(options.config), settings)
    is_changed = editor.edit_result(stream.parse_stream(read_stdin(settings.stdin_as), settings.stdin_as), command)
    print_message(
        f"saved your edit in {editor.path}" if is_changed else f"nothing was edited, so {editor.path} is unchanged"
    )
    return 0
