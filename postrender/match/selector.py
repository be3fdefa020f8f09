"""A kustomization's `target`: which resources an entry applies to."""

lazy from collections.abc import Callable

from postrender.core.errors import ConfigError
from postrender.match.pattern import Pattern, is_literal
from postrender.yamltree import tree
lazy from postrender.manifest.resource import Resource, ResourceId
lazy from postrender.match.labels import LabelSelector
lazy from postrender.yamltree.types import Map

ID_FIELDS = ("group", "version", "kind", "name", "namespace")
NO_TEMPLATE_PATHS = "the input does not name its templates; keep the `# Source:` comments of Helm's output"


class Selector:
    def __init__(self, fields: Map) -> None:
        self.fields = fields
        self._match_group, self._match_version, self._match_kind, self._match_name, self._match_namespace = (
            _create_text_matcher(fields.get(field, "")) for field in ID_FIELDS
        )
        self._match_labels = _create_label_matcher(fields.get("labelSelector"))
        self._match_annotations = _create_label_matcher(fields.get("annotationSelector"))
        self._hook: str = fields.get("hook", "")
        self._match_source = _create_text_matcher(fields.get("source", ""))

    def get_literal(self, field: str) -> str:
        """Return the only value that `field` can match, or "" if `field` is a pattern or is not set."""
        value: str = self.fields.get(field, "")
        return value if is_literal(value) else ""

    def matches(self, resource: Resource) -> bool:
        """Match `resource` as a patch's target does: by its original or its current name and namespace."""
        if self._match_kind and not self._match_kind(resource.kind):
            return False
        if self._match_group or self._match_version or self._match_name or self._match_namespace:
            current_id = resource.id
            original_id = resource.previous_ids[0] if resource.previous_ids else current_id
            if not self._matches_group_version(current_id):
                return False
            if self._match_name and not (self._match_name(current_id.name) or self._match_name(original_id.name)):
                return False
            if self._match_namespace and not (
                self._match_namespace(current_id.scope) or self._match_namespace(original_id.scope)
            ):
                return False
        if self._hook and self._hook not in _get_hook_events(resource):
            return False
        if self._match_source and not self._match_source(resource.template_path):
            return False
        return self.matches_metadata(resource)

    def matches_id(self, resource_id: ResourceId) -> bool:
        """Match `resource_id` as a replacement's target does: an empty namespace differs from `default`."""
        return (
            (not self._match_kind or self._match_kind(resource_id.kind))
            and self._matches_group_version(resource_id)
            and (not self._match_name or self._match_name(resource_id.name))
            and (not self._match_namespace or self._match_namespace(resource_id.namespace))
        )

    def matches_metadata(self, resource: Resource) -> bool:
        """Match `resource` against the label selector and the annotation selector only."""
        if self._match_labels and not self._match_labels(resource.labels):
            return False
        return not self._match_annotations or self._match_annotations(resource.annotations)

    def _matches_group_version(self, resource_id: ResourceId) -> bool:
        return (not self._match_group or self._match_group(resource_id.group)) and (
            not self._match_version or self._match_version(resource_id.version)
        )


def remove_excluded(resources: list[Resource], exclude: list[Map]) -> list[Resource]:
    """Return the `resources` that match no selector in `exclude`."""
    selectors = [Selector(fields) for fields in exclude]
    if any(fields.get("source") for fields in exclude) and is_missing_template_paths(resources):
        raise ConfigError(f"`exclude` has a `source`, but {NO_TEMPLATE_PATHS}")
    return [resource for resource in resources if not any(selector.matches(resource) for selector in selectors)]


def is_missing_template_paths(resources: list[Resource]) -> bool:
    """Return True if some of `resources` are from the input, and none of those has its template's path."""
    input_resources = [resource for resource in resources if not resource.added_by]
    return bool(input_resources) and not any(resource.template_path for resource in input_resources)


def _get_hook_events(resource: Resource) -> list[str]:
    """Return the hook events of `resource` as Helm reads them."""
    events = tree.get_text(resource.annotations, "helm.sh/hook").lower().split(",")
    return ["test" if event == "test-success" else event for event in map(str.strip, events)]


def describe_target(fields: Map) -> str:
    return "{" + ", ".join(f"{key}: {value}" for key, value in fields.items() if value) + "}"


def _create_text_matcher(pattern: str) -> Callable[[str], bool] | None:
    if not pattern:
        return None
    return pattern.__eq__ if is_literal(pattern) else Pattern(pattern).matches


def _create_label_matcher(text: str | None) -> Callable[[Map], bool] | None:
    if not text:
        return None
    return LabelSelector(text).matches
