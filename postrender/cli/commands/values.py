"""`postrender values`."""

from argparse import ArgumentParser, Namespace

from postrender.cli.options import common_options, flux_options
from postrender.cli.options.option_groups import add_options
from postrender.cli.streams import write_stdout
from postrender.core.errors import PostrenderError, UsageError
from postrender.flux.workspace import Workspace
from postrender.helm.values.layers import format_values

USAGE = ("[PATH ...] [options]",)
DESCRIPTION = "Print the merged values that Flux would pass to Helm for a HelmRelease, including those from Secrets."
EXAMPLE = "postrender values apps/prod --release shop/web"


def add_arguments(parser: ArgumentParser) -> None:
    add_options(
        parser,
        flux_options.PATHS,
        flux_options.RELEASE,
        flux_options.STAND_INS,
        common_options.SOURCE,
        common_options.INPUTS,
    )
    flux_options.add_repository_groups(parser)


def run(options: Namespace) -> int:
    with Workspace() as workspace:
        repository = flux_options.load_repository(options, workspace)
        release, *other_releases = releases = flux_options.list_valid_releases(repository, options.release)
    if other_releases:
        raise UsageError(f"choose one with --release: {', '.join(map(str, releases))}")
    try:
        values = release.compose_values(repository.objects, stand_ins=options.stand_ins)
    except PostrenderError as error:
        raise release.wrap_error(error) from None
    write_stdout(format_values(values))
    return 0
