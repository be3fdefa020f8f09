"""`diff --base` with several entries, `--no-charts` and `--release`, and with failures that the base has too."""

import pytest

import postrender
from postrender.engine import pipeline
from tests.support import COMMAND, create_config_map, run_cli, run_command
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

COMPONENT = "{kind: Component, apiVersion: kustomize.config.k8s.io/v1alpha1, namePrefix: x-}"
BROKEN_APP = {"broken/kustomization.yaml": "resources: [missing.yaml, a.yaml]", "broken/a.yaml": create_config_map("b")}


def create_clusters(**regions):
    return {
        f"{name}/a.yaml": create_flux_kustomization("apps", "./apps", postBuild={"substitute": {"REGION": region}})
        for name, region in regions.items()
    }


def test_identical_change_is_shown_once_with_its_entries(compare):
    base = {**create_clusters(dev="eu", prod="us"), "apps/a.yaml": create_config_map(region="${REGION}", size="s")}
    diff = compare(base, {"apps/a.yaml": create_config_map(region="${REGION}", size="m")}, "dev", "prod")
    assert [record["entries"] for record in diff.changes] == [["dev", "prod"]]
    assert "== Kustomization flux-system/apps (in dev, prod)\n" in diff.to_text()
    assert "(in `dev`, `prod`)" in diff.to_markdown()
    assert run_cli("diff", "--base=main", "dev", "prod") == diff.to_text()


def test_changes_that_are_equal_only_after_redaction_are_shown_apart(compare):
    secret = "{apiVersion: v1, kind: Secret, metadata: {name: a}, stringData: {key: '%s-${REGION}'}}"
    base = {**create_clusters(dev="eu", prod="us"), "apps/a.yaml": secret % "old"}
    diff = compare(base, {"apps/a.yaml": secret % "new"}, "dev", "prod")
    assert [record["entries"] for record in diff.changes] == [["dev"], ["prod"]]


def test_no_charts_lists_a_changed_chart_as_not_compared(compare, monkeypatch):
    monkeypatch.setenv("HELM_BIN", "missing-helm")
    base = {**create_entry(apps={}), **create_chart(), "apps/db.yaml": create_release()}
    diff = compare(base, {"chart/templates/b.yaml": ACCOUNT}, no_charts=True)
    assert (diff.has_changes, diff.not_compared) == (True, ["chart/templates/b.yaml"])


@with_helm
def test_release_option_reports_only_that_release(helm, compare):
    base = {**create_entry(apps={}), **create_chart(create_claim(name="a{{ .Release.Name }}"))}
    changes = {"apps/db.yaml": create_release(), "apps/web.yaml": create_release("web"), "apps/a.yaml": ACCOUNT}
    assert [record["name"] for record in compare(base, changes, release="web").changes] == ["web", "aweb"]


def test_unknown_release_is_an_error_with_a_suggestion(compare):
    with pytest.raises(postrender.PostrenderError, match="found no HelmRelease webs; did you mean 'web'"):
        compare({**create_entry(apps={}), "apps/web.yaml": create_release("web")}, {}, release="webs")


def test_failure_of_the_base_is_listed_apart_and_does_not_set_the_status(compare):
    base = {**create_entry(broken={}, apps={}), **BROKEN_APP}
    diff = compare(base, create_entry(apps={"interval": "2h"}, broken={}))
    assert [record["change"] for record in diff.changes] == ["changed", "failed-at-base"]
    assert "Failed at the base too" in diff.to_markdown()
    assert "Failed at the base too" in run_cli("diff", "--base=main", "entry")


@pytest.mark.parametrize(
    "changes",
    [{"broken/a.yaml": create_config_map("c")}, create_entry(broken={"targetNamespace": "shop"})],
    ids=["unread file", "spec"],
)
def test_failure_of_the_base_sets_the_status_if_its_inputs_changed(changes, compare):
    assert compare({**create_entry(broken={}), **BROKEN_APP}, changes, is_complete=False).base_failures == []
    assert run_command(*COMMAND, "diff", "--base=main", "entry", check=False).returncode == 1


def test_manifest_behind_a_failure_of_the_base_is_listed_as_not_compared(compare):
    base = {**create_entry(broken={}), **BROKEN_APP, "broken/a.yaml": create_flux_kustomization("apps", "./apps")}
    assert compare(base, {"apps/a.yaml": ACCOUNT}).not_compared == ["apps/a.yaml"]


@pytest.mark.filterwarnings("ignore::postrender.PostrenderWarning")
def test_absent_config_map_gets_stand_ins(compare):
    entry = create_entry(apps={"postBuild": {"substituteFrom": [{"kind": "ConfigMap", "name": "absent"}]}})
    assert "stand-in-region" in compare(entry, {"apps/a.yaml": create_config_map(region="${REGION}")}).to_text()


def test_unchanged_kustomization_is_built_once(compare, monkeypatch):
    built_paths, build_config = [], pipeline.build_config

    def record_build(config, *arguments):
        built_paths.append(config.directory.path)
        return build_config(config, *arguments)

    monkeypatch.setattr(pipeline, "build_config", record_build)
    base = {**create_entry(first={}, second={}), "first/a.yaml": ACCOUNT, "second/a.yaml": create_config_map()}
    compare(base, {"second/a.yaml": create_config_map(size="m")})
    assert sorted(built_paths) == ["/first", "/second", "/second"]


@pytest.mark.parametrize(
    "changes",
    [
        {"apps/nested/b.yaml": create_config_map()},
        {"apps/nested/kustomization.yaml": "{namePrefix: x-, resources: [a.yaml]}"},
        {".sourceignore": "apps/nested/a.yaml"},
        {"optional/kustomization.yaml": COMPONENT},
    ],
    ids=["new file", "new kustomization", "ignore rule", "optional component"],
)
def test_build_is_repeated_if_only_a_look_up_changed(changes, compare):
    entry = create_entry(apps={"components": ["../optional"], "ignoreMissingComponents": True})
    diff = compare({**entry, "apps/nested/a.yaml": ACCOUNT}, changes)
    assert "Kustomization flux-system/apps" in {record["owner"] for record in diff.changes}


@with_helm
def test_unchanged_release_is_compared_if_it_tests_for_a_new_api_version(helm, compare):
    chart = create_chart('{{ if .Capabilities.APIVersions.Has "example.com/v1" }}' + ACCOUNT + "{{ end }}")
    widget = "{apiVersion: example.com/v1, kind: Widget, metadata: {name: a}}"
    diff = compare({**create_entry(apps={}), **chart, "apps/db.yaml": create_release()}, {"apps/a.yaml": widget})
    assert [record["kind"] for record in diff.changes] == ["Widget", "ServiceAccount"]


@with_helm
@pytest.mark.parametrize("added_name", ["provider", "db"])
def test_chart_sees_the_crds_of_another_release(added_name, helm, compare):
    chart = create_chart('{{ if .Capabilities.APIVersions.Has "example.com/v1" }}' + ACCOUNT + "{{ end }}")
    chart |= {"provider/Chart.yaml": chart["chart/Chart.yaml"], "provider/crds/a.yaml": create_crd()}
    files = {"apps/db.yaml": create_release(), "apps/provider.yaml": create_release("provider", "provider")}
    added_files = {f"apps/{added_name}.yaml": files.pop(f"apps/{added_name}.yaml")}
    diff = compare({**create_entry(apps={}), **chart, **files}, added_files)
    assert "ServiceAccount" in [record["kind"] for record in diff.changes]
