"""The API groups that Kubernetes serves itself, as opposed to those that CRDs define."""

CRD_KIND = "CustomResourceDefinition"
CRD_TYPE = ("apiextensions.k8s.io", CRD_KIND)

# The suffix `.k8s.io` does not imply a built-in group: `gateway.networking.k8s.io` comes from CRDs.
_BUILT_IN_GROUPS = frozenset(
    f"{name}.k8s.io"
    for name in """admissionregistration apiextensions apiregistration authentication authorization certificates
    coordination discovery events flowcontrol.apiserver internal.apiserver networking node rbac.authorization
    resource scheduling storage storagemigration""".split()
)


def is_custom_group(group: str) -> bool:
    """Return True if a CRD defines the kinds of the API group `group`."""
    return "." in group and group not in _BUILT_IN_GROUPS
