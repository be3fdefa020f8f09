"""`capture`: the config for an edit gives that edit, follows its items, and has no value of a Secret."""

import random
from base64 import b64encode

import pytest
import yaml

from postrender import PostrenderError, PostrenderWarning, capture, render
from tests.support import create_config_map, get_cli_error, get_config_map_data, load_objects, run_cli, write_files
from tests.support.edits import DEPLOYMENT, JOBS, MANIFESTS, ROLE, TEXT, dump_objects, edit_objects, normalize_objects

PASSWORD = "correct-horse"


def create_secret(name="db", **values):
    data = {key: b64encode(value.encode()).decode() for key, value in values.items()}
    return yaml.safe_dump({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "data": data})


def capture_verified(original, edited, **options):
    config = capture(original, edited, **options)
    assert normalize_objects(load_objects(render(original, config, **options))) == normalize_objects(
        load_objects(edited)
    )
    return config


def list_operations(config):
    return [operation for entry in yaml.safe_load(config)["patches"] for operation in entry["patch"]]


def upgrade_file(original, edited, upgraded):
    """Return `upgraded` after the config that was captured for the change from `original` to `edited`."""
    config = capture_verified(create_config_map(file=original), create_config_map(file=edited))
    return get_config_map_data(render(create_config_map(file=upgraded), config))["a"]["file"]


@pytest.mark.parametrize("seed", range(10))
def test_random_edits_are_reproduced_by_the_filter(seed):
    rng, objects = random.Random(seed), load_objects(MANIFESTS)
    for _ in range(20):
        capture_verified(MANIFESTS, dump_objects(edit_objects(rng, objects)), no_validate=True)


def test_equal_renders_give_a_config_that_changes_nothing():
    assert (
        capture_verified(MANIFESTS, MANIFESTS.replace("\n", "\r\n").replace("kind:", "# Note.\nkind:"))
        == "patches: []\n"
    )


def test_changed_scalar_gives_one_guarded_operation():
    assert yaml.safe_load(capture_verified(MANIFESTS, MANIFESTS.replace("replicas: 1", "replicas: 3"))) == {
        "patches": [
            {
                "target": {"kind": "Deployment", "name": "web"},
                "expect": [{"spec.replicas": 1}],
                "patch": [{"op": "replace", "path": "spec.replicas", "value": 3}],
            }
        ]
    }


def test_removed_rule_is_followed_when_the_list_changes():
    secrets_rule = '  - {apiGroups: [""], resources: [secrets], verbs: [get]}\n'
    config = capture_verified(ROLE, ROLE.replace(secrets_rule, ""))
    upgraded = ROLE.replace("rules:\n", "rules:\n  - {apiGroups: [batch], resources: [jobs], verbs: [get]}\n")
    assert load_objects(render(upgraded, config)) == load_objects(upgraded.replace(secrets_rule, ""))


def test_changed_argument_keeps_an_argument_that_the_chart_adds():
    config = capture_verified(DEPLOYMENT, DEPLOYMENT.replace('"80"', '"81"'))
    upgraded = DEPLOYMENT.replace("[--port", "[--new, --port")
    assert load_objects(render(upgraded, config)) == load_objects(upgraded.replace('"80"', '"81"'))


def test_added_variable_fails_when_the_chart_adds_the_same_name():
    edited = DEPLOYMENT.replace('"a,b"}', '"a,b"}, {name: TZ, value: UTC}')
    with pytest.raises(PostrenderError, match="name=TZ"):
        render(edited, capture_verified(DEPLOYMENT, edited))


def test_reordered_list_gives_one_move():
    first, second, third = ROLE.splitlines(keepends=True)[-3:]
    config = capture_verified(ROLE, ROLE.replace(first + second + third, second + third + first))
    assert [operation["op"] for operation in list_operations(config)] == ["move"]


def test_extended_comma_list_keeps_items_that_the_chart_adds():
    config = capture_verified(DEPLOYMENT, DEPLOYMENT.replace("a,b", "a,b,corp"))
    assert "a,b,c,corp" in render(DEPLOYMENT.replace("a,b", "a,b,c"), config)


def test_changed_tag_gives_an_images_entry_that_expects_the_old_tag():
    assert yaml.safe_load(capture_verified(MANIFESTS, MANIFESTS.replace("nginx:1.27", "nginx:1.28"))) == {
        "images": [{"name": "nginx", "newTag": "1.28", "expect": [{"tag": "1.27"}]}]
    }


def test_image_changed_in_one_of_two_containers_gives_a_patch():
    original = DEPLOYMENT.replace("envoy:1.30", "nginx:1.27")
    assert len(list_operations(capture_verified(original, original.replace("nginx:1.27", "nginx:1.28", 1)))) == 1


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("listen 80;", "listen 8080;"),
        ("  listen 80;\n", ""),
        ("listen 80;", "listen 80;\n  root ${ROOT}\\1;"),
        ("443;\n  gzip on;", "443;\n  gzip off;"),
    ],
)
def test_edited_line_leaves_other_lines_free(old, new):
    upgraded = TEXT.replace("user nginx;", "user www;\npid none;")
    assert upgrade_file(TEXT, TEXT.replace(old, new), upgraded) == upgraded.replace(old, new)


def test_edited_line_fails_when_the_chart_repeats_it():
    with pytest.raises(PostrenderError, match="has 2 matches"):
        upgrade_file(TEXT, TEXT.replace("80", "81"), TEXT.replace("443", "80"))


def test_edit_in_embedded_yaml_follows_its_item():
    old, new = "b\n    interval: 1m", "b\n    interval: 5m"
    upgraded = JOBS.replace("jobs:\n", "jobs:\n  - job_name: c\n    interval: 1m\n")
    assert upgrade_file(JOBS, JOBS.replace(old, new), upgraded) == upgraded.replace(old, new)


def test_edit_in_embedded_json_leaves_other_keys_free():
    assert upgrade_file('{"a": 1, "b": 2}', '{"a": 5, "b": 2}', '{"a": 1, "b": 3}') == '{"a": 5, "b": 3}'


def test_edited_comment_in_embedded_yaml_is_captured_as_text():
    assert upgrade_file(JOBS, JOBS.replace("# Jobs.", "# Ours."), JOBS + "x: 1\n").startswith("# Ours.")


def test_removed_and_added_objects_are_captured():
    config = capture_verified(MANIFESTS, MANIFESTS.replace(ROLE, create_config_map("extra", a="b")))
    assert list(yaml.safe_load(config)) == ["resources", "patches"]


def test_renamed_object_keeps_following_the_chart():
    config = capture_verified(ROLE, ROLE.replace("name: web", "name: reader"))
    assert list_operations(config) == [{"op": "replace", "path": "metadata.name", "value": "reader"}]


def test_reference_to_a_renamed_object_gets_no_patch():
    config = capture_verified(MANIFESTS, MANIFESTS.replace("name: files", "name: settings"))
    assert list_operations(config) == [{"op": "replace", "path": "metadata.name", "value": "settings"}]


def test_other_value_with_a_new_object_name_gets_a_patch():
    edited = MANIFESTS.replace("name: files", "name: settings").replace("quick", "settings")
    assert "env[name=MODE]" in capture_verified(MANIFESTS, edited)


def test_removal_of_all_annotations_keeps_one_that_is_added_later():
    original = ROLE.replace("name: web", "name: web, annotations: {a: b}")
    output = render(original.replace("a: b", "a: b, c: d"), capture_verified(original, ROLE))
    assert load_objects(output)[0]["metadata"]["annotations"] == {"c": "d"}


def test_unquoted_number_in_an_annotation_is_an_error():
    with pytest.raises(PostrenderError, match="would be a string, not a number"):
        capture(ROLE, ROLE.replace("name: web", "name: web, annotations: {a: 1}"))


def test_objects_with_one_name_are_told_apart_by_namespace():
    first, second = (ROLE.replace("name: web", f"name: web, namespace: {name}") for name in "ab")
    config = capture_verified(f"{first}---\n{second}", f"{first}---\n{second.replace('pods', 'nodes')}")
    assert yaml.safe_load(config)["patches"][0]["target"] == {"kind": "Role", "name": "web", "namespace": "b"}


def test_hook_is_told_apart_from_the_object_with_its_name():
    hook = ROLE.replace("name: web", "name: web, annotations: {helm.sh/hook: pre-install}")
    config = capture(f"{hook}---\n{ROLE}", f"{hook}---\n{ROLE.replace('pods', 'nodes')}")
    assert yaml.safe_load(config)["patches"][0]["target"]["annotationSelector"] == "!helm.sh/hook"


def test_placeholder_in_a_plain_value_stays_text():
    assert "${MODE}" in capture_verified(DEPLOYMENT, DEPLOYMENT.replace("quick", '"${MODE}"'))


def test_misspelled_field_is_an_error():
    with pytest.raises(PostrenderError, match="did you mean 'replicas'"):
        capture(DEPLOYMENT, DEPLOYMENT.replace("replicas", "replica"))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (PASSWORD, "other"),
        (f"user: a\npassword: {PASSWORD}\n", f"user: b\npassword: {PASSWORD}\n"),
        (f"[db]\nhost = a\nword = {PASSWORD}\n", f"[db]\nhost = b\nword = {PASSWORD}\n"),
    ],
)
def test_edited_secret_gives_a_config_without_the_old_value(old, new):
    with pytest.warns(PostrenderWarning, match="replace it with a variable"):
        config = capture_verified(create_secret(file=old), create_secret(file=new))
    assert PASSWORD not in config
    assert b64encode(old.encode()).decode() not in config


@pytest.mark.parametrize("edited", [create_secret("store", password=PASSWORD), create_secret(token=PASSWORD)])
def test_renamed_secret_or_key_gives_a_config_without_the_value(edited):
    assert b64encode(PASSWORD.encode()).decode() not in capture_verified(create_secret(password=PASSWORD), edited)


def test_overwritten_copy_of_a_secret_value_is_not_expected():
    original = f"{create_secret(password=PASSWORD)}---\n{DEPLOYMENT}"
    assert PASSWORD not in capture_verified(original.replace("quick", PASSWORD), original)


@pytest.mark.parametrize(
    ("original", "edited"),
    [
        (create_secret(password=PASSWORD), f"{create_secret(password=PASSWORD)}---\n{create_config_map(a=PASSWORD)}"),
        (create_secret(url=f"postgres://u:{PASSWORD}@a/db"), create_secret(url=f"postgres://u:{PASSWORD}@b/db")),
        (create_secret(file=f"a b\n{PASSWORD} c\n"), create_secret(file=f"a d\n{PASSWORD} c\n")),
    ],
)
def test_edit_that_would_copy_a_secret_value_is_an_error(original, edited):
    with pytest.raises(PostrenderError, match="Secret") as error_info:
        capture(original, edited)
    assert PASSWORD not in str(error_info.value)


def test_command_reads_one_render_from_stdin(tmp_path):
    edited = write_files(tmp_path, {"edited.yaml": ROLE.replace("list", "watch")}) / "edited.yaml"
    assert run_cli("capture", "-", edited, stdin=ROLE) == capture(ROLE, edited)


def test_command_with_stdin_twice_is_wrong_usage():
    assert "only one" in get_cli_error("capture", "-", "-", status=2)


def test_many_edits_to_a_long_list_are_reproduced_with_one_operation_each():
    old, new = [f"--setting{index}=1" for index in range(200)], []
    for start in range(0, len(old), 10):
        _, first, second, third, changed, *others = old[start : start + 10]
        new += [third, first, second, changed.replace("=1", "=2"), *others, f"--new{start}=1"]
    original, edited = (
        yaml.safe_dump({"apiVersion": "example.com/v1", "kind": "App", "metadata": {"name": "a"}, "args": arguments})
        for arguments in (old, new)
    )
    operations = list_operations(capture_verified(original, edited))
    assert sorted(operation["op"] for operation in operations) == sorted(["add", "move", "remove", "replace"] * 20)


def test_many_edits_to_a_long_text_are_reproduced_with_one_operation_each():
    old = [f"setting{index}=old" for index in range(1200)]
    new = [line if index % 100 else f"{line}er" for index, line in enumerate(old)]
    config = capture_verified(*(create_config_map(file="\n".join(lines)) for lines in (old, new)))
    assert [operation["op"] for operation in list_operations(config)] == ["replaceText"] * 12
