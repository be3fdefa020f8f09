"""`postrender template`."""

import os
from argparse import ArgumentParser, Namespace

from postrender.cli.options import common_options, flux_options
from postrender.cli.options.option_groups import Option, add_options
from postrender.cli.streams import write_stdout
from postrender.core.errors import UsageError
from postrender.flux import repository_template
from postrender.flux.rendered_unit import RenderedUnit, format_unit_json, format_unit_table, write_unit_directories
from postrender.flux.workspace import Workspace
from postrender.manifest import stream

USAGE = ("[PATH ...] [options]",)
DESCRIPTION = """Render the HelmReleases of a Flux repository as Flux would, without a cluster.
PATH is the entry directory, usually the --path of `flux bootstrap`."""
EXAMPLE = """postrender template clusters/prod | postrender images
  postrender template clusters/prod --all --stand-ins --output-dir rendered"""


def add_arguments(parser: ArgumentParser) -> None:
    add_options(
        parser,
        flux_options.PATHS,
        [
            Option.create_flag("--all", "also print the resources of the Kustomizations"),
            Option.create_flag("--no-charts", "print only the resources of the Kustomizations; needs no helm"),
        ],
        flux_options.RELEASE,
        flux_options.STAND_INS,
        Option.create_string("--output-dir", "DIR", "write one file per resource, by Kustomization or HelmRelease"),
        Option.create_flag("--keep-going", "after a failure, still print what rendered; the exit status stays 1"),
        Option.create_flag("--list", "list the Kustomizations and HelmReleases instead of their manifests"),
        common_options.create_output_option(description="output format of --list"),
    )
    add_options(
        parser,
        common_options.SOURCE,
        common_options.INPUTS,
        flux_options.CHART,
        common_options.API_VERSIONS,
        title="sources and charts",
    )
    flux_options.add_repository_groups(parser)


def run(options: Namespace) -> int:
    _validate_options(options)
    includes_kustomizations = (options.all or options.no_charts) and not options.list
    renders_charts = not (options.no_charts or options.list)
    template_options = repository_template.TemplateOptions(
        includes_kustomizations,
        renders_charts,
        options.release,
        options.chart,
        options.kube_version,
        options.api_versions,
    )
    with Workspace() as workspace:
        units, failures = repository_template.render_repository(
            workspace, flux_options.load_repository(options, workspace), template_options
        )
    if not (options.keep_going or options.list):
        repository_template.raise_if_failures(failures)
    _write_output(units, options)
    repository_template.raise_if_failures(failures)
    return 0


def _write_output(units: list[RenderedUnit], options: Namespace) -> None:
    if options.list:
        write_stdout(format_unit_json(units) if options.output == "json" else format_unit_table(units))
    elif options.output_dir:
        write_unit_directories(units, options.output_dir)
    else:
        write_stdout(*stream.format_chunks(stream.Stream([resource for unit in units for resource in unit.resources])))


def _validate_options(options: Namespace) -> None:
    if options.output == "json" and not options.list:
        raise UsageError("-o json requires --list")
    if options.list and options.output_dir:
        raise UsageError("--list and --output-dir are mutually exclusive")
    if options.output_dir:
        common_options.raise_if_decrypting(options, "--output-dir")
    if not options.paths:
        return
    first_path, last_path = options.paths[0], options.paths[-1]
    is_release_name = (
        len(options.paths) == 2 and "/" not in first_path and first_path != "-" and not os.path.exists(first_path)
    )
    if (
        is_release_name
        or last_path.endswith(".tgz")
        or last_path.startswith("oci://")
        or os.path.isfile(f"{last_path}/Chart.yaml")
    ):
        raise UsageError(
            "`template` takes the paths of a Flux repository, not NAME CHART. For one chart, run "
            "`helm template NAME CHART | postrender -f CONFIG`; for a HelmRelease's own chart, pass --chart PATH"
        )
