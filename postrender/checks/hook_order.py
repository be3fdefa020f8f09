"""The validator for a Helm hook that the config makes depend on an object that Helm creates after the hook.

Helm runs the `pre-` hooks, creates the release's other objects, and runs the `post-` hooks. It orders the hooks of
one event by weight, name and kind, and waits for each Job and Pod to finish.
"""

lazy from collections.abc import Iterable, Iterator

from postrender.checks.rules import iter_items
from postrender.checks.violations import add_item_keys, report_violation
from postrender.manifest.pods import POD_SPECS, find_config_references, iter_containers
from postrender.manifest.resource import HELM_FILENAME, Resource
from postrender.yamltree import tree
lazy from postrender.checks.validation import ValidationInput
lazy from postrender.core.diagnostics import Diagnostic, Level
lazy from postrender.core.origin import Origin
lazy from postrender.yamltree.types import Map, Path

_AWAITED_TYPES = (("batch", "Job"), ("", "Pod"))
_DEPENDENCY_KINDS = ("ConfigMap", "PersistentVolumeClaim", "Secret", "ServiceAccount")
_OPERATIONS = ("install", "upgrade")
_PRE_HOOK, _ORDINARY, _POST_HOOK, _NEVER = range(4)


class _LateDependency:
    """A reference at `path` in `hook` to `provider`, which Helm creates after `hook` in `operation`."""

    def __init__(self, hook: Resource, path: Path, provider: Resource, operation: str) -> None:
        self.hook = hook
        self.path = path
        self.provider = provider
        self.operation = operation
        self.key = (id(hook.original), provider.kind, Resource(provider.original).id.name, operation)
        """An identity that is the same before and after the config."""


def validate(validation_input: ValidationInput) -> Iterator[Diagnostic]:
    if not (dependencies := list(_find_late_dependencies(validation_input.resources))):
        return
    all_resources = [*validation_input.resources, *(resource for resource, _ in validation_input.removed)]
    inputs = [Resource(resource.original) for resource in all_resources if not resource.added_by]
    is_helm_4 = any(HELM_FILENAME in resource.annotations for resource in inputs)
    # Helm 3 passes no hooks to a post-renderer, and treats all of its output as ordinary objects.
    if not is_helm_4 and not any(resource.is_hook for resource in inputs):
        return
    # A chart may have an object twice, as a hook and as an ordinary object, and the config may remove the hook.
    removals = {(resource.kind, resource.id.name): origin for resource, origin in validation_input.removed}
    reported = {dependency.key for dependency in _find_late_dependencies(inputs)}
    for dependency in dependencies:
        # An upgrade finds the chart's own objects in the cluster.
        if dependency.key in reported or (dependency.operation == "upgrade" and not dependency.provider.added_by):
            continue
        reported.add(dependency.key)
        if origin := _find_cause(dependency) or removals.get((dependency.provider.kind, dependency.provider.id.name)):
            yield from _report_dependency(dependency, origin, is_helm_4)


def _report_dependency(dependency: _LateDependency, origin: Origin, is_helm_4: bool) -> Iterator[Diagnostic]:
    hook, provider, operation = dependency.hook, dependency.provider, dependency.operation
    # The kubelet tries the pull without a missing pull secret, and a tool other than Helm may ignore hooks.
    is_required = "imagePullSecrets" not in dependency.path
    level: Level = "error" if is_helm_4 and is_required and operation == "install" else "warning"
    occasion = "an install" if operation == "install" else "the upgrade that adds it"
    message = (
        f"this hook {'needs' if is_required else 'pulls with'} the {provider.kind} {provider.id.name}, which does "
        f"not exist yet when Helm runs the hook in {occasion}; annotate that object with helm.sh/hook: "
        "pre-install,pre-upgrade and a lower helm.sh/hook-weight, or keep the entry off the hook"
    )
    yield from report_violation(origin, hook, (add_item_keys(hook.root, dependency.path), message), level)


def _find_late_dependencies(resources: Iterable[Resource]) -> Iterator[_LateDependency]:
    providers: dict[tuple[str, str], list[Resource]] = {}
    hooks = []
    for resource in resources:
        if resource.kind in _DEPENDENCY_KINDS and not resource.id.group:
            providers.setdefault((resource.kind, resource.id.name), []).append(resource)
        elif (resource.id.group, resource.kind) in _AWAITED_TYPES and resource.is_hook:
            hooks.append(resource)
    for hook in hooks:
        for kind, name, path in _find_references(hook.root):
            candidates = [item for item in providers.get((kind, name), ()) if hook.id.may_share_namespace(item.id)]
            for operation in _OPERATIONS if candidates else ():
                position = _get_position(hook, operation)
                if position[0] != _NEVER and all(_get_position(item, operation) > position for item in candidates):
                    yield _LateDependency(hook, path, candidates[0], operation)
                    break


def _get_position(resource: Resource, operation: str) -> tuple[int, int, str]:
    """Return the sort key of `resource` in `operation`. With equal keys, Helm creates Jobs and Pods last."""
    if not resource.is_hook:
        return _ORDINARY, 0, ""
    events = [event.strip() for event in tree.get_text(resource.annotations, "helm.sh/hook").lower().split(",")]
    phase = _PRE_HOOK if f"pre-{operation}" in events else _POST_HOOK if f"post-{operation}" in events else _NEVER
    try:
        weight = int(tree.get_text(resource.annotations, "helm.sh/hook-weight"))
    except ValueError:
        weight = 0
    return phase, weight, resource.id.name


def _find_references(root: Map) -> Iterator[tuple[str, str, Path]]:
    """Yield the kind, name and path of each object that the pod of the Job or Pod `root` needs in order to start."""
    path = POD_SPECS.get(tree.get_text(root, "kind"), ())
    spec = tree.get_map(root, *path)
    mounted = {
        tree.get_text(mount, "name")
        for _, _, container in iter_containers(spec)
        for _, mount in iter_items(container, "volumeMounts")
    }
    for kind, name, subpath, is_optional in find_config_references(spec):
        # The kubelet skips a volume that no container mounts.
        is_used = subpath[0] != "volumes" or tree.get_text(tree.get_path(spec, subpath[:2]), "name") in mounted
        if is_used and not is_optional:
            yield kind, name, (*path, *subpath)
    for subpath, volume in iter_items(spec, "volumes"):
        yield "PersistentVolumeClaim", tree.get_text(volume, "persistentVolumeClaim", "claimName"), (*path, *subpath)
    field = "serviceAccountName" if spec.get("serviceAccountName") else "serviceAccount"
    if (account := tree.get_text(spec, field)) != "default":
        yield "ServiceAccount", account, (*path, field)
    for subpath, secret in iter_items(spec, "imagePullSecrets"):
        yield "Secret", tree.get_text(secret, "name"), (*path, *subpath)


def _find_cause(dependency: _LateDependency) -> Origin | None:
    """Return the entry that added the reference, or else the provider, or else that last changed the order."""
    hook, provider = dependency.hook, dependency.provider
    targets = {(provider.kind, resource_id.name) for resource_id in provider.ids}
    states = [(hook.added_by, hook.original), *hook.history]
    references = (origin for origin, root in states if any(item[:2] in targets for item in _find_references(root)))
    return next(references, None) or provider.added_by or _find_reordering_entry(dependency)


def _find_reordering_entry(dependency: _LateDependency) -> Origin | None:
    for resource in (dependency.provider, dependency.hook):
        position = _get_position(resource, dependency.operation)
        cause = None
        for origin, root in reversed([(None, resource.original), *resource.history]):
            if _get_position(Resource(root), dependency.operation) != position:
                return cause
            cause = origin
    return None
