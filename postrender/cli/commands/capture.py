"""`postrender capture`."""

from argparse import ArgumentParser, Namespace

from postrender.authoring.capture import capture_config
from postrender.cli.options import common_options
from postrender.cli.options.option_groups import add_options
from postrender.cli.streams import read_stdin, write_stdout
from postrender.config.settings import Settings
from postrender.core.errors import UsageError
from postrender.manifest import stream
from postrender.manifest.files import read_render

USAGE = ("ORIGINAL EDITED [options]",)
DESCRIPTION = """Print the config that turns the manifests ORIGINAL into EDITED. After a chart upgrade, each entry
either changes the same list items and values, or fails."""
EXAMPLE = "postrender capture original.yaml edited.yaml > postrender.yaml"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("original", metavar="ORIGINAL", help="a file or directory of manifests (- for stdin)")
    parser.add_argument("edited", metavar="EDITED", help="the same manifests with your changes (- for stdin)")
    checks = [option for option in common_options.ADVANCED if option.flags[0] in ("--no-validate", "--kube-version")]
    add_options(parser, common_options.ALLOW_EMPTY, *checks)


def run(options: Namespace) -> int:
    if options.original == options.edited == "-":
        raise UsageError("only one of ORIGINAL and EDITED can be stdin")
    original, edited = (
        stream.parse_stream(read_stdin("stdin"), "stdin").resources if path == "-" else read_render(path)
        for path in (options.original, options.edited)
    )
    settings = Settings(
        allow_empty=options.allow_empty, no_validate=options.no_validate, kube_version=options.kube_version
    )
    write_stdout(capture_config(original, edited, settings))
    return 0
