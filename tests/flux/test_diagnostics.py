"""The codes and locations of a Flux repository's errors and warnings."""

import pytest

import postrender
from tests.support import create_config_map
from tests.support.repositories import create_flux_kustomization, create_working_tree

PRESERVING_KUSTOMIZATION = "resources: [a.yaml]\npreserve: [{target: {kind: Secret}, paths: [data.password]}]\n"


def get_template_error(tmp_path, files, path):
    create_working_tree(tmp_path, files)
    with pytest.raises(postrender.PostrenderError) as error:
        postrender.template(path, no_charts=True)
    return error.value


@pytest.mark.parametrize("path", ["entry", "apps"])
def test_preserve_in_flux_repository_is_an_error(path, tmp_path):
    files = {
        "entry/sync.yaml": create_flux_kustomization("apps", "./apps"),
        "apps/kustomization.yaml": PRESERVING_KUSTOMIZATION,
        "apps/a.yaml": create_config_map(),
    }
    assert "kustomization.yaml:2: preserve: Flux has no `preserve`" in str(get_template_error(tmp_path, files, path))


def test_error_in_entry_kustomization_keeps_its_code_and_location(tmp_path):
    error = get_template_error(tmp_path, {"entry/kustomization.yaml": "resources: [absent.yaml]\n"}, "entry")
    record = error.diagnostics[0].to_dict()
    assert (record["code"], record["file"], record["line"]) == ("invalid-config", "entry/kustomization.yaml", 1)


def test_kustomization_warning_has_file_and_object(tmp_path):
    files = {"entry/sync.yaml": create_flux_kustomization("apps", "./apps"), "apps/a.yaml": create_config_map(k="${A}")}
    create_working_tree(tmp_path, files)
    warnings = []
    postrender.template("entry", no_charts=True, variables={"A": "b"}, on_warning=warnings.append)
    (record,) = [warning.to_dict() for warning in warnings]
    assert (record["file"], record["object"]["name"]) == ("entry/sync.yaml", "apps")
