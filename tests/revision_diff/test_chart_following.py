"""`diff --base` on the Flux objects and the CRDs that charts render, and on objects that the repository lacks."""

import re

import pytest

from tests.support import COMMAND, commit_files, create_config_map, run_cli, run_command, write_files
from tests.support.repositories import (
    create_flux_kustomization,
    create_local_release,
    create_monitor_crd,
    create_object,
)

DIFF_COMMAND = ("diff", "--base", "main", "entry")
OUTER_FILES = {
    **create_local_release("outer", create_flux_kustomization("apps", "./apps")),
    "apps/a.yaml": create_config_map("inner", color="red"),
}


def test_diff_compares_path_of_kustomization_that_chart_renders(tmp_path):
    commit_files(tmp_path, OUTER_FILES)
    write_files(tmp_path, {"apps/a.yaml": create_config_map("inner", color="blue")})
    report = run_cli(*DIFF_COMMAND)
    assert "blue" in report
    assert "Not compared" not in report


def test_diff_failed_chart_does_not_delete_objects_of_its_kustomization(tmp_path):
    commit_files(tmp_path, OUTER_FILES)
    write_files(tmp_path, {"charts/outer/templates/b.yaml": '{{ fail "broken" }}'})
    result = run_command(*COMMAND, *DIFF_COMMAND, check=False)
    assert "broken" in result.stdout + result.stderr
    assert "inner" not in result.stdout


def test_diff_changed_release_sees_crd_of_unchanged_chart(tmp_path):
    condition = '{{ if .Capabilities.APIVersions.Has "example.org/v1" }}'
    template = f"{condition}\n{create_config_map(color='{{ .Values.color }}')}{{{{ end }}}}"
    files = create_local_release("web", template, values={"color": "red"})
    commit_files(tmp_path, files | create_local_release("operator", create_monitor_crd()))
    write_files(tmp_path, create_local_release("web", template, values={"color": "blue"}))
    assert "ConfigMap" in run_cli(*DIFF_COMMAND)


def test_diff_config_map_that_branch_removes_gets_no_stand_ins(tmp_path):
    post_build = {"substituteFrom": [{"kind": "ConfigMap", "name": "cluster"}]}
    files = {
        "entry/a.yaml": create_flux_kustomization("app", "./app", postBuild=post_build),
        "entry/b.yaml": create_object("v1", "ConfigMap", "cluster", data={"ZONE": "north"}),
        "app/a.yaml": create_config_map(zone="${ZONE}"),
    }
    commit_files(tmp_path, files)
    (tmp_path / "entry/b.yaml").unlink()
    result = run_command(*COMMAND, *DIFF_COMMAND, check=False)
    assert result.returncode != 0
    assert "ConfigMap flux-system/cluster was not found" in result.stdout + result.stderr


def test_diff_changed_release_sees_crd_of_other_changed_chart(tmp_path):
    template = f'{{{{ if .Capabilities.APIVersions.Has "example.org/v1" }}}}\n{create_config_map("seen")}{{{{ end }}}}'
    commit_files(tmp_path, create_local_release("web", template) | create_local_release("operator", ""))
    write_files(tmp_path, create_local_release("web", template, values={"color": "blue"}))
    write_files(tmp_path, create_local_release("operator", create_monitor_crd()))
    assert re.search(r"\+ ConfigMap \S*seen", run_cli(*DIFF_COMMAND))


def test_diff_chart_that_omits_existing_crd_does_not_react_to_its_own(tmp_path):
    template = f'{{{{ if not (.Capabilities.APIVersions.Has "example.org/v1") }}}}\n{create_monitor_crd()}{{{{ end }}}}'
    commit_files(tmp_path, create_local_release("operator", ""))
    write_files(tmp_path, create_local_release("operator", template))
    assert "+ CustomResourceDefinition" in run_cli(*DIFF_COMMAND)


def test_diff_added_object_that_unchanged_release_has_is_a_risk(tmp_path):
    config_map = create_object("v1", "ConfigMap", "settings", "shop")
    commit_files(tmp_path, create_local_release("web", config_map))
    write_files(tmp_path, {"entry/b.yaml": config_map})
    assert "two owners, Kustomization flux-system/flux-system and HelmRelease shop/web" in run_cli(*DIFF_COMMAND)


@pytest.mark.parametrize(
    "release_files",
    [OUTER_FILES, create_local_release("outer", "", values={"kustomization": {"path": "./apps"}})],
    ids=["template", "values"],
)
def test_diff_without_charts_lists_file_that_a_chart_may_read(tmp_path, release_files):
    commit_files(tmp_path, {"apps/a.yaml": OUTER_FILES["apps/a.yaml"], **release_files})
    write_files(tmp_path, {"apps/a.yaml": create_config_map("inner", color="blue")})
    assert "apps/a.yaml: a manifest that was changed" in run_cli(*DIFF_COMMAND, "--no-charts")


def test_diff_without_charts_omits_file_that_no_chart_can_read(tmp_path):
    commit_files(tmp_path, create_local_release("web", create_config_map()))
    write_files(tmp_path, {"other/a.yaml": create_config_map()})
    assert run_cli(*DIFF_COMMAND, "--no-charts") == "no changes\n"
