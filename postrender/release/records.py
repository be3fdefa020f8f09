"""The metadata of Helm's records of a release, read from the API server without starting Helm.

Helm stores each revision in a Secret or a ConfigMap that has the labels `owner`, `name`, `version` and `status`.
"""

import os
from typing import NamedTuple

from postrender.tools.cluster_target import Cluster
from postrender.tools.kubectl import get_api_session
from postrender.yamltree import tree

_RECORD_KINDS_BY_DRIVER = {"": "Secret", "secret": "Secret", "configmap": "ConfigMap"}


class RecordMetadata(NamedTuple):
    status: str
    uid: str
    resource_version: str


def get_record_kind() -> str:
    """Return the kind of the objects that store Helm's records, or "" if the records are outside the cluster."""
    return _RECORD_KINDS_BY_DRIVER.get(os.environ.get("HELM_DRIVER", "").removesuffix("s"), "")


def list_records(name: str, namespace: str, cluster: Cluster) -> dict[int, RecordMetadata] | None:
    """Return the records of the release `name` by revision number, or None if only Helm can read them."""
    if not (kind := get_record_kind()) or not namespace:
        return None
    stub = {"apiVersion": "v1", "kind": kind, "metadata": {"namespace": namespace}}
    bodies = get_api_session(cluster).list_objects(stub, f"owner=helm,name={name}", metadata_only=True)
    if bodies is None:
        return None
    records = {}
    for metadata in (body["metadata"] for body in bodies):
        number, status = (tree.get_text(metadata, "labels", key) for key in ("version", "status"))
        if not number.isdecimal() or int(number) in records:
            return None
        records[int(number)] = RecordMetadata(status, metadata["uid"], metadata["resourceVersion"])
    return records
