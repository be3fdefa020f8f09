"""Running as `helm postrender ...`, where Helm consumes the cluster options."""

import os
from itertools import pairwise

from postrender.core.errors import create_empty_option_error
lazy from postrender.tools import process

PLUGIN = "postrender-cli"


def is_run_by_helm() -> bool:
    return os.environ.get("HELM_PLUGIN_NAME") == PLUGIN


def get_namespace_argument() -> str:
    """Return the value of Helm's -n, or "" if the option is absent.

    Helm sets HELM_NAMESPACE in both cases, so this reads the command line of the parent process.
    """
    try:
        with open(f"/proc/{os.getppid()}/cmdline", errors="replace") as file:
            arguments = file.read().split("\0")
    except FileNotFoundError:
        arguments = process.run_program(["ps", "-ww", "-o", "args=", "-p", str(os.getppid())]).split()
    pairs = [
        argument.split("=", 1) if "=" in argument else [argument, next_argument]
        for argument, next_argument in pairwise([*arguments, "-"])
    ]
    cluster_options = {
        option: value for option, value in pairs if option in ("-n", "--namespace", "--kube-context", "--kubeconfig")
    }
    for option in (option for option in cluster_options if not cluster_options[option]):
        raise create_empty_option_error(option)
    return os.environ.get("HELM_NAMESPACE", "") if cluster_options.keys() & {"-n", "--namespace"} else ""
