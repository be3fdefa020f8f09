"""`postrender schema`."""

from argparse import ArgumentParser, Namespace
from importlib.resources import files

from postrender.cli.streams import write_stdout

USAGE = ("",)
DESCRIPTION = "Print the JSON Schema of a config, with which an editor completes, describes and checks its fields."
EXAMPLE = "postrender schema > postrender.schema.json"


def add_arguments(parser: ArgumentParser) -> None:
    pass


def run(options: Namespace) -> int:
    write_stdout(files("postrender.config").joinpath("postrender.schema.json").read_text(encoding="utf-8"))
    return 0
