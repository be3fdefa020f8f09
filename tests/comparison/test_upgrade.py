"""`diff OLD NEW -f CONFIG`: the entries that an upgrade puts at risk."""

import json

import pytest
import yaml

import postrender
from tests.support import COMMAND, create_config_map, run_command, write_files
from tests.support.deployments import create_deployment, create_deployment_with_container

CONTAINER = "spec.template.spec.containers[name=app]"
ARGS = "/spec/template/spec/containers/0/args"
PIN = {"name": "example.com/web", "newTag": "1.1"}


def create_json_patch(op, path, kind="Deployment", **fields):
    return {"target": {"kind": kind}, "patch": [{"op": op, "path": path, **fields}]}


def create_container_patch(**fields):
    pod = {"containers": [{"name": "app", **fields}]}
    return {"target": {"kind": "Deployment"}, "patch": {"spec": {"template": {"spec": pod}}}}


def create_role(*resource_lists):
    rules = [{"apiGroups": [""], "resources": resources, "verbs": ["get"]} for resources in resource_lists]
    header = {"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "Role", "metadata": {"name": "web"}}
    return {**header, "rules": rules}


def create_secret(password):
    return {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "db"}, "stringData": {"password": password}}


def dump(objects):
    if isinstance(objects, str):
        return objects
    return yaml.safe_dump_all(objects if isinstance(objects, list) else [objects])


def diff_upgrade(old, new, **config):
    return postrender.diff(dump(old), dump(new), config=config)


def list_risks(old, new, **config):
    records = [record for record in diff_upgrade(old, new, **config).changes if record["change"] == "at-risk"]
    return [(record["reason"], record["path"], record["risks"][0]) for record in records]


def create_args_pair(old_args, new_args):
    return create_deployment_with_container(args=old_args), create_deployment_with_container(args=new_args)


def test_index_of_moved_argument_selects_another_item():
    pair = create_args_pair(["--port=80", "--log=debug"], ["--host=all", "--port=80", "--log=debug"])
    assert list_risks(*pair, patches=[create_json_patch("replace", f"{ARGS}/1", value="--log=warn")]) == [
        (
            "selects-another-item",
            f"{CONTAINER}.args[flag=--port]",
            "now selects this item instead of args[flag=--log]",
        )
    ]


@pytest.mark.parametrize(
    "patch",
    [
        create_json_patch("replace", f"{ARGS}/0", value="--port=81"),
        create_json_patch("replace", f"{ARGS}/[flag=--log]", value="--log=warn"),
        create_json_patch("remove", f"{ARGS}/[flag=--level]"),
        create_json_patch("add", f"{ARGS}/-", value="--extra"),
        create_container_patch(workingDir="/srv"),
    ],
)
def test_unaffected_entry_is_not_listed(patch):
    pair = create_args_pair(["--port=80", "--log=debug", "--level=1"], ["--port=80", "--x", "--log=debug", "--level=2"])
    assert list_risks(*pair, patches=[patch]) == []


def test_index_of_moved_rule_selects_another_item():
    old, new = create_role(["pods"], ["secrets"]), create_role(["events"], ["pods"], ["secrets"])
    [(code, path, message)] = list_risks(old, new, patches=[create_json_patch("remove", "/rules/1", "Role")])
    assert (code, "pods" in path, "secrets" in message) == ("selects-another-item", True, True)


def test_pinned_tag_overwrites_new_tag():
    new = create_deployment_with_container(image="example.com/web:3")
    [(code, path, message)] = list_risks(create_deployment(), new, images=[PIN])
    assert (code, path) == ("overwrites-changed-value", f"{CONTAINER}.image")
    assert message.endswith('from "example.com/web:1" to "example.com/web:3" with "example.com/web:1.1"')


def test_new_name_that_keeps_the_tag_is_not_listed():
    new = create_deployment_with_container(image="example.com/web:3")
    assert list_risks(create_deployment(), new, images=[{"name": "example.com/web", "newName": "corp/web"}]) == []


def test_whole_list_drops_new_item():
    pair = create_args_pair(["--port=80"], ["--port=80", "--tls"])
    assert list_risks(*pair, patches=[create_container_patch(args=["--port=81"])]) == [
        ("overwrites-changed-value", f"{CONTAINER}.args[flag=--tls]", 'drops the new value "--tls"')
    ]


def test_merge_patch_adds_renamed_container():
    old, new = create_deployment(), create_deployment_with_container(name="server")
    risks = list_risks(old, new, patches=[create_container_patch(image="example.com/web:2")])
    assert [risk[:2] for risk in risks] == [("adds-instead-of-merging", CONTAINER)]


def test_pods_merge_overwrites_changed_value_and_default_does_not():
    old, new = (create_deployment(priorityClassName=name) for name in ("low", "high"))
    entries = [{"default": {"priorityClassName": "a", "hostname": "a"}}, {"merge": {"priorityClassName": "corp"}}]
    [risk] = diff_upgrade(old, new, pods=entries).entry_risks
    assert "pods[1]" in risk


def test_entry_with_value_of_new_render_changes_nothing():
    old, new = create_deployment(), create_deployment()
    old["spec"]["replicas"], new["spec"]["replicas"] = 1, 2
    assert [risk[0] for risk in list_risks(old, new, replicas=[{"name": "web", "count": 2}])] == ["changes-nothing"]


def test_edit_of_embedded_file_ignores_its_other_lines():
    old, new = (create_config_map("web", **{"app.yaml": f"level: info\nport: {port}\n"}) for port in (1, 2))
    patch = create_json_patch("replace", "/data/app.yaml/level", "ConfigMap", value="warn")
    assert list_risks(old, new, patches=[patch]) == []


def test_failing_entries_do_not_hide_other_risks():
    old, new = create_deployment_with_container(args=["a"]), create_deployment_with_container(image="example.com/web:3")
    patches = [create_json_patch("remove", f"{ARGS}/0")]
    images = [{**PIN, "expect": [{"tag": "1"}]}, PIN]
    assert [risk[0] for risk in list_risks(old, new, patches=patches, images=images)] == [
        "fails",
        "fails",
        "overwrites-changed-value",
    ]


def test_unmatched_entry_is_listed_once():
    new = create_deployment_with_container(image="example.com/other:1")
    assert list_risks(create_deployment(), new, images=[PIN]) == [
        ("fails", "", "now fails: no image is named example.com/web")
    ]


def test_entry_that_fails_only_on_old_render_gives_warning():
    new = create_deployment_with_container(image="example.com/web:3")
    with pytest.warns(postrender.PostrenderWarning, match="in the old render only"):
        assert list_risks(create_deployment(), new, images=[{**PIN, "expect": [{"tag": "3"}]}]) == []


@pytest.mark.parametrize("output", ["text", "json", "markdown"])
def test_risk_in_component_with_equal_results_sets_exit_code(tmp_path, monkeypatch, output):
    component = {"apiVersion": "kustomize.config.k8s.io/v1alpha1", "kind": "Component", "images": [PIN]}
    files = {
        "old.yaml": dump(create_deployment()),
        "new.yaml": dump(create_deployment_with_container(image="example.com/web:3")),
        "pin/kustomization.yaml": json.dumps(component),
        "config.yaml": "components: [pin]\n",
    }
    write_files(tmp_path, files)
    monkeypatch.chdir(tmp_path)
    result = run_command(
        *COMMAND, *f"diff old.yaml new.yaml -f config.yaml --exit-code -o {output}".split(), check=False
    )
    assert (result.returncode, "images[0]" in result.stdout) == (1, True)


def test_entry_that_fails_on_both_renders_is_an_error(tmp_path):
    write_files(tmp_path, {"render.yaml": dump(create_deployment()), "config.yaml": "patches: [{patch: [{op: x}]}]"})
    result = run_command(*COMMAND, *"diff render.yaml render.yaml -f config.yaml".split(), check=False, cwd=tmp_path)
    assert (result.returncode, "patches[0]: fails on both renders" in result.stdout) == (1, True)


def test_overwritten_value_of_secret_is_redacted():
    patch = create_json_patch("replace", "/stringData/password", "Secret", value="pw3")
    report = diff_upgrade(create_secret("pw1"), create_secret("pw2"), patches=[patch])
    assert len(report.entry_risks) == 1
    assert "pw" not in report.to_text()


def test_value_copied_from_secret_is_redacted():
    old, new = ([create_secret(password), create_deployment()] for password in ("q1z", "q2z"))
    old[0]["metadata"]["labels"] = new[0]["metadata"]["labels"] = {"a": "b"}
    patches = [
        create_json_patch("copy", "/metadata/labels/a", "Secret", **{"from": "/stringData/password"}),
        create_json_patch("replace", "/metadata/labels/a", "Secret", value="c"),
    ]
    report = diff_upgrade(old, new, patches=patches)
    assert report.entry_risks
    assert not any(password in report.to_text() for password in ("q1z", "q2z"))


def test_short_variable_from_secret_is_redacted_in_every_risk(tmp_path):
    objects = write_files(tmp_path, {"secret.yaml": dump(create_secret("zq7"))}) / "secret.yaml"
    config = {
        "substituteFrom": [{"kind": "Secret", "name": "db"}],
        "patches": [create_json_patch("remove", ARGS + "/[=${password}]")],
        "images": [{"name": "example.com/web", "newTag": "${password}"}],
    }
    new = create_deployment_with_container(image="example.com/web:3", args=["a"])
    report = postrender.diff(dump(create_deployment()), dump(new), config=config, objects=[objects])
    assert len(report.entry_risks) == 2
    assert "zq7" not in report.to_text() + json.dumps(report.changes)


def test_rule_that_gains_a_group_is_the_same_item():
    old, new = create_role(["pods"], ["events"]), create_role(["pods"], ["events"], ["nodes"])
    new["rules"][1]["apiGroups"].append("events.k8s.io")
    assert list_risks(old, new, patches=[create_json_patch("add", "/rules/1/verbs/-", "Role", value="list")]) == []


def test_printed_path_selects_argument_by_flag():
    old, new = create_args_pair(["--log=debug", "--old"], ["--log=info"])
    fields = postrender.diff(dump(old), dump(new)).changes[0]["fields"]
    assert [field["path"] for field in fields] == [f"{CONTAINER}.args[flag=--log]", f"{CONTAINER}.args[flag=--old]"]


def test_printed_path_has_no_filter_for_unrelated_old_item():
    old, new = create_args_pair(["--a=1", "--b=1"], ["--b=2"])
    fields = postrender.diff(dump(old), dump(new)).changes[0]["fields"]
    assert all(field["old"] == "--b=1" for field in fields if "[flag=--b]" in field["path"])


def test_printed_path_of_rule_selects_it_in_a_patch():
    old, new = create_role(["pods"]), create_role(["secrets"], ["pods"])
    [field] = postrender.diff(dump(old), dump(new)).changes[0]["fields"]
    config = {"patches": [create_json_patch("remove", field["path"], "Role")]}
    result = postrender.render(dump(create_role(["pods"], ["secrets"])), config)
    assert yaml.safe_load(result) == old


@pytest.mark.parametrize("selector", ["[0]", "[flag=--log]", "[*]"])
def test_ignore_accepts_index_and_printed_filter(selector):
    old, new = map(dump, create_args_pair(["--log=debug"], ["--log=info"]))
    assert not postrender.diff(old, new, ignore=[f"{CONTAINER}.args{selector}"]).has_changes


def test_printed_filter_has_no_value_of_secret():
    old, new = ([create_secret("swordfish1"), item] for item in create_args_pair(["run"], ["run", "swordfish1"]))
    assert "swordfish" not in postrender.diff(dump(old), dump(new)).to_text()


def test_changed_argument_that_another_flag_replaces_is_overwritten():
    pair = create_args_pair(["--port=80", "--log=info"], ["--port=80", "--log=warn"])
    [(reason, _, message)] = list_risks(*pair, patches=[create_json_patch("replace", f"{ARGS}/1", value="--quiet")])
    assert reason == "overwrites-changed-value"
    assert message.endswith('from "--log=info" to "--log=warn" with "--quiet"')
