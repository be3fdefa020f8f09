"""ConfigMaps and Secrets read from a cluster."""

from postrender.manifest.resource import Resource
from postrender.tools.cluster_target import Cluster
from postrender.tools.kubectl import Kubectl
from postrender.yamltree.types import Map


class LiveObjects:
    """An `ObjectSource` that reads each object from the cluster once."""

    def __init__(self, cluster: Cluster) -> None:
        self._kubectl = Kubectl(cluster)
        self._cache: dict[tuple[str, str, str], list[Map]] = {}

    def find_object(self, kind: str, name: str, namespace: str) -> Map | None:
        key = (kind, name, namespace or self._kubectl.namespace)
        if key not in self._cache:
            flags = ("--ignore-not-found", f"--namespace={key[2]}")
            self._cache[key] = self._kubectl.get_objects("get", *flags, "--", kind.lower(), name)
        return next(iter(self._cache[key]), None)

    def get_missing_hint(self, kind: str, name: str) -> str:
        return "it is not in the cluster; check the context and the namespace"

    def list_crds(self) -> list[Resource]:
        return []
