"""`postrender check`."""

import os
lazy from argparse import ArgumentParser, Namespace

from postrender.cli.options import common_options
from postrender.cli.options.option_groups import Option, add_options
from postrender.cli.streams import read_stdin, show_progress, write_report
from postrender.lint import report
from postrender.lint.options import CheckOptions
from postrender.lint.run import check_inputs
from postrender.manifest import stream
lazy from postrender.flux.source_replacements import parse_replacements

USAGE = ("[PATH ...] [options]",)
DESCRIPTION = """Validate manifests, or everything that a Flux repository renders, without a cluster.
The exit status is 1 if there is a violation, or if a part could not be read or rendered."""
EXAMPLE = """helm template web ./chart | postrender check
  postrender check clusters/prod --schemas schemas"""


def add_arguments(parser: ArgumentParser) -> None:
    paths_help = "file, directory, kustomization or Flux entry directory, or - for stdin (default: -)"
    add_options(
        parser,
        Option("paths", nargs="*", metavar="PATH", description=paths_help),
        Option.create_list("--schemas", "DIR", "read JSON Schemas from DIR/GROUP/kind_version.json"),
        common_options.create_output_option(),
    )
    add_options(
        parser,
        Option.create_flag("--no-render", "check only the objects in the files; do not build Flux objects"),
        Option.create_flag("--no-charts", "build Kustomizations, but render no chart; needs no helm"),
        Option.create_flag("--stand-ins", "accepted as in `template`; this command always uses placeholders"),
        common_options.SOURCE,
        common_options.INPUTS,
        common_options.API_VERSIONS,
        title="Flux",
    )
    add_options(parser, *common_options.VARIABLES, title="variables")
    common_options.add_cluster_group(parser, namespace_help="namespace of the Flux objects that specify none")
    advanced = (option for option in common_options.ADVANCED if option.flags != ("--no-validate",))
    add_options(parser, *advanced, common_options.ENABLE_HELM, title="advanced")
    parser.set_defaults(no_validate=False)


def run(options: Namespace) -> int:
    check_options = CheckOptions(
        common_options.create_settings(options),
        schemas=options.schemas,
        no_render=options.no_render,
        no_charts=options.no_charts,
        sources=parse_replacements(options.source) if options.source else {},
        api_versions=options.api_versions,
        namespace=options.namespace,
        on_progress=show_progress,
        worker_count=os.process_cpu_count() or 1,
    )
    paths = [path for path in options.paths if path != "-"]
    reads_stdin = paths != options.paths or not paths
    resources = stream.parse_stream(read_stdin("stdin"), "stdin", records_lines=True).resources if reads_stdin else []
    try:
        result = check_inputs(paths, resources, check_options)
    finally:
        show_progress("")
    write_report(report.format_json(result) if options.output == "json" else report.format_text(result))
    if options.output == "json" or options.strict:
        report.warn_incomplete(result)
    return 0 if result.is_valid else 1
