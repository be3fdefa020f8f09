"""`when`, `unless` and `expect` on `pods` entries and on their `containers`."""

import json

import pytest

from tests.support import get_render_error, load_objects, render_text

PRIVILEGED = {"name": "agent", "image": "a", "securityContext": {"privileged": True}}
APP = {"name": "app", "image": "a", "envFrom": [{"configMapRef": {"name": "settings"}}]}
POD_SPEC = {"hostNetwork": True, "containers": [PRIVILEGED, APP]}
DEPLOYMENT = json.dumps(
    {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "a"}, "spec": {"template": {"spec": POD_SPEC}}}
)


def list_edited_containers(entry):
    (deployment,) = load_objects(render_text(DEPLOYMENT, {"pods": [entry]}))
    return [item["name"] for item in deployment["spec"]["template"]["spec"]["containers"] if item.get("stdin")]


def test_unless_skipped_pod_is_unchanged():
    manifests = f'{DEPLOYMENT}\n---\n{{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {{"name": "settings"}}}}\n'
    entry = {"unless": ["hostNetwork"], "labels": {"a": "b"}, "merge": {"hostPID": True}, "restartOnChange": True}
    assert render_text(manifests, {"pods": [entry]}) == manifests


@pytest.mark.parametrize(("field", "expected_names"), [("when", ["agent"]), ("unless", ["app"])])
def test_container_condition_selects_containers(field, expected_names):
    item = {field: [{"securityContext.privileged": True}], "merge": {"stdin": True}}
    assert list_edited_containers({"containers": [item]}) == expected_names


def test_container_condition_is_read_before_entry():
    items = [{"remove": ["securityContext"]}, {"when": ["securityContext"], "merge": {"stdin": True}}]
    assert list_edited_containers({"containers": items}) == ["agent"]


def test_container_condition_on_added_container_reads_that_container():
    entry = {"merge": {"containers": [{"name": "new", "image": "b"}]}}
    assert list_edited_containers({**entry, "containers": [{"when": [{"image": "b"}], "merge": {"stdin": True}}]}) == [
        "new"
    ]


@pytest.mark.parametrize(
    ("entry", "expected_message"),
    [
        ({"expect": [{"hostNetwork": None}]}, "Deployment a: hostNetwork: expected no value, but found true"),
        ({"containers": [{"expect": ["envFrom"]}]}, "Deployment a: container agent: envFrom: expected a value"),
        ({"target": {"name": "a"}, "when": ["hostPID"]}, "`when` skips everything"),
        ({"target": {"name": "a"}, "containers": [{"when": ["tty"]}]}, "containers[0]: `when` skips everything"),
        ({"containers": [{"when": [1]}]}, "containers[0]: when[0]: a condition is"),
    ],
)
def test_condition_not_met_fails(entry, expected_message):
    assert expected_message in get_render_error(DEPLOYMENT, {"pods": [entry]})


def test_when_without_target_may_skip_every_pod():
    assert list_edited_containers({"when": ["hostPID"], "containers": [{"merge": {"stdin": True}}]}) == []


@pytest.mark.parametrize(("node_pool", "is_edited"), [("a", True), ("b", False)])
def test_when_on_operator_pod_reads_mapped_field(node_pool, is_edited):
    manifests = "apiVersion: monitoring.coreos.com/v1\nkind: Prometheus\nmetadata: {name: a}\n"
    manifests += "spec: {nodeSelector: {pool: a}}\n"
    entry = {"when": [{"nodeSelector.pool": node_pool}], "merge": {"priorityClassName": "high"}}
    assert ("high" in render_text(manifests, {"pods": [entry]})) == is_edited
