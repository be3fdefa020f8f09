"""A repository's filesystem: what a branch cannot read, and checkouts that lack files."""

import json
import shutil

import pytest

from postrender.core import limits
from tests.support import (
    COMMAND,
    commit_files,
    create_config_map,
    create_flux_object,
    create_helm_release,
    get_cli_error,
    only_helm_4,
    run_cli,
    run_command,
    write_files,
)
from tests.support.repositories import create_flux_kustomization, list_config_map_names

MARKER = "private-marker"
PRIVATE = create_config_map("private", token=MARKER)
CHART = {
    "Chart.yaml": "{apiVersion: v2, name: shop, version: 1.0.0}",
    "templates/a.yaml": create_config_map(a="{{ .Files.Get `a` }}"),
}


@pytest.fixture
def repository(tmp_path, monkeypatch):
    """A Flux repository whose ignored files, git config and surroundings contain MARKER."""
    root = tmp_path / "fleet"
    write_files(tmp_path, {"outside/private.yaml": PRIVATE, "outside/kustomization.yaml": "resources: [private.yaml]"})
    files = {
        "entry/apps.yaml": create_flux_kustomization("apps", "./apps"),
        "apps/web.yaml": create_config_map("web"),
        ".gitignore": "ignored/\n",
    }
    commit_files(root, files)
    write_files(root, {"ignored/private.yaml": PRIVATE, "ignored/kustomization.yaml": "resources: [private.yaml]"})
    monkeypatch.chdir(root)
    run_command("git", "config", "test.token", MARKER)
    return root


def run_git(*arguments):
    return run_command(
        "git", "-c", "protocol.file.allow=always", "-c", "user.name=a", "-c", "user.email=a@a", *arguments
    )


def assert_fails_without_marker(*arguments):
    result = run_command(*COMMAND, *arguments, check=False)
    output = result.stdout + result.stderr
    assert (result.returncode, MARKER in output, "internal error" in output) == (1, False, False), output
    return output


def get_changes(*arguments, **options):
    records = json.loads(run_cli("diff", "--base=main", "-o", "json", *arguments, **options))
    return [(record["name"], record["change"]) for record in records]


COMMANDS = pytest.mark.parametrize("command", [("diff", "--base=main"), ("template", "--no-charts")], ids=" ".join)


@COMMANDS
@pytest.mark.parametrize("directory", ["entry", "apps"])
@pytest.mark.parametrize("path", ["../.git/config", "../ignored/private.yaml", "../../outside/private.yaml"])
def test_generator_cannot_read_private_file(command, directory, path, repository):
    write_files(
        repository, {f"{directory}/kustomization.yaml": {"configMapGenerator": [{"name": "a", "files": [path]}]}}
    )
    assert_fails_without_marker(*command, "entry")


@COMMANDS
@pytest.mark.parametrize("path", ["../ignored", "../../outside", "../ignored/private.yaml"])
def test_resources_cannot_name_private_path(command, path, repository):
    write_files(repository, {"entry/kustomization.yaml": {"resources": [path]}})
    assert_fails_without_marker(*command, "entry")


@COMMANDS
@pytest.mark.parametrize("name", ["link.yaml", "kustomization.yaml"])
@pytest.mark.parametrize("target", ["../ignored/private.yaml", "../../outside/private.yaml"])
def test_symlink_in_entry_directory_cannot_reach_private_file(command, name, target, repository):
    (repository / "entry" / name).symlink_to(target)
    assert "symlink" in assert_fails_without_marker(*command, "entry")


@COMMANDS
@pytest.mark.parametrize("target", ["ignored", "../outside"])
def test_entry_directory_cannot_be_symlink_to_private_directory(command, target, repository):
    (repository / "linked").symlink_to(target)
    assert_fails_without_marker(*command, "linked")


def test_symlink_inside_repository_is_followed_on_both_sides(repository):
    (repository / "entry" / "link.yaml").symlink_to("../shared/first.yaml")
    commit_files(repository, {f"shared/{name}.yaml": create_config_map(name) for name in ("first", "second")})
    (repository / "entry" / "link.yaml").unlink()
    (repository / "entry" / "link.yaml").symlink_to("../shared/second.yaml")
    assert get_changes("entry") == [("second", "added"), ("first", "removed")]


def test_branch_cannot_expose_ignored_file_by_editing_gitignore(repository):
    write_files(repository, {".gitignore": "", "entry/kustomization.yaml": {"resources": ["../ignored"]}})
    assert "base's .gitignore ignores them" in assert_fails_without_marker("diff", "--base=main", "entry")


def test_template_reads_ignored_path_that_user_names(repository):
    assert list_config_map_names("ignored") == ["private"]


def test_diff_rejects_ignored_entry(repository):
    assert "git ignores ignored" in get_cli_error("diff", "--base=main", "ignored")


@pytest.fixture(params=["base", "source"])
def file_url(request, repository):
    """The URL of a repository on disk, which the working tree names as a remote base or as a source."""
    commit_files(repository.parent / "outside", {})
    url = (repository.parent / "outside").as_uri()
    if request.param == "base":
        write_files(repository, {"apps/kustomization.yaml": {"resources": ["web.yaml", url]}})
    else:
        source = create_flux_object("GitRepository", "other", "flux-system", url=url, ref={"branch": "main"})
        reference = {"kind": "GitRepository", "name": "other"}
        write_files(
            repository, {"entry/other.yaml": source + create_flux_kustomization("other", "./", sourceRef=reference)}
        )
    return url


def test_diff_rejects_file_url(file_url):
    assert "may not name a file:// URL" in assert_fails_without_marker("diff", "--base=main", "entry")


def test_diff_reads_file_url_that_source_option_gives(file_url):
    assert ("private", "added") in get_changes("entry", f"--source={file_url}={file_url}")


@pytest.mark.parametrize("suffix", ["../outside", "%2e%2e/outside", "ignored", ".git"])
def test_source_prefix_cannot_be_extended_to_private_directory(suffix, repository):
    source = create_flux_object("GitRepository", "other", "flux-system", url=f"https://example.org/shop/{suffix}")
    reference = {"kind": "GitRepository", "name": "other"}
    write_files(
        repository, {"entry/other.yaml": source + create_flux_kustomization("other", "./", sourceRef=reference)}
    )
    assert_fails_without_marker("diff", "--base=main", "entry", "--source=https://example.org/shop=.")


@only_helm_4
@pytest.mark.parametrize("target", ["../../../ignored/private.yaml", "../../../../outside/private.yaml"])
@pytest.mark.parametrize("route", ["helmCharts", "source"])
def test_local_chart_cannot_reach_private_file(route, target, helm, repository):
    write_files(repository / "vendor/charts/shop", CHART)
    (repository / "vendor/charts/shop/a").symlink_to(target)
    if route == "helmCharts":
        write_files(repository, {"vendor/kustomization.yaml": {"helmCharts": [{"name": "shop", "releaseName": "a"}]}})
        arguments = ("vendor", "--enable-helm")
    else:
        write_files(repository, {"apps/shop.yaml": create_release()})
        arguments = ("entry", "--source=shop/charts=vendor/charts")
    assert "charts/shop" in assert_fails_without_marker("diff", "--base=main", *arguments)


def create_release():
    chart = {"spec": {"chart": "shop", "sourceRef": {"kind": "HelmRepository", "name": "charts"}}}
    return create_flux_object("HelmRepository", "charts", url="https://example.org") + create_helm_release(chart=chart)


@only_helm_4
def test_local_chart_keeps_ignored_dependency_archives(helm, repository):
    write_files(repository / "charts/shop", {"Chart.yaml": CHART["Chart.yaml"]})
    commit_files(repository, {"apps/shop.yaml": create_release(), ".gitignore": "*.tgz\n"})
    dependency = write_files(repository.parent / "dependency", {**CHART, "a": "from-dependency"})
    run_command(helm, "package", dependency, "--destination=charts/shop/charts")
    assert "from-dependency" in run_cli("template", "entry", "--source=shop/charts=charts")


@pytest.fixture
def submodule(repository):
    commit_files(repository.parent / "vendor", {"vendored.yaml": create_config_map("vendored", size="small")})
    run_git("submodule", "add", "../vendor", "apps/vendor")
    commit_files(
        repository,
        {
            "entry/source.yaml": create_flux_object(
                "GitRepository", "flux-system", "flux-system", recurseSubmodules=True
            )
        },
    )
    return repository / "apps" / "vendor"


def test_unchanged_submodule_gives_no_changes(submodule):
    assert get_changes("entry") == []


def test_submodule_update_is_compared(submodule):
    commit_files(submodule, {"vendored.yaml": create_config_map("vendored", size="large")})
    run_command("git", "add", submodule)
    assert get_changes("entry") == [("vendored", "changed")]


def test_sparse_checkout_compares_omitted_files(repository):
    commit_files(
        repository,
        {"apps/omitted/a.yaml": create_config_map("edited"), "apps/omitted/b.yaml": create_config_map("kept")},
    )
    run_command("git", "checkout", "-b", "topic")
    commit_files(repository, {"apps/omitted/a.yaml": create_config_map("edited", size="large")})
    run_command("git", "sparse-checkout", "set", "entry")
    assert not (repository / "apps").exists()
    assert get_changes("entry") == [("edited", "changed")]
    assert list_config_map_names("entry") == ["edited", "kept", "web"]


def test_partial_clone_fetches_missing_blobs_once(repository, tmp_path):
    commit_files(repository, {f"apps/old/{index}.yaml": create_config_map(f"old-{index}") for index in range(300)})
    run_command("git", "checkout", "-b", "topic")
    shutil.rmtree(repository / "apps" / "old")
    commit_files(repository, {})
    run_command("git", "config", "uploadpack.allowFilter", "true")
    clone, trace = tmp_path / "clone", tmp_path / "trace.log"
    run_command("git", "clone", "--filter=blob:none", repository.as_uri(), clone)
    run_command("git", "-C", clone, "branch", "main", "origin/main")
    assert len(get_changes("entry", cwd=clone, env={"GIT_TRACE": trace})) == 300
    assert trace.read_text().count("built-in: git fetch") == 1


def test_line_ending_conversion_changes_only_edited_key(repository):
    generator = {"name": "a", "files": ["a.txt"], "options": {"disableNameSuffixHash": True}}
    commit_files(repository, {"apps/kustomization.yaml": {"configMapGenerator": [generator]}, "apps/a.txt": "a\nb\n"})
    run_command("git", "config", "core.autocrlf", "true")
    (repository / "apps" / "a.txt").write_bytes(b"a\r\nb\r\n")
    assert get_changes("entry") == []


def test_hook_environment_does_not_redirect_git(repository, tmp_path):
    write_files(repository, {"apps/new.yaml": create_config_map("new")})
    environment = {"GIT_DIR": tmp_path / "missing", "GIT_INDEX_FILE": tmp_path / "index"}
    assert get_changes("entry", env=environment) == [("new", "added")]


def test_user_git_config_does_not_change_remote_base(tmp_path):
    generator = {"name": "a", "files": ["a.txt"]}
    commit_files(tmp_path / "remote", {"kustomization.yaml": {"configMapGenerator": [generator]}, "a.txt": "a\nb\n"})
    write_files(
        tmp_path, {"hooks/post-checkout": "#!/bin/sh\necho changed >a.txt\n", "attributes": "* text eol=crlf\n"}
    )
    (tmp_path / "hooks" / "post-checkout").chmod(0o755)
    write_files(tmp_path, {"gitconfig": f"[core]\nhooksPath={tmp_path}/hooks\nattributesFile={tmp_path}/attributes\n"})
    command = ("build", (tmp_path / "remote").as_uri())
    assert run_cli(*command, env={"GIT_CONFIG_GLOBAL": tmp_path / "gitconfig"}) == run_cli(*command)


@pytest.mark.parametrize("flag", ["--assume-unchanged", "--skip-worktree"])
def test_edit_that_index_flag_hides_from_git_is_compared(flag, repository):
    run_command("git", "update-index", flag, "apps/web.yaml")
    write_files(repository, {"apps/web.yaml": create_config_map("web", size="large")})
    assert get_changes("entry") == [("web", "changed")]


def test_deletion_of_assumed_unchanged_file_is_compared(repository):
    commit_files(repository, {"apps/kept.yaml": create_config_map("kept")})
    run_command("git", "update-index", "--assume-unchanged", "apps/web.yaml")
    (repository / "apps" / "web.yaml").unlink()
    assert get_changes("entry") == [("web", "removed")]


@pytest.mark.parametrize(("directory", "path"), [(".", "apps"), ("apps", "."), ("entry", "../apps")])
def test_new_failing_kustomization_does_not_report_loose_manifests_as_removed(directory, path, repository):
    commit_files(repository, {"apps/nested/a.yaml": create_config_map("nested")})
    write_files(repository, {"apps/kustomization.yaml": {"resources": ["web.yaml", "missing.yaml"]}})
    result = run_command(*COMMAND, "diff", "--base=main", "-o", "json", path, cwd=repository / directory, check=False)
    assert [record["change"] for record in json.loads(result.stdout)] == ["failed"]


def test_diff_in_repository_without_commit_names_cause(tmp_path):
    run_command("git", "init", write_files(tmp_path, {"web.yaml": create_config_map("web")}))
    assert "commit first" in get_cli_error("diff", "--base=HEAD", str(tmp_path))


def test_edited_file_above_size_limit_that_no_build_reads_is_not_an_error(repository):
    commit_files(repository, {"disk.img": "a"})
    with (repository / "disk.img").open("wb") as file:
        file.truncate(limits.MAX_INPUT_BYTES + 1)
    write_files(repository, {"apps/web.yaml": create_config_map("web", size="large")})
    assert get_changes("entry") == [("web", "changed")]


@only_helm_4
def test_helm_charts_entry_keeps_ignored_dependency_archives(helm, repository):
    metadata = {
        "apiVersion": "v2",
        "name": "parent",
        "version": "1.0.0",
        "dependencies": [{"name": "shop", "version": "1.0.0"}],
    }
    kustomization = {"helmCharts": [{"name": "parent", "releaseName": "a"}]}
    files = {"vendor/charts/parent/Chart.yaml": metadata, "vendor/kustomization.yaml": kustomization}
    commit_files(repository, {**files, ".gitignore": "*.tgz\n"})
    dependency = write_files(repository.parent / "dependency", {**CHART, "a": "from-dependency"})
    run_command(helm, "package", dependency, "--destination=vendor/charts/parent/charts")
    write_files(repository, {"vendor/charts/parent/templates/new.yaml": create_config_map("new")})
    assert get_changes("vendor", "--enable-helm") == [("new", "added")]


@only_helm_4
def test_ignored_archive_does_not_hide_change_to_file_dependency(helm, repository):
    dependency = {"name": "shop", "version": "1.0.0", "repository": "file://../../../library"}
    metadata = {"apiVersion": "v2", "name": "parent", "version": "1.0.0", "dependencies": [dependency]}
    kustomization = {"helmCharts": [{"name": "parent", "releaseName": "a"}]}
    files = {"vendor/charts/parent/Chart.yaml": metadata, "vendor/kustomization.yaml": kustomization}
    write_files(repository / "library", {**CHART, "a": "old"})
    commit_files(repository, {**files, ".gitignore": "*.tgz\n"})
    write_files(repository, {"library/a": "new"})
    run_command(helm, "package", "library", "--destination=vendor/charts/parent/charts")
    assert "at the base" in assert_fails_without_marker("diff", "--base=main", "vendor", "--enable-helm")


def test_directory_replaced_by_symlink_keeps_its_files_at_base(repository):
    (repository / "apps").rename(repository / "moved")
    (repository / "apps").symlink_to("moved")
    assert ("web", "added") not in get_changes("apps")
