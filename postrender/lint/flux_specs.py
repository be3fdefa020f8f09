"""The checks of a Flux object whose CRD is not available.

Another version of Flux has other kinds and fields, so an unknown name is reported only if it resembles a known one.
An unknown API version is reported unless it could be the next one.
"""

import re
lazy from collections.abc import Iterator

from postrender.checks.violations import is_placeholder
from postrender.core.errors import find_closest_matches
from postrender.yamltree import tree
from postrender.yamltree.scalars import get_scalar_value
lazy from postrender.checks.violations import Violation
lazy from postrender.yamltree.types import Map

_MIN_SIMILARITY = 0.8
_KINDS_BY_GROUP = {
    "helm.toolkit.fluxcd.io": "HelmRelease",
    "kustomize.toolkit.fluxcd.io": "Kustomization",
    "notification.toolkit.fluxcd.io": "Alert Provider Receiver",
    "source.toolkit.fluxcd.io": "Bucket ExternalArtifact GitRepository HelmChart HelmRepository OCIRepository",
}
# Every version that Flux has served, oldest first, for the kinds that do not have `_DEFAULT_VERSIONS`.
_VERSIONS_BY_KIND = {
    "Alert": "v1alpha1 v1beta1 v1beta2 v1beta3",
    "ExternalArtifact": "v1",
    "HelmRelease": "v2alpha1 v2beta1 v2beta2 v2",
    "OCIRepository": "v1beta2 v1",
    "Provider": "v1alpha1 v1beta1 v1beta2 v1beta3",
}
_DEFAULT_VERSIONS = "v1alpha1 v1beta1 v1beta2 v1"
_COMMON_FIELDS = """commonMetadata dependsOn healthCheckExprs interval kubeConfig serviceAccountName suspend
    targetNamespace timeout"""
_FIELDS_BY_KIND = {
    "HelmRelease": f"""{_COMMON_FIELDS} chart chartRef driftDetection install maxHistory persistentClient postRenderers
        postRenderStrategy releaseName rollback storageNamespace test uninstall upgrade values valuesFrom
        waitStrategy""",
    "Kustomization": f"""{_COMMON_FIELDS} buildMetadata components decryption deletionPolicy force healthChecks
        ignoreMissingComponents images namePrefix nameSuffix patches path postBuild prune retryInterval sourceRef
        wait""",
}
_BOOLEAN_FIELDS = ("force", "ignoreMissingComponents", "persistentClient", "prune", "suspend", "wait")


def find_flux_violations(root: Map) -> Iterator[Violation]:
    """Yield a violation for a misspelled group, kind or field of `spec` in `root`, an invalid version or boolean."""
    group, kind = tree.get_text(root, "apiVersion").partition("/")[0], tree.get_text(root, "kind")
    if kind not in (kinds := _KINDS_BY_GROUP.get(group, "").split()):
        groups = [other_group for other_group, names in _KINDS_BY_GROUP.items() if kind in names.split()]
        for match in find_closest_matches(group, groups, cutoff=_MIN_SIMILARITY):
            yield ("apiVersion",), f"the API group of {kind} is {match}, not {group}"
        for match in find_closest_matches(kind, kinds, cutoff=_MIN_SIMILARITY):
            yield ("kind",), f"Flux has no kind {kind}; did you mean {match!r}?"
        return
    version = tree.get_text(root, "apiVersion").partition("/")[2]
    known_versions = _VERSIONS_BY_KIND.get(kind, _DEFAULT_VERSIONS).split()
    if not (version in known_versions or is_placeholder(version) or _may_succeed(version, known_versions[-1])):
        remedy = f"use {group}/{known_versions[-1]}, or give the CRD that serves it with --objects"
        yield ("apiVersion",), f"Flux has no such version of {kind}; {remedy}"
    fields = _FIELDS_BY_KIND.get(kind, "").split()
    for key, value in tree.get_map(root, "spec").items():
        if key not in fields:
            for match in find_closest_matches(key, fields, cutoff=_MIN_SIMILARITY):
                yield ("spec", key), f"unknown field; did you mean {match!r}?"
        elif key in _BOOLEAN_FIELDS and not _is_boolean(value):
            yield ("spec", key), "must be a boolean; write true or false, without quotes"


def _may_succeed(version: str, latest_version: str) -> bool:
    """Return True if `version` is after `latest_version`, in the same major version or in the next."""
    key, latest_key = _parse_version(version), _parse_version(latest_version)
    return latest_key < key and key[0] <= latest_key[0] + 1


def _parse_version(version: str) -> tuple[int, str, int]:
    """Return a sort key for the API version `version`. That of an invalid version is the lowest."""
    match = re.fullmatch(r"(?a)v([1-9]\d{0,8})(?:(alpha|beta)([1-9]\d{0,8}))?", version)
    return (int(match[1]), match[2] or "stable", int(match[3] or 0)) if match else (0, "", 0)


def _is_boolean(value: object) -> bool:
    return isinstance(get_scalar_value(value), bool | None) or is_placeholder(tree.get_text(value))
