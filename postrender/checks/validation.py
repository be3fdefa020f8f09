"""Validation of any set of resources, with no build, plan or settings.

Each validator is a module with `validate(validation_input) -> Iterable[Diagnostic]` and a row in `_VALIDATORS`.
"""

lazy from collections.abc import Callable, Iterable, Iterator, Sequence

from postrender.checks import DiagnosticGroup
from postrender.manifest.pods import is_custom_resource
lazy from postrender.checks import CheckInput
lazy from postrender.checks.builtin_schemas import VERSIONS
lazy from postrender.core.diagnostics import Diagnostic
lazy from postrender.core.kube_version import KubeVersion, format_kube_version, parse_kube_version
lazy from postrender.core.origin import Origin
lazy from postrender.manifest.resource import Resource
lazy from postrender.yamltree.types import Map

type SchemaFinder = Callable[[str, str], Map]
"""A function from an API version and a kind to their OpenAPI schema, or to {}."""

_REMEDY = "To skip validation, as for a newer field, set `validate: false` on the entry or pass --no-validate."


class ValidationInput:
    """The arguments of `validate_resources`, as each validator receives them."""

    def __init__(
        self,
        resources: Sequence[Resource],
        changed_only: bool,
        removed: Sequence[tuple[Resource, Origin]],
        list_crds: Callable[[], Iterable[Resource]],
        kube_version: KubeVersion | None = None,
        find_schema: SchemaFinder | None = None,
    ) -> None:
        self.resources = resources
        self.changed_only = changed_only
        self.removed = removed
        self.list_crds = list_crds
        self.find_schema = find_schema
        self.kube_version = kube_version
        """The selected Kubernetes version, or None if what any covered version accepts is valid."""
        self.selected_resources: list[Resource] = [
            resource
            for resource in resources
            if not changed_only or resource.root is not resource.original or not resource.document
        ]
        """The resources to validate: all, or with `changed_only` those that were changed or generated."""
        self.baselines = [_get_baseline(resource) if changed_only else {} for resource in self.selected_resources]
        """For each selected resource, the tree whose violations are not reported."""


def _get_baseline(resource: Resource) -> Map:
    old, new = resource.original, resource.root
    # A new type gives the unchanged fields a new meaning, so they are validated too.
    has_same_type = old.get("kind") == new.get("kind") and old.get("apiVersion") == new.get("apiVersion")
    return old if resource.document and has_same_type else {}


def _is_awaited_hook(resource: Resource) -> bool:
    return resource.kind in ("Job", "Pod") and resource.is_hook


# Each validator's module, and the condition under which that module is imported and run.
_VALIDATORS: dict[str, Callable[[ValidationInput], object]] = {
    "fields": lambda run: run.selected_resources,
    "containers": lambda run: run.selected_resources,
    "cross_field": lambda run: run.selected_resources,
    "operator_pods": lambda run: any(is_custom_resource(item.root) for item in run.selected_resources),
    "selectors": lambda run: run.selected_resources,
    "removed": lambda run: run.removed,
    "hook_order": lambda run: (
        run.changed_only and (run.selected_resources or run.removed) and any(map(_is_awaited_hook, run.resources))
    ),
}
_RELATION_VALIDATORS = ("removed", "hook_order")


def validate_resources(
    resources: Iterable[Resource],
    *,
    changed_only: bool = False,
    removed: Sequence[tuple[Resource, Origin]] = (),
    list_crds: Callable[[], Iterable[Resource]] = tuple,
    kube_version: str = "",
    find_schema: SchemaFinder | None = None,
    names: Iterable[str] = _VALIDATORS,
) -> list[Diagnostic]:
    """Return the errors and warnings for `resources`, without raising or printing them.

    `changed_only` omits the violations that a resource already had when it was read. `removed` has the deleted
    resources, each with the entry that deleted it. `list_crds` supplies CRDs in addition to those in `resources`,
    and is called only when a custom resource needs a schema. `kube_version` is the value of --kube-version.
    `find_schema` replaces the search for CRDs. `names` selects the validators.
    """
    version = parse_kube_version(kube_version) if kube_version else None
    validation_input = ValidationInput(list(resources), changed_only, removed, list_crds, version, find_schema)
    return [
        diagnostic
        for name in names
        if _VALIDATORS[name](validation_input)
        for diagnostic in __import__(f"postrender.checks.{name}", fromlist=["validate"]).validate(validation_input)
    ]


def check_kube_version(kube_version: str) -> Iterator[Diagnostic]:
    """Yield a warning if `kube_version`, the value of --kube-version, has no built-in schemas."""
    if kube_version and (version := parse_kube_version(kube_version)) not in VERSIONS:
        nearest_version = format_kube_version(VERSIONS[0] if version < VERSIONS[0] else VERSIONS[-1])
        message = f"there are no schemas for Kubernetes {format_kube_version(version)}, so {nearest_version} is checked"
        yield Diagnostic("warning", "invalid-config", message)


def check(check_input: CheckInput) -> Iterator[Diagnostic | DiagnosticGroup]:
    """Validate what the configs of `check_input` changed."""
    objects, kube_version = check_input.settings.objects, check_input.settings.kube_version
    yield from check_kube_version(kube_version)
    diagnostics = validate_resources(
        check_input.resources,
        changed_only=True,
        removed=check_input.context.edits.removed,
        list_crds=objects.list_crds if objects else tuple,
        kube_version=kube_version,
        names=_RELATION_VALIDATORS if check_input.settings.defers_validation else _VALIDATORS,
    )
    yield from (diagnostic for diagnostic in diagnostics if diagnostic.level == "warning")
    if errors := [diagnostic for diagnostic in diagnostics if diagnostic.level == "error"]:
        yield DiagnosticGroup(errors, [*map(str, errors), _REMEDY])
