"""Custom resources that Helm adopts with client-side apply.

Helm compares the chart's manifest of such an object with itself, so it reports success and changes nothing.
"""

from postrender.cluster.references import ClusterSnapshot, ObjectReference
from postrender.manifest import stream
from postrender.manifest.helm_ownership import RELEASE_NAME_ANNOTATION, RELEASE_NAMESPACE_ANNOTATION
from postrender.tools.cluster_target import Cluster
from postrender.tools.kubectl import Kubectl
from postrender.tools.process import ProgramError
from postrender.yamltree import tree
from postrender.yamltree.emit import emit_yaml
from postrender.yamltree.types import Map


def add_ownership(body: Map, release_name: str, namespace: str) -> Map:
    """Return `body` with the metadata by which Helm recognises an object of the release."""
    ownership = [
        (("metadata", "labels", "app.kubernetes.io/managed-by"), "Helm"),
        (("metadata", "annotations", RELEASE_NAME_ANNOTATION), release_name),
        (("metadata", "annotations", RELEASE_NAMESPACE_ANNOTATION), namespace),
    ]
    return dict(tree.set_paths(body, ownership))


def patch_adopted_objects(adopted: list[ObjectReference], release: Map, cluster: Cluster) -> None:
    """Patch the custom resources among `adopted` to match the manifest of `release`, which is Helm's JSON output."""
    custom_resources = ClusterSnapshot(reference.to_stub() for reference in adopted if "." in reference.api_version)
    for resource in stream.parse_stream(release.get("manifest", ""), "the new release").resources if adopted else ():
        if stub := custom_resources.get_object(ObjectReference.from_resource(resource, release["namespace"])):
            reference = ObjectReference.from_body(stub)
            group, _, version = reference.api_version.rpartition("/")
            flags = (
                "--type=merge",
                "--field-manager=helm",
                "--patch-file=/dev/stdin",
                f"--namespace={reference.namespace}",
            )
            patch = emit_yaml(add_ownership(resource.root, release["name"], release["namespace"]))
            try:
                Kubectl(cluster).run(
                    "patch", *flags, "--", f"{reference.kind}.{version}.{group}", reference.name, stdin=patch
                )
            except ProgramError as error:
                raise error.add_context(
                    f"revision {release['version']} is deployed, "
                    f"but {reference.label}, which it adopted, is not updated"
                ) from None
