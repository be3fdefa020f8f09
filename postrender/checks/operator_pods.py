"""The validator that applies the rules of pods to the mapped fields of operators' resources."""

lazy from collections.abc import Iterator

from postrender.checks import container_rules, resource_rules, scheduling_rules, security_rules
from postrender.checks.rules import Pod, prefix_paths
from postrender.checks.violations import add_item_keys, collect_diagnostics
from postrender.kustomize.pod_fields import find_rows
from postrender.manifest.pods import iter_containers
from postrender.yamltree.paths import format_path
lazy from postrender.checks.validation import ValidationInput
lazy from postrender.checks.violations import Violation
lazy from postrender.core.diagnostics import Diagnostic
lazy from postrender.kustomize.operator_pods import find_operator_pods
lazy from postrender.kustomize.pod_projection import PodProjection
lazy from postrender.yamltree.types import Map

_POD_RULES = (*resource_rules.RULES, *scheduling_rules.RULES, *security_rules.RULES)


def validate(validation_input: ValidationInput) -> Iterator[Diagnostic]:
    return collect_diagnostics(validation_input, _find_new_violations)


def _find_new_violations(baseline: Map, root: Map) -> list[Violation]:
    violations = list(_find_violations(root))
    old_violations = set(_find_violations(baseline)) if violations else set()
    return [violation for violation in violations if violation not in old_violations]


def _find_violations(root: Map) -> Iterator[Violation]:
    # The other validators cover a pod template.
    rows = [row for row in find_rows(root, ()) if "template" not in row]
    for operator_pod in find_operator_pods(root, rows) if rows else ():
        pod = Pod(PodProjection(operator_pod, root).spec, {}, "", is_complete=False)
        violations = [violation for rule in _POD_RULES for violation in rule(pod)]
        for field, index, container in iter_containers(pod.spec):
            for container_rule in container_rules.RULES:
                violations += prefix_paths((field, index), container_rule(container, pod))
        for path, message in violations:
            yield operator_pod.base, f"the pod's {format_path(add_item_keys(pod.spec, path))}: {message}"
