"""`guard`: what it writes, and what the guarded config does on a later render."""

import json

import pytest
import yaml

import postrender
from postrender import PostrenderError
from tests.support import COMMAND, run_command

ARGS = "/spec/template/spec/containers/0/args"


def create_deployment(name="web", container="app", sidecars=(), replicas=1, **fields):
    containers = [*sidecars, {"name": container, "image": "shop:1.0", **fields}]
    spec = {"replicas": replicas, "template": {"spec": {"containers": containers}}}
    deployment = {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}, "spec": spec}
    return f"---\n{json.dumps(deployment)}\n"


def create_role(*resource_lists):
    rules = [{"apiGroups": [""], "resources": names.split(), "verbs": ["get"]} for names in resource_lists]
    return yaml.safe_dump({"apiVersion": "v1", "kind": "Role", "metadata": {"name": "web"}, "rules": rules})


def create_config(patch, kind="Deployment", **fields):
    return yaml.safe_dump({"patches": [{"target": {"kind": kind}, "patch": patch, **fields}]})


def create_merge(**fields):
    return create_config({"spec": {"template": {"spec": {"containers": [{"name": "app", **fields}]}}}})


@pytest.fixture
def config_file(tmp_path):
    return tmp_path / "postrender.yaml"


@pytest.fixture
def guard(config_file):
    """Write a config and guard it. A second run must change nothing."""

    def guard_config(text, manifests):
        config_file.write_bytes(text.encode())
        result = postrender.guard(manifests, config_file, write=True, no_validate=True)
        assert postrender.guard(manifests, config_file, no_validate=True).diff == ""
        return result

    return guard_config


@pytest.fixture
def render(config_file):
    return lambda manifests: list(yaml.safe_load_all(postrender.render(manifests, config_file, no_validate=True)))


def get_args(objects):
    return objects[0]["spec"]["template"]["spec"]["containers"][-1]["args"]


@pytest.mark.parametrize(
    ("operations", "expected"),
    [
        ([("remove", 0)], "--new --port 80 --b=2"),
        ([("remove", -1)], "--new --a=1 --port 80"),
        ([("replace", 2)], "--new --a=1 --port x --b=2"),
        ([("add", 1)], "--new --a=1 x --port 80 --b=2"),
        ([("add", 4)], "--new --a=1 --port 80 --b=2 x"),
        ([("remove", 1), ("remove", 1)], "--new --a=1 --b=2"),
        ([("add", 0), ("remove", 1)], "--new x --port 80 --b=2"),
    ],
)
def test_operations_by_index_follow_their_arguments(guard, render, operations, expected):
    args = ["--a=1", "--port", "80", "--b=2"]
    patch = [{"op": op, "path": f"{ARGS}/{index}", "value": "x"} for op, index in operations]
    guard(create_config(patch), create_deployment(args=args))
    upgraded = create_deployment(args=["--new", *args], sidecars=[{"name": "proxy", "args": args}])
    assert get_args(render(upgraded)) == expected.split()


def test_removed_flag_that_gains_a_separate_value_fails(guard, render):
    guard(create_config([{"op": "remove", "path": f"{ARGS}/0"}]), create_deployment(args=["--tls", "--a=1"]))
    assert get_args(render(create_deployment(args=["--b=2", "--tls", "--c"]))) == ["--b=2", "--c"]
    with pytest.raises(PostrenderError, match="after=--tls"):
        render(create_deployment(args=["--tls", "true", "--a=1"]))


def test_removed_value_that_now_belongs_to_another_flag_fails(guard, render):
    patch = [{"op": "remove", "path": f"{ARGS}/0"} for _ in range(2)]
    guard(create_config(patch), create_deployment(args=["--port", "80"]))
    with pytest.raises(PostrenderError, match="--port"):
        render(create_deployment(args=["--port", "81", "--metrics", "80"]))


@pytest.mark.parametrize("optional", [False, True])
@pytest.mark.parametrize("upgraded", [("pods",), ("secrets", "secrets"), ("pods secrets",)])
def test_removed_rule_that_is_gone_repeated_or_extended_fails(guard, render, upgraded, optional):
    config = create_config([{"op": "remove", "path": "/rules/1"}], "Role", optional=optional)
    guard(config, create_role("pods", "secrets"))
    with pytest.raises(PostrenderError, match="secrets"):
        render(create_role(*upgraded))


def test_entry_for_several_objects_checks_each_of_them(guard, render):
    manifests = create_deployment(args=["--a"]) + create_deployment("job", "worker", args=["--b", "--a"])
    guard(create_config([{"op": "remove", "path": f"{ARGS}/0"}]), manifests)
    with pytest.raises(PostrenderError, match="job"):
        render(create_deployment(args=["--a"]) + create_deployment("job", "worker", args=["--a", "--b"]))


@pytest.mark.parametrize(
    ("config", "upgraded"),
    [
        (create_merge(args=["--a", "--mine"]), create_deployment(args=["--a", "--new"])),
        (create_merge(command=["mine"]), create_deployment(args=["--a"], command=["new"])),
        (create_merge(tty=True), create_deployment(container="server", args=["--a"])),
        (create_merge(image="shop:1.0"), create_deployment(args=["--a"], image="shop:2.0")),
        (create_config({"spec": {"replicas": 2}}), create_deployment(replicas=3)),
        ("images: [{name: shop, newTag: '1.0'}]", create_deployment(image="shop:2.0")),
    ],
    ids=["restated list", "added list", "renamed container", "restated image", "scalar", "pinned tag"],
)
def test_change_that_an_entry_would_undo_fails(guard, render, config, upgraded):
    guard(config, create_deployment(args=["--a"]))
    with pytest.raises(PostrenderError, match="expected"):
        render(upgraded)


def test_merge_survives_changes_to_other_fields(guard, render):
    guard(create_merge(args=["--mine"], env=[{"name": "A", "value": "a"}]), create_deployment(args=["--a"]))
    upgraded = create_deployment(args=["--a"], image="shop:2.0", replicas=3, env=[{"name": "B", "value": "b"}])
    assert get_args(render(upgraded)) == ["--mine"]


def test_entries_that_rely_on_nothing_are_unchanged(guard):
    config = create_config({"metadata": {"labels": {"a": "b"}}, "spec": {"paused": True}})
    assert guard(config + "images: [{name: shop, newName: other}]", create_deployment()).files == {}


def test_config_with_crlf_and_bom_keeps_every_other_byte(guard, config_file):
    text = (
        "\ufeffpatches:\r\n# why\r\n- target: {kind: Role}\r\n  patch: |-\r\n    - {op: remove, path: '/rules/0'} # x"
    )
    guard(text, create_role("pods"))
    path = '/rules/[apiGroups=""][resources=[pods]][only]'
    assert config_file.read_bytes().decode() == text.replace("/rules/0", path)


def test_entry_after_an_empty_item_gets_its_own_condition(guard, config_file):
    guard("images:\n- # name: old\n- name: shop\n  newTag: '2'\n", create_deployment())
    expected = [None, {"name": "shop", "newTag": "2", "expect": [{"tag": "1.0"}]}]
    assert yaml.safe_load(config_file.read_text())["images"] == expected


def test_patch_file_of_a_component_is_written_through_its_symlink(guard, tmp_path):
    (tmp_path / "part").mkdir()
    (tmp_path / "part/kustomization.yaml").write_text("kind: Component\npatches: [{target: {kind: Role}, path: link}]")
    (tmp_path / "part/patch.json").write_text('[{"op": "remove", "path": "/rules/0"}]')
    (tmp_path / "part/link").symlink_to("patch.json")
    guard("components: [part]", create_role("pods"))
    assert "[resources=[pods]]" in (tmp_path / "part/patch.json").read_text()
    assert (tmp_path / "part/link").is_symlink()


def test_placeholders_of_the_chart_and_of_the_user_stay_text(guard, render, config_file):
    manifests = create_deployment(args=["${HOME}", "$$"])
    guard(create_merge(args=["${ZONE}"]) + "substitute: {ZONE: north}\n", manifests)
    assert "${ZONE}" in config_file.read_text()
    assert get_args(render(manifests)) == ["north"]


def test_value_of_a_secret_is_named_and_not_copied(guard):
    secret = "---\n{apiVersion: v1, kind: Secret, metadata: {name: a}, data: {a: aHVudGVyMjI=}}\n"
    result = guard(create_merge(args=["--mine"]), create_deployment(args=["--password=hunter22"]) + secret)
    assert "hunter22" not in repr(result)
    assert result.unguarded[0].endswith("containers[name=app].args may contain a Secret's value")


@pytest.mark.parametrize(
    ("config", "reason"),
    [
        ("images: [{name: shop, newTag: '3'}]", "several versions"),
        ("images: [{name: other, newTag: '3', optional: true}]", "selects nothing"),
        (
            "patchesStrategicMerge:\n"
            "- {apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: 2}}",
            "move",
        ),
        (create_config([{"op": "remove", "path": ARGS + "/${N}"}]) + "substitute: {N: '0'}", "variable"),
        (
            f"patches:\n- {{target: {{name: web}}, patch: &a [{{op: remove, path: {ARGS}/0}}]}}\n"
            "- {target: {name: job}, patch: *a}",
            "anchor",
        ),
    ],
)
def test_entry_that_cannot_be_guarded_is_named_and_unchanged(guard, config, reason):
    result = guard(config, create_deployment(args=["a"]) + create_deployment("job", image="shop:2.0", args=["a"]))
    assert result.files == {}
    assert reason in result.unguarded[0]


def test_config_is_unchanged_without_write(config_file):
    config_file.write_text(text := create_merge(tty=True))
    assert "+  expect:" in postrender.guard(create_deployment(), config_file, no_validate=True).diff
    assert config_file.read_text() == text


def test_each_document_of_a_patch_file_expects_what_it_overwrites(guard, render, tmp_path):
    (tmp_path / "patch.yaml").write_text(create_deployment(replicas=5) + create_deployment("job", replicas=5))
    guard("patches: [{path: patch.yaml}]", create_deployment() + create_deployment("job", replicas=2))
    with pytest.raises(PostrenderError, match=r"job: spec\.replicas"):
        render(create_deployment() + create_deployment("job", replicas=9))


def test_command_prints_a_diff_and_warns_of_what_it_cannot_guard(config_file):
    config_file.write_text(create_merge(tty=True) + "images: [{name: other, newTag: '3', optional: true}]\n")
    process = run_command(*COMMAND, "guard", "-f", config_file, "--no-validate", stdin=create_deployment())
    assert "+  - spec.template.spec.containers[name=app]\n" in process.stdout
    assert "images[0]: not guarded" in process.stderr
