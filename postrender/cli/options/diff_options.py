"""The options that select what a diff shows."""

from argparse import Namespace

from postrender.cli.options.option_groups import Option
lazy from postrender.comparison.operations import DiffOptions

DIFF_OPTIONS = (
    Option.create_flag("--full", "also show the changes that are only counted by default, such as checksums"),
    Option.create_list("--ignore", "PATH", "only count the changes under this path; * is a wildcard in one segment"),
    Option.create_flag("--show-secrets", "show the values of Secrets, which are redacted by default"),
)


def create_diff_options(options: Namespace) -> DiffOptions:
    return DiffOptions(options.full, options.ignore, options.show_secrets, options.kube_version)
