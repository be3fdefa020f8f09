"""`postrender delete`."""

from argparse import ArgumentParser, Namespace

from postrender.cli.options import common_options
from postrender.cli.options.manifest_options import add_manifest_options, load_manifests, print_outcomes
from postrender.cli.options.option_groups import Option
from postrender.cluster.kubectl_arguments import CASCADES, get_delete_arguments
from postrender.tools.kubectl import open_api_session

USAGE = ("[PATH ...] [options]",)
DESCRIPTION = (
    "Delete the manifests' resources from a cluster, in reverse order. Resources that are not found are ignored."
)
EXAMPLE = "postrender delete manifests/ -n shop --cascade foreground --wait 5m"


def add_arguments(parser: ArgumentParser) -> None:
    add_manifest_options(
        parser,
        Option(
            "--cascade",
            choices=CASCADES,
            default=CASCADES[0],
            description=f"deletion policy for dependents, as in kubectl (default: {CASCADES[0]})",
        ),
        Option.create_string("--wait", "DURATION", "time to wait for the resources to be deleted (default: no wait)"),
    )


def run(options: Namespace) -> int:
    # kubectl starts while this process imports its modules and loads the input.
    with open_api_session(common_options.create_cluster(options), *get_delete_arguments(options.cascade, options.wait)):
        outcomes = load_manifests(options).delete(options.cascade, options.wait)
    print_outcomes(outcomes, options)
    return 0
