"""One build: load the resources, run the generators and the transformers, then update names and references."""

lazy from collections.abc import Iterable, Iterator, Mapping

from postrender.config.dialect import Dialect
from postrender.config.fields import (
    DECLARATION_FIELDS,
    GENERATOR_FIELDS,
    INHERITED_FROM_COMPONENTS,
    POST_TRANSFORMER_FIELDS,
    TRANSFORMER_FIELDS,
)
from postrender.config.plan import ListedFile
from postrender.core import limits
from postrender.core.errors import PostrenderError
from postrender.core.origin import NO_ORIGIN
from postrender.kustomize.resource_set import ResourceSet
from postrender.kustomize.transformers import import_transformer
from postrender.manifest.metadata import (
    ANNOTATIONS,
    INTERNAL_ANNOTATIONS,
    LOCAL_CONFIG,
    NEEDS_HASH,
    stringify_annotations,
)
from postrender.yamltree import tree
lazy from postrender.config.input_mount import MountedInput
lazy from postrender.config.plan import BuildPlan, Entry, Kustomization
lazy from postrender.kustomize.build_context import BuildContext
lazy from postrender.kustomize.builtin_kinds import create_builtin_step
lazy from postrender.kustomize.pod_fields_validation import validate_row
lazy from postrender.kustomize.references import update_references
lazy from postrender.kustomize.restarts import add_checksums
lazy from postrender.kustomize.sorting import sort_resources
lazy from postrender.kustomize.step_protocols import Step
lazy from postrender.kustomize.transformers.name_hash import add_hashes
lazy from postrender.kustomize.transformers.vars import resolve_vars
lazy from postrender.manifest.resource import Resource


class Build:
    """A build of `plan` over `input_resources`. If that is None, only the plan's listed resources are built."""

    def __init__(self, plan: BuildPlan, input_resources: list[Resource] | None, context: BuildContext) -> None:
        self._plan = plan
        self._input_resources = input_resources
        self._context = context
        self._read_file_keys: set[object] = set()

    def run(self) -> list[Resource]:
        """Build the plan, and return the resulting resources in output order."""
        root = self._plan.root
        if self._plan.input_mount and self._input_resources is not None:
            self._plan.input_mount.mount_resources(self._input_resources)
        resources = self._build_kustomization(root, ResourceSet())
        annotated = [resource for resource in resources if resource.metadata_may_contain("config.k")]
        for resource in annotated:
            _consume_internal_annotations(resource)
        if any(resource.needs_hash for resource in resources):
            add_hashes(resources)
        if resources.has_renames:
            resources.validate_unique_ids()
        if resources.has_renames and (resources.configurations or any(map(_may_have_stale_references, resources))):
            update_references(
                resources, in_release=self._input_resources is not None and root.reader.dialect is not Dialect.FLUX
            )
        if resources.vars:
            resolve_vars(resources, self._context)
        self._finalize_annotations(resources, annotated)
        if any(resource.restarted_by for resource in resources):
            add_checksums(resources)
        self._context.images.last_resource_set = resources
        is_build_command = self._input_resources is None and root.reader.dialect is not Dialect.FLUX
        if order := root.fields.get("sortOptions", {"order": "legacy"} if is_build_command else None):
            return sort_resources(list(resources), order, root.get_field_origin("sortOptions"))
        return list(resources)

    def _finalize_annotations(self, resources: ResourceSet, annotated: list[Resource]) -> None:
        """Remove the local-config resources among `annotated`, and add origin annotations if they are requested."""
        root = self._plan.root
        for resource in filter(_is_local_config, annotated):
            resources.remove(resource)
            # A local-config object is created outside the build, so references to it are valid.
            self._context.edits.removed.append(
                (resource, resource.origin.create_child(0, LOCAL_CONFIG, validate=False))
            )
        for resource in resources if root.origin_path else ():
            if resource.origin_path:
                resource.update(
                    resource.origin_path.add_annotation(resource.root), root.get_field_origin("buildMetadata")
                )

    def _build_kustomization(
        self, owner: Kustomization, resources: ResourceSet, is_component: bool = False
    ) -> ResourceSet:
        """Add the resources of `owner` to `resources`, and apply its steps. Return `resources`."""
        self._load_children(owner, "resources", resources)
        resources.add_configurations(owner.configurations)
        self._apply_steps(self._create_steps(GENERATOR_FIELDS, owner, {}), resources)
        self._apply_steps(self._create_builtin_steps(owner, "generators"), resources)
        for component in owner.components:
            self._build_kustomization(component, resources, is_component=True)
        generated_entries = self._plan.generated_entries if owner is self._plan.root else {}
        resources.ignored_images += owner.fields.get("ignoreImages", ())
        resources.pod_fields += [validate_row(entry) for entry in owner.get_entries("podFields")]
        for rule in owner.get_entries("mirrors") + generated_entries.get("mirrors", []):
            resources.mirror_prefixes |= {rule.value["from"], rule.value["to"]}
        # In `postrender build`, the command line acts as an overlay, so its entries run after the kustomization's.
        is_overlay = self._input_resources is None
        self._apply_steps(
            self._create_steps(TRANSFORMER_FIELDS, owner, {} if is_overlay else generated_entries, is_component),
            resources,
        )
        self._apply_steps(self._create_builtin_steps(owner, "transformers"), resources)
        if is_overlay and generated_entries:
            self._apply_steps(self._create_steps(TRANSFORMER_FIELDS, None, generated_entries), resources)
        self._apply_steps(
            self._create_steps(POST_TRANSFORMER_FIELDS, owner, generated_entries, is_component), resources
        )
        self._apply_steps(self._create_steps(DECLARATION_FIELDS, owner, {}), resources)
        return resources

    def _load_children(self, owner: Kustomization, field: str, resources: ResourceSet) -> None:
        """Add the files and bases that `owner` lists under `field` to `resources`."""
        children = owner.children[field]
        for item in children:
            if isinstance(item, ListedFile):
                resources.add(self._read_file(item))
            else:
                resources.merge_from(self._build_kustomization(item, ResourceSet()))
        if field == "resources" and children and not (len(children) == 1 and _get_input(children[0])):
            resources.validate_unique_ids()

    def _read_file(self, file: ListedFile) -> list[Resource]:
        """Return the resources of `file`. A repeated read counts against the growth limit."""
        key: object = None
        if mounted_input := _get_input(file):
            resources = file.reader.read_input(mounted_input)
        else:
            hint = (
                ""
                if self._input_resources is None
                else f" (if the file represents Helm's output, pass --stdin-as {file.name})"
            )
            resources = file.reader.read_resources(file.name, file.text, file.listed_at, hint)
            key = file.name if file.text is not None else (file.reader.directory.path, file.name)
        if key in self._read_file_keys:
            self._context.growth.charge(
                sum(limits.RESOURCE_WEIGHT + tree.estimate_size(item.root) for item in resources)
            )
        self._read_file_keys.add(key)
        for resource in resources if file.origin_path else ():
            resource.origin_path = file.origin_path
        return resources

    def _create_builtin_steps(self, owner: Kustomization, field: str) -> list[Step]:
        """Return a step for each built-in kind that `owner` lists under `field`."""
        if field not in owner.children:
            return []
        configs = ResourceSet()
        self._load_children(owner, field, configs)
        return [create_builtin_step(resource, field, owner) for resource in configs]

    def _create_steps(
        self,
        fields: Iterable[str],
        owner: Kustomization | None,
        generated_entries: Mapping[str, list[Entry]],
        is_component: bool = False,
    ) -> Iterator[Step]:
        """Yield the steps of `fields`. For each field, `generated_entries` follow the entries of `owner`."""
        for field in fields:
            local_entries = []
            if owner and field in INHERITED_FROM_COMPONENTS:
                local_entries = [] if is_component else _collect_inherited_entries(owner, field)
            elif owner and (field in owner.fields or owner.edit):
                local_entries = owner.get_entries(field)
            if entries := local_entries + generated_entries.get(field, []):
                trace = self._context.trace
                for group in trace.group_entries(field, entries) if trace else [entries]:
                    yield from import_transformer(field).create_steps(field, group)

    def _apply_steps(self, steps: Iterable[Step], resources: ResourceSet) -> None:
        step_type = None
        for step in steps:
            if type(step) is not step_type:  # The steps that select by target edit only through `resources`.
                step_type = type(step)
                resources.discard_target_index()
            try:
                step.apply(resources, self._context)
            except PostrenderError as error:
                failure = error.add_context(step.origin) if step.origin else error
                if not self._context.trace:
                    raise failure from None
                self._context.trace.step_failures += failure.diagnostics


def _get_input(item: ListedFile | Kustomization) -> MountedInput | None:
    return item.reader.get_input(item.name) if isinstance(item, ListedFile) and item.text is None else None


def _collect_inherited_entries(owner: Kustomization, field: str) -> list[Entry]:
    """Return the entries of `field` in the components of `owner`, recursively, and then in `owner`."""
    return [
        entry for component in owner.components for entry in _collect_inherited_entries(component, field)
    ] + owner.get_entries(field)


def _may_have_stale_references(resource: Resource) -> bool:
    """Return True if `resource` was renamed, or is of a kind whose references include a namespace.

    Most builds change only the namespace, and can skip the update of references.
    """
    has_namespace_references = resource.ids[0].kind.endswith(("RoleBinding", "WebhookConfiguration", "Node"))
    return has_namespace_references or any(
        previous_id.name != resource.id.name for previous_id in resource.previous_ids
    )


def _is_local_config(resource: Resource) -> bool:
    return LOCAL_CONFIG in resource.annotations and tree.get_text(resource.annotations, LOCAL_CONFIG) != "false"


def _consume_internal_annotations(resource: Resource) -> None:
    """Remove the internal annotations that an entry set on `resource`, and apply `needsHashSuffix`.

    A file's internal annotations were removed when the file was read, and a chart's are preserved.
    """
    annotations = resource.annotations
    if keys := [
        key for key in annotations if key in INTERNAL_ANNOTATIONS and not tree.get(resource.original, *ANNOTATIONS, key)
    ]:
        if NEEDS_HASH in keys:
            resource.needs_hash = annotations[NEEDS_HASH] == "enabled"
        root = tree.set_path(resource.root, ANNOTATIONS, tree.remove_keys(annotations, *keys))
        resource.update(stringify_annotations(root, resource.root), NO_ORIGIN)
