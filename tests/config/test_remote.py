"""Remote bases, from repositories and servers that the tests set up."""

import socket

import pytest

from postrender.config.remote import GitLocation
from tests.support import (
    commit_files,
    create_config_map,
    get_cli_error,
    get_render_error,
    load_objects,
    require_programs,
    run_cli,
    run_command,
    write_files,
)


@pytest.fixture
def vendor(tmp_path, monkeypatch):
    """The URL of a git repository and its first commit, tagged v1. Asserts afterwards that no clone is left."""
    require_programs("git")
    (tmp_path / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "tmp"))
    files = {
        "deploy/app/kustomization.yaml": "resources: [../base]",
        "deploy/base/kustomization.yaml": "resources: [r.yaml]",
    }
    first_commit = commit_files(
        tmp_path / "vendor", {**files, "deploy/base/r.yaml": create_config_map(version="1")}, tag="v1"
    )
    commit_files(tmp_path / "vendor", {"deploy/base/r.yaml": create_config_map(version="2")})
    yield (tmp_path / "vendor").as_uri(), first_commit
    assert not list((tmp_path / "tmp").iterdir())


@pytest.mark.parametrize(("query", "version"), [("?ref=v1", "1"), ("?ref=main", "2"), ("?version={}", "1"), ("", "2")])
def test_remote_base_with_local_patch_matches_kustomize(query, version, vendor, tmp_path):
    url = f"{vendor[0]}//deploy/app{query.format(vendor[1])}"
    write_files(
        tmp_path,
        {
            "p.yaml": create_config_map(patched="x"),
            "kustomization.yaml": {"resources": [url], "patches": [{"path": "p.yaml"}]},
        },
    )
    assert (
        load_objects(run_cli("build", url, "--patch", "p.yaml"))
        == load_objects(run_cli("build"))
        == load_objects(create_config_map(version=version, patched="x"))
    )
    require_programs("kustomize")
    assert load_objects(run_command("kustomize", "build", ".").stdout) == load_objects(run_cli("build"))


@pytest.mark.parametrize(
    ("url", "expected_parts"),
    [
        ("github.com/org/repo/a/b?ref=v1", ("https://github.com/org/repo", "a/b", "v1")),
        ("https://git.example.com/group/sub/repo.git/a", ("https://git.example.com/group/sub/repo.git", "a", "HEAD")),
        (
            "git::https://git.example.com/group/sub/repo//a/b?version=x",
            ("https://git.example.com/group/sub/repo", "a/b", "x"),
        ),
        (
            "git@git.example.com:org/repo/a?ref=feature/x&timeout=1m30s",
            ("git@git.example.com:org/repo", "a", "feature/x"),
        ),
        ("ssh://git@git.example.com:2222/org/repo.git", ("ssh://git@git.example.com:2222/org/repo.git", "", "HEAD")),
        (
            "https://git.example.com/org/project/_git/repo/a",
            ("https://git.example.com/org/project/_git/repo", "a", "HEAD"),
        ),
    ],
)
def test_git_location_parses_repository_path_and_ref(url, expected_parts):
    location = GitLocation(url)
    assert (location.repository, location.path, location.ref) == expected_parts


@pytest.mark.parametrize(
    ("url", "expected_message"),
    [
        ("{}//deploy/app?ref=--upload-pack=touch ran", "is not a branch, a tag or a commit"),
        ("{}//deploy/app?ref=main:refs/heads/x", "is not a branch, a tag or a commit"),
        ("ext::touch ran://x", "is not a git URL"),
        ("ssh://-oProxyCommand=touch%20ran/org/repo", "is not a git URL"),
        ("{}//deploy/app?ref=v9", "cannot fetch v9"),
        ("{}//absent", "has no directory absent"),
        ("{}//../..", "outside the repository"),
    ],
)
def test_invalid_git_url_fails_and_runs_no_command(url, expected_message, vendor, tmp_path):
    assert expected_message in get_cli_error("build", url.format(vendor[0]))
    assert not list(tmp_path.rglob("ran"))


@pytest.mark.parametrize("entry", ["link.yaml", "../../../../outside"])
def test_remote_base_cannot_read_outside_clone(entry, vendor, tmp_path):
    write_files(tmp_path, {"outside/kustomization.yaml": "resources: [r.yaml]", "outside/r.yaml": create_config_map()})
    (tmp_path / "vendor" / "link.yaml").symlink_to(tmp_path / "outside" / "r.yaml")
    commit_files(tmp_path / "vendor", {"kustomization.yaml": {"resources": [entry]}})
    assert "outside the repository" in get_cli_error("build", vendor[0], "--load-restrictor=LoadRestrictionsNone")


def test_remote_base_listing_itself_reports_cycle(vendor, tmp_path):
    commit_files(tmp_path / "vendor", {"kustomization.yaml": {"resources": [vendor[0]]}})
    assert "cycle" in get_cli_error("build", vendor[0])


@pytest.mark.parametrize("path", ["org/repo//a", "absent.yaml"])
def test_fetch_error_redacts_url_credentials(path, vendor, web, tmp_path):
    write_files(
        tmp_path, {"kustomization.yaml": {"resources": [web.url.replace("://", "://user:hunter2@") + f"/{path}"]}}
    )
    message = get_cli_error("build")
    assert "://***@127.0.0.1" in message
    assert "hunter2" not in message


def test_unresponsive_git_server_times_out(vendor):
    with socket.create_server(("127.0.0.1", 0)) as server:
        assert "did not finish within 1 s" in get_cli_error(
            "build", f"http://127.0.0.1:{server.getsockname()[1]}/org/repo?timeout=1"
        )


def test_resource_file_at_url_is_built(web, tmp_path):
    write_files(web.directory, {"release/install.yaml": create_config_map()})
    write_files(
        tmp_path, {"kustomization.yaml": {"resources": [f"{web.url}/release/install.yaml"], "nameSuffix": "-x"}}
    )
    assert load_objects(run_cli("build")) == load_objects(create_config_map("a-x"))


def test_urls_in_resources_generators_and_patches_match_kustomize(web, tmp_path):
    generator = {
        "name": "generated",
        "envs": [f"{web.url}/app.env"],
        "files": [f"{web.url}/text", f"other={web.url}/text"],
    }
    config = {
        "resources": [f"{web.url}/latest?ref=v1"],
        "configMapGenerator": [generator],
        "patches": [{"path": f"{web.url}/patch"}],
    }
    write_files(
        web.directory,
        {"latest": create_config_map(), "app.env": "A=b\n", "text": "hello", "patch": create_config_map(k="v")},
    )
    write_files(tmp_path, {"app/kustomization.yaml": config})
    require_programs("kustomize")
    assert load_objects(run_cli("build", "app")) == load_objects(run_command("kustomize", "build", "app").stdout)


def test_config_passed_as_data_cannot_read_url(web):
    write_files(web.directory, {"app.env": "A=b\n"})
    config = {"configMapGenerator": [{"name": "generated", "envs": [f"{web.url}/app.env"]}]}
    assert "this config sees no files" in get_render_error(create_config_map(), config)


def test_url_of_html_page_reports_git_and_file_errors(web, tmp_path):
    require_programs("git")
    write_files(tmp_path, {".web/page": "<html>", "kustomization.yaml": {"resources": [f"{web.url}/page"]}})
    assert "Nor is it a file of manifests" in get_cli_error("build")
