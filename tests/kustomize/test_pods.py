"""The `pods` field."""

import json

import pytest

import postrender
from tests.support import create_config_map, get_render_error, load_objects, render_text, run_cli, write_files
from tests.support.workloads import APP, create_env, create_workload, render_templates

FROM_FIELD = {"name": "A", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}
SPOT, CORP = {"key": "spot"}, {"key": "corp"}


@pytest.mark.parametrize(
    ("original", "edits", "expected"),
    [
        ({"tolerations": [SPOT]}, {"merge": {"tolerations": [CORP, SPOT]}}, {"tolerations": [SPOT, CORP]}),
        ({"tolerations": None}, {"merge": {"tolerations": [CORP]}}, {"tolerations": [CORP]}),
        (
            {"imagePullSecrets": [{"name": "a"}, {"name": "b"}]},
            {"merge": {"imagePullSecrets": [{"name": "c"}, {"name": "b"}]}},
            {"imagePullSecrets": [{"name": "a"}, {"name": "b"}, {"name": "c"}]},
        ),
        (
            {"volumes": [{"name": "v", "emptyDir": {}}]},
            {"merge": {"volumes": [{"name": "v", "secret": {"secretName": "s"}}]}},
            {"volumes": [{"name": "v", "secret": {"secretName": "s"}}]},
        ),
        (
            {"securityContext": {"runAsUser": 0, "fsGroup": None}},
            {"default": {"securityContext": {"runAsUser": 1, "fsGroup": 2}, "hostPID": False}},
            {"securityContext": {"runAsUser": 0, "fsGroup": 2}, "hostPID": False},
        ),
        ({"tolerations": [SPOT]}, {"default": {"tolerations": [CORP]}}, {"tolerations": [SPOT]}),
        ({"hostPID": True}, {"remove": ["hostPID", "securityContext.runAsUser", "volumes[name=v]"]}, {}),
        (
            {},
            {"merge": {"hostname": "a"}, "default": {"hostname": "b", "subdomain": "c"}, "remove": ["subdomain"]},
            {"hostname": "a"},
        ),
    ],
)
def test_pods_spec_edits_give_expected_spec(original, edits, expected):
    assert render_templates(create_workload(**original), edits)[0]["spec"] == {"containers": [APP], **expected}


@pytest.mark.parametrize(
    ("original", "edits", "expected"),
    [
        (
            {"env": create_env(A="1", B="2")},
            {"merge": {"env": create_env(C="3", B="x")}},
            {"env": create_env(A="1", B="x", C="3")},
        ),
        ({"env": [FROM_FIELD]}, {"merge": {"env": create_env(A="1")}}, {"env": create_env(A="1")}),
        (
            {"env": [FROM_FIELD]},
            {"default": {"env": create_env(A="1", B="2")}},
            {"env": [FROM_FIELD, *create_env(B="2")]},
        ),
        ({"args": ["a"]}, {"merge": {"args": ["b"]}}, {"args": ["b"]}),
        (
            {"securityContext": {"capabilities": {"drop": ["NET_RAW"]}}},
            {"merge": {"securityContext": {"capabilities": {"drop": ["ALL"]}}}},
            {"securityContext": {"capabilities": {"drop": ["NET_RAW", "ALL"]}}},
        ),
        (
            {"args": ["-v=1", "a"], "env": create_env(A="1")},
            {"remove": ["args[=-v=*]", "env[name=A]"]},
            {"args": ["a"], "env": []},
        ),
    ],
)
def test_pods_container_edits_give_expected_container(original, edits, expected):
    (template,) = render_templates(create_workload(containers=[APP | original]), {"containers": [edits]})
    assert template["spec"]["containers"] == [APP | expected]


def test_pods_container_name_and_exclude_select_containers():
    manifests = create_workload(containers=[APP, {**APP, "name": "app-log"}], initContainers=[{**APP, "name": "setup"}])
    edits = [{"name": "app|setup", "merge": {"tty": True}}, {"exclude": ["app.*"], "merge": {"stdin": True}}]
    spec = render_templates(manifests, {"containers": edits})[0]["spec"]
    assert [sorted(item.keys() - APP.keys()) for item in spec["containers"] + spec["initContainers"]] == [
        ["tty"],
        [],
        ["stdin", "tty"],
    ]


def test_pods_labels_change_only_templates_of_selected_resources():
    manifests = create_workload("a") + create_workload("b") + create_workload("c", "DaemonSet")
    entry = {"target": {"kind": "Deployment"}, "exclude": [{"name": "b"}], "labels": {"team": 1}}
    first, *others = load_objects(render_text(manifests, {"pods": [entry]}))
    assert first["spec"]["template"]["metadata"]["labels"] == {"app": "a", "team": "1"}
    assert first["spec"]["selector"] == {"matchLabels": {"app": "a"}}
    assert others == load_objects(manifests)[1:]


POD = {"spec": {"containers": [APP]}}


@pytest.mark.parametrize(
    ("resource_type", "body", "pod_count"),
    [
        ("v1 Pod", POD, 1),
        ("example.com/v1 Cluster", {"spec": {"head": {"podTemplate": POD}, "workers": [{"template": POD}]}}, 2),
        ("example.com/v1 Server", {"spec": {"containers": []}}, 0),
        ("kyverno.io/v1 ClusterPolicy", {"spec": {"rules": [{"validate": {"pattern": POD}}]}}, 0),
        ("apiextensions.k8s.io/v1 CustomResourceDefinition", {"spec": {"default": POD}}, 0),
        ("example.com/v1 Run", {"status": {"template": POD}}, 0),
    ],
)
def test_pods_resource_kind_has_expected_pod_count(resource_type, body, pod_count):
    manifests = json.dumps(
        {**dict(zip(("apiVersion", "kind"), resource_type.split(), strict=True)), "metadata": {"name": "a"}, **body}
    )
    result = render_text(manifests, {"pods": [{"annotations": {"seen": "here"}, "merge": {"hostname": "changed"}}]})
    assert (result.count("seen"), result.count("changed")) == (pod_count, pod_count)


WORKLOAD_AND_CONFIG_MAP = create_workload() + f"---\n{create_config_map()}"


@pytest.mark.parametrize(
    "entry",
    [{"exclude": [{"name": "web"}]}, {"containers": [{"name": "absent"}]}, {"target": {"name": "a"}, "optional": True}],
)
def test_pods_no_selection_without_required_target_changes_nothing(entry):
    assert render_text(WORKLOAD_AND_CONFIG_MAP, {"pods": [entry]}) == WORKLOAD_AND_CONFIG_MAP


def test_pods_input_without_pods_is_unchanged():
    assert render_text(create_config_map(), {"pods": [{"labels": {"a": "b"}}]}) == create_config_map()


def test_pods_target_without_pod_is_unmatched():
    message = get_render_error(WORKLOAD_AND_CONFIG_MAP, {"pods": [{"target": {"name": "a"}}]})
    assert "pods[0]: the target selects ConfigMap a, which has no pod" in message


@pytest.mark.parametrize(
    ("entry", "expected_message"),
    [
        ({"merge": ["a"]}, "pods[0].merge: must be a mapping"),
        ({"containers": [{"name": "("}]}, "pods[0]: '(' is not a regular expression"),
        ({"remove": ["a.b/c"]}, "pods[0]: write a path as"),
        ({"merge": {"env": []}}, "it belongs at spec.template.spec.containers[*].env"),
    ],
)
def test_pods_invalid_entry_fails(entry, expected_message):
    assert expected_message in get_render_error(create_workload(), {"pods": [entry]})


def test_pods_in_component_applies_to_containers_added_by_parent(tmp_path):
    sidecar = {"spec": {"template": {"spec": {"containers": [{"name": "log", "image": "log:1"}]}}}}
    files = {
        "kustomization.yaml": {
            "resources": ["web.yaml"],
            "components": ["outer"],
            "patches": [{"target": {}, "patch": sidecar}],
            "pods": [{"containers": [{"name": "app", "merge": {"workingDir": "/own"}}]}],
        },
        "outer/kustomization.yaml": "{kind: Component, components: [../inner]}",
        "inner/kustomization.yaml": {
            "kind": "Component",
            "pods": [{"containers": [{"merge": {"workingDir": "/srv"}}]}],
            "mirrors": [{"from": "docker.io", "to": "m.example"}],
        },
        "web.yaml": create_workload(),
    }
    containers = load_objects(postrender.build(write_files(tmp_path, files)))[0]["spec"]["template"]["spec"][
        "containers"
    ]
    assert [(item["image"], item["workingDir"]) for item in containers] == [
        ("m.example/library/log:1", "/srv"),
        ("m.example/library/app:1", "/own"),
    ]


@pytest.fixture(
    params=[
        {"containers": [{**APP, "envFrom": [{"configMapRef": {"name": "a"}}]}]},
        {
            "initContainers": [
                {**APP, "env": [{"name": "K", "valueFrom": {"configMapKeyRef": {"name": "a", "key": "k"}}}]}
            ]
        },
        {"volumes": [{"name": "v", "configMap": {"name": "a"}}]},
        {"volumes": [{"name": "v", "projected": {"sources": [{"configMap": {"name": "a"}}]}}]},
    ]
)
def manifests(request):
    """Return a workload that references the ConfigMap `a`, a workload with no reference, and ConfigMaps `a` and `b`."""
    config_maps = f"---\n{create_config_map(k='v')}---\n{create_config_map('b', k='v')}"
    return create_workload(**request.param) + create_workload("other") + config_maps


def render_checksums(manifests, *later_configs, **config):
    result = load_objects(render_text(manifests, [{"pods": [{"restartOnChange": True}], **config}, *later_configs]))
    return [
        item["spec"]["template"]["metadata"].get("annotations", {}).get("checksum/postrender") for item in result[:2]
    ]


def create_data_change(name):
    return {"replacements": [{"sourceValue": "new", "targets": [{"select": {"name": name}, "fieldPaths": ["data.k"]}]}]}


def test_restart_on_change_only_referring_pod_gets_checksum(manifests):
    checksum, other_checksum = render_checksums(manifests)
    assert (len(checksum), other_checksum) == (64, None)


@pytest.mark.parametrize("config", [create_data_change("b"), {"labels": [{"pairs": {"x": "y"}}]}])
def test_restart_on_change_unrelated_change_keeps_checksum(manifests, config):
    assert render_checksums(manifests, **config) == render_checksums(manifests)


def test_restart_on_change_data_change_in_any_config_changes_checksum(manifests):
    change = create_data_change("a")
    assert render_checksums(manifests, **change) == render_checksums(manifests, change) != render_checksums(manifests)


@pytest.mark.parametrize(("namespace", "has_checksum"), [("a", True), ("", True), ("b", False)])
def test_restart_on_change_secret_counts_unless_in_other_namespace(namespace, has_checksum):
    manifests = create_workload(volumes=[{"name": "v", "secret": {"secretName": "s"}}]).replace(
        '"web"}, "spec"', '"web", "namespace": "a"}, "spec"', 1
    )
    config = {"pods": [{"restartOnChange": True}], "secretGenerator": [{"name": "s", "namespace": namespace}]}
    assert ("checksum/postrender" in render_text(manifests, config)) == has_checksum


def test_diff_pods_change_names_entry(tmp_path):
    write_files(tmp_path, {"postrender.yaml": "pods:\n- labels: {a: b}\n- merge: {hostPID: no}\n"})
    assert "# postrender.yaml:3: pods[1]\n    + spec.template.spec.hostPID: no" in run_cli(
        "diff", stdin=create_workload()
    )
