"""Reconciling Kustomizations: owners, sources, order, failures and output formats."""

import json
import os
import shutil
import stat

import pytest
import yaml

import postrender
from tests.support import (
    CHART,
    COMMAND,
    commit_files,
    create_config_map,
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
from tests.support.repositories import (
    ROOT_SOURCE,
    create_flux_kustomization,
    create_working_tree,
    list_config_map_names,
)

LOCAL_CHART = {"spec": {"chart": "./charts/shop", "sourceRef": {**ROOT_SOURCE, "namespace": "flux-system"}}}
FROM_SETTINGS = {"substituteFrom": [{"kind": "ConfigMap", "name": "settings"}]}
SECRET = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}}


@pytest.fixture
def nested_repository(tmp_path):
    """A repository whose release is two Kustomizations deep, and gets its variables from a third."""
    files = {
        "entry/sync.yaml": create_flux_kustomization("apps", "./apps", dependsOn=[{"name": "infra"}])
        + create_flux_kustomization("infra", "./infra", targetNamespace="flux-system"),
        "infra/settings.yaml": create_config_map("settings", WORD="from-infra", DEPLOY="false"),
        "apps/shop.yaml": create_flux_kustomization("shop", "./shop", targetNamespace="prod", postBuild=FROM_SETTINGS),
        "shop/release.yaml": create_helm_release(
            chart=LOCAL_CHART, values={"greeting": "${WORD}", "deployment": "${DEPLOY}"}
        ),
    }
    shutil.copytree(CHART, create_working_tree(tmp_path, files) / "charts" / "shop")
    return tmp_path


def test_template_nested_release_gets_namespace_variables_and_chart(helm, nested_repository):
    output = run_cli("template", "entry")
    data = get_config_map_data(output)["web"]
    assert (data["greeting"], data["namespace"]) == ("from-infra", "prod")
    assert "Deployment" not in {item["kind"] for item in load_objects(output)}


def test_values_nested_release_gets_variables(nested_repository):
    assert run_cli("values", "entry") == "deployment: false\ngreeting: from-infra\n"


def test_template_no_charts_prints_objects_with_owner_labels_without_helm(nested_repository):
    objects = load_objects(run_cli("template", "entry", "--no-charts", env={"HELM_BIN": "absent"}))
    metadata = [item["metadata"] for item in objects]
    assert [(item["name"], item["labels"]["kustomize.toolkit.fluxcd.io/name"]) for item in metadata] == [
        ("apps", "flux-system"),
        ("infra", "flux-system"),
        ("settings", "infra"),
        ("shop", "apps"),
        ("web", "shop"),
    ]


@only_helm_4
def test_template_all_prints_kustomization_objects_then_chart_objects(helm, nested_repository):
    expected = load_objects(run_cli("template", "entry", "--no-charts")) + load_objects(run_cli("template", "entry"))
    assert load_objects(run_cli("template", "entry", "--all")) == expected


@only_helm_4
def test_template_python_api_matches_command_line(helm, nested_repository):
    result = postrender.template("entry", all=True)
    assert result.to_yaml() == run_cli("template", "entry", "--all")
    release = result.parts[-1]
    assert (release.kind, release.name, release.owner) == ("HelmRelease", "prod/web", "flux-system/shop")


def test_list_json_from_sibling_directory_shows_owners(nested_repository):
    units = json.loads(run_cli("template", "../entry", "--list", "-o", "json", cwd=nested_repository / "apps"))
    assert [(item["name"], item["owner"]) for item in units] == [
        ("flux-system/flux-system", ""),
        ("flux-system/infra", "flux-system/flux-system"),
        ("flux-system/apps", "flux-system/flux-system"),
        ("flux-system/shop", "flux-system/apps"),
        ("prod/web", "flux-system/shop"),
    ]


def test_list_table_shows_source_chart_and_owner(nested_repository):
    expected_row = "HelmRelease prod/web GitRepository flux-system/flux-system ./charts/shop flux-system/shop"
    assert run_cli("template", "entry", "--list").splitlines()[-1].split() == expected_row.split()


def test_template_file_read_by_kustomization_is_not_a_root_file(nested_repository):
    assert run_cli("template", ".", "--no-charts") == run_cli("template", "entry", "--no-charts")


def test_template_root_that_lists_itself_is_built_with_its_spec(tmp_path):
    patch = {"target": {"kind": "ConfigMap"}, "patch": '[{"op": "add", "path": "/data/by", "value": "${WORD}"}]'}
    files = {
        "entry/flux-system/sync.yaml": create_flux_kustomization(
            "flux-system", "./entry", patches=[patch], postBuild=FROM_SETTINGS
        )
        + create_flux_object(
            "GitRepository", "flux-system", "flux-system", url="ssh://git@example.com/shop", ref={"branch": "main"}
        ),
        "entry/settings.yaml": create_config_map("settings", WORD="root"),
    }
    create_working_tree(tmp_path, files)
    output = run_cli("template", "entry", "--no-charts")
    assert (len(load_objects(output)), get_config_map_data(output)["settings"]) == (3, {"WORD": "root", "by": "root"})


def test_template_optional_object_from_later_kustomization_is_used(tmp_path):
    post_build = {
        "substitute": {"A": "b"},
        "substituteFrom": [{"kind": "ConfigMap", "name": "settings", "optional": True}],
    }
    files = {
        "entry/all.yaml": create_flux_kustomization("app", "./app", postBuild=post_build)
        + create_flux_kustomization("outer", "./outer"),
        "app/a.yaml": create_config_map(word="${WORD:=default}"),
        "outer/inner.yaml": create_flux_kustomization("inner", "./inner", targetNamespace="flux-system"),
        "inner/settings.yaml": create_config_map("settings", WORD="late"),
    }
    create_working_tree(tmp_path, files)
    assert get_config_map_data(run_cli("template", "entry", "--no-charts"))["a"] == {"word": "late"}


@pytest.mark.parametrize(
    ("files", "expected_error"),
    [
        (
            {"app/b.yaml": create_flux_kustomization("b", "./entry")},
            "cycle: flux-system/a -> flux-system/b -> flux-system/a",
        ),
        (
            {"app/b.yaml": create_flux_kustomization("b", "./empty", dependsOn=[{"name": "b"}])},
            "depend on each other in a cycle",
        ),
        ({"app/b.yaml": create_flux_kustomization("b", "../outside")}, "outside does not exist"),
        ({"app/b.yaml": create_flux_kustomization("b", "./emty")}, "emty does not exist; did you mean 'empty'?"),
        ({"app/kustomization.yaml": "resources: [../../outside/a.yaml]"}, "is outside the source"),
        (
            {
                "app/b.yaml": create_flux_kustomization("b", "./empty"),
                "entry/b.yaml": create_flux_kustomization("b", "./app"),
            },
            "defined twice",
        ),
        (
            {"app/b.yaml": create_flux_kustomization("b", "./empty", postBuild=FROM_SETTINGS)},
            "ConfigMap flux-system/settings was not found",
        ),
        ({"app/b.yaml": create_flux_kustomization("b", "./empty", pathces=[])}, "did you mean 'patches'?"),
        ({"app/b.yaml": create_helm_release(valuesFrom="settings")}, "spec.valuesFrom: must be a list, not a string"),
        (
            {
                "app/b.yaml": create_flux_kustomization("b", ".", sourceRef={**ROOT_SOURCE, "name": "x"})
                + create_flux_object("GitRepository", "x", "flux-system", ref="main")
            },
            "spec.ref: must be a mapping, not a string",
        ),
        (
            {"app/b.yaml": create_flux_kustomization("x${N}", "./app", postBuild={"substitute": {"N": "x${N}"}})},
            "past the limit of 50",
        ),
    ],
)
def test_template_invalid_repository_is_reported(files, expected_error, tmp_path):
    write_files(tmp_path, {"outside/a.yaml": create_config_map()})
    repository = create_working_tree(
        tmp_path / "repository", {"entry/a.yaml": create_flux_kustomization("a", "./app"), "empty/README": "", **files}
    )
    assert expected_error in get_cli_error("template", "entry", "--no-charts", cwd=repository)


def test_template_absolute_resource_path_is_rejected(tmp_path):
    write_files(tmp_path, {"outside.yaml": create_config_map()})
    files = {
        "entry/a.yaml": create_flux_kustomization("a", "./app"),
        "app/kustomization.yaml": {"resources": [str(tmp_path / "outside.yaml")]},
    }
    repository = create_working_tree(tmp_path / "repository", files)
    assert "is outside the source" in get_cli_error("template", "entry", "--no-charts", cwd=repository)


@pytest.fixture
def two_failures(tmp_path):
    """A repository in which the Kustomizations a and b fail, and c builds."""
    files = {
        "entry/all.yaml": "".join(create_flux_kustomization(name, f"./{name}") for name in "abc"),
        "a/a.yaml": "a: [",
        "c/c.yaml": create_config_map("c"),
    }
    create_working_tree(tmp_path, files)


def test_template_several_failures_are_all_listed(two_failures):
    lines = get_cli_error("template", "entry", "--no-charts").splitlines()
    names = [line.partition("Kustomization ")[2].partition(":")[0] for line in lines]
    assert names == ["flux-system/a", "flux-system/b"]


def test_template_keep_going_prints_remaining_objects_and_same_errors(two_failures):
    error = get_cli_error("template", "entry", "--no-charts")
    result = run_command(*COMMAND, "template", "entry", "--no-charts", "--keep-going", check=False)
    assert (result.returncode, result.stderr, list(get_config_map_data(result.stdout))) == (1, error, ["c"])


def test_template_python_api_keep_going_returns_failures(two_failures):
    assert len(postrender.template("entry", no_charts=True, keep_going=True).failures) == 2


@pytest.fixture
def releases_with_failure(tmp_path):
    """A repository with a failing Kustomization and two releases, of which `other` has an optional ConfigMap."""
    manifests = create_flux_kustomization("broken", "./absent") + create_helm_release(values={"a": 1})
    manifests += create_helm_release("other", valuesFrom=[{"kind": "ConfigMap", "name": "maybe", "optional": True}])
    create_working_tree(tmp_path, {"entry/all.yaml": manifests})


def test_values_unrelated_failure_is_a_warning(releases_with_failure):
    result = run_command(*COMMAND, "values", "entry", "--release=web")
    assert result.stdout == "a: 1\n"
    assert "warning: entry/all.yaml:2: Kustomization flux-system/broken" in result.stderr


def test_values_missing_optional_object_after_failure_is_an_error(releases_with_failure):
    assert "a Kustomization that failed may have it" in get_cli_error("values", "entry", "--release=other")


@pytest.fixture
def shared_patches(tmp_path):
    """Two Kustomizations with the same patches: the first matches in one of them, and the second in neither."""
    operations = '[{"op": "add", "path": "/data/a", "value": "b"}]'
    patches = [{"target": {"name": name}, "patch": operations} for name in ("one", "nowhere")]
    files = {
        "entry/all.yaml": create_flux_kustomization("one", "./one", patches=patches)
        + create_flux_kustomization("two", "./two", patches=patches),
        "one/a.yaml": create_config_map("one"),
        "two/a.yaml": create_config_map("two"),
    }
    create_working_tree(tmp_path, files)


def test_template_shared_patch_warns_only_if_unmatched_everywhere(shared_patches):
    (warning,) = run_command(*COMMAND, "template", "entry", "--no-charts").stderr.splitlines()
    assert warning.endswith("patches[1]: no resource matches {name: nowhere}")


def test_template_allow_unmatched_suppresses_warning(shared_patches):
    assert run_command(*COMMAND, "template", "entry", "--no-charts", "--allow-unmatched").stderr == ""


@pytest.fixture
def unset_variable(tmp_path):
    """Two Kustomizations that use the unset variable B. Only the first has `postBuild`."""
    files = {
        "entry/all.yaml": create_flux_kustomization("a", "./a", postBuild={"substitute": {"A": "inline"}})
        + create_flux_kustomization("b", "./b"),
        "a/a.yaml": create_config_map("a", text="${A}-${B}"),
        "b/b.yaml": create_config_map("b", text="${B}"),
    }
    create_working_tree(tmp_path, files)


def test_template_unset_variable_is_an_error(unset_variable):
    assert "--allow-unset" in get_cli_error("template", "entry", "--no-charts")


def test_template_allow_unset_substitutes_empty_string(unset_variable):
    assert get_config_map_data(run_cli("template", "entry", "--no-charts", "--allow-unset"))["a"] == {"text": "inline-"}


def test_template_var_option_applies_only_with_post_build(unset_variable):
    result = run_command(*COMMAND, "template", "entry", "--no-charts", "--var=B=option")
    assert get_config_map_data(result.stdout) == {"a": {"text": "inline-option"}, "b": {"text": "${B}"}}
    assert "flux-system/b has no `postBuild`, so Flux leaves ${B}" in result.stderr


@pytest.fixture
def unfollowed_objects(tmp_path):
    """A repository with a ResourceSet, and a Kustomization whose source is a Bucket."""
    manifests = create_flux_kustomization("stored", "./", sourceRef={"kind": "Bucket", "name": "store"})
    manifests += create_flux_object("Bucket", "store", "flux-system")
    header = "---\napiVersion: fluxcd.controlplane.io/v1\nmetadata: {name: previews}\n"
    manifests += header + "kind: ResourceSet\nspec: {inputsFrom: [{name: previews}]}\n"
    manifests += header + "kind: ResourceSetInputProvider\nspec: {type: GitHubPullRequest}\n"
    create_working_tree(tmp_path, {"entry/all.yaml": manifests, "copy/a.yaml": create_config_map()})


def test_template_unfollowed_objects_and_unused_source_option_warn(unfollowed_objects):
    warnings = run_command(*COMMAND, "template", "entry", "--no-charts", "--source=flux-system/stroe=copy").stderr
    assert "flux-system/stored is not followed" in warnings
    assert "ResourceSet previews is not" in warnings
    assert "flux-system/stroe names no source" in warnings


def test_source_option_directory_replaces_bucket(unfollowed_objects):
    assert "a" in list_config_map_names("entry", "--source=flux-system/store=copy")


@pytest.fixture
def output_directory(tmp_path):
    """The directory that --output-dir wrote for a Secret and for a Role whose name is a path."""
    objects = [SECRET, {"apiVersion": "v1", "kind": "Role", "metadata": {"name": "../../x"}}]
    files = {
        "entry/a.yaml": create_flux_kustomization("app", "./app"),
        "app/all.yaml": yaml.safe_dump_all(objects),
        "out/notes": "kept",
    }
    create_working_tree(tmp_path, files)
    assert run_cli("template", "entry", "--no-charts", "--output-dir=out") == ""
    return tmp_path / "out" / "kustomization" / "flux-system" / "app"


def test_output_dir_file_names_are_sanitized(output_directory):
    assert sorted(os.listdir(output_directory)) == ["v1_role_.._.._x.yaml", "v1_secret_s.yaml"]


def test_output_dir_secret_file_is_private(output_directory):
    assert stat.S_IMODE((output_directory / "v1_secret_s.yaml").stat().st_mode) == 0o600


def test_output_dir_second_run_reports_stale_file_and_keeps_other_files(output_directory, tmp_path):
    write_files(tmp_path, {"app/all.yaml": SECRET})
    result = run_command(*COMMAND, "template", "entry", "--no-charts", "--output-dir=out")
    assert "v1_role_.._.._x.yaml" in result.stderr
    assert (tmp_path / "out" / "notes").read_text() == "kept"


@pytest.fixture
def files_outside_git(tmp_path):
    files = {
        "entry/a.yaml": create_flux_kustomization("app", "./app"),
        "app/a.yaml": create_config_map(),
        "docs/a.md": "",
    }
    write_files(tmp_path, files)


@pytest.mark.parametrize(
    ("arguments", "expected_error"),
    [
        (["entry", "--no-charts"], "in no git checkout"),
        (["docs", "--no-charts"], "found no HelmRelease or other object"),
        (["app"], "pass --all"),
    ],
)
def test_template_unusable_path_is_reported(files_outside_git, arguments, expected_error):
    assert expected_error in get_cli_error("template", *arguments)


def test_source_option_directory_replaces_missing_git_checkout(files_outside_git):
    assert "a" in list_config_map_names("entry", "--source=flux-system/flux-system=.")


def test_template_helm_style_arguments_suggest_pipe():
    assert "helm template NAME CHART | postrender" in get_cli_error("template", "web", CHART, status=2)


def test_template_source_root_in_subdirectory_suggests_source_option(tmp_path):
    files = {"sub/entry/a.yaml": create_flux_kustomization("app", "./inner"), "sub/inner/a.yaml": create_config_map()}
    commit_files(tmp_path, files)
    assert "pass --source flux-system/flux-system=sub" in get_cli_error("template", "sub/entry", "--no-charts")


@pytest.mark.parametrize(("strategy", "expected"), [("combined", "b"), ("separate", "b"), ("nohooks", None)])
def test_render_release_config_patches_hooks_according_to_strategy(strategy, expected):
    hook = "---\n{kind: Job, metadata: {name: hook, annotations: {helm.sh/hook: pre-install}}}\n"
    patch = {"target": {}, "patch": '[{"op": "add", "path": "/seen", "value": "${A}"}]'}
    config = create_helm_release(postRenderers=[{"kustomize": {"patches": [patch]}}], postRenderStrategy=strategy)
    manifests = create_config_map(text="${A}") + hook
    objects = load_objects(postrender.render(manifests, config, variables={"A": "b"}, no_validate=True))
    assert [item.get("seen") for item in objects] == ["b", expected]
    assert objects[0]["data"] == {"text": "${A}"}


def test_deploy_suspended_and_remote_kustomizations_are_skipped(helm, tmp_path):
    files = {
        "entry/all.yaml": create_flux_kustomization("a", "./a", suspend=True)
        + create_flux_kustomization("b", "./b", kubeConfig={"secretRef": {"name": "other"}}),
        "a/a.yaml": create_helm_release("a"),
        "b/b.yaml": create_helm_release("b"),
    }
    create_working_tree(tmp_path, files)
    assert run_cli("deploy", "entry", "--chart", CHART).splitlines() == [
        "shop/a skipped: the Kustomization flux-system/a is suspended",
        "shop/b skipped: the Kustomization flux-system/b is for another cluster",
    ]


def test_deploy_stand_ins_option_is_rejected():
    assert "unrecognized arguments: --stand-ins" in get_cli_error("deploy", "entry", "--stand-ins", status=2)
