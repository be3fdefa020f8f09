"""`postrender uninstall`."""

from argparse import ArgumentParser, Namespace

from postrender.cli.options import common_options
from postrender.cli.options.option_groups import Option, add_options
from postrender.cli.streams import write_stdout
from postrender.helm.client import Helm, prestart_version_query
from postrender.tools.kubectl import open_api_session
lazy from postrender.release.uninstall import uninstall_release

USAGE = ("NAME [options]",)
DESCRIPTION = "Uninstall a Helm release, which deletes its resources and its history."
EXAMPLE = "postrender uninstall web -n shop"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", help="release name")
    add_options(
        parser, Option.create_string("--timeout", "DURATION", "time to wait for hooks (default: 5m, as in Helm)")
    )
    common_options.add_cluster_group(parser, namespace_help="namespace of the release")


def run(options: Namespace) -> int:
    cluster = common_options.create_cluster(options)
    # Helm and kubectl start while this process imports its modules.
    with prestart_version_query(), open_api_session(cluster):
        uninstall_release(Helm(), options.name, cluster, options.timeout)
    write_stdout(f"{options.name} uninstalled\n")
    return 0
