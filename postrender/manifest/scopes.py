"""The built-in cluster-scoped kinds. A test compares this list with that of a real API server."""

CLUSTER_SCOPED = frozenset(
    (group, kind)
    for group, kinds in {
        "": "ComponentStatus Namespace Node PersistentVolume",
        "admissionregistration.k8s.io": """MutatingAdmissionPolicy MutatingAdmissionPolicyBinding
            MutatingWebhookConfiguration ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding
            ValidatingWebhookConfiguration""",
        "apiextensions.k8s.io": "CustomResourceDefinition",
        "apiregistration.k8s.io": "APIService",
        "authentication.k8s.io": "SelfSubjectReview TokenReview",
        "authorization.k8s.io": "SelfSubjectAccessReview SelfSubjectRulesReview SubjectAccessReview",
        "certificates.k8s.io": "CertificateSigningRequest ClusterTrustBundle",
        "flowcontrol.apiserver.k8s.io": "FlowSchema PriorityLevelConfiguration",
        "internal.apiserver.k8s.io": "StorageVersion",
        "networking.k8s.io": "IPAddress IngressClass ServiceCIDR",
        "node.k8s.io": "RuntimeClass",
        "policy": "PodSecurityPolicy",  # No longer served, but old charts have it.
        "rbac.authorization.k8s.io": "ClusterRole ClusterRoleBinding",
        "resource.k8s.io": "DeviceClass DeviceTaintRule ResourceSlice",
        "scheduling.k8s.io": "PriorityClass",
        "storage.k8s.io": "CSIDriver CSINode StorageClass VolumeAttachment VolumeAttributesClass",
        "storagemigration.k8s.io": "StorageVersionMigration",
    }.items()
    for kind in kinds.split()
)

_KINDS_UNKNOWN_TO_KUSTOMIZE = """ClusterTrustBundle IPAddress MutatingAdmissionPolicy MutatingAdmissionPolicyBinding
    PodCertificateRequest SelfSubjectReview ServiceCIDR ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding
    VolumeAttributesClass"""
_KUSTOMIZE_VERSIONS_BY_GROUP = {
    "apps": ("v1",),
    "autoscaling": ("v1", "v2beta1", "v2beta2"),
    "flowcontrol.apiserver.k8s.io": ("v1beta1",),
    **dict.fromkeys(("internal.apiserver.k8s.io", "resource.k8s.io", "storagemigration.k8s.io"), ()),
}


def is_known_to_kustomize(group: str, version: str, kind: str) -> bool:
    """Return True if the built-in `kind` had `version` in Kubernetes 1.21, the release that kustomize knows."""
    versions = (
        ("v1beta1",) if kind == "CSIStorageCapacity" else _KUSTOMIZE_VERSIONS_BY_GROUP.get(group, ("v1", "v1beta1"))
    )
    return version in versions and kind not in _KINDS_UNKNOWN_TO_KUSTOMIZE.split()
