"""Parsing the command line with argparse."""

import argparse
lazy from typing import Any, NoReturn

from postrender.core.errors import UsageError, create_empty_option_error, format_suggestion

COMMANDS = {
    "build": "build a kustomization, like `kustomize build`",
    "edit": "edit the manifests in your editor, and save the changes in a config",
    "capture": "print the config that turns one set of manifests into another",
    "diff": "show what a config or a git branch changes, or compare two sets of manifests",
    "guard": "rewrite a config so that a chart upgrade cannot silently change its effect",
    "check": "validate manifests, or everything that a Flux repository renders",
    "images": "list the container images in manifests, or lock their digests",
    "template": "render a Flux repository without a cluster",
    "values": "print the merged Helm values of a Flux HelmRelease",
    "deploy": "install or upgrade Helm releases, with post-rendering",
    "uninstall": "uninstall a Helm release",
    "apply": "apply manifests to a cluster",
    "delete": "delete the resources in manifests from a cluster",
    "install-plugin": "register postrender as a Helm 4 plugin",
    "completion": "print the completion script for bash, zsh or fish",
    "schema": "print the JSON Schema of a config, for an editor",
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}; see `{self.prog} --help`")


def parse_command_line(arguments: list[str]) -> tuple[Any, argparse.Namespace]:
    """Return the module of the command that `arguments` name, and the parsed options."""
    name = arguments[0] if arguments and not arguments[0].startswith("-") else ""
    if name and name not in COMMANDS:
        raise UsageError(
            f"unknown command {name!r}{format_suggestion(name, COMMANDS) or '; to apply a config, use -f'}"
        )
    for previous_argument, argument in zip(["", *arguments], arguments, strict=False):
        if not argument or (argument.startswith("-") and argument.find("=") == len(argument) - 1):
            option = argument[:-1] or (
                previous_argument
                if previous_argument.startswith("-") and "=" not in previous_argument
                else "an argument"
            )
            raise create_empty_option_error(option)
    command, parser = import_command(name), create_parser(name)
    return command, parser.parse_intermixed_args(arguments[1:]) if name else parser.parse_args(arguments)


def import_command(name: str) -> Any:
    """Return the module of the command `name`, or of the filter if `name` is empty."""
    return __import__(f"postrender.cli.commands.{name.replace('-', '_') or 'filter'}", fromlist=["run"])


def create_parser(name: str) -> argparse.ArgumentParser:
    """Return the parser of the command `name`, or of the filter if `name` is empty."""
    command = import_command(name)
    command_list = "" if name else "\n\ncommands:" + "".join(f"\n  {key:<16}{text}" for key, text in COMMANDS.items())
    parser = _Parser(
        prog=f"postrender {name}".strip(),
        usage="\n       ".join(f"%(prog)s {form}".strip() for form in command.USAGE),
        description=f"{command.DESCRIPTION}{command_list}\n\nexample:\n  {command.EXAMPLE}",
        allow_abbrev=False,
        # Without a width, argparse imports shutil to measure the terminal.
        formatter_class=lambda prog: argparse.RawDescriptionHelpFormatter(prog, max_help_position=32, width=100),
    )
    command.add_arguments(parser)
    group = parser.add_argument_group("errors and warnings")
    group.add_argument(
        "--error-format", choices=("text", "json"), default="text", help="format of stderr (default: text)"
    )
    group.add_argument("--strict", action="store_true", help="treat warnings as errors")
    return parser
