"""`diff --base`, on real git repositories and with the real Helm."""

import json
import os
import subprocess
import time

import pytest
import yaml

import postrender
from tests.support import (
    COMMAND,
    commit_files,
    create_config_map,
    create_helm_release,
    get_cli_error,
    run_cli,
    run_command,
    write_files,
)
from tests.support.repositories import ROOT_SOURCE, create_flux_kustomization

pytestmark = pytest.mark.parametrize("helm", [4], indirect=True)
TEMPLATE = """\
apiVersion: v1
kind: ConfigMap
metadata: {name: {{ .Release.Name }}}
data:
  stamp: {{ randAlphaNum 12 | quote }}
  line: "token={{ randAlphaNum 12 }} size={{ .Values.size }}"
  values: {{ toJson .Values.more | b64enc | quote }}
---
apiVersion: batch/v1
kind: Job
metadata: {name: once-{{ randAlpha 8 | lower }}}
"""
CHART = {
    "charts/shop/Chart.yaml": "{apiVersion: v2, name: shop, version: 1.0.0}",
    "charts/shop/templates/a.yaml": TEMPLATE,
}
DIFF_ARGUMENTS = ("diff", "--base=main", "entry")


def create_local_release(name, **spec):
    return create_helm_release(
        name, chart={"spec": {"chart": "charts/shop", "sourceRef": {**ROOT_SOURCE, "namespace": "flux-system"}}}, **spec
    )


@pytest.fixture
def repository(helm, tmp_path):
    files = {f"apps/{name}.yaml": create_local_release(name, values={"size": "small"}) for name in ("first", "second")}
    commit_files(
        tmp_path,
        {
            **CHART,
            **files,
            "entry/a.yaml": create_flux_kustomization("apps", "./apps"),
            ".gitignore": "private.yaml\nspy*",
        },
    )
    return tmp_path


def summarize_diff(*arguments):
    """Return the owner, change, kind and field paths of each JSON record that the command with `arguments` prints."""
    process = run_command(*COMMAND, *(arguments or DIFF_ARGUMENTS), "-o", "json", check=False)
    return [
        (item["owner"], item["change"], item["kind"], [field["path"] for field in item["fields"]])
        for item in json.loads(process.stdout)
    ]


def create_helm_spy(helm, repository):
    """Return a program in `repository` that appends its arguments to spy.log, then runs `helm`."""
    spy = write_files(repository, {"spy": f'#!/bin/sh\necho "$@" >>spy.log\nexec {helm} "$@"\n'}) / "spy"
    spy.chmod(0o755)
    return spy


def test_unchanged_repository_renders_no_release_and_has_an_empty_report(helm, repository):
    env = {"HELM_BIN": create_helm_spy(helm, repository)}
    log = write_files(repository, {"spy.log": ""}) / "spy.log"
    assert run_cli(*DIFF_ARGUMENTS, "--exit-code", env=env) == "no changes\n"
    assert run_cli(*DIFF_ARGUMENTS, "-o", "markdown") == ""
    assert "first" not in log.read_text()


def test_changed_release_is_rendered_alone_with_random_values_folded(helm, repository):
    write_files(repository, {"apps/second.yaml": create_local_release("second", values={"size": "large"})})
    text = run_cli(*DIFF_ARGUMENTS, env={"HELM_BIN": create_helm_spy(helm, repository)})
    assert "first" not in (repository / "spy.log").read_text() + text
    assert "== HelmRelease shop/second\n    # apps/second.yaml\n" in text
    assert "folded: 2 random values" in text
    assert summarize_diff() == [
        ("Kustomization flux-system/apps", "changed", "HelmRelease", ["spec.values.size"]),
        ("HelmRelease shop/second", "changed", "ConfigMap", ["data.line"]),
    ]
    assert postrender.diff_base("main", "entry").has_changes


def test_chart_change_is_reported_for_each_of_its_releases(repository):
    write_files(repository, {"charts/shop/templates/b.yaml": create_config_map("new-{{ .Release.Name }}")})
    records = json.loads(run_cli(*DIFF_ARGUMENTS, "-o", "json"))
    assert [(item["name"], item["files"]) for item in records] == [
        (f"new-{name}", ["charts/shop/templates/b.yaml"]) for name in ("first", "second")
    ]


def test_comparison_uses_merge_base_and_untracked_files_but_not_ignored_files(repository):
    run_command("git", "checkout", "--quiet", "-b", "later")
    commit_files(repository, {"apps/later.yaml": create_config_map("later")})
    run_command("git", "checkout", "--quiet", "main")
    commit_files(repository, {"apps/committed.yaml": create_config_map("committed")})
    write_files(
        repository,
        {
            "apps/new.yaml": create_config_map("new"),
            "apps/private.yaml": create_config_map("a"),
            "entry/private.yaml": create_config_map("b"),
        },
    )
    records = json.loads(run_cli("diff", "--base=later", "../entry", "-o", "json", cwd=repository / "apps"))
    assert [(item["name"], item["change"]) for item in records] == [("committed", "added"), ("new", "added")]


def test_moved_release_has_its_objects_at_risk_and_deleted_release_loses_them(repository):
    write_files(repository, {"entry/b.yaml": create_flux_kustomization("other", "./other"), "other/README": ""})
    (repository / "apps" / "first.yaml").rename(repository / "other" / "first.yaml")
    (repository / "apps" / "second.yaml").unlink()
    assert [(owner.partition("/")[2], change, kind) for owner, change, kind, _ in summarize_diff()] == [
        ("flux-system", "added", "Kustomization"),
        ("other", "changed", "HelmRelease"),
        ("apps", "removed", "HelmRelease"),
        ("second", "removed", "ConfigMap"),
        ("second", "removed", "Job"),
        ("first", "at-risk", "ConfigMap"),
        ("first", "at-risk", "Job"),
    ]


@pytest.mark.parametrize(
    ("path", "failed_owners"),
    [
        ("apps/broken.yaml", ["Kustomization flux-system/apps"]),
        ("entry/a.yaml", ["Kustomization flux-system/flux-system"]),
        ("charts/shop/templates/a.yaml", ["HelmRelease shop/first", "HelmRelease shop/second"]),
    ],
)
def test_owner_that_fails_in_either_version_is_neither_removed_nor_added(path, failed_owners, repository):
    write_files(repository, {path: "kind: [{{ fail }}"})
    expected = [(owner, "failed") for owner in failed_owners]
    assert sorted(row[:2] for row in summarize_diff()) == expected
    assert run_command(*COMMAND, *DIFF_ARGUMENTS, check=False).returncode == 1
    assert run_command(*COMMAND, *DIFF_ARGUMENTS, "--exit-code", check=False).returncode == 3
    commit_files(repository, {})
    run_command("git", "revert", "--no-commit", "HEAD")
    assert sorted(row[:2] for row in summarize_diff()) == expected
    assert "at the base: " in run_command(*COMMAND, *DIFF_ARGUMENTS, "-o", "markdown", check=False).stdout


@pytest.mark.parametrize("output", ["text", "json", "markdown"])
@pytest.mark.parametrize("route", ["valuesFrom", "substituteFrom"])
def test_old_and_new_secret_values_are_redacted_in_rendered_objects(route, output, repository):
    def create_files(secret_value, size):
        source = [{"kind": "Secret", "name": "login"}]
        secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "login"}}
        if route == "valuesFrom":
            data, spec = {"values.yaml": f"{{more: {secret_value}, size: {secret_value}}}"}, {"valuesFrom": source}
        else:
            data, spec = {"WORD": secret_value}, {"values": {"more": "${WORD}", "size": "${WORD}"}}
        files = {
            "apps/first.yaml": create_local_release("first", **spec),
            "apps/open.yaml": create_config_map(size=size),
        }
        files |= {
            "apps/gone.yaml": create_config_map(
                "gone", **({"a": "${WORD}"} if size == "small" and route != "valuesFrom" else {})
            )
        }
        post_build = {} if route == "valuesFrom" else {"postBuild": {"substituteFrom": source}}
        return files | {
            "entry/a.yaml": create_flux_kustomization("apps", "./apps", **post_build),
            "entry/s.yaml": yaml.safe_dump({**secret, "stringData": data}),
        }

    commit_files(repository, create_files("fgh", "small"))
    write_files(repository, create_files("yam", "large"))
    report_text = run_cli(*DIFF_ARGUMENTS, "-o", output).replace(".yaml", "")
    assert "data.values" in report_text
    assert "large" in report_text
    for text in ("=fgh", "=yam", " fgh", " yam", '"fgh', '"yam', "ImZnaCI", "InlhbSI"):
        assert text not in report_text
    assert "InlhbSI" in run_cli(*DIFF_ARGUMENTS, "-o", output, "--show-secrets")


@pytest.fixture
def overlays(helm, tmp_path):
    """A repository without Flux, with a changed base, and an old and a new overlay in postrender's dialect."""
    overlay = {
        "resources": ["../../base"],
        "patches": [{"target": {}, "patch": [{"op": "add", "path": "data.own", "value": "a"}]}],
    }
    files = {
        "base/kustomization.yaml": "resources: [a.yaml]",
        "base/a.yaml": create_config_map(k="1"),
        "overlays/old/kustomization.yaml": overlay,
    }
    commit_files(tmp_path, files)
    write_files(tmp_path, {"base/a.yaml": create_config_map(k="2"), "overlays/new/kustomization.yaml": overlay})


@pytest.mark.parametrize(
    ("path", "change", "field_path"), [("overlays/old", "changed", "data.k"), ("overlays/new", "added", "data")]
)
def test_plain_kustomization_is_the_owner_of_its_changes(path, change, field_path, overlays):
    assert summarize_diff("diff", "--base=main", path) == [(f"kustomization {path}", change, "ConfigMap", [field_path])]


def test_default_path_compares_every_overlay(overlays):
    assert [row[:2] for row in summarize_diff("diff", "--base=main")] == [
        ("kustomization overlays/new", "added"),
        ("kustomization overlays/old", "changed"),
    ]


def test_path_missing_from_both_versions_is_an_error(overlays):
    assert "did not at the base" in get_cli_error("diff", "--base=main", "overlays/typo")


def test_failure_record_of_a_flux_owner_has_kind_namespace_and_name(repository):
    write_files(repository, {"apps/broken.yaml": "kind: ["})
    (record,) = postrender.diff_base("main", "entry").changes
    assert (record["kind"], record["namespace"], record["name"]) == ("Kustomization", "flux-system", "apps")


def test_failure_record_of_a_directory_has_its_path_as_name(helm, tmp_path):
    commit_files(tmp_path, {"apps/web/a.yaml": create_config_map()})
    write_files(tmp_path, {"apps/web/a.yaml": create_config_map() + "a: ["})
    (record,) = postrender.diff_base("main").changes
    assert (record["kind"], record["namespace"], record["name"]) == ("directory", "", "apps/web")
    assert (record["owner"], record["change"]) == ("directory apps/web", "failed")


def test_unknown_revision_error_gives_the_fetch_command(repository):
    assert "run `git fetch origin trunk:refs/remotes/origin/trunk`" in get_cli_error("diff", "--base=origin/trunk")


def test_directory_outside_a_checkout_is_a_usage_error(helm):
    assert "in no git checkout" in get_cli_error("diff", "--base=main", status=2)


@pytest.mark.parametrize("revision", ["origin/main", "HEAD~1"])
def test_shallow_clone_error_gives_the_unshallow_command(revision, repository, tmp_path_factory):
    run_command("git", "checkout", "--quiet", "-b", "topic")
    commit_files(repository, {"README": "a"})
    clone = tmp_path_factory.mktemp("clone")
    run_command("git", "clone", "--quiet", "--depth=1", "--no-single-branch", repository.as_uri(), clone)
    assert "shallow, so run `git fetch --unshallow`" in get_cli_error("diff", f"--base={revision}", cwd=clone)


def test_terminated_diff_leaves_checkout_unchanged_and_no_temporary_files(repository, tmp_path_factory):
    def read_checkout_state():
        return {path: (path.stat().st_mtime_ns, path.read_bytes()) for path in repository.rglob("*") if path.is_file()}

    helm_directory, temporary_directory = tmp_path_factory.mktemp("outside"), tmp_path_factory.mktemp("temporary")
    slow_helm = (
        write_files(helm_directory, {"helm": f"#!/bin/sh\ntouch {helm_directory}/started\nexec sleep 60\n"}) / "helm"
    )
    slow_helm.chmod(0o755)
    write_files(repository, {"apps/second.yaml": create_local_release("second", values={"size": "large"})})
    os.utime(repository / "apps" / "first.yaml", (1, 1))
    before = read_checkout_state()
    assert "first.yaml" not in run_cli(*DIFF_ARGUMENTS)
    with subprocess.Popen(
        [*COMMAND, *DIFF_ARGUMENTS], env={**os.environ, "HELM_BIN": str(slow_helm), "TMPDIR": str(temporary_directory)}
    ) as process:
        while not (helm_directory / "started").exists() and process.poll() is None:
            time.sleep(0.02)
        process.terminate()
    assert (process.returncode, read_checkout_state(), list(temporary_directory.iterdir())) == (130, before, [])
