"""Intentional differences from kustomize. docs/kustomize.md lists the same differences."""

import json
import re

import pytest

import postrender
from tests.support import create_config_map, get_render_error, load_objects, render_text, require_programs, run_command
from tests.support.pods import APP, apply_merge_patch, create_named_items, create_patches, create_pod

THREE_INIT_CONTAINERS = create_pod(initContainers=create_named_items("first", "second", "third", image="x"))


def create_reorder_config(selector):
    """Return a merge patch that kustomize reorders the list for, then a JSON patch of the item at `selector`."""
    reorder = {"spec": {"initContainers": create_named_items("second", tty=True)}}
    return create_patches(reorder, [{"op": "add", "path": f"/spec/initContainers/{selector}/stdin", "value": True}])


def test_json_patch_ambiguous_index_fails():
    message = get_render_error(THREE_INIT_CONTAINERS, create_reorder_config(0))
    assert "'first' in Kubernetes' order" in message
    assert "'second' in kustomize's" in message


@pytest.mark.parametrize("selector", ["2", "[name=third]"])
def test_json_patch_unambiguous_item_is_patched(selector):
    (pod,) = load_objects(render_text(THREE_INIT_CONTAINERS, create_reorder_config(selector)))
    assert pod["spec"]["initContainers"][2]["stdin"]


def test_replacement_ambiguous_index_after_other_list_edits_fails():
    manifests = create_pod(initContainers=create_named_items("first", "second", image="nginx"))
    insert = [{"op": "add", "path": "/spec/initContainers/0", "value": {"name": "zero", "image": "x"}}]
    config = create_patches({"spec": {"initContainers": create_named_items("second", tty=True)}}, insert)
    replacement = {"sourceValue": "y", "targets": [{"select": {}, "fieldPaths": ["spec.initContainers.1.image"]}]}
    config |= {"images": [{"name": "nginx", "newTag": "2"}], "replacements": [replacement]}
    assert "item 1 is 'first'" in get_render_error(manifests, config)


TCP, UDP = {"port": 53, "protocol": "TCP"}, {"port": 53, "protocol": "UDP"}
MERGE_CASES = {
    "a list that is newer than kustomize's schema": (
        {"schedulingGates": create_named_items("a")},
        {"schedulingGates": create_named_items("b")},
        {"schedulingGates": create_named_items("b", "a")},
    ),
    "the patch's type wins": ({"a": "http"}, {"a": 8080}, {"a": 8080}),
    "a string field keeps its type": (
        {"nodeSelector": {"a": "1"}},
        {"nodeSelector": {"a": 2}},
        {"nodeSelector": {"a": "2"}},
    ),
    "duplicates are all kept and all patched": (
        {"volumes": create_named_items("a", "a", "b", "b")},
        {"volumes": create_named_items("a", x=1)},
        {"volumes": create_named_items("a", "a", x=1) + create_named_items("b", "b")},
    ),
    "an item with no key stays": (
        {"volumes": [{"x": 1}, *create_named_items("a")]},
        {"volumes": create_named_items("b")},
        {"volumes": [*create_named_items("b"), {"x": 1}, *create_named_items("a")]},
    ),
    "replace in a keyed item": (
        {"volumes": create_named_items("a", "b", x=1)},
        {"volumes": [{"name": "a", "$patch": "replace", "z": 1}]},
        {"volumes": create_named_items("a", z=1) + create_named_items("b", x=1)},
    ),
    "replace of an absent list": (
        {},
        {"volumes": [{"$patch": "replace"}, *create_named_items("a")]},
        {"volumes": create_named_items("a")},
    ),
    "replace of a list with no key": (
        {"l": [1]},
        {"l": [{"$patch": "replace"}, {"a": {"$patch": "replace"}}]},
        {"l": [{"a": {}}]},
    ),
    "merge by name on request": (
        {"l": create_named_items("a", "b", x=1)},
        {"l": [{"$patch": "merge"}, *create_named_items("a", z=1)]},
        {"l": create_named_items("a", x=1, z=1) + create_named_items("b", x=1)},
    ),
    "delete by metadata.name": (
        {"l": [{"metadata": {"name": name}} for name in "ab"]},
        {"l": [{"metadata": {"name": "a"}, "$patch": "delete"}]},
        {"l": [{"metadata": {"name": "b"}}]},
    ),
    "a delete deep in a list with no key": (
        {"l": create_named_items("a", "b", m=create_named_items("x", "z"))},
        {"l": create_named_items("a", m=[{"name": "x", "$patch": "delete"}])},
        {
            "l": create_named_items("a", m=create_named_items("z"))
            + create_named_items("b", m=create_named_items("x", "z"))
        },
    ),
    "retainKeys": (
        {"volumes": create_named_items("a", emptyDir={})},
        {"volumes": [{"name": "a", "$retainKeys": ["name", "secret"], "secret": {}}]},
        {"volumes": create_named_items("a", secret={})},
    ),
    "setElementOrder": (
        {"volumes": create_named_items("a", "b", "c")},
        {"$setElementOrder/volumes": create_named_items("c", "n", "a"), "volumes": create_named_items("n")},
        {"volumes": create_named_items("b", "c", "n", "a")},
    ),
    "deleteFromPrimitiveList": ({"l": ["a", "b"]}, {"$deleteFromPrimitiveList/l": ["a"]}, {"l": ["b"]}),
}


@pytest.mark.parametrize("name", MERGE_CASES)
def test_merge_patch_case_gives_expected_spec(name):
    spec, patch, expected = MERGE_CASES[name]
    assert apply_merge_patch(spec, patch) == expected


@pytest.mark.parametrize(
    ("ports", "patch", "expected"),
    [
        ([TCP, UDP], {"port": 53, "name": "x"}, [{**TCP, "name": "x"}, UDP]),
        ([{"port": 53}], {**TCP, "name": "x"}, [{**TCP, "name": "x"}]),
        ([{"port": 53}], UDP, [UDP, {"port": 53}]),
        ([{"port": 53, "name": "t"}], {**UDP, "name": "u"}, [{**UDP, "name": "u"}, {"port": 53, "name": "t"}]),
        ([TCP, UDP], {"port": 53, "$patch": "delete"}, [UDP]),
    ],
)
def test_merge_patch_port_without_protocol_matches_tcp(ports, patch, expected):
    assert apply_merge_patch({"ports": ports}, {"ports": [patch]}, "Service") == {"ports": expected}


REQUIRED_SPREAD = {"topologyKey": "zone", "whenUnsatisfiable": "DoNotSchedule", "maxSkew": 2, "labelSelector": {}}
PREFERRED_SPREAD = {"topologyKey": "zone", "whenUnsatisfiable": "ScheduleAnyway"}
DNS = {"containerPort": 53, "name": "dns"}


def create_spread_spec(*constraints):
    return {"topologySpreadConstraints": list(constraints)}


def create_ports_spec(*ports):
    return {"containers": [{**APP, "ports": list(ports)}]}


@pytest.mark.parametrize(
    ("kind", "spec", "patch"),
    [
        ("Pod", create_spread_spec(REQUIRED_SPREAD), create_spread_spec(PREFERRED_SPREAD)),
        ("Pod", create_spread_spec(REQUIRED_SPREAD), create_spread_spec({**PREFERRED_SPREAD, "maxSkew": 1})),
        ("Pod", create_ports_spec({**DNS, "protocol": "UDP"}), create_ports_spec({**DNS, "hostPort": 53})),
        ("Service", {"ports": [{**TCP, "name": "dns"}]}, {"ports": [{**UDP, "name": "dns"}]}),
        ("Service", {"ports": [{**UDP, "name": "dns"}]}, {"ports": [{"port": 53, "nodePort": 30053}]}),
    ],
)
def test_merge_patch_item_invalid_if_appended_merges_as_in_kubectl(kind, spec, patch):
    require_programs("kubectl")
    manifest = json.dumps({"apiVersion": "v1", "kind": kind, "metadata": {"name": "a"}, "spec": spec})
    command = ("kubectl", "patch", "--local", "--filename=-", "--output=json", "--patch", json.dumps({"spec": patch}))
    assert apply_merge_patch(spec, patch, kind) == json.loads(run_command(*command, stdin=manifest).stdout)["spec"]


@pytest.mark.parametrize(
    ("patch", "expected"),
    [
        ([REQUIRED_SPREAD | PREFERRED_SPREAD], [REQUIRED_SPREAD | PREFERRED_SPREAD, REQUIRED_SPREAD]),
        ([{**PREFERRED_SPREAD, "maxSkew": 1}, REQUIRED_SPREAD], [{**PREFERRED_SPREAD, "maxSkew": 1}, REQUIRED_SPREAD]),
    ],
)
def test_merge_patch_second_spread_constraint_is_separate_item(patch, expected):
    assert apply_merge_patch(create_spread_spec(REQUIRED_SPREAD), create_spread_spec(*patch)) == create_spread_spec(
        *expected
    )


def test_merge_patch_deletion_with_other_secondary_key_is_unmatched():
    patch = create_spread_spec({**PREFERRED_SPREAD, "$patch": "delete"})
    with pytest.raises(postrender.PostrenderError, match="matches no item 'zone ScheduleAnyway'"):
        apply_merge_patch(create_spread_spec(REQUIRED_SPREAD), patch)


def test_merge_patch_pod_template_in_custom_resource_merges_by_name():
    def create_spec(containers):
        return {"runner": {"template": {"spec": {"containers": containers}}}}

    result = apply_merge_patch(
        create_spec([APP, *create_named_items("b")]),
        create_spec(create_named_items("app", tty=True)),
        "Runner",
        "example.com/v1",
    )
    assert result == create_spec([{**APP, "tty": True}, *create_named_items("b")])


def test_merge_patch_item_without_merge_key_fails():
    assert "at /spec/containers: an item of the patch has no 'name'" in get_render_error(
        create_pod(), create_patches({"spec": {"containers": [{"tty": True}]}})
    )


def test_merge_patch_replace_at_root_keeps_only_identity():
    (result,) = load_objects(
        render_text(create_pod(), create_patches({"$patch": "replace", "other": 1}), no_validate=True)
    )
    assert result == {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "web"}, "other": 1}


def test_merge_patch_null_with_target_deletes_label():
    manifests = "{kind: X, metadata: {name: a, labels: {a: b, c: d}, annotations: {a: b}}}"
    (result,) = load_objects(
        render_text(manifests, create_patches({"metadata": {"labels": {"a": None}, "annotations": {"a": None}}}))
    )
    assert result["metadata"] == {"name": "a", "labels": {"c": "d"}}


def create_namespaced_config_map(namespace):
    return create_config_map().replace("  name: a", f"  name: a\n  namespace: {namespace}")


PATCH_WITHOUT_NAMESPACE = {"patches": [{"patch": create_config_map(k="v")}]}


def test_patch_without_namespace_matches_namespaced_resource():
    (result,) = load_objects(render_text(create_namespaced_config_map("one"), PATCH_WITHOUT_NAMESPACE))
    assert result["data"] == {"k": "v"}


def test_patch_with_namespace_does_not_add_it_to_resource():
    config = {"patches": [{"patch": create_namespaced_config_map("one")}]}
    (result,) = load_objects(render_text(create_config_map(k="v"), config))
    assert result["metadata"] == {"name": "a"}


def test_patch_without_namespace_matching_two_resources_fails():
    manifests = "---\n".join(map(create_namespaced_config_map, ("one", "two")))
    assert "could be any of ConfigMap one/a, ConfigMap two/a" in get_render_error(manifests, PATCH_WITHOUT_NAMESPACE)


def test_patch_with_other_namespace_is_unmatched():
    config = {"patches": [{"patch": create_namespaced_config_map("two")}]}
    assert "matches nothing" in get_render_error(create_namespaced_config_map("one"), config)


def test_json_patch_several_documents_are_all_applied():
    (result,) = load_objects(
        render_text(
            create_pod(),
            create_patches("- {op: add, path: /a, value: 1}\n---\n- {op: add, path: /b, value: 9007199254740993}"),
            no_validate=True,
        )
    )
    assert (result["a"], result["b"]) == (1, 9007199254740993)


@pytest.mark.parametrize(("entry", "image"), [("newTag: 1.10", "nginx:1.10"), ("tagSuffix: -x", "nginx:1-x")])
def test_images_nested_and_ephemeral_references_are_rewritten(entry, image):
    spec = {
        "ephemeralContainers": [APP],
        "deep": {"volumes": [{"image": {"reference": "nginx:1"}}]},
        "odd": {"containers": ["x", {"image": {}}]},
    }
    result = render_text(create_pod(**spec), f"images:\n- name: nginx\n  {entry}")
    assert load_objects(result) == load_objects(create_pod(**spec).replace("nginx:1", image))


@pytest.mark.parametrize(
    ("config", "expected_advice"),
    [
        ({"buildMetadata": ["transformerAnnotations"]}, "must be one of originAnnotations"),
        ({"crds": ["a.json"]}, "`configurations`"),
        ({"helmCharts": [{"name": "a"}]}, "may not run helm"),
        ({"validators": ["a.yaml"]}, "pipe the output"),
        ({"transformers": ["{apiVersion: example.com/v1, kind: Sed, metadata: {name: a}}"]}, "`patches`"),
    ],
)
def test_config_unsupported_feature_fails_with_alternative(config, expected_advice):
    assert expected_advice in get_render_error(create_pod(), config)


def test_secret_generator_merge_into_chart_secret_keeps_other_fields():
    manifests = (
        "{apiVersion: v1, kind: Secret, metadata: {name: a, namespace: x}, type: t, stringData: {kept: a, k: old}}"
    )
    (result,) = load_objects(
        render_text(manifests, {"secretGenerator": [{"name": "a", "behavior": "merge", "literals": ["k=new"]}]})
    )
    assert (result["type"], result["stringData"], result["data"]) == ("t", {"kept": "a"}, {"k": "bmV3"})


@pytest.mark.parametrize(
    "config",
    [
        {
            "patchesJson6902": [
                {"target": {"name": "a"}, "patch": [{"op": "add", "path": "/metadata/name", "value": "b"}]}
            ]
        },
        {"replacements": [{"sourceValue": "b", "targets": [{"select": {"name": "a"}}]}]},
    ],
)
def test_references_rename_by_patch_or_replacement_are_updated(config):
    result = load_objects(
        render_text(f"{create_config_map()}---\n{create_pod(volumes=[{'configMap': {'name': 'a'}}])}", config)
    )
    assert result[1]["spec"]["volumes"] == [{"configMap": {"name": "b"}}]


def test_merge_patch_common_label_leaves_selector_unchanged():
    service = "{apiVersion: v1, kind: Service, metadata: {name: a}}"
    config = {"commonLabels": {"k": "old"}, "labels": []}
    assert load_objects(render_text(service, [config, create_patches({"metadata": {"labels": {"k": "new"}}})]))[0][
        "spec"
    ] == {"selector": {"k": "old"}}


def test_merge_patch_yaml11_boolean_is_quoted_only_in_string_fields():
    result = render_text(
        create_pod(),
        create_patches("spec: {hostNetwork: no, nodeSelector: {optional: no}, since: 2024-01-02}"),
        no_validate=True,
    )
    assert '  hostNetwork: no\n  nodeSelector:\n    optional: "no"\n  since: 2024-01-02\n' in result


def test_replacement_empty_string_creates_key_in_string_map():
    target = {"select": {}, "fieldPaths": ["data.new", "metadata.labels.new"], "options": {"create": True}}
    config = {"replacements": [{"source": {"fieldPath": "data.empty"}, "targets": [target]}]}
    (result,) = load_objects(render_text(create_config_map(empty=""), config))
    assert (result["data"]["new"], result["metadata"]["labels"]) == ("", {"new": ""})


def build_hashed_job(directory, image, comment=""):
    """Build a Job with the `needsHashSuffix` annotation in `directory`, and return its metadata."""
    (directory / "job.yaml").write_text(
        f"{comment}apiVersion: batch/v1\nkind: Job\n"
        "metadata: {name: migrate, annotations: {internal.config.kubernetes.io/needsHashSuffix: enabled}}\n"
        f"spec: {{template: {{spec: {{containers: [{{name: app, image: {image}}}]}}}}}}\n"
    )
    (directory / "kustomization.yaml").write_text("resources: [job.yaml]")
    (job,) = load_objects(postrender.build(directory))
    assert list(job["metadata"]) == ["name"]
    return job["metadata"]


def test_name_hash_annotated_job_gets_suffix(tmp_path):
    assert re.fullmatch(r"migrate-\w{10}", build_hashed_job(tmp_path, "app:1")["name"])


def test_name_hash_added_comment_keeps_suffix(tmp_path):
    assert build_hashed_job(tmp_path, "app:1") == build_hashed_job(tmp_path, "app:1", "# A comment.\n")


def test_name_hash_changed_image_changes_suffix(tmp_path):
    assert build_hashed_job(tmp_path, "app:1") != build_hashed_job(tmp_path, "app:2")


def test_images_null_list_in_chart_is_unchanged():
    manifests = create_pod(initContainers=None, containers=create_named_items("app", image="nginx"))
    (result,) = load_objects(render_text(manifests, {"images": [{"name": "nginx", "newTag": "2"}]}))
    assert result["spec"] == {"initContainers": None, "containers": create_named_items("app", image="nginx:2")}
