"""Which files stand for a source, and what the walk does about those that the repository lacks."""

import pytest

import postrender
from tests.support import COMMAND, commit_files, create_config_map, create_flux_object, get_config_map_data, run_command
from tests.support.repositories import ROOT_SOURCE, create_flux_kustomization, create_object, create_working_tree

URL = "https://git.invalid/fleet"
FROM_CLUSTER = {"substituteFrom": [{"kind": "ConfigMap", "name": "cluster"}]}
APP_FILES = {"entry/a.yaml": create_flux_kustomization("app", "./app"), "app/a.yaml": create_config_map(color="red")}


def render_data(entry="entry", **options):
    return get_config_map_data(postrender.template(entry, no_charts=True, **options).to_yaml())


def create_git_source(name, branch):
    return create_flux_object("GitRepository", name, "flux-system", url=URL, ref={"branch": branch})


def create_branch_repository(directory, branch, root_source):
    """Create a repository whose origin/tenant has `color: blue`, and whose working tree has `color: red`."""
    commit = commit_files(directory, {"app/a.yaml": create_config_map(color="blue")})
    run_command("git", "update-ref", "refs/remotes/origin/tenant", commit)
    run_command("git", "remote", "add", "origin", URL)
    entry = create_flux_kustomization("app", "./app", sourceRef={"kind": "GitRepository", "name": "tenant"})
    commit_files(directory, {**APP_FILES, "entry/a.yaml": entry + create_git_source("tenant", branch) + root_source})


@pytest.mark.parametrize(
    ("branch", "root_branch", "expected_color"),
    [("tenant", "main", "blue"), ("tenant", "tenant", "red"), ("main", "", "red")],
)
def test_working_tree_stands_for_root_branch_only(tmp_path, branch, root_branch, expected_color):
    create_branch_repository(tmp_path, branch, root_branch and create_git_source("flux-system", root_branch))
    assert render_data() == {"a": {"color": expected_color}}


def test_other_branch_with_undeclared_root_source_warns(tmp_path):
    create_branch_repository(tmp_path, "tenant", "")
    with pytest.warns(postrender.PostrenderWarning, match="is read from the branch tenant"):
        assert render_data() == {"a": {"color": "blue"}}


def test_entry_with_flux_kustomization_includes_hidden_manifests(tmp_path):
    hidden_files = {
        "entry/.directory/a.yaml": create_config_map("directory", color="blue"),
        "entry/.file.yaml": create_config_map("file", color="green"),
        "entry/.sops.yaml": "creation_rules: []",
        "entry/.github/a.yaml": create_config_map("ignored"),
    }
    create_working_tree(tmp_path, APP_FILES | hidden_files)
    assert render_data() == {"a": {"color": "red"}, "directory": {"color": "blue"}, "file": {"color": "green"}}


def test_root_artifact_may_start_at_subdirectory(tmp_path):
    entry = create_flux_kustomization("app", "./app", sourceRef={"kind": "OCIRepository", "name": "flux-system"})
    create_working_tree(tmp_path, {"k8s/entry/a.yaml": entry, "k8s/app/a.yaml": APP_FILES["app/a.yaml"]})
    assert render_data("k8s/entry") == {"a": {"color": "red"}}


def test_artifact_generator_creates_artifact_in_another_namespace(tmp_path):
    copies = [
        {"from": "@git/{team}/**", "to": "@artifact/"},
        {"from": "@git/none", "to": "@artifact/", "optional": True},
    ]
    spec = {
        "sources": [{"alias": "git", **ROOT_SOURCE}],
        "pathPattern": "@git/{team}",
        "artifacts": [{"name": "files", "namespace": "{team}", "copy": copies}],
    }
    entry = create_object("source.extensions.fluxcd.io/v1beta1", "ArtifactGenerator", "teams", spec=spec)
    entry += create_flux_kustomization("app", "./", "app", sourceRef={"kind": "ExternalArtifact", "name": "files"})
    create_working_tree(tmp_path, {**APP_FILES, "entry/a.yaml": entry})
    assert render_data() == {"a": {"color": "red"}}


@pytest.mark.parametrize("suffix", ["/base/a.yaml", "//base?ref=v1", ".git/base?ref=v1"])
def test_source_option_replaces_remote_resource(tmp_path, suffix):
    files = {
        "entry/a.yaml": APP_FILES["entry/a.yaml"],
        "app/kustomization.yaml": {"resources": [f"https://git.invalid/team/vendor{suffix}"]},
        "copies/vendor/base/kustomization.yaml": {"resources": ["a.yaml"]},
        "copies/vendor/base/a.yaml": APP_FILES["app/a.yaml"],
    }
    create_working_tree(tmp_path, files)
    assert render_data(sources={"https://git.invalid/team": "copies"}) == {"a": {"color": "red"}}


@pytest.mark.parametrize(("target", "suffix"), [("copies", "../private.yaml"), (".", "ignored.yaml")])
def test_source_option_does_not_expose_files_outside_its_target(tmp_path, target, suffix):
    files = {**APP_FILES, "app/kustomization.yaml": {"resources": [f"{URL}/{suffix}"]}, ".gitignore": "ignored.yaml"}
    files |= dict.fromkeys(("private.yaml", "ignored.yaml", "copies/a.yaml"), create_config_map())
    create_working_tree(tmp_path, files)
    with pytest.raises(postrender.PostrenderError, match="leads out of"):
        render_data(sources={URL: target})


def test_absent_config_map_gets_stand_ins(tmp_path):
    entry = create_flux_kustomization("app", "./app", postBuild=FROM_CLUSTER)
    create_working_tree(tmp_path, {"entry/a.yaml": entry, "app/a.yaml": create_config_map(a="${ZONE}", b="${B:=b}")})
    with pytest.warns(postrender.PostrenderWarning, match="ConfigMap flux-system/cluster"):
        assert render_data(stand_ins=True) == {"a": {"a": "stand-in-zone", "b": "b"}}


def test_kustomization_whose_path_needs_stand_in_is_not_followed(tmp_path):
    files = {
        "entry/a.yaml": create_flux_kustomization("app", "./app", postBuild=FROM_CLUSTER),
        "app/a.yaml": create_flux_kustomization("zone", "./zones/${ZONE}"),
    }
    create_working_tree(tmp_path, files)
    with pytest.warns(postrender.PostrenderWarning) as records:
        render_data(stand_ins=True)
    assert any("zone is not followed: its `path` contains a stand-in" in str(item.message) for item in records)


def test_list_prints_units_after_failure(tmp_path):
    create_working_tree(tmp_path, {**APP_FILES, "entry/b.yaml": create_flux_kustomization("broken", "./absent")})
    result = run_command(*COMMAND, "template", "entry", "--list", check=False)
    assert (result.returncode, "flux-system/app " in result.stdout) == (1, True)
    assert "absent does not exist" in result.stderr


def test_untracked_clone_under_kustomization_path_warns(tmp_path):
    commit_files(create_working_tree(tmp_path, APP_FILES) / "app/vendor", {"b.yaml": create_config_map("b")})
    with pytest.warns(postrender.PostrenderWarning, match="app/vendor is not read: it is an untracked git repository"):
        assert list(render_data()) == ["a"]


def test_uninitialized_submodule_that_a_failure_names_warns(tmp_path):
    commit = commit_files(tmp_path, {**APP_FILES, "app/kustomization.yaml": {"resources": ["../vendor/base"]}})
    run_command("git", "update-index", "--add", "--cacheinfo", f"160000,{commit},vendor")
    with pytest.warns(postrender.PostrenderWarning, match="vendor is not read: .*git submodule update --init"):
        assert postrender.template("entry", no_charts=True, keep_going=True).failures
