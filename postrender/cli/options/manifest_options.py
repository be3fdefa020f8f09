"""The options, input and output that `apply` and `delete` share."""

import json
from argparse import ArgumentParser, Namespace

from postrender.cli.options import common_options
from postrender.cli.options.option_groups import Option, add_options
from postrender.cli.streams import read_stdin, write_stdout
from postrender.core.errors import escape_control_characters
lazy from postrender.cluster.manifests import Manifests
lazy from postrender.cluster.outcomes import Outcome
lazy from postrender.cluster.template_values import TemplateValues
lazy from postrender.config import discovery
lazy from postrender.manifest.files import parse_resources, read_manifests

_TEMPLATE_VALUES = Option(
    "--template-values", metavar="FILE", description="render each input as a Go template over the YAML mapping in FILE"
)


def add_manifest_options(parser: ArgumentParser, *command_options: Option) -> None:
    """Add the options of `apply` and `delete`, with `command_options` in the first group."""
    parser.add_argument(
        "paths", nargs="*", metavar="PATH", help="manifest file or directory, or - for stdin (default: -)"
    )
    add_options(
        parser,
        common_options.create_config_option("none"),
        _TEMPLATE_VALUES,
        *command_options,
        common_options.create_output_option(),
    )
    common_options.add_cluster_group(parser, namespace_help="override the namespace of every namespaced resource")
    common_options.add_config_groups(parser)
    common_options.add_advanced_group(parser)


def load_manifests(options: Namespace) -> Manifests:
    settings = common_options.create_settings(options)
    # No default config: its resources would be applied or deleted although the user did not specify it.
    configs = discovery.load_configs(options.config, settings.is_restricted)
    parse = (
        parse_resources
        if options.template_values is None
        else TemplateValues.from_file(options.template_values, settings.decryptor).render_manifests
    )
    resources = []
    for path in options.paths or ["-"]:
        resources += parse(read_stdin("stdin"), "stdin") if path == "-" else read_manifests([path], parse)
    return Manifests(resources, configs, settings, common_options.create_cluster(options))


def print_outcomes(outcomes: list[Outcome], options: Namespace) -> None:
    if options.output == "json":
        records = [
            {
                "apiVersion": outcome.api_version,
                "kind": outcome.kind,
                "namespace": outcome.namespace,
                "name": outcome.name,
                "action": outcome.action,
            }
            for outcome in outcomes
        ]
        write_stdout(json.dumps(records, indent=2) + "\n")
    else:
        write_stdout("".join(f"{escape_control_characters(str(outcome))}\n" for outcome in outcomes))
