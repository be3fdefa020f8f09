"""`postrender completion`."""

from argparse import ArgumentParser, Namespace
lazy from typing import Any

lazy import shtab

from postrender.cli.parser import COMMANDS, create_parser
from postrender.cli.streams import write_stdout

USAGE = ("bash|zsh|fish",)
DESCRIPTION = "Print the script that completes postrender's commands and options in a shell."
EXAMPLE = 'eval "$(postrender completion bash)"'

# An argument whose metavar is one of these, or has one as an alternative, takes a path. `PATH=VALUE` is a values path.
_PATH_METAVARS = frozenset(("FILE", "PATH", "DIR", "OLD", "NEW", "ORIGINAL", "EDITED"))


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("shell", choices=("bash", "zsh", "fish"), help="the shell that runs the script")


def run(options: Namespace) -> int:
    root_parser = _create_completion_parser("")
    subparsers = root_parser.add_subparsers(dest="command")
    for name, description in COMMANDS.items():
        subparsers.add_parser(name, help=description, parents=[_create_completion_parser(name)], add_help=False)
    write_stdout(shtab.complete(root_parser, options.shell), "\n")
    return 0


def _create_completion_parser(name: str) -> ArgumentParser:
    """Return the parser of the command `name`, with the arguments that take a path marked for shtab."""
    parser = create_parser(name)
    action: Any
    for action in parser._actions:  # argparse has no public list of actions; shtab reads this one too.
        is_path = _PATH_METAVARS & set(str(action.metavar).replace("|", " ").split())
        if is_path and not action.choices:
            action.complete = shtab.FILE
    return parser
