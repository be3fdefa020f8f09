"""The files of a Flux repository for `diff --base`."""

import pytest

from tests.support import create_helm_release
from tests.support.repositories import ROOT_SOURCE, create_flux_kustomization

CLAIM_SPEC = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
ACCOUNT = "{apiVersion: v1, kind: ServiceAccount, metadata: {name: web, namespace: shop}}"
with_helm = pytest.mark.parametrize("helm", [4], indirect=True)


def create_claim(spec=None, **metadata):
    metadata = {key: value for key, value in {"name": "data", "namespace": "shop", **metadata}.items() if value}
    return {
        "apiVersion": "v1",
        "kind": "PersistentVolumeClaim",
        "metadata": metadata,
        "spec": CLAIM_SPEC | (spec or {}),
    }


def create_entry(**specs):
    """Return the entry file, with a Kustomization for each of `specs`. Its path defaults to its name."""
    texts = (create_flux_kustomization(name, **{"path": f"./{name}", **spec}) for name, spec in specs.items())
    return {"entry/a.yaml": "".join(texts), **{f"{name}/.keep": "" for name in specs}}


def create_release(name="db", chart_path="chart", **spec):
    source = {**ROOT_SOURCE, "namespace": "flux-system"}
    return create_helm_release(name, **{"chart": {"spec": {"chart": chart_path, "sourceRef": source}}, **spec})


def create_chart(claim=None, name="db"):
    return {
        "chart/Chart.yaml": f"{{apiVersion: v2, name: {name}, version: 1.0.0}}",
        "chart/templates/claim.yaml": claim or create_claim(namespace=""),
    }


def create_crd(size_type="string"):
    schema = {"type": "object", "properties": {"size": {"type": size_type}}}
    version = {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": schema}}
    names = {"kind": "Widget", "plural": "widgets"}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": "widgets.example.com"},
        "spec": {"group": "example.com", "scope": "Cluster", "names": names, "versions": [version]},
    }
