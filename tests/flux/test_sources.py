"""The files of a source: the working tree, other git repositories, OCI artifacts and generated artifacts."""

import tarfile

import pytest
import yaml

from tests.support import (
    COMMAND,
    commit_files,
    create_config_map,
    create_flux_object,
    create_helm_release,
    get_cli_error,
    get_config_map_data,
    require_programs,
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

OTHER_SOURCE = {"kind": "GitRepository", "name": "other"}
HOSTED_SOURCE_SPEC = {"url": "https://example.com/team/other.git", "ref": {"branch": "main"}}
SOURCEIGNORE_FILES = {"app/sub/.sourceignore": "/off.yaml", ".sourceignore": "entry/off.yaml"}


def create_config_map_files(*paths):
    """Return a ConfigMap manifest for each of `paths`, named after the path."""
    return {path: create_config_map(path.removesuffix(".yaml").replace("/", "-").strip(".")) for path in paths}


@pytest.mark.parametrize(
    "patterns",
    [
        "b.yaml",
        "/a.yaml\r\n# c.yaml",
        "x/",
        "/*\n!/x/y",
        "x/**/b.yaml",
        "*.yaml\n!b.yaml",
        "/x\n!/x/y/b.yaml",
        "y/\n[a-b].y?ml/",
    ],
)
def test_sourceignore_patterns_match_flux(patterns, tmp_path):
    require_programs("flux")
    files = create_config_map_files(
        "a.yaml", "b.yaml", "c.yaml", "x/a.yaml", "x/b.yaml", "x/y/a.yaml", "x/y/b.yaml", "z/x/c.yaml"
    )
    source = write_files(tmp_path / "source", files)
    run_command(
        "flux",
        "build",
        "artifact",
        f"--path={source}",
        "--output=artifact.tgz",
        f"--ignore-paths={','.join(patterns.splitlines())}",
    )
    with tarfile.open("artifact.tgz") as archive:
        artifact_paths = [member.name for member in archive if member.isfile()]
    write_files(tmp_path, {"source/.sourceignore": patterns, "entry.yaml": create_flux_kustomization("app", "./")})
    assert 0 < len(artifact_paths) < len(files) or "[a-b]" in patterns
    assert list_config_map_names("entry.yaml", "--source=flux-system/flux-system=source") == sorted(
        name[:-5].replace("/", "-") for name in artifact_paths
    )


@pytest.fixture
def working_tree(tmp_path):
    """A working tree with a git-ignored file, a file that Flux excludes by default, and a symlink."""
    files = create_config_map_files(
        *("app/kept.yaml", "app/.github/ci.yaml", "app/private.yaml", "app/sub/off.yaml"),
        *("entry/off.yaml", "elsewhere.yaml"),
    )
    files |= {"entry/a.yaml": create_flux_kustomization("app", "./app"), ".gitignore": "private.yaml"}
    create_working_tree(tmp_path, files)
    (tmp_path / "app" / "link.yaml").symlink_to("../elsewhere.yaml")
    return tmp_path


def test_working_tree_ignored_files_and_symlinks_are_excluded(working_tree):
    assert list_config_map_names("entry") == ["app-kept", "app-sub-off", "entry-off"]


def test_working_tree_sourceignore_replaces_default_exclusions(working_tree):
    write_files(working_tree, SOURCEIGNORE_FILES)
    assert list_config_map_names("entry") == ["app-.github-ci", "app-kept"]


def test_working_tree_spec_ignore_overrides_sourceignore(working_tree):
    source = create_flux_object("GitRepository", "flux-system", "flux-system", ignore="!off.yaml\n.github")
    write_files(working_tree, {**SOURCEIGNORE_FILES, "entry/source.yaml": source})
    assert list_config_map_names("entry") == ["app-kept", "app-sub-off"]


def test_working_tree_git_ignored_resource_is_reported(working_tree):
    write_files(working_tree, {"app/kustomization.yaml": "resources: [private.yaml]"})
    assert "app/private.yaml is not in the source" in get_cli_error("template", "entry", "--no-charts")


@pytest.fixture
def other_repository(tmp_path):
    """A git repository with the ConfigMap `old` at the tag v1, and `new` in a later commit."""
    directory = tmp_path / "other"
    commit_files(directory, create_config_map_files("old.yaml"), "v1")
    commit_files(directory, create_config_map_files("new.yaml"))
    return directory


def create_checkout(directory, **source_spec):
    """Create a working tree in `directory` that builds a GitRepository with `source_spec`. Return its entry path."""
    manifests = create_flux_kustomization("a", "./", sourceRef=OTHER_SOURCE)
    manifests += create_flux_object("GitRepository", "other", "flux-system", **source_spec)
    return create_working_tree(directory, {"entry/a.yaml": manifests}) / "entry"


def test_git_repository_tag_is_checked_out(other_repository, tmp_path):
    entry = create_checkout(tmp_path / "checkout", url=other_repository.as_uri(), ref={"tag": "v1"})
    assert list_config_map_names(entry) == ["old"]


def test_source_option_url_replaces_git_repository(other_repository, tmp_path):
    entry = create_checkout(tmp_path / "checkout", **HOSTED_SOURCE_SPEC)
    option = f"--source=https://example.com/team/other={other_repository.as_uri()}"
    assert list_config_map_names(entry, option) == ["new", "old"]


def test_source_option_url_prefix_maps_to_directory(other_repository, tmp_path):
    entry = create_checkout(tmp_path / "checkout", **HOSTED_SOURCE_SPEC)
    assert list_config_map_names(entry, f"--source=https://example.com/team={tmp_path}") == ["new", "old"]


def test_source_option_host_prefix_does_not_replace_working_tree(other_repository, tmp_path):
    entry = create_checkout(tmp_path / "checkout", **HOSTED_SOURCE_SPEC)
    write_files(entry.parent, create_config_map_files("uncommitted.yaml"))
    run_command("git", "-C", entry.parent, "remote", "add", "origin", "git@example.com:Team/other")
    assert list_config_map_names(entry, f"--source=https://example.com={tmp_path}") == ["uncommitted"]


def test_git_repository_include_and_sparse_checkout_select_files(tmp_path):
    spec = {
        "sparseCheckout": ["a"],
        "include": [{"repository": {"name": "flux-system"}, "fromPath": "base", "toPath": "included"}],
    }
    entry = create_flux_kustomization("a", "./", sourceRef=OTHER_SOURCE) + create_flux_object(
        "GitRepository", "other", "flux-system", url="https://example.com/a", **spec
    )
    create_working_tree(
        tmp_path,
        {"entry/a.yaml": entry, **create_config_map_files("base/local.yaml", "other/a/in.yaml", "other/b/out.yaml")},
    )
    assert list_config_map_names("entry", "--source=flux-system/other=other") == ["base-local", "other-a-in"]


def test_oci_repository_pushed_by_flux_is_built(registry, tmp_path):
    require_programs("flux")
    url = f"oci://{registry}/manifests"
    run_command(
        "flux",
        "push",
        "artifact",
        f"{url}:stable",
        "--path",
        write_files(tmp_path / "pushed", create_config_map_files("app/a.yaml")),
        "--source=a",
        "--revision=a",
    )
    source = create_flux_object(
        "OCIRepository", "other", "flux-system", url="oci://example.com/manifests", ref={"tag": "stable"}
    )
    entry = create_flux_kustomization("a", "./app", sourceRef={**OTHER_SOURCE, "kind": "OCIRepository"}) + source
    assert list_config_map_names("-", f"--source=oci://example.com=oci://{registry}", stdin=entry) == ["app-a"]


def create_generator_repository(tmp_path, files, artifacts, name="app", path="./", **extra_fields):
    spec = {"sources": [{"alias": "repo", **ROOT_SOURCE}], "artifacts": artifacts, **extra_fields}
    type_fields = {"apiVersion": "source.extensions.fluxcd.io/v1beta1", "kind": "ArtifactGenerator"}
    generator = {**type_fields, "metadata": {"name": "all", "namespace": "flux-system"}, "spec": spec}
    entry = create_flux_kustomization(
        "app", path, sourceRef={"kind": "ExternalArtifact", "name": name}
    ) + create_flux_kustomization("sources", "./sources")
    create_working_tree(tmp_path, {**files, "entry/a.yaml": entry, "sources/a.yaml": yaml.safe_dump(generator)})


@pytest.mark.parametrize(
    ("copy", "path", "expected"),
    [
        ({"from": "@repo/x/**", "to": "@artifact/to/"}, "to/y", ["x-y-b"]),
        ({"from": "@repo/x/", "to": "@artifact/to/"}, "to/x", ["x-a", "x-y-b"]),
        ({"from": "@repo/x/*.yaml", "to": "@artifact/"}, "x", ["x-a"]),
        ({"from": "@repo/x/a.yaml", "to": "@artifact/to/renamed.yaml"}, "to", ["x-a"]),
        ({"from": "@repo/x/**", "to": "@artifact/", "exclude": ["b.{yml,yaml}"]}, "", ["x-a"]),
        ({"from": "@repo/x/**", "to": "@artifact/", "exclude": ["y/**"]}, "", ["x-a"]),
        ({"from": "@repo/**/*.tgz", "to": "@artifact/to/", "strategy": "Extract"}, "to/packed", ["x-y-b"]),
    ],
)
def test_artifact_generator_copy_selects_files(copy, path, expected, tmp_path):
    create_generator_repository(
        tmp_path, create_config_map_files("x/a.yaml", "x/y/b.yaml"), [{"name": "app", "copy": [copy]}], path=path
    )
    with tarfile.open("sources/all.tgz", "w:gz") as archive:
        archive.add("x/y", "packed")
    assert list_config_map_names("entry") == expected


def test_artifact_generator_path_pattern_merges_files_per_directory(tmp_path):
    copies = [
        {"from": "@repo/base.yaml", "to": "@artifact/a.yaml"},
        {"from": "@repo/apps/{app}/{env}/more.yaml", "to": "@artifact/a.yaml", "strategy": "Merge"},
    ]
    files = {
        "base.yaml": create_config_map(a="base", b="base"),
        **{f"apps/web/{env}/more.yaml": f"data: {{b: {env}}}" for env in ("dev", "prod")},
    }
    create_generator_repository(
        tmp_path, files, [{"name": "{app}-{env}", "copy": copies}], "web-prod", pathPattern="@repo/apps/{app}/{env}"
    )
    assert get_config_map_data(run_cli("template", "entry", "--no-charts")) == {"a": {"a": "base", "b": "prod"}}


@pytest.mark.parametrize(
    ("copy", "expected_error"),
    [
        ({"from": "@repo/absent/**", "to": "@artifact/"}, "copy from @repo/absent/**: no file in the source matches"),
        ({"from": "@other/x", "to": "@artifact/"}, "must start with @repo/"),
        ({"from": "@repo/../x", "to": "@artifact/"}, "leaves its source"),
    ],
)
def test_artifact_generator_invalid_copy_is_reported(copy, expected_error, tmp_path):
    create_generator_repository(tmp_path, {}, [{"name": "app", "copy": [copy]}])
    assert expected_error in run_command(*COMMAND, "template", "entry", "--no-charts", check=False).stderr


def test_artifact_chart_dependency_is_read_from_source_option(helm, tmp_path):
    dependencies = [{"name": "lib", "version": "1.0.0", "repository": "https://charts.example.com/stable"}]
    files = {
        "parent/Chart.yaml": {"apiVersion": "v2", "name": "parent", "version": "1.0.0", "dependencies": dependencies},
        "mirror/stable/lib/Chart.yaml": "{apiVersion: v2, name: lib, version: 1.0.0}",
        "mirror/stable/lib/templates/a.yaml": create_config_map("from-lib"),
        "x/README": "",
    }
    artifacts = [
        {"name": name, "copy": [{"from": f"@repo/{path}/", "to": "@artifact/"}]}
        for name, path in (("app", "x"), ("chart", "parent"))
    ]
    create_generator_repository(tmp_path, files, artifacts)
    chart = {"spec": {"chart": "parent", "sourceRef": {"kind": "ExternalArtifact", "name": "chart"}}}
    write_files(tmp_path, {"entry/b.yaml": create_helm_release(namespace="flux-system", chart=chart)})
    result = run_command(*COMMAND, "template", "entry", "--source=https://charts.example.com=mirror")
    assert (list(get_config_map_data(result.stdout)), result.stderr) == (["from-lib"], "")
