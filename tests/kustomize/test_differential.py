"""The trees in fixtures/differential, built by postrender and by the real kustomize."""

import re

import pytest

import postrender
from tests.support import parse_with_kubectl, require_programs, run_command
from tests.support.trees import TREES, get_difference_reason, unpack_tree


@pytest.mark.parametrize("name", TREES)
def test_build_fixture_tree_matches_kustomize_or_fails_as_documented(name, tmp_path):
    require_programs("kustomize")
    unpack_tree(TREES[name], tmp_path)
    kustomize_result = run_command("kustomize", "build", tmp_path, check=not get_difference_reason(name))
    if reason := get_difference_reason(name):
        assert kustomize_result.returncode
        with pytest.raises(postrender.PostrenderError, match=re.escape(reason)):
            postrender.build(".")
    else:
        assert parse_with_kubectl(postrender.build(tmp_path, no_validate=True)) == parse_with_kubectl(
            kustomize_result.stdout
        )
