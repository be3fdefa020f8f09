"""`postrender build`."""

from argparse import SUPPRESS, ArgumentParser, Namespace

from postrender.cli.options import common_options
from postrender.cli.options.option_groups import Option, add_options
from postrender.cli.run_build import build_resources, build_to_chunks
from postrender.cli.streams import write_stdout
from postrender.core.errors import UsageError
from postrender.manifest.output import write_resources

USAGE = ("[DIR|URL ...] [options]",)
DESCRIPTION = "Build kustomizations and print their manifests, as `kustomize build` does."
EXAMPLE = """postrender build overlays/*
  postrender build overlays/prod --enable-helm -o rendered/
  postrender build 'https://git.example.com/vendor/app//deploy?ref=v1.4.0' --patch replicas.yaml"""

# kustomize's other flags. The ignored flags only enable features, and a config that uses those features fails anyway.
_IGNORED_FLAGS = ("--enable-alpha-plugins", "--enable-exec", "--stack-trace")
_UNSUPPORTED_FLAGS = {
    **dict.fromkeys(
        ("--as-current-user", "--env", "-e", "--mount", "--network", "--network-name"),
        "it is for plugins in containers, and no config may run a program",
    ),
    "--enable-managedby-label": "set the label with `labels`",
    "--helm-debug": "Helm would print Secrets; run `helm template --debug` yourself",
    "--reorder": "set `sortOptions` in the kustomization",
}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "locations", nargs="*", metavar="DIR|URL", help="kustomization directory or git URL (default: .)"
    )
    parser.add_argument(
        "-o", "--output", metavar="FILE|DIR", help="write to a file, or one file per resource to a directory"
    )
    add_options(parser, *common_options.OVERRIDES, title="overrides (applied after the kustomization)")
    add_options(parser, *common_options.VARIABLES, title="variables")
    add_options(
        parser,
        common_options.ENABLE_HELM,
        Option.create_string("--helm-command", "PROGRAM", "helm executable to run"),
        Option.create_string("--helm-kube-version", "VERSION", "Kubernetes version for Capabilities.KubeVersion"),
        Option.create_list("--helm-api-versions", "API", "API version for Capabilities.APIVersions"),
        title="Helm charts",
    )
    common_options.add_cluster_group(parser, common_options.LOOKUP_CLUSTER_TITLE)
    add_options(parser, common_options.ALLOW_EMPTY, *common_options.ADVANCED, title="advanced")
    for flag in _IGNORED_FLAGS:
        parser.add_argument(flag, action="store_true", help=SUPPRESS)
    for flag in _UNSUPPORTED_FLAGS:
        parser.add_argument(flag, dest=flag, nargs="?", const=True, help=SUPPRESS)


def run(options: Namespace) -> int:
    for flag, reason in _UNSUPPORTED_FLAGS.items():
        if getattr(options, flag):
            raise UsageError(f"kustomize's {flag} is not supported: {reason}")
    if options.output:
        common_options.raise_if_decrypting(options, "--output")
    settings = common_options.create_settings(options)
    if options.output:
        write_resources(options.output, build_resources(options.locations, settings))
    else:
        write_stdout(*build_to_chunks(options.locations, settings))
    return 0
