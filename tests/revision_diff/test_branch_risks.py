"""`diff --base` lists the violations and the plaintext Secrets that a branch introduces."""

import json

import pytest

from tests.support.revisions import (
    ACCOUNT,
    create_chart,
    create_claim,
    create_crd,
    create_entry,
    create_release,
    with_helm,
)

CIPHERTEXT = f"ENC[AES256_GCM,data:YQ==,iv:{'A' * 43}=,tag:{'A' * 22}==,type:str]"
INVALID_CLAIM = create_claim({"volumeName": ["a"]})
PASSWORD = "example-password"


def create_secret(value, **fields):
    metadata = {"name": "login", "namespace": "shop"}
    return {"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": {"password": value}, **fields}


@pytest.mark.parametrize("path", ["entry", "apps"], ids=["flux", "plain"])
def test_new_violation_is_a_risk_with_its_file(path, compare):
    base = {**create_entry(apps={}), "apps/account.yaml": ACCOUNT}
    (risk,) = compare(base, {"apps/claim.yaml": INVALID_CLAIM}, path).risks
    assert risk.startswith("PersistentVolumeClaim shop/data: spec.volumeName: must be a string")
    assert "apps/claim.yaml:" in risk


@pytest.mark.parametrize("path", ["entry", "apps"], ids=["flux", "plain"])
def test_violation_that_the_base_has_is_no_risk(path, compare):
    claim = create_claim({"volumeName": ["a"]}, labels={"team": "shop"})
    diff = compare({**create_entry(apps={}), "apps/claim.yaml": INVALID_CLAIM}, {"apps/claim.yaml": claim}, path)
    assert (diff.has_changes, diff.risks) == (True, [])


@with_helm
def test_new_violation_in_a_chart_is_a_risk(helm, compare):
    base = {**create_entry(apps={}), **create_chart(), "apps/db.yaml": create_release()}
    (risk,) = compare(base, {"chart/templates/b.yaml": create_claim({"volumeName": ["a"]}, name="b")}).risks
    assert "spec.volumeName: must be a string" in risk


def test_changed_crd_puts_an_unchanged_object_at_risk(compare):
    widget = "{apiVersion: example.com/v1, kind: Widget, metadata: {name: a}, size: large}"
    base = {**create_entry(infra={}, apps={}), "infra/crd.yaml": create_crd("string"), "apps/widget.yaml": widget}
    diff = compare(base, {"infra/crd.yaml": create_crd("integer")})
    assert [(record["kind"], record["change"]) for record in diff.changes if record["risks"]] == [("Widget", "at-risk")]


def test_second_owner_of_an_object_is_a_risk(compare):
    (risk,) = compare({**create_entry(first={}, second={}), "first/a.yaml": ACCOUNT}, {"second/a.yaml": ACCOUNT}).risks
    assert "two owners, Kustomization flux-system/first and Kustomization flux-system/second" in risk


def test_removed_dependency_is_a_risk_for_its_unchanged_dependent(compare):
    dependent = {"dependsOn": [{"name": "first"}]}
    (risk,) = compare(create_entry(first={}, second=dependent), create_entry(second=dependent)).risks
    assert risk.startswith("Kustomization flux-system/second: spec.dependsOn")


@pytest.mark.parametrize(
    ("old_secret", "expected"),
    [(create_secret(CIPHERTEXT, sops={}), "is no longer encrypted"), (ACCOUNT, "newly committed in plaintext")],
    ids=["decrypted", "new"],
)
def test_plaintext_secret_is_a_risk_without_its_value(old_secret, expected, compare):
    base = {**create_entry(apps={"decryption": {"provider": "sops"}}), "apps/a.yaml": old_secret}
    diff = compare(base, {"apps/a.yaml": create_secret(PASSWORD)})
    for text in (diff.to_text(), diff.to_markdown(), json.dumps(diff.changes)):
        assert expected in text
        assert PASSWORD not in text


@pytest.mark.parametrize("value", [CIPHERTEXT, "${PASSWORD}", ""])
def test_new_secret_without_a_plaintext_value_is_no_risk(value, compare):
    spec = {"decryption": {"provider": "sops"}, "postBuild": {"substitute": {"PASSWORD": PASSWORD}}}
    assert compare(create_entry(apps=spec), {"apps/a.yaml": create_secret(value)}).risks == []


@with_helm
def test_secret_that_a_chart_renders_is_no_risk(helm, compare):
    base = {**create_entry(apps={}), **create_chart(create_secret(PASSWORD))}
    assert compare(base, {"apps/db.yaml": create_release()}).risks == []


def test_invalid_storage_request_is_a_violation_and_no_reduction(compare):
    invalid_claim = create_claim({"resources": {"requests": {"storage": "lots"}}})
    (risk,) = compare({"entry/a.yaml": create_claim()}, {"entry/a.yaml": invalid_claim}).risks
    assert "is not a quantity" in risk
