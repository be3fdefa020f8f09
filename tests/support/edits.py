"""Manifests to edit, and seeded random edits of the kinds that a user makes in an editor."""

import copy

import yaml

from tests.support import create_config_map

DEPLOYMENT = """apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 1
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers:
        - name: app
          image: nginx:1.27
          args: [--port, "80", --level=info, -v, a, -v, b]
          env: [{name: MODE, value: quick}, {name: NO_PROXY, value: "a,b"}]
          envFrom: [{configMapRef: {name: files}}]
        - name: proxy
          image: envoy:1.30
"""
ROLE = """apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: web}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [get]}
  - {apiGroups: [""], resources: [secrets], verbs: [get]}
  - {apiGroups: [apps], resources: [deployments], verbs: [get, list]}
"""
TEXT = "user nginx;\nserver {\n  listen 80;\n  gzip on;\n}\nserver {\n  listen 443;\n  gzip on;\n}\n"
JOBS = "# Jobs.\njobs:\n  - job_name: a\n    interval: 1m\n  - job_name: b\n    interval: 1m\n"
FILES = create_config_map("files", **{"nginx.conf": TEXT, "jobs.yaml": JOBS})
MANIFESTS = "---\n".join((DEPLOYMENT, ROLE, FILES))
WORDS = ["alpha", "--beta", "--gamma=1", "${HOME}", "$$", "a b", "on", "1.10", "x/y~z", r"\1 \\", "[a=b]", "*", "", "é"]


def dump_objects(objects):
    return yaml.dump_all(objects, Dumper=yaml.CSafeDumper, sort_keys=False, width=1000)


def list_slots(node):
    """Return the parent and the key or index of each value under `node`."""
    keys = node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ()
    return [slot for key in keys for slot in [(node, key), *list_slots(node[key])]]


def create_value(rng, depth=2):
    choice = rng.randrange(6 if depth else 3)
    if choice < 3:
        return rng.choice([*WORDS, 7, True, None])
    if choice == 3:
        return [create_value(rng, depth - 1) for _ in range(rng.randrange(3))]
    return {rng.choice(["name", "a.b/c", "0", "key", "${K}"]): create_value(rng, depth - 1) for _ in range(2)}


def edit_lines(rng, text):
    lines = text.split("\n")
    index = rng.randrange(len(lines))
    lines[index : index + rng.randrange(2)] = rng.choice([[], [rng.choice(WORDS)], [lines[index] + "0"]])
    return "\n".join(lines)


def edit_value(rng, root):
    fields = {key: value for key, value in root.items() if key not in ("apiVersion", "kind", "metadata")}
    slots = [slot for value in fields.values() for slot in list_slots(value)]
    if not slots or root["kind"] == "Secret":
        root["metadata"]["labels"] = {**(root["metadata"].get("labels") or {}), "example.org/team": rng.choice(WORDS)}
        return
    parent, key = rng.choice(slots)
    value, action = parent[key], rng.randrange(5)
    if isinstance(value, str) and "\n" in value:
        parent[key] = edit_lines(rng, value)
    elif action == 0:
        del parent[key]
    elif isinstance(value, list) and action == 1:
        rng.shuffle(value)
    elif isinstance(value, list):
        item = copy.deepcopy(rng.choice(value)) if value and action == 2 else create_value(rng)
        value.insert(rng.randint(0, len(value)), item)
    elif isinstance(value, dict) and action < 4:
        value[rng.choice(["extra", "a.b/c", "labels", "0"])] = create_value(rng)
    else:
        parent[key] = create_value(rng)


def edit_objects(rng, objects):
    """Return a copy of `objects` with a few random edits."""
    objects = copy.deepcopy(objects)
    root = rng.choice(objects)
    for number in range(rng.randint(1, 6)):
        root = root if rng.random() < 0.7 and root in objects else rng.choice(objects)
        action = rng.randrange(20)
        if action == 0 and len(objects) > 1:
            objects.remove(root)
        elif action == 1:
            metadata = {"name": f"added-{number}"}
            objects.append(
                {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"a": rng.choice(WORDS)}}
            )
        elif action == 2 and root["kind"] != "Secret" and "name" in root["metadata"]:
            root["metadata"]["name"] += "-renamed"
        else:
            edit_value(rng, root)
    return objects


def normalize_objects(objects):
    """Return `objects` in a fixed order and without empty annotations, neither of which a config preserves."""
    objects = copy.deepcopy(objects)
    for item in objects:
        item["metadata"]["annotations"] = item["metadata"].get("annotations") or {}
    return sorted(
        objects, key=lambda item: (item["kind"], *(item["metadata"].get(key) or "" for key in ("name", "namespace")))
    )
