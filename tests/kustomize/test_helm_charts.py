"""`helmCharts`, against the real kustomize and helm."""

import os

import pytest

import postrender
from tests.support import (
    get_cli_error,
    load_objects,
    parse_with_kubectl,
    require_programs,
    run_cli,
    run_command,
    write_files,
)

TEMPLATE = """apiVersion: v1
kind: ConfigMap
metadata: {name: {{ .Release.Name }}}
data:
  values: {{ toJson .Values | quote }}
  namespace: {{ .Release.Namespace }}
  cluster: {{ .Capabilities.KubeVersion.Version }} {{ .Capabilities.APIVersions.Has "example.com/v1" }}
"""
HOOK = "{apiVersion: v1, kind: Pod, metadata: {name: %s, annotations: {helm.sh/hook: %s}}}"
CHART = {
    "Chart.yaml": "{apiVersion: v2, name: till, version: 1.0.0}",
    "values.yaml": "size: small\nlist: [{name: a}]\ndeep: {a: 1, b: 2}\nquiet: false\nnothing: null",
    "templates/settings.yaml": TEMPLATE,
    "templates/hooks.yaml": f"{HOOK % ('test', 'test')}\n---\n{HOOK % ('hook', 'pre-install')}",
    "crds/a.yaml": "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: a.b}}",
}
INLINE_VALUES = {"size": "large", "list": [{"name": "b"}], "deep": {"a": None, "c": 3}, "quiet": True}
NAMED_RELEASE = {"name": "till", "releaseName": "front"}
ENTRIES = [
    {"name": "till"},
    {**NAMED_RELEASE, "valuesInline": INLINE_VALUES, "includeCRDs": True, "skipTests": True},
    {
        **NAMED_RELEASE,
        "valuesInline": INLINE_VALUES,
        "valuesFile": "one.yaml",
        "valuesMerge": "merge",
        "skipHooks": True,
    },
    {
        **NAMED_RELEASE,
        "valuesInline": INLINE_VALUES,
        "valuesFile": "one.yaml",
        "valuesMerge": "replace",
        "namespace": "own",
    },
    {**NAMED_RELEASE, "valuesFile": "one.yaml", "additionalValuesFiles": ["two.yaml"], "kubeVersion": "1.29.0"},
    {"name": "till", "nameTemplate": "named", "apiVersions": ["example.com/v1"]},
]


@pytest.fixture(autouse=True)
def chart_files(tmp_path):
    require_programs("helm")
    write_files(tmp_path / "base" / "charts" / "till", CHART)
    write_files(tmp_path / "base", {"one.yaml": "size: one\ndeep: {b: 5}", "two.yaml": "size: two"})


def assert_matches_kustomize(directory, *flags):
    require_programs("kustomize")
    expected = run_command("kustomize", "build", directory, "--enable-helm", *flags).stdout
    assert parse_with_kubectl(run_cli("build", directory, "--enable-helm", *flags)) == parse_with_kubectl(expected)


@pytest.mark.parametrize("entry", ENTRIES)
def test_helm_charts_entry_under_overlay_matches_kustomize(entry, tmp_path):
    overlay = {"resources": ["base"], "namespace": "top", "namePrefix": "a-", "buildMetadata": ["originAnnotations"]}
    write_files(tmp_path, {"kustomization.yaml": overlay, "base/kustomization.yaml": {"helmCharts": [entry]}})
    assert_matches_kustomize(".")


def test_inflation_generator_with_helm_flags_matches_kustomize(tmp_path, helm):
    generator = {"apiVersion": "builtin", "kind": "HelmChartInflationGenerator", "metadata": {"name": "g"}}
    config = {**generator, **NAMED_RELEASE, "chartHome": "base/charts", "kubeVersion": "1.29.0"}
    write_files(tmp_path, {"kustomization.yaml": {"generators": ["g.yaml"]}, "g.yaml": config})
    assert_matches_kustomize(
        ".", "--helm-kube-version=1.30.0", "--helm-api-versions=example.com/v1", f"--helm-command={helm}"
    )


@pytest.fixture
def remote_chart_kustomization(tmp_path, web):
    """Write `app/kustomization.yaml`, whose chart is in a repository on loopback."""
    run_command("helm", "package", "base/charts/till", "--destination", web.directory)
    run_command("helm", "repo", "index", web.directory)
    entry = {**NAMED_RELEASE, "repo": web.url, "version": "1.0.0", "valuesInline": INLINE_VALUES}
    write_files(tmp_path, {"app/kustomization.yaml": {"helmCharts": [entry]}})


def test_helm_charts_remote_chart_leaves_no_files(remote_chart_kustomization):
    assert '\\"size\\":\\"large' in postrender.build("app", enable_helm=True)
    assert os.listdir("app") == ["kustomization.yaml"]
    assert_matches_kustomize("app")


def test_helm_charts_copy_pulled_by_kustomize_takes_precedence(remote_chart_kustomization, tmp_path):
    require_programs("kustomize")
    run_command("kustomize", "build", "app", "--enable-helm")
    template = TEMPLATE.replace("{{ .Release.Name }}", "edited")
    write_files(tmp_path, {"app/charts/till-1.0.0/till/templates/settings.yaml": template})
    assert load_objects(run_cli("build", "app", "--enable-helm"))[0]["metadata"]["name"] == "edited"


def test_helm_charts_values_file_url_matches_kustomize(tmp_path, web):
    write_files(web.directory, {"one.yaml": "size: served"})
    entry = {**NAMED_RELEASE, "valuesFile": f"{web.url}/one.yaml"}
    write_files(tmp_path, {"base/kustomization.yaml": {"helmCharts": [entry]}})
    assert_matches_kustomize("base")


def test_helm_charts_additional_values_file_url_takes_precedence(tmp_path, web):
    write_files(web.directory, {"one.yaml": "size: served", "two.yaml": "size: later"})
    entry = {**NAMED_RELEASE, "valuesFile": f"{web.url}/one.yaml", "additionalValuesFiles": [f"{web.url}/two.yaml"]}
    write_files(tmp_path, {"base/kustomization.yaml": {"helmCharts": [entry]}})
    assert '"size":"later"' in load_objects(run_cli("build", "base", "--enable-helm"))[0]["data"]["values"]


@pytest.mark.parametrize(
    ("entry", "flags", "message"),
    [
        (NAMED_RELEASE, (), "kustomization.yaml:2: helmCharts[0]: a chart is rendered only with --enable-helm"),
        ({"name": "other"}, ("--enable-helm",), "there is no chart at base/charts/other; give `repo`"),
        (
            {**NAMED_RELEASE, "additionalValuesFiles": ["../a.yaml"]},
            ("--enable-helm",),
            "outside the kustomization's directory",
        ),
        (NAMED_RELEASE, ("--enable-helm", "--helm-command=absent"), "--helm-command is absent"),
    ],
)
def test_helm_charts_invalid_entry_or_flags_fails(entry, flags, message, tmp_path):
    write_files(tmp_path, {"base/kustomization.yaml": {"helmCharts": [entry]}})
    assert message in get_cli_error("build", "base", *flags)
