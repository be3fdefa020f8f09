"""ResourceSets and `--inputs` through `diff --base` and `check`."""

import pytest

import postrender
from tests.support import commit_files, write_files
from tests.support.repositories import create_object
from tests.support.revisions import create_claim

pytestmark = pytest.mark.filterwarnings("ignore::postrender.PostrenderWarning")
OPERATOR_VERSION = "fluxcd.controlplane.io/v1"
INPUTS = {"flux-system/pulls": "pulls.yaml"}


def create_resource_set(claim_spec=None, **spec):
    resources = [create_claim(claim_spec, name="<< inputs.id >>-data")]
    return create_object(OPERATOR_VERSION, "ResourceSet", "tenants", spec={"resources": resources, **spec})


def create_provider_files(claim_spec=None):
    provider = {"type": "GitHubPullRequest", "url": "https://example.org/shop/web"}
    references = [{"kind": "ResourceSetInputProvider", "name": "pulls"}]
    return {
        "entry/provider.yaml": create_object(OPERATOR_VERSION, "ResourceSetInputProvider", "pulls", spec=provider),
        "entry/set.yaml": create_resource_set(claim_spec, inputsFrom=references),
        "pulls.yaml": "[{id: red}]",
    }


def test_diff_removed_input_deletes_its_claim(compare):
    base = {"entry/set.yaml": create_resource_set(inputs=[{"id": "red"}, {"id": "blue"}])}
    (risk,) = compare(base, {"entry/set.yaml": create_resource_set(inputs=[{"id": "red"}])}).risks
    assert "shop/blue-data: is removed" in risk
    assert "ResourceSet flux-system/tenants no longer applies it" in risk


def test_diff_with_inputs_reports_violation_in_generated_object(compare):
    (risk,) = compare(create_provider_files(), create_provider_files({"volumeName": 3}), inputs=INPUTS).risks[-1:]
    assert "shop/red-data: spec.volumeName: must be a string" in risk


def test_diff_without_inputs_lists_resource_set_as_not_compared(compare):
    diff = compare(create_provider_files(), create_provider_files({"volumeName": "disk"}))
    assert ("ResourceSet", "not-compared") in [(change["kind"], change["change"]) for change in diff.changes]


def test_check_with_inputs_reports_violation_in_generated_object(tmp_path):
    commit_files(tmp_path, create_provider_files({"volumeName": 3}))
    (finding,) = postrender.check("entry", inputs=INPUTS).violations
    assert "shop/red-data: spec.volumeName: must be a string" in str(finding)


def test_check_without_inputs_lists_resource_set_as_omitted(tmp_path):
    commit_files(tmp_path, create_provider_files())
    assert postrender.check("entry").omissions == ["the objects of ResourceSet flux-system/tenants"]


def test_check_names_resource_set_as_owner_of_shared_object(tmp_path):
    commit_files(tmp_path, {"entry/set.yaml": create_resource_set(inputs=[{"id": "red"}])})
    write_files(tmp_path, {"entry/claim.yaml": create_claim(name="red-data")})
    (finding,) = postrender.check("entry").violations
    assert "Kustomization flux-system/flux-system and ResourceSet flux-system/tenants" in str(finding)
