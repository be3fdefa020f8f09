"""Comparing two lists of resources, which gives a `ResourceChange` for each resource that differs."""

from collections.abc import Container, Hashable, Iterable, Mapping
from dataclasses import dataclass, field

from postrender.comparison import noise as noise_reasons
from postrender.comparison import risks
from postrender.comparison.causes import CauseIndex
from postrender.comparison.differences import Difference, find_differences
from postrender.comparison.image_changes import find_image_changes
from postrender.comparison.noise import NoiseFilter, is_crd_schema_path
from postrender.comparison.owner import Owner
from postrender.comparison.pairing import get_unhashed_name
from postrender.comparison.redaction import Redactor
from postrender.comparison.report import FieldChange, ResourceChange
from postrender.comparison.report_paths import PathFormatter, format_report_path, format_segment
from postrender.core.origin import Origin
from postrender.manifest.pairing import PairingKey, pair_resources
from postrender.manifest.pods import POD_SPECS
from postrender.manifest.resource import Resource
from postrender.manifest.secrets import REDACTED
from postrender.yamltree import tree
from postrender.yamltree.scalars import to_json_key
from postrender.yamltree.types import Map, Path

_OWNER_LABEL_SUFFIXES = (".toolkit.fluxcd.io/name", ".toolkit.fluxcd.io/namespace")


@dataclass(frozen=True)
class Comparison:
    """The options and context for comparing two lists of resources."""

    redactor: Redactor | None
    """None disables redaction."""
    noise: NoiseFilter = field(default_factory=NoiseFilter)
    full: bool = False
    """Whether noise is reported too, with its paths and values."""
    namespace: str = ""
    """The default for resources without a namespace."""
    owners: Mapping[Resource, Owner] = field(default_factory=dict)
    removals: Iterable[tuple[Resource, Origin]] | None = None
    """The resources that a build removed. Set only if it made the new list from the old; changes then have causes."""
    isolated_owners: Container[Owner | None] = ()
    """The owners that may be deployed to different clusters. Their objects never pair with another owner's."""
    kube_version: str = ""
    """The value of --kube-version, on which a risk may depend."""

    def compare_resources(self, old: list[Resource], new: list[Resource]) -> list[ResourceChange]:
        """Return the changed and added resources in the order of `new`, then those removed from `old`."""
        pairs = self.pair_versions(old, new)
        changes = [
            self._compare_pair(pairs[item], item) if item in pairs else self._describe_addition(item) for item in new
        ]
        removed_by = {id(resource.original): origin for resource, origin in self.removals or ()}
        paired_old_resources = set(pairs.values())
        changes += [
            self._describe_removal(item, removed_by.get(id(item.original)))
            for item in old
            if item not in paired_old_resources
        ]
        return [change for change in changes if change]

    def pair_versions(self, old: list[Resource], new: list[Resource]) -> dict[Resource, Resource]:
        """Map the resources of `new` to their versions in `old`."""
        is_build_result = self.removals is not None
        return pair_resources(
            (item for item in new if not (is_build_result and item.added_by)), old, self._get_pairing_keys()
        )

    def _get_pairing_keys(self) -> list[PairingKey]:
        """Return the keys that pair a resource with its build input, or by identity, even if its owner changed."""

        def create_key(item: Resource, name: str) -> Hashable:
            return (item.id.group, item.kind, item.id.namespace or self.namespace, name) if name else None

        def get_identity_key(item: Resource) -> Hashable:
            return create_key(item, item.id.name or f"{tree.get_text(item.root, 'metadata', 'generateName')} ")

        def get_generated_key(item: Resource) -> Hashable:
            name = get_unhashed_name(item)
            return (self.owners.get(item), create_key(item, name)) if name else None

        def get_random_name_key(item: Resource) -> Hashable:
            is_random = self.noise.second_render.get(item, item).id.name != item.id.name
            return (self.owners.get(item), create_key(item, item.id.name[:3])) if is_random else None

        if self.removals is not None:
            return [lambda item: id(item.original), get_identity_key]
        return [
            lambda item: (self.owners.get(item), get_identity_key(item), item.id.version, item.is_hook),
            lambda item: (self.owners.get(item), get_identity_key(item)),
            lambda item: None if self.owners.get(item) in self.isolated_owners else get_identity_key(item),
            get_generated_key,
            get_random_name_key,
        ]

    def _compare_pair(self, before: Resource, after: Resource) -> ResourceChange | None:
        if not (differences := self._list_differences(before, after)):
            return None
        causes = CauseIndex(after) if self.removals is not None else None
        change = self._create_change("changed", before, after)
        template_path = (
            POD_SPECS.get(after.kind, ())[:-1] if after.id.group == "apps" and after.kind != "ReplicaSet" else ()
        )
        paths = PathFormatter(before, after, self.redactor, is_patch=self.removals is not None)
        for difference in differences:
            reason = self.noise.get_reason(before, after, difference, paths.get_segments)
            risk = risks.get_change_risk(before, after, difference, self.kube_version)
            if risk and reason not in (noise_reasons.RANDOM, noise_reasons.EMPTY):
                change.risks += [risk] if risk not in change.risks else []
                reason = reason if reason == noise_reasons.IGNORED else ""
            if reason in (noise_reasons.CHECKSUM, noise_reasons.VERSION, noise_reasons.ORDER):
                change.restarts |= bool(template_path) and difference.path[: len(template_path)] == template_path
            change.fields.append(
                self._create_field_change(
                    before, after, paths, difference, reason, causes.get_causes(difference.path) if causes else []
                )
            )
        return change

    def _list_differences(self, before: Resource, after: Resource) -> list[Difference]:
        if self.full or not self.noise.folds_schemas(after.kind):
            return list(find_differences(before.root, after.root))
        return list(find_differences(before.root, after.root, (), is_crd_schema_path))

    def _describe_addition(self, resource: Resource) -> ResourceChange:
        change = self._create_change("added", None, resource)
        change.causes = list(filter(None, [resource.added_by])) if self.removals is not None else []
        root = tree.remove_keys(resource.root, "apiVersion", "kind")
        if not self.full and self.removals is None:
            root = _remove_identity_fields(root)
        if not self.full and self.noise.folds_schemas(resource.kind):
            root, schema_count = _remove_schemas(root)
            change.fields += [FieldChange("", "added", None, None, [], noise_reasons.SCHEMA)] * schema_count
        paths = PathFormatter(None, resource, self.redactor, is_patch=False)
        change.fields += [
            self._create_field_change(None, resource, paths, difference, "", [])
            for difference in find_differences({}, root)
        ]
        return change

    def _describe_removal(self, resource: Resource, cause: Origin | None) -> ResourceChange:
        change = self._create_change("removed", resource, None)
        change.causes, change.risks = [cause] if cause else [], list(filter(None, [risks.get_removal_risk(resource)]))
        return change

    def _create_change(self, change: str, before: Resource | None, after: Resource | None) -> ResourceChange:
        resource, images = after or before, find_image_changes(before, after, self.redactor)
        assert resource is not None
        identity = self.get_identity(resource)
        return ResourceChange(identity, change, self.owners.get(resource), images, versions=(before, after))

    def get_identity(self, resource: Resource) -> dict[str, str]:
        """Return the `apiVersion`, `kind`, `namespace` and `name` of `resource`, redacted."""
        name = resource.id.name or tree.get_text(resource.root, "metadata", "generateName")
        identity = {"kind": resource.id.kind, "namespace": resource.id.namespace, "name": name}
        identity = self.redactor.redact_identity(resource, identity) if self.redactor else identity
        return {"apiVersion": tree.get_text(resource.root, "apiVersion")} | identity

    def _create_field_change(
        self,
        before: Resource | None,
        after: Resource,
        paths: PathFormatter,
        difference: Difference,
        reason: str,
        causes: list[Origin],
    ) -> FieldChange:
        if reason and not self.full:
            return FieldChange("", difference.change, None, None, [], reason)
        path, change, old, new = (
            self.redactor.redact_difference(before, after, difference) if self.redactor else difference
        )
        if change in ("added", "removed") and isinstance(key := path[-1], str):
            path = (*path[:-1], to_json_key(key))
        # This new value is redacted only because the old one was a secret, so a filter could show it.
        has_hidden_value = change == "changed" and new is REDACTED and after.kind == "HelmRelease"
        segments = list(map(format_segment, path)) if has_hidden_value else paths.get_segments(difference, path)
        return FieldChange(format_report_path(path, segments), change, old, new, causes, reason)


def _remove_identity_fields(root: Map) -> Map:
    """Return `root` without the name, namespace and owner labels, which the report's headings already give."""
    metadata = tree.remove_keys(tree.get_map(root, "metadata"), "name", "namespace")
    labels = tree.get_map(metadata, "labels")
    labels = tree.remove_keys(labels, *(key for key in labels if key.endswith(_OWNER_LABEL_SUFFIXES)))
    metadata = tree.set_item(metadata, "labels", labels) if labels else tree.remove_keys(metadata, "labels")
    result: Map = tree.set_item(root, "metadata", metadata) if metadata else tree.remove_keys(root, "metadata")
    return result


def _remove_schemas(root: Map) -> tuple[Map, int]:
    """Return the CRD `root` without its schemas and printer columns, and the number of schemas removed."""
    versions = tree.get_list(root, "spec", "versions")
    paths: list[Path] = [
        ("spec", "versions", index) for index, item in enumerate(versions) if "schema" in tree.get_map(item)
    ]
    updates = [
        (path, tree.remove_keys(tree.get_path(root, path), "schema", "additionalPrinterColumns")) for path in paths
    ]
    return tree.set_paths(root, updates), len(paths)
