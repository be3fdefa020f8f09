"""The unions and cross-field rules, each compared with a real API server."""

from contextlib import closing

import pytest
import yaml

from postrender.checks.validation import validate_resources
from postrender.manifest.stream import parse_stream
from scripts.compare_pods import DryRunClient
from tests.support import FIXTURES, get_render_error, load_objects, render_text

RULES = yaml.safe_load((FIXTURES / "cross_field_rules.yaml").read_text())
POD_SPEC = {
    "containers": [{"name": "a", "image": "a"}],
    "volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}],
}
CONTROLLER_SPEC = {
    "selector": {"matchLabels": {"app": "a"}},
    "template": {"metadata": {"labels": {"app": "a"}}, "spec": POD_SPEC},
}
JOB_SPEC = {"template": {"spec": {**POD_SPEC, "restartPolicy": "Never"}}}
TYPES = {
    **dict.fromkeys(("DaemonSet", "Deployment", "StatefulSet"), ("apps/v1", CONTROLLER_SPEC)),
    "CronJob": ("batch/v1", {"schedule": "@daily", "jobTemplate": {"spec": JOB_SPEC}}),
    "HorizontalPodAutoscaler": (
        "autoscaling/v2",
        {"maxReplicas": 3, "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "a"}},
    ),
    "Job": ("batch/v1", JOB_SPEC),
    "Pod": ("v1", POD_SPEC),
    "PodDisruptionBudget": ("policy/v1", {"selector": {}}),
    "Service": ("v1", {"ports": [{"port": 80}]}),
    "Database": ("example.org/v1", {"template": {"spec": {"containers": [{"name": "a"}]}}}),
    "Rollout": ("example.org/v1", CONTROLLER_SPEC),
}
TEMPLATE_POINTERS = {"CronJob": "/spec/jobTemplate/spec/template", "Pod": ""}
TWO_HANDLERS = {"livenessProbe": {"exec": {"command": ["a"]}, "grpc": {"port": 80}}}
INVALID_TOLERATION = {"key": "a", "operator": "Exists", "value": "b"}


@pytest.fixture(scope="module")
def get_server_error(kubeconfig):
    """A function that creates an object in a dry run, and returns the API server's error message, if any."""
    with closing(DryRunClient(kubeconfig)) as client:
        yield lambda manifest: client.create_object(load_objects(manifest)[0])[1]


def create_manifest(kind):
    api_version, spec = TYPES[kind]
    body = {"apiVersion": api_version, "kind": kind, "metadata": {"name": "rules"}, "spec": spec}
    return yaml.safe_dump(body)


def create_config(*operations):
    return {"patches": [{"target": {"name": "rules"}, "patch": list(operations)}]}


def create_change(location, fields):
    """Return a valid manifest, and a config that sets `fields` at `location`, which is `[KIND ]MAPPING`."""
    kind, _, mapping = location.rpartition(" ")
    template = TEMPLATE_POINTERS.get(kind, "/spec/template")
    pointers = {"spec": "/spec", "template": template, "pod": f"{template}/spec"}
    pointer = pointers.get(mapping, f"{template}/spec/containers/0")
    operations = ({"op": "add", "path": f"{pointer}/{key}", "value": value} for key, value in fields.items())
    return create_manifest(kind or "Deployment"), create_config(*operations)


def replace_each_node(node, replacement):
    """Yield a copy of `node` for each of its descendants, in which that descendant is `replacement`."""
    for key, child in node.items() if isinstance(node, dict) else enumerate(node) if isinstance(node, list) else ():
        for new_child in (replacement, *replace_each_node(child, replacement)):
            copy = node.copy()
            copy[key] = new_child
            yield copy


@pytest.mark.parametrize("rule", RULES.values(), ids=RULES)
def test_invalid_fields_are_rejected_as_by_the_server(rule, get_server_error):
    manifest, config = create_change(rule["at"], rule["invalid"])
    assert '"rules" is invalid' in get_server_error(render_text(manifest, config, no_validate=True))
    assert rule["message"] in get_render_error(manifest, config)


@pytest.mark.parametrize("rule", RULES.values(), ids=RULES)
def test_near_miss_is_accepted_as_by_the_server(rule, get_server_error):
    assert get_server_error(render_text(*create_change(rule["at"], rule["valid"]))) == ""


@pytest.mark.parametrize("rule", RULES.values(), ids=RULES)
def test_violation_in_the_input_is_not_reported(rule):
    manifest = render_text(*create_change(rule["at"], rule["invalid"]), no_validate=True)
    (body,) = load_objects(manifest)
    config = create_config({"op": "replace", "path": "/spec", "value": body["spec"]})
    assert load_objects(render_text(manifest, config)) == [body]


@pytest.mark.parametrize("replacement", [[["a"]], {"a": {}}, 1.5], ids=["list", "mapping", "fraction"])
def test_value_of_a_wrong_type_gives_a_diagnostic_and_no_exception(replacement):
    for rule in RULES.values():
        for fields in replace_each_node(rule["invalid"], replacement):
            manifest = render_text(*create_change(rule["at"], fields), no_validate=True)
            assert all(item.message for item in validate_resources(parse_stream(manifest, "a.yaml").resources))


def test_violation_in_the_input_is_not_reported_after_its_item_moves():
    manifest = render_text(*create_change("pod", {"tolerations": [INVALID_TOLERATION]}), no_validate=True)
    config = create_config({"op": "add", "path": "spec.template.spec.tolerations[0]", "value": {"key": "new"}})
    assert "key: new" in render_text(manifest, config)


def test_second_violation_of_the_same_rule_is_reported():
    manifest = render_text(*create_change("pod", {"tolerations": [INVALID_TOLERATION]}), no_validate=True)
    config = create_config({"op": "add", "path": "spec.template.spec.tolerations[-]", "value": INVALID_TOLERATION})
    assert "tolerations[1]: `operator: Exists` takes no value" in get_render_error(manifest, config)


def test_pod_field_that_invalidates_an_unchanged_container_is_reported():
    manifest = render_text(*create_change("container", {"lifecycle": {"preStop": {"sleep": {"seconds": 20}}}}))
    _, config = create_change("pod", {"terminationGracePeriodSeconds": 10})
    assert "containers[name=a].lifecycle.preStop.sleep.seconds" in get_render_error(manifest, config)


def test_violation_that_a_later_entry_fixes_is_not_reported():
    manifest, config = create_change("container", TWO_HANDLERS)
    removal = create_config({"op": "remove", "path": "spec.template.spec.containers[0].livenessProbe.exec"})
    assert "grpc" in render_text(manifest, {"patches": config["patches"] + removal["patches"]})


@pytest.mark.parametrize(
    "fields",
    [
        {"tolerations": [{"operator": "{{ operator }}", "effect": "{{ effect }}", "tolerationSeconds": 1}]},
        {"hostAliases": [{"ip": "<address>"}], "priorityClassName": "$(CLASS)"},
        {"hostNetwork": "{{ flag }}", "securityContext": {"windowsOptions": {"hostProcess": True}}},
    ],
)
def test_placeholder_satisfies_a_rule(fields):
    (body,) = load_objects(render_text(*create_change("pod", fields)))
    assert body["spec"]["template"]["spec"].items() >= fields.items()


def test_user_namespace_on_the_host_network_passes_as_kubernetes_1_35_can_allow_it():
    assert "hostUsers: false" in render_text(*create_change("pod", {"hostNetwork": True, "hostUsers": False}))


def test_partial_template_may_omit_a_handler():
    assert "periodSeconds" in render_text(*create_change("Database container", {"livenessProbe": {"periodSeconds": 5}}))


def test_partial_template_with_two_handlers_is_rejected():
    assert "mutually exclusive" in get_render_error(*create_change("Database container", TWO_HANDLERS))


def test_complete_template_in_a_custom_resource_needs_a_handler():
    change = create_change("Rollout container", {"livenessProbe": {"periodSeconds": 5}})
    assert "needs one of exec" in get_render_error(*change)


@pytest.mark.parametrize(
    ("kind", "new_type", "message"),
    [
        ("Deployment", {"kind": "Job", "apiVersion": "batch/v1"}, "restartPolicy: must be Never or OnFailure"),
        ("Job", {"kind": "CronJob"}, "spec.template: unknown field"),
        ("Job", {"kind": "CronJob"}, "the required field 'schedule' is missing"),
        ("Job", {"kind": "Deployment", "apiVersion": "apps/v1"}, "the required field 'selector' is missing"),
    ],
)
def test_changed_kind_validates_the_unchanged_fields(kind, new_type, message, get_server_error):
    config = create_config(*({"op": "replace", "path": f"/{key}", "value": value} for key, value in new_type.items()))
    assert get_server_error(render_text(create_manifest(kind), config, no_validate=True)) != ""
    assert message in get_render_error(create_manifest(kind), config)


def test_changed_api_version_reports_a_leftover_field():
    manifest = render_text(*create_change("HorizontalPodAutoscaler spec", {"metrics": []}))
    error = get_render_error(
        manifest, create_config({"op": "replace", "path": "/apiVersion", "value": "autoscaling/v1"})
    )
    assert "patches[0]: HorizontalPodAutoscaler rules: spec.metrics: unknown field" in error


def test_changed_kind_with_compatible_fields_is_accepted_as_by_the_server(get_server_error):
    config = create_config({"op": "replace", "path": "/kind", "value": "DaemonSet"})
    assert get_server_error(render_text(create_manifest("Deployment"), config)) == ""


def test_changed_kind_does_not_report_a_violation_that_the_input_had():
    manifest = render_text(*create_change("container", {**TWO_HANDLERS, "unknown": 1}), no_validate=True)
    config = create_config({"op": "replace", "path": "/kind", "value": "DaemonSet"})
    assert "kind: DaemonSet" in render_text(manifest, config)


def test_probe_on_an_existing_init_container_is_rejected():
    manifest = render_text(*create_change("pod", {"initContainers": [{"name": "b", "image": "b"}]}))
    config = {"pods": [{"containers": [{"merge": {"readinessProbe": {"grpc": {"port": 80}}}}]}]}
    assert "initContainers[name=b].readinessProbe: is not allowed" in get_render_error(manifest, config)


def test_restart_policy_that_invalidates_an_existing_failure_policy_is_rejected():
    manifest = render_text(*create_change("Job spec", {"podFailurePolicy": {"rules": []}}))
    _, config = create_change("Job pod", {"restartPolicy": "OnFailure"})
    assert "spec.podFailurePolicy: needs `restartPolicy: Never`" in get_render_error(manifest, config)
