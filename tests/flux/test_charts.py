"""Charts from real sources on loopback."""

import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path
from types import SimpleNamespace

import pytest

from postrender.core.origin import Origin
from postrender.flux.chart_resolver import ChartResolver
from postrender.flux.helm_release import HelmRelease
from postrender.helm.client import Helm
from postrender.sources.downloads import Downloader
from postrender.sources.source import Source
from postrender.vfs import helmignore
from postrender.vfs.disk import DISK
from postrender.vfs.file_tree import load_tree
from tests.support import (
    CHART,
    COMMAND,
    commit_files,
    create_flux_object,
    create_helm_release,
    get_cli_error,
    get_config_map_data,
    load_objects,
    only_helm_4,
    run_cli,
    run_command,
    write_files,
)
from tests.support.charts import (
    create_archive,
    create_chart_files,
    create_repository_release,
    pack_chart,
    package_chart,
    reference_source_chart,
    render_field,
)


def test_helm_repository_version_constraints_resolve_with_one_download_each(helm, web):
    package_chart(helm, web.directory, "1.0.0", "1.1.0", "2.0.0")
    run_command(helm, "repo", "index", web.directory)
    manifests = create_flux_object("HelmRepository", "charts", url=web.url) + create_helm_release(
        "latest", chart=reference_source_chart("HelmRepository")
    )
    manifests += "".join(
        create_helm_release(name, chart=reference_source_chart("HelmRepository", version="1.x")) for name in "abc"
    )
    manifests += create_flux_object(
        "HelmChart", "pinned", **reference_source_chart("HelmRepository", version="1.0.0")["spec"]
    )
    manifests += create_helm_release("d", chartRef={"kind": "HelmChart", "name": "pinned"})
    assert render_field(manifests) == {"latest": "2.0.0", "a": "1.1.0", "b": "1.1.0", "c": "1.1.0", "d": "1.0.0"}
    assert web.requests.count("/shop-1.1.0.tgz") == 1


def test_helm_repository_missing_object_is_reported(helm):
    release = create_helm_release(chart=reference_source_chart("HelmRepository"))
    assert "HelmRepository shop/charts was not found" in get_cli_error("template", stdin=release)


def test_helm_repository_with_secret_ref_uses_repository_added_to_helm(helm, web, tmp_path, monkeypatch):
    monkeypatch.setenv("HELM_REPOSITORY_CONFIG", str(tmp_path / "repositories.yaml"))
    run_command(helm, "repo", "index", web.directory)
    run_command(helm, "repo", "add", "private", web.url)
    package_chart(helm, web.directory, "3.0.0")
    run_command(helm, "repo", "index", web.directory)
    manifests = create_flux_object(
        "HelmRepository", "charts", url=web.url, secretRef={"name": "login"}
    ) + create_helm_release(chart=reference_source_chart("HelmRepository"))
    assert get_config_map_data(run_cli("template", stdin=manifests))["web"]["version"] == "3.0.0"


@pytest.fixture(scope="module")
def chart_git_repository(tmp_path_factory):
    """A git repository with a tagged commit for each of three chart versions."""
    directory = tmp_path_factory.mktemp("repository")
    shutil.copytree(CHART, directory / "charts" / "shop")
    commits = {}
    for version in ("1.0.0", "1.2.0", "2.0.0"):
        metadata = f"{{apiVersion: v2, name: shop, version: {version}}}"
        files = {"charts/shop/Chart.yaml": metadata, "prod.yaml": "greeting: prod"}
        commits[version] = commit_files(directory, files, f"v{version}")
    return SimpleNamespace(url=directory.as_uri(), commits=commits)


def render_git_chart(url, ref):
    """Return the chart version and the greeting that `ref` of the git repository at `url` renders."""
    values_files = ["./charts/shop/values.yaml", "prod.yaml"]
    manifests = create_flux_object("GitRepository", "charts", url=url, ref=ref)
    manifests += create_helm_release(
        chart=reference_source_chart("GitRepository", "./charts/shop", valuesFiles=values_files)
    )
    data = get_config_map_data(run_cli("template", stdin=manifests))["web"]
    return data["version"], data["greeting"]


@only_helm_4
@pytest.mark.parametrize(
    ("ref", "expected_version"),
    [({"branch": "main"}, "2.0.0"), ({"tag": "v1.0.0"}, "1.0.0"), ({"semver": "^1"}, "1.2.0")],
)
def test_git_repository_ref_selects_chart_version(helm, chart_git_repository, ref, expected_version):
    assert render_git_chart(chart_git_repository.url, ref) == (expected_version, "prod")


@only_helm_4
def test_git_repository_commit_overrides_branch(helm, chart_git_repository):
    ref = {"commit": chart_git_repository.commits["1.2.0"], "branch": "main"}
    assert render_git_chart(chart_git_repository.url, ref) == ("1.2.0", "prod")


@pytest.fixture
def archive_url(helm, web):
    """The URL of a Helm repository whose chart has a second values file, a subchart and a .helmignore."""
    subchart = create_chart_files("inner", directory="shop/charts/inner", files={"notes.md": "x"})
    files = create_chart_files(files={".helmignore": "*.md", "values.yaml": "greeting: a", "prod.yaml": "greeting: b"})
    (web.directory / "shop-1.0.0.tgz").write_bytes(create_archive(files | subchart))
    run_command(helm, "repo", "index", web.directory)
    return web.url


def test_values_files_in_archive_are_merged_and_other_files_kept(archive_url, tmp_path):
    """The user's unrelated Helm repository has no index, which must not fail the download."""
    write_files(tmp_path, {"repositories.yaml": {"repositories": [{"name": "other", "url": f"{archive_url}/other"}]}})
    manifests = create_repository_release(
        archive_url, valuesFiles=["values.yaml", "./prod.yaml", "no"], ignoreMissingValuesFiles=True
    )
    manifests += create_helm_release("plain", chart=reference_source_chart("HelmRepository"))
    output = run_cli("template", stdin=manifests, env={"HELM_REPOSITORY_CONFIG": tmp_path / "repositories.yaml"})
    assert [get_config_map_data(output)[name]["greeting"] for name in ("plain", "web")] == ["a", "b"]
    subchart_files = [item["data"]["files"] for item in load_objects(output) if item["metadata"]["name"] == "inner"]
    assert subchart_files == ["notes.md "] * 2


def test_values_files_missing_from_archive_is_reported(archive_url):
    manifests = create_repository_release(archive_url, valuesFiles=["no"])
    assert "there is no file no;" in get_cli_error("template", stdin=manifests)


@only_helm_4
def test_helm_repository_download_error_suggests_source_option_without_password(helm, web):
    error = get_cli_error("template", stdin=create_repository_release(web.url.replace("://", "://me:s3cret@")))
    assert "--source shop/charts=PATH" in error
    assert "s3cret" not in error


def get_chart_versions(output):
    return {name: data["version"] for name, data in get_config_map_data(output).items()}


def create_git_release(path="parent", name="web"):
    return create_flux_object("GitRepository", "charts", url="https://git.invalid/charts") + create_helm_release(
        name, chart=reference_source_chart("GitRepository", path)
    )


@pytest.mark.parametrize(
    ("path", "expected_subcharts", "expected_warning"),
    [
        ("parent", {"shop": "1.1.0", "near": "1.0.0"}, "Flux leaves shop out of the chart near"),
        ("stale", {"shop": "1.0.0"}, "Flux leaves near out of the chart stale"),
        ("old", {"one": "1.1.0", "two": "2.0.0"}, ""),
    ],
)
def test_dependencies_of_source_chart_are_added_as_in_flux(
    helm, web, tmp_path, path, expected_subcharts, expected_warning
):
    pack_chart(web.directory, "1.0.0", "1.1.0", "2.0.0")
    run_command(helm, "repo", "index", web.directory)
    remote = {"name": "shop", "version": "1.x", "repository": web.url}
    sibling = {"name": "near", "version": "^1", "repository": "file://../near"}
    lock = {"dependencies": [remote | {"version": "1.0.0"}], "digest": "sha256:stale"}
    aliases = [remote | {"alias": "one"}, remote | {"alias": "two", "version": "2.0.0"}]
    files = create_chart_files("near", dependencies=[remote]) | {
        **create_chart_files("parent", dependencies=[remote, sibling], files={".helmignore": "*.tgz\ncharts/"}),
        **create_chart_files(
            "stale", dependencies=[remote | {"version": "2.0.0"}, sibling], files={"Chart.lock": lock}
        ),
        **create_chart_files("old", apiVersion="v1", files={"requirements.yaml": {"dependencies": aliases}}),
    }
    source = f"--source=shop/charts={write_files(tmp_path / 'source', files)}"
    result = run_command(*COMMAND, "template", source, stdin=create_git_release(path))
    assert get_chart_versions(result.stdout) == {"web": "1.0.0", **expected_subcharts}
    assert expected_warning in result.stderr
    assert sum(file.is_file() for file in (tmp_path / "source").rglob("*")) == len(files)


@only_helm_4
@pytest.mark.parametrize(
    ("repository", "version", "expected_error"),
    [
        ("file://../../source/near", "1.0.0", "no chart at ../source/near"),
        ("file://../link", "1.0.0", "no chart at link"),
        ("file://../near", "2.0.0", "needs near 2.0.0, but ../near has 1.0.0"),
        ("@stable", "1.0.0", "Flux needs an http, https, oci or file URL"),
    ],
)
def test_dependency_that_flux_rejects_is_reported(helm, tmp_path, repository, version, expected_error):
    parent_chart = create_chart_files(
        "parent", dependencies=[{"name": "near", "version": version, "repository": repository}]
    )
    write_files(tmp_path / "source", parent_chart | create_chart_files("near"))
    (tmp_path / "source" / "link").symlink_to(write_files(tmp_path, create_chart_files("near")) / "near")
    assert expected_error in get_cli_error("template", "--source=shop/charts=source", stdin=create_git_release())


@pytest.mark.parametrize(
    "rules", ["# a\n*.md\n/b.txt\n d/e/ \nd/?.txt\na.txt/", "[^a-zC]*\n\\a.txt\n[!x]*.txt", "!*[lsdt]", "!d/"]
)
def test_helmignore_rules_match_helm(helm, tmp_path, rules):
    names = ("a.txt", "b.txt", "x1.txt", "c.md", "d/b.txt", "d/bb.txt", "d/c.md", "d/e/f", "Z", "templates/.hidden")
    write_files(tmp_path, create_chart_files(files={".helmignore": rules} | dict.fromkeys(names, "{{ fail }}")))
    helm_result = run_command(helm, "template", "web", "shop", check=False)
    chart_files = {path for path, _ in helmignore.iter_chart_files(load_tree(DISK, str(tmp_path / "shop"), "shop"))}
    if helm_result.returncode:
        assert "Chart.yaml" not in chart_files
    else:
        assert chart_files == {
            "Chart.yaml",
            "templates/a.yaml",
            *get_config_map_data(helm_result.stdout)["web"]["files"].split(),
        }


@only_helm_4
def test_source_option_directory_replaces_helm_repository(helm, tmp_path):
    pack_chart(tmp_path / "packed", "1.0.0", "1.1.0", "2.0.0", files={"prod.yaml": "greeting: prod"})
    pack_chart(tmp_path / "packed", "9.0.0", name="shop-crds")
    write_files(tmp_path / "packed", create_chart_files("loose", "3.0.0"))
    (tmp_path / "packed" / "other.tgz").write_bytes(create_archive(create_chart_files(version="0.5.0")))
    write_files(
        tmp_path / "packed", {"index.yaml": {"entries": {"shop": [{"version": "0.5.0", "urls": ["other.tgz"]}]}}}
    )
    manifests = create_repository_release("https://charts.invalid", "latest")
    for name, fields in {
        "exact": {"version": "1.0.0", "valuesFiles": ["prod.yaml"]},
        "range": {"version": "1.x"},
        "indexed": {"version": "0.5.0"},
        "loose": {"chart": "loose", "version": "1.0.0"},
    }.items():
        manifests += create_helm_release(name, chart=reference_source_chart("HelmRepository", **fields))
    result = run_command(*COMMAND, "template", "--source=shop/charts=packed", stdin=manifests)
    versions = get_chart_versions(result.stdout)
    assert versions == {"latest": "2.0.0", "exact": "1.0.0", "range": "1.1.0", "indexed": "0.5.0", "loose": "3.0.0"}
    assert get_config_map_data(result.stdout)["exact"]["greeting"] == "prod"
    assert "is version 3.0.0 of the chart, and stands in for 1.0.0" in result.stderr


@only_helm_4
def test_source_option_directory_without_requested_version_is_reported(helm, tmp_path):
    pack_chart(tmp_path / "packed", "1.0.0", "1.1.0", "2.0.0")
    manifests = create_repository_release("https://charts.invalid", version="4.0.0")
    error = get_cli_error("template", "--source=shop/charts=packed", stdin=manifests)
    assert "no chart for shop 4.0.0; it has 1.0.0" in error


@only_helm_4
def test_chart_option_values_files_resolve_in_local_chart(helm, tmp_path):
    write_files(tmp_path, create_chart_files(files={"prod.yaml": "greeting: prod", ".helmignore": "prod.yaml"}))
    (tmp_path / "shop" / "templates").rename(tmp_path / "shared")
    (tmp_path / "shop" / "templates").symlink_to(tmp_path / "shared")
    manifests = create_helm_release(
        chart=reference_source_chart("GitRepository", "./charts/shop", valuesFiles=["charts/shop/prod.yaml"])
    )
    assert render_field(manifests, "--chart=shop", field="greeting") == {"web": "prod"}


@pytest.fixture
def get_identity(helm, web, tmp_path):
    """A function that returns a chart's identity. Computing an identity must send no request."""
    downloader = Downloader(str(tmp_path))

    def get_identity(kind, changed_files=(), spec=None, **fields):
        dependencies = [{"name": "near", "repository": "file://../near"}, {"name": "far", "repository": web.url}]
        files = create_chart_files(dependencies=dependencies) | create_chart_files("near") | {"prod.yaml": "a: 1"}
        directory = write_files(Path(tempfile.mkdtemp(dir=tmp_path)), files | dict(changed_files))
        sources = SimpleNamespace(
            find_source=lambda *_: Source(kind, "shop", directory.name, spec or {"url": web.url}),
            get_files=lambda _: load_tree(DISK, str(directory), ""),
        )
        if kind == "OCIRepository":
            release_spec = {"chartRef": {"kind": kind}}
        else:
            release_spec = {"chart": reference_source_chart(kind, **fields)}
        resolver = ChartResolver(Helm(), sources, downloader, str(tmp_path))
        identity = resolver.get_chart_identity(HelmRelease({"spec": release_spec}, Origin()))
        assert not web.requests
        return identity

    return get_identity


@only_helm_4
def test_chart_identity_unrelated_files_are_ignored(get_identity):
    assert get_identity("GitRepository") == get_identity("GitRepository", {"prod.yaml": "a: 2", "README.md": ""})


@only_helm_4
def test_chart_identity_trailing_slash_and_interval_are_ignored(get_identity, web):
    spec = {"url": f"{web.url}/", "interval": "1h"}
    assert get_identity("HelmRepository") == get_identity("HelmRepository", spec=spec)


@only_helm_4
def test_chart_identity_different_inputs_are_distinct(get_identity, web):
    identities = [
        get_identity("GitRepository"),
        get_identity("GitRepository", {"near/values.yaml": "a: 1"}),
        get_identity("GitRepository", {"shop/templates/b.yaml": ""}),
        get_identity("GitRepository", valuesFiles=["prod.yaml"]),
        get_identity("GitRepository", {"prod.yaml": "a: 2"}, valuesFiles=["prod.yaml"]),
        get_identity("HelmRepository"),
        get_identity("HelmRepository", version="1.0.0"),
        get_identity("HelmRepository", valuesFiles=["prod.yaml"]),
        get_identity("OCIRepository"),
        get_identity("OCIRepository", spec={"url": web.url, "ref": {"tag": "1.0.0"}}),
    ]
    assert len(set(identities)) == len(identities)


@only_helm_4
@pytest.mark.parametrize("kind", ["GitRepository", "HelmRepository"])
def test_template_sigterm_during_download_exits_and_removes_temporary_files(kind, helm, tmp_path):
    (tmp_path / "tmp").mkdir()
    with socket.create_server(("127.0.0.1", 0)) as unresponsive_server:
        unresponsive_server.settimeout(30)
        source = create_flux_object(
            kind, "charts", url=f"http://127.0.0.1:{unresponsive_server.getsockname()[1]}/charts"
        )
        write_files(tmp_path, {"all.yaml": source + create_helm_release(chart=reference_source_chart(kind))})
        env = {**os.environ, "TMPDIR": str(tmp_path / "tmp")}
        with (
            subprocess.Popen([*COMMAND, "template", "all.yaml"], env=env, stderr=subprocess.DEVNULL) as process,
            unresponsive_server.accept()[0],
        ):
            process.terminate()
            assert process.wait(timeout=30) == 130
    assert not list((tmp_path / "tmp").iterdir())
