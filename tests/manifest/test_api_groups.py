"""The distinction between built-in and custom API groups."""

import pytest

from postrender.manifest.api_groups import is_custom_group
from postrender.manifest.scopes import CLUSTER_SCOPED
from postrender.patch.merge_keys import KINDS


def test_groups_of_built_in_kinds_are_not_custom():
    groups = {kind.partition("/")[0] for kind in KINDS} | {group for group, _ in CLUSTER_SCOPED}
    assert set(filter(is_custom_group, groups)) == set()


@pytest.mark.parametrize("group", ["example.org", "gateway.networking.k8s.io", "cluster.x-k8s.io"])
def test_group_of_crd_is_custom(group):
    assert is_custom_group(group)
