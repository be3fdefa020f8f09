"""Evaluation of an entry's `when`, `unless` and `expect` during a build."""

from postrender.core.errors import PostrenderError
from postrender.patch.conditions import parse_condition_groups, parse_conditions
lazy from postrender.core.origin import Origin
lazy from postrender.kustomize.build_context import BuildContext
lazy from postrender.kustomize.expectation_errors import create_expectation_error
lazy from postrender.kustomize.match_tracker import MismatchMessage
lazy from postrender.kustomize.resource_set import ResourceSet
lazy from postrender.manifest.resource import Resource
lazy from postrender.yamltree.types import Map, Node


class EntryConditions:
    """The conditions of `entry`, for one run of the entry on `resources`."""

    def __init__(self, entry: Map, resources: ResourceSet, context: BuildContext) -> None:
        self._when = parse_conditions(entry, "when")
        self._unless = parse_condition_groups(entry, "unless")
        self._expect = parse_conditions(entry, "expect")
        self._resources = resources
        self._context = context
        self._has_passed_when = False
        self._failed_when_paths: dict[str, None] = {}
        self._decisions: dict[Resource, bool] = {}

    def select_resources(self, resources: list[Resource]) -> list[Resource]:
        """Return the `resources` that are not skipped. Each is evaluated once, before the entry first changes it."""
        for resource in resources:
            if resource not in self._decisions:
                try:
                    self._decisions[resource] = self.evaluate(resource.root, resource)
                except PostrenderError as error:
                    raise error.add_context(resource) from None
        return [resource for resource in resources if self._decisions[resource]]

    def evaluate(self, node: Node, resource: Resource) -> bool:
        """Return False if `node`, which is part of `resource`, is skipped. Otherwise raise if an `expect` fails."""
        for condition in self._when:
            if condition.find_mismatches(node):
                self._failed_when_paths[condition.path] = None
                return False
        self._has_passed_when = True
        if any(not any(condition.find_mismatches(node) for condition in group) for group in self._unless):
            return False
        # A canary build has other values by design.
        for condition in () if self._context.use_canaries else self._expect:
            if mismatches := condition.find_mismatches(node):
                raise create_expectation_error(
                    condition, mismatches[0], resource, self._resources, self._context.secrets
                )
        return True

    def record_unmatched(self, origin: Origin, label: str = "") -> bool:
        """Record the entry `origin` as unmatched if `when` skipped everything, and return True in that case."""
        if self._has_passed_when or not self._failed_when_paths:
            return False
        message = f"{label}`when` skips everything that is selected, at {', '.join(self._failed_when_paths)}"
        self._context.matches.record_unmatched(origin, (MismatchMessage(message), []))
        return True
