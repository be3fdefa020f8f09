"""`pods` on operators' resources: the built-in table, `podFields`, and the warning for what has no mapping."""

import json
import os
import warnings

import pytest

import postrender
from postrender.config.fields import POD_FIELDS_ROW
from postrender.config.plan import Entry
from postrender.config.schema import validate_node
from postrender.core.origin import NO_ORIGIN
from postrender.kustomize.pod_fields import TABLE_DIRECTORY, load_table_file
from postrender.kustomize.pod_fields_validation import validate_row
from tests.support import ROOT, get_render_error, load_objects, render_text, run_cli, write_files

OWN, CORP = {"key": "own", "operator": "Exists"}, {"key": "corp", "operator": "Exists"}
TOLERATE = {"merge": {"tolerations": [CORP]}}
SET_ENV = {"containers": [{"merge": {"env": [{"name": "A", "value": "b"}]}}]}
DEFAULT_LIMIT = {"containers": [{"default": {"resources": {"limits": {"memory": "256Mi"}}}}]}
PROMETHEUS, DATABASE = "monitoring.coreos.com/v1 Prometheus", "example.org/v1 Database"
RABBITMQ, ELASTICSEARCH = "rabbitmq.com/v1beta1 RabbitmqCluster", "elasticsearch.k8s.elastic.co/v1 Elasticsearch"
COLLECTOR, TENANT = "opentelemetry.io/v1beta1 OpenTelemetryCollector", "minio.min.io/v2 Tenant"
TABLE_ROWS = [row for name in sorted(os.listdir(TABLE_DIRECTORY)) for row in load_table_file(name)]


def create_resource(resource_type, spec, **metadata):
    version, kind = resource_type.split()
    root = {"apiVersion": version, "kind": kind, "metadata": {"name": "a", **metadata}, "spec": spec}
    return f"---\n{json.dumps(root)}\n"


def render_specs(manifests, entry, **config):
    """Render `manifests` with `entry`, assert that a second render changes nothing, and return each `spec`."""
    config = {"pods": [entry], **config}
    result = render_text(manifests, config)
    assert postrender.render(result, config) == result
    return [item["spec"] for item in load_objects(result)]


def render_spec(resource_type, spec, entry, **config):
    return render_specs(create_resource(resource_type, spec), entry, **config)[0]


def create_rows(**row):
    return [{"group": "example.org", "kind": "Database", **row}]


def get_warnings(manifests, entry, **config):
    with warnings.catch_warnings(record=True, action="always") as records:
        render_text(manifests, {"pods": [entry], **config})
    return [str(record.message) for record in records]


def test_table_rows_are_valid_pod_fields():
    for row in TABLE_ROWS:
        assert validate_row(Entry(validate_node(row, POD_FIELDS_ROW, NO_ORIGIN), NO_ORIGIN, None)) == row


def test_docs_list_exactly_the_kinds_of_the_table():
    section = (ROOT / "docs/operators.md").read_text().partition("## Built-in kinds")[2].partition("\n## ")[0]
    cells = [line.split("|")[2] for line in section.splitlines() if line.startswith("| ")][1:]
    kinds = {row["kind"] for row in TABLE_ROWS if row.keys() & {"fields", "template"}}
    assert {kind.strip() for cell in cells for kind in cell.split(",")} == kinds


def test_mapped_list_keeps_existing_items():
    spec = render_spec(PROMETHEUS, {"tolerations": [OWN]}, {**TOLERATE, "labels": {"team": "shop"}})
    assert spec == {"tolerations": [OWN, CORP], "podMetadata": {"labels": {"team": "shop"}}}


def test_optional_spec_is_created():
    assert render_spec(RABBITMQ, None, TOLERATE) == {"tolerations": [CORP]}


def test_container_field_without_path_goes_to_list_merged_by_name():
    spec = render_spec(PROMETHEUS, {"containers": [{"name": "proxy", "image": "proxy:1"}]}, SET_ENV)
    assert [(item["name"], item["env"][0]["name"]) for item in spec["containers"]] == [
        ("prometheus", "A"),
        ("proxy", "A"),
    ]


def test_field_that_list_overrides_is_edited_in_list():
    containers = [{"name": "prometheus", "resources": {"limits": {"cpu": 1}}}]
    assert render_spec(PROMETHEUS, {"containers": containers}, DEFAULT_LIMIT) == {
        "containers": [{"name": "prometheus", "resources": {"limits": {"cpu": 1, "memory": "256Mi"}}}]
    }


def test_sidecar_list_never_gets_main_container():
    spec = render_spec(COLLECTOR, {"mode": "daemonset", "additionalContainers": [{"name": "proxy"}]}, SET_ENV)
    assert spec["additionalContainers"] == [{"name": "proxy", "env": spec["env"]}]


def test_remove_deletes_mapped_field():
    entry = {"remove": ["tolerations"], "containers": [{"remove": ["resources.limits.cpu"]}]}
    spec = {"tolerations": [OWN], "resources": {"limits": {"cpu": 1, "memory": "1Gi"}}}
    assert render_spec(PROMETHEUS, spec, entry) == {"resources": {"limits": {"memory": "1Gi"}}}


def test_nested_mapping_splits_affinity():
    term = {"weight": 1, "podAffinityTerm": {"topologyKey": "zone"}}
    affinity = {"preferredDuringSchedulingIgnoredDuringExecution": [term]}
    spec = render_spec("postgresql.cnpg.io/v1 Cluster", {}, {"merge": {"affinity": {"podAntiAffinity": affinity}}})
    assert spec == {"affinity": {"additionalPodAntiAffinity": affinity}}


def test_optional_component_is_edited_only_if_present():
    spec = render_spec("kafka.strimzi.io/v1 Kafka", {"entityOperator": {"userOperator": {}}}, SET_ENV)
    template = {"userOperatorContainer": {"env": [{"name": "A", "value": "b"}]}}
    assert spec == {"entityOperator": {"userOperator": {}, "template": template}}


def test_disabled_component_and_sidecar_mode_get_no_scheduling_fields():
    spec = {"mode": "sidecar", "targetAllocator": {"enabled": False}}
    assert render_spec(COLLECTOR, spec, TOLERATE) == spec


def test_new_template_gets_required_containers():
    spec = render_spec(RABBITMQ, {}, {"merge": {"priorityClassName": "high"}})
    assert spec["override"]["statefulSet"]["spec"]["template"]["spec"] == {
        "priorityClassName": "high",
        "containers": [],
    }


def test_main_container_beside_sidecars_needs_no_image():
    template = {"spec": {"containers": [{"name": "proxy", "image": "proxy:1"}]}}
    spec = render_spec(
        "grafana.integreatly.org/v1beta1 Grafana", {"deployment": {"spec": {"template": template}}}, SET_ENV
    )
    containers = spec["deployment"]["spec"]["template"]["spec"]["containers"]
    assert [container["name"] for container in containers] == ["grafana", "proxy"]


def test_merge_keeps_default_that_operator_would_drop():
    entry = {"merge": {"securityContext": {"runAsUser": 7}}}
    spec = render_spec(ELASTICSEARCH, {"version": "9.0.0", "nodeSets": [{"name": "hot"}]}, entry)
    assert spec["nodeSets"][0]["podTemplate"]["spec"] == {
        "securityContext": {"fsGroup": 1000, "runAsUser": 7, "seccompProfile": {"type": "RuntimeDefault"}}
    }


@pytest.mark.parametrize(("group", "has_fs_group"), [("route.openshift.io", False), ("serving.knative.dev", True)])
def test_operator_default_has_no_group_id_on_openshift(group, has_fs_group):
    manifests = create_resource(ELASTICSEARCH, {"version": "9.0.0", "nodeSets": [{"name": "hot"}]})
    manifests += create_resource(f"{group}/v1 Route", {})
    spec, _ = render_specs(manifests, {"merge": {"securityContext": {"runAsUser": 7}}})
    expected = {"runAsUser": 7, "seccompProfile": {"type": "RuntimeDefault"}} | (
        {"fsGroup": 1000} if has_fs_group else {}
    )
    assert spec["nodeSets"][0]["podTemplate"]["spec"] == {"securityContext": expected}


def test_strimzi_default_with_only_a_group_id_adds_nothing_on_openshift():
    manifests = create_resource("kafka.strimzi.io/v1 Kafka", {"kafka": {}}) + create_resource(
        "route.openshift.io/v1 Route", {}
    )
    spec, _ = render_specs(manifests, TOLERATE)
    assert spec == {"kafka": {"template": {"pod": {"tolerations": [CORP]}}}}


def test_operator_default_refers_to_resource_field():
    entry = {"merge": {"securityContext": {"supplementalGroups": [5]}}}
    spec = render_spec("postgresql.cnpg.io/v1 Cluster", {"postgresGID": 999}, entry)
    assert spec["podSecurityContext"] == {"fsGroup": 999, "runAsNonRoot": True, "supplementalGroups": [5]}


def test_default_leaves_operator_presets():
    assert render_spec(RABBITMQ, {}, {**DEFAULT_LIMIT, "default": {"securityContext": {"runAsUser": 7}}}) == {}


def test_overriding_field_is_edited_where_it_is_set():
    entry = {"containers": [{"merge": {"resources": {"limits": {"memory": "8Gi"}}}}]}
    spec = render_spec(ELASTICSEARCH, {"nodeSets": [{"resources": {"limits": {"memory": "4Gi"}}}]}, entry)
    assert spec == {"nodeSets": [{"resources": {"limits": {"memory": "8Gi"}}}]}


@pytest.mark.parametrize(
    ("entry", "expected_template"),
    [
        (TOLERATE, {"pod": {"priorityClassName": "high", "tolerations": [CORP]}}),
        (SET_ENV, {"kafkaContainer": {"env": [{"name": "A", "value": "b"}]}}),
    ],
)
def test_node_pool_keeps_template_that_it_inherits(entry, expected_template):
    kafka = create_resource(
        "kafka.strimzi.io/v1 Kafka", {"kafka": {"template": {"pod": {"priorityClassName": "high"}}}}
    )
    pool = create_resource("kafka.strimzi.io/v1 KafkaNodePool", {"replicas": 1}, labels={"strimzi.io/cluster": "a"})
    assert render_specs(kafka + pool, entry)[1]["template"] == expected_template


def test_zone_keeps_list_of_its_fallback():
    spec = {"zoneCommon": {"vmagent": {"spec": {"tolerations": [OWN]}}}, "zones": [{"vmagent": {"spec": {}}}]}
    spec = render_spec("operator.victoriametrics.com/v1alpha1 VMDistributed", spec, TOLERATE)
    assert spec["zones"] == [{"vmagent": {"spec": {"tolerations": [OWN, CORP]}}}]


def test_single_pull_secret_is_set_as_mapping():
    spec = render_spec(TENANT, {"pools": [{}, {}]}, {"merge": {"imagePullSecrets": [{"name": "corp"}]}})
    assert spec == {"pools": [{}, {}], "imagePullSecret": {"name": "corp"}}


def test_second_pull_secret_for_single_field_is_reported():
    manifests = create_resource(TENANT, {"pools": [{}], "imagePullSecret": {"name": "own"}})
    [message] = get_warnings(manifests, {"merge": {"imagePullSecrets": [{"name": "corp"}]}})
    assert "Tenant a: no mapping for imagePullSecrets after the first" in message


def test_unsupported_variable_source_is_skipped_and_reported():
    variable = {"name": "NODE", "valueFrom": {"fieldRef": {"fieldPath": "spec.nodeName"}}}
    with pytest.warns(postrender.PostrenderWarning, match="valueFrom.fieldRef"):
        spec = render_spec("kafka.strimzi.io/v1 KafkaBridge", {}, {"containers": [{"merge": {"env": [variable]}}]})
    assert spec == {}


def test_default_limit_below_mapped_request_is_error():
    manifests = create_resource(PROMETHEUS, {"resources": {"requests": {"memory": "1Gi"}}})
    assert "the limit is under the request" in get_render_error(manifests, {"pods": [DEFAULT_LIMIT]})


@pytest.mark.parametrize("pools", ["spec.pools.*", "spec.pools[*]"])
def test_pod_fields_wildcard_edits_each_item(pools):
    rows = create_rows(fields={"tolerations": f"{pools}.taints", "labels": "spec.labels"})
    spec = render_spec(DATABASE, {"pools": [{"taints": [OWN]}, {}]}, {**TOLERATE, "labels": {"a": "b"}}, podFields=rows)
    assert spec == {"pools": [{"taints": [OWN, CORP]}, {"taints": [CORP]}], "labels": {"a": "b"}}


def test_pod_fields_list_of_names_is_merged():
    rows = create_rows(fields={"imagePullSecrets": "spec.secrets"}, shapes={"imagePullSecrets": "names"})
    entry = {"merge": {"imagePullSecrets": [{"name": "corp"}]}}
    assert render_spec(DATABASE, {"secrets": ["own"]}, entry, podFields=rows) == {"secrets": ["own", "corp"]}


def test_pod_fields_row_extends_built_in_row():
    rows = [{"group": "monitoring.coreos.com", "kind": "Prometheus", "fields": {"hostname": "spec.host"}}]
    spec = render_spec(PROMETHEUS, {}, {"merge": {"hostname": "b", "tolerations": [CORP]}}, podFields=rows)
    assert spec == {"host": "b", "tolerations": [CORP]}


@pytest.mark.parametrize(("field", "kind"), [("resources", "Kustomization"), ("components", "Component")])
def test_pod_fields_are_inherited(tmp_path, field, kind):
    rows = create_rows(fields={"tolerations": "spec.taints"})
    files = {
        "postrender.yaml": {field: ["shared"], "pods": [TOLERATE]},
        "shared/kustomization.yaml": {"kind": kind, "podFields": rows},
    }
    write_files(tmp_path, files)
    output = run_cli(stdin=create_resource(DATABASE, {}), cwd=tmp_path)
    assert load_objects(output)[0]["spec"] == {"taints": [CORP]}


@pytest.mark.parametrize(
    ("row", "expected_message"),
    [
        ({"fields": {"toleration": "spec.a"}}, "podFields[0]: unknown pod field 'toleration'"),
        ({"fields": {"tolerations": "spec..a"}}, "invalid path 'spec..a'"),
        ({"fields": {"tolerations": "spec.pools.0.a"}}, "has a list index"),
        ({"fields": {"tolerations": "spec.size.a"}}, "spec.size.a: cannot set 'a' in a number"),
        ({"template": "spec.*.template"}, "`template` cannot contain `*`"),
    ],
)
def test_pod_fields_invalid_row_is_error(row, expected_message):
    config = {"podFields": create_rows(**row), "pods": [TOLERATE]}
    assert expected_message in get_render_error(create_resource(DATABASE, {"size": 1}), config)


def test_unknown_kind_template_without_containers_is_pod():
    spec = render_spec(DATABASE, {"podTemplate": {"spec": {"nodeSelector": {"a": "b"}}}}, TOLERATE)
    assert spec["podTemplate"]["spec"]["tolerations"] == [CORP]


def test_unknown_kind_claim_template_is_not_pod():
    spec = {"template": {"spec": {"resources": {"requests": {"storage": "1Gi"}}}}}
    assert render_spec(DATABASE, spec, TOLERATE) == spec


UNREACHED = create_resource(PROMETHEUS, {}) + create_resource(DATABASE, {"image": "example.org/db:1"})
SET_HOSTNAME = {"merge": {"hostname": "b"}}


def test_unmapped_fields_and_kinds_get_one_warning():
    [message] = get_warnings(UNREACHED, SET_HOSTNAME)
    assert "Prometheus a: no mapping for hostname\n  Database a: has an image or pod fields, but no row" in message


def test_exclude_silences_warning():
    assert get_warnings(UNREACHED, {**SET_HOSTNAME, "exclude": [{"name": "a"}]}) == []


@pytest.mark.parametrize(
    "spec", [{"nodeSelector": {"a": "b"}}, {"values": {"tolerations": [OWN]}}, {"image": "ubuntu"}]
)
def test_unknown_kind_without_pod_evidence_gets_no_warning(spec):
    assert get_warnings(create_resource(DATABASE, spec), TOLERATE) == []


def test_diff_summary_lists_unmapped_fields(tmp_path):
    write_files(tmp_path, {"postrender.yaml": {"pods": [SET_HOSTNAME]}})
    output = run_cli("diff", stdin=UNREACHED, cwd=tmp_path)
    assert "Pods that `pods` did not fully reach:\n    Prometheus a: no mapping for hostname" in output


def test_target_without_pod_suggests_pod_fields():
    message = get_render_error(create_resource(DATABASE, {}), {"pods": [{"target": {"kind": "Database"}}]})
    assert "selects Database a, which has no pod; if an operator creates pods from it, add a row" in message


def test_container_name_without_match_under_target_is_unmatched():
    entry = {"target": {"name": "a"}, "containers": [{"name": "prometheus"}, {"name": "legacy"}]}
    message = get_render_error(create_resource(PROMETHEUS, {}), {"pods": [entry]})
    assert "no container matches 'legacy'; the target's containers are prometheus" in message


@pytest.mark.parametrize("entry", [{}, {"target": {"name": "a"}, "optional": True}])
def test_container_name_without_match_is_accepted(entry):
    assert render_spec(PROMETHEUS, {}, {**entry, "containers": [{"name": "legacy"}]}) == {}


@pytest.mark.parametrize(
    ("resource_type", "spec", "expected_spec"),
    [
        (
            PROMETHEUS,
            {"image": "quay.io/shop/metrics", "version": "v2.0.0"},
            {"image": "mirror.example.com/shop/metrics:v2.0.0", "version": "v2.0.0"},
        ),
        (
            DATABASE,
            {"engine": "quay.io/shop/db", "release": "v7"},
            {"engine": "mirror.example.com/shop/db", "release": "v7"},
        ),
    ],
)
def test_mirrors_move_mapped_image(resource_type, spec, expected_spec):
    rows = create_rows(images=[{"name": "spec.engine", "tag": "spec.release"}])
    mirrors = [{"from": "quay.io", "to": "mirror.example.com"}]
    assert render_spec(resource_type, spec, {}, podFields=rows, mirrors=mirrors) == expected_spec


def create_node_pool(spec, version="v1"):
    return create_resource(f"kafka.strimzi.io/{version} KafkaNodePool", spec, labels={"strimzi.io/cluster": "a"})


def test_node_pool_without_its_kafka_gets_no_template():
    manifests = create_node_pool({"storage": {"type": "jbod"}})
    entry = {**TOLERATE, **SET_ENV, "default": {"securityContext": {"runAsNonRoot": True}}}
    with pytest.warns(postrender.PostrenderWarning, match="tolerations without its Kafka"):
        assert render_text(manifests, {"pods": [entry]}) == manifests


def test_node_pool_without_its_kafka_has_own_template_edited():
    [spec] = render_specs(create_node_pool({"template": {"pod": {"tolerations": [OWN]}}}), TOLERATE)
    assert spec == {"template": {"pod": {"tolerations": [OWN, CORP]}}}


def test_v1beta2_node_pool_keeps_resources_that_it_inherits():
    kafka = create_resource("kafka.strimzi.io/v1beta2 Kafka", {"kafka": {"resources": {"limits": {"memory": "8Gi"}}}})
    assert render_specs(kafka + create_node_pool({"replicas": 1}, "v1beta2"), DEFAULT_LIMIT)[1] == {"replicas": 1}


@pytest.mark.parametrize(
    "row", [{"path": "spec.typo", "fields": {"tolerations": "taints"}}, {"fields": {"tolerations": "spec.typo.*.a"}}]
)
def test_pod_fields_row_that_locates_no_pod_gets_warning(row):
    manifests = create_resource(DATABASE, {"image": "example.org/db:1"})
    [message] = get_warnings(manifests, TOLERATE, podFields=create_rows(**row))
    assert "no row in `podFields` locates its pods" in message


def test_unknown_kind_in_k8s_io_group_gets_warning():
    manifests = create_resource("sparkoperator.k8s.io/v1beta2 SparkApplication", {"image": "example.org/spark:4"})
    [message] = get_warnings(manifests, TOLERATE)
    assert "SparkApplication a: has an image or pod fields" in message


def test_containers_that_are_not_list_are_error():
    message = get_render_error(create_resource(PROMETHEUS, {"containers": {"name": "a"}}), {"pods": [SET_ENV]})
    assert "spec.containers: must be a list, not a mapping" in message
