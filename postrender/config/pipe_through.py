"""`PipeThrough`: another filter, in its position among the configs of a run."""

import os
import shlex
lazy from collections.abc import Sequence

from postrender.config.raw_config import FilterCommand, RawConfig
from postrender.core.errors import UsageError
from postrender.core.origin import Origin


class PipeThrough:
    """A program that reads manifests on stdin and prints manifests on stdout. It runs without a shell.

    `command` is a list of arguments, or a string that is split into arguments by a POSIX shell's quoting rules.
    """

    def __init__(self, command: str | os.PathLike[str] | Sequence[str | os.PathLike[str]]) -> None:
        if isinstance(command, str):
            self.arguments = _split_command(command)
        else:
            self.arguments = [os.fspath(item) for item in ([command] if isinstance(command, os.PathLike) else command)]
        if not self.arguments or not self.arguments[0]:
            raise UsageError("--pipe-through has no command; is a variable unset?")

    def create_config(self) -> RawConfig:
        """Return the config for one run. Its origin omits the arguments, which may contain a token."""
        return RawConfig({}, Origin(entry=f"--pipe-through {self.arguments[0]}"), command=FilterCommand(self.arguments))


def _split_command(command: str) -> list[str]:
    try:
        arguments = shlex.split(command)
    except ValueError as error:
        raise UsageError(f"--pipe-through: the command's quoting is invalid: {str(error).lower()}") from None
    for operator in ("|", "||", "&&", ";", "<", ">", ">>"):
        if operator in arguments and operator in command.split():
            raise UsageError(
                f"--pipe-through runs no shell, so {operator} would be an argument; "
                "repeat the option for each command, use `sh -c '...'`, or quote the argument"
            )
    return arguments
