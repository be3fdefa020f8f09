"""The warnings about the security settings that Flux enforces and a deploy does not."""

from collections.abc import Iterator

from postrender.core.errors import warn
from postrender.flux.deploy.rollout import is_skipped
from postrender.flux.helm_release import HelmRelease
from postrender.flux.repository import FluxRepository
from postrender.flux.source_references import iter_source_references
from postrender.manifest.resource import Resource
from postrender.yamltree import tree

_VERIFY_MESSAGE = "is ignored: deploy verifies no signature. Verify it before the deploy, or leave the release to Flux"


def warn_ignored_security_settings(releases: list[HelmRelease], repository: FluxRepository) -> None:
    """Warn once about each `serviceAccountName` and `verify` of `releases` and of the sources that they come from."""
    visited_sources: set[Resource] = set()
    for release in (release for release in releases if not is_skipped(release)):
        if tree.get_text(release.spec, "serviceAccountName"):
            release.emit_warning(
                "incomplete-result",
                "spec.serviceAccountName is ignored: deploy uses your permissions. To use the service account's, "
                "set HELM_KUBEASUSER=system:serviceaccount:NAMESPACE:NAME and select the release with --release",
            )
        if tree.get(release.spec, "chart", "spec", "verify") is not None:
            release.emit_warning("incomplete-result", f"spec.chart.spec.verify {_VERIFY_MESSAGE}")
        pending = [Resource(release.root)]
        state = repository.kustomization_states.get(release.owner)
        while state:
            pending.append(state.resource)
            state = state.parent
        while pending:
            for source in _iter_sources(pending.pop(), repository):
                if source not in visited_sources:
                    visited_sources.add(source)
                    pending.append(source)
                    if tree.get(source.root, "spec", "verify") is not None:
                        warn("incomplete-result", f"spec.verify {_VERIFY_MESSAGE}", source.origin, source)


def _iter_sources(resource: Resource, repository: FluxRepository) -> Iterator[Resource]:
    """Yield the sources that `resource` references. For an ExternalArtifact, yield every ArtifactGenerator too."""
    default_namespace = resource.id.namespace or repository.options.namespace or "default"
    for _, kind, reference in iter_source_references(resource):
        namespace = tree.get_text(reference, "namespace") or default_namespace
        if source := repository.objects.find_resource(kind, tree.get_text(reference, "name"), namespace):
            yield source
        if kind == "ExternalArtifact":
            yield from repository.objects.list_by_kind("ArtifactGenerator")
