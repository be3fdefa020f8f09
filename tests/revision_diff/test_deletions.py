"""`diff --base` follows the controllers' rules for deletion."""

import pytest
import yaml

from tests.support.repositories import create_flux_kustomization
from tests.support.revisions import (
    ACCOUNT,
    create_chart,
    create_claim,
    create_crd,
    create_entry,
    create_release,
    with_helm,
)

KUSTOMIZE = "kustomize.toolkit.fluxcd.io"
NAMESPACE = "{apiVersion: v1, kind: Namespace, metadata: {name: shop}}"
DATA_LOSS = "its data may go with it"


def create_resource_set(name="set", resources=(), **metadata):
    return {
        "apiVersion": "fluxcd.controlplane.io/v1",
        "kind": "ResourceSet",
        "metadata": {"name": name, "namespace": "flux-system", **metadata},
        "spec": {"resources": [yaml.safe_load(ACCOUNT), *resources]},
    }


def get_outcome(diff, kind="PersistentVolumeClaim"):
    """Return the outcome for the object of `kind`, with a question mark if it is uncertain, or None."""
    deletions = [record["deletion"] for record in diff.changes if record["kind"] == kind and "deletion" in record]
    assert len(deletions) <= 1
    outcome = deletions[0]["outcome"] + "?" * (not deletions[0]["certain"]) if deletions else None
    if kind == "PersistentVolumeClaim":
        assert (DATA_LOSS in diff.to_text()) == (outcome not in (None, "orphaned", "deferred"))
    return outcome


@pytest.mark.parametrize(
    ("old_spec", "new_spec", "expected"),
    [
        ({}, {}, "deleted"),
        ({"prune": False}, {"prune": False}, "orphaned"),
        ({"prune": False}, {}, "deleted"),
        ({}, {"prune": False}, "deleted?"),
        ({"suspend": True}, {"suspend": True}, "deferred"),
        ({"suspend": True}, {}, "deleted"),
        ({"deletionPolicy": "Orphan"}, {"deletionPolicy": "Orphan"}, "deleted"),
    ],
)
def test_removed_object_follows_prune_and_suspend(old_spec, new_spec, expected, compare):
    base = {**create_entry(apps=old_spec), "apps/claim.yaml": create_claim()}
    assert get_outcome(compare(base, {**create_entry(apps=new_spec), "apps/claim.yaml": None})) == expected


@pytest.mark.parametrize(
    ("metadata", "expected"),
    [
        ({"annotations": {f"{KUSTOMIZE}/prune": "disabled"}}, "orphaned"),
        ({"labels": {f"{KUSTOMIZE}/prune": "Disabled"}}, "orphaned"),
        ({"annotations": {f"{KUSTOMIZE}/reconcile": "disabled"}}, "orphaned"),
        ({"annotations": {f"{KUSTOMIZE}/ssa": "Ignore"}}, "orphaned"),
        ({"annotations": {"helm.sh/resource-policy": "keep", "helm.sh/hook": "pre-install"}}, "deleted"),
    ],
)
def test_removed_object_is_kept_only_by_its_controllers_metadata(metadata, expected, compare):
    base = {**create_entry(apps={}), "apps/claim.yaml": create_claim(**metadata)}
    assert get_outcome(compare(base, {"apps/claim.yaml": None})) == expected


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ({}, "deleted"),
        ({"prune": False}, "orphaned"),
        ({"prune": False, "deletionPolicy": "Delete"}, "deleted"),
        ({"prune": False, "deletionPolicy": "WaitForTermination"}, "deleted"),
        ({"deletionPolicy": "Orphan"}, "orphaned"),
        ({"deletionPolicy": "Delete", "suspend": True}, "orphaned"),
    ],
)
def test_deleted_kustomization_follows_its_deletion_policy(spec, expected, compare):
    base = {**create_entry(apps=spec, other={}), "apps/claim.yaml": create_claim()}
    assert get_outcome(compare(base, create_entry(other={}))) == expected


def test_orphaned_object_is_named_so_in_every_format(compare):
    base = {**create_entry(apps={"prune": False}), "apps/claim.yaml": create_claim()}
    diff = compare(base, {"apps/claim.yaml": None})
    for text in (diff.to_text(), diff.to_markdown()):
        assert "# orphaned, not deleted: Kustomization flux-system/apps has prune: false" in text
        assert "1 orphaned" in text
    assert diff.risks == []


def test_renamed_kustomization_may_delete_its_objects(compare):
    base = {**create_entry(apps={}), "apps/claim.yaml": create_claim(), "apps/account.yaml": ACCOUNT}
    diff = compare(base, create_entry(renamed={"path": "./apps"}))
    assert (get_outcome(diff), get_outcome(diff, "ServiceAccount")) == ("recreated?", "recreated?")
    assert all("Kustomization flux-system/apps is deleted" in risk for risk in diff.risks)


def test_renamed_kustomization_without_pruning_has_no_risk(compare):
    base = {**create_entry(apps={"prune": False}), "apps/claim.yaml": create_claim()}
    assert compare(base, create_entry(renamed={"path": "./apps"})).risks == []


@pytest.mark.parametrize(
    ("source_spec", "expected"),
    [({}, "recreated?"), ({"dependsOn": [{"name": "second"}]}, None), ({"prune": False}, None)],
)
def test_moved_object_is_safe_only_if_it_is_adopted_before_pruning(source_spec, expected, compare):
    base = {**create_entry(first=source_spec, second={}), "first/claim.yaml": create_claim()}
    assert get_outcome(compare(base, {"first/claim.yaml": None, "second/claim.yaml": create_claim()})) == expected


def test_object_that_moves_to_another_cluster_is_deleted(compare):
    entry = create_entry(first={}, second={"kubeConfig": {"secretRef": {"name": "remote"}}})
    changes = {"first/claim.yaml": None, "second/claim.yaml": create_claim()}
    assert get_outcome(compare({**entry, "first/claim.yaml": create_claim()}, changes)) == "deleted"


@pytest.mark.parametrize(("is_file_deleted", "expected"), [(False, "orphaned"), (True, "deleted?")])
def test_orphaned_kustomization_keeps_pruning_its_path(is_file_deleted, expected, compare):
    base = {
        **create_entry(parent={"prune": False}),
        "parent/a.yaml": create_flux_kustomization("apps", "./apps"),
        "apps/claim.yaml": create_claim(),
        "apps/account.yaml": ACCOUNT,
    }
    changes = {"parent/a.yaml": None} | ({"apps/claim.yaml": None} if is_file_deleted else {})
    assert get_outcome(compare(base, changes)) == expected


def test_deleted_namespace_deletes_a_claim_that_is_never_pruned(compare):
    base = {
        **create_entry(infra={}, apps={"prune": False}),
        "infra/namespace.yaml": NAMESPACE,
        "apps/claim.yaml": create_claim(),
    }
    diff = compare(base, {"infra/namespace.yaml": None})
    assert get_outcome(diff) == "deleted"
    assert "its Namespace is deleted" in diff.to_markdown()


def test_deleted_crd_deletes_the_objects_of_its_kind(compare):
    widget = "{apiVersion: example.com/v1, kind: Widget, metadata: {name: a}}"
    base = {**create_entry(infra={}, apps={}), "infra/crd.yaml": create_crd(), "apps/widget.yaml": widget}
    assert get_outcome(compare(base, {"infra/crd.yaml": None}), "Widget") == "deleted"


@pytest.mark.parametrize(("force", "expected"), [(True, "recreated"), (False, None)])
def test_forced_change_to_an_immutable_field_replaces_the_object(force, expected, compare):
    base = {**create_entry(apps={"force": force}), "apps/claim.yaml": create_claim()}
    assert get_outcome(compare(base, {"apps/claim.yaml": create_claim({"storageClassName": "fast"})})) == expected


@pytest.mark.parametrize(
    ("annotations", "new_set", "expected"),
    [
        ({}, create_resource_set(), "deleted"),
        ({f"{KUSTOMIZE}/prune": "disabled"}, create_resource_set(), "deleted"),
        ({"fluxcd.controlplane.io/prune": "disabled"}, create_resource_set(), "orphaned"),
        ({}, create_resource_set("renamed", [create_claim()]), "recreated?"),
    ],
)
def test_resource_set_prunes_by_its_own_rules(annotations, new_set, expected, compare):
    base = {
        **create_entry(apps={}),
        "apps/set.yaml": create_resource_set("set", [create_claim(annotations=annotations)]),
    }
    assert get_outcome(compare(base, {"apps/set.yaml": new_set})) == expected


def test_resource_set_prunes_although_its_kustomization_does_not(compare):
    base = {**create_entry(apps={"prune": False}), "apps/set.yaml": create_resource_set("set", [create_claim()])}
    assert get_outcome(compare(base, {"apps/set.yaml": create_resource_set()})) == "deleted"


@with_helm
@pytest.mark.parametrize(
    ("release", "expected"),
    [
        (create_release("renamed"), "recreated?"),
        (create_release(releaseName="other"), "recreated"),
        (create_release(storageNamespace="other"), "recreated"),
        (create_release(targetNamespace="other"), "deleted"),
        (create_release(releaseName="db", storageNamespace="shop", targetNamespace="shop"), None),
        (None, "deleted"),
    ],
    ids=["name", "releaseName", "storageNamespace", "targetNamespace", "defaults", "deleted"],
)
def test_release_with_another_identity_is_uninstalled(release, expected, helm, compare):
    base = {**create_entry(apps={}), **create_chart(), "apps/db.yaml": create_release()}
    assert get_outcome(compare(base, {"apps/db.yaml": release})) == expected


@with_helm
@pytest.mark.parametrize(("strategy", "expected"), [("Reinstall", "recreated"), ("InPlaceUpdate", None)])
def test_release_with_another_chart_name_is_reinstalled(strategy, expected, helm, compare):
    release = create_release(upgrade={"chartNameChangeStrategy": strategy})
    base = {**create_entry(apps={}), **create_chart(), "apps/db.yaml": release}
    assert get_outcome(compare(base, create_chart(name="other"))) == expected


@with_helm
def test_uninstall_keeps_crds_and_objects_with_a_resource_policy(helm, compare):
    chart = create_chart(create_claim(annotations={"helm.sh/resource-policy": "keep"}))
    chart["chart/crds/a.yaml"] = (
        "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: a}}"
    )
    diff = compare({**create_entry(apps={}), **chart, "apps/db.yaml": create_release()}, {"apps/db.yaml": None})
    assert (get_outcome(diff), get_outcome(diff, "CustomResourceDefinition")) == ("orphaned", "orphaned")
    assert diff.risks == []


@with_helm
def test_deleted_suspended_release_is_not_uninstalled(helm, compare):
    base = {**create_entry(apps={}), **create_chart(), "apps/db.yaml": create_release(suspend=True)}
    assert get_outcome(compare(base, {"apps/db.yaml": None})) == "orphaned"


@with_helm
def test_renamed_kustomization_puts_the_claim_of_an_unchanged_release_at_risk(helm, compare):
    base = {**create_entry(apps={}), **create_chart(), "apps/db.yaml": create_release()}
    diff = compare(base, create_entry(renamed={"path": "./apps"}))
    assert get_outcome(diff) == "recreated?"
    assert "PersistentVolumeClaim shop/data: may be deleted" in diff.to_text()


def test_uninstall_of_a_release_that_is_not_rendered_is_a_risk(compare):
    base = {**create_entry(apps={}), **create_chart(), "apps/db.yaml": create_release()}
    (risk,) = compare(base, {"apps/db.yaml": None}, no_charts=True).risks
    assert risk.startswith("HelmRelease shop/db: will be uninstalled with its objects, which are unknown")


def test_migration_to_a_flux_instance_deletes_nothing(compare):
    namespace = (
        "{apiVersion: v1, kind: Namespace, metadata: {name: flux-system, labels: {app.kubernetes.io/part-of: flux}}}"
    )
    instance = (
        "{apiVersion: fluxcd.controlplane.io/v1, kind: FluxInstance, metadata: {name: flux, namespace: flux-system}}"
    )
    base = {"entry/sync.yaml": create_flux_kustomization("flux-system", "./entry"), "entry/flux.yaml": namespace}
    assert (
        compare({**base, **create_entry(apps={})}, {"entry/sync.yaml": None, "entry/flux.yaml": instance}).risks == []
    )


@with_helm
def test_deleted_kustomization_of_a_chart_is_a_risk(helm, compare):
    chart = create_chart(create_flux_kustomization("tenant", "./tenant"))
    files = {**create_entry(apps={}), **chart, "apps/db.yaml": create_release(), "tenant/a.yaml": create_claim()}
    assert get_outcome(compare(files, {"apps/db.yaml": None})) == "deleted"


@pytest.mark.parametrize(("kube_version", "expected"), [("", "recreated?"), ("1.35", "recreated"), ("1.36", None)])
def test_forced_change_to_resources_of_suspended_job_may_replace_it(kube_version, expected, compare):
    def create_job(cpu):
        container = {"name": "a", "image": "a", "resources": {"limits": {"cpu": cpu}}}
        spec = {"suspend": True, "template": {"spec": {"restartPolicy": "Never", "containers": [container]}}}
        return {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "a", "namespace": "shop"}, "spec": spec}

    base = {**create_entry(apps={"force": True}), "apps/job.yaml": create_job("1")}
    assert get_outcome(compare(base, {"apps/job.yaml": create_job("2")}, kube_version=kube_version), "Job") == expected
