"""Config discovery and parsing, and the files that a config can access."""

import json
import os

import jsonschema
import pytest
import yaml

import postrender
from scripts import generate_merge_keys, generate_schema
from tests.support import (
    ROOT,
    create_config_map,
    get_cli_error,
    get_render_error,
    load_objects,
    render_text,
    require_programs,
    run_cli,
    run_command,
    write_files,
)
from tests.support.trees import TREES, get_difference_reason

INPUT = create_config_map()
POD = "{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {containers: [{name: a, image: 'nginx:1'}]}}\n"


def list_names(text):
    return [item["metadata"]["name"] for item in load_objects(text)]


def test_filter_without_config_is_usage_error():
    assert "nothing to do" in get_cli_error(stdin=INPUT, status=2)


@pytest.mark.parametrize(
    ("stems", "arguments", "env", "expected_name"),
    [
        (["kustomization"], (), {}, "kustomization-a"),
        (["kustomization", "postrender"], (), {}, "postrender-a"),
        (["kustomization", "postrender", "env"], (), {"POSTRENDER_CONFIG": "env.yaml"}, "env-a"),
        (
            ["kustomization", "postrender", "env"],
            ("-f", "one", "--config=."),
            {"POSTRENDER_CONFIG": "env.yaml"},
            "postrender-one-a",
        ),
    ],
)
def test_discovery_with_several_configs_follows_precedence(stems, arguments, env, expected_name, tmp_path):
    files = {f"{stem}.yaml": f"namePrefix: {stem}-" for stem in stems}
    write_files(tmp_path, {**files, "one/kustomization.yml": "namePrefix: one-"})
    assert list_names(run_cli(*arguments, stdin=INPUT, env=env)) == [expected_name]


@pytest.mark.parametrize(("files", "expected_name"), [({}, "a"), ({"postrender.yaml": "namePrefix: p-"}, "p-a")])
def test_patch_and_image_options_with_or_without_config_are_applied(files, expected_name, tmp_path):
    write_files(tmp_path, {**files, "p.yaml": "{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {hostname: h}}"})
    (pod,) = load_objects(run_cli("--patch", "p.yaml", "--image", "nginx=host:5000/n:2", stdin=POD))
    assert pod["spec"] == {"containers": [{"name": "a", "image": "host:5000/n:2"}], "hostname": "h"}
    assert pod["metadata"]["name"] == expected_name


def test_image_option_without_replacement_is_usage_error():
    assert "NAME=NEW:TAG" in get_cli_error("--image", "nginx", stdin=POD, status=2)


def test_build_patch_option_applies_after_kustomization(tmp_path):
    files = {
        "app/kustomization.yaml": "{resources: [r.yaml], images: [{name: nginx, newTag: vendor}]}",
        "app/r.yaml": POD,
    }
    write_files(tmp_path, {**files, "p.yaml": POD.replace("nginx:1", "nginx:patched")})
    assert "nginx:patched" in run_cli("build", "app", "--patch", "p.yaml")


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        ("images:\n- name: a\n  newtga: b\n", "c.yaml:3: images[0]: unknown field 'newtga'; did you mean 'newTag'?"),
        ("namePrefix: a\npatches: {path: a}\n", "c.yaml:2: patches: must be a list, not a mapping"),
        ("replicas: [{name: a}]", "`count` is missing"),
        ("patches: []\npatches: [{path: a}]\n", "c.yaml:2: 'patches' is already set on line 1"),
        ("# nothing\n", "c.yaml is empty"),
        (INPUT, "is a ConfigMap, not a kustomization; -f names a config"),
        ("patches:\n- patch: |\n    a: b\n    c: [\n", "c.yaml:5: invalid YAML"),
        ("patches: [{path: patch.yml}]", "patch.yml does not exist"),
        ("patches: [{patch: p.yaml}]", "a file's name goes under `path`"),
        ("patches: [{target: {}, patch: '{op: add, path: /a, value: 1}'}]", "put '- ' before each operation"),
        ("patches: [{target: {}, patch: '[{op: add, path: /a, vaule: 1}]'}]", "the unknown field 'vaule'"),
        ("patches: [{target: {}, patch: '[{op: remove, path: /metadata}]'}]", "without a kind or a name"),
        ("patches: [{target: {name: '*'}, patch: 'a: b'}]", "write '.*'"),
        ("resources: [all.yaml]", "pass --stdin-as all.yaml"),
        ("\x1b[31m: a", "not YAML text"),
    ],
)
def test_invalid_config_error_names_cause(text, expected_message, tmp_path):
    write_files(tmp_path, {"c.yaml": text})
    assert expected_message in get_cli_error("-f", "c.yaml", stdin=INPUT)


def test_error_with_control_characters_is_escaped(tmp_path):
    write_files(tmp_path, {"c.yaml": 'images: [{name: "a\\e]0;title\\a"}]'})
    assert "a\\x1b]0;title\\x07" in get_cli_error("-f", "c.yaml", stdin=INPUT)


@pytest.mark.parametrize(
    "convert",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: "\ufeff" + text,
        lambda text: json.dumps(yaml.safe_load(text), indent="\t"),
    ],
)
def test_config_with_crlf_bom_or_json_is_applied(convert, tmp_path):
    for name, text in {"postrender.yaml": "patches:\n- path: p.yaml\n", "p.yaml": create_config_map(k="v")}.items():
        (tmp_path / name).write_bytes(convert(text).encode())
    assert load_objects(run_cli(stdin=INPUT))[0]["data"] == {"k": "v"}


def test_config_in_utf16_error_names_encoding(tmp_path):
    (tmp_path / "postrender.yaml").write_text("patches: []", encoding="utf-16")
    assert "postrender.yaml:1: not UTF-8" in get_cli_error(stdin=INPUT)


@pytest.mark.parametrize(
    ("options", "expected_names"),
    [(("--stdin-as", "all.yaml"), ["local", "a-base"]), ((), ["a", "local", "stale-base"])],
)
def test_listed_file_is_replaced_by_stdin_only_with_stdin_as(options, expected_names, tmp_path):
    files = {
        "base/kustomization.yaml": "{resources: [all.yaml], nameSuffix: -base}",
        "base/all.yaml": create_config_map("stale"),
        "prod/kustomization.yaml": "resources: [r.yaml, ../base]",
        "prod/r.yaml": create_config_map("local"),
    }
    write_files(tmp_path, files)
    assert list_names(run_cli("-f", "prod", *options, stdin=INPUT)) == expected_names


@pytest.fixture
def bases_with_same_file_name(tmp_path):
    files = {f"{name}/kustomization.yaml": f"{{resources: [all.yaml], namePrefix: {name}-}}" for name in "ab"}
    write_files(tmp_path, {**files, "kustomization.yaml": "resources: [a, b]", "b/all.yaml": create_config_map("disk")})


def test_stdin_as_with_ambiguous_name_fails(bases_with_same_file_name):
    assert "stdin could be any of" in get_cli_error("--stdin-as", "all.yaml", stdin=INPUT)


def test_stdin_as_with_path_selects_one_file(bases_with_same_file_name):
    assert list_names(run_cli("--stdin-as", "a/all.yaml", stdin=INPUT)) == ["a-a", "b-disk"]


def test_stdin_in_base_of_two_overlays_is_built_twice(tmp_path):
    files = {f"{name}/kustomization.yaml": f"{{resources: [../base], namePrefix: {name}-}}" for name in "ab"}
    write_files(
        tmp_path,
        {
            **files,
            "kustomization.yaml": "resources: [a, b]",
            "base/kustomization.yaml": "resources: [helm-output.yaml]",
        },
    )
    assert list_names(run_cli(stdin=INPUT)) == ["a-a", "b-a"]


def test_resource_file_duplicating_input_resource_fails(tmp_path):
    write_files(tmp_path, {"kustomization.yaml": "resources: [r.yaml]", "r.yaml": INPUT})
    assert "ConfigMap a is defined twice: in helm-output.yaml:1 and r.yaml:1" in get_cli_error("-f", ".", stdin=INPUT)


def test_kustomization_cycle_error_lists_chain(tmp_path):
    write_files(tmp_path, {"kustomization.yaml": "resources: [a]", "a/kustomization.yaml": "resources: [..]"})
    assert "kustomization.yaml -> a/kustomization.yaml -> kustomization.yaml" in get_cli_error("build")


@pytest.fixture(params=["../outside.yaml", "link.yaml"])
def config_with_outside_file(request, tmp_path):
    write_files(
        tmp_path, {"outside.yaml": create_config_map("b"), "app/kustomization.yaml": f"resources: [{request.param}]"}
    )
    (tmp_path / "app" / "link.yaml").symlink_to("../outside.yaml")
    return "app"


def test_file_outside_directory_is_rejected_by_default(config_with_outside_file):
    assert "outside the kustomization's directory" in get_cli_error("-f", config_with_outside_file, stdin=INPUT)


def test_file_outside_directory_loads_without_load_restrictions(config_with_outside_file):
    output = run_cli("-f", config_with_outside_file, "--load-restrictor", "LoadRestrictionsNone", stdin=INPUT)
    assert list_names(output) == ["a", "b"]


def test_named_pipe_as_resource_fails_without_blocking(tmp_path):
    os.mkfifo(write_files(tmp_path, {"kustomization.yaml": "resources: [r.yaml]"}) / "r.yaml")
    assert "not a regular file" in get_cli_error("build")


@pytest.mark.parametrize(
    "config",
    [
        {"patches": [{"path": "p.yaml"}]},
        {"resources": ["."]},
        {"resources": ["file:///nowhere.git"]},
        {"configMapGenerator": [{"name": "b", "files": ["p.yaml"]}]},
        {"postRenderers": [{"kustomize": {"patches": [{"path": "p.yaml"}]}}]},
    ],
)
def test_config_passed_as_data_cannot_read_disk(config, tmp_path):
    write_files(tmp_path, {"p.yaml": INPUT, "kustomization.yaml": "resources: []"})
    assert "sees no files" in get_render_error(INPUT, config)


def test_generator_with_binary_file_matches_kustomize(tmp_path):
    (tmp_path / "logo").write_bytes(b"\xff\x00" * 40)
    write_files(tmp_path, {"kustomization.yaml": "configMapGenerator: [{name: a, files: [logo], literals: [a=b]}]"})
    require_programs("kustomize")
    assert load_objects(postrender.build(tmp_path)) == load_objects(run_command("kustomize", "build", tmp_path).stdout)


def test_secret_env_file_with_multiline_value_error_omits_value(tmp_path):
    env = "KEY=-----BEGIN KEY-----\nhunter2+x=\n"
    write_files(tmp_path, {"kustomization.yaml": "secretGenerator: [{name: a, envs: [e]}]", "e": env})
    assert get_cli_error("build").endswith("e:2: expected KEY=VALUE on one line\n")


def test_filter_writes_no_file(tmp_path):
    run_cli("--image", "nginx:2", stdin=POD, env={"TMPDIR": tmp_path, "HOME": tmp_path})
    assert not list(tmp_path.iterdir())


POST_RENDERERS = """
    postRenderers:
    - kustomize:
        patchesJson6902:
        - target: {name: a}
          patch: [{op: replace, path: /metadata/name, value: b}]
    - kustomize:
        patchesStrategicMerge:
        - {apiVersion: v1, kind: ConfigMap, metadata: {name: b}, data: {k: v}}
    """


def test_post_renderers_with_inline_patches_run_in_order():
    assert load_objects(render_text(INPUT, POST_RENDERERS)) == load_objects(create_config_map("b", k="v"))


def test_post_renderer_targeting_name_before_rename_fails():
    assert "matches nothing" in get_render_error(INPUT, POST_RENDERERS.replace("{name: b}", "{name: a}"))


def test_post_renderers_as_bare_list_give_same_output():
    assert render_text(INPUT, load_objects(POST_RENDERERS)[0]["postRenderers"]) == render_text(INPUT, POST_RENDERERS)


@pytest.fixture
def validator():
    return jsonschema.Draft7Validator(json.loads((ROOT / "docs" / "postrender.schema.json").read_text()))


def test_json_schema_file_equals_generated_schema(validator):
    assert validator.schema == generate_schema.generate_schema()


def test_json_schema_accepts_valid_configs(validator):
    validator.check_schema(validator.schema)
    for name, body in TREES.items():
        if not get_difference_reason(name) and not name.endswith("other names and spellings"):
            validator.validate(yaml.safe_load(body.partition("\n## ")[0]))
    validator.validate({"images": [{"name": "a", "newTag": 1.1}], "postRenderers": [{"kustomize": {"patches": []}}]})


@pytest.mark.parametrize("config", [{"pathces": []}, {"images": [{"newTag": "a"}]}, {"mirrors": {"from": "a"}}])
def test_json_schema_rejects_config_that_render_rejects(config, validator):
    assert not validator.is_valid(config)
    assert get_render_error(INPUT, config)


def test_merge_key_table_matches_api_server(kubeconfig):
    assert generate_merge_keys.OUTPUT_PATH.read_text() == generate_merge_keys.generate_module(kubeconfig)


@pytest.fixture(params=["resources: [more.yaml]", "bases: [base]", "components: [component]"])
def kustomization_with_resources(request, tmp_path):
    files = {f"{prefix}more.yaml": create_config_map("more") for prefix in ("", "base/", "component/")} | {
        "kustomization.yaml": request.param,
        "base/kustomization.yaml": "resources: [more.yaml]",
        "component/kustomization.yaml": "{kind: Component, resources: [more.yaml]}",
    }
    return write_files(tmp_path, files) / "kustomization.yaml"


@pytest.mark.parametrize("command", [(), ("diff",), ("images",)])
def test_discovered_kustomization_with_resources_fails(command, kustomization_with_resources):
    assert "`-f .`" in get_cli_error(*command, stdin=INPUT)


def test_explicit_kustomization_with_resources_adds_them(kustomization_with_resources):
    assert "name: more" in run_cli("-f", ".", stdin=INPUT)


def test_discovered_postrender_yaml_with_resources_adds_them(kustomization_with_resources, tmp_path):
    kustomization_with_resources.rename(tmp_path / "postrender.yaml")
    assert "name: more" in run_cli(stdin=INPUT)
