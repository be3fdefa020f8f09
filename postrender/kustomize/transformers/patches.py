"""`patches`, `patchesStrategicMerge` and `patchesJson6902`: reading patches and applying them to their targets."""

from functools import partial

from postrender.config.dialect import Dialect
from postrender.config.fields import CONDITION_FIELDS
from postrender.config.schema import get_line, is_path
from postrender.core.errors import ConfigError, UnmatchedEntryError, warn
from postrender.core.origin import Origin
from postrender.manifest.metadata import (
    ANNOTATIONS,
    NEEDS_HASH,
    stringify_all_values,
    stringify_annotations,
    stringify_values,
)
from postrender.manifest.resource import ResourceId
from postrender.match.selector import ID_FIELDS, Selector, remove_excluded
from postrender.yamltree import tree
from postrender.yamltree.scalars import BlockScalar
lazy from postrender.config.plan import Entry, Kustomization
lazy from postrender.config.yaml11_booleans import quote_yaml11_booleans
lazy from postrender.kustomize.build_context import BuildContext
lazy from postrender.kustomize.entry_conditions import EntryConditions
lazy from postrender.kustomize.operator_pods import find_operator_pods
lazy from postrender.kustomize.pod_fields import find_rows
lazy from postrender.kustomize.resource_set import ResourceSet
lazy from postrender.kustomize.unmatched_deletions import record_deletions
lazy from postrender.manifest.api_groups import is_custom_group
lazy from postrender.manifest.pods import CONTAINER_LISTS
lazy from postrender.manifest.resource import Resource
lazy from postrender.manifest.substitution_result import SubstitutionResult
lazy from postrender.patch import kustomize_merge
lazy from postrender.patch.custom_resource_merge import CustomResourceMerge
lazy from postrender.patch.json6902 import Operation, parse_operations
lazy from postrender.patch.merge_schema import MergeSchema
lazy from postrender.patch.strategic_merge import DeletionLog, StrategicMerge
lazy from postrender.patch.string_batches import apply_operations
lazy from postrender.yamltree.types import Map, Node


def create_steps(field: str, entries: list[Entry]) -> list[PatchesStep]:
    if field == "patchesStrategicMerge":
        return [
            PatchesStep(entry.origin, entry.owner, [PatchSource.from_path_or_inline(entry.value)], {}, field)
            for entry in entries
        ]
    sources = [PatchSource.from_entry(entry.value, "patch", trim=field == "patches") for entry in entries]
    return [
        PatchesStep(entry.origin, entry.owner, [source], entry.value, field)
        for entry, source in zip(entries, sources, strict=True)
    ]


class PatchSource:
    """The source of a patch: the file at `path`, or `inline` text or YAML, which starts at `line` if that is not 0."""

    def __init__(self, path: str, inline: Node, line: int = 0) -> None:
        self.path = path
        self._inline = inline
        self._line = line

    @staticmethod
    def from_path_or_inline(entry: Node) -> PatchSource:
        return PatchSource(entry, None) if is_path(entry) else PatchSource("", entry)

    @staticmethod
    def from_entry(entry: Map, key: str, trim: bool) -> PatchSource:
        """Return the source that `entry` has under `path` or `key`. `trim` strips trailing whitespace from text.

        kustomize trims the text under `patches`, so a block scalar at the end of that text has no final newline.
        """
        inline = entry.get(key)
        if trim and isinstance(inline, str):
            inline = type(inline)(inline.rstrip())
        return PatchSource(entry.get("path", ""), inline, get_line(entry, key))

    def read_documents(self, owner: Kustomization) -> list[Node]:
        if (self._inline in (None, "")) == (not self.path):
            raise ConfigError("give either `patch` or `path`")
        if self.path:
            parsed_documents = owner.reader.read_documents(self.path)
            if not parsed_documents and not owner.reader.read_text(self.path).strip():
                file = owner.reader.format_path(self.path)
                warn("invalid-config", f"{file} is empty, so it patches nothing", Origin(file))
        elif not isinstance(self._inline, str):
            parsed_documents = [self._inline]
        elif self._line:
            parsed_documents = owner.reader.parse_inline(
                self._inline, owner.config.origin.file, self._line + (type(self._inline) is BlockScalar)
            )
        else:
            parsed_documents = owner.reader.parse_inline(self._inline, "line")
        return _flatten_lists(parsed_documents)


def _flatten_lists(documents: list[Node]) -> list[Node]:
    """Return `documents` with each List replaced by its items. Raise PostrenderError for a scalar document."""
    patches: list[Node] = []
    for document in documents:
        if not isinstance(document, tree.COLLECTIONS):
            raise ConfigError(
                f"a patch must be a mapping to merge or a list of operations, not {tree.describe_type(document)}; "
                "a file's name goes under `path`"
            )
        is_list = tree.get_text(document, "kind").endswith("List") and isinstance(tree.get(document, "items"), list)
        patches += _flatten_lists(tree.get_list(document, "items")) if is_list else [document]
    return patches


class PatchesStep:
    def __init__(
        self, origin: Origin, owner: Kustomization, sources: list[PatchSource], entry: Map, field: str = "patches"
    ) -> None:
        self.origin = origin
        self._owner = owner
        self._dialect = owner.reader.dialect
        self._updates_references = not (self._dialect is Dialect.FLUX and field == "patchesJson6902")
        self._sources = sources
        self._conditions = {key: entry[key] for key in CONDITION_FIELDS if key in entry}
        self._target: Map | None = entry.get("target")
        self._has_string_labels = self._target is not None or field == "patchesStrategicMerge"
        """True if kustomize converts the patch's labels and annotations to maps of strings."""
        self._exclude: list[Map] = entry.get("exclude", [])
        self._optional: bool = entry.get("optional", False)
        self._allow_name_change: bool = entry.get("options", {}).get("allowNameChange", False)
        self._allow_kind_change: bool = entry.get("options", {}).get("allowKindChange", False)

    def apply(self, resources: ResourceSet, context: BuildContext) -> None:
        patches = self._read_patches()
        conditions = EntryConditions(self._conditions, resources, context) if self._conditions else None
        for index, patch in enumerate(patches):
            for operation in patch.value if isinstance(patch.value, list) else ():
                context.edits.inserted_values.append((self.origin, tree.get(operation, "value")))
            if self._target is not None:
                target, selected = self._target, resources.select(Selector(self._target))
            elif patch.raw_value == []:
                continue
            else:
                patch_id = self._get_patch_id(patch)
                target = {key: getattr(patch_id, key) for key in ID_FIELDS}
                selected = resources.find_by_id(patch_id, is_lenient=self._dialect is not Dialect.FLUX)
                if self._dialect is Dialect.FLUX and not selected and not self._optional:
                    raise UnmatchedEntryError(
                        f"there is no {patch_id}, and Flux fails on a patch with no `target` that matches nothing; "
                        "correct its apiVersion, kind, name and namespace, or give a `target`"
                    )
            included = remove_excluded(selected, self._exclude)
            included = conditions.select_resources(included) if conditions else included
            deletions = self._apply_patch(patch, included, resources, context)
            entry = self.origin
            if len(patches) > 1:
                entry = Origin(entry.file, entry.line, f"{entry.entry}, document {index + 1}", entry.is_remote)
            if deletions and deletions.outcomes and context.is_filter and not self._optional:
                record_deletions(deletions, self.origin, context.matches, f"document {index + 1}" * (len(patches) > 1))
            if selected and conditions and not self._optional and conditions.record_unmatched(entry):
                continue
            if selected:
                context.matches.record_match(self.origin, entry)
            elif not self._optional:
                context.matches.record_unmatched(entry, (target, iter(resources)))

    def _read_patches(self) -> list[SubstitutionResult]:
        """Return each merge patch, or a single JSON patch with all operations, with variables substituted."""
        documents = [
            (document, source.path) for source in self._sources for document in source.read_documents(self._owner)
        ]
        substitute_variables = self._owner.reader.substitute_variables
        if not any(isinstance(document, list) for document, _ in documents):
            if self._dialect is Dialect.FLUX:
                self._warn_if_flux_rejects([document for document, _ in documents])
            return [
                substitute_variables(quote_yaml11_booleans(document, self._dialect), path)
                for document, path in documents
            ]
        if not all(isinstance(document, list) for document, _ in documents):
            raise ConfigError("a JSON patch and a merge patch cannot share an entry")
        if self._dialect is Dialect.FLUX and len(documents) > 1:
            warn("invalid-config", "Flux applies only the first document of a JSON patch", self.origin)
            documents = documents[:1]
        return [
            substitute_variables([operation for document, _ in documents for operation in document], documents[0][1])
        ]

    def _warn_if_flux_rejects(self, patches: list[Node]) -> None:
        if not all(tree.get(patch, "kind") and tree.get(patch, "metadata", "name") for patch in patches):
            warn(
                "invalid-config",
                "Flux will refuse this patch until it has a `kind` and a `metadata.name` of any value",
                self.origin,
            )

    def _get_patch_id(self, patch: SubstitutionResult) -> ResourceId:
        """Return the id of the resource that `patch`, which has no `target`, names."""
        if isinstance(patch.raw_value, list):
            raise ConfigError("a JSON patch needs a `target`")
        metadata = tree.get_map(patch.raw_value, "metadata")
        identity = {key: patch.raw_value.get(key) for key in ("apiVersion", "kind")}
        identity["metadata"] = {key: metadata.get(key) for key in ("name", "namespace")}
        patch_id = ResourceId(self._owner.reader.substitute_variables(identity).get_value_for({}))
        if not patch_id.kind or not patch_id.name:
            hint = "; a JSON patch is a list, with '- ' before each operation" if "op" in patch.raw_value else ""
            raise ConfigError(f"a merge patch needs `kind` and `metadata.name`, or else a `target`{hint}")
        return patch_id

    def _apply_patch(
        self, patch: SubstitutionResult, selected: list[Resource], resources: ResourceSet, context: BuildContext
    ) -> DeletionLog | None:
        """Apply `patch` to `selected`. For a merge patch, return the outcomes of its `$patch: delete` items."""
        deletions = None
        # An object with substitution disabled gets the raw patch, so there may be two variants to prepare.
        prepared_by_id = {} if patch.error else {id(patch.value): self._prepare_patch(patch.value)}
        for resource in selected:
            variant = patch.get_value_for(resource.root)
            if id(variant) not in prepared_by_id:
                prepared_by_id[id(variant)] = self._prepare_patch(variant)
            prepared_patch = prepared_by_id[id(variant)]
            recorded_patch = variant if isinstance(variant, list) else prepared_patch
            context.matches.patched_resources.append((self.origin, resource, resource.root, recorded_patch))
            if isinstance(prepared_patch, list):
                if self._updates_references:
                    resource.record_id()
                edit = partial(_apply_operations, prepared_patch, context, self._dialect, self._optional)
                resources.edit_resource(resource, self.origin, edit, self._updates_references)
                resource.is_json_normalized = True
            elif prepared_patch.get("$patch") == "delete":
                resources.remove(resource)
                context.edits.removed.append((resource, self.origin))
            else:
                deletions = deletions or DeletionLog()
                edit = partial(self._apply_merge_patch, prepared_patch, resource, resources, context, deletions)
                resources.edit_resource(resource, self.origin, edit)
        return deletions

    def _prepare_patch(self, patch: Node) -> list[Operation] | Map:
        """Return the operations of the JSON patch `patch`, or the merge patch without its identity fields."""
        if isinstance(patch, list):
            return parse_operations(patch)
        if "op" in patch and "path" in patch and "kind" not in patch:
            raise ConfigError("a JSON patch is a list: put '- ' before each operation")
        body = tree.remove_keys(patch, "apiVersion", *([] if self._allow_kind_change else ["kind"]))
        if isinstance(metadata := body.get("metadata"), dict):
            metadata = tree.remove_keys(metadata, "namespace", *([] if self._allow_name_change else ["name"]))
            if tree.get_map(metadata, "annotations").get(NEEDS_HASH, "") is None:
                # `needs_hash` is an attribute of the resource, so a null would not clear it.
                metadata = tree.set_path(metadata, ("annotations", NEEDS_HASH), "disabled")
            if self._has_string_labels and self._dialect is Dialect.FLUX:
                # A null becomes a string here, so it deletes nothing.
                pairs = [(key, stringify_all_values(tree.get_map(metadata, key))) for key in ("labels", "annotations")]
                metadata = tree.set_items(
                    tree.remove_keys(metadata, "labels", "annotations"), [pair for pair in pairs if pair[1]]
                )
            elif self._has_string_labels and (labels := tree.get_map(metadata, "labels")):
                metadata = tree.set_item(metadata, "labels", stringify_values(labels, list(labels)))
            body = tree.set_item(body, "metadata", metadata) if metadata else tree.remove_keys(body, "metadata")
        return body

    def _apply_merge_patch(
        self,
        patch: Map,
        resource: Resource,
        resources: ResourceSet,
        context: BuildContext,
        deletions: DeletionLog,
        root: Map,
    ) -> Node:
        resource_id = resource.id

        context.growth.charge(tree.estimate_size(patch))
        if self._dialect is Dialect.FLUX:
            merged = kustomize_merge.apply_kustomize_merge(
                root, patch, resource_id, self._owner.openapi, resource.is_json_normalized
            )
        else:
            schema = MergeSchema(self._owner.openapi)
            merger = StrategicMerge(schema, deletions)
            # A remote base was written for kustomize, and the user cannot add a directive to its patches.
            if context.is_filter and not self.origin.is_remote and is_custom_group(resource_id.group):
                list_container_lists = partial(_list_container_lists, resources, root)
                merger = CustomResourceMerge(schema, deletions, list_container_lists, context.use_canaries)
            merged = merger.merge_mapping(root, patch, schema.get_type_name(resource_id.group, resource_id.kind), ())
        # The identity fields survive `$patch: replace` and `$retainKeys`.
        if missing_fields := [key for key in ("apiVersion", "kind", "metadata") if key in root and key not in merged]:
            merged = {key: {} if key == "metadata" else root[key] for key in missing_fields} | dict(merged)
        if "metadata" in patch or missing_fields:
            for key in ("name", "generateName", "namespace") if not resource_id.name else ("name", "namespace"):
                if tree.get(merged, "metadata", key) is None and (value := tree.get(root, "metadata", key)):
                    merged = tree.set_path(merged, ("metadata", key), value)
        return stringify_annotations(merged, root)


def _list_container_lists(resources: ResourceSet, root: Map) -> list[Node]:
    """Return the lists in `root` that its rows of `podFields` declare as containers."""
    return [
        tree.get_path(root, path)
        for pod in find_operator_pods(root, find_rows(root, resources.pod_fields), resources)
        for field in CONTAINER_LISTS
        for path in (pod.fields.get(field), pod.template_path and (*pod.template_path, "spec", field))
        if path
    ]


def _apply_operations(
    operations: list[Operation], context: BuildContext, dialect: Dialect, optional: bool, root: Map
) -> Node:
    # In kustomize an object always has annotations while it is patched.
    needs_empty_annotations = any(
        operation.has_path_segment("annotations") for operation in operations
    ) and not tree.get(root, *ANNOTATIONS)
    patched = tree.set_path(root, ANNOTATIONS, {}) if needs_empty_annotations else root
    if dialect is Dialect.FLUX:
        for operation in operations:
            operation.validate_standard_path(patched)
            patched = operation.apply(patched, context.growth, context.secrets, optional)
    else:
        patched = apply_operations(operations, patched, context.growth, context.secrets, optional)
    return stringify_annotations(patched, root)
