"""The fields that kustomize added after the release that the other tests compare with."""

import pytest

import postrender
from tests.support import commit_files, get_cli_error, load_objects
from tests.support.repositories import create_flux_kustomization

STATEFUL_SET = """\
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db}
spec:
  selector: {matchLabels: {app: db}}
  template: {metadata: {labels: {app: db}}, spec: {containers: [{name: db, image: db}]}}
  volumeClaimTemplates: [{metadata: {name: data}}]
"""


@pytest.mark.parametrize("is_included", [True, False])
def test_include_volume_claim_templates_labels_only_claim_templates(is_included):
    config = {"labels": [{"pairs": {"team": "a"}, "includeVolumeClaimTemplates": is_included}]}
    (expected,) = load_objects(STATEFUL_SET)
    expected["metadata"]["labels"] = {"team": "a"}
    expected["spec"]["volumeClaimTemplates"][0]["metadata"] |= {"labels": {"team": "a"}} if is_included else {}
    assert load_objects(postrender.render(STATEFUL_SET, config)) == [expected]


def test_include_volume_claim_templates_in_flux_base_fails(tmp_path):
    base = {"resources": ["db.yaml"], "labels": [{"pairs": {"team": "a"}, "includeVolumeClaimTemplates": True}]}
    files = {"apps/kustomization.yaml": {"resources": ["../base"]}, "base/kustomization.yaml": base}
    commit_files(
        tmp_path, {**files, "base/db.yaml": STATEFUL_SET, "entry/a.yaml": create_flux_kustomization("a", "apps")}
    )
    assert "Flux's kustomize has no field" in get_cli_error("template", "entry", "--no-charts")
