"""A build is shared between the two revisions only if nothing that it depends on has changed."""

import pytest

import postrender
from postrender.engine import pipeline
from tests.support import commit_files, create_config_map, write_files
from tests.support.repositories import create_flux_kustomization, create_object

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def create_variable_files(kind):
    post_build = {"substituteFrom": [{"kind": kind, "name": "variables"}]}
    return {
        "entry/a.yaml": create_flux_kustomization("app", "./app", postBuild=post_build),
        "app/a.yaml": create_config_map("app", color="${COLOR}"),
    }


def create_variables(kind, color):
    field = "stringData" if kind == "Secret" else "data"
    return {"entry/variables.yaml": create_object("v1", kind, "variables", **{field: {"COLOR": color}})}


def test_changed_variable_changes_unchanged_build(compare):
    base = create_variable_files("ConfigMap") | create_variables("ConfigMap", "crimson")
    text = compare(base, create_variables("ConfigMap", "indigo")).to_text()
    assert "data.color: crimson -> indigo" in text


def test_changed_secret_variable_in_unchanged_build_is_redacted(compare):
    base = create_variable_files("Secret") | create_variables("Secret", "crimson")
    text = compare(base, create_variables("Secret", "indigo")).to_text()
    assert "data.color" in text
    assert "crimson" not in text
    assert "indigo" not in text


SOURCES = {"https://git.invalid/team/vendor": "vendor"}


def create_vendor_files(kustomization):
    return {
        "entry/a.yaml": create_flux_kustomization("app", "./app"),
        "app/kustomization.yaml": kustomization,
        "vendor/base/kustomization.yaml": {"resources": ["a.yaml"]},
        "vendor/base/a.yaml": create_config_map(color="crimson"),
    }


@pytest.mark.parametrize(
    "kustomization",
    [
        {"resources": ["https://git.invalid/team/vendor//base?ref=v1"]},
        {"resources": ["https://git.invalid/team/vendor/base/a.yaml"]},
        {"configMapGenerator": [{"name": "a", "files": ["https://git.invalid/team/vendor/base/a.yaml"]}]},
    ],
    ids=["base", "resource", "generator"],
)
def test_changed_copy_of_remote_input_is_reported(compare, kustomization):
    changes = {"vendor/base/a.yaml": create_config_map(color="indigo")}
    assert "indigo" in compare(create_vendor_files(kustomization), changes, sources=SOURCES).to_text()


@pytest.mark.parametrize(
    ("query", "expected_paths"), [("?ref=v2", ["app/kustomization.yaml"]), ("?ref=v1 # edited", [])]
)
def test_changed_ref_of_replaced_remote_base_is_not_compared(compare, query, expected_paths):
    text = "resources:\n- https://git.invalid/team/vendor//base"
    diff = compare(create_vendor_files(f"{text}?ref=v1"), {"app/kustomization.yaml": text + query}, sources=SOURCES)
    assert diff.not_compared == expected_paths


def create_entry_files(**kustomization):
    """Return an entry whose kustomization lists a Flux Kustomization, and has the other fields `kustomization`."""
    return {
        "entry/kustomization.yaml": kustomization | {"resources": ["a.yaml", *kustomization.get("resources", ())]},
        "entry/a.yaml": create_flux_kustomization("app", "./app"),
        "app/a.yaml": create_config_map("app", color="crimson"),
    }


@pytest.fixture
def built_files(monkeypatch):
    """Return the list that receives the kustomization file or directory of each build."""
    files, build_config = [], pipeline.build_config

    def record_build(config, *arguments):
        files.append(config.origin.file)
        return build_config(config, *arguments)

    monkeypatch.setattr(pipeline, "build_config", record_build)
    return files


def test_unchanged_entry_kustomization_is_built_once(compare, built_files):
    text = compare(create_entry_files(), {"app/a.yaml": create_config_map("app", color="indigo")}).to_text()
    assert "data.color: crimson -> indigo" in text
    assert built_files == ["entry/kustomization.yaml", "app", "app"]


@pytest.mark.parametrize("resource", ["../vendor/base", "https://git.invalid/team/vendor//base?ref=v1"])
def test_changed_base_of_entry_kustomization_is_reported(compare, resource):
    base = create_vendor_files({}) | create_entry_files(resources=[resource])
    del base["app/kustomization.yaml"]
    changes = {"vendor/base/a.yaml": create_config_map(color="indigo")}
    assert "data.color: crimson -> indigo" in compare(base, changes, sources=SOURCES).to_text()


def test_added_file_that_breaks_entry_kustomization_is_reported(compare):
    base = create_entry_files(resources=["../base"]) | {"base/kustomization.yaml": {"resources": []}}
    diff = compare(base, {"base/kustomization.yml": {"resources": []}}, is_complete=False)
    assert "contains both" in diff.to_text()


def test_retargeted_symlink_of_entry_kustomization_is_reported(compare, tmp_path):
    link = tmp_path / "entry" / "link.yaml"
    files = {f"data/{color}.yaml": create_config_map(color=color) for color in ("crimson", "indigo")}
    write_files(tmp_path, files | create_entry_files(resources=["link.yaml"]))
    link.symlink_to("../data/crimson.yaml")
    commit_files(tmp_path, {})
    link.unlink()
    link.symlink_to("../data/indigo.yaml")
    assert "data.color: crimson -> indigo" in postrender.diff_base("main", "entry").to_text()


def test_build_without_secret_value_is_not_repeated_with_canaries(compare, built_files):
    base = create_variable_files("Secret") | create_variables("Secret", "crimson")
    assert "data.color: *** -> ***" in compare(base, create_variables("Secret", "indigo")).to_text()
    assert built_files == ["app"]


@pytest.mark.parametrize("directory", ["entry", "app"])
def test_secret_value_that_build_copies_is_redacted(compare, directory):
    replacement = {
        "source": {"kind": "Secret", "fieldPath": "stringData.size"},
        "targets": [{"select": {"kind": "ConfigMap"}, "fieldPaths": ["data.color"]}],
    }
    secret = create_object("v1", "Secret", "a", stringData={"size": "q"})
    files = {
        f"{directory}/kustomization.yaml": {"resources": ["a.yaml", "b.yaml"], "replacements": [replacement]},
        f"{directory}/b.yaml": create_config_map("copy", color="") + secret,
    }
    diff = compare({"entry/a.yaml": create_flux_kustomization("app", "./app"), "app/a.yaml": ""}, files, full=True)
    assert "color: q" not in diff.to_text()
    assert "ConfigMap copy" in diff.to_text()
