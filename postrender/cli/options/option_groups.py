"""Option definitions, and their arrangement in the groups of `--help`."""

lazy from argparse import ArgumentParser
lazy from typing import Any


class Option:
    """The arguments of one `add_argument` call, so that several commands can share an option."""

    def __init__(self, *flags: str, description: str, **keywords: Any) -> None:
        self.flags = flags
        self.keywords = {"help": description, **keywords}

    @classmethod
    def create_flag(cls, flag: str, description: str) -> Option:
        """Return an option that takes no value and defaults to False."""
        return cls(flag, description=description, action="store_true")

    @classmethod
    def create_string(cls, flag: str, metavar: str, description: str) -> Option:
        """Return an option that takes one value and defaults to the empty string."""
        return cls(flag, description=description, metavar=metavar, default="")

    @classmethod
    def create_list(cls, flag: str, metavar: str, description: str) -> Option:
        """Return a repeatable option that defaults to the empty list."""
        return cls(flag, description=f"{description} (repeatable)", metavar=metavar, action="append", default=[])


def add_options(parser: ArgumentParser, *options: Option | list[Option], title: str = "") -> None:
    """Add `options` to `parser`, in a new group if there is a `title`. Those in a list are mutually exclusive."""
    group = parser.add_argument_group(title) if title else parser
    for item in options:
        container = group.add_mutually_exclusive_group() if isinstance(item, list) else group
        for option in item if isinstance(item, list) else [item]:
            container.add_argument(*option.flags, **option.keywords)
