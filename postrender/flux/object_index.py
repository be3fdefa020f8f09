"""An index of the objects that Flux objects reference: sources, ConfigMaps, Secrets, their generators, and inputs."""

from collections.abc import Callable, Iterable

from postrender.core.errors import InputError, find_closest_matches
from postrender.flux import unavailable_values
from postrender.flux.resource_sets.copies import get_pending_copy_source
from postrender.flux.resource_sets.names import OPERATOR_GROUP, PROVIDER_KIND
from postrender.flux.unavailable_values import UnavailableValues
from postrender.manifest.object_lookup import MISSING_OBJECT_ADVICE, ObjectIndex, ObjectSource
from postrender.manifest.resource import Resource
from postrender.yamltree.types import Map

_DATA_KINDS = ("ConfigMap", "Secret")
_GROUP_BY_KIND = {
    **dict.fromkeys(_DATA_KINDS, ""),
    **dict.fromkeys(
        ("Bucket", "ExternalArtifact", "GitRepository", "HelmChart", "HelmRepository", "OCIRepository"),
        "source.toolkit.fluxcd.io",
    ),
    "ArtifactGenerator": "source.extensions.fluxcd.io",
    "ExternalSecret": "external-secrets.io",
    PROVIDER_KIND: OPERATOR_GROUP,
    "SealedSecret": "bitnami.com",
}
_SECRET_GENERATOR = "Secret generator"
"""The kind under which ExternalSecrets and SealedSecrets are indexed, by the name of their Secret."""
_MAX_HINT_COUNT = 20


class FluxObjectIndex:
    def __init__(
        self,
        applied_resources: Iterable[Resource] = (),
        raw_resources: Iterable[Resource] = (),
        fallback: ObjectSource | None = None,
        namespace: str = "",
    ) -> None:
        """Search `applied_resources`, then `raw_resources`, then `fallback`.

        `raw_resources` have not been substituted; a Kustomization may need an object that it applies itself.
        `namespace` applies to the objects that specify none.
        """
        self._layers = (_create_index(applied_resources, namespace), _create_index(raw_resources, namespace))
        self._fallback = fallback
        self._remaining_hint_count = 0
        self.is_complete = True
        """False if a Kustomization has failed, so that an optional object cannot be known to be absent."""
        self.may_exist_on_cluster: Callable[[str, str, str], bool] = lambda kind, name, namespace: False
        """Whether a ConfigMap or Secret that the repository lacks gets stand-ins."""

    def find_resource(self, kind: str, name: str, namespace: str) -> Resource | None:
        applied_index, raw_index = self._layers
        resource = applied_index.find_resource(kind, name, namespace) or raw_index.find_resource(kind, name, namespace)
        if resource and resource.substitution:
            raise InputError(resource.substitution.error)
        return resource

    def list_by_kind(self, kind: str, namespace: str = "") -> list[Resource]:
        resources = (item for layer in self._layers for item in layer.list_by_kind(kind))
        return [item for item in resources if not namespace or item.id.namespace in ("", namespace)]

    def find_object(self, kind: str, name: str, namespace: str) -> Map | None:
        resource, name, namespace = self._find_original(kind, name, namespace)
        if resource and not unavailable_values.is_encrypted_resource(resource):
            return resource.root
        return self._find_in_fallback(kind, name, namespace) or (resource.root if resource else None)

    def find_unavailable_values(self, kind: str, name: str, namespace: str) -> UnavailableValues | None:
        """Return the keys and stand-ins of an encrypted or generated object, unless the fallback has its plaintext."""
        resource, name, namespace = self._find_original(kind, name, namespace)
        if resource:
            values = unavailable_values.get_encrypted_values(resource)
        else:
            generator = self.find_resource(_SECRET_GENERATOR, name, namespace) if kind == "Secret" else None
            values = unavailable_values.get_generated_values(generator) if generator else None
        fallback_root = values and self._find_in_fallback(kind, name, namespace)
        return (
            values if not fallback_root or unavailable_values.is_encrypted_resource(Resource(fallback_root)) else None
        )

    def find_absent_values(self, reference: Map, namespace: str) -> UnavailableValues | None:
        """Return values with unknown keys if `reference` requires an object that only the cluster may have."""
        kind, name = reference["kind"], reference["name"]
        if reference.get("optional") or not self.may_exist_on_cluster(kind, name, namespace):
            return None
        if self.find_object(kind, name, namespace) is not None or self._is_misspelled(kind, name, namespace):
            return None
        label = f"{kind} {namespace or 'default'}/{name}"
        return UnavailableValues(label, "is not in the repository", {}, has_unknown_keys=True)

    def enable_hints(self) -> None:
        """Start suggesting similar names. The search is slow, so it waits until the index is complete."""
        self._remaining_hint_count = _MAX_HINT_COUNT

    def get_missing_hint(self, kind: str, name: str) -> str:
        self._remaining_hint_count -= 1
        suggestion = self._layers[0].suggest_object(kind, name) if self._remaining_hint_count >= 0 else ""
        hint = "no file or Kustomization has it"
        if kind in _DATA_KINDS:
            hint = (
                self._fallback.get_missing_hint(kind, name)
                if self._fallback and self._remaining_hint_count >= 0
                else MISSING_OBJECT_ADVICE
            )
        return f"{hint}; {suggestion}" if suggestion else hint

    def list_crds(self) -> list[Resource]:
        return self._fallback.list_crds() if self._fallback else []

    def _is_misspelled(self, kind: str, name: str, namespace: str) -> bool:
        """Return True if an object of `kind` in `namespace` has a name that is about one edit away from `name`."""
        names = [item.id.name for item in self.list_by_kind(kind, namespace)]
        if kind == "Secret":
            names += map(unavailable_values.get_generated_secret_name, self.list_by_kind(_SECRET_GENERATOR, namespace))
        candidates = [other for other in names if other != name and abs(len(other) - len(name)) <= 1]
        return bool(find_closest_matches(name, candidates, cutoff=max(0.8, 1 - 1.5 / max(len(name), 1))))

    def _find_original(self, kind: str, name: str, namespace: str) -> tuple[Resource | None, str, str]:
        """Return the resource that has the data of the named object, with its name and namespace.

        That is another object if a ResourceSet copies data that is encrypted, generated or absent.
        """
        visited_resources = set()
        while (resource := self.find_resource(kind, name, namespace)) and (source := get_pending_copy_source(resource)):
            if resource in visited_resources or self._find_in_fallback(kind, name, namespace):
                return None, name, namespace
            visited_resources.add(resource)
            name, namespace = source
        return resource, name, namespace

    def _find_in_fallback(self, kind: str, name: str, namespace: str) -> Map | None:
        return self._fallback.find_object(kind, name, namespace or "default") if self._fallback else None


def _create_index(resources: Iterable[Resource], namespace: str) -> ObjectIndex:
    index = ObjectIndex(())
    for resource in resources:
        if resource.kind in _GROUP_BY_KIND and resource.id.group in ("", _GROUP_BY_KIND[resource.kind]):
            resource_namespace = resource.id.namespace or namespace
            if resource.kind in ("ExternalSecret", "SealedSecret"):
                index.add(
                    resource,
                    unavailable_values.get_generated_secret_name(resource),
                    resource_namespace,
                    _SECRET_GENERATOR,
                )
            else:
                index.add(resource, resource.id.name, resource_namespace)
    return index
