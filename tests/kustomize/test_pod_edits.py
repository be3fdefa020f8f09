"""What `merge`, `default` and `restartOnChange` mean by Kubernetes' rules."""

import json

import pytest

from scripts import compare_pods
from tests.support import FIXTURES, create_config_map, get_render_error, load_objects, render_text
from tests.support.workloads import APP, create_env, create_workload, render_templates

EXEC, HTTP = {"exec": {"command": ["/bin/check"]}}, {"httpGet": {"port": 8080}}
LOCAL_PROFILE, RUNTIME_PROFILE = {"type": "Localhost", "localhostProfile": "a"}, {"type": "RuntimeDefault"}
FIELD_REF = {"fieldRef": {"fieldPath": "metadata.name"}}
SECRET_REF = {"secretKeyRef": {"name": "s", "key": "k", "optional": True}}
SMALL_REQUESTS = {"resources": {"requests": {"cpu": "10m", "memory": "16Mi"}}}
PROXY_DEFAULT = {"containers": [{"default": {"env": create_env(APP_PROXY="corp", OTHER="corp")}}]}


def create_context(**fields):
    return {"securityContext": fields}


def create_affinity(*terms):
    """Return a required node affinity. Each of `terms` is a string with one letter for each required label."""
    items = [{"matchExpressions": [{"key": key, "operator": "Exists"} for key in term]} for term in terms]
    required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": items}}
    return {"affinity": {"nodeAffinity": required}}


def render_container(container, edits, **spec):
    manifests = create_workload(containers=[APP | container], **spec)
    return render_templates(manifests, {"containers": [edits]})[0]["spec"]["containers"][0]


@pytest.mark.parametrize(
    ("original", "patch"),
    [
        ({"livenessProbe": HTTP}, {"livenessProbe": EXEC}),
        ({"lifecycle": {"preStop": EXEC}}, {"lifecycle": {"preStop": {"sleep": {"seconds": 5}}}}),
        ({"env": [{"name": "A", "valueFrom": FIELD_REF}]}, {"env": [{"name": "A", "valueFrom": SECRET_REF}]}),
        ({"env": [{"name": "env", "valueFrom": FIELD_REF}]}, {"env": [{"name": "env", "value": ""}]}),
        (create_context(seccompProfile=LOCAL_PROFILE), create_context(seccompProfile=RUNTIME_PROFILE)),
    ],
)
def test_merge_union_member_replaces_other_member(original, patch):
    assert render_container(original, {"merge": patch}) == APP | patch


def test_merge_probe_handler_keeps_timing():
    container = render_container({"livenessProbe": HTTP | {"periodSeconds": 3}}, {"merge": {"livenessProbe": EXEC}})
    assert container["livenessProbe"] == EXEC | {"periodSeconds": 3}


def test_merge_localhost_profile_sets_type():
    patch = create_context(appArmorProfile={"localhostProfile": "a"})
    container = render_container(create_context(appArmorProfile=RUNTIME_PROFILE), {"merge": patch})
    assert container == APP | create_context(appArmorProfile=LOCAL_PROFILE)


def test_merge_null_member_keeps_other_member():
    edits = {"merge": {"env": [{"name": "A", "valueFrom": None}]}}
    assert render_container({"env": create_env(A="1")}, edits)["env"] == create_env(A="1")


@pytest.mark.parametrize(
    ("chart_terms", "entry_terms", "expected_terms"),
    [
        (["a"], ["x"], ["ax"]),
        (["a", "b"], ["x", "y"], ["ax", "ay", "bx", "by"]),
        (["ax", "b"], ["x", "y"], ["ax", "bx", "by"]),
        (["a", ""], ["x"], ["ax", ""]),
    ],
)
def test_merge_required_node_affinity_requires_both(chart_terms, entry_terms, expected_terms):
    manifests = create_workload(**create_affinity(*chart_terms))
    (template,) = render_templates(manifests, {"merge": create_affinity(*entry_terms)})
    assert template["spec"]["affinity"] == create_affinity(*expected_terms)["affinity"]


@pytest.mark.parametrize(
    ("spec", "container", "defaults"),
    [
        ({}, {"livenessProbe": EXEC}, {"livenessProbe": HTTP | {"periodSeconds": 30}}),
        ({}, {"livenessProbe": HTTP}, {"livenessProbe": {"httpGet": {"port": 443, "scheme": "HTTPS"}}}),
        ({}, {}, {"livenessProbe": {"timeoutSeconds": 5}}),
        ({}, {}, {"livenessProbe": {"httpGet": {"port": "absent"}}}),
        ({"terminationGracePeriodSeconds": 3}, {}, {"lifecycle": {"preStop": {"sleep": {"seconds": 5}}}}),
        ({}, {"resources": {"limits": {"cpu": 2, "memory": "8Gi"}}}, SMALL_REQUESTS),
        ({"resources": {"limits": {"memory": "8Gi"}}}, {}, SMALL_REQUESTS),
        (create_context(runAsUser=5), {}, create_context(runAsUser=1000)),
        (create_context(runAsUser=0), {}, create_context(runAsNonRoot=True)),
        ({}, create_context(seccompProfile=RUNTIME_PROFILE), create_context(seccompProfile=LOCAL_PROFILE)),
        ({}, create_context(privileged=True), create_context(allowPrivilegeEscalation=False)),
        ({}, create_context(capabilities={"add": ["SYS_ADMIN"]}), create_context(allowPrivilegeEscalation=False)),
        ({}, create_context(capabilities={"drop": ["ALL"]}), create_context(capabilities={"add": ["NET_RAW"]})),
        ({"os": {"name": "windows"}}, {}, create_context(capabilities={"drop": ["ALL"]})),
        ({"nodeSelector": {"kubernetes.io/os": "windows"}}, {}, create_context(runAsUser=1000)),
        ({}, {"ports": [{"name": "http", "containerPort": 80}]}, {"ports": [{"name": "http", "containerPort": 81}]}),
        (
            {"volumes": [{"name": "a"}, {"name": "b"}]},
            {"volumeMounts": [{"name": "a", "mountPath": "/tmp/"}]},
            {"volumeMounts": [{"name": "b", "mountPath": "/tmp"}]},
        ),
    ],
)
def test_container_default_that_overrides_or_conflicts_is_skipped(spec, container, defaults):
    assert render_container(container, {"default": defaults}, **spec) == APP | container


@pytest.mark.parametrize(
    ("spec", "defaults"),
    [
        ({"serviceAccount": "legacy"}, {"serviceAccountName": "corp"}),
        ({"hostNetwork": True}, {"hostUsers": False}),
        ({"hostPID": True}, {"shareProcessNamespace": True}),
        ({}, {"activeDeadlineSeconds": 60}),
        ({"os": {"name": "windows"}}, create_context(seccompProfile=RUNTIME_PROFILE)),
        ({"os": {"name": "windows"}}, {"nodeSelector": {"kubernetes.io/os": "linux"}}),
        ({"containers": [APP | create_context(runAsUser=0)]}, create_context(runAsNonRoot=True)),
        ({}, {"initContainers": [APP]}),
    ],
)
def test_pod_default_that_overrides_or_conflicts_is_skipped(spec, defaults):
    assert render_templates(create_workload(**spec), {"default": defaults})[0]["spec"] == {"containers": [APP], **spec}


@pytest.mark.parametrize(
    "defaults",
    [
        {"imagePullPolicy": "Always"},
        {"livenessProbe": HTTP},
        {"resources": {"requests": {"memory": "16Mi"}, "limits": {"memory": "1Gi"}}},
    ],
)
def test_default_for_omitted_field_is_set(defaults):
    assert render_container({}, {"default": defaults}) == APP | defaults


def test_default_with_no_handler_tunes_existing_probe():
    container = render_container({"livenessProbe": EXEC}, {"default": {"livenessProbe": {"timeoutSeconds": 5}}})
    assert container["livenessProbe"] == EXEC | {"timeoutSeconds": 5}


def test_default_with_no_handler_tunes_probe_that_later_item_adds():
    items = [{"default": {"livenessProbe": {"timeoutSeconds": 5}}}, {"merge": {"livenessProbe": EXEC}}]
    (template,) = render_templates(create_workload(), {"containers": items})
    assert template["spec"]["containers"][0]["livenessProbe"] == EXEC | {"timeoutSeconds": 5}


def test_default_request_is_set_where_entry_removes_limit():
    original = {"resources": {"limits": {"cpu": 2, "memory": "8Gi"}}}
    container = render_container(original, {"default": SMALL_REQUESTS, "remove": ["resources.limits.cpu"]})
    assert container["resources"] == {"limits": {"memory": "8Gi"}, "requests": {"cpu": "10m"}}


def test_default_that_conflicts_only_with_skipped_default_is_set():
    defaults = {"nodeName": "a", "nodeSelector": {"kubernetes.io/os": "windows"}, **create_context(fsGroup=1)}
    (template,) = render_templates(create_workload(), {"default": defaults})
    assert template["spec"] == {"containers": [APP], "nodeName": "a", **create_context(fsGroup=1)}


def test_default_limit_below_request_fails():
    manifests = create_workload(containers=[APP | {"resources": {"requests": {"memory": "1Gi"}}}])
    entry = {"containers": [{"default": {"resources": {"limits": {"memory": "256Mi"}}}}]}
    assert "the limit is under the request" in get_render_error(manifests, {"pods": [entry]})


def test_default_probe_reaches_sidecar_but_not_other_init_container():
    containers = [APP | {"name": "setup"}, APP | {"name": "proxy", "restartPolicy": "Always"}]
    entry = {"containers": [{"default": {"livenessProbe": EXEC}}]}
    (template,) = render_templates(create_workload(initContainers=containers), entry)
    assert ["livenessProbe" in item for item in template["spec"]["initContainers"]] == [False, True]


def test_default_for_container_is_not_hidden_by_same_entry_default_for_pod():
    entry = {"default": create_context(runAsUser=1), "containers": [{"default": create_context(runAsUser=2)}]}
    assert render_templates(create_workload(), entry)[0]["spec"]["containers"] == [APP | create_context(runAsUser=2)]


@pytest.mark.parametrize(
    ("generator", "key"), [("configMapGenerator", "configMapRef"), ("secretGenerator", "secretRef")]
)
def test_default_variable_from_renamed_generated_object_is_skipped(generator, key):
    manifests = create_workload(containers=[APP | {"envFrom": [{key: {"name": "a"}, "prefix": "APP_"}]}])
    config = {generator: [{"name": "a", "literals": ["PROXY=own"]}], "namePrefix": "x-", "pods": [PROXY_DEFAULT]}
    workload = load_objects(render_text(manifests, config))[0]
    assert workload["spec"]["template"]["spec"]["containers"][0]["env"] == create_env(OTHER="corp")


def test_default_that_service_account_sets_is_skipped():
    account = {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "a"}}
    settings = {"automountServiceAccountToken": True, "imagePullSecrets": [{"name": "own"}]}
    manifests = f"{create_workload(serviceAccountName='a')}---\n{json.dumps(account | settings)}\n"
    defaults = {"automountServiceAccountToken": False, "imagePullSecrets": [{"name": "corp"}]}
    assert render_text(manifests, {"pods": [{"default": defaults}]}) == manifests


@pytest.mark.parametrize(
    ("entry", "expected_message"),
    [
        ({"remove": ["hostNetwrk"]}, "pods[0]: remove: hostNetwrk: unknown field 'hostNetwrk'; did you mean"),
        ({"remove": ["volumes.emptyDir"]}, "'emptyDir' follows a list"),
        ({"containers": [{"remove": ["resources.limit.cpu"]}]}, "unknown field 'limit'"),
        ({"containers": [{"remove": ["env[name=A].vale"]}]}, "unknown field 'vale'"),
        ({"containers": [{"remove": ["env[nme=A]"]}]}, "unknown field 'nme'; did you mean 'name'"),
        ({"containers": [{"remove": ["env[name=A][valueFrom.secretRef.name=b]"]}]}, "unknown field 'secretRef'"),
        ({"containers": [{"remove": ["env[=A]"]}]}, "the filter needs a field"),
        ({"containers": [{"remove": ["args[name=--debug]"]}]}, "the items are strings"),
    ],
)
def test_remove_of_unknown_field_fails(entry, expected_message):
    assert expected_message in get_render_error(create_workload(), {"pods": [entry]})


@pytest.mark.parametrize(
    "entry",
    [
        {"remove": ["hostNetwork", "nodeSelector.pool", "volumes[name=a].emptyDir", "tolerations[0]"]},
        {"containers": [{"remove": ["resources.limits.cpu", "args[=--debug]", "/ports/*/hostPort"]}]},
        {
            "containers": [
                {"remove": ["args[flag=--port]", "args[after=-v]", "env[valueFrom.secretKeyRef.name=b][only]"]}
            ]
        },
        {"remove": ["newerField"], "validate": False},
    ],
)
def test_remove_of_absent_field_changes_nothing(entry):
    assert render_text(create_workload(), {"pods": [entry]}) == create_workload()


def test_remove_of_unknown_field_that_the_chart_has_succeeds():
    assert "typo" not in render_text(create_workload(typo=1), {"pods": [{"remove": ["typo"]}]})


READER_SPEC = {"containers": [APP | {"envFrom": [{"configMapRef": {"name": "a"}}]}], "restartPolicy": "Never"}
JOB_SPEC = {"template": {"spec": READER_SPEC}}
JOB = {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "job"}, "spec": JOB_SPEC}
CRON_JOB = JOB | {"kind": "CronJob", "spec": {"schedule": "@daily", "jobTemplate": {"spec": JOB_SPEC}}}


@pytest.mark.parametrize(
    ("body", "has_checksum"),
    [
        (JOB, False),
        (JOB | {"apiVersion": "v1", "kind": "Pod", "spec": READER_SPEC}, False),
        (JOB | {"apiVersion": "example.org/v1", "kind": "Wrapper", "spec": {"manifest": JOB}}, False),
        (CRON_JOB | {"metadata": {"name": "job", "annotations": {"helm.sh/hook": "post-install"}}}, False),
        (CRON_JOB, True),
    ],
)
def test_restart_on_change_skips_immutable_templates_and_hooks(body, has_checksum):
    manifests = f"---\n{json.dumps(body)}\n---\n{create_config_map(k='v')}"
    assert ("checksum/postrender" in render_text(manifests, {"pods": [{"restartOnChange": True}]})) == has_checksum


def test_seeded_entries_agree_with_api_server(kubeconfig):
    comparisons = compare_pods.compare_with_server([str(FIXTURES / "valid.yaml")], kubeconfig, 150, seed=0)
    assert [(item.outcome, item.detail, item.entry) for item in comparisons if item.outcome.isupper()] == []
    assert {"both accept", "both refuse"} <= {item.outcome for item in comparisons}
