"""Deployments to compare."""


def create_deployment(name="web", labels=None, annotations=None, **spec):
    pod = {"containers": [{"name": "app", "image": "example.com/web:1"}], **spec}
    template = {"metadata": {"labels": {"app": name}, "annotations": annotations or {}}, "spec": pod}
    header = {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name, "labels": labels or {}}}
    return {**header, "spec": {"selector": {"matchLabels": {"app": name}}, "template": template}}


def create_deployment_with_container(**fields):
    return create_deployment(containers=[{"name": "app", "image": "example.com/web:1", **fields}])
