"""The objects from which a pod gets settings: those of the build, or else those of --objects or the cluster."""

from postrender.concurrency.build_lock import run_without_build_lock
from postrender.core.errors import PostrenderError
from postrender.manifest.helm_ownership import is_deleted_if_omitted
from postrender.manifest.resource import Resource, ResourceId
from postrender.yamltree import tree
lazy from postrender.kustomize.build_context import BuildContext
lazy from postrender.kustomize.resource_set import ResourceSet
lazy from postrender.yamltree.types import Map, Node

# The field managers that write the objects of a build.
_BUILD_MANAGERS = ("helm", "postrender")


class ReferencedObjects:
    """A search for the core-group objects that a pod in the object `root` names."""

    def __init__(self, root: Map, resources: ResourceSet, context: BuildContext) -> None:
        self._root, self._resources, self._context = root, resources, context

    def find_objects(self, kind: str, name: str) -> list[Map]:
        """Return the objects of the build, or else the live object unless it is about to be deleted."""
        return self.find_in_build(kind, name) or self._find_outside_build(kind, name)

    def find_live_list(self, kind: str, name: str, field: str) -> list[Node]:
        """Return the top-level list `field` of the live object, if it remains after a build that does not set it."""
        if not self.find_in_build(kind, name):
            bodies = self._find_outside_build(kind, name)
        else:
            bodies = [body for body in self._read_live_object(kind, name) if not _is_removed_if_omitted(body, field)]
        return [item for body in bodies for item in tree.get_list(body, field)]

    def find_in_build(self, kind: str, name: str) -> list[Map]:
        # References are updated at the end of the build, so `name` may be an object's earlier name.
        owner_id = ResourceId(self._root)
        return [
            item.root
            for item in (self._resources.find_candidates(kind, name) if name else ())
            if owner_id.may_share_namespace(item.id) and any(old.key[::2] == ("", kind, name) for old in item.ids)
        ]

    def _find_outside_build(self, kind: str, name: str) -> list[Map]:
        release_name = self._context.release_name
        return [body for body in self._read_live_object(kind, name) if not is_deleted_if_omitted(body, release_name)]

    def _read_live_object(self, kind: str, name: str) -> list[Map]:
        """Return the live object as a list, which is empty if there is no source or the object is absent."""
        source, cache = self._context.live_objects, self._context.referenced_objects
        if source is None or not name:
            return []
        namespace = tree.get_text(self._root, "metadata", "namespace")
        if (key := (kind, namespace, name)) not in cache:
            reference = Resource({"apiVersion": "v1", "kind": kind, "metadata": {"name": name, "namespace": namespace}})
            try:
                cache[key] = list(run_without_build_lock(lambda: source([reference])).values())
            except PostrenderError as error:
                # A new error, because a `ProgramError` has the objects that kubectl printed before it failed.
                raise PostrenderError.from_diagnostics(error.diagnostics).add_context(
                    f"`default` must not override {kind} {name} (`merge` may), but cannot read it"
                ) from None
        return cache[key]


def _is_removed_if_omitted(body: Map, field: str) -> bool:
    """Return True if only earlier builds set the top-level `field` of the live object `body`."""
    entries = tree.get_list(body, "metadata", "managedFields")
    managers = {tree.get_text(entry, "manager") for entry in entries if f"f:{field}" in tree.get_map(entry, "fieldsV1")}
    return bool(managers) and managers.issubset(_BUILD_MANAGERS)


def get_account_name(spec: Map) -> str:
    """Return the name of the ServiceAccount of the pod `spec`."""
    return tree.get_text(spec, "serviceAccountName") or tree.get_text(spec, "serviceAccount") or "default"
