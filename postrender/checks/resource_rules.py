"""The rules for the requests and limits of containers and of the pod."""

lazy from collections.abc import Iterator

from postrender.checks.formats import parse_quantity
from postrender.checks.names import is_qualified_name
from postrender.checks.rules import get_literal, is_empty, iter_items, prefix_paths
from postrender.checks.violations import is_placeholder
from postrender.manifest.pods import iter_containers
from postrender.yamltree import tree
lazy from postrender.checks.rules import Pod, RuleTable
lazy from postrender.checks.violations import Violation
lazy from postrender.yamltree.types import Map

_HUGE_PAGES = "hugepages-"
_COMPUTE_RESOURCES = ("cpu", "memory")


def _is_extended(name: str) -> bool:
    return "/" in name and "kubernetes.io/" not in name


def _exceeds(left: float | None, right: float | None) -> bool:
    """Return True if both quantities are known, and `left` is greater than `right` by more than a rounding error."""
    return left is not None and right is not None and left - right > abs(left) * 1e-12


def _get_quantity(parent: Map, part: str, name: str) -> float | None:
    return parse_quantity(tree.get(parent, "resources", part, name))


def _check_quantity(name: str, quantity: float) -> str:
    """Return the message for a `quantity` that is invalid for the resource `name`, or ""."""
    if quantity < 0:
        return "must not be negative"
    if _is_extended(name) and round(quantity, 3) % 1:
        return "must be an integer"
    page_size = name.startswith(_HUGE_PAGES) and parse_quantity(name.removeprefix(_HUGE_PAGES))
    return "must be a multiple of the page size" if page_size and round(quantity, 0) % page_size else ""


def _check_requirements(parent: Map, pod: Pod) -> Iterator[Violation]:
    """Check the `resources` of `parent`, which is a container or the spec of `pod`."""
    parts = {part: tree.get_map(parent, "resources", part) for part in ("limits", "requests")}
    for part, quantities in parts.items():
        for name in (name for name in quantities if not is_placeholder(name)):
            path, is_standard = (part, name), name in _COMPUTE_RESOURCES or name.startswith(_HUGE_PAGES)
            if not is_standard and parent is pod.spec:
                yield path, "a pod's own resources are cpu, memory and hugepages-SIZE; set this on a container"
            elif not is_standard and name != "ephemeral-storage" and not ("/" in name and is_qualified_name(name)):
                yield path, "unknown resource; use cpu, memory, ephemeral-storage, hugepages-SIZE or DOMAIN/NAME"
            elif message := _check_quantity(name, parse_quantity(quantities[name]) or 0):
                yield path, message
    # A Pod's own resources have defaults from its containers, which a template's do not have.
    is_complete = pod.is_complete and (parent is not pod.spec or pod.kind not in ("", "Pod"))
    for name in parts["requests"]:
        request, limit = parse_quantity(parts["requests"][name]), parse_quantity(parts["limits"].get(name))
        if _exceeds(request, limit):
            yield ("limits", name), "the limit is under the request; raise the one, or lower the other"
        elif (_is_extended(name) or name.startswith(_HUGE_PAGES)) and (
            _exceeds(limit, request) or (is_complete and name not in parts["limits"])
        ):
            yield ("requests", name), "this resource cannot be overcommitted; set a limit that equals the request"
    names = [*parts["limits"], *parts["requests"]]
    needs_compute = (is_complete or pod.kind == "Pod") and any(name.startswith(_HUGE_PAGES) for name in names)
    if needs_compute and not is_complete:
        containers = [container for _, _, container in iter_containers(pod.spec)]
        names += [name for item in containers for part in parts for name in tree.get_map(item, "resources", part)]
    if needs_compute and not any(name in _COMPUTE_RESOURCES or is_placeholder(name) for name in names):
        yield (), "hugepages need a request or a limit for cpu or memory"


def _check_containers(pod: Pod) -> Iterator[Violation]:
    claim_names = {get_literal(claim, "name") for _, claim in iter_items(pod.spec, "resourceClaims")}
    for field, index, container in iter_containers(pod.spec):
        yield from prefix_paths((field, index, "resources"), _check_requirements(container, pod))
        for path, claim in iter_items(container, "resources", "claims") if pod.is_complete else ():
            if None not in claim_names and get_literal(claim, "name") not in (None, *claim_names):
                yield (field, index, *path), "the pod's resourceClaims have no item with this name"


def _compute_total_request(pod: Pod, name: str) -> float:
    """Return the largest sum of the requests for the resource `name` of containers that run at the same time.

    A request defaults to the limit when a Pod is created.
    """

    def get_request(container: Map) -> float:
        request = _get_quantity(container, "requests", name)
        return (_get_quantity(container, "limits", name) if request is None else request) or 0

    running = peak = 0.0
    for field, _, container in iter_containers(pod.spec):
        peak = max(peak, running + get_request(container))
        if field == "containers" or container.get("restartPolicy") == "Always":
            running += get_request(container)
    return peak


def _check_pod_level(pod: Pod) -> Iterator[Violation]:
    if not pod.is_complete or is_empty(pod.spec, "resources"):
        return
    yield from prefix_paths(("resources",), _check_requirements(pod.spec, pod))
    if not is_empty(pod.spec, "resources", "claims"):
        yield ("resources", "claims"), "is allowed only in a container's resources"
    for name in _COMPUTE_RESOURCES:
        # A Pod's own request defaults to the total of its containers, and then must not exceed the limit.
        part = "limits" if is_empty(pod.spec, "resources", "requests", name) else "requests"
        if _exceeds(_compute_total_request(pod, name), _get_quantity(pod.spec, part, name)):
            yield ("resources", part, name), "is under the total of the containers' requests; raise it"
        for path, container in iter_items(pod.spec, "containers"):
            if _exceeds(_get_quantity(container, "limits", name), _get_quantity(pod.spec, "limits", name)):
                yield (*path, "resources", "limits", name), "is over the pod's limit; lower the one, or raise the other"


RULES: RuleTable = {
    _check_containers: ("resources", "resourceClaims"),
    _check_pod_level: ("resources", "restartPolicy"),
}
