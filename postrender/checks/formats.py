"""The formats of names, labels and quantities, as in k8s.io/apimachinery's pkg/util/validation and pkg/api/resource."""

import re
from functools import lru_cache
lazy from collections.abc import Iterator

from postrender.checks import names
from postrender.checks.violations import is_placeholder
from postrender.yamltree import tree
from postrender.yamltree.scalars import get_scalar_value
lazy from postrender.checks.violations import Violation
lazy from postrender.core.kube_version import KubeVersion
lazy from postrender.yamltree.types import Map, Node, Path

_BINARY_MULTIPLIERS = {"Ki": 2**10, "Mi": 2**20, "Gi": 2**30, "Ti": 2**40, "Pi": 2**50, "Ei": 2**60}
_DECIMAL_EXPONENTS = {"n": -9, "u": -6, "m": -3, "": 0, "k": 3, "M": 6, "G": 9, "T": 12, "P": 15, "E": 18}
# Names in these groups and of these kinds are unrestricted, or follow other rules.
_EXEMPT_GROUPS = ("rbac.authorization.k8s.io", "certificates.k8s.io", "apiregistration.k8s.io")
_EXEMPT_KINDS = ("CSIDriver", "Event", "IPAddress", "PodDisruptionBudget")
_DNS_LABEL_TYPES = ("core.v1.Container", "core.v1.Volume", "core.v1.ServicePort")
_LABEL_MAPS = {
    ("meta.v1.ObjectMeta", "labels"),
    ("meta.v1.LabelSelector", "matchLabels"),
    ("core.v1.PodSpec", "nodeSelector"),
    ("core.v1.ServiceSpec", "selector"),
}
_DATA_MAPS = {
    (f"core.v1.{kind}", field) for kind in ("ConfigMap", "Secret") for field in ("binaryData", "data", "stringData")
}
FORMATTED_FIELDS = frozenset(("annotations", "name", "namespace", *(key for _, key in _LABEL_MAPS | _DATA_MAPS)))
"""The names of the fields that `check_field_format` has a rule for."""


def parse_quantity(node: Node) -> float | None:
    """Return the numeric value of `node`, or None if `node` is not a quantity."""
    if isinstance(number := get_scalar_value(node), (int, float)):
        return number
    return _parse_quantity_text(tree.get_text(node).strip())


@lru_cache(maxsize=256)
def _parse_quantity_text(text: str) -> float | None:
    sign = text[0] if text.startswith(("+", "-")) else ""
    suffix = text.removeprefix(sign).lstrip("0123456789.")
    digits = text.removeprefix(sign).removesuffix(suffix)
    if not text or digits.count(".") > 1:
        return None
    mantissa = sign + digits if digits.strip(".") else "0"
    if suffix in _BINARY_MULTIPLIERS:
        return float(mantissa) * _BINARY_MULTIPLIERS[suffix]
    if suffix in _DECIMAL_EXPONENTS:
        return float(f"{mantissa}e{_DECIMAL_EXPONENTS[suffix]}")
    return float(mantissa + suffix) if re.fullmatch(r"[eE][-+]?[0-9]{1,3}", suffix) else None


def check_value_format(node: Node, schema: Map) -> str:
    """Return the message for a scalar `node` that does not have the `format` of `schema`, or "" if `node` is valid."""
    value_format, value = schema.get("format"), get_scalar_value(node)
    if value_format == "quantity" and parse_quantity(node) is None:
        return "is not a quantity; write a number with a unit such as m, Mi or Gi"
    if value_format == "byte" and isinstance(value, str):
        text = value.replace("\n", "").replace("\r", "")
        if len(text) % 4 or not re.fullmatch(r"[A-Za-z0-9+/]*={0,2}", text):
            return "is not base64; encode it or, in a Secret, use stringData"
    return ""


def check_field_format(
    parent_type: str, old: Node, new: Node, path: Path, root: Map, kube_version: KubeVersion | None
) -> Iterator[Violation]:
    """Yield the format violations of `new`, the field at `path` whose parent has the built-in type `parent_type`."""
    key = path[-1]
    if isinstance(new, dict):
        is_labels = (parent_type, key) in _LABEL_MAPS
        if is_labels or (parent_type, key) == ("meta.v1.ObjectMeta", "annotations") or (parent_type, key) in _DATA_MAPS:
            yield from _check_map_entries(
                tree.get_map(old), new, path, is_labels, is_data=(parent_type, key) in _DATA_MAPS
            )
    elif (
        key in ("name", "namespace")
        and _is_new_text(old, new)
        and (rule := _find_violated_name_rule(parent_type, path, new, root, kube_version))
    ):
        yield path, f"is not a valid {key}; use {rule}"


def _is_new_text(old: Node, new: Node) -> bool:
    return isinstance(new, str) and new not in ("", old) and not is_placeholder(new)


def _find_violated_name_rule(
    parent_type: str, path: Path, name: str, root: Map, kube_version: KubeVersion | None
) -> str:
    """Return the description of the naming rule that `name` violates, or "" if `name` is valid."""
    if parent_type == "core.v1.ContainerPort":
        return "" if names.is_port_name(name) else names.PORT_NAME_RULE
    if len(path) > 2 and parent_type not in _DNS_LABEL_TYPES:
        return ""
    kind, group = root.get("kind"), tree.get_text(root, "apiVersion").rpartition("/")[0]
    is_dns_label = parent_type in _DNS_LABEL_TYPES or path == ("metadata", "namespace")
    if path == ("metadata", "name") and not group and kind in ("Namespace", "Service"):
        if kind == "Service" and name[0].isdigit() and kube_version and kube_version < (1, 36):
            return "a letter first, as Kubernetes before 1.36 requires"
        is_dns_label = True
    if is_dns_label:
        return "" if names.is_dns_label(name) else names.DNS_LABEL_RULE
    if (
        path != ("metadata", "name")
        or group in _EXEMPT_GROUPS
        or group.endswith(".openshift.io")
        or kind in _EXEMPT_KINDS
    ):
        return ""
    if (group, kind) == ("batch", "CronJob") and len(name) > 52:
        return "at most 52 characters"
    return "" if names.is_subdomain(name) else names.SUBDOMAIN_RULE


def _check_map_entries(old: Map, new: Map, path: Path, is_labels: bool, is_data: bool) -> Iterator[Violation]:
    for key in tree.get_changed_keys(old, new):
        if key not in old and not is_placeholder(key):
            if is_data and (not key or len(key) > 253 or key.lower().strip(names.ALPHANUMERIC + "-_.")):
                yield (*path, key), "is not a valid key; use at most 253 letters, digits, '-', '_' and '.'"
            elif not is_data and not names.is_qualified_name(key if is_labels else key.lower()):
                yield (*path, key), names.INVALID_LABEL_KEY
        if is_labels and _is_new_text(old.get(key), new[key]) and not names.is_label_value(new[key]):
            yield (*path, key), names.INVALID_LABEL_VALUE
