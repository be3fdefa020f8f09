"""`pods`: edits that apply to every pod spec and its containers."""

from functools import cached_property, partial
lazy from collections.abc import Iterator

from postrender.config.fields import CONDITION_FIELDS
from postrender.core.errors import PostrenderError, format_truncated_list
from postrender.kustomize.match_tracker import MismatchMessage
from postrender.kustomize.pod_edits import PodEdits
from postrender.manifest.pods import find_config_references, find_pod_specs, is_custom_resource, iter_containers
from postrender.match.selector import Selector, remove_excluded
from postrender.yamltree import tree
lazy from postrender.config.plan import Entry
lazy from postrender.core.origin import Origin
lazy from postrender.kustomize.build_context import BuildContext
lazy from postrender.kustomize.custom_pods import find_templates_without_containers, has_unmapped_pods
lazy from postrender.kustomize.operator_pods import OperatorPod, find_operator_pods
lazy from postrender.kustomize.pod_conditions import PodConditions
lazy from postrender.kustomize.pod_edits import ContainerPredicate
lazy from postrender.kustomize.pod_fields import find_rows
lazy from postrender.kustomize.pod_projection import PodProjection
lazy from postrender.kustomize.resource_set import ResourceSet
lazy from postrender.kustomize.unmatched_deletions import record_deletions
lazy from postrender.manifest.resource import Resource
lazy from postrender.yamltree.types import Map, Node


def create_steps(field: str, entries: list[Entry]) -> Iterator[PodsStep]:
    for entry in entries:
        try:
            step = PodsStep(entry.origin, entry.value)
        except PostrenderError as error:
            raise error.add_context(entry.origin) from None
        yield step


class PodsStep:
    def __init__(self, origin: Origin, entry: Map) -> None:
        self.origin = origin
        self._entry = entry
        self._target: Map | None = entry.get("target")
        self._exclude: list[Map] = entry.get("exclude", [])
        self._optional: bool = entry.get("optional", False)
        self._restart_on_change: bool = entry.get("restartOnChange", False)
        self._metadata_changes = [
            (("metadata", field, key), value)
            for field in ("labels", "annotations")
            for key, value in entry.get(field, {}).items()
        ]
        self._edits = PodEdits(entry)
        self._has_conditions = any(
            key in item for item in (entry, *entry.get("containers", ())) for key in CONDITION_FIELDS
        )
        self._size = tree.estimate_size(entry)

    def apply(self, resources: ResourceSet, context: BuildContext) -> None:
        targets = resources.select(Selector(self._target or {}))
        # Every pod is located before the first edit, because an operator's pod may inherit from another object.
        pods_by_resource = {item: pods for item in targets if (pods := _Pods(item, resources)).has_pods}
        matches = _ContainerMatches()
        conditions = PodConditions(self._entry, resources, context) if self._has_conditions else None
        for resource in remove_excluded(targets, self._exclude):
            if resource in pods_by_resource:
                pods = pods_by_resource[resource]
                edit = partial(self._edit_pods, pods, conditions, resources, context, matches)
                resources.edit_resource(resource, self.origin, edit)
                if self._restart_on_change and pods.is_selected:
                    resource.restarted_by = self.origin
                if pods.unmapped_fields:
                    context.edits.unmapped_pods.append((self.origin, resource, list(pods.unmapped_fields)))
            elif is_custom_resource(resource.root) and has_unmapped_pods(resource.root, resources.pod_fields):
                context.edits.unmapped_pods.append((self.origin, resource, []))
        context.edits.unused_removals += [(self.origin, *item) for item in self._edits.list_unused_removals()]
        for part, deletions in self._edits.get_deletions().items():
            if deletions.outcomes and self._target and context.is_filter and not self._optional:
                record_deletions(deletions, self.origin, context.matches, part)
        if self._target and not self._optional and conditions and conditions.record_unmatched(self.origin):
            return
        if (
            self._target
            and not self._optional
            and (mismatch := self._describe_mismatch(targets, pods_by_resource, matches))
        ):
            context.matches.record_unmatched(self.origin, (MismatchMessage(mismatch), []))
        elif pods_by_resource:
            context.matches.record_match(self.origin)
        elif self._target and not self._optional:
            candidates = (item for item in resources if _Pods(item, resources).has_pods)
            context.matches.record_unmatched(self.origin, (self._target, candidates))

    def _describe_mismatch(
        self, targets: list[Resource], pods_by_resource: dict[Resource, _Pods], matches: _ContainerMatches
    ) -> str:
        """Return a message if `targets` have no pod, or no container for a `name` under `containers`."""
        if targets and not pods_by_resource:
            has_custom_kind = any(is_custom_resource(item.root) for item in targets)
            advice = "; if an operator creates pods from it, add a row to `podFields`" if has_custom_kind else ""
            verb = "has" if len(targets) == 1 else "have"
            return f"the target selects {format_truncated_list(targets, 5)}, which {verb} no pod{advice}"
        names = [
            repr(item["name"])
            for index, item in enumerate(self._entry.get("containers", ()))
            if item.get("name") and index not in matches.indexes
        ]
        if names and matches.specs:
            existing_names = {
                tree.get_text(item, "name") for spec in matches.specs for _, _, item in iter_containers(spec)
            }
            return (
                f"no container matches {' or '.join(names)}; "
                f"the target's containers are {format_truncated_list(sorted(existing_names)) or 'not listed'}"
            )
        return ""

    def _edit_pods(
        self,
        pods: _Pods,
        conditions: PodConditions | None,
        resources: ResourceSet,
        context: BuildContext,
        matches: _ContainerMatches,
        root: Map,
    ) -> Node:
        def evaluate_spec(spec: Map) -> ContainerPredicate | None:
            return conditions.evaluate_spec(spec, pods.resource) if conditions else lambda *_: True

        def edit_spec(spec: Map, is_selected: ContainerPredicate) -> Map:
            pods.is_selected = True
            context.growth.charge(self._size)
            spec, indexes = self._edits.edit_spec(spec, root, resources, context, is_selected)
            matches.indexes |= indexes
            matches.specs.append(spec)
            return spec

        predicates = {path: evaluate_spec(tree.get_path(root, path)) for path in pods.spec_paths}
        # Innermost first, because an edit may change the path of a nested pod spec.
        for path, is_selected in reversed(predicates.items()):
            if not is_selected:
                continue
            root = tree.set_paths(
                root,
                [
                    (path, edit_spec(tree.get_path(root, path), is_selected)),
                    *(((*path[:-1], *metadata_path), value) for metadata_path, value in self._metadata_changes),
                ],
            )
        for pod in pods.operator_pods:
            projection = PodProjection(pod, root)
            if not (is_selected := evaluate_spec(projection.spec)):
                continue
            spec = merged_spec = edit_spec(projection.spec, is_selected)
            if projection.has_unset_presets:
                merged_spec, _ = self._edits_without_defaults.edit_spec(
                    projection.spec, root, resources, context, is_selected
                )
            root, unmapped_fields = projection.write_spec(spec, merged_spec, self._entry)
            if self._restart_on_change and not pod.template_path and any(find_config_references(spec)):
                unmapped_fields.append("restartOnChange")
            pods.unmapped_fields |= dict.fromkeys(unmapped_fields)
        return root

    @cached_property
    def _edits_without_defaults(self) -> PodEdits:
        containers = [tree.remove_keys(item, "default") for item in self._entry.get("containers", ())]
        return PodEdits({**tree.remove_keys(self._entry, "default"), "containers": containers})


class _Pods:
    """The pods of `resource`: the paths of its pod specs, and the pods that an operator creates from it."""

    def __init__(self, resource: Resource, resources: ResourceSet) -> None:
        root = resource.root
        self.resource = resource
        self.is_selected = False
        """True once one of the pods has passed the entry's conditions."""
        self.spec_paths = [path for path, _ in find_pod_specs(root)]
        self.operator_pods: list[OperatorPod] = []
        self.unmapped_fields: dict[str, None] = {}
        if resources.pod_fields or is_custom_resource(root):
            if rows := find_rows(root, resources.pod_fields):
                self.operator_pods = list(find_operator_pods(root, rows, resources))
                self.spec_paths = [
                    path for path in self.spec_paths if not any(pod.contains_path(path) for pod in self.operator_pods)
                ]
            elif is_custom_resource(root):
                self.spec_paths += find_templates_without_containers(root)
        self.has_pods = bool(self.spec_paths or self.operator_pods)


class _ContainerMatches:
    """The pod specs that a step edited, and the indexes of the items of its `containers` that matched in them."""

    def __init__(self) -> None:
        self.specs: list[Map] = []
        self.indexes: set[int] = set()
