"""The live versions of rendered objects, from files or a cluster, for `preserve`."""

from postrender.cluster.object_sources import ObjectFiles
from postrender.manifest.object_lookup import ObjectSource
from postrender.manifest.resource import Resource
from postrender.yamltree import tree
from postrender.yamltree.types import Map
lazy from postrender.cluster.lookup import read_snapshot
lazy from postrender.cluster.references import ObjectReference
lazy from postrender.tools.cluster_target import Cluster
lazy from postrender.tools.kubectl import Kubectl


class LiveVersions:
    """A search of `files`, then of `cluster`. `forced_namespace` replaces the namespace of every object."""

    def __init__(self, cluster: Cluster | None, files: ObjectFiles | None = None, forced_namespace: str = "") -> None:
        self._cluster = cluster
        self._files = files
        self._forced_namespace = forced_namespace

    @classmethod
    def from_source(cls, source: ObjectSource, cluster: Cluster | None) -> LiveVersions:
        """Return the search for --objects and --from-cluster."""
        return cls(cluster, source if isinstance(source, ObjectFiles) else None)

    def find_objects(self, resources: list[Resource]) -> dict[Resource, Map]:
        """Return the live version of each of `resources` that has one."""
        resources = [resource for resource in resources if resource.id.name]
        for kind in {resource.kind for resource in resources}:
            if self._files:
                self._files.load_kind(kind)
        roots = {resource: root for resource in resources if (root := self._find_in_files(resource))}
        if self._cluster and (remaining := [resource for resource in resources if resource not in roots]):
            kubectl = Kubectl(self._cluster)
            references = {resource: self._create_reference(resource, kubectl) for resource in remaining}
            snapshot = read_snapshot(list(dict.fromkeys(references.values())), kubectl, has_managed_fields=True)
            bodies = {resource: snapshot.get_object(reference) for resource, reference in references.items()}
            roots |= {resource: tree.from_python(body) for resource, body in bodies.items() if body}
        return roots

    def _find_in_files(self, resource: Resource) -> Map | None:
        namespace = resource.id.namespace or (self._cluster.namespace if self._cluster else "")
        match = self._files.find_resource(resource.kind, resource.id.name, namespace) if self._files else None
        return match.root if match and match.id.group == resource.id.group else None

    def _create_reference(self, resource: Resource, kubectl: Kubectl) -> ObjectReference:
        namespace = self._forced_namespace or resource.id.namespace or kubectl.namespace
        api_version = tree.get_text(resource.root, "apiVersion")
        return ObjectReference(api_version, resource.kind, namespace, str(resource.id.name))
