"""The artifact of a GitRepository: the bytes of its blobs, its submodules, its refs and its paths."""

import base64
import tarfile

import pytest

import postrender
from postrender.sources.checkout import Checkout
from postrender.vfs.disk import DISK
from postrender.vfs.file_tree import load_tree
from postrender.vfs.sourceignore import apply_sourceignore
from tests.support import (
    commit_files,
    create_config_map,
    create_flux_object,
    get_cli_error,
    get_config_map_data,
    load_objects,
    require_programs,
    run_cli,
    run_command,
    write_files,
)
from tests.support.repositories import (
    create_flux_kustomization,
    create_local_release,
    create_monitor_crd,
    create_object,
    list_config_map_names,
)

OTHER_SOURCE = {"kind": "GitRepository", "name": "other"}
ENTRY_FILES = {"entry/apps.yaml": create_flux_kustomization("apps", "./apps")}
GENERATOR = {"configMapGenerator": [{"name": "a", "files": ["a.txt"], "options": {"disableNameSuffixHash": True}}]}
ATTRIBUTES = ["text eol=crlf", "ident", "filter=upper", "working-tree-encoding=UTF-16LE"]
TEXT = "a $Id$\nb\n"


def run_git(directory, *arguments):
    settings = ("-c", "protocol.file.allow=always", "-c", "user.name=a", "-c", "user.email=a@example.com")
    return run_command("git", "-C", directory, *settings, *arguments).stdout


@pytest.fixture
def git_config(tmp_path, monkeypatch):
    """The path of the user's git config, which defines the filter `upper`."""
    write_files(tmp_path, {"gitconfig": '[filter "upper"]\nsmudge = tr a-b A-B\nclean = tr A-B a-b\n'})
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    return tmp_path / "gitconfig"


def commit_converted_file(root, attributes):
    """Commit TEXT as apps/a.txt, and check it out again with `attributes`."""
    commit_files(root, {**ENTRY_FILES, "apps/kustomization.yaml": GENERATOR, "apps/a.txt": TEXT})
    (root / "apps/a.txt").unlink()
    write_files(root, {".gitattributes": f"*.txt {attributes}\n"})
    run_git(root, "checkout", "--", "apps/a.txt")
    assert (root / "apps/a.txt").read_bytes() != TEXT.encode()
    commit_files(root, {})
    return root


def render_text(*arguments, **options):
    """Return the bytes of a.txt in the generated ConfigMap."""
    objects = load_objects(run_cli("template", "--no-charts", *arguments, **options))
    config_map = next(item for item in objects if item["kind"] == "ConfigMap")
    return config_map["data"]["a.txt"] if "data" in config_map else base64.b64decode(config_map["binaryData"]["a.txt"])


def create_remote_entry(remote, path="./apps", ref=None, **spec):
    source = create_flux_object(
        "GitRepository", "other", "flux-system", url=remote.as_uri(), ref=ref or {"branch": "main"}, **spec
    )
    return create_flux_kustomization("a", path, sourceRef=OTHER_SOURCE) + source


@pytest.mark.parametrize("attributes", ATTRIBUTES)
def test_working_tree_with_attributes_renders_blob(attributes, git_config, tmp_path):
    assert render_text(commit_converted_file(tmp_path / "fleet", attributes) / "entry") == TEXT


@pytest.mark.parametrize("attributes", ATTRIBUTES)
def test_remote_source_with_attributes_renders_blob(attributes, git_config, tmp_path):
    assert render_text("-", stdin=create_remote_entry(commit_converted_file(tmp_path / "remote", attributes))) == TEXT


def test_remote_submodule_with_attributes_renders_blob(tmp_path):
    commit_converted_file(tmp_path / "vendor", "text eol=crlf")
    commit_files(remote := tmp_path / "remote", {"a": ""})
    run_git(remote, "submodule", "add", "../vendor", "vendor")
    commit_files(remote, {})
    assert render_text("-", stdin=create_remote_entry(remote, "./vendor/apps", recurseSubmodules=True)) == TEXT


def test_remote_base_of_kustomization_keeps_attributes_as_in_kustomize(tmp_path):
    url = f"{commit_converted_file(tmp_path / 'remote', 'text eol=crlf').as_uri()}//apps"
    assert get_config_map_data(run_cli("build", url)) == get_config_map_data(
        run_command("kustomize", "build", url).stdout
    )


def test_source_option_with_clone_renders_blob(tmp_path):
    clone = commit_converted_file(tmp_path / "clone", "text eol=crlf")
    entry = create_remote_entry(tmp_path / "absent")
    assert render_text("-", f"--source=flux-system/other={clone}", stdin=entry) == TEXT


def test_kustomization_in_entry_directory_renders_blob(tmp_path):
    assert render_text(commit_converted_file(tmp_path, "text eol=crlf") / "apps") == TEXT


@pytest.mark.parametrize(
    "declaration",
    [
        create_flux_object("OCIRepository", "flux-system", "flux-system", url="oci://registry.invalid/a"),
        create_flux_object("Bucket", "flux-system", "flux-system"),
        create_object("fluxcd.controlplane.io/v1", "FluxInstance", "flux", spec={"sync": {"kind": "OCIRepository"}}),
    ],
    ids=["OCIRepository", "Bucket", "FluxInstance"],
)
def test_entry_directory_of_archive_renders_checked_out_file_as_in_flux(declaration, tmp_path):
    require_programs("flux")
    root = commit_converted_file(tmp_path / "fleet", "text eol=crlf")
    write_files(root, {"apps/kustomization.yaml": {**GENERATOR, "resources": ["a.yaml"]}, "apps/a.yaml": declaration})
    run_command("flux", "build", "artifact", f"--path={root}", "--output=artifact.tgz")
    with tarfile.open("artifact.tgz") as archive:
        assert render_text(root / "apps").encode() == archive.extractfile("apps/a.txt").read() != TEXT.encode()


def test_entry_directory_of_archive_with_binary_blob_renders_checked_out_file(tmp_path):
    run_git(tmp_path, "init", "--quiet")
    run_git(tmp_path, "config", "filter.zip.clean", "gzip -n")
    source = create_flux_object("OCIRepository", "flux-system", "flux-system", url="oci://registry.invalid/a")
    commit_files(
        tmp_path, {".gitattributes": "*.yaml filter=zip", "entry/a.yaml": f"{source}---\n{create_config_map('a')}"}
    )
    assert list_config_map_names("entry") == ["a"]


@pytest.mark.parametrize(
    ("attributes", "autocrlf", "committed_text"),
    [
        ("text", "false", "a\n"),
        ("filter=upper", "false", None),
        ("diff", "true", None),
        ("-text", "true", "a\n"),
        ("text=auto", "false", "a\r\n"),
    ],
)
def test_uncommitted_file_renders_as_git_add_stores_it(attributes, autocrlf, committed_text, git_config, tmp_path):
    files = {**ENTRY_FILES, "apps/kustomization.yaml": GENERATOR}
    commit_files(root := tmp_path / "fleet", files | ({"apps/a.txt": committed_text} if committed_text else {}))
    run_git(root, "config", "core.autocrlf", autocrlf)
    write_files(root, {".gitattributes": f"*.txt {attributes}\n"})
    (root / "apps/a.txt").write_bytes(b"A\r\nedited\r\n")
    git_files = {path: path.read_bytes() for path in (root / ".git").rglob("*") if path.is_file()}
    text = render_text(root / "entry")
    assert {path: path.read_bytes() for path in (root / ".git").rglob("*") if path.is_file()} == git_files
    run_git(root, "add", "apps/a.txt")
    blob_id = run_git(root, "rev-parse", ":apps/a.txt").strip()
    assert text.encode() == (root / run_git(root, "unpack-file", blob_id).strip()).read_bytes()


def test_diff_base_with_attributes_compares_blobs(tmp_path):
    commit_converted_file(tmp_path, "text eol=crlf")
    (tmp_path / "apps/a.txt").write_bytes(b"edited\r\n")
    (field,) = postrender.diff_base("main", "entry").changes[0]["fields"]
    assert (field["old"], field["new"]) == (TEXT, "edited\n")


def test_diff_base_with_renormalized_file_reports_change(tmp_path):
    commit_files(tmp_path, {**ENTRY_FILES, "apps/kustomization.yaml": GENERATOR, "apps/a.txt": "a\r\n"})
    write_files(tmp_path, {".gitattributes": "*.txt text eol=crlf\n"})
    run_git(tmp_path, "add", "--renormalize", ".")
    assert [change["name"] for change in postrender.diff_base("main", "entry").changes] == ["a"]


def create_root_source(**spec):
    return create_flux_object("GitRepository", "flux-system", "flux-system", url="https://example.com/a", **spec)


def create_instance(*patches):
    spec = {
        "sync": {"kind": "GitRepository", "url": "https://example.com/a", "ref": "refs/heads/main", "path": "entry"},
        "kustomize": {"patches": [{"target": {"kind": "GitRepository"}, "patch": patch} for patch in patches]},
    }
    return create_object("fluxcd.controlplane.io/v1", "FluxInstance", "flux", spec=spec)


def commit_submodule(directory, path, files):
    commit_files(directory / "vendor", {"vendored.yaml": create_config_map("vendored")})
    commit_files(root := directory / "fleet", {**ENTRY_FILES, "apps/own.yaml": create_config_map("own"), **files})
    run_git(root, "submodule", "add", "../vendor", path)
    commit_files(root, {})
    return root


@pytest.mark.parametrize("path", ["apps/vendor", "entry/vendor"])
@pytest.mark.parametrize(
    ("declaration", "expected_names"),
    [
        (create_root_source(), ["own"]),
        (create_root_source(recurseSubmodules=True), ["own", "vendored"]),
        (create_instance(), ["own"]),
        (create_instance("- op: add\n  path: /spec/recurseSubmodules\n  value: true"), ["own", "vendored"]),
    ],
    ids=["default", "recursive", "instance", "patched instance"],
)
def test_submodule_is_rendered_only_with_recurse_submodules(path, declaration, expected_names, tmp_path):
    root = commit_submodule(tmp_path, path, {"entry/source.yaml": declaration})
    assert list_config_map_names(root / "entry", "--strict") == expected_names


def test_late_instance_without_submodules_loads_root_source_once(tmp_path, monkeypatch):
    commit_files(tmp_path, {**ENTRY_FILES, "apps/instance.yaml": create_instance()})
    calls, load_git_tree = [], Checkout.load_git_tree
    monkeypatch.setattr(Checkout, "load_git_tree", lambda *args: calls.append(args) or load_git_tree(*args))
    postrender.template(tmp_path / "entry", no_charts=True)
    assert len(calls) == 1


def test_submodule_with_undeclared_root_source_is_rendered_with_warning(tmp_path):
    root = commit_submodule(tmp_path, "apps/vendor", {})
    with pytest.warns(postrender.PostrenderWarning, match="apps/vendor is a submodule.*that setting is assumed"):
        assert "name: vendored" in str(postrender.template(root / "entry", no_charts=True))


def test_path_in_excluded_submodule_warns(tmp_path):
    entry = create_root_source() + create_flux_kustomization("vendor", "./vendor")
    root = commit_submodule(tmp_path, "vendor", {"entry/source.yaml": entry})
    with pytest.warns(postrender.PostrenderWarning, match="vendor is not read: .*recurseSubmodules"):
        assert "name: vendored" not in str(postrender.template(root / "entry", no_charts=True))


def test_diff_base_that_enables_recurse_submodules_adds_objects(tmp_path, monkeypatch):
    monkeypatch.chdir(root := commit_submodule(tmp_path, "apps/vendor", {"entry/source.yaml": create_root_source()}))
    write_files(root, {"entry/source.yaml": create_root_source(recurseSubmodules=True)})
    changes = {change["name"]: change["change"] for change in postrender.diff_base("main", "entry").changes}
    assert changes == {"flux-system": "changed", "vendored": "added"}


@pytest.fixture
def remote(tmp_path):
    files = {f"{name}/a.yaml": create_config_map(name) for name in ("apps", "apps-extra", "other")}
    commit_files(tmp_path / "remote", files, tag="lightweight")
    return tmp_path / "remote"


def test_ref_name_with_peeled_tag_is_checked_out(remote):
    run_git(remote, "tag", "--annotate", "--message=a", "v1")
    commit_files(remote, {"apps/b.yaml": create_config_map("later")})
    assert list_config_map_names("-", stdin=create_remote_entry(remote, ref={"name": "refs/tags/v1^{}"})) == ["apps"]


def test_ref_name_without_refs_prefix_fails(remote):
    entry = create_remote_entry(remote, ref={"name": "main"})
    assert "cannot resolve the ref.name 'main'" in get_cli_error("template", "--no-charts", "-", stdin=entry)


@pytest.mark.parametrize("latest_tag", ["v1.0.0+a", "v1.0.0+b", "1.0.0"])
def test_semver_with_equal_versions_selects_latest_commit(latest_tag, remote, monkeypatch):
    for index, tag in enumerate(["v1.0.0+a", "v1.0.0+b", "1.0.0", "v0.9.0"]):
        year = {latest_tag: 2021, "v0.9.0": 2022}.get(tag, 2020)
        monkeypatch.setenv("GIT_COMMITTER_DATE", f"{year}-01-01T00:00:00Z")
        commit_files(remote, {"apps/a.yaml": create_config_map("latest" if tag == latest_tag else f"other-{index}")})
        monkeypatch.delenv("GIT_COMMITTER_DATE")
        run_git(remote, "tag", *(["--annotate", "--message=a"] if index % 2 else []), tag)
    assert list_config_map_names("-", stdin=create_remote_entry(remote, ref={"semver": "*"})) == ["latest"]


def test_ref_name_with_peeled_lightweight_tag_fails(remote):
    assert "^{}" not in run_git(remote, "ls-remote", ".")
    entry = create_remote_entry(remote, ref={"name": "refs/tags/lightweight^{}"})
    assert "is not an annotated tag" in get_cli_error("template", "--no-charts", "-", stdin=entry)


@pytest.mark.parametrize(("remote_format", "default_format"), [("sha1", "sha256"), ("sha256", "sha1")])
def test_remote_with_other_object_format_than_default_is_fetched(remote_format, default_format, tmp_path):
    run_git(tmp_path, "init", "--initial-branch=main", f"--object-format={remote_format}", "remote")
    commit_files(tmp_path / "remote", {"apps/a.yaml": create_config_map("a")})
    entry = create_remote_entry(tmp_path / "remote")
    assert list_config_map_names("-", stdin=entry, env={"GIT_DEFAULT_HASH": default_format}) == ["a"]


@pytest.mark.parametrize("path", ["../apps", "other/../../../apps"])
def test_path_above_source_root_stops_at_root(path, remote):
    write_files(remote.parent, {"apps/a.yaml": create_config_map("outside")})
    entry = create_remote_entry(remote, path)
    assert list_config_map_names("-", f"--source=flux-system/other={remote}", stdin=entry) == ["apps"]


@pytest.mark.parametrize(("path", "expected_names"), [("./apps", ["apps", "apps-extra"]), ("apps/", ["apps"])])
def test_sparse_checkout_selects_by_text_prefix(path, expected_names, remote):
    assert list_config_map_names("-", stdin=create_remote_entry(remote, "./", sparseCheckout=[path])) == expected_names


def test_sparse_checkout_of_absent_directory_fails(remote):
    entry = create_remote_entry(remote, "./", sparseCheckout=["apps", "absent"])
    assert "sparseCheckout: absent selects no file" in get_cli_error("template", "--no-charts", "-", stdin=entry)


def list_artifact_paths(directory):
    return sorted(path for path, _ in apply_sourceignore(load_tree(DISK, str(directory), ".")).walk())


@pytest.mark.parametrize(
    "patterns", ["**\n!a", "**/\n!b", "*\n!**", "/**", "x/**", "**//a", "**/x/a", "x**", "/x**", "a/", "x\fa"]
)
def test_sourceignore_wildcards_match_flux(patterns, tmp_path):
    require_programs("flux")
    source = write_files(tmp_path / "source", dict.fromkeys(("a", "b", "x/a", "x/b", "x/x/a", "y/a/b"), ""))
    ignore_flag = f"--ignore-paths={patterns.replace('\n', ',')}"
    run_command("flux", "build", "artifact", f"--path={source}", "--output=artifact.tgz", ignore_flag)
    with tarfile.open("artifact.tgz") as archive:
        expected_paths = sorted(member.name for member in archive if member.isfile())
    write_files(source, {".sourceignore": patterns})
    assert [path for path in list_artifact_paths(source) if path != ".sourceignore"] == expected_paths


def test_sourceignore_negation_includes_git_file(tmp_path):
    source = write_files(tmp_path, {".sourceignore": "!/x", ".gitignore": "", "x/.gitignore": ""})
    assert list_artifact_paths(source) == [".sourceignore", "x/.gitignore"]


def test_file_with_sourceignore_suffix_keeps_default_patterns(tmp_path):
    assert list_artifact_paths(write_files(tmp_path, {"old.sourceignore": "a", "a.png": ""})) == ["old.sourceignore"]


def test_sourceignore_with_byte_order_mark_warns_and_skips_first_pattern(tmp_path):
    write_files(tmp_path, {".sourceignore": "\ufeffa\nb\n", "a": "", "b": ""})
    with pytest.warns(postrender.PostrenderWarning, match="byte order mark"):
        assert list_artifact_paths(tmp_path) == [".sourceignore", "a"]


@pytest.mark.parametrize(("install", "has_crd"), [({"skipCRDs": True}, True), ({"crds": "Skip"}, False)])
def test_crds_are_skipped_only_by_install_crds(install, has_crd, tmp_path):
    files = create_local_release("web", create_config_map(), install=install)
    commit_files(tmp_path, {**files, "charts/web/crds/a.yaml": create_monitor_crd()})
    assert ("monitors.example.org" in run_cli("template", "entry")) is has_crd
