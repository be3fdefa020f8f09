"""The check for an `apiVersion` and a `kind` that the API server does not serve."""

import re
lazy from collections.abc import Iterator

from postrender.checks.builtin_schemas import KINDS_BLOCK, VERSIONS, get_block
from postrender.checks.violations import is_placeholder
from postrender.core.errors import format_suggestion
from postrender.core.kube_version import format_kube_version
from postrender.manifest.api_groups import is_custom_group
from postrender.yamltree import tree
lazy from postrender.checks.violations import Violation
lazy from postrender.core.kube_version import KubeVersion
lazy from postrender.lint.schema_catalog import SchemaCatalog
lazy from postrender.yamltree.types import Map

# The minor version of Kubernetes that stopped serving each API version, or one kind of an API version. The source is
# `APILifecycleRemoved` in k8s.io/api, and https://kubernetes.io/docs/reference/using-api/deprecation-guide/.
_REMOVALS = {
    "admissionregistration.k8s.io/v1alpha1 ValidatingAdmissionPolicy": 32,
    "admissionregistration.k8s.io/v1alpha1 ValidatingAdmissionPolicyBinding": 32,
    "admissionregistration.k8s.io/v1beta1 MutatingWebhookConfiguration": 22,
    "admissionregistration.k8s.io/v1beta1 ValidatingAdmissionPolicy": 34,
    "admissionregistration.k8s.io/v1beta1 ValidatingAdmissionPolicyBinding": 34,
    "admissionregistration.k8s.io/v1beta1 ValidatingWebhookConfiguration": 22,
    "apiextensions.k8s.io/v1beta1": 22,
    "apiregistration.k8s.io/v1beta1": 22,
    "apps/v1beta1": 16,
    "apps/v1beta2": 16,
    "autoscaling/v2beta1": 25,
    "autoscaling/v2beta2": 26,
    "batch/v1beta1": 25,
    "batch/v2alpha1": 21,
    "certificates.k8s.io/v1alpha1 ClusterTrustBundle": 37,
    "certificates.k8s.io/v1beta1 CertificateSigningRequest": 22,
    "coordination.k8s.io/v1beta1 Lease": 22,
    "discovery.k8s.io/v1beta1": 25,
    "events.k8s.io/v1beta1": 25,
    "extensions/v1beta1": 16,
    "extensions/v1beta1 Ingress": 22,
    "flowcontrol.apiserver.k8s.io/v1beta1": 26,
    "flowcontrol.apiserver.k8s.io/v1beta2": 29,
    "flowcontrol.apiserver.k8s.io/v1beta3": 32,
    "networking.k8s.io/v1beta1 IPAddress": 37,
    "networking.k8s.io/v1beta1 Ingress": 22,
    "networking.k8s.io/v1beta1 IngressClass": 22,
    "networking.k8s.io/v1beta1 ServiceCIDR": 37,
    "node.k8s.io/v1beta1": 25,
    "policy/v1beta1": 25,
    "rbac.authorization.k8s.io/v1alpha1": 23,
    "rbac.authorization.k8s.io/v1beta1": 22,
    "resource.k8s.io/v1beta1": 38,
    "scheduling.k8s.io/v1beta1 PriorityClass": 22,
    "storage.k8s.io/v1alpha1 CSIStorageCapacity": 24,
    "storage.k8s.io/v1alpha1 VolumeAttachment": 24,
    "storage.k8s.io/v1alpha1 VolumeAttributesClass": 35,
    "storage.k8s.io/v1beta1": 22,
    "storage.k8s.io/v1beta1 CSIStorageCapacity": 27,
    "storage.k8s.io/v1beta1 VolumeAttributesClass": 37,
}


def find_type_violations(root: Map, catalog: SchemaCatalog, kube_version: KubeVersion | None) -> Iterator[Violation]:
    """Yield the violation for the type of the object `root`, which has no built-in schema, if that type is not served.

    Without `kube_version`, a type is served if any version with built-in schemas serves it.
    """
    api_version, kind = tree.get_text(root, "apiVersion"), tree.get_text(root, "kind")
    group, _, version = api_version.rpartition("/")
    if is_placeholder(api_version) or is_placeholder(kind):
        return
    if not api_version:
        yield (), "the required field 'apiVersion' is missing; add it"
    elif minor := _REMOVALS.get(f"{api_version} {kind}") or _REMOVALS.get(api_version):
        if (1, minor) <= (kube_version or VERSIONS[0]):
            removal = f"{api_version} {kind} was removed in Kubernetes {format_kube_version((1, minor))}"
            yield ("apiVersion",), removal + (_suggest_api_version(kind) or "; it has no replacement")
    elif served_versions := catalog.get_served_versions(group, kind):
        if version not in served_versions:
            yield ("apiVersion",), f"the CRD of {kind} does not serve {api_version}; use {' or '.join(served_versions)}"
    elif not is_custom_group(group) and not re.fullmatch(r"v\d+(?:alpha|beta)\d+", version):
        kinds = [key.partition(" ")[2] for key in get_block(KINDS_BLOCK, None)]
        groups = {key.partition(" ")[0].rpartition("/")[0] for key in get_block(KINDS_BLOCK, None)}
        # Other tools have config files with such a type, as `skaffold/v3 Config`.
        if kind not in kinds and group not in groups:
            return
        hint = _suggest_api_version(kind) or format_suggestion(kind, kinds)
        yield ("apiVersion" if kind in kinds else "kind",), f"Kubernetes has no kind {kind} in {api_version}{hint}"


def _suggest_api_version(kind: str) -> str:
    api_versions = [key.partition(" ")[0] for key in get_block(KINDS_BLOCK, None) if key.endswith(f" {kind}")]
    return f"; use {max(api_versions)}" if api_versions else ""
