"""Creating the report for one entry from its two snapshots."""

from collections.abc import Callable, Iterable
from functools import partial

from postrender.comparison.compare import Comparison
from postrender.comparison.operations import DiffOptions
from postrender.comparison.owner import Owner
from postrender.comparison.redaction import Redactor
from postrender.comparison.report import Failure, Report, ResourceChange, UncomparedFile, UnfollowedGenerator
from postrender.config.flux_objects import is_helm_release
from postrender.manifest.resource import Resource
from postrender.manifest.secrets import SecretValues
from postrender.revision_diff.base_failures import partition_failures
from postrender.revision_diff.changed_files import ChangedFiles
from postrender.revision_diff.flux_snapshot import FluxSnapshot
from postrender.revision_diff.generators import (
    Generator,
    find_generators,
    find_unrendered_generators,
    render_unchanged_releases,
)
from postrender.revision_diff.inputs import list_changed_chart_files
from postrender.revision_diff.new_violations import find_new_violations
from postrender.revision_diff.new_warnings import find_new_warnings
from postrender.revision_diff.plaintext_secrets import find_plaintext_risks
from postrender.revision_diff.risk_annotations import RiskAnnotator
from postrender.revision_diff.snapshot import PlainSnapshot, Snapshot
from postrender.revision_diff.snapshot_pair import SnapshotPair


def create_entry_report(
    pair: SnapshotPair, changed_files: ChangedFiles, other_secrets: SecretValues, diff_options: DiffOptions
) -> Report:
    """Return the report on `pair`. `other_secrets` has the Secrets' values of every entry, which are redacted too."""
    old, new, owners = pair.old, pair.new, pair.list_changed_owners()
    failures, base_failures = (
        [failure for failure in items if pair.is_failure_relevant(failure.owner)]
        for items in partition_failures(old, new, changed_files)
    )
    # A Kustomization that fails may hide others, and those may read any file.
    has_hidden_readers = any(failure.owner.kind == "Kustomization" for failure in base_failures)
    risks = list(find_new_violations(pair, owners))
    generators = _find_generators(pair, changed_files)
    owners_by_resource = {
        item: owner for snapshot in (old, new) for owner, items in snapshot.objects.items() for item in items
    }
    at_risk_resources = [*(pair.plan.deletions if pair.plan else ()), *(resource for resource, _ in risks)]
    secrets = SecretValues()
    for other in (other_secrets, old.secrets, new.secrets):
        secrets.update(other)
    redactor = None
    if not diff_options.show_secrets:
        named_owners = [*owners, *(item.owner for item in generators), *map(owners_by_resource.get, at_risk_resources)]
        # An owner that is equal in both snapshots is scanned once.
        resources = [
            item
            for snapshot in (old, new)
            for owner, items in snapshot.objects.items()
            if snapshot is new or owner not in pair.equal_owners
            for item in items
        ]
        canaries = _render_canaries(pair, filter(None, named_owners))
        redactor = Redactor(secrets, resources, canaries, worker_count=pair.repository_options.worker_count)
    redact_text = redactor.redact_text if redactor else str
    redacted_owners = {owner: owner.redact_fields(secrets.redact_text) for owner in {*old.objects, *new.objects}}
    comparison = Comparison(
        redactor,
        pair.noise,
        diff_options.full,
        pair.repository_options.namespace,
        {item: redacted_owners[owner] for item, owner in owners_by_resource.items()},
        isolated_owners=set(map(redacted_owners.get, _get_isolated_owners(old, new, bool(generators)))),
        kube_version=diff_options.kube_version,
    )
    before, after = ([item for owner in owners for item in snapshot.objects.get(owner, ())] for snapshot in (old, new))
    if isinstance(old, FluxSnapshot) and isinstance(new, FluxSnapshot):
        # The objects of a ResourceSet that is no longer expanded are unknown, not removed.
        before = [item for item in before if old.get_resource_set(item) not in new.unexpanded_owners]
    annotator = RiskAnnotator(comparison, comparison.compare_resources(before, after), redact_text)
    if pair.plan:
        annotator.add_deletions(pair.plan)
    authored_resources = [item for item in after if new.is_authored(item, owners_by_resource[item])]
    risks += find_plaintext_risks(authored_resources, comparison.pair_versions(before, after), before)
    for resource, message in risks:
        annotator.add_risk(resource, message)
    report = Report(
        [change for change in annotator.changes if _is_selected(change, pair, owners_by_resource)],
        failures=_redact_failures(failures, redact_text),
        base_failures=_redact_failures(base_failures, redact_text),
        files={
            redacted_owners[owner]: sorted(old.get_changed_inputs(owner) | new.get_changed_inputs(owner))
            for owner in owners
        },
        uncompared_files=_list_uncompared_files(pair, changed_files, generators, has_hidden_readers),
        # Both snapshots share one download, so its warning belongs to neither.
        warnings=list(map(redact_text, sorted({*find_new_warnings(old, new), *pair.workspace.cache_warnings}))),
    )
    if report.has_changes or report.failures:
        report.generators = [
            UnfollowedGenerator(comparison.get_identity(resource), owner.redact_fields(redact_text), reason)
            for resource, owner, reason in generators
        ]
    return report


def _find_generators(pair: SnapshotPair, changed_files: ChangedFiles) -> list[Generator]:
    if pair.template_options.release:
        return []
    new = pair.new
    generators = find_generators(new, changed_files.path)
    if generators or not isinstance(new, FluxSnapshot) or not changed_files.has_unread_outside_path():
        return generators
    if not pair.template_options.render_charts:
        return find_unrendered_generators(new, changed_files.path)
    return render_unchanged_releases(new, pair.workspace) + find_generators(new, changed_files.path)


def _list_uncompared_files(
    pair: SnapshotPair, changed_files: ChangedFiles, generators: list[Generator], has_hidden_readers: bool
) -> list[UncomparedFile]:
    if pair.template_options.release and not has_hidden_readers:
        files = []
    else:
        files = changed_files.list_unread([generator.resource for generator in generators], has_hidden_readers)
    if pair.template_options.render_charts:
        return files
    chart_paths = {
        path
        for snapshot in (pair.old, pair.new)
        if isinstance(snapshot, FluxSnapshot)
        for owner in filter(pair.is_selected, snapshot.releases)
        for path in list_changed_chart_files(snapshot, owner)
    }
    return [file for file in files if file.path not in chart_paths] + [
        UncomparedFile(path, "a file of a chart, which --no-charts does not render") for path in sorted(chart_paths)
    ]


def _is_selected(change: ResourceChange, pair: SnapshotPair, owners_by_resource: dict[Resource, Owner]) -> bool:
    """Return True if --release is not set, or if `change` is to the selected HelmRelease or to one of its objects."""
    return not pair.template_options.release or any(
        pair.is_selected(owners_by_resource[item])
        or (is_helm_release(item.root) and pair.is_selected(pair.new.get_object_owner(item)))
        for item in change.versions
        if item
    )


def _render_canaries(pair: SnapshotPair, owners: Iterable[Owner]) -> dict[Resource, Resource]:
    """Map each resource of `owners`, in both snapshots, to its canary."""
    tasks = [
        partial(snapshot.get_canary_resources, owner)
        for owner in dict.fromkeys(owners)
        for snapshot in (pair.old, pair.new)
        if snapshot is pair.new or snapshot.objects.get(owner) is not pair.new.objects.get(owner)
    ]
    if pair.old.secrets or pair.new.secrets:
        results = pair.workspace.run_in_parallel(tasks, pair.repository_options.on_progress)
    else:  # Each resource is its own canary, so nothing is rendered.
        results = [task() for task in tasks]
    return {item: canary for canaries in results for item, canary in canaries.items()}


def _redact_failures(failures: list[Failure], redact_text: Callable[[str], str]) -> list[Failure]:
    return [Failure(item.owner.redact_fields(redact_text), redact_text(item.message)) for item in failures]


def _get_isolated_owners(old: Snapshot, new: Snapshot, has_generators: bool) -> set[Owner]:
    """Return the directories for which an object that moves in or out is a change.

    Without Flux, two directories may be deployed to different clusters. A rename matters only to a generator.
    """
    if not isinstance(new, PlainSnapshot):
        return set()
    return old.objects.keys() | new.objects.keys() if has_generators else old.objects.keys() & new.objects.keys()
