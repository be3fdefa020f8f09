"""The rules for tolerations, affinities, topology spread constraints and label selectors."""

lazy from collections.abc import Iterator

from postrender.checks.names import INVALID_LABEL_KEY, INVALID_LABEL_VALUE, is_label_value, is_qualified_name
from postrender.checks.rules import check_range, get_literal, is_empty, iter_items
from postrender.yamltree import tree
lazy from postrender.checks.rules import Pod, RuleTable
lazy from postrender.checks.violations import Violation
lazy from postrender.yamltree.types import Map, Node, Path

_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
_LABEL_OPERATORS = ("DoesNotExist", "Exists", "In", "NotIn")


def _check_label_key(mapping: Node, path: Path, key: str) -> Iterator[Violation]:
    if (text := get_literal(mapping, key)) and not is_qualified_name(text):
        yield (*path, key), INVALID_LABEL_KEY


def _check_label_value(value: Node, path: Path) -> Iterator[Violation]:
    if (text := get_literal(value)) and not is_label_value(text):
        yield path, INVALID_LABEL_VALUE


def _check_tolerations(pod: Pod) -> Iterator[Violation]:
    for path, toleration in iter_items(pod.spec, "tolerations"):
        operator = get_literal(toleration, "operator", default="Equal")
        yield from _check_label_key(toleration, path, "key")
        if operator == "Exists" and get_literal(toleration, "value"):
            yield path, "`operator: Exists` takes no value; remove the value, or use Equal"
        if operator not in (None, "Exists") and is_empty(toleration, "key"):
            yield path, "a toleration without a key needs `operator: Exists`"
        if operator == "Equal":
            yield from _check_label_value(toleration.get("value"), (*path, "value"))
        if not is_empty(toleration, "tolerationSeconds") and get_literal(toleration, "effect") not in (
            None,
            "NoExecute",
        ):
            yield path, "tolerationSeconds needs `effect: NoExecute`"


def _check_expressions(selector: Node, path: Path, validates_values: bool = True) -> Iterator[Violation]:
    for subpath, expression in iter_items(selector, "matchExpressions"):
        item_path = (*path, *subpath)
        operator, values = expression.get("operator"), tree.get_list(expression, "values")
        yield from _check_label_key(expression, item_path, "key")
        if operator in ("In", "NotIn") and is_empty(expression, "values"):
            yield item_path, f"the operator {operator} needs at least one value"
        elif operator in ("Exists", "DoesNotExist") and values:
            yield item_path, f"the operator {operator} takes no values"
        elif operator in ("Gt", "Lt") and (len(values) > 1 or is_empty(expression, "values")):
            yield item_path, f"the operator {operator} needs exactly one value"
        for index, value in enumerate(values if validates_values else ()):
            yield from _check_label_value(value, (*item_path, "values", index))


def check_label_selector(selector: Node, path: Path) -> Iterator[Violation]:
    yield from _check_expressions(selector, path)
    for subpath, expression in iter_items(selector, "matchExpressions"):
        if get_literal(expression, "operator") not in (None, "", *_LABEL_OPERATORS):
            yield (*path, *subpath, "operator"), f"must be one of {', '.join(_LABEL_OPERATORS)}"


def _check_node_term(term: Node, path: Path, is_required: bool) -> Iterator[Violation]:
    yield from _check_expressions(term, path, validates_values=is_required)
    for subpath, field in iter_items(term, "matchFields"):
        if (
            get_literal(field, "key") not in (None, "metadata.name")
            or get_literal(field, "operator") not in (None, "In", "NotIn")
            or is_empty(field, "values")
            or len(tree.get_list(field, "values")) > 1
        ):
            yield (*path, *subpath), "needs the key metadata.name, the operator In or NotIn, and exactly one value"


def _check_node_affinity(pod: Pod) -> Iterator[Violation]:
    required_path = ("affinity", "nodeAffinity", _REQUIRED, "nodeSelectorTerms")
    if pod.is_complete and tree.get(pod.spec, *required_path) == []:
        yield required_path, "needs at least one term"
    for path, term in iter_items(pod.spec, *required_path):
        yield from _check_node_term(term, path, is_required=True)
    for path, term in iter_items(pod.spec, "affinity", "nodeAffinity", _PREFERRED):
        yield from check_range(term, path, ("weight",), 1, 100)
        yield from _check_node_term(term.get("preference"), (*path, "preference"), is_required=False)


def _check_pod_selection(term: Map, path: Path, pod: Pod) -> Iterator[Violation]:
    """Check the fields that a pod affinity term and a topology spread constraint have in common."""
    for key in ("labelSelector", "namespaceSelector"):
        yield from check_label_selector(term.get(key), (*path, key))
    if pod.is_complete and term.get("topologyKey") == "":
        yield (*path, "topologyKey"), "must not be empty"
    for key in ("matchLabelKeys", "mismatchLabelKeys"):
        if pod.is_complete and tree.get_list(term, key) and term.get("labelSelector") is None:
            yield (*path, key), "needs a labelSelector"


def _check_pod_affinities(pod: Pod) -> Iterator[Violation]:
    for key in ("podAffinity", "podAntiAffinity"):
        terms = list(iter_items(pod.spec, "affinity", key, _REQUIRED))
        for path, weighted_term in iter_items(pod.spec, "affinity", key, _PREFERRED):
            yield from check_range(weighted_term, path, ("weight",), 1, 100)
            terms.append(((*path, "podAffinityTerm"), tree.get_map(weighted_term, "podAffinityTerm")))
        for path, term in terms:
            yield from _check_pod_selection(term, path, pod)
            yield from _check_label_key(term, path, "topologyKey")


def _check_topology_spread(pod: Pod) -> Iterator[Violation]:
    for path, constraint in iter_items(pod.spec, "topologySpreadConstraints"):
        yield from _check_pod_selection(constraint, path, pod)
        yield from check_range(constraint, path, ("maxSkew", "minDomains"), 1)
        if constraint.get("whenUnsatisfiable") == "ScheduleAnyway" and not is_empty(constraint, "minDomains"):
            yield (*path, "minDomains"), "needs `whenUnsatisfiable: DoNotSchedule`"


def _check_scheduling_gates(pod: Pod) -> Iterator[Violation]:
    if not is_empty(pod.spec, "nodeName") and not is_empty(pod.spec, "schedulingGates"):
        yield ("nodeName",), "conflicts with schedulingGates; remove one"


RULES: RuleTable = {
    _check_scheduling_gates: ("nodeName", "schedulingGates"),
    _check_tolerations: ("tolerations",),
    _check_node_affinity: ("affinity",),
    _check_pod_affinities: ("affinity",),
    _check_topology_spread: ("topologySpreadConstraints",),
}
