"""The unions in a pod spec: sets of fields of which a mapping may have only one."""

from functools import lru_cache

lazy from postrender.yamltree.types import Path

# fmt: off
_VOLUME_SOURCES = (
    "awsElasticBlockStore", "azureDisk", "azureFile", "cephfs", "cinder", "configMap", "csi", "downwardAPI", "emptyDir",
    "ephemeral", "fc", "flexVolume", "flocker", "gcePersistentDisk", "gitRepo", "glusterfs", "hostPath", "image",
    "iscsi", "nfs", "persistentVolumeClaim", "photonPersistentDisk", "portworxVolume", "projected", "quobyte", "rbd",
    "scaleIO", "secret", "storageos", "vsphereVolume",
)
_PROJECTED_SOURCES = (
    "clusterTrustBundle", "configMap", "downwardAPI", "podCertificate", "secret", "serviceAccountToken",
)
# fmt: on
PROBES = ("livenessProbe", "readinessProbe", "startupProbe")

# Each key is a suffix of the mapping's path, without list indexes.
_MEMBERS_BY_PATH_SUFFIX: dict[tuple[str, ...], tuple[str, ...]] = {
    **{(probe,): ("exec", "grpc", "httpGet", "tcpSocket") for probe in PROBES},
    **{("lifecycle", event): ("exec", "httpGet", "sleep", "tcpSocket") for event in ("postStart", "preStop")},
    ("env",): ("value", "valueFrom"),
    ("env", "valueFrom"): ("configMapKeyRef", "fieldRef", "fileKeyRef", "resourceFieldRef", "secretKeyRef"),
    ("envFrom",): ("configMapRef", "secretRef"),
    ("volumes",): _VOLUME_SOURCES,
    ("volumeMounts",): ("subPath", "subPathExpr"),
    ("projected", "sources"): _PROJECTED_SOURCES,
    ("downwardAPI", "items"): ("fieldRef", "resourceFieldRef"),
    ("clusterTrustBundle",): ("name", "signerName"),
    ("flocker",): ("datasetName", "datasetUUID"),
    ("resourceClaims",): ("resourceClaimName", "resourceClaimTemplateName"),
}

PROFILES = ("appArmorProfile", "seccompProfile")
"""The unions with a discriminator: `localhostProfile` is set if and only if `type` is `Localhost`."""


@lru_cache(maxsize=1024)
def get_union_members(path: Path) -> tuple[str, ...]:
    """Return the mutually exclusive fields of the mapping at `path` in a pod spec or a container, or ().

    A member that is null or "" counts as unset. List indexes in `path` are ignored.
    """
    fields = tuple(part for part in path if isinstance(part, str) and not part.isdigit())
    return _MEMBERS_BY_PATH_SUFFIX.get(fields[-2:]) or _MEMBERS_BY_PATH_SUFFIX.get(fields[-1:], ())
