"""The cluster and namespace that helm and kubectl connect to."""

import os
from dataclasses import dataclass

from postrender.core.errors import create_empty_option_error


class _UnsetString(str):
    """An empty string that marks an omitted field, as opposed to one that the caller set to `''`."""

    __slots__ = ()


_UNSET = _UnsetString()


@dataclass(frozen=True)
class Cluster:
    """A cluster and a namespace. For an omitted field, the environment and the kubeconfig decide."""

    namespace: str = _UNSET
    context: str = _UNSET
    kubeconfig: str = _UNSET

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if value == "" and not isinstance(value, _UnsetString):
                raise create_empty_option_error(f"the cluster's {name}")

    @property
    def explicit_namespace(self) -> str:
        """The namespace that overrides the kubeconfig's. Empty if there is none."""
        return self.namespace or os.environ.get("HELM_NAMESPACE", "")

    def to_flags(self, context_flag: str) -> list[str]:
        """Return the flags for the fields that are set. helm and kubectl differ in the name of `context_flag`."""
        values_by_flag = {"--namespace": self.namespace, context_flag: self.context, "--kubeconfig": self.kubeconfig}
        return [f"{flag}={value}" for flag, value in values_by_flag.items() if value]
