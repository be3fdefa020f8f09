"""A Kubernetes object and its state during a build."""

import re
from functools import lru_cache

from postrender.core.errors import ConfigError
from postrender.core.origin import NO_ORIGIN, Origin
from postrender.manifest.scopes import CLUSTER_SCOPED
from postrender.yamltree import tree
from postrender.yamltree.emit import emit_yaml
lazy from postrender.manifest.origin_path import OriginPath
lazy from postrender.manifest.preserve_rule import PreserveRule
lazy from postrender.manifest.substitution_result import SubstitutionResult
lazy from postrender.yamltree.document import Document
lazy from postrender.yamltree.types import Map

HELM_FILENAME = "postrenderer.helm.sh/postrender-filename"
IDENTITY_FIELDS = frozenset(("apiVersion", "kind", "metadata"))
NOT_NAMESPACED = "_non_namespaceable_"


class ResourceId:
    """The identity of an object. `scope` is the namespace as kustomize compares it."""

    __slots__ = ("group", "key", "kind", "name", "namespace", "scope", "version")

    def __init__(self, root: Map) -> None:
        metadata = root.get("metadata")
        self.group, _, self.version = tree.get_text(root, "apiVersion").rpartition("/")
        self.kind = tree.get_text(root, "kind")
        self.name = tree.get_text(metadata, "name")
        self.namespace = tree.get_text(metadata, "namespace")
        is_cluster_scoped = (self.group, self.kind) in CLUSTER_SCOPED
        self.scope = NOT_NAMESPACED if is_cluster_scoped else self.namespace or "default"
        self.key = (self.group, self.version, self.kind, self.scope, self.name)

    def has_type(self, group: str, version: str, kind: str) -> bool:
        """Return True if `group`, `version` and `kind` match this ID. An empty argument matches any value."""
        return kind in ("", self.kind) and group in ("", self.group) and version in ("", self.version)

    def may_share_namespace(self, other: ResourceId) -> bool:
        """Return True if `other` may be in the same namespace. An omitted namespace defaults to the release's."""
        return self.namespace == other.namespace or not (self.namespace and other.namespace)

    def __str__(self) -> str:
        return f"{self.kind} {self.namespace}/{self.name}" if self.namespace else f"{self.kind} {self.name}".rstrip()


class Resource:
    """An object's tree, its origin, and the history of its changes."""

    def __init__(self, root: Map, document: Document | None = None, added_by: Origin | None = None) -> None:
        self.root = self.original = root
        self.document = document
        self.added_by = added_by
        """The config entry that added the object; None for an object from the input stream."""
        self.kind = tree.get_text(root, "kind")
        self.history: list[tuple[Origin, Map]] = []
        """Each config entry that changed the object, with the tree after that change."""
        self._id: ResourceId | None = None
        self._emitted: tuple[Map, str] | None = None
        self.previous_ids: tuple[ResourceId, ...] = ()
        self.prefixes: tuple[str, ...] = ()
        self.suffixes: tuple[str, ...] = ()
        self.needs_hash = False
        self.renamed_by = NO_ORIGIN
        self.restarted_by: Origin | None = None
        """The entry that requests a restart of the object's pods when their ConfigMaps or Secrets change."""
        self.preserved_by: tuple[PreserveRule, ...] = ()
        """The `preserve` entries that selected the object."""
        self.substitution: SubstitutionResult | None = None
        """The result of variable substitution, if that changed the object or failed."""
        self.origin_path: OriginPath | None = None
        """The path to the object's file, if the build records origins."""
        self.is_inflated = False
        """True if the object is from `helmCharts`, so that Helm determines its namespace."""
        self.is_json_normalized = False
        """True if Flux's dialect has discarded the object's quoting and the source text of its nulls."""

    def copy_for_build(self) -> Resource:
        """Return a copy that keeps the change history but not the previous IDs."""
        duplicate = Resource(self.root, self.document, self.added_by)
        duplicate.original, duplicate._id, duplicate.history = self.original, self._id, self.history.copy()
        duplicate.restarted_by, duplicate.is_json_normalized = self.restarted_by, self.is_json_normalized
        duplicate.preserved_by = self.preserved_by
        duplicate.substitution = self.substitution if self.substitution and self.substitution.has_errors else None
        return duplicate

    def record_id(self) -> None:
        """Record the current ID as a previous ID, so that name references treat the object as renamed."""
        if not self.previous_ids or self.previous_ids[-1] is not self.id:
            self.previous_ids += (self.id,)

    @property
    def id(self) -> ResourceId:
        if self._id is None:
            self._id = ResourceId(self.root)
        return self._id

    @property
    def ids(self) -> tuple[ResourceId, ...]:
        """Every ID that the object has had in this build, oldest first."""
        return (*self.previous_ids, self.id)

    @property
    def location(self) -> str:
        """The location where the object was read or generated, for a message."""
        return format_location(self.document) if self.document else str(self.added_by or "")

    @property
    def origin(self) -> Origin:
        return get_document_origin(self.document) if self.document else self.added_by or NO_ORIGIN

    @property
    def labels(self) -> Map:
        return tree.get_map(self.root, "metadata", "labels")

    @property
    def annotations(self) -> Map:
        return tree.get_map(self.root, "metadata", "annotations")

    @property
    def is_hook(self) -> bool:
        return "helm.sh/hook" in self.annotations

    @property
    def template_path(self) -> str:
        """The path of the chart template that gave the object, as Helm reports it, or ""."""
        if path := tree.get_text(self.original, "metadata", "annotations", HELM_FILENAME):
            return path
        return self.document.generated_from if self.document else ""

    @property
    def is_changed(self) -> bool:
        return not tree.is_equal(self.original, self.root)

    def to_yaml(self) -> str:
        """Return `root` as YAML. The text is cached, as the checks search it faster than they would the tree."""
        if self._emitted is None or self._emitted[0] is not self.root:
            self._emitted = self.root, emit_yaml(self.root)
        return self._emitted[1]

    def may_contain(self, word: str) -> bool:
        """Return False only if no key or string of the object contains `word`. No lazy entry is parsed."""
        if self.root is self.original:
            return tree.may_contain_in_tree(self.root, word)
        return tree.may_contain(self.to_yaml(), word)

    def metadata_may_contain(self, word: str) -> bool:
        """Return False only if the object's metadata cannot contain `word`. The metadata is not parsed."""
        text = tree.get_source_text(self.root, "metadata")
        return text is None or tree.may_contain(text, word)

    def update(self, root: Map, origin: Origin) -> bool:
        """Replace the tree with `root`, which the config entry at `origin` produced. Return True if the ID changed."""
        if root is self.root:
            return False
        is_renamed = False
        if not root.keys() >= self.root.keys() or not IDENTITY_FIELDS.isdisjoint(
            tree.get_changed_keys(self.root, root)
        ):
            root = self._preserve_helm_filename(root)
            old_id, new_id = self.id, ResourceId(root)
            if not new_id.kind or (old_id.name and not new_id.name and not tree.get(root, "metadata", "generateName")):
                raise ConfigError("this would leave the object without a kind or a name")
            is_renamed = old_id.key != new_id.key or old_id.namespace != new_id.namespace
            if is_renamed:
                self.record_id()
                self._id, self.kind, self.renamed_by = new_id, new_id.kind, origin
        self.root = root
        self.history.append((origin, root))
        return is_renamed

    def _preserve_helm_filename(self, root: Map) -> Map:
        filename = self.annotations.get(HELM_FILENAME)
        return root if filename is None else tree.set_path(root, ("metadata", "annotations", HELM_FILENAME), filename)

    def __str__(self) -> str:
        name_prefix = "" if self.id.name else tree.get_text(self.root, "metadata", "generateName")
        return f"{self.id} {name_prefix}" if name_prefix else str(self.id)


def get_document_origin(document: Document) -> Origin:
    return Origin(document.source, document.line + document.header.count("\n"))


@lru_cache(maxsize=1)  # The items of a List cause consecutive calls with the same document.
def format_location(document: Document) -> str:
    return f"{get_document_origin(document)}{format_template_name(document.text)}"


def format_template_name(text: str) -> str:
    """Return a message clause with the chart template that Helm names in the document `text`, if any."""
    match = re.search(r"(?m)(?:^# Source:|postrender-filename:) '?([^\s']+)", text)
    return f" ({match[1]})" if match else ""
