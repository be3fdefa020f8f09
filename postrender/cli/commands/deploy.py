"""`postrender deploy`."""

import os
from argparse import ArgumentParser, Namespace
lazy from pathlib import Path

from postrender.cli.options import common_options, flux_options
from postrender.cli.options.diff_options import DIFF_OPTIONS, create_diff_options
from postrender.cli.options.option_groups import Option, add_options
from postrender.cli.streams import is_color_enabled, read_stdin, write_stdout
from postrender.core.errors import UsageError
from postrender.helm.client import Helm, prestart_version_query
from postrender.tools.kubectl import open_api_session
lazy from postrender.cli.run_filter import load_configs_or_default
lazy from postrender.cluster.dry_run import PendingObjects
lazy from postrender.config import discovery
lazy from postrender.core.file_io import decode_text
lazy from postrender.flux.deploy.dependencies import check_dependencies
lazy from postrender.flux.deploy.rollout import create_deployment, deploy_in_order, raise_if_placeholders
lazy from postrender.flux.deploy.security_settings import warn_ignored_security_settings
lazy from postrender.flux.helm_release import HelmRelease
lazy from postrender.flux.workspace import Workspace
lazy from postrender.helm.values.layers import Assignments, SetFile, SetJson, SetString, ValuesText, apply_layers
lazy from postrender.release.canary_errors import redact_errors
lazy from postrender.release.deploy_options import DeployOptions
lazy from postrender.release.deployment import Deployment
lazy from postrender.release.post_renderer import raise_if_values_files
lazy from postrender.release.preview import preview_deployment

USAGE = ("NAME CHART [options]", "PATH ... [options]")
DESCRIPTION = """Install or upgrade a Helm release with post-rendering, wait until it is ready, and roll back on
failure. With paths instead of NAME CHART, deploy the Flux HelmReleases there in dependsOn order."""
EXAMPLE = """postrender deploy web ./chart -n shop -f overlays/prod --set image.tag=1.5.0
  postrender deploy apps/prod sources --dry-run"""

_CHART_ONLY_OPTIONS = (
    "config",
    "no_config",
    "patch",
    "image",
    "mirror",
    "values",
    "set",
    "set_string",
    "set_json",
    "set_file",
    "repo",
    "version",
    "substitute_all",
    "stream_var",
    "allow_empty",
)
_FLUX_ONLY_OPTIONS = ("release", "chart", "source", "inputs")


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "paths", nargs="+", metavar="NAME CHART | PATH", help="release name and chart, or paths of HelmReleases"
    )
    add_options(
        parser,
        common_options.create_config_option(),
        Option.create_list("--values", "FILE", "Helm values file, or - for stdin"),
        Option.create_list("--set", "PATH=VALUE", "set a Helm value"),
        Option.create_list("--set-string", "PATH=VALUE", "set a Helm value as a string"),
        Option.create_list("--set-json", "PATH=JSON", "set a Helm value from JSON"),
        Option.create_list("--set-file", "PATH=FILE", "set a Helm value to the text of a file"),
        Option.create_string("--repo", "URL", "chart repository that contains CHART"),
        Option.create_string("--version", "VERSION", "chart version or version constraint"),
        Option.create_string("--timeout", "DURATION", "time to wait for the release (default: 5m, as in Helm)"),
        Option.create_flag("--dry-run", "ask the API server, print the changes to the live objects, and stop"),
    )
    common_options.add_cluster_group(parser, namespace_help="namespace of the release")
    add_options(parser, *DIFF_OPTIONS, title="diff (with --dry-run)")
    add_options(
        parser,
        flux_options.RELEASE,
        flux_options.CHART,
        common_options.SOURCE,
        common_options.INPUTS,
        title="Flux HelmReleases (with PATH)",
    )
    common_options.add_config_groups(parser)
    common_options.add_advanced_group(
        parser,
        Option.create_list("--labels", "KEY=VALUE,...", "labels to add to the release's metadata"),
        Option(
            "--history-max",
            type=int,
            metavar="N",
            description="maximum number of revisions to keep (default: 10; 5 for a HelmRelease)",
        ),
        Option.create_flag("--no-hooks", "do not run the chart's hooks"),
        Option.create_flag("--no-config", "deploy without a config, even if the previous revision had one"),
        Option.create_flag("--no-pipe-through", "deploy without the previous revision's --pipe-through command"),
        Option.create_flag("--allow-unpatched-hooks", "with Helm 3, allow hooks to run without post-rendering"),
        common_options.FORCE_CONFLICTS,
    )


def run(options: Namespace) -> int:
    is_single_chart = _is_name_and_chart(options.paths) or bool(options.repo and len(options.paths) == 2)
    if is_single_chart:
        common_options.raise_if_options_set(options, _FLUX_ONLY_OPTIONS, "goes with `deploy PATH...`")
    else:
        common_options.raise_if_options_set(options, _CHART_ONLY_OPTIONS, "goes with `deploy NAME CHART`")
    # Helm and kubectl start while this process imports its modules and loads the input.
    with prestart_version_query(), open_api_session(common_options.create_cluster(options)):
        (_deploy_chart if is_single_chart else _deploy_repository)(options, _create_deploy_options(options))
    return 0


def _deploy_chart(options: Namespace, deploy_options: DeployOptions) -> None:
    deployment = _create_chart_deployment(options, deploy_options)
    with redact_errors(deployment):
        output = _deploy_or_preview(deployment, options, None)
    write_stdout(output)


def _deploy_repository(options: Namespace, deploy_options: DeployOptions) -> None:
    pending = PendingObjects()
    with Workspace() as workspace:
        repository = flux_options.load_repository(options, workspace)
        releases = flux_options.list_valid_releases(repository, options.release)
        if not options.no_substitute:
            raise_if_placeholders([release for release in releases if not release.has_variables])
        renderer = workspace.create_renderer(repository, options.chart)
        cluster = common_options.create_cluster(options)
        warn_ignored_security_settings(releases, repository)
        check_dependencies(releases, repository, renderer.helm, cluster)

        def deploy_release(release: HelmRelease) -> str:
            deployment = create_deployment(release, renderer, cluster, deploy_options)
            with redact_errors(deployment):
                output = _deploy_or_preview(deployment, options, pending)
            return f"HelmRelease {release}:\n{output}\n" if options.dry_run else output

        for output in deploy_in_order(releases, deploy_release):
            write_stdout(output)


def _is_name_and_chart(arguments: list[str]) -> bool:
    """Return True if `arguments` are NAME CHART, and False if they are paths of HelmReleases."""
    if len(arguments) != 2 or "/" in arguments[0] or "-" in arguments:
        return False
    name, chart = arguments
    is_chart = not os.path.exists(chart) or chart.endswith(".tgz") or os.path.exists(os.path.join(chart, "Chart.yaml"))
    return not os.path.isfile(name) and (is_chart or not os.path.exists(name))


def _create_deploy_options(options: Namespace) -> DeployOptions:
    pairs = [pair.partition("=") for labels in options.labels for pair in labels.split(",")]
    if not all(key and equals for key, equals, _ in pairs):
        raise UsageError("--labels takes KEY=VALUE pairs, with commas between them")
    return DeployOptions(
        version=options.version,
        labels={key: value for key, _, value in pairs},
        timeout=options.timeout,
        history_max=options.history_max,
        no_config=options.no_config,
        no_pipe_through=options.no_pipe_through,
        allow_unpatched_hooks=options.allow_unpatched_hooks,
        force_conflicts=options.force_conflicts,
        extra_flags=("--no-hooks",) if options.no_hooks else (),
        repository_url=options.repo,
    )


def _create_chart_deployment(options: Namespace, deploy_options: DeployOptions) -> Deployment:
    raise_if_values_files([item for item in options.config if isinstance(item, str)], "pass it with --values")
    settings = common_options.create_settings(options)
    configs = (
        discovery.load_configs(options.config, settings.is_restricted)
        if options.no_config
        else load_configs_or_default(options.config, settings)
    )
    values_files = [
        ValuesText(decode_text(read_stdin("stdin"), "stdin"), "-") if path == "-" else Path(path)
        for path in options.values
    ]
    decrypt_text = settings.decryptor.decrypt_text if settings.decryptor else None
    values = apply_layers({}, [*values_files, *list_assignments(options)], lambda: Helm().major, decrypt_text)
    name, chart = options.paths
    return Deployment.from_chart(
        name, chart, common_options.create_cluster(options), values, configs, settings, deploy_options
    )


def list_assignments(options: Namespace) -> list[Assignments]:
    """Return the assignments in Helm's order of precedence, which ignores their order on the command line."""
    return [
        *map(SetJson, options.set_json),
        *map(Assignments, options.set),
        *map(SetString, options.set_string),
        *map(SetFile, options.set_file),
    ]


def _deploy_or_preview(deployment: Deployment, options: Namespace, pending: PendingObjects | None) -> str:
    """Run `deployment`, or preview it with --dry-run, and return the text to print."""
    if options.dry_run:
        return preview_deployment(deployment, create_diff_options(options), pending).format_text(is_color_enabled())
    return f"{deployment.deploy()}\n"
