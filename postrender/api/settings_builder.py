"""The builder of `Settings`, which the library and the command line share."""

lazy from collections.abc import Sequence
lazy from typing import Any

from postrender.config.settings import Settings
lazy from postrender.cluster.live_versions import LiveVersions
lazy from postrender.cluster.object_sources import create_object_source
lazy from postrender.config.decryption import Decryptor
lazy from postrender.sources.chart_inflation import HelmInflater
lazy from postrender.tools.cluster_target import Cluster


def build_settings(
    *,
    objects: Sequence[str] = (),
    cluster: Cluster | None = None,
    decryptor: Decryptor | None = None,
    enable_helm: bool = False,
    kube_version: str = "",
    helm_command: str = "",
    helm_kube_version: str = "",
    helm_api_versions: Sequence[str] = (),
    **fields: Any,
) -> Settings:
    """Return `Settings` with `fields`, an object source and a chart inflater.

    ConfigMaps, Secrets and CRDs are looked up in the paths `objects`, and in `cluster` if it is not None.
    The `helm_*` arguments are for the inflater that `enable_helm` creates.
    """
    source = create_object_source(list(objects), cluster, decryptor) if objects or cluster else None
    return Settings(
        objects=source,
        live_objects=LiveVersions.from_source(source, cluster).find_objects if source else None,
        inflate=HelmInflater(helm_command, helm_kube_version or kube_version, helm_api_versions)
        if enable_helm
        else None,
        decryptor=decryptor,
        kube_version=kube_version,
        **fields,
    )
