"""Workloads for the tests of the `pods` field."""

import json

from tests.support import load_objects, render_text

APP = {"name": "app", "image": "app:1"}


def create_workload(name="web", kind="Deployment", version="apps/v1", **spec):
    template = {"metadata": {"labels": {"app": name}}, "spec": {"containers": [APP], **spec}}
    body = {"selector": {"matchLabels": {"app": name}}, "template": template}
    return "---\n" + json.dumps({"apiVersion": version, "kind": kind, "metadata": {"name": name}, "spec": body}) + "\n"


def render_templates(manifests, *entries, **config):
    """Render `manifests` with `entries`, assert that a second render changes nothing, and return the pod templates."""
    result = render_text(manifests, {"pods": list(entries), **config})
    assert render_text(result, {"pods": list(entries)}) == result
    return [item["spec"]["template"] for item in load_objects(result) if "spec" in item]


def create_env(**values):
    return [{"name": name, "value": value} for name, value in values.items()]
