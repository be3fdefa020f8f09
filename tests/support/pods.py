"""A small Pod, and patches for it."""

import json

from tests.support import load_objects, render_text

APP = {"name": "app", "image": "nginx:1"}


def create_pod(**spec):
    return json.dumps(
        {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "web"}, "spec": {"containers": [APP], **spec}}
    )


def create_patches(*bodies):
    return {"patches": [{"target": {}, "patch": body} for body in bodies]}


def apply_merge_patch(spec, patch, kind="Pod", version="v1"):
    manifests = json.dumps({"apiVersion": version, "kind": kind, "metadata": {"name": "a"}, "spec": spec})
    return load_objects(render_text(manifests, create_patches({"spec": patch}), no_validate=True))[0]["spec"]


def create_named_items(*names, **fields):
    return [{"name": name, **fields} for name in names]
