"""The options that several commands share, and their conversion to `Settings` and `Cluster`."""

lazy from argparse import ArgumentParser, Namespace
lazy from collections.abc import Iterable

from postrender.api.settings_builder import build_settings
from postrender.cli import helm_command
from postrender.cli.options.option_groups import Option, add_options
from postrender.config.settings import RESTRICTORS, STDIN_NAME, Settings
from postrender.core.errors import UsageError
lazy from postrender.config.decryption import Decryptor
lazy from postrender.config.pipe_through import PipeThrough
lazy from postrender.flux.resource_sets.input_files import read_input_files
lazy from postrender.tools.cluster_target import Cluster
lazy from postrender.variables.command_line import read_variables

OVERRIDES = (
    Option.create_list("--patch", "FILE", "apply a strategic merge patch"),
    Option.create_list("--image", "NAME=NEW:TAG", "change an image's name, tag or digest"),
    Option.create_list("--mirror", "FROM=TO", "replace the prefix FROM of each image with TO"),
)
# It shares the list of -f, which keeps their order. The lambda defers the import to the option's first use.
PIPE_THROUGH = Option(
    "--pipe-through",
    dest="config",
    action="append",
    default=[],
    type=lambda command: PipeThrough(command),
    metavar="COMMAND",
    description="run this filter, without a shell, in its position among the -f options (repeatable)",
)
VARIABLES = (
    Option.create_list("--var", "NAME=VALUE", "set the variable ${NAME}"),
    Option.create_list("--var-file", "FILE", "set variables from a .env file or a YAML mapping"),
    Option.create_list("--objects", "PATH", "read referenced ConfigMaps, Secrets and CRDs from this path"),
    Option.create_flag("--from-cluster", "read referenced ConfigMaps and Secrets from the cluster"),
    Option.create_flag("--decrypt", "decrypt SOPS-encrypted files and objects in memory, with the sops program"),
    Option.create_flag("--allow-unset", "in Flux objects, substitute an empty string for an unset variable"),
)
INPUT_SUBSTITUTION = [
    Option.create_flag("--substitute-all", "apply the full ${VAR:-default} syntax to the input manifests"),
    Option(
        "--stream-var",
        action="append",
        metavar="NAME",
        description="substitute only this variable in the input manifests (repeatable)",
    ),
    Option.create_flag("--no-substitute", "substitute no variable in the input manifests"),
]
ADVANCED = (
    Option.create_flag("--allow-unmatched", "allow patches and other entries that match no resource"),
    Option.create_flag("--no-validate", "skip validation of the resources that the config changed"),
    Option.create_string("--kube-version", "VERSION", "Kubernetes version for validation, and for `helm template`"),
    Option(
        "--load-restrictor",
        choices=RESTRICTORS,
        default=RESTRICTORS[0],
        metavar="RULE",
        description=f"{RESTRICTORS[1]} allows files outside a kustomization's directory",
    ),
)
ALLOW_EMPTY = Option.create_flag("--allow-empty", "allow a config whose output is empty")
ENABLE_HELM = Option.create_flag("--enable-helm", "render a kustomization's helmCharts with helm")
STDIN_AS = Option(
    "--stdin-as",
    default=STDIN_NAME,
    metavar="NAME",
    description=f"file name under which a kustomization lists the input (default: {STDIN_NAME})",
)
SOURCE = Option.create_list(
    "--source", "FROM=TO", "replace the Flux source FROM (NAMESPACE/NAME or a URL prefix) with a path or URL prefix"
)
INPUTS = Option.create_list(
    "--inputs", "NAMESPACE/NAME=FILE", "use the list in FILE as the input sets of this ResourceSetInputProvider"
)
API_VERSIONS = Option.create_list("--api-versions", "API", "API version for Capabilities.APIVersions")
FORCE_CONFLICTS = Option.create_flag("--force-conflicts", "take ownership of fields from other field managers")

LOOKUP_CLUSTER_TITLE = "cluster (for --from-cluster)"


def create_config_option(
    default: str = "$POSTRENDER_CONFIG, or else ./postrender.yaml or ./kustomization.yaml",
) -> Option:
    """Return -f, whose help text describes its `default`."""
    description = f"config to apply: a kustomization file or its directory (repeatable; default: {default})"
    return Option("-f", "--config", action="append", default=[], metavar="PATH", description=description)


def create_output_option(*other_formats: str, description: str = "output format") -> Option:
    choices = ("text", "json", *other_formats)
    return Option("-o", "--output", choices=choices, default="text", description=f"{description} (default: text)")


def add_cluster_group(
    parser: ArgumentParser, title: str = "cluster", namespace_help: str = "Kubernetes namespace"
) -> None:
    namespace = helm_command.get_namespace_argument() if helm_command.is_run_by_helm() else ""
    add_options(
        parser,
        Option("-n", "--namespace", default=namespace, metavar="NAME", description=namespace_help),
        Option("--kube-context", "--context", default="", metavar="NAME", description="kubeconfig context"),
        Option.create_string("--kubeconfig", "FILE", "path of the kubeconfig file"),
        title=title,
    )


def add_config_groups(parser: ArgumentParser) -> None:
    """Add the overrides and variables of a command that applies a config to input manifests."""
    add_options(parser, *OVERRIDES, PIPE_THROUGH, title="overrides (with or without a config)")
    add_options(parser, *VARIABLES, INPUT_SUBSTITUTION, title="variables")


def add_advanced_group(parser: ArgumentParser, *other_options: Option) -> None:
    """Add `other_options`, then the rare options of a command that applies a config to input manifests."""
    add_options(parser, *other_options, ALLOW_EMPTY, *ADVANCED, ENABLE_HELM, STDIN_AS, title="advanced")


def raise_if_options_set(options: Namespace, names: Iterable[str], reason: str) -> None:
    """Raise `UsageError` if any of the attributes `names` is set in `options`. `reason` follows the flag."""
    for name in names:
        if getattr(options, name):
            is_command = name == "config" and not isinstance(options.config[0], str)
            raise UsageError(f"--{'pipe-through' if is_command else name.replace('_', '-')} {reason}")


def raise_if_decrypting(options: Namespace, file_writer: str) -> None:
    """Raise `UsageError` for --decrypt, as `file_writer`, an option or a command, would write plaintext to disk."""
    raise_if_options_set(
        options, ["decrypt"], f"cannot be used with {file_writer}, which would write plaintext to disk"
    )


def create_cluster(options: Namespace) -> Cluster:
    fields = {"namespace": options.namespace, "context": options.kube_context, "kubeconfig": options.kubeconfig}
    return Cluster(**{name: value for name, value in fields.items() if value})


def create_settings(options: Namespace) -> Settings:
    """Return the `Settings` for `options`. An option that the command does not have keeps its default."""
    values = vars(options)
    decryptor = Decryptor() if values.get("decrypt") else None
    variables = (
        read_variables(options.var_file, options.var, decryptor.decrypt_text if decryptor else None)
        if options.var or options.var_file
        else None
    )
    return build_settings(
        patches=values.get("patch", ()),
        images=values.get("image", ()),
        mirrors=values.get("mirror", ()),
        variables=variables,
        decryptor=decryptor,
        substitute_all=values.get("substitute_all", False),
        stream_variables=values.get("stream_var"),
        no_substitute=values.get("no_substitute", False),
        objects=options.objects,
        cluster=create_cluster(options) if options.from_cluster else None,
        provider_inputs=read_input_files((item.partition("=")[::2] for item in options.inputs), decryptor)
        if values.get("inputs")
        else {},
        stdin_as=values.get("stdin_as", STDIN_NAME),
        load_restrictor=options.load_restrictor,
        allow_unmatched=options.allow_unmatched,
        allow_unset=options.allow_unset,
        allow_empty=values.get("allow_empty", False),
        no_validate=options.no_validate,
        kube_version=options.kube_version,
        enable_helm=values.get("enable_helm", False),
        helm_command=values.get("helm_command", ""),
        helm_kube_version=values.get("helm_kube_version", ""),
        helm_api_versions=values.get("helm_api_versions", ()),
    )


def create_filter_settings(options: Namespace) -> Settings:
    """Return the `Settings` of a command that reads stdin, and uses a cluster only for --from-cluster."""
    if (options.namespace or options.kube_context or options.kubeconfig) and not options.from_cluster:
        raise UsageError(
            "--namespace, --kube-context and --kubeconfig require --from-cluster in this command; "
            "to change the namespace of resources, set `namespace` in a config"
        )
    if options.from_cluster and not helm_command.is_run_by_helm() and not (options.kube_context and options.namespace):
        raise UsageError("--from-cluster needs --kube-context and --namespace here: Helm tells a post-renderer neither")
    return create_settings(options)
