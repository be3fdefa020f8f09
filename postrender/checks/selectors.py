"""The validator for a workload's selector, which must match the labels of the pod template."""

lazy from collections.abc import Iterator

from postrender.checks.violations import (
    collect_diagnostics,
    get_modified_keys,
    has_only_metadata_changes,
    is_placeholder,
)
from postrender.manifest.pods import find_pod_specs, is_complete_pod
from postrender.yamltree import tree
lazy from postrender.checks.validation import ValidationInput
lazy from postrender.checks.violations import Violation
lazy from postrender.core.diagnostics import Diagnostic
lazy from postrender.yamltree.types import Map, Node

_OPERATORS = {"In": (True, True), "NotIn": (True, False), "Exists": (False, True), "DoesNotExist": (False, False)}
"""For each operator: whether it compares the label's value, and whether the label must then match."""


def validate(validation_input: ValidationInput) -> Iterator[Diagnostic]:
    return collect_diagnostics(validation_input, _find_violations)


def _find_violations(baseline: Map, root: Map) -> Iterator[Violation]:
    if has_only_metadata_changes(baseline, root):
        return
    for path, _ in find_pod_specs(root):
        if path[-2:] != ("template", "spec"):
            continue
        old, new = tree.get_map(tree.get_path(baseline, path[:-2])), tree.get_path(root, path[:-2])
        template_keys = get_modified_keys(tree.get_map(old, "template"), new["template"])
        if "metadata" not in template_keys and "selector" not in get_modified_keys(old, new):
            continue
        if is_complete_pod(root, path) and (keys := _find_unsatisfied_keys(new)) and not _find_unsatisfied_keys(old):
            problem = "no longer matches" if baseline else "does not match"
            remedy = "keep those labels, or change the selector with them" if baseline else "change one of them"
            yield (
                (*path[:-2], "selector"),
                f"the selector {problem} the pod template's labels ({', '.join(keys)}); {remedy}",
            )


def _find_unsatisfied_keys(workload: Node) -> list[str]:
    """Return the keys of the selector requirements of `workload` that its template's labels do not satisfy."""
    labels, selector = tree.get_map(workload, "template", "metadata", "labels"), tree.get_map(workload, "selector")
    is_label_map = selector.keys().isdisjoint(("matchLabels", "matchExpressions"))
    match_labels = selector if is_label_map else tree.get_map(selector, "matchLabels")
    requirements = [
        {"key": key, "operator": "In", "values": [value]} for key, value in match_labels.items() if value is not None
    ]
    unsatisfied_keys = []
    for requirement in [*requirements, *tree.get_list(selector, "matchExpressions")]:
        key, values = tree.get_text(requirement, "key"), list(map(tree.get_text, tree.get_list(requirement, "values")))
        compares_value, expected = _OPERATORS.get(tree.get_text(requirement, "operator"), (None, None))
        is_match = key in labels and (not compares_value or tree.get_text(labels, key) in values)
        if expected not in (None, is_match) and not any(
            map(is_placeholder, [*values, *labels, key, tree.get_text(labels, key)])
        ):
            unsatisfied_keys.append(key)
    return unsatisfied_keys
