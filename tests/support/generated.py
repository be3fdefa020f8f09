"""Random workloads, patches and kustomization trees on which postrender and kustomize should agree.

Each generator takes a `random.Random`, which hypothesis supplies.
"""

import json

NAMES = ["a", "b", "c", "d"]
TEXTS = ["x", "true", "1.10", "", "a: b", "no", "two\nlines\n", "é", "0644", "-x", "null", "$(V)", "$$(V) $(V).$(W)"]
IMAGES = ["nginx", "nginx:1", "example.com/a:2", "host:5000/b@sha256:abc", "c:1@sha256:abc"]
WORKLOADS = {
    "Pod": ("v1", ["spec"]),
    "Deployment": ("apps/v1", ["spec", "template", "spec"]),
    "StatefulSet": ("apps/v1", ["spec", "template", "spec"]),
    "DaemonSet": ("apps/v1", ["spec", "template", "spec"]),
    "Job": ("batch/v1", ["spec", "template", "spec"]),
    "CronJob": ("batch/v1", ["spec", "jobTemplate", "spec", "template", "spec"]),
}


def sample_items(rng, items, min_count=0):
    return rng.sample(items, rng.randint(min_count, len(items)))


def generate_fields(rng, **generators):
    return {key: generate() for key, generate in generators.items() if rng.random() < 0.45}


def nest_value(path, value):
    return nest_value(path[:-1], {path[-1]: value}) if path else value


def generate_text_map(rng, patch=False):
    return {key: None if patch and rng.random() < 0.2 else rng.choice(TEXTS) for key in sample_items(rng, NAMES, 1)}


def generate_keyed_list(rng, key, values, generate, patch):
    return [
        {key: value, "$patch": "delete"} if patch and rng.random() < 0.2 else {key: value, **generate()}
        for value in sample_items(rng, values, 1)
    ]


def generate_container(rng, patch):
    reference = rng.choice(["configMapRef", "secretRef"])
    return {
        "image": rng.choice(IMAGES),
        **generate_fields(
            rng,
            args=lambda: sample_items(rng, TEXTS[:4]),
            env=lambda: generate_keyed_list(rng, "name", NAMES, lambda: {"value": rng.choice(TEXTS)}, patch),
            envFrom=lambda: [{reference: {"name": rng.choice(NAMES)}}],
            ports=lambda: [
                {"containerPort": port, "protocol": protocol, "name": rng.choice(NAMES)}
                for port, protocol in sample_items(rng, [(1, "TCP"), (1, "UDP"), (2, "TCP"), (3, "TCP")], 1)
            ],
            volumeMounts=lambda: generate_keyed_list(
                rng, "mountPath", NAMES, lambda: {"name": rng.choice(NAMES)}, patch
            ),
            resources=lambda: {
                "limits": generate_text_map(rng, patch),
                **({"$patch": "replace"} if patch and rng.random() < 0.2 else {}),
            },
        ),
    }


def generate_pod_spec(rng, patch=False):
    def generate_volume():
        return rng.choice([{"configMap": {"name": rng.choice(NAMES)}}, {"secret": {"secretName": rng.choice(NAMES)}}])

    spec = generate_fields(
        rng,
        initContainers=lambda: generate_keyed_list(rng, "name", NAMES, lambda: generate_container(rng, patch), patch),
        volumes=lambda: generate_keyed_list(rng, "name", NAMES, generate_volume, patch),
        nodeSelector=lambda: generate_text_map(rng, patch),
        tolerations=lambda: [{"key": key} for key in sample_items(rng, NAMES)],
        serviceAccountName=lambda: rng.choice(NAMES),
    )
    return {
        **spec,
        "containers": generate_keyed_list(rng, "name", NAMES[:3], lambda: generate_container(rng, patch), patch),
    }


def generate_body(rng, kind, patch=False):
    if kind in WORKLOADS:
        return nest_value(WORKLOADS[kind][1], generate_pod_spec(rng, patch))
    if kind == "Service":
        ports = generate_keyed_list(rng, "port", [1, 2, 3], lambda: {"name": rng.choice(NAMES)}, patch)
        return {"spec": {"ports": ports, **generate_fields(rng, selector=lambda: generate_text_map(rng, patch))}}
    if kind == "RoleBinding":
        subjects = [
            {
                "kind": "ServiceAccount",
                "name": name,
                **generate_fields(rng, namespace=lambda: rng.choice(["default", "one"])),
            }
            for name in sample_items(rng, NAMES)
        ]
        return {"subjects": subjects}
    return {"data": generate_text_map(rng, patch)} if kind in ("ConfigMap", "Secret") else {}


def generate_resource(rng, kind, name, patch=False):
    version = WORKLOADS[kind][0] if kind in WORKLOADS else "rbac.authorization.k8s.io/v1" if "Role" in kind else "v1"
    labels = generate_fields(rng, labels=lambda: {"app": rng.choice(NAMES)}, annotations=lambda: generate_text_map(rng))
    return {
        "apiVersion": version,
        "kind": kind,
        "metadata": {"name": name, **labels},
        **generate_body(rng, kind, patch),
    }


def generate_patch_entry(rng, kind, name):
    target = {
        "kind": kind,
        **generate_fields(
            rng,
            name=lambda: rng.choice([name, f"{name}|b", ".*a.*"]),
            labelSelector=lambda: rng.choice(["app", "app!=a", "app in (a,b)"]),
        ),
    }
    if rng.random() < 0.6:
        entry = {"patch": json.dumps(generate_resource(rng, kind, name, patch=True))}
        return {**entry, "target": target} if rng.random() < 0.5 else entry
    operations = [{"op": "add", "path": "/extra", "value": {"list": [1, 2], "text": rng.choice(TEXTS)}}]
    paths = ["/extra/list/0", "/extra/list/-1", "/extra/text", "/metadata/annotations/z"]
    for _ in range(rng.randint(0, 3)):
        operation = {"op": rng.choice(["add", "add", "replace", "copy"]), "path": rng.choice(paths)}
        operations.append(
            {**operation, "from": "/extra/text"}
            if operation["op"] == "copy"
            else {**operation, "value": rng.choice(TEXTS)}
        )
    if kind in WORKLOADS and rng.random() < 0.5:
        operations.append(
            {"op": "add", "path": "/".join(["", *WORKLOADS[kind][1], "tolerations"]), "value": [{"key": "z"}]}
        )
    return {"patch": json.dumps(operations), "target": target}


def generate_transformers(rng, ids, level):
    def generate_pairs():
        # kustomize shares one node among the places where it adds a label, so a later change to one changes all.
        # A var in one is replaced once for each of them, unless a JSON patch has parted them.
        return {f"{level}-{key}": value.replace("$", "") for key, value in generate_text_map(rng).items()}

    def generate_image():
        new = generate_fields(rng, newName=lambda: "example.com/a", newTag=lambda: "9", digest=lambda: "sha256:def")
        return {"name": rng.choice(["nginx", "example.com/a", "host:5000/b", "c", "nginx:1"]), **new}

    def generate_label():
        return {"pairs": generate_pairs(), rng.choice(["includeSelectors", "includeTemplates"]): rng.random() < 0.5}

    scalable = [name for kind, name in ids if kind in ("Deployment", "StatefulSet")]
    fields = generate_fields(
        rng,
        namePrefix=lambda: rng.choice(["p-", "q-"]),
        nameSuffix=lambda: rng.choice(["-s", "-t"]),
        namespace=lambda: rng.choice(["one", "two"]),
        labels=lambda: [generate_label()],
        commonAnnotations=generate_pairs,
        images=lambda: [generate_image() for _ in range(rng.randint(1, 3))],
        replicas=lambda: [{"name": name, "count": rng.randint(0, 3)} for name in scalable[:1]],
    )
    return {**fields, "patches": [generate_patch_entry(rng, *rng.choice(ids)) for _ in range(rng.randint(0, 3))]}


def generate_kustomization_tree(rng):
    """Return the files of a base and of up to two overlays, by path."""
    kinds = [*WORKLOADS, "Service", "ConfigMap", "Secret", "ServiceAccount", "RoleBinding"]
    ids = rng.sample([(kind, name) for kind in kinds for name in NAMES[:3]], rng.randint(1, 5))
    generated = {
        rng.choice(["configMapGenerator", "secretGenerator"]): [{"name": "d", "literals": [f"k={rng.choice(TEXTS)}"]}]
    }
    files = {f"base/{index}.yaml": generate_resource(rng, *identity) for index, identity in enumerate(ids)}
    files["base/kustomization.yaml"] = {
        "resources": [name[5:] for name in files],
        **generated,
        **generate_transformers(rng, ids, "base"),
    }
    overlays = sample_items(rng, ["x", "z"])
    for name in overlays:
        merged = {
            field: [{"name": "d", "behavior": rng.choice(["merge", "replace"]), "literals": [f"{name}=1"]}]
            for field in generated
            if rng.random() < 0.4
        }
        files[f"{name}/kustomization.yaml"] = {
            "resources": ["../base"],
            **generate_transformers(rng, ids, name),
            **merged,
            "namePrefix": f"{name}-",
        }
    root_fields = (
        generate_transformers(rng, ids, "top") if len(overlays) < 2 else generate_fields(rng, namePrefix=lambda: "top-")
    )
    files["kustomization.yaml"] = {"resources": overlays or ["base"], **root_fields}
    if len(overlays) < 2 and rng.random() < 0.3:
        resource = files["base/0.yaml"]
        reference = {
            "apiVersion": resource["apiVersion"],
            "kind": resource["kind"],
            "name": resource["metadata"]["name"],
        }
        files[rng.choice(["base/kustomization.yaml", "kustomization.yaml"])]["vars"] = [
            {"name": "V", "objref": reference}
        ]
    if rng.random() < 0.2:
        table, path = rng.choice([("varReference", "metadata/annotations"), ("commonLabels", "metadata/labels")])
        files["base/c.yaml"] = {table: [{"kind": rng.choice(kinds), "path": path, "create": table != "varReference"}]}
        files["base/kustomization.yaml"]["configurations"] = ["c.yaml"]
    return files
