"""The validator for the API server's rules beyond the schema: unions, ranges and constraints between fields."""

from functools import lru_cache, partial
lazy from collections import Counter
lazy from collections.abc import Callable, Iterable, Iterator, Set

from postrender.checks.violations import (
    add_item_keys,
    collect_diagnostics,
    get_modified_keys,
    has_only_metadata_changes,
)
from postrender.manifest.pods import CONTAINER_LISTS, POD_SPECS, find_pod_specs, is_complete_pod, iter_containers
from postrender.yamltree import tree
lazy from postrender.checks import container_rules, pod_rules, resource_rules, scheduling_rules, security_rules
lazy from postrender.checks.rules import Pod, Rule, RuleTable, prefix_paths
lazy from postrender.checks.validation import ValidationInput
lazy from postrender.checks.violations import Violation
lazy from postrender.checks.workload_rules import RULES_BY_TYPE
lazy from postrender.core.diagnostics import Diagnostic
lazy from postrender.yamltree.paths import ItemKey
lazy from postrender.yamltree.types import Map, Path

# No rule reads these keys of a pod, so a config that changes only these does not import the rules.
_UNCHECKED_KEYS = frozenset(("image", "imagePullPolicy", "imagePullSecrets", "labels"))


def validate(validation_input: ValidationInput) -> Iterator[Diagnostic]:
    return collect_diagnostics(validation_input, _find_violations)


def _find_violations(baseline: Map, root: Map) -> Iterator[Violation]:
    if has_only_metadata_changes(baseline, root) and root.get("kind") != "Pod":
        return
    yield from _find_new_violations(baseline, root, ("spec",), _check_spec, _get_changed_spec_keys(baseline, root))
    for path, _ in find_pod_specs(root):
        changed_keys = _get_changed_pod_keys(baseline, root, path)
        env_ids = _get_env_ids(baseline, path) & _get_env_ids(root, path) if "env" in changed_keys else set()
        yield from _find_new_violations(baseline, root, path, partial(_check_pod, env_ids), changed_keys)


def _get_env_ids(root: Map, path: Path) -> set[int]:
    containers = iter_containers(tree.get_path(root, path))
    return {id(item) for _, _, container in containers for item in tree.get_list(container, "env")}


def _get_changed_spec_keys(baseline: Map, root: Map) -> set[str]:
    if "." in _get_type(root)[0]:
        return set()
    spec = tree.get_map(root, "spec")
    keys = get_modified_keys(tree.get_map(baseline, "spec"), spec)
    return keys if "podFailurePolicy" in spec else keys - {"template"}


def _get_changed_pod_keys(baseline: Map, root: Map, path: Path) -> set[str]:
    """Return the keys that changed in the pod spec at `path`, in the pod's metadata or in any of its containers."""
    old, new = tree.get_map(tree.get_path(baseline, path[:-1])), tree.get_path(root, path[:-1])
    old_spec, new_spec = tree.get_map(old, "spec"), new["spec"]
    keys = get_modified_keys(old_spec, new_spec)
    if "metadata" in get_modified_keys(old, new):
        keys |= get_modified_keys(tree.get_map(old, "metadata"), tree.get_map(new, "metadata"))
    for field, index, container in iter_containers(new_spec) if not keys.isdisjoint(CONTAINER_LISTS) else ():
        keys |= get_modified_keys(tree.get_map(tree.get_path(old_spec, (field, index))), container)
    # The keys of the containers describe a list's change completely, unless an item was added or removed.
    for field in keys.intersection(CONTAINER_LISTS):
        if len(tree.get_list(old_spec, field)) == len(tree.get_list(new_spec, field)):
            keys.remove(field)
    return keys - _UNCHECKED_KEYS


def _get_type(root: Map) -> tuple[str, str]:
    return tree.get_text(root, "apiVersion").rpartition("/")[0], tree.get_text(root, "kind")


def _select_rules(table: RuleTable, changed_keys: Set[str]) -> list[Rule]:
    return [rule for rule, keys in table.items() if not keys or not changed_keys.isdisjoint(keys)]


@lru_cache(maxsize=256)
def _select_pod_rules(changed_keys: frozenset[str]) -> tuple[list[Rule], list[Rule]]:
    """Return the rules for a pod, and those for each of its containers, that read one of `changed_keys`."""
    table = pod_rules.RULES | resource_rules.RULES | scheduling_rules.RULES | security_rules.RULES
    return _select_rules(table, changed_keys), _select_rules(container_rules.RULES, changed_keys)


def _check_spec(root: Map, path: Path, changed_keys: set[str]) -> Iterator[Violation]:
    for rule in _select_rules(RULES_BY_TYPE.get(_get_type(root), {}), changed_keys):
        yield from prefix_paths(path, rule(tree.get_map(tree.get_path(root, path))))


def _check_pod(unchanged_env_ids: set[int], root: Map, path: Path, changed_keys: set[str]) -> Iterator[Violation]:
    if not isinstance(spec := tree.get_path(root, path), dict):
        return
    group, kind = _get_type(root)
    is_built_in = POD_SPECS.get(kind) == path and "." not in group
    metadata = tree.get_map(tree.get_path(root, path[:-1]), "metadata")
    claim_templates = tree.get_list(tree.get_path(root, path[:-2]), "volumeClaimTemplates")
    pod_kind = kind if is_built_in else ""
    pod = Pod(spec, metadata, pod_kind, is_complete_pod(root, path), claim_templates, unchanged_env_ids)
    selected_pod_rules, selected_container_rules = _select_pod_rules(frozenset(changed_keys))
    for pod_rule in selected_pod_rules:
        yield from prefix_paths(path, pod_rule(pod))
    for container_rule in selected_container_rules:
        for field, index, container in iter_containers(spec):
            yield from prefix_paths((*path, field, index), container_rule(container, pod))


def _find_new_violations(
    baseline: Map,
    root: Map,
    path: Path,
    check: Callable[[Map, Path, set[str]], Iterable[Violation]],
    changed_keys: set[str],
) -> list[Violation]:
    """Return the results of `check` at `path` in `root`, without those for `baseline`, even if their items moved."""
    if not changed_keys or not (violations := list(check(root, path, changed_keys))):
        return []
    new = [(add_item_keys(root, location), message) for location, message in violations]
    old = [(add_item_keys(baseline, location), message) for location, message in check(baseline, path, changed_keys)]
    added = Counter(map(_remove_items, new)) - Counter(map(_remove_items, old))
    old_set = set(old)
    return [violation for violation in new if _remove_items(violation) in added and violation not in old_set]


def _remove_items(violation: Violation) -> Violation:
    path, message = violation
    return tuple(part for part in path if not isinstance(part, (int, ItemKey))), message
