"""Adding the Flux objects that charts render to both versions of a repository, before they are compared.

A chart that must be downloaded is read only if its release changed, or if another chart may need its CRDs.
"""

from collections.abc import Callable
from functools import partial

from postrender.core.errors import PostrenderError
from postrender.flux.chart_walk import FLUX_TERM, ChartWalk
from postrender.flux.helm_release import HelmRelease


def follow_charts(old: ChartWalk, new: ChartWalk, is_selected: Callable[[HelmRelease], bool]) -> None:
    """Walk both versions until they have rendered the same releases. `is_selected` implements --release."""
    old.shared_renders = new.shared_renders
    rendered_names = None
    while rendered_names != (rendered_names := (set(old.renders), set(new.renders))):
        for walk, other_walk in ((old, new), (new, old)):
            walk.render_releases(partial(_select_releases, walk, other_walk, is_selected))


def _select_releases(
    walk: ChartWalk, other_walk: ChartWalk, is_selected: Callable[[HelmRelease], bool]
) -> list[HelmRelease]:
    """Return the releases of `walk` that may render Flux objects, or that `other_walk` has rendered."""
    other_releases = {str(release): release for release in other_walk.repository.list_unsorted_releases()}

    def is_needed(release: HelmRelease) -> bool:
        if str(release) in other_walk.renders:
            return True
        other_release = other_releases.get(str(release))
        try:
            is_remote = walk.renderer.charts.is_remote(release)
        except PostrenderError:
            return False  # The comparison reports the error.
        if is_remote and not is_selected(release):
            return False
        if is_remote and other_release and walk.get_fingerprint(release) == other_walk.get_fingerprint(other_release):
            return False
        return FLUX_TERM in walk.get_terms(release)

    return list(filter(is_needed, walk.repository.list_unsorted_releases()))
