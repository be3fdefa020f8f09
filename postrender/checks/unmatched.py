"""The check for config entries that matched nothing, with the closest matches for each entry."""

from collections.abc import Iterable, Iterator
from difflib import SequenceMatcher

from postrender.checks import CheckInput, DiagnosticGroup
from postrender.core.diagnostics import Diagnostic, Level
from postrender.core.errors import emit_warning, find_closest_matches
from postrender.core.origin import Origin
from postrender.kustomize.match_tracker import MismatchMessage
from postrender.manifest.resource import HELM_FILENAME, Resource
from postrender.match.selector import NO_TEMPLATE_PATHS, describe_target, is_missing_template_paths
from postrender.yamltree import tree
from postrender.yamltree.types import Map
lazy from postrender.kustomize.match_tracker import UnmatchedEntry

_MAX_EXPLAINED_ENTRIES = 20
_MAX_CANDIDATES = 1000
_REMEDY = "Correct each entry, set `optional: true` on it, or pass --allow-unmatched."
# The kinds that hooks commonly have. "" stands for a target with no kind.
_HOOK_KINDS = (
    *("", "Job", "Pod", "ConfigMap", "Secret", "ServiceAccount"),
    *("Role", "RoleBinding", "ClusterRole", "ClusterRoleBinding"),
)


def check(check_input: CheckInput) -> Iterator[Diagnostic | DiagnosticGroup]:
    context = check_input.context
    local_entries = [(origin, entry) for origin, entry in context.matches.unmatched_entries if not origin.is_remote]
    remote_entries = [(origin, entry) for origin, entry in context.matches.unmatched_entries if origin.is_remote]
    for origin, (target, _) in (*remote_entries, *context.matches.flux_matches.unmatched_entries):
        yield _create_diagnostic("warning", origin, target)
    if not local_entries:
        return
    diagnostics = [_create_diagnostic("error", origin, target) for origin, (target, _) in local_entries]
    lines = [f"{len(diagnostics)} entries match nothing:" if len(diagnostics) > 1 else "1 entry matches nothing:"]
    explained_entries = [
        (origin, (target, list(candidates))) for origin, (target, candidates) in local_entries[:_MAX_EXPLAINED_ENTRIES]
    ]
    for index, (diagnostic, (origin, _)) in enumerate(zip(diagnostics, local_entries, strict=True)):
        lines.append(f"  {diagnostic}")
        if hint := context.matches.hints.get(origin):
            lines.append(f"    {hint}")
        if index < _MAX_EXPLAINED_ENTRIES and (
            closest_matches := _find_closest_candidates(*explained_entries[index][1])
        ):
            lines.append(f"    closest matches: {', '.join(closest_matches)}")
    if check_input.input_resources is not None:
        lines += _explain_missing_input(
            [entry for origin, entry in explained_entries if not origin.entry.startswith("replicas")],
            check_input.input_resources,
            includes_hooks=check_input.settings.operation in ("deploy", "apply", "delete"),
        )
    yield DiagnosticGroup(diagnostics, [*lines, _REMEDY])


def warn_unmatched(entries: list[tuple[Origin, UnmatchedEntry]]) -> None:
    for origin, (target, _) in entries:
        emit_warning(_create_diagnostic("warning", origin, target))


def _create_diagnostic(level: Level, origin: Origin, target: Map | str) -> Diagnostic:
    """Create the diagnostic for an unmatched `target`, which is a resource selector or an image name."""
    if isinstance(target, MismatchMessage):
        return Diagnostic(level, "unmatched-entry", str(target), origin)
    if isinstance(target, dict):
        return Diagnostic(level, "unmatched-entry", f"no resource matches {describe_target(target)}", origin)
    return Diagnostic(level, "unmatched-entry", f"no image is named {target}", origin)


def _find_closest_candidates(target: Map | str, candidates: Iterable[Resource | str]) -> list[str]:
    """Return the names of up to three `candidates` that are most similar to `target`."""
    if not isinstance(target, dict):
        images = [str(candidate) for candidate in candidates]
        suffix_matches = [image for image in images if image.endswith(f"/{target}")]
        return suffix_matches[:3] or find_closest_matches(target, images, count=3, cutoff=0.4)
    kind, name = target.get("kind", "").lower(), target.get("name", "")[:200]
    resources = [candidate for candidate in candidates if isinstance(candidate, Resource)]

    def compute_similarity(resource: Resource) -> float:
        name_similarity = SequenceMatcher(None, name, resource.id.name[:200]).ratio() if name else 0
        kind_similarity = SequenceMatcher(None, kind, resource.kind.lower()).ratio() ** 3
        return name_similarity + kind_similarity + bool(resource.id.name == name)

    partial_matches = [item for item in resources if item.kind.lower() == kind or item.id.name == name] or resources
    closest = sorted(partial_matches[:_MAX_CANDIDATES], key=compute_similarity, reverse=True)[:3]
    if "version" in target or "group" in target:
        return [f"{resource} ({tree.get_text(resource.root, 'apiVersion')})" for resource in closest]
    return list(map(str, closest))


def _explain_missing_input(
    entries: list[UnmatchedEntry], input_resources: list[Resource], includes_hooks: bool
) -> Iterator[str]:
    """Yield a hint if `entries` may target objects that Helm does not pass to a post-renderer."""
    if not input_resources:
        yield "The input is empty: did the chart render nothing, or the command before this one fail?"
    elif any(tree.get(target, "source") for target, _ in entries) and is_missing_template_paths(input_resources):
        yield f"A target has a `source`, but {NO_TEMPLATE_PATHS}."
    elif any(HELM_FILENAME in resource.annotations for resource in input_resources):
        kinds = [target.get("kind", "") for target, _ in entries if isinstance(target, dict)]
        if any(kind == "" or "CustomResourceDefinition" in kind for kind in kinds):
            yield "Helm 4 does not pass the files in a chart's crds/ directory to a post-renderer."
    elif not includes_hooks and not any(resource.is_hook for resource in input_resources):
        documents = filter(None, (resource.document for resource in input_resources))
        is_from_helm = any("# Source: " in document.leading_text + document.header for document in documents)
        if is_from_helm and any(_may_target_hook(*entry) for entry in entries):
            yield "Helm 3 does not pass hooks or tests to a post-renderer."


def _may_target_hook(target: Map | str, candidates: Iterable[Resource | str]) -> bool:
    """Return False if `target` has a kind that hooks rarely have, or is a misspelling of one of `candidates`."""
    if isinstance(target, MismatchMessage) or (isinstance(target, dict) and target.get("kind", "") not in _HOOK_KINDS):
        return False
    kind, name = (target.get("kind", ""), target.get("name", "")) if isinstance(target, dict) else ("", target)
    names = [
        candidate if isinstance(candidate, str) else candidate.id.name
        for candidate in candidates
        if isinstance(candidate, str) or kind in ("", candidate.kind)
    ]
    return not (name and find_closest_matches(name, names[:_MAX_CANDIDATES], cutoff=0.8))
