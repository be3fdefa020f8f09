"""A file in the entry directory that has content but no object."""

import pytest

import postrender
from tests.support import commit_files
from tests.support.repositories import create_flux_kustomization
from tests.support.revisions import create_claim

BASE = {"entry/apps.yaml": create_flux_kustomization("apps", "./apps"), "apps/claim.yaml": create_claim()}


@pytest.mark.parametrize("text", ["a: [", "hello"])
def test_diff_broken_entry_file_fails_and_deletes_nothing(compare, text):
    diff = compare(BASE, {"entry/apps.yaml": text}, is_complete=False)
    assert "entry/apps.yaml:" in diff.failures[0]
    assert ([change["change"] for change in diff.changes], diff.risks) == (["failed"], [])


@pytest.mark.parametrize(
    ("name", "text", "expected_validity"),
    [
        ("b.yaml", "a: [", False),
        ("nested/b.yaml", "replicas: 1", False),
        ("b.yaml", "", True),
        ("b.yaml", "---\n# disabled\n", True),
        ("b.json", '{"replicas": 1}', True),
    ],
)
def test_check_accepts_only_the_files_that_flux_accepts(tmp_path, name, text, expected_validity):
    commit_files(tmp_path, BASE | {f"entry/{name}": text})
    assert postrender.check("entry").is_valid == expected_validity
