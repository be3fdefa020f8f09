"""`allowedRegistries` on a custom resource whose version is the tag of the operator's default image."""

import json

import pytest

from tests.support import get_render_error, render_text

CONFIG = {"allowedRegistries": ["mirror.example.com"]}
IMAGE = "mirror.example.com/app:1"
PROMETHEUS, GRAFANA = "monitoring.coreos.com/v1 Prometheus", "grafana.integreatly.org/v1beta1 Grafana"
KIBANA, VM_AGENT = "kibana.k8s.elastic.co/v1 Kibana", "operator.victoriametrics.com/v1beta1 VMAgent"


def create_resource(resource_type, spec):
    version, kind = resource_type.split()
    return json.dumps({"apiVersion": version, "kind": kind, "metadata": {"name": "a"}, "spec": spec}) + "\n"


@pytest.mark.parametrize(
    ("resource_type", "spec", "expected_path"),
    [
        (PROMETHEUS, {"version": "9.1.0"}, "spec.version"),
        (PROMETHEUS, {"image": IMAGE, "thanos": {"version": "9.1.0"}}, "spec.thanos.version"),
        (KIBANA, {"version": "9.1.0"}, "spec.version"),
        (GRAFANA, {"version": "9.1.0"}, "spec.version"),
        (VM_AGENT, {"componentVersion": "9.1.0"}, "spec.componentVersion"),
    ],
)
def test_version_without_image_is_error(resource_type, spec, expected_path):
    [line] = get_render_error(create_resource(resource_type, spec), CONFIG).splitlines()[1:-1]
    assert line.startswith("  :9.1.0 (only a tag")
    assert line.endswith(f" at {expected_path}")


@pytest.mark.parametrize(
    ("resource_type", "spec"),
    [
        (PROMETHEUS, {"version": "9.1.0", "image": IMAGE}),
        (PROMETHEUS, {"version": "9.1.0", "baseImage": "mirror.example.com/app"}),
        (PROMETHEUS, {"version": "9.1.0", "containers": [{"name": "prometheus", "image": IMAGE}]}),
        (KIBANA, {"version": "9.1.0", "podTemplate": {"spec": {"containers": [{"name": "kibana", "image": IMAGE}]}}}),
        (GRAFANA, {"version": IMAGE}),
        # Strimzi takes the image for a version from its own variables, which `mirrors` moves.
        ("kafka.strimzi.io/v1 Kafka", {"kafka": {"version": "9.1.0"}}),
    ],
)
def test_version_with_image_passes(resource_type, spec):
    manifests = create_resource(resource_type, spec)
    assert render_text(manifests, CONFIG) == manifests


def test_ignored_version_passes():
    manifests = create_resource(PROMETHEUS, {"version": "9.1.0"})
    assert render_text(manifests, {**CONFIG, "ignoreImages": [":9.1.0"]}) == manifests
