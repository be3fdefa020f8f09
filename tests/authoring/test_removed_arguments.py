"""A guarded or captured removal of `--port=80`, when the chart changes that argument."""

import pytest
import yaml

import postrender
from postrender import PostrenderError
from tests.support.deployments import create_deployment_with_container


def create_manifests(*args):
    return yaml.safe_dump(create_deployment_with_container(args=["serve", *args]))


@pytest.fixture(params=["guard", "capture"])
def config_file(request, tmp_path):
    path, original = tmp_path / "postrender.yaml", create_manifests("--port=80")
    if request.param == "capture":
        path.write_text(str(postrender.capture(original, create_manifests())))
    else:
        patch = [{"op": "remove", "path": "/spec/template/spec/containers/0/args/1"}]
        path.write_text(yaml.safe_dump({"patches": [{"target": {"kind": "Deployment"}, "patch": patch}]}))
        postrender.guard(original, path, write=True)
    return path


@pytest.mark.parametrize("value", ["81", "81\n82"])
def test_argument_with_another_value_is_removed(config_file, value):
    assert "--port" not in str(postrender.render(create_manifests("--tls", f"--port={value}"), config_file))


def test_argument_that_is_split_from_its_value_fails(config_file):
    with pytest.raises(PostrenderError, match="no string in the list matches"):
        postrender.render(create_manifests("--port", "80"), config_file)
