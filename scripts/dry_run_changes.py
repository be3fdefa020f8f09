"""The objects of scripts/compare_dry_runs.py, and the seeded changes to their manifests and their live copies."""

from typing import Any

type Body = dict[str, Any]

GROUP = "dry-run.example.com"
_RBAC_GROUP = "rbac.authorization.k8s.io"
_CONTAINER = ("cron", "spec", "jobTemplate", "spec", "template", "spec", "containers", 0)
_POD = _CONTAINER[:-2]


def create_object(api_version: str, kind: str, name: str, **fields: Any) -> Body:
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, **fields}


def create_crd(group: str) -> Body:
    properties = {"size": {"type": "integer", "maximum": 10}, "color": {"type": "string", "default": "red"}}
    schema = {"type": "object", "properties": {"spec": {"type": "object", "properties": properties}}}
    spec = {
        "group": group,
        "scope": "Namespaced",
        "names": {"kind": "Gear", "plural": "gears"},
        "versions": [{"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": schema}}],
    }
    return create_object("apiextensions.k8s.io/v1", "CustomResourceDefinition", f"gears.{group}", spec=spec)


def create_admission_policy() -> list[Body]:
    """Return a policy that denies the label `denied`, and the deletion of an object with the label `protected`."""
    expression = (
        "request.operation == 'DELETE' ? !oldObject.metadata.?labels.protected.hasValue()"
        " : !object.metadata.?labels.denied.hasValue()"
    )
    rule = {"apiGroups": ["", "batch", GROUP], "apiVersions": ["*"], "resources": ["configmaps", "cronjobs", "gears"]}
    policy = {
        "matchConstraints": {"resourceRules": [{**rule, "operations": ["CREATE", "UPDATE", "DELETE"]}]},
        "validations": [{"expression": expression, "message": "a label forbids this"}],
    }
    binding = {"policyName": GROUP, "validationActions": ["Deny"]}
    return [
        create_object("admissionregistration.k8s.io/v1", f"ValidatingAdmissionPolicy{suffix}", GROUP, spec=spec)
        for suffix, spec in (("", policy), ("Binding", binding))
    ]


def create_permissions(user: str, denied_resource: str, denied_verb: str) -> list[Body]:
    """Return a role and its binding with which `user` may do anything but `denied_verb` on `denied_resource`."""
    resources = ("configmaps", "secrets", "services", "cronjobs", "gears", "deployments", "replicasets", "pods")
    verbs = ("get", "list", "watch", "create", "update", "patch", "delete", "bind", "escalate")
    rules = [
        {
            "apiGroups": ["*"],
            "resources": [resource],
            "verbs": [verb for verb in verbs if (resource, verb) != (denied_resource, denied_verb)],
        }
        for resource in (*resources, "namespaces", "roles", "rolebindings", "customresourcedefinitions")
    ]
    role_ref = {"apiGroup": _RBAC_GROUP, "kind": "ClusterRole", "name": GROUP}
    subjects = [{"kind": "User", "name": user}]
    return [
        create_object(f"{_RBAC_GROUP}/v1", "ClusterRole", GROUP, rules=rules),
        create_object(f"{_RBAC_GROUP}/v1", "ClusterRoleBinding", GROUP, roleRef=role_ref, subjects=subjects),
    ]


def create_manifests() -> dict[str, Body]:
    """Return the initial objects by name. The Deployment is paused, so that Helm does not wait for a controller."""

    def create_pod(**fields: Any) -> Body:
        container = {"name": "app", "image": "example.com/app:1", "env": [{"name": "A", "value": "1"}]}
        spec = {"containers": [container], "volumes": [{"name": "data", "emptyDir": {}}], **fields}
        return {"metadata": {"labels": {"app": "web"}}, "spec": spec}

    cron = {"schedule": "0 * * * *", "jobTemplate": {"spec": {"template": create_pod(restartPolicy="Never")}}}
    role_ref = {"apiGroup": _RBAC_GROUP, "kind": "Role", "name": "role"}
    deployment = {"paused": True, "selector": {"matchLabels": {"app": "web"}}, "template": create_pod()}
    objects = [
        create_object("v1", "ConfigMap", "settings", data={"a": "1", "b": "2"}),
        create_object("v1", "ConfigMap", "frozen", data={"a": "1"}, immutable=True),
        create_object("v1", "ConfigMap", "optional", data={"a": "1"}),
        create_object("v1", "Secret", "login", type="Opaque", stringData={"password": "first-password"}),
        create_object("v1", "Service", "service", spec={"ports": [{"name": "http", "port": 80}]}),
        create_object("batch/v1", "CronJob", "cron", spec=cron),
        create_object(f"{_RBAC_GROUP}/v1", "Role", "role", rules=[]),
        create_object(f"{_RBAC_GROUP}/v1", "RoleBinding", "binding", roleRef=role_ref),
        create_object(f"{GROUP}/v1", "Gear", "gear", spec={"size": 1}),
        create_object("apps/v1", "Deployment", "web", spec=deployment),
    ]
    return {body["metadata"]["name"]: body for body in objects}


def _create_hook(policy: str, **data: str) -> Body:
    annotations = {"helm.sh/hook": "pre-install,pre-upgrade", "helm.sh/hook-delete-policy": policy}
    return {
        **create_object("v1", "ConfigMap", "hook", data=data),
        "metadata": {"name": "hook", "annotations": annotations},
    }


MANIFEST_CHANGES: list[tuple[tuple[str | int, ...], list[Any]]] = [
    # A path that starts with an object's name, and the values to choose from. None deletes.
    (("settings", "data", "a"), ["3", "4", None, 5]),
    (("settings", "data", "b"), ["6", None]),
    (("settings", "metadata", "labels"), [{"denied": "yes"}, {"team": "a"}, {"team": "not valid"}]),
    (("frozen", "data", "a"), ["2"]),
    (("optional",), [None]),
    (("gear",), [None]),
    (("extra",), [create_object("v1", "ConfigMap", "extra", data={"a": "1"})]),
    (("hook",), [_create_hook("before-hook-creation"), _create_hook("hook-failed"), _create_hook("hook-succeeded")]),
    (("hook",), [_create_hook("before-hook-creation", **{"not valid": "1"}), _create_hook("hook-failed", a="1")]),
    (("login", "stringData", "password"), ["second-password"]),
    (("login", "type"), ["example.com/other"]),
    (("service", "spec", "ports"), [[{"name": "http", "port": 81}], [{"port": 80}], [{"port": 1}, {"port": 2}]]),
    (("service", "spec", "clusterIP"), ["None"]),
    (("service", "spec", "type"), ["NodePort", "ClusterIP"]),
    (("cron", "spec", "schedule"), ["5 * * * *", "never"]),
    (("cron", "spec", "misspelt"), [True]),
    ((*_CONTAINER, "image"), ["example.com/app:2"]),
    ((*_CONTAINER, "env"), [None, [{"name": "A", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}]]),
    (
        (*_CONTAINER, "env"),
        [[{"name": "B", "value": "1"}, {"name": "A", "value": "2"}], [{"name": "A"}, {"name": "A"}]],
    ),
    ((*_CONTAINER, "livenessProbe"), [{"httpGet": {"port": 80}}, {"tcpSocket": {"port": 80}}]),
    ((*_CONTAINER, "resources"), [{"limits": {"cpu": "1000m"}}, {"limits": {"cpu": 1}, "requests": {"cpu": 2}}]),
    ((*_POD, "volumes"), [None, [{"name": "data", "configMap": {"name": "settings"}}]]),
    (("binding", "roleRef", "name"), ["other"]),
    (("gear", "spec"), [{"size": 2}, {"size": 11}, {"color": "blue"}]),
    (("web", "spec", "strategy"), [{"type": "Recreate"}, {"type": "RollingUpdate"}]),
    (("web", "spec", "selector"), [{"matchExpressions": [{"key": "app", "operator": "Exists"}]}]),
]
LIVE_CHANGES: list[tuple[tuple[str | int, ...], list[Any]]] = [
    (("settings", "data", "a"), ["7", None]),
    (("settings", "data", "other"), ["8"]),
    (("settings", "immutable"), [True]),
    (("settings",), [None]),
    (("frozen",), [None]),
    (("optional", "metadata", "labels", "protected"), ["yes"]),
    (("optional", "metadata", "annotations", "helm.sh/resource-policy"), ["keep"]),
    (("login", "data", "password"), ["bWFudWFsLXBhc3N3b3Jk"]),
    (("service", "spec", "ports", 0, "port"), [8080]),
    ((*_CONTAINER, "image"), ["example.com/app:manual"]),
    ((*_CONTAINER, "livenessProbe"), [{"exec": {"command": ["true"]}}]),
    ((*_POD, "volumes"), [[{"name": "data", "secret": {"secretName": "login"}}]]),
    (("gear", "spec", "size"), [5]),
    (("extra",), [create_object("v1", "ConfigMap", "extra", data={"a": "9"})]),
]
DENIED_PERMISSIONS = [
    *(("configmaps", verb) for verb in ("get", "create", "patch", "delete")),
    *(("cronjobs", verb) for verb in ("list", "patch", "update")),
    ("secrets", "create"),
    ("namespaces", "create"),
]


def set_path(objects: dict[str, Body], path: tuple[str | int, ...], value: Any) -> bool:
    """Set `path` to `value`, or delete it if that is None. Return False if its object or list item is absent."""
    node: Any = objects
    for depth, key in enumerate(path[:-1]):
        if (depth == 0 and key not in node) or (isinstance(key, int) and key >= len(node)):
            return False
        node = node[key] if isinstance(key, int) else node.setdefault(key, {})
    if value is None:
        node.pop(path[-1], None)
    else:
        node[path[-1]] = value
    return True
