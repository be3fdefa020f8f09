"""The "Not compared" section of `diff --base`, and the warnings in its Markdown."""

import json
import random

import pytest
import yaml

import postrender
from tests.support import (
    COMMAND,
    commit_files,
    create_config_map,
    create_flux_object,
    create_helm_release,
    only_helm_4,
    run_cli,
    run_command,
    write_files,
)
from tests.support.repositories import ROOT_SOURCE, create_flux_kustomization

pytestmark = [only_helm_4, pytest.mark.usefixtures("helm"), pytest.mark.filterwarnings("ignore::UserWarning")]

CHART_METADATA = "{apiVersion: v2, name: web, version: 1.0.0}"
COMMENT = "\n# edited\n"


def create_object(api_version, kind, **spec):
    return yaml.safe_dump({"apiVersion": api_version, "kind": kind, "metadata": {"name": "web"}, "spec": spec})


def create_release(chart_path, name="web", **chart_spec):
    source = {**ROOT_SOURCE, "namespace": "flux-system"}
    return create_helm_release(name, chart={"spec": {"chart": chart_path, "sourceRef": source, **chart_spec}})


def append_text(path, text=COMMENT):
    path.write_text(path.read_text() + text)


APPLICATION = create_object("argoproj.io/v1alpha1", "Application", source={"path": "apps/web"})
GENERATORS = {
    "Application web": {"entry/a.yaml": APPLICATION},
    "ApplicationSet web": {"entry/a.yaml": create_object("argoproj.io/v1alpha1", "ApplicationSet")},
    "ResourceSet web": {"entry/a.yaml": create_object("fluxcd.controlplane.io/v1", "ResourceSet")},
    "FluxInstance web": {
        "entry/a.yaml": create_object("fluxcd.controlplane.io/v1", "FluxInstance", sync={"path": "apps"})
    },
    "Kustomization flux-system/bucket": {
        "entry/a.yaml": create_flux_kustomization("bucket", "./apps", sourceRef={"kind": "Bucket", "name": "files"}),
        "entry/b.yaml": create_flux_object("Bucket", "files", "flux-system"),
    },
    "HelmRelease shop/web": {"entry/a.yaml": create_release("missing-chart")},
}


@pytest.mark.parametrize("generator", GENERATORS)
def test_unfollowed_generator_is_listed_with_unread_file_outside_path(generator, tmp_path):
    commit_files(tmp_path, {**GENERATORS[generator], "apps/web/a.yaml": create_config_map(size="small")})
    write_files(tmp_path, {"apps/web/a.yaml": create_config_map(size="large")})
    report = postrender.diff_base("main", "entry")
    assert (report.not_compared, report.has_changes, report.failures) == (["apps/web/a.yaml", generator], True, [])


@pytest.mark.parametrize("output", ["text", "markdown", "json"])
def test_every_format_lists_unread_file_and_exits_with_1(output, tmp_path):
    commit_files(tmp_path, {"entry/a.yaml": APPLICATION, "apps/web/plugin.conf": "a"})
    append_text(tmp_path / "apps/web/plugin.conf")
    result = run_command(*COMMAND, "diff", "--base=main", "entry", "--exit-code", "-o", output, check=False)
    assert result.returncode == 1
    assert "no changes" not in result.stdout.lower()
    for expected in ("not-compared" if output == "json" else "Not compared", "apps/web/plugin.conf", "Application"):
        assert expected in result.stdout


UNBUILT_FILES = {
    "apps/kustomization.yaml": "resources: [a.yaml]",
    "apps/a.yaml": create_config_map(),
    "apps/unlisted.yaml": create_config_map("unlisted"),
    "apps/nested/kustomization.yaml": "{resources: [../../../base], configMapGenerator: [{name: a, files: [a.md]}]}",
    "apps/nested/a.md": "page",
    "component/kustomization.yaml": "{apiVersion: kustomize.config.k8s.io/v1alpha1, kind: Component}",
    "chart/Chart.yaml": CHART_METADATA,
    "chart/templates/_helpers.tpl": "text",
    "chart/files/page.md": "page",
    "config/postrender.yaml": "patches: []",
    "production.yaml": "replicas: 1",
    "unparsable.yaml": "a: [",
    "main.jsonnet": "{}",
    ".hidden/a.yaml": create_config_map("hidden"),
    "../base/kustomization.yaml": "configMapGenerator: [{name: b, envs: [b.env]}]",
    "../base/b.env": "A=1",
}


@pytest.mark.parametrize("operation", ["edit", "delete"])
@pytest.mark.parametrize("name", list(UNBUILT_FILES)[2:])
def test_changed_file_that_no_build_reads_is_listed(name, operation, tmp_path):
    (tmp_path / "entry").mkdir()
    commit_files(tmp_path, {f"entry/{path}": text for path, text in UNBUILT_FILES.items()})
    path = (tmp_path / "entry" / name).resolve()
    path.unlink() if operation == "delete" else append_text(path)
    assert postrender.diff_base("main", "entry").not_compared == [str(path.relative_to(tmp_path))]


def test_directory_with_only_a_chart_lists_its_changed_file(tmp_path):
    commit_files(tmp_path, {"Chart.yaml": CHART_METADATA, "values.yaml": "a: 1"})
    append_text(tmp_path / "values.yaml")
    assert postrender.diff_base("main").not_compared == ["values.yaml"]


@pytest.mark.parametrize("path", [".", "entry"])
def test_documentation_change_gives_empty_report(path, tmp_path):
    names = "README.md LICENSE apps/web/README.md chart/README.md docs/a.png mkdocs.yml .github/workflows/a.yaml"
    files = {"entry/a.yaml": APPLICATION, "chart/Chart.yaml": CHART_METADATA}
    commit_files(tmp_path, files | dict.fromkeys(names.split(), "a: 1"))
    write_files(tmp_path, dict.fromkeys(names.split(), "a: 2"))
    report = postrender.diff_base("main", path)
    assert (report.to_text(), report.to_markdown(), report.changes) == ("no changes\n", "", [])


def test_other_clusters_file_is_not_listed_without_a_generator(tmp_path):
    files = {"entry/a.yaml": create_release("chart"), "chart/Chart.yaml": CHART_METADATA}
    commit_files(tmp_path, {**files, "staging/a.yaml": create_config_map()})
    append_text(tmp_path / "staging/a.yaml")
    assert run_cli("diff", "--base=main", "entry", "--exit-code") == "no changes\n"


def test_files_that_a_release_reads_are_not_listed(tmp_path):
    metadata = yaml.safe_load(CHART_METADATA)
    files = {
        "chart/Chart.yaml": yaml.safe_dump(
            metadata | {"dependencies": [{"name": "lib", "repository": "file://../lib"}]}
        ),
        "lib/Chart.yaml": yaml.safe_dump(metadata | {"name": "lib"}),
        "chart/templates/a.yaml": create_config_map(),
        "production.yaml": "a: 1",
        "release.yaml": create_release("chart", valuesFiles=["production.yaml"]),
    }
    commit_files(tmp_path, files)
    for name in files:
        append_text(tmp_path / name)
    assert postrender.diff_base("main").to_text() == "no changes\n"


def test_object_that_moves_between_two_overlays_is_removed_and_added(tmp_path):
    def create_overlays(staging, production):
        names = {"staging": staging, "production": production}
        files = {f"{name}/kustomization.yaml": {"resources": ["../a.yaml", *names[name]]} for name in names}
        return files | {"staging/b.yaml": create_config_map("b"), "production/b.yaml": create_config_map("b")}

    files = {"a.yaml": create_config_map()} | create_overlays(["b.yaml"], [])
    commit_files(tmp_path, files)
    write_files(tmp_path, create_overlays([], ["b.yaml"]))
    arguments = ("diff", "--base=main", "-o", "json", "--load-restrictor=LoadRestrictionsNone")
    assert [(record["owner"], record["change"]) for record in json.loads(run_cli(*arguments))] == [
        ("kustomization production", "added"),
        ("kustomization staging", "removed"),
    ]


@pytest.mark.parametrize(
    ("field", "expected"),
    [("images: [{name: typo, newTag: v2}]", "matches nothing"), ("namespaces: shop", "unknown field")],
)
def test_markdown_has_warning_that_branch_introduces(field, expected, tmp_path):
    files = {"entry/a.yaml": create_flux_kustomization("apps", "./apps"), "apps/a.yaml": create_config_map()}
    commit_files(tmp_path, {**files, "apps/kustomization.yaml": "resources: [a.yaml]\n"})
    append_text(tmp_path / "apps/kustomization.yaml", field)
    assert expected in run_cli("diff", "--base=main", "entry", "-o", "markdown", "--exit-code")


def test_markdown_omits_warning_that_base_has_on_another_line(tmp_path):
    kustomization = "resources: [a.yaml]\nimages: [{name: typo, newTag: v2}]"
    files = {"entry/a.yaml": create_flux_kustomization("apps", "./apps"), "apps/a.yaml": create_config_map()}
    commit_files(tmp_path, {**files, "apps/kustomization.yaml": kustomization})
    write_files(tmp_path, {"apps/kustomization.yaml": COMMENT + kustomization})
    assert postrender.diff_base("main", "entry").to_markdown() == ""


def generate_directory(rng, directory, depth=0):
    """Return a random tree of loose manifests, kustomizations, Components and charts. Each object is unique."""
    name = directory.replace("/", "-")
    manifest = create_config_map(name, size="small")
    layout = rng.choice(["loose", "kustomization", "component", "chart", "release", "synced"])
    if layout in ("chart", "release"):
        files = {
            "chart/Chart.yaml": CHART_METADATA,
            "chart/values.yaml": "color: small",
            "chart/templates/a.yaml": create_config_map(name, size="small", color="{{ .Values.color }}"),
        }
        files |= {"release.yaml": create_release(f"{directory}/chart", name)} if layout == "release" else {}
        return {f"{directory}/{path}": text for path, text in files.items()}
    file_name = rng.choice(["a.yaml", "a.yml", ".a.yaml"])
    files = {f"{directory}/{file_name}": manifest, f"{directory}/b.yaml": create_config_map(f"{name}-b", size="small")}
    children = [rng.choice(["", "", "."]) + f"d{index}" for index in range(rng.randint(1, 2) if depth < 2 else 0)]
    for child in children:
        files |= generate_directory(rng, f"{directory}/{child}", depth + 1)
    if layout in ("kustomization", "component"):
        bases = [
            child for child in children if "kind: Kust" in files.get(f"{directory}/{child}/kustomization.yaml", "")
        ]
        fields = {"kind": layout.title(), "commonAnnotations": {name: "small"}}
        fields["resources"] = ["b.yaml", *(entry for entry in (file_name, *bases) if rng.random() < 0.5)]
        files[f"{directory}/kustomization.yaml"] = yaml.safe_dump(fields)
    elif layout == "synced" and not any("/chart/" in path or "Component" in text for path, text in files.items()):
        files[f"{directory}/sync.yaml"] = create_flux_kustomization(
            name, f"{directory}/{rng.choice(children or ['.'])}"
        )
    return files


@pytest.mark.parametrize("seed", range(25))
def test_change_to_any_manifest_or_chart_under_path_is_compared_or_listed(seed, tmp_path):
    rng = random.Random(seed)
    files = generate_directory(rng, "entry/a") | generate_directory(rng, "entry/b")
    commit_files(tmp_path, files)
    candidates = [path for path, text in files.items() if "small" in text]
    markers = {path: f"marker{index}" for index, path in enumerate(rng.sample(candidates, min(len(candidates), 6)))}
    write_files(tmp_path, {path: files[path].replace("small", marker) for path, marker in markers.items()})
    report = postrender.diff_base("main", "entry")
    assert report.failures == []
    for path, marker in markers.items():
        is_compared = marker in report.to_text()
        assert is_compared != (path in report.not_compared), path


def test_renamed_directory_is_a_change_if_a_generator_may_name_it(tmp_path):
    commit_files(tmp_path, {"entry/a.yaml": APPLICATION, "apps/web/a.yaml": create_config_map()})
    (tmp_path / "apps/web").rename(tmp_path / "apps/shop")
    assert [record["change"] for record in postrender.diff_base("main").changes] == ["added", "removed", "not-compared"]


def test_failure_in_both_versions_is_a_warning_if_only_documentation_changed(tmp_path):
    commit_files(tmp_path, {"kustomization.yaml": "resources: [missing.yaml]", "README.md": "a"})
    append_text(tmp_path / "README.md")
    result = run_command(*COMMAND, "diff", "--base=main", "-o", "markdown", "--exit-code")
    assert result.stdout == ""
    assert "missing.yaml" in result.stderr


def test_failure_in_both_versions_is_reported_if_its_kustomization_names_the_changed_document(tmp_path):
    kustomization = "{resources: [missing.yaml], configMapGenerator: [{name: a, files: [README.md]}]}"
    commit_files(tmp_path, {"kustomization.yaml": kustomization, "README.md": "a"})
    append_text(tmp_path / "README.md")
    assert len(postrender.diff_base("main").failures) == 1


def test_changed_chart_of_a_release_with_invalid_values_in_both_versions_is_a_failure(tmp_path):
    invalid_release = yaml.safe_load(create_release("chart"))
    invalid_release["spec"]["valuesFrom"] = [{"kind": "ConfigMap", "name": "a", "valuesKey": "missing"}]
    files = {
        "release.yaml": invalid_release,
        "a.yaml": create_config_map().replace("name: a", "{name: a, namespace: shop}"),
    }
    commit_files(tmp_path, {**files, "chart/Chart.yaml": CHART_METADATA, "chart/templates/a.yaml": create_config_map()})
    write_files(tmp_path, {"chart/templates/a.yaml": create_config_map(size="large")})
    (failure,) = postrender.diff_base("main").failures
    assert "its inputs changed" in failure


def test_generator_name_from_a_secret_is_redacted(tmp_path):
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "names", "namespace": "flux-system"}}
    files = {
        "entry/a.yaml": create_flux_kustomization(
            "argo", "./argo", postBuild={"substituteFrom": [{"kind": "Secret", "name": "names"}]}
        ),
        "entry/b.yaml": secret | {"stringData": {"NAME": "qzx"}},
        "argo/a.yaml": APPLICATION.replace("name: web", "name: ${NAME}"),
    }
    commit_files(tmp_path, {**files, "apps/web/a.yaml": create_config_map()})
    append_text(tmp_path / "apps/web/a.yaml")
    assert postrender.diff_base("main", "entry").not_compared == ["apps/web/a.yaml", "Application ***"]


def test_owner_name_from_a_short_secret_value_is_redacted(tmp_path):
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "names", "namespace": "flux-system"}}
    post_build = {"substituteFrom": [{"kind": "Secret", "name": "names"}]}
    files = {
        "entry/a.yaml": create_flux_kustomization("tenants", "./tenants", postBuild=post_build),
        "entry/b.yaml": secret | {"stringData": {"NAME": "qzx", "REGION": "eu"}},
        "tenants/a.yaml": create_flux_kustomization("${NAME}", "./web"),
        "tenants/b.yaml": create_flux_kustomization("queue", "./queue"),
    }
    commit_files(tmp_path, files | {"web/a.yaml": create_config_map(), "queue/a.yaml": create_config_map("jobs")})
    write_files(tmp_path, {"web/a.yaml": create_config_map(k="2"), "queue/a.yaml": create_config_map("jobs", k="2")})
    result = run_command(*COMMAND, "diff", "--base", "main", "entry")
    assert "qzx" not in result.stdout + result.stderr
    assert "== Kustomization ***" in result.stdout
    assert "== Kustomization flux-system/queue" in result.stdout


def test_retargeted_symlink_that_no_build_reads_is_listed(tmp_path):
    write_files(tmp_path, {"entry/kustomization.yaml": "resources: [a.yaml]", "entry/a.yaml": create_config_map()})
    (tmp_path / "entry/link").symlink_to("../blue")
    commit_files(tmp_path, {"blue/a.yaml": create_config_map("blue"), "green/a.yaml": create_config_map("green")})
    (tmp_path / "entry/link").unlink()
    (tmp_path / "entry/link").symlink_to("../green")
    assert postrender.diff_base("main", "entry").not_compared == ["entry/link"]


def test_changed_submodule_that_is_not_checked_out_is_listed(tmp_path):
    commit = commit_files(tmp_path, {"entry/a.yaml": create_config_map()})
    (tmp_path / "entry/vendor").mkdir()
    run_command("git", "update-index", "--add", "--cacheinfo", f"160000,{commit},entry/vendor")
    report = postrender.diff_base("main", "entry")
    assert report.not_compared == ["entry/vendor"]
    assert "git submodule update --init" in report.to_markdown()


def test_chart_in_a_replaced_helm_repository_is_compared(tmp_path):
    source = {"kind": "HelmRepository", "name": "charts"}
    files = {
        "a.yaml": create_helm_release(chart={"spec": {"chart": "web", "sourceRef": source}}),
        "b.yaml": create_flux_object("HelmRepository", "charts", url="http://127.0.0.1:9"),
        "charts/web/Chart.yaml": CHART_METADATA,
    }
    commit_files(tmp_path, {**files, "charts/web/templates/a.yaml": create_config_map(size="small")})
    write_files(tmp_path, {"charts/web/templates/a.yaml": create_config_map(size="large")})
    records = json.loads(run_cli("diff", "--base=main", "--source=shop/charts=charts", "-o", "json"))
    assert [(record["kind"], record["change"]) for record in records] == [("ConfigMap", "changed")]
