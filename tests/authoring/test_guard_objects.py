"""`guard` on an entry that keeps its index, when a later input has other objects."""

import pytest
import yaml

import postrender
from postrender import PostrenderError

REMOVE_ARGUMENT = {"op": "remove", "path": "/spec/containers/0/args/0"}
ADD_FIELD = {"op": "add", "path": "/spec/containers/0/workingDir", "value": "/srv"}


def create_pod(name, sidecars=(), **metadata):
    spec = {"containers": [{"name": item, "image": "shop:1.0", "args": [f"--{item}"]} for item in (*sidecars, name)]}
    return "---\n" + yaml.safe_dump(
        {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, **metadata}, "spec": spec}
    )


@pytest.fixture
def guard_config(tmp_path):
    def write_guarded_config(manifests, operation=REMOVE_ARGUMENT, **fields):
        path = tmp_path / "postrender.yaml"
        path.write_text(yaml.safe_dump({"patches": [{"target": {"kind": "Pod"}, "patch": [operation], **fields}]}))
        assert not postrender.guard(manifests, path, write=True).unguarded
        assert postrender.guard(manifests, path).diff == ""
        return path

    return write_guarded_config


def test_input_without_the_hooks_passes(guard_config):
    hook = create_pod("migrate", annotations={"helm.sh/hook": "pre-install"})
    config = guard_config(create_pod("web") + hook)
    assert "--web" not in str(postrender.render(create_pod("web"), config))


def test_index_in_a_new_object_fails(guard_config):
    manifests = create_pod("web") + create_pod("api")
    config = guard_config(manifests)
    with pytest.raises(PostrenderError, match=r'Pod cache: .*args\[0\]: expected no value, but found "--cache"'):
        postrender.render(manifests + create_pod("cache"), config)


@pytest.mark.parametrize("fields", [{"exclude": [{"name": "cache"}]}, {"unless": [{"metadata.name": "cache"}]}])
def test_new_object_that_the_entry_skips_passes(guard_config, fields):
    manifests = create_pod("web") + create_pod("api")
    config = guard_config(manifests, **fields)
    assert "--cache" in str(postrender.render(manifests + create_pod("cache"), config))


def test_only_container_of_a_new_object_is_patched(guard_config):
    manifests = create_pod("web") + create_pod("api")
    config = guard_config(manifests, ADD_FIELD)
    assert str(postrender.render(manifests + create_pod("cache"), config)).count("/srv") == 3


def test_first_of_two_containers_of_a_new_object_fails(guard_config):
    manifests = create_pod("web") + create_pod("api")
    config = guard_config(manifests, ADD_FIELD)
    with pytest.raises(PostrenderError, match=r"Pod cache: .*containers\[1\]: expected no value"):
        postrender.render(manifests + create_pod("cache", sidecars=["proxy"]), config)


@pytest.mark.parametrize(("expect", "warning_count"), [({}, 1), ({"expect": [{"args": ["--web"]}]}, 0)])
def test_pods_entry_that_replaces_args_is_named_unless_it_has_expect(tmp_path, expect, warning_count):
    path = tmp_path / "postrender.yaml"
    path.write_text(yaml.safe_dump({"pods": [{"containers": [{"merge": {"args": ["--mine"]}, **expect}]}]}))
    warnings = postrender.guard(create_pod("web"), path).unguarded
    assert ["replaces a container's `args`" in warning for warning in warnings] == [True] * warning_count
