"""The `Owner` of each Kustomization and HelmRelease."""

from postrender.comparison.owner import Owner
from postrender.flux.helm_release import HelmRelease
from postrender.flux.rendered_unit import RenderedUnit
from postrender.flux.repository import FluxRepository


def get_kustomization_owner(qualified_name: str) -> Owner:
    """Return the owner for the Flux Kustomization whose `NAMESPACE/NAME` is `qualified_name`."""
    return Owner.from_qualified_name("Kustomization", qualified_name)


def get_unit_owner(unit: RenderedUnit) -> Owner:
    return Owner.from_qualified_name(unit.kind, unit.name)


def index_releases(repository: FluxRepository) -> dict[Owner, HelmRelease]:
    return {Owner.from_qualified_name("HelmRelease", str(release)): release for release in repository.list_releases()}
