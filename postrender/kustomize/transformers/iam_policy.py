"""The built-in kind IAMPolicyGenerator: a ServiceAccount bound to a Google Cloud service account."""

from postrender.core.origin import Origin
from postrender.kustomize.build_context import BuildContext
from postrender.kustomize.resource_set import ResourceSet
from postrender.manifest.resource import Resource


class IamPolicyStep:
    def __init__(self, origin: Origin, metadata: dict[str, str], account: str, project: str) -> None:
        self.origin = origin
        self._metadata = metadata
        self._email = f"{account}@{project}.iam.gserviceaccount.com"

    def apply(self, resources: ResourceSet, context: BuildContext) -> None:
        metadata = {**self._metadata, "annotations": {"iam.gke.io/gcp-service-account": self._email}}
        resources.add(
            [Resource({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata}, None, self.origin)]
        )
        resources.validate_unique_ids()
