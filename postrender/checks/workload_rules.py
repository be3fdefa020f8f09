"""The rules for the `spec` of workloads, and of the Services, budgets and autoscalers that accompany them."""

lazy from collections.abc import Iterator

from postrender.checks.rules import (
    check_range,
    check_unique,
    get_integer,
    get_literal,
    get_value,
    is_empty,
    iter_items,
    prefix_paths,
)
from postrender.checks.scheduling_rules import check_label_selector
from postrender.yamltree import tree
lazy from postrender.checks.rules import RuleTable
lazy from postrender.checks.violations import Violation
lazy from postrender.yamltree.types import Map, Node, Path

_CONTROLLER_NUMBERS = ("minReadySeconds", "replicas")
# fmt: off
_JOB_NUMBERS = (
    "activeDeadlineSeconds", "backoffLimit", "backoffLimitPerIndex", "completions", "maxFailedIndexes", "parallelism",
    "ttlSecondsAfterFinished",
)
# fmt: on
_CRON_JOB_NUMBERS = ("failedJobsHistoryLimit", "startingDeadlineSeconds", "successfulJobsHistoryLimit")
_LOAD_BALANCER_FIELDS = ("allocateLoadBalancerNodePorts", "loadBalancerClass", "loadBalancerSourceRanges")


def _get_pod_count(mapping: Node, key: str, default: int | None) -> int | None:
    """Return the integer or the percentage at `key`, `default` if `key` is absent, or None if it is neither."""
    text = get_literal(mapping, key) or ""
    is_percentage = text.endswith("%") and text[:-1].isdecimal() and len(text) < 20
    return int(text[:-1]) if is_percentage else get_integer(mapping, key, default=default)


def _check_pod_counts(mapping: Node, path: Path, keys: tuple[str, ...]) -> Iterator[Violation]:
    yield from check_range(mapping, path, keys, 0)
    for key in (key for key in keys if get_literal(mapping, key)):
        if (percentage := _get_pod_count(mapping, key, None)) is None:
            yield (*path, key), "must be an integer without quotes, or a percentage such as 25%"
        elif percentage > 100 and key != "maxSurge":
            yield (*path, key), "must be at most 100%"


def _check_controller(spec: Map) -> Iterator[Violation]:
    yield from check_range(spec, (), _CONTROLLER_NUMBERS, 0)
    yield from check_label_selector(selector := spec.get("selector"), ("selector",))
    if isinstance(selector, dict) and not any(selector.values()):
        yield ("selector",), "must not be empty"


def _check_strategy(spec: Map, key: str) -> Iterator[Violation]:
    parameters, path = tree.get(spec, key, "rollingUpdate"), (key, "rollingUpdate")
    if parameters is not None and tree.get(spec, key, "type") in ("OnDelete", "Recreate"):
        yield path, "is allowed only with `type: RollingUpdate`; remove it, or set it to null"
    else:
        yield from _check_pod_counts(parameters, path, ("maxSurge", "maxUnavailable"))


def _check_deployment(spec: Map) -> Iterator[Violation]:
    yield from _check_strategy(spec, "strategy")
    yield from check_range(spec, (), ("revisionHistoryLimit",), 0)
    parameters = tree.get(spec, "strategy", "rollingUpdate")
    if _get_pod_count(parameters, "maxSurge", 25) == 0 == _get_pod_count(parameters, "maxUnavailable", 25):
        yield ("strategy", "rollingUpdate"), "maxSurge and maxUnavailable must not both be 0"
    deadline = get_integer(spec, "progressDeadlineSeconds", default=600)
    if deadline is not None and deadline <= (get_integer(spec, "minReadySeconds") or 0):
        yield ("progressDeadlineSeconds",), "must be greater than minReadySeconds; it defaults to 600"


def _check_stateful_set(spec: Map) -> Iterator[Violation]:
    yield from _check_strategy(spec, "updateStrategy")
    path = ("updateStrategy", "rollingUpdate")
    yield from check_range(tree.get(spec, *path), path, ("partition",), 0)


def _check_daemon_set(spec: Map) -> Iterator[Violation]:
    # With OnDelete, the API server ignores the parameters.
    if get_literal(spec, "updateStrategy", "type", default="RollingUpdate") == "RollingUpdate":
        yield from _check_strategy(spec, "updateStrategy")
        parameters = tree.get(spec, *(path := ("updateStrategy", "rollingUpdate")))
        surge, unavailable = _get_pod_count(parameters, "maxSurge", 0), _get_pod_count(parameters, "maxUnavailable", 1)
        if surge is not None and unavailable is not None and bool(surge) == bool(unavailable):
            yield path, "exactly one of maxSurge (default 0) and maxUnavailable (default 1) must be 0"


def _check_job(spec: Map) -> Iterator[Violation]:
    yield from check_range(spec, (), _JOB_NUMBERS, 0)
    mode = get_literal(spec, "completionMode", default="NonIndexed")
    # `completions` defaults to 1 only if `parallelism` is absent too.
    if mode == "Indexed" and is_empty(spec, "completions") and not is_empty(spec, "parallelism"):
        yield ("completionMode",), "Indexed needs `completions`"
    for key in ("backoffLimitPerIndex", "maxFailedIndexes", "successPolicy") if mode == "NonIndexed" else ():
        if not is_empty(spec, key):
            yield (key,), "needs `completionMode: Indexed`"
    if not is_empty(spec, "maxFailedIndexes") and is_empty(spec, "backoffLimitPerIndex"):
        yield ("maxFailedIndexes",), "needs backoffLimitPerIndex"
    if not is_empty(spec, "podFailurePolicy"):
        yield from _check_failure_policy(spec)


def _check_failure_policy(spec: Map) -> Iterator[Violation]:
    pod_spec = tree.get_map(spec, "template", "spec")
    if pod_spec.get("restartPolicy") == "OnFailure":
        yield ("podFailurePolicy",), "needs `restartPolicy: Never` in the pod spec"
    if spec.get("podReplacementPolicy") == "TerminatingOrFailed":
        yield ("podReplacementPolicy",), "must be Failed, as the Job has a podFailurePolicy"
    names = {
        get_literal(item, "name") for key in ("containers", "initContainers") for _, item in iter_items(pod_spec, key)
    }
    for path, rule in iter_items(spec, "podFailurePolicy", "rules"):
        if is_empty(rule, "onExitCodes") == is_empty(rule, "onPodConditions"):
            yield path, "needs exactly one of onExitCodes, onPodConditions"
        if None not in names and get_literal(rule, "onExitCodes", "containerName") not in (None, "", *names):
            yield (*path, "onExitCodes", "containerName"), "the pod has no container with this name"


def _check_cron_job(spec: Map) -> Iterator[Violation]:
    yield from check_range(spec, (), _CRON_JOB_NUMBERS, 0)
    schedule = get_literal(spec, "schedule")
    if schedule and "TZ" in schedule:
        # The API server accepts this in an update of a CronJob that has it already.
        if not is_empty(spec, "timeZone"):
            yield ("schedule",), "TZ or CRON_TZ conflicts with timeZone; remove it from the schedule"
    elif schedule and not schedule.startswith("@") and len(schedule.split()) != 5:
        yield ("schedule",), "must have five fields, or be a descriptor such as @daily"
    job_spec, path = tree.get_map(spec, "jobTemplate", "spec"), ("jobTemplate", "spec")
    if not is_empty(job_spec, "selector") or get_value(job_spec, "manualSelector") is True:
        yield path, "selector and manualSelector are not allowed in a CronJob; remove them"
    yield from prefix_paths(path, _check_job(job_spec))


def _check_service(spec: Map) -> Iterator[Violation]:
    service_type, ports = get_literal(spec, "type", default="ClusterIP"), list(iter_items(spec, "ports"))
    if service_type in ("LoadBalancer", "NodePort") and spec.get("clusterIP") == "None":
        yield ("clusterIP",), f"None is not allowed in a {service_type} Service; remove it"
    for key in _LOAD_BALANCER_FIELDS if service_type in ("ClusterIP", "ExternalName", "NodePort") else ():
        if not is_empty(spec, key):
            yield (key,), "needs `type: LoadBalancer`; remove it, or set it to null"
    if service_type == "ClusterIP" and get_literal(spec, "externalTrafficPolicy") and is_empty(spec, "externalIPs"):
        yield ("externalTrafficPolicy",), "is not allowed in a ClusterIP Service without externalIPs; remove it"
    names = (((*path, "name"), get_literal(port, "name")) for path, port in ports)
    yield from check_unique(names, "another port of the Service has this name; rename one")
    for path, port in ports:
        yield from check_range(port, path, ("port",), 1, 65535)
        if len(ports) > 1 and is_empty(port, "name"):
            yield path, "needs a name, as the Service has several ports"
        if service_type == "ClusterIP" and get_integer(port, "nodePort"):
            yield (*path, "nodePort"), "is not allowed in a ClusterIP Service; remove it, or set it to null"


def _check_disruption_budget(spec: Map) -> Iterator[Violation]:
    yield from _check_pod_counts(spec, (), ("maxUnavailable", "minAvailable"))
    if not is_empty(spec, "maxUnavailable") and not is_empty(spec, "minAvailable"):
        yield (), "maxUnavailable and minAvailable are mutually exclusive; remove one, or set it to null"


def _check_autoscaler(spec: Map) -> Iterator[Violation]:
    minimum, maximum = get_integer(spec, "minReplicas", default=1), get_integer(spec, "maxReplicas")
    if maximum is not None and maximum < max(minimum or 1, 1):
        yield ("maxReplicas",), "must be at least 1 and at least minReplicas"


_CONTROLLER_RULES: RuleTable = {_check_controller: ("selector", *_CONTROLLER_NUMBERS)}
_DEPLOYMENT_KEYS = ("minReadySeconds", "progressDeadlineSeconds", "revisionHistoryLimit", "strategy")
RULES_BY_TYPE: dict[tuple[str, str], RuleTable] = {
    ("apps", "DaemonSet"): {**_CONTROLLER_RULES, _check_daemon_set: ("updateStrategy",)},
    ("apps", "Deployment"): {**_CONTROLLER_RULES, _check_deployment: _DEPLOYMENT_KEYS},
    ("apps", "ReplicaSet"): _CONTROLLER_RULES,
    ("apps", "StatefulSet"): {**_CONTROLLER_RULES, _check_stateful_set: ("updateStrategy",)},
    ("batch", "CronJob"): {_check_cron_job: ()},
    ("batch", "Job"): {_check_job: ()},
    ("", "Service"): {_check_service: ()},
    ("policy", "PodDisruptionBudget"): {_check_disruption_budget: ()},
    ("autoscaling", "HorizontalPodAutoscaler"): {_check_autoscaler: ()},
}
"""The rules for `spec`, by API group and kind."""
