"""The options and the repository loading of the commands that read a Flux repository."""

import os
from argparse import ArgumentParser, Namespace

from postrender.cli.options import common_options
from postrender.cli.options.option_groups import Option, add_options
from postrender.cli.streams import read_stdin, show_progress
lazy from postrender.config.dialect import Dialect
lazy from postrender.config.resource_files import read_resources
lazy from postrender.core.file_io import decode_text
lazy from postrender.flux import repository_template
lazy from postrender.flux.decryption import FluxDecryptor
lazy from postrender.flux.helm_release import HelmRelease
lazy from postrender.flux.repository import FluxRepository
lazy from postrender.flux.repository_options import RepositoryOptions
lazy from postrender.flux.source_replacements import parse_replacements
lazy from postrender.flux.workspace import Workspace

PATHS = Option(
    "paths",
    nargs="*",
    metavar="PATH",
    description="file, directory or kustomization with Flux objects, or - for stdin (default: -)",
)
RELEASE = Option.create_string("--release", "[NAMESPACE/]NAME", "select only this HelmRelease")
CHART = Option.create_string("--chart", "PATH", "use this local chart instead of each HelmRelease's chart")
STAND_INS = Option.create_flag("--stand-ins", "use placeholders for values that are encrypted or only on the cluster")


def add_repository_groups(parser: ArgumentParser) -> None:
    """Add the last groups of options of `template` and `values`."""
    add_options(parser, *common_options.VARIABLES, title="variables")
    common_options.add_cluster_group(parser, namespace_help="namespace of the Flux objects that specify none")
    add_options(parser, *common_options.ADVANCED, title="advanced")


def load_repository(options: Namespace, workspace: Workspace) -> FluxRepository:
    """Load the repository at `options.paths`. Read stdin too if there are no paths or one of them is `-`."""
    settings, sources = common_options.create_settings(options), parse_replacements(options.source)
    paths = [path for path in options.paths if path != "-"]
    stdin_resources = (
        []
        if paths == options.paths != []
        else read_resources(decode_text(read_stdin("stdin"), "stdin"), "stdin", dialect=Dialect.FLUX)
    )
    if decryptor := settings.decryptor:
        FluxDecryptor(decryptor.sops).bind_secrets(decryptor.secrets).decrypt_built_resources(stdin_resources)
    stand_ins = getattr(options, "stand_ins", False)
    workspace.callback(show_progress, "")
    repository_options = RepositoryOptions(
        paths, settings, sources, stand_ins, options.namespace, stdin_resources, show_progress
    )
    repository_options.worker_count = os.process_cpu_count() or 1
    return workspace.load_repository(repository_options)


def list_valid_releases(repository: FluxRepository, selector: str) -> list[HelmRelease]:
    """Return the releases that `selector` matches, or all if it is empty. Raise if any fails to load."""
    show_progress("")
    repository.emit_warnings()
    releases, failures = repository.list_releases(selector), repository.list_failures(include_all_objects=False)
    if not releases:
        raise repository.create_no_release_error()
    failed_units = [repository_template.create_release_unit(release) for release in releases if release.error]
    repository_template.raise_if_failures(
        (repository_template.warn_failures(failures) if selector else failures) + failed_units
    )
    repository_template.warn_unmatched_options(repository)
    return releases
