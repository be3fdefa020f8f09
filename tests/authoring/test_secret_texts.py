"""A credential in a Secret, which the chart also writes in an argument, stays out of configs and messages."""

import pytest
import yaml

import postrender
from postrender import PostrenderError

SECRET_FILES = [
    ("db:\n  password: inner-99\n  pool: 5\n", "inner-99"),
    ("token = inner-77\nlevel = info\n", "inner-77"),
    ('{"db": {"password": "zq7"}}', "zq7"),
    ("postgres://shop:inner-55@db/shop", "inner-55"),
]


def create_manifests(secret_data, args):
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "web"}, "stringData": secret_data}
    spec = {"containers": [{"name": "app", "image": "shop:1.0", "args": args}]}
    return yaml.safe_dump_all([secret, {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "web"}, "spec": spec}])


@pytest.fixture
def config_file(tmp_path):
    path = tmp_path / "postrender.yaml"
    patch = [{"op": "replace", "path": "/spec/containers/0/args", "value": ["--mine"]}]
    path.write_text(yaml.safe_dump({"patches": [{"target": {"kind": "Pod"}, "patch": patch}]}))
    return path


@pytest.mark.parametrize(("text", "credential"), SECRET_FILES)
def test_guard_omits_a_credential_from_a_file_in_a_secret(config_file, text, credential):
    result = postrender.guard(create_manifests({"app.conf": text}, [f"--db={credential}"]), config_file)
    assert credential not in repr(result)
    assert "may contain a Secret's value" in result.unguarded[0]


@pytest.mark.parametrize(("text", "credential"), SECRET_FILES)
def test_failed_expect_omits_a_credential_from_a_file_in_a_secret(config_file, text, credential):
    postrender.guard(create_manifests({}, ["--db=none"]), config_file, write=True)
    with pytest.raises(PostrenderError, match="values are not shown") as error:
        postrender.render(create_manifests({"app.conf": text}, [f"--db={credential}"]), config_file)
    assert credential not in str(error.value)


def test_boolean_in_a_secret_does_not_prevent_a_guard(config_file):
    result = postrender.guard(create_manifests({"debug": "true"}, ["--tls=true"]), config_file)
    assert not result.unguarded
    assert "--tls=true" in result.diff


def test_capture_refuses_a_short_password_in_a_renamed_option():
    original, edited = (create_manifests({"password": "zq7"}, [f"--{name}=zq7"]) for name in ("pass", "password"))
    with pytest.raises(PostrenderError, match="contains a value of a Secret"):
        postrender.capture(original, edited)
