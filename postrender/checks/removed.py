"""The validator for pods that still reference a ConfigMap, a Secret or a ServiceAccount that the config removed."""

lazy from collections.abc import Callable, Iterator

from postrender.checks.violations import add_item_keys, report_violation
from postrender.manifest.pods import find_config_references, find_pod_specs
from postrender.yamltree import tree
lazy from postrender.checks.validation import ValidationInput
lazy from postrender.core.diagnostics import Diagnostic
lazy from postrender.core.origin import Origin
lazy from postrender.manifest.resource import Resource
lazy from postrender.yamltree.types import Map, Path

_REFERENCED_KINDS = ("ConfigMap", "Secret", "ServiceAccount")
# The paths under `spec` at which common operators take the name of the object that they create.
_TARGET_NAME_PATHS = (("target", "name"), ("secretName",), ("destination", "name"), ("template", "metadata", "name"))

type _KindAndName = tuple[str, str]


def validate(validation_input: ValidationInput) -> Iterator[Diagnostic]:
    removals: dict[_KindAndName, list[tuple[Resource, Origin]]] = {}
    for resource, origin in validation_input.removed:
        if resource.kind in _REFERENCED_KINDS and not resource.id.group and resource.id.name != "default":
            for name in {resource_id.name for resource_id in resource.ids}:
                removals.setdefault((resource.kind, name), []).append((resource, origin))
    if not removals:
        return

    def may_contain_removed_name(text: str) -> bool:
        return any(tree.may_contain(text, name) for _, name in removals)

    providers: dict[_KindAndName, list[Resource]] = {}
    for resource in validation_input.resources:
        for key in _list_provided_objects(resource):
            providers.setdefault(key, []).append(resource)
    for workload in validation_input.resources:
        text = tree.get_source_text(workload.root, "spec") if workload.kind != "CustomResourceDefinition" else ""
        if text is not None and not may_contain_removed_name(text):
            continue
        shares_namespace = workload.id.may_share_namespace
        for kind, name, path in _find_required_references(workload.root, may_contain_removed_name):
            causes = [origin for item, origin in removals.get((kind, name), ()) if shares_namespace(item.id)]
            if causes and not any(shares_namespace(provider.id) for provider in providers.get((kind, name), ())):
                # Users remove a chart's Secret to supply their own, from a store that is not visible here.
                remedy = "the pod will wait until one is made" if kind == "Secret" else "keep that, or remove its use"
                message = f"it needs the {kind} {name}, which this entry removes; {remedy}"
                violation = (add_item_keys(workload.root, path), message)
                yield from report_violation(causes[0], workload, violation, "warning" if kind == "Secret" else "error")


def _list_provided_objects(resource: Resource) -> list[_KindAndName]:
    """Return the objects that `resource` is or may create, as an ExternalSecret or a Certificate creates a Secret."""
    if "." not in resource.id.group or resource.id.group.endswith(".k8s.io"):
        return [(resource.kind, resource.id.name)]
    names = [tree.get_text(resource.root, "spec", *path) for path in _TARGET_NAME_PATHS]
    if any(word in resource.kind for word in ("Secret", "Bundle", "Password", "Item")):
        names.append(resource.id.name)
    return [(kind, name) for name in names if name for kind in ("ConfigMap", "Secret")]


def _find_required_references(root: Map, text_filter: Callable[[str], bool]) -> Iterator[tuple[str, str, Path]]:
    """Yield the kind, name and path of each reference in the pod specs of `root` that is not optional."""
    for path, spec in find_pod_specs(root):
        for kind, name, subpath, is_optional in find_config_references(spec, text_filter):
            if not is_optional:
                yield kind, name, (*path, *subpath)
        field = "serviceAccountName" if spec.get("serviceAccountName") else "serviceAccount"
        yield "ServiceAccount", tree.get_text(spec, field), (*path, field)
