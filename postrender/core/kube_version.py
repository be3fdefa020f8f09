"""The Kubernetes version that `--kube-version` selects."""

lazy import re

from postrender.core.errors import UsageError

type KubeVersion = tuple[int, int]
"""A major and a minor version."""


def parse_kube_version(text: str) -> KubeVersion:
    """Return the major and minor version in `text`, which may be a server's full version, as `v1.35.2-eks-1`."""
    if not (match := re.fullmatch(r"v?([0-9]{1,9})\.([0-9]{1,9})(?:[-+.]\S*)?", text.strip())):
        raise UsageError(f"the Kubernetes version must have the form 1.35 or v1.35.2, not {text!r}")
    return int(match[1]), int(match[2])


def format_kube_version(version: KubeVersion) -> str:
    return f"{version[0]}.{version[1]}"
