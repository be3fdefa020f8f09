"""Finding the violations that a branch introduces. Only the objects whose validity can have changed are validated."""

from collections.abc import Callable, Iterator, Sequence

from postrender.comparison.owner import Owner
from postrender.lint.findings import CheckResult, Finding
from postrender.lint.objects import ObjectChecker
from postrender.lint.repository import check_units
from postrender.lint.schema_catalog import SchemaCatalog
from postrender.manifest.api_groups import CRD_KIND
from postrender.manifest.resource import Resource
from postrender.revision_diff.flux_snapshot import FluxSnapshot
from postrender.revision_diff.snapshot import Snapshot, are_resources_equal
from postrender.revision_diff.snapshot_pair import SnapshotPair
from postrender.yamltree import tree


def find_new_violations(pair: SnapshotPair, changed_owners: Sequence[Owner]) -> Iterator[tuple[Resource, str]]:
    """Yield each resource of the working tree that has a violation which the base does not have, with the message."""
    if pair.repository_options.settings.no_validate or not changed_owners:
        return
    changed_resources = _find_changed_resources(pair, changed_owners)
    # A CRD is named PLURAL.GROUP.
    crd_groups = {item.id.name.partition(".")[2] for item in changed_resources if item.kind == CRD_KIND}
    findings = _list_findings(pair, pair.new, lambda item: item in changed_resources or item.id.group in crd_groups)
    if not findings:
        return
    kinds_and_names = {(resource.kind, resource.id.name) for _, resource, _ in findings}
    old_findings = _list_findings(pair, pair.old, lambda item: (item.kind, item.id.name) in kinds_and_names)
    # Without Flux, two directories may be deployed to different clusters, so each has its own violations.
    isolated_owners = set() if pair.plan else pair.old.objects.keys() & pair.new.objects.keys()
    old_keys = {(scope, finding.key) for owner, _, finding in old_findings for scope in (owner, None)}
    for owner, resource, finding in findings:
        if pair.is_comparable(owner) and (owner if owner in isolated_owners else None, finding.key) not in old_keys:
            diagnostic = finding.diagnostic
            location = f" ({diagnostic.origin})" if diagnostic.origin and diagnostic.origin.file else ""
            yield resource, ": ".join(filter(None, (diagnostic.path, diagnostic.message))) + location


def _find_changed_resources(pair: SnapshotPair, owners: Sequence[Owner]) -> set[Resource]:
    changed_resources = set()
    for owner in owners:
        old_resources = {item.id.key: item for item in pair.old.objects.get(owner, ())}
        for item in pair.new.objects.get(owner, ()):
            if item.id.key not in old_resources or not are_resources_equal([old_resources[item.id.key]], [item]):
                changed_resources.add(item)
    return changed_resources


def _list_findings(
    pair: SnapshotPair, snapshot: Snapshot, is_selected: Callable[[Resource], bool]
) -> list[tuple[Owner, Resource, Finding]]:
    """Return the findings of `snapshot`. The checks of single objects run only where `is_selected` is true."""
    if isinstance(snapshot, FluxSnapshot):
        findings = check_units(snapshot.repository, snapshot.list_units(), is_selected=is_selected).findings
        objects: dict[tuple[str, ...], tuple[Owner, Resource]] = {
            (str(owner), tree.get_text(item.root, "apiVersion"), item.kind, item.id.namespace, item.id.name): (
                owner,
                item,
            )
            for owner, resources in (snapshot.objects.items() if findings else ())
            for item in resources
        }
        return [(*objects[finding.owner, *finding.key[:4]], finding) for finding in findings]
    settings, results = pair.repository_options.settings, []
    crds = [item for resources in snapshot.objects.values() for item in resources if item.kind == CRD_KIND]
    crds += settings.objects.list_crds() if settings.objects else ()
    for owner, resources in snapshot.objects.items():
        if selected_resources := list(filter(is_selected, resources)):
            checker = ObjectChecker(SchemaCatalog([*resources, *crds], ()), settings.kube_version)
            results += [(owner, *item) for item in checker.check_resources(selected_resources, CheckResult())]
    return results
