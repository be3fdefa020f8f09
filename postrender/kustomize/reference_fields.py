"""The fields in which Kubernetes objects reference each other by name, limited to those that kustomize updates."""

from functools import cache

from postrender.kustomize.field_specs import FieldSpec
from postrender.manifest.pods import POD_SPECS

_RBAC_GROUP = "rbac.authorization.k8s.io"
_ADMISSION_GROUP = "admissionregistration.k8s.io"
_NGINX_ANNOTATION_PREFIX = "metadata/annotations/nginx.ingress.kubernetes.io\\/"


def _create_pod_specs(paths: list[str], *excluded_kinds: str) -> list[FieldSpec]:
    """Return a spec for each of `paths` in the pod spec of each workload kind, except `excluded_kinds`."""
    kinds = [kind for kind in POD_SPECS if kind not in excluded_kinds]
    return [FieldSpec(kind, "/".join((*POD_SPECS[kind], path))) for kind in kinds for path in paths]


def _create_specs(kinds: str, *paths: str, group: str = "") -> list[FieldSpec]:
    """Return a spec for each of `paths` in each of the space-separated `kinds`."""
    return [FieldSpec(kind, path, group=group) for kind in kinds.split() for path in paths]


def _create_config_reference_specs(field: str, *extra_paths: str) -> list[FieldSpec]:
    """Return the specs of a pod's references to a `field` ("configMap" or "secret"), and of `extra_paths`."""
    container_paths = (f"env/valueFrom/{field}KeyRef/name", f"envFrom/{field}Ref/name")
    paths = [f"{containers}/{path}" for containers in ("containers", "initContainers") for path in container_paths]
    return _create_pod_specs([*paths, f"volumes/projected/sources/{field}/name", *extra_paths], "ReplicationController")


def _create_workload_specs(path: str) -> list[FieldSpec]:
    return _create_pod_specs([path], "PodTemplate", "ReplicaSet")


@cache
def get_builtin_reference_fields() -> list[tuple[tuple[str, str, str], list[FieldSpec]]]:
    """Return each group, version and kind with the fields that may reference an object of that type."""
    scale_targets = _create_specs("HorizontalPodAutoscaler", "spec/scaleTargetRef/name")
    rule_resource_names = _create_specs("Role ClusterRole", "rules/resourceNames")
    config_maps = [
        *_create_config_reference_specs("configMap", "volumes/configMap/name"),
        *rule_resource_names,
        FieldSpec("Node", "spec/configSource/configMap"),
        FieldSpec("Ingress", f"{_NGINX_ANNOTATION_PREFIX}fastcgi-params-configmap"),
    ]
    secrets = [
        *_create_config_reference_specs("secret", "volumes/secret/secretName", "imagePullSecrets/name"),
        *rule_resource_names,
        *_create_specs(
            "Ingress",
            "spec/tls/secretName",
            f"{_NGINX_ANNOTATION_PREFIX}auth-secret",
            f"{_NGINX_ANNOTATION_PREFIX}auth-tls-secret",
        ),
        FieldSpec("Ingress", "metadata/annotations/ingress.kubernetes.io\\/auth-secret"),
        FieldSpec("ServiceAccount", "imagePullSecrets/name"),
        FieldSpec("PersistentVolume", "spec/azureFile/secretName"),
        *(
            FieldSpec("StorageClass", f"parameters/{key}")
            for key in ("secretName", "adminSecretName", "userSecretName", "secretRef")
        ),
        *_create_specs(
            "Service", "spec/template/spec/containers/env/valueFrom/secretKeyRef/name", group="serving.knative.dev"
        ),
    ]
    services = [
        FieldSpec("StatefulSet", "spec/serviceName", group="apps"),
        *_create_specs("Ingress", "spec/rules/http/paths/backend/serviceName", "spec/backend/serviceName"),
        *_create_specs("Ingress", "spec/rules/http/paths/backend/service/name", "spec/defaultBackend/service/name"),
        FieldSpec("APIService", "spec/service/name", group="apiregistration.k8s.io"),
        *_create_specs(
            "ValidatingWebhookConfiguration MutatingWebhookConfiguration",
            "webhooks/clientConfig/service",
            group=_ADMISSION_GROUP,
        ),
    ]
    binding_kinds = "RoleBinding ClusterRoleBinding"
    storage_classes = [
        *_create_specs("PersistentVolume PersistentVolumeClaim", "spec/storageClassName"),
        FieldSpec("StatefulSet", "spec/volumeClaimTemplates/spec/storageClassName"),
    ]
    volumes = [FieldSpec("PersistentVolumeClaim", "spec/volumeName"), FieldSpec("ClusterRole", "rules/resourceNames")]
    return [
        (("storage.k8s.io", "v1", "StorageClass"), storage_classes),
        (
            ("", "v1", "ServiceAccount"),
            [
                *_create_specs(binding_kinds, "subjects", group=_RBAC_GROUP),
                *_create_workload_specs("serviceAccountName"),
            ],
        ),
        ((_RBAC_GROUP, "", "Role"), _create_specs("RoleBinding", "roleRef/name", group=_RBAC_GROUP)),
        ((_RBAC_GROUP, "", "ClusterRole"), _create_specs(binding_kinds, "roleRef/name", group=_RBAC_GROUP)),
        (("", "v1", "ConfigMap"), config_maps),
        (("", "v1", "Secret"), secrets),
        (("", "v1", "Service"), services),
        (("scheduling.k8s.io", "v1", "PriorityClass"), _create_workload_specs("priorityClassName")),
        (("", "v1", "PersistentVolume"), volumes),
        (("", "v1", "PersistentVolumeClaim"), _create_workload_specs("volumes/persistentVolumeClaim/claimName")),
        *(
            (("", "", kind), scale_targets)
            for kind in ("Deployment", "StatefulSet", "ReplicaSet", "ReplicationController")
        ),
        (
            (_ADMISSION_GROUP, "", "ValidatingAdmissionPolicy"),
            _create_specs("ValidatingAdmissionPolicyBinding", "spec/policyName", group=_ADMISSION_GROUP),
        ),
    ]
